//! The outer records that a broker may send. embedded-tls would accept a handshake that is not encrypted,
//! and panics at a record with no content, so neither reaches it.

use crate::error::{Error, TlsError};

const CHANGE_CIPHER_SPEC: u8 = 20;
const ALERT: u8 = 21;
const HANDSHAKE: u8 = 22;
const ENCRYPTED: u8 = 23;
/// The inner type, and the tag.
const LEAST_ENCRYPTED_BYTES: usize = 17;

#[derive(Default)]
pub(super) struct Framing {
    header: heapless::Vec<u8, 5>,
    body_left: usize,
    pub has_hello: bool,
}

impl Framing {
    pub fn check(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
        loop {
            let skipped = self.body_left.min(bytes.len());
            self.body_left -= skipped;
            let Some((&byte, rest)) = bytes[skipped..].split_first() else { return Ok(()) };
            bytes = rest;
            self.header.extend([byte]);
            let [kind, _, _, high, low] = self.header[..] else { continue };
            self.header.clear();
            self.body_left = u16::from_be_bytes([high, low]).into();
            match (self.has_hello, kind) {
                (false, HANDSHAKE) => self.has_hello = true,
                (_, ALERT) | (true, CHANGE_CIPHER_SPEC) => {}
                (true, ENCRYPTED) if self.body_left >= LEAST_ENCRYPTED_BYTES => {}
                (false, _) => return Err(TlsError::NotTls.into()),
                (true, _) => return Err(Error::from(TlsError::Other).with_detail("a record is not TLS 1.3")),
            }
        }
    }
}
