//! Tokens for Amazon MSK's IAM access control: a presigned URL of `kafka-cluster:Connect`, in base64.

mod credentials;
#[cfg(test)]
mod tests;

use std::format;
use std::string::String;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqsign_aws_v4::{Credential, EMPTY_STRING_SHA256};
use reqsign_core::time::Timestamp;
use ring::{digest, hmac};

use super::Identity;
use crate::address::Address;
use crate::config::{FetchToken, OAuthToken, Secret, Settings, invalid};
use crate::error::Error;

const SERVICE: &str = "kafka-cluster";
/// What AWS's own signers ask for.
const LIFETIME_S: i64 = 900;
const USER_AGENT: &str = concat!("pollka/", env!("CARGO_PKG_VERSION"));
/// Signature Version 4 escapes all but these.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn source(settings: &Settings) -> Result<(Identity, Arc<FetchToken>), Error> {
    let region = settings.aws_region.clone().or_else(|| region_of_brokers(settings));
    let region = region.or_else(|| credentials::configured_region(settings));
    let region = region.filter(|region| is_region(region)).ok_or_else(|| {
        invalid("MSK IAM needs the cluster's region, such as eu-west-1: set sasl.aws.region or AWS_REGION")
    })?;
    if settings.aws_access_key_id.is_some() != settings.aws_secret_access_key.is_some() {
        return Err(invalid("sasl.aws.access.key.id and sasl.aws.secret.access.key go together"));
    }
    let revealed = |secret: &Option<Secret>| secret.clone().map(|secret| secret.0);
    let identity = std::vec![
        Some(region.clone()),
        settings.aws_profile.clone(),
        settings.aws_access_key_id.clone(),
        revealed(&settings.aws_secret_access_key),
        revealed(&settings.aws_session_token),
        settings.aws_role_arn.clone(),
        settings.aws_role_session_name.clone(),
        revealed(&settings.aws_role_external_id),
    ];
    let settings = settings.clone();
    let fetch = move || {
        let (credential, now) = (credentials::find(&settings, &region)?, Timestamp::now());
        // A signature is good only while its temporary key is. One that seems to have expired shows a wrong clock.
        let left_s =
            credential.expires_in.map(|end| end.as_second() - now.as_second()).filter(|&left| left > 0);
        let lifetime_ms = left_s.unwrap_or(LIFETIME_S).min(LIFETIME_S) as u64 * 1000;
        Ok(OAuthToken { value: token(&credential, &region, now), lifetime_ms })
    };
    Ok((identity, Arc::new(fetch)))
}

fn is_region(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
}

/// MSK's brokers have names that end in `.kafka.REGION.amazonaws.com`, or `kafka-serverless` for `kafka`.
fn region_of_brokers(settings: &Settings) -> Option<String> {
    Address::parse_list(&settings.brokers(), settings.security_protocol()).flatten().find_map(|address| {
        let host = address.host().to_ascii_lowercase();
        let (start, _) = host.split_once(".amazonaws.com")?;
        let (service, region) = start.rsplit_once('.')?;
        (service.ends_with("kafka") || service.ends_with("kafka-serverless")).then(|| region.into())
    })
}

/// Signs as Signature Version 4 says for a query. The parameters are in the order of AWS's signer for Python.
fn token(credential: &Credential, region: &str, now: Timestamp) -> String {
    let pair = |name: &str, value: &str| format!("{name}={}", utf8_percent_encode(value, ESCAPED));
    let (host, date, time) =
        (format!("kafka.{region}.amazonaws.com"), now.format_date(), now.format_iso8601());
    let scope = [&date, region, SERVICE, "aws4_request"];
    let mut query = std::vec![
        pair("Action", "kafka-cluster:Connect"),
        pair("X-Amz-Algorithm", "AWS4-HMAC-SHA256"),
        pair("X-Amz-Credential", &format!("{}/{}", credential.access_key_id, scope.join("/"))),
        pair("X-Amz-Date", &time),
        format!("X-Amz-Expires={LIFETIME_S}"),
        pair("X-Amz-SignedHeaders", "host"),
    ];
    query.extend(credential.session_token.iter().map(|token| pair("X-Amz-Security-Token", token)));
    let mut sorted = query.clone();
    sorted.sort();
    let request = format!("GET\n/\n{}\nhost:{host}\n\nhost\n{EMPTY_STRING_SHA256}", sorted.join("&"));
    let hash = hex(digest::digest(&digest::SHA256, request.as_bytes()).as_ref());
    let statement = format!("AWS4-HMAC-SHA256\n{time}\n{}\n{hash}", scope.join("/"));
    let mut key = format!("AWS4{}", credential.secret_access_key).into_bytes();
    // The key is narrowed by each part of the scope, and then signs the statement.
    for part in scope.into_iter().chain([&*statement]) {
        key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().into();
    }
    query.extend([pair("X-Amz-Signature", &hex(&key)), pair("User-Agent", USER_AGENT)]);
    URL_SAFE_NO_PAD.encode(format!("https://{host}/?{}", query.join("&")))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
