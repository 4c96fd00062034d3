//! From the `ssl.*` settings to a rustls configuration.

mod session;
mod verifier;

use std::boxed::Box;
use std::fmt;
use std::sync::Arc;
use std::vec::Vec;

use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ClientConnection, RootCertStore};

use self::session::{Connection, USE_OPENSSL};
use self::verifier::Verifier;
use super::Session;
use super::settings::Versions;
use super::stores::{self, Identity, Key};
use crate::config::{HostCheck, Settings, invalid};
use crate::error::{Error, TlsError};

pub(super) fn build(settings: &Settings, versions: Versions) -> Result<Arc<ClientConfig>, Error> {
    for (name, value) in [
        ("ssl.crl.location", &settings.crl_file),
        ("ssl.cipher.suites", &settings.cipher_suites),
        ("ssl.curves.list", &settings.curves),
        ("ssl.sigalgs.list", &settings.signature_algorithms),
        ("ssl.providers", &settings.openssl_providers),
    ] {
        if value.is_some() {
            return Err(invalid(format_args!("{name} needs {USE_OPENSSL}")));
        }
    }
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, and is small and easy to cross-compile"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = Verifier {
        roots: settings.verify_certificates().then(|| roots(settings)).transpose()?,
        checks_host: settings.host_check() == HostCheck::Https,
        algorithms: provider.signature_verification_algorithms,
    };
    let key = stores::identity(settings)?.map(|identity| certified(identity, &provider)).transpose()?;
    let offered: Vec<_> = [versions.has_13.then_some(&TLS13), versions.has_12.then_some(&TLS12)]
        .into_iter()
        .flatten()
        .collect();
    let builder =
        ClientConfig::builder_with_provider(provider).with_protocol_versions(&offered).map_err(invalid)?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match key {
        Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    };
    // Each connection is given its broker's own store.
    config.resumption = Resumption::disabled();
    Ok(Arc::new(config))
}

pub(super) fn start(config: Arc<ClientConfig>, host: &str) -> Result<Session, Error> {
    let failed = |error: &dyn fmt::Display| Error::from(TlsError::Other).with_detail(error);
    let name = ServerName::try_from(host).map_err(|error| failed(&error))?.to_owned();
    let connection = ClientConnection::new(config, name).map_err(|error| failed(&error))?;
    Ok(Session(Box::new(Connection::new(connection))))
}

fn roots(settings: &Settings) -> Result<RootCertStore, Error> {
    let (certificates, source) = match stores::trusted(settings)? {
        Some(certificates) => (certificates, "ssl.ca.location"),
        None => (rustls_native_certs::load_native_certs().certs, "the system's store"),
    };
    let mut roots = RootCertStore::empty();
    match roots.add_parsable_certificates(certificates) {
        (0, _) => {
            Err(invalid(format_args!("{source} has no usable CA certificate: set ssl.ca.location to one")))
        }
        _ => Ok(roots),
    }
}

fn certified(identity: Identity, provider: &CryptoProvider) -> Result<CertifiedKey, Error> {
    let refused = |why: &dyn fmt::Display| invalid(format_args!("{}: {why}", identity.key_source));
    let key = match &identity.key {
        Key::Der(key) => key.clone_key(),
        Key::ForOpenSsl { form, .. } => {
            return Err(refused(&format_args!(
                "the key {form}, which needs {USE_OPENSSL}; or convert it with `openssl pkcs8 -topk8`"
            )));
        }
    };
    let signer = provider.key_provider.load_private_key(key).map_err(|_| {
        refused(&format_args!(
            "the key is not RSA of 2048 to 4096 bits, EC P-256 or P-384, or Ed25519; others need {USE_OPENSSL}"
        ))
    })?;
    let certified = CertifiedKey::new(identity.chain.clone(), signer);
    // A version 1 certificate cannot be checked here, and brokers accept it.
    match certified.keys_match() {
        Err(rustls::Error::InconsistentKeys(rustls::InconsistentKeys::KeyMismatch)) => {
            Err(identity.mismatch())
        }
        _ => Ok(certified),
    }
}
