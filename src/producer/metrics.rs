//! The producer's figures.

use super::Producer;
use super::batch::State;
use super::partition_queue::PartitionQueueId;
use crate::cluster::TopicId;
use crate::metrics::{Metrics, PartitionStats, TopicStats};
use crate::status::Stats;
use crate::time::Instant;

impl Producer {
    /// Counters, and the state of the queue.
    pub fn stats(&self, now: Instant) -> Stats {
        let (pool, oldest) = (&self.queue.pool, self.queue.by_age.first());
        Stats {
            queued_records: self.queue.records,
            queued_bytes: (pool.blocks() - pool.free_blocks()) * pool.block_bytes(),
            queue_capacity_bytes: (pool.blocks() - self.reserve.blocks) * pool.block_bytes(),
            oldest_age_ms: oldest.map(|id| now.millis_since(self.queue.batches[id].created)),
            ..self.cluster.stats()
        }
    }

    /// The same, with figures for each broker, topic and partition.
    pub fn metrics(&self, now: Instant) -> Metrics {
        let topics = self.cluster.topics.ids().filter(|&topic| !self.cluster.topics[topic].is_retired);
        self.cluster.metrics(self.stats(now), topics.map(|topic| self.topic_stats(topic)).collect())
    }

    fn topic_stats(&self, topic: TopicId) -> TopicStats {
        let state = &self.cluster.topics[topic];
        let (records, records_failed) = self.queue.usage.outcomes(topic);
        let queued_records = self.unsettled_records(topic.0.into());
        let mut stats = TopicStats {
            name: (*state.name).into(),
            queued_records,
            records,
            records_failed,
            ..TopicStats::default()
        };
        for partition in 0..state.count as i32 {
            let Some(id) = self.queue_of(topic, partition) else { continue };
            let queued_records = self.unsettled_records(id);
            stats.queued_records += queued_records;
            stats.partitions.push(PartitionStats {
                partition,
                leader: self.cluster.leader(topic, partition),
                queued_records: Some(queued_records),
                records: Some(self.queue.partition_queues[id].stored_records),
                ..PartitionStats::default()
            });
        }
        stats
    }

    fn unsettled_records(&self, id: PartitionQueueId) -> u64 {
        let batches = &self.queue.batches;
        let unsettled = self.queue.partition_queues[id].batches.iter(batches);
        let unsettled = unsettled.filter(|&batch| !matches!(batches[batch].state, State::Done(_)));
        unsettled.map(|batch| u64::from(batches[batch].count)).sum()
    }
}
