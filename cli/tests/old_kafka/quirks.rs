//! Where the early releases of Kafka 2 behave unlike later ones.

use pollka::Outcome;

use crate::admin;
use crate::clients::*;
use crate::commands::against;
use crate::data::*;
use crate::running::run;
use crate::support::Message;

/// KAFKA-9212: after a reassignment, Metadata gives an older leader epoch than the leader has.
#[test]
fn a_partition_is_read_after_a_reassignment() {
    let topic = admin::topic("reassigned", 1, &[]);
    let written = write(config(&topic), &topic, &numbered(0..100, 20));
    admin::swap_replicas(&topic);
    assert_same(&read(config(&topic), &topic), &written);
}

/// KAFKA-9677: a fetch of more than the quota allows in ten seconds always comes back empty.
#[test]
fn a_backlog_is_read_under_a_consumer_quota() {
    let topic = admin::topic("quota", 1, &[]);
    let client_id = admin::limited_client_id(100_000);
    let written = write(config(&topic).batch_bytes(16_000), &topic, &numbered(0..1_500, 1_000));
    let mut consumer = consumer(config(&topic).client_id(&client_id), &topic);
    assert_same(&take(&mut consumer, written.len()), &written);
    assert!(consumer.stats().throttled_ms > 0);
}

/// Before KIP-467 the refusal is CORRUPT_MESSAGE, which Kafka lists as retriable.
#[test]
fn only_the_record_without_a_key_fails_in_a_compacted_topic() {
    let topic = admin::topic("compacted", 1, &["cleanup.policy=compact"]);
    let mut messages = keyed(numbered(0..100, 20));
    messages[37] = Message::new("keyless");
    let mut sender = Sender::connected(config(&topic), &topic);
    sender.send(&messages);
    sender.try_flush(PATIENCE_MS).unwrap();
    let failures = sender.ledger.failures();
    assert!(matches!(failures[..], [(37, Outcome::NotStored(_))]), "{failures:?}");
    assert_same(&read(config(&topic), &topic), &sender.ledger.stored());
}

/// A broker has had a default for this request since Kafka 2.4 (KIP-464).
#[test]
fn creating_a_topic_asks_for_replicas_where_the_broker_has_no_default() {
    let topic = admin::cluster().absent_topic("created");
    let create = |arguments: &[&str]| {
        let words = ["topic", "create", "-t", topic.name(), "--partitions", "2"];
        run(against(topic.cluster(), &words, arguments), "")
    };
    if admin::minor_version() < 4 {
        create(&[]).fails(1, "--replicas");
        create(&["--replicas", "2"]).ok();
    } else {
        create(&[]).ok();
    }
    let written = write(config(&topic), &topic, &dealt(numbered(0..2, 20), 0..2));
    assert_same(&read(config(&topic), &topic), &written);
}
