//! What the other crate writes, pollka reads.

use std::vec;

use bytes::Bytes;
use kafka_protocol::messages::*;

use super::BLOB;
use crate::wire::Api;
use crate::wire::fields::{self, ERROR, PARTITION};
use crate::wire::schema::Part;
use crate::wire::tests::reply::Reply;
use crate::wire::tests::{OFFSET, TOPICS, Topic, text, unknown_tags};

/// Expects the string of this part, and returns it for the message.
fn named(r: &mut Reply, part: Part, name: &str) -> kafka_protocol::protocol::StrBytes {
    r.expect(part, []).text = Some(name.into());
    text(name)
}

fn blob(r: &mut Reply) -> Bytes {
    r.expect(Part::Bytes, []).bytes = BLOB.into();
    BLOB
}

pub fn fill_reply(r: &mut Reply, api: Api, v: u8) {
    match api {
        Api::ShareGroupHeartbeat | Api::ShareFetch | Api::ShareAcknowledge => {
            super::share::fill_reply(r, api, v)
        }
        #[cfg(feature = "transactions")]
        Api::AddPartitionsToTxn | Api::AddOffsetsToTxn | Api::TxnOffsetCommit | Api::EndTxn => {
            super::transactions::fill_reply(r, api, v)
        }
        Api::FindCoordinator => {
            let reply = tagged!(
                v,
                FindCoordinatorResponse { error_code: 15, node_id: BrokerId(2), host: text("h"), port: 9 }
            );
            r.end(
                reply,
                [
                    (ERROR.slot, 15),
                    (fields::find_coordinator::NODE_ID.slot, 2),
                    (fields::find_coordinator::PORT.slot, 9),
                ],
            );
        }
        Api::JoinGroup => {
            let reply = tagged!(v, JoinGroupResponse {
                error_code: 27,
                generation_id: 7,
                protocol_type[7..]: Some(text("consumer")),
                protocol_name: Some(named(r, Part::Assignor, "range")),
                leader: named(r, Part::Leader, "leader"),
                skip_assignment[9..]: true,
                member_id: named(r, Part::Head, "member"),
                members: vec![tagged!(v, join_group_response::JoinGroupResponseMember {
                    member_id: named(r, Part::Member, "other"),
                    group_instance_id[5..]: Some(named(r, Part::Instance, "instance")),
                    metadata: blob(r),
                })],
            });
            r.end(
                reply,
                [
                    (ERROR.slot, 27),
                    (fields::join_group::GENERATION_ID.slot, 7),
                    (fields::join_group::SKIP_ASSIGNMENT.slot, r.since(9, 1)),
                ],
            );
        }
        Api::SyncGroup => {
            let reply = tagged!(v, SyncGroupResponse { error_code: 27, protocol_name[5..]: Some(text("range")), assignment: blob(r) });
            r.end(reply, [(ERROR.slot, 27)]);
        }
        Api::Heartbeat => r.end(tagged!(v, HeartbeatResponse { error_code: 27 }), [(ERROR.slot, 27)]),
        Api::LeaveGroup => {
            let member =
                tagged!(v, leave_group_response::MemberResponse { member_id: text("m"), error_code: 25 });
            r.end(
                tagged!(v, LeaveGroupResponse { error_code: 16, members[3..]: vec![member] }),
                [(ERROR.slot, 16)],
            );
        }
        Api::ConsumerGroupHeartbeat => {
            let message = named(r, Part::Message, "why");
            // The two versions have one layout, so one has an assignment and the other none.
            let assignment = (v == 1).then(|| {
                r.expect(Part::Head, []);
                let topics = TOPICS.map(|t| {
                    let partitions = r.topic(t, true, number);
                    tagged!(
                        v,
                        consumer_group_heartbeat_response::TopicPartitions {
                            topic_id: t.id(),
                            partitions: partitions
                        }
                    )
                });
                tagged!(v, consumer_group_heartbeat_response::Assignment { topic_partitions: topics.into() })
            });
            let reply = tagged!(
                v,
                ConsumerGroupHeartbeatResponse {
                    error_code: 110,
                    error_message: Some(message),
                    member_epoch: 7,
                    heartbeat_interval_ms: 5_000,
                    assignment: assignment,
                }
            );
            r.end(
                reply,
                [
                    (ERROR.slot, 110),
                    (fields::consumer_group_heartbeat::MEMBER_EPOCH.slot, 7),
                    (fields::consumer_group_heartbeat::HEARTBEAT_INTERVAL_MS.slot, 5_000),
                ],
            );
        }
        Api::OffsetCommit => {
            let topics = TOPICS.map(|t| {
                let partitions = r.topic(t, false, |r, index| {
                    r.expect(Part::Partition, [(PARTITION.slot, index.into()), (ERROR.slot, 22)]);
                    tagged!(
                        v,
                        offset_commit_response::OffsetCommitResponsePartition {
                            partition_index: index,
                            error_code: 22
                        }
                    )
                });
                tagged!(
                    v,
                    offset_commit_response::OffsetCommitResponseTopic {
                        name: t.name(),
                        partitions: partitions
                    }
                )
            });
            r.end(tagged!(v, OffsetCommitResponse { topics: topics.into() }), []);
        }
        Api::OffsetFetch => {
            let topics = TOPICS.map(|t| {
                let partitions = r.topic(t, false, |r, index| {
                    r.expect(
                        Part::Partition,
                        [
                            (PARTITION.slot, index.into()),
                            (fields::offset_fetch::OFFSET.slot, OFFSET),
                            (fields::offset_fetch::LEADER_EPOCH.slot, r.since(5, 3)),
                            (ERROR.slot, 88),
                        ],
                    );
                    tagged!(v, offset_fetch_response::OffsetFetchResponsePartition {
                        partition_index: index,
                        committed_offset: OFFSET,
                        committed_leader_epoch[5..]: 3,
                        metadata: Some(text("note")),
                        error_code: 88,
                    })
                });
                tagged!(
                    v,
                    offset_fetch_response::OffsetFetchResponseTopic {
                        name: t.name(),
                        partitions: partitions
                    }
                )
            });
            r.end(
                tagged!(v, OffsetFetchResponse { topics: topics.into(), error_code: 16 }),
                [(ERROR.slot, 16)],
            );
        }
        _ => fill_admin_reply(r, api, v),
    }
}

fn number(r: &mut Reply, index: i32) -> i32 {
    r.expect(Part::Partition, [(PARTITION.slot, index.into())]);
    index
}

fn fill_admin_reply(r: &mut Reply, api: Api, v: u8) {
    let why = Some(text("why"));
    match api {
        Api::ListGroups => {
            let group = tagged!(v, list_groups_response::ListedGroup {
                group_id: GroupId(named(r, Part::Entry, "group")),
                protocol_type: named(r, Part::Head, "consumer"),
                group_state[4..]: named(r, Part::State, "Stable"),
                group_type[5..]: text("classic"),
            });
            r.end(tagged!(v, ListGroupsResponse { error_code: 14, groups: vec![group] }), [(ERROR.slot, 14)]);
        }
        Api::DescribeGroups => {
            let group = tagged!(
                v,
                describe_groups_response::DescribedGroup {
                    error_code: 16,
                    group_state: named(r, Part::State, "Stable"),
                    protocol_type: named(r, Part::ProtocolType, "consumer"),
                    protocol_data: named(r, Part::Assignor, "range"),
                    members: vec![tagged!(v, describe_groups_response::DescribedGroupMember {
                        member_id: named(r, Part::Member, "m"),
                        group_instance_id[4..]: Some(named(r, Part::Instance, "i")),
                        client_id: named(r, Part::Client, "c"),
                        client_host: named(r, Part::Host, "h"),
                        member_metadata: blob(r),
                        member_assignment: {
                            r.expect(Part::Head, []);
                            blob(r)
                        },
                    })],
                }
            );
            r.end(tagged!(v, DescribeGroupsResponse { groups: vec![group] }), [(ERROR.slot, 16)]);
        }
        Api::ConsumerGroupDescribe => {
            use consumer_group_describe_response::{Assignment, DescribedGroup, Member, TopicPartitions};
            let assignment = |t: Topic, partitions| {
                let topic = tagged!(
                    v,
                    TopicPartitions { topic_id: t.id(), topic_name: t.name(), partitions: partitions }
                );
                tagged!(v, Assignment { topic_partitions: vec![topic] })
            };
            let group = tagged!(
                v,
                DescribedGroup {
                    error_code: 69,
                    error_message: why,
                    group_state: named(r, Part::State, "Stable"),
                    assignor_name: named(r, Part::Assignor, "uniform"),
                    members: vec![tagged!(
                        v,
                        Member {
                            member_id: named(r, Part::Member, "m"),
                            instance_id: Some(named(r, Part::Instance, "i")),
                            client_id: named(r, Part::Client, "c"),
                            client_host: named(r, Part::Host, "h"),
                            subscribed_topic_names: TOPICS.map(Topic::name).into(),
                            assignment: assignment(TOPICS[0], r.topic(TOPICS[0], false, number)),
                            target_assignment: assignment(TOPICS[2], vec![1, 2]),
                        }
                    )],
                }
            );
            r.end(tagged!(v, ConsumerGroupDescribeResponse { groups: vec![group] }), [(ERROR.slot, 69)]);
        }
        Api::CreateTopics => {
            r.expect(Part::Entry, [(ERROR.slot, 36)]).text = Some("a".into());
            r.expect(Part::Message, []).text = why.as_deref().map(Into::into);
            let config = tagged!(
                v,
                create_topics_response::CreatableTopicConfigs { name: text("k"), value: Some(text("v")) }
            );
            let topic = tagged!(v, create_topics_response::CreatableTopicResult { name: TOPICS[0].name(), error_code: 36, error_message: why, configs[5..]: Some(vec![config]) });
            r.end(tagged!(v, CreateTopicsResponse { topics: vec![topic] }), [(ERROR.slot, 36)]);
        }
        Api::CreatePartitions => {
            r.expect(Part::Entry, [(ERROR.slot, 37)]).text = Some("a".into());
            r.expect(Part::Message, []).text = why.as_deref().map(Into::into);
            let topic = tagged!(
                v,
                create_partitions_response::CreatePartitionsTopicResult {
                    name: TOPICS[0].name(),
                    error_code: 37,
                    error_message: why
                }
            );
            r.end(tagged!(v, CreatePartitionsResponse { results: vec![topic] }), [(ERROR.slot, 37)]);
        }
        Api::DeleteTopics => {
            r.expect(Part::Entry, [(ERROR.slot, 3)]).text = Some("a".into());
            if v >= 5 {
                r.expect(Part::Message, []).text = why.as_deref().map(Into::into);
            }
            let topic = tagged!(v, delete_topics_response::DeletableTopicResult { name: Some(TOPICS[0].name()), error_code: 3, error_message[5..]: why });
            r.end(tagged!(v, DeleteTopicsResponse { responses: vec![topic] }), [(ERROR.slot, 3)]);
        }
        _ => panic!("no reply of {api:?} is checked"),
    }
}
