//! Standard output, written so that a reader that has stalled cannot keep a signal from ending the command.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::signals;

/// How long the reader may take nothing, once a signal has come.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(2);

pub const STALLED: &str = "a signal came and the reader takes nothing, so the last record may be cut off";

/// What a pipe that is writable takes without blocking, on every Unix.
const SURE_BYTES: usize = 512;

pub struct Sink {
    file: File,
    is_regular: bool,
    has_stalled: bool,
}

impl Sink {
    pub fn new(file: File) -> Self {
        Self {
            is_regular: file.metadata().is_ok_and(|metadata| metadata.is_file()),
            file,
            has_stalled: false,
        }
    }

    /// Waits for room, and returns how much may be written.
    ///
    /// A signal restarts a write that has written nothing, and cuts short one that has begun.
    fn room(&mut self) -> io::Result<usize> {
        let max_wait = Timespec::try_from(STALL_TIMEOUT).map_err(io::Error::other)?;
        while !self.has_stalled {
            let output = PollFd::new(&self.file, PollFlags::OUT);
            match signals::alarm() {
                Some(alarm) => {
                    poll(&mut [output, PollFd::new(alarm, PollFlags::IN)], None)?;
                    if !signals::has_come() {
                        return Ok(usize::MAX);
                    }
                }
                None if poll(&mut [output], Some(&max_wait))? > 0 => return Ok(SURE_BYTES),
                None => self.has_stalled = true,
            }
        }
        Err(io::Error::other(STALLED))
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = if self.is_regular { usize::MAX } else { self.room()? };
        match self.file.write(&bytes[..bytes.len().min(room)]) {
            // Another program may have left a shared pipe or terminal non-blocking. The caller tries again.
            Err(error) if error.kind() == ErrorKind::WouldBlock => Err(ErrorKind::Interrupted.into()),
            written => written,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsFd for Sink {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}
