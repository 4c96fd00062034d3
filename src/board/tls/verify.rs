//! Judging a broker's certificate, on a board that may have no clock.

use alloc::vec::Vec;
use core::time::Duration;

use embedded_tls::{Aes128GcmSha256, CertificateEntryRef, CertificateRef, CertificateVerifyRef, TlsVerifier};
use pki_types::{CertificateDer, ServerName, UnixTime};
use sha2::{Digest, Sha256};
use webpki::{EndEntityCert, KeyUsage, anchor_from_trusted_cert};

use super::pipe::End;
use super::signatures;
use crate::config::invalid;
use crate::error::{Error, TlsError};

/// What comes before the handshake's hash in the message that a server signs (RFC 8446, 4.4.3).
const SIGNED_PREFIX: [&[u8]; 2] = [&[b' '; 64], b"TLS 1.3, server CertificateVerify\0"];

/// Whom a board believes, and what it knows of the date.
#[derive(Debug, Clone, Copy)]
pub struct Trust {
    /// The certificates of the CAs, each in DER.
    pub authorities: &'static [&'static [u8]],
    /// A time that is known to have passed, such as that of the firmware's build, in seconds since 1970.
    ///
    /// A clock that reads less has not been set. A certificate is then refused if it had expired by this
    /// time, and is taken to have begun.
    pub earliest_unix_s: u64,
}

impl Trust {
    pub(super) fn anchors_are_valid(self) -> Result<(), Error> {
        let is_valid = |der: &&[u8]| anchor_from_trusted_cert(&CertificateDer::from(*der)).is_ok();
        if self.authorities.is_empty() || !self.authorities.iter().all(is_valid) {
            return Err(invalid(
                "Trust needs CAs' certificates in DER: convert PEM with `openssl x509 -outform der`",
            ));
        }
        Ok(())
    }
}

enum Stage {
    Begun,
    /// The broker's certificate, and the hash of the handshake that it must sign.
    Certified(Vec<u8>, [u8; 32]),
    Satisfied,
    Refused(Error),
}

pub(super) struct Verifier<'a> {
    trust: Trust,
    host: &'a str,
    end: End<'a>,
    stage: Stage,
}

impl<'a> Verifier<'a> {
    pub fn new(trust: Trust, host: &'a str, end: End<'a>) -> Self {
        Self { trust, host, end, stage: Stage::Begun }
    }

    /// The host, unless it is an address, which RFC 6066 does not let a client name.
    pub fn dns_name(&self) -> Option<&'a str> {
        matches!(ServerName::try_from(self.host), Ok(ServerName::DnsName(_)))
            .then(|| self.host.trim_end_matches('.'))
    }

    pub fn is_satisfied(&self) -> bool {
        matches!(self.stage, Stage::Satisfied)
    }

    pub fn refusal(&self) -> Option<Error> {
        if let Stage::Refused(error) = &self.stage { Some(error.clone()) } else { None }
    }

    fn check_chain(&self, chain: &[CertificateDer<'_>]) -> Result<(), webpki::Error> {
        let (own, intermediates) = chain.split_first().ok_or(webpki::Error::BadDer)?;
        let own = EndEntityCert::try_from(own)?;
        let authorities: Vec<CertificateDer<'_>> =
            self.trust.authorities.iter().map(|&der| der.into()).collect();
        let anchors: Vec<_> = authorities.iter().flat_map(anchor_from_trusted_cert).collect();
        let clock_s = (self.end.0.borrow().unix_ms / 1000).max(0) as u64;
        let is_set = clock_s >= self.trust.earliest_unix_s.max(1);
        let mut time =
            UnixTime::since_unix_epoch(Duration::from_secs(clock_s.max(self.trust.earliest_unix_s)));
        // With no clock the time moves up to each certificate's start, so all must have been valid at once.
        while let Err(error) = own.verify_for_usage(
            signatures::ALL,
            &anchors,
            intermediates,
            time,
            KeyUsage::server_auth(),
            None,
            None,
        ) {
            match error {
                webpki::Error::CertNotValidYet { not_before, .. } if !is_set && not_before > time => {
                    time = not_before
                }
                error => return Err(error),
            }
        }
        let name = ServerName::try_from(self.host).map_err(|_| webpki::Error::MalformedDnsIdentifier)?;
        own.verify_is_valid_for_subject_name(&name)
    }

    fn go_on(&mut self, next: Result<Stage, webpki::Error>) -> Result<(), embedded_tls::TlsError> {
        let outcome = next.as_ref().map(drop).map_err(|_| embedded_tls::TlsError::InvalidCertificate);
        self.stage = next.unwrap_or_else(|error| Stage::Refused(explain(&error)));
        outcome
    }
}

impl TlsVerifier<Aes128GcmSha256> for Verifier<'_> {
    /// The host is checked whether or not it is sent.
    fn set_hostname_verification(&mut self, _: &str) -> Result<(), embedded_tls::TlsError> {
        Ok(())
    }

    fn verify_certificate(
        &mut self,
        transcript: &Sha256,
        sent: CertificateRef<'_>,
    ) -> Result<(), embedded_tls::TlsError> {
        let der = |entry| {
            let &(CertificateEntryRef::X509(der) | CertificateEntryRef::RawPublicKey(der)) = entry;
            CertificateDer::from(der)
        };
        let chain: Vec<CertificateDer<'_>> = sent.entries.iter().map(der).collect();
        let checked = self.check_chain(&chain);
        self.go_on(
            checked.map(|()| Stage::Certified(chain[0].to_vec(), transcript.clone().finalize().into())),
        )
    }

    fn verify_signature(&mut self, signed: CertificateVerifyRef<'_>) -> Result<(), embedded_tls::TlsError> {
        let Stage::Certified(der, hash) = &self.stage else {
            return Err(embedded_tls::TlsError::InvalidHandshake);
        };
        let Some(algorithm) = signatures::of_handshake(signed.signature_scheme) else {
            self.stage = Stage::Refused(unsupported());
            return Err(embedded_tls::TlsError::InvalidSignatureScheme);
        };
        let (der, message) =
            (CertificateDer::from(&der[..]), [SIGNED_PREFIX[0], SIGNED_PREFIX[1], hash].concat());
        let checked = EndEntityCert::try_from(&der)
            .and_then(|own| own.verify_signature(algorithm, &message, signed.signature));
        self.go_on(checked.map(|()| Stage::Satisfied))
    }
}

fn unsupported() -> Error {
    Error::from(TlsError::NothingInCommon).with_detail(signatures::ADVICE)
}

fn explain(error: &webpki::Error) -> Error {
    use webpki::Error as Why;

    let other = |detail: &str| Error::from(TlsError::Other).with_detail(detail);
    match error {
        Why::UnknownIssuer => Error::from(TlsError::UnknownCa).with_detail("on a board, it goes in Trust"),
        Why::CertNotValidForName(_) => TlsError::WrongHost.into(),
        Why::CertExpired { .. } => TlsError::Expired.into(),
        Why::CertNotValidYet { .. } => TlsError::NotYetValid.into(),
        Why::UnsupportedCertVersion => TlsError::OldCertificate.into(),
        Why::CaUsedAsEndEntity => TlsError::CaAsBroker.into(),
        Why::UnsupportedSignatureAlgorithmContext(_)
        | Why::UnsupportedSignatureAlgorithmForPublicKeyContext(_) => unsupported(),
        Why::InvalidSignatureForPublicKey => {
            other("a signature is wrong, or is by an RSA key outside 2048 to 4096 bits")
        }
        Why::EndEntityUsedAsCa => other("the broker's certificate is signed by one that is no CA's"),
        _ => other("the broker's certificate is malformed, or is not for a server"),
    }
}
