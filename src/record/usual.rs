//! Decoding a record of the shape that fills large batches, with one test for all of its first numbers.
//!
//! Its length and offset take two bytes each, its time and its key's length one each, and it has a value.

use super::{Prefix, RawRecord};

/// In the length, attributes, time, offset and key's length: the bits that continue a number or negate it.
const SHAPE_MASK: u64 = u64::from_le_bytes([0x81, 0x80, 0, 0x81, 0x81, 0x80, 0x80, 0]);
const SHAPE: u64 = u64::from_le_bytes([0x80, 0, 0, 0, 0x80, 0, 0, 0]);
const LENGTH_BYTES: usize = 2;

/// A varint of two bytes that is not negative.
#[inline(always)]
fn two_bytes(low: u8, high: u8) -> usize {
    usize::from(low / 2) + usize::from(high) * 64 - 64
}

impl<'a> RawRecord<'a> {
    /// The record that starts `input`, and what follows it. `None` leaves it to [`take`](Self::take).
    #[inline(always)]
    pub fn split_usual(input: &'a [u8]) -> Option<(Self, &'a [u8])> {
        (u64::from_le_bytes(*input.first_chunk()?) & SHAPE_MASK == SHAPE).then_some(())?;
        let (head @ &[len_low, len_high, _, time, offset_low, offset_high, key_len], rest) =
            input.split_first_chunk()?;
        let body_len = two_bytes(len_low, len_high).wrapping_sub(head.len() - LENGTH_BYTES);
        let (mut body, after) = rest.split_at_checked(body_len)?;
        let key = match key_len {
            1 => None,
            _ if key_len & 1 == 0 => Some(body.split_off(..usize::from(key_len / 2))?),
            _ => return None,
        };
        let (value, headers) = match *body {
            [low @ 0x80..=0xff, high @ ..0x80, ref rest @ ..] if low & 1 == 0 => {
                rest.split_at_checked(two_bytes(low, high))?
            }
            [low @ ..0x80, ref rest @ ..] if low & 1 == 0 => rest.split_at_checked(usize::from(low / 2))?,
            _ => return None,
        };
        let offset_delta = two_bytes(offset_low, offset_high) as i64;
        let prefix = Prefix { timestamp_delta: i64::from(time / 2), offset_delta };
        Some((Self { prefix, key, value: Some(value), headers }, after))
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use proptest::option::of;
    use proptest::prelude::*;

    use super::*;
    use crate::record::{Header, Record, Topic};

    fn near_a_limit() -> impl Strategy<Value = usize> {
        prop_oneof![0..4_usize, 50..70_usize, 8170..8200_usize]
    }

    /// Whether `bytes` have the usual shape.
    fn assert_decoders_agree(bytes: &[u8]) -> bool {
        let Some((usual, after)) = RawRecord::split_usual(bytes) else { return false };
        let mut rest = bytes;
        let any = RawRecord::take(&mut rest).expect("a malformed record passed as usual");
        let parts = |r: &RawRecord<'_>| (r.prefix.timestamp_delta, r.prefix.offset_delta);
        assert_eq!(parts(&usual), parts(&any));
        assert_eq!((usual.key, usual.value, usual.headers, after), (any.key, any.value, any.headers, rest));
        true
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_usual_record_is_decoded_as_any_other_is_whole_cut_or_damaged(
            (time, offset) in (-2..70_i64, near_a_limit()),
            (key, value) in (of(near_a_limit()), of(near_a_limit())),
            header_count in 0..3_usize,
        ) {
            let (filler, headers) = ([0x04; 8200], [Header::new("name", "value"); 2]);
            let mut record = Record::to(Topic { index: 0, generation: 0 }).headers(&headers[..header_count]);
            (record.key, record.value) = (key.map(|len| &filler[..len]), value.map(|len| &filler[..len]));
            let prefix = Prefix { timestamp_delta: time, offset_delta: offset as i64 };
            let len = prefix.record_len(record.body_len());
            let mut bytes = vec![0; len + 300];
            let mut sink = &mut bytes[..];
            prefix.encode(record.body_len(), &mut sink);
            record.encode_body(&mut sink);

            let is_usual = (66..8194).contains(&len) && (0..64).contains(&time) && (64..8192).contains(&offset)
                && key.is_none_or(|len| len < 64) && value.is_some();
            assert_eq!(assert_decoders_agree(&bytes), is_usual);
            assert!(!assert_decoders_agree(&bytes[..len - 1]));
            for bit in 0..8 * 12 {
                bytes[bit / 8] ^= 1 << (bit % 8);
                assert_decoders_agree(&bytes);
                bytes[bit / 8] ^= 1 << (bit % 8);
            }
        }
    }
}
