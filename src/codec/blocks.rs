//! Staging for lz4 and snappy, whose libraries work only on whole blocks.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use super::sink::Sink;

/// Holds a decoded block that did not fit the caller's buffer, and hands it out in pieces.
#[derive(Default)]
pub(super) struct Spill {
    buffer: Vec<u8>,
    pending: Range<usize>,
}

impl Spill {
    pub fn size_bytes(&self) -> usize {
        self.buffer.len()
    }

    /// Makes room for a block of `len` bytes, unless that is more than `limit_bytes`.
    pub fn reserve(&mut self, len: usize, limit_bytes: usize) -> Option<()> {
        if len > limit_bytes {
            return None;
        }
        if len > self.buffer.len() {
            // Free first, so that both are never held. Round up, so that growth soon stops.
            self.buffer = Vec::new();
            self.buffer = vec![0; len.checked_next_power_of_two().unwrap_or(len).min(limit_bytes)];
        }
        Some(())
    }

    pub fn buffer(&mut self) -> &mut [u8] {
        &mut self.buffer
    }

    /// Marks the first `len` bytes of the buffer as waiting to be read.
    pub fn hold(&mut self, len: usize) {
        self.pending = 0..len;
    }

    /// Returns whether nothing is left.
    pub fn drain(&mut self, sink: &mut Sink<'_>) -> bool {
        self.pending.start += sink.fill(&self.buffer[self.pending.clone()]);
        self.pending.is_empty()
    }
}

/// Splits `len` bytes off the front of `input`.
pub(super) fn take<'a>(input: &mut &'a [u8], len: usize) -> Option<&'a [u8]> {
    input.split_off(..len)
}

pub(super) fn take_array<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    take(input, N)?.try_into().ok()
}
