//! EndTxn.

use kafka_protocol::messages::{EndTxnRequest, EndTxnResponse};

use super::{Answer, Api, Call, Cluster, code_of};
use crate::mock::transaction::ProducerEpoch;

/// From here on, a fenced producer is told PRODUCER_FENCED (KIP-588).
const FENCED_VERSION: i16 = 2;

pub(super) fn handle(cluster: &mut Cluster, call: Call, request: EndTxnRequest) -> Answer<EndTxnResponse> {
    let id = &request.transactional_id;
    let sender = ProducerEpoch { id: request.producer_id.0, epoch: request.producer_epoch };
    let bumps_epoch = cluster.asks_for_new_transactions(Api::EndTxn, call);
    let end = if bumps_epoch { Cluster::end_with_new_epoch } else { Cluster::end_in_same_epoch };
    let ended = call.attempt(|| {
        cluster.transaction_at(call.broker, id)?;
        end(cluster, id, sender, request.committed)
    });
    let ended = call.with_fenced_code(FENCED_VERSION, ended);
    let next = ended.ok().filter(|_| bumps_epoch).unwrap_or(ProducerEpoch::NONE);
    let reply = EndTxnResponse::default().with_producer_id(next.id.into()).with_producer_epoch(next.epoch);
    Answer::Now(reply.with_error_code(code_of(&ended)).with_throttle_time_ms(call.throttle_ms()))
}
