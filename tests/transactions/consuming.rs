//! A consumer whose offsets go in transactions.

use pollka::mock::{Api, Fault};
use pollka::{Consumer, ErrorCode, GroupProtocol, OffsetReset};

use crate::rig::{Rig, TIMEOUT_MS, eventually};

#[test]
fn a_rewind_skips_nothing_in_a_partition_that_has_had_no_record() {
    let rig = Rig::new(false);
    let config = rig.config().group_id("group").auto_commit(false).offset_reset(OffsetReset::Latest);
    let mut consumer = Consumer::new(config).unwrap();
    consumer.subscribe(&["other"]).unwrap();
    eventually(|| consumer.poll(20).unwrap().is_none() && consumer.position("other", 0).is_some());
    rig.append("other", &["new"]);
    consumer.rewind().unwrap();
    assert_eq!(consumer.poll(TIMEOUT_MS).unwrap().unwrap().next_offset(), 1);
}

#[test]
fn a_fenced_member_gets_its_partitions_again_within_a_session() {
    let rig = Rig::new(false);
    rig.append("in", &["a"]);
    let config = rig.config().group_id("group").auto_commit(false).group_protocol(GroupProtocol::Consumer);
    let mut consumer = Consumer::new(config).unwrap();
    consumer.subscribe(&["in"]).unwrap();
    drop(consumer.poll(TIMEOUT_MS).unwrap().unwrap());
    consumer.group_metadata().unwrap();
    rig.0.with(|cluster| {
        cluster.inject(Api::ConsumerGroupHeartbeat, Fault::Refuse(ErrorCode::FENCED_MEMBER_EPOCH))
    });
    assert!(consumer.poll(TIMEOUT_MS).unwrap().is_some());
}
