//! What the producer's queue takes, and when it sends.

use std::time::{Duration, Instant};

use pollka::{Config, Partitioner, ProduceError};

use crate::clients::*;
use crate::data::*;
use crate::support::{Cluster, Message, Quota};

#[test]
fn records_linger_in_one_batch_until_a_flush() {
    let topic = Cluster::auto().topic("linger", 1);
    let mut sender = Sender::connected(config(&topic).linger_ms(HOUR_MS), &topic);
    for message in numbered(0..5, 20) {
        sender.send(&[message]);
        assert_eq!(sender.poll(40), 0);
    }
    assert_eq!(topic.watermarks(0), (0, 0));
    sender.finish();
    assert_eq!(topic.stored_batches(0).iter().map(|batch| batch.records).collect::<Vec<_>>(), [5]);
}

#[test]
fn a_batch_goes_by_itself_when_its_linger_ends() {
    let topic = Cluster::auto().topic("lingered", 1);
    let mut sender = Sender::connected(config(&topic).linger_ms(300), &topic);
    let start = Instant::now();
    sender.send(&numbered(0..3, 20));
    assert_eq!(promptly(|| sender.poll(PATIENCE_MS)), 3);
    // The producer's clock moves in ticks of up to 10 ms.
    assert!(start.elapsed() >= Duration::from_millis(289));
}

#[test]
fn a_full_queue_drains_but_a_record_that_is_too_large_never_fits() {
    let topic = Cluster::auto().topic("full", 1);
    let mut sender = Sender::connected(config(&topic).memory(64 << 10), &topic);
    let (small, large) = (Message::new([1; 1_000]), Message::new([2; 64 << 10]));
    assert_eq!((0..64).find_map(|_| sender.offer(&small).err()), Some(ProduceError::QueueFull));
    for _ in 0..2 {
        assert!(matches!(sender.offer(&large), Err(ProduceError::TooLarge { size_bytes: 65_536.., .. })));
        sender.finish();
    }
    sender.offer(&small).unwrap();
    let written = sender.finish();
    assert_same(&read(config(&topic), &topic), &written);
}

#[test]
fn the_queue_can_be_limited_to_a_number_of_records() {
    let mut sender = Sender::new(Config::new("").max_queued_records(3), "offline");
    sender.send(&numbered(0..3, 20));
    assert_eq!(sender.offer(&Message::new("fourth")), Err(ProduceError::QueueFull));
}

/// Fills a producer's whole queue before it has any broker, and checks where everything ends up.
fn fill_offline(budget_bytes: usize, partitions: i32, value_bytes: usize) {
    let topic = Cluster::main().topic_with("offline", partitions, 1, &[]);
    let mut sender = Sender::new(Config::new("").memory(budget_bytes), topic.name());
    let mut messages = keyed(numbered(0..budget_bytes / value_bytes, value_bytes));
    messages.iter_mut().step_by(3).for_each(|message| message.partition = 1);
    assert_eq!(
        messages.iter().find_map(|message| sender.offer(message).err()),
        Some(ProduceError::QueueFull)
    );
    let stats = sender.producer.stats();
    assert!(stats.queued_bytes > stats.queue_capacity_bytes * 9 / 10, "{stats:?}");
    assert_eq!(sender.poll(20), 0);

    assert_eq!(sender.producer.add_brokers(topic.cluster().bootstrap()), Ok(3));
    sender.send(&messages[..100]);
    let written = sender.finish();
    for (given, stored) in sender.ledger.accepted.iter().zip(&written) {
        let hashed = Partitioner::Murmur2.partition("", given.key.as_deref(), partitions as u32, 0).unwrap();
        assert_eq!(stored.partition, if given.partition == -1 { hashed } else { given.partition });
    }
    assert_same(&read(config(&topic), &topic), &by_partition(written));
}

#[test]
fn a_queue_filled_offline_is_delivered_in_order() {
    fill_offline(4 << 20, 5, 200);
}

#[test]
fn a_tiny_queue_filled_offline_is_delivered_to_more_partitions_than_it_has_batches() {
    fill_offline(64 << 10, 50, 20);
}

#[test]
fn the_default_budgets_carry_a_record_of_a_million_bytes_with_every_codec() {
    let topic = Cluster::auto().topic("large", 1);
    let messages =
        [Message::new(noise(1, 999_900)), Message::new("small"), Message::new(vec![b'x'; 999_900])];
    let written = CODECS.map(|(codec, _)| write(config(&topic).compression(codec), &topic, &messages));
    assert_same(&read(config(&topic), &topic), &written.concat());
}

#[test]
fn clients_over_their_quota_are_throttled_and_lose_nothing() {
    let topic = Cluster::auto().topic("quota", 1);
    let quota = Quota::new(topic.cluster(), 50_000);
    let limited = config(&topic).client_id(quota.client_id());
    let mut sender = Sender::connected(limited.clone(), &topic);
    let round = numbered(0..20, 1_000);
    until("the producer to be throttled", || {
        sender.send(&round);
        sender.finish();
        (sender.producer.stats().throttled_ms > 0).then_some(())
    });
    sender.send(&round);
    let written = sender.finish();
    assert_eq!(sender.producer.stats().retries, 0);

    let mut consumer = consumer(limited.fetch_max_bytes(30_000), &topic);
    assert_same(&take(&mut consumer, written.len()), &written);
    assert!(consumer.stats().throttled_ms > 0);
}
