//! What the other crate writes, pollka reads.

use std::vec;
use std::vec::Vec;

use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::fetch_response::{AbortedTransaction, FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::offset_for_leader_epoch_response::{
    EpochEndOffset, OffsetForLeaderTopicResult,
};
use kafka_protocol::messages::produce_response::{
    BatchIndexAndErrorMessage, PartitionProduceResponse, TopicProduceResponse,
};
use kafka_protocol::messages::*;
use proptest::prelude::*;

use super::reply::Reply;
use super::{LONGEST_NAME, OFFSET, TOPICS, every_version, text, unknown_tags};
use crate::error::LinkError;
use crate::wire::Api;
use crate::wire::fields::{self, COUNT, ERROR, PARTITION, THROTTLE_MS};
use crate::wire::schema::Part;

#[test]
fn every_reply_parses_at_every_version_in_pieces_of_every_small_size() {
    for reply in replies() {
        for size in (1..=40).chain([reply.bytes.len() + 1]) {
            assert_eq!(reply.parse(reply.bytes.len(), &[size]), Ok(()), "{}", reply.label);
        }
    }
}

/// The parser skips whatever follows its schema, so only this shows that the schema reaches the end.
#[test]
fn every_reply_needs_all_of_its_bytes() {
    for reply in replies() {
        for len in (0..reply.bytes.len()).rev().step_by(7) {
            assert!(
                matches!(reply.parse(len, &[64]), Err(LinkError::Malformed(_))),
                "{} cut to {len}",
                reply.label
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_reply_parses_in_uneven_pieces(sizes in prop::collection::vec(1..300_usize, 1..20)) {
        for reply in replies() {
            prop_assert_eq!(reply.parse(reply.bytes.len(), &sizes), Ok(()), "{}", reply.label);
        }
    }
}

fn replies() -> impl Iterator<Item = Reply> {
    every_version().map(|(api, v)| {
        let mut reply = Reply::new(api, v);
        let fill = match api {
            Api::ApiVersions => api_versions,
            Api::Metadata => metadata,
            Api::InitProducerId => init_producer_id,
            Api::Produce => produce,
            Api::Fetch => fetch,
            Api::ListOffsets => list_offsets,
            Api::OffsetForLeaderEpoch => offset_for_leader_epoch,
            Api::SaslHandshake => sasl_handshake,
            Api::SaslAuthenticate => sasl_authenticate,
            #[cfg(feature = "groups")]
            _ => {
                super::groups::fill_reply(&mut reply, api, v);
                return reply;
            }
        };
        fill(&mut reply, v);
        reply
    })
}

fn api_versions(r: &mut Reply, v: u8) {
    r.expect(Part::Head, [(ERROR.slot, 35)]);
    let apis = [0, 1000].map(|key| {
        r.expect(
            Part::Entry,
            [
                (fields::api_versions::API_KEY.slot, key.into()),
                (fields::api_versions::MIN_VERSION.slot, 2),
                (fields::api_versions::MAX_VERSION.slot, 300),
            ],
        );
        tagged!(v, ApiVersion { api_key: key, min_version: 2, max_version: 300 })
    });
    let reply = tagged!(v, ApiVersionsResponse {
        error_code: 35,
        api_keys: apis.into(),
        throttle_time_ms[1..]: 250,
        finalized_features_epoch[3..]: 8,
    });
    r.end(reply, [(THROTTLE_MS.slot, r.since(1, 250))]);
}

fn sasl_handshake(r: &mut Reply, v: u8) {
    let mechanisms = ["PLAIN", "GSSAPI"].map(|name| {
        r.expect(Part::Entry, []).text = Some(name.into());
        text(name)
    });
    r.end(
        message!(v, SaslHandshakeResponse { error_code: 33, mechanisms: mechanisms.into() }),
        [(ERROR.slot, 33)],
    );
}

fn sasl_authenticate(r: &mut Reply, v: u8) {
    let stop = r.expect(Part::Bytes, [(ERROR.slot, 58)]);
    (stop.text, stop.bytes) = (Some("no".into()), vec![7; 200]);
    let reply = tagged!(v, SaslAuthenticateResponse {
        error_code: 58,
        error_message: Some(text("no")),
        auth_bytes: vec![7; 200].into(),
        session_lifetime_ms[1..]: OFFSET,
    });
    r.end(reply, [(fields::sasl_authenticate::SESSION_LIFETIME_MS.slot, r.since(1, OFFSET))]);
}

fn metadata(r: &mut Reply, v: u8) {
    let brokers = [(1, "kafka", None), (2, LONGEST_NAME, Some(text("rack")))].map(|(id, host, rack)| {
        r.expect(
            Part::Entry,
            [(fields::metadata::NODE_ID.slot, id.into()), (fields::metadata::PORT.slot, 65_000)],
        )
        .text = Some(host.into());
        tagged!(
            v,
            MetadataResponseBroker { node_id: BrokerId(id), host: text(host), port: 65_000, rack: rack }
        )
    });
    r.expect(Part::Cluster, [(fields::metadata::CONTROLLER_ID.slot, 2)]).text =
        (v >= 2).then(|| "cluster".into());
    let topics = TOPICS.map(|t| {
        let stop = r.expect(Part::Topic, [(ERROR.slot, 5), (COUNT.slot, t.partitions.len() as i64)]);
        stop.text = Some(t.name.into());
        stop.uuid = (v >= 10).then_some(t.id);
        let partitions = t.each(|index| {
            r.expect(
                Part::Partition,
                [
                    (ERROR.slot, 9),
                    (PARTITION.slot, index.into()),
                    (fields::metadata::LEADER_ID.slot, 3),
                    (fields::metadata::LEADER_EPOCH.slot, r.since(7, 12)),
                ],
            );
            r.expect(Part::Replica, [(fields::metadata::REPLICA_ID.slot, 4)]);
            r.expect(Part::Replica, [(fields::metadata::REPLICA_ID.slot, 6)]);
            r.expect(Part::InSyncReplica, [(fields::metadata::REPLICA_ID.slot, 7)]);
            tagged!(v, MetadataResponsePartition {
                error_code: 9,
                partition_index: index,
                leader_id: BrokerId(3),
                leader_epoch[7..]: 12,
                replica_nodes: vec![BrokerId(4), BrokerId(6)],
                isr_nodes: vec![BrokerId(7)],
                offline_replicas[5..]: vec![BrokerId(8)],
            })
        });
        r.expect(Part::TopicEnd, []);
        tagged!(v, MetadataResponseTopic {
            error_code: 5,
            name: Some(t.name()),
            topic_id[10..]: t.id(),
            is_internal: true,
            partitions: partitions,
        })
    });
    let reply = tagged!(v, MetadataResponse {
        throttle_time_ms[3..]: 250,
        brokers: brokers.into(),
        cluster_id[2..]: Some(text("cluster")),
        controller_id: BrokerId(2),
        topics: topics.into(),
        error_code[13..]: 129,
    });
    r.end(
        reply,
        [(THROTTLE_MS.slot, r.since(3, 250))].into_iter().chain((v >= 13).then_some((ERROR.slot, 129))),
    );
}

fn init_producer_id(r: &mut Reply, v: u8) {
    let reply = tagged!(
        v,
        InitProducerIdResponse {
            throttle_time_ms: 250,
            error_code: -1,
            producer_id: ProducerId(OFFSET),
            producer_epoch: 300,
        }
    );
    r.end(
        reply,
        [
            (THROTTLE_MS.slot, 250),
            (ERROR.slot, -1),
            (fields::init_producer_id::PRODUCER_ID.slot, OFFSET),
            (fields::init_producer_id::PRODUCER_EPOCH.slot, 300),
        ],
    );
}

fn produce(r: &mut Reply, v: u8) {
    let long = text(&LONGEST_NAME.repeat(3));
    let topics = TOPICS.map(|t| {
        let partitions = r.topic(t, v >= 13, |r, index| {
            // An even partition has a message that is longer than the parser keeps, and an odd one has none.
            let message = (index % 2 == 0).then(|| long.clone());
            let kept = if message.is_some() { &long[..255] } else { "" };
            r.expect(Part::Partition, [(PARTITION.slot, index.into()), (ERROR.slot, 87), (fields::produce::BASE_OFFSET.slot, OFFSET)]).text =
                (v >= 8).then(|| kept.into());
            let rejected = tagged!(v, BatchIndexAndErrorMessage { batch_index_error_message: message.clone() });
            tagged!(v, PartitionProduceResponse {
                index: index,
                error_code: 87,
                base_offset: OFFSET,
                record_errors[8..]: vec![rejected; 2],
                error_message[8..]: message,
            })
        });
        tagged!(v, TopicProduceResponse { name[..13]: t.name(), topic_id[13..]: t.id(), partition_responses: partitions })
    });
    r.end(
        tagged!(v, ProduceResponse { responses: topics.into(), throttle_time_ms: 250 }),
        [(THROTTLE_MS.slot, 250)],
    );
}

fn fetch(r: &mut Reply, v: u8) {
    r.expect(
        Part::Head,
        [
            (THROTTLE_MS.slot, 250),
            (ERROR.slot, if v >= 7 { 70 } else { 0 }),
            (fields::fetch::SESSION_ID.slot, r.since(7, -44)),
        ],
    );
    let topics = TOPICS.map(|t| {
        let partitions = r.topic(t, v >= 13, |r, index| {
            let ends = [(fields::fetch::HIGH_WATERMARK.slot, OFFSET), (fields::fetch::LAST_STABLE_OFFSET.slot, OFFSET - 1), (fields::fetch::LOG_START_OFFSET.slot, r.since(5, OFFSET - 2))];
            r.expect(Part::Partition, ends.into_iter().chain([(PARTITION.slot, index.into()), (ERROR.slot, 1)]));
            // Partition 0 has empty lists, and odd partitions have null ones.
            let len = (index % 2 == 0).then_some(index.min(3) as usize);
            let aborted = len.map(|len| {
                (0..len).for_each(|_| _ = r.expect(Part::AbortedTransaction, [(fields::fetch::ABORTED_PRODUCER_ID.slot, OFFSET + 1), (fields::fetch::ABORTED_FIRST_OFFSET.slot, 17)]));
                vec![tagged!(v, AbortedTransaction { producer_id: ProducerId(OFFSET + 1), first_offset: 17 }); len]
            });
            let records = len.map(|len| (0..len * 100).map(|byte| byte as u8).collect::<Vec<_>>());
            if let Some(records) = records.clone().filter(|records| !records.is_empty()) {
                r.expect(Part::Bytes, []).bytes = records;
            }
            tagged!(v, PartitionData {
                partition_index: index,
                error_code: 1,
                high_watermark: OFFSET,
                last_stable_offset: OFFSET - 1,
                log_start_offset[5..]: OFFSET - 2,
                aborted_transactions: aborted,
                records: records.map(Into::into),
            })
        });
        tagged!(v, FetchableTopicResponse { topic[..13]: t.name(), topic_id[13..]: t.id(), partitions: partitions })
    });
    let reply = tagged!(v, FetchResponse {
        throttle_time_ms: 250,
        error_code[7..]: 70,
        session_id[7..]: -44,
        responses: topics.into(),
    });
    r.end(reply, [(THROTTLE_MS.slot, 250)]);
}

fn list_offsets(r: &mut Reply, v: u8) {
    let topics = TOPICS.map(|t| {
        let partitions = r.topic(t, false, |r, index| {
            r.expect(
                Part::Partition,
                [
                    (PARTITION.slot, index.into()),
                    (ERROR.slot, 6),
                    (fields::list_offsets::OFFSET.slot, OFFSET),
                    (fields::list_offsets::LEADER_EPOCH.slot, r.since(4, 12)),
                ],
            );
            tagged!(v, ListOffsetsPartitionResponse {
                partition_index: index,
                error_code: 6,
                offset: OFFSET,
                leader_epoch[4..]: 12,
            })
        });
        tagged!(v, ListOffsetsTopicResponse { name: t.name(), partitions: partitions })
    });
    let reply = tagged!(v, ListOffsetsResponse { throttle_time_ms[2..]: 250, topics: topics.into() });
    r.end(reply, [(THROTTLE_MS.slot, r.since(2, 250))]);
}

fn offset_for_leader_epoch(r: &mut Reply, v: u8) {
    let topics = TOPICS.map(|t| {
        let partitions = r.topic(t, false, |r, index| {
            r.expect(
                Part::Partition,
                [
                    (PARTITION.slot, index.into()),
                    (ERROR.slot, 74),
                    (fields::offset_for_leader_epoch::END_OFFSET.slot, OFFSET),
                    (fields::offset_for_leader_epoch::LEADER_EPOCH.slot, 12),
                ],
            );
            tagged!(
                v,
                EpochEndOffset { error_code: 74, partition: index, leader_epoch: 12, end_offset: OFFSET }
            )
        });
        tagged!(v, OffsetForLeaderTopicResult { topic: t.name(), partitions: partitions })
    });
    let reply = tagged!(v, OffsetForLeaderEpochResponse { throttle_time_ms: 250, topics: topics.into() });
    r.end(reply, [(THROTTLE_MS.slot, 250)]);
}
