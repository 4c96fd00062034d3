//! A security setting that would have no effect is an error.

use pollka::{Admin, Config, Consumer, ErrorKind, Producer, Scope};

use crate::setup::*;
use crate::support::secure::{Listener, file};
use crate::support::{java, kcat};

#[test]
fn every_security_setting_is_refused_by_a_protocol_that_would_ignore_it() {
    let mut checked = 0;
    for property in Config::properties() {
        let protocols = match property.scope() {
            Scope::Tls => ["plaintext", "sasl_plaintext"],
            Scope::Sasl | Scope::OAuth | Scope::Oidc | Scope::Aws | Scope::Kerberos => ["plaintext", "ssl"],
            _ => continue,
        };
        for protocol in protocols {
            let mut config = at(Listener::Plain, &[("security.protocol", protocol)]);
            assert!(
                ["PLAIN", "none", "false", "oidc"]
                    .iter()
                    .any(|value| config.set(property.name(), value).is_ok())
            );
            assert!(Consumer::new(config.clone()).is_err() && Admin::new(config.clone()).is_err());
            assert_invalid(config, &[property.name(), &format!("security.protocol is {protocol}")]);
            checked += 1;
        }
    }
    assert!(checked >= 28, "{checked}");
}

#[test]
fn credentials_must_suit_the_mechanism() {
    assert_invalid(at(Listener::Sasl, &[("security.protocol", "sasl_plaintext")]), &["needs sasl.mechanism"]);
    assert_invalid(sasl(Listener::Sasl, "PLAIN").sasl_username("gateway"), &["sasl.password"]);
    assert_invalid(login(Listener::Sasl, "OAUTHBEARER"), &["would ignore sasl.username"]);
    assert_invalid(login(Listener::Sasl, "PLAIN").oauth_token("abc"), &["sasl.mechanism=OAUTHBEARER"]);
    assert_invalid(sasl(Listener::Sasl, "OAUTHBEARER").oauth_extensions("auth=x"), &["name=value"]);
    let mut producer = Producer::new(login(Listener::Sasl, "PLAIN")).unwrap();
    assert_eq!(producer.set_oauth_token("abc", 1_000).unwrap_err().kind(), ErrorKind::InvalidSetting);
}

#[test]
fn a_ca_is_refused_where_it_would_not_be_consulted() {
    assert_invalid(tls(Listener::Tls).verify_certificates(false), &["enable.ssl.certificate.verification"]);
    assert_invalid(tls(Listener::Tls).ca_file(&file("ca.key")), &["no PEM certificate"]);
}

#[test]
fn an_address_that_cannot_work_is_refused_for_the_right_reason() {
    let address = Listener::Plain.address();
    for (list, reason) in [
        (format!("SASL_SSL://{address}"), "starts with SASL_SSL://, but security.protocol is plaintext"),
        (format!("https://{address}"), "starts with https://, but security.protocol is plaintext"),
        (format!("{address};{address}"), "separate addresses with commas"),
        (format!("\"{address}\""), "has a quote"),
        (format!("['{address}', '{address}']"), "has a quote"),
        (format!("{address}/kafka"), "a path"),
    ] {
        assert_invalid(Config::new(&list), &[reason]);
    }
    assert_invalid(
        tls(Listener::Tls).brokers(&format!("sasl_ssl://{address}")),
        &["security.protocol is ssl"],
    );
}

#[test]
fn an_address_that_kcat_or_java_takes_works() {
    let topic = topic();
    let (plain, secure) = (Listener::Plain.address(), Listener::Tls.address());
    let (slashed, named) = (format!("{plain}/"), format!("INTERNAL://{plain}"));
    kcat::write(&topic, &numbered(1, 10), &[("bootstrap.servers", &slashed)]);
    assert_eq!(java::read(&topic, &[("bootstrap.servers", &named)]).len(), 1);
    for config in [
        Config::new(&slashed),
        Config::new(&named),
        tls(Listener::Tls).brokers(&format!("PLAINTEXT://{secure}")),
    ] {
        assert_connects(config);
    }
}
