//! Produce, with leader hints.

use std::collections::BTreeSet;
use std::format;
use std::vec::Vec;

use bytes::Bytes;
use kafka_protocol::messages::produce_request::PartitionProduceData;
use kafka_protocol::messages::produce_response::{
    BatchIndexAndErrorMessage, LeaderIdAndEpoch, NodeEndpoint, PartitionProduceResponse, TopicProduceResponse,
};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use kafka_protocol::records::{Record, RecordBatchDecoder};

use super::{Answer, Api, Call, Cluster, code_of};
use crate::error::ErrorCode;
use crate::mock::log::Batch;
use crate::mock::transaction::{Enlist, Participant};

/// From here on, NOT_LEADER_OR_FOLLOWER names the leader (KIP-951).
const HINTS_VERSION: i16 = 10;

pub(super) fn handle(cluster: &mut Cluster, call: Call, request: ProduceRequest) -> Answer<ProduceResponse> {
    let mut reply = ProduceResponse::default().with_throttle_time_ms(call.throttle_ms());
    let mut hinted = BTreeSet::new();
    let transactional_id = request.transactional_id.as_ref().map(|id| id.as_str());
    for topic in request.topic_data {
        let name = cluster.topic_name(&topic.name, topic.topic_id);
        let answer = |data: PartitionProduceData| {
            let mut culprits = Vec::new();
            let offset = call.attempt(|| {
                let name = name.clone()?;
                let batch = check(cluster, call, request.acks, &name, &data, &mut culprits)?;
                append(cluster, call, transactional_id, &name, data.index, &batch)
            });
            let mut hint = LeaderIdAndEpoch::default();
            if offset == Err(ErrorCode::NOT_LEADER_OR_FOLLOWER)
                && call.version >= HINTS_VERSION
                && let Ok(name) = &name
                && let Ok(partition) = cluster.find_partition(name, data.index)
            {
                hint.leader_id = cluster.live_leader(partition).into();
                hint.leader_epoch = partition.epoch();
                hinted.insert(hint.leader_id.0);
            }
            let culprit = |index| BatchIndexAndErrorMessage::default().with_batch_index(index);
            PartitionProduceResponse::default()
                .with_index(data.index)
                .with_error_code(code_of(&offset))
                .with_current_leader(hint)
                .with_base_offset(offset.unwrap_or(-1))
                .with_record_errors(culprits.into_iter().filter(|_| call.version >= 8).map(culprit).collect())
                .with_unknown_tagged_fields(cluster.unknown_tags())
        };
        let partitions = topic.partition_data.into_iter().map(answer).collect();
        let answered = TopicProduceResponse::default().with_name(topic.name).with_topic_id(topic.topic_id);
        reply.responses.push(answered.with_partition_responses(partitions));
    }
    for leader in hinted.into_iter().filter(|&leader| leader >= 0) {
        let (host, port, rack) = cluster.endpoint(leader);
        let endpoint = NodeEndpoint::default().with_node_id(leader.into());
        reply.node_endpoints.push(endpoint.with_host(host).with_port(port).with_rack(rack));
    }
    let has_errors =
        reply.responses.iter().flat_map(|topic| &topic.partition_responses).any(|p| p.error_code != 0);
    match (request.acks, has_errors) {
        (0, false) => Answer::Nothing,
        (0, true) => Answer::Close,
        _ => Answer::Now(reply),
    }
}

/// Makes Kafka's checks in Kafka's order: permission, leadership, replicas, size and records.
fn check(
    cluster: &mut Cluster,
    call: Call,
    acks: i16,
    name: &str,
    data: &PartitionProduceData,
    culprits: &mut Vec<i32>,
) -> Result<Batch, ErrorCode> {
    cluster.topic(name).and_then(|topic| topic.refusal).map_or(Ok(()), Err)?;
    let partition = cluster.led_by(call.broker, name, data.index, -1)?;
    let topic = &cluster.topics[name];
    // Kafka never asks for more replicas than the partition has.
    let needed = topic.min_in_sync().min(partition.replicas().len());
    if acks == -1 && partition.in_sync(&cluster.running()).len() < needed {
        return Err(ErrorCode::NOT_ENOUGH_REPLICAS);
    }
    let bytes = data.records.clone().unwrap_or_default();
    if bytes.len() > topic.max_message_bytes {
        return Err(ErrorCode::MESSAGE_TOO_LARGE);
    }
    let Some((batch, records)) = decode(bytes) else {
        cluster.protocol_errors.push(format!("a malformed batch for {name} partition {}", data.index));
        return Err(ErrorCode::CORRUPT_MESSAGE);
    };
    let has_bad_time =
        |record: &Record| record.timestamp != -1 && !topic.timestamps_ms.contains(&record.timestamp);
    let is_bad = |record: &&Record| has_bad_time(record) || (topic.needs_keys && record.key.is_none());
    culprits.extend(records.iter().filter(is_bad).map(|record| record.offset as i32));
    if !culprits.is_empty() {
        return Err(if records.iter().any(has_bad_time) {
            ErrorCode::INVALID_TIMESTAMP
        } else if call.version < 8 {
            // INVALID_RECORD came with this version (KIP-467).
            ErrorCode::CORRUPT_MESSAGE
        } else {
            ErrorCode::INVALID_RECORD
        });
    }
    Ok(batch)
}

/// Checks the batch's transaction, and only then its sequence.
fn append(
    cluster: &mut Cluster,
    call: Call,
    transactional_id: Option<&str>,
    name: &str,
    index: i32,
    batch: &Batch,
) -> Result<i64, ErrorCode> {
    let mut unknown_producer =
        cluster.options.refuses_unknown_producers.then_some(ErrorCode::UNKNOWN_PRODUCER_ID);
    if batch.is_transactional {
        let Some(id) = transactional_id else {
            cluster.protocol_errors.push(format!("a transactional batch for {name} has no transactional id"));
            return Err(ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED);
        };
        let enlist = cluster.enlistment(Api::Produce, call);
        if enlist == Enlist::Add {
            // Each transaction has its own epoch, so its first batch has sequence 0.
            unknown_producer = Some(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
        }
        // A leader asks the coordinator only about a transaction's first batch.
        if !cluster.partition(name, index).is_in_transaction(batch.producer) {
            match cluster.enlist(id, batch.producer, Participant::Partition(name.into(), index), enlist) {
                Err(ErrorCode::CONCURRENT_TRANSACTIONS) if enlist == Enlist::Add => {
                    return Err(ErrorCode::CONCURRENT_TRANSACTIONS);
                }
                // Old clients try again after this one.
                Err(ErrorCode::CONCURRENT_TRANSACTIONS | ErrorCode::COORDINATOR_NOT_AVAILABLE) => {
                    return Err(ErrorCode::NOT_ENOUGH_REPLICAS);
                }
                other => other?,
            }
        }
    } else if cluster.partition(name, index).is_in_transaction(batch.producer) {
        return Err(ErrorCode::INVALID_TXN_STATE);
    }
    cluster.partition(name, index).append_in_sequence(batch, unknown_producer)
}

/// Exactly one batch, whose offsets count from 0 and whose header agrees with its records.
fn decode(bytes: Bytes) -> Option<(Batch, Vec<Record>)> {
    let mut rest = bytes.clone();
    let records = RecordBatchDecoder::decode(&mut rest).ok().filter(|set| set.version == 2)?.records;
    let batch = Batch::new(bytes);
    let is_dense = records.iter().map(|record| record.offset).eq(0..batch.next_offset);
    let max_timestamp_ms = records.iter().map(|record| record.timestamp).max()?;
    // Some clients leave the largest timestamp for the broker to fill in.
    let is_consistent = is_dense && [max_timestamp_ms, -1].contains(&batch.max_timestamp_ms);
    (rest.is_empty() && is_consistent).then_some((batch, records))
}
