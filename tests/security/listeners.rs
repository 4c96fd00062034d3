//! Records through each listener, and what a client is told when it has the wrong one.

use pollka::{Config, LinkError, LoginError, TlsError};

use crate::clients::{self, PATIENCE_MS};
use crate::data::assert_same;
use crate::setup::*;
use crate::support::secure::{Listener, PASSWORD, file};
use crate::support::{Properties, kcat};

/// Both clients take the same properties, and each reads what the other wrote.
fn agree_with_kcat(listener: Listener, properties: Properties) {
    let (address, config) = (listener.address(), at(listener, properties));
    let theirs = [properties, &[("bootstrap.servers", &address)]].concat();
    let (topic, stored) = round_trip(config.clone());
    kcat::write(&topic, &numbered(10, 10), &theirs);
    let all = kcat::read(&topic, &theirs);
    assert_eq!(all.len(), stored.len() + 10);
    assert_same(&all[..stored.len()], &stored);
    assert_same(&clients::read(config, &topic), &all);
}

#[test]
fn records_pass_over_tls() {
    on_both(|| {
        agree_with_kcat(Listener::Tls, &[("security.protocol", "SSL"), ("ssl.ca.location", &file("ca.pem"))]);
    });
}

#[test]
fn records_pass_over_mutual_tls_of_both_versions() {
    on_both(|| {
        for listener in [Listener::Mutual, Listener::MutualTls12] {
            let properties = [
                ("security.protocol", "ssl"),
                ("ssl.ca.location", &file("ca.pem")),
                ("ssl.certificate.location", &file("client.pem")),
                ("ssl.key.location", &file("client.key")),
            ];
            agree_with_kcat(listener, &properties);
        }
    });
}

#[test]
fn records_pass_after_a_plain_login() {
    on_both(|| {
        let user = [("sasl.mechanisms", "PLAIN"), ("sasl.username", "gateway"), ("sasl.password", PASSWORD)];
        agree_with_kcat(Listener::Sasl, &[&user[..], &[("security.protocol", "sasl_plaintext")]].concat());
        let tls = [("security.protocol", "sasl_ssl"), ("ssl.ca.location", &file("ca.pem"))];
        agree_with_kcat(Listener::SaslTls, &[&user[..], &tls].concat());
    });
}

/// Debian's kcat doubles the SCRAM nonce, which Kafka 4 refuses, so it reads from the plain listener.
fn assert_stores(config: Config) {
    let (topic, stored) = round_trip(config);
    assert_same(&kcat::read(&topic, &[]), &stored);
}

#[test]
fn records_pass_after_either_scram_login() {
    for listener in [Listener::Sasl, Listener::SaslTls] {
        assert_stores(login(listener, "SCRAM-SHA-256"));
        assert_stores(login(listener, "SCRAM-SHA-512"));
    }
}

#[test]
fn records_pass_after_a_login_with_a_token() {
    for listener in [Listener::Sasl, Listener::SaslTls] {
        assert_stores(
            sasl(listener, "OAUTHBEARER").oauth_token(&lasting_token()).oauth_extensions("site=north"),
        );
    }
}

#[test]
fn an_admin_logs_in_too() {
    let (topic, stored) = round_trip(tls(Listener::Tls));
    let mut admin = pollka::Admin::new(login(Listener::SaslTls, "SCRAM-SHA-512")).unwrap();
    assert_eq!(admin.watermarks(topic.name(), 0, PATIENCE_MS).unwrap().high, stored.len() as i64);
}

#[test]
fn a_plain_client_is_told_that_the_listener_expects_tls() {
    assert_fails(at(Listener::Tls, &[]), LinkError::ExpectsTls, &["expects TLS", "security.protocol"]);
}

#[test]
fn a_tls_client_is_told_that_the_listener_is_plain() {
    on_both(|| {
        for listener in [Listener::Plain, Listener::Sasl] {
            assert_fails(tls(listener), TlsError::NotTls, &["does not answer in TLS", "security.protocol"]);
        }
    });
}

#[test]
fn a_client_with_no_login_is_told_that_the_listener_wants_one() {
    for config in [at(Listener::Sasl, &[]), tls(Listener::SaslTls)] {
        assert_fails(config, LoginError::Expected, &["may want a login", "security.protocol"]);
    }
}

#[test]
fn a_client_with_a_login_is_told_that_the_listener_takes_none() {
    assert_fails(
        login(Listener::Plain, "PLAIN"),
        LoginError::NotExpected,
        &["no login", "security.protocol"],
    );
}
