//! TLS, by rustls or by the system's OpenSSL. Both take their certificates and keys from `stores`.

#[cfg(feature = "sasl")]
mod crypto;
#[cfg(feature = "keystores")]
mod jks;
#[cfg(feature = "openssl")]
mod openssl_backend;
mod pem;
mod resumption;
mod rustls_backend;
mod settings;
mod stores;

use std::boxed::Box;
use std::io::{self, IoSlice};

#[cfg(feature = "sasl")]
pub(super) use self::crypto::Ring;
pub(super) use self::settings::Tls;
use super::stream::{Stream, moved};
use crate::error::{Error, ErrorKind, LinkError, TlsError};

/// One TLS connection over a nonblocking stream.
pub(super) struct Session(Box<dyn Records>);

/// What a back end does for one connection.
trait Records: Send + Sync {
    /// Whether bytes that were accepted have yet to reach the socket.
    fn has_unsent(&self) -> bool;

    /// Encrypts what it has room for. It is called only when nothing is unsent.
    fn encrypt(&mut self, pieces: &[IoSlice<'_>]) -> Result<usize, Error>;

    /// Decrypts what has been received. 0 if that is not enough.
    fn decrypt(&mut self, buffer: &mut [u8]) -> Result<usize, Error>;

    /// Writes what the socket takes.
    fn send(&mut self, stream: &mut Stream) -> Result<(), Error>;

    /// Reads once. False if the socket had nothing.
    fn receive(&mut self, stream: &mut Stream) -> Result<bool, Error>;
}

impl Session {
    pub fn has_unsent(&self) -> bool {
        self.0.has_unsent()
    }

    /// Takes nothing while earlier bytes wait, so that at most one buffer of them ever does.
    pub fn write(&mut self, stream: &mut Stream, pieces: &[IoSlice<'_>]) -> Result<usize, Error> {
        let records = &mut self.0;
        let written = records.send(stream).and_then(|()| match records.has_unsent() {
            true => Ok(0),
            false => records.encrypt(pieces),
        });
        written
            .and_then(|len| records.send(stream).map(|()| len))
            .map_err(|error| self.reason_for(stream, error))
    }

    /// Returns 0 only when both the plaintext and the socket are empty, so nothing is left to sleep on.
    pub fn read(&mut self, stream: &mut Stream, buffer: &mut [u8]) -> Result<usize, Error> {
        loop {
            if let len @ 1.. = self.0.decrypt(buffer)? {
                return Ok(len);
            }
            self.0.send(stream).map_err(|error| self.reason_for(stream, error))?;
            if !self.0.receive(stream)? {
                return Ok(0);
            }
        }
    }

    /// A broker that refuses the client says why before it closes, which a failed write does not show.
    fn reason_for(&mut self, stream: &mut Stream, error: Error) -> Error {
        let said = self.0.receive(stream).and_then(|_| self.0.decrypt(&mut [0])).err();
        let is_tls = |error: &Error| matches!(error.kind(), ErrorKind::Tls(_));
        said.filter(|said| is_tls(said) && !is_tls(&error)).unwrap_or(error)
    }
}

/// What a read of the socket gave, which is 0 if it would block. `has_heard` is whether any TLS has come.
fn received(result: io::Result<usize>, has_heard: bool) -> Result<usize, Error> {
    match moved(result) {
        // A plain listener takes a hello for an absurd length, and hangs up.
        Err(error) if error.kind() == ErrorKind::Link(LinkError::Closed) && !has_heard => {
            Err(TlsError::NotTls.into())
        }
        other => other,
    }
}

/// What a broker's alert means, by its number in RFC 8446. `has_verified` is whether its certificate has passed.
fn alert_kind(alert: u8, has_verified: bool) -> TlsError {
    const HANDSHAKE_FAILURE: u8 = 40;
    const ABOUT_A_CERTIFICATE: [u8; 7] = [42, 43, 44, 45, 46, 48, 116];
    const PROTOCOL_VERSION: u8 = 70;
    const INSUFFICIENT_SECURITY: u8 = 71;
    match alert {
        _ if ABOUT_A_CERTIFICATE.contains(&alert) => TlsError::ClientRefused,
        // TLS 1.2 has no alert of its own for a missing certificate.
        HANDSHAKE_FAILURE if has_verified => TlsError::ClientRefused,
        HANDSHAKE_FAILURE | PROTOCOL_VERSION | INSUFFICIENT_SECURITY => TlsError::NothingInCommon,
        _ => TlsError::Other,
    }
}
