//! What the file `state` says: where each backlog begins and ends. docs/spool-format.md gives the format.

use alloc::boxed::Box;
use core::ops::Range;

use super::backlog::{Backlog, REFUSED_ID};
use super::chunk::{MAX_NUMBER, Text, put_text, text};
use super::format1::Format1;
use super::moment::{Era, Moment};
use super::pages::Slot;
use super::storage::{Name, Storage};
use super::store::Store;
use crate::config::MAX_SPOOL_BYTES;
use crate::error::Error;
use crate::varint::Sink;

/// A table's place must fit sixteen bits.
pub(super) const MAX_BACKLOGS: usize = 1 << 16;
const MAX_JOURNAL_BYTES: u64 = 1 << 31;

/// Which slot is written next. A power cut can tear only that one, as the other is durable.
#[derive(Debug, Clone, Copy)]
pub(super) struct Slots {
    pub generation: u64,
    pub next: u64,
}

impl Default for Slots {
    /// The second slot comes first, so that a torn first write leaves zeros at the start of the file.
    fn default() -> Self {
        Self { generation: 0, next: 1 }
    }
}

/// All of a state but its backlogs.
#[derive(Default)]
pub(super) struct Summary {
    pub generation: u64,
    pub id: u64,
    pub next_backlog_id: u64,
    pub dropped_records: u64,
    pub lost_records: u64,
    pub codecs: u8,
    /// The largest key, value and headers that the spool may hold, if that is known.
    pub largest_bytes: Option<usize>,
    pub journal: Range<u64>,
    pub link_error: Text,
    pub format1: Option<Box<Format1>>,
    pub backlogs: usize,
    pub words: usize,
}

/// One backlog of a state.
pub(super) struct Row {
    pub id: u64,
    pub name: Text,
    pub numbers: Range<u64>,
    pub logged: u64,
    pub log: Range<u64>,
    pub waiting_bytes: u64,
    pub oldest: Moment,
    pub obstacle: Text,
}

pub(super) enum Part<'a> {
    Row(&'a Row),
    /// Of the last row: the first of 64 records, and a bit for each that is done.
    Done(u64, u64),
}

pub(super) fn put_range(sink: &mut impl Sink, range: Range<u64>) {
    sink.put_unsigned(range.start);
    sink.put_unsigned(range.end - range.start);
}

pub(super) fn take_range(slot: &mut Slot<'_>, max_len: u64) -> Option<Range<u64>> {
    let start = slot.below(MAX_NUMBER / 2)?;
    Some(start..start + slot.below(max_len + 1)?)
}

/// Reads a slot, with its moments as `era` sees them. `None` if it is not whole, whatever `visit` has had.
pub(super) fn read(
    storage: &mut dyn Storage,
    slot: u64,
    era: Era,
    visit: &mut dyn FnMut(Part<'_>),
) -> Result<Option<Summary>, Error> {
    let mut slot = Slot::to_read(storage, slot);
    let summary = parse(&mut slot, era, visit);
    slot.result().map(|()| summary)
}

fn parse(slot: &mut Slot<'_>, era: Era, visit: &mut dyn FnMut(Part<'_>)) -> Option<Summary> {
    let then = Era { boot: slot.unsigned()?, offset_ms: slot.signed()? };
    let mut summary = Summary {
        generation: Some(slot.generation).filter(|&generation| generation < 1 << 62)?,
        id: slot.unsigned()?,
        next_backlog_id: slot.below(1 << 39)?.max(REFUSED_ID + 1),
        dropped_records: slot.below(1 << 62)?,
        lost_records: slot.below(1 << 62)?,
        codecs: slot.below(256)? as u8,
        largest_bytes: Some(slot.below(1 << 31)? as usize),
        journal: take_range(slot, MAX_JOURNAL_BYTES)?,
        link_error: slot.text()?,
        format1: if slot.below(2)? == 1 { Some(Format1::take(slot)?) } else { None },
        backlogs: slot.below(MAX_BACKLOGS as u64)? as usize,
        words: 0,
    };
    for index in 0..summary.backlogs {
        let row = Row {
            id: slot.below(summary.next_backlog_id)?,
            name: slot.text()?,
            numbers: take_range(slot, MAX_SPOOL_BYTES)?,
            logged: slot.below(MAX_NUMBER)?,
            log: take_range(slot, 2 * MAX_SPOOL_BYTES)?,
            waiting_bytes: slot.below(4 * MAX_SPOOL_BYTES)?,
            oldest: era.adopt(Moment { ms: slot.signed()?, is_since_boot: slot.below(2)? == 1 }, then),
            obstacle: slot.text()?,
        };
        let is_in_place = row.id >= REFUSED_ID && (row.id == REFUSED_ID) == (index == 0);
        (is_in_place && row.logged <= row.numbers.end).then_some(())?;
        visit(Part::Row(&row));
        while let done @ 1.. = slot.unsigned()? {
            visit(Part::Done(slot.below(MAX_NUMBER)?, done));
            summary.words += 1;
        }
    }
    (summary.backlogs > 0).then_some(summary)
}

impl Store {
    /// Writes and syncs the next generation.
    pub fn store_state(&mut self) -> Result<(), Error> {
        let Slots { generation, next } = self.slots;
        // Obstacles are only for people to read, and must not keep a full disk from being freed.
        let has_obstacles = self.write_slot(next, generation + 1, true).is_ok();
        if !has_obstacles {
            self.write_slot(next, generation + 1, false)?;
        }
        self.storage.sync(Name::State)?;
        self.slots = Slots { generation: generation + 1, next: 1 - next };
        // A copy, against damage. It is not synced, so a busy spool writes over it before the disk has it.
        _ = self.write_slot(1 - next, generation + 1, has_obstacles);
        Ok(())
    }

    fn write_slot(&mut self, slot: u64, generation: u64, has_obstacles: bool) -> Result<(), Error> {
        let sink = &mut Slot::to_write(&mut *self.storage, slot, generation);
        self.era.encode(sink);
        for number in
            [self.id, self.next_backlog_id, self.dropped_records, self.lost_records, self.codecs.into()]
        {
            sink.put_unsigned(number);
        }
        sink.put_unsigned(self.largest_bytes as u64);
        put_range(sink, self.journal.head..self.journal.tail);
        put_text(sink, &self.link_error.as_ref().filter(|_| has_obstacles).map(text).unwrap_or_default());
        let format1 = self.format1.as_ref().filter(|old| !old.is_finished());
        sink.put_unsigned(format1.is_some().into());
        if let Some(old) = format1 {
            old.encode(sink);
        }
        let is_stored =
            |(_, backlog): &(usize, &Backlog)| backlog.head < backlog.written || backlog.log.id == REFUSED_ID;
        let stored = self.backlogs.iter().enumerate().filter(is_stored);
        sink.put_unsigned(stored.clone().count() as u64);
        for (index, backlog) in stored {
            let numbers = backlog.head..backlog.written;
            sink.put_unsigned(backlog.log.id);
            put_text(sink, &backlog.name);
            put_range(sink, numbers.clone());
            sink.put_unsigned(backlog.logged);
            put_range(sink, backlog.log.head..backlog.log.tail);
            sink.put_unsigned(backlog.waiting_bytes());
            sink.put_signed(backlog.oldest.ms);
            sink.put_unsigned(backlog.oldest.is_since_boot.into());
            put_text(sink, &backlog.obstacle.filter(|_| has_obstacles).map(text).unwrap_or_default());
            for (first, done) in self.progress.done(index, numbers) {
                sink.put_unsigned(done);
                sink.put_unsigned(first);
            }
            sink.put_unsigned(0);
        }
        sink.finish()
    }
}
