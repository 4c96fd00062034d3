//! Answers from the coordinator that have broken other clients.

use pollka::mock::{Api, Fault};
use pollka::{Admin, Consumer, ErrorCode, ErrorKind, RebalanceKind};

use crate::member::Member;
use crate::mock::Mock;
use crate::setup::*;
use crate::support::Group;

#[test]
fn a_commit_refused_for_its_generation_is_retried_and_the_assignment_kept() {
    each([ErrorCode::ILLEGAL_GENERATION, ErrorCode::REBALANCE_IN_PROGRESS], |code| {
        let mock = Mock::new(1);
        let group = Group::of(&mock.topic);
        fill(&mock.topic, 1, 3);
        let mut member = Member::join(&group, &[COOPERATIVE, MANUAL]);
        member.read_until(3);
        mock.server.with(|cluster| cluster.inject(Api::OffsetCommit, Fault::Refuse(code)));
        member.consumer.commit(TIMEOUT_MS).unwrap();
        assert_eq!(mock.server.with(|cluster| cluster.requests(Api::OffsetCommit)), 2);
        assert_eq!(committed(&mock, &group), Some(3));
        assert_eq!(member.poll().events, [(RebalanceKind::Assigned, vec![0])]);
    });
}

#[test]
fn a_broker_without_groups_is_an_error_and_not_silence() {
    each(BOTH_PROTOCOLS, |style| {
        let mock = Mock::new(1);
        mock.server.with(|cluster| cluster.limit_version(Api::FindCoordinator, -1));
        let (group, lack) = (Group::of(&mock.topic), ErrorKind::UnsupportedApi("FindCoordinator"));
        let mut consumer = Consumer::new(config(&group, &[style])).unwrap();
        consumer.subscribe(&[mock.topic.name()]).unwrap();
        assert_eq!(consumer.poll(TIMEOUT_MS).unwrap_err().kind(), lack);
        let error =
            Admin::new(config(&group, &[])).unwrap().group_offsets(&group.id, TIMEOUT_MS).unwrap_err();
        assert_eq!((error.kind(), error.timed_out()), (lack, false));
    });
}

#[test]
fn syncs_that_are_overtaken_leave_no_partition_with_two_owners() {
    let mock = Mock::new(4);
    let group = Group::of(&mock.topic);
    let mut first = Member::join(&group, &[COOPERATIVE]);
    until("the first has everything", || first.poll().owned().len() == 4);
    let overtaken = Fault::FailAfterwards(ErrorCode::REBALANCE_IN_PROGRESS);
    mock.server.with(|cluster| (0..3).for_each(|_| cluster.inject(Api::SyncGroup, overtaken)));
    let mut second = Member::join(&group, &[COOPERATIVE]);
    until("they have two each", || {
        let owned = [first.poll().owned(), second.poll().owned()];
        assert!(owned[0].is_disjoint(&owned[1]), "{owned:?}");
        owned.iter().all(|owned| owned.len() == 2)
    });
    assert!(!first.has_seen(RebalanceKind::Lost));
}

#[test]
fn a_failed_offset_fetch_is_asked_again_and_never_taken_for_no_offset() {
    let faults = [
        Fault::Refuse(ErrorCode::NOT_COORDINATOR),
        Fault::Refuse(ErrorCode::COORDINATOR_NOT_AVAILABLE),
        Fault::Refuse(ErrorCode::REQUEST_TIMED_OUT),
        Fault::DropReply,
    ];
    each(
        faults.into_iter().flat_map(|fault| BOTH_PROTOCOLS.map(|style| (fault, style))),
        |(fault, style)| {
            let mock = Mock::new(1);
            let group = Group::of(&mock.topic);
            fill(&mock.topic, 1, 2);
            let mut earlier = Member::join(&group, &[style]);
            earlier.read_until(2);
            earlier.close();
            fill(&mock.topic, 1, 2);
            let before = mock.server.with(|cluster| {
                (0..2).for_each(|_| cluster.inject(Api::OffsetFetch, fault));
                cluster.requests(Api::OffsetFetch)
            });
            let mut member = Member::join(&group, &[style, &[("auto.offset.reset", "latest")]]);
            member.read_until(2);
            assert_eq!(member.read, [(0, 2), (0, 3)]);
            assert_eq!(mock.server.with(|cluster| cluster.requests(Api::OffsetFetch)), before + 3);
        },
    );
}

#[test]
fn a_commit_follows_a_coordinator_that_has_moved() {
    each(BOTH_PROTOCOLS, |style| {
        let mock = Mock::new(1);
        let group = Group::of(&mock.topic);
        fill(&mock.topic, 1, 2);
        let mut member = Member::join(&group, &[style, MANUAL]);
        member.read_until(2);
        mock.server.with(|cluster| cluster.group(&group.id).move_coordinator());
        member.consumer.commit(TIMEOUT_MS).unwrap();
        assert_eq!(committed(&mock, &group), Some(2));
        assert!(!member.poll().has_seen(RebalanceKind::Lost));
    });
}

#[test]
fn closing_with_a_heartbeat_unanswered_still_commits_and_then_leaves() {
    let mock = Mock::new(1);
    let group = Group::of(&mock.topic);
    fill(&mock.topic, 1, 2);
    let settings = [("auto.commit.interval.ms", "600000"), ("socket.timeout.ms", "3000")];
    let mut member = Member::join(&group, &[KIP_848, &settings]);
    member.read_until(2);
    let before = mock.server.with(|cluster| {
        cluster.inject(Api::ConsumerGroupHeartbeat, Fault::Hang);
        cluster.requests(Api::ConsumerGroupHeartbeat)
    });
    until("a heartbeat is in flight", || {
        member.poll();
        mock.server.with(|cluster| cluster.requests(Api::ConsumerGroupHeartbeat)) > before
    });
    member.close();
    assert_eq!(committed(&mock, &group), Some(2));
    assert_eq!(mock.server.with(|cluster| cluster.group(&group.id).members().count()), 0);
}

fn committed(mock: &Mock, group: &Group<'_>) -> Option<i64> {
    mock.server.with(|cluster| cluster.group(&group.id).committed(mock.topic.name(), 0))
}
