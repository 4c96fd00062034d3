//! The state file: where the spool begins and ends. docs/spool.md gives the format.

use std::io;
use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian};

use super::SpoolStatus;
use super::disk::{Disk, Name};
use super::log::SEGMENT_BYTES;
use crate::config::MAX_SPOOL_BYTES;
use crate::error::SpoolError;

/// The file has two slots, written in turn, so a power cut can tear only the newer.
const SLOT_BYTES: usize = 4096;
const MAGIC: &[u8; 12] = b"pollka spool";
const VERSION: u32 = 1;
const FIELDS_AT: usize = 16;
const REPORTED_AT: usize = 128;
const CRC_AT: usize = SLOT_BYTES - 4;
/// The furthest that a record in flight can be from the oldest unreported one.
pub(super) const WINDOW_RECORDS: usize = 16_384;

/// A place between two records.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Mark {
    /// Bytes from the first that the spool ever held.
    pub position: u64,
    /// The number of the record that follows.
    pub number: u64,
}

/// One bit for each record of a window.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Bitmap([u64; WINDOW_RECORDS / 64]);

impl Default for Bitmap {
    fn default() -> Self {
        Self([0; _])
    }
}

impl Bitmap {
    pub fn is_clear(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    fn has(&self, index: usize) -> bool {
        self.0[index / 64] >> (index % 64) & 1 == 1
    }

    fn set(&mut self, index: usize) {
        self.0[index / 64] |= 1 << (index % 64);
    }

    fn clear(&mut self, index: usize) {
        self.0[index / 64] &= !(1 << (index % 64));
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct State {
    pub generation: u64,
    /// Everything before it has been reported or dropped.
    pub head: Mark,
    /// Everything before it is durable.
    pub tail: Mark,
    /// No segment before this one exists.
    pub oldest_segment: u64,
    pub dropped_records: u64,
    pub lost_records: u64,
    /// Damage before this position has been counted.
    pub counted_until: u64,
    /// Every record from this number on is for one topic.
    pub one_topic_since: u64,
    /// The checksum of that topic's name.
    pub last_topic: u64,
    /// Bit `n` is set if record `head.number + n` has been reported, ahead of an older one.
    pub reported: Bitmap,
}

impl State {
    /// In the order of the file.
    fn fields(&mut self) -> [&mut u64; 11] {
        [
            &mut self.generation,
            &mut self.head.position,
            &mut self.head.number,
            &mut self.tail.position,
            &mut self.tail.number,
            &mut self.oldest_segment,
            &mut self.dropped_records,
            &mut self.lost_records,
            &mut self.counted_until,
            &mut self.one_topic_since,
            &mut self.last_topic,
        ]
    }

    fn index_of(&self, number: u64) -> Option<usize> {
        number
            .checked_sub(self.head.number)
            .filter(|&index| index < WINDOW_RECORDS as u64)
            .map(|index| index as usize)
    }

    pub fn is_reported(&self, number: u64) -> bool {
        self.index_of(number).is_some_and(|index| self.reported.has(index))
    }

    /// How many of these records the bitmap has. None of them is before the head.
    pub fn count_reported(&self, numbers: Range<u64>) -> u64 {
        if self.reported.is_clear() {
            return 0;
        }
        numbers.take(WINDOW_RECORDS).filter(|&number| self.is_reported(number)).count() as u64
    }

    /// Moves the head forward, and the bitmap with it.
    pub fn advance_head(&mut self, head: Mark) {
        let mut reported = Bitmap::default();
        for index in (0..WINDOW_RECORDS).filter(|&index| self.is_reported(head.number + index as u64)) {
            reported.set(index);
        }
        (self.head, self.reported) = (head, reported);
    }

    pub fn mark_reported(&mut self, number: u64) {
        if let Some(index) = self.index_of(number) {
            self.reported.set(index);
        }
    }

    /// Clears the bits of records that no file has. A later run gives their numbers to other records.
    pub fn forget_beyond_tail(&mut self) {
        for index in self.index_of(self.tail.number).unwrap_or(WINDOW_RECORDS)..WINDOW_RECORDS {
            self.reported.clear(index);
        }
    }

    pub fn note_topic(&mut self, name: &str, number: u64) {
        let checksum = crc32c::crc32c(name.as_bytes()).into();
        if core::mem::replace(&mut self.last_topic, checksum) != checksum {
            self.one_topic_since = number;
        }
    }

    /// What waits between two marks, given that `reported` records there are not in the bitmap yet.
    pub fn status(&self, head: Mark, end: Mark, reported: u64) -> SpoolStatus {
        let earlier = self.count_reported(head.number..end.number);
        SpoolStatus {
            waiting_records: (end.number - head.number).saturating_sub(earlier + reported),
            waiting_bytes: end.position - head.position,
            dropped_records: self.dropped_records,
            lost_records: self.lost_records,
            ..SpoolStatus::default()
        }
    }

    /// The newer sound slot, if there is one.
    pub fn load(disk: &mut dyn Disk) -> io::Result<Result<Option<Self>, SpoolError>> {
        let mut newest: Option<Self> = None;
        for offset in [0, SLOT_BYTES as u64] {
            let mut slot = [0; SLOT_BYTES];
            disk.read(Name::State, offset, &mut slot)?;
            if !slot.starts_with(MAGIC)
                || LittleEndian::read_u32(&slot[CRC_AT..]) != crc32c::crc32c(&slot[..CRC_AT])
            {
                continue;
            }
            let version = LittleEndian::read_u32(&slot[MAGIC.len()..]);
            if version != VERSION {
                return Ok(Err(SpoolError::NewerFormat { version }));
            }
            let mut state = Self::default();
            for (field, bytes) in state.fields().into_iter().zip(slot[FIELDS_AT..].chunks(8)) {
                *field = LittleEndian::read_u64(bytes);
            }
            LittleEndian::read_u64_into(&slot[REPORTED_AT..][..WINDOW_RECORDS / 8], &mut state.reported.0);
            if state.is_possible() && newest.as_ref().is_none_or(|other| other.generation < state.generation)
            {
                newest = Some(state);
            }
        }
        Ok(Ok(newest))
    }

    /// Whether the file has neither a spool's start nor its length, one of which damage would leave.
    /// A first write that was cut short leaves zeros at the start.
    pub fn is_foreign(disk: &mut dyn Disk) -> io::Result<bool> {
        let mut start = [0; MAGIC.len()];
        disk.read(Name::State, 0, &mut start)?;
        let is_whole = disk.read(Name::State, 2 * SLOT_BYTES as u64 - 1, &mut [0; 2])? == 1;
        Ok(start != *MAGIC && start != [0; MAGIC.len()] && !is_whole)
    }

    fn is_possible(&mut self) -> bool {
        let span = |from: u64, to: u64, max: u64| to.checked_sub(from).is_some_and(|span| span <= max);
        self.fields().iter().all(|field| **field < 1 << 62)
            && span(self.head.position, self.tail.position, MAX_SPOOL_BYTES)
            && span(self.head.number, self.tail.number, MAX_SPOOL_BYTES)
            && span(self.oldest_segment, self.head.position / SEGMENT_BYTES, MAX_SPOOL_BYTES / SEGMENT_BYTES)
    }

    /// Writes and syncs the next generation.
    pub fn store(&mut self, disk: &mut dyn Disk) -> io::Result<()> {
        self.generation += 1;
        let mut slot = [0; SLOT_BYTES];
        slot[..MAGIC.len()].copy_from_slice(MAGIC);
        LittleEndian::write_u32(&mut slot[MAGIC.len()..], VERSION);
        for (field, bytes) in self.fields().into_iter().zip(slot[FIELDS_AT..].chunks_mut(8)) {
            LittleEndian::write_u64(bytes, *field);
        }
        LittleEndian::write_u64_into(&self.reported.0, &mut slot[REPORTED_AT..][..WINDOW_RECORDS / 8]);
        let crc = crc32c::crc32c(&slot[..CRC_AT]);
        LittleEndian::write_u32(&mut slot[CRC_AT..], crc);
        let stored = disk
            .write(Name::State, self.generation % 2 * SLOT_BYTES as u64, &slot)
            .and_then(|()| disk.sync(Name::State));
        // A retry must go to the same slot, and leave the sound one alone.
        stored.inspect_err(|_| self.generation -= 1)
    }
}
