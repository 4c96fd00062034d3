//! Jobs that stay unsettled, are dropped or keep failing, and copies that cannot be stored.

use std::iter;

use pollka::{Config, Error, ErrorKind, Event, GroupError, Offset, Producer, Record, Rejection, WorkQueue};

use crate::setup::*;
use crate::support::{Cluster, Group, Message, Properties, Shape, SlowLink, Topic, java, kcat, unique_name};
use crate::work_queue::{assert_commit_rests_at, join, receive};

const QUICK_RETRIES: Properties = &[("retry.backoff.ms", "10"), ("topic.metadata.propagation.max.ms", "500")];

fn topic(label: &str, configs: Properties) -> Topic {
    Cluster::main().topic_with(label, 1, 1, configs)
}

/// Adds `count` records of `size_bytes`, in batches of the default size.
fn fill_with(topic: &Topic, count: usize, size_bytes: usize) {
    let config = Config::new(topic.cluster().bootstrap()).memory(64 << 20).lazy_memory(true);
    let mut producer = Producer::new(config.max_record_bytes(4_000_000)).unwrap();
    let record = Record::to(producer.topic(topic.name()).unwrap());
    let value = vec![b'x'; size_bytes];
    (0..count).for_each(|_| producer.produce(record.value(&value)).unwrap());
    producer.close(TIMEOUT_MS, |report| assert_eq!(report.outcome.failure(), None)).unwrap();
}

fn errors(queue: &mut WorkQueue) -> Vec<Error> {
    let events = iter::from_fn(|| queue.next_event());
    events.filter_map(|event| if let Event::Error(error) = event { Some(error) } else { None }).collect()
}

#[track_caller]
fn await_error(queue: &mut WorkQueue, words: &str) -> Error {
    let mut found = None;
    until(&format!("an event says {words:?}"), || {
        queue.keep_alive(50).unwrap();
        found = errors(queue).into_iter().find(|error| error.to_string().contains(words));
        found.is_some()
    });
    found.unwrap()
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn jobs_that_stay_unsettled_are_limited_by_the_window_alone() {
    let topic = topic("stragglers", &[]);
    let group = Group::of(&topic);
    fill_with(&topic, 26_000, 1_000);
    let mut queue = join(&group, &[]);
    let mut kept = Vec::new();
    while kept.len() < 256 {
        let job = queue.receive(30_000).unwrap();
        let mut job = job.unwrap_or_else(|| panic!("no job came with {} unsettled", kept.len()));
        match job.record().offset % 100 {
            0 => kept.push(job),
            _ => queue.acknowledge(&mut job).unwrap(),
        }
    }
    assert_eq!(queue.receive(0).unwrap_err().kind(), ErrorKind::Group(GroupError::WindowFull));
    assert!(kept.iter().all(|job| job.record().value == Some(&[b'x'; 1_000])));
    kept[..255].iter_mut().for_each(|job| queue.acknowledge(job).unwrap());
    assert_commit_rests_at(&mut queue, &group, 25_500);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn jobs_that_fill_the_budget_are_an_error_and_not_an_empty_queue() {
    let topic = topic("heavy-jobs", &[]);
    let group = Group::of(&topic);
    fill_with(&topic, 30, 200_000);
    let mut queue = join(&group, &[&[("memory.budget.bytes", "3000000")]]);
    let mut kept = Vec::new();
    let error = loop {
        match queue.receive(30_000) {
            Ok(job) => kept.push(job.expect("jobs are waiting")),
            Err(error) => break error,
        }
    };
    assert!(error.to_string().contains("memory.budget.bytes"), "{error}");
    let count = kept.len() as i64;
    kept.into_iter().for_each(|mut job| queue.acknowledge(&mut job).unwrap());
    assert_eq!(receive::<1>(&mut queue)[0].record().offset, count);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_job_too_large_for_the_queue_names_a_budget_for_the_whole_queue() {
    each([(&[("memory.budget.bytes", "1000000")][..], 700_000), (&[], 3_900_000)], |(budget, size_bytes)| {
        let topic = topic("oversize-job", &[("max.message.bytes", "5000000")]);
        let group = Group::of(&topic);
        fill_with(&topic, 1, size_bytes);
        let mut small = join(&group, &[budget]);
        let error = small.receive(TIMEOUT_MS).unwrap_err();
        let ErrorKind::BatchTooLarge { budget_bytes, .. } = error.kind() else { panic!("{error}") };
        assert_eq!(error.offset(), Some(0));
        small.close(TIMEOUT_MS).unwrap();
        let mut large = join(&group, &[&[("memory.budget.bytes", &budget_bytes.to_string())]]);
        assert_eq!(receive::<1>(&mut large)[0].record().value.unwrap().len(), size_bytes);
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_dead_letter_waits_for_its_topic_while_other_jobs_go_on() {
    let topic = topic("late-dead-letters", &[]);
    let dead = Cluster::main().absent_topic("late-dead");
    let group = Group::of(&topic);
    fill(&topic, 1, 3);
    let mut queue = join(&group, &[QUICK_RETRIES, &[("queue.window", "2")]]);
    let [mut first] = receive(&mut queue);
    queue.reject(&mut first, Rejection::DeadLetter(dead.name())).unwrap();
    assert_eq!(await_error(&mut queue, dead.name()).offset(), Some(0));
    let [mut second] = receive(&mut queue);
    queue.reject(&mut second, Rejection::DeadLetter(dead.name())).unwrap();
    assert_eq!(queue.receive(1_000).unwrap_err().kind(), ErrorKind::Group(GroupError::WindowFull));
    dead.create(1, 1, &[]);
    let [mut third] = receive(&mut queue);
    queue.acknowledge(&mut third).unwrap();
    assert_commit_rests_at(&mut queue, &group, 3);
    assert_eq!(dead.watermarks(0), (0, 2));
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_dropped_job_raises_an_event_and_comes_again() {
    let topic = topic("dropped-job", &[]);
    let group = Group::of(&topic);
    fill(&topic, 1, 1);
    let mut queue = join(&group, &[&[("queue.window", "1")]]);
    drop(receive::<1>(&mut queue));
    let [mut again] = receive(&mut queue);
    assert_eq!(await_error(&mut queue, "dropped").offset(), Some(0));
    assert_eq!(again.record().offset, 0);
    assert_eq!(again.attempt(), 2);
    queue.acknowledge(&mut again).unwrap();
    assert_commit_rests_at(&mut queue, &group, 1);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_job_that_is_always_requeued_or_dropped_ends_in_the_topic_for_failed_jobs() {
    each([true, false], |is_requeued| {
        let topic = Cluster::auto().topic("hopeless", 1);
        let group = Group::of(&topic);
        kcat::write(&topic, &[Message::new("job").with_header("a", Some(b"1"))], &[]);
        let mut queue = join(&group, &[&[("retry.backoff.max.ms", "100")]]);
        let mut attempts = 0;
        until("the last attempt is committed", || {
            if let Some(mut job) = queue.receive(50).unwrap() {
                attempts += 1;
                assert!(attempts <= 10, "the job came too often");
                assert_eq!(job.attempt(), attempts);
                assert_eq!(job.is_last_attempt(), attempts == 10);
                if is_requeued {
                    queue.reject(&mut job, Rejection::Requeue).unwrap();
                }
            }
            group.committed(0) == if is_requeued { 10 } else { 1 }
        });
        assert_eq!(attempts, 10);
        await_error(&mut queue, "queue.max.attempts");
        let failed = format!("{topic}-failed");
        assert_eq!(kcat::attempt("-C", &topic, &["-t", &failed, "-qef", "%s %h"]).unwrap(), "job a=1");
        let mut admin = pollka::Admin::new(Config::new(topic.cluster().bootstrap())).unwrap();
        admin.delete_topic(&failed, TIMEOUT_MS).unwrap();
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn without_a_topic_for_failed_jobs_a_job_is_neither_lost_nor_holds_the_commit_back() {
    let topic = topic("nowhere-to-go", &[]);
    let group = Group::of(&topic);
    fill(&topic, 1, 1);
    let mut queue = join(&group, &[QUICK_RETRIES, &[("queue.max.attempts", "1")]]);
    let [mut job] = receive(&mut queue);
    queue.reject(&mut job, Rejection::Requeue).unwrap();
    await_error(&mut queue, &format!("{topic}-failed"));
    assert_commit_rests_at(&mut queue, &group, 1);
    assert_eq!(receive::<1>(&mut queue)[0].record().value, Some(&b"0"[..]));
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn garbage_in_the_header_of_attempts_counts_as_a_first_attempt() {
    let topic = topic("garbage-attempts", &[]);
    let group = Group::of(&topic);
    let garbage: [Option<&[u8]>; 6] =
        [None, Some(b""), Some(b"0"), Some(b"-3"), Some(b"\xff"), Some(b"99999999999999999999")];
    let messages = garbage.map(|value| Message::new("job").with_header("pollka-attempt", value));
    java::write(&topic, &messages, &[]);
    let mut queue = join(&group, &[]);
    for mut job in receive::<6>(&mut queue) {
        assert_eq!(job.attempt(), 1);
        queue.reject(&mut job, Rejection::Requeue).unwrap();
    }
    for job in receive::<6>(&mut queue) {
        let values: Vec<_> = job.record().headers.iter().map(|header| header.value).collect();
        assert_eq!(values, [Some(&b"2"[..])]);
    }
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn any_job_can_be_copied_and_one_whose_copy_is_refused_comes_again() {
    let topic = topic("large-job", &[("max.message.bytes", "3000000")]);
    let narrow = self::topic("narrow", &[]);
    let group = Group::of(&topic);
    fill_with(&topic, 1, 2_000_000);
    let mut queue = join(&group, &[]);
    for (offset, rejection) in [(0, Rejection::Requeue), (1, Rejection::DeadLetter(narrow.name()))] {
        let [mut job] = receive(&mut queue);
        assert_eq!(job.record().offset, offset);
        queue.reject(&mut job, rejection).unwrap();
    }
    await_error(&mut queue, "max.message.bytes");
    let [mut job] = receive(&mut queue);
    assert_commit_rests_at(&mut queue, &group, 1);
    queue.reject(&mut job, Rejection::Discard).unwrap();
    assert_commit_rests_at(&mut queue, &group, 2);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn copies_of_ordinary_jobs_go_in_requests_of_the_default_size() {
    let topic = Cluster::auto().topic("request-size", 12);
    let dead = Cluster::auto().topic("request-size-dead", 12);
    let group = Group::of(&topic);
    fill_with(&topic, 1_000, 12_000);
    let shape = Shape { max_request_bytes: Some(1_000_000), ..Shape::default() };
    let link = SlowLink::before(topic.cluster(), shape);
    let mut queue =
        join(&group, &[&[("bootstrap.servers", &link.address), ("sticky.partitioning.linger.ms", "0")]]);
    // By the later rounds the producer knows that the link is fast.
    for round in 1..=4 {
        for mut job in receive::<250>(&mut queue) {
            queue.reject(&mut job, Rejection::DeadLetter(dead.name())).unwrap();
        }
        until("the copies are stored", || {
            queue.keep_alive(200).unwrap();
            let cut = iter::from_fn(|| queue.next_event()).find(|event| matches!(event, Event::LinkDown(_)));
            assert!(cut.is_none(), "{cut:?}");
            (0..12).map(|partition| dead.watermarks(partition).1).sum::<i64>() == round * 250
        });
    }
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_partition_that_has_halted_goes_on_after_a_seek() {
    let topic = topic("halted", &[]);
    let group = Group::of(&topic);
    fill(&topic, 1, 5);
    let mut first = join(&group, &[]);
    let [mut job] = receive(&mut first);
    first.acknowledge(&mut job).unwrap();
    first.close(TIMEOUT_MS).unwrap();
    topic.delete_records(0, 3);
    let config = Config::new(topic.cluster().bootstrap()).group_id(&group.id);
    let mut queue = WorkQueue::new(config, &[topic.name()]).unwrap();
    assert_eq!(queue.receive(TIMEOUT_MS).unwrap_err().kind(), ErrorKind::OffsetOutOfRange);
    queue.resume(topic.name(), 0).unwrap();
    assert_eq!(queue.receive(TIMEOUT_MS).unwrap_err().kind(), ErrorKind::OffsetOutOfRange);
    queue.seek(topic.name(), 0, Offset::Beginning).unwrap();
    let [mut job] = receive(&mut queue);
    assert_eq!(job.record().offset, 3);
    queue.acknowledge(&mut job).unwrap();
    assert_commit_rests_at(&mut queue, &group, 4);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn the_commit_passes_a_transactions_marker() {
    let topic = topic("job-marker", &[]);
    let group = Group::of(&topic);
    let mut writer = java::Producer::start(topic.cluster(), &[("transactional.id", &unique_name("id"))]);
    writer.begin();
    writer.send(&topic, &[Message::new("job")]);
    writer.commit();
    let mut queue = join(&group, &[]);
    let [mut job] = receive(&mut queue);
    queue.acknowledge(&mut job).unwrap();
    assert_commit_rests_at(&mut queue, &group, 2);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_revoke_waits_for_a_job_while_its_worker_asks_for_more() {
    each(EVERY_STYLE, |style| {
        let topic = Cluster::main().topic_with("held-job", 2, 1, &[]);
        let group = Group::of(&topic);
        fill(&topic, 2, 1);
        let mut busy = join(&group, &[style]);
        let jobs = receive::<2>(&mut busy);
        let mut other = join(&group, &[style]);
        let mut turn = |busy: &mut WorkQueue| {
            assert!(busy.receive(50).unwrap().is_none());
            assert!(other.receive(50).unwrap().is_none(), "a job went to a second worker");
            other.consumer().assignment().count()
        };
        // Longer than the time between heartbeats under KIP-848.
        (0..70).for_each(|_| assert_eq!(turn(&mut busy), 0));
        jobs.into_iter().for_each(|mut job| busy.acknowledge(&mut job).unwrap());
        until("the other has a partition", || turn(&mut busy) == 1);
        assert_eq!([0, 1].map(|partition| group.committed(partition)), [1, 1]);
    });
}
