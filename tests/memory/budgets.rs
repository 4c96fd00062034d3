//! Real work in small budgets.

use pollka::Producer;

use crate::heap::Meter;
use crate::support::{Cluster, Message, java};
use crate::traffic::{self, config, consume, produce};

pub fn a_producer_works_in_64_kib() {
    produce_within(64 << 10, 3, 50_000);
}

pub fn a_producer_reaches_2000_partitions_in_1_mib() {
    produce_within(1 << 20, 2_000, 20_000);
}

pub fn a_consumer_reads_16_kib_batches_in_128_kib() {
    const BUDGET_BYTES: usize = 128 << 10;
    const COUNT: u64 = 30_000;
    let topic = Cluster::main().topic_with("small-consumer", 3, 1, &[]);
    let message = |number| Message::new(traffic::value(number)).with_partition((number % 3) as i32);
    let messages: Vec<_> = (0..COUNT).map(message).collect();
    // With this linger, only the last batch of a partition goes before it is full.
    java::write(&topic, &messages, &[("batch.size", "16384"), ("linger.ms", "60000")]);

    let meter = Meter::start();
    let mut consumer = traffic::consumer(config(&topic).memory(BUDGET_BYTES), &topic, 3);
    let first_batch = consume(&mut consumer, 3, 1);
    assert!(first_batch > 140, "{first_batch} records do not fill 16 KiB");
    assert_eq!(first_batch + consume(&mut consumer, 3, COUNT - first_batch), COUNT);
    meter.assert_within(BUDGET_BYTES, "consumer");
}

fn produce_within(budget_bytes: usize, partitions: u64, count: u64) {
    let topic = Cluster::main().topic_with("small-producer", partitions as i32, 1, &[]);
    let meter = Meter::start();
    let mut producer = Producer::new(config(&topic).memory(budget_bytes)).unwrap();
    produce(&mut producer, &topic, partitions, 0..count);
    meter.assert_within(budget_bytes, "producer");

    let meter = Meter::start();
    let mut consumer = traffic::consumer(config(&topic), &topic, partitions);
    assert_eq!(consume(&mut consumer, partitions, count), count);
    meter.assert_within(consumer.plan().budget_bytes(), "its reader");
}
