//! The logins that have to ask a server of their own, each as a [`SaslMechanism`](crate::SaslMechanism).
//!
//! What may block runs on a short-lived thread, so that `poll` never waits for it.

#[cfg(feature = "aws-msk-iam")]
mod aws;
mod bearer;
#[cfg(feature = "kerberos")]
mod kerberos;
#[cfg(feature = "oidc")]
mod oidc;
mod token_cache;
#[cfg(feature = "oidc")]
mod unsigned;

use std::format;
use std::sync::Arc;
use std::vec::Vec;

use self::bearer::Bearer;
use self::token_cache::TokenCache;
use crate::config::{Config, FetchToken, Scope, TokenMethod, invalid};
use crate::error::Error;

/// Everything that decides which token a source gives. Sources that are equal in it share their token.
type Identity = Vec<Option<std::string::String>>;

/// Gives `config` what its login needs and the core lacks.
pub(super) fn with_login(mut config: Config) -> Result<Config, Error> {
    #[cfg(feature = "tls")]
    if config.crypto.is_none() {
        config = config.crypto(super::tls::Ring);
    }
    if config.mechanism.is_some() {
        return Ok(config);
    }
    config.settings.check()?;
    config.check_security()?;
    #[cfg(feature = "kerberos")]
    if config.settings.uses(Scope::Kerberos) {
        config.mechanism = Some(Arc::new(kerberos::Kerberos::new(&config.settings)?));
    }
    if config.settings.uses(Scope::OAuth)
        && let Some((identity, fetch)) = token_source(&config)?
    {
        if config.settings.oauth_token.is_some() {
            return Err(invalid("sasl.oauthbearer.token is set beside another source of tokens: keep one"));
        }
        #[cfg(feature = "oidc")]
        if config.settings.oauth_extensions.is_none() {
            config.settings.oauth_extensions = unsigned::extensions(&config.settings);
        }
        config.mechanism =
            Some(Arc::new(Bearer::new(TokenCache::shared(identity, fetch), &config.settings)?));
    }
    Ok(config)
}

/// `None` if the application gives the tokens, or if this build lacks the source, which the core then says.
fn token_source(config: &Config) -> Result<Option<(Identity, Arc<FetchToken>)>, Error> {
    match (&config.fetch_token, config.settings.method()) {
        // The cache holds the function, so no other can come to have its address.
        (Some(own), TokenMethod::Default) => {
            Ok(Some((std::vec![Some(format!("{:p}", Arc::as_ptr(own)))], own.clone())))
        }
        (Some(_), _) => {
            Err(invalid("Config::oauth_token_source is set beside another source of tokens: keep one"))
        }
        #[cfg(feature = "oidc")]
        (None, TokenMethod::Oidc) => oidc::source(&config.settings).map(Some),
        #[cfg(feature = "oidc")]
        (None, TokenMethod::Default) if config.settings.unsigned_tokens() => {
            unsigned::source(&config.settings).map(Some)
        }
        #[cfg(feature = "aws-msk-iam")]
        (None, TokenMethod::AwsMskIam) => aws::source(&config.settings).map(Some),
        _ => Ok(None),
    }
}
