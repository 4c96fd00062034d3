//! A batch that is dropped unfinished counts only as far as it was processed.

use std::sync::mpsc;
use std::thread;

use pollka::{Batch, Consumer, ErrorKind, GroupError, Offset};

use crate::setup::*;
use crate::support::{Cluster, Group};

#[derive(Debug, Clone, Copy)]
enum Failure {
    Panic,
    EarlyReturn,
    /// It takes every record first, so nothing shows how far it got.
    PanicAfterCollecting,
}

/// Fails on offset 3.
fn handle(batch: Batch, failure: Failure) {
    let mut records = batch.iter();
    match failure {
        Failure::Panic => records.for_each(|record| assert_ne!(record.offset, 3, "as the test intends")),
        Failure::EarlyReturn => _ = records.find(|record| record.offset == 3),
        Failure::PanicAfterCollecting => panic!("as the test intends, with {}", records.count()),
    }
}

/// A consumer, and its first batch, of ten records.
fn start(group: &Group<'_>) -> (Consumer, Batch) {
    fill(group.topic, 1, 10);
    let mut consumer = Consumer::new(config(group, &[])).unwrap();
    consumer.assign(group.topic.name(), 0, Offset::Committed).unwrap();
    let batch = consumer.poll(TIMEOUT_MS).unwrap().unwrap();
    assert_eq!(batch.len(), 10);
    (consumer, batch)
}

fn await_commit(consumer: &mut Consumer, group: &Group<'_>, offset: i64) {
    until("the commit", || consumer.poll(300).unwrap().is_none() && group.committed(0) == offset);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_thread_that_fails_is_reported_and_holds_the_commit_until_a_seek() {
    let failures = [(Failure::Panic, 3), (Failure::EarlyReturn, 3), (Failure::PanicAfterCollecting, 0)];
    each(
        failures.into_iter().flat_map(|case| [(case, true), (case, false)]),
        |((failure, gap), polls_first)| {
            let topic = Cluster::main().topic_with("failing", 1, 1, &[]);
            let group = Group::of(&topic);
            let (mut consumer, batch) = start(&group);
            let (sender, receiver) = mpsc::channel();
            let worker = thread::spawn(move || handle(receiver.recv().unwrap(), failure));
            if polls_first {
                assert!(consumer.poll(0).unwrap().is_none());
            }
            sender.send(batch).unwrap();
            _ = worker.join();

            let error = consumer.poll(1_000).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Group(GroupError::UnfinishedBatch));
            assert_eq!((error.partition(), error.offset()), (Some(0), Some(gap)));
            fill(&topic, 1, 1);
            assert_eq!(consumer.poll(TIMEOUT_MS).unwrap().unwrap().iter().count(), 1);
            await_commit(&mut consumer, &group, gap);

            consumer.seek(topic.name(), 0, Offset::At(gap)).unwrap();
            let mut again = Vec::new();
            while again.last() != Some(&10) {
                again.extend(consumer.poll(TIMEOUT_MS).unwrap().unwrap().iter().map(|record| record.offset));
            }
            assert_eq!(again, Vec::from_iter(gap..11));
            await_commit(&mut consumer, &group, 11);
        },
    );
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn closing_commits_only_what_a_failed_thread_processed() {
    let topic = Cluster::main().topic_with("failing-close", 1, 1, &[]);
    let group = Group::of(&topic);
    let (consumer, batch) = start(&group);
    assert!(thread::spawn(move || handle(batch, Failure::Panic)).join().is_err());
    consumer.close(TIMEOUT_MS).unwrap();
    assert_eq!(group.committed(0), 3);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_commit_by_hand_passes_an_unfinished_batch() {
    let topic = Cluster::main().topic_with("failing-commit", 1, 1, &[]);
    let group = Group::of(&topic);
    let (mut consumer, batch) = start(&group);
    assert!(consumer.poll(0).unwrap().is_none());
    handle(batch, Failure::EarlyReturn);
    assert_eq!(consumer.poll(0).unwrap_err().offset(), Some(3));
    consumer.commit(TIMEOUT_MS).unwrap();
    fill(&topic, 1, 1);
    assert_eq!(consumer.poll(TIMEOUT_MS).unwrap().unwrap().iter().count(), 1);
    await_commit(&mut consumer, &group, 11);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn the_polling_thread_may_leave_a_batch_half_read_and_poll_again() {
    let topic = Cluster::main().topic_with("half-read", 1, 1, &[]);
    let group = Group::of(&topic);
    let (mut consumer, batch) = start(&group);
    handle(batch, Failure::EarlyReturn);
    await_commit(&mut consumer, &group, 10);
}
