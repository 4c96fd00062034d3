//! What the brokers know of a consumer group.

use std::thread;
use std::time::{Duration, Instant};

use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{
    DescribeGroupsRequest, FindCoordinatorRequest, GroupId, OffsetFetchRequest, TopicName,
};
use kafka_protocol::protocol::StrBytes;

use super::wire::{TIMEOUT_MS, call};
use super::{Topic, unique_name};

/// A uniquely named group that reads one topic.
pub struct Group<'a> {
    pub id: String,
    pub topic: &'a Topic,
}

impl<'a> Group<'a> {
    pub fn of(topic: &'a Topic) -> Self {
        Self { id: unique_name("group"), topic }
    }

    /// The id of the broker that coordinates it.
    pub fn coordinator(&self) -> i32 {
        let request = FindCoordinatorRequest::default().with_key(StrBytes::from_string(self.id.clone()));
        self.ask(|address| call(address, 3, &request).ok().filter(|found| found.error_code == 0)).node_id.0
    }

    /// Its offset for a partition, or -1.
    pub fn committed(&self, partition: i32) -> i64 {
        let topic = OffsetFetchRequestTopic::default()
            .with_name(TopicName(StrBytes::from_string(self.topic.name().to_owned())))
            .with_partition_indexes(vec![partition]);
        let request = OffsetFetchRequest::default()
            .with_group_id(GroupId(StrBytes::from_string(self.id.clone())))
            .with_topics(Some(vec![topic]));
        self.ask(|address| {
            let response = call(address, 7, &request).ok().filter(|response| response.error_code == 0)?;
            let found = &response.topics[0].partitions[0];
            (found.error_code == 0).then_some(found.committed_offset)
        })
    }

    /// How many members a classic group has, or 0 during a rebalance.
    pub fn stable_members(&self) -> usize {
        let request = DescribeGroupsRequest::default()
            .with_groups(vec![GroupId(StrBytes::from_string(self.id.clone()))]);
        let group = self.ask(|address| {
            call(address, 2, &request).ok()?.groups.pop().filter(|group| group.error_code == 0)
        });
        if &*group.group_state == "Stable" { group.members.len() } else { 0 }
    }

    /// Tries every broker until one answers, since the offsets' topic is made on first use.
    fn ask<T>(&self, attempt: impl Fn(&str) -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(answer) = self.topic.cluster().brokers().find_map(&attempt) {
                return answer;
            }
            assert!(start.elapsed().as_millis() < TIMEOUT_MS as u128, "{} has no coordinator", self.id);
            thread::sleep(Duration::from_millis(100));
        }
    }
}
