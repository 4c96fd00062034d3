//! What fetches cost, and how they share out.

use crate::clients::*;
use crate::data::*;
use crate::support::Cluster;

#[test]
fn idle_fetches_of_a_hundred_partitions_stay_small() {
    let topic = Cluster::auto().topic("session", 100);
    let mut consumer = consumer(config(&topic).fetch_wait_ms(20).partition_eof(true), &topic);
    assert_same(&read_to_end(&mut consumer), &[]);
    let before = consumer.stats();
    let after = until("twenty fetches", || {
        assert!(consumer.poll(50).unwrap().is_none());
        Some(consumer.stats()).filter(|stats| stats.requests >= before.requests + 20)
    });
    let bytes = after.bytes_sent + after.bytes_received - before.bytes_sent - before.bytes_received;
    // Naming every partition would take over 6,000 bytes each time.
    assert!(bytes / (after.requests - before.requests) < 500, "{before:?} {after:?}");
    let written = write(config(&topic), &topic, &dealt(numbered(0..1, 20), 73..74));
    assert_same(&take(&mut consumer, 1), &written);
}

#[test]
fn small_fetch_limits_starve_no_partition() {
    for cluster in [Cluster::auto(), Cluster::old()] {
        let topic = cluster.topic("fair", 5);
        let written = write(config(&topic).batch_records(2), &topic, &dealt(numbered(0..400, 500), 0..5));
        for config in [config(&topic).fetch_max_bytes(100), config(&topic).partition_fetch_bytes(100)] {
            let found = take(&mut consumer(config, &topic), 400);
            // Each partition has 80 records, so none is finished by then.
            let is_served = |partition| found[..60].iter().any(|message| message.partition == partition);
            assert!((0..5).all(is_served), "{:?}", &found[..60]);
            assert_same(&by_partition(found), &by_partition(written.clone()));
        }
    }
}

#[test]
fn one_consumer_keeps_several_topics_apart() {
    let topics = ["left", "right"].map(|label| Cluster::main().topic(label, 3));
    let mut consumer = consumer(config(&topics[0]), &topics[0]);
    park(&mut consumer);
    consumer.assign(topics[1].name(), 2, pollka::Offset::Beginning).unwrap();
    for topic in topics.iter().rev() {
        let written = write(config(topic), topic, &dealt(numbered(0..3, 20), 2..3));
        let batch = promptly(|| next_batch(&mut consumer));
        assert_eq!(batch.topic(), topic.name());
        assert_same(&messages(&batch), &written);
    }
}
