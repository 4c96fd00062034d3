//! DeleteRecords.

use kafka_protocol::messages::delete_records_request::DeleteRecordsPartition;
use kafka_protocol::messages::delete_records_response::{
    DeleteRecordsPartitionResult, DeleteRecordsTopicResult,
};
use kafka_protocol::messages::{DeleteRecordsRequest, DeleteRecordsResponse};

use super::{Answer, Call, Cluster, code_of};
use crate::error::ErrorCode;

const HIGH_WATERMARK: i64 = -1;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: DeleteRecordsRequest,
) -> Answer<DeleteRecordsResponse> {
    let mut reply = DeleteRecordsResponse::default().with_throttle_time_ms(call.throttle_ms());
    for topic in request.topics {
        let answer = |asked: &DeleteRecordsPartition| {
            let start_offset = call.attempt(|| delete(cluster, call, &topic.name, asked));
            DeleteRecordsPartitionResult::default()
                .with_partition_index(asked.partition_index)
                .with_error_code(code_of(&start_offset))
                .with_low_watermark(start_offset.unwrap_or(-1))
        };
        let partitions = topic.partitions.iter().map(answer).collect();
        reply
            .topics
            .push(DeleteRecordsTopicResult::default().with_name(topic.name).with_partitions(partitions));
    }
    Answer::Now(reply)
}

/// Returns the new start of the log.
fn delete(
    cluster: &mut Cluster,
    call: Call,
    name: &str,
    asked: &DeleteRecordsPartition,
) -> Result<i64, ErrorCode> {
    let policy = cluster.visible_topic(name)?.config("cleanup.policy").unwrap_or_default();
    let end_offset = cluster.led_by(call.broker, name, asked.partition_index, -1)?.end_offset();
    if policy == "compact" {
        return Err(ErrorCode::POLICY_VIOLATION);
    }
    let offset = if asked.offset == HIGH_WATERMARK { end_offset } else { asked.offset };
    if !(0..=end_offset).contains(&offset) {
        return Err(ErrorCode::OFFSET_OUT_OF_RANGE);
    }
    let partition = cluster.partition(name, asked.partition_index);
    partition.delete_records(offset);
    Ok(partition.start_offset())
}
