//! The client's own certificate and key.

use pollka::{Config, ErrorKind, TlsError};

use crate::clients::Sender;
use crate::setup::*;
use crate::support::Proxy;
use crate::support::secure::{Listener, file};

fn with_key(certificate: &str, key: &str) -> Config {
    tls(Listener::Mutual).certificate_pem(&text(certificate)).key_pem(key)
}

#[test]
fn every_form_of_key_works_as_a_file_and_as_text() {
    on_both(|| {
        let scratch = Scratch::new();
        for (name, command, label) in [
            ("client", "pkey", "PRIVATE KEY"),
            ("client", "pkey -traditional", "EC PRIVATE KEY"),
            ("client-rsa", "pkey", "PRIVATE KEY"),
            ("client-rsa", "pkey -traditional", "RSA PRIVATE KEY"),
            ("client", "pkcs8 -topk8 -passout pass:sesame", "ENCRYPTED PRIVATE KEY"),
            (
                "client-rsa",
                "pkcs8 -topk8 -v2 des3 -v2prf hmacWithSHA1 -passout pass:sesame",
                "ENCRYPTED PRIVATE KEY",
            ),
        ] {
            let key = convert(&format!("{name}.key"), command);
            assert!(key.starts_with(&format!("-----BEGIN {label}-----")), "{command}");
            let from_file = mutual(Listener::Mutual, name).key_file(&scratch.write("key", &key));
            for config in [from_file, with_key(&format!("{name}.pem"), &key)] {
                assert_connects(if command.contains("sesame") {
                    config.key_password("sesame")
                } else {
                    config
                });
            }
        }
    });
}

#[test]
fn pem_survives_editors_yaml_and_environment_variables() {
    on_both(|| {
        let scratch = Scratch::new();
        let windows = |name| scratch.write(name, format!("\u{feff}{}", text(name).replace('\n', "\r\n")));
        let config = tls(Listener::Mutual).ca_file(&windows("ca.pem"));
        assert_connects(config.certificate_file(&windows("client.pem")).key_file(&windows("client.key")));
        for newline in ["\r\n", "\n    ", "\\n", " ", ""] {
            assert_connects(with_key("client.pem", &text("client.key").replace('\n', newline)));
        }
        let both = scratch.write("both", text("client.key") + &text("client.pem"));
        assert_connects(tls(Listener::Mutual).certificate_file(&both).key_file(&both));
    });
}

#[test]
fn a_version_1_client_certificate_is_presented() {
    on_both(|| {
        assert_connects(mutual(Listener::Mutual, "v1"));
    });
}

#[test]
fn an_unusable_key_is_refused_at_once_with_the_remedy() {
    on_both(|| {
        let encrypted = with_key("client.pem", &convert("client.key", "pkcs8 -topk8 -passout pass:sesame"));
        assert_invalid(encrypted.clone(), &["encrypted", "set ssl.key.password"]);
        assert_invalid(encrypted.key_password("barley"), &["ssl.key.password does not decrypt"]);
        assert_invalid(
            with_key("client.pem", &text("stranger.key")),
            &["does not belong to ssl.certificate.pem"],
        );
        assert_invalid(with_key("client.pem", &text("client.key")[..100]), &["ssl.key.pem", "no whole PEM"]);
        assert_invalid(
            with_key("client.key", &text("client.key")),
            &["ssl.certificate.pem", "no PEM certificate"],
        );
        assert_invalid(tls(Listener::Mutual).key_file(&file("client.key")), &["needs both"]);
        assert_invalid(mutual(Listener::Mutual, "absent"), &["absent.pem", "No such file"]);
    });
}

#[test]
fn a_missing_or_untrusted_client_certificate_is_named() {
    on_both(|| {
        for listener in [Listener::Mutual, Listener::MutualTls12] {
            for config in [tls(listener), mutual(listener, "stranger"), mutual(listener, "expired")] {
                assert_fails(
                    config,
                    TlsError::ClientRefused,
                    &["client certificate", "ssl.certificate.location"],
                );
            }
        }
    });
}

#[test]
fn renewed_files_are_used_on_the_next_connection_and_half_a_renewal_is_not() {
    on_both(|| {
        let (topic, scratch, proxy) = (topic(), Scratch::new(), Proxy::default());
        let install = |name, source| scratch.write(name, text(source));
        let config = tls(Listener::Mutual)
            .ca_file(&install("ca", "other-ca.pem"))
            .certificate_file(&install("certificate", "stranger.pem"))
            .key_file(&install("key", "stranger.key"));
        let mut sender = Sender::new(config.resolver(proxy.resolver()), topic.name());
        sender.send(&numbered(1, 10));
        assert_eq!(next_link_failure(&mut sender).kind(), ErrorKind::Tls(TlsError::UnknownCa));
        install("ca", "ca.pem");
        assert_eq!(next_link_failure(&mut sender).kind(), ErrorKind::Tls(TlsError::ClientRefused));
        install("certificate", "client.pem");
        install("key", "client.key");
        assert_eq!(sender.finish().len(), 1);

        install("certificate", "client-rsa.pem");
        assert!(proxy.cut() > 0);
        sender.send(&numbered(1, 10));
        assert_eq!(sender.finish().len(), 2);
    });
}
