//! ElectLeaders.

use std::vec::Vec;

use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use kafka_protocol::messages::{ElectLeadersRequest, ElectLeadersResponse};

use super::{Answer, Call, Cluster, Partition, code_of, text};
use crate::error::ErrorCode;

// The types of election in KIP-460.
const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: ElectLeadersRequest,
) -> Answer<ElectLeadersResponse> {
    let mut reply = ElectLeadersResponse::default().with_throttle_time_ms(call.throttle_ms());
    let elect = match request.election_type {
        PREFERRED => elect_preferred,
        UNCLEAN => elect_unclean,
        _ => return Answer::Now(reply.with_error_code(ErrorCode::INVALID_REQUEST.0)),
    };
    let running = cluster.running();
    let is_for_all = request.topic_partitions.is_none();
    for topic in request.topic_partitions.unwrap_or_else(|| all_partitions(cluster)) {
        let mut results = ReplicaElectionResult::default().with_topic(topic.topic.clone());
        for index in topic.partitions {
            let elected = call.attempt(|| {
                cluster.find_partition(&topic.topic, index)?;
                elect(cluster.partition(&topic.topic, index), &running)
            });
            if is_for_all && elected == Err(ErrorCode::ELECTION_NOT_NEEDED) {
                continue;
            }
            let result = PartitionResult::default().with_partition_id(index).with_error_message(None);
            results.partition_result.push(result.with_error_code(code_of(&elected)));
        }
        reply.replica_election_results.push(results);
    }
    Answer::Now(reply)
}

fn all_partitions(cluster: &Cluster) -> Vec<TopicPartitions> {
    let topics = cluster.topics.iter().map(|(name, topic)| {
        let indexes = (0..topic.partitions.len() as i32).collect();
        TopicPartitions::default().with_topic(text(name).into()).with_partitions(indexes)
    });
    topics.collect()
}

fn elect_preferred(partition: &mut Partition, running: &[i32]) -> Result<(), ErrorCode> {
    let preferred = partition.replicas()[0];
    if !partition.in_sync(running).contains(&preferred) {
        return Err(ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE);
    }
    if partition.leader() == preferred {
        return Err(ErrorCode::ELECTION_NOT_NEEDED);
    }
    partition.elect(preferred);
    Ok(())
}

/// Whatever the new leader had not copied is lost.
fn elect_unclean(partition: &mut Partition, running: &[i32]) -> Result<(), ErrorCode> {
    if running.contains(&partition.leader()) {
        return Err(ErrorCode::ELECTION_NOT_NEEDED);
    }
    let mut candidates = partition.in_sync(running);
    candidates.extend(partition.replicas().iter().filter(|broker| running.contains(broker)));
    let &leader = candidates.first().ok_or(ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE)?;
    partition.elect_unclean(leader, partition.extent(leader).end_offset);
    Ok(())
}
