//! A topic is created again, and one broker goes on listing the old one.

use std::iter;

use pollka::core::{Instant, Now, Producer};
use pollka::mock::{Api, Cluster, MemoryNetwork};
use pollka::{Config, ErrorKind, Event, Outcome, Record};

use crate::world::START_UNIX_MS;

const TOPIC: &str = "again";
/// The topic's leader, and the broker that lags.
const LEADER: i32 = 1;
const LAGGARD: i32 = 2;

struct Run {
    producer: Producer,
    network: MemoryNetwork,
    now_ms: u64,
}

impl Run {
    fn new() -> Self {
        let mut cluster = Cluster::new(2);
        cluster.create_topic(TOPIC, 1);
        cluster.set_lagging(LAGGARD, true);
        let producer = Producer::new(&Config::new("broker-1:9092"), 1).unwrap();
        Self { producer, network: MemoryNetwork::new(cluster), now_ms: 1 }
    }

    fn create_again(&mut self) {
        self.network.cluster.delete_topic(TOPIC);
        self.network.cluster.create_topic(TOPIC, 1);
    }

    fn produce(&mut self) {
        let now = Now { instant: Instant::from_millis(self.now_ms), unix_ms: START_UNIX_MS };
        let topic = self.producer.topic(TOPIC).unwrap();
        self.producer.produce(Record::to(topic).value("a"), now).unwrap();
    }

    /// Returns how often the producer took the topic for a new one.
    fn run_for(&mut self, duration_ms: u64) -> usize {
        for _ in 0..duration_ms / 10 {
            self.now_ms += 10;
            self.producer.drive(&mut self.network, Instant::from_millis(self.now_ms));
            self.network.cluster.advance(self.now_ms);
        }
        iter::from_fn(|| self.producer.next_event())
            .filter(|event| matches!(event, Event::Error(error) if error.kind() == ErrorKind::TopicRecreated))
            .count()
    }

    /// For two minutes a record waits, and only the laggard answers.
    fn lose_the_leader(&mut self) -> usize {
        self.network.cluster.stop_broker(LEADER);
        self.produce();
        let changes = self.run_for(120_000);
        self.network.cluster.start_broker(LEADER);
        changes
    }

    fn stored_offsets(&mut self) -> Vec<Option<i64>> {
        let offset = |outcome| if let Outcome::Stored { offset, .. } = outcome { Some(offset) } else { None };
        iter::from_fn(|| self.producer.next_report().map(|report| offset(report.outcome))).collect()
    }
}

#[test]
fn an_id_that_is_known_to_be_old_is_ignored() {
    let mut run = Run::new();
    run.produce();
    assert_eq!(run.run_for(1_000), 0);
    run.create_again();
    run.produce();
    assert_eq!(run.run_for(5_000), 1);
    assert_eq!(run.lose_the_leader(), 0);
    assert_eq!(run.run_for(60_000), 0);
    assert_eq!(run.stored_offsets(), [0, 0, 1].map(Some));
}

#[test]
fn an_old_id_that_was_taken_for_a_new_one_is_given_up() {
    let catch_up: fn(&mut Cluster) = |cluster| cluster.set_lagging(LAGGARD, false);
    for remedy in [catch_up, |cluster| cluster.stop_broker(LAGGARD)] {
        let mut run = Run::new();
        run.create_again();
        run.produce();
        assert_eq!(run.run_for(1_000), 0);
        assert_eq!(run.lose_the_leader(), 1);
        remedy(&mut run.network.cluster);
        assert_eq!(run.run_for(60_000), 1);
        assert_eq!(run.stored_offsets(), [0, 1].map(Some));
    }
}

#[test]
fn an_old_id_is_given_up_though_no_request_fails() {
    let mut run = Run::new();
    // Before this version, records go by the topic's name.
    run.network.cluster.limit_version(Api::Produce, 12);
    run.create_again();
    run.produce();
    assert_eq!(run.run_for(1_000), 0);
    assert_eq!(run.lose_the_leader(), 1);
    assert_eq!(run.run_for(330_000), 0);
    run.network.cluster.set_lagging(LAGGARD, false);
    run.produce();
    assert_eq!(run.run_for(5_000), 1);
    assert_eq!(run.stored_offsets(), [0, 1, 2].map(Some));
}
