//! Java's own keystore format.
//!
//! The one library for it aborts on a damaged count, and cannot read a trust store without its password, which
//! is how MSK's instructions give one.

use std::vec::Vec;

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};

use super::pem::WRONG_PASSWORD;
use super::stores::{DAMAGED, Key, Store, WRONG_STORE_PASSWORD};

pub(super) const MAGIC: &[u8] = &[0xfe, 0xed, 0xfe, 0xed];
const KEY_ENTRY: u32 = 1;
const TRUSTED_ENTRY: u32 = 2;
/// What Java mixes into the checksum of a store.
const CHECKSUM_SALT: &[u8] = b"Mighty Aphrodite";

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8], &'static str> {
        self.0.split_off(..len).ok_or(DAMAGED)
    }

    /// A big-endian number of `width` bytes.
    fn number(&mut self, width: usize) -> Result<u32, &'static str> {
        Ok(self.take(width)?.iter().fold(0, |number, &byte| number << 8 | u32::from(byte)))
    }

    fn sized(&mut self, width: usize) -> Result<&'a [u8], &'static str> {
        let len = self.number(width)?;
        self.take(len as usize)
    }

    fn certificate(&mut self, version: u32) -> Result<CertificateDer<'static>, &'static str> {
        if version == 2 {
            // The name of its type.
            self.sized(2)?;
        }
        Ok(self.sized(4)?.to_vec().into())
    }

    /// The content of the next DER value.
    fn der(&mut self) -> Result<Self, &'static str> {
        self.take(1)?;
        match self.number(1)? {
            len @ ..=0x80 => self.take(len as usize).map(Self),
            width @ 0x81..=0x84 => self.sized(width as usize & 0x7f).map(Self),
            _ => Err(DAMAGED),
        }
    }
}

/// Without `password` the store is read unchecked, as in Java. Without `key_password` its keys are left out.
pub(super) fn read(
    bytes: &[u8],
    password: Option<&str>,
    key_password: Option<&str>,
) -> Result<Store, &'static str> {
    let (content, checksum) = bytes.split_last_chunk::<SHA1_OUTPUT_LEN>().ok_or(DAMAGED)?;
    if password.is_some_and(|password| sha1(password, &[CHECKSUM_SALT, content]) != checksum) {
        return Err(WRONG_STORE_PASSWORD);
    }
    let (mut reader, mut store) = (Reader(content), Store::default());
    reader.take(MAGIC.len())?;
    let version = reader.number(4)?;
    for _ in 0..reader.number(4)? {
        let kind = reader.number(4)?;
        // Its alias, and when it was made.
        reader.sized(2)?;
        reader.take(8)?;
        match kind {
            TRUSTED_ENTRY => store.trusted.push(reader.certificate(version)?),
            KEY_ENTRY => {
                let protected = reader.sized(4)?;
                let count = reader.number(4)?;
                let chain = (0..count).map(|_| reader.certificate(version)).collect::<Result<Vec<_>, _>>()?;
                // Java trusts a key's own certificate too.
                store.trusted.extend(chain.first().cloned());
                if let Some(password) = key_password {
                    store.keys.push((recover(protected, password)?, chain));
                }
            }
            _ => return Err(DAMAGED),
        }
    }
    Ok(store)
}

/// Undoes Sun's key protection: a salt, the key XORed with a chain of hashes, and a hash of the key.
fn recover(protected: &[u8], password: &str) -> Result<Key, &'static str> {
    let mut fields = Reader(protected).der()?;
    // The algorithm, of which a JKS has only the one.
    fields.der()?;
    let (salt, rest) = fields.der()?.0.split_at_checked(SHA1_OUTPUT_LEN).ok_or(DAMAGED)?;
    let (hidden, checksum) = rest.split_last_chunk::<SHA1_OUTPUT_LEN>().ok_or(DAMAGED)?;
    let (mut key, mut mask) = (Vec::new(), salt.to_vec());
    for block in hidden.chunks(SHA1_OUTPUT_LEN) {
        mask = sha1(password, &[&mask]);
        key.extend(block.iter().zip(&mask).map(|(byte, mask)| byte ^ mask));
    }
    if sha1(password, &[&key]) != checksum {
        return Err(WRONG_PASSWORD);
    }
    Ok(Key::Der(PrivatePkcs8KeyDer::from(key).into()))
}

/// Of the password as Java holds it, and then `pieces`.
fn sha1(password: &str, pieces: &[&[u8]]) -> Vec<u8> {
    let mut context = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    password.encode_utf16().for_each(|unit| context.update(&unit.to_be_bytes()));
    pieces.iter().for_each(|piece| context.update(piece));
    context.finish().as_ref().into()
}
