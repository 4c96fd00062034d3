//! A spool's folder, and the steps that tests take with its producer.

use std::path::{Path, PathBuf};
use std::time::Instant;

use pollka::{Config, Outcome, ProduceError, Producer, Record};

use crate::support::{Topic, kcat, unique_name};

pub const LIMIT_MS: u32 = 60_000;
/// With no address to connect to, the link is down.
pub const OFFLINE: &str = "";

/// A path that does not exist yet. Dropping it removes what is there.
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn new() -> Self {
        Self(Path::new(env!("CARGO_TARGET_TMPDIR")).join(unique_name("spool")))
    }

    pub fn path(&self) -> &str {
        self.0.to_str().unwrap()
    }

    pub fn open(&self, brokers: &str) -> Producer {
        Producer::new(config(self.path(), brokers)).unwrap()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.0);
    }
}

pub fn config(directory: &str, brokers: &str) -> Config {
    Config::new(brokers).memory(1 << 20).spool_directory(directory).spool_max_bytes(2 << 30)
}

/// Produces, and polls for room if need be. No report may come meanwhile.
pub fn spool(producer: &mut Producer, record: Record<'_>) {
    while let Err(error) = producer.produce(record) {
        assert_eq!(error, ProduceError::QueueFull);
        assert_eq!(producer.poll(0, |_| {}).unwrap(), 0);
    }
}

pub fn spool_values(producer: &mut Producer, topic: &Topic, values: &[(u64, &str)]) {
    let topic = producer.topic(topic.name()).unwrap();
    values.iter().for_each(|&(token, value)| spool(producer, Record::to(topic).value(value).token(token)));
}

/// Flushes, and returns each report's token and outcome.
pub fn drain(producer: &mut Producer) -> Vec<(u64, Outcome)> {
    let mut reports = Vec::new();
    producer.flush(LIMIT_MS, |report| reports.push((report.token, report.outcome))).unwrap();
    reports
}

/// Flushes, and returns the tokens of the records, which must all be stored.
pub fn deliver(producer: &mut Producer) -> Vec<u64> {
    let reports = drain(producer);
    assert!(reports.iter().all(|(_, outcome)| matches!(outcome, Outcome::Stored { .. })), "{reports:?}");
    reports.into_iter().map(|(token, _)| token).collect()
}

/// Polls until `is_so`. No report may come meanwhile.
pub fn poll_until(producer: &mut Producer, mut is_so: impl FnMut(&mut Producer) -> bool) {
    let start = Instant::now();
    while !is_so(producer) {
        assert!(start.elapsed().as_millis() < LIMIT_MS.into(), "timed out: {:?}", producer.obstacle());
        producer.poll(20, |report| panic!("unexpected {report:?}")).unwrap();
    }
}

pub fn values(topic: &Topic) -> Vec<String> {
    kcat::read(topic, &[]).into_iter().map(|read| String::from_utf8(read.value.unwrap()).unwrap()).collect()
}
