//! The values of the security settings, and the rules that tie them together.

use alloc::string::String;
use core::fmt;

use super::values::{Limits, Value};
use super::{Config, Scope, Settings, invalid};
use crate::error::Error;

/// The longest password or token.
pub(crate) const MAX_SECRET_BYTES: usize = 16_384;
pub(crate) const MAX_EXTENSIONS_BYTES: usize = 1_024;
/// The longest token, with its extensions and framing.
pub(super) const BEARER_MESSAGE_BYTES: usize = MAX_SECRET_BYTES + 2 * MAX_EXTENSIONS_BYTES;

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
    /// A token, from the application or by a [`TokenMethod`].
    OAuthBearer,
    /// A Kerberos ticket. It needs the feature `kerberos`.
    Gssapi,
}

/// Where OAUTHBEARER's tokens come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TokenMethod {
    /// From the application.
    Default,
    /// From a token endpoint. It needs the feature `oidc`.
    Oidc,
    /// Signed with AWS credentials, for Amazon MSK. It needs the feature `aws-msk-iam`.
    AwsMskIam,
}

/// The library that does TLS.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TlsBackend {
    /// rustls, which needs no system library and verifies only certificates of today's form.
    Rustls,
    /// The system's OpenSSL. It needs the feature `openssl`.
    OpenSsl,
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
    const IS_TEXT: bool = true;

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

impl Scope {
    /// Those that only some protocols and logins use, each after the one that it builds on.
    pub(super) const SECURITY: [Self; 6] =
        [Self::Tls, Self::Sasl, Self::OAuth, Self::Oidc, Self::Aws, Self::Kerberos];

    /// Whether this build can make use of its settings. Those of the others need no checking.
    #[allow(clippy::match_like_matches_macro, reason = "the arms agree only in a build with no features")]
    pub(super) const fn is_built(self) -> bool {
        match self {
            Self::Group => cfg!(feature = "groups"),
            Self::Transaction => cfg!(feature = "transactions"),
            Self::Tls => cfg!(feature = "tls"),
            Self::Sasl | Self::OAuth | Self::Oidc | Self::Aws | Self::Kerberos => cfg!(feature = "sasl"),
            _ => true,
        }
    }
}

impl Settings {
    /// The mechanism that is set, or that the other settings imply.
    pub fn mechanism(&self) -> Option<Mechanism> {
        self.sasl_mechanism.or(self.first_set(Scope::Kerberos).map(|_| Mechanism::Gssapi))
    }

    pub fn method(&self) -> TokenMethod {
        let implied = if self.token_endpoint.is_some() { TokenMethod::Oidc } else { TokenMethod::Default };
        self.token_method.unwrap_or(implied)
    }

    /// Whether the protocol and the login that were chosen look at the settings of `scope`.
    pub fn uses(&self, scope: Scope) -> bool {
        let protocol = self.security_protocol();
        let mechanism = self.mechanism().filter(|_| protocol.has_sasl());
        let method = (mechanism == Some(Mechanism::OAuthBearer)).then(|| self.method());
        match scope {
            Scope::Tls => protocol.has_tls(),
            Scope::Sasl => protocol.has_sasl(),
            Scope::OAuth => method.is_some(),
            Scope::Oidc => method == Some(TokenMethod::Oidc),
            Scope::Aws => method == Some(TokenMethod::AwsMskIam),
            Scope::Kerberos => mechanism == Some(Mechanism::Gssapi),
            _ => true,
        }
    }
}

impl Config {
    /// The most that a login's request takes.
    pub(crate) fn login_bytes(&self) -> usize {
        #[cfg(feature = "sasl")]
        if let Some(mechanism) = &self.mechanism {
            return mechanism.max_message_bytes();
        }
        let password_bytes = self.settings.sasl_password.as_ref().map_or(0, |password| password.0.len());
        match self.settings.sasl_mechanism {
            None => 0,
            Some(Mechanism::OAuthBearer) => BEARER_MESSAGE_BYTES,
            // A SCRAM proof repeats the broker's nonce.
            Some(_) => (password_bytes + 2048).max(4096 + 512),
        }
    }

    /// Refuses settings that the protocol would ignore: they mean that the user expects protection
    /// that the connection would not have.
    pub(crate) fn check_security(&self) -> Result<(), Error> {
        let protocol = self.settings.security_protocol();
        if protocol.has_sasl() && !cfg!(feature = "sasl") {
            return Err(invalid("this build cannot log in: turn on pollka's Cargo feature `sasl`"));
        }
        for scope in Scope::SECURITY {
            let Some(name) = self.settings.first_set(scope).filter(|_| !self.settings.uses(scope)) else {
                continue;
            };
            let needed = match scope {
                Scope::Tls => "ssl or sasl_ssl",
                _ if !protocol.has_sasl() => "sasl_ssl or sasl_plaintext",
                _ => return Err(invalid(format_args!("{name} needs {}", login_that_uses(scope)))),
            };
            let protocol = protocol.show();
            return Err(invalid(format_args!(
                "{name} is set, but security.protocol is {protocol}: make it {needed}"
            )));
        }
        #[cfg(feature = "tls")]
        if self.tls.is_some() && !protocol.has_tls() {
            return Err(invalid("a TLS configuration is set: make security.protocol ssl or sasl_ssl"));
        }
        #[cfg(feature = "sasl")]
        if self.mechanism.is_some() && !protocol.has_sasl() {
            return Err(invalid("a way to log in is set: make security.protocol sasl_ssl or sasl_plaintext"));
        }
        Ok(())
    }
}

fn login_that_uses(scope: Scope) -> &'static str {
    match scope {
        Scope::Kerberos => "sasl.mechanism=GSSAPI",
        Scope::Oidc => "sasl.mechanism=OAUTHBEARER and sasl.oauthbearer.token.endpoint.url",
        Scope::Aws => "sasl.mechanism=AWS_MSK_IAM",
        _ => "sasl.mechanism=OAUTHBEARER",
    }
}
