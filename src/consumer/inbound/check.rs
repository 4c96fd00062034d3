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

/// What follows `count` checked records. A broker sends the whole batch that the position is in.
fn skip(mut records: &[u8], count: u32) -> &[u8] {
    (0..count).for_each(|_| _ = RawRecord::take(&mut records));
    records
}

impl Walk {
    pub fn new(header: &BatchHeader) -> Self {
        Self { records_left: header.count as u32, last_delta: -1 }
    }

    /// The offset after the last record that has been checked.
    pub fn next_offset(&self, header: &BatchHeader) -> i64 {
        header.base_offset + self.last_delta + 1
    }

    /// Checks the whole records at the front of `bytes`, so that iterating over them cannot fail. It stops once
    /// `max_records` of them are at or after the position.
    pub fn check(
        &mut self,
        bytes: &[u8],
        header: &BatchHeader,
        position: i64,
        max_records: u32,
    ) -> Result<Span, ErrorKind> {
        let (mut rest, mut walk) = (bytes, *self);
        let (first_delta, mut count) = (position - header.base_offset, 0);
        while walk.records_left > 0 && count < max_records {
            let mut after = rest;
            let Some(record) = RawRecord::take(&mut after) else { break };
            if record.prefix.offset_delta <= walk.last_delta || !record.has_valid_headers() {
                return Err(MALFORMED);
            }
            rest = after;
            count += u32::from(record.prefix.offset_delta >= first_delta);
            walk = Self { records_left: walk.records_left - 1, last_delta: record.prefix.offset_delta };
        }
        let start = bytes.len() - skip(bytes, self.records_left - walk.records_left - count).len();
        let span = Span { range: start..bytes.len() - rest.len(), count };
        *self = walk;
        let is_cut = record_len(rest).map_or(rest.len() < MAX_LENGTH_BYTES, |len| len > rest.len());
        let ends_well = rest.is_empty() || (walk.records_left > 0 && (is_cut || count == max_records));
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
        Walk::new(&header).check(&bytes, &header, header.base_offset, u32::MAX).map(|span| span.count)
    }

    #[test]
    fn offsets_counts_and_headers_are_checked() {
        assert_eq!(check(&[(0, 0), (1, 0), (6, 0)], 3), Ok(3));
        assert_eq!(check(&[(0, 0), (1, 0), (1, 0)], 3), Err(MALFORMED), "an offset twice");
        assert_eq!(check(&[(0, 0), (1, 0), (7, 0)], 3), Err(MALFORMED), "an offset past the batch's last");
        assert_eq!(check(&[(0, 0), (1, 0), (2, 0)], 2), Err(MALFORMED), "more records than the count");
        assert_eq!(check(&[(0, 0), (1, 1), (2, 0)], 3), Err(MALFORMED), "a header that is not there");
    }

    #[test]
    fn a_limit_counts_from_the_position_and_the_next_check_goes_on_behind_it() {
        let bytes: Vec<u8> =
            [0, 1, 3, 4, 7, 8].into_iter().flat_map(|at| [12, 0, 0, 2 * at, 1, 1, 0]).collect();
        let header = BatchHeader { base_offset: 100, count: 6, last_offset_delta: 9, ..BatchHeader::EMPTY };
        let mut walk = Walk::new(&header);
        let span = walk.check(&bytes, &header, 102, 2).unwrap();
        assert_eq!((span.range, span.count, walk.next_offset(&header)), (14..28, 2, 105));
        let span = walk.check(&bytes[28..], &header, 105, 5).unwrap();
        assert_eq!((span.range, span.count, walk.records_left), (0..14, 2, 0));
    }
}
