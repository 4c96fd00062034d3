//! The cluster's part of a client's figures.

use alloc::vec::Vec;

use super::brokers::Link;
use super::{BrokerId, Cluster};
use crate::metrics::{BrokerStats, Metrics, TopicStats, Traffic};
use crate::status::Stats;

impl Cluster {
    pub fn metrics(&self, stats: Stats, topics: Vec<TopicStats>) -> Metrics {
        let brokers = self.brokers.ids().filter_map(|id| self.broker_stats(id)).collect();
        Metrics { client_id: self.shared.client_id().into(), stats, brokers, topics }
    }

    fn broker_stats(&self, id: BrokerId) -> Option<BrokerStats> {
        let broker = &self.brokers[id];
        let mut stats = BrokerStats {
            id: broker.node_id?,
            address: broker.address.clone()?,
            is_up: broker.link == Link::Up,
            requests_in_flight: 0,
            round_trip_ms: None,
            traffic: Traffic::default(),
        };
        // The coordinator has a place and a connection of its own, though it is one of the brokers.
        let is_same = |other: &BrokerId| {
            *other == id
                || (self.brokers.is_coordinator(*other) && self.brokers[*other].address == broker.address)
        };
        for connection in self.brokers.ids().filter(is_same).flat_map(|place| self.connections_of(place)) {
            let connection = &self.connections[connection];
            stats.traffic.add(connection.traffic());
            stats.requests_in_flight += connection.pending_requests() as u64;
            if connection.is_ready() {
                let round_trip_ms = connection.latency().round_trip_ms;
                stats.round_trip_ms = Some(round_trip_ms.min(stats.round_trip_ms.unwrap_or(u32::MAX)));
            }
        }
        Some(stats)
    }
}
