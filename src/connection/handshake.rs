//! From a closed connection to a ready one: connecting, agreeing on versions, then logging in.

use super::{Call, Connection, Incoming, Latency, Owner, Request, Shared, State};
use crate::address::Address;
use crate::config::invalid;
use crate::error::{ErrorCode, ErrorKind};
use crate::network::Io;
use crate::pool::Pool;
use crate::time::Instant;
use crate::wire::fields;
use crate::wire::schema::Part;
use crate::wire::writer::Writer;
use crate::wire::{Api, Versions, requests};

impl Connection {
    pub(super) fn open(&mut self, shared: &mut Shared, io: &mut Io<'_>, address: &Address) {
        log::debug!("socket {}: connecting to {address}", self.socket);
        shared.status.stats.connects += 1;
        self.traffic.connects += 1;
        self.serial = shared.status.stats.connects;
        self.state = State::Negotiating { until: io.now };
        self.versions = Versions::default();
        self.login_due = Instant::NEVER;
        self.latency = Latency::UNKNOWN;
        self.has_served = false;
        self.has_metadata = false;
        #[cfg(feature = "transactions")]
        {
            self.transaction_version = 0;
        }
        self.plan_login(shared, address);
        let connected = match shared.protocol.has_tls() && !io.network.is_encrypted() {
            true => Err(invalid("security.protocol asks for TLS, and the host's Network does not encrypt")),
            false => io.network.connect(self.socket, address),
        };
        match connected {
            Ok(()) => self.ask_versions(shared, io, Api::ApiVersions.spec().max_version),
            Err(error) => self.fail(shared, io, error),
        }
    }

    fn ask_versions(&mut self, shared: &mut Shared, io: &mut Io<'_>, version: u8) {
        self.ask(shared, io, Api::ApiVersions, version, requests::api_versions);
    }

    /// Sends one request of the handshake. Each has the whole timeout, as a slow link may need it.
    pub(super) fn ask(
        &mut self,
        shared: &mut Shared,
        io: &mut Io<'_>,
        api: Api,
        version: u8,
        body: impl FnOnce(&mut Writer<'_>),
    ) {
        self.restart_setup_timeout(shared, io.now);
        if self
            .send(shared, io.now, Call { owner: Owner::Handshake, api, version, wait_ms: Some(0) }, body)
            .is_none()
        {
            if shared.meter.is_spent {
                return self.close(shared, io);
            }
            // Stalled connections hold the whole control pool. Come back after the usual wait.
            self.fail(shared, io, ErrorKind::NoAnswer.into());
        }
        self.flush(shared, io, &Pool::default());
    }

    pub(super) fn restart_setup_timeout(&mut self, shared: &Shared, now: Instant) {
        if let State::Negotiating { until } = &mut self.state {
            *until = now + (shared.connect_timeout_ms << self.setup_timeouts.min(2));
        }
    }

    /// Takes what arrives before the connection is ready.
    pub(super) fn negotiate(
        &mut self,
        shared: &mut Shared,
        io: &mut Io<'_>,
        incoming: Incoming,
    ) -> Option<Incoming> {
        #[cfg(feature = "sasl")]
        if self.is_logging_in() {
            return self.continue_login(shared, io, incoming).then(|| self.become_ready());
        }
        let fields = &self.parser.fields;
        match (incoming, fields.error()) {
            // A refusal has the layout of version 0, whatever was asked.
            (Incoming::Part(_, Part::Head), Some(_)) => self.parser.skip_rest(),
            (Incoming::Part(_, Part::Entry), _) => {
                self.versions.offer(
                    fields.get(fields::api_versions::API_KEY),
                    fields.get(fields::api_versions::MIN_VERSION),
                    fields.get(fields::api_versions::MAX_VERSION),
                );
            }
            #[cfg(feature = "transactions")]
            (Incoming::Part(_, Part::Feature), _) if fields.text() == "transaction.version" => {
                self.transaction_version = fields.get(fields::features::LEVEL);
            }
            (Incoming::Done(Request { call, .. }), Some(ErrorCode::UNSUPPORTED_VERSION))
                if call.version > 0 =>
            {
                self.ask_versions(shared, io, 0);
            }
            (Incoming::Done(_), Some(code)) => self.fail(shared, io, ErrorKind::Broker(code).into()),
            (Incoming::Done(_), None) => match self.version(Api::Metadata) {
                Ok(_) => return (!self.begin_login(shared, io)).then(|| self.become_ready()),
                Err(kind) => self.fail(shared, io, kind.into()),
            },
            _ => {}
        }
        None
    }

    pub(super) fn become_ready(&mut self) -> Incoming {
        self.state = State::Ready;
        self.failure = None;
        self.setup_timeouts = 0;
        Incoming::Ready
    }

    #[cfg(not(feature = "sasl"))]
    pub(super) fn plan_login(&mut self, _: &Shared, _: &Address) {}

    #[cfg(not(feature = "sasl"))]
    pub(super) fn begin_login(&mut self, _: &mut Shared, _: &mut Io<'_>) -> bool {
        false
    }
}
