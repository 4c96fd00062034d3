//! InitProducerId.

use kafka_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};

use super::{Answer, Call, Cluster, code_of};
use crate::error::ErrorCode;
use crate::mock::transaction::ProducerEpoch;

/// From here on, a fenced producer is told PRODUCER_FENCED (KIP-588).
const FENCED_VERSION: i16 = 4;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: InitProducerIdRequest,
) -> Answer<InitProducerIdResponse> {
    let granted = call.attempt(|| {
        let Some(id) = &request.transactional_id else { return Ok(cluster.new_producer()) };
        let held = ProducerEpoch { id: request.producer_id.0, epoch: request.producer_epoch };
        if (held.id == -1) != (held.epoch == -1) {
            return Err(ErrorCode::INVALID_REQUEST);
        }
        cluster.transaction_at(call.broker, id)?;
        let held = Some(held).filter(|&held| held != ProducerEpoch::NONE);
        cluster.init_transactions(id, held, request.transaction_timeout_ms)
    });
    let granted = call.with_fenced_code(FENCED_VERSION, granted);
    let ProducerEpoch { id, epoch } = granted.unwrap_or(ProducerEpoch::NONE);
    let reply = InitProducerIdResponse::default().with_producer_id(id.into()).with_producer_epoch(epoch);
    Answer::Now(reply.with_error_code(code_of(&granted)).with_throttle_time_ms(call.throttle_ms()))
}
