//! A microcontroller's [`Network`] for the [core](crate::core) clients: TCP on smoltcp, and TLS 1.3 over any TCP.
//!
//! Each keeps a fixed number of connections, which several clients can share through [`After`].

#[cfg(feature = "embedded-tls")]
mod crypto;
#[cfg(feature = "smoltcp")]
mod tcp;
#[cfg(feature = "embedded-tls")]
mod tls;

#[cfg(feature = "embedded-tls")]
pub use self::crypto::Crypto;
#[cfg(feature = "smoltcp")]
pub use self::tcp::Tcp;
#[cfg(feature = "embedded-tls")]
pub use self::tls::{RecordSize, Tls, Trust};
use crate::address::Address;
use crate::error::{Error, LinkError};
use crate::network::Network;

/// A network for a second client, whose sockets are numbered after the first one's `plan().sockets()`.
pub struct After<'a>(pub usize, pub &'a mut dyn Network);

impl Network for After<'_> {
    fn is_encrypted(&self) -> bool {
        self.1.is_encrypted()
    }

    fn connect(&mut self, socket: usize, address: &Address) -> Result<(), Error> {
        self.1.connect(self.0 + socket, address)
    }

    fn is_writable(&mut self, socket: usize) -> bool {
        self.1.is_writable(self.0 + socket)
    }

    fn write(&mut self, socket: usize, bytes: &[u8]) -> Result<usize, Error> {
        self.1.write(self.0 + socket, bytes)
    }

    fn write_pieces(&mut self, socket: usize, pieces: &[&[u8]]) -> Result<usize, Error> {
        self.1.write_pieces(self.0 + socket, pieces)
    }

    fn read(&mut self, socket: usize, buffer: &mut [u8]) -> Result<usize, Error> {
        self.1.read(self.0 + socket, buffer)
    }

    fn close(&mut self, socket: usize) {
        self.1.close(self.0 + socket);
    }

    fn abort(&mut self, socket: usize) {
        self.1.abort(self.0 + socket);
    }
}

fn all_in_use(what: &str) -> Error {
    Error::from(LinkError::Other)
        .with_detail(format_args!("every {what} is in use: add one, or lower memory.max.brokers"))
}
