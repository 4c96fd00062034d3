//! The unsigned tokens that a test broker takes.

use std::format;
use std::string::{String, ToString};
use std::sync::Arc;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;

use super::Identity;
use crate::config::{FetchToken, OAuthToken, Settings, invalid};
use crate::error::Error;

pub(super) fn source(settings: &Settings) -> Result<(Identity, Arc<FetchToken>), Error> {
    let claims = settings.unsigned_claims.clone().map(|claims| claims.0).unwrap_or_default();
    token(&claims).map_err(|why| invalid(format_args!("sasl.oauthbearer.config {why}")))?;
    Ok((std::vec![Some("unsigned".into()), Some(claims.clone())], Arc::new(move || token(&claims))))
}

/// The extensions among those settings, as `sasl.oauthbearer.extensions` has them.
pub(super) fn extensions(settings: &Settings) -> Option<String> {
    let words =
        settings.unsigned_claims.as_ref().filter(|_| settings.unsigned_tokens())?.0.split_whitespace();
    let pairs = words
        .filter_map(|pair| pair.strip_prefix("extension_"))
        .map(|pair| pair.replace('\\', "\\\\").replace(',', "\\,"));
    Some(pairs.collect::<std::vec::Vec<_>>().join(","))
}

/// From settings such as `principal=admin lifeSeconds=600`.
fn token(settings: &str) -> Result<OAuthToken, String> {
    let pairs = || settings.split_whitespace().filter_map(|pair| pair.split_once('='));
    let get = |name: &str| pairs().find(|pair| pair.0 == name).map(|pair| pair.1);
    let life_s: u32 =
        get("lifeSeconds").map_or(Ok(3600), str::parse).map_err(|_| "has a lifeSeconds that is no number")?;
    let now_s = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let mut claims = json!({"iat": now_s, "exp": now_s + u64::from(life_s)});
    claims[get("principalClaimName").unwrap_or("sub")] = get("principal").ok_or("has no principal")?.into();
    if let Some(scope) = get("scope") {
        claims[get("scopeClaimName").unwrap_or("scope")] = scope.split(',').collect();
    }
    let [head, claims] =
        [json!({"alg": "none"}), claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
    Ok(OAuthToken { value: format!("{head}.{claims}."), lifetime_ms: u64::from(life_s) * 1000 })
}
