//! Cuts a file or a pipe into lines, in one buffer of a fixed size.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use anyhow::{Context, Result, bail};
use memchr::memmem::Finder;

const READ_BYTES: usize = 256 << 10;

pub struct Input {
    file: File,
    name: String,
    delimiter: Finder<'static>,
    max_line_bytes: usize,
    buffer: Box<[u8]>,
    /// `start..end` is read and not yet taken, and no delimiter begins in `start..searched`.
    start: usize,
    searched: usize,
    end: usize,
    is_exhausted: bool,
}

pub enum Next<'a> {
    /// A line without its delimiter.
    Line(&'a [u8]),
    /// The next line is not whole yet.
    NeedsMore,
    TooLong,
    End,
}

impl Input {
    /// Opens `path`, or standard input if there is none or it is `-`.
    pub fn open(path: Option<&Path>, delimiter: &[u8], max_line_bytes: usize) -> Result<Self> {
        let (name, file) = match path.filter(|&path| path != "-") {
            Some(path) => (path.display().to_string(), File::open(path)),
            // `Stdin` has a buffer of its own, whose contents a wait would not see.
            None => ("standard input".into(), io::stdin().as_fd().try_clone_to_owned().map(File::from)),
        };
        let file = file.with_context(|| format!("cannot open {name}"))?;
        if file.metadata().is_ok_and(|metadata| metadata.is_dir()) {
            bail!("cannot read {name}: it is a directory");
        }
        Ok(Self {
            file,
            name,
            delimiter: Finder::new(delimiter).into_owned(),
            max_line_bytes,
            // Only long lines touch more than the front, so the rest does not become resident.
            buffer: vec![0; max_line_bytes + delimiter.len() + READ_BYTES].into(),
            start: 0,
            searched: 0,
            end: 0,
            is_exhausted: false,
        })
    }

    /// The next line, which stays the next until [`advance`](Self::advance).
    #[inline]
    pub fn peek(&mut self) -> Next<'_> {
        if let Some(at) = self.delimiter.find(&self.buffer[self.searched..self.end]) {
            self.searched += at;
        } else if !self.is_exhausted {
            // A read may have ended inside a delimiter.
            self.searched = (self.end + 1).saturating_sub(self.delimiter.needle().len()).max(self.start);
            return if self.searched - self.start > self.max_line_bytes {
                Next::TooLong
            } else {
                Next::NeedsMore
            };
        } else if self.start < self.end {
            self.searched = self.end;
        } else {
            return Next::End;
        }
        Next::Line(&self.buffer[self.start..self.searched])
    }

    /// Drops the line that `peek` gave.
    #[inline]
    pub fn advance(&mut self) {
        self.start = (self.searched + self.delimiter.needle().len()).min(self.end);
        self.searched = self.start;
    }

    /// Reads once, after [`Next::NeedsMore`]. It does not block if the input is readable.
    pub fn fill(&mut self) -> Result<()> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.searched, self.end) = (0, self.searched - self.start, self.end - self.start);
        }
        match self.file.read(&mut self.buffer[self.end..][..READ_BYTES]) {
            Ok(0) => self.is_exhausted = true,
            Ok(len) => self.end += len,
            Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
            Err(error) => return Err(error).with_context(|| format!("cannot read {}", self.name)),
        }
        Ok(())
    }
}

impl AsFd for Input {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::OwnedFd;

    use super::*;

    #[test]
    fn lines_are_the_same_wherever_reads_end() {
        let text = b"one<>><><<>12345<>la<";
        for read_bytes in 1..=text.len() {
            let (reader, writer) = io::pipe().unwrap();
            let mut input =
                Input { file: OwnedFd::from(reader).into(), ..Input::open(None, b"<>", 5).unwrap() };
            let (mut reads, mut writer, mut lines) = (text.chunks(read_bytes), Some(writer), Vec::new());
            loop {
                match input.peek() {
                    Next::Line(line) => {
                        lines.push(line.escape_ascii().to_string());
                        input.advance();
                    }
                    Next::NeedsMore => {
                        match reads.next() {
                            Some(bytes) => writer.as_ref().unwrap().write_all(bytes).unwrap(),
                            None => writer = None,
                        }
                        input.fill().unwrap();
                    }
                    Next::TooLong | Next::End => break,
                }
            }
            assert_eq!(lines, ["one", ">", "<", "12345", "la<"], "with reads of {read_bytes}");
        }
    }
}
