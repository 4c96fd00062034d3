//! From the `ssl.*` settings to a context of the system's OpenSSL.

mod failure;
mod session;

use std::boxed::Box;
use std::net::IpAddr;
use std::string::String;
use std::sync::{Arc, LazyLock};
use std::vec::Vec;

use openssl::error::ErrorStack;
use openssl::ex_data::Index;
use openssl::pkey::PKey;
use openssl::provider::Provider;
use openssl::ssl::{
    Ssl, SslContext, SslContextBuilder, SslFiletype, SslMethod, SslOptions, SslSession, SslSessionCacheMode,
    SslVerifyMode, SslVersion,
};
use openssl::x509::store::X509Lookup;
use openssl::x509::verify::{X509CheckFlags, X509VerifyFlags};
use openssl::x509::{X509, X509StoreContextRef, X509VerifyResult};

use self::failure::reasons;
use self::session::Connection;
use super::resumption::Broker;
use super::settings::Versions;
use super::stores::{self, Identity, Key, Source};
use super::{Session, pem};
use crate::address::Address;
use crate::config::{CertificateCheck, HostCheck, Judge, Settings, invalid};
use crate::error::{Error, TlsError};

/// It refuses SHA-1, and RSA of under 2048 bits. Debian's default is this, and some systems' is lower.
const MIN_SECURITY_LEVEL: u32 = 2;
/// Whatever a list says, the broker must prove itself, not with DSA, and the traffic must be encrypted.
const NEVER_OFFERED: &str = "!aNULL:!eNULL:!aDSS";

/// Where a connection keeps its broker's store of sessions, for OpenSSL's callback.
static SESSIONS: LazyLock<Result<Index<Ssl, Arc<Broker>>, ErrorStack>> = LazyLock::new(Ssl::new_ex_index);

pub(super) struct Context {
    context: SslContext,
    checks_host: bool,
}

/// Words for a failure to apply the setting `name`.
fn refusal(name: &str) -> impl Fn(ErrorStack) -> Error {
    move |stack| invalid(format_args!("OpenSSL refuses {name}: {}", reasons(&stack)))
}

impl Context {
    pub fn new(settings: &Settings, versions: Versions) -> Result<Self, Error> {
        // Other users of OpenSSL on this thread may have left errors, which would pass for ours.
        ErrorStack::get();
        for name in settings.openssl_providers.iter().flat_map(|list| list.split(',')).map(str::trim) {
            if name.contains('\0') {
                return Err(invalid("ssl.providers has a NUL"));
            }
            // It is never unloaded, because a key of its may outlive this context in a connection.
            std::mem::forget(Provider::try_load(None, name, true).map_err(refusal("ssl.providers"))?);
        }
        let level = SslContextBuilder::new(SslMethod::tls_client())
            .map_err(refusal("to start"))?
            .build()
            .security_level();
        let mut builder = SslContextBuilder::new(SslMethod::tls_client()).map_err(refusal("to start"))?;
        builder.set_security_level(level.max(MIN_SECURITY_LEVEL));
        // Java's tickets hold the certificates, and so cost as much as they save. TLS 1.2 can do without.
        builder
            .set_options(SslOptions::NO_COMPRESSION | SslOptions::NO_RENEGOTIATION | SslOptions::NO_TICKET);
        offer(&mut builder, settings, versions)?;
        if settings.verify_certificates() {
            trust(&mut builder, settings)?;
        }
        if let Some(identity) = stores::identity(settings)? {
            identify(&mut builder, &identity)?;
        }
        let sessions = SESSIONS.clone().map_err(refusal("to start"))?;
        builder.set_session_cache_mode(SslSessionCacheMode::CLIENT | SslSessionCacheMode::NO_INTERNAL);
        builder.set_new_session_callback(move |ssl, session| {
            if let (Some(broker), Ok(session)) = (ssl.ex_data(sessions), session.to_der()) {
                broker.keep_for_openssl(session);
            }
        });
        Ok(Self { context: builder.build(), checks_host: settings.host_check() == HostCheck::Https })
    }

    pub fn start(
        &self,
        host: &str,
        broker: Arc<Broker>,
        judge: Option<(Arc<Judge>, Address)>,
    ) -> Result<Session, Error> {
        let connection = self.connection(host, &broker, judge).and_then(|ssl| Connection::new(ssl, broker));
        let connection =
            connection.map_err(|stack| Error::from(TlsError::Other).with_detail(reasons(&stack)))?;
        Ok(Session(Box::new(connection)))
    }

    fn connection(
        &self,
        host: &str,
        broker: &Arc<Broker>,
        judge: Option<(Arc<Judge>, Address)>,
    ) -> Result<Ssl, ErrorStack> {
        let mut ssl = Ssl::new(&self.context)?;
        ssl.set_connect_state();
        ssl.set_ex_data(SESSIONS.clone()?, broker.clone());
        let ip = host.parse::<IpAddr>().ok();
        if ip.is_none() {
            ssl.set_hostname(host)?;
        }
        ssl.param_mut().set_hostflags(X509CheckFlags::NO_PARTIAL_WILDCARDS);
        match ip {
            _ if !self.checks_host => {}
            Some(ip) => ssl.param_mut().set_ip(ip)?,
            None => ssl.param_mut().set_host(host)?,
        }
        if let Some((judge, address)) = judge {
            let mode = ssl.verify_mode();
            ssl.set_verify_callback(mode, move |_, chain| ask(&*judge, &address, chain));
        } else if let Some(session) = broker.take_for_openssl() {
            // SAFETY: a session must come from the same context. The store of them is emptied whenever the
            // context is replaced, and this one is a fresh copy that nothing else holds.
            #[allow(unsafe_code, reason = "OpenSSL's binding has no safe way to resume")]
            unsafe { ssl.set_session(&*SslSession::from_der(&session)?) }?;
        }
        Ok(ssl)
    }
}

/// Has the application judge the certificate that OpenSSL has reached.
fn ask(accepts: &Judge, broker: &Address, chain: &mut X509StoreContextRef) -> bool {
    let Some(Ok(der)) = chain.current_cert().map(|certificate| certificate.to_der()) else { return false };
    let is_accepted = accepts(&CertificateCheck {
        broker,
        der: &der,
        depth: chain.error_depth(),
        error: chain.error().as_raw(),
    });
    if is_accepted {
        chain.set_error(X509VerifyResult::OK);
    } else if chain.error() == X509VerifyResult::OK {
        chain.set_error(X509VerifyResult::APPLICATION_VERIFICATION);
    }
    is_accepted
}

/// Chooses the versions and algorithms.
fn offer(builder: &mut SslContextBuilder, settings: &Settings, mut versions: Versions) -> Result<(), Error> {
    let lists = [&settings.cipher_suites, &settings.curves, &settings.signature_algorithms];
    // The binding panics on one.
    if lists.into_iter().flatten().any(|list| list.contains('\0')) {
        return Err(invalid("a list of ciphers, curves or signature algorithms has a NUL"));
    }
    let mut list = settings.cipher_suites.clone().unwrap_or_else(|| "DEFAULT".into());
    let names = list.split([',', ':']).map(str::trim).filter(|name| !name.is_empty());
    if names.clone().all(|name| name.starts_with("TLS_") || name.starts_with("SSL_")) {
        // Java's names are the standard's, and cover both versions. Those of TLS 1.3 name no key exchange.
        let (older, newer): (Vec<&str>, Vec<&str>) = names.partition(|name| name.contains("_WITH_"));
        let older: Vec<&str> =
            older.into_iter().map(openssl::ssl::cipher_name).filter(|&name| name != "(NONE)").collect();
        versions.has_12 &= !older.is_empty();
        versions.has_13 &= !newer.is_empty();
        if !versions.has_12 && !versions.has_13 {
            return Err(invalid("ssl.cipher.suites has none that OpenSSL knows for ssl.enabled.protocols"));
        }
        builder.set_ciphersuites(&newer.join(":")).map_err(refusal("ssl.cipher.suites"))?;
        list = if older.is_empty() { String::from("DEFAULT") } else { older.join(":") };
    }
    builder.set_cipher_list(&std::format!("{list}:{NEVER_OFFERED}")).map_err(refusal("ssl.cipher.suites"))?;
    let oldest = if versions.has_12 { SslVersion::TLS1_2 } else { SslVersion::TLS1_3 };
    let newest = if versions.has_13 { SslVersion::TLS1_3 } else { SslVersion::TLS1_2 };
    builder.set_min_proto_version(Some(oldest)).map_err(refusal("ssl.enabled.protocols"))?;
    builder.set_max_proto_version(Some(newest)).map_err(refusal("ssl.enabled.protocols"))?;
    if let Some(curves) = &settings.curves {
        builder.set_groups_list(curves).map_err(refusal("ssl.curves.list"))?;
    }
    if let Some(algorithms) = &settings.signature_algorithms {
        builder.set_sigalgs_list(algorithms).map_err(refusal("ssl.sigalgs.list"))?;
    }
    Ok(())
}

fn trust(builder: &mut SslContextBuilder, settings: &Settings) -> Result<(), Error> {
    builder.set_verify(SslVerifyMode::PEER);
    let store = builder.cert_store_mut();
    match stores::trusted(settings)? {
        None => store.set_default_paths().map_err(refusal("the system's CAs"))?,
        Some(certificates) => {
            // A large store may hold one that OpenSSL cannot read, beside the one that is needed.
            let usable = certificates
                .iter()
                .filter(|der| X509::from_der(der).and_then(|ca| store.add_cert(ca)).is_ok());
            if usable.count() == 0 {
                return Err(invalid("ssl.ca.location has no usable CA certificate: set it to one"));
            }
        }
    }
    // As in Java, whatever is in the store is trusted, be it a root or not.
    let mut flags = X509VerifyFlags::PARTIAL_CHAIN;
    if let Some(path) = &settings.crl_file {
        let source = Source::file("ssl.crl.location", path)?;
        let format = if pem::tidied(&source.bytes).is_some() { SslFiletype::PEM } else { SslFiletype::ASN1 };
        let loaded =
            store.add_lookup(X509Lookup::file()).and_then(|lookup| lookup.load_crl_file(path, format));
        loaded.map_err(|_| source.error("it has no revocation list"))?;
        flags |= X509VerifyFlags::CRL_CHECK;
    }
    store.set_flags(flags).map_err(refusal("to verify"))
}

fn identify(builder: &mut SslContextBuilder, identity: &Identity) -> Result<(), Error> {
    let refused = |why: &str| invalid(format_args!("{}: {why}", identity.key_source));
    let key = match &identity.key {
        Key::Der(key) => {
            PKey::private_key_from_der(key.secret_der()).map_err(|_| refused("OpenSSL cannot read the key"))
        }
        Key::ForOpenSsl { pem, password, .. } => {
            // Given no callback, OpenSSL would ask for a password on the terminal.
            let key = PKey::private_key_from_pem_callback(pem.as_bytes(), |buffer| {
                let password = password.as_deref().unwrap_or_default().as_bytes();
                let len = password.len().min(buffer.len());
                buffer[..len].copy_from_slice(&password[..len]);
                Ok(len)
            });
            let is_in_tpm = pem.contains("TSS2");
            key.map_err(|_| {
                refused(if is_in_tpm {
                    "the TPM gave no key: ssl.providers must name tpm2"
                } else {
                    pem::WRONG_PASSWORD
                })
            })
        }
    }?;
    for (index, der) in identity.chain.iter().enumerate() {
        let added = X509::from_der(der).and_then(|certificate| match index {
            0 => builder.set_certificate(&certificate),
            _ => builder.add_extra_chain_cert(certificate),
        });
        added.map_err(refusal("the client's certificate"))?;
    }
    builder.set_private_key(&key).and_then(|()| builder.check_private_key()).map_err(|_| identity.mismatch())
}
