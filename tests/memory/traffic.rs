//! Numbered records, sent and checked without allocating. Record `n` goes to partition `n % partitions`.

use std::io::Write;
use std::ops::Range;
use std::time::Instant;

use pollka::{Config, Consumer, Header, Offset, Outcome, ProduceError, Producer, Record, Report};

use crate::process;
use crate::support::Topic;

pub const TIMEOUT_MS: u32 = 180_000;

pub fn config(topic: &Topic) -> Config {
    Config::new(topic.cluster().bootstrap())
}

/// 100 bytes that compress, but not to nothing.
pub fn value(number: u64) -> [u8; 100] {
    let mut value = [b' '; 100];
    let noise = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    write!(&mut value[..], r#"{{"number":{number},"sensor":"pump","reading":{noise}}}"#).unwrap();
    value
}

/// Stores the records, and checks that each is reported once, in its own place.
pub fn produce(producer: &mut Producer, topic: &Topic, partitions: u64, numbers: Range<u64>) {
    let (topic, start) = (producer.topic(topic.name()).unwrap(), Instant::now());
    let mut reported = 0;
    let mut check = |report: Report<'_>| {
        let (partition, offset) = ((report.token % partitions) as i32, (report.token / partitions) as i64);
        assert_eq!(report.outcome, Outcome::Stored { partition, offset });
        reported += 1;
    };
    let headers = [Header::new("unit", "bar")];
    for number in numbers.clone() {
        let (key, value) = (number.to_be_bytes(), value(number));
        let record = Record::to(topic).key(&key).value(&value).headers(&headers).token(number);
        while let Err(error) = producer.produce(record.partition((number % partitions) as i32)) {
            assert_eq!(error, ProduceError::QueueFull);
            assert!(start.elapsed().as_millis() < TIMEOUT_MS.into(), "stuck: {:?}", producer.obstacle());
            producer.poll(1_000, &mut check).unwrap();
            assert_eq!(process::threads(), 1);
        }
    }
    producer.flush(TIMEOUT_MS, &mut check).unwrap();
    assert_eq!((reported, process::threads()), (numbers.end - numbers.start, 1));
}

/// A consumer of every partition, from the beginning.
pub fn consumer(config: Config, topic: &Topic, partitions: u64) -> Consumer {
    let mut consumer = Consumer::new(config).unwrap();
    for partition in 0..partitions as i32 {
        consumer.assign(topic.name(), partition, Offset::Beginning).unwrap();
    }
    consumer
}

/// Reads whole batches until it has `at_least` records, checks each, and returns how many there were.
pub fn consume(consumer: &mut Consumer, partitions: u64, at_least: u64) -> u64 {
    let mut count = 0;
    while count < at_least {
        let batch = consumer.poll(TIMEOUT_MS).unwrap().expect("more records should come");
        for record in &batch {
            let number = record.offset as u64 * partitions + batch.partition() as u64;
            assert_eq!(record.value, Some(&value(number)[..]));
            count += 1;
        }
        assert_eq!(process::threads(), 1);
    }
    count
}
