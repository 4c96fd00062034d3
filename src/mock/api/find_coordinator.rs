//! FindCoordinator. There is none, but librdkafka writes lz4 only to brokers that offer this API.
//! As it is always refused, it is not an [`Api`](super::Api) and takes no faults.

use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{FindCoordinatorRequest, FindCoordinatorResponse};
use kafka_protocol::protocol::{Message, Request};

use super::{Answer, Call, Cluster};
use crate::error::ErrorCode;

pub(super) fn offer() -> ApiVersion {
    let api = ApiVersion::default().with_api_key(FindCoordinatorRequest::KEY);
    api.with_max_version(FindCoordinatorRequest::VERSIONS.max)
}

pub(super) fn handle(
    _: &mut Cluster,
    call: Call,
    request: FindCoordinatorRequest,
) -> Answer<FindCoordinatorResponse> {
    let (reply, code) = (FindCoordinatorResponse::default(), ErrorCode::COORDINATOR_NOT_AVAILABLE.0);
    let refuse = |key| Coordinator::default().with_key(key).with_node_id((-1).into()).with_error_code(code);
    Answer::Now(match call.version {
        ..4 => reply.with_node_id((-1).into()).with_error_code(code),
        _ => reply.with_coordinators(request.coordinator_keys.into_iter().map(refuse).collect()),
    })
}
