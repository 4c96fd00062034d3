//! Checking a batch's records once, so that iterating over them cannot fail.

use core::ops::Range;

use crate::consumer::oversize::MAX_LENGTH_BYTES;
use crate::error::ErrorKind;
use crate::record::{BatchHeader, RawRecord, record_len};

pub(in crate::consumer) const MALFORMED: ErrorKind = ErrorKind::UnreadableBatch("its records are malformed");

/// How far a batch's records have been checked.
#[derive(Debug, Clone, Copy)]
pub(super) struct Walk {
    pub records_left: u32,
    pub last_delta: i64,
}

/// Whole, well-formed records at or after the position.
pub(super) struct Span {
    pub range: Range<usize>,
    pub count: u32,
}

impl Span {
    /// A broker sends the whole batch that the position is in.
    fn skip_before(&mut self, bytes: &[u8], first_delta: i64) {
        let mut rest = &bytes[self.range.clone()];
        while RawRecord::take(&mut rest).is_some_and(|record| record.prefix.offset_delta < first_delta) {
            self.range.start = self.range.end - rest.len();
            self.count -= 1;
        }
    }
}

impl Walk {
    pub fn new(header: &BatchHeader) -> Self {
        Self { records_left: header.count as u32, last_delta: -1 }
    }

    /// Checks the whole records at the front of `bytes`, so that iterating over them cannot fail.
    pub fn check(&mut self, bytes: &[u8], header: &BatchHeader, position: i64) -> Result<Span, ErrorKind> {
        let (mut rest, mut walk) = (bytes, *self);
        while walk.records_left > 0 {
            let mut after = rest;
            let Some(record) = RawRecord::take(&mut after) else { break };
            if record.prefix.offset_delta <= walk.last_delta || !record.has_valid_headers() {
                return Err(MALFORMED);
            }
            rest = after;
            walk = Self { records_left: walk.records_left - 1, last_delta: record.prefix.offset_delta };
        }
        let mut span =
            Span { range: 0..bytes.len() - rest.len(), count: self.records_left - walk.records_left };
        span.skip_before(bytes, position - header.base_offset);
        *self = walk;
        let is_cut = record_len(rest).map_or(rest.len() < MAX_LENGTH_BYTES, |len| len > rest.len());
        let ends_well = rest.is_empty() || (is_cut && walk.records_left > 0);
        match ends_well && walk.last_delta <= header.last_offset_delta.into() {
            true => Ok(span),
            false => Err(MALFORMED),
        }
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    /// Checks records, from their offsets and their counts of headers.
    fn check(records: &[(u8, u8)], count: i32) -> Result<u32, ErrorKind> {
        let encode = |&(offset, headers): &(u8, u8)| {
            [&[0x8c, 1, 0, 0, 0x80 | (2 * offset), 1, 1, 126][..], &[7; 63], &[2 * headers]].concat()
        };
        let bytes: Vec<u8> = records.iter().flat_map(encode).collect();
        let header = BatchHeader { count, last_offset_delta: 70, ..BatchHeader::EMPTY };
        Walk::new(&header).check(&bytes, &header, header.base_offset).map(|span| span.count)
    }

    #[test]
    fn offsets_counts_and_headers_are_checked() {
        assert_eq!(check(&[(0, 0), (1, 0), (6, 0)], 3), Ok(3));
        assert_eq!(check(&[(0, 0), (1, 0), (1, 0)], 3), Err(MALFORMED), "an offset twice");
        assert_eq!(check(&[(0, 0), (1, 0), (7, 0)], 3), Err(MALFORMED), "an offset past the batch's last");
        assert_eq!(check(&[(0, 0), (1, 0), (2, 0)], 2), Err(MALFORMED), "more records than the count");
        assert_eq!(check(&[(0, 0), (1, 1), (2, 0)], 3), Err(MALFORMED), "a header that is not there");
    }
}
