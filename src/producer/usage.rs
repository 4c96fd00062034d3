//! Which topics have batches, in what order the others were last used, and what became of their records.

use crate::cluster::TopicId;
use crate::table::Table;

#[derive(Debug, Default, Clone, Copy)]
struct Use {
    batches: u32,
    at: u64,
    stored_records: u64,
    failed_records: u64,
}

#[derive(Debug)]
pub(super) struct Usage {
    topics: Table<TopicId, Use>,
    /// Counts uses. A clock would give many topics the same time.
    now: u64,
}

impl Usage {
    pub const TOPIC_COST_BYTES: usize = size_of::<Use>();

    pub fn new(topics: usize) -> Self {
        Self { topics: alloc::vec![Use::default(); topics].into(), now: 0 }
    }

    pub fn max_topics(&self) -> usize {
        self.topics.len()
    }

    pub fn touch(&mut self, topic: TopicId) {
        self.now += 1;
        self.topics[topic].at = self.now;
    }

    pub fn add_batch(&mut self, topic: TopicId) {
        self.touch(topic);
        self.topics[topic].batches += 1;
    }

    /// A batch counts until its last report has been taken, because reports carry the topic's handle.
    pub fn remove_batch(&mut self, topic: TopicId) {
        self.topics[topic].batches -= 1;
    }

    pub fn count_outcomes(&mut self, topic: TopicId, stored: u32, failed: u32) {
        self.topics[topic].stored_records += u64::from(stored);
        self.topics[topic].failed_records += u64::from(failed);
    }

    /// How many of its records were stored, and how many failed.
    pub fn outcomes(&self, topic: TopicId) -> (u64, u64) {
        (self.topics[topic].stored_records, self.topics[topic].failed_records)
    }

    /// Clears the place of an idle topic.
    pub fn forget(&mut self, topic: TopicId) {
        self.topics[topic] = Use::default();
    }

    pub fn is_idle(&self, topic: TopicId) -> bool {
        self.topics[topic].batches == 0
    }

    pub fn used_at(&self, topic: TopicId) -> u64 {
        self.topics[topic].at
    }
}
