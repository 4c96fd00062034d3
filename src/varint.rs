//! Variable-length integers: seven bits to a byte, least significant first.

/// Numbers below this take at most two bytes, as nearly all of a record's do.
pub(crate) const TWO_BYTES: u64 = 1 << 14;

/// Somewhere to put bytes. The caller has made sure that they fit.
pub(crate) trait Sink {
    fn put(&mut self, bytes: &[u8]);

    #[inline(always)]
    fn put_unsigned(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.put(&[value as u8 | 0x80]);
            value >>= 7;
        }
        self.put(&[value as u8]);
    }

    #[inline(always)]
    fn put_signed(&mut self, value: i64) {
        self.put_unsigned(zigzag(value));
    }
}

impl Sink for &mut [u8] {
    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        let (space, rest) = core::mem::take(self).split_at_mut(bytes.len());
        space.copy_from_slice(bytes);
        *self = rest;
    }

    /// A number of one byte also writes over the next, which spares a branch that mixed sizes would defeat.
    #[inline(always)]
    fn put_unsigned(&mut self, value: u64) {
        let space = core::mem::take(self);
        let len = match space.first_chunk_mut().filter(|_| value < TWO_BYTES) {
            Some(pair) => {
                let (bytes, len) = pack_short(value);
                *pair = (bytes as u16).to_le_bytes();
                len
            }
            None => put_long(space, value),
        };
        *self = &mut space[len..];
    }
}

/// The bytes of a number below 2^14, with the first lowest, and how many they are.
#[inline(always)]
pub(crate) fn pack_short(value: u64) -> (u64, usize) {
    let has_more = value >= 0x80;
    ((value + (value & !0x7f)) | u64::from(has_more) << 7, 1 + usize::from(has_more))
}

/// Returns how many bytes it took.
#[cold]
#[inline(never)]
fn put_long(space: &mut [u8], value: u64) -> usize {
    let len = long_len(value);
    for (index, byte) in space[..len].iter_mut().enumerate() {
        *byte = (value >> (7 * index)) as u8 | 0x80;
    }
    space[len - 1] &= 0x7f;
    len
}

#[inline(always)]
fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

/// How many bytes [`Sink::put_signed`] writes.
#[inline(always)]
pub(crate) fn signed_len(value: i64) -> usize {
    unsigned_len(zigzag(value))
}

#[inline(always)]
pub(crate) fn unsigned_len(value: u64) -> usize {
    if value < TWO_BYTES { 1 + usize::from(value >= 0x80) } else { long_len(value) }
}

#[cold]
#[inline]
fn long_len(value: u64) -> usize {
    // Multiplying by 37/256 divides by seven for every bit count up to 70.
    (((value | 1).ilog2() as usize + 7) * 37) >> 8
}

/// Takes a value from the front of `input`; `None` if it is cut short or longer than ten bytes.
#[inline(always)]
pub(crate) fn take_unsigned(input: &mut &[u8]) -> Option<u64> {
    let (value, rest) = match **input {
        [low @ ..0x80, ref rest @ ..] => (low.into(), rest),
        [low, high @ ..0x80, ref rest @ ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, rest),
        _ => split_long(input)?,
    };
    *input = rest;
    Some(value)
}

/// The same with no branch between one byte and two, for a size that changes from one record to the next.
#[inline(always)]
pub(crate) fn take_branchless(input: &mut &[u8]) -> Option<u64> {
    let (value, rest) = match **input {
        [low, high, ..] if low & high < 0x80 => {
            let more = u64::from(low >> 7);
            (
                u64::from(low & 0x7f) | (u64::from(high) << 7) & more.wrapping_neg(),
                &input[1 + more as usize..],
            )
        }
        _ => split_long(input)?,
    };
    *input = rest;
    Some(value)
}

#[inline(always)]
pub(crate) fn take_signed(input: &mut &[u8]) -> Option<i64> {
    take_unsigned(input).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
}

#[inline]
fn split_long(input: &[u8]) -> Option<(u64, &[u8])> {
    let mut value = 0;
    for (index, &byte) in input.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((value, &input[index + 1..]));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_every_width_round_trip_at_their_stated_length() {
        let edges = (0..63).flat_map(|bit| [1 << bit, (1 << bit) - 1, -(1 << bit), -(1 << bit) - 1]);
        for value in edges.chain([i64::MIN, i64::MAX]) {
            let mut buffer = [0; 10];
            let mut sink = &mut buffer[..];
            sink.put_signed(value);
            let len = 10 - sink.len();
            assert_eq!(signed_len(value), len);
            assert_eq!(take_signed(&mut &buffer[..len]), Some(value));
            assert_eq!(take_signed(&mut &buffer[..len - 1]), None);
            for end in len - 1..=10 {
                let (mut input, mut other) = (&buffer[..end], &buffer[..end]);
                assert_eq!((take_branchless(&mut input), input), (take_unsigned(&mut other), other));
            }
        }
    }
}
