//! Reading from the nearest replica (KIP-392).
//!
//! A leader that knows a follower in the client's rack answers a fetch with that follower and no records.
//! The partition goes back to its leader after `metadata.max.age.ms`, an error, or a change of leader.

use alloc::boxed::Box;

use super::Reader;
use crate::cluster::{BrokerId, ConnectionId, Role};
use crate::config::Settings;
use crate::error::ErrorCode;
use crate::network::Io;
use crate::time::Instant;
use crate::wire::fields;

/// How long fetches leave the rack out after a follower has failed.
const SUSPENSION_MS: u32 = 15_000;

/// The rack that fetches name.
#[derive(Debug)]
pub(super) struct Rack {
    name: Box<str>,
    suspended_until: Instant,
    /// How long a leader's choice of replica is followed.
    max_age_ms: u32,
}

impl Rack {
    pub fn new(settings: &Settings) -> Self {
        Self {
            name: settings.client_rack.as_deref().unwrap_or_default().into(),
            suspended_until: Instant::PAST,
            max_age_ms: settings.metadata_max_age_ms(),
        }
    }

    pub fn name(&self, now: Instant) -> &str {
        if now < self.suspended_until { "" } else { &self.name }
    }

    /// Has the leaders serve the records themselves for a while. They would otherwise go on naming a
    /// follower that is in sync with them, and that this client cannot read from.
    pub fn suspend(&mut self, now: Instant) {
        log::debug!("a preferred replica has failed, so fetches name no rack for {SUSPENSION_MS} ms");
        self.suspended_until = now + SUSPENSION_MS;
    }
}

impl Reader {
    /// Moves the partition being read to the replica that its leader prefers.
    pub(super) fn take_preferred_replica(&mut self, connection: ConnectionId, io: &mut Io<'_>) {
        let sender = self.cluster.broker_of(connection);
        let Some(key) = self.fetchers[sender.index()].reply.partition else { return };
        let Some(index) = self.assignment.find(key) else { return };
        let node_id = self.cluster.fields(connection).get(fields::fetch::PREFERRED_REPLICA);
        let replica = self.cluster.find_broker(node_id);
        // Only a leader chooses, so two brokers cannot pass a partition back and forth.
        if replica == Some(sender) || self.assignment.partitions[index].replica.is_some() {
            return;
        }
        let Some(replica) = replica.filter(|&replica| !self.cluster.is_down(replica)) else {
            // Only a new connection can show that the broker is back.
            if let Some(replica) = replica {
                self.cluster.connection_to(replica, Role::Fetch, io);
            }
            self.rack.suspend(io.now);
            return self.retry_later(index, ErrorCode::REPLICA_NOT_AVAILABLE, io.now);
        };
        let topic = &self.cluster.topics[key.topic].name;
        log::debug!("topic {topic} partition {}: reading from replica {node_id}", key.partition);
        let assigned = &mut self.assignment.partitions[index];
        assigned.replica = Some(replica);
        assigned.session.invalidate();
        let expires_at = &mut self.fetchers[replica.index()].preferred_until;
        if *expires_at <= io.now {
            *expires_at = io.now + self.rack.max_age_ms;
        }
    }

    /// Sends a follower's partitions back to their leaders when its time is up. This comes after a reply,
    /// so that even the shortest `metadata.max.age.ms` lets one fetch through.
    pub(super) fn expire_replica(&mut self, broker: BrokerId, now: Instant) {
        let expires_at = &mut self.fetchers[broker.index()].preferred_until;
        if *expires_at == Instant::PAST || now < *expires_at {
            return;
        }
        *expires_at = Instant::PAST;
        log::debug!("a preferred replica has expired, so its partitions ask their leaders again");
        for assigned in &mut self.assignment.partitions {
            assigned.replica.take_if(|replica| *replica == broker);
        }
    }
}
