//! The state of each record of one partition, for one share group.

use std::ops::RangeInclusive;
use std::string::String;
use std::vec::Vec;

use uuid::Uuid;

use crate::error::ErrorCode;
use crate::mock::Partition;

/// Kafka's default `group.share.delivery.count.limit`.
const DELIVERY_LIMIT: u16 = 5;
/// Kafka's default `group.share.partition.max.record.locks`.
const MAX_IN_FLIGHT: i64 = 2_000;

/// Where a record stands in a share group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ShareState {
    /// It waits to be delivered again.
    Available,
    /// A member holds its lock.
    Acquired,
    /// A member accepted it.
    Accepted,
    /// A member rejected it.
    Rejected,
    /// A member said that the offset has no record, or retention took it.
    Gap,
    /// It reached the delivery limit of 5.
    Exhausted,
}

/// One offset that a share group has handed out.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShareRecord {
    /// Its offset.
    pub offset: i64,
    /// Where it stands.
    pub state: ShareState,
    /// How often it has been acquired, not counting acquisitions that were lost with a leader.
    pub delivery_count: u16,
    /// How often the broker has agreed to accept it. Like Kafka, it agrees to anything before the start offset.
    pub accepts: u32,
    /// The member that acquired it last.
    pub member: String,
    locked_until_ms: u64,
}

impl ShareRecord {
    /// Whether it will never be delivered again.
    pub fn is_done(&self) -> bool {
        !matches!(self.state, ShareState::Available | ShareState::Acquired)
    }

    fn is_held_by(&self, member: &str) -> bool {
        self.state == ShareState::Acquired && self.member == member
    }

    fn release(&mut self) {
        let is_exhausted = self.delivery_count >= DELIVERY_LIMIT;
        self.state = if is_exhausted { ShareState::Exhausted } else { ShareState::Available };
    }
}

/// Kafka's acknowledge types.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::mock) enum Verdict {
    Gap,
    Accept,
    Release,
    Reject,
    Renew,
}

/// Who acquires or renews, and until when the lock then lasts.
#[derive(Debug, Clone, Copy)]
pub(in crate::mock) struct Lock<'a> {
    pub member: &'a str,
    pub until_ms: u64,
}

/// What is left of a ShareFetch's limits.
#[derive(Debug)]
pub(in crate::mock) struct Room {
    pub bytes: usize,
    pub records: usize,
    /// Whether `records` may end a batch early, as in the mode `record_limit` (KIP-1206).
    pub is_strict: bool,
    /// The first batch is sent even if it is larger than `bytes`.
    pub is_first: bool,
}

/// What one fetch got from one partition.
#[derive(Debug, Default)]
pub(in crate::mock) struct Acquired {
    /// Whole batches, from the one with the first acquired offset to the one with the last.
    pub bytes: Vec<u8>,
    /// Offsets, and their delivery count.
    pub ranges: Vec<(RangeInclusive<i64>, u16)>,
}

#[derive(Debug)]
pub(in crate::mock) struct SharePartition {
    pub topic_id: Uuid,
    leader_epoch: i32,
    first_offset: i64,
    /// One for each offset from `first_offset` on.
    records: Vec<ShareRecord>,
    /// How many of them lie before the start offset.
    done: usize,
}

impl SharePartition {
    pub fn new(topic_id: Uuid, first_offset: i64, leader_epoch: i32) -> Self {
        Self { topic_id, leader_epoch, first_offset, records: Vec::new(), done: 0 }
    }

    pub fn records(&self) -> &[ShareRecord] {
        &self.records
    }

    pub fn start_offset(&self) -> i64 {
        self.first_offset + self.done as i64
    }

    fn end_offset(&self) -> i64 {
        self.first_offset + self.records.len() as i64
    }

    fn in_flight(&mut self) -> impl Iterator<Item = &mut ShareRecord> {
        self.records[self.done..].iter_mut()
    }

    fn record(&mut self, offset: i64) -> Option<&mut ShareRecord> {
        self.records.get_mut(usize::try_from(offset.checked_sub(self.first_offset)?).ok()?)
    }

    /// Tracks every offset before `end_offset`.
    fn extend_to(&mut self, end_offset: i64) {
        let untouched = |offset| ShareRecord {
            offset,
            state: ShareState::Available,
            delivery_count: 0,
            accepts: 0,
            member: String::new(),
            locked_until_ms: 0,
        };
        self.records.extend((self.end_offset()..end_offset).map(untouched));
    }

    fn move_start(&mut self) {
        self.done += self.records[self.done..].iter().take_while(|record| record.is_done()).count();
    }

    /// Takes in a change of leader, and what retention has deleted.
    pub fn follow(&mut self, log: &Partition) {
        if std::mem::replace(&mut self.leader_epoch, log.epoch()) != log.epoch() {
            // Acquisitions are only in the old leader's memory.
            for record in self.in_flight().filter(|record| record.state == ShareState::Acquired) {
                record.state = ShareState::Available;
                record.delivery_count -= 1;
            }
        }
        self.extend_to(log.start_offset());
        let deleted = self.in_flight().take_while(|record| record.offset < log.start_offset());
        for record in deleted.filter(|record| record.state == ShareState::Available) {
            record.state = ShareState::Gap;
        }
        self.move_start();
    }

    /// Acquires what is available, oldest first. Markers and compacted offsets are acquired like records.
    pub fn acquire(&mut self, log: &Partition, lock: Lock<'_>, room: &mut Room) -> Acquired {
        let end_offset = self.end_offset();
        let available = self.in_flight().find(|record| record.state == ShareState::Available);
        let from = available.map_or(end_offset, |record| record.offset);
        let first = log.batches.partition_point(|batch| batch.next_offset <= from);
        let mut acquired = Acquired::default();
        let mut useful_bytes = 0;
        for batch in &log.batches[first..] {
            let offsets = batch.base_offset.max(from)..batch.next_offset;
            let fits = acquired.bytes.len() + batch.bytes.len() <= room.bytes;
            let is_full =
                offsets.start >= self.end_offset() && offsets.start - self.start_offset() >= MAX_IN_FLIGHT;
            if room.records == 0 || is_full || !(fits || room.is_first) {
                break;
            }
            room.is_first = false;
            acquired.bytes.extend_from_slice(&batch.bytes);
            for offset in offsets {
                if room.records == 0 && room.is_strict {
                    break;
                }
                if let Some(count) = self.lock(offset, lock) {
                    acquired.add(offset, count);
                    room.records = room.records.saturating_sub(1);
                    useful_bytes = acquired.bytes.len();
                }
            }
        }
        acquired.bytes.truncate(useful_bytes);
        room.bytes = room.bytes.saturating_sub(useful_bytes);
        acquired
    }

    /// Returns the delivery count, if the offset was available.
    fn lock(&mut self, offset: i64, lock: Lock<'_>) -> Option<u16> {
        self.extend_to(offset + 1);
        let record = self.record(offset).filter(|record| record.state == ShareState::Available)?;
        record.state = ShareState::Acquired;
        record.delivery_count += 1;
        record.member = lock.member.into();
        record.locked_until_ms = lock.until_ms;
        Some(record.delivery_count)
    }

    /// Applies all of the verdicts, or none.
    pub fn acknowledge(&mut self, verdicts: &[(i64, Verdict)], lock: Lock<'_>) -> Result<(), ErrorCode> {
        let start_offset = self.start_offset();
        for &(offset, _) in verdicts.iter().filter(|&&(offset, _)| offset >= start_offset) {
            if !self.record(offset).is_some_and(|record| record.is_held_by(lock.member)) {
                return Err(ErrorCode::INVALID_RECORD_STATE);
            }
        }
        for &(offset, verdict) in verdicts {
            let Some(record) = self.record(offset) else { continue };
            record.accepts += u32::from(verdict == Verdict::Accept);
            match verdict {
                _ if offset < start_offset => {}
                Verdict::Gap => record.state = ShareState::Gap,
                Verdict::Accept => record.state = ShareState::Accepted,
                Verdict::Release => record.release(),
                Verdict::Reject => record.state = ShareState::Rejected,
                Verdict::Renew => record.locked_until_ms = lock.until_ms,
            }
        }
        self.move_start();
        Ok(())
    }

    pub fn release_all(&mut self, member: &str) {
        self.in_flight().filter(|record| record.is_held_by(member)).for_each(ShareRecord::release);
        self.move_start();
    }

    pub fn expire_locks(&mut self, now_ms: u64) {
        let locked = self.in_flight().filter(|record| record.state == ShareState::Acquired);
        for record in locked.filter(|record| record.locked_until_ms <= now_ms) {
            log::debug!("mock: the lock of {} on offset {} runs out", record.member, record.offset);
            record.release();
        }
        self.move_start();
    }

    pub fn deadline_ms(&self) -> Option<u64> {
        let locked = self.records[self.done..].iter().filter(|record| record.state == ShareState::Acquired);
        locked.map(|record| record.locked_until_ms).min()
    }
}

impl Acquired {
    fn add(&mut self, offset: i64, delivery_count: u16) {
        match self.ranges.last_mut() {
            Some((range, count)) if *count == delivery_count && *range.end() + 1 == offset => {
                *range = *range.start()..=offset;
            }
            _ => self.ranges.push((offset..=offset, delivery_count)),
        }
    }
}
