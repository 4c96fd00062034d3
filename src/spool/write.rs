//! From the buffer to the files, and the order of a sync.
//!
//! A few records at a time go to the one journal, which costs one sync however many topics they have. A
//! full buffer is spilled to the topics' own logs, in chunks that are large enough to compress.

use super::backlog::{JOURNAL_ID, REFUSED};
use super::chunk::{CRC_BYTES, MAX_HEAD_BYTES};
use super::entry::{Base, PREFIX_BYTES};
use super::log::Log;
use super::read::Cached;
use super::storage::{Name, Storage};
use super::store::{CHUNK_SLACK_BYTES, Store};
use crate::codec::Compression;
use crate::error::Error;
use crate::producer::Codec;
use crate::varint::Sink;

/// The entries of one chunk, unless a single record is larger. More would compress a little better, but
/// damage may cost a whole chunk, and a later run needs the budget to read one.
const CHUNK_BYTES: usize = 16 << 10;
const WRITE_BYTES: usize = 256 << 10;

impl Store {
    /// Moves every record in the buffer to its topic's log, or none of them. Nothing is synced.
    pub fn spill(&mut self, codec: &mut Codec<'_>) -> Result<(), Error> {
        self.tidy()?;
        for index in self.topics() {
            let backlog = &mut self.backlogs[index];
            backlog.tail_before_spill = backlog.log.tail;
            let (mut log, from) = (backlog.log, backlog.first_buffered());
            let written = self.write_chunks(index, from, &mut log, Some(codec));
            self.backlogs[index].log = log;
            if let Err(error) = written {
                for backlog in &mut self.backlogs[REFUSED + 1..=index] {
                    backlog.log.cut(&mut *self.storage, backlog.tail_before_spill);
                }
                return Err(error);
            }
        }
        for backlog in self.backlogs.iter_mut() {
            let last = self.buffer.frames(backlog.chain.last(), backlog.tail).next();
            backlog.note_logged(last.map_or(0, |(_, number)| number + 1));
        }
        self.has_spilled = true;
        self.has_news = true;
        self.compact();
        self.release_format1();
        self.count_logged_bytes();
        Ok(())
    }

    /// Adds the records that only the buffer has to the journal, or none of them.
    fn journal(&mut self) -> Result<(), Error> {
        let mut log = self.journal;
        let written = self.topics().try_for_each(|index| {
            let backlog = &self.backlogs[index];
            self.write_chunks(index, backlog.head.max(backlog.written), &mut log, None)
        });
        if written.is_err() {
            log.cut(&mut *self.storage, self.journal.tail);
        }
        self.journal = log;
        written
    }

    /// Appends to `log` the records of backlog `index` that the buffer has from number `from` on.
    fn write_chunks(
        &mut self,
        index: usize,
        from: u64,
        log: &mut Log,
        codec: Option<&mut Codec<'_>>,
    ) -> Result<(), Error> {
        let backlog = &self.backlogs[index];
        if from >= backlog.tail {
            return Ok(());
        }
        self.cached = Cached::Nothing;
        let mut codec = codec.filter(|codec| codec.compression != Compression::None);
        let max_bytes = CHUNK_BYTES.min(self.buffer.capacity());
        let frames = self.buffer.frames(backlog.chain.first(), backlog.tail);
        let mut frames = frames.skip_while(|&(_, number)| number < from).peekable();
        let mut chunk = backlog.next_chunk(self.era);
        // Whole chunks gather at the start of the space, because a file system takes long writes more cheaply.
        let mut gathered = 0;
        while let Some(&(frame, first)) = frames.peek() {
            let needed_bytes = CHUNK_SLACK_BYTES + max_bytes.max(self.buffer.entry(frame).1.len());
            if gathered >= WRITE_BYTES || gathered + needed_bytes > self.chunk.len() {
                log.write(&mut *self.storage, &self.chunk[..core::mem::take(&mut gathered)])?;
            }
            let (space, mut base) = (&mut self.chunk[gathered + MAX_HEAD_BYTES..], Base::default());
            let (space_len, mut sink) = (space.len(), &mut *space);
            chunk.first = first;
            chunk.count = 0;
            while let Some(&(frame, number)) = frames.peek().filter(|&&(_, number)| number == chunk.end()) {
                let (mut entry, body) = self.buffer.entry(frame);
                if chunk.count > 0 && space_len - sink.len() + PREFIX_BYTES + body.len() > max_bytes {
                    break;
                }
                let body = &self.buffer.bytes()[body];
                entry.checksum = codec.is_none().then(|| entry.expected_checksum(number, body));
                entry.encode(&mut base, &mut sink);
                sink.put(body);
                chunk.count += 1;
                frames.next();
            }
            chunk.plain_len = space_len - sink.len();
            chunk.codec = Compression::None;
            chunk.stored_len = chunk.plain_len;
            if let Some(codec) = &mut codec {
                // zstd reallocates its workspace unless the output has room to spare.
                let len = codec.encoder.compress(&space[..chunk.plain_len], codec.scratch);
                if let Some(len) =
                    len.filter(|len| len + CRC_BYTES <= chunk.plain_len.min(codec.scratch.len()))
                {
                    space[..len].copy_from_slice(&codec.scratch[..len]);
                    chunk.codec = codec.compression;
                    chunk.stored_len = len;
                    self.codecs |= 1 << codec.compression.id();
                }
            }
            gathered += log.frame(&chunk, gathered, &mut self.chunk[gathered..]);
        }
        log.write(&mut *self.storage, &self.chunk[..gathered])
    }

    /// Writes the records that only the buffer has. The journal may grow to `journal_bytes`.
    pub fn write(&mut self, journal_bytes: u64, codec: &mut Codec<'_>) -> Result<(), Error> {
        self.tidy()?;
        if self.backlogs.iter().all(|backlog| backlog.head.max(backlog.written) >= backlog.tail) {
            return Ok(());
        }
        let fits = self.journal.size_bytes() + self.unwritten_bytes as u64 <= journal_bytes;
        match fits && !self.has_spilled && self.format1.is_none() {
            true => self.journal()?,
            false => self.spill(codec)?,
        }
        self.backlogs.iter_mut().for_each(|backlog| backlog.written = backlog.tail);
        self.unwritten_bytes = 0;
        Ok(())
    }

    /// Makes what has been written durable, with the fate of every record that is done.
    ///
    /// The order is what a power cut relies on: records, then the state that names them, then deletions.
    pub fn commit(&mut self, codec: &mut Codec<'_>) -> Result<(), Error> {
        self.tidy()?;
        self.release_format1();
        for index in 0..self.backlogs.len() {
            // A log that cannot be read now is no reason to leave new records unsynced.
            _ = self.advance(index, codec);
        }
        if self.backlogs.iter().all(|backlog| backlog.first_buffered() >= backlog.written) {
            self.journal.clear(self.storage.segment_bytes());
        }
        if self.backlogs.iter().all(|backlog| backlog.log.is_empty()) {
            self.codecs = 0;
        }
        if self.backlogs.iter().all(|backlog| backlog.is_empty()) {
            self.largest_bytes = 0;
        }
        self.each_log(Log::sync)?;
        self.store_state()?;
        self.backlogs.iter_mut().for_each(|backlog| backlog.durable = backlog.written);
        self.has_news = false;
        self.has_spilled = false;
        let trimmed = self.each_log(Log::trim).and(self.trim_format1());
        self.count_logged_bytes();
        trimmed
    }

    fn each_log(
        &mut self,
        act: impl Fn(&mut Log, &mut dyn Storage) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let logs = self.backlogs.iter_mut().map(|backlog| &mut backlog.log);
        logs.chain([&mut self.journal]).try_for_each(|log| act(log, &mut *self.storage))
    }

    /// Before the first write, removes what an earlier run wrote after its last sync or failed to delete.
    ///
    /// Listing the files takes longer for a larger backlog, so opening leaves it until now.
    pub fn tidy(&mut self) -> Result<(), Error> {
        if self.is_tidy {
            return Ok(());
        }
        // A run that was killed may have written the state that was read, and not synced it.
        self.storage.sync(Name::State)?;
        let segment_bytes = self.storage.segment_bytes();
        let (backlogs, journal, format1) = (&self.backlogs, self.journal, &self.format1);
        self.storage.retain(&mut |name| match name {
            Name::Segment { log: JOURNAL_ID, index } => journal.has_segment(index, segment_bytes),
            Name::Segment { log, index } => backlogs
                .iter()
                .any(|backlog| backlog.log.id == log && backlog.log.has_segment(index, segment_bytes)),
            Name::Format1(index) => format1.as_ref().is_some_and(|old| old.has_file(index)),
            Name::State => true,
        })?;
        self.each_log(|log, storage| {
            log.cut(storage, log.tail);
            Ok(())
        })?;
        self.is_tidy = true;
        Ok(())
    }
}
