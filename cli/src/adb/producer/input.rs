//! Cuts standard input into rows, in one buffer of a fixed size.

use std::fs::File;

use anyhow::{Context, Result, bail, ensure};
use pollka::Watch;

use crate::adb::dialect::{Dialect, Flaw, Scan};
use crate::input::{self, BYTE_ORDER_MARK};

const READ_BYTES: usize = 128 << 10;

pub struct Input {
    file: File,
    dialect: Dialect,
    max_row_bytes: usize,
    buffer: Box<[u8]>,
    /// `start..end` is read and not yet taken.
    start: usize,
    end: usize,
    scan: Scan,
    /// The length of the row that `peek` gave, with its line end.
    peeked_bytes: usize,
    may_have_mark: bool,
    is_exhausted: bool,
}

pub enum Next<'a> {
    /// A row without its line end.
    Row(&'a [u8]),
    NeedsMore,
    End,
}

impl Input {
    pub fn open(dialect: Dialect, max_row_bytes: usize, may_have_mark: bool) -> Result<Self> {
        Ok(Self {
            file: input::standard().context("cannot open standard input")?,
            dialect,
            max_row_bytes,
            buffer: vec![0; max_row_bytes + READ_BYTES].into(),
            start: 0,
            end: 0,
            scan: Scan::default(),
            peeked_bytes: 0,
            may_have_mark,
            is_exhausted: false,
        })
    }

    /// The next row, which stays the next until [`advance`](Self::advance).
    #[inline]
    pub fn peek(&mut self) -> Result<Next<'_>> {
        if self.may_have_mark && !self.pass_mark()? {
            return Ok(Next::NeedsMore);
        }
        let bytes = &self.buffer[self.start..self.end];
        if let Some(len) = self.dialect.find_end(bytes, &mut self.scan)? {
            self.peeked_bytes = match bytes[len..] {
                [b'\n', ..] => len + 1,
                [_, b'\n', ..] => len + 2,
                [_] => 0,
                _ => bail!("{}: lines must end in LF or CRLF", Flaw::CarriageReturn),
            };
            if self.peeked_bytes > 0 {
                return Ok(Next::Row(&bytes[..len]));
            }
        }
        let (max, quote) = (self.max_row_bytes, "a quote is still open: check -format, -quote and -escape");
        match (bytes.len(), self.is_exhausted, self.scan.is_quoted) {
            (0, true, _) => Ok(Next::End),
            (len, _, true) if len > max => bail!("it is over the limit of {max} bytes, and {quote}"),
            (len, ..) if len > max => {
                bail!("it is over the limit of {max} bytes: raise message.max.bytes and memory.budget.bytes")
            }
            (_, true, true) => bail!("it is cut off: the input ends, and {quote}"),
            (_, true, false) => bail!("it is cut off: the input does not end with a newline"),
            (_, false, _) => Ok(Next::NeedsMore),
        }
    }

    /// False while too little has been read to tell whether a byte order mark comes first.
    fn pass_mark(&mut self) -> Result<bool> {
        let bytes = &self.buffer[..self.end];
        if bytes.len() < BYTE_ORDER_MARK.len() && !self.is_exhausted && !bytes.contains(&b'\n') {
            return Ok(false);
        }
        let is_utf16 = input::has_utf16_mark(bytes) || matches!(bytes, [0, ..] | [_, 0, ..]);
        ensure!(!is_utf16, "the input is UTF-16 or binary: save it as UTF-8");
        self.start = if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        self.may_have_mark = false;
        Ok(true)
    }

    #[inline]
    pub fn advance(&mut self) {
        self.start += self.peeked_bytes;
        self.scan = Scan::default();
    }

    pub fn watch(&self) -> Watch<'_> {
        Watch::readable(&self.file)
    }

    /// Reads once, after [`Next::NeedsMore`]. It does not block if the input is readable.
    pub fn fill(&mut self) -> Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let read = input::read(&self.file, &mut self.buffer[self.end..][..READ_BYTES]);
        match read.context("cannot read standard input")? {
            Some(0) => self.is_exhausted = true,
            Some(len) => self.end += len,
            None => {}
        }
        Ok(())
    }
}
