//! AWS credentials from where its SDKs look, by `reqsign`, which is given blocking calls for its I/O.

use std::collections::HashMap;
use std::format;
use std::pin::pin;
use std::process::{Command, Stdio};
use std::string::{String, ToString};
use std::task::{Poll, Waker};
use std::time::Duration;
use std::vec::Vec;

use bytes::Bytes;
use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, AssumeRoleWithWebIdentityCredentialProvider, Credential,
    DefaultCredentialProvider, ECSCredentialProvider, ProcessCredentialProvider, RequestSigner, SharedConfig,
    StaticCredentialProvider,
};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Env, Error, FileRead, HttpSend, OsEnv, ProvideCredential, Signer,
    Sleep, StaticEnv,
};
use ring::{digest, hmac};

use crate::config::{Config, Settings};
use crate::driver::http::send;

/// The process's surroundings, with `sasl.aws.profile` as its profile.
fn context(settings: &Settings) -> Context {
    // The library's own list panics on a variable that is not UTF-8.
    let texts = std::env::vars_os().map(|(name, value)| (name.into_string().ok(), value.into_string().ok()));
    let mut envs: HashMap<String, String> = texts.filter_map(|(name, value)| name.zip(value)).collect();
    envs.retain(|_, value| !value.is_empty());
    if let Some(profile) = &settings.aws_profile {
        // These would give a pod's role in place of a profile that has no credentials.
        envs.retain(|name, _| name != "AWS_ROLE_ARN" && name != "AWS_WEB_IDENTITY_TOKEN_FILE");
        envs.insert("AWS_PROFILE".into(), profile.clone());
    }
    let mut trust = Config::default();
    trust.settings.tls_backend = settings.tls_backend;
    trust.settings.ca_file = std::env::var("AWS_CA_BUNDLE").ok().filter(|path| !path.is_empty());
    let host = Host(trust);
    Context::new()
        .with_env(StaticEnv { home_dir: OsEnv.home_dir(), envs })
        .with_file_read(host.clone())
        .with_command_execute(host.clone())
        .with_sleep(host.clone())
        .with_crypto(host.clone())
        .with_http_send(host)
}

/// The region of the environment, or else of the profile.
pub(super) fn configured_region(settings: &Settings) -> Option<String> {
    finish(SharedConfig::new().resolve_region(&context(settings))).ok()?
}

/// It blocks.
pub(super) fn find(settings: &Settings, region: &str) -> Result<Credential, String> {
    let context = context(settings);
    let own = match (&settings.aws_access_key_id, &settings.aws_secret_access_key, &settings.aws_profile) {
        (Some(id), Some(secret), _) => Credential {
            access_key_id: id.clone(),
            secret_access_key: secret.0.clone(),
            session_token: settings.aws_session_token.clone().map(|token| token.0),
            expires_in: None,
        },
        // A profile that was named must not give way to another identity.
        (.., Some(profile)) => {
            let chain = DefaultCredentialProvider::builder().no_env().no_ecs().no_imds().build();
            match ask(&chain, &context)? {
                Some(found) => found,
                None => ask_each(&context)?
                    .ok_or_else(|| format!("the AWS profile {profile} has no credentials"))?,
            }
        }
        _ => match ask(&DefaultCredentialProvider::new(), &context)? {
            Some(found) => found,
            None => ask_each(&context)?.or(ask(&ECSCredentialProvider::new(), &context)?).ok_or(
                "no AWS credentials are in the environment, ~/.aws, or a container's or an instance's role",
            )?,
        },
    };
    let Some(role) = settings.aws_role_arn.clone() else { return Ok(own) };
    let mut key = StaticCredentialProvider::new(&own.access_key_id, &own.secret_access_key);
    if let Some(token) = &own.session_token {
        key = key.with_session_token(token);
    }
    let signer = Signer::new(context.clone(), key, RequestSigner::new("sts", region));
    let mut provider = AssumeRoleCredentialProvider::new(role, signer)
        .with_role_session_name(settings.aws_role_session_name())
        .with_region(region.into())
        .with_regional_sts_endpoint();
    if let Some(id) = &settings.aws_role_external_id {
        provider = provider.with_external_id(id.0.clone());
    }
    ask(&provider, &context)?.ok_or_else(|| "AWS gave no credentials for sasl.aws.role.arn".into())
}

fn ask(
    provider: &impl ProvideCredential<Credential = Credential>,
    context: &Context,
) -> Result<Option<Credential>, String> {
    finish(provider.provide_credential(context))
}

/// A chain passes over a source that fails. One that is asked alone says why.
fn ask_each(context: &Context) -> Result<Option<Credential>, String> {
    finish(SharedConfig::new().load(context))?;
    let web_identity = ask(&AssumeRoleWithWebIdentityCredentialProvider::new(), context)?;
    Ok(web_identity.or(ask(&ProcessCredentialProvider::new(), context)?))
}

fn finish<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, String> {
    // Every call of `Host` is done when it returns, so there is nothing to wait for.
    match pin!(work).poll(&mut std::task::Context::from_waker(Waker::noop())) {
        Poll::Ready(found) => found.map_err(|error| format!("AWS credentials: {error}")),
        Poll::Pending => Err("AWS credentials: their source is busy".into()),
    }
}

/// Holds the TLS settings for AWS's servers.
#[derive(Debug, Clone)]
struct Host(Config);

impl FileRead for Host {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>, Error> {
        Ok(std::fs::read(path)?)
    }
}

impl HttpSend for Host {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, Error> {
        let at_host =
            |why: String| Error::unexpected(format!("{}: {why}", request.uri().host().unwrap_or_default()));
        Ok(send(&self.0, &request).map_err(at_host)?.map(Bytes::from))
    }
}

/// For a profile's `credential_process`.
impl CommandExecute for Host {
    async fn command_execute(&self, program: &str, arguments: &[&str]) -> Result<CommandOutput, Error> {
        let output = Command::new(program).args(arguments).stdin(Stdio::null()).output()?;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}

impl Sleep for Host {
    async fn sleep(&self, duration: Duration) -> Result<(), Error> {
        std::thread::sleep(duration);
        Ok(())
    }
}

fn array<const N: usize>(bytes: impl AsRef<[u8]>) -> Result<[u8; N], Error> {
    bytes
        .as_ref()
        .try_into()
        .map_err(|error: std::array::TryFromSliceError| Error::unexpected(error.to_string()))
}

impl CryptoProvider for Host {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20], Error> {
        array(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32], Error> {
        array(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20], Error> {
        array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32], Error> {
        array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}
