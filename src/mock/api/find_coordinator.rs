//! FindCoordinator.

use std::string::ToString;

use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{FindCoordinatorRequest, FindCoordinatorResponse};
use kafka_protocol::protocol::StrBytes;

use super::{Answer, Call, Cluster, code_of};
use crate::error::ErrorCode;

/// The types of key.
const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: FindCoordinatorRequest,
) -> Answer<FindCoordinatorResponse> {
    let mut find = |key: StrBytes| {
        let broker = match request.key_type {
            GROUP => Some(cluster.coordinator(&key)),
            TRANSACTION => Some(cluster.transaction_coordinator(&key)),
            _ => None,
        };
        let broker = broker.filter(|&broker| cluster.is_running(broker));
        let found = call.attempt(|| broker.ok_or(ErrorCode::COORDINATOR_NOT_AVAILABLE));
        let (host, port) =
            found.map_or(("", -1), |broker| (cluster.address(broker).0, cluster.address(broker).1.into()));
        let answer = Coordinator::default().with_key(key).with_error_code(code_of(&found));
        answer.with_node_id(found.unwrap_or(-1).into()).with_host(host.to_string().into()).with_port(port)
    };
    let reply = FindCoordinatorResponse::default().with_throttle_time_ms(call.throttle_ms());
    if call.version >= 4 {
        return Answer::Now(
            reply.with_coordinators(request.coordinator_keys.iter().cloned().map(find).collect()),
        );
    }
    let found = find(request.key.clone());
    Answer::Now(
        reply
            .with_error_code(found.error_code)
            .with_node_id(found.node_id)
            .with_host(found.host)
            .with_port(found.port),
    )
}
