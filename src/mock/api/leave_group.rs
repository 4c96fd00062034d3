//! LeaveGroup.

use kafka_protocol::messages::{LeaveGroupRequest, LeaveGroupResponse};

use super::{Answer, Call, Cluster, code_of};

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: LeaveGroupRequest,
) -> Answer<LeaveGroupResponse> {
    let (now_ms, id) =
        (cluster.now_ms, request.members.first().map_or(&request.member_id, |member| &member.member_id));
    let left =
        call.attempt(|| cluster.coordinated_by(call.broker, &request.group_id)?.classic.leave(id, now_ms));
    Answer::Now(
        LeaveGroupResponse::default()
            .with_throttle_time_ms(call.throttle_ms())
            .with_error_code(code_of(&left)),
    )
}
