//! The LZ4 frame format, over the block API of `lz4_flex`, whose own frames allocate for each batch.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;
use core::hash::Hasher;
use core::ops::Range;

use lz4_flex::block::{
    CompressTable, DecompressError, compress_into_with_table, decompress_into, decompress_into_with_dict,
    get_maximum_output_size,
};
use twox_hash::XxHash32;

use super::Fault;
use super::blocks::{Spill, take, take_array};
use super::decoder::Decode;
use super::sink::Sink;

const MAGIC: u32 = 0x184d_2204;
/// The low four bits may be anything.
const SKIPPABLE_MAGIC: u32 = 0x184d_2a50;
const END_MARK: [u8; 4] = [0; 4];
/// Set in the length of a block that is not compressed.
const STORED: u32 = 1 << 31;

const VERSION: u8 = 1 << 6;
const INDEPENDENT: u8 = 1 << 5;
const HAS_BLOCK_CHECKSUMS: u8 = 1 << 4;
const HAS_CONTENT_SIZE: u8 = 1 << 3;
const HAS_CONTENT_CHECKSUM: u8 = 1 << 2;
const OPTIONS: u8 = INDEPENDENT | HAS_BLOCK_CHECKSUMS | HAS_CONTENT_SIZE | HAS_CONTENT_CHECKSUM;

/// Independent blocks of at most 64 KiB: Java refuses linked ones.
const DESCRIPTOR: [u8; 2] = [VERSION | INDEPENDENT, 4 << 4];
const MAX_BLOCK_LOG: u32 = 16;
const TABLE_BYTES: usize = 16 * 1024;
/// How far back a linked block can refer.
const WINDOW_BYTES: usize = 64 * 1024;

pub(super) struct Encoder {
    table: CompressTable,
    block_bytes: usize,
    /// `lz4_flex` wants room for its worst case, which the end of the output may lack.
    scratch: Box<[u8]>,
}

impl Encoder {
    pub fn size_bytes(input_log: u32) -> usize {
        TABLE_BYTES + get_maximum_output_size(block_bytes(input_log))
    }

    pub fn new(input_log: u32) -> Self {
        let block_bytes = block_bytes(input_log);
        let scratch = vec![0; get_maximum_output_size(block_bytes)].into_boxed_slice();
        Self { table: CompressTable::large(), block_bytes, scratch }
    }

    pub fn compress(&mut self, input: &[u8], sink: &mut Sink<'_>) -> Option<()> {
        sink.put(&MAGIC.to_le_bytes())?;
        sink.put(&DESCRIPTOR)?;
        sink.put(&[header_checksum(&DESCRIPTOR)])?;
        for block in input.chunks(self.block_bytes) {
            let (prefix, body) = sink.unfilled().split_first_chunk_mut()?;
            let in_place = body.len() >= get_maximum_output_size(block.len());
            let target = if in_place { &mut *body } else { &mut *self.scratch };
            let mut len = compress_into_with_table(block, target, &mut self.table).ok()?;
            let mut flag = 0;
            if len >= block.len() {
                (len, flag) = (block.len(), STORED);
                body.get_mut(..len)?.copy_from_slice(block);
            } else if !in_place {
                body.get_mut(..len)?.copy_from_slice(&self.scratch[..len]);
            }
            *prefix = (len as u32 | flag).to_le_bytes();
            sink.written += prefix.len() + len;
        }
        sink.put(&END_MARK)
    }
}

fn block_bytes(input_log: u32) -> usize {
    1 << input_log.min(MAX_BLOCK_LOG)
}

fn header_checksum(descriptor: &[u8]) -> u8 {
    (XxHash32::oneshot(0, descriptor) >> 8) as u8
}

#[derive(Default)]
pub(super) struct Decoder {
    position: usize,
    frame: Option<Frame>,
    /// The part of a stored block that is still to be copied from the input.
    stored: Range<usize>,
    spill: Spill,
    /// The end of a linked frame so far, once the frame has outgrown one output buffer.
    window: Vec<u8>,
}

impl Decode for Decoder {
    fn held_bytes(&self) -> usize {
        self.spill.size_bytes() + self.window.capacity()
    }

    fn release(&mut self) {
        *self = Self::default();
    }

    fn restart(&mut self) {
        (self.position, self.frame, self.stored) = (0, None, 0..0);
        self.spill.hold(0);
    }

    fn read(&mut self, input: &[u8], sink: &mut Sink<'_>, limit_bytes: usize) -> Result<bool, Fault> {
        loop {
            self.stored.start += sink.fill(input.get(self.stored.clone()).ok_or(Fault::Corrupt)?);
            if !self.stored.is_empty() || !self.spill.drain(sink) {
                return Ok(false);
            }
            let mut rest = input.get(self.position..).ok_or(Fault::Corrupt)?;
            match self.frame.clone() {
                None if rest.is_empty() && self.position > 0 => return Ok(true),
                None => self.begin_frame(&mut rest).ok_or(Fault::Corrupt)?,
                Some(frame) if rest.starts_with(&END_MARK) => {
                    frame.finish(&mut rest).ok_or(Fault::Corrupt)?;
                    self.frame = None;
                }
                Some(mut frame) => {
                    let full = sink.room() == 0;
                    if full {
                        self.leave_output(&mut frame, sink, limit_bytes)?;
                    } else {
                        self.read_block(&mut frame, &mut rest, sink, limit_bytes)?;
                    }
                    // Stored only on success, so that a call which lacked memory can be repeated.
                    self.frame = Some(frame);
                    if full {
                        return Ok(false);
                    }
                }
            }
            self.position = input.len() - rest.len();
        }
    }
}

impl Decoder {
    fn begin_frame(&mut self, input: &mut &[u8]) -> Option<()> {
        match take_u32(input)? {
            MAGIC => self.frame = Some(Frame::parse(input)?),
            magic if magic & !0xf == SKIPPABLE_MAGIC => {
                let len = take_u32(input)?;
                take(input, len as usize)?;
            }
            _ => return None,
        }
        Some(())
    }

    fn read_block(
        &mut self,
        frame: &mut Frame,
        input: &mut &[u8],
        sink: &mut Sink<'_>,
        limit_bytes: usize,
    ) -> Result<(), Fault> {
        let (block, stored) = frame.next_block(input).ok_or(Fault::Corrupt)?;
        let last = input.starts_with(&END_MARK);
        let room = sink.room();

        let decoded = if stored {
            if block.len() > room && !last {
                self.leave_output(frame, sink, limit_bytes)?;
            }
            let start = self.position + size_of::<u32>();
            self.stored = start..start + block.len();
            block
        } else {
            // Only a frame's last block is usually short, so trying the output first would be wasted work.
            let straddles = block.len() > room || (!last && frame.max_block_bytes > room);
            let skip = straddles && self.spill.size_bytes() > room && frame.history != History::Output;
            let (before, output) = sink.buffer.split_at_mut(sink.written);
            let fitted =
                if skip { None } else { decode(block, output, frame.history(before, &self.window))? };
            if let Some(len) = fitted {
                sink.written += len;
                &sink.buffer[sink.written - len..sink.written]
            } else {
                let len = self.spill_block(frame, block, last, sink, limit_bytes)?;
                &self.spill.buffer()[..len]
            }
        };

        if frame.history == History::Window && !last {
            slide(&mut self.window, decoded);
        }
        frame.record(decoded).ok_or(Fault::Corrupt)
    }

    /// Decodes a block that does not fit the output, and returns its length.
    fn spill_block(
        &mut self,
        frame: &mut Frame,
        block: &[u8],
        last: bool,
        sink: &Sink<'_>,
        limit_bytes: usize,
    ) -> Result<usize, Fault> {
        let before = &sink.buffer[..sink.written];
        let needs_window = frame.history == History::Output && !last;
        let window_bytes = if needs_window || frame.history == History::Window { WINDOW_BYTES } else { 0 };
        if self.spill.size_bytes() + window_bytes > limit_bytes {
            self.spill = Spill::default();
        }

        let mut fitted = decode(block, self.spill.buffer(), frame.history(before, &self.window))?;
        if fitted.is_none() {
            // Go clients declare 4 MiB blocks whatever they hold, so go by the real size.
            let len = decoded_len(block).filter(|&len| len <= frame.max_block_bytes).ok_or(Fault::Corrupt)?;
            if window_bytes == 0 && len + self.window.capacity() > limit_bytes {
                // Left by an earlier frame, and now in the way.
                self.window = Vec::new();
            }
            let spill_limit = limit_bytes.saturating_sub(window_bytes.max(self.window.capacity()));
            self.spill.reserve(len, spill_limit).ok_or(Fault::Needs(len + window_bytes))?;
            fitted = decode(block, self.spill.buffer(), frame.history(before, &self.window))?;
        }
        let len = fitted.ok_or(Fault::Corrupt)?;
        if needs_window {
            self.leave_output(frame, sink, limit_bytes)?;
        }
        self.spill.hold(len);
        Ok(len)
    }

    /// Saves what a linked frame still needs from the output, which the next call will not have.
    fn leave_output(&mut self, frame: &mut Frame, sink: &Sink<'_>, limit_bytes: usize) -> Result<(), Fault> {
        if frame.history != History::Output {
            return Ok(());
        }
        if self.spill.size_bytes() + WINDOW_BYTES > limit_bytes {
            if WINDOW_BYTES > limit_bytes {
                return Err(Fault::Needs(WINDOW_BYTES));
            }
            self.spill = Spill::default();
        }
        self.window.clear();
        self.window.reserve_exact(WINDOW_BYTES);
        slide(&mut self.window, frame.history(&sink.buffer[..sink.written], &[]));
        frame.history = History::Window;
        Ok(())
    }
}

#[derive(Clone)]
struct Frame {
    max_block_bytes: usize,
    block_checksums: bool,
    history: History,
    content_size: Option<u64>,
    content_hash: Option<XxHash32>,
    decoded_bytes: u64,
}

/// Where to find the earlier bytes that a block refers to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum History {
    /// The blocks are independent.
    None,
    /// The whole frame so far is in the current output.
    Output,
    Window,
}

impl Frame {
    fn parse(input: &mut &[u8]) -> Option<Self> {
        let descriptor = *input;
        let [flags, sizes] = take_array(input)?;
        // This also refuses a dictionary id, since Kafka has no way to share a dictionary.
        if flags & !OPTIONS != VERSION || !matches!(sizes, 0x40 | 0x50 | 0x60 | 0x70) {
            return None;
        }
        let has = |option| flags & option != 0;
        let content_size =
            if has(HAS_CONTENT_SIZE) { Some(u64::from_le_bytes(take_array(input)?)) } else { None };
        let checksum = header_checksum(&descriptor[..descriptor.len() - input.len()]);
        (take_array(input)? == [checksum]).then(|| Self {
            max_block_bytes: 1 << (8 + 2 * (sizes >> 4)),
            block_checksums: has(HAS_BLOCK_CHECKSUMS),
            history: if has(INDEPENDENT) { History::None } else { History::Output },
            // liblz4 reads a size of zero as unknown.
            content_size: content_size.filter(|&size| size > 0),
            content_hash: has(HAS_CONTENT_CHECKSUM).then(|| XxHash32::with_seed(0)),
            decoded_bytes: 0,
        })
    }

    /// Returns the block's bytes, and whether they are stored as they are.
    fn next_block<'a>(&self, input: &mut &'a [u8]) -> Option<(&'a [u8], bool)> {
        let prefix = take_u32(input)?;
        let block = take(input, (prefix & !STORED) as usize)?;
        if self.block_checksums && take_u32(input)? != XxHash32::oneshot(0, block) {
            return None;
        }
        Some((block, prefix & STORED != 0))
    }

    fn history<'a>(&self, output: &'a [u8], window: &'a [u8]) -> &'a [u8] {
        match self.history {
            History::None => &[],
            History::Output => tail(output, self.decoded_bytes.min(WINDOW_BYTES as u64) as usize),
            History::Window => window,
        }
    }

    fn record(&mut self, decoded: &[u8]) -> Option<()> {
        self.decoded_bytes += decoded.len() as u64;
        if let Some(hash) = &mut self.content_hash {
            hash.write(decoded);
        }
        (decoded.len() <= self.max_block_bytes).then_some(())
    }

    fn finish(&self, input: &mut &[u8]) -> Option<()> {
        take(input, END_MARK.len())?;
        if let Some(hash) = &self.content_hash
            && take_u32(input)? != hash.finish_32()
        {
            return None;
        }
        self.content_size.is_none_or(|size| size == self.decoded_bytes).then_some(())
    }
}

/// Returns the decoded length, or `None` if `output` is too small.
fn decode(block: &[u8], output: &mut [u8], history: &[u8]) -> Result<Option<usize>, Fault> {
    let result = match history {
        [] => decompress_into(block, output),
        _ => decompress_into_with_dict(block, output, history),
    };
    match result {
        Ok(len) => Ok(Some(len)),
        Err(DecompressError::OutputTooSmall { .. }) => Ok(None),
        Err(_) => Err(Fault::Corrupt),
    }
}

/// Adds up a block's literal and match lengths, since nothing in the frame states their sum.
fn decoded_len(mut block: &[u8]) -> Option<usize> {
    const MIN_MATCH: usize = 4;
    let length = |nibble: u8, block: &mut &[u8]| {
        let mut len = usize::from(nibble);
        let mut more = nibble == 0xf;
        while more {
            let [byte] = take_array(block)?;
            len = len.checked_add(byte.into())?;
            more = byte == 0xff;
        }
        Some(len)
    };
    let mut total = 0_usize;
    loop {
        let [token] = take_array(&mut block)?;
        let literals = length(token >> 4, &mut block)?;
        take(&mut block, literals)?;
        total = total.checked_add(literals)?;
        if block.is_empty() {
            return Some(total);
        }
        let _offset: [u8; 2] = take_array(&mut block)?;
        total = total.checked_add(length(token & 0xf, &mut block)?)?.checked_add(MIN_MATCH)?;
    }
}

/// Appends `bytes`, and keeps only the newest `WINDOW_BYTES`.
fn slide(window: &mut Vec<u8>, bytes: &[u8]) {
    let bytes = tail(bytes, WINDOW_BYTES);
    window.drain(..(window.len() + bytes.len()).saturating_sub(WINDOW_BYTES));
    window.extend_from_slice(bytes);
}

fn tail(bytes: &[u8], len: usize) -> &[u8] {
    &bytes[bytes.len().saturating_sub(len)..]
}

fn take_u32(input: &mut &[u8]) -> Option<u32> {
    take_array(input).map(u32::from_le_bytes)
}
