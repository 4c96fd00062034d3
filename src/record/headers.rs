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
    pub fn iter(&self) -> impl Iterator<Item = Header<'a>> + use<'a> {
        let (listed, mut encoded) = match self.0 {
            Source::Listed(listed) => (listed, &[][..]),
            Source::Encoded(encoded) => (&[][..], encoded),
        };
        varint::take_signed(&mut encoded);
        listed.iter().copied().chain(core::iter::from_fn(move || Header::take(&mut encoded)))
    }

    /// The last header with this name.
    pub fn get(&self, name: &str) -> Option<Header<'a>> {
        self.iter().filter(|header| header.name == name.as_bytes()).last()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// Whether none were set, which is quicker to tell than whether there are none.
    #[inline(always)]
    pub(super) fn is_bare(&self) -> bool {
        matches!(self.0, Source::Listed([]))
    }

    #[inline(always)]
    pub(super) fn encoded(bytes: &'a [u8]) -> Self {
        Self(Source::Encoded(bytes))
    }

    /// Whether `bytes` are exactly a count and that many headers.
    #[inline(always)]
    pub(super) fn is_well_formed(mut bytes: &[u8]) -> bool {
        matches!(bytes, [0])
            || varint::take_signed(&mut bytes).is_some_and(|count| {
                count >= 0 && (0..count).all(|_| Header::take(&mut bytes).is_some()) && bytes.is_empty()
            })
    }

    pub(super) fn encoded_len(&self) -> usize {
        match self.0 {
            Source::Listed(listed) => {
                listed.iter().fold(varint::signed_len(listed.len() as i64), |len, header| {
                    len.saturating_add(nullable_len(Some(header.name)))
                        .saturating_add(nullable_len(header.value))
                })
            }
            Source::Encoded(encoded) => encoded.len(),
        }
    }

    #[inline(never)]
    pub(super) fn encode(&self, sink: &mut impl Sink) {
        match self.0 {
            Source::Listed(listed) => {
                sink.put_signed(listed.len() as i64);
                for header in listed {
                    put_nullable(sink, Some(header.name));
                    put_nullable(sink, header.value);
                }
            }
            Source::Encoded(encoded) => sink.put(encoded),
        }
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
