//! The messages of share groups.

use std::vec;

use kafka_protocol::messages::*;

use super::{BLOB, partitions};
use crate::wire::Api;
use crate::wire::fields::{self, ERROR, PARTITION};
use crate::wire::requests::{self, AcknowledgedRange, Member, ShareLimits, ShareSession};
use crate::wire::schema::Part;
use crate::wire::tests::reply::Reply;
use crate::wire::tests::requests::Check;
use crate::wire::tests::{OFFSET, TOPICS, text, unknown_tags};

pub fn check_request(check: Check, api: Api, v: u8) {
    let session = ShareSession { group: "group", member: "member", epoch: 3 };
    let range = AcknowledgedRange { first_offset: OFFSET, last_offset: OFFSET + 5, kind: 2 };
    let acknowledged = partitions().map(|(topic, partition)| (topic, (partition, [range; 2].into_iter())));
    let group = GroupId(text("group"));
    match api {
        Api::ShareGroupHeartbeat => {
            let expected = message!(
                v,
                ShareGroupHeartbeatRequest {
                    group_id: group,
                    member_id: text("member"),
                    member_epoch: 3,
                    subscribed_topic_names: Some(TOPICS.map(|t| t.name()).into()),
                }
            );
            let member = Member { group: "group", id: "member", instance: None, generation: 3 };
            check.writes(expected, |w, _| {
                requests::share_group_heartbeat(w, member, Some(TOPICS.iter().map(|t| t.name)))
            });
        }
        Api::ShareFetch => {
            use share_fetch_request::*;
            let batch = message!(
                v,
                AcknowledgementBatch {
                    first_offset: OFFSET,
                    last_offset: OFFSET + 5,
                    acknowledge_types: vec![2]
                }
            );
            let partition = |index| {
                message!(
                    v,
                    FetchPartition {
                        partition_index: index,
                        acknowledgement_batches: vec![batch.clone(); 2]
                    }
                )
            };
            let expected = message!(
                v,
                ShareFetchRequest {
                    group_id: Some(group),
                    member_id: Some(text("member")),
                    share_session_epoch: 3,
                    max_wait_ms: 4,
                    min_bytes: 1,
                    max_bytes: 5,
                    max_records: 6,
                    batch_size: 6,
                    share_acquire_mode: 1,
                    topics: TOPICS
                        .map(|t| message!(v, FetchTopic { topic_id: t.id(), partitions: t.each(partition) }))
                        .into(),
                }
            );
            let limits = ShareLimits { max_wait_ms: 4, max_bytes: 5, max_records: 6 };
            check.writes(expected, |w, _| requests::share_fetch(w, session, limits, acknowledged));
        }
        _ => {
            use share_acknowledge_request::*;
            let batch = message!(
                v,
                AcknowledgementBatch {
                    first_offset: OFFSET,
                    last_offset: OFFSET + 5,
                    acknowledge_types: vec![2]
                }
            );
            let partition = |index| {
                message!(
                    v,
                    AcknowledgePartition {
                        partition_index: index,
                        acknowledgement_batches: vec![batch.clone(); 2]
                    }
                )
            };
            let expected = message!(
                v,
                ShareAcknowledgeRequest {
                    group_id: Some(group),
                    member_id: Some(text("member")),
                    share_session_epoch: 3,
                    is_renew_ack: true,
                    topics: TOPICS
                        .map(|t| message!(
                            v,
                            AcknowledgeTopic { topic_id: t.id(), partitions: t.each(partition) }
                        ))
                        .into(),
                }
            );
            check.writes(expected, |w, _| requests::share_acknowledge(w, session, true, acknowledged));
        }
    }
}

pub fn fill_reply(r: &mut Reply, api: Api, v: u8) {
    match api {
        Api::ShareGroupHeartbeat => heartbeat(r, v),
        Api::ShareFetch => fetch(r, v),
        _ => acknowledge(r, v),
    }
}

fn heartbeat(r: &mut Reply, v: u8) {
    use share_group_heartbeat_response::*;
    r.expect(Part::Message, []).text = Some("why".into());
    r.expect(Part::Head, []);
    let topics = TOPICS.map(|t| {
        let partitions = r.topic(t, true, |r, index| {
            r.expect(Part::Partition, [(PARTITION.slot, index.into())]);
            index
        });
        tagged!(v, TopicPartitions { topic_id: t.id(), partitions: partitions })
    });
    let reply = tagged!(
        v,
        ShareGroupHeartbeatResponse {
            error_message: Some(text("why")),
            member_epoch: 4,
            assignment: Some(tagged!(v, Assignment { topic_partitions: topics.into() })),
        }
    );
    r.end(reply, [(fields::consumer_group_heartbeat::MEMBER_EPOCH.slot, 4)]);
}

fn fetch(r: &mut Reply, v: u8) {
    use fields::share_fetch::*;
    use share_fetch_response::*;
    r.expect(Part::Head, [(ERROR.slot, 122), (LOCK_TIMEOUT_MS.slot, 15_000)]);
    let topics = TOPICS.map(|t| {
        let partitions = r.topic(t, true, |r, index| {
            r.expect(
                Part::Partition,
                [(PARTITION.slot, index.into()), (ERROR.slot, 6), (ACKNOWLEDGE_ERROR.slot, 121)],
            );
            r.expect(Part::Bytes, []).bytes = BLOB.into();
            r.expect(
                Part::Entry,
                [(FIRST_OFFSET.slot, OFFSET), (LAST_OFFSET.slot, OFFSET + 5), (DELIVERY_COUNT.slot, 2)],
            );
            r.expect(Part::PartitionEnd, []);
            tagged!(
                v,
                PartitionData {
                    partition_index: index,
                    error_code: 6,
                    acknowledge_error_code: 121,
                    acknowledge_error_message: Some(text("why")),
                    records: Some(BLOB),
                    acquired_records: vec![tagged!(
                        v,
                        AcquiredRecords { first_offset: OFFSET, last_offset: OFFSET + 5, delivery_count: 2 }
                    )],
                }
            )
        });
        tagged!(v, ShareFetchableTopicResponse { topic_id: t.id(), partitions: partitions })
    });
    let reply = tagged!(
        v,
        ShareFetchResponse {
            error_code: 122,
            acquisition_lock_timeout_ms: 15_000,
            responses: topics.into(),
            node_endpoints: vec![tagged!(v, NodeEndpoint { host: text("h") })],
        }
    );
    r.end(reply, []);
}

fn acknowledge(r: &mut Reply, v: u8) {
    use share_acknowledge_response::*;
    r.expect(Part::Head, [(ERROR.slot, 122)]);
    let topics = TOPICS.map(|t| {
        let partitions = r.topic(t, true, |r, index| {
            r.expect(Part::Partition, [(PARTITION.slot, index.into()), (ERROR.slot, 121)]);
            tagged!(
                v,
                PartitionData { partition_index: index, error_code: 121, error_message: Some(text("why")) }
            )
        });
        tagged!(v, ShareAcknowledgeTopicResponse { topic_id: t.id(), partitions: partitions })
    });
    r.end(tagged!(v, ShareAcknowledgeResponse { error_code: 122, responses: topics.into() }), []);
}
