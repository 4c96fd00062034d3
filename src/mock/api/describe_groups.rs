//! DescribeGroups, which knows only classic groups.

use kafka_protocol::messages::describe_groups_response::{DescribedGroup, DescribedGroupMember};
use kafka_protocol::messages::{DescribeGroupsRequest, DescribeGroupsResponse};

use super::{Answer, CLIENT_HOST, Call, Cluster, text};
use crate::error::ErrorCode;
use crate::mock::group::GroupType;
use crate::mock::group::classic::State;

/// Before this, a group that does not exist is only said to be dead (KIP-1043).
const NOT_FOUND_VERSION: i16 = 6;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: DescribeGroupsRequest,
) -> Answer<DescribeGroupsResponse> {
    let mut reply = DescribeGroupsResponse::default().with_throttle_time_ms(call.throttle_ms());
    for id in request.groups {
        let described = call.attempt(|| describe(cluster, call, &id)).unwrap_or_else(|code| {
            let mut group = DescribedGroup::default().with_error_code(code.0);
            if code == ErrorCode::GROUP_ID_NOT_FOUND {
                group.group_state = "Dead".into();
                group.error_code = if call.version >= NOT_FOUND_VERSION { code.0 } else { 0 };
            }
            group
        });
        reply.groups.push(described.with_group_id(id));
    }
    Answer::Now(reply)
}

fn describe(cluster: &mut Cluster, call: Call, id: &str) -> Result<DescribedGroup, ErrorCode> {
    let group = cluster.coordinated_by(call.broker, id)?;
    if group.group_type != Some(GroupType::Classic) {
        return Err(ErrorCode::GROUP_ID_NOT_FOUND);
    }
    let classic = &group.classic;
    let mut described = DescribedGroup::default()
        .with_group_state(group.state().into())
        .with_protocol_type(text(&classic.protocol_type));
    for (id, member) in &classic.members {
        let mut listed = DescribedGroupMember::default()
            .with_member_id(text(id))
            .with_client_id(text(&member.client_id))
            .with_client_host(CLIENT_HOST.into());
        // During a rebalance, Kafka gives no assignor, subscriptions or assignments.
        if classic.state == State::Stable {
            described.protocol_data = text(&classic.protocol);
            listed.member_metadata = member.subscription(&classic.protocol).cloned().unwrap_or_default();
            listed.member_assignment = member.assignment.clone();
        }
        described.members.push(listed);
    }
    Ok(described)
}
