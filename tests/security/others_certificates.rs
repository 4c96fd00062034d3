//! The certificates that people's scripts make. What kcat verifies, OpenSSL verifies here, and rustls says so.

use pollka::{Config, Error, TlsError};

use crate::clients::Sender;
use crate::front::Front;
use crate::setup::*;
use crate::support::kcat;
use crate::support::secure::{Listener, file};

/// The listener, its certificate and CA, and what rustls makes of them.
const KINDS: [(Listener, &str, &str, TlsError); 5] = [
    (Listener::Version1, "v1", "ca", TlsError::OldCertificate),
    (Listener::CnOnly, "cn-only", "ca", TlsError::NoAlternativeName),
    (Listener::SelfSigned, "self-signed", "self-signed", TlsError::CaAsBroker),
    (Listener::P521, "p521", "ca", TlsError::NothingInCommon),
    (Listener::UnderP521, "under-p521", "p521-ca", TlsError::Other),
];

fn pem(name: &str) -> String {
    file(&format!("{name}.pem"))
}

fn failure(config: Config) -> Error {
    next_link_failure(&mut Sender::new(config, "any"))
}

#[test]
fn each_kind_that_kcat_verifies_carries_records() {
    for (listener, _, ca, _) in KINDS {
        let (topic, stored) = on_openssl(|| round_trip(tls(listener).ca_file(&pem(ca))));
        let theirs = [
            ("bootstrap.servers", &*listener.address()),
            ("security.protocol", "ssl"),
            ("ssl.ca.location", &pem(ca)),
            ("ssl.endpoint.identification.algorithm", "https"),
        ];
        assert_eq!(kcat::read(&topic, &theirs).len(), stored.len(), "{listener:?}");
    }
}

#[test]
fn each_kind_is_refused_from_another_ca_for_another_host_or_when_it_has_expired() {
    on_openssl(|| {
        for (listener, name, ca, _) in KINDS {
            assert_fails(tls(listener).ca_file(&pem("other-ca")), TlsError::UnknownCa, &["unknown CA"]);
            let elsewhere = Front::new(name).config("elsewhere.invalid").ca_file(&pem(ca));
            assert_fails(elsewhere, TlsError::WrongHost, &["another host", "localhost"]);
            let expired = format!("{name}-expired");
            let config = Front::new(&expired).config("localhost").ca_file(&pem(if name == ca {
                &expired
            } else {
                ca
            }));
            assert_fails(config, TlsError::Expired, &["has expired"]);
        }
    });
}

#[test]
fn rustls_names_each_kind_and_the_back_end_that_verifies_it() {
    for (listener, _, ca, kind) in KINDS {
        assert_fails(tls(listener).ca_file(&pem(ca)), kind, &["ssl.backend=openssl"]);
    }
    round_trip(with(tls(Listener::CnOnly), &[("ssl.endpoint.identification.algorithm", "none")]));
    round_trip(at(Listener::Version1, &[("security.protocol", "ssl")]).verify_certificates(false));
}

#[test]
fn weak_certificates_are_refused_in_words() {
    on_both(|| {
        assert_fails(tls(Listener::Rsa1024), TlsError::WeakCertificate, &["too weak", "2048 bits"]);
        assert_says(&failure(tls(Listener::Sha1)), &["SHA-"]);
        assert_fails(tls(Listener::Dsa), TlsError::NothingInCommon, &["DSA"]);
    });
}

#[test]
fn a_revoked_certificate_is_refused_and_a_new_list_is_noticed() {
    assert_invalid(
        tls(Listener::Tls).crl_file(&file("none.crl")),
        &["ssl.crl.location needs ssl.backend=openssl"],
    );
    on_openssl(|| {
        let folder = Scratch::new();
        let config = tls(Listener::Tls).crl_file(&folder.write("list", text("broker.crl")));
        let topic = topic();
        let mut sender = Sender::new(config, topic.name());
        sender.send(&numbered(1, 10));
        assert_says(&next_link_failure(&mut sender), &["has been revoked"]);
        folder.write("list", text("none.crl"));
        assert_eq!(sender.finish().len(), 1);
        assert_invalid(tls(Listener::Tls).crl_file(&pem("ca")), &["no revocation list"]);
    });
}

#[test]
fn lists_of_versions_ciphers_and_curves_are_kept_to() {
    let only_12 = || mutual(Listener::MutualTls12, "client");
    on_both(|| {
        assert_connects(only_12().tls_versions("TLSv1.2, TLSv1.1,TLSv1"));
        assert_fails(only_12().tls_versions("TLSv1.3"), TlsError::NothingInCommon, &["TLS version"]);
        assert_invalid(only_12().tls_versions("TLSv1.1"), &["ssl.enabled.protocols", "too weak"]);
    });
    on_openssl(|| {
        for list in [
            "ECDHE-ECDSA-AES128-SHA256",
            "TLS_AES_256_GCM_SHA384:ECDHE-ECDSA-AES256-GCM-SHA384",
            "TLS_AES_128_GCM_SHA256, TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
        ] {
            assert_connects(only_12().cipher_suites(list));
        }
        // The broker's key is EC.
        for list in
            ["ECDHE-RSA-AES128-GCM-SHA256", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", "TLS_AES_128_GCM_SHA256"]
        {
            assert_fails(only_12().cipher_suites(list), TlsError::NothingInCommon, &["cipher"]);
        }
        assert_connects(tls(Listener::Tls).curves("P-384").signature_algorithms("ECDSA+SHA256"));
        assert_fails(
            tls(Listener::Tls).signature_algorithms("RSA-PSS+SHA256"),
            TlsError::NothingInCommon,
            &[],
        );
        for name in ["ssl.cipher.suites", "ssl.curves.list", "ssl.sigalgs.list", "ssl.providers"] {
            assert_invalid(with(tls(Listener::Tls), &[(name, "none-such")]), &[name]);
        }
        assert_invalid(tls(Listener::Tls).cipher_suites("eNULL"), &["ssl.cipher.suites"]);
    });
}
