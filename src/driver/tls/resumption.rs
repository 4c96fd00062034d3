//! The sessions with which a reconnect skips the certificates.
//!
//! rustls's own store goes by host name alone, so brokers behind one name would be offered each other's
//! tickets. It also lets one check of a certificate stand for as long as a broker renews its tickets.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

use rustls::NamedGroup;
use rustls::client::{
    ClientSessionStore, Resumption, Tls12ClientSessionValue, Tls12Resumption, Tls13ClientSessionValue,
};
use rustls::pki_types::ServerName;

use crate::address::Address;
use crate::time::Instant;

const MAX_BROKERS: usize = 16;
/// A member of a group has up to three connections to one broker, and each session is offered once.
const MAX_SESSIONS: usize = 3;
/// A resumed session checks no dates, so after a day the certificates are shown again.
const MAX_AGE_MS: u32 = 86_400_000;

/// The brokers that were last connected to, the latest last.
#[derive(Default)]
pub(super) struct Brokers(Vec<Arc<Broker>>);

/// The sessions that one broker has given.
pub(super) struct Broker {
    address: Address,
    until: Instant,
    sessions: Mutex<Sessions>,
}

#[derive(Default)]
struct Sessions {
    key_exchange: Option<NamedGroup>,
    tls12: VecDeque<Tls12ClientSessionValue>,
    tls13: VecDeque<Tls13ClientSessionValue>,
    /// As DER, because OpenSSL spoils a live session whose connection ends without a farewell.
    #[cfg(feature = "openssl")]
    openssl: VecDeque<Vec<u8>>,
}

impl Brokers {
    /// Where a connection to `address` finds a session, and leaves its own.
    pub fn sessions_with(&mut self, address: &Address, now: Instant) -> Arc<Broker> {
        self.0.retain(|broker| now < broker.until);
        let broker = match self.0.iter().position(|broker| broker.address == *address) {
            Some(index) => self.0.remove(index),
            None => Arc::new(Broker {
                address: address.clone(),
                until: now + MAX_AGE_MS,
                sessions: Mutex::default(),
            }),
        };
        if self.0.len() == MAX_BROKERS {
            self.0.remove(0);
        }
        self.0.push(broker.clone());
        broker
    }
}

impl Broker {
    pub fn for_rustls(self: Arc<Self>) -> Resumption {
        // Java's tickets hold the certificates, and so cost as much as they save. TLS 1.2 can do without.
        Resumption::store(self).tls12_resumption(Tls12Resumption::SessionIdOnly)
    }

    #[cfg(feature = "openssl")]
    pub fn keep_for_openssl(&self, session: Vec<u8>) {
        keep(&mut self.sessions().openssl, session);
    }

    #[cfg(feature = "openssl")]
    pub fn take_for_openssl(&self) -> Option<Vec<u8>> {
        self.sessions().openssl.pop_back()
    }

    fn sessions(&self) -> MutexGuard<'_, Sessions> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn keep<T>(sessions: &mut VecDeque<T>, session: T) {
    if sessions.len() == MAX_SESSIONS {
        sessions.pop_front();
    }
    sessions.push_back(session);
}

impl ClientSessionStore for Broker {
    fn set_kx_hint(&self, _: ServerName<'static>, group: NamedGroup) {
        self.sessions().key_exchange = Some(group);
    }

    fn kx_hint(&self, _: &ServerName<'_>) -> Option<NamedGroup> {
        self.sessions().key_exchange
    }

    fn set_tls12_session(&self, _: ServerName<'static>, session: Tls12ClientSessionValue) {
        keep(&mut self.sessions().tls12, session);
    }

    /// A handshake that succeeds puts it back, so one on which a broker chokes is not offered again.
    fn tls12_session(&self, _: &ServerName<'_>) -> Option<Tls12ClientSessionValue> {
        self.sessions().tls12.pop_back()
    }

    fn remove_tls12_session(&self, _: &ServerName<'static>) {
        self.sessions().tls12.clear();
    }

    fn insert_tls13_ticket(&self, _: ServerName<'static>, ticket: Tls13ClientSessionValue) {
        keep(&mut self.sessions().tls13, ticket);
    }

    fn take_tls13_ticket(&self, _: &ServerName<'static>) -> Option<Tls13ClientSessionValue> {
        self.sessions().tls13.pop_back()
    }
}

/// Shows no secrets.
impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Connects to a port at a time, and says whether what the last connection there left is still known.
    fn remembers(brokers: &mut Brokers, port: u16, now_ms: u32) -> bool {
        brokers.sessions_with(&Address::new("broker", port), Instant::PAST + now_ms);
        brokers.0.last().unwrap().sessions().key_exchange.replace(NamedGroup::X25519).is_some()
    }

    #[test]
    fn a_broker_is_forgotten_after_a_day_however_often_it_is_used() {
        let mut brokers = Brokers::default();
        let times_ms = [0, 1, MAX_AGE_MS - 1, MAX_AGE_MS, MAX_AGE_MS + 1];
        assert_eq!(times_ms.map(|ms| remembers(&mut brokers, 1, ms)), [false, true, true, false, true]);
    }

    #[test]
    fn each_port_is_a_broker_and_the_least_recent_gives_way() {
        let mut brokers = Brokers::default();
        for port in 1..=MAX_BROKERS as u16 {
            assert!(!remembers(&mut brokers, port, 0));
        }
        assert_eq!([1, 100, 1, 2].map(|port| remembers(&mut brokers, port, 0)), [true, false, true, false]);
        assert_eq!(brokers.0.len(), MAX_BROKERS);
    }
}
