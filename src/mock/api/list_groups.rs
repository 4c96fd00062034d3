//! ListGroups. Each broker lists the groups that it coordinates.

use std::string::String;
use std::vec::Vec;

use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{ListGroupsRequest, ListGroupsResponse};
use kafka_protocol::protocol::StrBytes;

use super::{Answer, Call, Cluster, text};
use crate::mock::group::GroupType;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: ListGroupsRequest,
) -> Answer<ListGroupsResponse> {
    let mut reply = ListGroupsResponse::default().with_throttle_time_ms(call.throttle_ms());
    if let Err(code) = call.attempt(|| Ok(())) {
        return Answer::Now(reply.with_error_code(code.0));
    }
    let ids: Vec<String> = cluster.groups.keys().cloned().collect();
    for id in ids {
        let Ok(group) = cluster.existing_group(call.broker, &id) else { continue };
        let (group_type, protocol_type) = match group.group_type {
            Some(GroupType::Consumer) => ("consumer", "consumer"),
            Some(GroupType::Share) => ("share", "share"),
            _ => ("classic", group.classic.protocol_type.as_str()),
        };
        if passes(&request.states_filter, group.state()) && passes(&request.types_filter, group_type) {
            let listed = ListedGroup::default()
                .with_group_id(text(&id).into())
                .with_protocol_type(text(protocol_type))
                .with_group_state(group.state().into())
                .with_group_type(group_type.into());
            reply.groups.push(listed);
        }
    }
    Answer::Now(reply)
}

fn passes(filter: &[StrBytes], value: &str) -> bool {
    filter.is_empty() || filter.iter().any(|wanted| wanted.eq_ignore_ascii_case(value))
}
