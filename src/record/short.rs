//! Encoding a record whose numbers all fit two bytes, a word at a time. Nearly every record is one.

use super::Record;
use crate::varint::Sink;

/// The least number whose varint takes three bytes.
const LIMIT: usize = 1 << 13;
const NULL: Varint = Varint { bytes: 1, len: 1 };

#[derive(Clone, Copy)]
struct Varint {
    bytes: u16,
    len: usize,
}

impl Varint {
    /// `value` is below [`LIMIT`].
    #[inline(always)]
    fn of(value: usize) -> Self {
        let zigzag = 2 * value;
        match zigzag {
            ..0x80 => Self { bytes: zigzag as u16, len: 1 },
            _ => Self { bytes: (zigzag + (zigzag & !0x7f)) as u16 | 0x80, len: 2 },
        }
    }

    /// Writes this length and its `bytes`, and returns the space after them.
    #[inline(always)]
    fn put_with<'a>(self, bytes: Option<&[u8]>, space: &'a mut [u8]) -> &'a mut [u8] {
        space[..2].copy_from_slice(&self.bytes.to_le_bytes());
        let mut rest = &mut space[self.len..];
        if let Some(bytes) = bytes {
            rest.put(bytes);
        }
        rest
    }

    #[inline(always)]
    fn length_of(bytes: Option<&[u8]>) -> (Self, usize) {
        bytes.map_or((NULL, 0), |bytes| (Self::of(bytes.len()), bytes.len()))
    }
}

/// A record, measured for its place in a batch.
pub(crate) struct Short<'a> {
    record: &'a Record<'a>,
    /// Its length, attributes, timestamp and offset.
    prefix: u64,
    prefix_len: usize,
    key_len: Varint,
    value_len: Varint,
    pub len: usize,
}

impl<'a> Short<'a> {
    /// `None` if a number is too large, or if the record is shorter than the word that starts it.
    #[inline(always)]
    pub fn new(record: &'a Record<'a>, timestamp_delta: u64, offset_delta: u32) -> Option<Self> {
        (timestamp_delta | u64::from(offset_delta) < LIMIT as u64).then_some(())?;
        let (time, offset) = (Varint::of(timestamp_delta as usize), Varint::of(offset_delta as usize));
        let ((key_len, key_bytes), (value_len, value_bytes)) =
            (Varint::length_of(record.key), Varint::length_of(record.value));
        let headers_len = if record.headers.is_bare() { 1 } else { record.headers.encoded_len() };
        ((key_bytes | value_bytes | headers_len) < LIMIT).then_some(())?;
        let deltas_len = 1 + time.len + offset.len;
        let inner = deltas_len + key_len.len + key_bytes + value_len.len + value_bytes + headers_len;
        (size_of::<u64>()..LIMIT).contains(&inner).then_some(())?;
        let length = Varint::of(inner);
        let deltas = (u64::from(time.bytes) | u64::from(offset.bytes) << (8 * time.len)) << 8;
        let prefix = u64::from(length.bytes) | deltas << (8 * length.len);
        Some(Self {
            record,
            prefix,
            prefix_len: length.len + deltas_len,
            key_len,
            value_len,
            len: length.len + inner,
        })
    }

    /// `space` is `len` bytes. Each number is written at full width, and what follows covers the excess.
    #[inline(always)]
    pub fn encode(&self, space: &mut [u8]) {
        space[..size_of::<u64>()].copy_from_slice(&self.prefix.to_le_bytes());
        let rest = self.key_len.put_with(self.record.key, &mut space[self.prefix_len..]);
        let mut rest = self.value_len.put_with(self.record.value, rest);
        match rest {
            [count] => *count = 0,
            _ => self.record.headers.encode(&mut rest),
        }
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use proptest::option::of;
    use proptest::prelude::*;

    use super::*;
    use crate::record::{Header, Prefix, Topic};

    fn near_a_limit() -> impl Strategy<Value = usize> {
        prop_oneof![0..4_usize, 50..70_usize, 8180..8200_usize]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_short_record_is_encoded_as_any_other_is(
            (time, offset) in (near_a_limit(), near_a_limit()),
            (key, value) in (of(near_a_limit()), of(near_a_limit())),
            header_count in 0..3_usize,
        ) {
            let (filler, headers) = ([0xab; 8200], [Header::new("name", "value"); 2]);
            let mut record = Record::to(Topic { index: 0, generation: 0 }).headers(&headers[..header_count]);
            (record.key, record.value) = (key.map(|len| &filler[..len]), value.map(|len| &filler[..len]));
            let prefix = Prefix { timestamp_delta: time as i64, offset_delta: offset as i64 };
            let mut expected = vec![0; prefix.record_len(record.body_len())];
            let mut sink = &mut expected[..];
            prefix.encode(record.body_len(), &mut sink);
            record.encode_body(&mut sink);
            match Short::new(&record, time as u64, offset as u32) {
                Some(short) => {
                    let mut encoded = vec![0xff; short.len];
                    short.encode(&mut encoded);
                    assert_eq!(encoded, expected);
                }
                None => assert!(time.max(offset) >= LIMIT || !(9..LIMIT + 2).contains(&expected.len())),
            }
        }
    }
}
