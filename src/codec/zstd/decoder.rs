//! Reads a frame in one call if it fits the output, and otherwise streams it through a window.

use zstd_safe::zstd_sys::ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall;
use zstd_safe::{DCtx, InBuffer, OutBuffer, ResetDirective};

use super::frame::Frame;
use super::{DCTX_BYTES, MAX_BLOCK_BYTES};
use crate::codec::Fault;
use crate::codec::decoder::Decode;
use crate::codec::sink::Sink;

const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const MIN_WINDOW_LOG: u32 = 10;
/// libzstd refuses larger windows by default, so no other client reads them either.
const MAX_WINDOW_BYTES: usize = 1 << 27;

pub(in crate::codec) struct Decoder {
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
        self.position = 0;
        self.stream = None;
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
            None => allowed
                .last()
                .filter(|&w| !frame.sized && w >= frame.block_bytes)
                .ok_or_else(|| too_little_window(frame))?,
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
        // With less window than the frame asks for, output is valid only until the window is full.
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
            return Err(too_little_window(frame));
        }
        if ended {
            // libzstd never saw the real header, so the size is ours to check.
            if frame.sized && *decoded_bytes != frame.max_content_bytes {
                return Err(Fault::Corrupt);
            }
            self.streamed_bytes = *decoded_bytes;
            self.stream = None;
        }
        Ok(())
    }
}

/// Asks for the frame's own window. Past the largest, no allowance would help.
fn too_little_window(frame: &Frame) -> Fault {
    let window = windows().find(|&window| window >= frame.history_bytes);
    window.map_or(Fault::Corrupt, |window| Fault::Needs(stream_bytes(window)))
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
    window_bytes + DCTX_BYTES + 3 * window_bytes.min(MAX_BLOCK_BYTES) + 64
}
