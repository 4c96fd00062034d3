//! Leaders that move, and topics that grow or are created again, under running clients.

use std::{iter, thread};

use pollka::{ErrorKind, Event, Offset, OffsetReset, ProduceError};

use crate::clients::*;
use crate::data::*;
use crate::support::{Cluster, Message};

#[test]
fn leader_moves_under_load_lose_repeat_and_reorder_nothing() {
    let topic = Cluster::main().topic_with("moves", 2, 1, &[]);
    let mut sender = Sender::connected(config(&topic).batch_records(10), &topic);
    let mut consumer = consumer(config(&topic), &topic);
    let (mut found, mut count) = (Vec::new(), 0);
    thread::scope(|scope| {
        let mover = scope.spawn(|| {
            for partition in [0, 1, 0, 1] {
                topic.move_partition(partition, topic.leaders()[partition as usize] % 3 + 1);
            }
        });
        while !mover.is_finished() {
            if sender.producer.queued_records() < 200 {
                sender.send(&dealt(numbered(count..count + 100, 20), 0..2));
                count += 100;
            }
            sender.poll(5);
            found.extend(iter::from_fn(|| consumer.poll(0).unwrap()).flat_map(|batch| messages(&batch)));
        }
    });
    sender.send(&dealt(numbered(count..count + 100, 20), 0..2));
    let written = by_partition(sender.finish());
    assert!(sender.producer.stats().retries > 0);
    let left = written.len() - found.len();
    found.extend(take(&mut consumer, left));
    assert_same(&by_partition(found), &written);
    assert_eq!(topic.watermarks(0).1 + topic.watermarks(1).1, written.len() as i64);
}

#[test]
fn a_parked_consumer_follows_its_partition_to_a_new_leader() {
    let topic = Cluster::main().topic_with("follow", 1, 1, &[]);
    write(config(&topic), &topic, &numbered(0..5, 20));
    let mut consumer = consumer(config(&topic), &topic);
    take(&mut consumer, 5);
    park(&mut consumer);
    topic.move_partition(0, topic.leaders()[0] % 3 + 1);
    let written = write(config(&topic), &topic, &numbered(5..10, 20));
    assert_same(&take(&mut consumer, 5), &written);
}

#[test]
fn asking_for_a_new_partition_makes_a_producer_learn_of_it() {
    let topic = Cluster::main().topic("grown", 1);
    let mut sender = Sender::connected(config(&topic), &topic);
    topic.grow(3);
    let message = Message::new("value").with_partition(2);
    assert_eq!(sender.offer(&message), Err(ProduceError::UnknownPartition { partition: 2, count: 1 }));
    until("the new partition", || {
        sender.poll(20);
        sender.offer(&message).ok()
    });
    assert_eq!(sender.finish()[0].partition, 2);
}

#[test]
fn a_busy_producer_spreads_keys_over_new_partitions() {
    let topic = Cluster::auto().topic("growing", 1);
    let mut sender = Sender::connected(config(&topic).metadata_max_age_ms(100), &topic);
    topic.grow(3);
    let written = until("a key in the last partition", || {
        sender.send(&keyed(numbered(0..20, 20)));
        Some(sender.finish()).filter(|written| written.iter().any(|message| message.partition == 2))
    });
    assert_same(&read(config(&topic), &topic), &by_partition(written));
}

#[test]
fn clients_notice_a_topic_that_was_deleted_and_created_again() {
    for cluster in [Cluster::main(), Cluster::old()] {
        let topic = cluster.topic("again", 1);
        let mut sender = Sender::connected(config(&topic), &topic);
        sender.send(&numbered(0..5, 20));
        sender.finish();
        let mut strict = consumer(config(&topic), &topic);
        let mut resetting = consumer(config(&topic).offset_reset(OffsetReset::Earliest), &topic);
        take(&mut strict, 5);
        take(&mut resetting, 5);

        topic.delete();
        topic.create(1, 1, &[]);
        // More than before, so that the old position is in range and only the topic's id tells.
        sender.send(&numbered(5..15, 20));
        let written = sender.finish().split_off(5);
        assert_eq!(offsets(&written), Vec::from_iter(0..10));

        assert_eq!(strict.poll(PATIENCE_MS).unwrap_err().kind(), ErrorKind::TopicRecreated);
        strict.seek(topic.name(), 0, Offset::Beginning).unwrap();
        assert_same(&take(&mut strict, 10), &written);
        assert_same(&take(&mut resetting, 10), &written);
        let mut events = iter::from_fn(|| resetting.next_event());
        assert!(
            events.any(|event| matches!(event, Event::Error(why) if why.kind() == ErrorKind::TopicRecreated))
        );
    }
}
