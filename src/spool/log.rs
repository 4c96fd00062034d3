//! The spool as one stream of frames, cut into files of a fixed size. Its newest bytes are in memory.

use std::boxed::Box;
use std::io;
use std::ops::Range;
use std::vec::Vec;

use super::disk::{Disk, Name};
use super::frame::{Frame, HEAD_BYTES, MARKER};
use super::state::Mark;

pub(super) const SEGMENT_BYTES: u64 = 1 << 20;
/// How much is given up on when a disk cannot read a place.
const SECTOR_BYTES: usize = 4096;

pub(super) struct Log {
    pub disk: Box<dyn Disk>,
    /// After the last frame.
    pub end: Mark,
    /// The bytes just before `end` that no file has yet.
    unwritten: Vec<u8>,
    unwritten_len: usize,
    cache: Vec<u8>,
    cached: Range<u64>,
}

/// What lies at a position.
pub(super) enum Found<'a> {
    Frame {
        frame: Frame<'a>,
        len: u64,
    },
    /// A sound frame that a larger budget wrote.
    TooLarge {
        len: u64,
    },
    /// No frame starts in this many bytes.
    Damage {
        len: u64,
    },
}

impl Log {
    /// Each buffer holds the largest frame.
    pub fn new(disk: Box<dyn Disk>, unwritten: Vec<u8>, cache: Vec<u8>) -> Self {
        Self { disk, end: Mark::default(), unwritten, unwritten_len: 0, cache, cached: 0..0 }
    }

    pub fn buffer_bytes(&self) -> usize {
        self.unwritten.len()
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.unwritten_len
    }

    /// The position up to which the files have the stream.
    pub fn written(&self) -> u64 {
        self.end.position - self.unwritten_len as u64
    }

    /// Adds a frame of `len` bytes, for which there is room.
    pub fn append(&mut self, frame: &Frame<'_>, len: usize) {
        frame.encode(self.end.position, &mut self.unwritten[self.unwritten_len..][..len]);
        self.unwritten_len += len;
        self.end = Mark { position: self.end.position + len as u64, number: self.end.number + 1 };
    }

    /// Takes back everything after `mark`, none of which has been written.
    pub fn retract(&mut self, mark: Mark) {
        (self.end, self.unwritten_len, self.cached) = (mark, 0, 0..0);
    }

    /// Writes all that is in memory. After a failure it can be tried again.
    pub fn write(&mut self) -> io::Result<()> {
        let (mut position, mut rest) = (self.written(), &self.unwritten[..self.unwritten_len]);
        while !rest.is_empty() {
            let (name, offset) = (Name::Segment(position / SEGMENT_BYTES), position % SEGMENT_BYTES);
            let (piece, after) = rest.split_at(rest.len().min((SEGMENT_BYTES - offset) as usize));
            self.disk.write(name, offset, piece)?;
            (position, rest) = (position + piece.len() as u64, after);
        }
        self.unwritten_len = 0;
        Ok(())
    }

    /// Makes what was written after `from` durable.
    pub fn sync(&mut self, from: u64) -> io::Result<()> {
        let segments = from / SEGMENT_BYTES..self.written().div_ceil(SEGMENT_BYTES);
        segments
            .filter(|_| from < self.end.position)
            .try_for_each(|index| self.disk.sync(Name::Segment(index)))
    }

    /// Looks at `position`, which is before the end.
    pub fn find(&mut self, position: u64) -> io::Result<Found<'_>> {
        let left = self.end.position - position;
        let len = Frame::checked_len(position, self.bytes(position, HEAD_BYTES)?).filter(|&len| len <= left);
        if let Some(len) = len.filter(|&len| len > self.cache.len() as u64) {
            return Ok(Found::TooLarge { len });
        }
        let bytes = self.bytes(position, len.map_or(1, |len| len as usize))?;
        let whole = len.map(|len| &bytes[..len as usize]).filter(|whole| Frame::is_intact(whole));
        Ok(match whole.and_then(Frame::decode).zip(len) {
            Some((frame, len)) => Found::Frame { frame, len },
            // A torn frame's length is not trusted: its rest may never have been written.
            None => Found::Damage {
                len: 1 + bytes[1..].iter().take_while(|&&byte| byte != MARKER[0]).count() as u64,
            },
        })
    }

    /// The stream from `position` on: at least `len` bytes of it, unless it ends first.
    fn bytes(&mut self, position: u64, len: usize) -> io::Result<&[u8]> {
        let written = self.written();
        if position >= written {
            return Ok(&self.unwritten[(position - written) as usize..self.unwritten_len]);
        }
        if !self.cached.contains(&position)
            || self.cached.end < (position + len as u64).min(self.end.position)
        {
            self.cached = 0..0;
            let len = (self.end.position - position).min(self.cache.len() as u64) as usize;
            let on_disk = (written - position).min(len as u64) as usize;
            read_stream(&mut *self.disk, position, &mut self.cache[..on_disk])?;
            self.cache[on_disk..len].copy_from_slice(&self.unwritten[..len - on_disk]);
            self.cached = position..position + len as u64;
        }
        Ok(&self.cache
            [(position - self.cached.start) as usize..(self.cached.end - self.cached.start) as usize])
    }
}

/// What the files lack, or the disk cannot read, comes out as zeros, which no frame starts with.
fn read_stream(disk: &mut dyn Disk, mut position: u64, mut buffer: &mut [u8]) -> io::Result<()> {
    let is_bad_sector =
        |error: &io::Error| error.raw_os_error() == Some(rustix::io::Errno::IO.raw_os_error());
    let mut max_len = SEGMENT_BYTES;
    while !buffer.is_empty() {
        let (name, offset) = (Name::Segment(position / SEGMENT_BYTES), position % SEGMENT_BYTES);
        let len = buffer.len().min((max_len - offset % max_len) as usize);
        let filled = match disk.read(name, offset, &mut buffer[..len]) {
            Err(error) if is_bad_sector(&error) && max_len > SECTOR_BYTES as u64 => {
                max_len = SECTOR_BYTES as u64;
                continue;
            }
            Err(error) if is_bad_sector(&error) => 0,
            read => read?,
        };
        buffer[filled..len].fill(0);
        (position, buffer) = (position + len as u64, &mut buffer[len..]);
    }
    Ok(())
}
