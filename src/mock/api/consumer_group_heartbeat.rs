//! ConsumerGroupHeartbeat.

use std::string::ToString;
use std::vec::Vec;

use kafka_protocol::messages::consumer_group_heartbeat_response::{Assignment, TopicPartitions};
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};

use super::{Answer, Call, Cluster};
use crate::error::ErrorCode;
use crate::mock::group::modern::{HEARTBEAT_MS, Partitions};

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: ConsumerGroupHeartbeatRequest,
) -> Answer<ConsumerGroupHeartbeatResponse> {
    let refusal = |code: ErrorCode| ConsumerGroupHeartbeatResponse::default().with_error_code(code.0);
    let reply = call.attempt(|| answer(cluster, call, &request)).unwrap_or_else(refusal);
    Answer::Now(reply.with_throttle_time_ms(call.throttle_ms()))
}

fn answer(
    cluster: &mut Cluster,
    call: Call,
    request: &ConsumerGroupHeartbeatRequest,
) -> Result<ConsumerGroupHeartbeatResponse, ErrorCode> {
    let (id, epoch, now_ms) = (&*request.member_id, request.member_epoch, cluster.now_ms);
    let owned = request.topic_partitions.as_ref().map(|topics| {
        topics
            .iter()
            .flat_map(|topic| topic.partitions.iter().map(|&index| (topic.topic_id, index)))
            .collect::<Partitions>()
    });
    let is_full =
        request.rebalance_timeout_ms >= 0 && request.subscribed_topic_names.is_some() && owned.is_some();
    if id.is_empty() || (epoch == 0 && !(is_full && owned.as_ref().is_some_and(Partitions::is_empty))) {
        cluster.protocol_errors.push("a join needs an id, a timeout, topics and no partitions".into());
        return Err(ErrorCode::INVALID_REQUEST);
    }
    let topics = cluster
        .topics
        .iter()
        .map(|(name, topic)| (name.clone(), (topic.id, topic.partitions.len())))
        .collect();
    let group = cluster.coordinated_by(call.broker, &request.group_id)?;
    let reply = ConsumerGroupHeartbeatResponse::default().with_member_id(Some(request.member_id.clone()));
    match epoch {
        _ if !group.classic.members.is_empty() => return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL),
        ..0 => {
            return group
                .modern
                .members
                .remove(id)
                .map(|_| reply.with_member_epoch(epoch))
                .ok_or(ErrorCode::UNKNOWN_MEMBER_ID);
        }
        _ => {}
    }
    let member = group.modern.hear(id, epoch, owned.as_ref(), now_ms)?;
    if let Some(names) = &request.subscribed_topic_names {
        member.topics = names.iter().map(|name| name.to_string()).collect();
    }
    member.rebalance_ms = request.rebalance_timeout_ms.try_into().unwrap_or(member.rebalance_ms);
    let has_changed = group.modern.reconcile(id, &topics, now_ms);
    let member = &group.modern.members[id];
    let assigned = Vec::from_iter(member.assigned.iter().copied());
    let topics = assigned.chunk_by(|one, next| one.0 == next.0).map(|run| {
        TopicPartitions::default()
            .with_topic_id(run[0].0)
            .with_partitions(run.iter().map(|&(_, index)| index).collect())
    });
    let assignment =
        (has_changed || is_full).then(|| Assignment::default().with_topic_partitions(topics.collect()));
    Ok(reply
        .with_member_epoch(member.epoch)
        .with_heartbeat_interval_ms(HEARTBEAT_MS)
        .with_assignment(assignment))
}
