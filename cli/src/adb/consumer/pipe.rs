//! Standard output. While its reader is slow the consumer keeps its place in the group.

use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use anyhow::Result;
use pollka::{Consumer, Watch};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};

use crate::output::{self, Output, WriteError};

/// What a pipe holds.
const FLUSH_BYTES: usize = 64 << 10;
/// Nothing tells a writer that a pipe has become empty, so it looks at least this often.
const MAX_RECHECK_MS: u32 = 50;

pub struct Pipe {
    output: Output,
    /// A file or a terminal has taken whatever was written to it.
    is_pipe: bool,
    pub pending: Vec<u8>,
}

impl Pipe {
    pub fn open() -> Result<Self> {
        let output = output::open()?;
        let is_pipe = output::is_pipe(&output);
        if is_pipe {
            ioctl_fionbio(output.get_ref(), true).map_err(write_error)?;
        }
        Ok(Self { output, is_pipe, pending: Vec::new() })
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.pending.len() >= FLUSH_BYTES
    }

    /// Writes what is pending. The consumer gives up no partition meanwhile.
    pub fn flush(&mut self, consumer: &mut Consumer) -> Result<()> {
        let mut rest = &self.pending[..];
        while !rest.is_empty() {
            match self.output.get_ref().write(rest) {
                Ok(len) => rest = &rest[len..],
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    self.wait_for(PollFlags::OUT, consumer.watch_io(), u32::MAX)?;
                    consumer.poll_io(0)?;
                }
                Err(error) => return Err(WriteError(error).into()),
            }
        }
        self.pending.clear();
        Ok(())
    }

    /// Returns once the reader has taken every row, and is still there.
    pub fn drain(&mut self, consumer: &mut Consumer) -> Result<()> {
        self.flush(consumer)?;
        let mut recheck_ms = 1;
        while self.is_pipe && ioctl_fionread(self.output.get_ref()).map_err(write_error)? > 0 {
            self.wait(consumer.watch_io(), recheck_ms)?;
            consumer.poll_io(0)?;
            recheck_ms = MAX_RECHECK_MS.min(2 * recheck_ms);
        }
        self.wait(consumer.watch_io(), 0)
    }

    /// Sleeps until the consumer has work, and fails if the reader has left.
    pub fn wait(&self, watch: Watch<'_>, timeout_ms: u32) -> Result<()> {
        self.wait_for(PollFlags::empty(), watch, timeout_ms)
    }

    fn wait_for(&self, wanted: PollFlags, watch: Watch<'_>, timeout_ms: u32) -> Result<()> {
        let wait_ms = watch.timeout_ms.map_or(timeout_ms, |due_ms| due_ms.min(timeout_ms));
        let timeout = Timespec::try_from(Duration::from_millis(wait_ms.into()))?;
        let mut fds = [PollFd::new(self.output.get_ref(), wanted), PollFd::new(&watch.fd, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut fds, Some(&timeout))).map_err(write_error)?;
        match fds[0].revents().intersects(PollFlags::ERR | PollFlags::HUP) {
            true => Err(write_error(Errno::PIPE).into()),
            false => Ok(()),
        }
    }
}

/// A shell may give the same pipe to its next command.
impl Drop for Pipe {
    fn drop(&mut self) {
        if self.is_pipe {
            _ = ioctl_fionbio(self.output.get_ref(), false);
        }
    }
}

fn write_error(errno: Errno) -> WriteError {
    WriteError(io::Error::from(errno))
}
