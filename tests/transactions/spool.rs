//! A spool with a `transactional.id`.

use std::fs;
use std::path::{Path, PathBuf};

use pollka::mock::{Api, Fault};
use pollka::{Config, ErrorCode, ErrorKind, Event, Producer, Record};

use crate::rig::{Rig, TIMEOUT_MS, eventually, numbers};

struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("once-{name}-{}", std::process::id()));
        _ = fs::remove_dir_all(&path);
        Self(path)
    }

    fn open(&self, config: Config) -> Producer {
        let config =
            config.transactional_id("id").spool_directory(self.0.to_str().unwrap()).spool_max_bytes(64 << 20);
        Producer::new(config).unwrap()
    }

    fn copy(&self, name: &str) -> Self {
        let copy = Self::new(name);
        assert!(
            std::process::Command::new("cp").arg("-r").args([&self.0, &copy.0]).status().unwrap().success()
        );
        copy
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

fn spool(producer: &mut Producer, topic: &str, values: &[String]) {
    let topic = producer.topic(topic).unwrap();
    values.iter().for_each(|value| producer.produce(Record::to(topic).value(value)).unwrap());
    producer.sync().unwrap();
}

/// Returns how many records were stored, and how many failed.
fn drain(mut producer: Producer) -> (usize, usize) {
    let mut counts = (0, 0);
    let count = |report: pollka::Report<'_>| {
        *if report.outcome.failure().is_none() { &mut counts.0 } else { &mut counts.1 } += 1
    };
    producer.flush(TIMEOUT_MS, count).unwrap();
    counts
}

#[test]
fn a_run_passes_what_the_last_one_committed_and_did_not_note() {
    for rig in Rig::each() {
        let folder = Folder::new("noted");
        spool(&mut folder.open(rig.config()), "out", &numbers(0..5000));
        let before = folder.copy("noted-before");
        assert_eq!(drain(folder.open(rig.config())), (5000, 0));
        let mut producer = before.open(rig.config());
        spool(&mut producer, "out", &numbers(5000..5010));
        assert_eq!(drain(producer), (10, 0));
        assert_eq!(rig.committed("out"), numbers(0..5010));
    }
}

#[test]
fn a_wiped_or_restored_spool_skips_nothing() {
    let rig = Rig::new(false);
    let folder = Folder::new("restored");
    let mut producer = folder.open(rig.config());
    spool(&mut producer, "out", &numbers(0..1));
    let restored = folder.copy("restored-copy");
    spool(&mut producer, "out", &numbers(1..10));
    drain(producer);
    // The copy gives the numbers that were committed to other records.
    spool(&mut restored.open(rig.config()), "out", &numbers(10..30));
    assert_eq!(drain(restored.open(rig.config())), (21, 0));
    let wiped = Folder::new("wiped");
    spool(&mut wiped.open(rig.config()), "out", &numbers(30..60));
    assert_eq!(drain(wiped.open(rig.config())), (30, 0));
    assert_eq!(rig.committed("out"), [numbers(0..10), numbers(0..1), numbers(10..60)].concat());
}

#[test]
fn a_commit_whose_answer_is_lost_to_a_takeover_is_reported_once() {
    for rig in Rig::each() {
        let folder = Folder::new("doubt");
        let mut producer = folder.open(rig.config());
        spool(&mut producer, "out", &numbers(0..10));
        rig.0.with(|cluster| {
            cluster.inject(Api::EndTxn, Fault::DropReply);
            cluster.inject(Api::EndTxn, Fault::Refuse(ErrorCode::PRODUCER_FENCED));
        });
        assert_eq!(drain(producer), (10, 0));
        assert_eq!(rig.committed("out"), numbers(0..10));
    }
}

#[test]
fn a_refused_record_is_set_aside_and_the_others_are_committed_once() {
    for rig in Rig::each() {
        rig.0.with(|cluster| cluster.topic("out").unwrap().max_message_bytes = 500);
        let folder = Folder::new("refused");
        let mut producer = folder.open(rig.config());
        spool(&mut producer, "out", &[numbers(0..100), vec!["x".repeat(600)], numbers(100..200)].concat());
        assert_eq!(drain(producer), (200, 1));
        assert_eq!(rig.committed("out"), numbers(0..200));
        assert_eq!(folder.open(rig.config()).spool().unwrap().refused_records, 1);
    }
}

#[test]
fn a_forbidden_topic_holds_up_no_other_and_is_sent_once_it_is_allowed() {
    for rig in Rig::each() {
        let code = ErrorCode::TOPIC_AUTHORIZATION_FAILED;
        rig.0.with(|cluster| cluster.topic("other").unwrap().refusal = Some(code));
        let folder = Folder::new("forbidden");
        let mut producer = folder.open(rig.config());
        spool(&mut producer, "other", &numbers(0..10));
        spool(&mut producer, "out", &numbers(0..10));
        eventually(|| producer.poll(10, |_| {}).is_ok() && producer.queued_records() == 10);
        let is_told = |event| matches!(event, Event::Error(error) if error.kind() == ErrorKind::Broker(code));
        assert!(std::iter::from_fn(|| producer.next_event()).any(is_told));
        rig.0.with(|cluster| cluster.topic("other").unwrap().refusal = None);
        assert_eq!(drain(producer), (10, 0));
        assert_eq!((rig.committed("out"), rig.committed("other")), (numbers(0..10), numbers(0..10)));
    }
}

#[test]
fn a_topic_with_no_leader_holds_up_no_other() {
    let rig = Rig::new(false);
    let folder = Folder::new("leaderless");
    rig.0.with(|cluster| {
        cluster.partition("other", 0).elect(3);
        cluster.stop_broker(3);
    });
    let mut producer = folder.open(rig.config());
    spool(&mut producer, "other", &numbers(0..10));
    spool(&mut producer, "out", &numbers(0..10));
    eventually(|| producer.poll(10, |_| {}).is_ok() && producer.queued_records() == 10);
    rig.0.with(|cluster| cluster.start_broker(3));
    assert_eq!(drain(producer), (10, 0));
    assert_eq!((rig.committed("out"), rig.committed("other")), (numbers(0..10), numbers(0..10)));
}

#[test]
fn a_send_allowance_ends_with_a_commit() {
    for rig in Rig::each() {
        rig.0.with(|cluster| cluster.options.marker_delay_ms = Some(0));
        let folder = Folder::new("allowance");
        let mut producer = folder.open(rig.config());
        producer.set_send_allowance(Some(0));
        spool(&mut producer, "out", &Vec::from_iter((0..400).map(|number| format!("{number:0>1000}"))));
        for round in 1..=3 {
            producer.set_send_allowance(Some(100_000));
            assert_eq!(producer.flush(TIMEOUT_MS, |_| {}).unwrap_err().kind(), ErrorKind::SendingPaused);
            assert!(rig.committed("out").len() >= 80 * round);
            assert_eq!(rig.0.with(|cluster| cluster.transaction("id").aborts()), 0);
        }
        producer.set_send_allowance(None);
        drain(producer);
        assert_eq!(rig.committed("out").len(), 400);
    }
}
