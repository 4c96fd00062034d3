//! Mistakes in names, numbers and settings get errors that name them.

use pollka::{Acks, Config, Consumer, Error, ErrorKind, Offset, Outcome, ProduceError, Producer, Record};

use crate::clients::*;
use crate::data::*;
use crate::support::{Cluster, Message};

#[track_caller]
fn assert_names(error: Error, kind: ErrorKind, words: &[&str]) {
    assert!(error.kind() == kind && words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

#[test]
fn a_short_timeout_still_names_an_unknown_topic() {
    let topic = Cluster::main().absent_topic("unknown");
    let mut sender = Sender::new(config(&topic), topic.name());
    sender.send(&numbered(0..1, 20));
    let error = until("a cause", || {
        promptly(|| sender.try_flush(200)).err().filter(|error| error.kind() != ErrorKind::NoAnswer)
    });
    assert_names(error, ErrorKind::UnknownTopic, &["timed out", topic.name()]);
    let error =
        Consumer::new(config(&topic)).unwrap().partition_count(topic.name(), PATIENCE_MS).unwrap_err();
    assert_names(error, ErrorKind::UnknownTopic, &[topic.name()]);
}

#[test]
fn a_record_for_an_unknown_partition_fails_alone() {
    let topic = Cluster::auto().topic("two", 2);
    let mut sender = Sender::new(config(&topic), topic.name());
    let to = |partition| Message::new("value").with_partition(partition);
    sender.send(&[to(1), to(2), to(1)]);
    sender.try_flush(PATIENCE_MS).unwrap();
    let [(1, Outcome::NotStored(why))] = sender.ledger.failures()[..] else {
        panic!("{:?}", sender.ledger.outcomes)
    };
    assert_eq!(
        (why.kind, sender.ledger.returned[0].partition),
        (ErrorKind::UnknownPartition { count: 2 }, 2)
    );
    for partition in [2, -2] {
        assert_eq!(sender.offer(&to(partition)), Err(ProduceError::UnknownPartition { partition, count: 2 }));
    }
}

#[test]
fn an_assigned_partition_that_does_not_exist_is_named_and_others_go_on() {
    let topic = Cluster::auto().topic("two", 2);
    let mut consumer = consumer(config(&topic), &topic);
    consumer.assign(topic.name(), 9, Offset::Beginning).unwrap();
    let error = promptly(|| consumer.poll(PATIENCE_MS)).unwrap_err();
    assert_names(error, ErrorKind::UnknownPartition { count: 2 }, &[topic.name(), "partition 9"]);
    let written = write(config(&topic), &topic, &dealt(numbered(0..3, 20), 1..2));
    assert_same(&take(&mut consumer, 3), &written);
}

#[test]
fn illegal_names_and_numbers_are_refused_at_once() {
    let mut producer = Producer::new(Config::new("")).unwrap();
    let mut consumer = Consumer::new(Config::new("")).unwrap();
    for name in ["", ".", "..", "two words", "größe", &"x".repeat(250)] {
        assert_names(producer.topic(name).unwrap_err(), ErrorKind::InvalidArgument, &[name]);
        assert_names(consumer.assign(name, 0, Offset::End).unwrap_err(), ErrorKind::InvalidArgument, &[name]);
    }
    for (partition, offset) in [(-1, Offset::End), (0, Offset::At(-1)), (0, Offset::Timestamp(-1))] {
        assert_names(
            consumer.assign("topic", partition, offset).unwrap_err(),
            ErrorKind::InvalidArgument,
            &["negative"],
        );
    }
    let own = producer.topic("topic").unwrap();
    assert_eq!(producer.produce(Record::to(own).timestamp_ms(-2)), Err(ProduceError::InvalidTimestamp));
    let foreign = Sender::new(Config::new(""), "topic").topic;
    assert_eq!(producer.produce(Record::to(foreign)), Err(ProduceError::ForeignTopic));
}

#[test]
fn an_impossible_budget_suggests_one_that_works() {
    let topic = Cluster::main().topic("least", 3);
    let suggested = |error: Error| match error.kind() {
        ErrorKind::BudgetTooSmall { needed_bytes } => needed_bytes,
        _ => panic!("{error}"),
    };
    let tiny = config(&topic).memory(1_000);
    let written = CODECS.map(|(codec, _)| {
        let config = tiny.clone().compression(codec);
        let budget_bytes = suggested(Producer::new(config.clone()).unwrap_err());
        write(config.memory(budget_bytes), &topic, &keyed(numbered(0..100, 100)))
    });
    assert_same(&read(config(&topic), &topic), &by_partition(written.concat()));
    let budget_bytes = suggested(Consumer::new(tiny.clone()).unwrap_err());
    let plain = Cluster::main().topic("least", 3);
    let written = write(config(&plain).batch_bytes(1_000), &plain, &keyed(numbered(0..100, 100)));
    assert_same(&read(tiny.memory(budget_bytes), &plain), &by_partition(written));
}

#[test]
fn a_topic_with_more_partitions_than_planned_names_the_setting() {
    let topic = Cluster::auto().topic("wide", 3);
    let mut consumer = Consumer::new(config(&topic).max_partitions(2)).unwrap();
    let error = promptly(|| consumer.partition_count(topic.name(), PATIENCE_MS)).unwrap_err();
    assert_names(error, ErrorKind::TableFull { table: "partitions", max: 2 }, &["memory.max.partitions"]);
}

#[test]
fn bad_properties_are_named_with_what_would_do() {
    let mut config = Config::new("");
    assert_names(
        config.set("lingr.ms", "5").unwrap_err(),
        ErrorKind::UnknownProperty,
        &["lingr.ms", "linger.ms"],
    );
    for (name, value, hint) in
        [("linger.ms", "-1", "from 0"), ("acks", "2", "all"), ("compression.type", "rar", "zstd")]
    {
        assert_names(config.set(name, value).unwrap_err(), ErrorKind::InvalidSetting, &[name, value, hint]);
    }
    for (config, word) in [
        (config.clone().acks(Acks::Leader).idempotence(true), "acks=all"),
        (config.batch_bytes(0), "batch.size"),
        (Config::new("localhost:port"), "localhost:port"),
    ] {
        assert_names(Producer::new(config).unwrap_err(), ErrorKind::InvalidSetting, &[word]);
    }
}
