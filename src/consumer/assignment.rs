//! The table of assigned partitions, and where each stands.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use super::fetch::Membership;
#[cfg(feature = "groups")]
use super::group::Ownership;
use super::offsets::Lookup;
use crate::cluster::{BrokerId, TopicId};
use crate::error::ErrorKind;
use crate::plan::Plan;
use crate::time::Instant;

/// Where to start reading a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Offset {
    /// The oldest record.
    Beginning,
    /// Only records that arrive after the broker has been asked.
    End,
    /// This offset.
    At(i64),
    /// This many offsets before the end, or the beginning if there are fewer.
    FromEnd(u64),
    /// The first record at or after this time, in milliseconds since 1970, or the end if there is none.
    Timestamp(i64),
    /// The offset that the consumer's group has committed, or else as `auto.offset.reset` says.
    Committed,
}

/// The ends of a partition's log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Watermarks {
    /// The oldest offset, or -1 if the broker is too old to say.
    pub low: i64,
    /// The offset after the last replicated record.
    pub high: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub topic: TopicId,
    pub partition: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// The position is being looked up.
    Resolving(Lookup),
    /// The leader has changed, and is being asked whether the log still reaches the position.
    Validating,
    Fetching,
}

/// The next offset to deliver, and the leader epoch that wrote the record before it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Position {
    pub offset: i64,
    /// -1 if it is not known.
    pub epoch: i32,
    /// The first offset that is known to be of that epoch.
    pub epoch_start: i64,
}

impl Position {
    pub fn new(offset: i64, epoch: i32) -> Self {
        Self { offset, epoch, epoch_start: offset }
    }

    /// Moves on to `offset`, over records of `epoch`.
    pub fn advance(&mut self, offset: i64, epoch: i32) {
        if epoch != self.epoch {
            self.epoch = epoch;
            self.epoch_start = self.offset;
        }
        self.offset = self.offset.max(offset);
    }
}

#[derive(Debug)]
pub(super) struct Assigned {
    pub key: Key,
    pub phase: Phase,
    /// Paused by the application.
    pub is_paused: bool,
    /// Paused by an error.
    pub is_halted: bool,
    /// On its way to another member of the group.
    pub is_revoked: bool,
    pub position: Position,
    /// The next offset to receive. The batches between it and the position are queued.
    pub fetch_offset: i64,
    /// New after each seek, and never used twice. Queued batches with another id are dropped.
    pub position_id: u32,
    /// The leader epoch under which the position was last known to be good.
    pub checked_epoch: i32,
    /// The broker whose answer about an offset is awaited.
    pub asked: Option<BrokerId>,
    /// The follower to fetch from in place of the leader (KIP-392).
    pub replica: Option<BrokerId>,
    pub session: Membership,
    pub delivered_records: u64,
    pub retry_at: Instant,
    pub failures: u8,
    pub watermarks: Watermarks,
    /// The end as far as the isolation level reads, or -1.
    pub end_offset: i64,
    /// The end that was last announced, or is about to be.
    pub announced_end: i64,
    pub is_end_due: bool,
    /// What `poll` returns once the position reaches the fetch offset.
    pub error: Option<ErrorKind>,
    /// Whether `poll` has been given the current error.
    pub has_reported: bool,
    is_noticed: bool,
}

impl Assigned {
    fn new(key: Key) -> Self {
        Self {
            key,
            phase: Phase::Fetching,
            is_paused: false,
            is_halted: false,
            is_revoked: false,
            position: Position::new(0, -1),
            fetch_offset: 0,
            position_id: 0,
            checked_epoch: -1,
            asked: None,
            replica: None,
            session: Membership::None,
            delivered_records: 0,
            retry_at: Instant::PAST,
            failures: 0,
            watermarks: Watermarks { low: -1, high: -1 },
            end_offset: -1,
            announced_end: -1,
            is_end_due: false,
            error: None,
            has_reported: false,
            is_noticed: false,
        }
    }

    /// The position, once it has been looked up.
    pub fn offset(&self) -> Option<i64> {
        (!matches!(self.phase, Phase::Resolving(_))).then_some(self.position.offset)
    }

    /// Whether everything received has been delivered.
    pub fn is_drained(&self) -> bool {
        self.position.offset >= self.fetch_offset
    }
}

/// The assigned partitions in order of topic, so that a request names each topic once.
#[derive(Debug)]
pub(super) struct Assignment {
    pub partitions: Vec<Assigned>,
    /// In a consumer with a group, one for each partition.
    #[cfg(feature = "groups")]
    pub ownerships: Vec<Ownership>,
    /// Partitions with an error or an end to deliver.
    notices: VecDeque<Key>,
    last_id: u32,
}

impl Assignment {
    pub fn new(plan: &Plan) -> Self {
        let notices = plan.residency.table(plan.partitions).into();
        Self {
            partitions: plan.residency.table(plan.partitions),
            #[cfg(feature = "groups")]
            ownerships: Vec::new(),
            notices,
            last_id: 0,
        }
    }

    /// Finds a partition, or adds it.
    pub fn insert(&mut self, key: Key) -> Result<usize, ErrorKind> {
        self.partitions.binary_search_by_key(&key, |assigned| assigned.key).or_else(|index| {
            if self.partitions.len() == self.partitions.capacity() {
                return Err(ErrorKind::TableFull { table: "partitions", max: self.partitions.len() as u32 });
            }
            self.partitions.insert(index, Assigned::new(key));
            #[cfg(feature = "groups")]
            if self.ownerships.capacity() > 0 {
                self.ownerships.insert(index, Ownership::new(0));
            }
            self.renew_ownership(index);
            Ok(index)
        })
    }

    pub fn remove(&mut self, index: usize) -> Assigned {
        let assigned = self.partitions.remove(index);
        #[cfg(feature = "groups")]
        if index < self.ownerships.len() {
            self.ownerships.remove(index);
        }
        if assigned.is_noticed {
            self.notices.retain(|&key| key != assigned.key);
        }
        assigned
    }

    /// Forgets the partition's committed offsets, and disowns its batches that are still held.
    #[cfg_attr(not(feature = "groups"), expect(unused_variables))]
    pub fn renew_ownership(&mut self, index: usize) {
        #[cfg(feature = "groups")]
        if let Some(ownership) = self.ownerships.get_mut(index) {
            self.last_id = self.last_id.wrapping_add(1);
            *ownership = Ownership::new(self.last_id);
        }
    }

    #[inline]
    pub fn find(&self, key: Key) -> Option<usize> {
        // A search misses the cache at each step, and most assignments are a range of one topic.
        let guess = key.partition.wrapping_sub(self.partitions.first()?.key.partition) as usize;
        match self.partitions.get(guess) {
            Some(assigned) if assigned.key == key => Some(guess),
            _ => self.partitions.binary_search_by_key(&key, |assigned| assigned.key).ok(),
        }
    }

    /// The indexes of one topic's partitions.
    pub fn of_topic(&self, topic: TopicId) -> core::ops::Range<usize> {
        self.partitions.partition_point(|a| a.key.topic < topic)
            ..self.partitions.partition_point(|a| a.key.topic <= topic)
    }

    /// Forgets what has been fetched and not delivered, and whatever has been asked.
    pub fn rewind(&mut self, index: usize) {
        self.last_id = self.last_id.wrapping_add(1);
        let assigned = &mut self.partitions[index];
        // An error further on will be met again.
        if !assigned.is_drained() && assigned.error.take().is_some() {
            assigned.is_halted = false;
            assigned.has_reported = false;
        }
        assigned.fetch_offset = assigned.position.offset;
        assigned.position_id = self.last_id;
        assigned.asked = None;
        assigned.session.invalidate();
        self.notice(index);
    }

    pub fn set_position(&mut self, index: usize, position: Position) {
        let assigned = &mut self.partitions[index];
        assigned.phase = Phase::Fetching;
        assigned.position = position;
        assigned.fetch_offset = position.offset;
        assigned.announced_end = -1;
        assigned.is_end_due = false;
        self.rewind(index);
    }

    pub fn seek(&mut self, index: usize, offset: Offset) {
        let (at, phase) = match offset {
            Offset::At(offset) => (offset, Phase::Fetching),
            Offset::Committed => (0, Phase::Resolving(Lookup::Committed)),
            Offset::Beginning => (0, Phase::Resolving(Lookup::Beginning)),
            Offset::End => (0, Phase::Resolving(Lookup::End { back: 0 })),
            Offset::FromEnd(back) => (0, Phase::Resolving(Lookup::End { back })),
            Offset::Timestamp(time_ms) => (0, Phase::Resolving(Lookup::EndThenTime(time_ms))),
        };
        self.set_position(index, Position::new(at, -1));
        self.partitions[index].phase = phase;
    }

    /// Stops fetching, and has `poll` return the cause after what has been received.
    pub fn halt(&mut self, index: usize, cause: ErrorKind) {
        let assigned = &mut self.partitions[index];
        assigned.is_halted = true;
        assigned.error = Some(cause);
        assigned.session.invalidate();
        self.notice(index);
    }

    /// Has `poll` return `cause`, unless this trouble has been reported before. Fetching goes on.
    pub fn report_once(&mut self, index: usize, cause: ErrorKind) {
        if !core::mem::replace(&mut self.partitions[index].has_reported, true) {
            self.partitions[index].error.get_or_insert(cause);
            self.notice(index);
        }
    }

    /// Lists the partition if its error or its end is next in its order.
    #[inline]
    pub fn notice(&mut self, index: usize) {
        let assigned = &mut self.partitions[index];
        let has_error = assigned.error.is_some() && assigned.is_drained();
        let has_end = assigned.is_end_due && assigned.position.offset >= assigned.announced_end;
        if (has_error || has_end) && !core::mem::replace(&mut assigned.is_noticed, true) {
            self.notices.push_back(assigned.key);
        }
    }

    pub fn has_notices(&self) -> bool {
        !self.notices.is_empty()
    }

    pub fn next_notice(&mut self) -> Option<usize> {
        let key = self.notices.pop_front()?;
        self.find(key).inspect(|&index| self.partitions[index].is_noticed = false)
    }
}
