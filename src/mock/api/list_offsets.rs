//! ListOffsets.

use kafka_protocol::messages::list_offsets_request::ListOffsetsPartition;
use kafka_protocol::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use kafka_protocol::messages::{ListOffsetsRequest, ListOffsetsResponse};

use super::{Answer, Call, Cluster, Partition, code_of};

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: ListOffsetsRequest,
) -> Answer<ListOffsetsResponse> {
    let mut reply = ListOffsetsResponse::default().with_throttle_time_ms(call.throttle_ms());
    for topic in request.topics {
        let answer = |asked: &ListOffsetsPartition| {
            let found = call.attempt(|| {
                let partition = cluster.led_by(
                    call.broker,
                    &topic.name,
                    asked.partition_index,
                    asked.current_leader_epoch,
                )?;
                let (offset, timestamp_ms) = find(partition, asked.timestamp, request.isolation_level == 1);
                Ok((offset, timestamp_ms, partition.epoch_at(offset)))
            });
            let (offset, timestamp_ms, epoch) = found.unwrap_or((-1, -1, -1));
            ListOffsetsPartitionResponse::default()
                .with_partition_index(asked.partition_index)
                .with_error_code(code_of(&found))
                .with_offset(offset)
                .with_timestamp(timestamp_ms)
                .with_leader_epoch(if call.version >= 4 { epoch } else { -1 })
        };
        let partitions = topic.partitions.iter().map(answer).collect();
        reply
            .topics
            .push(ListOffsetsTopicResponse::default().with_name(topic.name).with_partitions(partitions));
    }
    Answer::Now(reply)
}

/// An offset, and its record's timestamp if it was found by time.
fn find(partition: &Partition, timestamp_ms: i64, read_committed: bool) -> (i64, i64) {
    let end = if read_committed { partition.stable_offset() } else { partition.end_offset() };
    match timestamp_ms {
        -2 => (partition.start_offset(), -1),
        -1 => (end, -1),
        _ => {
            let batches = partition.batches.iter().filter(|batch| batch.max_timestamp_ms >= timestamp_ms);
            let mut records = batches.flat_map(|batch| batch.records());
            let readable = partition.start_offset()..end;
            records
                .find(|r| r.timestamp_ms >= timestamp_ms && readable.contains(&r.offset))
                .map_or((-1, -1), |r| (r.offset, r.timestamp_ms))
        }
    }
}
