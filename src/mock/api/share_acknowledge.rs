//! ShareAcknowledge.

use std::collections::BTreeSet;

use kafka_protocol::messages::share_acknowledge_response::{
    NodeEndpoint, PartitionData, ShareAcknowledgeTopicResponse,
};
use kafka_protocol::messages::{ShareAcknowledgeRequest, ShareAcknowledgeResponse};

use super::{Answer, Call, Cluster, code_of};
use crate::error::ErrorCode;
use crate::mock::share::session::{CLOSE, OPEN};

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: ShareAcknowledgeRequest,
) -> Answer<ShareAcknowledgeResponse> {
    let refuse = |code: ErrorCode| ShareAcknowledgeResponse::default().with_error_code(code.0);
    let reply = answer(cluster, call, &request).unwrap_or_else(refuse);
    Answer::Now(reply.with_throttle_time_ms(call.throttle_ms()))
}

fn answer(
    cluster: &mut Cluster,
    call: Call,
    request: &ShareAcknowledgeRequest,
) -> Result<ShareAcknowledgeResponse, ErrorCode> {
    let key = cluster.share_session_key(call, request.group_id.as_ref(), request.member_id.as_ref())?;
    if request.share_session_epoch == OPEN {
        cluster.invalid_share_request("tries to open it with ShareAcknowledge");
        return Err(ErrorCode::INVALID_SHARE_SESSION_EPOCH);
    }
    cluster.continue_share_session(&key, request.share_session_epoch)?;
    let mut reply = ShareAcknowledgeResponse::default();
    if call.version >= 2 {
        reply.acquisition_lock_timeout_ms = cluster.share_group(&key.group).lock_ms() as i32;
    }
    let mut hinted = BTreeSet::new();
    for topic in &request.topics {
        let mut answered = ShareAcknowledgeTopicResponse::default().with_topic_id(topic.topic_id);
        for asked in &topic.partitions {
            let place = (topic.topic_id, asked.partition_index);
            let batches = asked.acknowledgement_batches.iter();
            let runs = batches.map(|run| (run.first_offset, run.last_offset, &run.acknowledge_types[..]));
            let code =
                code_of(&call.attempt(|| cluster.acknowledge(&key, place, runs, request.is_renew_ack)));
            let mut data = PartitionData::default().with_partition_index(place.1).with_error_code(code);
            if let Some((leader, epoch)) = cluster.share_leader_hint(place, code) {
                data.current_leader.leader_id = leader;
                data.current_leader.leader_epoch = epoch;
                hinted.insert(leader);
            }
            answered.partitions.push(data);
        }
        reply.responses.push(answered);
    }
    for leader in hinted.into_iter().filter(|&leader| leader >= 0) {
        let (host, port, rack) = cluster.endpoint(leader);
        let endpoint = NodeEndpoint::default().with_node_id(leader.into());
        reply.node_endpoints.push(endpoint.with_host(host).with_port(port).with_rack(rack));
    }
    if request.share_session_epoch == CLOSE {
        cluster.close_share_session(&key);
    }
    Ok(reply)
}
