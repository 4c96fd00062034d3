//! Keeping a few records of an uncompressed batch that is larger than the receive space, as it streams past.

use bytes::BytesMut;

use crate::consumer::inbound::{Inbound, MALFORMED};
use crate::error::ErrorKind;
use crate::record::{BatchHeader, HEADER_BYTES, crc_append, record_len};
use crate::varint::take_signed;

/// A record's length, attributes, timestamp and offset take no more than this.
const MAX_PREFIX_BYTES: usize = 32;
/// One part in this many of the region stays free, for the rest of the batch to pass through.
const PASSAGE_PARTS: usize = 8;

/// The region holds the header, the records that are kept, and then bytes that have yet to be looked at.
#[derive(Debug)]
pub(super) struct Sieve {
    header: BatchHeader,
    batch_bytes: usize,
    region: BytesMut,
    kept: usize,
    filled: usize,
    /// What is still to come of the batch, and of the record that is being passed over.
    left_bytes: usize,
    skip_bytes: usize,
    count: i32,
    /// The first wanted record that had no room, and its size.
    left_out: Option<(i64, usize)>,
    /// The checksum that the header states, and that of the bytes so far.
    crcs: (u32, u32),
    is_malformed: bool,
}

impl Sieve {
    pub fn new(header: BatchHeader, batch_bytes: usize, region: BytesMut) -> Self {
        Self {
            header,
            batch_bytes,
            region,
            kept: 0,
            filled: 0,
            left_bytes: batch_bytes,
            skip_bytes: 0,
            count: 0,
            left_out: None,
            crcs: (0, 0),
            is_malformed: false,
        }
    }

    pub fn into_region(self) -> BytesMut {
        self.region
    }

    /// Where the next bytes go. It is empty once the batch has passed.
    pub fn space(&mut self) -> &mut [u8] {
        let end =
            if self.kept == 0 { HEADER_BYTES } else { self.region.len().min(self.filled + self.left_bytes) };
        &mut self.region[self.filled..end]
    }

    /// Looks at `len` bytes that have been put there.
    pub fn sift(&mut self, len: usize, mut is_wanted: impl FnMut(i64) -> bool) {
        self.crcs.1 = crc_append(self.crcs.1, &self.region[self.filled..][..len]);
        self.filled += len;
        self.left_bytes -= len;
        if self.kept == 0 {
            if self.filled == HEADER_BYTES {
                self.crcs = BatchHeader::start_crc(&self.region);
                self.kept = HEADER_BYTES;
            }
            return;
        }
        let room_bytes = self.region.len() - self.region.len() / PASSAGE_PARTS;
        let mut at = self.kept;
        loop {
            let skipped = self.skip_bytes.min(self.filled - at);
            at += skipped;
            self.skip_bytes -= skipped;
            let rest = &self.region[at..self.filled];
            let Some((record_bytes, delta)) = prefix_of(rest) else {
                if rest.len() < MAX_PREFIX_BYTES {
                    break;
                }
                self.is_malformed = true;
                self.skip_bytes = usize::MAX;
                continue;
            };
            let offset = self.header.base_offset + i64::from(delta);
            let is_kept = self.left_out.is_none() && is_wanted(offset);
            if !is_kept || self.kept + record_bytes > room_bytes {
                self.left_out = self.left_out.or(is_kept.then_some((offset, record_bytes)));
                self.skip_bytes = record_bytes;
            } else if record_bytes <= rest.len() {
                self.region.copy_within(at..at + record_bytes, self.kept);
                self.kept += record_bytes;
                at += record_bytes;
                self.count += 1;
            } else {
                break;
            }
        }
        self.region.copy_within(at..self.filled, self.kept);
        self.filled -= at - self.kept;
    }

    /// A batch of the records that were kept, and the offset before which it has all that were wanted.
    ///
    /// `damaged` is the error for a wrong checksum, if that matters.
    pub fn finish(
        mut self,
        inbound: &mut Inbound,
        damaged: Option<ErrorKind>,
    ) -> (BatchHeader, BytesMut, Result<i64, ErrorKind>) {
        let result = match (damaged.filter(|_| self.crcs.0 != self.crcs.1), self.left_out) {
            (Some(damaged), _) => Err(damaged),
            _ if self.is_malformed || self.skip_bytes > 0 || self.filled > self.kept => Err(MALFORMED),
            (None, Some((_, record_bytes))) if self.count == 0 => {
                let needed_bytes = (2 * (HEADER_BYTES + record_bytes)).min(self.batch_bytes);
                Err(inbound.oversize(&self.header, needed_bytes).unreceived(self.region.len()))
            }
            (None, Some((offset, _))) => Ok(offset),
            (None, None) => Ok(self.header.next_offset()),
        };
        inbound.trim(&mut self.region, self.kept);
        (BatchHeader { count: self.count, ..self.header }, self.region, result)
    }
}

/// The size of the record that starts `bytes`, and its offset in its batch.
fn prefix_of(mut bytes: &[u8]) -> Option<(usize, i32)> {
    let len = record_len(bytes)?;
    take_signed(&mut bytes)?;
    bytes.split_off_first()?; // attributes
    take_signed(&mut bytes)?; // timestamp
    Some((len, take_signed(&mut bytes)?.try_into().ok()?))
}
