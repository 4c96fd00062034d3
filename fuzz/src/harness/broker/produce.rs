//! InitProducerId and Produce.

use super::super::batch::{self, PRODUCER_ID};
use super::{Broker, Reply, Request, each_partition};

pub fn init_producer_id(reply: &mut Reply<'_>) {
    reply.int32(0); // throttle
    reply.int16(0);
    reply.int64(PRODUCER_ID);
    reply.int16(0); // epoch
}

/// False if the request wants no reply.
pub fn produce(broker: &Broker, request: &mut Request<'_>, reply: &mut Reply<'_>) -> bool {
    let version = request.version;
    request.sized(2); // transactional id
    let acks = request.int(2);
    request.skip(4, 0); // timeout
    let topics = request.topics(version >= 13, |request| {
        let sent = request.sized(4);
        let mut signed = sent.to_vec();
        batch::sign_all(&mut signed);
        assert!(sent == signed, "the client sent a batch with the wrong checksum");
    });
    each_partition(reply, &topics, |reply, partition, ()| {
        reply.int32(partition);
        reply.int16(broker.error);
        reply.int64(broker.end_offset);
        reply.int64(-1); // append time
        if version >= 5 {
            reply.int64(0); // log start
        }
        if version >= 8 {
            reply.structs(0..broker.listed.into(), |reply, record| {
                reply.int32(record);
                reply.string("");
            });
            reply.string(if broker.error == 0 { "" } else { "refused" });
        }
    });
    reply.int32(0); // throttle
    acks != 0
}
