//! `std::net`, standing in for a board's TCP stack.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;

use pollka::core::Network;
use pollka::{Address, Error, LinkError};

pub struct Sockets(Vec<Option<TcpStream>>);

impl Sockets {
    pub fn new(count: usize) -> Self {
        Self((0..count).map(|_| None).collect())
    }

    fn stream(&self, socket: usize) -> Result<&TcpStream, LinkError> {
        self.0[socket].as_ref().ok_or(LinkError::Closed)
    }
}

impl Network for Sockets {
    /// `std::net` can only connect by blocking. A real stack starts here, and moves no bytes until it is done.
    fn connect(&mut self, socket: usize, address: &Address) -> Result<(), Error> {
        let stream = TcpStream::connect((address.host(), address.port())).map_err(link_error)?;
        stream.set_nonblocking(true).and(stream.set_nodelay(true)).map_err(link_error)?;
        self.0[socket] = Some(stream);
        Ok(())
    }

    fn is_writable(&mut self, socket: usize) -> bool {
        self.0[socket].is_some()
    }

    fn write(&mut self, socket: usize, bytes: &[u8]) -> Result<usize, Error> {
        moved(self.stream(socket)?.write(bytes))
    }

    fn read(&mut self, socket: usize, buffer: &mut [u8]) -> Result<usize, Error> {
        moved(self.stream(socket)?.read(buffer))
    }

    fn close(&mut self, socket: usize) {
        self.0[socket] = None;
    }
}

/// To the core 0 means "not now", and the end of the stream is an error: the reverse of `std`.
fn moved(result: io::Result<usize>) -> Result<usize, Error> {
    match result {
        Ok(0) => Err(LinkError::Closed.into()),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(0),
        result => result.map_err(link_error),
    }
}

fn link_error(error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::ConnectionRefused => LinkError::Refused.into(),
        _ => LinkError::Other.into(),
    }
}
