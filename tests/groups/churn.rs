//! Workers that come, go and die while a million records pass, and a coordinator that is killed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use pollka::{Config, Consumer, ProduceError, Producer, Record, Report};

use crate::setup::{COOPERATIVE, EAGER, KIP_848, TIMEOUT_MS, config, until};
use crate::support::{Cluster, Group, Properties};

const RECORDS: u32 = 1_000_000;
const PARTITIONS: u32 = 6;
const STEPS: u32 = 5;

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn churn_and_a_killed_coordinator_lose_nothing_and_clean_exits_repeat_nothing() {
    let cluster = Cluster::faults();
    let topic = cluster.topic_with("churn", PARTITIONS as i32, 3, &[("min.insync.replicas", "2")]);
    let coordinator = Group::of(&topic).coordinator();
    let cases =
        [(EAGER, false), (COOPERATIVE, false), (KIP_848, false), (COOPERATIVE, true), (KIP_848, true)];
    let mut crews = cases.map(|(style, are_killed)| {
        let mut groups = std::iter::repeat_with(|| Group::of(&topic));
        Crew::new(&groups.find(|group| group.coordinator() == coordinator).unwrap(), style, are_killed)
    });
    let mut producer = Producer::new(Config::new(cluster.bootstrap())).unwrap();
    crews.iter_mut().for_each(|crew| (0..2).for_each(|_| crew.hire()));
    until("the first workers have partitions", || crews.iter().all(Crew::is_at_work));

    for step in 0..STEPS {
        thread::scope(|scope| {
            scope.spawn(|| send(&mut producer, topic.name(), step));
            thread::sleep(Duration::from_millis(500));
            if step == 1 {
                cluster.kill_broker(coordinator);
            }
            for crew in &mut crews {
                if step % 2 == 0 { crew.hire() } else { crew.dismiss() }
            }
        });
        // The other groups are waiting for their dead to time out.
        until("every worker has partitions", || {
            crews.iter().all(|crew| crew.are_killed || crew.is_at_work())
        });
    }
    cluster.restart_broker(coordinator);
    for crew in &mut crews {
        until(&format!("{} has read everything", crew.name), || {
            crew.tally.distinct.load(Relaxed) == RECORDS as usize
        });
        crew.are_killed = false;
        while !crew.workers.is_empty() {
            crew.dismiss();
        }
    }
    topic.await_replicas();
    for (crew, (_, were_killed)) in crews.into_iter().zip(cases) {
        crew.dismissed.into_iter().for_each(|thread| thread.join().unwrap());
        let repeated = crew.tally.counts.iter().filter(|count| count.load(Relaxed) > 1).count();
        println!("{}: {repeated} repeated", crew.name);
        assert!(were_killed || repeated == 0, "{} repeated {repeated} records", crew.name);
    }
}

/// Sends one step's records, slowly enough that the step's rebalances meet them.
fn send(producer: &mut Producer, topic: &str, step: u32) {
    let topic = producer.topic(topic).unwrap();
    let check = |report: Report<'_>| assert_eq!(report.outcome.failure(), None);
    for number in step * (RECORDS / STEPS)..(step + 1) * (RECORDS / STEPS) {
        let value = number.to_be_bytes();
        let record = || Record::to(topic).partition((number % PARTITIONS) as i32).value(&value);
        while let Err(error) = producer.produce(record()) {
            assert_eq!(error, ProduceError::QueueFull);
            producer.flush(TIMEOUT_MS, check).unwrap();
        }
        if (number + 1) % 10_000 == 0 {
            producer.flush(TIMEOUT_MS, check).unwrap();
            thread::sleep(Duration::from_millis(150));
        }
    }
}

/// How often a group has processed each record.
struct Tally {
    counts: Vec<AtomicU8>,
    distinct: AtomicUsize,
}

#[derive(Default)]
struct Flags {
    has_partitions: AtomicBool,
    must_close: AtomicBool,
    must_die: AtomicBool,
}

/// One group's workers.
struct Crew {
    name: String,
    config: Config,
    topic: String,
    are_killed: bool,
    tally: Arc<Tally>,
    workers: VecDeque<(Arc<Flags>, JoinHandle<()>)>,
    dismissed: Vec<JoinHandle<()>>,
}

impl Crew {
    fn new(group: &Group<'_>, style: Properties, are_killed: bool) -> Self {
        let session = [("session.timeout.ms", if are_killed { "10000" } else { "45000" })];
        let counts = (0..RECORDS).map(|_| AtomicU8::new(0)).collect();
        Self {
            name: format!("{} with {} exits", style[0].1, if are_killed { "sudden" } else { "clean" }),
            config: config(group, &[style, &session, &[("auto.commit.interval.ms", "1000")]]),
            topic: group.topic.name().to_owned(),
            are_killed,
            tally: Arc::new(Tally { counts, distinct: AtomicUsize::new(0) }),
            workers: VecDeque::new(),
            dismissed: Vec::new(),
        }
    }

    fn hire(&mut self) {
        let mut consumer = Consumer::new(self.config.clone()).unwrap();
        consumer.subscribe(&[&self.topic]).unwrap();
        let (flags, tally) = (Arc::<Flags>::default(), self.tally.clone());
        let (shared, builder) = (flags.clone(), thread::Builder::new().name(self.name.clone()));
        self.workers.push_back((flags, builder.spawn(move || work(consumer, &shared, &tally)).unwrap()));
    }

    fn dismiss(&mut self) {
        let (flags, thread) = self.workers.pop_front().unwrap();
        (if self.are_killed { &flags.must_die } else { &flags.must_close }).store(true, Relaxed);
        self.dismissed.push(thread);
    }

    fn is_at_work(&self) -> bool {
        self.workers.iter().all(|(flags, _)| flags.has_partitions.load(Relaxed))
    }
}

fn work(mut consumer: Consumer, flags: &Flags, tally: &Tally) {
    while !flags.must_close.load(Relaxed) {
        if flags.must_die.load(Relaxed) {
            // It dies in the middle of a batch, after an automatic commit has had its chance to pass it.
            let _unprocessed = consumer.poll(2_000).unwrap();
            return consumer.poll_io(1_500).unwrap();
        }
        if let Some(batch) = consumer.poll(200).unwrap() {
            for record in &batch {
                let number = u32::from_be_bytes(record.value.unwrap().try_into().unwrap());
                if tally.counts[number as usize].fetch_add(1, Relaxed) == 0 {
                    tally.distinct.fetch_add(1, Relaxed);
                }
            }
        }
        flags.has_partitions.store(consumer.assignment().next().is_some(), Relaxed);
    }
    consumer.close(TIMEOUT_MS).unwrap();
}
