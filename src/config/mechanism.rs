//! The ways to log in that an application can bring.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::task::{Poll, Waker};

use super::Config;
use super::security::BEARER_MESSAGE_BYTES;
use crate::address::Address;
use crate::error::{Error, LoginError};
use crate::sync::Arc;

/// A SASL mechanism. pollka's own OIDC, MSK IAM and Kerberos logins implement it.
///
/// No method may block. Clones of a [`Config`] share one value.
pub trait SaslMechanism: Send + Sync {
    /// Its name in the broker's `sasl.enabled.mechanisms`.
    fn name(&self) -> &str;

    /// Starts one login to `broker`: for a new connection, or for one whose session is ending.
    fn start(&self, broker: &Address) -> Box<dyn SaslExchange>;

    /// The longest message that it sends, for which the budget keeps room. The default is 18 KiB.
    fn max_message_bytes(&self) -> usize {
        BEARER_MESSAGE_BYTES
    }
}

/// One login.
pub trait SaslExchange: Send + Sync {
    /// Gives the next message for the broker, or `None` once the login is complete.
    ///
    /// `challenge` is empty at first, and then the broker's last answer, as far as its first 1,024 bytes. After
    /// `Pending` it is called again with the same challenge when `waker` is woken, and perhaps sooner.
    fn respond(&mut self, challenge: &[u8], waker: &Waker) -> Poll<Result<Option<Vec<u8>>, Error>>;

    /// The error for a login that the broker refused, saying `reason`. It is logged, so it must hold no secret.
    fn refused(&mut self, reason: &str) -> Error {
        Error::from(LoginError::Refused).with_detail(reason)
    }
}

/// A token for OAUTHBEARER.
#[cfg(feature = "std")]
pub struct OAuthToken {
    /// Its text, without "Bearer ".
    pub value: alloc::string::String,
    /// How long it is good for from now.
    pub lifetime_ms: u64,
}

/// It may block. The error says why there is no token.
#[cfg(feature = "std")]
pub(crate) type FetchToken = dyn Fn() -> Result<OAuthToken, alloc::string::String> + Send + Sync;

impl Config {
    /// Logs in with the application's own mechanism, in place of `sasl.mechanism`.
    #[must_use]
    pub fn custom_sasl_mechanism(mut self, mechanism: impl SaslMechanism + 'static) -> Self {
        self.mechanism = Some(Arc::from(Box::new(mechanism) as Box<dyn SaslMechanism>));
        self
    }

    /// Gets OAUTHBEARER's tokens from `fetch`, which may block: it runs on a short-lived thread.
    ///
    /// Every client made from a clone of this `Config` shares one token. The text of an error is logged.
    #[cfg(feature = "std")]
    #[must_use]
    pub fn oauth_token_source(
        mut self,
        fetch: impl Fn() -> Result<OAuthToken, alloc::string::String> + Send + Sync + 'static,
    ) -> Self {
        self.fetch_token = Some(Arc::new(fetch));
        self.sasl_mechanism(super::Mechanism::OAuthBearer)
    }
}
