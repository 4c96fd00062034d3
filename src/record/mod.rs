//! Records as users see them, and Kafka's record format (version 2).

mod batch_header;
mod encoding;
mod headers;
#[cfg(test)]
mod tests;

pub(crate) use self::batch_header::{
    BatchHeader, HEADER_BYTES, LENGTH_PREFIX_BYTES, ProducerSequence, crc_append,
};
pub(crate) use self::encoding::{Prefix, RawRecord, record_len};
pub use self::headers::{Header, Headers};

/// A producer's handle to a topic, from `Producer::topic`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Topic {
    pub(crate) index: u16,
    /// Tells it from another producer's handle, and from that of a topic which had this place before.
    pub(crate) generation: u32,
}

/// A record to produce. It borrows its bytes, and `produce` copies them.
///
/// A key or value that is not set is null, which differs from empty. A record with a key and a
/// null value is a tombstone.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Record<'a> {
    /// Where it goes.
    pub topic: Topic,
    /// The partition, or `None` to let the partitioner choose.
    pub partition: Option<i32>,
    /// The key.
    pub key: Option<&'a [u8]>,
    /// The value.
    pub value: Option<&'a [u8]>,
    /// The headers, in order.
    pub headers: Headers<'a>,
    /// Milliseconds since 1970, which are stored as they are, or `None` for the time of `produce`.
    pub timestamp_ms: Option<i64>,
    /// A number of the caller's, which comes back in the record's report.
    pub token: u64,
}

impl<'a> Record<'a> {
    /// A record for `topic` with nothing set.
    #[inline]
    pub fn to(topic: Topic) -> Self {
        let headers = Headers::default();
        Self { topic, partition: None, key: None, value: None, headers, timestamp_ms: None, token: 0 }
    }

    /// Sets the partition.
    #[inline]
    #[must_use]
    pub fn partition(self, partition: i32) -> Self {
        Self { partition: Some(partition), ..self }
    }

    /// Sets the key.
    #[inline]
    #[must_use]
    pub fn key(self, key: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { key: Some(key.as_ref()), ..self }
    }

    /// Sets the value.
    #[inline]
    #[must_use]
    pub fn value(self, value: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { value: Some(value.as_ref()), ..self }
    }

    /// Sets the headers, from a slice of [`Header`] or from a consumed record's.
    #[inline]
    #[must_use]
    pub fn headers(self, headers: impl Into<Headers<'a>>) -> Self {
        Self { headers: headers.into(), ..self }
    }

    /// Sets the timestamp, in milliseconds since 1970.
    #[inline]
    #[must_use]
    pub fn timestamp_ms(self, timestamp_ms: i64) -> Self {
        Self { timestamp_ms: Some(timestamp_ms), ..self }
    }

    /// Sets the token.
    #[inline]
    #[must_use]
    pub fn token(self, token: u64) -> Self {
        Self { token, ..self }
    }
}

/// A consumed record. Its bytes borrow from the [`Batch`](crate::Batch).
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct ConsumedRecord<'a> {
    /// Its offset in the partition.
    pub offset: i64,
    /// Milliseconds since 1970, or -1 if it has no timestamp.
    pub timestamp_ms: i64,
    /// The key; `None` is null, which differs from empty.
    pub key: Option<&'a [u8]>,
    /// The value; `None` is a tombstone.
    pub value: Option<&'a [u8]>,
    /// The headers, in order.
    pub headers: Headers<'a>,
}
