//! What idling costs, and that it delays nothing. `consumer_positions` has the same for a seek.

use crate::clients::*;
use crate::data::*;
use crate::support::Cluster;

#[test]
fn an_idle_producer_neither_wakes_nor_sends_though_its_metadata_and_connections_age() {
    let topic = Cluster::auto().topic("asleep", 1);
    let mut sender = Sender::new(config(&topic).metadata_max_age_ms(500).max_idle_ms(500), topic.name());
    sender.send(&numbered(0..1, 20));
    sender.finish();
    until("the last reply", || {
        sender.poll(50);
        sender.producer.watch().timeout_ms.is_none().then_some(())
    });

    let before = sender.producer.stats();
    assert_eq!(pollka::wait([Some(sender.producer.watch())], 1_500), Ok([false]));
    // Nor does a poll that it did not ask for find anything to do.
    sender.poll(50);
    assert_eq!((sender.producer.stats(), sender.producer.watch().timeout_ms), (before, None));

    sender.send(&numbered(1..2, 20));
    assert_same(&promptly(|| sender.finish()), &read(config(&topic), &topic));
}

#[test]
fn a_parked_fetch_delays_neither_a_new_record_nor_a_close() {
    let topic = Cluster::auto().topic("parked", 3);
    let mut consumer = consumer(config(&topic), &topic);
    park(&mut consumer);
    let written = write(config(&topic), &topic, &dealt(numbered(0..1, 20), 2..3));
    assert_same(&promptly(|| take(&mut consumer, 1)), &written);
    park(&mut consumer);
    promptly(|| consumer.close(PATIENCE_MS)).unwrap();
}
