//! SyncGroup.

use std::boxed::Box;

use kafka_protocol::messages::{SyncGroupRequest, SyncGroupResponse};

use super::{Answer, Call, Cluster, code_of};
use crate::error::ErrorCode;
use crate::mock::group::classic::State;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: SyncGroupRequest,
) -> Answer<SyncGroupResponse> {
    let now_ms = cluster.now_ms;
    let synced = call.attempt(|| {
        let group = &mut cluster.coordinated_by(call.broker, &request.group_id)?.classic;
        let is_syncing = matches!(group.state, State::Syncing { .. });
        group.hear(&request.member_id, request.generation_id, now_ms)?.is_held |= is_syncing;
        if is_syncing && *request.member_id == *group.leader {
            for (id, member) in &mut group.members {
                let given = request.assignments.iter().find(|given| *given.member_id == **id);
                member.assignment = given.map(|given| given.assignment.clone()).unwrap_or_default();
            }
            group.release(State::Stable, now_ms);
        }
        Ok(())
    });
    let retry = move |cluster: &mut Cluster| {
        let assignment = synced.and_then(|()| {
            let group = &cluster.coordinated_by(call.broker, &request.group_id)?.classic;
            let member = group.members.get(&*request.member_id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
            match group.state {
                State::Stable if group.generation == request.generation_id => {
                    Ok(Some(member.assignment.clone()))
                }
                State::Syncing { .. } if group.generation == request.generation_id => Ok(None),
                _ => Err(ErrorCode::REBALANCE_IN_PROGRESS),
            }
        });
        let reply = SyncGroupResponse::default()
            .with_throttle_time_ms(call.throttle_ms())
            .with_error_code(code_of(&assignment));
        Some(reply.with_assignment(assignment.unwrap_or(Some(Default::default()))?))
    };
    Answer::Later { until_ms: u64::MAX, retry: Box::new(retry) }
}
