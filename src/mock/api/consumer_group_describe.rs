//! ConsumerGroupDescribe, which knows only groups of the consumer protocol.

use kafka_protocol::messages::consumer_group_describe_response::{
    Assignment, DescribedGroup, Member, TopicPartitions,
};
use kafka_protocol::messages::{ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse};

use super::{Answer, CLIENT_HOST, Call, Cluster, text};
use crate::error::ErrorCode;
use crate::mock::group::GroupType;
use crate::mock::group::consumer::{Partitions, by_topic};

/// A member that speaks the consumer protocol itself (KIP-1099).
const CONSUMER_MEMBER: i8 = 1;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: ConsumerGroupDescribeRequest,
) -> Answer<ConsumerGroupDescribeResponse> {
    let mut reply = ConsumerGroupDescribeResponse::default().with_throttle_time_ms(call.throttle_ms());
    for id in request.group_ids {
        let refuse = |code: ErrorCode| DescribedGroup::default().with_error_code(code.0);
        let described = call.attempt(|| describe(cluster, call, &id)).unwrap_or_else(refuse);
        reply.groups.push(described.with_group_id(id));
    }
    Answer::Now(reply)
}

fn describe(cluster: &mut Cluster, call: Call, id: &str) -> Result<DescribedGroup, ErrorCode> {
    if cluster.coordinated_by(call.broker, id)?.group_type != Some(GroupType::Consumer) {
        return Err(ErrorCode::GROUP_ID_NOT_FOUND);
    }
    let group = &cluster.groups[id];
    let members = group.consumer.members.iter().map(|(id, member)| {
        Member::default()
            .with_member_id(text(id))
            .with_rack_id(member.rack.as_deref().map(text))
            .with_member_epoch(member.epoch)
            .with_client_id(text(&member.client_id))
            .with_client_host(CLIENT_HOST.into())
            .with_subscribed_topic_names(member.topics.iter().map(|name| text(name).into()).collect())
            .with_subscribed_topic_regex(Some(text(
                member.pattern.as_ref().map_or("", |pattern| pattern.as_str()),
            )))
            .with_assignment(assignment(cluster, &member.assigned))
            .with_target_assignment(assignment(cluster, &group.consumer.target(id)))
            .with_member_type(CONSUMER_MEMBER)
    });
    Ok(DescribedGroup::default()
        .with_group_state(group.state().into())
        .with_group_epoch(group.consumer.epoch)
        .with_assignment_epoch(group.consumer.epoch)
        .with_assignor_name("uniform".into())
        .with_members(members.collect()))
}

/// Leaves out topics that have been deleted.
fn assignment(cluster: &Cluster, partitions: &Partitions) -> Assignment {
    let topics = by_topic(partitions).into_iter().filter_map(|(id, partitions)| {
        let name = cluster.topic_name("", id).ok()?;
        Some(
            TopicPartitions::default()
                .with_topic_id(id)
                .with_topic_name(text(&name).into())
                .with_partitions(partitions),
        )
    });
    Assignment::default().with_topic_partitions(topics.collect())
}
