//! Metadata, for topics by name, by id, or all of them.

use std::collections::{BTreeMap, BTreeSet};
use std::string::String;
use std::vec::Vec;

use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{BrokerId, MetadataRequest, MetadataResponse, TopicName};
use uuid::Uuid;

use super::{Answer, Call, Cluster, Partition, Topic, repeated, text};
use crate::error::ErrorCode;
use crate::mock::topic::is_legal_name;

/// Versions 10 and 11 have the field for a topic's id, but brokers take it only from here on.
const TOPIC_IDS_VERSION: i16 = 12;

/// What a broker knows of the cluster.
#[derive(Debug, Clone)]
pub(in crate::mock) struct View {
    running: Vec<i32>,
    topics: BTreeMap<String, MetadataResponseTopic>,
}

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: MetadataRequest,
) -> Answer<MetadataResponse> {
    let mut reply = MetadataResponse::default().with_throttle_time_ms(call.throttle_ms());
    if call.attempt(|| Ok(())) == Err(ErrorCode::REBOOTSTRAP_REQUIRED) {
        return Answer::Now(reply.with_error_code(ErrorCode::REBOOTSTRAP_REQUIRED.0));
    }
    // Version 0 has no null, and asks for all topics with an empty list.
    let wants_all = request.topics.as_ref().is_none_or(|topics| call.version == 0 && topics.is_empty());
    let asked = request.topics.unwrap_or_default();
    let ids: BTreeSet<Uuid> = asked.iter().map(|topic| topic.topic_id).filter(|id| !id.is_nil()).collect();
    if call.version < TOPIC_IDS_VERSION && (!ids.is_empty() || asked.iter().any(|topic| topic.name.is_none()))
    {
        cluster.protocol_errors.push(std::format!("Metadata v{} needs topics' names", call.version));
        return Answer::Close;
    }
    let mut names: Vec<TopicName> = asked.into_iter().filter_map(|topic| topic.name).collect();
    repeated(&mut names, TopicName::clone);
    let named: BTreeSet<&str> = names.iter().map(|name| name.as_str()).collect();
    let is_wanted = |name: &str, topic: &Topic| wants_all || ids.contains(&topic.id) || named.contains(name);
    let view = cluster.broker(call.broker).stale_view.clone().unwrap_or_else(|| cluster.view_of(is_wanted));
    reply.topics = if wants_all {
        let visible = view.topics.iter().filter(|(name, _)| !is_hidden(cluster, name));
        visible.map(|(_, topic)| topic.clone()).collect()
    } else if ids.is_empty() {
        let may_create = request.allow_auto_topic_creation;
        names.into_iter().map(|name| by_name(cluster, call, &view, name, may_create)).collect()
    } else {
        // Kafka ignores the names in a request that has an id.
        ids.into_iter().map(|id| by_id(cluster, call, &view, id)).collect()
    };
    for id in view.running {
        let (host, port, rack) = cluster.endpoint(id);
        let broker = MetadataResponseBroker::default().with_unknown_tagged_fields(cluster.unknown_tags());
        reply.brokers.push(broker.with_node_id(id.into()).with_host(host).with_port(port).with_rack(rack));
    }
    Answer::Now(reply.with_controller_id(call.broker.into()).with_cluster_id(Some(cluster.id().into())))
}

fn is_hidden(cluster: &Cluster, name: &str) -> bool {
    cluster.topics.get(name).is_some_and(|topic| topic.is_hidden)
}

fn by_name(
    cluster: &mut Cluster,
    call: Call,
    view: &View,
    name: TopicName,
    may_create: bool,
) -> MetadataResponseTopic {
    let found = call.attempt(|| match view.topics.get(name.as_str()) {
        _ if is_hidden(cluster, &name) => Err(ErrorCode::TOPIC_AUTHORIZATION_FAILED),
        Some(topic) => Ok(topic.clone()),
        None if is_legal_name(&name) => Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        None => Err(ErrorCode::INVALID_TOPIC_EXCEPTION),
    });
    found.unwrap_or_else(|code| {
        // As in Kafka, the request that creates a topic is told that there is none yet.
        if let Some(partitions) = cluster.options.auto_create_partitions
            && may_create
            && is_legal_name(&name)
            && cluster.topic(&name).is_none()
        {
            cluster.create_topic(&name, partitions);
        }
        MetadataResponseTopic::default().with_name(Some(name)).with_error_code(code.0)
    })
}

fn by_id(cluster: &Cluster, call: Call, view: &View, id: Uuid) -> MetadataResponseTopic {
    let found = call.attempt(|| match view.topics.iter().find(|(_, topic)| topic.topic_id == id) {
        Some((name, _)) if is_hidden(cluster, name) => Err(ErrorCode::TOPIC_AUTHORIZATION_FAILED),
        Some((_, topic)) => Ok(topic.clone()),
        None => Err(ErrorCode::UNKNOWN_TOPIC_ID),
    });
    found.unwrap_or_else(|code| {
        MetadataResponseTopic::default().with_name(None).with_topic_id(id).with_error_code(code.0)
    })
}

impl Cluster {
    pub(in crate::mock) fn view(&self) -> View {
        self.view_of(|_, _| true)
    }

    fn view_of(&self, is_wanted: impl Fn(&str, &Topic) -> bool) -> View {
        let running = self.running();
        let describe_partition = |(index, partition): (i32, &Partition)| {
            let leader = self.live_leader(partition);
            let replicas = partition.replicas().iter().copied();
            MetadataResponsePartition::default()
                .with_partition_index(index)
                .with_error_code(if leader >= 0 { 0 } else { ErrorCode::LEADER_NOT_AVAILABLE.0 })
                .with_leader_id(leader.into())
                .with_leader_epoch(partition.epoch())
                .with_replica_nodes(replicas.clone().map(BrokerId).collect())
                .with_isr_nodes(partition.in_sync(&running).into_iter().map(BrokerId).collect())
                .with_offline_replicas(replicas.filter(|id| !running.contains(id)).map(BrokerId).collect())
        };
        let describe = |(name, topic): (&String, &Topic)| {
            let described = MetadataResponseTopic::default()
                .with_name(Some(text(name).into()))
                .with_topic_id(topic.id)
                .with_partitions((0..).zip(&topic.partitions).map(describe_partition).collect())
                .with_unknown_tagged_fields(self.unknown_tags());
            let refused =
                |code: ErrorCode| described.clone().with_error_code(code.0).with_partitions(Vec::new());
            (name.clone(), topic.metadata_error.map(refused).unwrap_or(described))
        };
        let topics =
            self.topics.iter().filter(|(name, topic)| is_wanted(name, topic)).map(describe).collect();
        View { running, topics }
    }
}
