//! OffsetFetch, up to the last version that asks about one group.

use std::string::{String, ToString};
use std::vec::Vec;

use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::offset_fetch_response::{
    OffsetFetchResponsePartition, OffsetFetchResponseTopic,
};
use kafka_protocol::messages::{OffsetFetchRequest, OffsetFetchResponse};

use super::{Answer, Call, Cluster, text};
use crate::error::ErrorCode;
use crate::mock::group::Offsets;

pub(super) const MAX_VERSION: i16 = 7;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: OffsetFetchRequest,
) -> Answer<OffsetFetchResponse> {
    let mut reply = OffsetFetchResponse::default().with_throttle_time_ms(call.throttle_ms());
    let group = call.attempt(|| Ok(&*cluster.coordinated_by(call.broker, &request.group_id)?));
    let offsets = group.map(|group| &group.offsets);
    // These concern one partition, and come with an offset of -1. Any other is the whole group's.
    let partition_code = match offsets {
        Err(code @ (ErrorCode::UNSTABLE_OFFSET_COMMIT | ErrorCode::TOPIC_AUTHORIZATION_FAILED)) => code.0,
        Err(code) => return Answer::Now(reply.with_error_code(code.0)),
        Ok(_) => 0,
    };
    let asked = request.topics.unwrap_or_else(|| offsets.map(all_committed).unwrap_or_default());
    for topic in asked {
        let answer = |&partition: &i32| {
            let place = (topic.name.to_string(), partition);
            let is_unstable = request.require_stable && group.is_ok_and(|group| group.is_unstable(&place));
            let code = if is_unstable { ErrorCode::UNSTABLE_OFFSET_COMMIT.0 } else { partition_code };
            let found = offsets.ok().and_then(|offsets| offsets.get(&place)).filter(|_| !is_unstable);
            let (offset, epoch) = found.map_or((-1, -1), |commit| (commit.offset, commit.leader_epoch));
            let answer = OffsetFetchResponsePartition::default()
                .with_partition_index(partition)
                .with_metadata(Some(text(found.map_or("", |commit| &commit.metadata))))
                .with_error_code(code);
            answer.with_committed_offset(offset).with_committed_leader_epoch(epoch)
        };
        let partitions = topic.partition_indexes.iter().map(answer).collect();
        reply.topics.push(
            OffsetFetchResponseTopic::default().with_name(topic.name.clone()).with_partitions(partitions),
        );
    }
    Answer::Now(reply)
}

/// What a request that names no topics asks for.
fn all_committed(offsets: &Offsets) -> Vec<OffsetFetchRequestTopic> {
    let keys = Vec::from_iter(offsets.keys());
    let ask = |run: &[&(String, i32)]| {
        let topic = OffsetFetchRequestTopic::default().with_name(text(&run[0].0).into());
        topic.with_partition_indexes(run.iter().map(|(_, index)| *index).collect())
    };
    keys.chunk_by(|one, next| one.0 == next.0).map(ask).collect()
}
