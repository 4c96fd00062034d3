//! OpenSSL's failures, in pollka's words.

use std::net::IpAddr;
use std::string::{String, ToString};
use std::vec::Vec;

use openssl::error::ErrorStack;
use openssl::nid::Nid;
use openssl::ssl::{ErrorCode, SslRef, SslVerifyMode};
use openssl::x509::{X509Ref, X509VerifyResult};
use openssl_sys as ffi;

use crate::driver::tls::alert_kind;
use crate::error::{Error, LinkError, TlsError};

/// OpenSSL reports an alert as a reason that is this much above its number.
const ALERT_OFFSET: i32 = 1000;
const MAX_NAMES: usize = 8;

/// Its own words for what went wrong, without its codes and source files.
pub(super) fn reasons(stack: &ErrorStack) -> String {
    let mut reasons: Vec<&str> = stack.errors().iter().filter_map(|error| error.reason()).collect();
    reasons.dedup();
    if reasons.is_empty() { "it gives no reason".into() } else { reasons.join(", ") }
}

pub(super) fn explain(error: &openssl::ssl::Error, ssl: &SslRef, has_heard: bool) -> Error {
    if ssl.verify_mode() == SslVerifyMode::PEER && ssl.verify_result() != X509VerifyResult::OK {
        return explain_verdict(ssl);
    }
    let Some(stack) = error.ssl_error().filter(|_| error.code() != ErrorCode::ZERO_RETURN) else {
        return LinkError::Closed.into();
    };
    let alert = stack.errors().iter().find_map(|error| u8::try_from(error.reason_code() - ALERT_OFFSET).ok());
    let kind = match alert {
        Some(alert) => alert_kind(alert, ssl.peer_certificate().is_some()),
        None if !has_heard && ssl.current_cipher().is_none() && reasons(stack).contains("version number") => {
            return TlsError::NotTls.into();
        }
        None => TlsError::Other,
    };
    match kind {
        TlsError::NothingInCommon => {
            Error::from(kind).with_detail("DSA keys and versions before TLS 1.2 are too weak")
        }
        _ => Error::from(kind).with_detail(reasons(stack)),
    }
}

fn explain_verdict(ssl: &SslRef) -> Error {
    let verdict = ssl.verify_result();
    let kind = match verdict.as_raw() {
        // Another CA of the same name shows as a bad signature.
        ffi::X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT
        | ffi::X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY
        | ffi::X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE
        | ffi::X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT
        | ffi::X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN
        | ffi::X509_V_ERR_CERT_SIGNATURE_FAILURE => return TlsError::UnknownCa.into(),
        ffi::X509_V_ERR_HOSTNAME_MISMATCH | ffi::X509_V_ERR_IP_ADDRESS_MISMATCH => {
            let names = ssl.peer_cert_chain().and_then(|chain| chain.get(0)).map(names).unwrap_or_default();
            return Error::from(TlsError::WrongHost).with_detail(format_args!("it lists {names:?}"));
        }
        ffi::X509_V_ERR_CERT_HAS_EXPIRED => return TlsError::Expired.into(),
        ffi::X509_V_ERR_CERT_NOT_YET_VALID => return TlsError::NotYetValid.into(),
        ffi::X509_V_ERR_CERT_REVOKED => return TlsError::Revoked.into(),
        ffi::X509_V_ERR_EE_KEY_TOO_SMALL
        | ffi::X509_V_ERR_CA_KEY_TOO_SMALL
        | ffi::X509_V_ERR_CA_MD_TOO_WEAK => TlsError::WeakCertificate,
        _ => TlsError::Other,
    };
    Error::from(kind).with_detail(verdict.error_string())
}

/// The hosts that a certificate is for.
fn names(certificate: &X509Ref) -> Vec<String> {
    let Some(alternatives) = certificate.subject_alt_names() else {
        let common = certificate.subject_name().entries_by_nid(Nid::COMMONNAME);
        return common
            .map(|name| String::from_utf8_lossy(name.data().as_slice()).into())
            .take(MAX_NAMES)
            .collect();
    };
    let address = |bytes: &[u8]| {
        <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
    };
    let texts = alternatives.iter().filter_map(|name| {
        name.dnsname().map(String::from).or_else(|| Some(address(name.ipaddress()?)?.to_string()))
    });
    texts.take(MAX_NAMES).collect()
}
