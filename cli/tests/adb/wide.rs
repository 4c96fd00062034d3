//! Topics with thousands of partitions. The cluster is simulated, because a real one takes long to make them.

use pollka::mock::{Cluster, Server};

use crate::programs::{CONSUMER, PRODUCER};
use crate::running::{Finished, piped, run};

struct Wide(Server);

impl Wide {
    fn new(partitions: u32) -> Self {
        let mut cluster = Cluster::new(1);
        cluster.create_topic("wide", partitions);
        Self(Server::start(cluster).unwrap())
    }

    fn run(&self, program: &str, transaction: u32, flags: &str, input: &str) -> Finished {
        let mut command = piped(program);
        command.args(["-kafka-brokers", &self.0.bootstrap(), "-kafka-topic", "wide"]);
        command.args(flags.split_whitespace()).env("GP_XID", format!("1700000000-{transaction:010}"));
        run(command, input)
    }

    /// Deals out the numbers below `count`.
    fn fill(&self, count: u32, flags: &str) {
        let rows: String = (0..count).map(|number| format!("{number}\n")).collect();
        self.run(PRODUCER, 0, &format!("-X sticky.partitioning.linger.ms=0 {flags}"), &rows).ok();
    }

    fn query(&self, transaction: u32, flags: &str) -> Vec<u32> {
        let rows = self.run(CONSUMER, transaction, &format!("-timeout 0 {flags}"), "").text();
        let mut numbers: Vec<u32> = rows.lines().map(|row| row.parse().unwrap()).collect();
        numbers.sort_unstable();
        numbers
    }
}

#[test]
fn one_segment_reads_once_all_the_partitions_that_the_default_budget_has_room_for() {
    let topic = Wide::new(10_240);
    topic.fill(3_000, "");
    assert!(topic.query(1, "").into_iter().eq(0..3_000));
    assert_eq!(topic.query(2, ""), [0; 0]);
}

#[test]
fn more_partitions_are_refused_until_the_budget_has_4_kib_for_each() {
    let (topic, budget) = (Wide::new(12_288), "-X memory.budget.bytes=50331648");
    topic.run(PRODUCER, 0, "", "").fails(1, "memory.max.partitions");
    topic.run(CONSUMER, 0, "-X memory.budget.bytes=8388608", "").fails(1, "memory.max.partitions");
    topic.fill(5_000, budget);
    assert!(topic.query(1, budget).into_iter().eq(0..5_000));
    assert!(topic.query(2, "-consumer-group with-default-budget").into_iter().eq(0..5_000));
}
