//! The newest records of every topic, in memory. Each topic's are chained in order.

use core::ops::Range;

use byteorder::{ByteOrder, NativeEndian};

use super::entry::{Base, Entry, PREFIX_BYTES};
use crate::space::Space;

/// The next frame of the chain, the frame's length, the low half of its number, and its backlog.
const HEAD_BYTES: usize = 14;
/// The most that a frame adds to a record's key, value and headers.
pub(super) const FRAME_BYTES: usize = HEAD_BYTES + PREFIX_BYTES;
const NONE: u32 = u32::MAX;

/// Where a frame starts.
pub(super) type FrameId = u32;

/// One topic's frames.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Chain {
    ends: Option<(FrameId, FrameId)>,
    pub size_bytes: u32,
}

impl Chain {
    pub fn first(self) -> Option<FrameId> {
        self.ends.map(|(first, _)| first)
    }

    pub fn last(self) -> Option<FrameId> {
        self.ends.map(|(_, last)| last)
    }
}

pub(super) struct Buffer {
    bytes: Space,
    len: usize,
    /// What every frame's entry is counted from, which keeps its numbers short.
    base: Base,
}

impl Buffer {
    pub fn new(bytes: Space) -> Self {
        Self { bytes, len: 0, base: Base::default() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn capacity(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn has_room(&self, body_len: usize) -> bool {
        self.has_room_for(1, body_len)
    }

    /// Whether there is room for `count` records whose keys, values and headers take `len` together.
    #[inline]
    pub fn has_room_for(&self, count: u64, len: usize) -> bool {
        count * FRAME_BYTES as u64 + (self.len + len) as u64 <= self.bytes.len() as u64
    }

    /// The caller forgets the chains.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Adds a record for which there is room. `write_body` fills in its key, value and headers.
    #[inline]
    pub fn push(
        &mut self,
        chain: &mut Chain,
        backlog: usize,
        number: u64,
        entry: &Entry,
        write_body: impl FnOnce(&mut [u8]),
    ) {
        if self.len == 0 {
            self.base = entry.after(Base::default());
        }
        let frame = &mut self.bytes[self.len..][..FRAME_BYTES + entry.body_len];
        let mut sink = &mut frame[HEAD_BYTES..];
        entry.encode(&mut { self.base }, &mut sink);
        let (body, unused) = sink.split_at_mut(entry.body_len);
        write_body(body);
        let len = FRAME_BYTES + entry.body_len - unused.len();
        NativeEndian::write_u32(&mut frame[4..], len as u32);
        NativeEndian::write_u32(&mut frame[8..], number as u32);
        NativeEndian::write_u16(&mut frame[12..], backlog as u16);
        self.link(chain, len);
    }

    /// Makes the `len` bytes at the end a frame of `chain`.
    #[inline]
    fn link(&mut self, chain: &mut Chain, len: usize) {
        let frame = self.len as FrameId;
        NativeEndian::write_u32(&mut self.bytes[self.len..], NONE);
        if let Some((_, last)) = chain.ends {
            NativeEndian::write_u32(&mut self.bytes[last as usize..], frame);
        }
        chain.ends = Some((chain.first().unwrap_or(frame), frame));
        chain.size_bytes += len as u32;
        self.len += len;
    }

    /// `first` and the frames behind it, each with its record's number. Those are all below `tail`.
    #[inline]
    pub fn frames(&self, first: Option<FrameId>, tail: u64) -> impl Iterator<Item = (FrameId, u64)> {
        let next = |&frame: &FrameId| Some(self.field(frame, 0)).filter(|&next| next != NONE);
        core::iter::successors(first, next).map(move |frame| (frame, self.number(frame, tail)))
    }

    /// A frame's entry, and where its body lies.
    #[inline(always)]
    pub fn entry(&self, frame: FrameId) -> (Entry, Range<usize>) {
        let end = (frame + self.field(frame, 4)) as usize;
        let entry = Entry::take(&mut &self.bytes[frame as usize + HEAD_BYTES..end], &mut { self.base });
        let entry = entry.unwrap_or_default();
        (entry, end - entry.body_len..end)
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Keeps only some frames, at the front. `keep` gets a frame's backlog and the low half of its number,
    /// and gives the chain, which started out empty, that it is to join.
    pub fn compact<T>(&mut self, backlogs: &mut [T], keep: impl Fn(&mut T, u32) -> Option<&mut Chain>) {
        let (mut frame, end) = (0, core::mem::take(&mut self.len));
        while frame < end {
            let (len, number) = (self.field(frame as FrameId, 4) as usize, self.field(frame as FrameId, 8));
            let backlog = usize::from(NativeEndian::read_u16(&self.bytes[frame + 12..]));
            if let Some(chain) = keep(&mut backlogs[backlog], number) {
                self.bytes.copy_within(frame..frame + len, self.len);
                self.link(chain, len);
            }
            frame += len;
        }
    }

    #[inline]
    fn number(&self, frame: FrameId, tail: u64) -> u64 {
        widen(self.field(frame, 8), tail)
    }

    #[inline]
    fn field(&self, frame: FrameId, offset: usize) -> u32 {
        NativeEndian::read_u32(&self.bytes[frame as usize + offset..])
    }
}

/// The highest number up to `tail` that has this low half.
#[inline]
pub(super) fn widen(low: u32, tail: u64) -> u64 {
    tail.saturating_sub((tail as u32).wrapping_sub(low).into())
}
