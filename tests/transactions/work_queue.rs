//! A work queue with a `transactional.id`.

use std::thread::sleep;
use std::time::Duration;

use pollka::mock::{Api, Fault};
use pollka::{Config, ErrorCode, Job, Rejection, WorkQueue};

use crate::rig::{Rig, TIMEOUT_MS, eventually, numbers};

fn queue(rig: &Rig) -> WorkQueue {
    WorkQueue::new(config(rig, &[]), &["in"]).unwrap()
}

fn config(rig: &Rig, properties: &[(&str, &str)]) -> Config {
    let mut config = rig.config().group_id("group").transactional_id("id");
    properties.iter().for_each(|(name, value)| _ = config.set(name, value).unwrap());
    config
}

fn receive(queue: &mut WorkQueue) -> Job {
    queue.receive(TIMEOUT_MS).unwrap().unwrap()
}

fn offset(rig: &Rig) -> i64 {
    rig.0.with(|cluster| cluster.group("group").committed("in", 0)).unwrap_or(0)
}

#[test]
fn a_copy_is_committed_only_with_the_offset_that_passes_its_job() {
    for rig in Rig::each() {
        rig.append("in", &["slow", "bad", "again", "next"]);
        let mut queue = queue(&rig);
        let [mut slow, mut bad, mut again, _next] = [(); 4].map(|()| receive(&mut queue));
        queue.reject(&mut bad, Rejection::DeadLetter("out")).unwrap();
        queue.reject(&mut again, Rejection::Requeue).unwrap();
        queue.keep_alive(300).unwrap();
        assert_eq!(
            (rig.committed("out"), offset(&rig)),
            (vec![], 0),
            "a crash now would bring both jobs back"
        );
        // Only a transaction can move the offset past the copies.
        queue.acknowledge(&mut slow).unwrap();
        let copy = receive(&mut queue);
        assert_eq!((copy.record().value, copy.attempt()), (Some(&b"again"[..]), 2));
        assert_eq!((rig.committed("out"), offset(&rig)), (vec!["bad".into()], 3));
        assert_eq!(rig.0.with(|cluster| cluster.transaction("id").commits()), 1);
    }
}

#[test]
fn a_transaction_that_fails_in_any_way_leaves_one_copy() {
    let faults = [
        vec![(Api::TxnOffsetCommit, Fault::Refuse(ErrorCode::ILLEGAL_GENERATION))],
        vec![(Api::EndTxn, Fault::Refuse(ErrorCode::PRODUCER_FENCED))],
        vec![(Api::EndTxn, Fault::DropReply), (Api::EndTxn, Fault::Refuse(ErrorCode::PRODUCER_FENCED))],
    ];
    for (faults, is_old) in faults.iter().flat_map(|faults| [(faults, false), (faults, true)]) {
        let rig = Rig::new(is_old);
        rig.append("in", &["bad"]);
        let mut queue = queue(&rig);
        rig.0.with(|cluster| faults.iter().for_each(|&(api, fault)| cluster.inject(api, fault)));
        let mut job = receive(&mut queue);
        queue.reject(&mut job, Rejection::DeadLetter("out")).unwrap();
        eventually(|| queue.receive(50).unwrap().is_none() && offset(&rig) == 1);
        queue.close(TIMEOUT_MS).unwrap();
        assert_eq!((rig.committed("out"), offset(&rig)), (vec!["bad".into()], 1), "{faults:?}");
    }
}

#[test]
fn after_an_unknown_outcome_no_later_job_is_committed_past_an_earlier_one() {
    for first in [Fault::DropReply, Fault::Refuse(ErrorCode::COORDINATOR_NOT_AVAILABLE)] {
        let rig = Rig::new(true);
        rig.append("in", &["a", "b"]);
        let mut queue = queue(&rig);
        let [mut a, mut b] = [(); 2].map(|()| receive(&mut queue));
        rig.0.with(|cluster| {
            cluster.inject(Api::EndTxn, first);
            cluster.inject(Api::EndTxn, Fault::Refuse(ErrorCode::PRODUCER_FENCED));
            (0..3).for_each(|_| {
                cluster.inject(Api::OffsetFetch, Fault::Refuse(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS))
            });
        });
        queue.reject(&mut a, Rejection::DeadLetter("out")).unwrap();
        eventually(|| queue.keep_alive(0).is_ok() && rig.0.with(|cluster| cluster.requests(Api::EndTxn)) > 0);
        _ = queue.reject(&mut b, Rejection::DeadLetter("out"));
        eventually(|| {
            if let Some(mut job) = queue.receive(50).unwrap() {
                queue.reject(&mut job, Rejection::DeadLetter("out")).unwrap();
            }
            offset(&rig) == 2
        });
        queue.close(TIMEOUT_MS).unwrap();
        assert_eq!(rig.committed("out"), ["a", "b"]);
    }
}

#[test]
fn a_transaction_does_not_wait_for_a_slow_handler() {
    for rig in Rig::each() {
        rig.append("in", &numbers(0..100));
        let mut queue = queue(&rig);
        let mut bad = receive(&mut queue);
        queue.keep_alive(500).unwrap();
        sleep(Duration::from_secs(4));
        queue.reject(&mut bad, Rejection::DeadLetter("out")).unwrap();
        let _next = receive(&mut queue);
        assert_eq!(rig.0.with(|cluster| cluster.transaction("id").commits()), 1);
    }
}

#[test]
fn one_partitions_commits_do_not_hold_back_anothers_copy() {
    let rig = Rig::new(false);
    rig.append("in", &["bad"]);
    let mut queue = WorkQueue::new(config(&rig, &[]), &["in", "other"]).unwrap();
    let mut bad = receive(&mut queue);
    rig.append("other", &numbers(0..1_000));
    let mut job = receive(&mut queue);
    queue.reject(&mut bad, Rejection::DeadLetter("out")).unwrap();
    while offset(&rig) == 0 {
        queue.acknowledge(&mut job).unwrap();
        job = receive(&mut queue);
        assert!(job.record().offset < 999, "the copy waited for a lull");
        sleep(Duration::from_millis(10));
    }
}

#[test]
fn no_plain_commit_follows_a_transactions_offset() {
    let rig = Rig::new(false);
    rig.append("in", &["bad"]);
    let mut queue = WorkQueue::new(config(&rig, &[("auto.commit.interval.ms", "1000")]), &["in"]).unwrap();
    let mut job = receive(&mut queue);
    rig.0.with(|cluster| {
        (0..8)
            .for_each(|_| cluster.inject(Api::EndTxn, Fault::Refuse(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)))
    });
    queue.reject(&mut job, Rejection::DeadLetter("out")).unwrap();
    let requests = |api| rig.0.with(|cluster| cluster.requests(api));
    eventually(|| queue.keep_alive(0).is_ok() && requests(Api::TxnOffsetCommit) > 0);
    let before = requests(Api::OffsetCommit);
    eventually(|| queue.keep_alive(0).is_ok() && requests(Api::EndTxn) >= 8);
    assert_eq!(requests(Api::OffsetCommit), before);
}

#[test]
fn a_job_is_requeued_once_more_if_its_failed_topic_refuses_it() {
    for rig in Rig::each() {
        rig.append("in", &["bad"]);
        rig.0.with(|cluster| {
            cluster.create_topic("in-failed", 1).refusal = Some(ErrorCode::TOPIC_AUTHORIZATION_FAILED)
        });
        let config =
            config(&rig, &[("topic.metadata.propagation.max.ms", "500"), ("queue.max.attempts", "1")]);
        let mut queue = WorkQueue::new(config, &["in"]).unwrap();
        let mut job = receive(&mut queue);
        queue.reject(&mut job, Rejection::Requeue).unwrap();
        assert_eq!(receive(&mut queue).record().offset, 1);
    }
}

#[test]
fn a_closed_idle_connection_does_not_keep_another_loop_awake() {
    let rig = Rig::new(false);
    let mut queue = queue(&rig);
    queue.receive(1_000).unwrap();
    rig.0.with(|cluster| (1..=3).for_each(|broker| cluster.stop_broker(broker)));
    sleep(Duration::from_millis(100));
    eventually(|| {
        queue.receive(0).unwrap();
        pollka::wait([Some(queue.watch()[1])], 0).unwrap() == [false]
    });
}
