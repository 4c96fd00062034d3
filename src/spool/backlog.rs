//! What the spool holds for one topic.

use super::buffer::{Chain, FrameId};
use super::chunk::{Chunk, text};
use super::log::Log;
use super::moment::{Era, Moment};
use super::spread::Spread;
use crate::error::ErrorKind;
use crate::sync::Arc;

/// The id of the journal's log, which no backlog has.
pub(super) const JOURNAL_ID: u64 = 0;
/// The records that brokers have refused are a backlog too, of every topic, which is never sent.
pub(super) const REFUSED_ID: u64 = 1;
/// Its place in the table.
pub(super) const REFUSED: usize = 0;

/// A backlog numbers its records from 0. Its older ones are in its log, and the rest in the buffer.
#[derive(Debug)]
pub(super) struct Backlog {
    pub name: Arc<str>,
    /// Its id is the backlog's, and is never used again.
    pub log: Log,
    /// Where the log ended before the spill in progress, which may fail.
    pub tail_before_spill: u64,
    pub chain: Chain,
    /// The oldest record that is not done.
    pub head: u64,
    /// The number of the next record.
    pub tail: u64,
    /// Before these, every record that is not done is in the log; in the log or the journal; and durable.
    pub logged: u64,
    pub written: u64,
    pub durable: u64,
    /// When the head record was accepted, as of the head `oldest_of`.
    pub oldest: Moment,
    pub oldest_of: u64,
    pub cursor: Cursor,
    pub spread: Spread,
    /// How many of its records are in the producer's queue.
    pub queued: u32,
    pub obstacle: Option<ErrorKind>,
}

/// A reader's place in a backlog.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Cursor {
    pub number: u64,
    /// The chunk that holds that record, or one before it. The same for its frame, if it is in the buffer.
    pub position: u64,
    pub frame: Option<FrameId>,
    /// What has been passed over since the last record.
    pub damaged_bytes: u64,
}

impl Backlog {
    pub fn new(name: Arc<str>, id: u64) -> Self {
        Self {
            name,
            log: Log { id, ..Log::default() },
            tail_before_spill: 0,
            chain: Chain::default(),
            head: 0,
            tail: 0,
            logged: 0,
            written: 0,
            durable: 0,
            oldest: Moment::default(),
            oldest_of: 0,
            cursor: Cursor::default(),
            spread: Spread::default(),
            queued: 0,
            obstacle: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.head >= self.tail
    }

    /// Whether nothing in the files or in memory refers to it.
    pub fn is_unused(&self) -> bool {
        self.is_empty() && self.log.size_bytes() == 0 && self.chain.first().is_none() && self.queued == 0
    }

    /// The first record that only the buffer and the journal can have.
    pub fn first_buffered(&self) -> u64 {
        self.head.max(self.logged)
    }

    pub fn has_unsynced(&self) -> bool {
        self.head.max(self.durable) < self.tail
    }

    /// About what its records take, on disk or else in memory.
    pub fn waiting_bytes(&self) -> u64 {
        let logged = if self.head < self.logged { self.log.tail - self.log.head } else { 0 };
        logged + if self.first_buffered() < self.tail { self.chain.size_bytes.into() } else { 0 }
    }

    /// The head of a chunk that is to follow its last record, with nothing in it yet.
    pub fn next_chunk(&self, era: Era) -> Chunk {
        Chunk { backlog: self.log.id, first: self.tail, era, topic: text(&self.name), ..Chunk::default() }
    }

    pub fn start(&self) -> Cursor {
        Cursor { number: self.head, position: self.log.head, frame: None, damaged_bytes: 0 }
    }

    /// Notes that the log now has every record before `number`.
    pub fn note_logged(&mut self, number: u64) {
        self.logged = self.logged.max(number);
        self.written = self.written.max(number);
        self.tail = self.tail.max(number);
    }
}
