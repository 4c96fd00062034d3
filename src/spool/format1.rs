//! Taking over a spool of format 1, which was one log of single records. docs/spool-format.md gives it.
//!
//! Its records go through the buffer as new ones do, and each old file is deleted once they are durable or
//! delivered. So a power cut loses nothing, and a full disk still drains.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use byteorder::{ByteOrder, LittleEndian};

use super::chunk::{Chunk, MAX_NUMBER, Text};
use super::entry::{Base, Entry, PREFIX_BYTES};
use super::moment::Moment;
use super::pages::{Page, Slot};
use super::read::Cached;
use super::state::{put_range, take_range};
use super::storage::{Name, Storage, read_stream};
use super::store::Store;
use crate::config::MAX_SPOOL_BYTES;
use crate::error::Error;
use crate::producer::Codec;
use crate::record::crc_append;
use crate::varint::{Sink, take_signed};

/// Format 1 was only ever in a folder, so a board need not carry the code that reads it.
pub(super) const MAY_EXIST: bool = cfg!(feature = "std");

const FILE_BYTES: u64 = 1 << 20;
const MARKER: [u8; 2] = [0xf5, 1];
const HEAD_BYTES: usize = 14;
/// The most that a frame has in front of its record's key.
const MAX_PREFIX_BYTES: usize = HEAD_BYTES + 4 * 10 + 256;
/// How much of the old log goes to one partition, where nothing else chooses.
const SPREAD_BYTES: u64 = 64 << 10;
const REPORTED_WORDS: usize = 256;

/// A place between two records.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Mark {
    position: u64,
    number: u64,
}

#[derive(Debug, Clone)]
pub(super) struct Format1 {
    /// The next record to take over, and the first that is not yet safe without the old files.
    next: Mark,
    kept: Mark,
    tail: Mark,
    first_file: u64,
    /// Bit `n` is set if record `reported_from + n` was reported ahead of an older one.
    reported_from: u64,
    reported: [u64; REPORTED_WORDS],
}

pub(super) struct Frame {
    number: u64,
    pub topic: Text,
    pub entry: Entry,
    /// Where its key, value and headers lie. The frame ends with them.
    body: Range<u64>,
}

/// A part of the old log in memory.
pub(super) struct Window<'a> {
    pub storage: &'a mut dyn Storage,
    pub bytes: &'a mut [u8],
    pub held: Range<u64>,
}

impl Window<'_> {
    /// `None` if no file has any of it.
    fn get(&mut self, position: u64, len: usize) -> Result<Option<&[u8]>, Error> {
        if position < self.held.start || self.held.end < position + len as u64 {
            self.held = 0..0;
            if !read_stream(self.storage, Name::Format1, FILE_BYTES, position, self.bytes)? {
                return Ok(None);
            }
            self.held = position..position + self.bytes.len() as u64;
        }
        Ok(Some(&self.bytes[(position - self.held.start) as usize..][..len]))
    }

    /// The valid frame at `position`, or else the next place where one could be.
    fn frame(&mut self, position: u64, end: u64) -> Result<Result<Frame, u64>, Error> {
        let piece_bytes = self.bytes.len() as u64;
        let Some(bytes) = self.get(position, MAX_PREFIX_BYTES)? else {
            return Ok(Err((position + 1).next_multiple_of(FILE_BYTES)));
        };
        let skipped = position + 1 + bytes[1..].iter().take_while(|&&byte| byte != MARKER[0]).count() as u64;
        let [mut crc, expected] = [6, 10].map(|at| LittleEndian::read_u32(&bytes[at..]));
        let Some(frame) = decode(position, bytes).filter(|frame| frame.body.end <= end) else {
            return Ok(Err(skipped));
        };
        for from in (position + HEAD_BYTES as u64..frame.body.end).step_by(piece_bytes as usize) {
            let Some(piece) = self.get(from, piece_bytes.min(frame.body.end - from) as usize)? else {
                return Ok(Err(skipped));
            };
            crc = crc_append(crc, piece);
        }
        Ok(if crc == expected { Ok(frame) } else { Err(skipped) })
    }
}

/// What starts `bytes`, if its head is valid.
fn decode(position: u64, bytes: &[u8]) -> Option<Frame> {
    let (head, mut input) = bytes.split_at(HEAD_BYTES);
    let crc = crc_append(crc_append(0, &position.to_le_bytes()), &head[..6]);
    (head[..2] == MARKER && LittleEndian::read_u32(&head[6..]) == crc).then_some(())?;
    let mut next = || take_signed(&mut input);
    let (number, token, timestamp_ms, partition) = (next()? as u64, next()? as u64, next()?, next()?);
    let topic_len = *input.split_off_first()?;
    let topic = str::from_utf8(input.split_off(..usize::from(topic_len))?).ok()?.try_into().ok()?;
    let end = position + HEAD_BYTES as u64 + u64::from(LittleEndian::read_u32(&head[2..]));
    let body = position + (bytes.len() - input.len()) as u64..end;
    let entry = Entry {
        token,
        // Format 1 did not say who gave a timestamp, so each is kept as the application's.
        accepted: Moment { ms: timestamp_ms, is_since_boot: false },
        timestamp_ms: Some(timestamp_ms),
        partition: Some(i32::try_from(partition).ok()?).filter(|&partition| partition >= 0),
        spread: (position / SPREAD_BYTES) as u16,
        checksum: None,
        body_len: end.checked_sub(body.start).filter(|&len| len < (1 << 31) - PREFIX_BYTES as u64)? as usize,
    };
    (number < MAX_NUMBER / 2).then_some(Frame { number, topic, entry, body })
}

impl Format1 {
    fn between(head: Mark, tail: Mark) -> Box<Self> {
        let (first_file, reported) = (head.position / FILE_BYTES, [0; _]);
        Box::new(Self { next: head, kept: head, tail, first_file, reported_from: head.number, reported })
    }

    /// What a slot of the old state says, with its counts of dropped and lost records.
    pub fn from_state(page: &Page) -> Option<(Box<Self>, [u64; 2])> {
        let field = |offset: usize| LittleEndian::read_u64(&page[offset..]);
        let [head, tail] = [24, 40].map(|at| Mark { position: field(at), number: field(at + 8) });
        let is_near = |from: u64, to: u64| to.checked_sub(from).is_some_and(|span| span <= MAX_SPOOL_BYTES);
        let is_possible = (16..80).step_by(8).all(|offset| field(offset) < MAX_NUMBER / 4)
            && is_near(head.position, tail.position)
            && is_near(head.number, tail.number);
        let mut old = is_possible.then(|| Self::between(head, tail))?;
        LittleEndian::read_u64_into(&page[128..][..8 * REPORTED_WORDS], &mut old.reported);
        Some((old, [field(64), field(72)]))
    }

    /// Takes every valid record in these files as waiting, since no state says which were delivered.
    pub fn rebuild(window: &mut Window<'_>, first: u64, last: u64) -> Result<Box<Self>, Error> {
        let first = first.max(last.saturating_sub(MAX_SPOOL_BYTES / FILE_BYTES - 1));
        let (mut position, end) = (first * FILE_BYTES, (last + 1) * FILE_BYTES);
        let (mut head, mut tail) = (None, Mark::default());
        while position < end.min(MAX_NUMBER / 4) {
            position = match window.frame(position, end)? {
                Ok(frame) => {
                    let first = head.get_or_insert(Mark { position, number: frame.number }).number;
                    if (tail.number..first + MAX_SPOOL_BYTES).contains(&frame.number) {
                        tail = Mark { position: frame.body.end, number: frame.number + 1 };
                    }
                    frame.body.end
                }
                Err(position) => position,
            };
        }
        Ok(Self::between(head.unwrap_or_default(), tail))
    }

    /// Adds the records that were written whole after the last sync.
    pub fn find_tail(&mut self, window: &mut Window<'_>) -> Result<(), Error> {
        while let Ok(frame) = window.frame(self.tail.position, u64::MAX)?
            && frame.number == self.tail.number
        {
            self.tail = Mark { position: frame.body.end, number: frame.number + 1 };
        }
        Ok(())
    }

    /// About how many topics wait. Format 1 kept no list of them, so its records are read.
    pub fn count_topics(&self, storage: &mut dyn Storage) -> Result<usize, Error> {
        let (mut old, mut hashes) = (self.clone(), Vec::new());
        let mut window = Window { storage, bytes: &mut vec![0; 16 << 10], held: 0..0 };
        while let Some(frame) = old.peek(&mut window, &mut [0; 2])? {
            let hash = crc_append(0, frame.topic.as_bytes());
            if let Err(at) = hashes.binary_search(&hash) {
                hashes.insert(at, hash);
            }
            old.pass(&frame);
        }
        Ok(hashes.len())
    }

    pub fn encode(&self, sink: &mut impl Sink) {
        put_range(sink, self.kept.position..self.tail.position);
        put_range(sink, self.kept.number..self.tail.number);
        [self.reported_from].iter().chain(&self.reported).for_each(|&number| sink.put_unsigned(number));
    }

    pub fn take(slot: &mut Slot<'_>) -> Option<Box<Self>> {
        let (positions, numbers) =
            (take_range(slot, 2 * MAX_SPOOL_BYTES)?, take_range(slot, 2 * MAX_SPOOL_BYTES)?);
        let head = Mark { position: positions.start, number: numbers.start };
        let mut old = Self::between(head, Mark { position: positions.end, number: numbers.end });
        old.reported_from = slot.below(numbers.start + 1)?;
        for word in &mut old.reported {
            *word = slot.unsigned()?;
        }
        Some(old)
    }

    pub fn is_finished(&self) -> bool {
        self.kept == self.tail
    }

    pub fn is_read(&self) -> bool {
        self.next == self.tail
    }

    pub fn has_file(&self, index: u64) -> bool {
        (self.first_file..self.tail.position.div_ceil(FILE_BYTES)).contains(&index)
    }

    /// Whether a sync would let an old file go.
    pub fn has_spent_file(&self) -> bool {
        self.is_finished() || self.kept.position / FILE_BYTES > self.first_file
    }

    pub fn size_bytes(&self) -> u64 {
        self.tail.position.saturating_sub(self.first_file * FILE_BYTES)
    }

    pub fn waiting_bytes(&self) -> u64 {
        self.tail.position - self.next.position
    }

    pub fn waiting_records(&self) -> u64 {
        self.count_unreported(self.next.number..self.tail.number)
    }

    /// Notes that no record which has been read needs the old files any more. True if that is new.
    pub fn release(&mut self) -> bool {
        core::mem::replace(&mut self.kept, self.next) != self.next
    }

    fn count_unreported(&self, numbers: Range<u64>) -> u64 {
        let bits = numbers.clone().map(|number| number - self.reported_from);
        let marked =
            bits.map_while(|bit| Some(self.reported.get(usize::try_from(bit / 64).ok()?)? >> (bit % 64) & 1));
        numbers.end - numbers.start - marked.sum::<u64>()
    }

    /// The next record that waits. It stays the next until [`pass`](Self::pass). Records and bytes that are
    /// lost on the way are added to `damage`.
    pub fn peek(&mut self, window: &mut Window<'_>, damage: &mut [u64; 2]) -> Result<Option<Frame>, Error> {
        while self.next.position < self.tail.position {
            let until = match window.frame(self.next.position, self.tail.position)? {
                Ok(frame) if (self.next.number..self.tail.number).contains(&frame.number) => {
                    damage[0] += self.count_unreported(self.next.number..frame.number);
                    self.next.number = frame.number;
                    if self.count_unreported(frame.number..frame.number + 1) == 1 {
                        return Ok(Some(frame));
                    }
                    self.pass(&frame);
                    continue;
                }
                Ok(frame) => frame.body.end,
                Err(until) => until.min(self.tail.position),
            };
            damage[1] += until - self.next.position;
            self.next.position = until;
        }
        damage[0] += self.waiting_records();
        self.next = self.tail;
        Ok(None)
    }

    pub fn pass(&mut self, frame: &Frame) {
        self.next = Mark { position: frame.body.end, number: frame.number + 1 };
    }
}

impl Store {
    /// Fills the buffer with old records. False if none could be taken, for want of room or of a backlog.
    pub fn import(&mut self, codec: &mut Codec<'_>) -> Result<bool, Error> {
        let (mut damage, mut has_moved) = ([0; 2], false);
        let imported = loop {
            match self.import_one(&mut damage, codec) {
                Ok(true) => has_moved = true,
                stopped => break stopped.map(|_| has_moved),
            }
        };
        self.note_damage(damage[0], damage[1]);
        self.release_format1();
        imported
    }

    fn import_one(&mut self, damage: &mut [u64; 2], codec: &mut Codec<'_>) -> Result<bool, Error> {
        let Some(old) = &mut self.format1 else { return Ok(false) };
        let held = if let Cached::Format1(held) = &self.cached { held.clone() } else { 0..0 };
        self.cached = Cached::Nothing;
        let mut window = Window { storage: &mut *self.storage, bytes: &mut self.chunk, held };
        let Some(frame) = old.peek(&mut window, damage)? else { return Ok(false) };
        let (entry, mut held) = (frame.entry, window.held);
        let Some(index) = self.find(&frame.topic).or_else(|| self.add(frame.topic.as_str().into())) else {
            return Ok(false);
        };
        if self.buffer.has_room(entry.body_len) {
            let mut chunk = core::mem::take(&mut self.chunk);
            let mut window = Window { storage: &mut *self.storage, bytes: &mut chunk, held };
            let read = window.get(frame.body.start, entry.body_len).map(drop);
            held = window.held;
            if read.is_ok() {
                let start = frame.body.start.saturating_sub(held.start) as usize;
                let body = chunk.get(start..start + entry.body_len).unwrap_or(&chunk[..entry.body_len]);
                self.push(index, &entry, |space| space.copy_from_slice(body));
            }
            self.chunk = chunk;
            read?;
            self.cached = Cached::Format1(held);
        } else if self.buffer.len() == 0 {
            self.import_large(index, &frame, codec)?;
        } else {
            return Ok(false);
        }
        self.format1.iter_mut().for_each(|old| old.pass(&frame));
        if self.buffer.len() == 0 {
            self.release_format1();
        }
        Ok(true)
    }

    /// Gives a record that is too large for this run's memory a chunk of its own.
    fn import_large(&mut self, index: usize, frame: &Frame, codec: &mut Codec<'_>) -> Result<(), Error> {
        self.spill(codec)?;
        let mut prefix = [0; PREFIX_BYTES];
        let mut sink = &mut prefix[..];
        frame.entry.encode(&mut Base::default(), &mut sink);
        let prefix_len = PREFIX_BYTES - sink.len();
        let (backlog, len) = (&mut self.backlogs[index], prefix_len + frame.entry.body_len);
        let chunk = Chunk { plain_len: len, stored_len: len, count: 1, ..backlog.next_chunk(self.era) };
        backlog.log.append_from(&mut *self.storage, &chunk, |storage, offset, piece| {
            let (start, rest) = piece.split_at_mut(if offset == 0 { prefix_len } else { 0 });
            start.copy_from_slice(&prefix[..start.len()]);
            let position = frame.body.start + offset.saturating_sub(prefix_len as u64);
            read_stream(storage, Name::Format1, FILE_BYTES, position, rest).map(drop)
        })?;
        self.note_appended(index, frame.entry.accepted);
        Ok(())
    }

    /// Lets go of the old records that have been read, if they are all in a log or done.
    pub fn release_format1(&mut self) {
        if self.format1.is_some() && !self.has_buffered() {
            self.has_news |= self.format1.as_mut().is_some_and(|old| old.release());
        }
    }

    /// Deletes the old files that the state no longer names.
    pub fn trim_format1(&mut self) -> Result<(), Error> {
        let Some(old) = &mut self.format1 else { return Ok(()) };
        let until = if old.is_finished() {
            old.tail.position.div_ceil(FILE_BYTES)
        } else {
            old.kept.position / FILE_BYTES
        };
        while old.first_file < until {
            self.storage.remove(Name::Format1(old.first_file))?;
            old.first_file += 1;
        }
        self.format1.take_if(|old| old.is_finished());
        Ok(())
    }
}
