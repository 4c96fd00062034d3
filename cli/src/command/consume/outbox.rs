//! The records that a member has formatted and its reader has yet to take. No commit may pass them.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use pollka::Watch;

use super::pace::Pace;
use crate::output::WriteError;
use crate::pipe::Pipe;
use crate::signals;

/// Bounds the list when records print as a few bytes, or none.
const MAX_RECORDS: usize = 16 << 10;

/// A partition, with the number that `Owned` has given its topic.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Partition {
    pub topic: u32,
    pub index: i32,
}

/// An offset for each of some partitions.
pub type Offsets = BTreeMap<Partition, i64>;

struct Record {
    /// The place in the output after its last byte.
    end: u64,
    offset: i64,
    /// `None` once the partition has been given up, since it may come back at another offset.
    partition: Option<Partition>,
}

pub struct Outbox {
    pipe: Pipe,
    pace: Pace,
    records: VecDeque<Record>,
    /// The place in the output of the first record.
    start: u64,
}

impl Outbox {
    pub fn open() -> Result<Self, WriteError> {
        Ok(Self { pipe: Pipe::open()?, pace: Pace::new(Instant::now()), records: VecDeque::new(), start: 0 })
    }

    /// Adds the record that `print` writes.
    #[inline]
    pub fn add(
        &mut self,
        partition: Partition,
        offset: i64,
        print: impl FnOnce(&mut Vec<u8>) -> Result<(), WriteError>,
    ) -> Result<(), WriteError> {
        print(self.pipe.buffer())?;
        self.records.push_back(Record { end: self.pipe.end(), offset, partition: Some(partition) });
        Ok(())
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.pipe.is_full() || self.records.len() >= MAX_RECORDS
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn has_unwritten(&self) -> bool {
        self.pipe.has_unwritten()
    }

    pub fn has_any_of(&self, is_chosen: impl Fn(&Partition) -> bool) -> bool {
        self.records.iter().filter_map(|record| record.partition.as_ref()).any(is_chosen)
    }

    /// When the reader was last seen to take something.
    pub fn moved_at(&self) -> Instant {
        self.pace.moved_at()
    }

    /// Forgets the records that the reader has taken whole.
    pub fn look(&mut self) -> Result<(), WriteError> {
        self.pipe.look()?;
        self.forget_taken();
        Ok(())
    }

    /// Writes as much as the reader's pace allows, without blocking.
    pub fn write(&mut self) -> Result<(), WriteError> {
        self.look()?;
        self.pipe.write_up_to(self.allowed_end())?;
        self.forget_taken();
        Ok(())
    }

    /// Drops the records of which nothing is written, and returns the first offset of each partition among them.
    pub fn take_back(&mut self) -> Offsets {
        let begun = self.count_begun();
        let offsets = lowest_offsets(self.records.range(begun..));
        self.records.truncate(begun);
        self.pipe.truncate(self.end_of_first(begun));
        offsets
    }

    /// Each partition's first record that the reader has yet to take.
    pub fn first_offsets(&self) -> Offsets {
        lowest_offsets(self.records.iter())
    }

    /// Has the records of partitions that are given up hold back no later commit.
    pub fn disown(&mut self, is_gone: impl Fn(&Partition) -> bool) {
        for record in &mut self.records {
            record.partition.take_if(|partition| is_gone(partition));
        }
    }

    /// How long a caller that waits for the reader may sleep.
    pub fn recheck_ms(&self) -> u32 {
        self.pipe.recheck_ms()
    }

    /// Sleeps until the client has work, the output has room again or a signal comes. It fails if the reader
    /// has left.
    pub fn wait(&self, client: Watch<'_>, wait_ms: u32) -> Result<(), WriteError> {
        let alarm = signals::alarm();
        self.pipe.wait(
            client,
            alarm,
            if alarm.is_some() { wait_ms } else { wait_ms.min(signals::RECHECK_MS) },
        )
    }

    fn forget_taken(&mut self) {
        self.pace.note(self.pipe.taken(), Instant::now());
        let count = self.count_up_to(self.pipe.taken());
        self.start = self.end_of_first(count);
        self.records.drain(..count);
    }

    /// Whole records only. One that is begun is finished, and an empty pipe gets at least one.
    fn allowed_end(&self) -> u64 {
        if !self.pipe.holds_bytes() {
            return self.pipe.end();
        }
        let within_pace = self.count_up_to(self.pipe.taken() + self.pace.allowance_bytes());
        self.end_of_first(within_pace.max(self.count_begun()).max(1).min(self.len()))
    }

    fn count_begun(&self) -> usize {
        let whole = self.count_up_to(self.pipe.written());
        whole + usize::from(self.end_of_first(whole) < self.pipe.written())
    }

    /// How many records end at or before `place`.
    fn count_up_to(&self, place: u64) -> usize {
        self.records.partition_point(|record| record.end <= place)
    }

    fn end_of_first(&self, count: usize) -> u64 {
        count.checked_sub(1).map_or(self.start, |last| self.records[last].end)
    }
}

fn lowest_offsets<'a>(records: impl Iterator<Item = &'a Record>) -> Offsets {
    let mut offsets = Offsets::new();
    for record in records {
        let Some(partition) = record.partition else { continue };
        let lowest = offsets.entry(partition).or_insert(record.offset);
        *lowest = record.offset.min(*lowest);
    }
    offsets
}
