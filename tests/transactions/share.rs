//! A work queue in a share group.

use pollka::mock::{Api, ShareState};
use pollka::{
    Config, Consumer, ErrorKind, Event, GroupError, GroupProtocol, Job, OffsetReset, Rejection, WorkQueue,
};

use crate::rig::{Rig, TIMEOUT_MS, eventually, numbers};

fn rig() -> Rig {
    let rig = Rig::new(false);
    rig.0.with(|cluster| cluster.share_group("group").start_at_earliest());
    rig
}

fn config(rig: &Rig) -> Config {
    rig.config().group_id("group").group_protocol(GroupProtocol::Share)
}

fn queue(rig: &Rig) -> WorkQueue {
    WorkQueue::new(config(rig), &["in"]).unwrap()
}

fn receive(queue: &mut WorkQueue) -> Job {
    queue.receive(TIMEOUT_MS).unwrap().unwrap()
}

/// Each record's deliveries and acceptances.
fn counts(rig: &Rig) -> Vec<(u16, u32)> {
    let records = rig.0.with(|cluster| cluster.share_group("group").records("in", 0).to_vec());
    records.iter().map(|record| (record.delivery_count, record.accepts)).collect()
}

#[test]
fn a_slow_job_keeps_its_lock_and_holds_up_no_other() {
    let rig = rig();
    rig.0.with(|cluster| cluster.share_group("group").set_lock_ms(3_000));
    rig.append("in", &numbers(0..100));
    let (mut slow, mut other) = (queue(&rig), queue(&rig));
    // A quick start makes it acquire ahead.
    for _ in 0..3 {
        let mut job = receive(&mut slow);
        slow.acknowledge(&mut job).unwrap();
    }
    let (mut held, mut done, until) =
        (receive(&mut slow), 4, std::time::Instant::now() + std::time::Duration::from_secs(4));
    eventually(|| {
        slow.keep_alive(10).unwrap();
        while let Some(mut job) = other.receive(10).unwrap() {
            other.acknowledge(&mut job).unwrap();
            done += 1;
        }
        done >= 100 && std::time::Instant::now() > until
    });
    slow.acknowledge(&mut held).unwrap();
    slow.close(TIMEOUT_MS).unwrap();
    other.close(TIMEOUT_MS).unwrap();
    assert_eq!((done, counts(&rig)[3]), (100, (1, 1)));
    assert!(counts(&rig).iter().all(|&(_, accepts)| accepts == 1));
}

#[test]
fn a_job_that_keeps_failing_is_copied_before_the_broker_would_drop_it() {
    let rig = rig();
    rig.0.with(|cluster| _ = cluster.create_topic("in-failed", 1));
    rig.append("in", &["poison"]);
    let mut queue = queue(&rig);
    for attempt in 1..=5 {
        let mut job = receive(&mut queue);
        assert_eq!((job.attempt(), job.is_last_attempt()), (attempt, attempt == 5));
        // A job that is dropped counts too.
        if attempt != 2 {
            queue.reject(&mut job, Rejection::Requeue).unwrap();
        }
    }
    queue.close(TIMEOUT_MS).unwrap();
    assert_eq!((rig.committed("in-failed"), rig.committed("in").len()), (vec!["poison".into()], 1));
    let state = rig.0.with(|cluster| cluster.share_group("group").records("in", 0)[0].state);
    assert_eq!(state, ShareState::Rejected);
}

#[test]
fn a_batch_larger_than_the_receive_space_is_read_with_no_extra_delivery() {
    let rig = rig();
    let values = Vec::from_iter((0..600).map(|number| format!("{number:0>1000}")));
    rig.append("in", &values);
    let mut queue = WorkQueue::new(config(&rig).memory(256 << 10), &["in"]).unwrap();
    assert!(queue.consumer().plan().max_batch_bytes() < 100_000);
    for value in &values {
        let mut job = receive(&mut queue);
        assert_eq!(job.record().value, Some(value.as_bytes()));
        queue.acknowledge(&mut job).unwrap();
    }
    queue.close(TIMEOUT_MS).unwrap();
    assert_eq!(counts(&rig), [(1, 1); 600]);
}

#[test]
fn a_record_larger_than_the_budget_is_an_error_once_and_goes_back_to_the_group() {
    let rig = rig();
    rig.append("in", &["x".repeat(300_000)]);
    let mut small = WorkQueue::new(config(&rig).memory(256 << 10), &["in"]).unwrap();
    let ErrorKind::BatchTooLarge { budget_bytes, .. } = small.receive(TIMEOUT_MS).unwrap_err().kind() else {
        panic!()
    };
    assert!(small.receive(700).unwrap().is_none());
    let mut large = WorkQueue::new(config(&rig).memory(budget_bytes as usize), &["in"]).unwrap();
    assert_eq!(receive(&mut large).attempt(), 2);
}

#[test]
fn the_markers_of_transactions_are_passed() {
    let rig = rig();
    let mut producer = pollka::Producer::new(rig.config().transactional_id("id")).unwrap();
    let topic = producer.topic("in").unwrap();
    for value in numbers(0..5) {
        producer.begin_transaction().unwrap();
        producer.produce(pollka::Record::to(topic).value(&value)).unwrap();
        producer.commit_transaction(TIMEOUT_MS, |_| {}).unwrap();
    }
    let mut queue = queue(&rig);
    for offset in [0, 2, 4, 6, 8] {
        let mut job = receive(&mut queue);
        assert_eq!(job.record().offset, offset);
        queue.acknowledge(&mut job).unwrap();
    }
    let start_offset = || rig.0.with(|cluster| cluster.share_group("group").start_offset("in", 0));
    eventually(|| queue.receive(10).unwrap().is_none() && start_offset() == Some(10));
}

#[test]
fn an_acknowledgement_that_comes_after_its_lock_has_lapsed_is_an_event() {
    let rig = rig();
    rig.0.with(|cluster| cluster.share_group("group").set_lock_ms(500));
    rig.append("in", &["job"]);
    let (mut late, mut other) = (queue(&rig), queue(&rig));
    let mut job = receive(&mut late);
    let again = receive(&mut other);
    late.acknowledge(&mut job).unwrap();
    let lost = ErrorKind::Group(GroupError::LockLost);
    eventually(|| {
        other.keep_alive(5).unwrap();
        late.keep_alive(5).unwrap();
        matches!(late.next_event(), Some(Event::Error(error)) if error.kind() == lost && error.offset() == Some(0))
    });
    assert_eq!(again.attempt(), 2);
}

#[test]
fn what_a_share_group_cannot_do_is_refused_by_name() {
    let rig = rig();
    let refusal = |config| WorkQueue::new(config, &["in"]).unwrap_err().to_string();
    assert!(refusal(config(&rig).offset_reset(OffsetReset::Earliest)).contains("share.auto.offset.reset"));
    assert!(refusal(config(&rig).transactional_id("id")).contains("transactional.id"));
    assert!(Consumer::new(config(&rig)).unwrap_err().to_string().contains("WorkQueue"));
    for (api, version) in [(Api::ShareFetch, 1), (Api::ShareGroupHeartbeat, -1)] {
        rig.0.with(|cluster| cluster.limit_version(api, version));
        let error = queue(&rig).receive(TIMEOUT_MS).unwrap_err();
        assert!(error.to_string().contains(&format!("{api:?}")), "{error}");
    }
}

#[test]
fn locks_are_renewed_while_held_jobs_leave_no_room_for_the_next_batch() {
    let rig = rig();
    rig.0.with(|cluster| cluster.share_group("group").set_lock_ms(3_000));
    rig.append("in", &Vec::from_iter((0..60).map(|number| format!("{number:0>2000}"))));
    let mut queue = WorkQueue::new(config(&rig).memory(256 << 10), &["in"]).unwrap();
    let mut held = Vec::from_iter(std::iter::from_fn(|| queue.receive(TIMEOUT_MS).transpose()?.ok()));
    queue.keep_alive(5_000).unwrap();
    held.iter_mut().for_each(|job| queue.acknowledge(job).unwrap());
    queue.close(TIMEOUT_MS).unwrap();
    assert_eq!(counts(&rig)[..held.len()], vec![(1, 1); held.len().max(1)]);
}
