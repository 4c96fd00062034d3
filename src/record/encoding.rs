//! One record on the wire: a prefix that depends on its batch, then a body that does not.

use super::{Headers, Record};
use crate::varint::{
    Sink, TWO_BYTES, pack_short, signed_len, take_branchless, take_signed, take_unsigned, unsigned_len,
};

/// The length -1, in its zigzag form.
const NULL: u8 = 1;

/// What places a record in its batch.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Prefix {
    pub timestamp_delta: i64,
    pub offset_delta: i64,
}

/// A prefix as its bytes, with the first lowest.
pub(crate) struct PackedPrefix {
    bytes: u64,
    pub len: usize,
}

impl PackedPrefix {
    /// Writes it at the start of a record's `space`, and returns the rest, which its excess has touched.
    #[inline(always)]
    pub fn put(self, space: &mut [u8]) -> &mut [u8] {
        space[..size_of::<u64>()].copy_from_slice(&self.bytes.to_le_bytes());
        &mut space[self.len..]
    }
}

impl Prefix {
    /// Its bytes in one word. `None` for a record of over 8 KiB or under a word, or one stamped far from the first.
    #[inline(always)]
    pub fn pack(self, body_len: usize) -> Option<PackedPrefix> {
        let (time, offset) = (self.timestamp_delta as u64, self.offset_delta as u64);
        // The size counts up to six bytes of attributes and deltas, and an offset may have a third byte.
        let largest = time | (offset >> 7) | (body_len as u64 + 6);
        if largest >= TWO_BYTES / 2 || body_len < 4 {
            return None;
        }
        let (time, time_len) = pack_short(2 * time);
        let (offset, offset_len) = match 2 * offset {
            offset @ ..TWO_BYTES => pack_short(offset),
            offset => ((offset & 0x7f) | 0x80 | (pack_short(offset >> 7).0 << 8), 3),
        };
        // The attributes are a byte of 0 in front of these.
        let (deltas, deltas_len) = ((time | offset << (8 * time_len)) << 8, 1 + time_len + offset_len);
        let (size, size_len) = pack_short(2 * (deltas_len + body_len) as u64);
        Some(PackedPrefix { bytes: size | deltas << (8 * size_len), len: size_len + deltas_len })
    }

    /// The whole record's size.
    #[inline(always)]
    pub fn record_len(self, body_len: usize) -> usize {
        let inner = self.inner_len(body_len);
        size_len(inner) + inner
    }

    #[inline(always)]
    pub fn encode(self, body_len: usize, sink: &mut impl Sink) {
        sink.put_unsigned(2 * self.inner_len(body_len) as u64);
        sink.put(&[0]); // attributes
        sink.put_signed(self.timestamp_delta);
        sink.put_signed(self.offset_delta);
    }

    #[inline(always)]
    fn inner_len(self, body_len: usize) -> usize {
        1 + signed_len(self.timestamp_delta) + signed_len(self.offset_delta) + body_len
    }
}

impl Record<'_> {
    /// The size of the key, value and headers.
    #[inline(always)]
    pub(crate) fn body_len(&self) -> usize {
        nullable_len(self.key)
            .saturating_add(nullable_len(self.value))
            .saturating_add(self.headers.encoded_len())
    }

    /// `space` is exactly that size.
    #[inline(always)]
    pub(crate) fn encode_body(&self, mut space: &mut [u8]) {
        put_nullable(&mut space, self.key);
        put_nullable(&mut space, self.value);
        self.headers.encode(space);
    }
}

/// A record as it lies in a batch.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RawRecord<'a> {
    pub prefix: Prefix,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub(super) headers: &'a [u8],
}

impl<'a> RawRecord<'a> {
    /// Takes a record from the front of `input`; `None` if it is malformed or cut short.
    #[inline(always)]
    pub fn take(input: &mut &'a [u8]) -> Option<Self> {
        let (_attributes, mut rest) = take_sized(input)??.split_first()?;
        let prefix =
            Prefix { timestamp_delta: take_signed(&mut rest)?, offset_delta: take_signed(&mut rest)? };
        Some(Self { prefix, key: take_nullable(&mut rest)?, value: take_sized(&mut rest)?, headers: rest })
    }

    /// The record that starts `bytes`, for callers that are not worth a copy of [`take`](Self::take).
    #[inline(never)]
    pub fn first_in(mut bytes: &'a [u8]) -> Option<Self> {
        Self::take(&mut bytes)
    }

    /// A record from its key, value and headers alone.
    #[cfg(any(feature = "spool", all(feature = "groups", feature = "std")))]
    #[inline]
    pub fn from_body(mut body: &'a [u8]) -> Option<Self> {
        let prefix = Prefix { timestamp_delta: 0, offset_delta: 0 };
        Some(Self { prefix, key: take_nullable(&mut body)?, value: take_sized(&mut body)?, headers: body })
    }

    /// The size of the key, value and headers, if their lengths are in their shortest form.
    pub fn body_len(&self) -> usize {
        nullable_len(self.key) + nullable_len(self.value) + self.headers.len()
    }

    #[inline(always)]
    pub fn has_valid_headers(&self) -> bool {
        Headers::is_well_formed(self.headers)
    }

    #[inline(always)]
    pub fn headers(&self) -> Headers<'a> {
        Headers::encoded(self.headers)
    }
}

/// The size of the record that starts `bytes`, from its first few bytes alone.
pub(crate) fn record_len(bytes: &[u8]) -> Option<usize> {
    let mut rest = bytes;
    let inner = i32::try_from(take_signed(&mut rest)?).ok()?;
    Some(usize::try_from(inner).ok()? + bytes.len() - rest.len())
}

/// The zigzag form of a size is its double.
#[inline(always)]
fn size_len(size: usize) -> usize {
    unsigned_len(2 * size as u64)
}

#[inline(always)]
pub(super) fn nullable_len(bytes: Option<&[u8]>) -> usize {
    bytes.map_or(1, |bytes| size_len(bytes.len()) + bytes.len())
}

#[inline(always)]
pub(super) fn put_nullable(sink: &mut impl Sink, bytes: Option<&[u8]>) {
    let Some(bytes) = bytes else { return sink.put(&[NULL]) };
    sink.put_unsigned(2 * bytes.len() as u64);
    sink.put(bytes);
}

#[inline(always)]
pub(super) fn take_nullable<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    split_nullable(take_unsigned(input)?, input)
}

/// The same for a whole record or its value, whose size is hard to predict.
#[inline(always)]
fn take_sized<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    split_nullable(take_branchless(input)?, input)
}

/// Works on the zigzag form of the length, because the next record's place depends on it.
#[inline(always)]
fn split_nullable<'a>(len: u64, input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match len & 1 {
        0 => input.split_off(..usize::try_from(len >> 1).ok()?).map(Some),
        _ => (len == u64::from(NULL)).then_some(None),
    }
}
