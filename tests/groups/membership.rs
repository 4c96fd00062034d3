//! Who is in a group, and what they are given.

use std::time::Instant;

use pollka::{ErrorKind, Event, GroupError, RebalanceKind};

use crate::member::Member;
use crate::setup::*;
use crate::support::{Cluster, Group, Properties};

/// The shortest that a broker allows by default.
const SHORT_SESSION: Properties = &[("session.timeout.ms", "6000")];

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_static_member_restarts_without_moving_a_partition() {
    each(EVERY_STYLE, |style| {
        let topic = Cluster::main().topic_with("static", 2, 1, &[]);
        let group = Group::of(&topic);
        let join = |name| Member::join(&group, &[style, &[("group.instance.id", name)]]);
        let (mut first, mut second) = (join("first"), join("second"));
        first.share_with(&mut second, 1);
        let owned = first.owned();
        second.events.clear();
        first.close();
        let mut first = join("first");
        first.share_with(&mut second, 1);
        fill(&topic, 2, 1);
        until("both read", || [first.poll().read.len(), second.poll().read.len()] == [1, 1]);
        assert_eq!((first.owned(), second.events), (owned, vec![]));
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_topic_that_is_created_later_and_then_grows_is_read_whole() {
    each(EVERY_STYLE, |style| {
        let topic = Cluster::main().absent_topic("later");
        let quick = [("metadata.max.age.ms", "500"), ("topic.metadata.propagation.max.ms", "500")];
        let mut member = Member::join(&Group::of(&topic), &[style, &quick]);
        let error = member.consumer.poll(TIMEOUT_MS).unwrap_err();
        assert!(error.to_string().contains(topic.name()), "{error}");
        topic.create(1, 1, &[]);
        fill(&topic, 1, 1);
        member.read_until(1);
        topic.grow(3);
        fill(&topic, 3, 1);
        member.read_until(4);
        member.read.sort_unstable();
        assert_eq!(member.read, [(0, 0), (0, 1), (1, 0), (2, 0)]);
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_member_with_nothing_to_read_is_told_why() {
    each(EVERY_STYLE, |style| {
        let topic = Cluster::main().topic_with("crowded", 1, 1, &[]);
        let group = Group::of(&topic);
        let mut members = [Member::join(&group, &[style]), Member::join(&group, &[style])];
        let crowded = ErrorKind::Group(GroupError::NoPartitionsLeft { partitions: 1 });
        let mut is_told = [false; 2];
        until("the one without the partition is told", || {
            for (member, is_told) in members.iter_mut().zip(&mut is_told) {
                while let Some(event) = member.poll().consumer.next_event() {
                    *is_told |= matches!(event, Event::Error(error) if error.kind() == crowded);
                }
            }
            let owns = members.each_ref().map(|member| !member.owned().is_empty());
            owns[0] != owns[1] && is_told[usize::from(owns[0])]
        });
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_member_that_waits_for_a_handover_is_not_told_that_the_group_is_too_large() {
    // What the first holds of another topic says nothing about this one.
    each([(COOPERATIVE, 1), (COOPERATIVE, 2), (KIP_848, 1)], |(style, topic_count)| {
        let topic = Cluster::main().topic_with("waiting", 2, 1, &[]);
        let other = Cluster::main().topic_with("aside", 1, 1, &[]);
        let group = Group::of(&topic);
        let mut first = Member::join(&group, &[style]);
        first.consumer.subscribe(&[topic.name(), other.name()][..topic_count]).unwrap();
        until("the first has everything", || first.poll().consumer.assignment().count() == 1 + topic_count);
        let mut second = Member::join(&group, &[style]);
        // The first hears of the revoke and does not act on it, for more than three heartbeats of either protocol.
        let start = Instant::now();
        until("the handover has been slow", || {
            first.consumer.poll_io(10).unwrap();
            second.poll().consumer.member_id().is_some() && start.elapsed().as_secs() > 16
        });
        first.consumer.subscribe(&[topic.name()]).unwrap();
        first.share_with(&mut second, 1);
        while let Some(event) = second.consumer.next_event() {
            assert!(!matches!(event, Event::Error(_)), "{event:?}");
        }
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_member_that_only_does_io_behind_a_long_fetch_outlasts_its_session() {
    each(BOTH_PROTOCOLS, |style| {
        // With one broker, the coordinator is also the one that holds the fetch.
        let topic = Cluster::auto().topic("busy", 1);
        let group = Group::of(&topic);
        fill(&topic, 1, 1);
        let mut member =
            Member::join(&group, &[style, MANUAL, SHORT_SESSION, &[("fetch.wait.max.ms", "20000")]]);
        member.read_until(1);
        let (id, start) = (member.consumer.member_id().unwrap().to_owned(), Instant::now());
        while start.elapsed().as_secs() < 13 {
            member.consumer.poll_io(500).unwrap();
        }
        member.consumer.commit(TIMEOUT_MS).unwrap();
        assert_eq!(member.poll().events, [(RebalanceKind::Assigned, vec![0])]);
        assert_eq!((member.consumer.member_id(), group.committed(0)), (Some(&*id), 1));
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_member_that_stops_polling_is_told_of_its_loss_and_cannot_commit_over_the_new_owner() {
    each(BOTH_PROTOCOLS, |style| {
        let topic = Cluster::main().topic_with("stalled", 1, 1, &[]);
        let group = Group::of(&topic);
        let join = || Member::join(&group, &[style, MANUAL, SHORT_SESSION]);
        fill(&topic, 1, 2);
        let mut stalled = join();
        stalled.read_until(2);
        fill(&topic, 1, 3);
        let mut heir = join();
        heir.read_until(5);
        heir.consumer.commit(TIMEOUT_MS).unwrap();

        let error = stalled.consumer.commit(TIMEOUT_MS).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Group(GroupError::PartitionsLost));
        assert_eq!(stalled.poll().events[1], (RebalanceKind::Lost, vec![0]));
        assert_eq!((stalled.read.len(), group.committed(0)), (2, 5));
    });
}
