//! How a line becomes a record.

use anyhow::{Result, ensure};
use memchr::memmem::{self, Finder};
use pollka::Record;

use crate::command::args;

pub struct Template<'a> {
    key_delimiter: Option<Finder<'a>>,
    default_key: Option<&'a [u8]>,
    is_empty_null: bool,
}

impl<'a> Template<'a> {
    pub fn new(args: &'a args::Produce) -> Result<Self> {
        let key_delimiter = args.key_delimiter.as_deref();
        ensure!(
            key_delimiter.is_none_or(|key_delimiter| memmem::find(key_delimiter, &args.delimiter).is_none()),
            "no line can have a key, because the key delimiter (-K) contains the record delimiter (-D)"
        );
        Ok(Self {
            key_delimiter: key_delimiter.map(Finder::new),
            default_key: args.key.as_deref().map(|key| key.as_encoded_bytes()),
            is_empty_null: args.null,
        })
    }

    /// The most bytes of a line that do not go into its record.
    pub fn dropped_bytes(&self) -> usize {
        self.key_delimiter.as_ref().map_or(0, |delimiter| delimiter.needle().len())
    }

    /// Gives `record` the key and value of `line`.
    #[inline]
    pub fn fill<'r>(&'r self, mut record: Record<'r>, line: &'r [u8]) -> Record<'r> {
        let (key, value) = match self.key_delimiter.as_ref().and_then(|delimiter| delimiter.find(line)) {
            Some(at) => (Some(&line[..at]), &line[at + self.dropped_bytes()..]),
            None => (None, line),
        };
        let is_present = |bytes: &&[u8]| !(self.is_empty_null && bytes.is_empty());
        record.key = key.filter(is_present).or(self.default_key);
        record.value = Some(value).filter(is_present);
        record
    }
}
