//! OAUTHBEARER (RFC 7628), with tokens that are fetched.

use std::boxed::Box;
use std::string::String;
use std::sync::Arc;
use std::task::{Poll, Waker, ready};
use std::vec::Vec;

use super::token_cache::{Ticket, TokenCache};
use crate::address::Address;
use crate::config::{SaslExchange, SaslMechanism, Settings};
use crate::error::{Error, LoginError};
use crate::sasl::{bearer_message, printable, refusal, wire_extensions};

#[derive(Clone)]
pub(super) struct Bearer {
    tokens: Arc<TokenCache>,
    /// In their wire form.
    extensions: Arc<str>,
}

struct Exchange {
    bearer: Bearer,
    ticket: Ticket,
    presented: Option<Arc<str>>,
    /// What the broker said was wrong with it.
    objection: Option<String>,
}

impl Bearer {
    pub fn new(tokens: Arc<TokenCache>, settings: &Settings) -> Result<Self, Error> {
        let extensions = wire_extensions(settings.oauth_extensions.as_deref().unwrap_or_default())?;
        Ok(Self { tokens, extensions: extensions.into() })
    }
}

impl SaslMechanism for Bearer {
    fn name(&self) -> &str {
        "OAUTHBEARER"
    }

    fn start(&self, _: &Address) -> Box<dyn SaslExchange> {
        Box::new(Exchange { bearer: self.clone(), ticket: None, presented: None, objection: None })
    }
}

impl SaslExchange for Exchange {
    fn respond(&mut self, challenge: &[u8], waker: &Waker) -> Poll<Result<Option<Vec<u8>>, Error>> {
        Poll::Ready(match (&self.presented, &self.objection) {
            (None, _) => {
                let token = self.presented.insert(ready!(self.bearer.tokens.poll(&mut self.ticket, waker))?);
                Ok(Some(bearer_message(token, &self.bearer.extensions)))
            }
            (Some(_), None) if challenge.is_empty() => Ok(None),
            // The client acknowledges the reason, and then the refusal comes.
            (Some(_), None) => {
                self.objection = Some(printable(challenge));
                Ok(Some(std::vec![1]))
            }
            (Some(_), Some(_)) => Err(self.refused("")),
        })
    }

    fn refused(&mut self, reason: &str) -> Error {
        self.presented.iter().for_each(|token| self.bearer.tokens.note_refusal(token));
        let reason = self.objection.as_deref().unwrap_or(reason);
        refusal(LoginError::TokenRefused, reason, self.presented.as_deref().unwrap_or_default())
    }
}
