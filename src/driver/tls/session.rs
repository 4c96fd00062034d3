//! One TLS connection over a nonblocking stream.

use std::boxed::Box;
use std::io::{self, ErrorKind as IoKind, IoSlice, Read, Write};
use std::string::ToString;

use rustls::{AlertDescription as Alert, CertificateError as Certificate, ClientConnection};

use crate::driver::stream::{Stream, link_error};
use crate::error::{Error, ErrorKind, LinkError, TlsError};

pub(in crate::driver) struct Session {
    connection: Box<ClientConnection>,
    /// Whether anything has come that is TLS.
    has_heard: bool,
}

impl Session {
    pub(super) fn new(connection: ClientConnection) -> Self {
        Self { connection: Box::new(connection), has_heard: false }
    }

    /// Whether bytes that were accepted have yet to reach the socket.
    pub fn has_unsent(&self) -> bool {
        self.connection.wants_write()
    }

    /// Takes nothing while earlier bytes wait, so that at most one buffer of them ever does.
    pub fn write(&mut self, stream: &mut Stream, pieces: &[IoSlice<'_>]) -> Result<usize, Error> {
        let written = self.send(stream).and_then(|()| match self.has_unsent() {
            true => Ok(0),
            false => self.connection.writer().write_vectored(pieces).map_err(link_error),
        });
        written.and_then(|len| self.send(stream).map(|()| len)).map_err(|error| {
            // A broker that refuses the client says why before it closes.
            self.receive(stream)
                .err()
                .filter(|said| matches!(said.kind(), ErrorKind::Tls(_)))
                .unwrap_or(error)
        })
    }

    /// Returns 0 only when both the plaintext and the socket are empty, so nothing is left to sleep on.
    pub fn read(&mut self, stream: &mut Stream, buffer: &mut [u8]) -> Result<usize, Error> {
        loop {
            match self.connection.reader().read(buffer) {
                Ok(len @ 1..) => return Ok(len),
                Err(error) if error.kind() == IoKind::WouldBlock => {}
                Ok(0) | Err(_) => return Err(LinkError::Closed.into()),
            }
            let has_more = self.receive(stream)?;
            self.send(stream)?;
            if !has_more {
                return Ok(0);
            }
        }
    }

    fn send(&mut self, stream: &mut Stream) -> Result<(), Error> {
        while self.has_unsent() && settle(self.connection.write_tls(stream))?.is_some() {}
        Ok(())
    }

    /// Reads and decrypts once. False if the socket had nothing.
    fn receive(&mut self, stream: &mut Stream) -> Result<bool, Error> {
        let received = match settle(self.connection.read_tls(stream)) {
            Ok(None) => return Ok(false),
            Ok(Some(0)) => Err(LinkError::Closed.into()),
            other => other,
        };
        // A plain listener takes a hello for an absurd length, and hangs up.
        received.map_err(|error| match error.kind() {
            ErrorKind::Link(LinkError::Closed) if !self.has_heard => TlsError::NotTls.into(),
            _ => error,
        })?;
        self.connection.process_new_packets().map_err(|error| explain(&error, self.has_heard))?;
        self.has_heard = true;
        Ok(true)
    }
}

fn settle(result: io::Result<usize>) -> Result<Option<usize>, Error> {
    match result {
        Err(error) if error.kind() == IoKind::WouldBlock => Ok(None),
        result => result.map(Some).map_err(link_error),
    }
}

fn explain(error: &rustls::Error, has_heard: bool) -> Error {
    let kind = match error {
        rustls::Error::InvalidCertificate(certificate) => match certificate {
            // Another CA of the same name shows as a bad signature.
            Certificate::UnknownIssuer | Certificate::BadSignature => return TlsError::UnknownCa.into(),
            Certificate::NotValidForNameContext { presented, .. } if presented.is_empty() => {
                return TlsError::NoAlternativeName.into();
            }
            Certificate::NotValidForName | Certificate::NotValidForNameContext { .. } => TlsError::WrongHost,
            Certificate::Expired | Certificate::ExpiredContext { .. } => TlsError::Expired,
            Certificate::NotValidYet | Certificate::NotValidYetContext { .. } => TlsError::NotYetValid,
            Certificate::Other(other) => match other.0.downcast_ref() {
                Some(webpki::Error::UnsupportedCertVersion) => return TlsError::OldCertificate.into(),
                Some(webpki::Error::CaUsedAsEndEntity) => return TlsError::CaAsBroker.into(),
                _ => TlsError::Other,
            },
            _ => TlsError::Other,
        },
        rustls::Error::AlertReceived(
            Alert::BadCertificate
            | Alert::CertificateRequired
            | Alert::CertificateUnknown
            | Alert::CertificateExpired
            | Alert::CertificateRevoked
            | Alert::UnsupportedCertificate
            | Alert::UnknownCA,
        ) => TlsError::ClientRefused,
        rustls::Error::InvalidMessage(_) if !has_heard => return TlsError::NotTls.into(),
        _ => TlsError::Other,
    };
    Error::from(kind).with_detail(error.to_string())
}
