//! SCRAM (RFC 5802). Like Kafka, it uses the password's UTF-8 bytes as they are.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::{Exchange, printable};
use crate::config::{Config, Crypto, ScramHash, Secret, invalid};
use crate::error::{Error, ErrorKind, LoginError};
use crate::sync::Arc;

/// Fewer would make the proof easy to crack, and more would stall the loop. Kafka allows up to 16,384.
const ROUNDS: RangeInclusive<u32> = 4096..=65_536;

pub(crate) struct Scram {
    crypto: Arc<dyn Crypto>,
    hash: ScramHash,
    escaped_user: String,
    password: Secret,
    /// The last salt and rounds, and the key that they gave. Every broker of a cluster uses the same.
    salted: Option<(Vec<u8>, u32, Vec<u8>)>,
}

impl Scram {
    pub fn new(config: &Config, hash: ScramHash, user: &str, password: Secret) -> Result<Self, Error> {
        let missing = || {
            invalid("SCRAM needs cryptography: turn on pollka's Cargo feature `tls`, or use Config::crypto")
        };
        let crypto = config.crypto.clone().ok_or_else(missing)?;
        Ok(Self {
            crypto,
            hash,
            escaped_user: user.replace('=', "=3D").replace(',', "=2C"),
            password,
            salted: None,
        })
    }

    pub fn mechanism(&self) -> &'static str {
        match self.hash {
            ScramHash::Sha256 => "SCRAM-SHA-256",
            ScramHash::Sha512 => "SCRAM-SHA-512",
        }
    }

    pub fn introduce(&self) -> Result<(Exchange, Vec<u8>), Error> {
        // 120 bits, the size of the nonce in RFC 7677.
        let mut random = [0; 15];
        if !self.crypto.random(&mut random) {
            return Err(Error::from(ErrorKind::System).with_detail("no random numbers for the login"));
        }
        let nonce = BASE64.encode(random);
        let message = format!("n,,n={},r={nonce}", self.escaped_user);
        Ok((Exchange::Introduced(nonce), message.into_bytes()))
    }

    pub fn prove(&mut self, our_nonce: &str, challenge: &[u8]) -> Result<(Exchange, Vec<u8>), Error> {
        let challenge = str::from_utf8(challenge).map_err(|_| untrusted("its challenge is not text"))?;
        let mut fields = challenge.split(',');
        let mut field = |name| fields.next()?.strip_prefix(name);
        let (Some(nonce), Some(Ok(salt)), Some(Ok(rounds))) =
            (field("r="), field("s=").map(|salt| BASE64.decode(salt)), field("i=").map(str::parse))
        else {
            return Err(untrusted("its challenge is malformed"));
        };
        if nonce.strip_prefix(our_nonce).is_none_or(str::is_empty) {
            return Err(untrusted("its nonce does not extend ours"));
        }
        if !ROUNDS.contains(&rounds) {
            return Err(untrusted(&format!("it asks for {rounds} rounds, outside {ROUNDS:?}")));
        }
        let (crypto, hash) = (&*self.crypto, self.hash);
        self.salted.take_if(|(known_salt, known_rounds, _)| (&*known_salt, *known_rounds) != (&salt, rounds));
        let (.., salted) = self.salted.get_or_insert_with(|| {
            let key = crypto.pbkdf2(hash, self.password.0.as_bytes(), &salt, rounds);
            (salt, rounds, key)
        });
        // "biws" is the first message's "n,,": no channel binding.
        let answer = format!("c=biws,r={nonce}");
        let transcript = format!("n={},r={our_nonce},{challenge},{answer}", self.escaped_user);
        let sign = |key: &[u8]| crypto.hmac(hash, key, transcript.as_bytes());
        let client_key = crypto.hmac(hash, salted, b"Client Key");
        let signature = sign(&crypto.hash(hash, &client_key));
        let proof: Vec<u8> =
            client_key.iter().zip(signature).map(|(key, signature)| key ^ signature).collect();
        let expected = sign(&crypto.hmac(hash, salted, b"Server Key"));
        Ok((Exchange::Proved(expected), format!("{answer},p={}", BASE64.encode(proof)).into_bytes()))
    }
}

/// Checks that the broker knows the password too. A signature is good for one login, so the time
/// that comparing takes gives nothing away.
pub(super) fn verify(expected: &[u8], last: &[u8]) -> Result<(), Error> {
    match last.split(|&byte| byte == b',').next().unwrap_or_default() {
        [b'v', b'=', signature @ ..]
            if BASE64.decode(signature).is_ok_and(|signature| signature == expected) =>
        {
            Ok(())
        }
        [b'e', b'=', reason @ ..] => {
            Err(Error::from(LoginError::WrongPassword).with_detail(printable(reason)))
        }
        _ => Err(untrusted("its signature is wrong")),
    }
}

fn untrusted(why: &str) -> Error {
    Error::from(LoginError::BrokerUnproven).with_detail(why)
}
