//! SCRAM's cryptography, from the library that TLS brings anyway.

use std::num::NonZeroU32;
use std::vec::Vec;

use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, hmac, pbkdf2};

use crate::config::{Crypto, ScramHash};

pub(in crate::driver) struct Ring;

fn algorithms(hash: ScramHash) -> (hmac::Algorithm, pbkdf2::Algorithm) {
    match hash {
        ScramHash::Sha256 => (hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256),
        ScramHash::Sha512 => (hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512),
    }
}

impl Crypto for Ring {
    fn random(&self, bytes: &mut [u8]) -> bool {
        SystemRandom::new().fill(bytes).is_ok()
    }

    fn hash(&self, hash: ScramHash, data: &[u8]) -> Vec<u8> {
        digest::digest(algorithms(hash).0.digest_algorithm(), data).as_ref().into()
    }

    fn hmac(&self, hash: ScramHash, key: &[u8], data: &[u8]) -> Vec<u8> {
        hmac::sign(&hmac::Key::new(algorithms(hash).0, key), data).as_ref().into()
    }

    fn pbkdf2(&self, hash: ScramHash, password: &[u8], salt: &[u8], rounds: u32) -> Vec<u8> {
        let (hmac, pbkdf2) = algorithms(hash);
        let mut key = std::vec![0; hmac.digest_algorithm().output_len()];
        pbkdf2::derive(pbkdf2, NonZeroU32::new(rounds).unwrap_or(NonZeroU32::MIN), salt, password, &mut key);
        key
    }
}
