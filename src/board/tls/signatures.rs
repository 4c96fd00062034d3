//! The signatures that a board can verify.

use embedded_tls::SignatureScheme;
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id};
use sha2::{Digest, Sha256, Sha384};

pub(super) const ADVICE: &str = match cfg!(feature = "embedded-tls-rsa") {
    true => "a board verifies RSA, P-256 and P-384, with SHA-2",
    false => {
        "this build verifies only P-256: for RSA and P-384, turn on pollka's Cargo feature `embedded-tls-rsa`"
    }
};

/// Checks a key, a message and a signature.
type Verify = fn(&[u8], &[u8], &[u8]) -> Option<()>;

/// A kind of key, a kind of signature, and what verifies them.
#[derive(Debug)]
struct Algorithm(AlgorithmIdentifier, AlgorithmIdentifier, Verify);

impl SignatureVerificationAlgorithm for Algorithm {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        self.2(key, message, signature).ok_or(InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.0
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.1
    }
}

macro_rules! ecdsa {
    ($curve:ident, $hash:ty) => {
        |key, message, signature| {
            let key = $curve::ecdsa::VerifyingKey::from_sec1_bytes(key).ok()?;
            key.verify_prehash(
                &<$hash>::digest(message),
                &$curve::ecdsa::Signature::from_der(signature).ok()?,
            )
            .ok()
        }
    };
}

const P256: Algorithm = Algorithm(alg_id::ECDSA_P256, alg_id::ECDSA_SHA256, ecdsa!(p256, Sha256));

pub(super) const ALL: &[&dyn SignatureVerificationAlgorithm] = &[
    &P256,
    &Algorithm(alg_id::ECDSA_P256, alg_id::ECDSA_SHA384, ecdsa!(p256, Sha384)),
    #[cfg(feature = "embedded-tls-rsa")]
    &more::P384,
    #[cfg(feature = "embedded-tls-rsa")]
    &more::P384_SHA256,
    #[cfg(feature = "embedded-tls-rsa")]
    &more::PKCS1[0],
    #[cfg(feature = "embedded-tls-rsa")]
    &more::PKCS1[1],
    #[cfg(feature = "embedded-tls-rsa")]
    &more::PKCS1[2],
    #[cfg(feature = "embedded-tls-rsa")]
    &more::PSS[0],
];

/// TLS 1.3 ties each curve to one hash, and has RSA only with PSS.
pub(super) fn of_handshake(scheme: SignatureScheme) -> Option<&'static dyn SignatureVerificationAlgorithm> {
    Some(match scheme {
        SignatureScheme::EcdsaSecp256r1Sha256 => &P256,
        #[cfg(feature = "embedded-tls-rsa")]
        SignatureScheme::EcdsaSecp384r1Sha384 => &more::P384,
        #[cfg(feature = "embedded-tls-rsa")]
        SignatureScheme::RsaPssRsaeSha256 => &more::PSS[0],
        #[cfg(feature = "embedded-tls-rsa")]
        SignatureScheme::RsaPssRsaeSha384 => &more::PSS[1],
        #[cfg(feature = "embedded-tls-rsa")]
        SignatureScheme::RsaPssRsaeSha512 => &more::PSS[2],
        _ => return None,
    })
}

#[cfg(feature = "embedded-tls-rsa")]
mod more {
    use rsa::pkcs1::DecodeRsaPublicKey;
    use rsa::traits::{PublicKeyParts, SignatureScheme};
    use rsa::{Pkcs1v15Sign, Pss, RsaPublicKey};
    use sha2::Sha512;

    use super::{Algorithm, Digest, PrehashVerifier, Sha256, Sha384, alg_id};

    const LEAST_KEY_BYTES: usize = 2048 / 8;

    fn verify_rsa(key: &[u8], scheme: impl SignatureScheme, hash: &[u8], signature: &[u8]) -> Option<()> {
        let key = RsaPublicKey::from_pkcs1_der(key).ok().filter(|key| key.size() >= LEAST_KEY_BYTES)?;
        key.verify(scheme, hash, signature).ok()
    }

    macro_rules! rsa {
        ($id:ident, $scheme:ident, $hash:ty) => {
            Algorithm(alg_id::RSA_ENCRYPTION, alg_id::$id, |key, message, signature| {
                verify_rsa(key, $scheme::new::<$hash>(), &<$hash>::digest(message), signature)
            })
        };
    }

    pub(super) const P384: Algorithm =
        Algorithm(alg_id::ECDSA_P384, alg_id::ECDSA_SHA384, ecdsa!(p384, Sha384));
    pub(super) const P384_SHA256: Algorithm =
        Algorithm(alg_id::ECDSA_P384, alg_id::ECDSA_SHA256, ecdsa!(p384, Sha256));
    pub(super) const PKCS1: [Algorithm; 3] = [
        rsa!(RSA_PKCS1_SHA256, Pkcs1v15Sign, Sha256),
        rsa!(RSA_PKCS1_SHA384, Pkcs1v15Sign, Sha384),
        rsa!(RSA_PKCS1_SHA512, Pkcs1v15Sign, Sha512),
    ];
    pub(super) const PSS: [Algorithm; 3] = [
        rsa!(RSA_PSS_SHA256, Pss, Sha256),
        rsa!(RSA_PSS_SHA384, Pss, Sha384),
        rsa!(RSA_PSS_SHA512, Pss, Sha512),
    ];
}
