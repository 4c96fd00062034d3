//! Records through real Kafka, with the host's own kcat as the witness.

use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs};

use pollka::{Compression, Config, Consumer, Offset, Producer, Record, Report};

const PATIENCE_MS: u32 = 60_000;
const RECORDS: u64 = 200;
/// Tokens, like timestamps, must keep their upper half.
const FIRST_TOKEN: u64 = 1 << 40;

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run scripts/cross"))
}

fn config() -> Config {
    Config::new(&setting("POLLKA_BROKERS"))
}

fn topic(label: &str) -> String {
    format!("{}-{label}", setting("POLLKA_TOPIC_PREFIX"))
}

fn value(number: u64) -> String {
    format!("{number:0100}")
}

fn unix_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64
}

fn fill(config: Config, topic: &str) -> Producer {
    let mut producer = Producer::new(config).unwrap();
    let topic = producer.topic(topic).unwrap();
    for number in 0..RECORDS {
        producer.produce(Record::to(topic).value(&value(number)).token(FIRST_TOKEN + number)).unwrap();
    }
    producer
}

/// Sends what `fill` queued at `start_ms` or later, and reads it back with both clients.
fn drain_and_check(producer: Producer, topic: &str, start_ms: i64) {
    let mut tokens = Vec::new();
    let on_report = |report: Report<'_>| {
        assert_eq!(report.outcome.failure(), None);
        tokens.push(report.token);
    };
    producer.close(PATIENCE_MS, on_report).unwrap();
    assert_eq!(tokens, Vec::from_iter(FIRST_TOKEN..FIRST_TOKEN + RECORDS));

    let (mut consumer, mut values) = (Consumer::new(config()).unwrap(), Vec::new());
    consumer.assign(topic, 0, Offset::Beginning).unwrap();
    while values.len() < RECORDS as usize {
        for record in &consumer.poll(PATIENCE_MS).unwrap().expect("a batch") {
            assert!((start_ms..=unix_ms()).contains(&record.timestamp_ms), "{record:?}");
            values.push(String::from_utf8(record.value.unwrap().into()).unwrap());
        }
    }
    assert_eq!(values, Vec::from_iter((0..RECORDS).map(value)));

    let mut kcat = Command::new("kcat");
    kcat.args(["-C", "-e", "-q", "-X", "check.crcs=true", "-b", &setting("POLLKA_BROKERS"), "-t", topic]);
    assert_eq!(Vec::from_iter(str::from_utf8(&kcat.output().unwrap().stdout).unwrap().lines()), values);
}

#[test]
fn every_codec_comes_back_identical() {
    use Compression::*;
    for codec in [None, Gzip, Snappy, Lz4, Zstd] {
        let (topic, start_ms) = (topic(&format!("{codec:?}")), unix_ms());
        drain_and_check(fill(config().compression(codec), &topic), &topic, start_ms);
    }
}

#[test]
fn a_spool_larger_than_the_address_space_keeps_records_for_the_next_run() {
    let (topic, start_ms) = (topic("spool"), unix_ms());
    let folder = env::temp_dir().join(&topic);
    let spooled = |config: Config| config.spool_directory(folder.to_str().unwrap()).spool_max_bytes(1 << 32);
    fill(spooled(Config::new("")), &topic).close(0, |report| panic!("{report:?}")).unwrap();
    drain_and_check(Producer::new(spooled(config())).unwrap(), &topic, start_ms);
    fs::remove_dir_all(folder).unwrap();
}
