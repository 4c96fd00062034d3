//! A TCP socket that remembers its readiness, because mio reports only changes.

use std::io::{self, ErrorKind as IoKind, IoSlice, Read, Write};

use mio::event::Event;
use mio::net::TcpStream;
use rustix::net::{SendAncillaryBuffer, SendFlags};

use crate::error::{Error, LinkError};

/// Other systems have the same as a socket option, which mio sets.
#[cfg(not(target_vendor = "apple"))]
const NO_SIGPIPE: SendFlags = SendFlags::NOSIGNAL;
#[cfg(target_vendor = "apple")]
const NO_SIGPIPE: SendFlags = SendFlags::empty();

/// Reads and writes that would block say so without a system call.
pub(super) struct Stream {
    pub tcp: TcpStream,
    pub is_writable: bool,
    is_readable: bool,
    is_ending: bool,
    pub has_answered: bool,
}

impl Stream {
    pub fn new(tcp: TcpStream) -> Self {
        Self { tcp, is_writable: false, is_readable: false, is_ending: false, has_answered: false }
    }

    pub fn note(&mut self, event: &Event) {
        self.is_ending |= event.is_read_closed() || event.is_error();
        self.is_readable |= event.is_readable() || self.is_ending;
        self.is_writable |= event.is_writable() || self.is_ending;
    }

    pub fn has_connected(&mut self) -> io::Result<bool> {
        if self.is_writable {
            match self.tcp.take_error()?.map_or_else(|| self.tcp.peer_addr(), Err) {
                Err(error) if error.kind() == IoKind::NotConnected => self.is_writable = false,
                result => return result.map(|_| true),
            }
        }
        Ok(false)
    }
}

/// Runs `call` if `is_ready`. One that moves less than `wanted` has used the readiness up, which
/// saves the call that would say so.
fn transfer(
    is_ready: &mut bool,
    wanted: usize,
    mut call: impl FnMut() -> io::Result<usize>,
) -> io::Result<usize> {
    while *is_ready {
        match call() {
            Err(error) if error.kind() == IoKind::Interrupted => {}
            Err(error) if error.kind() == IoKind::WouldBlock => *is_ready = false,
            result => return result.inspect(|&len| *is_ready = len == wanted),
        }
    }
    Err(IoKind::WouldBlock.into())
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = transfer(&mut self.is_readable, buffer.len(), || self.tcp.read(buffer))?;
        // The end of the stream may have come with its last bytes, and raises no event of its own.
        self.is_readable |= self.is_ending;
        self.has_answered |= len > 0;
        Ok(len)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    /// Not the socket's own `write_vectored`, which raises SIGPIPE and would kill a C host.
    fn write_vectored(&mut self, pieces: &[IoSlice<'_>]) -> io::Result<usize> {
        let send =
            || Ok(rustix::net::sendmsg(&self.tcp, pieces, &mut SendAncillaryBuffer::default(), NO_SIGPIPE)?);
        transfer(&mut self.is_writable, pieces.iter().map(|piece| piece.len()).sum(), send)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A read's or a write's result as the core takes it.
pub(super) fn moved(result: io::Result<usize>) -> Result<usize, Error> {
    match result {
        Ok(0) => Err(LinkError::Closed.into()),
        Err(error) if error.kind() == IoKind::WouldBlock => Ok(0),
        result => result.map_err(link_error),
    }
}

pub(super) fn link_error(error: io::Error) -> Error {
    match error.kind() {
        IoKind::ConnectionRefused => LinkError::Refused.into(),
        IoKind::HostUnreachable | IoKind::NetworkUnreachable | IoKind::NetworkDown => {
            LinkError::Unreachable.into()
        }
        IoKind::ConnectionReset | IoKind::ConnectionAborted | IoKind::BrokenPipe => LinkError::Closed.into(),
        _ => Error::from(LinkError::Other).with_detail(error),
    }
}
