//! AddOffsetsToTxn.

use std::string::ToString;

use kafka_protocol::messages::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};

use super::{Answer, Call, Cluster, code_of};
use crate::mock::transaction::{Participant, ProducerEpoch};

/// From here on, a fenced producer is told PRODUCER_FENCED (KIP-588).
const FENCED_VERSION: i16 = 2;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: AddOffsetsToTxnRequest,
) -> Answer<AddOffsetsToTxnResponse> {
    let sender = ProducerEpoch { id: request.producer_id.0, epoch: request.producer_epoch };
    let group = Participant::Group(request.group_id.to_string());
    let now_ms = cluster.now_ms;
    let added = call.attempt(|| {
        cluster.transaction_at(call.broker, &request.transactional_id)?.add(sender, [group], now_ms)
    });
    let code = code_of(&call.with_fenced_code(FENCED_VERSION, added));
    Answer::Now(
        AddOffsetsToTxnResponse::default().with_error_code(code).with_throttle_time_ms(call.throttle_ms()),
    )
}
