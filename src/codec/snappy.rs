//! Snappy, either as one raw block (librdkafka) or as many in xerial's framing (Java).
//!
//! We write xerial's framing: every client reads it, and a reader needs room for only one block.

use alloc::boxed::Box;
use alloc::vec;

use snap::raw::{decompress_len, max_compress_len};

use super::Fault;
use super::blocks::{Spill, take, take_array};
use super::decoder::Decode;
use super::sink::Sink;

/// The magic number, the writer's version, and the oldest version that can read the stream.
const HEADER: &[u8; 16] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
const MAGIC: &[u8] = HEADER.split_at(8).0;
/// Java's block size.
const MAX_BLOCK_LOG: u32 = 15;
/// The table that `snap` allocates for its first block over 1 KiB.
const TABLE_BYTES: usize = 32 * 1024;
/// At best, a three-byte copy yields 64 bytes.
const MAX_EXPANSION: usize = 22;

pub(super) struct Encoder {
    raw: Box<snap::raw::Encoder>,
    block_bytes: usize,
    /// `snap` wants room for its worst case, which the end of the output may lack.
    scratch: Box<[u8]>,
}

impl Encoder {
    pub fn size_bytes(input_log: u32) -> usize {
        size_of::<snap::raw::Encoder>() + TABLE_BYTES + max_compress_len(block_bytes(input_log))
    }

    pub fn new(input_log: u32) -> Self {
        let block_bytes = block_bytes(input_log);
        let mut raw = Box::new(snap::raw::Encoder::new());
        let mut scratch = vec![0; max_compress_len(block_bytes)].into_boxed_slice();
        // Only to have the table allocated now.
        let (sample, output) = scratch.split_at_mut(1025);
        let _ = raw.compress(sample, output);
        Self { raw, block_bytes, scratch }
    }

    pub fn compress(&mut self, input: &[u8], sink: &mut Sink<'_>) -> Option<()> {
        sink.put(HEADER)?;
        // librdkafka takes a bare header for raw snappy, so an empty input gets an empty block.
        for block in input.chunks(self.block_bytes).chain(input.is_empty().then_some(input)) {
            let (prefix, body) = sink.unfilled().split_first_chunk_mut()?;
            let len = if body.len() >= max_compress_len(block.len()) {
                self.raw.compress(block, body).ok()?
            } else {
                let len = self.raw.compress(block, &mut self.scratch).ok()?;
                body.get_mut(..len)?.copy_from_slice(&self.scratch[..len]);
                len
            };
            *prefix = (len as u32).to_be_bytes();
            sink.written += prefix.len() + len;
        }
        Some(())
    }
}

fn block_bytes(input_log: u32) -> usize {
    1 << input_log.min(MAX_BLOCK_LOG)
}

#[derive(Default)]
pub(super) struct Decoder {
    position: usize,
    spill: Spill,
}

impl Decode for Decoder {
    fn held_bytes(&self) -> usize {
        self.spill.size_bytes()
    }

    fn release(&mut self) {
        *self = Self::default();
    }

    fn restart(&mut self) {
        self.position = 0;
        self.spill.hold(0);
    }

    fn read(&mut self, input: &[u8], sink: &mut Sink<'_>, limit_bytes: usize) -> Result<bool, Fault> {
        // No valid raw block starts with the magic number: its first element would be a copy.
        let framed = input.starts_with(MAGIC);
        while self.spill.drain(sink) {
            let mut rest = input.get(self.position..).ok_or(Fault::Corrupt)?;
            if rest.is_empty() && self.position > 0 {
                return Ok(true);
            }
            if framed && rest.starts_with(MAGIC) {
                take(&mut rest, HEADER.len()).ok_or(Fault::Corrupt)?;
            } else {
                let block = next_block(&mut rest, framed).ok_or(Fault::Corrupt)?;
                if !self.decode_block(block, sink, limit_bytes)? {
                    break;
                }
            }
            self.position = input.len() - rest.len();
        }
        Ok(false)
    }
}

impl Decoder {
    /// Returns false if the block is better left for the next output buffer.
    fn decode_block(&mut self, block: &[u8], sink: &mut Sink<'_>, limit_bytes: usize) -> Result<bool, Fault> {
        let len = decompress_len(block).map_err(|_| Fault::Corrupt)?;
        if len > block.len().saturating_mul(MAX_EXPANSION) {
            return Err(Fault::Corrupt);
        }
        let decode = |output| snap::raw::Decoder::new().decompress(block, output).map_err(|_| Fault::Corrupt);
        if len <= sink.room() {
            sink.written += decode(sink.unfilled())?;
        } else if sink.room() == 0 {
            return Ok(false);
        } else {
            self.spill.reserve(len, limit_bytes).ok_or(Fault::Needs(len))?;
            decode(self.spill.buffer())?;
            self.spill.hold(len);
        }
        Ok(true)
    }
}

fn next_block<'a>(input: &mut &'a [u8], framed: bool) -> Option<&'a [u8]> {
    let len = if framed { u32::from_be_bytes(take_array(input)?) as usize } else { input.len() };
    take(input, len)
}
