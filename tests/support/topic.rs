//! Topic administration. Each change returns only once every live broker acts on it.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, process, thread};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::list_offsets_response::ListOffsetsPartitionResponse;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{
    AlterPartitionReassignmentsRequest, BrokerId, CreatePartitionsRequest, CreateTopicsRequest,
    DeleteRecordsRequest, DeleteTopicsRequest, FetchRequest, ListOffsetsRequest, MetadataRequest, TopicName,
};
use kafka_protocol::protocol::{Request, StrBytes};

use super::wire::{TIMEOUT_MS, call};
use super::{Cluster, Properties};

const EARLIEST: i64 = -2;
const LATEST: i64 = -1;

/// A name for a topic, group or transaction that no other test or run has used.
pub fn unique_name(label: &str) -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    format!("{label}-{seconds:x}-{}-{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

/// A batch as it lies in the log.
#[derive(Debug, Clone, Copy)]
pub struct StoredBatch {
    /// The name that `compression.type` has for it.
    pub codec: &'static str,
    pub size_bytes: usize,
    pub records: usize,
    /// -1 without idempotence.
    pub producer_epoch: i16,
}

/// A uniquely named topic. Dropping it deletes it, unless the test failed and someone may want to look.
#[derive(Debug)]
pub struct Topic {
    cluster: &'static Cluster,
    name: String,
}

impl Topic {
    pub(super) fn new(cluster: &'static Cluster, label: &str) -> Self {
        Self { cluster, name: unique_name(label) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn cluster(&self) -> &'static Cluster {
        self.cluster
    }

    /// Creates the topic, for the first time or after [`Self::delete`].
    pub fn create(&self, partitions: i32, replicas: i16, configs: Properties) {
        let configs = configs.iter().map(|(name, value)| {
            CreatableTopicConfig::default().with_name(text(name)).with_value(Some(text(value)))
        });
        let topic = CreatableTopic::default()
            .with_name(self.wire_name())
            .with_num_partitions(partitions)
            .with_replication_factor(replicas)
            .with_configs(configs.collect());
        let request = CreateTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(TIMEOUT_MS);
        // With ZooKeeper, a deleted topic keeps its name for a moment after it has left the metadata.
        let result = self.wait_for("finish being deleted", || {
            let result = self.ask_any(7, &request).topics.remove(0);
            (result.error_code != ResponseError::TopicAlreadyExists.code() || self.exists()).then_some(result)
        });
        self.check("create", result.error_code, &result.error_message);
        self.await_leaders(|leaders| leaders.len() == partitions as usize);
    }

    /// Adds partitions until there are `partitions` in all.
    pub fn grow(&self, partitions: i32) {
        let topic = CreatePartitionsTopic::default()
            .with_name(self.wire_name())
            .with_count(partitions)
            .with_assignments(None);
        let request = CreatePartitionsRequest::default().with_topics(vec![topic]).with_timeout_ms(TIMEOUT_MS);
        let result = &self.ask_any(3, &request).results[0];
        self.check("grow", result.error_code, &result.error_message);
        self.await_leaders(|leaders| leaders.len() == partitions as usize);
    }

    /// Makes `broker` the partition's leader and only replica, without disturbing other topics.
    pub fn move_partition(&self, partition: i32, broker: i32) {
        let target = ReassignablePartition::default()
            .with_partition_index(partition)
            .with_replicas(Some(vec![BrokerId(broker)]));
        let topic = ReassignableTopic::default().with_name(self.wire_name()).with_partitions(vec![target]);
        let request = AlterPartitionReassignmentsRequest::default().with_topics(vec![topic]);
        let response = self.ask_any(0, &request);
        self.check("move", response.error_code, &response.error_message);
        let result = &response.responses[0].partitions[0];
        self.check("move", result.error_code, &result.error_message);
        self.await_leaders(|leaders| leaders[partition as usize] == broker);
    }

    pub fn delete(&self) {
        let result = &self.ask_any(5, &self.delete_request()).responses[0];
        self.check("delete", result.error_code, &result.error_message);
        self.wait_for("disappear", || (!self.exists()).then_some(()));
    }

    /// Moves the start of a partition's log up to `before_offset`.
    pub fn delete_records(&self, partition: i32, before_offset: i64) {
        let target =
            DeleteRecordsPartition::default().with_partition_index(partition).with_offset(before_offset);
        let topic = DeleteRecordsTopic::default().with_name(self.wire_name()).with_partitions(vec![target]);
        let request = DeleteRecordsRequest::default().with_topics(vec![topic]).with_timeout_ms(TIMEOUT_MS);
        let leader = self.address(self.leaders()[partition as usize]);
        let response = call(leader, 2, &request).expect("the leader should answer");
        self.check("delete records of", response.topics[0].partitions[0].error_code, &None);
    }

    /// Whether any broker knows the topic. Asking never creates it.
    pub fn exists(&self) -> bool {
        self.views().iter().any(Option::is_some)
    }

    /// Each partition's leader, once the topic exists and the brokers agree.
    pub fn leaders(&self) -> Vec<i32> {
        self.await_leaders(|_| true)
    }

    /// Waits until every broker says that every replica is in sync. They must all be running.
    pub fn await_replicas(&self) {
        let request = self.metadata_request();
        let is_in_sync = |address| {
            let response = call(address, 12, &request).ok();
            response.is_some_and(|response| {
                let partitions = &response.topics[0].partitions;
                !partitions.is_empty()
                    && partitions.iter().all(|p| p.isr_nodes.len() == p.replica_nodes.len())
            })
        };
        self.wait_for("have its replicas in sync", || self.cluster.brokers().all(is_in_sync).then_some(()));
    }

    /// The offset of a partition's first record, and the offset after its last.
    pub fn watermarks(&self, partition: i32) -> (i64, i64) {
        self.wait_for("report its offsets", || {
            let leader = self.leaders()[partition as usize];
            let offset = |at| Some(self.offsets(leader, &[partition], at)?[0]);
            Some((offset(EARLIEST)?, offset(LATEST)?))
        })
    }

    /// The timestamp of the first record at or after `time_ms`, or -1.
    pub fn timestamp_from(&self, partition: i32, time_ms: i64) -> i64 {
        self.list_offsets(self.leaders()[partition as usize], &[partition], time_ms).unwrap()[0].timestamp
    }

    /// The batches in a partition that has no gaps in its offsets.
    pub fn stored_batches(&self, partition: i32) -> Vec<StoredBatch> {
        let leader = self.address(self.leaders()[partition as usize]);
        let ((mut offset, end), mut batches) = (self.watermarks(partition), Vec::new());
        while offset < end {
            // A limit of one byte gets exactly one batch.
            let target = FetchPartition::default()
                .with_partition(partition)
                .with_fetch_offset(offset)
                .with_partition_max_bytes(1);
            let topic = FetchTopic::default().with_topic(self.wire_name()).with_partitions(vec![target]);
            let request = FetchRequest::default().with_topics(vec![topic]);
            let response = call(leader, 12, &request).expect("the leader should answer");
            let found = &response.responses[0].partitions[0];
            self.check("fetch", found.error_code, &None);
            let bytes = found.records.as_deref().unwrap();
            let number = |at: usize| u32::from_be_bytes(bytes[at..at + 4].try_into().unwrap()) as usize;
            let codec = ["none", "gzip", "snappy", "lz4", "zstd"][usize::from(bytes[22] & 7)];
            let producer_epoch = i16::from_be_bytes([bytes[51], bytes[52]]);
            batches.push(StoredBatch {
                codec,
                size_bytes: 12 + number(8),
                records: number(57),
                producer_epoch,
            });
            offset += number(57) as i64;
        }
        batches
    }

    fn await_leaders(&self, wanted: impl Fn(&[i32]) -> bool) -> Vec<i32> {
        self.wait_for("have the expected leaders", || {
            let mut views = self.views();
            views.dedup();
            let [Some(leaders)] = views.as_slice() else { return None };
            let elected = !leaders.is_empty() && leaders.iter().all(|&leader| leader > 0);
            (elected && wanted(leaders) && self.is_served(leaders)).then(|| leaders.clone())
        })
    }

    /// A broker names itself as leader before it has opened the log, and refuses requests until then.
    fn is_served(&self, leaders: &[i32]) -> bool {
        (1..=self.cluster.brokers().count() as i32).all(|broker| {
            let led: Vec<i32> =
                (0..).zip(leaders).filter(|&(_, &id)| id == broker).map(|(index, _)| index).collect();
            led.is_empty() || self.offsets(broker, &led, LATEST).is_some()
        })
    }

    /// The partitions' leaders as each live broker sees them; `None` where it does not know the topic.
    fn views(&self) -> Vec<Option<Vec<i32>>> {
        let request = self.metadata_request();
        let responses = self.cluster.brokers().filter_map(|address| call(address, 12, &request).ok());
        let views = responses.map(|mut response| {
            let topic = &mut response.topics[0];
            topic.partitions.sort_by_key(|partition| partition.partition_index);
            (topic.error_code == 0)
                .then(|| topic.partitions.iter().map(|partition| partition.leader_id.0).collect())
        });
        let views: Vec<_> = views.collect();
        assert!(!views.is_empty(), "{}", self.unreachable());
        views
    }

    fn offsets(&self, broker: i32, partitions: &[i32], timestamp: i64) -> Option<Vec<i64>> {
        Some(self.list_offsets(broker, partitions, timestamp)?.iter().map(|found| found.offset).collect())
    }

    fn list_offsets(
        &self,
        broker: i32,
        partitions: &[i32],
        timestamp: i64,
    ) -> Option<Vec<ListOffsetsPartitionResponse>> {
        let partitions = partitions.iter().map(|&index| {
            ListOffsetsPartition::default().with_partition_index(index).with_timestamp(timestamp)
        });
        let topic =
            ListOffsetsTopic::default().with_name(self.wire_name()).with_partitions(partitions.collect());
        let request = ListOffsetsRequest::default().with_replica_id(BrokerId(-1)).with_topics(vec![topic]);
        let response = call(self.address(broker), 7, &request).ok()?;
        response.topics[0]
            .partitions
            .iter()
            .map(|found| (found.error_code == 0).then(|| found.clone()))
            .collect()
    }

    fn metadata_request(&self) -> MetadataRequest {
        let topic = MetadataRequestTopic::default().with_name(Some(self.wire_name()));
        MetadataRequest::default().with_topics(Some(vec![topic])).with_allow_auto_topic_creation(false)
    }

    fn delete_request(&self) -> DeleteTopicsRequest {
        DeleteTopicsRequest::default().with_topic_names(vec![self.wire_name()]).with_timeout_ms(TIMEOUT_MS)
    }

    /// KRaft brokers forward to the controller, and the ZooKeeper clusters have one broker, so any will do.
    fn ask_any<R: Request>(&self, version: i16, request: &R) -> R::Response {
        let response = self.cluster.brokers().find_map(|address| call(address, version, request).ok());
        response.unwrap_or_else(|| panic!("{}", self.unreachable()))
    }

    fn wait_for<T>(&self, goal: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(result) = attempt() {
                return result;
            }
            let waited = start.elapsed();
            assert!(
                waited.as_millis() < TIMEOUT_MS as u128,
                "topic {self} did not {goal}: {:?}",
                self.views()
            );
            // Backing off leaves the CPU to the brokers when they have thousands of logs to open.
            thread::sleep((waited / 4).clamp(Duration::from_millis(5), Duration::from_millis(500)));
        }
    }

    fn check(&self, action: &str, code: i16, message: &Option<StrBytes>) {
        if let Some(error) = ResponseError::try_from_code(code) {
            panic!("cannot {action} topic {self}: {error} {}", message.as_deref().unwrap_or_default());
        }
    }

    fn unreachable(&self) -> String {
        format!("no broker answers: run `scripts/kafka start {}`", self.cluster.name())
    }

    fn address(&self, broker: i32) -> &'static str {
        self.cluster.brokers().nth(broker as usize - 1).unwrap()
    }

    fn wire_name(&self) -> TopicName {
        TopicName(text(&self.name))
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        if !thread::panicking() && self.cluster.outlives_tests() {
            // The topic may never have been created, so the result does not matter.
            self.cluster.brokers().find_map(|address| call(address, 5, &self.delete_request()).ok());
        }
    }
}

fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}
