//! The core's [`Network`], on mio's TCP sockets.

use std::io::{self, ErrorKind as IoKind, Read, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::vec::Vec;

use mio::event::Event;
use mio::net::TcpStream;
use mio::{Interest, Registry, Token};
use rustix::net::sockopt;

use super::resolver::{Lookup, Resolver};
use crate::config::Config;
use crate::error::{Error, LinkError};
use crate::network::{Address, Network};

#[derive(Debug)]
pub(super) struct Sockets {
    table: Vec<Socket>,
    registry: Registry,
    waker: Arc<mio::Waker>,
    resolver: Option<Resolver>,
    send_buffer_bytes: usize,
    receive_buffer_bytes: usize,
}

#[derive(Debug, Default)]
struct Socket {
    stream: Option<TcpStream>,
    /// Set from `connect` until the connection is made.
    lookup: Option<Lookup>,
    /// Which of the name's addresses to try. It moves on with each attempt that gets no answer, so
    /// one that is black-holed, or that accepts and then stays silent, is not tried first again.
    cursor: usize,
    attempts: usize,
    /// Set from `connect` until the first byte arrives.
    is_unanswered: bool,
    /// mio is edge-triggered, so readiness is remembered until it is used up.
    is_readable: bool,
    is_writable: bool,
    is_ending: bool,
}

impl Sockets {
    pub fn new(config: &Config, count: usize, registry: Registry, waker: Arc<mio::Waker>) -> Self {
        Self {
            table: (0..count).map(|_| Socket::default()).collect(),
            registry,
            waker,
            resolver: config.resolver.clone(),
            send_buffer_bytes: config.settings.socket_send_buffer_bytes() as usize,
            receive_buffer_bytes: config.settings.socket_receive_buffer_bytes() as usize,
        }
    }

    pub fn note(&mut self, event: &Event) {
        if let Some(socket) = self.table.get_mut(event.token().0) {
            socket.is_ending |= event.is_read_closed() || event.is_error();
            socket.is_readable |= event.is_readable() || socket.is_ending;
            socket.is_writable |= event.is_writable() || socket.is_ending;
        }
    }

    /// Takes a connection that is being made as far as it can go. True once it is made.
    fn establish(&mut self, index: usize) -> Result<bool, Error> {
        loop {
            let socket = &mut self.table[index];
            let Some(lookup) = &socket.lookup else { return Ok(socket.stream.is_some()) };
            let addresses = match lookup.answer() {
                None => return Ok(false),
                Some(Ok([])) => return Err(LinkError::Lookup.into()),
                Some(Ok(addresses)) => addresses,
                Some(Err(error)) => return Err(Error::from(LinkError::Lookup).with_detail(error)),
            };
            let (address, count) = (addresses[socket.cursor % addresses.len()], addresses.len());
            let attempt = match &socket.stream {
                None => self.dial(index, address).map(|()| false),
                Some(_) if !socket.is_writable => Ok(false),
                Some(stream) => has_connected(stream),
            };
            let socket = &mut self.table[index];
            match attempt {
                Ok(true) => socket.lookup = None,
                Ok(false) => {
                    socket.is_writable = false;
                    return Ok(false);
                }
                Err(error) if socket.attempts + 1 >= count => return Err(link_error(error)),
                Err(_) => {
                    (socket.stream, socket.cursor, socket.attempts) =
                        (None, socket.cursor + 1, socket.attempts + 1)
                }
            }
        }
    }

    fn dial(&mut self, index: usize, address: SocketAddr) -> io::Result<()> {
        let mut stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        if self.send_buffer_bytes > 0 {
            sockopt::set_socket_send_buffer_size(&stream, self.send_buffer_bytes)?;
        }
        if self.receive_buffer_bytes > 0 {
            sockopt::set_socket_recv_buffer_size(&stream, self.receive_buffer_bytes)?;
        }
        self.registry.register(&mut stream, Token(index), Interest::READABLE | Interest::WRITABLE)?;
        let socket = &mut self.table[index];
        (socket.stream, socket.is_readable, socket.is_ending) = (Some(stream), false, false);
        Ok(())
    }
}

impl Network for Sockets {
    fn connect(&mut self, index: usize, address: &Address) -> Result<(), Error> {
        let socket = &mut self.table[index];
        (socket.attempts, socket.is_unanswered) = (0, true);
        // A lookup that hangs is waited for again, so that threads cannot pile up.
        if !socket.lookup.as_ref().is_some_and(|lookup| lookup.is_running_for(address)) {
            socket.lookup = Some(match Lookup::literal(address).filter(|_| self.resolver.is_none()) {
                Some(literal) => literal,
                None => Lookup::start(address, self.resolver.as_ref(), &self.waker).map_err(link_error)?,
            });
        }
        self.establish(index).map(drop)
    }

    fn is_writable(&mut self, index: usize) -> bool {
        self.table[index].is_writable
    }

    fn write(&mut self, index: usize, bytes: &[u8]) -> Result<usize, Error> {
        if !self.establish(index)? {
            return Ok(0);
        }
        let Socket { stream: Some(stream), is_writable, .. } = &mut self.table[index] else { return Ok(0) };
        // Never `write_vectored`: unlike `write` it raises SIGPIPE, which would kill a C host.
        let written = settle(|| stream.write(bytes))?.unwrap_or(0);
        *is_writable = written == bytes.len();
        Ok(written)
    }

    fn read(&mut self, index: usize, buffer: &mut [u8]) -> Result<usize, Error> {
        if !self.establish(index)? || !self.table[index].is_readable {
            return Ok(0);
        }
        let Socket { stream: Some(stream), is_readable, is_ending, .. } = &mut self.table[index] else {
            return Ok(0);
        };
        let Some(len) = settle(|| stream.read(buffer))? else {
            *is_readable = false;
            return Ok(0);
        };
        // A short read has emptied the socket, which saves the call that would say so.
        *is_readable = len == buffer.len() || *is_ending;
        self.table[index].is_unanswered &= len == 0;
        if len == 0 { Err(LinkError::Closed.into()) } else { Ok(len) }
    }

    fn close(&mut self, index: usize) {
        let socket = &mut self.table[index];
        // After a fork the descriptor would otherwise stay registered through its copy.
        if let Some(mut stream) = socket.stream.take() {
            _ = self.registry.deregister(&mut stream);
        }
        socket.cursor = socket.cursor.wrapping_add(std::mem::take(&mut socket.is_unanswered).into());
        socket.is_writable = false;
    }
}

fn has_connected(stream: &TcpStream) -> io::Result<bool> {
    match stream.take_error()?.map_or_else(|| stream.peer_addr(), Err) {
        Err(error) if error.kind() == IoKind::NotConnected => Ok(false),
        result => result.map(|_| true),
    }
}

/// Runs a nonblocking call; `None` if it would block.
fn settle(mut call: impl FnMut() -> io::Result<usize>) -> Result<Option<usize>, Error> {
    loop {
        return match call() {
            Err(error) if error.kind() == IoKind::Interrupted => continue,
            Err(error) if error.kind() == IoKind::WouldBlock => Ok(None),
            result => result.map(Some).map_err(link_error),
        };
    }
}

fn link_error(error: io::Error) -> Error {
    match error.kind() {
        IoKind::ConnectionRefused => LinkError::Refused.into(),
        IoKind::HostUnreachable | IoKind::NetworkUnreachable | IoKind::NetworkDown => {
            LinkError::Unreachable.into()
        }
        IoKind::ConnectionReset | IoKind::ConnectionAborted | IoKind::BrokenPipe => LinkError::Closed.into(),
        _ => Error::from(LinkError::Other).with_detail(error),
    }
}
