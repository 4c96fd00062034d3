//! What pollka writes, the other crate reads.

use std::vec;

use kafka_protocol::messages::*;

use super::{BLOB, partitions};
use crate::varint::Sink;
use crate::wire::Api;
use crate::wire::requests::{self, Assignments, Member, Query, SyncProgress};
use crate::wire::tests::requests::Check;
use crate::wire::tests::{OFFSET, TOPICS, Topic, text};

const MEMBER: Member<'_> = Member { group: "group", id: "member", instance: Some("instance"), generation: 7 };

struct ThreeBlobs;

impl Assignments for ThreeBlobs {
    fn member_count(&self) -> usize {
        3
    }

    fn member_id(&self, _: usize) -> &str {
        "m"
    }

    fn encode(&self, _: usize, output: &mut dyn Sink) {
        BLOB.chunks(7).for_each(|chunk| output.put(chunk));
    }
}

fn group() -> GroupId {
    GroupId(text("group"))
}

pub fn check_request(check: Check, api: Api, v: u8) {
    let (member, instance) = (text("member"), Some(text("instance")));
    match api {
        Api::ShareGroupHeartbeat | Api::ShareFetch | Api::ShareAcknowledge => {
            super::share::check_request(check, api, v)
        }
        #[cfg(feature = "transactions")]
        Api::AddPartitionsToTxn | Api::AddOffsetsToTxn | Api::TxnOffsetCommit | Api::EndTxn => {
            super::transactions::check_request(check, api, v)
        }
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
                requests::join_group(w, MEMBER, [100, 200], ["a", "b"].into_iter(), |output| {
                    output.put(&BLOB)
                })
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
                assignments: vec![given; 3],
            });
            for piece_bytes in [1, 150, 200, 1000] {
                check.writes(expected.clone(), |w, _| {
                    requests::sync_group(w, MEMBER, "range", Some(&ThreeBlobs));
                    let mut progress = SyncProgress::default();
                    while w.finish_piece().unwrap().owed_bytes > 0 {
                        requests::sync_group_piece(w, &ThreeBlobs, &mut progress, piece_bytes);
                    }
                });
            }
            let follower = expected.with_assignments(vec![]);
            check.writes(follower, |w, _| requests::sync_group(w, MEMBER, "range", None));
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
                        subscribed_topic_regex: (is_full && v >= 1).then(|| text("a.*")),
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
                    requests::consumer_group_heartbeat(
                        w,
                        MEMBER,
                        (is_full && v >= 1).then_some("a.*"),
                        subscription,
                        is_full.then(partitions),
                    )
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
            let expected = message!(v, CreateTopicsRequest { topics: vec![topic; 2], timeout_ms: 9 });
            let configs = &[("k".into(), "v".into())];
            let creation =
                |_| requests::Creation { name: "a", partitions: 3, replicas: 2, configs, assignment: &[] };
            check.writes(expected, |w, _| requests::create_topics(w, (0..2).map(creation), 9, false));
        }
        Api::CreatePartitions => {
            let topic = message!(
                v,
                create_partitions_request::CreatePartitionsTopic { name: name, count: 4, assignments: None }
            );
            let expected = message!(v, CreatePartitionsRequest { topics: vec![topic; 2], timeout_ms: 9 });
            check.writes(expected, |w, _| {
                requests::create_partitions(w, [("a", 4, &[][..]); 2].into_iter(), 9, false)
            });
        }
        Api::DeleteTopics => {
            check.writes(
                message!(v, DeleteTopicsRequest { topic_names: vec![name; 2], timeout_ms: 9 }),
                |w, _| requests::delete_topics(w, ["a"; 2].into_iter(), 9),
            );
        }
        _ => panic!("no request of {api:?} is checked"),
    }
}
