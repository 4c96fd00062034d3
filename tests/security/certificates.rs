//! Verifying the broker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use pollka::rustls::pki_types::pem::PemObject;
use pollka::rustls::pki_types::{CertificateDer, UnixTime};
use pollka::rustls::time_provider::TimeProvider;
use pollka::rustls::{ClientConfig, RootCertStore};
use pollka::{Config, ErrorKind, TlsError};

use crate::clients::Sender;
use crate::front::Front;
use crate::setup::*;
use crate::support::secure::{Listener, file};

const ANY_HOST: &str = "ssl.endpoint.identification.algorithm=none";

fn any_host(config: Config) -> Config {
    with(config, &[ANY_HOST.split_once('=').unwrap()])
}

#[test]
fn an_unknown_ca_is_named() {
    on_both(|| {
        let config = tls(Listener::Tls).ca_file(&file("other-ca.pem"));
        assert_fails(config, TlsError::UnknownCa, &["unknown CA", "ssl.ca.location"]);
    });
}

#[test]
fn the_system_roots_are_the_default_and_lack_a_private_ca() {
    on_both(|| {
        assert_fails(
            at(Listener::Tls, &[("security.protocol", "ssl")]),
            TlsError::UnknownCa,
            &["unknown CA"],
        );
    });
}

#[test]
fn a_ca_may_be_text_or_in_a_bundle_or_a_folder() {
    on_both(|| {
        let bare = || at(Listener::Tls, &[("security.protocol", "ssl")]);
        let folder = Scratch::new();
        assert_connects(bare().ca_pem(&text("ca.pem")));
        assert_connects(bare().ca_file(&folder.write("bundle.pem", text("other-ca.pem") + &text("ca.pem"))));
        assert_connects(bare().ca_file(&folder));
        assert_connects(bare().ca_file(&file("ca.pem")).ca_pem(&text("other-ca.pem")));
        assert_connects(bare().ca_file(&file("other-ca.pem")).ca_pem(&text("ca.pem")));
    });
}

#[test]
fn a_certificate_for_another_host_is_refused_with_the_names_that_it_has() {
    on_both(|| {
        let front = Front::new("wrong-host");
        assert_fails(
            front.config("localhost"),
            TlsError::WrongHost,
            &["another host", "elsewhere.invalid", ANY_HOST],
        );
        round_trip(any_host(front.config("localhost")));
    });
}

#[test]
fn names_and_addresses_are_each_verified_and_only_names_are_sent() {
    on_both(|| {
        let (by_name, by_address) = (Front::new("name-only"), Front::new("address-only"));
        assert_connects(by_name.config("localhost"));
        assert_connects(by_address.config("127.0.0.1"));
        assert_eq!(by_name.seen.names.lock().unwrap()[0].as_deref(), Some("localhost"));
        assert_eq!(by_address.seen.names.lock().unwrap()[0], None);
        assert_connects(by_name.config("localhost."));
        assert_fails(by_name.config("127.0.0.1"), TlsError::WrongHost, &["another host"]);
        assert_fails(by_address.config("elsewhere.invalid"), TlsError::WrongHost, &["another host"]);
    });
}

#[test]
fn a_certificate_outside_its_dates_is_named() {
    on_both(|| {
        assert_fails(
            Front::new("expired").config("localhost"),
            TlsError::Expired,
            &["has expired", "renew", "clock"],
        );
        assert_fails(
            Front::new("future").config("localhost"),
            TlsError::NotYetValid,
            &["not valid yet", "clock"],
        );
    });
}

#[test]
fn without_the_host_check_the_chain_and_dates_are_still_verified() {
    on_both(|| {
        assert_fails(
            any_host(Front::new("stranger").config("localhost")),
            TlsError::UnknownCa,
            &["unknown CA"],
        );
        assert_fails(
            any_host(Front::new("expired").config("localhost")),
            TlsError::Expired,
            &["has expired"],
        );
    });
}

#[derive(Debug)]
struct DeviceClock {
    is_set: AtomicBool,
}

impl TimeProvider for DeviceClock {
    fn current_time(&self) -> Option<UnixTime> {
        let since_boot = UnixTime::since_unix_epoch(Duration::from_secs(40));
        Some(if self.is_set.load(Ordering::SeqCst) { UnixTime::now() } else { since_boot })
    }
}

fn own_config(clock: Arc<DeviceClock>) -> Config {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(file("ca.pem")).unwrap()).unwrap();
    #[allow(deprecated, reason = "the only provider in this build is ring")]
    let mut own = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    own.time_provider = clock;
    at(Listener::Tls, &[("security.protocol", "ssl")]).tls(Arc::new(own))
}

#[test]
fn the_callers_own_rustls_configuration_is_used_and_never_mixed_with_settings() {
    let config = own_config(Arc::new(DeviceClock { is_set: true.into() }));
    round_trip(config.clone());
    assert_invalid(config.clone().ca_file(&file("ca.pem")), &["ssl.ca.location would be ignored"]);
    assert_invalid(with(config, &[("security.protocol", "plaintext")]), &["security.protocol"]);
}

#[test]
fn records_wait_for_a_clock_in_1970_to_be_set() {
    let (topic, clock) = (topic(), Arc::new(DeviceClock { is_set: false.into() }));
    let mut sender = Sender::new(own_config(clock.clone()), topic.name());
    sender.send(&numbered(5, 10));
    assert_says(&next_link_failure(&mut sender), &["clock is probably not set"]);
    assert_eq!(sender.try_flush(100).unwrap_err().kind(), ErrorKind::Tls(TlsError::NotYetValid));
    clock.is_set.store(true, Ordering::SeqCst);
    assert_eq!(sender.finish().len(), 5);
}
