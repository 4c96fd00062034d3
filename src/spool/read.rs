//! Reading a backlog's records in order, from its log and then from the buffer.

use core::ops::Range;

use super::backlog::Cursor;
use super::chunk::{CRC_BYTES, MAX_HEAD_BYTES};
use super::entry::{Base, Entry};
use super::log::{Found, Log, Place};
use super::moment::{Era, Moment};
use super::store::Store;
use crate::codec::{CodecError, Compression};
use crate::error::{Error, ErrorKind, SpoolError};
use crate::producer::Codec;

/// What the store's space for a chunk holds.
#[derive(Debug, Clone)]
pub(super) enum Cached {
    Nothing,
    Chunk(Entries),
    /// This part of the log of format 1.
    Format1(Range<u64>),
}

/// A chunk's entries, and a reader's place among them.
#[derive(Debug, Clone)]
pub(super) struct Entries {
    log: u64,
    /// Where the chunk lies in that log.
    place: Range<u64>,
    era: Era,
    /// The records that are left, and their bytes.
    numbers: Range<u64>,
    bytes: Range<usize>,
    base: Base,
    /// The chunk is damaged, so only entries that match their own checksums count.
    is_damaged: bool,
    /// The record before them.
    last: Option<Item>,
}

/// A record that has been found. It is good until the store is next read or written.
#[derive(Debug, Clone)]
pub(super) struct Item {
    pub number: u64,
    pub entry: Entry,
    pub body: Range<usize>,
    is_buffered: bool,
}

pub(super) enum Next {
    Record(Item),
    /// The cursor has passed over damage, of which there may be more.
    Damage,
    End,
}

impl Entries {
    #[inline(always)]
    pub fn next(&mut self, chunk: &[u8], era: Era) -> Option<Item> {
        loop {
            let number = self.numbers.next()?;
            let mut input = &chunk[self.bytes.clone()];
            let mut entry = Entry::take(&mut input, &mut self.base)?;
            let start = self.bytes.end - input.len();
            self.bytes.start = start + entry.body_len;
            let body = start..self.bytes.start;
            let checksum = entry.checksum.take();
            if !self.is_damaged || checksum == Some(entry.expected_checksum(number, &chunk[body.clone()])) {
                entry.accepted = era.adopt(entry.accepted, self.era);
                return Some(Item { number, entry, body, is_buffered: false });
            }
        }
    }
}

impl Store {
    #[inline]
    pub fn body(&self, item: &Item) -> &[u8] {
        &(if item.is_buffered { self.buffer.bytes() } else { &self.chunk })[item.body.clone()]
    }

    /// The first record that backlog `index` has from `cursor` on. A higher number means that some are lost.
    #[inline]
    pub fn read(&mut self, index: usize, cursor: &mut Cursor, codec: &mut Codec<'_>) -> Result<Next, Error> {
        let log = self.backlogs[index].log;
        cursor.position = cursor.position.max(log.head);
        while cursor.position < log.tail {
            if let Cached::Chunk(entries) = &mut self.cached
                && (entries.log, entries.place.start) == (log.id, cursor.position)
                && entries.last.as_ref().is_none_or(|last| last.number <= cursor.number)
            {
                if let Some(last) = entries.last.as_ref().filter(|last| last.number == cursor.number) {
                    return Ok(Next::Record(last.clone()));
                }
                while let Some(item) = entries.next(&self.chunk, self.era) {
                    if item.number >= cursor.number {
                        return Ok(Next::Record(entries.last.insert(item).clone()));
                    }
                }
                cursor.position = entries.place.end;
                self.cached = Cached::Nothing;
            } else if !self.open_chunk(log, cursor, codec)? {
                return Ok(Next::Damage);
            }
        }
        let backlog = &self.backlogs[index];
        let mut frames = self.buffer.frames(cursor.frame.or(backlog.chain.first()), backlog.tail);
        let Some((frame, number)) = frames.find(|&(_, number)| number >= cursor.number) else {
            return Ok(Next::End);
        };
        cursor.frame = Some(frame);
        let (entry, body) = self.buffer.entry(frame);
        Ok(Next::Record(Item { number, entry, body, is_buffered: true }))
    }

    /// Reads the chunk at the cursor, or moves the cursor on if it is not needed. False if it is damaged.
    #[inline(never)]
    fn open_chunk(&mut self, log: Log, cursor: &mut Cursor, codec: &mut Codec<'_>) -> Result<bool, Error> {
        let until = match log.find(&mut *self.storage, cursor.position)? {
            Place::Chunk(found) if found.chunk.end() <= cursor.number => {
                cursor.position = found.end;
                return Ok(true);
            }
            Place::Chunk(found) => match self.load(log, &found, Some(codec))? {
                Some(entries) => {
                    if entries.is_damaged {
                        cursor.damaged_bytes = cursor.damaged_bytes.max(found.end - found.start);
                    }
                    self.cached = Cached::Chunk(entries);
                    return Ok(true);
                }
                None => found.end,
            },
            Place::Damage { until } => until,
        };
        cursor.damaged_bytes += until - cursor.position;
        cursor.position = until;
        Ok(false)
    }

    /// Puts a chunk's entries in the space for one. `None` if none of them can be saved.
    pub fn load(
        &mut self,
        log: Log,
        found: &Found,
        codec: Option<&mut Codec<'_>>,
    ) -> Result<Option<Entries>, Error> {
        let chunk = &found.chunk;
        let too_large = SpoolError::RecordTooLarge { size_bytes: chunk.plain_len as u64 };
        if chunk.plain_len + MAX_HEAD_BYTES > self.chunk.len() {
            return Err(too_large.into());
        }
        self.cached = Cached::Nothing;
        let is_intact = match codec.filter(|_| chunk.codec != Compression::None) {
            None => {
                chunk.codec == Compression::None
                    && log.read_body(&mut *self.storage, found, &mut self.chunk)?
            }
            Some(codec) if chunk.stored_len + CRC_BYTES > codec.scratch.len() => return Err(too_large.into()),
            Some(codec) => {
                log.read_body(&mut *self.storage, found, codec.scratch)? && self.decompress(found, codec)?
            }
        };
        Ok((is_intact || chunk.codec == Compression::None).then(|| Entries {
            is_damaged: !is_intact,
            log: log.id,
            place: found.start..found.end,
            era: chunk.era,
            numbers: chunk.first..chunk.end(),
            bytes: 0..chunk.plain_len,
            base: Base::default(),
            last: None,
        }))
    }

    /// Decompresses the body that is in the scratch space. False if it is malformed.
    fn decompress(&mut self, found: &Found, codec: &mut Codec<'_>) -> Result<bool, Error> {
        let (input, len) = (&codec.scratch[..found.chunk.stored_len], found.chunk.plain_len);
        if found.chunk.codec == codec.compression {
            return Ok(codec.encoder.restore(input, &mut self.chunk[..len]).is_ok());
        }
        self.decoder.start(found.chunk.codec);
        match self.decoder.read(input, &mut self.chunk) {
            Ok(progress) => Ok(progress.finished && progress.written == len),
            Err(CodecError::Corrupt(_)) => Ok(false),
            Err(error) => Err(ErrorKind::Codec(error).into()),
        }
    }

    /// When a backlog's oldest record was accepted. If that takes a read, it is as of the last sync.
    pub fn oldest(&self, index: usize) -> Moment {
        let backlog = &self.backlogs[index];
        if backlog.oldest_of == backlog.head || backlog.head < backlog.logged {
            return backlog.oldest;
        }
        let mut frames = self.buffer.frames(backlog.chain.first(), backlog.tail);
        let head = frames.find(|&(_, number)| number >= backlog.head);
        head.map_or(backlog.oldest, |(frame, _)| self.buffer.entry(frame).0.accepted)
    }

    /// Moves a log's head past the chunks that are done, and looks up its oldest record.
    pub fn advance(&mut self, index: usize, codec: &mut Codec<'_>) -> Result<(), Error> {
        let backlog = &mut self.backlogs[index];
        if backlog.head >= backlog.logged {
            backlog.log.clear(self.storage.segment_bytes());
        }
        if backlog.oldest_of == backlog.head || backlog.is_empty() {
            return Ok(());
        }
        while !backlog.log.is_empty() {
            match backlog.log.find(&mut *self.storage, backlog.log.head)? {
                Place::Chunk(found) if found.chunk.end() <= backlog.head => backlog.log.head = found.end,
                // The reader counts damage, and keeps the search for its end short.
                Place::Damage { until } if until <= backlog.cursor.position => backlog.log.head = until,
                _ => break,
            }
        }
        let mut cursor = backlog.start();
        if let Next::Record(item) = self.read(index, &mut cursor, codec)? {
            self.backlogs[index].oldest = item.entry.accepted;
            self.backlogs[index].oldest_of = cursor.number;
        }
        Ok(())
    }
}
