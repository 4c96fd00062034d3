//! InitProducerId.

use kafka_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};

use super::{Answer, Call, Cluster, code_of};

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    _: InitProducerIdRequest,
) -> Answer<InitProducerIdResponse> {
    let identity = call.attempt(|| {
        cluster.next_producer_id += 1;
        Ok((cluster.next_producer_id - 1, cluster.next_producer_epoch))
    });
    let (id, epoch) = identity.unwrap_or((-1, -1));
    let reply = InitProducerIdResponse::default().with_producer_id(id.into()).with_producer_epoch(epoch);
    Answer::Now(reply.with_error_code(code_of(&identity)).with_throttle_time_ms(call.throttle_ms()))
}
