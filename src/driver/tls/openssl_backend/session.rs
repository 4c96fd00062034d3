//! One connection, by OpenSSL. It reads and writes buffers, so that a write of its never has to be repeated.

use std::boxed::Box;
use std::io::{self, IoSlice, Read, Write};
use std::ops::Range;
use std::sync::Arc;
use std::vec::Vec;

use openssl::error::ErrorStack;
use openssl::ssl::{ErrorCode, Ssl, SslStream, SslVersion};

use super::failure::explain;
use crate::driver::stream::{Stream, moved};
use crate::driver::tls::resumption::Broker;
use crate::driver::tls::{Records, received};
use crate::error::Error;

/// The most plaintext in a TLS record.
const RECORD_BYTES: usize = 16 << 10;
/// How many records go to the socket in one call.
const RECORDS_AT_ONCE: usize = 4;
const READ_BYTES: usize = 32 << 10;

struct Buffers {
    incoming: Box<[u8]>,
    unread: Range<usize>,
    outgoing: Vec<u8>,
    sent_bytes: usize,
}

impl Read for Buffers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let len = (&self.incoming[self.unread.clone()]).read(buffer)?;
        self.unread.start += len;
        Ok(len)
    }
}

impl Write for Buffers {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.outgoing.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) struct Connection {
    tls: SslStream<Buffers>,
    broker: Arc<Broker>,
    /// Until the handshake has ended, what has been accepted for sending.
    early: Option<Vec<u8>>,
    /// Whether anything has come that is TLS.
    has_heard: bool,
}

impl Connection {
    pub fn new(ssl: Ssl, broker: Arc<Broker>) -> Result<Self, ErrorStack> {
        let incoming = std::vec![0; READ_BYTES].into();
        let tls =
            SslStream::new(ssl, Buffers { incoming, unread: 0..0, outgoing: Vec::new(), sent_bytes: 0 })?;
        Ok(Self { tls, broker, early: Some(Vec::new()), has_heard: false })
    }

    /// Runs a call of OpenSSL's. `None` if it needs more bytes.
    fn attempt<T>(
        &mut self,
        call: impl FnOnce(&mut SslStream<Buffers>) -> Result<T, openssl::ssl::Error>,
    ) -> Result<Option<T>, Error> {
        // Other users of OpenSSL on this thread may have left errors, which would pass for ours.
        ErrorStack::get();
        let had_input = !self.tls.get_ref().unread.is_empty();
        let result = match call(&mut self.tls) {
            Ok(result) => Some(result),
            Err(error) if error.code() == ErrorCode::WANT_READ => None,
            Err(error) => return Err(explain(&error, self.tls.ssl(), self.has_heard)),
        };
        self.has_heard |= had_input;
        Ok(result)
    }

    /// Takes the handshake as far as it goes. True once it has ended.
    fn shake_hands(&mut self) -> Result<bool, Error> {
        if self.early.is_none() {
            return Ok(true);
        }
        if self.attempt(SslStream::do_handshake)?.is_none() {
            return Ok(false);
        }
        let ssl = self.tls.ssl();
        // A session of TLS 1.2 can be used again, and OpenSSL announces it only when it is new.
        if ssl.session_reused()
            && ssl.version2() == Some(SslVersion::TLS1_2)
            && let Some(Ok(session)) = ssl.session().map(|session| session.to_der())
        {
            self.broker.keep_for_openssl(session);
        }
        let early = self.early.take().unwrap_or_default();
        self.seal(&early).map(|()| true)
    }

    fn seal(&mut self, plaintext: &[u8]) -> Result<(), Error> {
        if !plaintext.is_empty() {
            self.attempt(|tls| tls.ssl_write(plaintext))?;
        }
        Ok(())
    }
}

impl Records for Connection {
    fn has_unsent(&self) -> bool {
        !self.tls.get_ref().outgoing.is_empty() || self.early.as_ref().is_some_and(|early| !early.is_empty())
    }

    fn encrypt(&mut self, pieces: &[IoSlice<'_>]) -> Result<usize, Error> {
        // Each call makes a record of its own, so small pieces are gathered first.
        let mut record = heapless::Vec::<u8, RECORD_BYTES>::new();
        let mut pieces = pieces.iter().map(|piece| &**piece);
        let (mut piece, mut taken_bytes): (&[u8], _) = (&[], 0);
        self.shake_hands()?;
        for _ in 0..RECORDS_AT_ONCE {
            record.clear();
            while !record.is_full() {
                if piece.is_empty() {
                    let Some(next) = pieces.next() else { break };
                    piece = next;
                }
                let (head, rest) = piece.split_at(piece.len().min(RECORD_BYTES - record.len()));
                _ = record.extend_from_slice(head);
                piece = rest;
            }
            taken_bytes += record.len();
            match &mut self.early {
                Some(early) => early.extend(&record),
                None => self.seal(&record)?,
            }
        }
        Ok(taken_bytes)
    }

    fn decrypt(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        if !self.shake_hands()? {
            return Ok(0);
        }
        Ok(self.attempt(|tls| tls.ssl_read(buffer))?.unwrap_or(0))
    }

    fn send(&mut self, stream: &mut Stream) -> Result<(), Error> {
        let Buffers { outgoing, sent_bytes, .. } = self.tls.get_mut();
        while *sent_bytes < outgoing.len() {
            match moved(stream.write(&outgoing[*sent_bytes..]))? {
                0 => return Ok(()),
                len => *sent_bytes += len,
            }
        }
        outgoing.clear();
        *sent_bytes = 0;
        Ok(())
    }

    fn receive(&mut self, stream: &mut Stream) -> Result<bool, Error> {
        let Buffers { incoming, unread, .. } = self.tls.get_mut();
        if Range::is_empty(unread) {
            *unread = 0..received(stream.read(incoming), self.has_heard)?;
        }
        Ok(!Range::is_empty(unread))
    }
}
