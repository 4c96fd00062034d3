//! ShareFetch. Its acknowledgements take effect at once, and are answered when its long poll ends.

use std::boxed::Box;
use std::collections::{BTreeMap, BTreeSet};
use std::vec::Vec;

use kafka_protocol::messages::share_fetch_response::{
    AcquiredRecords, NodeEndpoint, PartitionData, ShareFetchableTopicResponse,
};
use kafka_protocol::messages::{ShareFetchRequest, ShareFetchResponse};
use uuid::Uuid;

use super::{Answer, Call, Cluster, Fault, code_of};
use crate::error::ErrorCode;
use crate::mock::share::partition::Room;
use crate::mock::share::session::{CLOSE, OPEN, SessionKey};

/// The ShareAcquireMode in which MaxRecords is exact (KIP-1206).
const RECORD_LIMIT: i8 = 1;

/// What the reply says of each partition.
type Answers = BTreeMap<(Uuid, i32), PartitionData>;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: ShareFetchRequest,
) -> Answer<ShareFetchResponse> {
    let key = match enter_session(cluster, call, &request) {
        Ok(key) => key,
        Err(code) => {
            let reply = ShareFetchResponse::default().with_throttle_time_ms(call.throttle_ms());
            return Answer::Now(reply.with_error_code(code.0));
        }
    };
    let mut answers = acknowledge(cluster, call, &key, &request);
    if request.share_session_epoch == CLOSE {
        cluster.close_share_session(&key);
    }
    if request.share_session_epoch == CLOSE || request.is_renew_ack {
        return Answer::Now(reply(cluster, call, &key, answers));
    }
    let places = update_session(cluster, &key, &request);
    let until_ms = cluster.now_ms + request.max_wait_ms.max(0) as u64;
    let retry = move |cluster: &mut Cluster| {
        let has_news = acquire(cluster, call, &key, &request, &places, &mut answers);
        if !has_news && !places.is_empty() && cluster.now_ms < until_ms {
            return None;
        }
        Some(reply(cluster, call, &key, std::mem::take(&mut answers)))
    };
    Answer::Later { until_ms, retry: Box::new(retry) }
}

fn enter_session(
    cluster: &mut Cluster,
    call: Call,
    request: &ShareFetchRequest,
) -> Result<SessionKey, ErrorCode> {
    let key = cluster.share_session_key(call, request.group_id.as_ref(), request.member_id.as_ref())?;
    let limits = [request.max_wait_ms, request.min_bytes, request.max_bytes, request.max_records];
    if request.is_renew_ack && limits != [0; 4] {
        return Err(cluster.invalid_share_request("both renews and fetches"));
    }
    if request.share_session_epoch != OPEN {
        cluster.continue_share_session(&key, request.share_session_epoch)?;
        return Ok(key);
    }
    let mut partitions = request.topics.iter().flat_map(|topic| &topic.partitions);
    if partitions.any(|partition| !partition.acknowledgement_batches.is_empty()) {
        return Err(cluster.invalid_share_request("acknowledges records as it opens the session"));
    }
    cluster.open_share_session(&key, call.connection);
    Ok(key)
}

fn acknowledge(cluster: &mut Cluster, call: Call, key: &SessionKey, request: &ShareFetchRequest) -> Answers {
    let mut answers = Answers::new();
    for topic in &request.topics {
        for asked in &topic.partitions {
            let place = (topic.topic_id, asked.partition_index);
            let batches = &asked.acknowledgement_batches;
            if !batches.is_empty() {
                let runs =
                    batches.iter().map(|run| (run.first_offset, run.last_offset, &run.acknowledge_types[..]));
                let result = call.attempt(|| cluster.acknowledge(key, place, runs, request.is_renew_ack));
                answers.entry(place).or_default().acknowledge_error_code = code_of(&result);
            } else if request.share_session_epoch == OPEN {
                // A session's first reply lists every partition.
                answers.entry(place).or_default();
            }
        }
    }
    answers
}

/// Returns the partitions to fetch. A partition that is named only to acknowledge records joins the session too.
fn update_session(cluster: &mut Cluster, key: &SessionKey, request: &ShareFetchRequest) -> Vec<(Uuid, i32)> {
    let Some(session) = cluster.share_sessions.get_mut(key) else { return Vec::new() };
    for topic in &request.topics {
        for place in topic.partitions.iter().map(|asked| (topic.topic_id, asked.partition_index)) {
            if !session.partitions.contains(&place) {
                session.partitions.push(place);
            }
        }
    }
    for gone in &request.forgotten_topics_data {
        session
            .partitions
            .retain(|(topic, index)| *topic != gone.topic_id || !gone.partitions.contains(index));
    }
    let places = session.partitions.clone();
    // Each partition has its turn at being first.
    session.partitions.rotate_left(places.len().min(1));
    places
}

/// True if a partition has records or an error, either of which ends the wait.
fn acquire(
    cluster: &mut Cluster,
    call: Call,
    key: &SessionKey,
    request: &ShareFetchRequest,
    places: &[(Uuid, i32)],
    answers: &mut Answers,
) -> bool {
    let lock = cluster.share_lock(key);
    let mut room = Room {
        bytes: request.max_bytes.max(0) as usize,
        records: request.max_records.max(0) as usize,
        is_strict: request.share_acquire_mode == RECORD_LIMIT,
        is_first: true,
    };
    let mut has_news = false;
    for &place in places {
        let found = match call.fault {
            // Only an acknowledgement can get INVALID_RECORD_STATE.
            Some(Fault::Refuse(code)) if code != ErrorCode::INVALID_RECORD_STATE => Err(code),
            _ => cluster.share_partition(key.broker, &key.group, place),
        };
        match found.map(|(partition, log)| partition.acquire(log, lock, &mut room)) {
            Ok(acquired) if acquired.ranges.is_empty() => continue,
            Ok(acquired) => {
                log::debug!("mock: {} acquires {:?} of partition {}", key.member, acquired.ranges, place.1);
                let data = answers.entry(place).or_default();
                data.records = Some(acquired.bytes.into());
                for (offsets, delivery_count) in acquired.ranges {
                    let range = AcquiredRecords::default()
                        .with_first_offset(*offsets.start())
                        .with_last_offset(*offsets.end());
                    data.acquired_records.push(range.with_delivery_count(delivery_count as i16));
                }
            }
            Err(code) => answers.entry(place).or_default().error_code = code.0,
        }
        has_news = true;
    }
    has_news
}

fn reply(cluster: &mut Cluster, call: Call, key: &SessionKey, answers: Answers) -> ShareFetchResponse {
    let mut reply = ShareFetchResponse::default()
        .with_throttle_time_ms(call.throttle_ms())
        .with_acquisition_lock_timeout_ms(cluster.share_group(&key.group).lock_ms() as i32);
    let mut hinted = BTreeSet::new();
    for (place, mut data) in answers {
        data.partition_index = place.1;
        data.records.get_or_insert_default();
        data.unknown_tagged_fields = cluster.unknown_tags();
        if let Some((leader, epoch)) = cluster.share_leader_hint(place, data.error_code) {
            data.current_leader.leader_id = leader;
            data.current_leader.leader_epoch = epoch;
            hinted.insert(leader);
        }
        match reply.responses.last_mut().filter(|topic| topic.topic_id == place.0) {
            Some(topic) => topic.partitions.push(data),
            None => {
                let topic = ShareFetchableTopicResponse::default().with_topic_id(place.0);
                reply.responses.push(topic.with_partitions(std::vec![data]));
            }
        }
    }
    for leader in hinted.into_iter().filter(|&leader| leader >= 0) {
        let (host, port, rack) = cluster.endpoint(leader);
        let endpoint = NodeEndpoint::default().with_node_id(leader.into());
        reply.node_endpoints.push(endpoint.with_host(host).with_port(port).with_rack(rack));
    }
    reply
}
