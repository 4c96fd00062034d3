//! Reconnects that skip the certificates, and those that must not.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use pollka::{Config, ErrorKind, TlsError};

use crate::clients::{Sender, until};
use crate::setup::*;
use crate::support::secure::Listener;
use crate::support::{DeadPort, Proxy, Topic};

/// Less than the smallest certificate of the cluster, with the signature that goes with it.
const CERTIFICATE_BYTES: u64 = 400;

struct Gateway {
    sender: Sender,
    proxy: Proxy,
    path: Arc<Path>,
    _topic: Topic,
}

#[derive(Default)]
struct Path {
    is_down: AtomicBool,
    /// Those that were let through.
    connections: AtomicU64,
}

impl Gateway {
    fn new(config: Config) -> Self {
        let (topic, proxy, path) = (topic(), Proxy::default(), Arc::new(Path::default()));
        let (forward, dead, seen) = (proxy.resolver(), DeadPort::new(), path.clone());
        let lookup = move |host: &str, port| {
            if seen.is_down.load(Ordering::SeqCst) {
                return Ok(vec![dead.address()]);
            }
            seen.connections.fetch_add(1, Ordering::SeqCst);
            forward(host, port)
        };
        let config = config.resolver(lookup).reconnect_backoff_max_ms(100).connect_timeout_ms(60_000);
        Self { sender: Sender::new(config, topic.name()), proxy, path, _topic: topic }
    }

    /// What TLS has added to what came from the broker.
    fn tls_bytes(&self) -> u64 {
        self.proxy.moved_bytes().1 - self.sender.producer.stats().bytes_received
    }

    /// Stores a record over a new connection, and returns what TLS added to the broker's side of that.
    fn connect(&mut self) -> u64 {
        let before = self.tls_bytes();
        self.proxy.cut();
        self.sender.send(&numbered(1, 10));
        assert_eq!(self.sender.finish().len(), self.sender.ledger.accepted.len());
        self.tls_bytes() - before
    }

    /// Has several attempts to connect refused.
    fn sit_out_an_outage(&mut self) {
        self.path.is_down.store(true, Ordering::SeqCst);
        self.proxy.cut();
        let connects = self.sender.producer.stats().connects;
        self.sender.send(&numbered(1, 10));
        until("attempts", || {
            self.sender.poll(20);
            (self.sender.producer.stats().connects > connects + 5).then_some(())
        });
        self.path.is_down.store(false, Ordering::SeqCst);
    }
}

/// Only a client certificate's principal may write on the mutual listeners, so each record shows it kept.
fn configs() -> [(&'static str, Config); 4] {
    [
        ("TLS 1.3", tls(Listener::Tls)),
        ("SCRAM", login(Listener::SaslTls, "SCRAM-SHA-256")),
        ("mutual TLS 1.3", mutual(Listener::Mutual, "client")),
        ("mutual TLS 1.2", mutual(Listener::MutualTls12, "client")),
    ]
}

#[test]
fn every_reconnect_resumes_even_after_an_outage() {
    on_both(|| {
        for (name, config) in configs() {
            let mut gateway = Gateway::new(config);
            let full_bytes = gateway.connect();
            for is_after_outage in [false, false, true, false] {
                if is_after_outage {
                    gateway.sit_out_an_outage();
                }
                gateway.path.connections.store(0, Ordering::SeqCst);
                let bytes = gateway.connect();
                // An outage may end with a connection to the bootstrap address too, for which no ticket is left.
                let count = gateway.path.connections.load(Ordering::SeqCst);
                assert!(
                    bytes + CERTIFICATE_BYTES < count * full_bytes,
                    "{name}: {bytes} bytes after {full_bytes}"
                );
            }
        }
    });
}

#[test]
fn tls_1_2_resumes_with_no_ticket() {
    on_both(|| {
        let mut gateway = Gateway::new(mutual(Listener::MutualTls12, "client"));
        gateway.connect();
        let bytes = gateway.connect();
        assert!(bytes < CERTIFICATE_BYTES, "{bytes}");
    });
}

#[test]
fn a_session_outlives_neither_its_ca_nor_its_client_certificate() {
    on_both(|| {
        for listener in [Listener::Mutual, Listener::MutualTls12] {
            for (renewed, cause) in [
                (&[("ca.pem", "other-ca.pem")][..], TlsError::UnknownCa),
                (&[("client.pem", "stranger.pem"), ("client.key", "stranger.key")], TlsError::ClientRefused),
            ] {
                let folder = Scratch::new();
                let [ca, certificate, key] =
                    ["ca.pem", "client.pem", "client.key"].map(|name| folder.write(name, text(name)));
                let mut gateway =
                    Gateway::new(tls(listener).ca_file(&ca).certificate_file(&certificate).key_file(&key));
                gateway.connect();
                gateway.connect();
                for (name, source) in renewed {
                    folder.write(name, text(source));
                }
                gateway.proxy.cut();
                gateway.sender.send(&numbered(1, 10));
                until("the refusal", || {
                    (next_link_failure(&mut gateway.sender).kind() == ErrorKind::Tls(cause)).then_some(())
                });
                assert_eq!(gateway.sender.producer.queued_records(), 1);
            }
        }
    });
}

#[test]
fn a_session_with_one_host_name_does_not_vouch_for_another() {
    on_both(|| {
        let front = crate::front::Front::new("name-only");
        // The front is right for the bootstrap name, and wrong for the address that the broker advertises.
        let topic = topic();
        let mut sender = Sender::new(front.config("localhost"), topic.name());
        sender.send(&numbered(1, 10));
        assert_eq!(next_link_failure(&mut sender).kind(), ErrorKind::Tls(TlsError::WrongHost));
        assert!(sender.producer.stats().replies >= 2);
    });
}
