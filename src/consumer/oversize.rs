//! A batch that does not fit the budget: finding out what it needs, to name a budget that reads it.

use super::aborted::{Aborted, Transaction};
use super::layout::{MAX_ABORTED, Sizing, Spaces};
use crate::codec::{CodecError, Compression, Decoder};
use crate::error::ErrorKind;
use crate::record::{BatchHeader, record_len};

/// A record's length takes no more bytes than this.
pub(super) const MAX_LENGTH_BYTES: usize = 10;
/// Bounds the work of one call.
const READS_AT_ONCE: usize = 1024;

/// What a batch that cannot be looked into is taken to hold: the largest record and zstd window that Kafka's
/// clients write by default, or a multiple of its own size.
const USUAL_RECORD_BYTES: usize = 1 << 20;
const USUAL_CODEC_BYTES: usize = 3 << 20;
const USUAL_RATIO: usize = 4;

/// The batch that an error is about.
#[derive(Clone, Copy)]
pub(super) struct Oversize<'a> {
    pub sizing: &'a Sizing,
    pub header: &'a BatchHeader,
    pub len: usize,
}

impl Oversize<'_> {
    /// The batch is larger than the receive space.
    pub fn unreceived(self, available_bytes: usize) -> ErrorKind {
        let needs = if self.header.codec_id() == 0 { self.own_needs() } else { self.likely_needs() };
        self.error(self.len, available_bytes, needs)
    }

    /// Explains a codec's failure. `record_bytes` is the largest record that was seen before it.
    pub fn undecodable(self, error: CodecError, record_bytes: usize) -> ErrorKind {
        let CodecError::Memory { codec, needed_bytes, allowed_bytes } = error else {
            return ErrorKind::Codec(error);
        };
        let mut needs = self.likely_needs();
        needs.codec_bytes = needs.codec_bytes.max(needed_bytes);
        needs.decompression_bytes = needs.decompression_bytes.max(record_bytes);
        // The other codecs' state is a block of decompressed bytes, which may be all one record.
        if codec != Compression::Zstd {
            needs.decompression_bytes = needs.decompression_bytes.max(needed_bytes);
        }
        self.error(needed_bytes, allowed_bytes, needs)
    }

    /// More transactions were open at this batch than the table of aborted ones holds.
    pub fn untracked(self, table: &Aborted) -> ErrorKind {
        // Room for the whole list also reads the batches that follow, where more may be open.
        let aborted = table.listed().min(MAX_ABORTED).max(table.capacity() + 1);
        let bytes = |count: usize| count * size_of::<Transaction>();
        self.error(bytes(aborted), bytes(table.capacity()), Spaces { aborted, ..self.own_needs() })
    }

    fn own_needs(self) -> Spaces {
        Spaces { receive_bytes: self.len, ..Spaces::default() }
    }

    fn likely_needs(self) -> Spaces {
        let decompressed_bytes = self.len.saturating_mul(USUAL_RATIO);
        Spaces {
            decompression_bytes: decompressed_bytes.max(USUAL_RECORD_BYTES),
            codec_bytes: decompressed_bytes.max(USUAL_CODEC_BYTES),
            ..self.own_needs()
        }
    }

    fn error(self, needed_bytes: usize, available_bytes: usize, needs: Spaces) -> ErrorKind {
        ErrorKind::BatchTooLarge {
            needed_bytes: needed_bytes.try_into().unwrap_or(u32::MAX),
            available_bytes: available_bytes as u32,
            next_offset: self.header.next_offset(),
            budget_bytes: self.sizing.budget_for(needs).unwrap_or(0) as u32,
        }
    }
}

/// Decompresses the rest of a batch and keeps none of it, because a later record may be larger still.
#[derive(Debug)]
pub(super) struct LargestRecord {
    largest_bytes: usize,
    /// What is left of the current record.
    skip_bytes: usize,
    /// The next record's length, as far as it has been read.
    length: heapless::Vec<u8, MAX_LENGTH_BYTES>,
}

impl LargestRecord {
    /// Starts inside a record of `record_bytes`, of which `read_bytes` have been decompressed.
    pub fn new(record_bytes: usize, read_bytes: usize) -> Self {
        Self {
            largest_bytes: record_bytes,
            skip_bytes: record_bytes - read_bytes,
            length: heapless::Vec::new(),
        }
    }

    /// Goes on for a while, and returns the batch's error once it is known.
    pub fn search(
        &mut self,
        decoder: &mut Decoder,
        input: &[u8],
        batch: Oversize<'_>,
        available_bytes: usize,
    ) -> Option<ErrorKind> {
        let mut scratch = [0; 512];
        for _ in 0..READS_AT_ONCE {
            let output = &mut scratch[..self.skip_bytes.clamp(1, 512)];
            let is_over = match decoder.read(input, output) {
                Ok(read) => !self.take(&output[..read.written]) || read.finished,
                Err(error @ CodecError::Memory { .. }) => {
                    return Some(batch.undecodable(error, self.largest_bytes));
                }
                Err(_) => true,
            };
            if is_over {
                let needs = Spaces { decompression_bytes: self.largest_bytes, ..batch.own_needs() };
                return Some(batch.error(self.largest_bytes, available_bytes, needs));
            }
        }
        None
    }

    /// Takes part of a record, or one byte of a length. False if the length is malformed.
    fn take(&mut self, bytes: &[u8]) -> bool {
        if self.skip_bytes > 0 {
            self.skip_bytes -= bytes.len();
            return true;
        }
        if self.length.extend_from_slice(bytes).is_err() {
            return false;
        }
        if let Some(len) = record_len(&self.length) {
            self.largest_bytes = self.largest_bytes.max(len);
            self.skip_bytes = len - self.length.len();
            self.length.clear();
        }
        true
    }
}
