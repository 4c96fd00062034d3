//! The pipeline's input: numbered records that keep coming, so that every fault meets traffic.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use pollka::{Config, Outcome, ProduceError, Producer, Record, Report};

use crate::common::{PATIENCE_MS, size};
use crate::support::Topic;

/// Record N goes to partition N modulo this.
pub const PARTITIONS: i32 = 6;

/// The key and value of a record.
pub fn content(number: u64) -> (String, String) {
    (format!("key-{number}"), format!("reading {number} of the pipeline's input"))
}

pub struct Feeder {
    records: Arc<AtomicU64>,
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Feeder {
    pub fn start(topic: &Topic) -> Self {
        let mut producer = Producer::new(Config::new(topic.cluster().bootstrap()).linger_ms(20)).unwrap();
        let topic = producer.topic(topic.name()).unwrap();
        let mut feeder = Self { records: Arc::default(), is_stopped: Arc::default(), thread: None };
        let (records, is_stopped) = (feeder.records.clone(), feeder.is_stopped.clone());
        feeder.thread = Some(thread::spawn(move || {
            let check =
                |report: Report<'_>| assert!(matches!(report.outcome, Outcome::Stored { .. }), "{report:?}");
            let (start, per_ms) = (Instant::now(), size(1, 4));
            let mut number = 0;
            while !is_stopped.load(Ordering::Relaxed) {
                while number < start.elapsed().as_millis() as u64 * per_ms {
                    let (key, value) = content(number);
                    let partition = (number % PARTITIONS as u64) as i32;
                    match producer.produce(Record::to(topic).partition(partition).key(&key).value(&value)) {
                        Ok(()) => number += 1,
                        Err(ProduceError::QueueFull) => break,
                        Err(error) => panic!("{error}"),
                    }
                }
                records.store(number, Ordering::Relaxed);
                producer.poll(10, check).unwrap();
            }
            producer.close(PATIENCE_MS, check).unwrap();
        }));
        feeder
    }

    /// How many are stored or on their way.
    pub fn records(&self) -> u64 {
        self.records.load(Ordering::Relaxed)
    }

    /// Returns how many there are, once all are stored.
    pub fn stop(&mut self) -> u64 {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.thread.take().unwrap().join().unwrap();
        self.records()
    }
}

impl Drop for Feeder {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
    }
}
