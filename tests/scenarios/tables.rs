//! More topics, partitions and brokers than a client's tables hold, and what asking about them costs.

use pollka::core::{Consumer, Instant, Now, Producer};
use pollka::mock::{self, Api, MemoryNetwork};
use pollka::{Config, ErrorKind, Offset, Outcome, ProduceError, Record, Report};

use crate::support::{Cluster, kcat};

const SMALL_BYTES: usize = 256 << 10;

/// One producer and a simulated cluster, under virtual time.
struct Rig {
    network: MemoryNetwork,
    producer: Producer,
    config: Config,
    now_ms: u64,
    outcomes: Vec<Outcome>,
}

impl Rig {
    fn new(brokers: u32, change: impl FnOnce(Config) -> Config) -> Self {
        let network = MemoryNetwork::new(mock::Cluster::new(brokers));
        let (host, port) = network.cluster.address(1);
        let config = change(Config::new(&format!("{host}:{port}")));
        Self {
            producer: Producer::new(&config, 1).unwrap(),
            network,
            config,
            now_ms: 0,
            outcomes: Vec::new(),
        }
    }

    fn now(&self) -> Now {
        Now { instant: Instant::from_millis(self.now_ms), unix_ms: 1_800_000_000_000 + self.now_ms as i64 }
    }

    fn step(&mut self) {
        self.now_ms += 5;
        let now = self.now().instant;
        self.producer.drive(&mut self.network, now);
        self.producer.take_reports(|report| self.outcomes.push(report.outcome));
        self.network.cluster.advance(self.now_ms);
    }

    fn run_ms(&mut self, time_ms: u64) {
        (0..time_ms / 5).for_each(|_| self.step());
    }

    fn flush(&mut self) {
        let due_ms = self.now_ms + 60_000;
        while self.producer.queued_records() > 0 {
            assert!(self.now_ms < due_ms, "stalled: {:?}", self.producer.obstacle());
            self.step();
        }
    }

    /// Waits for room as an application would.
    fn send(&mut self, name: &str, partition: i32) {
        for _ in 0..10_000 {
            let now = self.now();
            let sent = self.producer.topic(name).and_then(|topic| {
                Ok(self.producer.produce(Record::to(topic).partition(partition).value(name), now)?)
            });
            match sent.map_err(|error| error.kind()) {
                Ok(()) => return,
                Err(
                    ErrorKind::TableFull { table: "topics", .. }
                    | ErrorKind::Produce(ProduceError::QueueFull),
                ) => self.step(),
                Err(kind) => panic!("{kind}"),
            }
        }
        panic!("no room came: {:?}", self.producer.obstacle());
    }

    fn traffic_bytes(&self) -> u64 {
        let stats = self.producer.stats(self.now().instant);
        stats.bytes_sent + stats.bytes_received
    }

    #[track_caller]
    fn assert_stored(&self, count: usize) {
        assert_eq!(self.outcomes.iter().find_map(Outcome::failure), None);
        assert_eq!(self.outcomes.len(), count);
    }

    /// How many records a new consumer reads of these partitions, once it has `expected` or a minute has passed.
    fn read(&mut self, name: &str, partitions: i32, expected: usize) -> usize {
        let (mut consumer, mut count) = (Consumer::new(&self.config, 2).unwrap(), 0);
        (0..partitions).for_each(|partition| consumer.assign(name, partition, Offset::Beginning).unwrap());
        self.producer.purge(&mut self.network, Instant::from_millis(self.now_ms));
        let due_ms = self.now_ms + 60_000;
        while count < expected && self.now_ms < due_ms {
            self.now_ms += 20;
            consumer.drive(&mut self.network, Instant::from_millis(self.now_ms));
            while let Some(batch) = consumer.next_batch().unwrap() {
                count += batch.into_iter().count();
            }
            self.network.cluster.advance(self.now_ms);
        }
        count
    }
}

#[test]
fn a_small_producer_writes_to_3000_topics_in_turn_for_under_1000_bytes_each() {
    let mut rig = Rig::new(3, |config| config.memory(SMALL_BYTES));
    for index in 0..3000 {
        rig.network.cluster.create_topic(&format!("device-{index}"), 1);
        rig.send(&format!("device-{index}"), 0);
        rig.flush();
    }
    rig.assert_stored(3000);
    assert!(rig.traffic_bytes() < 3000 * 1000, "{}", rig.traffic_bytes());
    assert!(rig.network.cluster.requests(Api::InitProducerId) <= 3);
}

#[test]
fn a_topic_that_comes_back_has_none_of_its_records_taken_for_repeats() {
    // The second has room for every topic, and for the partitions of only two.
    for (topics, partitions, epoch) in [(2, 100, 0), (8, 6, 0), (2, 100, i16::MAX - 3)] {
        let mut rig = Rig::new(3, |config| config.max_topics(topics).max_partitions(partitions));
        rig.network.cluster.set_producer_epoch(epoch);
        let names = ["a", "b", "c", "d", "e"];
        names.iter().for_each(|name| _ = rig.network.cluster.create_topic(name, 3));
        for round in 0..6 {
            for name in names {
                (0..3).for_each(|partition| rig.send(name, partition));
                // Otherwise several topics are busy at once.
                if round % 2 == 0 {
                    rig.flush();
                }
            }
        }
        rig.flush();
        rig.assert_stored(90);
        assert_eq!(rig.read("c", 3, 18), 18);
    }
}

#[test]
fn a_handle_lasts_until_the_table_is_full_and_never_sends_to_another_topic() {
    let mut rig = Rig::new(1, |config| config.max_topics(2));
    rig.network.cluster.options.auto_create_partitions = Some(1);
    let [old, busy] = ["old", "busy"].map(|name| rig.producer.topic(name).unwrap());
    rig.run_ms(600_000);
    let now = rig.now();
    for topic in [busy, old] {
        rig.producer.produce(Record::to(topic), now).unwrap();
    }
    let error = rig.producer.topic("new").unwrap_err();
    assert!(error.to_string().contains("raise memory.max.topics: or poll"), "{error}");
    rig.flush();
    rig.producer.produce(Record::to(busy), now).unwrap();
    rig.flush();

    assert_eq!(rig.producer.topic("not a name").unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert_eq!(rig.producer.topic_name(old), Some("old"));
    let new = rig.producer.topic("new").unwrap();
    assert_eq!(
        [old, busy, new].map(|topic| rig.producer.topic_name(topic)),
        [None, Some("busy"), Some("new")]
    );
    assert_eq!(rig.producer.produce(Record::to(old), now), Err(ProduceError::ReleasedTopic));
    assert_ne!(rig.producer.topic("old").unwrap(), old);
    let foreign = Producer::new(&rig.config, 7).unwrap().topic("old").unwrap();
    assert_eq!(rig.producer.produce(Record::to(foreign), now), Err(ProduceError::ForeignTopic));
}

#[test]
fn a_record_for_a_missing_topic_costs_little_however_many_topics_are_known() {
    let mut rig = Rig::new(3, |config| config);
    for index in 0..200 {
        rig.network.cluster.create_topic(&format!("device-{index}"), 3);
        rig.send(&format!("device-{index}"), 0);
    }
    rig.flush();
    let before_bytes = rig.traffic_bytes();
    for _ in 0..60 {
        rig.send("missing", 0);
        rig.run_ms(10_000);
    }
    let bytes_each = (rig.traffic_bytes() - before_bytes) / 60;
    assert!(bytes_each < 1000, "{bytes_each}");
}

#[test]
fn a_busy_producer_does_not_create_again_a_topic_that_it_used_once() {
    let mut rig = Rig::new(2, |config| config);
    rig.network.cluster.options.auto_create_partitions = Some(2);
    rig.send("once", 0);
    rig.flush();
    rig.network.cluster.delete_topic("once");
    for round in 0..40 {
        (0..2).for_each(|partition| rig.send("busy", partition));
        // A lost connection is a reason to ask about every topic that is in use.
        rig.network.cluster.stop_broker(1 + round % 2);
        rig.run_ms(2_000);
        rig.network.cluster.start_broker(1 + round % 2);
        rig.run_ms(10_000);
    }
    rig.assert_stored(81);
    assert!(rig.network.cluster.topic("once").is_none());
}

#[test]
fn default_clients_write_and_read_a_topic_of_10000_partitions() {
    let mut rig = Rig::new(3, |config| config);
    rig.network.cluster.create_topic("wide", 10_000);
    (0..10_000).for_each(|partition| rig.send("wide", partition));
    rig.flush();
    rig.assert_stored(10_000);
    assert_eq!(rig.read("wide", 10_000, 10_000), 10_000);
}

#[test]
fn brokers_take_turns_in_a_table_that_is_too_small_for_those_in_use() {
    let mut rig = Rig::new(12, |config| config.max_brokers(3));
    rig.network.cluster.create_topic("spread", 24);
    for _ in 0..5 {
        (0..24).for_each(|partition| rig.send("spread", partition));
        rig.run_ms(300);
    }
    rig.flush();
    rig.assert_stored(120);
    assert_eq!(rig.read("spread", 24, 120), 120);
}

#[test]
fn a_broker_that_is_not_in_use_gives_way_at_once_and_for_good() {
    let mut rig = Rig::new(30, |config| config.memory(SMALL_BYTES));
    rig.network.cluster.create_topic("spread", 30);
    (25..30).for_each(|partition| rig.send("spread", partition));
    rig.run_ms(1_000);
    rig.assert_stored(5);
    let connects = rig.producer.stats(rig.now().instant).connects;
    for _ in 0..100 {
        (25..30).for_each(|partition| rig.send("spread", partition));
        rig.run_ms(100);
    }
    rig.assert_stored(505);
    assert_eq!(rig.producer.stats(rig.now().instant).connects, connects);
}

/// `TOPICS=3000` runs it at full size.
#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn kafka_takes_every_record_of_topics_that_are_released_and_come_back() {
    let count = std::env::var("TOPICS").map_or(40, |count| count.parse().unwrap());
    for cluster in [Cluster::auto(), Cluster::old()] {
        let topics: Vec<_> = (0..count).map(|_| cluster.topic("turn", 1)).collect();
        let mut producer =
            pollka::Producer::new(Config::new(cluster.bootstrap()).memory(SMALL_BYTES)).unwrap();
        for (round, topic) in (0..2).flat_map(|round| topics.iter().map(move |topic| (round, topic))) {
            let handle = producer.topic(topic.name()).unwrap();
            producer.produce(Record::to(handle).value(&round.to_string())).unwrap();
            let check = |report: Report<'_>| {
                assert_eq!(report.outcome, Outcome::Stored { partition: 0, offset: round })
            };
            producer.flush(60_000, check).unwrap();
        }
        let bytes_each = (producer.stats().bytes_sent + producer.stats().bytes_received) / (2 * count);
        println!("{}: {bytes_each} bytes a topic", cluster.name());
        assert!(bytes_each < 1000);
        assert_eq!(kcat::read(&topics[1], &[]).len(), 2);
    }
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn three_real_brokers_take_turns_in_one_place() {
    let topic = Cluster::main().topic("one-place", 6);
    let config = Config::new(topic.cluster().bootstrap()).max_brokers(1);
    let mut producer = pollka::Producer::new(config.clone()).unwrap();
    let mut consumer = pollka::Consumer::new(config).unwrap();
    let handle = producer.topic(topic.name()).unwrap();
    for partition in 0..6 {
        producer.produce(Record::to(handle).partition(partition).value("x")).unwrap();
        consumer.assign(topic.name(), partition, Offset::Beginning).unwrap();
    }
    producer.flush(60_000, |report| assert_eq!(report.outcome.failure(), None)).unwrap();
    assert_eq!(kcat::read(&topic, &[]).len(), 6);
    let mut read = [(); 6].map(|()| consumer.poll(60_000).unwrap().unwrap().partition());
    read.sort_unstable();
    assert_eq!(read, [0, 1, 2, 3, 4, 5]);
}
