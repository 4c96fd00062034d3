//! A record's headers, whether the caller's own or still encoded in a batch.

use core::fmt;

use super::encoding::{nullable_len, put_nullable, take_nullable};
use crate::varint::{self, Sink};

/// One header. Names may repeat.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header<'a> {
    /// The name. It should be UTF-8, but brokers do not always check.
    pub name: &'a [u8],
    /// The value; `None` is null, which differs from empty.
    pub value: Option<&'a [u8]>,
}

impl<'a> Header<'a> {
    /// A header with a value.
    pub fn new(name: &'a str, value: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { name: name.as_bytes(), value: Some(value.as_ref()) }
    }

    #[inline(always)]
    fn take(input: &mut &'a [u8]) -> Option<Self> {
        Some(Self { name: take_nullable(input)??, value: take_nullable(input)? })
    }
}

/// The headers of a record.
#[derive(Clone, Copy)]
pub struct Headers<'a>(Source<'a>);

#[derive(Clone, Copy)]
enum Source<'a> {
    Listed(&'a [Header<'a>]),
    /// A count, then that many headers.
    Encoded(&'a [u8]),
}

impl<'a> Headers<'a> {
    /// The headers in order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Header<'a>> + use<'a> {
        let (mut listed, mut encoded) = match self.0 {
            Source::Listed(listed) => (listed, &[][..]),
            Source::Encoded(encoded) => (&[][..], encoded),
        };
        varint::take_signed(&mut encoded);
        core::iter::from_fn(
            #[inline(always)]
            move || {
                if encoded.is_empty() {
                    listed.split_off_first().copied()
                } else {
                    Header::take(&mut encoded)
                }
            },
        )
    }

    /// The last header with this name.
    pub fn get(&self, name: &str) -> Option<Header<'a>> {
        self.iter().filter(|header| header.name == name.as_bytes()).last()
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    #[inline(always)]
    pub(super) fn encoded(bytes: &'a [u8]) -> Self {
        Self(Source::Encoded(bytes))
    }

    /// Whether `bytes` are exactly a count and that many headers.
    #[inline(always)]
    pub(super) fn is_well_formed(mut bytes: &[u8]) -> bool {
        if matches!(bytes, [0]) {
            return true;
        }
        let Some(count @ 0..) = varint::take_signed(&mut bytes) else { return false };
        for _ in 0..count {
            if Header::take(&mut bytes).is_none() {
                return false;
            }
        }
        bytes.is_empty()
    }

    #[inline(always)]
    pub(super) fn encoded_len(&self) -> usize {
        match self.0 {
            Source::Listed([]) => 1,
            Source::Listed(listed) => listed_len(listed),
            Source::Encoded(encoded) => encoded.len(),
        }
    }

    /// `space` has exactly their [length](Self::encoded_len).
    #[inline(always)]
    pub(super) fn encode(&self, space: &mut [u8]) {
        match (self.0, space) {
            (_, [count]) => *count = 0,
            (Source::Listed(listed), space) => encode_listed(listed, space),
            (Source::Encoded(encoded), space) => space.copy_from_slice(encoded),
        }
    }
}

#[inline(never)]
fn listed_len(listed: &[Header<'_>]) -> usize {
    listed.iter().fold(varint::signed_len(listed.len() as i64), |len, header| {
        len.saturating_add(nullable_len(Some(header.name))).saturating_add(nullable_len(header.value))
    })
}

#[inline(never)]
fn encode_listed(listed: &[Header<'_>], mut space: &mut [u8]) {
    space.put_signed(listed.len() as i64);
    for header in listed {
        put_nullable(&mut space, Some(header.name));
        put_nullable(&mut space, header.value);
    }
}

impl Default for Headers<'_> {
    #[inline]
    fn default() -> Self {
        Self(Source::Listed(&[]))
    }
}

impl<'a, T: AsRef<[Header<'a>]> + ?Sized> From<&'a T> for Headers<'a> {
    fn from(listed: &'a T) -> Self {
        Self(Source::Listed(listed.as_ref()))
    }
}

impl fmt::Debug for Headers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
