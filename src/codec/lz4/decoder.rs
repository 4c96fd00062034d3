//! Reads frames of any kind, straight into the output wherever a block fits there.

use alloc::vec::Vec;
use core::ops::Range;

use lz4_flex::block::{DecompressError, decompress_into, decompress_into_with_dict};

use super::frame::{END_MARK, Frame, History, MAGIC, SKIPPABLE_MAGIC, WINDOW_BYTES, tail, take_u32};
use crate::codec::Fault;
use crate::codec::blocks::{Spill, take, take_array};
use crate::codec::decoder::Decode;
use crate::codec::sink::Sink;

#[derive(Default)]
pub(in crate::codec) struct Decoder {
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
        self.position = 0;
        self.frame = None;
        self.stored = 0..0;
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
