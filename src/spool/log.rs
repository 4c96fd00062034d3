//! A stream of chunks that grows at one end and is deleted from the other, cut into segments.

use super::chunk::{CRC_BYTES, Chunk, MARKER, MAX_HEAD_BYTES};
use super::storage::{Name, Storage, read_stream};
use crate::error::Error;
use crate::record::crc_append;

/// The piece in which a body of any size is copied.
pub(super) const COPY_BYTES: usize = 4096;

/// Positions count bytes from the first that the log ever held.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Log {
    pub id: u64,
    /// No segment before this position exists.
    pub start: u64,
    /// The first chunk that is still needed.
    pub head: u64,
    /// Everything before it is durable.
    pub synced: u64,
    pub tail: u64,
}

/// A chunk with a valid head.
#[derive(Debug, Clone)]
pub(super) struct Found {
    pub chunk: Chunk,
    /// The positions of its head, of its body, and after it.
    pub start: u64,
    pub body: u64,
    pub end: u64,
}

/// What lies at a position.
#[expect(clippy::large_enum_variant, reason = "it is never stored")]
pub(super) enum Place {
    Chunk(Found),
    /// No chunk starts before this position.
    Damage {
        until: u64,
    },
}

impl Log {
    /// One that holds what lies between two positions, all of it durable.
    pub fn between(id: u64, head: u64, tail: u64, segment_bytes: u64) -> Self {
        Self { id, start: head - head % segment_bytes, head, synced: tail, tail }
    }

    /// The bytes that its segments take.
    pub fn size_bytes(&self) -> u64 {
        self.tail - self.start
    }

    pub fn is_empty(&self) -> bool {
        self.head == self.tail
    }

    pub fn has_segment(&self, index: u64, segment_bytes: u64) -> bool {
        (self.start / segment_bytes..self.tail.div_ceil(segment_bytes)).contains(&index)
    }

    fn name(&self, index: u64) -> Name {
        Name::Segment { log: self.id, index }
    }

    pub fn read(&self, storage: &mut dyn Storage, position: u64, buffer: &mut [u8]) -> Result<bool, Error> {
        let segment_bytes = storage.segment_bytes();
        read_stream(storage, |index| self.name(index), segment_bytes, position, buffer)
    }

    /// Looks at `position`, which is before the tail.
    pub fn find(&self, storage: &mut dyn Storage, position: u64) -> Result<Place, Error> {
        let mut bytes = [0; MAX_HEAD_BYTES];
        let bytes = &mut bytes[..(self.tail - position).min(MAX_HEAD_BYTES as u64) as usize];
        if !self.read(storage, position, bytes)? {
            return Ok(Place::Damage {
                until: (position + 1).next_multiple_of(storage.segment_bytes()).min(self.tail),
            });
        }
        if let Some((chunk, len)) = Chunk::decode(self.id, position, bytes) {
            let body = position + len as u64;
            let end = body + (chunk.stored_len + CRC_BYTES) as u64;
            if end <= self.tail {
                return Ok(Place::Chunk(Found { chunk, start: position, body, end }));
            }
        }
        let is_marker = |at: &usize| MARKER.starts_with(&bytes[*at..bytes.len().min(at + MARKER.len())]);
        Ok(Place::Damage { until: position + (1..bytes.len()).find(is_marker).unwrap_or(bytes.len()) as u64 })
    }

    /// The first chunk from `position` on.
    pub fn next(&self, storage: &mut dyn Storage, mut position: u64) -> Result<Option<Found>, Error> {
        while position < self.tail {
            match self.find(storage, position)? {
                Place::Chunk(found) => return Ok(Some(found)),
                Place::Damage { until } => position = until,
            }
        }
        Ok(None)
    }

    /// Reads a chunk's body to the front of `buffer`, which has room for its checksum too. False if that
    /// does not match.
    pub fn read_body(
        &self,
        storage: &mut dyn Storage,
        found: &Found,
        buffer: &mut [u8],
    ) -> Result<bool, Error> {
        let bytes = &mut buffer[..found.chunk.stored_len + CRC_BYTES];
        self.read(storage, found.body, bytes)?;
        let (body, crc) = bytes.split_at(found.chunk.stored_len);
        Ok(crc_append(0, body).to_le_bytes() == crc)
    }

    /// Adds a chunk whose body lies in `buffer` from [`MAX_HEAD_BYTES`] on, with room behind for a checksum.
    /// After a failure, the caller must [`cut`](Self::cut) the log.
    pub fn append(
        &mut self,
        storage: &mut dyn Storage,
        chunk: &Chunk,
        buffer: &mut [u8],
    ) -> Result<(), Error> {
        let len = self.frame(chunk, 0, buffer);
        self.write(storage, &buffer[..len])
    }

    /// Makes such a body a whole chunk at the start of `buffer`, to be written `ahead_bytes` past the tail.
    /// Returns its length.
    pub fn frame(&self, chunk: &Chunk, ahead_bytes: usize, buffer: &mut [u8]) -> usize {
        let mut head = [0; MAX_HEAD_BYTES];
        let start = chunk.encode(self.id, self.tail + ahead_bytes as u64, &mut head);
        let end = start + chunk.stored_len;
        buffer[..start].copy_from_slice(&head[..start]);
        buffer.copy_within(MAX_HEAD_BYTES..MAX_HEAD_BYTES + chunk.stored_len, start);
        let crc = crc_append(0, &buffer[start..end]);
        buffer[end..][..CRC_BYTES].copy_from_slice(&crc.to_le_bytes());
        end + CRC_BYTES
    }

    /// Adds a chunk of any size, whole or not at all. `fill` gives its body from an offset, piece by piece.
    /// Returns the body's checksum.
    #[inline(never)]
    pub fn append_from(
        &mut self,
        storage: &mut dyn Storage,
        chunk: &Chunk,
        mut fill: impl FnMut(&mut dyn Storage, u64, &mut [u8]) -> Result<(), Error>,
    ) -> Result<u32, Error> {
        let before = self.tail;
        let mut write = || {
            let (mut head, mut piece, mut crc) = ([0; MAX_HEAD_BYTES], [0; COPY_BYTES], 0);
            let len = chunk.encode(self.id, self.tail, &mut head);
            self.write(storage, &head[..len])?;
            for offset in (0..chunk.stored_len).step_by(COPY_BYTES) {
                let piece = &mut piece[..COPY_BYTES.min(chunk.stored_len - offset)];
                fill(storage, offset as u64, piece)?;
                crc = crc_append(crc, piece);
                self.write(storage, piece)?;
            }
            self.write(storage, &crc.to_le_bytes()).map(|()| crc)
        };
        write().inspect_err(|_| self.cut(storage, before))
    }

    /// Adds the body of a chunk in `source` under a new head. False, with nothing added, if it is damaged.
    pub fn copy(
        &mut self,
        storage: &mut dyn Storage,
        source: Self,
        found: &Found,
        head: &Chunk,
    ) -> Result<bool, Error> {
        let (before, mut expected) = (self.tail, [0; CRC_BYTES]);
        source.read(storage, found.end - CRC_BYTES as u64, &mut expected)?;
        let crc = self.append_from(storage, head, |storage, offset, piece| {
            source.read(storage, found.body + offset, piece).map(drop)
        })?;
        if crc.to_le_bytes() != expected {
            self.cut(storage, before);
        }
        Ok(self.tail > before)
    }

    /// After a failure, the caller must [`cut`](Self::cut) the log.
    pub fn write(&mut self, storage: &mut dyn Storage, mut bytes: &[u8]) -> Result<(), Error> {
        let segment_bytes = storage.segment_bytes();
        while !bytes.is_empty() {
            let (index, offset) = (self.tail / segment_bytes, self.tail % segment_bytes);
            let (piece, rest) = bytes.split_at(bytes.len().min((segment_bytes - offset) as usize));
            // The tail moves first, so that a cut finds what a failed write has left.
            self.tail += piece.len() as u64;
            storage.write(self.name(index), offset, piece)?;
            bytes = rest;
        }
        Ok(())
    }

    /// Takes back everything after `position`. Whatever stays on a failing disk is written over later.
    pub fn cut(&mut self, storage: &mut dyn Storage, position: u64) {
        let segment_bytes = storage.segment_bytes();
        for index in position.div_ceil(segment_bytes)..self.tail.div_ceil(segment_bytes) {
            _ = storage.remove(self.name(index));
        }
        if !position.is_multiple_of(segment_bytes) {
            _ = storage.truncate(self.name(position / segment_bytes), position % segment_bytes);
        }
        self.tail = position;
    }

    /// Gives up every chunk. The next starts a segment, so that the present ones can all be deleted.
    pub fn clear(&mut self, segment_bytes: u64) {
        self.tail = self.tail.next_multiple_of(segment_bytes);
        self.head = self.tail;
    }

    pub fn sync(&mut self, storage: &mut dyn Storage) -> Result<(), Error> {
        let (segment_bytes, from) = (storage.segment_bytes(), self.synced.max(self.head));
        if from < self.tail {
            (from / segment_bytes..self.tail.div_ceil(segment_bytes))
                .try_for_each(|index| storage.sync(self.name(index)))?;
        }
        self.synced = self.tail;
        Ok(())
    }

    /// Deletes the segments before the head, which a durable state must no longer name.
    pub fn trim(&mut self, storage: &mut dyn Storage) -> Result<(), Error> {
        let segment_bytes = storage.segment_bytes();
        while self.start + segment_bytes <= self.head {
            storage.remove(self.name(self.start / segment_bytes))?;
            self.start += segment_bytes;
        }
        Ok(())
    }
}
