//! Two copies of `examples/exactly_once.rs` in one group, while they, their brokers and their coordinators fail.

mod feeder;
mod worker;

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use self::Fault::*;
use self::feeder::{Feeder, PARTITIONS};
use self::worker::{SESSION, Worker};
use crate::common::{committed, eventually, size, text, written};
use crate::support::{Cluster, Group, Topic, TransactionalId};

#[derive(Debug, Clone, Copy)]
enum Fault {
    /// kill -9 inside a transaction, and a restart with the same transactional id.
    KillWorker(usize),
    /// SIGSTOP inside a transaction. A twin with the same id takes over, and then the first wakes up.
    WakeTwin(usize),
    /// SIGSTOP inside a transaction, until the other worker has its partitions. Only the group's generation
    /// keeps it from committing when it wakes up (KIP-447).
    OutsleepSession(usize),
    KillTransactionCoordinator(usize),
    KillGroupCoordinator,
    /// The leader of this partition of the output.
    KillLeader(usize),
}

const SHORT: &[Fault] =
    &[KillWorker(0), WakeTwin(1), OutsleepSession(0), KillTransactionCoordinator(1), KillGroupCoordinator];
const LONG: &[Fault] = &[
    KillWorker(0),
    WakeTwin(1),
    KillTransactionCoordinator(0),
    OutsleepSession(0),
    KillLeader(0),
    KillWorker(1),
    KillGroupCoordinator,
    WakeTwin(0),
    KillTransactionCoordinator(1),
    OutsleepSession(1),
    KillLeader(1),
];

#[test]
fn each_result_is_read_once_and_in_order_through_faults_on_kafka_4() {
    run(Cluster::faults());
}

#[test]
fn each_result_is_read_once_and_in_order_through_faults_on_kafka_3() {
    run(Cluster::old_faults());
}

fn run(cluster: &'static Cluster) {
    let topic = |label| cluster.topic_with(label, PARTITIONS, 3, &[("min.insync.replicas", "2")]);
    let (input, output) = (topic("pipeline-in"), topic("pipeline-out"));
    let group = Group::of(&input);
    let ids = [TransactionalId::new(cluster), TransactionalId::new(cluster)];
    let workers = ids.each_ref().map(|id| Worker::start(&group, &output, id));
    let mut pipeline = Pipeline { group: &group, output: &output, workers, feeder: Feeder::start(&input) };
    pipeline.await_both_at_work();

    let (start, mut faults) = (Instant::now(), 0);
    while faults == 0 || pipeline.feeder.records() < size(0, 1_000_000) {
        for &fault in size(SHORT, LONG) {
            pipeline.inflict(fault);
            // The next fault must meet workers that are at work, and not ones still waiting out the last.
            pipeline.await_both_at_work();
            faults += 1;
            let (seconds, records) = (start.elapsed().as_secs(), pipeline.feeder.records());
            println!("{}: {seconds:4} s  {records:8} records  {fault:?}", cluster.name());
        }
    }
    let records = pipeline.feeder.stop();
    pipeline.await_copy_of(records);
    let restarts: u32 = pipeline.workers.iter().map(|worker| worker.restarts).sum();
    drop(pipeline);

    let results = committed(&output, &ids.each_ref());
    let mut next: Vec<u64> = (0..PARTITIONS as u64).collect();
    for result in &results {
        let number = &mut next[result.partition as usize];
        let (key, value) = feeder::content(*number);
        assert_eq!(
            (text(&result.key), text(&result.value)),
            (&*key, &*value.to_ascii_uppercase()),
            "{result:?}"
        );
        *number += PARTITIONS as u64;
    }
    assert_eq!(results.len() as u64, records);
    drop(results);
    let aborted = written(&output) as u64 - records;
    assert!(aborted > 0, "no fault met a transaction that had records");
    println!(
        "{}: {records} records through {faults} faults in {} s: {aborted} aborted, {restarts} restarts after fencing",
        cluster.name(),
        start.elapsed().as_secs(),
    );
}

struct Pipeline<'a> {
    group: &'a Group<'a>,
    output: &'a Topic,
    workers: [Worker<'a>; 2],
    feeder: Feeder,
}

impl Pipeline<'_> {
    fn inflict(&mut self, fault: Fault) {
        match fault {
            KillWorker(index) => {
                self.stop_inside_transaction(index);
                self.workers[index] = self.workers[index].twin();
            }
            WakeTwin(index) => {
                self.stop_inside_transaction(index);
                let twin = self.workers[index].twin();
                let mut sleeper = std::mem::replace(&mut self.workers[index], twin);
                self.await_copy_of(self.feeder.records());
                sleeper.wake();
                self.await_that("the sleeper ends as fenced", |_| sleeper.has_ended());
            }
            OutsleepSession(index) => {
                self.stop_inside_transaction(index);
                self.await_that("the group goes on without it", |this| this.group.stable_members() == 1);
                // The other worker now has the time to copy the same records.
                sleep(SESSION / 2);
                self.workers[index].wake();
            }
            KillTransactionCoordinator(index) => self.kill_broker(self.workers[index].id.coordinator()),
            KillGroupCoordinator => self.kill_broker(self.group.coordinator()),
            KillLeader(partition) => self.kill_broker(self.output.leaders()[partition]),
        }
    }

    fn stop_inside_transaction(&mut self, index: usize) {
        self.await_that("a worker is caught inside a transaction", |this| {
            let worker = &this.workers[index];
            worker.stop();
            // An EndTxn that was on its way has the time to arrive.
            sleep(Duration::from_millis(100));
            let is_inside = worker.id.state() == "Ongoing";
            if !is_inside {
                worker.wake();
            }
            is_inside
        });
    }

    /// Returns once the cluster is whole again, so that the next fault never takes a second replica.
    fn kill_broker(&mut self, broker: i32) {
        let (input, output) = (self.group.topic, self.output);
        thread::scope(|scope| {
            let outage = scope.spawn(|| {
                output.cluster().kill_broker(broker);
                sleep(SESSION);
                output.cluster().restart_broker(broker);
                input.await_replicas();
                output.await_replicas();
            });
            self.await_that("the broker is back", |_| outage.is_finished());
        });
    }

    fn await_both_at_work(&mut self) {
        self.await_that("both workers are in the group", |this| this.group.stable_members() == 2);
        self.await_copy_of(self.feeder.records());
    }

    fn await_copy_of(&mut self, records: u64) {
        self.await_that("the group's offsets have caught up", |this| {
            let offsets = (0..PARTITIONS).map(|partition| this.group.committed(partition).max(0) as u64);
            offsets.zip(0..).all(|(offset, partition)| offset * PARTITIONS as u64 + partition >= records)
        });
    }

    /// Meanwhile it restarts the workers that end, as a supervisor would.
    fn await_that(&mut self, what: &str, mut is_so: impl FnMut(&Self) -> bool) {
        eventually(what, || {
            self.workers.iter_mut().for_each(Worker::restart_if_ended);
            is_so(self)
        });
    }
}
