//! The records that this member has acquired, until the broker has taken their acknowledgements.

use alloc::vec::Vec;
use core::ops::{Deref, DerefMut};

use crate::cluster::BrokerId;
use crate::consumer::assignment::Key;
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
pub(super) struct Locks(Vec<Lock>);

impl Locks {
    pub fn new(table: Vec<Lock>) -> Self {
        Self(table)
    }

    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }

    pub fn retain(&mut self, is_kept: impl FnMut(&Lock) -> bool) {
        self.0.retain(is_kept);
    }

    #[inline]
    fn place(&self, key: Key, offset: i64) -> Result<usize, usize> {
        // Most tables are one run of offsets.
        let guess = self.0.first().map_or(0, |first| offset.wrapping_sub(first.offset) as usize);
        match (self.0.get(guess), self.0.last()) {
            (Some(lock), _) if (lock.key, lock.offset) == (key, offset) => Ok(guess),
            (_, Some(last)) if (last.key, last.offset) < (key, offset) => Err(self.0.len()),
            _ => self.0.binary_search_by_key(&(key, offset), |lock| (lock.key, lock.offset)),
        }
    }

    #[inline]
    pub fn find(&mut self, key: Key, offset: i64) -> Option<&mut Lock> {
        self.place(key, offset).ok().map(|index| &mut self.0[index])
    }

    /// The locks from an offset of a partition on, with those of the later partitions.
    #[inline]
    pub fn onward(&mut self, key: Key, offset: i64) -> &mut [Lock] {
        let (Ok(index) | Err(index)) = self.place(key, offset);
        &mut self.0[index..]
    }

    pub fn of(&self, key: Key) -> &[Lock] {
        &self.0[self.0.partition_point(|lock| lock.key < key)..self.0.partition_point(|lock| lock.key <= key)]
    }

    pub fn of_mut(&mut self, key: Key) -> &mut [Lock] {
        let range =
            self.0.partition_point(|lock| lock.key < key)..self.0.partition_point(|lock| lock.key <= key);
        &mut self.0[range]
    }

    /// Takes a record that the broker has given this member. False if there is no room.
    pub fn acquire(&mut self, new: Lock) -> bool {
        match self.place(new.key, new.offset) {
            // Its lock had lapsed. Work that is done, or under way, need not be done again.
            Ok(index) if self.0[index].matters_to_application() => {
                self.0[index] = Lock { state: self.0[index].state, ..new }
            }
            Ok(index) => self.0[index] = new,
            Err(_) if self.0.len() == self.0.capacity() => return false,
            Err(index) => self.0.insert(index, new),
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
        &self.0
    }
}

impl DerefMut for Locks {
    fn deref_mut(&mut self) -> &mut [Lock] {
        &mut self.0
    }
}
