//! Settings, by typed method or by librdkafka's property names.

mod bootstrap;
#[cfg(feature = "sasl")]
mod crypto;
mod groups;
mod properties;
#[cfg(feature = "std")]
mod resolver;
mod security;
mod values;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

#[cfg(feature = "sasl")]
pub use self::crypto::{Crypto, ScramHash};
pub use self::groups::{Assignor, GroupProtocol};
pub(crate) use self::properties::Settings;
#[cfg(feature = "std")]
pub(crate) use self::resolver::Resolver;
pub use self::security::{HostCheck, Mechanism, SecurityProtocol};
#[cfg(feature = "sasl")]
pub(crate) use self::security::{MAX_SECRET_BYTES, Secret};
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
    #[cfg(feature = "std")]
    pub(crate) resolver: Option<Resolver>,
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<alloc::sync::Arc<rustls::ClientConfig>>,
    #[cfg(feature = "sasl")]
    pub(crate) crypto: Option<alloc::sync::Arc<dyn Crypto>>,
}

impl Config {
    /// Default settings, with `brokers` as `host:port` separated by commas.
    ///
    /// The list may be empty, and filled later with `add_brokers`.
    pub fn new(brokers: &str) -> Self {
        Self::default().brokers(brokers)
    }

    /// Sets a property from text. Letter case in names and keywords, and space around them, is ignored.
    pub fn set(&mut self, name: &str, value: &str) -> Result<&mut Self, Error> {
        let property = Property::find(name)?;
        (property.set)(&mut self.settings, value).map_err(|expected| property.invalid(value, &expected))?;
        Ok(self)
    }

    /// A property's value as text: the one set, or else its default if that is fixed. A secret reads as
    /// `[secret]`.
    pub fn get(&self, name: &str) -> Result<Option<String>, Error> {
        let property = Property::find(name)?;
        Ok((property.get)(&self.settings).or_else(|| property.default()))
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
    /// Producers.
    Producer,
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
    expected: fn() -> String,
    default: fn() -> Option<String>,
    get: fn(&Settings) -> Option<String>,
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

    fn find(name: &str) -> Result<&'static Self, Error> {
        let name = name.trim();
        let is_named = |property: &&Self| property.names.iter().any(|known| known.eq_ignore_ascii_case(name));
        properties::ALL.iter().find(is_named).ok_or_else(|| {
            let names = properties::ALL.iter().flat_map(|property| property.names);
            let nearest = names.min_by_key(|known| edit_distance(known, name)).unwrap_or(&"");
            // What follows a space or a colon may be a password whose `=` was forgotten.
            let name = name.split([' ', '\t', ':', '=']).next().unwrap_or_default();
            Error::from(ErrorKind::UnknownProperty).with_detail(format!("{name:?}; the nearest is {nearest}"))
        })
    }

    fn invalid(&self, value: &str, expected: &str) -> Error {
        // A long value is more likely a misplaced key or token than a typing error.
        match self.is_secret || value.len() > 40 {
            true => invalid(format_args!("{} must be {expected}", self.name())),
            false => invalid(format_args!("{} is {value:?}, and must be {expected}", self.name())),
        }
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

    pub fn retry_backoff(&self) -> Backoff {
        Backoff { first_ms: self.retry_backoff_ms(), max_ms: self.retry_backoff_max_ms() }
    }
}

fn edit_distance(known: &str, typed: &str) -> usize {
    let mut row: Vec<usize> = (0..=known.len()).collect();
    for (line, typed) in typed.bytes().take(100).enumerate() {
        let mut diagonal = core::mem::replace(&mut row[0], line + 1);
        for (column, known) in known.bytes().enumerate() {
            let replace = diagonal + usize::from(known != typed.to_ascii_lowercase());
            diagonal = row[column + 1];
            row[column + 1] = replace.min(diagonal + 1).min(row[column] + 1);
        }
    }
    row[known.len()]
}
