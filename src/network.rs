//! What the core asks of its host's network.

use core::task::Waker;

use crate::address::Address;
use crate::error::Error;
use crate::time::Instant;

pub(crate) const MAX_PIECES: usize = 32;

/// Nonblocking byte streams to brokers. No method may block.
///
/// The core numbers its sockets from 0 up to the plan's `sockets`. After an error it calls
/// [`close`](Self::close). The host calls `drive` again when a socket becomes readable or writable.
pub trait Network {
    /// Whether these streams are TLS. If `security.protocol` asks for it and they are not, nothing is sent.
    fn is_encrypted(&self) -> bool {
        false
    }

    /// What has the host call `drive` again, for a login that waits. Without one, the core sets a timer.
    fn waker(&self) -> Option<&Waker> {
        None
    }

    /// Starts to look up `address` and connect to it. Failure may also be reported by a later call.
    fn connect(&mut self, socket: usize, address: &Address) -> Result<(), Error>;

    /// Whether [`write`](Self::write) is worth trying. This saves gathering bytes for a full socket.
    fn is_writable(&mut self, socket: usize) -> bool;

    /// Takes as many of `bytes` as fit: 0 when still connecting or full.
    fn write(&mut self, socket: usize, bytes: &[u8]) -> Result<usize, Error>;

    /// The same for up to 32 pieces in a row, none empty. A host that can send them in one call saves some.
    fn write_pieces(&mut self, socket: usize, pieces: &[&[u8]]) -> Result<usize, Error> {
        pieces.first().map_or(Ok(0), |first| self.write(socket, first))
    }

    /// Fills `buffer` with what has arrived: 0 when nothing has. The end of the stream is
    /// [`LinkError::Closed`](crate::LinkError::Closed).
    fn read(&mut self, socket: usize, buffer: &mut [u8]) -> Result<usize, Error>;

    /// Ends the connection.
    fn close(&mut self, socket: usize);

    /// Ends the connection and drops whatever it has not sent, as a TCP reset does.
    fn abort(&mut self, socket: usize) {
        self.close(socket);
    }
}

/// The outside world during one turn of the loop.
pub(crate) struct Io<'a> {
    pub network: &'a mut dyn Network,
    pub now: Instant,
}
