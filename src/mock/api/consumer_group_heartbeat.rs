//! ConsumerGroupHeartbeat.

use std::string::ToString;

use kafka_protocol::messages::consumer_group_heartbeat_response::{Assignment, TopicPartitions};
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};

use super::{Answer, Call, Cluster, Refusal};
use crate::error::ErrorCode;
use crate::mock::group::GroupType;
use crate::mock::group::consumer::{HEARTBEAT_MS, Partitions, SESSION_MS, by_topic};
use crate::mock::group::pattern::Pattern;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: ConsumerGroupHeartbeatRequest,
) -> Answer<ConsumerGroupHeartbeatResponse> {
    let refuse = |refusal: Refusal| {
        ConsumerGroupHeartbeatResponse::default()
            .with_error_code(refusal.code.0)
            .with_error_message(refusal.message)
    };
    let reply = call.attempt_explained(|| answer(cluster, call, &request)).unwrap_or_else(refuse);
    Answer::Now(reply.with_throttle_time_ms(call.throttle_ms()))
}

fn answer(
    cluster: &mut Cluster,
    call: Call,
    request: &ConsumerGroupHeartbeatRequest,
) -> Result<ConsumerGroupHeartbeatResponse, Refusal> {
    let (id, epoch, now_ms) = (&*request.member_id, request.member_epoch, cluster.now_ms);
    let owned = request.topic_partitions.as_ref().map(|topics| {
        topics
            .iter()
            .flat_map(|topic| topic.partitions.iter().map(|&index| (topic.topic_id, index)))
            .collect::<Partitions>()
    });
    let regex = request.subscribed_topic_regex.as_deref();
    let has_subscription = request.subscribed_topic_names.is_some() || regex.is_some();
    let is_full = request.rebalance_timeout_ms >= 0 && has_subscription && owned.is_some();
    if id.is_empty() || (epoch == 0 && !(is_full && owned.as_ref().is_some_and(Partitions::is_empty))) {
        cluster.protocol_errors.push("a join needs an id, a timeout, topics and no partitions".into());
        return Err(ErrorCode::INVALID_REQUEST.into());
    }
    // An empty expression ends the subscription by pattern, and a null one leaves it as it is.
    let pattern = regex.filter(|regex| !regex.is_empty()).map(Pattern::new).transpose();
    let pattern = pattern.map_err(|problem| Refusal::new(ErrorCode::INVALID_REGULAR_EXPRESSION, &problem))?;
    let client_id = cluster.client_id(call);
    let topics = cluster.assignable_topics();
    let heartbeat_ms = cluster.options.consumer_heartbeat_ms.map_or(HEARTBEAT_MS, |ms| ms as i32);
    let session_ms = cluster.options.consumer_session_ms.map_or(SESSION_MS, u64::from);
    let group = cluster.coordinated_by(call.broker, &request.group_id)?;
    let reply = ConsumerGroupHeartbeatResponse::default().with_member_id(Some(request.member_id.clone()));
    if group.group_type == Some(GroupType::Share) {
        return Err(ErrorCode::GROUP_ID_NOT_FOUND.into());
    }
    if !group.classic.members.is_empty() {
        return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL.into());
    }
    if epoch < 0 {
        group.consumer.members.remove(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        return Ok(reply.with_member_epoch(epoch));
    }
    let member = group.consumer.hear(id, epoch, owned.as_ref(), now_ms)?;
    group.group_type = Some(GroupType::Consumer);
    member.client_id = client_id;
    member.session_ms = session_ms;
    if let Some(rack) = &request.rack_id {
        member.rack = Some(rack.to_string());
    }
    if regex.is_some() {
        member.pattern = pattern;
    }
    if let Some(names) = &request.subscribed_topic_names {
        member.topics = names.iter().map(|name| name.to_string()).collect();
    }
    member.rebalance_ms = request.rebalance_timeout_ms.try_into().unwrap_or(member.rebalance_ms);
    let has_changed = group.consumer.reconcile(id, &topics, now_ms);
    let member = &group.consumer.members[id];
    let topics = by_topic(&member.assigned).into_iter().map(|(topic, partitions)| {
        TopicPartitions::default().with_topic_id(topic).with_partitions(partitions)
    });
    let assignment =
        (has_changed || is_full).then(|| Assignment::default().with_topic_partitions(topics.collect()));
    Ok(reply
        .with_member_epoch(member.epoch)
        .with_heartbeat_interval_ms(heartbeat_ms)
        .with_assignment(assignment))
}
