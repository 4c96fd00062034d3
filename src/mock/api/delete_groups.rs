//! DeleteGroups.

use kafka_protocol::messages::delete_groups_response::DeletableGroupResult;
use kafka_protocol::messages::{DeleteGroupsRequest, DeleteGroupsResponse};

use super::{Answer, Call, Cluster, code_of, repeated};
use crate::error::ErrorCode;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    mut request: DeleteGroupsRequest,
) -> Answer<DeleteGroupsResponse> {
    let mut reply = DeleteGroupsResponse::default().with_throttle_time_ms(call.throttle_ms());
    // A group that is named twice is deleted once.
    repeated(&mut request.groups_names, Clone::clone);
    for id in request.groups_names {
        let deleted = call.attempt(|| {
            let group = cluster.existing_group(call.broker, &id)?;
            if group.members().next().is_some() {
                return Err(ErrorCode::NON_EMPTY_GROUP);
            }
            log::debug!("mock: group {} is deleted", id.as_str());
            group.delete();
            Ok(())
        });
        reply
            .results
            .push(DeletableGroupResult::default().with_group_id(id).with_error_code(code_of(&deleted)));
    }
    Answer::Now(reply)
}
