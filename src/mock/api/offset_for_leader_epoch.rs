//! OffsetForLeaderEpoch.

use kafka_protocol::messages::offset_for_leader_epoch_request::OffsetForLeaderPartition;
use kafka_protocol::messages::offset_for_leader_epoch_response::{
    EpochEndOffset, OffsetForLeaderTopicResult,
};
use kafka_protocol::messages::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};

use super::{Answer, Call, Cluster, code_of};

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: OffsetForLeaderEpochRequest,
) -> Answer<OffsetForLeaderEpochResponse> {
    let mut reply = OffsetForLeaderEpochResponse::default().with_throttle_time_ms(call.throttle_ms());
    for topic in request.topics {
        let answer = |asked: &OffsetForLeaderPartition| {
            let found = call.attempt(|| {
                let partition =
                    cluster.led_by(call.broker, &topic.topic, asked.partition, asked.current_leader_epoch)?;
                Ok(partition.end_of_epoch(asked.leader_epoch))
            });
            let (epoch, end_offset) = found.unwrap_or((-1, -1));
            let answer =
                EpochEndOffset::default().with_partition(asked.partition).with_error_code(code_of(&found));
            answer.with_leader_epoch(epoch).with_end_offset(end_offset)
        };
        let partitions = topic.partitions.iter().map(answer).collect();
        reply
            .topics
            .push(OffsetForLeaderTopicResult::default().with_topic(topic.topic).with_partitions(partitions));
    }
    Answer::Now(reply)
}
