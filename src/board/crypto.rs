//! SCRAM's cryptography, from the libraries that a board's TLS brings anyway.

use alloc::vec::Vec;

use hmac::digest::{FixedOutput, KeyInit};
use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256, Sha512};

use crate::config::{self, ScramHash};

/// What [`Config::crypto`](crate::Config::crypto) takes on a board. The function fills its argument from a
/// secure source, such as the chip's random number generator.
#[derive(Debug, Clone, Copy)]
pub struct Crypto(pub fn(&mut [u8]));

fn sign<M: Mac + KeyInit>(key: &[u8], data: &[u8]) -> Vec<u8> {
    let mac = <M as Mac>::new_from_slice(key).ok();
    mac.map(|mac| mac.chain_update(data).finalize().into_bytes().to_vec()).unwrap_or_default()
}

fn derive<M: KeyInit + FixedOutput + Clone + Sync>(password: &[u8], salt: &[u8], rounds: u32) -> Vec<u8> {
    let mut key = alloc::vec![0; M::output_size()];
    // HMAC takes a key of any length.
    _ = pbkdf2::pbkdf2::<M>(password, salt, rounds, &mut key);
    key
}

impl config::Crypto for Crypto {
    fn random(&self, bytes: &mut [u8]) -> bool {
        self.0(bytes);
        true
    }

    fn hash(&self, hash: ScramHash, data: &[u8]) -> Vec<u8> {
        match hash {
            ScramHash::Sha256 => Sha256::digest(data).to_vec(),
            ScramHash::Sha512 => Sha512::digest(data).to_vec(),
        }
    }

    fn hmac(&self, hash: ScramHash, key: &[u8], data: &[u8]) -> Vec<u8> {
        match hash {
            ScramHash::Sha256 => sign::<Hmac<Sha256>>(key, data),
            ScramHash::Sha512 => sign::<Hmac<Sha512>>(key, data),
        }
    }

    fn pbkdf2(&self, hash: ScramHash, password: &[u8], salt: &[u8], rounds: u32) -> Vec<u8> {
        match hash {
            ScramHash::Sha256 => derive::<Hmac<Sha256>>(password, salt, rounds),
            ScramHash::Sha512 => derive::<Hmac<Sha512>>(password, salt, rounds),
        }
    }
}
