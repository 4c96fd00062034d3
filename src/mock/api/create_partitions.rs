//! CreatePartitions.

use std::format;
use std::vec::Vec;

use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_partitions_response::CreatePartitionsTopicResult;
use kafka_protocol::messages::{CreatePartitionsRequest, CreatePartitionsResponse};

use super::create_topics::{Allowance, check_replicas};
use super::{Answer, Call, Cluster, Refusal, code_of, message_of, repeated};
use crate::error::ErrorCode;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    mut request: CreatePartitionsRequest,
) -> Answer<CreatePartitionsResponse> {
    let mut reply = CreatePartitionsResponse::default().with_throttle_time_ms(call.throttle_ms());
    let repeated = repeated(&mut request.topics, |topic| topic.name.clone());
    let mut allowance = Allowance::new();
    for topic in request.topics {
        let grown = call.attempt_explained(|| {
            if repeated.contains(&topic.name) {
                return Err(Refusal::invalid("Duplicate topic name."));
            }
            let added = plan(cluster, &topic, &mut allowance)?;
            if !request.validate_only {
                cluster.add_partitions(&topic.name, added);
                cluster.fail_over();
            }
            Ok(())
        });
        let result = CreatePartitionsTopicResult::default().with_name(topic.name);
        reply.results.push(result.with_error_code(code_of(&grown)).with_error_message(message_of(&grown)));
    }
    Answer::Now(reply)
}

/// The replicas of each new partition.
fn plan(
    cluster: &Cluster,
    asked: &CreatePartitionsTopic,
    allowance: &mut Allowance,
) -> Result<Vec<Vec<i32>>, Refusal> {
    let topic = cluster.visible_topic(&asked.name)?;
    let present = topic.partitions.len();
    let added = present..asked.count.max(0) as usize;
    if added.is_empty() {
        let message =
            format!("The topic has {present} partition(s); {} would not be an increase.", asked.count);
        return Err(Refusal::new(ErrorCode::INVALID_PARTITIONS, &message));
    }
    let replicas = topic.replication_factor().unwrap_or(cluster.default_replicas());
    let Some(assignments) = &asked.assignments else {
        allowance.take(added.len())?;
        let running = cluster.running();
        return Ok(added.map(|index| cluster.place(index, replicas, &running)).collect());
    };
    if assignments.len() != added.len() {
        let message = format!("{} new partition(s) have {} assignment(s).", added.len(), assignments.len());
        return Err(Refusal::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, &message));
    }
    assignments.iter().map(|assignment| check_replicas(cluster, &assignment.broker_ids, replicas)).collect()
}
