//! The way to a coordinator. No answer of one is held back, so it shares its broker's ordinary connection.

use crate::cluster::{Cluster, ConnectionId, Role};
use crate::error::Error;
use crate::network::Io;

#[derive(Debug, Default)]
pub(super) struct Coordinator {
    node_id: Option<i32>,
    /// It was found after the last failure of its connection, so that is tried before another search.
    is_fresh: bool,
}

pub(super) enum Way {
    Open(ConnectionId),
    Connecting,
    /// The broker cannot be reached, and another may have taken over.
    Doubtful,
    Unknown,
}

impl Coordinator {
    pub fn set(&mut self, node_id: i32) {
        *self = Self { node_id: Some(node_id), is_fresh: true };
    }

    pub fn forget(&mut self) {
        self.node_id = None;
    }

    pub fn way(&mut self, cluster: &mut Cluster, io: &mut Io<'_>) -> Way {
        let Some(node_id) = self.node_id else { return Way::Unknown };
        let broker = cluster.find_broker(node_id);
        if let Some(connection) = broker.and_then(|broker| cluster.connection_to(broker, Role::Control, io)) {
            return Way::Open(connection);
        }
        if broker.is_none() {
            cluster.want_broker(node_id);
            cluster.want_metadata();
        } else if self.failure(cluster).is_none() {
            return Way::Connecting;
        }
        if core::mem::take(&mut self.is_fresh) { Way::Doubtful } else { Way::Unknown }
    }

    /// Why its connection last failed, unless that has been ready since.
    pub fn failure(&self, cluster: &Cluster) -> Option<Error> {
        let broker = cluster.find_broker(self.node_id?)?;
        let failure = cluster.connection(cluster.id_of(broker, Role::Control)).failure()?;
        Some(cluster.at_broker(failure.clone(), broker))
    }
}
