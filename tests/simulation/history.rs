//! Every log that has existed, including those that a deletion or an unclean election ended.

use pollka::mock::{Cluster, LogRecord};

use crate::profile::TOPICS;

/// One partition as it was just before it lost records, or at the end.
pub struct Log {
    pub topic: usize,
    pub partition: i32,
    pub records: Vec<LogRecord>,
    /// Where an unclean election then cut it.
    pub truncated_at: Option<i64>,
}

#[derive(Default)]
pub struct History {
    pub logs: Vec<Log>,
}

impl History {
    pub fn note_partition(&mut self, cluster: &mut Cluster, topic: usize, partition: i32) {
        let records = cluster.partition(TOPICS[topic], partition).records();
        self.logs.push(Log { topic, partition, records, truncated_at: None });
    }

    /// Whether an unclean election took `record` away. The new leader rightly says that it does not have it.
    pub fn has_lost(&self, record: &LogRecord) -> bool {
        let is_cut_off = |log: &Log| log.truncated_at.is_some_and(|end_offset| record.offset >= end_offset);
        self.logs.iter().any(|log| is_cut_off(log) && log.records.contains(record))
    }

    pub fn note_topic(&mut self, cluster: &mut Cluster, topic: usize) {
        for partition in 0..cluster.topic(TOPICS[topic]).map_or(0, |topic| topic.partitions.len()) {
            self.note_partition(cluster, topic, partition as i32);
        }
    }
}
