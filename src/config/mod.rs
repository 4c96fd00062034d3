//! Settings, by typed method or by the property names of librdkafka and of Java.

mod bootstrap;
#[cfg(feature = "sasl")]
mod crypto;
mod groups;
#[cfg(feature = "hooks")]
mod hooks;
#[cfg(feature = "sasl")]
mod mechanism;
mod properties;
mod reader;
#[cfg(feature = "std")]
mod resolver;
mod schema;
mod security;
mod values;

use alloc::string::String;
use core::fmt;

#[cfg(feature = "sasl")]
pub use self::crypto::{Crypto, ScramHash};
pub use self::groups::{Assignor, GroupProtocol};
#[cfg(feature = "openssl")]
pub use self::hooks::CertificateCheck;
#[cfg(feature = "openssl")]
pub(crate) use self::hooks::Judge;
#[cfg(feature = "hooks")]
pub use self::hooks::SocketHooks;
#[cfg(all(feature = "sasl", feature = "std"))]
pub(crate) use self::mechanism::FetchToken;
#[cfg(all(feature = "sasl", feature = "std"))]
pub use self::mechanism::OAuthToken;
#[cfg(feature = "sasl")]
pub use self::mechanism::{SaslExchange, SaslMechanism};
pub(crate) use self::properties::Settings;
pub use self::reader::{ConfigReader, Treatment};
#[cfg(feature = "std")]
pub(crate) use self::resolver::Resolver;
#[cfg(any(feature = "sasl", feature = "tls"))]
pub(crate) use self::security::Secret;
pub use self::security::{HostCheck, Mechanism, SecurityProtocol, TlsBackend, TokenMethod};
#[cfg(feature = "sasl")]
pub(crate) use self::security::{MAX_EXTENSIONS_BYTES, MAX_SECRET_BYTES};
pub use self::values::{Acks, IsolationLevel, OffsetReset, SpoolOverflow};
use crate::error::{Error, ErrorKind};
use crate::time::Backoff;

/// The largest spool, which also bounds what a damaged one can claim to hold.
pub(crate) const MAX_SPOOL_BYTES: u64 = 1 << 40;

/// Settings for a client. Each has a method, and a property name for [`set`](Self::set).
///
/// ```
/// use pollka::{Compression, Config};
///
/// let mut config = Config::new("broker:9092").memory(1 << 20).compression(Compression::Lz4);
/// config.set("linger.ms", "20")?;
/// # Ok::<(), pollka::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Config {
    pub(crate) settings: Settings,
    /// `message.max.bytes` was raised for a rare large record, and not because the cluster takes such requests.
    pub(crate) keeps_default_request_size: bool,
    /// The budget is a buffer of the application's, and the tables are on the heap beside it.
    pub(crate) is_budget_lent: bool,
    #[cfg(feature = "std")]
    pub(crate) resolver: Option<Resolver>,
    #[cfg(feature = "hooks")]
    pub(crate) socket_hooks: Option<alloc::sync::Arc<dyn SocketHooks>>,
    #[cfg(feature = "openssl")]
    pub(crate) judge: Option<alloc::sync::Arc<Judge>>,
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<alloc::sync::Arc<rustls::ClientConfig>>,
    #[cfg(feature = "sasl")]
    pub(crate) crypto: Option<crate::sync::Arc<dyn Crypto>>,
    #[cfg(feature = "sasl")]
    pub(crate) mechanism: Option<crate::sync::Arc<dyn SaslMechanism>>,
    #[cfg(all(feature = "sasl", feature = "std"))]
    pub(crate) fetch_token: Option<alloc::sync::Arc<FetchToken>>,
}

impl Config {
    /// Default settings, with `brokers` as `host:port` separated by commas.
    ///
    /// The list may be empty, and filled later with `add_brokers`.
    pub fn new(brokers: &str) -> Self {
        Self::default().brokers(brokers)
    }

    /// A property's value as text: the one set, or else its default if that is fixed. A secret reads as
    /// `[secret]`.
    pub fn get(&self, name: &str) -> Result<Option<String>, Error> {
        let property = Property::find(name).ok_or_else(|| reader::unknown_property(name))?;
        Ok((property.get)(&self.settings).or_else(|| property.default()))
    }

    /// A seed that no other client has, if there is one. Without `std` the one that was given may be a
    /// constant, so only [`Config::crypto`] can supply it.
    pub(crate) fn unique_seed(&self, given: u64) -> Option<u64> {
        #[cfg(all(feature = "sasl", not(feature = "std")))]
        if let Some(crypto) = &self.crypto {
            let mut bytes = [0; 8];
            return crypto.random(&mut bytes).then(|| u64::from_le_bytes(bytes));
        }
        cfg!(feature = "std").then_some(given)
    }

    /// Every property, in the order of the reference.
    pub fn properties() -> &'static [Property] {
        properties::ALL
    }
}

/// Lists what was set.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let set = |property: &Property| Some((property.name(), (property.get)(&self.settings)?));
        f.debug_map().entries(properties::ALL.iter().filter_map(set)).finish()
    }
}

/// Which clients a [`Property`] is for. The others ignore it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// The memory plan of every client.
    Memory,
    /// The connections of every client.
    Connection,
    /// Connections with TLS.
    Tls,
    /// Connections with a login.
    Sasl,
    /// Logins with a token.
    OAuth,
    /// Tokens from an endpoint.
    Oidc,
    /// Tokens for Amazon MSK.
    Aws,
    /// Logins with Kerberos.
    Kerberos,
    /// Producers.
    Producer,
    /// Producers with transactions.
    Transaction,
    /// Producers with a disk spool.
    Spool,
    /// Consumers.
    Consumer,
    /// Consumers with a group.
    Group,
}

/// The description of one setting.
#[derive(Debug)]
pub struct Property {
    names: &'static [&'static str],
    scope: Scope,
    method: &'static str,
    description: &'static str,
    is_secret: bool,
    is_text: bool,
    expected: fn() -> String,
    default: fn() -> Option<String>,
    get: fn(&Settings) -> Option<String>,
    clear: fn(&mut Settings),
    /// The error is what was expected instead.
    set: fn(&mut Settings, &str) -> Result<(), String>,
}

impl Property {
    /// The main name.
    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    /// Other names for the same setting.
    pub fn aliases(&self) -> &'static [&'static str] {
        &self.names[1..]
    }

    /// Which clients it is for.
    pub fn scope(&self) -> Scope {
        self.scope
    }

    /// The method of [`Config`] that sets it.
    pub fn method(&self) -> &'static str {
        self.method
    }

    /// What it does, in Markdown.
    pub fn description(&self) -> &'static str {
        self.description.trim()
    }

    /// The values that it takes, in words.
    pub fn expected(&self) -> String {
        (self.expected)()
    }

    /// Its default, unless that depends on other settings, in which case the description gives it.
    pub fn default(&self) -> Option<String> {
        (self.default)()
    }

    /// Whether its value is never shown.
    pub fn is_secret(&self) -> bool {
        self.is_secret
    }

    fn find(name: &str) -> Option<&'static Self> {
        let is_named =
            |property: &&Self| property.names.iter().any(|known| known.eq_ignore_ascii_case(name.trim()));
        properties::ALL.iter().find(is_named)
    }
}

pub(crate) fn invalid(detail: impl fmt::Display) -> Error {
    Error::from(ErrorKind::InvalidSetting).with_detail(detail)
}

impl Settings {
    /// Idempotence is on unless another setting rules it out, which is an error if both were asked for.
    pub fn is_idempotent(&self) -> Result<bool, Error> {
        match (self.idempotence, self.acks()) {
            (Some(true), Acks::None | Acks::Leader) => Err(invalid("enable.idempotence=true needs acks=all")),
            (wanted, acks) => Ok(wanted.unwrap_or(acks == Acks::All)),
        }
    }

    /// A file may leave the id empty, to mean none.
    pub fn transactional_id(&self) -> Option<&str> {
        self.transactional_id.as_deref().filter(|id| !id.is_empty())
    }

    #[cfg(feature = "groups")]
    pub fn is_share_group(&self) -> bool {
        self.group_id.is_some() && self.group_protocol() == GroupProtocol::Share
    }

    pub fn commits_automatically(&self) -> bool {
        self.group_id.is_some() && self.auto_commit() && self.group_protocol() != GroupProtocol::Share
    }

    pub fn retry_backoff(&self) -> Backoff {
        Backoff { first_ms: self.retry_backoff_ms(), max_ms: self.retry_backoff_max_ms() }
    }
}

/// A path as an error may show it. A slip can put a key, or the next setting and its password, in its place.
#[cfg(all(feature = "std", any(feature = "tls", feature = "kerberos")))]
pub(crate) fn quotable(path: &str) -> &str {
    const SHORTEST_KEY_IN_BASE64: usize = 64;
    let mut runs = path.split(|c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/');
    match runs.any(|run| run.len() >= SHORTEST_KEY_IN_BASE64) {
        true => "(not shown, as it looks like a key)",
        false => path.split_inclusive('=').next().unwrap_or(path),
    }
}
