//! Cuts a file or a pipe into lines, or reads files whole, in one buffer of a fixed size.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::vec;

use anyhow::{Context, Result, ensure};
use memchr::memmem::Finder;
use rustix::io::ioctl_fionread;

use crate::input;

const READ_BYTES: usize = 256 << 10;

pub struct Input {
    file: File,
    name: String,
    later: vec::IntoIter<PathBuf>,
    delimiter: Option<Finder<'static>>,
    delimiter_bytes: usize,
    max_line_bytes: usize,
    buffer: Box<[u8]>,
    /// `start..end` is read and not yet taken, and no delimiter begins in `start..searched`.
    start: usize,
    searched: usize,
    end: usize,
    state: State,
    read_bytes: u64,
}

enum State {
    Reading,
    /// A signal came, and only this much more is read.
    Stopping {
        left_bytes: usize,
    },
    /// The file is read to its end.
    Exhausted,
    /// The file was taken whole, and the next is not open yet.
    Taken,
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
    /// Opens the first of `paths`, or standard input if there is none. Without a delimiter, each file is one line.
    pub fn open(paths: &[PathBuf], delimiter: Option<&[u8]>, max_line_bytes: usize) -> Result<Self> {
        // A misspelt name must be found before the files ahead of it are sent.
        for path in paths.iter().filter(|&path| path != "-") {
            let name = path.display();
            let metadata = path.metadata().with_context(|| format!("cannot open {name}"))?;
            ensure!(!metadata.is_dir(), "cannot read {name}: it is a directory");
        }
        let mut later = Vec::from(paths).into_iter();
        let (name, file) = open(&later.next().unwrap_or("-".into()))?;
        let delimiter_bytes = delimiter.map_or(0, <[u8]>::len);
        Ok(Self {
            file,
            name,
            later,
            delimiter: delimiter.map(|delimiter| Finder::new(delimiter).into_owned()),
            delimiter_bytes,
            max_line_bytes,
            // Only long lines touch more than the front, so the rest does not become resident.
            buffer: vec![0; max_line_bytes + delimiter_bytes + READ_BYTES].into(),
            start: 0,
            searched: 0,
            end: 0,
            state: State::Reading,
            read_bytes: 0,
        })
    }

    /// The next line, which stays the next until [`advance`](Self::advance).
    #[inline]
    pub fn peek(&mut self) -> Next<'_> {
        let unsearched = &self.buffer[self.searched..self.end];
        if let Some(at) = self.delimiter.as_ref().and_then(|delimiter| delimiter.find(unsearched)) {
            self.searched += at;
            return Next::Line(&self.buffer[self.start..self.searched]);
        }
        match self.state {
            State::Reading | State::Stopping { left_bytes: 1.. } => {
                // A read may have ended inside a delimiter.
                self.searched =
                    self.end.saturating_sub(self.delimiter_bytes.saturating_sub(1)).max(self.start);
                if self.searched - self.start > self.max_line_bytes { Next::TooLong } else { Next::NeedsMore }
            }
            State::Exhausted if self.start < self.end || self.delimiter.is_none() => {
                self.searched = self.end;
                Next::Line(&self.buffer[self.start..self.end])
            }
            State::Taken if self.later.len() > 0 => Next::NeedsMore,
            _ => Next::End,
        }
    }

    /// Drops the line that `peek` gave.
    #[inline]
    pub fn advance(&mut self) {
        self.start = (self.searched + self.delimiter_bytes).min(self.end);
        self.searched = self.start;
        if self.delimiter.is_none() {
            self.state = State::Taken;
        }
    }

    /// Reads once, after [`Next::NeedsMore`]. It does not block if the input is readable.
    pub fn fill(&mut self) -> Result<()> {
        let wanted = match self.state {
            State::Taken => return self.open_next(),
            State::Stopping { left_bytes } => left_bytes.min(READ_BYTES),
            _ => READ_BYTES,
        };
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.searched, self.end) = (0, self.searched - self.start, self.end - self.start);
        }
        let read = input::read(&self.file, &mut self.buffer[self.end..][..wanted]);
        let Some(len) = read.with_context(|| format!("cannot read {}", self.name))? else { return Ok(()) };
        self.end += len;
        self.read_bytes += len as u64;
        match (&mut self.state, len) {
            (State::Stopping { left_bytes }, 0) => *left_bytes = 0,
            (State::Stopping { left_bytes }, _) => *left_bytes -= len,
            (_, 0) => self.state = State::Exhausted,
            _ => {}
        }
        Ok(())
    }

    /// Ends the input after the whole lines that have been read or wait in a pipe, which has no other copy.
    ///
    /// An unfinished line is left out even at the end of the input, as the same Ctrl-C may have ended its writer.
    pub fn stop(&mut self) {
        let left_bytes = match self.state {
            State::Stopping { .. } => return,
            State::Reading if self.file_bytes().is_none() => ioctl_fionread(&self.file).unwrap_or(0) as usize,
            _ => 0,
        };
        self.state = State::Stopping { left_bytes };
    }

    /// What has been read and not taken, and has no other copy.
    pub fn stranded_bytes(&self) -> usize {
        if self.file_bytes().is_some() { 0 } else { self.end - self.start }
    }

    /// How far it has come, if the input is one file.
    pub fn percent(&self) -> Option<u64> {
        let total = self.file_bytes().filter(|_| self.delimiter.is_some())?;
        Some(((self.read_bytes - (self.end - self.start) as u64) * 100).checked_div(total)?.min(100))
    }

    fn file_bytes(&self) -> Option<u64> {
        self.file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
    }

    fn open_next(&mut self) -> Result<()> {
        if let Some(path) = self.later.next() {
            (self.name, self.file) = open(&path)?;
            self.state = State::Reading;
        }
        Ok(())
    }
}

fn open(path: &Path) -> Result<(String, File)> {
    let (name, file) = if path == "-" {
        ("standard input".into(), input::standard())
    } else {
        (path.display().to_string(), File::open(path))
    };
    let file = file.with_context(|| format!("cannot open {name}"))?;
    Ok((name, file))
}

impl AsFd for Input {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use std::io::{self, Write};
    use std::os::fd::OwnedFd;

    use super::*;

    #[test]
    fn lines_are_the_same_wherever_reads_end() {
        let text = b"one<>><><<>12345<>la<";
        for read_bytes in 1..=text.len() {
            let (reader, writer) = io::pipe().unwrap();
            let mut input =
                Input { file: OwnedFd::from(reader).into(), ..Input::open(&[], Some(b"<>"), 5).unwrap() };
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
