//! `rd_kafka_metadata`, and the two ids that come with it.

use std::ffi::{c_char, c_int};

use pollka::{BrokerInfo, ErrorCode, PartitionInfo, TopicInfo};

use super::{Answer, Owner};
use crate::code::Code;
use crate::ffi::{Out, guard, malloced};
use crate::handle::{Handle, State};
use crate::time::Timeout;

/// How long an answer waits for the producer to learn the same.
const MAX_CATCH_UP_MS: c_int = 1_000;

#[repr(C)]
pub(super) struct Broker {
    id: i32,
    host: *mut c_char,
    port: c_int,
}

#[repr(C)]
struct Partition {
    id: i32,
    code: Code,
    leader: i32,
    replica_count: c_int,
    replicas: *mut i32,
    in_sync_count: c_int,
    in_sync: *mut i32,
}

#[repr(C)]
struct Topic {
    name: *mut c_char,
    partition_count: c_int,
    partitions: *mut Partition,
    code: Code,
}

#[repr(C)]
struct Metadata {
    broker_count: c_int,
    brokers: *mut Broker,
    topic_count: c_int,
    topics: *mut Topic,
    source_id: i32,
    source_name: *mut c_char,
}

fn code(error: Option<ErrorCode>) -> Code {
    Code(error.map_or(0, |code| code.0.into()))
}

impl Owner {
    pub(super) fn broker(&mut self, broker: &BrokerInfo) -> Broker {
        Broker { id: broker.id, host: self.text(broker.address.host()), port: broker.address.port().into() }
    }

    fn partition(&mut self, info: PartitionInfo) -> Partition {
        let ((replicas, replica_count), (in_sync, in_sync_count)) =
            (self.list(info.replicas), self.list(info.in_sync_replicas));
        let (id, code, leader) = (info.partition, code(info.error), info.leader.unwrap_or(-1));
        Partition { id, code, leader, replica_count, replicas, in_sync_count, in_sync }
    }

    fn topic(&mut self, info: TopicInfo) -> Topic {
        let partitions = info.partitions.into_iter().map(|info| self.partition(info)).collect();
        let (partitions, partition_count) = self.list(partitions);
        Topic { name: self.text(info.name), partition_count, partitions, code: code(info.error) }
    }
}

impl Handle {
    fn metadata(&self, topics: Option<&[String]>, timeout_ms: c_int) -> Result<pollka::Metadata, Code> {
        let names: Option<Vec<&str>> = topics.map(|topics| topics.iter().map(String::as_str).collect());
        let metadata = self
            .ask_within(timeout_ms, |admin, timeout| admin.metadata(names.as_deref(), timeout.left_ms()))?;
        let (mut state, id) = (self.lock(), &metadata.cluster_id);
        let former = state.admins.identity.replace((id.clone(), metadata.controller));
        if let Some((former, _)) = former.filter(|(former, _)| former != id) {
            let line = format_args!(
                "a broker reports different ClusterId {id:?} after {former:?}: check bootstrap.servers"
            );
            state.cx.log(libc::LOG_WARNING, c"CLUSTERID", line);
        }
        // As in librdkafka, the next message to a partition that is not there is refused at once.
        let timeout = &mut Timeout::new(MAX_CATCH_UP_MS);
        while let State { producer, cx, .. } = &mut *state
            && producer.lags_behind(cx, &metadata)
        {
            let Some(next) = state.wait(timeout) else { break };
            state = next;
        }
        Ok(metadata)
    }

    /// A caller that will not wait gets what the last question found.
    fn identity(&self, timeout_ms: c_int) -> Option<(String, Option<i32>)> {
        // The header says that neither id is known with this off.
        if ["false", "f", "0"]
            .contains(&&*self.conf.read::<String>("api.version.request").to_ascii_lowercase())
        {
            return None;
        }
        if timeout_ms != 0 {
            _ = self.metadata(Some(&[]), timeout_ms);
        }
        self.lock().admins.identity.clone()
    }

    /// What librdkafka calls a broker: its address and id, after the protocol unless that is plaintext.
    fn source_of(&self, metadata: &pollka::Metadata) -> (i32, String) {
        let known = metadata.brokers.iter().find(|broker| Some(&broker.address) == metadata.source.as_ref());
        let scheme = self.conf.read::<String>("security.protocol").to_ascii_lowercase() + "://";
        let address = metadata.source.as_ref().map(ToString::to_string).unwrap_or_default();
        let id = known.map_or("bootstrap".into(), |broker| broker.id.to_string());
        (
            known.map_or(-1, |broker| broker.id),
            format!("{}{address}/{id}", scheme.trim_start_matches("plaintext://")),
        )
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_metadata(
    handle: &Handle,
    is_for_all: c_int,
    only: Option<&crate::topic::Topic>,
    answer: Out<Box<Answer<Metadata>>>,
    timeout_ms: c_int,
) -> Code {
    let describe = || {
        let known = || handle.lock().cx.topics.names().map(String::from).collect();
        let topics = (is_for_all == 0).then(|| only.map_or_else(known, |topic| vec![topic.name.clone()]));
        let metadata = handle.metadata(topics.as_deref(), timeout_ms)?;
        let (mut owner, (source_id, source_name)) = (Owner::default(), handle.source_of(&metadata));
        let brokers = metadata.brokers.iter().map(|broker| owner.broker(broker)).collect();
        let topics = metadata.topics.into_iter().map(|topic| owner.topic(topic)).collect();
        let ((brokers, broker_count), (topics, topic_count)) = (owner.list(brokers), owner.list(topics));
        let visible = Metadata {
            broker_count,
            brokers,
            topic_count,
            topics,
            source_id,
            source_name: owner.text(source_name),
        };
        answer.set(Box::new(Answer { visible, owner }));
        Ok(())
    };
    guard(|| Code::of(describe()))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_metadata_destroy(_: Option<Box<Answer<Metadata>>>) {}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_clusterid(handle: &Handle, timeout_ms: c_int) -> *mut c_char {
    guard(|| handle.identity(timeout_ms).map(|(id, _)| malloced(id)).unwrap_or_default())
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_controllerid(handle: &Handle, timeout_ms: c_int) -> i32 {
    guard(|| handle.identity(timeout_ms).and_then(|(_, controller)| controller).unwrap_or(-1))
}
