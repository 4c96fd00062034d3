//! Logging in: what each SASL mechanism says, and the credentials that it says it with.

mod oauth;
mod scram;

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

pub(crate) use self::oauth::Tokens;
use self::scram::Scram;
use crate::config::{Config, Mechanism, ScramHash, Secret, invalid};
use crate::error::{Error, LoginError};
use crate::time::Instant;

/// The most of a broker's message that is read. Kafka's take about 100 bytes, and SCRAM copies them
/// several times, all within the plan's share for a login.
pub(crate) const MAX_CHALLENGE_BYTES: usize = 1024;

/// One client's way to log in.
pub(crate) enum Credentials {
    Plain { user: String, password: Secret },
    Scram(Box<Scram>),
    OAuth(Tokens),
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
        let choices = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER";
        let missing = || invalid(format_args!("a SASL protocol needs sasl.mechanism: {choices}"));
        let hash = match settings.sasl_mechanism.ok_or_else(missing)? {
            Mechanism::OAuthBearer
                if settings.sasl_username.is_some() || settings.sasl_password.is_some() =>
            {
                return Err(invalid(
                    "OAUTHBEARER takes a token, and would ignore sasl.username and sasl.password",
                ));
            }
            Mechanism::OAuthBearer => return Ok(Some(Self::OAuth(Tokens::new(settings)?))),
            _ if settings.oauth_token.is_some() || settings.oauth_extensions.is_some() => {
                return Err(invalid("the sasl.oauthbearer settings need sasl.mechanism=OAUTHBEARER"));
            }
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

    pub fn mechanism(&self) -> &'static str {
        match self {
            Self::Plain { .. } => "PLAIN",
            Self::Scram(scram) => scram.mechanism(),
            Self::OAuth(_) => "OAUTHBEARER",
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
    pub fn respond(&mut self, exchange: &mut Exchange, challenge: &[u8]) -> Result<Option<Vec<u8>>, Error> {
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
            (credentials, exchange) => return Err(credentials.refused(&exchange, "")),
        };
        *exchange = next;
        Ok(Some(message))
    }

    /// The error for a login that the broker refused, saying `message`.
    pub fn refused(&mut self, exchange: &Exchange, message: &str) -> Error {
        let (kind, secret) = match self {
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
        // A broker that quotes what it was sent, whole or cut short, must not get it into a log.
        let start = &secret[..secret.floor_char_boundary(16)];
        match message.is_empty() || (!start.is_empty() && message.contains(start)) {
            true => kind.into(),
            false => Error::from(kind).with_detail(printable(message.as_bytes())),
        }
    }
}

/// A peer's words, fit for a log.
fn printable(text: &[u8]) -> String {
    String::from_utf8_lossy(text).chars().filter(|c| !c.is_control()).take(300).collect()
}
