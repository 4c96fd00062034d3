//! OffsetCommit.

use kafka_protocol::messages::offset_commit_request::OffsetCommitRequestPartition;
use kafka_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};

use super::{Answer, Call, Cluster, code_of};
use crate::error::ErrorCode;
use crate::mock::group::{Commit, GroupType};

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: OffsetCommitRequest,
) -> Answer<OffsetCommitResponse> {
    let mut reply = OffsetCommitResponse::default().with_throttle_time_ms(call.throttle_ms());
    for topic in &request.topics {
        let answer = |asked: &OffsetCommitRequestPartition| {
            let stored = call.attempt(|| {
                let name = cluster.topic_name(&topic.name, topic.topic_id)?;
                if cluster.visible_topic(&name)?.partitions.get(asked.partition_index as usize).is_none() {
                    return Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
                }
                let group = cluster.coordinated_by(call.broker, &request.group_id)?;
                group.check_committer(&request.member_id, request.generation_id_or_member_epoch)?;
                group.group_type.get_or_insert(GroupType::Classic);
                let commit = Commit {
                    offset: asked.committed_offset,
                    leader_epoch: asked.committed_leader_epoch,
                    metadata: asked.committed_metadata.as_deref().unwrap_or_default().into(),
                };
                Ok(group.offsets.insert((name, asked.partition_index), commit))
            });
            OffsetCommitResponsePartition::default()
                .with_partition_index(asked.partition_index)
                .with_error_code(code_of(&stored))
        };
        let answered =
            OffsetCommitResponseTopic::default().with_name(topic.name.clone()).with_topic_id(topic.topic_id);
        reply.topics.push(answered.with_partitions(topic.partitions.iter().map(answer).collect()));
    }
    Answer::Now(reply)
}
