//! Metadata.

use std::string::{String, ToString};
use std::vec::Vec;

use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{BrokerId, MetadataRequest, MetadataResponse, TopicName};
use kafka_protocol::protocol::StrBytes;

use super::{Answer, Call, Cluster, Partition};
use crate::error::ErrorCode;

/// What a broker knows of the cluster.
#[derive(Debug, Clone)]
pub(in crate::mock) struct View {
    running: Vec<i32>,
    topics: Vec<MetadataResponseTopic>,
}

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: MetadataRequest,
) -> Answer<MetadataResponse> {
    let names = request.topics.filter(|topics| call.version > 0 || !topics.is_empty());
    let names: Option<Vec<TopicName>> =
        names.map(|topics| topics.into_iter().filter_map(|topic| topic.name).collect());
    let View { running, topics: known } =
        cluster.broker(call.broker).stale_view.clone().unwrap_or_else(|| cluster.view());
    let reply = MetadataResponse::default().with_throttle_time_ms(call.throttle_ms());
    if call.attempt(|| Ok(())) == Err(ErrorCode::REBOOTSTRAP_REQUIRED) {
        return Answer::Now(reply.with_error_code(ErrorCode::REBOOTSTRAP_REQUIRED.0));
    }
    let mut describe = |name: TopicName| {
        let found = known.iter().find(|topic| topic.name.as_ref() == Some(&name));
        let found = match cluster.topic(&name).is_some_and(|topic| topic.is_hidden) {
            true => Err(ErrorCode::TOPIC_AUTHORIZATION_FAILED),
            false => found.cloned().ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        };
        call.attempt(|| found).unwrap_or_else(|code| {
            // As in Kafka, the request that creates a topic is told that there is none yet.
            if let Some(partitions) = cluster.options.auto_create_partitions
                && request.allow_auto_topic_creation
                && cluster.topic(&name).is_none()
            {
                cluster.create_topic(&name, partitions);
            }
            MetadataResponseTopic::default().with_name(Some(name)).with_error_code(code.0)
        })
    };
    let topics = names.map_or_else(|| known.clone(), |names| names.into_iter().map(&mut describe).collect());
    let brokers = running.into_iter().map(|id| {
        let (host, port) = cluster.address(id);
        let broker = MetadataResponseBroker::default().with_node_id(id.into()).with_port(port.into());
        broker.with_host(host.to_string().into()).with_unknown_tagged_fields(cluster.unknown_tags())
    });
    let reply =
        reply.with_brokers(brokers.collect()).with_topics(topics).with_controller_id(call.broker.into());
    Answer::Now(
        reply
            .with_cluster_id(Some(StrBytes::from_string(std::format!("pollka-mock-{}", cluster.cluster_id)))),
    )
}

impl Cluster {
    pub(in crate::mock) fn view(&self) -> View {
        let describe_partition = |(index, partition): (usize, &Partition)| {
            let leader = Some(BrokerId(partition.leader())).filter(|leader| self.is_running(leader.0));
            MetadataResponsePartition::default()
                .with_partition_index(index as i32)
                .with_error_code(if leader.is_some() { 0 } else { ErrorCode::LEADER_NOT_AVAILABLE.0 })
                .with_leader_id(leader.unwrap_or(BrokerId(-1)))
                .with_leader_epoch(partition.epoch())
                .with_replica_nodes(std::vec![BrokerId(partition.leader())])
                .with_isr_nodes(leader.into_iter().collect())
        };
        let describe = |(name, topic): (&String, &crate::mock::Topic)| {
            MetadataResponseTopic::default()
                .with_name(Some(TopicName(name.clone().into())))
                .with_topic_id(topic.id)
                .with_partitions(topic.partitions.iter().enumerate().map(describe_partition).collect())
                .with_unknown_tagged_fields(self.unknown_tags())
        };
        let running = self.broker_ids().filter(|&id| self.is_running(id)).collect();
        View { running, topics: self.topics.iter().map(describe).collect() }
    }
}
