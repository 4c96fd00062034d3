//! Where a session meets its socket and its client.

use core::cell::RefCell;
use core::convert::Infallible;
use core::future::poll_fn;
use core::task::Poll;

use super::framing::Framing;
use crate::address::Address;
use crate::error::{Error, ErrorKind, LinkError, TlsError};
use crate::network::Network;

pub(super) const QUEUE_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Queue {
    bytes: heapless::Vec<u8, QUEUE_BYTES>,
    /// What has come and gone, which shows whether a session is getting anywhere.
    moved_bytes: usize,
}

impl Queue {
    pub fn room(&self) -> usize {
        QUEUE_BYTES - self.bytes.len()
    }

    pub fn put(&mut self, bytes: &[u8]) -> usize {
        let len = self.room().min(bytes.len());
        _ = self.bytes.extend_from_slice(&bytes[..len]);
        self.moved_bytes = self.moved_bytes.wrapping_add(len);
        len
    }

    pub fn take(&mut self, buffer: &mut [u8]) -> usize {
        let len = self.bytes.len().min(buffer.len());
        buffer[..len].copy_from_slice(&self.bytes[..len]);
        self.discard(len);
        len
    }

    fn discard(&mut self, len: usize) {
        self.bytes.drain(..len);
        self.moved_bytes = self.moved_bytes.wrapping_add(len);
    }
}

#[derive(Default)]
pub(super) struct Pipe {
    /// Setting it starts a connection, and clearing it ends one.
    pub broker: Option<Address>,
    pub unix_ms: i64,
    /// The broker has proved itself.
    pub is_open: bool,
    /// The client has written all that it has for now.
    pub wants_flush: bool,
    pub failure: Option<Error>,
    pub from_client: Queue,
    pub to_client: Queue,
    from_broker: Queue,
    to_broker: Queue,
    framing: Framing,
}

impl Pipe {
    pub fn reset(&mut self) {
        *self = Self { unix_ms: self.unix_ms, ..Self::default() };
    }

    pub fn check(&self) -> Result<(), Error> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub fn moved_bytes(&self) -> [usize; 4] {
        [&self.from_client, &self.to_client, &self.from_broker, &self.to_broker]
            .map(|queue| queue.moved_bytes)
    }

    pub fn exchange(&mut self, tcp: &mut dyn Network, socket: usize) {
        if self.failure.is_none() {
            self.failure = self.try_exchange(tcp, socket).err().map(|error| {
                // A plain listener takes the first bytes for a length that is too large, and hangs up.
                let is_plain = !self.framing.has_hello && error.kind() == ErrorKind::Link(LinkError::Closed);
                if is_plain { TlsError::NotTls.into() } else { error }
            });
        }
    }

    fn try_exchange(&mut self, tcp: &mut dyn Network, socket: usize) -> Result<(), Error> {
        // What has arrived is used up first, since it may say why the connection ends.
        if self.from_broker.bytes.is_empty() {
            let mut piece = [0; QUEUE_BYTES];
            let len = tcp.read(socket, &mut piece)?;
            self.framing.check(&piece[..len])?;
            self.from_broker.put(&piece[..len]);
        }
        if !self.to_broker.bytes.is_empty() {
            let len = tcp.write(socket, &self.to_broker.bytes)?;
            self.to_broker.discard(len);
        }
        Ok(())
    }
}

/// A session's end of the pipe. To embedded-tls it is the socket.
#[derive(Clone, Copy)]
pub(super) struct End<'a>(pub &'a RefCell<Pipe>);

impl End<'_> {
    /// Waits until `attempt` has a result.
    pub fn until<T>(self, mut attempt: impl FnMut(&mut Pipe) -> Option<T>) -> impl Future<Output = T> {
        poll_fn(move |_| attempt(&mut self.0.borrow_mut()).map_or(Poll::Pending, Poll::Ready))
    }
}

impl embedded_io_async::ErrorType for End<'_> {
    type Error = Infallible;
}

impl embedded_io_async::Read for End<'_> {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Infallible> {
        Ok(self.until(|pipe| Some(pipe.from_broker.take(buffer)).filter(|&len| len > 0)).await)
    }
}

impl embedded_io_async::Write for End<'_> {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, Infallible> {
        Ok(self.until(|pipe| Some(pipe.to_broker.put(bytes)).filter(|&len| len > 0)).await)
    }

    async fn flush(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
