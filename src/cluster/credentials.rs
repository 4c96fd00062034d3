//! Asking the application for OAUTHBEARER tokens, and taking them and other credentials.

use super::Cluster;
use crate::config::{Config, invalid};
use crate::connection::Connection;
use crate::error::Error;
use crate::network::Io;
use crate::sasl::{Credentials, Tokens};
use crate::status::Event;
use crate::time::Instant;

/// How often a waiting mechanism is asked again, on a host whose `Network` has no waker.
const WAIT_STEP_MS: u32 = 50;

fn not_oauth() -> Error {
    invalid("a token needs sasl.mechanism=OAUTHBEARER, and no other source of tokens")
}

impl Cluster {
    fn tokens(&mut self) -> Option<&mut Tokens> {
        self.shared.credentials.as_mut()?.tokens()
    }

    pub fn needs_oauth_token(&self) -> bool {
        matches!(&self.shared.credentials, Some(Credentials::OAuth(tokens)) if tokens.is_wanted)
    }

    pub fn set_oauth_token(&mut self, token: &str, lifetime_ms: u64, now: Instant) -> Result<(), Error> {
        self.shared.wake_by(Instant::PAST);
        self.shared.lacks_token = false;
        self.tokens().ok_or_else(not_oauth)?.set(token, lifetime_ms, now)
    }

    pub fn set_oauth_extensions(&mut self, list: &str) -> Result<(), Error> {
        self.tokens().ok_or_else(not_oauth)?.set_extensions(list)
    }

    /// Logs in as `config` says from now on. A connection keeps its session until that ends.
    pub fn replace_credentials(&mut self, config: &Config) -> Result<(), Error> {
        config.settings.check()?;
        config.check_security()?;
        let (Some(former), Some(next)) = (&self.shared.credentials, Credentials::new(config)?) else {
            return Err(invalid(
                "credentials can be replaced only with a SASL protocol, both before and after",
            ));
        };
        if former.mechanism() != next.mechanism() {
            return Err(invalid("new credentials must be for the same sasl.mechanism"));
        }
        if config.login_bytes() > self.shared.max_login_bytes {
            return Err(invalid(
                "the new credentials are longer than the budget has room for: make a new client",
            ));
        }
        log::debug!("the credentials are replaced");
        self.shared.credentials = Some(next);
        self.shared.lacks_token = false;
        for connection in self.connections.iter_mut() {
            connection.note_new_credentials();
        }
        self.wake();
        Ok(())
    }

    pub(super) fn awaits_mechanism(&self) -> bool {
        self.connections.iter().any(Connection::awaits_mechanism)
    }

    pub(super) fn watch_login(&mut self, io: &Io<'_>) {
        let now = io.now;
        if io.network.waker().is_none() && self.awaits_mechanism() {
            self.shared.wake_by(now + WAIT_STEP_MS);
        }
        let Some(tokens) = self.tokens() else { return };
        let renew_at = tokens.renew_at();
        if now < renew_at {
            return self.shared.wake_by(renew_at);
        }
        tokens.is_wanted = true;
        self.shared.status.raise(Event::TokenNeeded);
        self.shared.status.needs_attention = true;
    }
}
