//! The core's [`Network`], on mio's TCP sockets.

use std::io::{self, IoSlice, Read, Write};
use std::net::SocketAddr;
use std::task::Waker;
use std::time::Duration;
use std::vec::Vec;

use mio::event::Event;
use mio::net::TcpStream;
use mio::{Interest, Registry, Token};
use rustix::net::sockopt;

use super::resolver::Lookup;
use super::stream::{Stream, link_error, moved};
#[cfg(feature = "tls")]
use super::tls::{Session, Tls};
use crate::address::Address;
use crate::config::Config;
use crate::config::Resolver;
use crate::error::{Error, LinkError};
use crate::network::{MAX_PIECES, Network};

pub(super) struct Sockets {
    /// It grows as far as the sockets that have been used, so that a lazy budget stays small.
    table: Vec<Socket>,
    registry: Registry,
    waker: Waker,
    resolver: Option<Resolver>,
    #[cfg(feature = "tls")]
    tls: Option<Tls>,
    #[cfg(feature = "hooks")]
    hooks: Option<std::sync::Arc<dyn crate::config::SocketHooks>>,
    send_buffer_bytes: usize,
    receive_buffer_bytes: usize,
}

#[derive(Default)]
struct Socket {
    stream: Option<Stream>,
    #[cfg(feature = "tls")]
    session: Option<Session>,
    /// The broker's name, for TLS and the hooks.
    #[cfg(any(feature = "tls", feature = "hooks"))]
    peer: Option<Address>,
    /// Set from `connect` until the connection is made.
    lookup: Option<Lookup>,
    /// Which of the name's addresses to try. It moves on with each attempt that gets no answer, so
    /// one that is black-holed, or that accepts and then stays silent, is not tried first again.
    cursor: usize,
    attempts: usize,
}

impl Sockets {
    pub fn new(config: &Config, count: usize, registry: Registry, waker: Waker) -> Result<Self, Error> {
        let has_tls = config.settings.security_protocol().has_tls();
        if has_tls && !cfg!(feature = "tls") {
            return Err(crate::config::invalid(
                "this build has no TLS: turn on pollka's Cargo feature `tls`",
            ));
        }
        Ok(Self {
            table: Vec::with_capacity(count),
            registry,
            waker,
            resolver: config.resolver.clone(),
            #[cfg(feature = "tls")]
            tls: has_tls.then(|| Tls::new(config)).transpose()?,
            #[cfg(feature = "hooks")]
            hooks: config.socket_hooks.clone(),
            send_buffer_bytes: config.settings.socket_send_buffer_bytes() as usize,
            receive_buffer_bytes: config.settings.socket_receive_buffer_bytes() as usize,
        })
    }

    pub fn note(&mut self, event: &Event) {
        if let Some(Socket { stream: Some(stream), .. }) = self.table.get_mut(event.token().0) {
            stream.note(event);
        }
    }

    /// Whether bytes that the core has written have yet to reach the kernel.
    pub fn has_unsent(&self) -> bool {
        #[cfg(feature = "tls")]
        return self.tls.is_some()
            && self.table.iter().any(|socket| socket.session.as_ref().is_some_and(Session::has_unsent));
        #[cfg(not(feature = "tls"))]
        false
    }

    /// Starts TLS with `peer` on a plain connection, which a proxy has joined to it.
    #[cfg(any(feature = "oidc", feature = "aws-msk-iam"))]
    pub fn begin_tls(&mut self, index: usize, config: &Config, peer: &Address) -> Result<(), Error> {
        self.table[index].session = Some(Tls::new(config)?.start(peer)?);
        Ok(())
    }

    /// Takes a connection that is being made as far as it can go. True once it is made.
    fn establish(&mut self, index: usize) -> Result<bool, Error> {
        loop {
            let socket = &mut self.table[index];
            let Some(lookup) = &socket.lookup else { return Ok(true) };
            let addresses = match lookup.answer() {
                None => return Ok(false),
                Some(Ok([])) => return Err(LinkError::Lookup.into()),
                Some(Ok(addresses)) => addresses,
                Some(Err(error)) => return Err(Error::from(LinkError::Lookup).with_detail(error)),
            };
            let (address, count) = (addresses[socket.cursor % addresses.len()], addresses.len());
            let attempt = match &mut socket.stream {
                None => self.dial(index, address).map(|()| false),
                Some(stream) => stream.has_connected(),
            };
            let socket = &mut self.table[index];
            match attempt {
                Ok(true) => {
                    #[cfg(feature = "tls")]
                    if let (Some(tls), Some(peer)) = (&mut self.tls, &socket.peer) {
                        socket.session = Some(tls.start(peer)?);
                    }
                    socket.lookup = None;
                }
                Ok(false) => return Ok(false),
                Err(error) if socket.attempts + 1 >= count => return Err(link_error(error)),
                Err(_) => {
                    socket.cursor += 1;
                    socket.attempts += 1;
                    self.hang_up(index);
                }
            }
        }
    }

    fn dial(&mut self, index: usize, address: SocketAddr) -> io::Result<()> {
        let stream = Stream::new(self.open(index, address)?);
        let stream = &mut self.table[index].stream.insert(stream).tcp;
        stream.set_nodelay(true)?;
        if self.send_buffer_bytes > 0 {
            sockopt::set_socket_send_buffer_size(&*stream, self.send_buffer_bytes)?;
        }
        if self.receive_buffer_bytes > 0 {
            sockopt::set_socket_recv_buffer_size(&*stream, self.receive_buffer_bytes)?;
        }
        self.registry.register(stream, Token(index), Interest::READABLE | Interest::WRITABLE)
    }

    #[cfg_attr(not(feature = "hooks"), expect(unused_variables))]
    fn open(&self, index: usize, address: SocketAddr) -> io::Result<TcpStream> {
        #[cfg(feature = "hooks")]
        if let (Some(hooks), Some(peer)) = (&self.hooks, &self.table[index].peer) {
            return hooks.open(peer, address).map(TcpStream::from_std);
        }
        TcpStream::connect(address)
    }

    fn hang_up(&mut self, index: usize) {
        let Some(mut stream) = self.table[index].stream.take() else { return };
        // After a fork the descriptor would otherwise stay registered through its copy.
        _ = self.registry.deregister(&mut stream.tcp);
        #[cfg(feature = "hooks")]
        if let Some(hooks) = &self.hooks {
            hooks.close(stream.tcp.into());
        }
    }

    /// The hooks and the socket that they opened, if there are any.
    #[cfg(feature = "hooks")]
    fn hooked(&self, index: usize) -> Option<(&dyn crate::config::SocketHooks, std::os::fd::BorrowedFd<'_>)> {
        Some((self.hooks.as_deref()?, std::os::fd::AsFd::as_fd(&self.table[index].stream.as_ref()?.tcp)))
    }

    fn established(&mut self, index: usize) -> Result<Option<&mut Socket>, Error> {
        Ok(self.establish(index)?.then(|| &mut self.table[index]))
    }
}

#[cfg(feature = "hooks")]
impl Drop for Sockets {
    fn drop(&mut self) {
        // Not `hang_up`: a forked child that dropped its copy would end the parent's registrations.
        let Some(hooks) = &self.hooks else { return };
        self.table
            .drain(..)
            .filter_map(|socket| socket.stream)
            .for_each(|stream| hooks.close(stream.tcp.into()));
    }
}

impl Network for Sockets {
    #[cfg(feature = "tls")]
    fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    fn waker(&self) -> Option<&Waker> {
        Some(&self.waker)
    }

    fn connect(&mut self, index: usize, address: &Address) -> Result<(), Error> {
        self.table.resize_with(self.table.len().max(index + 1), Socket::default);
        let socket = &mut self.table[index];
        socket.attempts = 0;
        #[cfg(any(feature = "tls", feature = "hooks"))]
        {
            socket.peer = Some(address.clone());
        }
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
        self.table[index].stream.as_ref().is_some_and(|stream| stream.is_writable)
    }

    fn write(&mut self, index: usize, bytes: &[u8]) -> Result<usize, Error> {
        self.write_pieces(index, &[bytes])
    }

    fn write_pieces(&mut self, index: usize, pieces: &[&[u8]]) -> Result<usize, Error> {
        let pieces: heapless::Vec<_, MAX_PIECES> = pieces.iter().map(|piece| IoSlice::new(piece)).collect();
        let len = match self.established(index)? {
            #[cfg(feature = "tls")]
            Some(Socket { stream: Some(stream), session: Some(session), .. }) => {
                session.write(stream, &pieces)
            }
            Some(Socket { stream: Some(stream), .. }) => moved(stream.write_vectored(&pieces)),
            _ => Ok(0),
        }?;
        #[cfg(feature = "hooks")]
        if let Some((hooks, socket)) = self.hooked(index) {
            let mut left = len;
            for piece in &pieces {
                let written = &piece[..piece.len().min(left)];
                hooks.sent(socket, written).map_err(link_error)?;
                left -= written.len();
            }
        }
        Ok(len)
    }

    fn read(&mut self, index: usize, buffer: &mut [u8]) -> Result<usize, Error> {
        let len = match self.established(index)? {
            #[cfg(feature = "tls")]
            Some(Socket { stream: Some(stream), session: Some(session), .. }) => session.read(stream, buffer),
            Some(Socket { stream: Some(stream), .. }) => moved(stream.read(buffer)),
            _ => Ok(0),
        }?;
        #[cfg(feature = "hooks")]
        if let Some((hooks, socket)) = self.hooked(index) {
            hooks.received(socket, &buffer[..len]).map_err(link_error)?;
        }
        Ok(len)
    }

    fn close(&mut self, index: usize) {
        let Some(socket) = self.table.get_mut(index) else { return };
        let has_answered = socket.stream.as_ref().is_some_and(|stream| stream.has_answered);
        socket.cursor = socket.cursor.wrapping_add((!has_answered).into());
        #[cfg(feature = "tls")]
        drop(socket.session.take());
        self.hang_up(index);
    }

    fn abort(&mut self, index: usize) {
        if let Some(Socket { stream: Some(stream), .. }) = self.table.get(index) {
            _ = sockopt::set_socket_linger(&stream.tcp, Some(Duration::ZERO));
        }
        self.close(index);
    }
}
