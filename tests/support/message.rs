//! A record in a form that belongs to no client.

use std::fmt;

/// A record to write, or one that was read. A number that is not known or not chosen is -1.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Message {
    pub partition: i32,
    pub offset: i64,
    /// Milliseconds since 1970.
    pub timestamp: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

impl Message {
    /// A message without a key, whose partition and timestamp the writer chooses.
    pub fn new(value: impl AsRef<[u8]>) -> Self {
        Self { value: Some(value.as_ref().to_vec()), ..Self::default() }
    }

    pub fn with_key(self, key: impl AsRef<[u8]>) -> Self {
        Self { key: Some(key.as_ref().to_vec()), ..self }
    }

    pub fn with_partition(self, partition: i32) -> Self {
        Self { partition, ..self }
    }

    pub fn with_timestamp(self, timestamp: i64) -> Self {
        Self { timestamp, ..self }
    }

    pub fn with_header(mut self, name: &str, value: Option<&[u8]>) -> Self {
        self.headers.push((name.to_owned(), value.map(<[u8]>::to_vec)));
        self
    }

    /// Only the key, value and headers, for comparing what was sent with what was read.
    pub fn content(&self) -> Self {
        Self { partition: -1, offset: -1, timestamp: -1, ..self.clone() }
    }
}

/// A null key and a null value.
impl Default for Message {
    fn default() -> Self {
        Self { partition: -1, offset: -1, timestamp: -1, key: None, value: None, headers: Vec::new() }
    }
}

/// One line with bytes as text, so that a failed comparison can be read.
impl fmt::Debug for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { partition, offset, timestamp, key, value, headers } = self;
        write!(formatter, "{partition}@{offset} t={timestamp} {} => {}", show(key), show(value))?;
        headers.iter().try_for_each(|(name, value)| write!(formatter, " {name:?}={}", show(value)))
    }
}

fn show(bytes: &Option<Vec<u8>>) -> String {
    const SHOWN: usize = 80;
    match bytes {
        None => "null".to_owned(),
        Some(bytes) if bytes.len() <= SHOWN => format!("\"{}\"", bytes.escape_ascii()),
        Some(bytes) => format!("\"{}\"... ({} bytes)", bytes[..SHOWN].escape_ascii(), bytes.len()),
    }
}
