//! OffsetDelete.

use std::vec::Vec;

use kafka_protocol::messages::offset_delete_response::{
    OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use kafka_protocol::messages::{OffsetDeleteRequest, OffsetDeleteResponse};

use super::{Answer, Call, Cluster, code_of};
use crate::error::ErrorCode;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: OffsetDeleteRequest,
) -> Answer<OffsetDeleteResponse> {
    let topics = call.attempt(|| delete_all(cluster, call, &request));
    let reply = OffsetDeleteResponse::default().with_throttle_time_ms(call.throttle_ms());
    Answer::Now(reply.with_error_code(code_of(&topics)).with_topics(topics.unwrap_or_default()))
}

fn delete_all(
    cluster: &mut Cluster,
    call: Call,
    request: &OffsetDeleteRequest,
) -> Result<Vec<OffsetDeleteResponseTopic>, ErrorCode> {
    if request.group_id.is_empty() {
        return Err(ErrorCode::INVALID_GROUP_ID);
    }
    let classic = &cluster.existing_group(call.broker, &request.group_id)?.classic;
    // The coordinator cannot tell which topics the members of another protocol read (KIP-496).
    if !classic.members.is_empty() && classic.protocol_type != "consumer" {
        return Err(ErrorCode::NON_EMPTY_GROUP);
    }
    let mut topics = Vec::new();
    for topic in &request.topics {
        let mut answered = OffsetDeleteResponseTopic::default().with_name(topic.name.clone());
        for index in topic.partitions.iter().map(|partition| partition.partition_index) {
            let deleted = delete(cluster, &request.group_id, &topic.name, index);
            let partition = OffsetDeleteResponsePartition::default().with_partition_index(index);
            answered.partitions.push(partition.with_error_code(code_of(&deleted)));
        }
        topics.push(answered);
    }
    Ok(topics)
}

fn delete(cluster: &mut Cluster, group: &str, topic: &str, index: i32) -> Result<(), ErrorCode> {
    cluster.visible_topic(topic)?.partition(index).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
    let group = cluster.group(group);
    if group.is_subscribed_to(topic) {
        return Err(ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC);
    }
    group.offsets.remove(&(topic.into(), index));
    Ok(())
}
