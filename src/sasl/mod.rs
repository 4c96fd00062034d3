//! Logging in: what each SASL mechanism says, and the credentials that it says it with.

mod oauth;
mod scram;

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::task::{Poll, Waker};

pub(crate) use self::oauth::Tokens;
#[cfg(feature = "std")]
pub(crate) use self::oauth::{bearer_message, checked_token, wire_extensions};
use self::scram::Scram;
use crate::address::Address;
use crate::config::{
    Config, Mechanism, SaslExchange, SaslMechanism, ScramHash, Secret, TokenMethod, invalid,
};
use crate::error::{Error, LoginError};
use crate::sync::Arc;
use crate::time::Instant;

/// The most of a broker's message that is read. Kafka's take about 100 bytes, and SCRAM copies them
/// several times, all within the plan's share for a login.
pub(crate) const MAX_CHALLENGE_BYTES: usize = 1024;

/// One client's way to log in.
pub(crate) enum Credentials {
    Plain { user: String, password: Secret },
    Scram(Box<Scram>),
    OAuth(Tokens),
    Custom(Arc<dyn SaslMechanism>),
}

/// How far one connection's login has come.
#[derive(Default)]
pub(crate) enum Exchange {
    #[default]
    Unstarted,
    /// The first SCRAM message has gone, with this nonce.
    Introduced(String),
    /// The proof has gone, and the broker must answer with this signature.
    Proved(Vec<u8>),
    /// Everything has gone. For a token, this is its serial number.
    Presented(u32),
    /// The broker has said what is wrong with the token, and is about to refuse it.
    Rejected(String),
    /// A [`SaslMechanism`] keeps its own state.
    Custom(Box<dyn SaslExchange>),
}

impl fmt::Debug for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Exchange")
    }
}

impl Credentials {
    pub fn new(config: &Config) -> Result<Option<Self>, Error> {
        let settings = &config.settings;
        if !settings.security_protocol().has_sasl() {
            return Ok(None);
        }
        if let Some(mechanism) = &config.mechanism {
            return Ok(Some(Self::Custom(mechanism.clone())));
        }
        let choices = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or GSSAPI";
        let missing = || invalid(format_args!("a SASL protocol needs sasl.mechanism: {choices}"));
        // A client with its own sockets has by now turned these into a `SaslMechanism`, if the build can.
        let lacking = |login: &str, feature: &str| {
            Err(invalid(format_args!(
                "{login} needs pollka's Cargo feature `{feature}`, and a client outside `core`"
            )))
        };
        let hash = match settings.mechanism().ok_or_else(missing)? {
            Mechanism::Gssapi => return lacking("Kerberos", "kerberos"),
            Mechanism::OAuthBearer if settings.method() == TokenMethod::Oidc => {
                return lacking("OIDC", "oidc");
            }
            Mechanism::OAuthBearer if settings.unsigned_tokens() => {
                return lacking("An unsigned token", "oidc");
            }
            Mechanism::OAuthBearer if settings.method() == TokenMethod::AwsMskIam => {
                return lacking("MSK IAM", "aws-msk-iam");
            }
            Mechanism::OAuthBearer
                if settings.sasl_username.is_some() || settings.sasl_password.is_some() =>
            {
                return Err(invalid(
                    "OAUTHBEARER takes a token, and would ignore sasl.username and sasl.password",
                ));
            }
            Mechanism::OAuthBearer => return Ok(Some(Self::OAuth(Tokens::new(settings)?))),
            Mechanism::Plain => None,
            Mechanism::ScramSha256 => Some(ScramHash::Sha256),
            Mechanism::ScramSha512 => Some(ScramHash::Sha512),
        };
        let (Some(user), Some(password)) = (settings.sasl_username.clone(), settings.sasl_password.clone())
        else {
            return Err(invalid("this sasl.mechanism needs sasl.username and sasl.password"));
        };
        // PLAIN separates its fields with this byte.
        if user.contains('\0') || password.0.contains('\0') {
            return Err(invalid("sasl.username and sasl.password cannot contain a NUL"));
        }
        Ok(Some(match hash {
            None => Self::Plain { user, password },
            Some(hash) => Self::Scram(Box::new(Scram::new(config, hash, &user, password)?)),
        }))
    }

    pub fn mechanism(&self) -> &str {
        match self {
            Self::Plain { .. } => "PLAIN",
            Self::Scram(scram) => scram.mechanism(),
            Self::OAuth(_) => "OAUTHBEARER",
            Self::Custom(mechanism) => mechanism.name(),
        }
    }

    pub fn tokens(&mut self) -> Option<&mut Tokens> {
        if let Self::OAuth(tokens) = self { Some(tokens) } else { None }
    }

    /// Whether a login could be tried now.
    pub fn is_usable(&self, now: Instant) -> bool {
        !matches!(self, Self::OAuth(tokens) if !tokens.is_valid(now))
    }

    /// Answers the broker's `challenge`. `None` means that the login is complete.
    pub fn respond(
        &mut self,
        exchange: &mut Exchange,
        broker: &Address,
        challenge: &[u8],
        waker: &Waker,
    ) -> Poll<Result<Option<Vec<u8>>, Error>> {
        if let (Self::Custom(mechanism), Exchange::Unstarted) = (&self, &exchange) {
            *exchange = Exchange::Custom(mechanism.start(broker));
        }
        match exchange {
            Exchange::Custom(exchange) => exchange.respond(challenge, waker),
            _ => Poll::Ready(self.respond_at_once(exchange, challenge)),
        }
    }

    fn respond_at_once(
        &mut self,
        exchange: &mut Exchange,
        challenge: &[u8],
    ) -> Result<Option<Vec<u8>>, Error> {
        let (next, message) = match (self, core::mem::take(exchange)) {
            (Self::Plain { user, password }, Exchange::Unstarted) => {
                (Exchange::Presented(0), ["", user, &password.0].join("\0").into_bytes())
            }
            (Self::Scram(scram), Exchange::Unstarted) => scram.introduce()?,
            (Self::Scram(scram), Exchange::Introduced(nonce)) => scram.prove(&nonce, challenge)?,
            (Self::Scram(_), Exchange::Proved(signature)) => {
                return scram::verify(&signature, challenge).map(|()| None);
            }
            (Self::OAuth(tokens), Exchange::Unstarted) => tokens.present()?,
            // RFC 7628 has the client acknowledge the reason before the refusal comes.
            (Self::OAuth(tokens), Exchange::Presented(serial)) if !challenge.is_empty() => {
                tokens.reject(serial);
                (Exchange::Rejected(printable(challenge)), alloc::vec![1])
            }
            (_, Exchange::Presented(_)) => return Ok(None),
            (credentials, mut exchange) => return Err(credentials.refused(&mut exchange, "")),
        };
        *exchange = next;
        Ok(Some(message))
    }

    /// The error for a login that the broker refused, saying `message`.
    pub fn refused(&mut self, exchange: &mut Exchange, message: &str) -> Error {
        if let Exchange::Custom(exchange) = exchange {
            return exchange.refused(&printable(message.as_bytes()));
        }
        let (kind, secret) = match self {
            Self::Custom(_) => (LoginError::Refused, ""),
            Self::Plain { password, .. } => (LoginError::WrongPassword, &*password.0),
            Self::Scram(_) => (LoginError::WrongPassword, ""),
            Self::OAuth(tokens) => {
                if let Exchange::Presented(serial) = exchange {
                    tokens.reject(*serial);
                }
                (LoginError::TokenRefused, tokens.secret())
            }
        };
        let message = if let Exchange::Rejected(reason) = exchange { reason } else { message };
        refusal(kind, message, secret)
    }
}

/// The error for a peer's refusal. One that quotes `secret`, whole or cut short, must not get it into a log.
pub(crate) fn refusal(kind: LoginError, reason: &str, secret: &str) -> Error {
    let start = &secret[..secret.floor_char_boundary(16)];
    match reason.is_empty() || (!start.is_empty() && reason.contains(start)) {
        true => kind.into(),
        false => Error::from(kind).with_detail(printable(reason.as_bytes())),
    }
}

/// A peer's words, fit for a log.
pub(crate) fn printable(text: &[u8]) -> String {
    String::from_utf8_lossy(text).chars().filter(|c| !c.is_control()).take(300).collect()
}
