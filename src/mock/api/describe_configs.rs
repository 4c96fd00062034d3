//! DescribeConfigs, for topics and for the few settings that a simulated broker has.

use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::{
    DescribeConfigsResourceResult as Entry, DescribeConfigsResult, DescribeConfigsSynonym,
};
use kafka_protocol::messages::{DescribeConfigsRequest, DescribeConfigsResponse};

use super::{Answer, Call, Cluster, Refusal, code_of, message_of, text};
use crate::error::ErrorCode;
use crate::mock::config::{Kind, Overrides, TOPIC_CONFIGS};
use crate::mock::topic::is_legal_name;

// Kafka's types of resource.
pub(super) const TOPIC: i8 = 2;
const BROKER: i8 = 4;

// Kafka's sources of a value.
const DYNAMIC_TOPIC_CONFIG: i8 = 1;
const STATIC_BROKER_CONFIG: i8 = 4;
const DEFAULT_CONFIG: i8 = 5;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: DescribeConfigsRequest,
) -> Answer<DescribeConfigsResponse> {
    let mut reply = DescribeConfigsResponse::default().with_throttle_time_ms(call.throttle_ms());
    for resource in request.resources {
        let found = call.attempt_explained(|| describe(cluster, call, &resource));
        let mut result = DescribeConfigsResult::default()
            .with_error_code(code_of(&found))
            .with_error_message(message_of(&found))
            .with_resource_type(resource.resource_type)
            .with_resource_name(resource.resource_name)
            .with_configs(found.unwrap_or_default());
        if let Some(keys) = resource.configuration_keys.filter(|keys| !keys.is_empty()) {
            result.configs.retain(|entry| keys.contains(&entry.name));
        }
        if !request.include_synonyms {
            result.configs.iter_mut().for_each(|entry| entry.synonyms.clear());
        }
        reply.results.push(result);
    }
    Answer::Now(reply)
}

fn describe(
    cluster: &Cluster,
    call: Call,
    resource: &DescribeConfigsResource,
) -> Result<Vec<Entry>, Refusal> {
    let name = resource.resource_name.as_str();
    match resource.resource_type {
        TOPIC if !is_legal_name(name) => Err(ErrorCode::INVALID_TOPIC_EXCEPTION.into()),
        TOPIC => Ok(topic_configs(&cluster.visible_topic(name)?.overrides()).collect()),
        // The empty name means the defaults that have been set for the whole cluster.
        BROKER if name.is_empty() => Ok(Vec::new()),
        BROKER if name.parse() == Ok(call.broker) => Ok(broker_configs(cluster, call.broker)),
        BROKER => Err(Refusal::invalid(&format!(
            "Unexpected broker id, expected {} or empty string, but received {name}",
            call.broker
        ))),
        _ => Err(Refusal::invalid("The mock has configs only for topics and brokers.")),
    }
}

pub(super) fn topic_configs(overrides: &Overrides) -> impl Iterator<Item = Entry> {
    TOPIC_CONFIGS.iter().map(|config| match overrides.get(config.name) {
        Some(value) => entry(config.name, Some(value), config.kind, DYNAMIC_TOPIC_CONFIG),
        None => entry(config.name, Some(config.default), config.kind, DEFAULT_CONFIG),
    })
}

fn broker_configs(cluster: &Cluster, broker: i32) -> Vec<Entry> {
    let partitions = cluster.options.auto_create_partitions;
    let number = Kind::Int(0, i32::MAX);
    let settings = [
        ("auto.create.topics.enable", Some(partitions.is_some().to_string()), Kind::Boolean),
        ("broker.rack", cluster.rack(broker).map(String::from), Kind::OneOf(&[])),
        ("default.replication.factor", Some(cluster.default_replicas().to_string()), number),
        ("node.id", Some(broker.to_string()), number),
        ("num.partitions", Some(partitions.unwrap_or(1).to_string()), number),
    ];
    settings
        .into_iter()
        .map(|(name, value, kind)| {
            entry(name, value.as_deref(), kind, STATIC_BROKER_CONFIG).with_read_only(true)
        })
        .collect()
}

fn entry(name: &str, value: Option<&str>, kind: Kind, source: i8) -> Entry {
    let synonym = DescribeConfigsSynonym::default().with_name(text(name)).with_value(value.map(text));
    Entry::default()
        .with_name(text(name))
        .with_value(value.map(text))
        .with_config_source(source)
        .with_config_type(kind.code())
        .with_documentation(None)
        .with_synonyms(std::vec![synonym.with_source(source)])
}
