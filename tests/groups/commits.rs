//! What is committed, and when.

use pollka::{Admin, Consumer, ErrorKind, Offset, RebalanceKind};

use crate::member::Member;
use crate::setup::*;
use crate::support::{Cluster, Group};

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_commit_before_a_revoke_reaches_the_next_owner_and_a_returned_partition_starts_afresh() {
    each(EVERY_STYLE, |style| {
        let topic = Cluster::main().topic_with("handover", 2, 1, &[]);
        let group = Group::of(&topic);
        let mut first = Member { commits_on_revoke: true, ..Member::join(&group, &[style, MANUAL]) };
        fill(&topic, 2, 3);
        first.read_until(6);
        assert_eq!(first.events, [(RebalanceKind::Assigned, vec![0, 1])]);
        assert_eq!(group.committed(0), -1);

        let mut second = Member::join(&group, &[style, MANUAL]);
        first.share_with(&mut second, 1);
        let moved = *second.owned().first().unwrap();
        let revoked = if style == EAGER { vec![0, 1] } else { vec![moved] };
        assert_eq!(first.events[1], (RebalanceKind::Revoked, revoked));
        let late = first.consumer.request_commit_of(topic.name(), moved, 1);
        assert_eq!(late.unwrap_err().kind(), ErrorKind::NotAssigned);
        fill(&topic, 2, 2);
        until("both read", || first.poll().read.len() + second.poll().read.len() >= 10);
        assert_eq!(second.read, [(moved, 3), (moved, 4)]);

        second.consumer.commit(TIMEOUT_MS).unwrap();
        second.close();
        first.read.clear();
        fill(&topic, 2, 1);
        first.read_until(2);
        first.read.sort_unstable();
        assert_eq!(first.read, [(0, 5), (1, 5)]);
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_consumer_that_assigns_by_hand_resumes_from_its_commit() {
    each(["main", "old"], |cluster| {
        let topic = Cluster::named(cluster).topic_with("by-hand", 1, 1, &[]);
        let group = Group::of(&topic);
        fill(&topic, 1, 5);
        let start = |expected: i64| {
            let mut consumer = Consumer::new(config(&group, &[MANUAL])).unwrap();
            consumer.assign(topic.name(), 0, Offset::Committed).unwrap();
            let batch = consumer.poll(TIMEOUT_MS).unwrap().unwrap();
            assert_eq!(batch.iter().next().unwrap().offset, expected);
            consumer
        };
        let mut consumer = start(0);
        consumer.request_commit_of(topic.name(), 0, 3).unwrap();
        consumer.wait_for_commits(TIMEOUT_MS).unwrap();
        consumer.close(TIMEOUT_MS).unwrap();
        assert_eq!(group.committed(0), 3);
        assert_eq!(start(3).committed(topic.name(), 0), Some(3));
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn automatic_commits_stop_at_a_batch_that_is_still_held() {
    each(BOTH_PROTOCOLS, |style| {
        let topic = Cluster::main().topic_with("held", 1, 1, &[]);
        let group = Group::of(&topic);
        let mut consumer = Member::join(&group, &[style]).consumer;
        let [first, held, last] = [(); 3].map(|()| {
            fill(&topic, 1, 1);
            let batch = consumer.poll(TIMEOUT_MS).unwrap().unwrap();
            assert_eq!(batch.iter().count(), 1);
            batch
        });
        drop((first, last));
        until("the first is committed", || consumer.poll(100).unwrap().is_none() && group.committed(0) > 0);
        assert!(consumer.poll(500).unwrap().is_none());
        assert_eq!(group.committed(0), 1);
        drop(held);
        until("all are committed", || consumer.poll(100).unwrap().is_none() && group.committed(0) == 3);
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn commit_metadata_is_stored_for_its_partition_even_if_the_offset_has_not_moved() {
    each(["main", "old"], |cluster| {
        let topic = Cluster::named(cluster).topic_with("metadata", 2, 1, &[]);
        let group = Group::of(&topic);
        let mut consumer = Consumer::new(config(&group, &[MANUAL])).unwrap();
        let mut admin = Admin::new(config(&group, &[])).unwrap();
        (0..2).for_each(|partition| consumer.assign(topic.name(), partition, Offset::At(0)).unwrap());
        for text in ["первый", &"x".repeat(4_096)] {
            consumer.set_commit_metadata(topic.name(), 0, text).unwrap();
            consumer.commit(TIMEOUT_MS).unwrap();
            let stored = admin.group_offsets(&group.id, TIMEOUT_MS).unwrap();
            assert_eq!(stored.iter().map(|offset| &offset.metadata).collect::<Vec<_>>(), [text, ""]);
        }
        let too_long = consumer.set_commit_metadata(topic.name(), 0, &"x".repeat(40_000));
        assert_eq!(too_long.unwrap_err().kind(), ErrorKind::InvalidArgument);

        let mut offsets = admin.group_offsets(&group.id, TIMEOUT_MS).unwrap();
        offsets[1].metadata = "by hand".into();
        admin.set_group_offsets(&group.id, &offsets, TIMEOUT_MS).unwrap();
        assert_eq!(admin.group_offsets(&group.id, TIMEOUT_MS).unwrap(), offsets);
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn partitions_that_commit_all_the_time_do_not_keep_the_others_from_it() {
    let topic = Cluster::main().topic_with("turns", 8, 1, &[]);
    let (name, group) = (topic.name(), Group::of(&topic));
    // A request then has room for the metadata of one partition.
    let mut consumer = Consumer::new(config(&group, &[MANUAL]).max_partitions(8)).unwrap();
    for partition in 0..8 {
        consumer.assign(name, partition, Offset::At(0)).unwrap();
        consumer.set_commit_metadata(name, partition, &"x".repeat(255)).unwrap();
        consumer.request_commit_of(name, partition, 1).unwrap();
    }
    let mut offset = 0;
    until("the last partition is committed", || {
        offset += 1;
        consumer.request_commit_of(name, 0, offset).unwrap();
        consumer.poll_io(0).unwrap();
        consumer.committed(name, 7).is_some()
    });
    assert_eq!(group.committed(7), 1);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_commit_is_sent_even_if_the_offset_has_not_moved() {
    let topic = Cluster::main().topic_with("unmoved", 1, 1, &[]);
    let group = Group::of(&topic);
    let mut consumer = Consumer::new(config(&group, &[MANUAL])).unwrap();
    consumer.assign(topic.name(), 0, Offset::At(5)).unwrap();
    consumer.pause(topic.name(), 0).unwrap();
    for _ in 0..2 {
        consumer.commit(TIMEOUT_MS).unwrap();
        assert_eq!(group.committed(0), 5);
        commit_from_elsewhere(&group, 1);
    }
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn an_idle_consumer_renews_its_automatic_commit() {
    let topic = Cluster::main().topic_with("renewed", 1, 1, &[]);
    let group = Group::of(&topic);
    fill(&topic, 1, 5);
    let mut consumer = Consumer::new(config(&group, &[])).unwrap();
    consumer.assign(topic.name(), 0, Offset::Committed).unwrap();
    for _ in 0..2 {
        until("the commit", || consumer.poll(100).unwrap().is_none() && group.committed(0) == 5);
        commit_from_elsewhere(&group, 1);
    }
}

fn commit_from_elsewhere(group: &Group<'_>, offset: i64) {
    let mut other = Consumer::new(config(group, &[MANUAL])).unwrap();
    other.assign(group.topic.name(), 0, Offset::At(offset)).unwrap();
    other.commit(TIMEOUT_MS).unwrap();
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_member_that_commits_at_every_poll_still_hands_partitions_over() {
    each(EVERY_STYLE, |style| {
        let topic = Cluster::main().topic_with("eager-commits", 2, 1, &[]);
        let group = Group::of(&topic);
        let mut first = Member::join(&group, &[style, MANUAL]);
        fill(&topic, 2, 1);
        first.read_until(2);
        let mut second = Member::join(&group, &[style, MANUAL]);
        until("the partitions are shared", || {
            first.consumer.request_commit().unwrap();
            assert!(first.consumer.poll(0).unwrap().is_none());
            second.poll().owned().len() == 1
        });
        assert_eq!(first.consumer.take_commit_error(), None);
    });
}
