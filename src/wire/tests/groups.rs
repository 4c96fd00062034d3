//! The requests and replies of groups and of administration, both ways.

use std::vec;
use std::vec::Vec;

use bytes::Bytes;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable};

use super::reply::Reply;
use super::requests::Check;
use super::{OFFSET, TOPICS, Topic, text, unknown_tags};
use crate::wire::consumer_protocol::{Partitions, Subscription, decode_assignment, encode_assignment};
use crate::wire::requests::{self, Member, Query};
use crate::wire::schema::Field::*;
use crate::wire::schema::Part;
use crate::wire::{Api, writer};

const MEMBER: Member<'_> = Member { group: "group", id: "member", instance: Some("instance"), generation: 7 };
const BLOB: Bytes = Bytes::from_static(&[5; 200]);

fn group() -> GroupId {
    GroupId(text("group"))
}

fn partitions() -> impl Iterator<Item = (writer::TopicName<'static>, i32)> + Clone {
    let each = |t: Topic| {
        t.partitions.iter().map(move |&index| (writer::TopicName { name: t.name, id: t.id }, index))
    };
    TOPICS.into_iter().flat_map(each)
}

pub fn check_request(check: Check, api: Api, v: u8) {
    let (member, instance) = (text("member"), Some(text("instance")));
    match api {
        Api::FindCoordinator => {
            check.writes(message!(v, FindCoordinatorRequest { key: text("group") }), |w, _| {
                requests::find_coordinator(w, "group")
            });
        }
        Api::JoinGroup => {
            let offer = |name| {
                message!(v, join_group_request::JoinGroupRequestProtocol { name: text(name), metadata: BLOB })
            };
            let expected = message!(v, JoinGroupRequest {
                group_id: group(),
                session_timeout_ms: 100,
                rebalance_timeout_ms: 200,
                member_id: member,
                group_instance_id[5..]: instance,
                protocol_type: text("consumer"),
                protocols: vec![offer("a"), offer("b")],
            });
            check.writes(expected, |w, _| {
                requests::join_group(w, MEMBER, [100, 200], ["a", "b"].into_iter(), &BLOB)
            });
        }
        Api::SyncGroup => {
            let given = message!(
                v,
                sync_group_request::SyncGroupRequestAssignment { member_id: text("m"), assignment: BLOB }
            );
            let expected = message!(v, SyncGroupRequest {
                group_id: group(),
                generation_id: 7,
                member_id: member,
                group_instance_id[3..]: instance,
                protocol_type[5..]: Some(text("consumer")),
                protocol_name[5..]: Some(text("range")),
                assignments: vec![given],
            });
            check
                .writes(expected, |w, _| requests::sync_group(w, MEMBER, "range", [("m", BLOB)].into_iter()));
        }
        Api::Heartbeat => {
            let expected = message!(v, HeartbeatRequest { group_id: group(), generation_id: 7, member_id: member, group_instance_id[3..]: instance });
            check.writes(expected, |w, _| requests::heartbeat(w, MEMBER));
        }
        Api::LeaveGroup => {
            let listed = message!(
                v,
                leave_group_request::MemberIdentity {
                    member_id: member.clone(),
                    group_instance_id: instance
                }
            );
            let expected = message!(v, LeaveGroupRequest { group_id: group(), member_id[..3]: member, members[3..]: vec![listed] });
            check.writes(expected, |w, _| requests::leave_group(w, MEMBER));
        }
        Api::ConsumerGroupHeartbeat => {
            for is_full in [true, false] {
                let owned = TOPICS.map(|t| {
                    message!(
                        v,
                        consumer_group_heartbeat_request::TopicPartitions {
                            topic_id: t.id(),
                            partitions: t.partitions.into()
                        }
                    )
                });
                let expected = message!(
                    v,
                    ConsumerGroupHeartbeatRequest {
                        group_id: group(),
                        member_id: member.clone(),
                        member_epoch: 7,
                        instance_id: instance.clone(),
                        rebalance_timeout_ms: if is_full { 200 } else { -1 },
                        subscribed_topic_names: is_full.then(|| TOPICS.map(Topic::name).into()),
                        server_assignor: is_full.then(|| text("uniform")),
                        topic_partitions: is_full.then(|| owned.into()),
                    }
                );
                let topics = TOPICS.iter().map(|topic| topic.name);
                let subscription = is_full.then_some(requests::Subscription {
                    rebalance_ms: 200,
                    topics,
                    assignor: Some("uniform"),
                });
                check.writes(expected, |w, _| {
                    requests::consumer_group_heartbeat(w, MEMBER, subscription, is_full.then(partitions))
                });
            }
        }
        Api::OffsetCommit => {
            let offset = |index| {
                message!(v, offset_commit_request::OffsetCommitRequestPartition {
                    partition_index: index,
                    committed_offset: OFFSET,
                    committed_leader_epoch[6..]: 3,
                })
            };
            let topics = TOPICS.map(|t| {
                message!(
                    v,
                    offset_commit_request::OffsetCommitRequestTopic {
                        name: t.name(),
                        partitions: t.each(offset)
                    }
                )
            });
            let expected = message!(v, OffsetCommitRequest {
                group_id: group(),
                generation_id_or_member_epoch: 7,
                member_id: member,
                group_instance_id[7..]: instance,
                topics: topics.into(),
            });
            let offsets = partitions()
                .map(|(topic, partition)| (topic, (Query { partition, leader_epoch: 3, value: OFFSET }, "")));
            check.writes(expected, |w, _| requests::offset_commit(w, MEMBER, offsets));
        }
        Api::OffsetFetch => {
            for is_named in [true, false] {
                let topics = TOPICS.map(|t| {
                    message!(
                        v,
                        offset_fetch_request::OffsetFetchRequestTopic {
                            name: t.name(),
                            partition_indexes: t.partitions.into()
                        }
                    )
                });
                let expected = message!(v, OffsetFetchRequest { group_id: group(), topics: is_named.then(|| topics.into()), require_stable[7..]: true });
                check.writes(expected, |w, _| {
                    requests::offset_fetch(w, "group", is_named.then(partitions), true)
                });
            }
        }
        _ => check_admin_request(check, api, v),
    }
}

fn check_admin_request(check: Check, api: Api, v: u8) {
    let name = TOPICS[0].name();
    match api {
        Api::ListGroups => check.writes(ListGroupsRequest::default(), |w, _| requests::list_groups(w)),
        Api::DescribeGroups => {
            check.writes(message!(v, DescribeGroupsRequest { groups: vec![group()] }), |w, _| {
                requests::describe_group(w, "group", 3)
            });
        }
        Api::ConsumerGroupDescribe => {
            let expected = message!(v, ConsumerGroupDescribeRequest { group_ids: vec![group()] });
            check.writes(expected, |w, _| requests::describe_group(w, "group", 0));
        }
        Api::CreateTopics => {
            let config = message!(
                v,
                create_topics_request::CreatableTopicConfig { name: text("k"), value: Some(text("v")) }
            );
            let topic = message!(
                v,
                create_topics_request::CreatableTopic {
                    name: name,
                    num_partitions: 3,
                    replication_factor: 2,
                    configs: vec![config]
                }
            );
            let expected = message!(v, CreateTopicsRequest { topics: vec![topic], timeout_ms: 9 });
            check.writes(expected, |w, _| requests::create_topic(w, "a", (3, 2), &[("k", "v")], 9));
        }
        Api::CreatePartitions => {
            let topic = message!(
                v,
                create_partitions_request::CreatePartitionsTopic { name: name, count: 4, assignments: None }
            );
            let expected = message!(v, CreatePartitionsRequest { topics: vec![topic], timeout_ms: 9 });
            check.writes(expected, |w, _| requests::create_partitions(w, "a", 4, 9));
        }
        Api::DeleteTopics => {
            check.writes(
                message!(v, DeleteTopicsRequest { topic_names: vec![name], timeout_ms: 9 }),
                |w, _| requests::delete_topic(w, "a", 9),
            );
        }
        _ => panic!("no request of {api:?} is checked"),
    }
}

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
        Api::FindCoordinator => {
            let reply = tagged!(
                v,
                FindCoordinatorResponse { error_code: 15, node_id: BrokerId(2), host: text("h"), port: 9 }
            );
            r.end(reply, [(Error, 15), (Id, 2), (Port, 9)]);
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
            r.end(reply, [(Error, 27), (Epoch, 7), (Low, r.since(9, 1))]);
        }
        Api::SyncGroup => {
            let reply = tagged!(v, SyncGroupResponse { error_code: 27, protocol_name[5..]: Some(text("range")), assignment: blob(r) });
            r.end(reply, [(Error, 27)]);
        }
        Api::Heartbeat => r.end(tagged!(v, HeartbeatResponse { error_code: 27 }), [(Error, 27)]),
        Api::LeaveGroup => {
            let member =
                tagged!(v, leave_group_response::MemberResponse { member_id: text("m"), error_code: 25 });
            r.end(
                tagged!(v, LeaveGroupResponse { error_code: 16, members[3..]: vec![member] }),
                [(Error, 16)],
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
            r.end(reply, [(Error, 110), (Epoch, 7), (High, 5_000)]);
        }
        Api::OffsetCommit => {
            let topics = TOPICS.map(|t| {
                let partitions = r.topic(t, false, |r, index| {
                    r.expect(Part::Partition, [(Partition, index.into()), (Error, 22)]);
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
                        [(Partition, index.into()), (Offset, OFFSET), (Epoch, r.since(5, 3)), (Error, 88)],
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
            r.end(tagged!(v, OffsetFetchResponse { topics: topics.into(), error_code: 16 }), [(Error, 16)]);
        }
        _ => fill_admin_reply(r, api, v),
    }
}

fn number(r: &mut Reply, index: i32) -> i32 {
    r.expect(Part::Partition, [(Partition, index.into())]);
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
            r.end(tagged!(v, ListGroupsResponse { error_code: 14, groups: vec![group] }), [(Error, 14)]);
        }
        Api::DescribeGroups => {
            let group = tagged!(
                v,
                describe_groups_response::DescribedGroup {
                    error_code: 16,
                    group_state: named(r, Part::State, "Stable"),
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
            r.end(tagged!(v, DescribeGroupsResponse { groups: vec![group] }), [(Error, 16)]);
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
            r.end(tagged!(v, ConsumerGroupDescribeResponse { groups: vec![group] }), [(Error, 69)]);
        }
        Api::CreateTopics => {
            let config = tagged!(
                v,
                create_topics_response::CreatableTopicConfigs { name: text("k"), value: Some(text("v")) }
            );
            let topic = tagged!(v, create_topics_response::CreatableTopicResult { error_code: 36, error_message: why, configs[5..]: Some(vec![config]) });
            r.end(tagged!(v, CreateTopicsResponse { topics: vec![topic] }), [(Error, 36)]);
        }
        Api::CreatePartitions => {
            let topic = tagged!(
                v,
                create_partitions_response::CreatePartitionsTopicResult {
                    error_code: 37,
                    error_message: why
                }
            );
            r.end(tagged!(v, CreatePartitionsResponse { results: vec![topic] }), [(Error, 37)]);
        }
        Api::DeleteTopics => {
            let topic = tagged!(v, delete_topics_response::DeletableTopicResult { error_code: 3, error_message[5..]: why });
            r.end(tagged!(v, DeleteTopicsResponse { responses: vec![topic] }), [(Error, 3)]);
        }
        _ => panic!("no reply of {api:?} is checked"),
    }
}

#[test]
fn subscriptions_and_assignments_agree_both_ways() {
    fn owned<'a>() -> impl Iterator<Item = (&'a str, i32)> {
        partitions().map(|(topic, partition)| (topic.name, partition))
    }
    let flatten = |listed: Partitions<'_>| {
        let all = listed.topics().flat_map(|(name, numbers)| numbers.map(move |number| (name, number)));
        all.collect::<Vec<_>>() == owned().collect::<Vec<_>>()
    };
    let ours = Subscription::encode(TOPICS.iter().map(|topic| topic.name), owned(), 7);
    let mut theirs = ConsumerProtocolSubscription::decode(&mut Bytes::from(ours).split_off(2), 2).unwrap();
    assert_eq!((theirs.topics.len(), theirs.generation_id), (3, 7));
    for v in 0..=3 {
        theirs.user_data = Some(Bytes::from_static(&[9, 9, 0, 0, 0, 6]));
        let mut bytes = Vec::from(i16::to_be_bytes(v));
        theirs.encode(&mut bytes, v).unwrap();
        let decoded = Subscription::decode(&bytes).unwrap();
        assert!(decoded.topics().eq(TOPICS.map(|topic| topic.name)) && flatten(decoded.owned) == (v >= 1));
        assert_eq!(decoded.generation, if v >= 2 { 7 } else { 6 });
        assert!((0..bytes.len() - 2).all(|len| Subscription::decode(&bytes[..len]).is_none()));
    }

    let theirs =
        ConsumerProtocolAssignment::decode(&mut Bytes::from(encode_assignment(owned())).split_off(2), 0)
            .unwrap();
    let mut bytes = Vec::from(3_i16.to_be_bytes());
    theirs.encode(&mut bytes, 3).unwrap();
    assert!(flatten(decode_assignment(&bytes).unwrap()));
}
