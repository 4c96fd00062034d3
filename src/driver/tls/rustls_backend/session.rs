//! One connection, by rustls.

use std::io::{ErrorKind as IoKind, IoSlice, Read, Write};

use rustls::{CertificateError as Certificate, ClientConnection};

use super::verifier::UnusableKey;
use crate::driver::stream::{Stream, link_error, moved};
use crate::driver::tls::{Records, alert_kind, received};
use crate::error::{Error, LinkError, TlsError};

/// The way on for what rustls cannot do.
pub(super) const USE_OPENSSL: &str =
    if cfg!(feature = "openssl") { "ssl.backend=openssl" } else { "pollka's Cargo feature `openssl`" };

pub(super) struct Connection {
    connection: ClientConnection,
    /// Whether anything has come that is TLS.
    has_heard: bool,
}

impl Connection {
    pub fn new(connection: ClientConnection) -> Self {
        Self { connection, has_heard: false }
    }
}

impl Records for Connection {
    fn has_unsent(&self) -> bool {
        self.connection.wants_write()
    }

    fn encrypt(&mut self, pieces: &[IoSlice<'_>]) -> Result<usize, Error> {
        self.connection.writer().write_vectored(pieces).map_err(link_error)
    }

    fn decrypt(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        match self.connection.reader().read(buffer) {
            Ok(len @ 1..) => Ok(len),
            Err(error) if error.kind() == IoKind::WouldBlock => Ok(0),
            Ok(0) | Err(_) => Err(LinkError::Closed.into()),
        }
    }

    fn send(&mut self, stream: &mut Stream) -> Result<(), Error> {
        while self.has_unsent() && moved(self.connection.write_tls(stream))? > 0 {}
        Ok(())
    }

    fn receive(&mut self, stream: &mut Stream) -> Result<bool, Error> {
        if received(self.connection.read_tls(stream), self.has_heard)? == 0 {
            return Ok(false);
        }
        if let Err(error) = self.connection.process_new_packets() {
            return Err(explain(&error, self.has_heard, self.connection.peer_certificates().is_some()));
        }
        self.has_heard = true;
        Ok(true)
    }
}

fn explain(error: &rustls::Error, has_heard: bool, has_verified: bool) -> Error {
    let for_openssl =
        |kind: TlsError, what: &str| Error::from(kind).with_detail(format_args!("{USE_OPENSSL} {what}"));
    let kind = match error {
        rustls::Error::InvalidCertificate(certificate) => match certificate {
            Certificate::UnknownIssuer => return TlsError::UnknownCa.into(),
            // rustls cannot tell these two apart.
            Certificate::BadSignature => {
                let causes =
                    "a CA of that name is trusted, but it has another key, or RSA of under 2048 bits";
                return Error::from(TlsError::UnknownCa).with_detail(causes);
            }
            Certificate::UnsupportedSignatureAlgorithmContext { signature_algorithm_id, .. }
                if is_broken_hash(signature_algorithm_id) =>
            {
                return Error::from(TlsError::WeakCertificate).with_detail("it is signed with SHA-1 or MD5");
            }
            Certificate::UnsupportedSignatureAlgorithmContext { .. }
            | Certificate::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
                return for_openssl(
                    TlsError::Other,
                    "may verify the certificate, whose kind of signature rustls lacks",
                );
            }
            Certificate::NotValidForNameContext { presented, .. } if presented.is_empty() => {
                return for_openssl(TlsError::NoAlternativeName, "goes by the CN");
            }
            Certificate::NotValidForName | Certificate::NotValidForNameContext { .. } => TlsError::WrongHost,
            Certificate::Expired | Certificate::ExpiredContext { .. } => TlsError::Expired,
            Certificate::NotValidYet | Certificate::NotValidYetContext { .. } => TlsError::NotYetValid,
            Certificate::Other(other) if let Some(key) = other.0.downcast_ref() => match key {
                UnusableKey::ShortRsa => return TlsError::WeakCertificate.into(),
                UnusableKey::P521 => return for_openssl(TlsError::NothingInCommon, "verifies its P-521 key"),
            },
            Certificate::Other(other) => match other.0.downcast_ref() {
                Some(webpki::Error::UnsupportedCertVersion) => {
                    return for_openssl(TlsError::OldCertificate, "verifies it as it is");
                }
                Some(webpki::Error::CaUsedAsEndEntity) => {
                    return for_openssl(TlsError::CaAsBroker, "verifies it as it is");
                }
                _ => TlsError::Other,
            },
            _ => TlsError::Other,
        },
        rustls::Error::AlertReceived(alert) => match alert_kind((*alert).into(), has_verified) {
            TlsError::NothingInCommon => {
                return for_openssl(
                    TlsError::NothingInCommon,
                    "also has P-521 keys and older ciphers. DSA is refused",
                );
            }
            kind => kind,
        },
        rustls::Error::InvalidMessage(_) if !has_heard => return TlsError::NotTls.into(),
        _ => TlsError::Other,
    };
    Error::from(kind).with_detail(error)
}

/// Whether an algorithm's identifier starts with the OID of RSA with MD5 or SHA-1, or of ECDSA with SHA-1.
fn is_broken_hash(algorithm: &[u8]) -> bool {
    matches!(
        algorithm,
        [6, 9, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1, 4 | 5, ..]
            | [6, 7, 0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 1, ..]
    )
}
