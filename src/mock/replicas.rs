//! Which brokers hold a partition, how far behind each is, and who takes over from a leader that stops.

use std::collections::BTreeMap;
use std::vec::Vec;

use super::{Cluster, Partition};

/// A way in which a follower falls behind its leader. It goes on serving what it had (KIP-392).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lag {
    /// It copies new records and stays in sync, but does not learn that they may be read. A fetch of them
    /// is empty.
    HighWatermark,
    /// It copies nothing more, and leaves the in-sync set. A fetch past its end gets `OFFSET_OUT_OF_RANGE`.
    OutOfSync,
}

/// How much of the log one replica has, and lets consumers read.
#[derive(Debug, Clone, Copy)]
pub(super) struct Extent {
    pub stable_offset: i64,
    pub high_watermark: i64,
    pub end_offset: i64,
}

/// Where a leader sends the consumers that name a rack, whatever the brokers' racks are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Preference {
    /// The broker. It serves the partition whether or not it is a replica, and need not exist.
    pub broker: Option<i32>,
    /// The first offset that it has, if that is later than the leader's.
    pub start_offset: Option<i64>,
    /// Its high watermark, if that is earlier than the leader's.
    pub high_watermark: Option<i64>,
}

#[derive(Debug, Clone)]
pub(super) struct Replicas {
    /// The preferred leader is first.
    brokers: Vec<i32>,
    leader: i32,
    /// Each follower that lags, and what it had when it began to.
    lags: BTreeMap<i32, (Lag, Extent)>,
    preference: Preference,
}

impl Replicas {
    /// The first of `brokers` leads.
    pub fn new(brokers: Vec<i32>) -> Self {
        Self { leader: brokers[0], brokers, lags: BTreeMap::new(), preference: Preference::default() }
    }

    /// A broker that is no replica takes the old leader's place, as after a reassignment.
    pub fn elect(&mut self, leader: i32) {
        if !self.brokers.contains(&leader) {
            self.brokers.retain(|&broker| broker != self.leader);
            self.brokers.insert(0, leader);
        }
        self.lags.remove(&leader);
        self.leader = leader;
    }

    /// No follower keeps what the new leader lacks.
    pub fn truncate(&mut self, end_offset: i64) {
        for (_, extent) in self.lags.values_mut() {
            extent.stable_offset = extent.stable_offset.min(end_offset);
            extent.high_watermark = extent.high_watermark.min(end_offset);
            extent.end_offset = extent.end_offset.min(end_offset);
        }
    }
}

impl Partition {
    /// The broker that leads it, or would if it were running.
    pub fn leader(&self) -> i32 {
        self.replicas.leader
    }

    /// The brokers that hold it. The first is its preferred leader.
    pub fn replicas(&self) -> &[i32] {
        &self.replicas.brokers
    }

    /// Reassigns it to `brokers`, with none lagging. The first is elected if the leader is not among them.
    pub fn set_replicas(&mut self, brokers: &[i32]) {
        assert!(!brokers.is_empty(), "a partition needs a replica");
        self.replicas.brokers = brokers.into();
        self.replicas.lags.clear();
        if !brokers.contains(&self.leader()) {
            self.elect(brokers[0]);
        }
    }

    /// Makes a follower fall behind from now on, or with `None` catch up. It also catches up if it is elected.
    pub fn set_lag(&mut self, follower: i32, lag: Option<Lag>) {
        let is_follower = follower != self.leader() && self.replicas().contains(&follower);
        assert!(is_follower, "broker {follower} is not a follower of this partition");
        log::debug!("mock: the lag of follower {follower} is {lag:?}");
        match lag {
            Some(lag) => self.replicas.lags.insert(follower, (lag, self.extent(follower))),
            None => self.replicas.lags.remove(&follower),
        };
    }

    /// The follower that is read from, if a test has chosen one.
    pub fn preference(&mut self) -> &mut Preference {
        &mut self.replicas.preference
    }

    /// The preference, if it is for `broker` and that is not the leader.
    pub(super) fn preference_for(&self, broker: i32) -> Option<Preference> {
        Some(self.replicas.preference)
            .filter(|chosen| chosen.broker == Some(broker) && broker != self.leader())
    }

    pub(super) fn extent(&self, replica: i32) -> Extent {
        let end_offset = self.end_offset();
        if let Some(limit) = self.preference_for(replica).and_then(|chosen| chosen.high_watermark) {
            let high_watermark = limit.min(end_offset);
            return Extent { stable_offset: self.stable_offset().min(limit), high_watermark, end_offset };
        }
        match self.replicas.lags.get(&replica) {
            None => Extent { stable_offset: self.stable_offset(), high_watermark: end_offset, end_offset },
            Some(&(Lag::HighWatermark, extent)) => Extent { end_offset, ..extent },
            Some(&(Lag::OutOfSync, extent)) => extent,
        }
    }

    /// The in-sync replicas, given the brokers that are `running`.
    pub(super) fn in_sync(&self, running: &[i32]) -> Vec<i32> {
        let has_left = |broker| matches!(self.replicas.lags.get(&broker), Some((Lag::OutOfSync, _)));
        self.replicas().iter().copied().filter(|&id| running.contains(&id) && !has_left(id)).collect()
    }
}

impl Cluster {
    /// Gives each partition whose leader is stopped to its first in-sync replica, if it has one.
    pub(super) fn fail_over(&mut self) {
        let running = self.running();
        for partition in self.topics.values_mut().flat_map(|topic| &mut topic.partitions) {
            if !running.contains(&partition.leader())
                && let Some(&successor) = partition.in_sync(&running).first()
            {
                partition.elect(successor);
            }
        }
    }

    /// The follower that Kafka's `RackAwareReplicaSelector` sends a consumer in `rack` to.
    pub(super) fn read_replica(&self, partition: &Partition, rack: &str, offset: i64) -> Option<i32> {
        let is_near = |&broker: &i32| self.rack(broker) == Some(rack);
        if let Some(chosen) = partition.replicas.preference.broker.filter(|_| !rack.is_empty()) {
            return Some(chosen).filter(|&chosen| chosen != partition.leader());
        }
        if rack.is_empty() || is_near(&partition.leader()) {
            return None;
        }
        if !(partition.start_offset()..=partition.end_offset()).contains(&offset) {
            return None;
        }
        partition.in_sync(&self.running()).into_iter().find(is_near)
    }
}
