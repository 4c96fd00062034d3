//! JoinGroup.

use std::boxed::Box;
use std::format;
use std::string::{String, ToString};

use kafka_protocol::messages::join_group_response::JoinGroupResponseMember;
use kafka_protocol::messages::{JoinGroupRequest, JoinGroupResponse};

use super::{Answer, Call, Cluster};
use crate::error::ErrorCode;
use crate::mock::group::GroupType;
use crate::mock::group::classic::{Classic, Member, State};

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: JoinGroupRequest,
) -> Answer<JoinGroupResponse> {
    let is_new = request.member_id.is_empty();
    let id = if is_new { format!("member-{}", cluster.next_id()) } else { request.member_id.to_string() };
    let reply = JoinGroupResponse::default()
        .with_throttle_time_ms(call.throttle_ms())
        .with_member_id(id.clone().into());
    let client_id = cluster.client_id(call);
    let joined = call.attempt(|| {
        let (now_ms, is_promised) = (cluster.now_ms, cluster.promised_members.remove(&id));
        let gathers_until_ms = now_ms + u64::from(cluster.options.initial_rebalance_delay_ms);
        let group = cluster.coordinated_by(call.broker, &request.group_id)?;
        match is_new {
            _ if !group.consumer.members.is_empty() => return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL),
            _ if group.group_type == Some(GroupType::Share) => {
                return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
            }
            true if call.version >= 4 => {
                cluster.promised_members.insert(id.clone());
                return Err(ErrorCode::MEMBER_ID_REQUIRED);
            }
            false if !is_promised && !group.classic.members.contains_key(&id) => {
                return Err(ErrorCode::UNKNOWN_MEMBER_ID);
            }
            _ => {}
        }
        let member = Member {
            client_id,
            protocols: request
                .protocols
                .iter()
                .map(|offer| (offer.name.to_string(), offer.metadata.clone()))
                .collect(),
            session_ms: request.session_timeout_ms.max(0) as u64,
            rebalance_ms: request.rebalance_timeout_ms.max(request.session_timeout_ms).max(0) as u64,
            ..Member::default()
        };
        if group.classic.members.is_empty() {
            group.classic.gathers_until_ms = Some(gathers_until_ms);
        }
        group.classic.join(&id, member, now_ms)?;
        group.classic.protocol_type = request.protocol_type.to_string();
        group.group_type = Some(GroupType::Classic);
        Ok(())
    });
    let retry = move |cluster: &mut Cluster| {
        let group = joined.and_then(|()| cluster.coordinated_by(call.broker, &request.group_id));
        Some(match group.map(|group| &group.classic) {
            Err(code) => reply.clone().with_error_code(code.0),
            Ok(group) if !group.members.contains_key(&id) => {
                reply.clone().with_error_code(ErrorCode::UNKNOWN_MEMBER_ID.0)
            }
            Ok(group) if matches!(group.state, State::Joining { .. }) && group.members[&id].is_held => {
                return None;
            }
            Ok(group) => describe(reply.clone(), group, &id),
        })
    };
    Answer::Later { until_ms: u64::MAX, retry: Box::new(retry) }
}

fn describe(reply: JoinGroupResponse, group: &Classic, id: &str) -> JoinGroupResponse {
    let list = |(id, member): (&String, &Member)| {
        let subscription = member.subscription(&group.protocol)?;
        Some(
            JoinGroupResponseMember::default()
                .with_member_id(id.clone().into())
                .with_metadata(subscription.clone()),
        )
    };
    reply
        .with_generation_id(group.generation)
        .with_protocol_type(Some(group.protocol_type.clone().into()))
        .with_protocol_name(Some(group.protocol.clone().into()))
        .with_leader(group.leader.clone().into())
        .with_members(group.members.iter().filter(|_| id == group.leader).filter_map(list).collect())
}
