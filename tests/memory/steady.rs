//! Once warm, a client with the default budget allocates nothing.

use std::thread;
use std::time::Duration;

use pollka::{Compression, Consumer, ErrorKind, Offset, Producer};

use crate::CODECS;
use crate::heap::{Meter, allocations};
use crate::support::{Cluster, Message, Topic, java};
use crate::traffic::{self, TIMEOUT_MS, config, consume, produce};

const PARTITIONS: u64 = 3;
const WARM_UP: u64 = 50_000;
const MILLION: u64 = 1_000_000;
/// More than the batch that a consumer's warm-up may run over by.
const SPARE: u64 = 10_000;
const METADATA_AGE_MS: u32 = 100;

pub fn a_million_records_each_way_allocate_nothing_with_every_codec() {
    for codec in CODECS {
        let topic = Cluster::main().topic_with("steady", PARTITIONS as i32, 1, &[]);
        let total = write_a_million(&topic, codec);
        let label = format!("{codec} consumer");
        let meter = Meter::start();
        let mut consumer = refreshing_consumer(&topic);
        let left = total - consume(&mut consumer, PARTITIONS, WARM_UP);
        let warm = allocations();
        assert_eq!(consume(&mut consumer, PARTITIONS, left), left);
        await_refresh(&mut consumer, &topic);
        assert_eq!(allocations() - warm, 0, "allocations of the {label}");
        assert!(left >= MILLION);
        meter.assert_within(consumer.plan().budget_bytes(), &label);
    }
}

/// Java frames its codecs differently, and its zstd asks for a far larger window.
pub fn reading_what_java_wrote_allocates_nothing_with_every_codec() {
    let message = |number| Message::new(traffic::value(number)).with_partition((number % PARTITIONS) as i32);
    let messages: Vec<_> = (0..WARM_UP).map(message).collect();
    for codec in CODECS {
        let topic = Cluster::main().topic_with("steady-java", PARTITIONS as i32, 1, &[]);
        let properties = [("compression.type", codec.name()), ("batch.size", "200000"), ("linger.ms", "500")];
        java::write(&topic, &messages, &properties);
        let label = format!("consumer of Java's {codec}");
        let meter = Meter::start();
        let mut consumer = refreshing_consumer(&topic);
        consume(&mut consumer, PARTITIONS, WARM_UP);
        let warm = allocations();
        for _ in 0..MILLION / WARM_UP {
            for partition in 0..PARTITIONS as i32 {
                consumer.seek(topic.name(), partition, Offset::Beginning).unwrap();
            }
            assert_eq!(consume(&mut consumer, PARTITIONS, WARM_UP), WARM_UP);
        }
        await_refresh(&mut consumer, &topic);
        assert_eq!(allocations() - warm, 0, "allocations of the {label}");
        meter.assert_within(consumer.plan().budget_bytes(), &label);
    }
}

/// Returns how many records it stored in all.
fn write_a_million(topic: &Topic, codec: Compression) -> u64 {
    let (label, end) = (format!("{codec} producer"), WARM_UP + MILLION + SPARE);
    let meter = Meter::start();
    let config = config(topic).compression(codec).metadata_max_age_ms(METADATA_AGE_MS);
    let mut producer = Producer::new(config).unwrap();
    produce(&mut producer, topic, PARTITIONS, 0..WARM_UP);
    let warm = allocations();
    produce(&mut producer, topic, PARTITIONS, WARM_UP..end);

    // Lone records take one request each, so any request beyond theirs is a refresh.
    let (before, mut lone) = (producer.stats().requests, 0);
    while producer.stats().requests < before + lone + 2 {
        assert!(lone < 300, "the metadata should have been refreshed");
        thread::sleep(Duration::from_millis(METADATA_AGE_MS.into()));
        produce(&mut producer, topic, PARTITIONS, end + lone..end + lone + 1);
        lone += 1;
    }
    let stats = producer.stats();
    assert_eq!(allocations() - warm, 0, "allocations of the {label}");
    assert_eq!(stats.bytes_sent < 100 * end, codec != Compression::None, "whether the {label} compressed");
    meter.assert_within(producer.plan().budget_bytes(), &label);
    end + lone
}

fn refreshing_consumer(topic: &Topic) -> Consumer {
    traffic::consumer(config(topic).metadata_max_age_ms(METADATA_AGE_MS), topic, PARTITIONS)
}

/// A partition is declared missing only once several refreshes have lacked it, so this proves that some ran.
fn await_refresh(consumer: &mut Consumer, topic: &Topic) {
    consumer.assign(topic.name(), PARTITIONS as i32, Offset::Beginning).unwrap();
    let error = consumer.poll(TIMEOUT_MS).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnknownPartition { count: PARTITIONS as u32 });
}
