//! Opening a spool after a clean exit, a crash or a power cut.
//!
//! It reads the state and the journal, however large the backlog is. What was written after the last sync
//! was never called durable, and is dropped.

use core::ops::RangeInclusive;

use super::backlog::{Backlog, JOURNAL_ID, REFUSED, REFUSED_ID};
use super::chunk::Chunk;
use super::format1::{self, Format1, Window};
use super::log::{Found, Log};
use super::moment::Era;
use super::pages::{self, PAGE_BYTES};
use super::state::{self, Part, Slots, Summary};
use super::storage::{Name, Storage};
use super::store::Store;
use crate::config::MAX_SPOOL_BYTES;
use crate::error::{Error, SpoolError};
use crate::producer::Codec;

/// What a first look at the files finds, which says how large the tables must be.
pub(super) struct Survey {
    pub source: Source,
    pub summary: Summary,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// There is no spool yet.
    Nothing,
    /// The state in this slot, of today's format or of format 1.
    Slot(u64),
    Format1(u64),
    /// There are records, and no state.
    Files,
}

impl Survey {
    /// A spool that is refused is not changed.
    pub fn new(storage: &mut dyn Storage) -> Result<Self, Error> {
        let mut best: Option<Self> = None;
        for slot in 0..2 {
            let Some(found) = Self::of_slot(storage, slot)? else { continue };
            if best.as_ref().is_none_or(|best| best.summary.generation < found.summary.generation) {
                best = Some(found);
            }
        }
        if let Some(best) = best {
            return Ok(best);
        }
        let mut summary = Summary::default();
        let mut from = 0;
        while let Some((id, _)) = next_log(storage, from)? {
            summary.backlogs += 1;
            // Any codec may be there.
            summary.codecs = u8::MAX;
            from = id + 1;
        }
        if summary.backlogs > 0 || old_files(storage)?.is_some() {
            return Ok(Self { source: Source::Files, summary });
        }
        if pages::is_foreign(storage)? {
            let advice = "the file called state is not a spool's: give spool.directory a folder of its own";
            return Err(Error::from(SpoolError::Disk).with_detail(advice));
        }
        Ok(Self { source: Source::Nothing, summary: Summary::default() })
    }

    fn of_slot(storage: &mut dyn Storage, slot: u64) -> Result<Option<Self>, Error> {
        if let Some(summary) = state::read(storage, slot, Era::default(), &mut |_| {})? {
            return Ok(Some(Self { source: Source::Slot(slot), summary }));
        }
        if !format1::MAY_EXIST {
            return Ok(None);
        }
        let mut page = [0; PAGE_BYTES];
        let old = pages::read_page(storage, slot, 0, &mut page)?.filter(|&version| version == 1);
        Ok(old.and_then(|_| Format1::from_state(&page)).map(|(old, [dropped_records, lost_records])| {
            let (generation, format1) = (pages::generation(&page), Some(old));
            let summary =
                Summary { generation, format1, dropped_records, lost_records, ..Summary::default() };
            Self { source: Source::Format1(slot), summary }
        }))
    }
}

/// The lowest log from `from` on that has files, and its first and last.
fn next_log(storage: &mut dyn Storage, from: u64) -> Result<Option<(u64, RangeInclusive<u64>)>, Error> {
    let mut found: Option<(u64, RangeInclusive<u64>)> = None;
    storage.retain(&mut |name| {
        if let Name::Segment { log, index } = name {
            match &mut found {
                Some((id, files)) if log == *id => *files = widen(files, index),
                Some((id, _)) if log > *id => {}
                _ if log >= from => found = Some((log, index..=index)),
                _ => {}
            }
        }
        true
    })?;
    Ok(found)
}

fn old_files(storage: &mut dyn Storage) -> Result<Option<RangeInclusive<u64>>, Error> {
    let mut files: Option<RangeInclusive<u64>> = None;
    storage.retain(&mut |name| {
        if let Name::Format1(index) = name {
            files = Some(files.as_ref().map_or(index..=index, |files| widen(files, index)));
        }
        true
    })?;
    Ok(files.filter(|_| format1::MAY_EXIST))
}

fn widen(files: &RangeInclusive<u64>, index: u64) -> RangeInclusive<u64> {
    index.min(*files.start())..=index.max(*files.end())
}

impl Store {
    /// Takes in what the files hold. Inlined, its pages would stay on a board's stack all through the opening.
    #[inline(never)]
    pub fn recover(
        &mut self,
        Survey { source, summary }: Survey,
        codec: &mut Codec<'_>,
    ) -> Result<(), Error> {
        self.dropped_records = summary.dropped_records;
        self.lost_records = summary.lost_records;
        self.format1 = summary.format1;
        self.codecs = summary.codecs;
        self.largest_bytes = summary.largest_bytes.unwrap_or(0);
        if let Source::Slot(slot) | Source::Format1(slot) = source {
            self.slots = Slots { generation: summary.generation, next: 1 - slot };
        }
        self.has_news = !matches!(source, Source::Slot(_));
        match source {
            Source::Nothing => {}
            Source::Slot(slot) => {
                self.id = summary.id;
                self.next_backlog_id = summary.next_backlog_id;
                let journal = summary.journal;
                self.journal =
                    Log::between(JOURNAL_ID, journal.start, journal.end, self.storage.segment_bytes());
                self.load_rows(slot)?;
            }
            Source::Format1(_) if !format1::MAY_EXIST => {}
            Source::Format1(_) => {
                let mut window = Window { storage: &mut *self.storage, bytes: &mut self.chunk, held: 0..0 };
                self.format1.iter_mut().try_for_each(|old| old.find_tail(&mut window))?;
            }
            Source::Files => self.rebuild()?,
        }
        for index in 0..self.backlogs.len() {
            let backlog = &mut self.backlogs[index];
            backlog.head = self.progress.skip_to(index, backlog.head).min(backlog.tail);
            backlog.written = backlog.tail;
            backlog.durable = backlog.tail;
            backlog.cursor = backlog.start();
        }
        self.waiting_records = self.topics().map(|index| self.waiting_in(index)).sum();
        self.load_journal(codec)?;
        self.compact();
        self.count_logged_bytes();
        Ok(())
    }

    fn load_rows(&mut self, slot: u64) -> Result<(), Error> {
        let (backlogs, progress, segment_bytes) =
            (&mut self.backlogs, &mut self.progress, self.storage.segment_bytes());
        backlogs.clear();
        let mut numbers = 0..0;
        let mut visit = |part: Part<'_>| match part {
            Part::Row(row) => {
                numbers = row.numbers.clone();
                backlogs.push(Backlog {
                    log: Log::between(row.id, row.log.start, row.log.end, segment_bytes),
                    head: numbers.start,
                    tail: numbers.end,
                    logged: row.logged,
                    oldest: row.oldest,
                    oldest_of: numbers.start,
                    ..Backlog::new(row.name.as_str().into(), row.id)
                });
            }
            Part::Done(first, done) => progress.restore(backlogs.len() - 1, first, done, numbers.clone()),
        };
        state::read(&mut *self.storage, slot, self.era, &mut visit)?.ok_or(SpoolError::Disk)?;
        Ok(())
    }

    /// Takes every valid record in the files as waiting, since nothing says which were delivered.
    fn rebuild(&mut self) -> Result<(), Error> {
        let (segment_bytes, mut from) = (self.storage.segment_bytes(), REFUSED_ID);
        let whole = |id: u64, files: RangeInclusive<u64>| {
            let end = (files.end() + 1) * segment_bytes;
            Log::between(
                id,
                (files.start() * segment_bytes).max(end.saturating_sub(MAX_SPOOL_BYTES)),
                end,
                segment_bytes,
            )
        };
        while let Some((id, files)) = next_log(&mut *self.storage, from)? {
            self.rebuild_log(whole(id, files))?;
            from = id + 1;
        }
        if let Some((JOURNAL_ID, files)) = next_log(&mut *self.storage, JOURNAL_ID)? {
            self.rebuild_log(whole(JOURNAL_ID, files))?;
        }
        if let Some(files) = old_files(&mut *self.storage)? {
            let mut window = Window { storage: &mut *self.storage, bytes: &mut self.chunk, held: 0..0 };
            self.format1 = Some(Format1::rebuild(&mut window, *files.start(), *files.end())?);
        }
        self.next_backlog_id = self.next_backlog_id.max(from);
        Ok(())
    }

    fn rebuild_log(&mut self, whole: Log) -> Result<(), Error> {
        let (mut position, mut log) = (whole.head, Log { tail: whole.head, ..whole });
        while let Some(found) = whole.next(&mut *self.storage, position)? {
            position = found.end;
            let is_own = found.chunk.backlog == whole.id;
            let is_journaled = whole.id == JOURNAL_ID && found.chunk.backlog > REFUSED_ID;
            let Some(index) = (is_own != is_journaled).then(|| self.backlog_for(&found.chunk)).flatten()
            else {
                continue;
            };
            log.tail = found.end;
            log.synced = log.head;
            let backlog = &mut self.backlogs[index];
            backlog.tail = backlog.tail.max(found.chunk.end()).min(backlog.head + MAX_SPOOL_BYTES);
            match is_own {
                true => (backlog.log, backlog.logged) = (log, backlog.tail),
                false => self.journal = log,
            }
        }
        Ok(())
    }

    /// The backlog that a chunk names, which is made if need be.
    fn backlog_for(&mut self, chunk: &Chunk) -> Option<usize> {
        let known = self.backlogs.iter().position(|backlog| backlog.log.id == chunk.backlog);
        if known.is_none() {
            let is_possible = (REFUSED_ID..1 << 38).contains(&chunk.backlog);
            (is_possible && self.backlogs.len() < self.backlogs.capacity()).then_some(())?;
            self.backlogs.push(Backlog::new(chunk.topic.as_str().into(), chunk.backlog));
            self.next_backlog_id = self.next_backlog_id.max(chunk.backlog + 1);
        }
        let index = known.unwrap_or(self.backlogs.len() - 1);
        let backlog = &mut self.backlogs[index];
        if backlog.is_empty() {
            backlog.head = chunk.first;
            backlog.tail = chunk.first;
            backlog.oldest_of = u64::MAX;
        }
        Some(index)
    }

    /// Puts the journal's records back in the buffer, or in the logs if a larger budget wrote them.
    fn load_journal(&mut self, codec: &mut Codec<'_>) -> Result<(), Error> {
        let (journal, mut position) = (self.journal, self.journal.head);
        while let Some(found) = journal.next(&mut *self.storage, position)? {
            position = found.end;
            let Some(index) = self.backlogs.iter().position(|backlog| backlog.log.id == found.chunk.backlog)
            else {
                continue;
            };
            if index != REFUSED && found.chunk.end() <= self.backlogs[index].tail {
                self.load_journaled(index, journal, &found, codec)?;
            }
        }
        // Either all of the journal is in the logs, or none of it.
        if self.has_spilled {
            self.spill(codec)?;
        }
        Ok(())
    }

    fn load_journaled(
        &mut self,
        index: usize,
        journal: Log,
        found: &Found,
        codec: &mut Codec<'_>,
    ) -> Result<(), Error> {
        let (chunk, backlog) = (&found.chunk, &self.backlogs[index]);
        let last = self.buffer.frames(backlog.chain.last(), backlog.tail).next();
        let from = last.map_or(0, |(_, number)| number + 1).max(backlog.first_buffered());
        if chunk.end() <= from || backlog.tail - chunk.first > u32::MAX.into() {
            return Ok(());
        }
        if !self.buffer.has_room_for(chunk.end() - from.max(chunk.first), chunk.plain_len) {
            self.spill(codec)?;
            let backlog = &mut self.backlogs[index];
            if backlog.log.copy(&mut *self.storage, journal, found, chunk)? {
                backlog.note_logged(chunk.end());
            }
            return Ok(());
        }
        let Some(mut entries) = self.load(journal, found, None)? else { return Ok(()) };
        while let Some(item) = entries.next(&self.chunk, self.era) {
            if item.number >= from {
                let (chain, body) = (&mut self.backlogs[index].chain, &self.chunk[item.body]);
                self.buffer.push(chain, index, item.number, &item.entry, |space| space.copy_from_slice(body));
            }
        }
        Ok(())
    }
}
