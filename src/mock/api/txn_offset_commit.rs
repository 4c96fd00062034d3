//! TxnOffsetCommit. Its offsets are pending until the transaction's marker reaches the group.

use std::string::ToString;

use kafka_protocol::messages::txn_offset_commit_request::TxnOffsetCommitRequestPartition;
use kafka_protocol::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kafka_protocol::messages::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};

use super::{Answer, Api, Call, Cluster, code_of};
use crate::error::ErrorCode;
use crate::mock::group::{Commit, GroupType};
use crate::mock::transaction::{Participant, ProducerEpoch};

/// From here on, a member of the consumer protocol is told STALE_MEMBER_EPOCH.
const STALE_EPOCH_VERSION: i16 = 6;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: TxnOffsetCommitRequest,
) -> Answer<TxnOffsetCommitResponse> {
    let mut reply = TxnOffsetCommitResponse::default().with_throttle_time_ms(call.throttle_ms());
    for topic in &request.topics {
        let answer = |asked: &TxnOffsetCommitRequestPartition| {
            let stored = call.attempt(|| {
                let name = cluster.topic_name(&topic.name, topic.topic_id)?;
                cluster.visible_topic(&name)?;
                cluster.find_partition(&name, asked.partition_index)?;
                admit(cluster, call, &request)?;
                let commit = Commit {
                    offset: asked.committed_offset,
                    leader_epoch: asked.committed_leader_epoch,
                    metadata: asked.committed_metadata.as_deref().unwrap_or_default().into(),
                };
                let group = cluster.group(&request.group_id);
                group.group_type.get_or_insert(GroupType::Classic);
                let pending = group.pending_offsets.entry(request.producer_id.0).or_default();
                Ok(pending.insert((name, asked.partition_index), commit))
            });
            TxnOffsetCommitResponsePartition::default()
                .with_partition_index(asked.partition_index)
                .with_error_code(code_of(&stored))
        };
        let answered = TxnOffsetCommitResponseTopic::default()
            .with_name(topic.name.clone())
            .with_topic_id(topic.topic_id);
        reply.topics.push(answered.with_partitions(topic.partitions.iter().map(answer).collect()));
    }
    Answer::Now(reply)
}

/// Checks the producer with the transaction's coordinator, and then the consumer with the group (KIP-447).
fn admit(cluster: &mut Cluster, call: Call, request: &TxnOffsetCommitRequest) -> Result<(), ErrorCode> {
    cluster.coordinated_by(call.broker, &request.group_id)?;
    let sender = ProducerEpoch { id: request.producer_id.0, epoch: request.producer_epoch };
    let group = Participant::Group(request.group_id.to_string());
    let enlist = cluster.enlistment(Api::TxnOffsetCommit, call);
    match cluster.enlist(&request.transactional_id, sender, group, enlist) {
        // A client only tries again after this one.
        Err(ErrorCode::COORDINATOR_NOT_AVAILABLE) => return Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS),
        other => other?,
    }
    let generation = request.generation_id_or_member_epoch;
    if generation < 0 && request.member_id.is_empty() {
        return Ok(());
    }
    match cluster.group(&request.group_id).check_committer(&request.member_id, generation) {
        // Unlike a plain commit, it need not wait for the leader's assignment.
        Err(ErrorCode::REBALANCE_IN_PROGRESS) => Ok(()),
        Err(ErrorCode::STALE_MEMBER_EPOCH) if call.version < STALE_EPOCH_VERSION => {
            Err(ErrorCode::ILLEGAL_GENERATION)
        }
        other => other,
    }
}
