//! CreateTopics.

use std::collections::BTreeSet;
use std::format;
use std::string::ToString;
use std::vec::Vec;

use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::create_topics_response::{CreatableTopicConfigs, CreatableTopicResult};
use kafka_protocol::messages::{BrokerId, CreateTopicsRequest, CreateTopicsResponse};

use super::describe_configs::topic_configs;
use super::{Answer, Call, Cluster, Refusal, repeated};
use crate::error::ErrorCode;
use crate::mock::config::{self, Overrides};
use crate::mock::topic::is_legal_name;

/// How many partitions one request may still add. Kafka's controller has the same limit.
pub(super) struct Allowance(usize);

impl Allowance {
    pub fn new() -> Self {
        Self(10_000)
    }

    pub fn take(&mut self, partitions: usize) -> Result<(), Refusal> {
        let refusal = || {
            Refusal::new(ErrorCode::POLICY_VIOLATION, "Excessively large number of partitions per request.")
        };
        self.0 = self.0.checked_sub(partitions).ok_or_else(refusal)?;
        Ok(())
    }
}

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    mut request: CreateTopicsRequest,
) -> Answer<CreateTopicsResponse> {
    let mut reply = CreateTopicsResponse::default().with_throttle_time_ms(call.throttle_ms());
    let repeated = repeated(&mut request.topics, |topic| topic.name.clone());
    let mut allowance = Allowance::new();
    for topic in request.topics {
        let created = call.attempt_explained(|| {
            if repeated.contains(&topic.name) {
                return Err(Refusal::invalid("Duplicate topic name."));
            }
            create(cluster, &topic, request.validate_only, &mut allowance)
        });
        let refuse = |refusal: Refusal| {
            CreatableTopicResult::default()
                .with_error_code(refusal.code.0)
                .with_error_message(refusal.message)
        };
        reply.topics.push(created.unwrap_or_else(refuse).with_name(topic.name));
    }
    Answer::Now(reply)
}

fn create(
    cluster: &mut Cluster,
    topic: &CreatableTopic,
    validate_only: bool,
    allowance: &mut Allowance,
) -> Result<CreatableTopicResult, Refusal> {
    check_name(cluster, &topic.name)?;
    let overrides = check_configs(topic)?;
    let partitions = if topic.assignments.is_empty() {
        place(cluster, topic, allowance)?
    } else {
        assign(cluster, topic)?
    };
    let configs = topic_configs(&overrides).map(|entry| {
        let config = CreatableTopicConfigs::default().with_name(entry.name).with_value(entry.value);
        config.with_config_source(entry.config_source)
    });
    let mut result = CreatableTopicResult::default()
        .with_error_message(None)
        .with_num_partitions(partitions.len() as i32)
        .with_replication_factor(partitions[0].len() as i16)
        .with_configs(Some(configs.collect()));
    if !validate_only {
        let created = cluster.add_partitions(&topic.name, partitions);
        created.set_overrides(overrides);
        result.topic_id = created.id;
        cluster.fail_over();
    }
    Ok(result)
}

fn check_name(cluster: &Cluster, name: &str) -> Result<(), Refusal> {
    if !is_legal_name(name) {
        let rule =
            "A topic's name has 1 to 249 ASCII letters, digits, '.', '_' and '-', and is not '.' or '..'.";
        return Err(Refusal::new(ErrorCode::INVALID_TOPIC_EXCEPTION, rule));
    }
    if cluster.topics.contains_key(name) {
        return Err(Refusal::new(
            ErrorCode::TOPIC_ALREADY_EXISTS,
            &format!("Topic '{name}' already exists."),
        ));
    }
    // The names of Kafka's metrics do not tell a dot from an underscore.
    let metric_name = name.replace('.', "_");
    if let Some(other) = cluster.topics.keys().find(|other| other.replace('.', "_") == metric_name) {
        let message = format!("Topic '{name}' collides with existing topic: {other}");
        return Err(Refusal::new(ErrorCode::INVALID_TOPIC_EXCEPTION, &message));
    }
    Ok(())
}

fn check_configs(topic: &CreatableTopic) -> Result<Overrides, Refusal> {
    let mut overrides = Overrides::new();
    for entry in &topic.configs {
        let name = entry.name.as_str();
        let value =
            entry.value.as_ref().ok_or_else(|| format!("Null value not supported for topic configs: {name}"));
        let value = value.and_then(|value| config::check(name, value));
        overrides.insert(
            name.to_string(),
            value.map_err(|problem| Refusal::new(ErrorCode::INVALID_CONFIG, &problem))?,
        );
    }
    Ok(overrides)
}

/// Each partition's replicas, chosen by the cluster. -1 asks for a default (KIP-464).
fn place(
    cluster: &Cluster,
    topic: &CreatableTopic,
    allowance: &mut Allowance,
) -> Result<Vec<Vec<i32>>, Refusal> {
    let brokers = cluster.brokers.len();
    let bad_factor = || {
        let message = format!(
            "The replication factor must be from 1 to the {brokers} broker(s), or -1 for the default."
        );
        Refusal::new(ErrorCode::INVALID_REPLICATION_FACTOR, &message)
    };
    let replicas = match topic.replication_factor {
        -1 => cluster.default_replicas(),
        factor @ 1.. => factor as usize,
        _ => return Err(bad_factor()),
    };
    let partitions = match topic.num_partitions {
        -1 => cluster.options.auto_create_partitions.unwrap_or(1).max(1) as usize,
        count @ 1.. => count as usize,
        _ => {
            let message = "Number of partitions was set to an invalid non-positive value.";
            return Err(Refusal::new(ErrorCode::INVALID_PARTITIONS, message));
        }
    };
    if replicas > brokers {
        return Err(bad_factor());
    }
    allowance.take(partitions)?;
    let running = cluster.running();
    Ok((0..partitions).map(|index| cluster.place(index, replicas, &running)).collect())
}

/// Each partition's replicas, as the request names them.
fn assign(cluster: &Cluster, topic: &CreatableTopic) -> Result<Vec<Vec<i32>>, Refusal> {
    if topic.replication_factor != -1 || topic.num_partitions != -1 {
        return Err(Refusal::invalid(
            "With a manual assignment, the partitions and the replication factor must be -1.",
        ));
    }
    let mut assignments = Vec::from_iter(&topic.assignments);
    assignments.sort_by_key(|assignment| assignment.partition_index);
    if !assignments.iter().map(|assignment| assignment.partition_index).eq(0..assignments.len() as i32) {
        let message = "Partitions should be a consecutive 0-based integer sequence.";
        return Err(Refusal::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message));
    }
    let replicas = assignments[0].broker_ids.len();
    assignments.iter().map(|assignment| check_replicas(cluster, &assignment.broker_ids, replicas)).collect()
}

/// One partition's replicas, if they are `count` different brokers and one of them is running.
pub(super) fn check_replicas(
    cluster: &Cluster,
    named: &[BrokerId],
    count: usize,
) -> Result<Vec<i32>, Refusal> {
    let brokers: Vec<i32> = named.iter().map(|broker| broker.0).collect();
    let problem = if brokers.iter().any(|broker| !cluster.broker_ids().contains(broker)) {
        "names a broker that is not registered"
    } else if BTreeSet::from_iter(&brokers).len() < brokers.len() {
        "names a broker more than once"
    } else if brokers.len() != count {
        "gives partitions different numbers of replicas"
    } else if !brokers.iter().any(|&broker| cluster.is_running(broker)) {
        "has a partition with no running broker"
    } else {
        return Ok(brokers);
    };
    Err(Refusal::new(
        ErrorCode::INVALID_REPLICA_ASSIGNMENT,
        &format!("The manual partition assignment {problem}."),
    ))
}
