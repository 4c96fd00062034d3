//! Finding a group's coordinator. It has a connection of its own, since a join can hold one for minutes.

use super::metadata::advertised_port;
use super::{BrokerId, Cluster, ConnectionId, Role, Update};
use crate::address::Address;
use crate::connection::{Call, Incoming, Owner};
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::network::Io;
use crate::time::Instant;
use crate::wire::{Api, fields, requests};

#[derive(Debug, Default)]
pub(super) struct Search {
    is_found: bool,
    is_asking: bool,
    retry_at: Instant,
    failures: u8,
    refusal: Option<ErrorKind>,
}

impl Cluster {
    /// Sets a place in the table of brokers aside. It comes before any metadata.
    pub fn reserve_coordinator(&mut self) {
        self.brokers.reserve_coordinator();
        self.add_connections(0);
    }

    pub fn coordinator_id(&self) -> ConnectionId {
        self.id_of(BrokerId::COORDINATOR, Role::Control)
    }

    /// The connection to `group`'s coordinator, if it can take a request now. If not, it is looked for.
    /// It fails if the broker has no groups.
    pub fn coordinator(&mut self, group: &str, io: &mut Io<'_>) -> Result<Option<ConnectionId>, ErrorKind> {
        if self.search.is_found {
            return Ok(self.prepare(self.coordinator_id(), io));
        }
        if io.now < self.search.retry_at {
            self.shared.wake_by(self.search.retry_at);
        } else if !self.search.is_asking
            && let Some(id) = self.any_connection(io)
        {
            let version = self.version(id, Api::FindCoordinator);
            self.search.refusal = version.err().or(self.search.refusal);
            let call = Call {
                owner: Owner::CoordinatorSearch,
                api: Api::FindCoordinator,
                version: version?,
                wait_ms: Some(0),
            };
            self.search.is_asking =
                self.request(id, call, io, |w, _| requests::find_coordinator(w, group)).is_some();
        }
        Ok(None)
    }

    /// Has the next request look for the coordinator again.
    pub fn forget_coordinator(&mut self) {
        self.search.is_found = false;
    }

    /// What stands between the client and the coordinator.
    pub fn obstacle_to_coordinator(&self) -> Error {
        let unanswered = || self.at_broker(ErrorKind::NoAnswer.into(), BrokerId::COORDINATOR);
        match (self.search.refusal, self.failure_of(self.coordinator_id())) {
            (Some(kind), _) => kind.into(),
            (None, Some(failure)) => failure,
            (None, None) if self.search.is_found && self.login_obstacle().is_none() => unanswered(),
            (None, None) => self.obstacle(),
        }
    }

    pub(super) fn apply_coordinator(
        &mut self,
        id: ConnectionId,
        io: &mut Io<'_>,
        incoming: Incoming,
    ) -> Option<Update> {
        let fields = self.connections[id].fields();
        let found = match incoming {
            Incoming::Done(_) => {
                match (fields.error(), advertised_port(fields, fields::find_coordinator::PORT)) {
                    (None, Some(port)) => Ok(Address::new(fields.text(), port)),
                    (code, _) => Err(code.or(Some(ErrorCode::COORDINATOR_NOT_AVAILABLE))),
                }
            }
            Incoming::Lost(_) => Err(None),
            _ => return None,
        };
        self.search.is_asking = false;
        self.search.is_found = found.is_ok();
        self.search.refusal = found.as_ref().err().copied().flatten().map(ErrorKind::Broker);
        match found {
            Ok(address) => {
                self.search.failures = 0;
                let (slot, connection) = (
                    &mut self.brokers[BrokerId::COORDINATOR],
                    ConnectionId(self.roles * BrokerId::COORDINATOR.index()),
                );
                if slot.address.as_ref() != Some(&address) {
                    slot.address = Some(address);
                    self.connections[connection].close(&mut self.shared, io);
                    self.connections[connection].forget_failures();
                }
                None
            }
            Err(code) => {
                let wait_ms =
                    self.refresh.backoff.after_failure(&mut self.search.failures, &mut self.shared.random);
                self.search.retry_at = io.now + wait_ms;
                code.filter(|code| !code.is_retriable()).map(Update::CoordinatorRefused)
            }
        }
    }
}
