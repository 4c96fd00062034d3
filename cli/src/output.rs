//! Standard output, buffered by size rather than by line.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

use anyhow::Result;
use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::Errno;

const BUFFER_BYTES: usize = 64 << 10;

pub type Output = BufWriter<File>;

/// Tells a failure of standard output from any other `io::Error`.
#[derive(Debug, thiserror::Error)]
#[error("cannot write to standard output")]
pub struct WriteError(#[from] pub io::Error);

impl From<Errno> for WriteError {
    fn from(errno: Errno) -> Self {
        Self(errno.into())
    }
}

pub fn open() -> Result<Output, WriteError> {
    Ok(BufWriter::with_capacity(BUFFER_BYTES, io::stdout().as_fd().try_clone_to_owned()?.into()))
}

pub fn print(write: impl FnOnce(&mut Output) -> io::Result<()>) -> Result<()> {
    let mut output = open()?;
    Ok(write(&mut output).and_then(|()| output.flush()).map_err(WriteError)?)
}

/// Whether the reader has left, as `head` does, which is no failure.
pub fn is_closed(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|WriteError(error)| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Whether `output` is the writing end of a pipe. That is never readable, so a wait for it to be
/// ends only when its reader leaves.
pub fn is_pipe(output: &Output) -> bool {
    let file = output.get_ref();
    file.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo())
        && fcntl_getfl(file).is_ok_and(|flags| flags & OFlags::RWMODE == OFlags::WRONLY)
}
