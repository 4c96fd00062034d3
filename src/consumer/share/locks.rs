//! The records that this member has acquired, until the broker has taken their acknowledgements.

use alloc::vec::Vec;
use core::ops::{Deref, DerefMut, Range};

use crate::cluster::BrokerId;
use crate::consumer::assignment::Key;
use crate::table::search_near;
use crate::time::Instant;
use crate::wire::requests::AcknowledgedRange;

/// The protocol's numbers for an offset that has no record, and for keeping a record for longer (KIP-1222).
const GAP: i8 = 0;
const RENEW: i8 = 4;

/// What becomes of a record of a share group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Acknowledgement {
    /// It has been processed.
    Accept = 1,
    /// It is delivered again, to any member, unless it has reached the broker's limit of deliveries.
    Release = 2,
    /// It cannot be processed, and is not delivered again.
    Reject = 3,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Its batch has yet to be received.
    Missing,
    /// It is in the received batch with this id, unless it is a gap there.
    Queued(u32),
    /// It is in the batch that a work queue has, which has yet to hand it out.
    Lent,
    Delivered,
    /// `None` is for an offset that has no record, such as a transaction's marker.
    Settled(Option<Acknowledgement>),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Lock {
    pub key: Key,
    pub offset: i64,
    /// No later than when the broker started or renewed it.
    pub since: Instant,
    pub broker: BrokerId,
    pub delivery_count: u16,
    pub state: State,
    /// Its acknowledgement or renewal is in the request in flight.
    pub is_sent: bool,
    /// Its session has ended, which may have released it.
    pub is_doubtful: bool,
}

impl Lock {
    pub fn is_undelivered(&self) -> bool {
        matches!(self.state, State::Missing | State::Queued(_) | State::Lent)
    }

    /// Whether losing it can repeat the application's work.
    pub fn matters_to_application(&self) -> bool {
        matches!(
            self.state,
            State::Delivered | State::Settled(Some(Acknowledgement::Accept | Acknowledgement::Reject))
        )
    }

    pub fn settle(&mut self, acknowledgement: Option<Acknowledgement>) {
        self.state = State::Settled(acknowledgement);
        self.is_sent = false;
    }

    pub fn release(&mut self) {
        self.settle(Some(Acknowledgement::Release));
    }

    fn kind(&self) -> i8 {
        match self.state {
            State::Settled(acknowledgement) => {
                acknowledgement.map_or(GAP, |acknowledgement| acknowledgement as i8)
            }
            _ => RENEW,
        }
    }

    /// Whether one range of a request can hold this and `next`.
    pub fn is_continued_by(&self, next: &Self) -> bool {
        (self.key, self.broker, self.offset + 1, self.kind())
            == (next.key, next.broker, next.offset, next.kind())
    }
}

/// In order of partition and offset.
#[derive(Debug)]
pub(super) struct Locks {
    table: Vec<Lock>,
    /// The place that was found last, near which the next usually is.
    hint: usize,
}

impl Locks {
    pub fn new(table: Vec<Lock>) -> Self {
        Self { table, hint: 0 }
    }

    pub fn capacity(&self) -> usize {
        self.table.capacity()
    }

    pub fn retain(&mut self, is_kept: impl FnMut(&Lock) -> bool) {
        self.table.retain(is_kept);
    }

    /// Removes those of one partition that `is_gone` picks.
    pub fn remove_of(&mut self, key: Key, is_gone: impl Fn(&Lock) -> bool) {
        self.table.extract_if(self.range_of(key), |lock| is_gone(lock)).for_each(drop);
    }

    #[inline]
    fn place(&mut self, key: Key, offset: i64) -> Result<usize, usize> {
        // A partition's locks are mostly one run of offsets.
        let distance = |lock: &Lock| offset.wrapping_sub(lock.offset) as usize;
        search_near(&self.table, &mut self.hint, (key, offset), |lock| (lock.key, lock.offset), distance)
    }

    fn range_of(&self, key: Key) -> Range<usize> {
        self.partition_point(|lock| lock.key < key)..self.partition_point(|lock| lock.key <= key)
    }

    #[inline]
    pub fn find(&mut self, key: Key, offset: i64) -> Option<&mut Lock> {
        self.place(key, offset).ok().map(|index| &mut self.table[index])
    }

    /// The locks from an offset of a partition on, with those of the later partitions.
    #[inline]
    pub fn onward(&mut self, key: Key, offset: i64) -> &mut [Lock] {
        let (Ok(index) | Err(index)) = self.place(key, offset);
        &mut self.table[index..]
    }

    pub fn of(&self, key: Key) -> &[Lock] {
        &self.table[self.range_of(key)]
    }

    pub fn of_mut(&mut self, key: Key) -> &mut [Lock] {
        let range = self.range_of(key);
        &mut self.table[range]
    }

    /// Takes the records from `next` to `last_offset`, which the broker has given this member. False if they do not
    /// all fit.
    pub fn acquire(&mut self, mut next: Lock, last_offset: i64) -> bool {
        while next.offset <= last_offset {
            next.offset += match self.place(next.key, next.offset) {
                Ok(index) => {
                    // Its lock had lapsed. Work that is done, or under way, need not be done again.
                    let old = self.table[index];
                    self.table[index] =
                        if old.matters_to_application() { Lock { state: old.state, ..next } } else { next };
                    1
                }
                Err(_) if self.table.len() == self.table.capacity() => return false,
                Err(index) => {
                    let held = self.table.get(index).filter(|lock| lock.key == next.key);
                    let end = held.map_or(i64::MAX, |lock| lock.offset).min(last_offset + 1);
                    let count = (end - next.offset).min((self.table.capacity() - self.table.len()) as i64);
                    self.table.extend((0..count).map(|step| Lock { offset: next.offset + step, ..next }));
                    self.table[index..].rotate_right(count as usize);
                    count
                }
            };
        }
        true
    }

    /// What the request to `broker` says of a partition.
    pub fn sent_ranges(&self, key: Key, broker: BrokerId) -> impl Iterator<Item = AcknowledgedRange> + Clone {
        let runs =
            self.of(key).chunk_by(|one, next| one.is_sent == next.is_sent && one.is_continued_by(next));
        runs.filter(move |run| run[0].is_sent && run[0].broker == broker).map(|run| AcknowledgedRange {
            first_offset: run[0].offset,
            last_offset: run[run.len() - 1].offset,
            kind: run[0].kind(),
        })
    }
}

impl Deref for Locks {
    type Target = [Lock];

    fn deref(&self) -> &[Lock] {
        &self.table
    }
}

impl DerefMut for Locks {
    fn deref_mut(&mut self) -> &mut [Lock] {
        &mut self.table
    }
}
