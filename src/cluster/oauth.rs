//! Asking the application for OAUTHBEARER tokens, and taking them.

use super::Cluster;
use crate::config::invalid;
use crate::error::Error;
use crate::sasl::{Credentials, Tokens};
use crate::status::Event;
use crate::time::Instant;

fn not_oauth() -> Error {
    invalid("a token needs sasl.mechanism=OAUTHBEARER")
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

    pub(super) fn watch_token(&mut self, now: Instant) {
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
