//! The cryptography that an application can bring for SCRAM.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::Config;
use crate::sync::Arc;

/// The hash function of a SCRAM mechanism.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScramHash {
    /// SHA-256.
    Sha256,
    /// SHA-512.
    Sha512,
}

/// The cryptography that SCRAM needs. The `tls` feature brings its own, and `embedded-tls` has `board::Crypto`.
pub trait Crypto: Send + Sync {
    /// Fills `bytes` from a secure source. False if it cannot.
    fn random(&self, bytes: &mut [u8]) -> bool;

    /// The hash of `data`.
    fn hash(&self, hash: ScramHash, data: &[u8]) -> Vec<u8>;

    /// The HMAC of `data` under `key`.
    fn hmac(&self, hash: ScramHash, key: &[u8], data: &[u8]) -> Vec<u8>;

    /// PBKDF2 with that HMAC, as long as the hash.
    fn pbkdf2(&self, hash: ScramHash, password: &[u8], salt: &[u8], rounds: u32) -> Vec<u8>;
}

impl Config {
    /// Supplies the cryptography for SCRAM, which a build without the `tls` feature lacks.
    #[must_use]
    pub fn crypto(mut self, crypto: impl Crypto + 'static) -> Self {
        self.crypto = Some(Arc::from(Box::new(crypto) as Box<dyn Crypto>));
        self
    }
}
