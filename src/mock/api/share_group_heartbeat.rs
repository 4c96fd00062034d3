//! ShareGroupHeartbeat.

use std::string::ToString;

use kafka_protocol::messages::share_group_heartbeat_response::{Assignment, TopicPartitions};
use kafka_protocol::messages::{ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse};

use super::{Answer, Call, Cluster};
use crate::error::ErrorCode;
use crate::mock::group::GroupType;
use crate::mock::group::consumer::{HEARTBEAT_MS, by_topic};

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: ShareGroupHeartbeatRequest,
) -> Answer<ShareGroupHeartbeatResponse> {
    let refuse = |code: ErrorCode| ShareGroupHeartbeatResponse::default().with_error_code(code.0);
    let reply = call.attempt(|| answer(cluster, call, &request)).unwrap_or_else(refuse);
    Answer::Now(reply.with_throttle_time_ms(call.throttle_ms()))
}

fn answer(
    cluster: &mut Cluster,
    call: Call,
    request: &ShareGroupHeartbeatRequest,
) -> Result<ShareGroupHeartbeatResponse, ErrorCode> {
    let (id, epoch, now_ms) = (&*request.member_id, request.member_epoch, cluster.now_ms);
    let names = request.subscribed_topic_names.as_ref();
    if id.is_empty() || epoch < -1 || (epoch == 0 && names.is_none_or(|names| names.is_empty())) {
        cluster.protocol_errors.push("a share group's member needs an id, and topics to join with".into());
        return Err(ErrorCode::INVALID_REQUEST);
    }
    let topics = cluster.assignable_topics();
    let group = cluster.coordinated_by(call.broker, &request.group_id)?;
    // A consumer group keeps its name, even when it is empty.
    if group.group_type.is_some_and(|group_type| group_type != GroupType::Share) {
        return Err(ErrorCode::GROUP_ID_NOT_FOUND);
    }
    let reply = ShareGroupHeartbeatResponse::default().with_member_id(Some(request.member_id.clone()));
    if epoch < 0 {
        group.share.members.remove(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        return Ok(reply.with_member_epoch(epoch));
    }
    let member = group.share.hear(id, epoch, now_ms)?;
    group.group_type = Some(GroupType::Share);
    if let Some(names) = names {
        member.topics = names.iter().map(|name| name.to_string()).collect();
    }
    let has_changed = group.share.reconcile(id, &topics);
    let member = &group.share.members[id];
    let topics = by_topic(&member.assigned).into_iter().map(|(topic, partitions)| {
        TopicPartitions::default().with_topic_id(topic).with_partitions(partitions)
    });
    // A member that has lost an answer must send its topics to be told its assignment again.
    let assignment = (has_changed || names.is_some())
        .then(|| Assignment::default().with_topic_partitions(topics.collect()));
    Ok(reply
        .with_member_epoch(member.epoch)
        .with_heartbeat_interval_ms(HEARTBEAT_MS)
        .with_assignment(assignment))
}
