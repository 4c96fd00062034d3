//! Standard output for a member of a group: it never blocks, and it knows how much its reader has taken.
//!
//! Places in the output are counted in bytes from its start. Only a pipe tells what its reader has yet to
//! take. A file, terminal or socket has taken whatever was written to it.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, Write};
use std::time::Duration;

use pollka::Watch;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};

use crate::output::{self, WriteError};

/// What a pipe holds.
const BUFFER_BYTES: usize = 64 << 10;
/// Nothing tells a writer that its reader has taken some bytes, so it looks at least this often.
const MAX_RECHECK_MS: u32 = 50;

pub struct Pipe {
    file: File,
    is_pipe: bool,
    /// Whether a write waits for a reader, unless it is told not to.
    may_block: bool,
    /// Whether the last write found no room.
    is_blocked: bool,
    buffer: Vec<u8>,
    /// The place of the buffer's first byte.
    buffer_start: u64,
    written: u64,
    taken: u64,
    recheck_ms: u32,
}

impl Pipe {
    pub fn open() -> Result<Self, WriteError> {
        let output = output::open()?;
        let is_pipe = output::is_pipe(&output);
        let file = output.into_parts().0;
        let may_block = !file.metadata()?.is_file() && !fcntl_getfl(&file)?.contains(OFlags::NONBLOCK);
        Ok(Self {
            file,
            is_pipe,
            may_block,
            is_blocked: false,
            buffer: Vec::new(),
            buffer_start: 0,
            written: 0,
            taken: 0,
            recheck_ms: 1,
        })
    }

    /// Where the bytes to write are appended.
    #[inline]
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.buffer.len() >= BUFFER_BYTES
    }

    /// The place after the last byte that was appended.
    #[inline]
    pub fn end(&self) -> u64 {
        self.buffer_start + self.buffer.len() as u64
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    /// How far the reader had come at the last [`look`](Self::look).
    pub fn taken(&self) -> u64 {
        if self.is_pipe { self.taken } else { self.written }
    }

    pub fn has_unwritten(&self) -> bool {
        self.written < self.end()
    }

    /// Whether bytes can lie between being written and being taken.
    pub fn holds_bytes(&self) -> bool {
        self.is_pipe
    }

    /// Finds out how far the reader has come. That still works once it has left.
    pub fn look(&mut self) -> Result<(), WriteError> {
        if self.taken() < self.written {
            // Another writer's bytes count as unread too, which errs on the safe side.
            let unread_bytes = ioctl_fionread(&self.file)?;
            self.taken = self.taken.max(self.written.saturating_sub(unread_bytes));
        }
        let is_empty = self.taken() == self.written;
        self.recheck_ms = if is_empty { 1 } else { MAX_RECHECK_MS.min(2 * self.recheck_ms) };
        Ok(())
    }

    /// Writes the bytes before `end`, as far as there is room for them now.
    pub fn write_up_to(&mut self, end: u64) -> Result<(), WriteError> {
        self.is_blocked = false;
        while self.written < end && !self.is_blocked {
            let bytes = &self.buffer[self.index_of(self.written)..self.index_of(end)];
            match self.write_once(bytes) {
                Ok(len) => {
                    self.is_blocked = len < bytes.len();
                    self.written += len as u64;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.is_blocked = true,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        if !self.has_unwritten() {
            self.buffer_start = self.written;
            self.buffer.clear();
        }
        Ok(())
    }

    /// Forgets the bytes from `end` on, which must not have been written.
    pub fn truncate(&mut self, end: u64) {
        self.buffer.truncate(self.index_of(end));
    }

    /// How long a caller that waits for the reader may sleep before its next [`look`](Self::look).
    pub fn recheck_ms(&self) -> u32 {
        if self.is_blocked || self.taken() == self.written { u32::MAX } else { self.recheck_ms }
    }

    /// Sleeps until the client has work, a write that found no room can go on, or `alarm` is readable.
    /// It fails if the reader has left.
    pub fn wait(
        &self,
        client: Watch<'_>,
        alarm: Option<&PipeReader>,
        timeout_ms: u32,
    ) -> Result<(), WriteError> {
        let wait_ms = client.timeout_ms.map_or(timeout_ms, |due_ms| due_ms.min(timeout_ms));
        let timeout = Timespec::try_from(Duration::from_millis(wait_ms.into())).map_err(io::Error::other)?;
        let wanted = if self.is_blocked { PollFlags::OUT } else { PollFlags::empty() };
        let mut fds = vec![PollFd::new(&self.file, wanted), PollFd::new(&client.fd, PollFlags::IN)];
        fds.extend(alarm.map(|alarm| PollFd::new(alarm, PollFlags::IN)));
        rustix::io::retry_on_intr(|| poll(&mut fds, Some(&timeout)))?;
        if fds[0].revents().intersects(PollFlags::ERR | PollFlags::HUP) {
            return Err(Errno::PIPE.into());
        }
        Ok(())
    }

    /// The mode is shared with standard error, the shell and its next command, so it changes for one write only.
    fn write_once(&self, bytes: &[u8]) -> io::Result<usize> {
        // Some devices, such as /dev/null on the BSDs, have no such mode and never block.
        let is_switched = self.may_block && ioctl_fionbio(&self.file, true).is_ok();
        let written = (&self.file).write(bytes);
        if is_switched {
            ioctl_fionbio(&self.file, false)?;
        }
        written
    }

    fn index_of(&self, place: u64) -> usize {
        (place - self.buffer_start) as usize
    }
}
