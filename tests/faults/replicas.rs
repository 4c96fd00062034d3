//! Which broker a consumer reads from: the replica in its rack (KIP-392), or a new leader (KIP-951).

use std::time::{Duration, Instant};

use pollka::{Config, Consumer, ErrorKind, Offset, Producer, Record};

use crate::support::{Cluster, Link, Properties, Proxy, Topic};
use crate::take_turn;

const TIMEOUT_MS: u32 = 60_000;
const RECORDS: i64 = 10;
const VALUE_BYTES: usize = 20_000;

/// A consumer of one partition, with a proxy before each broker.
struct Reader<'a> {
    topic: &'a Topic,
    consumer: Consumer,
    proxies: [Proxy; 3],
    next_offset: i64,
}

impl<'a> Reader<'a> {
    fn new(topic: &'a Topic, settings: Properties) -> Self {
        let proxies: [Proxy; 3] = Default::default();
        let ports =
            topic.cluster().brokers().map(|address| address.rsplit(':').next().unwrap().parse().unwrap());
        let fronts = Vec::from_iter(ports.zip(&proxies).map(|(port, proxy)| (port, proxy.front(port))));
        let resolver = move |_: &str, port: u16| {
            Ok(fronts.iter().filter(|front| front.0 == port).map(|front| front.1).collect())
        };
        let mut config = Config::new(topic.cluster().bootstrap()).resolver(resolver);
        settings.iter().for_each(|(name, value)| _ = config.set(name, value).unwrap());
        let mut consumer = Consumer::new(config).unwrap();
        consumer.assign(topic.name(), 0, Offset::Beginning).unwrap();
        Self { topic, consumer, proxies, next_offset: 0 }
    }

    fn proxy(&self, broker: i32) -> &Proxy {
        &self.proxies[broker as usize - 1]
    }

    /// Writes more records, reads them in order, and returns the brokers that sent any.
    fn sources(&mut self) -> Vec<i32> {
        let before = [1, 2, 3].map(|broker| self.proxy(broker).moved_bytes().1);
        let mut producer = Producer::new(Config::new(self.topic.cluster().bootstrap())).unwrap();
        let to = producer.topic(self.topic.name()).unwrap();
        for _ in 0..RECORDS {
            producer.produce(Record::to(to).value(&[7; VALUE_BYTES][..])).unwrap();
        }
        producer.close(TIMEOUT_MS, |report| assert_eq!(report.outcome.failure(), None)).unwrap();
        let end_offset = self.next_offset + RECORDS;
        while self.next_offset < end_offset {
            for record in &self.consumer.poll(TIMEOUT_MS).unwrap().expect("records should come") {
                assert_eq!(record.offset, self.next_offset);
                self.next_offset += 1;
            }
        }
        let sent_bytes = |broker: i32| self.proxy(broker).moved_bytes().1 - before[broker as usize - 1];
        (1..=3).filter(|&broker| sent_bytes(broker) >= VALUE_BYTES as u64).collect()
    }
}

/// A topic with a replica on every broker, its leader, and a follower.
fn replicated() -> (Topic, i32, i32) {
    let topic = Cluster::faults().topic("replicas", 1);
    topic.await_replicas();
    let leader = topic.leaders()[0];
    // The leader names only a follower that it has heard from, which an acknowledged write shows.
    assert_eq!(Reader::new(&topic, &[]).sources(), [leader]);
    (topic, leader, leader % 3 + 1)
}

fn in_rack<'a>(topic: &'a Topic, broker: i32, settings: Properties) -> Reader<'a> {
    let rack = format!("rack-{broker}");
    let mut reader = Reader::new(topic, &[&[("client.rack", &*rack)], settings].concat());
    reader.consumer.seek(topic.name(), 0, Offset::At(RECORDS)).unwrap();
    reader.next_offset = RECORDS;
    reader
}

#[test]
fn records_come_from_the_replica_in_the_rack_and_from_the_leader_once_that_is_gone() {
    let _turn = take_turn();
    let (topic, leader, follower) = replicated();
    let mut reader = in_rack(&topic, follower, &[]);
    assert_eq!(reader.sources(), [follower]);
    assert_eq!(reader.sources(), [follower]);
    topic.move_partition(0, leader);
    assert_eq!(reader.sources(), [leader]);
}

#[test]
fn the_leader_is_asked_again_after_the_metadata_age_however_short() {
    let _turn = take_turn();
    let (topic, leader, follower) = replicated();
    let mut reader = in_rack(&topic, follower, &[("metadata.max.age.ms", "1"), ("fetch.wait.max.ms", "50")]);
    assert_eq!(reader.sources(), [follower]);
    // While the leader does not answer, the follower's records stop too.
    reader.proxy(leader).set(Link::Stalled);
    assert!(reader.consumer.poll(1_000).unwrap().is_none());
    let mut writer = Reader::new(&topic, &[]);
    writer.sources();
    assert!(reader.consumer.poll(1_000).unwrap().is_none());
    reader.proxy(leader).set(Link::Clear);
    assert_eq!(reader.sources(), [follower]);
}

#[test]
fn a_follower_that_only_this_client_cannot_reach_does_not_stall_it() {
    let _turn = take_turn();
    let (topic, leader, follower) = replicated();
    let mut reader =
        in_rack(&topic, follower, &[("socket.timeout.ms", "2000"), ("fetch.wait.max.ms", "100")]);
    assert_eq!(reader.sources(), [follower]);
    reader.proxy(follower).set(Link::BlackHole);
    assert!(reader.sources().contains(&leader));
    assert_eq!(reader.sources(), [leader]);

    reader.proxy(follower).set(Link::Clear);
    reader.proxy(follower).cut();
    let start = Instant::now();
    while reader.sources() != [follower] {
        assert!(start.elapsed() < Duration::from_secs(120), "the follower was not used again");
        assert!(reader.consumer.poll(1_000).unwrap().is_none());
    }
}

#[test]
fn only_the_leader_can_say_that_an_offset_is_out_of_range() {
    let _turn = take_turn();
    let (topic, leader, follower) = replicated();
    let mut reader = in_rack(&topic, follower, &[]);
    assert_eq!(reader.sources(), [follower]);
    reader.proxy(leader).set(Link::Stalled);
    reader.consumer.seek(topic.name(), 0, Offset::At(1_000)).unwrap();
    assert!(reader.consumer.poll(2_000).unwrap().is_none());
    assert!(reader.consumer.stats().retries > 0, "the follower has not refused the offset");
    reader.proxy(leader).set(Link::Clear);
    assert_eq!(reader.consumer.poll(TIMEOUT_MS).unwrap_err().kind(), ErrorKind::OffsetOutOfRange);
}

#[test]
fn a_partition_that_is_refused_goes_to_the_leader_named_with_no_backoff() {
    let _turn = take_turn();
    let topic = Cluster::faults().topic_with("hints", 1, 1, &[]);
    let leader = topic.leaders()[0];
    // Neither a retry nor a metadata refresh comes within the test's timeout.
    let slow =
        [("retry.backoff.ms", "300000"), ("retry.backoff.max.ms", "300000"), ("fetch.wait.max.ms", "1")];
    let mut reader = Reader::new(&topic, &slow);
    assert_eq!(reader.sources(), [leader]);
    topic.move_partition(0, leader % 3 + 1);
    assert_eq!(reader.sources(), [leader % 3 + 1]);
    assert!(reader.consumer.stats().retries > 0, "the old leader has not refused the partition");
}
