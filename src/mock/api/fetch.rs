//! Fetch, with sessions, long polls, reads from followers and leader hints.

use std::boxed::Box;
use std::collections::{BTreeMap, BTreeSet};
use std::vec::Vec;

use kafka_protocol::messages::fetch_request::FetchPartition;
use kafka_protocol::messages::fetch_response::{
    AbortedTransaction, FetchableTopicResponse, LeaderIdAndEpoch, NodeEndpoint, PartitionData,
};
use kafka_protocol::messages::{FetchRequest, FetchResponse, TopicName};
use uuid::Uuid;

use super::{Answer, Call, Cluster, Partition};
use crate::error::ErrorCode;

const QUOTA_THROTTLE_MS: i32 = 1_000;
/// From here on, any replica serves a consumer, whether or not it gives a rack (KIP-392).
const FOLLOWERS_VERSION: i16 = 11;
/// From here on, NOT_LEADER_OR_FOLLOWER and FENCED_LEADER_EPOCH name the leader (KIP-951).
const HINTS_VERSION: i16 = 16;

/// The partitions that a client follows on one broker, in the order in which they are served.
#[derive(Debug, Clone, Default)]
pub(in crate::mock) struct Session {
    next_epoch: i32,
    entries: Vec<Entry>,
}

#[derive(Debug, Clone)]
struct Entry {
    topic: (TopicName, Uuid),
    asked: FetchPartition,
    /// The high watermark and start offset that the client was last told.
    told: (i64, i64),
}

pub(super) fn handle(cluster: &mut Cluster, call: Call, request: FetchRequest) -> Answer<FetchResponse> {
    let reply = FetchResponse::default().with_throttle_time_ms(call.throttle_ms());
    let (id, mut session) = match open_session(cluster, call, &request) {
        Ok(opened) => opened,
        Err(code) => return Answer::Now(reply.with_error_code(code.0)),
    };
    let until_ms = cluster.now_ms + request.max_wait_ms.max(0) as u64;
    let retry = move |cluster: &mut Cluster| {
        let mut room = Room { bytes: request.max_bytes.max(0) as usize, is_first: true };
        let read = |entry: &Entry| read(cluster, call, &request, entry, &mut room);
        let mut found: Vec<PartitionData> = session.entries.iter().map(read).collect();
        let size = |data: &PartitionData| data.records.as_ref().map_or(0, |records| records.len());
        let found_bytes = found.iter().map(size).sum::<usize>();
        let is_enough = found_bytes as i64 >= request.min_bytes.into();
        if !is_enough && cluster.now_ms < until_ms && !found.iter().any(is_urgent) {
            return None;
        }
        let mut reply = reply.clone().with_session_id(id);
        if cluster.options.fetch_quota_bytes.is_some_and(|quota_bytes| found_bytes > quota_bytes) {
            reply.throttle_time_ms = QUOTA_THROTTLE_MS;
        }
        // A throttled fetch gets nothing.
        if reply.throttle_time_ms > 0 {
            found.clear();
        }
        let mut served = Vec::new();
        for (index, (entry, data)) in session.entries.iter_mut().zip(found).enumerate() {
            let marks = (data.high_watermark, data.log_start_offset);
            served.extend((size(&data) > 0).then_some(index));
            if std::mem::replace(&mut entry.told, marks) != marks || size(&data) > 0 || is_urgent(&data) {
                add(&mut reply, entry, data);
            }
        }
        reply.node_endpoints = hinted_endpoints(cluster, &reply);
        // Those that were served go to the back.
        for (moved, index) in served.into_iter().enumerate() {
            session.entries[index - moved..].rotate_left(1);
        }
        if let Some(kept) = cluster.sessions.get_mut(&(call.broker, id)) {
            *kept = std::mem::take(&mut session);
        }
        Some(reply)
    };
    Answer::Later { until_ms, retry: Box::new(retry) }
}

/// Whether it ends the wait, and is sent even if the session has nothing else to say of the partition.
fn is_urgent(data: &PartitionData) -> bool {
    data.error_code != 0 || data.preferred_read_replica.0 >= 0
}

fn open_session(
    cluster: &mut Cluster,
    call: Call,
    request: &FetchRequest,
) -> Result<(i32, Session), ErrorCode> {
    if let Err(code @ (ErrorCode::FETCH_SESSION_ID_NOT_FOUND | ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR)) =
        call.attempt(|| Ok(()))
        && call.version >= 7
    {
        return Err(code);
    }
    let key = (call.broker, request.session_id);
    let (id, mut session) = if request.session_epoch <= 0 {
        cluster.sessions.remove(&key);
        let is_granted = request.session_epoch == 0 && !cluster.options.refuses_sessions;
        (if is_granted { cluster.next_id() as i32 } else { 0 }, Session::default())
    } else {
        let session = cluster.sessions.get(&key).ok_or(ErrorCode::FETCH_SESSION_ID_NOT_FOUND)?;
        if session.next_epoch != request.session_epoch {
            return Err(ErrorCode::INVALID_FETCH_SESSION_EPOCH);
        }
        (request.session_id, session.clone())
    };
    session.next_epoch += 1;
    let key = |topic: &(TopicName, Uuid), asked: &FetchPartition| (asked.partition, topic.clone());
    let places: BTreeMap<_, usize> = session
        .entries
        .iter()
        .enumerate()
        .map(|(place, entry)| (key(&entry.topic, &entry.asked), place))
        .collect();
    for topic in &request.topics {
        for asked in topic.partitions.iter().cloned() {
            let topic = (topic.topic.clone(), topic.topic_id);
            match places.get(&key(&topic, &asked)) {
                Some(&place) => session.entries[place].asked = asked,
                None => session.entries.push(Entry { topic, asked, told: (i64::MIN, i64::MIN) }),
            }
        }
    }
    for gone in &request.forgotten_topics_data {
        let topic = (gone.topic.clone(), gone.topic_id);
        session
            .entries
            .retain(|entry| entry.topic != topic || !gone.partitions.contains(&entry.asked.partition));
    }
    if id != 0 {
        cluster.sessions.insert((call.broker, id), session.clone());
    }
    Ok((id, session))
}

/// What is left of a fetch's limit. The first batch is sent even if it is larger.
struct Room {
    bytes: usize,
    is_first: bool,
}

fn read(
    cluster: &Cluster,
    call: Call,
    request: &FetchRequest,
    entry: &Entry,
    room: &mut Room,
) -> PartitionData {
    let asked = &entry.asked;
    let options = &cluster.options;
    let data = PartitionData::default()
        .with_partition_index(asked.partition)
        .with_unknown_tagged_fields(cluster.unknown_tags());
    let partition = match call.attempt(|| locate(cluster, call, entry)) {
        Ok(partition) => partition,
        Err(code) => {
            let hint = hint(cluster, call, entry, code).unwrap_or_default();
            return data.with_error_code(code.0).with_high_watermark(-1).with_current_leader(hint);
        }
    };
    let extent = partition.extent(call.broker);
    let data = data
        .with_high_watermark(extent.high_watermark)
        .with_last_stable_offset(extent.stable_offset)
        .with_log_start_offset(partition.start_offset());
    if call.broker == partition.leader()
        && let Some(follower) = cluster.read_replica(partition, &request.rack_id, asked.fetch_offset)
    {
        return data.with_preferred_read_replica(follower.into()).with_aborted_transactions(None);
    }
    let read_committed = request.isolation_level == 1;
    let end = if read_committed { extent.stable_offset } else { extent.high_watermark };
    let first = partition.batches.partition_point(|batch| batch.next_offset <= asked.fetch_offset);
    let mut limit = room.bytes.min(asked.partition_max_bytes.max(0) as usize);
    let (mut records, mut upto) = (Vec::new(), asked.fetch_offset);
    for batch in partition.batches[first..].iter().take_while(|batch| batch.base_offset < end) {
        if records.is_empty() && batch.bytes.len() > limit && !options.cuts_first_batch {
            limit = if room.is_first { batch.bytes.len() } else { 0 };
        }
        if records.len() >= limit {
            break;
        }
        records.extend_from_slice(&batch.bytes[..batch.bytes.len().min(limit - records.len())]);
        upto = batch.next_offset;
    }
    *room = Room {
        bytes: room.bytes.saturating_sub(records.len()),
        is_first: room.is_first && records.is_empty(),
    };
    let overlapping =
        partition.aborted.iter().filter(|a| a.marker_offset >= asked.fetch_offset && a.first_offset < upto);
    let mut aborted: Vec<AbortedTransaction> = overlapping
        .map(|a| {
            AbortedTransaction::default()
                .with_producer_id(a.producer_id.into())
                .with_first_offset(a.first_offset)
        })
        .collect();
    if options.reverses_aborted {
        aborted.reverse();
    }
    data.with_aborted_transactions(read_committed.then_some(aborted)).with_records(Some(records.into()))
}

/// The partition, if this broker may serve it and has the offset.
fn locate<'a>(cluster: &'a Cluster, call: Call, entry: &Entry) -> Result<&'a Partition, ErrorCode> {
    let name = cluster.topic_name(&entry.topic.0, entry.topic.1)?;
    let find = if call.version >= FOLLOWERS_VERSION { Cluster::held_by } else { Cluster::led_by };
    let partition =
        find(cluster, call.broker, &name, entry.asked.partition, entry.asked.current_leader_epoch)?;
    let later_start = partition.preference_for(call.broker).and_then(|chosen| chosen.start_offset);
    let held =
        later_start.unwrap_or(0).max(partition.start_offset())..=partition.extent(call.broker).end_offset;
    if !held.contains(&entry.asked.fetch_offset) {
        return Err(ErrorCode::OFFSET_OUT_OF_RANGE);
    }
    Ok(partition)
}

fn hint(cluster: &Cluster, call: Call, entry: &Entry, code: ErrorCode) -> Option<LeaderIdAndEpoch> {
    let has_moved = matches!(code, ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::FENCED_LEADER_EPOCH);
    if !has_moved || call.version < HINTS_VERSION {
        return None;
    }
    let name = cluster.topic_name(&entry.topic.0, entry.topic.1).ok()?;
    let partition = cluster.find_partition(&name, entry.asked.partition).ok()?;
    let hint = LeaderIdAndEpoch::default().with_leader_id(cluster.live_leader(partition).into());
    Some(hint.with_leader_epoch(partition.epoch()))
}

fn hinted_endpoints(cluster: &Cluster, reply: &FetchResponse) -> Vec<NodeEndpoint> {
    let partitions = reply.responses.iter().flat_map(|topic| &topic.partitions);
    let leaders: BTreeSet<i32> = partitions.map(|data| data.current_leader.leader_id.0).collect();
    let describe = |leader: i32| {
        let (host, port, rack) = cluster.endpoint(leader);
        NodeEndpoint::default().with_node_id(leader.into()).with_host(host).with_port(port).with_rack(rack)
    };
    leaders.into_iter().filter(|&leader| leader >= 0).map(describe).collect()
}

fn add(reply: &mut FetchResponse, entry: &Entry, data: PartitionData) {
    let (name, id) = entry.topic.clone();
    match reply.responses.last_mut().filter(|last| last.topic == name && last.topic_id == id) {
        Some(topic) => topic.partitions.push(data),
        None => {
            let topic = FetchableTopicResponse::default().with_topic(name).with_topic_id(id);
            reply.responses.push(topic.with_partitions(std::vec![data]));
        }
    }
}
