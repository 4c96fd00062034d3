//! Asking the application for OAUTHBEARER tokens, and giving them and new passwords to every client.

use std::time::{Duration, Instant};

use super::client::Token;
use super::{Handle, State};
use crate::code::Code;
use crate::error::Error;
use crate::event::{Kind, Notice};
use crate::ffi::{Buffer, Text, array, guard};
use crate::queue::{MAIN, SASL};
use crate::time::unix_time;

const AFTER_FAILURE: Duration = Duration::from_secs(10);
/// Keeps a token that is refused from being replaced without a pause.
const AFTER_SUCCESS: Duration = Duration::from_millis(500);
const MAX_LIFETIME: Duration = Duration::from_secs(1 << 32);

impl State {
    pub(super) fn token_deadline(&mut self) -> Option<Instant> {
        let is_needed = self.producer.clients().any(|producer| producer.needs_oauth_token())
            || self.consumer.as_ref().is_some_and(|consumer| consumer.client.needs_oauth_token());
        self.cx.access.ask_at.filter(|_| is_needed)
    }

    pub(super) fn ask_for_token(&mut self, now: Instant) {
        if self.token_deadline().is_none_or(|ask_at| now < ask_at) {
            return;
        }
        let conf = &self.cx.handle.conf;
        let settings: String = conf.read("sasl.oauthbearer.config");
        self.cx.access.ask_at = None;
        if conf.wants(Kind::TokenRefresh) {
            let queue = if self.cx.handle.has_sasl_queue() { SASL } else { MAIN };
            self.cx.queues.post(queue, Notice::new(Kind::TokenRefresh, Code::NONE, settings));
        }
    }

    fn set_token(&mut self, mut token: Token) -> Result<(), String> {
        if token.extensions.is_empty() {
            token.extensions = self.cx.handle.conf.read("sasl.oauthbearer.extensions");
        }
        let (mut clients, cx) = self.clients();
        clients.try_for_each(|client| client.give_token(&token)).map_err(|error| error.to_string())?;
        (cx.access.token, cx.access.ask_at) = (Some(token), Some(Instant::now() + AFTER_SUCCESS));
        Ok(())
    }

    fn set_password(&mut self, user: &str, password: &str) -> Result<(), pollka::Error> {
        let config = self.cx.access.config.clone().sasl_username(user).sasl_password(password);
        self.admins.forget_idle();
        let (mut clients, cx) = self.clients();
        clients.try_for_each(|client| client.replace_credentials(&config))?;
        cx.access.config = config;
        Ok(())
    }

    fn fail_token(&mut self, why: &str) {
        self.cx.access.ask_at = Some(Instant::now() + AFTER_FAILURE);
        self.cx.raise(Code::AUTHENTICATION, format_args!("no OAUTHBEARER token could be had: {why}"));
    }
}

impl Handle {
    pub fn uses_tokens(&self) -> bool {
        self.conf.read::<String>("sasl.mechanism").eq_ignore_ascii_case("OAUTHBEARER")
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_oauthbearer_set_token(
    handle: &Handle,
    value: Text,
    expires_at_ms: i64,
    _principal: Text,
    extensions: *const Text,
    extension_count: usize,
    reason: Buffer,
    size: usize,
) -> Code {
    let set = || {
        let left = Duration::from_millis(expires_at_ms.max(0) as u64).checked_sub(unix_time());
        // SAFETY: the header asks for `extension_count` strings.
        let (pairs, []) = unsafe { array(extensions, extension_count) }.unwrap_or_default().as_chunks()
        else {
            return Err("extensions are names and values in turn".into());
        };
        let escaped = |text: &Text| text.text().replace('\\', "\\\\").replace(',', "\\,");
        let pairs: Vec<String> =
            pairs.iter().map(|[name, value]| format!("{}={}", name.text(), escaped(value))).collect();
        handle.lock_to_change().set_token(Token {
            value: value.text().into(),
            extensions: pairs.join(","),
            expires_at: Instant::now() + left.ok_or("the token has expired")?.min(MAX_LIFETIME),
        })
    };
    guard(|| {
        let code = if handle.uses_tokens() { Code::INVALID_ARG } else { Code::STATE };
        Code::of(set().map_err(|why: String| reason.write(size, why)).map_err(|()| code))
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_oauthbearer_set_token_failure(handle: &Handle, why: Text) -> Code {
    guard(|| match why.text() {
        _ if !handle.uses_tokens() => Code::STATE,
        why if why.is_empty() => Code::INVALID_ARG,
        why => {
            handle.lock_to_change().fail_token(&why);
            Code::NONE
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_sasl_set_credentials(
    handle: &Handle,
    user: Text,
    password: Text,
) -> Option<Box<Error>> {
    let mut refusal = None;
    let panic = Error::guard(|| {
        refusal = handle.lock_to_change().set_password(&user.text(), &password.text()).err();
        Code::NONE
    });
    panic.or(refusal.map(|why| Error::new(Code::INVALID_ARG, why)))
}
