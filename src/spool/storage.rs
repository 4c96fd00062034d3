//! What the spool needs of the place where it lives. Nothing else in it depends on an operating system.

use crate::error::Error;

/// One of the spool's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Name {
    /// The only file that is ever overwritten.
    State,
    /// A piece of a log, which is only appended to.
    Segment { log: u64, index: u64 },
    /// A piece of the single log that format 1 had.
    Format1(u64),
}

#[cfg(feature = "std")]
impl Name {
    pub fn text(self) -> heapless::String<48> {
        use core::fmt::Write;

        let mut text = heapless::String::new();
        _ = match self {
            Self::State => text.write_str("state"),
            Self::Segment { log, index } => write!(text, "{log}-{index}.spool"),
            Self::Format1(index) => write!(text, "{index:012}.spool"),
        };
        text
    }

    /// Any name but the state's.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let stem = str::from_utf8(text.strip_suffix(b".spool")?).ok()?;
        // Larger numbers are no spool's, and would overflow a position.
        let number = |digits: &str| digits.parse().ok().filter(|&number: &u64| number < 1 << 32);
        let name = match stem.split_once('-') {
            Some((log, index)) => Self::Segment { log: number(log)?, index: number(index)? },
            None => Self::Format1(number(stem)?),
        };
        (name.text().as_bytes() == text).then_some(name)
    }
}

/// Each failure is a [`SpoolError`](crate::SpoolError). `Broken` says that bytes which were written may
/// have been dropped. After any other, the call can be tried again.
pub(crate) trait Storage: Send {
    /// The size of a segment, which is the unit in which space is given back.
    fn segment_bytes(&self) -> u64;
    /// The most that this many logs may take together, if the storage has a size of its own.
    fn room_bytes(&self, _logs: usize) -> Option<u64> {
        None
    }
    /// Fills as much of `buffer` as the file has. A missing file is empty, and a bad sector is zeros.
    fn read(&mut self, name: Name, offset: u64, buffer: &mut [u8]) -> Result<usize, Error>;
    /// Creates the file if it is missing.
    fn write(&mut self, name: Name, offset: u64, bytes: &[u8]) -> Result<(), Error>;
    /// Shortens the file, if it exists and is longer.
    fn truncate(&mut self, name: Name, len: u64) -> Result<(), Error>;
    fn remove(&mut self, name: Name) -> Result<(), Error>;
    /// Makes a file's bytes durable, and every creation so far.
    fn sync(&mut self, name: Name) -> Result<(), Error>;
    /// Shows `keep` every file but the state, and removes those that it refuses.
    fn retain(&mut self, keep: &mut dyn FnMut(Name) -> bool) -> Result<(), Error>;
}

/// Fills `buffer` from a stream that is cut into files of `file_bytes`. What they lack comes out as zeros.
/// Returns whether any of it was there.
pub(super) fn read_stream(
    storage: &mut dyn Storage,
    name: impl Fn(u64) -> Name,
    file_bytes: u64,
    mut position: u64,
    mut buffer: &mut [u8],
) -> Result<bool, Error> {
    let mut is_found = false;
    while !buffer.is_empty() {
        let offset = position % file_bytes;
        let (piece, rest) = buffer.split_at_mut(buffer.len().min((file_bytes - offset) as usize));
        let filled = storage.read(name(position / file_bytes), offset, piece)?;
        piece[filled..].fill(0);
        is_found |= filled > 0;
        position += piece.len() as u64;
        buffer = rest;
    }
    Ok(is_found)
}
