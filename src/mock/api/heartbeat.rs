//! Heartbeat.

use kafka_protocol::messages::{HeartbeatRequest, HeartbeatResponse};

use super::{Answer, Call, Cluster, code_of};
use crate::error::ErrorCode;
use crate::mock::group::classic::State;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: HeartbeatRequest,
) -> Answer<HeartbeatResponse> {
    let now_ms = cluster.now_ms;
    let heard = call.attempt(|| {
        let group = &mut cluster.coordinated_by(call.broker, &request.group_id)?.classic;
        group.hear(&request.member_id, request.generation_id, now_ms)?;
        if matches!(group.state, State::Joining { .. }) {
            Err(ErrorCode::REBALANCE_IN_PROGRESS)
        } else {
            Ok(())
        }
    });
    Answer::Now(
        HeartbeatResponse::default()
            .with_throttle_time_ms(call.throttle_ms())
            .with_error_code(code_of(&heard)),
    )
}
