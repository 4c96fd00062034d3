//! What pollka writes, the other crate reads.

use core::fmt::Debug;
use std::vec::Vec;

use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::offset_for_leader_epoch_request::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Request};

use super::{OFFSET, TOPICS, Topic, every_version, text};
use crate::plan::Residency;
use crate::pool::{Chain, Pool};
use crate::record::HEADER_BYTES;
use crate::wire::Api;
use crate::wire::requests::{self, Fetch, Query};
use crate::wire::writer::{SPLICE_BYTES, TopicName, Writer};

/// Every batch has the same records, behind a header that is its partition's own.
const RECORDS: [u8; 300] = [0xee; 300];

#[test]
fn every_request_decodes_to_what_was_meant_at_every_version() {
    for (api, v) in every_version() {
        let check = Check { api, version: v };
        match api {
            Api::ApiVersions => api_versions(check, v),
            Api::Metadata => metadata(check, v),
            Api::InitProducerId => init_producer_id(check, v),
            Api::Produce => produce(check, v),
            Api::Fetch => fetch(check, v),
            Api::ListOffsets => list_offsets(check, v),
            Api::OffsetForLeaderEpoch => offset_for_leader_epoch(check, v),
            Api::SaslHandshake => {
                let expected = message!(v, SaslHandshakeRequest { mechanism: text("PLAIN") });
                check.writes(expected, |w, _| requests::sasl_handshake(w, "PLAIN"));
            }
            Api::SaslAuthenticate => {
                let expected = message!(v, SaslAuthenticateRequest { auth_bytes: RECORDS.to_vec().into() });
                check.writes(expected, |w, _| requests::sasl_authenticate(w, &RECORDS));
            }
            #[cfg(feature = "groups")]
            _ => super::groups::check_request(check, api, v),
        }
    }
}

#[test]
fn a_request_too_large_for_the_pool_leaves_it_as_it_was() {
    let mut pool = Pool::new(2, 64, Residency::Lazy, &mut Default::default());
    let mut writer = Writer::new(&mut pool, Api::Metadata, 12, 1, "client");
    requests::metadata(&mut writer, Some(TOPICS.iter().map(|topic| topic.name)), true);
    assert!(writer.finish().is_none());
    assert_eq!(pool.free_blocks(), 2);
}

fn api_versions(check: Check, v: u8) {
    let expected = message!(v, ApiVersionsRequest {
        client_software_name[3..]: text("pollka"),
        client_software_version[3..]: text(env!("CARGO_PKG_VERSION")),
    });
    check.writes(expected, |w, _| requests::api_versions(w));
}

fn metadata(check: Check, v: u8) {
    for (topics, allow) in [(Some(&TOPICS[..]), true), (Some(&[][..]), false), (None, false)] {
        let named = |topic: &Topic| MetadataRequestTopic::default().with_name(Some(topic.name()));
        let expected = message!(v, MetadataRequest {
            topics: topics.map(|topics| topics.iter().map(named).collect()),
            allow_auto_topic_creation[4..]: allow,
        });
        let names = topics.map(|topics| topics.iter().map(|topic| topic.name));
        check.writes(expected, |w, _| requests::metadata(w, names, allow));
    }
}

fn init_producer_id(check: Check, v: u8) {
    let expected =
        message!(v, InitProducerIdRequest { transactional_id: None, transaction_timeout_ms: i32::MAX });
    check.writes(expected, |w, _| requests::init_producer_id(w));
}

fn produce(check: Check, v: u8) {
    let header = |index| [index as u8; HEADER_BYTES];
    let partition = |index| {
        let records = Some([&header(index)[..], &RECORDS].concat().into());
        message!(v, PartitionProduceData { index: index, records: records })
    };
    let topics = TOPICS.map(|t| {
        message!(v, TopicProduceData { name[..13]: t.name(), topic_id[13..]: t.id(), partition_data: t.each(partition) })
    });
    let expected = message!(
        v,
        ProduceRequest {
            transactional_id: Some(text("id").into()),
            acks: -1,
            timeout_ms: 1500,
            topic_data: topics.into()
        }
    );
    check.writes(expected, |w, records| {
        requests::produce(w, Some("id"), -1, 1500, queries(0), |query| {
            (query.partition, header(query.partition), records)
        })
    });
}

fn fetch(check: Check, v: u8) {
    let partition = |index| {
        message!(v, FetchPartition {
            partition: index,
            current_leader_epoch[9..]: 9,
            fetch_offset: OFFSET + i64::from(index),
            partition_max_bytes: 4,
        })
    };
    let topics = TOPICS.map(|t| {
        message!(v, FetchTopic { topic[..13]: t.name(), topic_id[13..]: t.id(), partitions: t.each(partition) })
    });
    for read_committed in [false, true] {
        let expected = message!(v, FetchRequest {
            max_wait_ms: 1,
            min_bytes: 2,
            max_bytes: 3,
            isolation_level: read_committed.into(),
            session_id[7..]: 5,
            session_epoch[7..]: 6,
            topics: topics.to_vec(),
            rack_id[11..]: text("near"),
        });
        let fetch = Fetch {
            max_wait_ms: 1,
            min_bytes: 2,
            max_bytes: 3,
            partition_max_bytes: 4,
            read_committed,
            session_id: 5,
            session_epoch: 6,
        };
        check.writes(expected, |w, _| requests::fetch(w, fetch, "near", queries(OFFSET)));
    }
}

fn list_offsets(check: Check, v: u8) {
    let partition = |index| {
        message!(v, ListOffsetsPartition {
            partition_index: index,
            current_leader_epoch[4..]: 9,
            timestamp: requests::EARLIEST + i64::from(index),
        })
    };
    let topics =
        TOPICS.map(|t| message!(v, ListOffsetsTopic { name: t.name(), partitions: t.each(partition) }));
    let expected = message!(v, ListOffsetsRequest {
        replica_id: BrokerId(-1),
        isolation_level[2..]: 1,
        topics: topics.into(),
        timeout_ms[10..]: 1500,
    });
    check.writes(expected, |w, _| requests::list_offsets(w, true, 1500, queries(requests::EARLIEST)));
}

fn offset_for_leader_epoch(check: Check, v: u8) {
    let partition = |index| {
        message!(
            v,
            OffsetForLeaderPartition { partition: index, current_leader_epoch: 9, leader_epoch: 20 + index }
        )
    };
    let topics =
        TOPICS.map(|t| message!(v, OffsetForLeaderTopic { topic: t.name(), partitions: t.each(partition) }));
    let expected =
        message!(v, OffsetForLeaderEpochRequest { replica_id[3..]: BrokerId(-1), topics: topics.into() });
    check.writes(expected, |w, _| requests::offset_for_leader_epoch(w, queries(20)));
}

/// Every partition, asking about `base` plus its number.
fn queries(base: i64) -> impl Iterator<Item = (TopicName<'static>, Query)> + Clone {
    let query = move |partition| Query { partition, leader_epoch: 9, value: base + i64::from(partition) };
    TOPICS.into_iter().flat_map(move |Topic { name, id, partitions }| {
        partitions.iter().map(move |&partition| (TopicName { name, id }, query(partition)))
    })
}

#[derive(Debug, Clone, Copy)]
pub struct Check {
    api: Api,
    version: u8,
}

impl Check {
    /// `write` is given [`RECORDS`] to attach.
    pub fn writes<R: Request + PartialEq + Debug>(
        self,
        expected: R,
        write: impl FnOnce(&mut Writer<'_>, Chain),
    ) {
        let (frame, version) = (self.frame(write), self.version.into());
        let (len, mut rest) = frame.split_first_chunk().unwrap();
        assert_eq!(u32::from_be_bytes(*len) as usize, rest.len(), "{self:?}");
        let header = message!(
            self.version,
            RequestHeader {
                request_api_key: R::KEY,
                request_api_version: version,
                correlation_id: 77,
                client_id: Some(text("client")),
            }
        );
        assert_eq!(
            RequestHeader::decode(&mut rest, R::header_version(version)).ok(),
            Some(header),
            "{self:?}"
        );
        assert_eq!(R::decode(&mut rest, version).ok(), Some(expected), "{self:?}");
        assert_eq!(rest, [0_u8; 0], "{self:?}");
    }

    /// The bytes that would go to the socket.
    fn frame(self, write: impl FnOnce(&mut Writer<'_>, Chain)) -> Vec<u8> {
        let [mut control, mut send] =
            [(); 2].map(|()| Pool::new(64, 64, Residency::Lazy, &mut Default::default()));
        let mut records = Chain::default();
        send.append(&mut records, &RECORDS);
        let mut writer = Writer::new(&mut control, self.api, self.version, 77, "client");
        write(&mut writer, records);
        let encoded = writer.finish().unwrap();

        let bytes = |pool: &Pool, chain| pool.pieces(chain).flatten().copied().collect::<Vec<_>>();
        let (mut framing, mut frame) = (bytes(&control, encoded.framing).into_iter(), Vec::new());
        for splice in bytes(&control, encoded.splices).chunks(SPLICE_BYTES) {
            let [gap, head, len] = [0, 1, 2].map(|word| u32::from_ne_bytes(splice.as_chunks().0[word]));
            frame.extend(framing.by_ref().take(gap as usize));
            frame.extend(bytes(&send, Chain::from_words([head, len])));
        }
        frame.extend(framing);
        frame
    }
}
