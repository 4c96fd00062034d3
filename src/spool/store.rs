//! The records that a spool holds, in memory and in its files, whatever becomes of them.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::backlog::{Backlog, JOURNAL_ID, REFUSED, REFUSED_ID};
use super::buffer::{Buffer, Chain, FRAME_BYTES, widen};
use super::chunk::{CRC_BYTES, FRAMING_BYTES, MAX_HEAD_BYTES};
use super::entry::{Entry, PREFIX_BYTES};
use super::format1::Format1;
use super::log::Log;
use super::moment::{Era, Moment};
use super::progress::Progress;
use super::read::Cached;
use super::state::Slots;
use super::storage::Storage;
use crate::cluster::MAX_TOPIC_BYTES;
use crate::codec::Decoder;
use crate::error::Error;
use crate::plan::Residency;
use crate::space::{Lender, Space};
use crate::sync::Arc;

/// What the space for one chunk needs beside the largest record.
pub(super) const CHUNK_SLACK_BYTES: usize = MAX_HEAD_BYTES + PREFIX_BYTES + CRC_BYTES;

/// The sizes of a store's tables and buffers.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sizes {
    pub backlogs: usize,
    pub words: usize,
    pub record_bytes: usize,
    pub decoder_bytes: usize,
    pub residency: Residency,
}

pub(super) struct Store {
    pub storage: Box<dyn Storage>,
    pub backlogs: Vec<Backlog>,
    pub progress: Progress,
    pub buffer: Buffer,
    /// A copy of what the buffer held at each sync, until that goes to the backlogs' logs in large chunks.
    pub journal: Log,
    /// What is left to take over of a spool in format 1.
    pub format1: Option<Box<Format1>>,
    /// Room for one chunk, while it is read or written.
    pub chunk: Space,
    pub cached: Cached,
    pub decoder: Decoder,
    pub era: Era,
    pub slots: Slots,

    /// Drawn at random when the spool is made, to tell it from one that replaces it.
    pub id: u64,
    pub next_backlog_id: u64,
    /// A bit for each codec that the logs may hold.
    pub codecs: u8,
    /// The largest key, value and headers of any record since the spool was last empty.
    pub largest_bytes: usize,
    /// The records of every topic that are not done.
    pub waiting_records: u64,
    pub dropped_records: u64,
    pub lost_records: u64,
    /// The records and bytes that damage has cost, until the application has been told.
    pub damage: Option<(u64, u64)>,
    /// Why no broker can be reached.
    pub link_error: Option<Error>,

    /// What the logs of the backlogs take.
    pub logged_bytes: u64,
    /// What the heads of the buffer's chunks will take, and what the journal would grow by.
    heads_bytes: usize,
    pub unwritten_bytes: usize,
    /// The state that is stored is out of date, in more than the records that it lacks.
    pub has_news: bool,
    /// The buffer has gone to the logs since the last sync.
    pub has_spilled: bool,
    /// Files that an earlier run wrote and did not keep have been removed.
    pub is_tidy: bool,
}

impl Store {
    pub fn new(storage: Box<dyn Storage>, sizes: Sizes, era: Era, id: u64, lender: &mut Lender) -> Self {
        let Sizes { residency, record_bytes, .. } = sizes;
        let mut backlogs = residency.table(sizes.backlogs);
        backlogs.push(Backlog::new("".into(), REFUSED_ID));
        Self {
            storage,
            backlogs,
            progress: Progress::new(residency.table(sizes.words), sizes.backlogs),
            buffer: Buffer::new(lender.take(record_bytes, residency)),
            journal: Log { id: JOURNAL_ID, ..Log::default() },
            format1: None,
            chunk: lender.take(record_bytes + CHUNK_SLACK_BYTES, residency),
            cached: Cached::Nothing,
            decoder: Decoder::new(sizes.decoder_bytes),
            era,
            slots: Slots::default(),
            id,
            next_backlog_id: REFUSED_ID + 1,
            codecs: 0,
            largest_bytes: 0,
            waiting_records: 0,
            dropped_records: 0,
            lost_records: 0,
            damage: None,
            link_error: None,
            logged_bytes: 0,
            heads_bytes: 0,
            unwritten_bytes: 0,
            has_news: false,
            has_spilled: false,
            is_tidy: false,
        }
    }

    /// The places of the topics' backlogs.
    pub fn topics(&self) -> core::ops::Range<usize> {
        REFUSED + 1..self.backlogs.len()
    }

    /// After a lost state a topic may have two backlogs, and this is the newer.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.topics().rev().find(|&index| *self.backlogs[index].name == *name)
    }

    /// Gives a topic a backlog, in a new place or an unused one. `None` if there is neither.
    pub fn add(&mut self, name: Arc<str>) -> Option<usize> {
        let backlog = Backlog::new(name, self.next_backlog_id);
        let index = match self.backlogs.len() {
            len if len < self.backlogs.capacity() => {
                self.backlogs.push(backlog);
                len
            }
            _ => {
                let index = self.topics().find(|&index| self.backlogs[index].is_unused())?;
                self.progress.skip_to(index, self.backlogs[index].tail + 64);
                self.backlogs[index] = backlog;
                index
            }
        };
        self.next_backlog_id += 1;
        Some(index)
    }

    /// Adds a record to a backlog. The buffer has room for it.
    #[inline]
    pub fn push(&mut self, index: usize, entry: &Entry, write_body: impl FnOnce(&mut [u8])) {
        let backlog = &mut self.backlogs[index];
        if backlog.is_empty() {
            backlog.oldest = entry.accepted;
            backlog.oldest_of = backlog.tail;
            // A sync looks for chunks that are done only if the oldest record has changed.
            backlog.log.head = backlog.log.tail;
        }
        let head_bytes = FRAMING_BYTES + backlog.name.len();
        if backlog.chain.first().is_none() {
            self.heads_bytes += head_bytes;
        }
        if backlog.written >= backlog.tail || backlog.is_empty() {
            self.unwritten_bytes += head_bytes;
        }
        self.largest_bytes = self.largest_bytes.max(entry.body_len);
        self.unwritten_bytes += FRAME_BYTES + entry.body_len;
        self.buffer.push(&mut backlog.chain, index, backlog.tail, entry, write_body);
        backlog.tail += 1;
        self.waiting_records += 1;
    }

    /// Books a record that has gone straight to a backlog's log. The buffer has none of that backlog's.
    pub fn note_appended(&mut self, index: usize, accepted: Moment) {
        let backlog = &mut self.backlogs[index];
        if backlog.is_empty() {
            backlog.oldest = accepted;
            backlog.oldest_of = backlog.tail;
        }
        backlog.note_logged(backlog.tail + 1);
        self.waiting_records += u64::from(index != REFUSED);
        self.has_news = true;
        self.count_logged_bytes();
    }

    pub fn note_damage(&mut self, records: u64, bytes: u64) {
        if records > 0 {
            let (earlier_records, earlier_bytes) = self.damage.unwrap_or_default();
            self.damage = Some((earlier_records + records, earlier_bytes + bytes));
            self.lost_records += records;
            self.has_news = true;
        }
    }

    /// Notes that a record has been stored, set aside or given up.
    #[inline]
    pub fn finish(&mut self, index: usize, number: u64) {
        let backlog = &mut self.backlogs[index];
        self.has_news |= number < backlog.written;
        backlog.head = self.progress.finish(index, number, backlog.head);
        self.waiting_records -= 1;
    }

    /// Passes every record before `number`, and returns how many of them were not done.
    pub fn skip_to(&mut self, index: usize, number: u64) -> u64 {
        let backlog = &mut self.backlogs[index];
        let number = number.clamp(backlog.head, backlog.tail);
        let count = self.progress.count_left(index, backlog.head..number);
        backlog.head = self.progress.skip_to(index, number);
        backlog.cursor.number = backlog.cursor.number.max(backlog.head);
        if index != REFUSED {
            self.waiting_records -= count;
        }
        self.has_news = true;
        count
    }

    pub fn waiting_in(&self, index: usize) -> u64 {
        self.progress.count_left(index, self.backlogs[index].head..self.backlogs[index].tail)
    }

    /// The most that the logs take once the buffer has gone to them, with a record of `body_len` more.
    #[inline]
    pub fn size_with(&self, body_len: usize) -> u64 {
        let buffered = self.buffer.len() + FRAME_BYTES + body_len;
        let heads = self.heads_bytes + FRAMING_BYTES + MAX_TOPIC_BYTES + buffered / 16;
        self.logged_bytes + (buffered + heads) as u64
    }

    pub fn count_logged_bytes(&mut self) {
        let logs = self.backlogs.iter().map(|backlog| backlog.log.size_bytes());
        self.logged_bytes = logs.sum::<u64>() + self.format1.as_ref().map_or(0, |old| old.size_bytes());
    }

    /// Whether the buffer holds a record that is neither done nor in a log.
    pub fn has_buffered(&self) -> bool {
        self.backlogs.iter().any(|backlog| backlog.first_buffered() < backlog.tail)
    }

    /// Frees the buffer's space that records which are done or in a log take.
    pub fn compact(&mut self) {
        if !self.has_buffered() {
            self.buffer.clear();
            self.unwritten_bytes = 0;
        }
        for backlog in self.backlogs.iter_mut() {
            backlog.chain = Chain::default();
            backlog.cursor.frame = None;
        }
        self.buffer.compact(&mut self.backlogs, |backlog, number| {
            (widen(number, backlog.tail) >= backlog.first_buffered()).then_some(&mut backlog.chain)
        });
        let chained = self.backlogs.iter().filter(|backlog| backlog.chain.first().is_some());
        self.heads_bytes = chained.map(|backlog| FRAMING_BYTES + backlog.name.len()).sum();
        self.unwritten_bytes = self.unwritten_bytes.min(2 * self.buffer.len() + self.heads_bytes);
    }
}
