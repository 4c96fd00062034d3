//! An application's own mechanism or source of tokens, MSK's tokens, and credentials that change.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

use pollka::{
    Address, Admin, Config, Consumer, Error, ErrorKind, LoginError, OAuthToken, Offset, Producer,
    SaslExchange, SaslMechanism,
};

use crate::clients::{self, PATIENCE_MS, Sender};
use crate::setup::*;
use crate::support::secure::{Listener, PASSWORD};

/// PLAIN, with a password that another thread takes a moment to bring.
#[derive(Clone)]
struct Vault {
    password: String,
    is_open: Arc<AtomicBool>,
    has_spoken: bool,
}

impl SaslMechanism for Vault {
    fn name(&self) -> &str {
        "PLAIN"
    }

    fn start(&self, broker: &Address) -> Box<dyn SaslExchange> {
        assert_eq!(broker.to_string(), Listener::Sasl.address());
        Box::new(Self { is_open: Arc::default(), ..self.clone() })
    }
}

impl SaslExchange for Vault {
    fn respond(&mut self, _: &[u8], waker: &Waker) -> Poll<Result<Option<Vec<u8>>, Error>> {
        if !self.is_open.load(Ordering::SeqCst) {
            let (is_open, waker) = (self.is_open.clone(), waker.clone());
            thread::spawn(move || {
                thread::sleep(Duration::from_millis(200));
                is_open.store(true, Ordering::SeqCst);
                waker.wake();
            });
            return Poll::Pending;
        }
        let message = format!("\0gateway\0{}", self.password).into_bytes();
        Poll::Ready(Ok((!std::mem::replace(&mut self.has_spoken, true)).then_some(message)))
    }
}

fn vault(password: &str) -> Config {
    let vault = Vault { password: password.into(), is_open: Arc::default(), has_spoken: false };
    at(Listener::Sasl, &[("security.protocol", "sasl_plaintext")]).custom_sasl_mechanism(vault)
}

#[test]
fn an_applications_own_mechanism_may_wait_and_wakes_the_client() {
    let (topic, stored) = round_trip(vault(PASSWORD));
    // Shorter than any timer that would make up for a lost wake.
    let ends = Admin::new(vault(PASSWORD)).unwrap().watermarks(topic.name(), 0, 9_000).unwrap();
    assert_eq!(ends.high, stored.len() as i64);
    assert_fails(vault("guess"), LoginError::Refused, &["Invalid username or password"]);
    assert_fails(vault(&"x".repeat(20_000)), ErrorKind::InvalidSetting, &["the limit is 18432"]);
    assert_invalid(with(vault(PASSWORD), &[("security.protocol", "plaintext")]), &["security.protocol"]);
}

#[test]
fn an_applications_source_of_tokens_is_asked_once_for_all_its_clients_and_may_fail() {
    let calls = Arc::new(AtomicU32::new(0));
    let counted = calls.clone();
    let base = at(Listener::Sasl, &[("security.protocol", "sasl_plaintext")]);
    let config = base.oauth_token_source(move || match counted.fetch_add(1, Ordering::SeqCst) {
        0 => Err("the vault is sealed".into()),
        1 => panic!("a fault of the application's"),
        _ => Ok(OAuthToken { value: lasting_token(), lifetime_ms: 3_600_000 }),
    });
    assert_fails(config.clone(), LoginError::TokenUnavailable, &["the vault is sealed"]);
    round_trip(config.oauth_extensions("pools=a,b"));
    assert_eq!(calls.load(Ordering::SeqCst), 3);
}

pub fn iam(secret: &str) -> Config {
    let config =
        with(tls(Listener::Iam), &[("security.protocol", "sasl_ssl"), ("sasl.mechanism", "AWS_MSK_IAM")]);
    config.aws_region("eu-west-1").aws_access_key_id("gateway").aws_secret_access_key(secret)
}

#[test]
fn a_token_for_msk_logs_in_and_one_with_another_key_or_region_does_not() {
    round_trip(iam(PASSWORD).aws_session_token("FwoG/ZXIv+YXdz=="));
    assert_fails(iam("guess"), LoginError::TokenRefused, &[]);
    assert_fails(iam(PASSWORD).aws_region("us-east-1"), LoginError::TokenRefused, &[]);
    assert_invalid(iam(PASSWORD).aws_region("evil.invalid/"), &["sasl.aws.region"]);
}

#[test]
fn new_credentials_mend_a_refused_login_and_keep_the_queue() {
    for mechanism in PASSWORD_MECHANISMS {
        let (topic, right) = (topic(), login(Listener::SaslTls, mechanism));
        let wrong = right.clone().sasl_password("expired").reconnect_backoff_ms(3_600_000);
        let mut sender = Sender::new(wrong.clone(), topic.name());
        sender.send(&numbered(3, 10));
        assert_eq!(next_link_failure(&mut sender).kind(), ErrorKind::Login(LoginError::WrongPassword));
        sender.producer.replace_credentials(&right).unwrap();
        assert_eq!(sender.finish().len(), 3);

        let mut consumer = Consumer::new(wrong.clone()).unwrap();
        consumer.assign(topic.name(), 0, Offset::Beginning).unwrap();
        consumer.poll(0).unwrap();
        consumer.replace_credentials(&right).unwrap();
        assert_eq!(clients::take(&mut consumer, 3).len(), 3);
        let mut admin = Admin::new(wrong).unwrap();
        admin.replace_credentials(&right).unwrap();
        assert_eq!(admin.watermarks(topic.name(), 0, PATIENCE_MS).unwrap().high, 3);
    }
}

#[test]
fn credentials_that_cannot_take_the_place_of_the_old_are_refused() {
    let plain = login(Listener::Sasl, "PLAIN");
    let mut producer = Producer::new(plain.clone()).unwrap();
    for (config, words) in [
        (login(Listener::Sasl, "SCRAM-SHA-256"), "the same sasl.mechanism"),
        (plain.sasl_password(&"x".repeat(10_000)), "longer than the budget"),
        (Config::default(), "a SASL protocol"),
    ] {
        assert_says(&producer.replace_credentials(&config).unwrap_err(), &[words]);
    }
}
