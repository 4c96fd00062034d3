//! Zstandard (RFC 8878), over libzstd.
//!
//! Left alone, libzstd sizes its buffers from each frame, and reallocates as frames grow and shrink. Both
//! halves of this file keep it at one size that we choose.

use alloc::vec;

use zstd_safe::zstd_sys::ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall;
use zstd_safe::{
    CCtx, CONTENTSIZE_UNKNOWN, CParameter, DCtx, FrameHeaderStatus, FrameType, InBuffer, OutBuffer,
    ResetDirective, Strategy,
};

use super::decoder::Decode;
use super::sink::Sink;
use super::{CodecError, Compression, Fault};

const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const MAX_BLOCK_BYTES: usize = 128 * 1024;
const MIN_WINDOW_LOG: u32 = 10;
/// libzstd refuses larger windows by default, so no other client reads them either.
const MAX_WINDOW_BYTES: usize = 1 << 27;

/// A decompression context with no stream buffers.
const DCTX_BYTES: usize = 96 * 1024;
/// A compression context, its entropy tables and its fixed scratch space.
const CCTX_BYTES: usize = 32 * 1024;
/// The price tables of the optimal parser.
const OPTIMAL_PARSER_BYTES: usize = 152 * 1024;

pub(super) struct Encoder {
    compressor: CCtx<'static>,
    decompressor: DCtx<'static>,
    block_bytes: usize,
}

impl Encoder {
    pub fn size_bytes(level: i32, input_log: u32) -> usize {
        let tuning = Tuning::new(level, input_log);
        // `new` frees its sample block before it makes the decompressor.
        tuning.compressor_bytes() + DCTX_BYTES.max(tuning.block_bytes())
    }

    pub fn new(level: i32, input_log: u32) -> Result<Self, CodecError> {
        let needed_bytes = Self::size_bytes(level, input_log);
        Self::try_new(level, Tuning::new(level, input_log)).ok_or(CodecError::Memory {
            codec: Compression::Zstd,
            needed_bytes,
            allowed_bytes: 0,
        })
    }

    /// Fails only if `malloc` does.
    fn try_new(level: i32, tuning: Tuning) -> Option<Self> {
        let mut compressor = CCtx::try_create()?;
        for parameter in [
            CParameter::CompressionLevel(level),
            CParameter::Strategy(tuning.strategy),
            CParameter::MinMatch(tuning.min_match),
            CParameter::WindowLog(tuning.window_log),
            CParameter::HashLog(tuning.hash_log),
            CParameter::ChainLog(tuning.chain_log),
        ] {
            compressor.set_parameter(parameter).ok()?;
        }
        let block_bytes = tuning.block_bytes();
        claim_workspace(&mut compressor, &vec![0; block_bytes])?;
        Some(Self { compressor, decompressor: DCtx::try_create()?, block_bytes })
    }

    pub fn compress(&mut self, input: &[u8], sink: &mut Sink<'_>) -> Option<()> {
        // libzstd shrinks its workspace when two frames in a row use little of it. The output serves as a
        // large input in between; it is never read.
        if input.len() < self.block_bytes / 2 {
            let len = sink.room().min(self.block_bytes);
            claim_workspace(&mut self.compressor, &sink.unfilled()[..len])?;
        }
        sink.written += self.compressor.compress2(sink.unfilled(), input).ok()?;
        Some(())
    }

    pub fn restore(&mut self, input: &[u8], sink: &mut Sink<'_>) -> bool {
        self.decompressor.decompress(sink.unfilled(), input).map(|len| sink.written += len).is_ok()
    }

    #[cfg(test)]
    pub fn measured_bytes(&self) -> usize {
        self.compressor.sizeof() + self.decompressor.sizeof()
    }
}

/// Lays out the workspace for an input as long as `sample`, and stops there for want of any output.
fn claim_workspace(compressor: &mut CCtx<'_>, sample: &[u8]) -> Option<()> {
    let code = compressor.compress2::<[u8]>(&mut [], sample).err()?;
    zstd_safe::is_error_kind(code, ZSTD_error_dstSize_tooSmall).then_some(())
}

/// Every parameter that affects memory. libzstd would otherwise pick them by the size of each input.
struct Tuning {
    strategy: Strategy,
    min_match: u32,
    window_log: u32,
    hash_log: u32,
    chain_log: u32,
}

impl Tuning {
    fn new(level: i32, window_log: u32) -> Self {
        let (strategy, min_match, hash_log, chain_log) = match level {
            ..=1 => (Strategy::ZSTD_fast, 6, 14, 6),
            2 => (Strategy::ZSTD_fast, 5, 15, 6),
            3 => (Strategy::ZSTD_dfast, 5, 15, 14),
            4 => (Strategy::ZSTD_dfast, 5, 16, 16),
            5 => (Strategy::ZSTD_greedy, 4, 17, 14),
            6..=7 => (Strategy::ZSTD_lazy, 4, 17, 14),
            8..=10 => (Strategy::ZSTD_lazy2, 4, 17, 14),
            11..=12 => (Strategy::ZSTD_btlazy2, 4, 17, 17),
            13..=15 => (Strategy::ZSTD_btopt, 3, 17, 17),
            16..=18 => (Strategy::ZSTD_btultra, 3, 17, 17),
            19.. => (Strategy::ZSTD_btultra2, 3, 17, 17),
        };
        let (hash_log, chain_log) = (window_log.min(hash_log), window_log.min(chain_log));
        Self { strategy, min_match, window_log, hash_log, chain_log }
    }

    fn block_bytes(&self) -> usize {
        MAX_BLOCK_BYTES.min(1 << self.window_log)
    }

    /// One-call compression reads its window from the input, so only blocks and tables count.
    fn compressor_bytes(&self) -> usize {
        let block = self.block_bytes();
        let sequences = 11 * (block / self.min_match.min(4) as usize);
        // A hash slot is an index, and with the lazy strategies also a one-byte tag.
        let tables = (5 << self.hash_log) + (4 << self.chain_log);
        // Only the optimal strategies look for three-byte matches, in a table of their own.
        let optimal = if self.min_match == 3 { OPTIMAL_PARSER_BYTES + 4 * block } else { 0 };
        CCTX_BYTES + block + sequences + tables + optimal
    }
}

pub(super) struct Decoder {
    allowance_bytes: usize,
    context: Option<DCtx<'static>>,
    /// The window that the context's stream buffers were made for, or zero. It only grows.
    window_bytes: usize,
    /// The size of the last frame that was streamed, unless a later one was not: a guess at the next.
    streamed_bytes: u64,
    position: usize,
    stream: Option<Stream>,
}

/// A frame that is being decoded in pieces.
struct Stream {
    frame: Frame,
    decoded_bytes: u64,
}

impl Decode for Decoder {
    fn held_bytes(&self) -> usize {
        self.context.as_ref().map_or(0, DCtx::sizeof)
    }

    fn release(&mut self) {
        *self = Self::new(self.allowance_bytes);
    }

    fn restart(&mut self) {
        (self.position, self.stream) = (0, None);
    }

    fn read(&mut self, input: &[u8], sink: &mut Sink<'_>, limit_bytes: usize) -> Result<bool, Fault> {
        loop {
            let rest = input.get(self.position..).ok_or(Fault::Corrupt)?;
            if self.stream.is_some() {
                if sink.room() == 0 {
                    return Ok(false);
                }
                self.continue_stream(rest, sink)?;
            } else if rest.is_empty() && self.position > 0 {
                return Ok(true);
            } else {
                let frame = Frame::parse(rest).ok_or(Fault::Corrupt)?;
                if frame.skippable || self.decode_whole(&frame, rest, sink, limit_bytes)? {
                    self.position += frame.len;
                } else if sink.room() == 0 {
                    return Ok(false);
                } else {
                    self.begin_stream(frame, limit_bytes)?;
                }
            }
        }
    }
}

impl Decoder {
    pub fn new(allowance_bytes: usize) -> Self {
        Self { allowance_bytes, context: None, window_bytes: 0, streamed_bytes: 0, position: 0, stream: None }
    }

    fn context(&mut self, limit_bytes: usize) -> Result<&mut DCtx<'static>, Fault> {
        if self.context.is_none() && limit_bytes >= DCTX_BYTES {
            self.context = DCtx::try_create();
        }
        self.context.as_mut().ok_or(Fault::Needs(DCTX_BYTES))
    }

    /// Decodes in one call, which needs no window and no copy. Returns false if the frame does not fit.
    fn decode_whole(
        &mut self,
        frame: &Frame,
        input: &[u8],
        sink: &mut Sink<'_>,
        limit_bytes: usize,
    ) -> Result<bool, Fault> {
        let room = sink.room() as u64;
        // A failed try wastes a buffer's worth of decoding, so skip it when streaming costs no new memory
        // and the last frame suggests that it would fail.
        let unlikely = self.streamed_bytes > room && frame.history_bytes <= self.window_bytes;
        if frame.max_content_bytes > room && (frame.sized || unlikely) {
            return Ok(false);
        }
        match self.context(limit_bytes)?.decompress(sink.unfilled(), &input[..frame.len]) {
            Ok(len) => {
                sink.written += len;
                self.streamed_bytes = 0;
                Ok(true)
            }
            Err(code) if !frame.sized && zstd_safe::is_error_kind(code, ZSTD_error_dstSize_tooSmall) => {
                Ok(false)
            }
            Err(_) => Err(Fault::Corrupt),
        }
    }

    /// Gives libzstd a header of our own in place of the frame's, so that we choose the window.
    fn begin_stream(&mut self, frame: Frame, limit_bytes: usize) -> Result<(), Fault> {
        let window_bytes = self.choose_window(&frame, limit_bytes)?;
        let log = window_bytes.ilog2();
        let eighths = (window_bytes >> (log - 3)) & 7;
        let descriptor = [u8::from(frame.checksum) << 2, ((log - MIN_WINDOW_LOG) << 3) as u8 | eighths as u8];

        let context = self.context(limit_bytes)?;
        context.reset(ResetDirective::SessionOnly).map_err(|_| Fault::Corrupt)?;
        for part in [&MAGIC[..], &descriptor] {
            // Our header is valid, so only `malloc` can fail.
            context
                .decompress_stream(&mut OutBuffer::<[u8]>::around(&mut []), &mut InBuffer::around(part))
                .map_err(|_| Fault::Needs(stream_bytes(window_bytes)))?;
        }
        self.window_bytes = window_bytes;
        self.position += frame.header_len;
        self.stream = Some(Stream { frame, decoded_bytes: 0 });
        Ok(())
    }

    fn choose_window(&self, frame: &Frame, limit_bytes: usize) -> Result<usize, Fault> {
        let wanted = frame.history_bytes;
        let allowed = windows().take_while(|&window| stream_bytes(window) <= self.allowance_bytes);
        let window = match allowed.clone().find(|&window| window >= wanted) {
            Some(window) => window,
            // A frame of unknown size may well hold less than it declares, so see how far we get.
            None => {
                allowed.last().filter(|&w| !frame.sized && w >= frame.block_bytes).ok_or(frame.needs())?
            }
        };
        if window <= self.window_bytes {
            return Ok(self.window_bytes);
        }
        // Round up where there is room, so that growth soon stops.
        [window.next_power_of_two(), window]
            .into_iter()
            .find(|&window| stream_bytes(window) <= limit_bytes)
            .ok_or(Fault::Needs(stream_bytes(window)))
    }

    fn continue_stream(&mut self, input: &[u8], sink: &mut Sink<'_>) -> Result<(), Fault> {
        let (Some(context), Some(stream)) = (&mut self.context, &mut self.stream) else {
            return Err(Fault::Corrupt);
        };
        // With less window than the frame asks for, output is sound only until the window is full.
        let sound_bytes =
            if stream.frame.history_bytes > self.window_bytes { self.window_bytes as u64 } else { u64::MAX };
        let room = (sound_bytes - stream.decoded_bytes).saturating_add(1).min(sink.room() as u64) as usize;

        let (mut input, mut output) =
            (InBuffer::around(input), OutBuffer::around(&mut sink.unfilled()[..room]));
        let ended = context.decompress_stream(&mut output, &mut input).map_err(|_| Fault::Corrupt)? == 0;
        let written = output.pos();
        sink.written += written;
        stream.decoded_bytes += written as u64;
        self.position += input.pos();

        let Stream { frame, decoded_bytes } = stream;
        if *decoded_bytes > frame.max_content_bytes || (!ended && written < room) {
            return Err(Fault::Corrupt);
        }
        if *decoded_bytes > sound_bytes {
            return Err(frame.needs());
        }
        if ended {
            // libzstd never saw the real header, so the size is ours to check.
            if frame.sized && *decoded_bytes != frame.max_content_bytes {
                return Err(Fault::Corrupt);
            }
            (self.streamed_bytes, self.stream) = (*decoded_bytes, None);
        }
        Ok(())
    }
}

/// What the headers of a frame and of its blocks say.
struct Frame {
    len: usize,
    header_len: usize,
    skippable: bool,
    checksum: bool,
    /// Whether `max_content_bytes` is exact.
    sized: bool,
    max_content_bytes: u64,
    block_bytes: usize,
    /// The window that it really needs: no match reaches back past the start of the content.
    history_bytes: usize,
}

impl Frame {
    fn parse(input: &[u8]) -> Option<Self> {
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

    fn needs(&self) -> Fault {
        let window = windows().find(|&window| window >= self.history_bytes);
        Fault::Needs(stream_bytes(window.unwrap_or(self.history_bytes)))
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

/// The window sizes that a header can express, from the smallest: eight steps to each power of two.
fn windows() -> impl Iterator<Item = usize> + Clone {
    core::iter::successors(Some(1_usize << MIN_WINDOW_LOG), |window| {
        Some(window + (1 << (window.ilog2() - 3)))
    })
    .take_while(|&window| window <= MAX_WINDOW_BYTES)
}

/// What a streaming context holds: the window, one block of input and two of output.
fn stream_bytes(window_bytes: usize) -> usize {
    window_bytes.saturating_add(DCTX_BYTES + 3 * window_bytes.min(MAX_BLOCK_BYTES) + 64)
}
