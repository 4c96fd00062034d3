//! Measures a frame without decoding it.

use zstd_safe::{CONTENTSIZE_UNKNOWN, FrameHeaderStatus, FrameType};

/// What the headers of a frame and of its blocks say.
pub(super) struct Frame {
    pub len: usize,
    pub header_len: usize,
    pub skippable: bool,
    pub checksum: bool,
    /// Whether `max_content_bytes` is exact.
    pub sized: bool,
    pub max_content_bytes: u64,
    pub block_bytes: usize,
    /// The window that it really needs: no match reaches back past the start of the content.
    pub history_bytes: usize,
}

impl Frame {
    pub fn parse(input: &[u8]) -> Option<Self> {
        let FrameHeaderStatus::Complete(header) = zstd_safe::get_frame_header(input).ok()? else {
            return None;
        };
        let skippable = header.frameType == FrameType::ZSTD_skippableFrame;
        let (header_len, block_bytes) = (header.headerSize as usize, header.blockSizeMax as usize);
        let sized = header.frameContentSize != CONTENTSIZE_UNKNOWN;
        let len = zstd_safe::find_frame_compressed_size(input).ok()?;
        let mut max_content_bytes = 0;
        if !skippable {
            max_content_bytes = content_bound(input.get(header_len..len)?, block_bytes)?;
            // Kafka has no way to share a dictionary.
            if header.dictID != 0 || (sized && header.frameContentSize > max_content_bytes) {
                return None;
            }
            max_content_bytes = max_content_bytes.min(header.frameContentSize);
        }
        // The window also caps a block's compressed size, hence `len`.
        let history_bytes = header.windowSize.min(max_content_bytes.max(len as u64));
        Some(Self {
            len,
            header_len,
            skippable,
            checksum: header.checksumFlag != 0,
            sized,
            max_content_bytes,
            block_bytes,
            history_bytes: history_bytes.try_into().unwrap_or(usize::MAX),
        })
    }
}

/// The most that a frame's blocks can decode to.
fn content_bound(mut blocks: &[u8], block_bytes: usize) -> Option<u64> {
    const RUN: u32 = 1;
    const COMPRESSED: u32 = 2;
    let mut total = 0;
    loop {
        let (&[a, b, c], rest) = blocks.split_first_chunk()?;
        let header = u32::from_le_bytes([a, b, c, 0]);
        let (last, kind, len) = (header & 1 != 0, (header >> 1) & 3, (header >> 3) as usize);
        total += if kind == COMPRESSED { block_bytes } else { len } as u64;
        if last {
            return Some(total);
        }
        blocks = rest.get(if kind == RUN { 1 } else { len }..)?;
    }
}
