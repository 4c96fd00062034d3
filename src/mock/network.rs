//! A simulated cluster as the network of one core client.

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;

use super::{Cluster, ConnectionId};
use crate::address::Address;
use crate::error::{Error, LinkError};
use crate::network::Network;

/// Joins one client of [`core`](crate::core) to a [`Cluster`], with no delay and no loss.
///
/// Requests are answered when the caller moves the cluster's clock with [`Cluster::advance`].
#[derive(Debug)]
pub struct MemoryNetwork {
    /// What the client talks to.
    pub cluster: Cluster,
    /// Each open socket's connection, and what has come on it.
    sockets: BTreeMap<usize, (ConnectionId, VecDeque<u8>)>,
}

impl MemoryNetwork {
    /// Brokers are reached at the addresses that they advertise. Any other refuses the connection.
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, sockets: BTreeMap::new() }
    }
}

impl Network for MemoryNetwork {
    fn connect(&mut self, socket: usize, address: &Address) -> Result<(), Error> {
        let is_there = |&broker: &i32| self.cluster.address(broker) == (address.host(), address.port());
        let broker = self.cluster.broker_ids().find(is_there);
        let id = broker.and_then(|broker| self.cluster.connect(broker)).ok_or(LinkError::Refused)?;
        self.sockets.insert(socket, (id, VecDeque::new()));
        Ok(())
    }

    fn is_writable(&mut self, _: usize) -> bool {
        true
    }

    fn write(&mut self, socket: usize, bytes: &[u8]) -> Result<usize, Error> {
        self.cluster.send(self.sockets.get(&socket).ok_or(LinkError::Closed)?.0, bytes);
        Ok(bytes.len())
    }

    fn read(&mut self, socket: usize, buffer: &mut [u8]) -> Result<usize, Error> {
        let (id, arrived) = self.sockets.get_mut(&socket).ok_or(LinkError::Closed)?;
        arrived.extend(self.cluster.receive(*id));
        match arrived.read(buffer).unwrap_or(0) {
            0 if !self.cluster.is_open(*id) => Err(LinkError::Closed.into()),
            len => Ok(len),
        }
    }

    fn close(&mut self, socket: usize) {
        if let Some((id, _)) = self.sockets.remove(&socket) {
            self.cluster.disconnect(id);
        }
    }
}
