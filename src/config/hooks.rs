//! An application's own way to open sockets, and to judge certificates.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use super::Config;
use crate::address::Address;

/// Opens and closes the sockets to brokers, and sees what they carry. `poll` calls it inline.
pub trait SocketHooks: Send + Sync {
    /// Returns a nonblocking socket that is connected to `to`, or has begun to connect.
    fn open(&self, broker: &Address, to: SocketAddr) -> io::Result<TcpStream>;

    /// Takes back every socket that `open` has returned.
    fn close(&self, socket: TcpStream) {
        drop(socket);
    }

    /// Sees the next bytes that are sent, before TLS, with any password among them. An error ends the connection.
    fn sent(&self, _socket: BorrowedFd<'_>, _bytes: &[u8]) -> io::Result<()> {
        Ok(())
    }

    /// The same for those that are received.
    fn received(&self, _socket: BorrowedFd<'_>, _bytes: &[u8]) -> io::Result<()> {
        Ok(())
    }
}

/// One certificate of a broker's chain, as OpenSSL has judged it.
#[cfg(feature = "openssl")]
#[derive(Debug)]
#[non_exhaustive]
pub struct CertificateCheck<'a> {
    /// The broker.
    pub broker: &'a Address,
    /// The certificate.
    pub der: &'a [u8],
    /// How far up the chain it is. The broker's own is 0.
    pub depth: u32,
    /// OpenSSL's `X509_V_ERR_` number for what is wrong with it, or 0.
    pub error: i32,
}

#[cfg(feature = "openssl")]
pub(crate) type Judge = dyn Fn(&CertificateCheck<'_>) -> bool + Send + Sync;

impl Config {
    /// Has `hooks` open the sockets to brokers, for instance to bind them to an interface.
    #[must_use]
    pub fn socket_hooks(mut self, hooks: Arc<dyn SocketHooks>) -> Self {
        self.socket_hooks = Some(hooks);
        self
    }

    /// Has `accepts` decide on each certificate of a broker's chain, **in place of** OpenSSL's verdict. To add a
    /// check of its own, it must also refuse one that has an `error`. No session is resumed, so it sees every
    /// connection.
    #[cfg(feature = "openssl")]
    #[must_use]
    pub fn judge_certificates(
        mut self,
        accepts: impl Fn(&CertificateCheck<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.judge = Some(Arc::new(accepts));
        self
    }
}
