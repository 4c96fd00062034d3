//! Every log that has existed, including those that a deletion or an unclean election ended.

use pollka::mock::{Cluster, LogRecord};

use crate::profile::TOPICS;

/// One partition as it was just before it lost records, or at the end.
pub struct Log {
    pub topic: usize,
    pub partition: i32,
    pub records: Vec<LogRecord>,
}

#[derive(Default)]
pub struct History {
    pub logs: Vec<Log>,
}

impl History {
    pub fn note_partition(&mut self, cluster: &mut Cluster, topic: usize, partition: i32) {
        let records = cluster.partition(TOPICS[topic], partition).records();
        self.logs.push(Log { topic, partition, records });
    }

    pub fn note_topic(&mut self, cluster: &mut Cluster, topic: usize) {
        for partition in 0..cluster.topic(TOPICS[topic]).map_or(0, |topic| topic.partitions.len()) {
            self.note_partition(cluster, topic, partition as i32);
        }
    }
}
