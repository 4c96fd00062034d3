//! The jobs that no commit may pass yet.

use std::sync::Arc;
use std::vec::Vec;

use super::store::Content;
use crate::error::ErrorKind;
use crate::record::Topic;
use crate::time::Instant;

#[derive(Debug)]
pub(super) struct Entry {
    pub content: Arc<Content>,
    pub serial: u64,
    /// The assignment of its partition under which it was received.
    pub assignment_id: u32,
    pub is_revoked: bool,
    pub attempt: u32,
    /// How often it has been dropped or its copy has failed, which lengthens the next wait.
    pub failures: u8,
    /// Why its copy last failed. Only a new cause raises an event.
    pub last_failure: Option<ErrorKind>,
    pub state: State,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum State {
    /// The application has it.
    Out,
    /// It is given out again from this time on.
    Returned(Instant),
    /// Its copy goes to the producer from this time on.
    CopyDue(Target, Instant),
    /// Its copy waits for a transaction, which can take it once the earlier jobs of its partition are settled.
    #[cfg_attr(not(feature = "transactions"), expect(dead_code))]
    CopyHeld(Target),
    CopyQueued(Target),
    /// It has gone back to its share group.
    Released,
}

/// Where a copy goes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Target {
    OwnPartition(Topic),
    DeadLetter(Topic),
    /// The topic for jobs that are out of attempts, which is tried until this time.
    Failed(Topic, Instant),
}

impl Target {
    pub fn topic(self) -> Topic {
        let (Self::OwnPartition(topic) | Self::DeadLetter(topic) | Self::Failed(topic, _)) = self;
        topic
    }
}

impl Entry {
    /// Whether the application has let go of it unsettled, so that only the store and the window hold it.
    pub fn is_dropped(&self) -> bool {
        self.state == State::Out && Arc::strong_count(&self.content) == 2
    }

    pub fn is_copy_queued(&self) -> bool {
        matches!(self.state, State::CopyQueued(_))
    }

    pub fn is_returned_by(&self, now: Instant) -> bool {
        matches!(self.state, State::Returned(at) if at <= now)
    }
}

/// In order of serial number.
#[derive(Debug)]
pub(super) struct Window {
    entries: Vec<Entry>,
    size: usize,
    next_serial: u64,
}

impl Window {
    pub fn new(size: usize) -> Self {
        Self { entries: Vec::with_capacity(size), size, next_serial: 0 }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn is_full(&self) -> bool {
        self.entries.len() == self.size
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn entries_mut(&mut self) -> &mut [Entry] {
        &mut self.entries
    }

    pub fn find(&self, serial: u64) -> Option<usize> {
        self.entries.binary_search_by_key(&serial, |entry| entry.serial).ok()
    }

    /// Adds a job that is about to be given out.
    pub fn add(&mut self, content: Arc<Content>, assignment_id: u32, attempt: u32) -> &Entry {
        let serial = self.next_serial;
        self.next_serial += 1;
        self.entries.push(Entry {
            content,
            serial,
            assignment_id,
            is_revoked: false,
            attempt,
            failures: 0,
            last_failure: None,
            state: State::Out,
        });
        &self.entries[self.entries.len() - 1]
    }

    pub fn remove(&mut self, index: usize) -> Entry {
        self.entries.remove(index)
    }

    pub fn retain(&mut self, is_kept: impl FnMut(&Entry) -> bool) {
        self.entries.retain(is_kept);
    }

    /// The next job whose time has come to be given out again, with its new attempt counted.
    pub fn take_returned(&mut self, now: Instant) -> Option<&Entry> {
        let entry = self.entries.iter_mut().find(|entry| entry.is_returned_by(now))?;
        entry.state = State::Out;
        entry.attempt = entry.attempt.saturating_add(1);
        Some(entry)
    }

    pub fn lowest_offset(&self, topic: &str, partition: i32, counts: fn(&Entry) -> bool) -> Option<i64> {
        let contents = self.entries.iter().filter(|entry| counts(entry)).map(|entry| &entry.content);
        contents.filter(|content| content.is_in(topic, partition)).map(|content| content.offset()).min()
    }

    pub fn has_copies(&self) -> bool {
        self.entries.iter().any(|entry| match entry.state {
            State::CopyHeld(_) => self.is_next(entry),
            state => matches!(state, State::CopyDue(..) | State::CopyQueued(_)),
        })
    }

    /// Whether a commit could pass `entry`, once the copies that are queued have been stored.
    pub fn is_next(&self, entry: &Entry) -> bool {
        let own = &entry.content;
        let is_before =
            |other: &Content| other.offset() < own.offset() && other.is_in(own.topic(), own.partition());
        !self.entries.iter().any(|other| !other.is_copy_queued() && is_before(&other.content))
    }

    /// Whether the application has every job, so that only it can make room.
    pub fn is_all_out(&self) -> bool {
        self.entries.iter().all(|entry| entry.state == State::Out)
    }

    /// When a job next needs the queue.
    pub fn deadline(&self, now: Instant, wants_job: bool) -> Option<Instant> {
        let due_at = |entry: &Entry| match entry.state {
            State::Out if entry.is_dropped() => Some(now),
            State::Returned(at) if wants_job || at > now => Some(at),
            State::CopyDue(_, at) => Some(at),
            _ => None,
        };
        self.entries.iter().filter_map(due_at).min()
    }
}
