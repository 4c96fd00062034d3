//! Tokens by OAuth's client credentials grant (RFC 6749, section 4.4), or from a file.

use std::format;
use std::fs::File;
use std::io::Read;
use std::string::{String, ToString};
use std::sync::Arc;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{Request, Response, Uri};
use serde_json::Value;

use super::Identity;
use crate::config::{Config, FetchToken, MAX_SECRET_BYTES, OAuthToken, Settings, invalid};
use crate::driver::http::{Target, check_trust, send};
use crate::error::Error;
use crate::sasl::printable;

/// For a token that does not say. The broker's refusal brings the next one sooner if need be.
const USUAL_LIFETIME_S: f64 = 300.0;
/// Whoever writes a file of tokens replaces it well before the token expires, at a time that we cannot know.
const FILE_LIFETIME_MS: u64 = 1_000;

struct Endpoint {
    uri: Uri,
    /// For messages: its query might hold a secret.
    name: String,
    /// Its TLS settings.
    trust: Config,
    secret: String,
    authorization: String,
    form: String,
}

pub(super) fn source(settings: &Settings) -> Result<(Identity, Arc<FetchToken>), Error> {
    let needs = |name: &str| invalid(format_args!("OIDC needs sasl.oauthbearer.{name}"));
    let url = settings.token_endpoint.as_deref().ok_or_else(|| needs("token.endpoint.url"))?;
    if let Some(path) = url.strip_prefix("file:") {
        let path = percent_encoding::percent_decode_str(path.strip_prefix("//").unwrap_or(path));
        let path = path.decode_utf8_lossy().into_owned();
        return Ok((std::vec![Some(url.into())], Arc::new(move || from_file(&path))));
    }
    let id = settings.oidc_client_id.as_deref().ok_or_else(|| needs("client.id"))?;
    let secret = &settings.oidc_client_secret.as_ref().ok_or_else(|| needs("client.secret"))?.0;
    let endpoint = Endpoint::new(url, id, secret, settings)?;
    let identity = std::vec![
        Some(url.into()),
        Some(endpoint.authorization.clone()),
        Some(endpoint.form.clone()),
        // A client must not get a token from a server that its own settings would not trust.
        Some(format!("{:?}", endpoint.trust)),
    ];
    Ok((identity, Arc::new(move || endpoint.fetch())))
}

impl Endpoint {
    fn new(url: &str, id: &str, secret: &str, settings: &Settings) -> Result<Self, Error> {
        let bad_url = || {
            invalid(
                "sasl.oauthbearer.token.endpoint.url must be an https, http or file URL, with no user in it",
            )
        };
        let uri: Uri = url.parse().map_err(|_| bad_url())?;
        let target = Target::of(&uri).ok_or_else(bad_url)?;
        let mut trust = Config::default();
        trust.settings.tls_backend = settings.tls_backend;
        if target.has_tls {
            trust.settings.ca_file = settings.https_ca_file.clone();
            trust.settings.ca_pem = settings.https_ca_pem.clone();
            trust.settings.truststore_password = settings.https_truststore_password.clone();
            trust.settings.host_check = settings.https_host_check;
            check_trust(&trust)?;
        }
        let encoded = |text: &str| match settings.oidc_urlencode() {
            true => form_urlencoded::byte_serialize(text.as_bytes()).collect(),
            false => text.to_string(),
        };
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials");
        form.extend_pairs(settings.oidc_scope.iter().map(|scope| ("scope", scope)));
        form.extend_pairs(settings.oidc_audience.iter().map(|audience| ("audience", audience)));
        Ok(Self {
            name: format!("token endpoint {}{}", target.address, uri.path()),
            authorization: format!(
                "Basic {}",
                STANDARD.encode(format!("{}:{}", encoded(id), encoded(secret)))
            ),
            secret: secret.into(),
            form: form.finish(),
            uri,
            trust,
        })
    }

    fn fetch(&self) -> Result<OAuthToken, String> {
        let request = Request::post(&self.uri)
            .header(AUTHORIZATION, &self.authorization)
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(self.form.as_bytes());
        let response =
            request.map_err(|error| error.to_string()).and_then(|request| send(&self.trust, &request));
        response.and_then(|response| self.token_in(&response)).map_err(|why| format!("{}: {why}", self.name))
    }

    fn token_in(&self, response: &Response<std::vec::Vec<u8>>) -> Result<OAuthToken, String> {
        let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let status = response.status();
        if !status.is_success() {
            let said = ["error", "error_description"].map(|name| answer[name].as_str().unwrap_or_default());
            let said = said.iter().filter(|text| !text.is_empty() && !self.is_quoted_in(text));
            let said: String = said.map(|text| format!(", {}", printable(text.as_bytes()))).collect();
            let remedy = match status.as_u16() {
                400 | 401 | 403 => ": check sasl.oauthbearer.client.id, its secret and the scope",
                300..=399 | 404 | 405 => ": check sasl.oauthbearer.token.endpoint.url",
                _ => "",
            };
            return Err(format!("it answered {status}{said}{remedy}"));
        }
        // Java and librdkafka fall back on the second.
        let token = answer["access_token"].as_str().or(answer["id_token"].as_str());
        let token = token.ok_or("its answer is not JSON with an access_token")?;
        // Azure's first version gives it as a string.
        let stated_s = answer["expires_in"].as_f64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
        let lifetime_s = stated_s.into_iter().chain(claimed_lifetime_s(token)).reduce(f64::min);
        Ok(OAuthToken {
            value: token.into(),
            lifetime_ms: (lifetime_s.unwrap_or(USUAL_LIFETIME_S) * 1000.0) as u64,
        })
    }

    fn is_quoted_in(&self, text: &str) -> bool {
        let encoded: String = form_urlencoded::byte_serialize(self.secret.as_bytes()).collect();
        [&self.secret, &encoded, self.authorization.trim_start_matches("Basic ")]
            .iter()
            .any(|secret| text.contains(secret))
    }
}

/// What a JWT says of its life. It goes by this machine's clock, which may be wrong, only if it has to.
fn claimed_lifetime_s(token: &str) -> Option<f64> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    let expires_at = claims["exp"].as_f64()?;
    match claims["iat"].as_f64() {
        Some(issued_at) => Some(expires_at - issued_at),
        None => {
            Some(expires_at - SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs_f64()).filter(|&left| left > 0.0)
        }
    }
}

fn from_file(path: &str) -> Result<OAuthToken, String> {
    let mut value = String::new();
    let read =
        File::open(path).and_then(|file| file.take(2 * MAX_SECRET_BYTES as u64).read_to_string(&mut value));
    read.map_err(|error| format!("cannot read {path}: {error}"))?;
    Ok(OAuthToken { value: value.trim_start_matches('\u{feff}').into(), lifetime_ms: FILE_LIFETIME_MS })
}
