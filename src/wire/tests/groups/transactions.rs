//! The messages of transactions.

use kafka_protocol::messages::*;

use super::partitions;
use crate::wire::Api;
use crate::wire::fields::{self, ERROR, PARTITION};
use crate::wire::requests::{self, Member, Query, Transactor};
use crate::wire::schema::Part;
use crate::wire::tests::reply::Reply;
use crate::wire::tests::requests::Check;
use crate::wire::tests::{OFFSET, TOPICS, text, unknown_tags};

const TRANSACTOR: Transactor<'_> = Transactor { id: "id", producer_id: OFFSET, epoch: 7 };

pub fn check_request(check: Check, api: Api, v: u8) {
    let (id, producer_id, group) = (TransactionalId(text("id")), ProducerId(OFFSET), GroupId(text("group")));
    match api {
        Api::AddPartitionsToTxn => {
            let topics = TOPICS.map(|t| {
                message!(
                    v,
                    add_partitions_to_txn_request::AddPartitionsToTxnTopic {
                        name: t.name(),
                        partitions: t.partitions.into()
                    }
                )
            });
            let expected = message!(
                v,
                AddPartitionsToTxnRequest {
                    v3_and_below_transactional_id: id,
                    v3_and_below_producer_id: producer_id,
                    v3_and_below_producer_epoch: 7,
                    v3_and_below_topics: topics.into(),
                }
            );
            check.writes(expected, |w, _| requests::add_partitions_to_txn(w, TRANSACTOR, partitions()));
        }
        Api::AddOffsetsToTxn => {
            let expected = message!(
                v,
                AddOffsetsToTxnRequest {
                    transactional_id: id,
                    producer_id: producer_id,
                    producer_epoch: 7,
                    group_id: group
                }
            );
            check.writes(expected, |w, _| requests::add_offsets_to_txn(w, TRANSACTOR, "group"));
        }
        Api::EndTxn => {
            let expected = message!(
                v,
                EndTxnRequest {
                    transactional_id: id,
                    producer_id: producer_id,
                    producer_epoch: 7,
                    committed: true
                }
            );
            check.writes(expected, |w, _| requests::end_txn(w, TRANSACTOR, true));
        }
        _ => {
            let partition = |index| {
                message!(
                    v,
                    txn_offset_commit_request::TxnOffsetCommitRequestPartition {
                        partition_index: index,
                        committed_offset: OFFSET,
                        committed_leader_epoch: 9,
                        committed_metadata: Some(text("note")),
                    }
                )
            };
            let topics = TOPICS.map(|t| {
                message!(
                    v,
                    txn_offset_commit_request::TxnOffsetCommitRequestTopic {
                        name: t.name(),
                        partitions: t.each(partition)
                    }
                )
            });
            let expected = message!(
                v,
                TxnOffsetCommitRequest {
                    transactional_id: id,
                    group_id: group,
                    producer_id: producer_id,
                    producer_epoch: 7,
                    generation_id_or_member_epoch: 3,
                    member_id: text("member"),
                    group_instance_id: Some(text("instance")),
                    topics: topics.into(),
                }
            );
            let member = Member { group: "group", id: "member", instance: Some("instance"), generation: 3 };
            let offsets = partitions().map(|(topic, partition)| {
                (topic, (Query { partition, leader_epoch: 9, value: OFFSET }, "note"))
            });
            check.writes(expected, |w, _| requests::txn_offset_commit(w, TRANSACTOR, member, offsets));
        }
    }
}

pub fn fill_reply(r: &mut Reply, api: Api, v: u8) {
    let expect = |r: &mut Reply, index: i32| {
        _ = r.expect(Part::Partition, [(PARTITION.slot, index.into()), (ERROR.slot, 51)])
    };
    match api {
        Api::AddPartitionsToTxn => {
            use add_partitions_to_txn_response::*;
            let topics = TOPICS.map(|t| {
                let results = r.topic(t, false, |r, index| {
                    expect(r, index);
                    tagged!(
                        v,
                        AddPartitionsToTxnPartitionResult {
                            partition_index: index,
                            partition_error_code: 51
                        }
                    )
                });
                tagged!(v, AddPartitionsToTxnTopicResult { name: t.name(), results_by_partition: results })
            });
            r.end(
                tagged!(v, AddPartitionsToTxnResponse { results_by_topic_v3_and_below: topics.into() }),
                [],
            );
        }
        Api::AddOffsetsToTxn => {
            r.end(tagged!(v, AddOffsetsToTxnResponse { error_code: 51 }), [(ERROR.slot, 51)])
        }
        Api::EndTxn => {
            let reply = tagged!(v, EndTxnResponse { error_code: 90, producer_id[5..]: ProducerId(OFFSET), producer_epoch[5..]: 8 });
            let next = [
                (fields::end_txn::PRODUCER_ID.slot, r.since(5, OFFSET)),
                (fields::end_txn::PRODUCER_EPOCH.slot, r.since(5, 8)),
            ];
            r.end(reply, next.into_iter().chain([(ERROR.slot, 90)]));
        }
        _ => {
            use txn_offset_commit_response::*;
            let topics = TOPICS.map(|t| {
                let results = r.topic(t, false, |r, index| {
                    expect(r, index);
                    tagged!(v, TxnOffsetCommitResponsePartition { partition_index: index, error_code: 51 })
                });
                tagged!(v, TxnOffsetCommitResponseTopic { name: t.name(), partitions: results })
            });
            r.end(tagged!(v, TxnOffsetCommitResponse { topics: topics.into() }), []);
        }
    }
}

#[test]
fn the_finalized_features_are_read_and_the_supported_ones_are_not() {
    use api_versions_response::{FinalizedFeatureKey, SupportedFeatureKey};
    let mut reply = Reply::new(Api::ApiVersions, 3);
    reply.expect(Part::Head, []);
    let finalized = [("group.version", 1), ("transaction.version", 2)].map(|(name, level)| {
        reply.expect(Part::Feature, [(fields::features::LEVEL.slot, level.into())]).text = Some(name.into());
        tagged!(3, FinalizedFeatureKey { name: text(name), max_version_level: level, min_version_level: 0 })
    });
    let supported = [tagged!(3, SupportedFeatureKey { name: text("transaction.version"), max_version: 3 })];
    reply.end(
        tagged!(
            3,
            ApiVersionsResponse {
                supported_features: supported.into(),
                finalized_features: finalized.into()
            }
        ),
        [],
    );
    for size in [1, 7, 1000] {
        assert_eq!(reply.parse(reply.bytes.len(), &[size]), Ok(()));
    }
}
