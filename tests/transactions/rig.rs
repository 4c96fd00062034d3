//! A simulated cluster, in either version of transactions.

use std::thread;
use std::time::{Duration, Instant};

use pollka::Config;
use pollka::mock::{Cluster, LogRecord, Server};

pub const TIMEOUT_MS: u32 = 30_000;

pub struct Rig(pub Server);

impl Rig {
    /// Three brokers, with one partition each of `in`, `out` and `other`.
    pub fn new(is_old: bool) -> Self {
        let mut cluster = Cluster::new(3);
        cluster.options.has_old_transactions = is_old;
        for topic in ["in", "out", "other"] {
            cluster.create_topic(topic, 1);
        }
        Self(Server::start(cluster).unwrap())
    }

    pub fn each() -> impl Iterator<Item = Self> {
        [false, true].into_iter().map(Self::new)
    }

    pub fn config(&self) -> Config {
        Config::new(&self.0.bootstrap())
    }

    pub fn append(&self, topic: &str, values: &[impl AsRef<[u8]>]) {
        let records = Vec::from_iter(values.iter().map(LogRecord::new));
        self.0.with(|cluster| cluster.partition(topic, 0).append_records(&records));
    }

    /// What a `read_committed` consumer gets, once no transaction is open.
    pub fn committed(&self, topic: &str) -> Vec<String> {
        eventually(|| !self.0.with(|cluster| cluster.transaction("id").is_open()));
        let records = self.0.with(|cluster| cluster.partition(topic, 0).committed_records());
        records.into_iter().map(|record| String::from_utf8(record.value.unwrap()).unwrap()).collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let errors = self.0.with(|cluster| cluster.protocol_errors().to_vec());
        assert!(errors.is_empty() || thread::panicking(), "{errors:?}");
    }
}

#[track_caller]
pub fn eventually(mut is_done: impl FnMut() -> bool) {
    let until = Instant::now() + Duration::from_millis(TIMEOUT_MS.into());
    while !is_done() {
        assert!(Instant::now() < until, "it did not happen in time");
        thread::sleep(Duration::from_millis(2));
    }
}

pub fn numbers(range: std::ops::Range<u32>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}
