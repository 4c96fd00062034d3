//! Which partition a record goes to.

use std::collections::BTreeSet;

use pollka::{Partitioner, ProduceError};

use crate::clients::*;
use crate::data::*;
use crate::support::{Cluster, Message, java, kcat};

/// Not a power of two, so that the sign of a hash matters.
const PARTITIONS: i32 = 7;

/// Keys of every length up to 40, with bytes above 127.
fn keys() -> Vec<Message> {
    (0..200)
        .map(|seed| Message::new(seed.to_string()).with_key(noise(seed, 1 + seed as usize % 40)))
        .collect()
}

fn placement(messages: &[Message]) -> Vec<Message> {
    by_partition(messages.iter().map(|message| message.content().with_partition(message.partition)).collect())
}

fn partitions(messages: &[Message]) -> BTreeSet<i32> {
    messages.iter().map(|message| message.partition).collect()
}

#[test]
fn keys_land_on_javas_partitions_by_default() {
    let topic = Cluster::auto().topic("java-keys", PARTITIONS);
    let messages = [keys(), vec![Message::new("empty key").with_key("")]].concat();
    let theirs = java::write(&topic, &messages, &[]);
    assert_same(&placement(&write(config(&topic), &topic, &messages)), &placement(&theirs));
}

#[test]
fn keys_land_on_librdkafkas_partitions_under_each_of_its_names() {
    for name in ["consistent", "consistent_random", "murmur2", "murmur2_random", "fnv1a", "fnv1a_random"] {
        let topic = Cluster::auto().topic(name, PARTITIONS);
        let mut messages = keys();
        if name != "consistent_random" {
            messages.push(Message::new("empty key").with_key(""));
        }
        if !name.ends_with("_random") {
            messages.push(Message::new("null key"));
        }
        // librdkafka's stickiness overrides its partitioners for some keys.
        kcat::write(&topic, &messages, &[("partitioner", name), ("sticky.partitioning.linger.ms", "0")]);
        let theirs = read(config(&topic), &topic);
        let mut config = config(&topic);
        config.set("partitioner", name).unwrap();
        assert_same(&placement(&write(config, &topic, &messages)), &placement(&theirs));
    }
}

#[test]
fn the_random_partitioners_spread_what_they_do_not_hash() {
    let topic = Cluster::auto().topic("spread", PARTITIONS);
    let bare = Message::new("value");
    for (name, message) in [
        ("random", bare.clone().with_key("same")),
        ("consistent_random", bare.clone().with_key("")),
        ("murmur2_random", bare.clone()),
        ("fnv1a_random", bare),
    ] {
        let mut config = config(&topic).sticky_linger_ms(0);
        config.set("partitioner", name).unwrap();
        assert_eq!(partitions(&write(config, &topic, &vec![message; 70])).len(), 7, "{name}");
    }
}

#[test]
fn keyless_records_fill_a_batch_and_then_move_on() {
    let topic = Cluster::auto().topic("sticky", PARTITIONS);
    let written = write(config(&topic).batch_records(10), &topic, &numbered(0..70, 20));
    let runs = written.chunk_by(|one, next| one.partition == next.partition);
    assert_eq!(runs.map(<[_]>::len).collect::<Vec<_>>(), [10; 7]);
    assert_eq!(partitions(&written).len(), 7);
}

#[test]
fn a_custom_partitioner_chooses_unless_the_record_does() {
    let topic = Cluster::auto().topic("custom", PARTITIONS);
    let name = topic.name().to_owned();
    let by_length = Partitioner::custom(move |topic, key, count, _| {
        assert_eq!((topic, count), (name.as_str(), PARTITIONS as u32));
        key.map(|key| key.len() as i32)
    });
    let mut sender = Sender::new(config(&topic).partitioner(by_length), topic.name());
    let with = |key| Message::new("value").with_key(key);
    // The first round is accepted before the count is known, and the second after.
    for _ in 0..2 {
        sender.send(&[with("a"), with("abcde"), with("a").with_partition(3)]);
        sender.finish();
    }
    let chosen: Vec<_> = sender.finish().iter().map(|message| message.partition).collect();
    assert_eq!(chosen, [1, 5, 3, 1, 5, 3]);
    assert_eq!(
        sender.offer(&with("too long")),
        Err(ProduceError::UnknownPartition { partition: 8, count: 7 })
    );
}
