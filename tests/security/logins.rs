//! Logins that fail, and users who may do nothing.

use std::time::{Duration, Instant, SystemTime};

use pollka::{Consumer, Error, ErrorCode, ErrorKind, LoginError, Offset};

use crate::clients::{PATIENCE_MS, Sender, until};
use crate::setup::*;
use crate::support::secure::Listener;

#[test]
fn a_wrong_password_or_user_is_named() {
    for mechanism in PASSWORD_MECHANISMS {
        let right = login(Listener::SaslTls, mechanism);
        for config in [right.clone().sasl_password("guess"), right.sasl_username("no,such=user")] {
            assert_fails(config, LoginError::WrongPassword, &["refused the login", "sasl.password"]);
        }
    }
}

#[test]
fn a_mechanism_that_is_not_offered_is_named_with_those_that_are() {
    let config = login(Listener::OnlyScram512, "PLAIN");
    assert_fails(config, LoginError::MechanismNotOffered, &["sasl.mechanism", "it offers SCRAM-SHA-512"]);
    assert_connects(login(Listener::OnlyScram512, "SCRAM-SHA-512"));
}

#[test]
fn an_expired_token_is_named_with_the_brokers_reason() {
    let config =
        sasl(Listener::Sasl, "OAUTHBEARER").oauth_token(&token(SystemTime::now() - Duration::from_secs(60)));
    assert_fails(config, LoginError::TokenRefused, &["refused the token", "expiry", "invalid_token"]);
}

#[test]
fn a_refused_login_backs_off_and_stays_the_obstacle() {
    let start = Instant::now();
    let mut sender = Sender::new(login(Listener::Sasl, "PLAIN").sasl_password("guess"), "any");
    sender.send(&numbered(1, 10));
    next_link_failure(&mut sender);
    until("two more attempts", || {
        sender.poll(20);
        (sender.producer.stats().connects >= 3).then_some(())
    });
    // The waits are 1.6 s and 3.2 s, less a quarter at most. Other failures start from 0.1 s.
    assert!(start.elapsed() >= Duration::from_millis(3_600), "{:?}", start.elapsed());
    assert_eq!(sender.try_flush(0).unwrap_err().kind(), ErrorKind::Login(LoginError::WrongPassword));
}

#[test]
fn a_missing_acl_is_named_to_a_producer_and_a_consumer() {
    let (topic, guest) = (topic(), login(Listener::Sasl, "PLAIN").sasl_username("guest"));
    let check = |error: Error| {
        assert_eq!(error.kind(), ErrorKind::Broker(ErrorCode::TOPIC_AUTHORIZATION_FAILED), "{error}");
        assert_says(&error, &["no ACL", "grant this user"]);
    };
    let mut sender = Sender::new(guest.clone(), topic.name());
    sender.send(&numbered(1, 10));
    sender.try_flush(PATIENCE_MS).unwrap();
    check(sender.ledger.failures()[0].1.failure().unwrap().kind.into());

    let mut consumer = Consumer::new(guest).unwrap();
    consumer.assign(topic.name(), 0, Offset::Beginning).unwrap();
    check(consumer.poll(PATIENCE_MS).unwrap_err());
}
