//! A producer with a disk spool.

use std::fs;
use std::net::TcpListener;
use std::ops::Range;
use std::path::PathBuf;

use pollka::{Compression, Config, ProduceError, Producer, Record, Topic};

use crate::heap::{Meter, allocations};
use crate::support::{Cluster, DeadPort, unique_name};
use crate::traffic::{self, TIMEOUT_MS, value};

/// A spool's folder, which is removed when this is dropped.
struct Folder(PathBuf);

impl Folder {
    fn new() -> Self {
        Self(PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("memory-spool-{}", std::process::id())))
    }

    fn for_spool(&self, config: Config) -> Config {
        config.spool_directory(self.0.to_str().unwrap()).spool_max_bytes(1 << 30)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

/// Spools the records, to each topic in turn, and makes them durable.
fn spool(producer: &mut Producer, topics: &[Topic], numbers: Range<u64>) {
    for (number, &topic) in numbers.zip(topics.iter().cycle()) {
        while let Err(error) = producer.produce(Record::to(topic).value(&value(number)).token(number)) {
            assert_eq!(error, ProduceError::QueueFull);
            producer.poll(1_000, |report| assert_eq!(report.outcome.failure(), None)).unwrap();
        }
    }
    producer.sync().unwrap();
}

pub fn an_outage_with_600_topics_stays_within_the_budget() {
    const TOPICS: usize = 200;
    // It never answers. One that refused would be looked up again, which allocates.
    let (silent, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), Folder::new());
    let config =
        Config::new(&silent.local_addr().unwrap().to_string()).memory(2 << 20).max_topics(TOPICS as u32);
    let config = folder.for_spool(config.compression(Compression::Zstd));
    for run in 0..3 {
        let names = Vec::from_iter((0..TOPICS).map(|index| format!("{run}{index:0>248}")));
        let mut topics = Vec::with_capacity(TOPICS);
        let meter = Meter::start();
        let mut producer = Producer::new(config.clone()).unwrap();
        producer.poll(0, |_| {}).unwrap();
        topics.extend(names.iter().map(|name| producer.topic(name).unwrap()));
        spool(&mut producer, &topics, 0..4_000);
        let warm = allocations();
        spool(&mut producer, &topics, 4_000..12_000);
        assert_eq!(allocations() - warm, 0, "allocations of run {run}");
        assert_eq!(producer.queued_records(), (run + 1) * 12_000);
        meter.assert_within(2 << 20, "spool");
    }
}

pub fn draining_and_spooling_allocate_nothing() {
    const BACKLOG: u64 = 200_000;
    for (codec, id) in
        [(Compression::None, ""), (Compression::Zstd, ""), (Compression::None, &*unique_name("id"))]
    {
        let (port, folder, topic) =
            (DeadPort::new(), Folder::new(), Cluster::main().topic("steady-spool", 3));
        let offline = folder.for_spool(Config::new(&port.address().to_string()).compression(codec));
        let mut producer = Producer::new(offline).unwrap();
        let topics = [producer.topic(topic.name()).unwrap()];
        spool(&mut producer, &topics, 0..BACKLOG);
        drop(producer);

        let meter = Meter::start();
        let mut producer =
            Producer::new(folder.for_spool(traffic::config(&topic).compression(codec).transactional_id(id)))
                .unwrap();
        let topics = [producer.topic(topic.name()).unwrap()];
        for _ in 0..TIMEOUT_MS / 100 {
            if producer.queued_records() > BACKLOG / 2 {
                producer.poll(100, |_| {}).unwrap();
            }
        }
        producer.sync().unwrap();
        let warm = allocations();
        spool(&mut producer, &topics, BACKLOG..2 * BACKLOG);
        producer.flush(TIMEOUT_MS, |report| assert_eq!(report.outcome.failure(), None)).unwrap();
        assert_eq!(allocations() - warm, 0, "allocations with {codec}");
        meter.assert_within(producer.plan().budget_bytes(), "spool");
        // The markers of transactions take offsets too.
        let offsets = (0..3).map(|partition| topic.watermarks(partition).1).sum::<i64>();
        assert!(offsets == 2 * BACKLOG as i64 || (!id.is_empty() && offsets > 2 * BACKLOG as i64));
    }
}
