//! The calls that inspect brokers, topics and offsets.

use super::Admin;
#[cfg(feature = "groups")]
use crate::admin::calls::brokers;
use crate::admin::calls::metadata::{self, Metadata, TopicInfo};
use crate::admin::calls::offsets::{self, OffsetSpec};
#[cfg(feature = "admin")]
use crate::admin::decoded::cluster::{self, ClusterInfo};
use crate::admin::{CallId, Results};
use crate::consumer::Watermarks;
use crate::error::Error;

impl Admin {
    /// Describes the brokers, and the named topics or else all of them. It creates no topic.
    pub fn metadata(&mut self, topics: Option<&[&str]>, timeout_ms: u32) -> Result<Metadata, Error> {
        self.run(metadata::metadata(topics), timeout_ms)
    }

    /// Asks a partition's leader for the ends of its log.
    pub fn watermarks(&mut self, topic: &str, partition: i32, timeout_ms: u32) -> Result<Watermarks, Error> {
        self.run_one(offsets::watermarks(&[(topic, partition)]), timeout_ms)
    }

    /// The offset of the first record at or after `timestamp_ms`, if there is one.
    pub fn offset_for_time(
        &mut self,
        topic: &str,
        partition: i32,
        timestamp_ms: i64,
        timeout_ms: u32,
    ) -> Result<Option<i64>, Error> {
        self.run_one(
            offsets::list_offsets(&[(topic, partition, OffsetSpec::Timestamp(timestamp_ms))]),
            timeout_ms,
        )
    }

    /// Submits [`metadata`](Self::metadata).
    pub fn submit_metadata(&mut self, topics: Option<&[&str]>, timeout_ms: u32) -> CallId<Metadata> {
        self.submit(metadata::metadata(topics), timeout_ms)
    }

    /// Describes each topic's partitions. It fails as a whole if no broker answers.
    pub fn submit_describe_topics(&mut self, names: &[&str], timeout_ms: u32) -> CallId<Results<TopicInfo>> {
        self.submit(metadata::describe_topics(names), timeout_ms)
    }

    /// Asks for the ends of each partition's log.
    pub fn submit_watermarks(
        &mut self,
        partitions: &[(&str, i32)],
        timeout_ms: u32,
    ) -> CallId<Results<Watermarks>> {
        self.submit(offsets::watermarks(partitions), timeout_ms)
    }

    /// Asks for an offset of each partition. It is `None` for a time that no record has reached.
    pub fn submit_list_offsets(
        &mut self,
        partitions: &[(&str, i32, OffsetSpec)],
        timeout_ms: u32,
    ) -> CallId<Results<Option<i64>>> {
        self.submit(offsets::list_offsets(partitions), timeout_ms)
    }

    /// Connects to every live broker, and has each one answer. Later calls then find their connections open.
    #[cfg(feature = "groups")]
    pub fn submit_reach_brokers(&mut self, timeout_ms: u32) -> CallId<Results<metadata::BrokerInfo>> {
        self.submit(brokers::reach_brokers(), timeout_ms)
    }

    /// Asks for the cluster's id, and its brokers with their racks. It needs Kafka 2.8.
    #[cfg(feature = "admin")]
    pub fn submit_describe_cluster(&mut self, timeout_ms: u32) -> CallId<ClusterInfo> {
        self.submit(cluster::describe(), timeout_ms)
    }
}
