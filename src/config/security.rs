//! The values of the security settings, and the rules that tie them together.

use alloc::string::String;
use core::fmt;

use super::values::{Limits, Value};
use super::{Config, Scope, Settings, invalid};
use crate::error::Error;

/// The longest password or token.
pub(crate) const MAX_SECRET_BYTES: usize = 16_384;

/// How a listener protects its connections.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SecurityProtocol {
    /// Not at all.
    Plaintext,
    /// With TLS.
    Ssl,
    /// With a login, on a connection that anyone on the path can read.
    SaslPlaintext,
    /// With TLS and a login.
    SaslSsl,
}

impl SecurityProtocol {
    pub(crate) fn has_tls(self) -> bool {
        matches!(self, Self::Ssl | Self::SaslSsl)
    }

    /// What may stand in front of `://` in a broker's address.
    pub(crate) fn scheme(self) -> String {
        self.show()
    }

    pub(crate) fn has_sasl(self) -> bool {
        matches!(self, Self::SaslPlaintext | Self::SaslSsl)
    }
}

/// A way to log in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mechanism {
    /// The user name and password, as they are.
    Plain,
    /// A proof of the password, with SHA-256. The broker must prove that it knows it too.
    ScramSha256,
    /// The same with SHA-512.
    ScramSha512,
    /// A token that the application supplies.
    OAuthBearer,
}

/// Whether a broker's certificate must be for the host that was asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HostCheck {
    /// It must list the name or the IP address.
    Https,
    /// Any certificate that the CA has signed will do.
    None,
}

/// Text that is never shown.
#[derive(Clone)]
pub(crate) struct Secret(pub String);

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.show())
    }
}

impl Value for Secret {
    const IS_SECRET: bool = true;

    /// Space may be part of a password.
    fn parse(text: &str) -> Option<Self> {
        Some(text.into())
    }

    fn show(&self) -> String {
        "[secret]".into()
    }

    fn expected(limits: Limits) -> String {
        String::expected(limits)
    }

    fn is_within(&self, limits: Limits) -> bool {
        self.0.is_within(limits)
    }
}

impl Settings {
    /// The most that a login's request takes.
    pub fn login_bytes(&self) -> usize {
        let password_bytes = self.sasl_password.as_ref().map_or(0, |password| password.0.len());
        match self.sasl_mechanism {
            None => 0,
            Some(Mechanism::OAuthBearer) => MAX_SECRET_BYTES + 2048,
            // A SCRAM proof repeats the broker's nonce.
            Some(_) => (password_bytes + 2048).max(4096 + 512),
        }
    }
}

impl Config {
    /// Refuses settings that the protocol would ignore: they mean that the user expects protection
    /// that the connection would not have.
    pub(crate) fn check_security(&self) -> Result<(), Error> {
        let protocol = self.settings.security_protocol();
        let tls = self.settings.first_set(Scope::Tls).filter(|_| !protocol.has_tls());
        let sasl = self.settings.first_set(Scope::Sasl).filter(|_| !protocol.has_sasl());
        if let Some(name) = tls.or(sasl) {
            let needed = if tls.is_some() { "ssl or sasl_ssl" } else { "sasl_ssl or sasl_plaintext" };
            let protocol = protocol.show();
            return Err(invalid(format_args!(
                "{name} is set, but security.protocol is {protocol}: make it {needed}"
            )));
        }
        #[cfg(feature = "tls")]
        if self.tls.is_some() && !protocol.has_tls() {
            return Err(invalid("a TLS configuration is set: make security.protocol ssl or sasl_ssl"));
        }
        if protocol.has_sasl() && !cfg!(feature = "sasl") {
            return Err(invalid("this build cannot log in: turn on pollka's Cargo feature `sasl`"));
        }
        Ok(())
    }
}
