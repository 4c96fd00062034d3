//! The consumer's figures.

use alloc::vec::Vec;

use super::Consumer;
use super::assignment::Assigned;
use crate::metrics::{Metrics, PartitionStats, TopicStats};
use crate::status::Stats;

impl Consumer {
    /// Counters, and the state of the receive space.
    pub fn stats(&self) -> Stats {
        let inbound = &self.reader.inbound;
        Stats {
            queued_bytes: inbound.used_bytes(),
            queue_capacity_bytes: inbound.capacity_bytes(),
            ..self.reader.cluster.stats()
        }
    }

    /// The same, with figures for each broker, and for each assigned partition and its topic.
    pub fn metrics(&self) -> Metrics {
        let by_topic =
            self.reader.assignment.partitions.chunk_by(|one, next| one.key.topic == next.key.topic);
        self.reader
            .cluster
            .metrics(self.stats(), by_topic.map(|assigned| self.topic_stats(assigned)).collect())
    }

    fn topic_stats(&self, assigned: &[Assigned]) -> TopicStats {
        let name = &*self.reader.cluster.topics[assigned[0].key.topic].name;
        let partitions: Vec<_> =
            assigned.iter().map(|assigned| self.partition_stats(name, assigned)).collect();
        let records = assigned.iter().map(|assigned| assigned.delivered_records).sum();
        TopicStats { name: name.into(), records, partitions, ..TopicStats::default() }
    }

    fn partition_stats(&self, topic: &str, assigned: &Assigned) -> PartitionStats {
        let partition = assigned.key.partition;
        PartitionStats {
            partition,
            leader: self.leader(topic, partition),
            records: Some(assigned.delivered_records),
            position: assigned.offset(),
            #[cfg(feature = "groups")]
            committed: self.committed(topic, partition),
            high_watermark: self.watermarks(topic, partition).map(|watermarks| watermarks.high),
            lag: self.lag(topic, partition),
            ..PartitionStats::default()
        }
    }
}
