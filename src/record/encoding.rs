//! One record on the wire: a prefix that depends on its batch, then a body that does not.

use super::{Headers, Record};
use crate::varint::{Sink, signed_len, take_signed, take_unsigned};

/// What places a record in its batch.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Prefix {
    pub timestamp_delta: i64,
    pub offset_delta: i64,
}

impl Prefix {
    /// The whole record's size.
    #[inline]
    pub fn record_len(self, body_len: usize) -> usize {
        let inner = self.inner_len(body_len);
        signed_len(inner as i64) + inner
    }

    #[inline(always)]
    pub fn encode(self, body_len: usize, sink: &mut impl Sink) {
        sink.put_signed(self.inner_len(body_len) as i64);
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

    #[inline(always)]
    pub(crate) fn encode_body(&self, sink: &mut impl Sink) {
        put_nullable(sink, self.key);
        put_nullable(sink, self.value);
        self.headers.encode(sink);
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
        let (_attributes, mut rest) = take_nullable(input)??.split_first()?;
        let prefix =
            Prefix { timestamp_delta: take_signed(&mut rest)?, offset_delta: take_signed(&mut rest)? };
        Some(Self { prefix, key: take_nullable(&mut rest)?, value: take_nullable(&mut rest)?, headers: rest })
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
        Some(Self { prefix, key: take_nullable(&mut body)?, value: take_nullable(&mut body)?, headers: body })
    }

    /// The size of the key, value and headers, if their lengths are in their shortest form.
    pub fn body_len(&self) -> usize {
        nullable_len(self.key) + nullable_len(self.value) + self.headers.len()
    }

    /// Whether it ends with a count of no headers.
    #[inline(always)]
    pub fn is_bare(&self) -> bool {
        matches!(self.headers, [0])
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

#[inline(always)]
pub(super) fn nullable_len(bytes: Option<&[u8]>) -> usize {
    bytes.map_or(1, |bytes| signed_len(bytes.len() as i64) + bytes.len())
}

#[inline]
pub(super) fn put_nullable(sink: &mut impl Sink, bytes: Option<&[u8]>) {
    sink.put_signed(bytes.map_or(-1, |bytes| bytes.len() as i64));
    if let Some(bytes) = bytes {
        sink.put(bytes);
    }
}

#[inline(always)]
pub(super) fn take_nullable<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    // Straight from the zigzag form, because the next record's place depends on it.
    match take_unsigned(input)? {
        1 => Some(None),
        len if len & 1 == 0 => input.split_off(..usize::try_from(len >> 1).ok()?).map(Some),
        _ => None,
    }
}
