//! What the format puts around the blocks: headers, lengths and checksums.

use core::hash::Hasher;

use twox_hash::XxHash32;

use crate::codec::blocks::{take, take_array};

pub(super) const MAGIC: u32 = 0x184d_2204;
/// The low four bits may be anything.
pub(super) const SKIPPABLE_MAGIC: u32 = 0x184d_2a50;
pub(super) const END_MARK: [u8; 4] = [0; 4];
/// Set in the length of a block that is not compressed.
pub(super) const STORED: u32 = 1 << 31;

pub(super) const VERSION: u8 = 1 << 6;
pub(super) const INDEPENDENT: u8 = 1 << 5;
const HAS_BLOCK_CHECKSUMS: u8 = 1 << 4;
const HAS_CONTENT_SIZE: u8 = 1 << 3;
const HAS_CONTENT_CHECKSUM: u8 = 1 << 2;
const OPTIONS: u8 = INDEPENDENT | HAS_BLOCK_CHECKSUMS | HAS_CONTENT_SIZE | HAS_CONTENT_CHECKSUM;

/// How far back a linked block can refer.
pub(super) const WINDOW_BYTES: usize = 64 * 1024;

/// A frame that is being read.
#[derive(Clone)]
pub(super) struct Frame {
    pub max_block_bytes: usize,
    block_checksums: bool,
    pub history: History,
    content_size: Option<u64>,
    content_hash: Option<XxHash32>,
    decoded_bytes: u64,
}

/// Where to find the earlier bytes that a block refers to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum History {
    /// The blocks are independent.
    None,
    /// The whole frame so far is in the current output.
    Output,
    /// The decoder has kept the last [`WINDOW_BYTES`].
    Window,
}

impl Frame {
    pub fn parse(input: &mut &[u8]) -> Option<Self> {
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
    pub fn next_block<'a>(&self, input: &mut &'a [u8]) -> Option<(&'a [u8], bool)> {
        let prefix = take_u32(input)?;
        let block = take(input, (prefix & !STORED) as usize)?;
        if self.block_checksums && take_u32(input)? != XxHash32::oneshot(0, block) {
            return None;
        }
        Some((block, prefix & STORED != 0))
    }

    /// The bytes that the next block may refer to.
    pub fn history<'a>(&self, output: &'a [u8], window: &'a [u8]) -> &'a [u8] {
        match self.history {
            History::None => &[],
            History::Output => tail(output, self.decoded_bytes.min(WINDOW_BYTES as u64) as usize),
            History::Window => window,
        }
    }

    /// Counts a decoded block in, unless it is larger than the frame allows.
    pub fn record(&mut self, decoded: &[u8]) -> Option<()> {
        self.decoded_bytes += decoded.len() as u64;
        if let Some(hash) = &mut self.content_hash {
            hash.write(decoded);
        }
        (decoded.len() <= self.max_block_bytes).then_some(())
    }

    pub fn finish(&self, input: &mut &[u8]) -> Option<()> {
        take(input, END_MARK.len())?;
        if let Some(hash) = &self.content_hash
            && take_u32(input)? != hash.finish_32()
        {
            return None;
        }
        self.content_size.is_none_or(|size| size == self.decoded_bytes).then_some(())
    }
}

pub(super) fn header_checksum(descriptor: &[u8]) -> u8 {
    (XxHash32::oneshot(0, descriptor) >> 8) as u8
}

pub(super) fn tail(bytes: &[u8], len: usize) -> &[u8] {
    &bytes[bytes.len().saturating_sub(len)..]
}

pub(super) fn take_u32(input: &mut &[u8]) -> Option<u32> {
    take_array(input).map(u32::from_le_bytes)
}
