//! Settings, records and waits that the tests share.

use std::thread;
use std::time::{Duration, Instant};

use pollka::{Config, Producer, Record};

use crate::support::{Group, Properties, Topic};

pub const TIMEOUT_MS: u32 = 120_000;

pub const EAGER: Properties = &[("partition.assignment.strategy", "range")];
pub const COOPERATIVE: Properties = &[("partition.assignment.strategy", "cooperative-sticky")];
pub const KIP_848: Properties = &[("group.protocol", "consumer")];
pub const BOTH_PROTOCOLS: [Properties; 2] = [EAGER, KIP_848];
pub const EVERY_STYLE: [Properties; 3] = [EAGER, COOPERATIVE, KIP_848];

pub const MANUAL: Properties = &[("enable.auto.commit", "false")];

pub fn config(group: &Group<'_>, settings: &[Properties]) -> Config {
    let mut config = Config::new(group.topic.cluster().bootstrap()).group_id(&group.id);
    let defaults = [
        ("auto.offset.reset", "earliest"),
        ("heartbeat.interval.ms", "300"),
        ("auto.commit.interval.ms", "100"),
    ];
    for (name, value) in defaults.iter().chain(settings.iter().copied().flatten()) {
        config.set(name, value).unwrap();
    }
    config
}

/// Adds `count` records to each of the first `partitions`. Their values count from 0.
pub fn fill(topic: &Topic, partitions: i32, count: u32) {
    let mut producer = Producer::new(Config::new(topic.cluster().bootstrap())).unwrap();
    let to = producer.topic(topic.name()).unwrap();
    for partition in 0..partitions {
        for number in 0..count {
            producer.produce(Record::to(to).partition(partition).value(&number.to_string())).unwrap();
        }
    }
    producer.close(TIMEOUT_MS, |report| assert_eq!(report.outcome.failure(), None)).unwrap();
}

/// Runs the cases at the same time, on threads that are named after them.
pub fn each<T: Send + std::fmt::Debug>(cases: impl IntoIterator<Item = T>, run: impl Fn(T) + Sync) {
    thread::scope(|scope| {
        for case in cases {
            let (name, run) = (format!("{} {case:?}", thread::current().name().unwrap_or_default()), &run);
            thread::Builder::new().name(name).spawn_scoped(scope, move || run(case)).unwrap();
        }
    });
}

#[track_caller]
pub fn until(goal: &str, mut is_met: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_met() {
        assert!(start.elapsed().as_millis() < TIMEOUT_MS.into(), "timed out waiting until {goal}");
        thread::sleep(Duration::from_millis(20));
    }
}
