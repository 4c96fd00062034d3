//! From a closed connection to a ready one: connecting, then agreeing on versions.

use super::{Call, Connection, Incoming, Request, Shared, State};
use crate::error::{ErrorCode, ErrorKind};
use crate::network::{Address, Io};
use crate::pool::Pool;
use crate::wire::schema::{Field, Part};
use crate::wire::{Api, Versions, requests};

impl Connection {
    pub(super) fn open(&mut self, shared: &mut Shared, io: &mut Io<'_>, address: &Address) {
        log::debug!("socket {}: connecting to {address}", self.socket);
        shared.status.stats.connects += 1;
        self.state = State::Negotiating { until: io.now + shared.connect_timeout_ms };
        self.versions = Versions::default();
        if let Err(error) = io.network.connect(self.socket, address) {
            self.fail(shared, io, error);
            return;
        }
        self.ask_versions(shared, io, Api::ApiVersions.spec().max_version);
    }

    fn ask_versions(&mut self, shared: &mut Shared, io: &mut Io<'_>, version: u8) {
        let call = Call { api: Api::ApiVersions, version, wait_ms: Some(0) };
        if !self.send(shared, io.now, call, requests::api_versions) {
            // Stalled connections hold the whole control pool. Come back after the usual wait.
            self.fail(shared, io, ErrorKind::NoAnswer.into());
        }
        self.flush(shared, io, &Pool::default());
    }

    /// Takes what arrives before the connection is ready.
    pub(super) fn negotiate(
        &mut self,
        shared: &mut Shared,
        io: &mut Io<'_>,
        incoming: Incoming,
    ) -> Option<Incoming> {
        let fields = &self.parser.fields;
        match (incoming, fields.error()) {
            // A refusal has the layout of version 0, whatever was asked.
            (Incoming::Part(_, Part::Head), Some(_)) => self.parser.skip_rest(),
            (Incoming::Part(_, Part::Entry), _) => {
                self.versions.offer(
                    fields.int64(Field::Id),
                    fields.int64(Field::Low),
                    fields.int64(Field::High),
                );
            }
            (Incoming::Done(Request { call, .. }), Some(ErrorCode::UNSUPPORTED_VERSION))
                if call.version > 0 =>
            {
                self.ask_versions(shared, io, 0);
            }
            (Incoming::Done(_), Some(code)) => self.fail(shared, io, ErrorKind::Broker(code).into()),
            (Incoming::Done(_), None) => {
                if let Err(kind) = self.version(Api::Metadata) {
                    self.fail(shared, io, kind.into());
                    return None;
                }
                (self.state, self.failure) = (State::Ready, None);
                return Some(Incoming::Ready);
            }
            _ => {}
        }
        None
    }
}
