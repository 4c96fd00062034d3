//! ListOffsets and OffsetForLeaderEpoch.

use super::{Broker, Reply, Request, each_partition};

const LATEST: i64 = -1;

pub fn list_offsets(broker: &Broker, request: &mut Request<'_>, reply: &mut Reply<'_>) {
    let version = request.version;
    request.skip(4, 0); // replica
    request.skip(1, 2); // isolation
    let topics = request.topics(false, |request| {
        request.skip(4, 4); // leader epoch
        request.int(8)
    });
    if version >= 2 {
        reply.int32(0); // throttle
    }
    each_partition(reply, &topics, |reply, partition, &time| {
        reply.int32(partition);
        reply.int16(broker.error);
        reply.int64(-1); // timestamp
        reply.int64(if time == LATEST { broker.end_offset } else { 0 });
        if version >= 4 {
            reply.int32(broker.leader_epoch);
        }
    });
}

pub fn offset_for_leader_epoch(broker: &Broker, request: &mut Request<'_>, reply: &mut Reply<'_>) {
    request.skip(4, 3); // replica
    let topics = request.topics(false, |request| {
        request.skip(4, 0); // current epoch
        request.int(4) as i32
    });
    reply.int32(0); // throttle
    each_partition(reply, &topics, |reply, partition, &epoch| {
        reply.int16(broker.error);
        reply.int32(partition);
        reply.int32(epoch);
        reply.int64(broker.end_offset);
    });
}
