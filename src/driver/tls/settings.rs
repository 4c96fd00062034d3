//! From the `ssl.*` settings to a rustls configuration, kept up to date with its files.

use std::boxed::Box;
use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, ClientConnection};

use super::resumption::Brokers;
use super::verifier::Lenient;
use super::{Session, identity};
use crate::address::Address;
use crate::config::{Config, HostCheck, Scope, Settings, invalid};
use crate::driver::clock;
use crate::error::{Error, TlsError};

type TlsConfig = Arc<ClientConfig>;

impl Config {
    /// Uses the application's own rustls configuration, in place of the `ssl.*` settings.
    #[must_use]
    pub fn tls(mut self, config: Arc<ClientConfig>) -> Self {
        self.tls = Some(config);
        self
    }
}

/// What tells one version of a file from the next: its inode, size and time of change.
type Versions = [Option<(u64, u64, i64, i64)>; 3];

pub(in crate::driver) struct Tls {
    config: TlsConfig,
    /// The settings that it was built from, unless it is the application's own.
    source: Option<Box<(Settings, Versions)>>,
    resumable: Brokers,
}

impl Tls {
    pub fn new(config: &Config) -> Result<Self, Error> {
        let Some(own) = config.tls.clone() else {
            let source = Box::new((config.settings.clone(), versions(&config.settings)));
            return Ok(Self {
                config: build(&config.settings)?,
                source: Some(source),
                resumable: Brokers::default(),
            });
        };
        match config.settings.first_set(Scope::Tls) {
            Some(name) => Err(invalid(format_args!("{name} would be ignored beside Config::tls"))),
            None => Ok(Self { config: own, source: None, resumable: Brokers::default() }),
        }
    }

    /// Starts a session, with renewed files if there are any. This uses up a ticket, so the stream should be
    /// connected: the attempts of an outage would leave none for its end.
    pub fn start(&mut self, address: &Address) -> Result<Session, Error> {
        if let Some((settings, known)) = self.source.as_deref_mut()
            && let current = versions(settings)
            && current != *known
        {
            match build(settings) {
                Ok(config) => {
                    self.config = config;
                    *known = current;
                    // They stand for the former trust, and the former client certificate.
                    self.resumable = Brokers::default();
                }
                // A renewal may have written the certificate and not yet the key.
                Err(error) => log::warn!("keeping the previous TLS files: {error}"),
            }
        }
        let failed = |error: &dyn fmt::Display| Error::from(TlsError::Other).with_detail(error);
        let name = ServerName::try_from(address.host()).map_err(|error| failed(&error))?.to_owned();
        let mut config = self.config.clone();
        if self.source.is_some() {
            Arc::make_mut(&mut config).resumption = self.resumable.resumption(address, clock::instant());
        }
        ClientConnection::new(config, name).map(Session::new).map_err(|error| failed(&error))
    }
}

fn versions(settings: &Settings) -> Versions {
    [&settings.ca_file, &settings.certificate_file, &settings.key_file].map(|path| {
        let file = std::fs::metadata(path.as_ref()?).ok()?;
        Some((file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
    })
}

fn build(settings: &Settings) -> Result<TlsConfig, Error> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, and is small and easy to cross-compile"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    if !settings.verify_certificates() && (settings.ca_file.is_some() || settings.ca_pem.is_some()) {
        return Err(invalid("a CA is set, but enable.ssl.certificate.verification=false would ignore it"));
    }
    let roots =
        settings.verify_certificates().then(|| identity::roots(settings).map(Arc::new)).transpose()?;
    let key = identity::client_key(settings, &provider)?;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(invalid)?;
    let builder = match (roots, settings.host_check()) {
        (Some(roots), HostCheck::Https) => builder.with_root_certificates(roots),
        (roots, _) => {
            builder.dangerous().with_custom_certificate_verifier(Arc::new(Lenient { roots, algorithms }))
        }
    };
    let mut config = match key {
        Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    };
    // Each connection is given its broker's own store.
    config.resumption = Resumption::disabled();
    Ok(Arc::new(config))
}
