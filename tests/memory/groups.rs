//! Members of a group: nothing allocated once warm, and rebalances within the budget.

use std::process::{Command, Stdio};
use std::time::Instant;

use pollka::{Config, Consumer, GroupProtocol, Producer, WorkQueue};

use crate::heap::{Meter, allocations};
use crate::support::{Cluster, Group, Message, Topic, java};
use crate::traffic::{self, TIMEOUT_MS, consume, produce};

const PARTITIONS: u64 = 3;
const WARM_UP: u64 = 30_000;
const RECORDS: u64 = 200_000;

pub fn consuming_heartbeats_and_commits_allocate_nothing_under_either_protocol() {
    let topic = filled(PARTITIONS, RECORDS);
    // Long enough for a heartbeat, whose interval under KIP-848 is the broker's five seconds.
    for (protocol, idle_ms) in [(GroupProtocol::Classic, 500), (GroupProtocol::Consumer, 6_000)] {
        let (group, label) = (Group::of(&topic), format!("{protocol:?} member"));
        let meter = Meter::start();
        let mut consumer = member(config(&group).group_protocol(protocol), &topic);
        let left = RECORDS - consume(&mut consumer, PARTITIONS, WARM_UP);
        consumer.commit(TIMEOUT_MS).unwrap();
        consumer.poll_io(1_000).unwrap();
        let warm = allocations();
        assert_eq!(consume(&mut consumer, PARTITIONS, left), left);
        assert!(consumer.poll(idle_ms).unwrap().is_none());
        await_commits(&topic, |partition| {
            assert!(consumer.poll(20).unwrap().is_none());
            consumer.committed(topic.name(), partition)
        });
        assert_eq!(allocations() - warm, 0, "allocations of the {label}");
        meter.assert_within(consumer.plan().budget_bytes(), &label);
    }
}

pub fn a_work_queue_allocates_nothing() {
    const BUDGET_BYTES: usize = 3 << 20;
    let topic = filled(PARTITIONS, RECORDS);
    let group = Group::of(&topic);
    let meter = Meter::start();
    let mut queue = WorkQueue::new(config(&group).memory(BUDGET_BYTES), &[topic.name()]).unwrap();
    let work = |queue: &mut WorkQueue, count| {
        for _ in 0..count {
            let mut job = queue.receive(TIMEOUT_MS).unwrap().expect("more jobs should come");
            queue.acknowledge(&mut job).unwrap();
        }
    };
    work(&mut queue, WARM_UP);
    queue.keep_alive(1_000).unwrap();
    let warm = allocations();
    work(&mut queue, RECORDS - WARM_UP);
    queue.keep_alive(500).unwrap();
    await_commits(&topic, |partition| {
        queue.keep_alive(20).unwrap();
        queue.consumer().committed(topic.name(), partition)
    });
    assert_eq!(allocations() - warm, 0);
    meter.assert_within(BUDGET_BYTES, "work queue");
}

pub fn rebalances_stay_within_a_small_budget() {
    const BUDGET_BYTES: usize = 256 << 10;
    let topic = filled(12, 12_000);
    for protocol in [GroupProtocol::Classic, GroupProtocol::Consumer] {
        let (group, label) = (Group::of(&topic), format!("rebalancing {protocol:?} member"));
        let mut kcat = Command::new("timeout");
        kcat.args(["120", "kcat", "-F", "/dev/null", "-q", "-b", topic.cluster().bootstrap(), "-G"]);
        kcat.args([&group.id, topic.name()]).stdout(Stdio::null());
        let meter = Meter::start();
        let mut consumer = member(config(&group).group_protocol(protocol).memory(BUDGET_BYTES), &topic);
        await_share(&mut consumer, 12);
        // kcat is a classic member, which a KIP-848 group takes too.
        let mut other = kcat.spawn().unwrap();
        await_share(&mut consumer, 6);
        assert!(Command::new("kill").arg(other.id().to_string()).status().unwrap().success());
        await_share(&mut consumer, 12);
        other.wait().unwrap();
        meter.assert_within(BUDGET_BYTES, &label);
    }
}

pub fn the_default_member_reads_mebibyte_batches_and_javas_zstd() {
    const COUNT: u64 = 20_000;
    let messages: Vec<_> = (0..COUNT).map(|number| Message::new(traffic::value(number))).collect();
    // When it compresses, Java leaves a twentieth of a batch spare.
    for (codec, batch_bytes) in [("none", "1048576"), ("zstd", "1100000")] {
        let topic = Cluster::main().topic_with("member-large", 1, 1, &[]);
        java::write(
            &topic,
            &messages,
            &[("compression.type", codec), ("batch.size", batch_bytes), ("linger.ms", "60000")],
        );
        let first = topic.stored_batches(0)[0];
        assert!(first.codec == codec && first.records > 9_000, "{first:?}");
        let (group, label) = (Group::of(&topic), format!("member reading {codec}"));
        let meter = Meter::start();
        let mut consumer = member(config(&group), &topic);
        assert_eq!(consume(&mut consumer, 1, COUNT), COUNT);
        meter.assert_within(consumer.plan().budget_bytes(), &label);
    }
}

fn filled(partitions: u64, count: u64) -> Topic {
    let topic = Cluster::main().topic_with("member", partitions as i32, 1, &[]);
    let mut producer = Producer::new(traffic::config(&topic).batch_bytes(16_000)).unwrap();
    produce(&mut producer, &topic, partitions, 0..count);
    topic
}

fn config(group: &Group<'_>) -> Config {
    let mut config = traffic::config(group.topic).group_id(&group.id);
    config.set("heartbeat.interval.ms", "100").unwrap().set("auto.commit.interval.ms", "20").unwrap();
    config.set("auto.offset.reset", "earliest").unwrap();
    config
}

fn member(config: Config, topic: &Topic) -> Consumer {
    let mut consumer = Consumer::new(config).unwrap();
    consumer.subscribe(&[topic.name()]).unwrap();
    consumer
}

fn await_commits(topic: &Topic, mut committed: impl FnMut(i32) -> Option<i64>) {
    let start = Instant::now();
    while (0..PARTITIONS as i32).filter_map(&mut committed).sum::<i64>() != RECORDS as i64 {
        assert!(start.elapsed().as_millis() < TIMEOUT_MS.into(), "{topic} was not committed to its end");
    }
}

fn await_share(consumer: &mut Consumer, partitions: usize) {
    let start = Instant::now();
    while consumer.assignment().count() != partitions {
        assert!(start.elapsed().as_millis() < TIMEOUT_MS.into(), "never had {partitions} partitions");
        consumer.poll(100).unwrap();
    }
}
