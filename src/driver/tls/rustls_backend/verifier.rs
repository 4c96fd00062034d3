//! rustls's checks of a broker's certificate, less those that the user has turned off.

use std::sync::Arc;
use std::vec::Vec;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme};

/// The length of the public key's DER for 2048 bits of RSA, less a little.
const MIN_RSA_KEY_BYTES: usize = 290;

/// A broker's key that ring cannot verify with.
#[derive(Debug, thiserror::Error)]
pub(super) enum UnusableKey {
    #[error("the RSA key is too short")]
    ShortRsa,
    #[error("the key is P-521")]
    P521,
}

/// With no roots it checks nothing.
#[derive(Debug)]
pub(super) struct Verifier {
    pub roots: Option<RootCertStore>,
    pub checks_host: bool,
    pub algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// With no chain checked a signature proves nothing, and skipping it admits version 1 certificates.
    fn if_checking(
        &self,
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
        verify: impl FnOnce() -> Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.roots.is_none() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        // ring refuses a short key as a bad signature, which would send the user looking for the wrong fault.
        let is_short_rsa = || {
            let is_rsa = signed.scheme.as_str().is_some_and(|name| name.starts_with("RSA"));
            let parsed = ParsedCertificate::try_from(certificate);
            is_rsa && parsed.is_ok_and(|parsed| parsed.subject_public_key_info().len() < MIN_RSA_KEY_BYTES)
        };
        let unusable = |key: UnusableKey| CertificateError::Other(OtherError(Arc::new(key))).into();
        verify().map_err(|error| match signed.scheme {
            SignatureScheme::ECDSA_NISTP521_SHA512 => unusable(UnusableKey::P521),
            _ if is_short_rsa() => unusable(UnusableKey::ShortRsa),
            _ => error,
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.checks_host {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.if_checking(certificate, signed, || {
            verify_tls12_signature(message, certificate, signed, &self.algorithms)
        })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.if_checking(certificate, signed, || {
            verify_tls13_signature(message, certificate, signed, &self.algorithms)
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        // Offered nothing for a P-521 key, Java hangs up with no alert, just as a listener without TLS does. So
        // it is offered, last, and the failure then has a name.
        [self.algorithms.supported_schemes(), std::vec![SignatureScheme::ECDSA_NISTP521_SHA512]].concat()
    }
}
