//! AddPartitionsToTxn, in the versions that clients send.

use std::string::ToString;

use kafka_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnTopicResult,
};
use kafka_protocol::messages::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse};

use super::{Answer, Call, Cluster, code_of};
use crate::error::ErrorCode;
use crate::mock::transaction::{Participant, ProducerEpoch};

/// Later versions are for brokers.
pub(super) const MAX_VERSION: i16 = 3;
/// From here on, a fenced producer is told PRODUCER_FENCED (KIP-588).
const FENCED_VERSION: i16 = 2;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: AddPartitionsToTxnRequest,
) -> Answer<AddPartitionsToTxnResponse> {
    let topics = &request.v3_and_below_topics;
    let asked = || topics.iter().flat_map(|topic| topic.partitions.iter().map(|&index| (&topic.name, index)));
    let added = call.attempt(|| {
        // One partition that is refused keeps all of them out.
        if asked().any(|(name, index)| check(cluster, name, index).is_err()) {
            return Err(ErrorCode::OPERATION_NOT_ATTEMPTED);
        }
        let sender = ProducerEpoch {
            id: request.v3_and_below_producer_id.0,
            epoch: request.v3_and_below_producer_epoch,
        };
        let partitions = asked().map(|(name, index)| Participant::Partition(name.to_string(), index));
        let now_ms = cluster.now_ms;
        let transaction = cluster.transaction_at(call.broker, &request.v3_and_below_transactional_id)?;
        transaction.add(sender, partitions, now_ms)
    });
    let added = call.with_fenced_code(FENCED_VERSION, added);
    let mut reply = AddPartitionsToTxnResponse::default().with_throttle_time_ms(call.throttle_ms());
    for topic in topics {
        let answer = |&index: &i32| {
            AddPartitionsToTxnPartitionResult::default()
                .with_partition_index(index)
                .with_partition_error_code(code_of(&check(cluster, &topic.name, index).and(added)))
        };
        let answered = AddPartitionsToTxnTopicResult::default()
            .with_name(topic.name.clone())
            .with_results_by_partition(topic.partitions.iter().map(answer).collect());
        reply.results_by_topic_v3_and_below.push(answered);
    }
    Answer::Now(reply)
}

fn check(cluster: &Cluster, name: &str, index: i32) -> Result<(), ErrorCode> {
    let topic = cluster.visible_topic(name)?;
    if topic.refusal == Some(ErrorCode::TOPIC_AUTHORIZATION_FAILED) {
        return Err(ErrorCode::TOPIC_AUTHORIZATION_FAILED);
    }
    cluster.find_partition(name, index).map(drop)
}
