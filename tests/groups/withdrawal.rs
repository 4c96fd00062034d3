//! A member that cannot do its part leaves, says why, and lets the others go on.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use pollka::mock::{Api, Fault};
use pollka::{ErrorCode, ErrorKind, GroupError};

use crate::member::Member;
use crate::mock::Mock;
use crate::setup::*;
use crate::support::members::{self, Java, SharedView};
use crate::support::{Cluster, Crowd, Group, Properties};

const SMALL: Properties = &[("memory.budget.bytes", "131072")];
/// The shortest that a broker allows by default.
const SHORT_SESSION: Properties = &[("session.timeout.ms", "6000")];
/// Longer than any wait of a test, so that the coordinator cannot be what removes a member.
const LONG_SESSION: Properties = &[("session.timeout.ms", "600000")];

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_leader_whose_budget_cannot_hold_the_group_hands_over_and_comes_back_to_follow() {
    let java = Java::start(Cluster::main());
    let is_static: Properties = &[("group.instance.id", "static")];
    each(
        [(LONG_SESSION, &[][..]), (LONG_SESSION, is_static), (SHORT_SESSION, &[])],
        |(session, identity)| {
            let topic = Cluster::main().topic_with("outgrown", 2, 1, &[]);
            let group = Group::of(&topic);
            let mut leader = Member::join(&group, &[SMALL, session, identity]);
            until("the first member leads", || leader.poll().owned().len() == 2);
            let absent: Vec<String> = (0..300).map(|index| format!("absent-{index}")).collect();
            let names: Vec<&str> = absent.iter().map(String::as_str).chain([topic.name()]).collect();
            let other = java.join_on(&group, &names, &[]);
            let error = leader.next_error();
            assert_eq!(error.kind(), ErrorKind::Group(GroupError::TooLarge));
            if session == SHORT_SESSION {
                return until("they share", || leader.poll().owned().len() == 1 && owned(&other) == 1);
            }
            until("the other has everything", || leader.poll().owned().is_empty() && owned(&other) == 2);
            assert!(error.to_string().contains("left the group"), "{error}");
            assert!(error.to_string().contains("leading it needs"), "{error}");
            assert_eq!(leader.consumer.obstacle().map(|obstacle| obstacle.kind()), Some(error.kind()));
            leader.close();
        },
    );
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_member_whose_topic_outgrows_its_table_leaves_and_stays_away() {
    each(EVERY_STYLE, |style| {
        let topic = Cluster::auto().topic("outgrown", 2);
        let group = Group::of(&topic);
        let mut small =
            Member::join(&group, &[style, SMALL, SHORT_SESSION, &[("metadata.max.age.ms", "500")]]);
        let mut other = Member::join(&group, &[style, &[("metadata.max.age.ms", "500")]]);
        small.share_with(&mut other, 1);
        topic.grow(130);
        let mut errors = Vec::new();
        let mut poll_small = || errors.extend(small.consumer.poll(10).err().map(|error| error.to_string()));
        until("the other has everything", || {
            poll_small();
            other.poll().owned().len() == 130
        });
        other.events.clear();
        let start = Instant::now();
        while start.elapsed() < Duration::from_secs(10) {
            poll_small();
            assert_eq!(other.poll().events, []);
        }
        assert!(errors.iter().any(|error| error.contains("raise memory.max.partitions")), "{errors:?}");
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_member_that_is_given_more_than_it_can_hold_leaves() {
    let java = Java::start(Cluster::auto());
    each(EVERY_STYLE, |style| {
        let topic = Cluster::auto().topic("too-many", 12);
        let group = Group::of(&topic);
        let (name, value) = style[0];
        let value = if style == KIP_848 { value } else { members::java_assignor(value) };
        let other = java.join(&group, &[(name, value), ("allow.auto.create.topics", "false")]);
        until("the other has everything", || owned(&other) == 12);
        let mut small = Member::join(&group, &[style, SHORT_SESSION, &[("memory.max.partitions", "4")]]);
        let error = small.next_error();
        assert!(error.to_string().contains("left the group"), "{error}");
        assert!(error.to_string().contains("raise memory.max.partitions"), "{error}");
        assert_eq!(small.consumer.member_id(), None);
        until("the other has everything again", || owned(&other) == 12);
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn members_that_start_together_share_more_than_one_could_hold() {
    each(EVERY_STYLE, |style| {
        let topic = Cluster::auto().topic("together", 12);
        let group = Group::of(&topic);
        let mut members = [(); 3].map(|()| Member::join(&group, &[style, &[("memory.max.partitions", "4")]]));
        let mut errors = Vec::new();
        until("each has a third", || {
            errors.extend(members.iter_mut().filter_map(|member| member.consumer.poll(10).err()));
            let owned: BTreeSet<i32> = members.iter().flat_map(Member::owned).collect();
            owned.len() == 12
        });
        assert!(errors.iter().all(|error| !error.to_string().contains("left the group")), "{errors:?}");
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_member_that_cannot_read_its_assignment_leaves() {
    let topic = Cluster::auto().topic("unreadable", 1);
    let group = Group::of(&topic);
    let leader = Crowd::join(&group, 1, "range", &[topic.name()]);
    until("the other member leads", || leader.generation().is_some());
    let mut member = Member::join(&group, &[EAGER, LONG_SESSION]);
    let error = member.next_error();
    assert!(error.to_string().contains("unreadable assignment"), "{error}");
    until("it has left", || member.poll().owned().is_empty() && group.stable_members() == 1);
}

#[test]
fn a_leader_whose_assignment_is_always_refused_stops_starting_rebalances() {
    let mock = Mock::new(1);
    // Kafka answers so when the group's record is too large for its offsets topic.
    let refusal = ErrorCode::UNKNOWN_SERVER_ERROR;
    mock.server.with(|cluster| (0..100).for_each(|_| cluster.inject(Api::SyncGroup, Fault::Refuse(refusal))));
    let mut leader = Member::join(&Group::of(&mock.topic), &[LONG_SESSION]);
    until("it leaves", || {
        let error = leader.consumer.poll(10).err();
        assert!(error.is_none_or(|error| error.kind() == ErrorKind::Broker(refusal)));
        mock.server.with(|cluster| cluster.requests(Api::LeaveGroup)) == 1
    });
    assert_eq!(mock.server.with(|cluster| cluster.requests(Api::SyncGroup)), 3);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_leader_of_a_group_that_kafka_cannot_store_leaves() {
    let topic = Cluster::auto().topic("unstorable", 1);
    let group = Group::of(&topic);
    let mut leader = Member::join(&group, &[EAGER]);
    until("the first member leads", || leader.poll().owned().len() == 1);
    // Together the subscriptions pass the 1 MiB that a record of the offsets topic may have.
    let names: Vec<String> = (0..200).map(|index| format!("{index:0200}")).collect();
    let _others = Crowd::join(&group, 30, "range", &names);
    until("it leaves", || leader.next_error().to_string().contains("left the group"));
    assert_eq!(leader.consumer.member_id(), None);
}

#[test]
fn a_leader_that_may_not_describe_another_members_topic_leaves() {
    let mock = Mock::new(1);
    let group = Group::of(&mock.topic);
    let mut leader = Member::join(&group, &[EAGER, LONG_SESSION]);
    until("the first member leads", || leader.poll().owned().len() == 1);
    // The client's own requests for metadata must be over, so that the leader's gets the fault.
    assert!(leader.consumer.poll(2_000).unwrap().is_none());
    let denial = ErrorCode::TOPIC_AUTHORIZATION_FAILED;
    mock.server.with(|cluster| cluster.inject(Api::Metadata, Fault::Refuse(denial)));
    let _other = Crowd::join(&group, 1, "range", &["secret"]);
    let error = leader.next_error();
    assert_eq!((error.kind(), error.topic()), (ErrorKind::Broker(denial), Some("secret")));
    until("it leaves", || {
        leader.poll();
        mock.server.with(|cluster| cluster.requests(Api::LeaveGroup)) == 1
    });
}

fn owned(view: &SharedView) -> usize {
    view.lock().unwrap().held.len()
}
