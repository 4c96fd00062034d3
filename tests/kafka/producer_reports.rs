//! Every accepted record gets one report, which tells the truth.

use std::time::SystemTime;

use pollka::{Acks, Config, ErrorKind, Outcome, Producer, Record};

use crate::clients::*;
use crate::data::*;
use crate::support::{Cluster, Message, kcat};

#[test]
fn each_report_gives_the_place_of_its_own_record() {
    let topic = Cluster::main().topic("reports", 5);
    let mut written = Vec::new();
    for acks in [Acks::Leader, Acks::All] {
        // A small budget makes for many batches, and a queue that keeps filling.
        let mut sender = Sender::new(config(&topic).acks(acks).memory(128 << 10), topic.name());
        sender.send(&keyed(numbered(0..5_000, 100)));
        written.extend(sender.finish());
    }
    assert_same(&kcat::read(&topic, &[]), &by_partition(written));
}

#[test]
fn tokens_of_any_pattern_come_back_in_order() {
    let topic = Cluster::auto().topic("tokens", 1);
    let irregular = (0..2_000).map(|seed| u64::from_le_bytes(noise(seed, 8).try_into().unwrap()));
    let tokens: Vec<u64> =
        (0..500).rev().chain([u64::MAX, 0, 7, 7, 7]).chain(irregular).chain(0..500).collect();
    let mut producer = Producer::new(config(&topic).batch_records(300)).unwrap();
    let handle = producer.topic(topic.name()).unwrap();
    // The first round is moved between batches once the partitions are known. The second is not.
    for first_offset in [0, tokens.len() as i64] {
        for &token in &tokens {
            producer.produce(Record::to(handle).value("value").token(token)).unwrap();
        }
        let mut reports = Vec::new();
        producer.flush(PATIENCE_MS, |report| reports.push((report.token, report.outcome))).unwrap();
        let outcomes = (first_offset..).map(|offset| Outcome::Stored { partition: 0, offset });
        assert_eq!(reports, tokens.iter().copied().zip(outcomes).collect::<Vec<_>>());
    }
}

#[test]
fn without_acks_records_are_reported_as_sent_and_arrive_in_order() {
    let topic = Cluster::main().topic("no-acks", 1);
    let messages = numbered(0..2_000, 100);
    let mut sender = Sender::new(config(&topic).acks(Acks::None).batch_records(50), topic.name());
    sender.send(&messages);
    sender.producer.close(PATIENCE_MS, |report| sender.ledger.note(report)).unwrap();
    assert_eq!(sender.ledger.outcomes, [Some(Outcome::Sent { partition: 0 }); 2_000]);
    assert_same(&contents(&take(&mut consumer(config(&topic), &topic), 2_000)), &messages);
}

#[test]
fn a_record_with_no_timestamp_gets_the_time_of_produce() {
    let topic = Cluster::auto().topic("now", 1);
    let now_ms = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let mut producer = Producer::new(config(&topic)).unwrap();
    let (handle, before_ms) = (producer.topic(topic.name()).unwrap(), now_ms());
    producer.produce(Record::to(handle)).unwrap();
    let during = before_ms..=now_ms();
    producer.close(PATIENCE_MS, |_| {}).unwrap();
    assert!(during.contains(&read(config(&topic), &topic)[0].timestamp));
}

#[test]
fn the_pull_form_lets_a_handler_produce() {
    let topic = Cluster::auto().topic("pull", 1);
    let Sender { mut producer, topic: handle, .. } = Sender::new(config(&topic), topic.name());
    producer.produce(Record::to(handle)).unwrap();
    for token in 0..10 {
        producer.poll_io(PATIENCE_MS).unwrap();
        let report = producer.next_report().unwrap();
        let outcome = Outcome::Stored { partition: 0, offset: token as i64 };
        assert_eq!((report.topic, report.token, report.outcome), (handle, token, outcome));
        producer.produce(Record::to(handle).token(token + 1)).unwrap();
        assert!(producer.next_report().is_none());
    }
}

#[test]
fn a_record_that_times_out_comes_back_whole() {
    let mut sender = Sender::new(Config::new("").delivery_timeout_ms(200), "offline");
    sender.send(&[edge_cases(), vec![Message::new("placed").with_partition(4).with_timestamp(5)]].concat());
    promptly(|| sender.try_flush(PATIENCE_MS)).unwrap();
    assert_same(&sender.ledger.returned, &sender.ledger.accepted);
    for (_, outcome) in sender.ledger.failures() {
        assert!(
            matches!(outcome, Outcome::NotStored(why) if why.timed_out && why.kind == ErrorKind::NoBrokers)
        );
    }
}

#[test]
fn purged_records_come_back_and_the_producer_goes_on() {
    let topic = Cluster::auto().topic("purge", 1);
    let mut sender = Sender::connected(config(&topic).linger_ms(HOUR_MS), &topic);
    sender.send(&numbered(0..10, 20));
    sender.finish();
    sender.send(&numbered(10..15, 20));
    sender.producer.purge();
    assert_eq!(sender.poll(0), 5);
    sender.send(&numbered(15..20, 20));
    sender.try_flush(PATIENCE_MS).unwrap();
    for (_, outcome) in sender.ledger.failures() {
        assert!(matches!(outcome, Outcome::NotStored(why) if why.kind == ErrorKind::Purged), "{outcome}");
    }
    assert_same(&contents(&sender.ledger.returned), &numbered(10..15, 20));
    assert_same(&read(config(&topic), &topic), &sender.ledger.stored());
}

#[test]
fn close_reports_what_it_could_not_send() {
    let mut sender = Sender::new(Config::new(""), "offline");
    sender.send(&numbered(0..10, 20));
    let error = promptly(|| sender.producer.close(50, |report| sender.ledger.note(report))).unwrap_err();
    assert_eq!((error.kind(), error.timed_out()), (ErrorKind::NoBrokers, true));
    assert_same(&sender.ledger.returned, &sender.ledger.accepted);
}
