//! The back end that the `ssl.*` settings ask for, kept up to date with their files.

use std::boxed::Box;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use rustls::ClientConfig;

#[cfg(feature = "openssl")]
use super::openssl_backend;
use super::resumption::Brokers;
use super::{Session, rustls_backend};
use crate::address::Address;
use crate::config::{Config, Scope, Settings, TlsBackend, invalid};
use crate::driver::clock;
use crate::error::Error;

impl Config {
    /// Uses the application's own rustls configuration, in place of the `ssl.*` settings.
    #[must_use]
    pub fn tls(mut self, config: Arc<ClientConfig>) -> Self {
        self.tls = Some(config);
        self
    }
}

/// What tells one edition of a file from the next: its inode, size and time of change.
type Editions = [Option<(u64, u64, i64, i64)>; 5];

/// The versions of TLS that are offered. At least one is.
#[derive(Clone, Copy)]
pub(super) struct Versions {
    pub has_12: bool,
    pub has_13: bool,
}

enum Backend {
    Rustls(Arc<ClientConfig>),
    #[cfg(feature = "openssl")]
    OpenSsl(openssl_backend::Context),
}

pub(in crate::driver) struct Tls {
    backend: Backend,
    /// The settings that it was built from, unless it is the application's own.
    source: Option<Box<(Settings, Editions)>>,
    resumable: Brokers,
    #[cfg(feature = "openssl")]
    judge: Option<Arc<crate::config::Judge>>,
}

impl Tls {
    pub fn new(config: &Config) -> Result<Self, Error> {
        let settings = &config.settings;
        let (backend, source) = match (config.tls.clone(), settings.first_set(Scope::Tls)) {
            (None, _) => {
                let source = Box::new((settings.clone(), editions(settings)));
                (build(settings)?, Some(source))
            }
            (Some(_), Some(name)) => {
                return Err(invalid(format_args!("{name} would be ignored beside Config::tls")));
            }
            (Some(own), None) => (Backend::Rustls(own), None),
        };
        #[cfg(feature = "openssl")]
        if config.judge.is_some() && matches!(backend, Backend::Rustls(_)) {
            return Err(invalid("only ssl.backend=openssl lets the application judge certificates"));
        }
        Ok(Self {
            backend,
            source,
            resumable: Brokers::default(),
            #[cfg(feature = "openssl")]
            judge: config.judge.clone(),
        })
    }

    /// Starts a session, with renewed files if there are any. This uses up a ticket, so the stream should be
    /// connected: the attempts of an outage would leave none for its end.
    pub fn start(&mut self, address: &Address) -> Result<Session, Error> {
        self.renew();
        // A final dot tells DNS not to search, and is in no certificate.
        let host = address.host().strip_suffix('.').unwrap_or(address.host());
        let sessions = self.resumable.sessions_with(address, clock::instant());
        match &self.backend {
            Backend::Rustls(config) => {
                let mut config = config.clone();
                if self.source.is_some() {
                    Arc::make_mut(&mut config).resumption = sessions.for_rustls();
                }
                rustls_backend::start(config, host)
            }
            #[cfg(feature = "openssl")]
            Backend::OpenSsl(context) => {
                context.start(host, sessions, self.judge.clone().map(|judge| (judge, address.clone())))
            }
        }
    }

    fn renew(&mut self) {
        let Some((settings, known)) = self.source.as_deref_mut() else { return };
        let current = editions(settings);
        if current == *known {
            return;
        }
        match build(settings) {
            Ok(backend) => {
                self.backend = backend;
                *known = current;
                // They stand for the former trust, and the former client certificate.
                self.resumable = Brokers::default();
            }
            // A renewal may have written the certificate and not yet the key.
            Err(error) => log::warn!("keeping the previous TLS files: {error}"),
        }
    }
}

fn editions(settings: &Settings) -> Editions {
    let Settings { ca_file, certificate_file, key_file, keystore_file, crl_file, .. } = settings;
    [ca_file, certificate_file, key_file, keystore_file, crl_file].map(|path| {
        let file = std::fs::metadata(path.as_ref()?).ok()?;
        Some((file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
    })
}

fn build(settings: &Settings) -> Result<Backend, Error> {
    let has_trust = settings.ca_file.is_some() || settings.ca_pem.is_some() || settings.crl_file.is_some();
    if has_trust && !settings.verify_certificates() {
        return Err(invalid(
            "a CA or a CRL is set, but enable.ssl.certificate.verification=false would ignore it",
        ));
    }
    let listed = settings.tls_versions();
    let has = |version: &str| listed.split(',').any(|name| name.trim().eq_ignore_ascii_case(version));
    let versions = Versions { has_12: has("TLSv1.2"), has_13: has("TLSv1.3") };
    if !versions.has_12 && !versions.has_13 {
        return Err(invalid(
            "ssl.enabled.protocols must list TLSv1.2 or TLSv1.3: older versions are too weak",
        ));
    }
    match settings.tls_backend {
        #[cfg(feature = "openssl")]
        None | Some(TlsBackend::OpenSsl) => {
            openssl_backend::Context::new(settings, versions).map(Backend::OpenSsl)
        }
        #[cfg(not(feature = "openssl"))]
        Some(TlsBackend::OpenSsl) => {
            Err(invalid("ssl.backend=openssl needs pollka's Cargo feature `openssl`"))
        }
        _ => rustls_backend::build(settings, versions).map(Backend::Rustls),
    }
}
