//! A spool with a transactional id, whose producer is killed again and again as it drains.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};
use std::{fs, thread};

use pollka::{Config, Outcome, ProduceError, Producer, Record, Report};

use crate::child::{self, Child, tell};
use crate::common::{PATIENCE_MS, committed, size, text, written};
use crate::folder::{Folder, OFFLINE, config, deliver, spool, spool_values};
use crate::support::{Cluster, TransactionalId};

const PARTITIONS: u64 = 3;
/// Each run finds at least this many records waiting.
const BACKLOG: u64 = 2_000;

/// A token has its series in the upper half, and counts that series' records in the lower. A run's backlog is
/// one series, and what it adds while it drains is the next.
fn split(token: u64) -> (usize, u64) {
    ((token >> 32) as usize, token & u64::from(u32::MAX))
}

fn record<'a>(topic: pollka::Topic, token: u64, value: &'a str) -> Record<'a> {
    Record::to(topic).partition((split(token).1 % PARTITIONS) as i32).value(value).token(token)
}

fn value(token: u64) -> String {
    format!("{token:100}")
}

fn transactional(directory: &str, brokers: &str, id: &str) -> Config {
    config(directory, brokers).transactional_id(id).spool_sync_ms(20)
}

fn drain_until_killed([directory, brokers, topic, id, series]: [String; 5]) {
    let mut producer = Producer::new(transactional(&directory, &brokers, &id)).unwrap();
    let topic = producer.topic(&topic).unwrap();
    let mut token = series.parse::<u64>().unwrap() << 32;
    let start = Instant::now();
    while start.elapsed().as_millis() < PATIENCE_MS.into() {
        for _ in 0..5 {
            match producer.produce(record(topic, token, &value(token))) {
                Ok(()) => token += 1,
                Err(error) => assert_eq!(error, ProduceError::QueueFull),
            }
        }
        let mut last = None;
        let note = |report: Report<'_>| {
            assert!(matches!(report.outcome, Outcome::Stored { .. }), "{report:?}");
            last = Some(report.token);
        };
        producer.poll(1, note).unwrap();
        last.inspect(|&token| tell("stored", token));
        let status = producer.spool().unwrap();
        assert_eq!((status.lost_records, status.dropped_records), (0, 0));
        status.durable_token.inspect(|&token| tell("durable", token));
    }
}

fn kill_while_draining(cluster: fn() -> &'static Cluster) {
    if let Some(arguments) = child::arguments() {
        return drain_until_killed(arguments);
    }
    let (kills, cluster) = (size(25, 200), cluster());
    let (folder, id) = (Folder::new(), TransactionalId::new(cluster));
    let topic = cluster.topic("spool-once", PARTITIONS as i32);
    let (random, start) = (RandomState::new(), Instant::now());
    let mut durable = vec![0; 2 * kills];
    let mut reported = BTreeSet::new();
    for run in 0..kills {
        let mut offline = Producer::new(transactional(folder.path(), OFFLINE, &id.name)).unwrap();
        let handle = offline.topic(topic.name()).unwrap();
        for token in (0..BACKLOG).map(|number| (2 * run as u64) << 32 | number) {
            spool(&mut offline, record(handle, token, &value(token)));
        }
        offline.sync().unwrap();
        drop(offline);
        durable[2 * run] = BACKLOG;

        let series = (2 * run + 1).to_string();
        let mut child = Child::start(&[folder.path(), cluster.bootstrap(), topic.name(), &id.name, &series]);
        // Most get as far as a commit, however busy the machine is. The rest may be killed while they recover.
        let mut told = Vec::new();
        while run % 4 != 3 && told.last().is_none_or(|(name, _)| name != "stored") {
            told.push(child.next().expect("the child should live until it is killed"));
        }
        thread::sleep(Duration::from_micros(random.hash_one(run) % 150_000));
        child.0.kill().unwrap();
        assert_eq!(child.0.wait().unwrap().signal(), Some(9), "run {run} ended by itself");
        for (name, token) in told.into_iter().chain(child) {
            let (series, number) = split(token);
            match &*name {
                "durable" => durable[series] = durable[series].max(number + 1),
                _ => assert!(
                    reported.insert(token),
                    "run {run} reported record {number} of series {series} again"
                ),
            }
        }
    }
    let mut last = Producer::new(transactional(folder.path(), cluster.bootstrap(), &id.name)).unwrap();
    for token in deliver(&mut last) {
        assert!(reported.insert(token), "the last run reported {:?} again", split(token));
    }
    last.close(PATIENCE_MS, |report| panic!("{report:?}")).unwrap();

    let mut arrived = BTreeSet::new();
    let mut latest = [None; PARTITIONS as usize];
    for message in committed(&topic, &[&id]) {
        let token: u64 = text(&message.value).trim().parse().unwrap();
        let before = latest[message.partition as usize].replace(token);
        assert!(before < Some(token), "{:?} is repeated or out of order: {message:?}", split(token));
        arrived.insert(token);
    }
    for (series, &count) in durable.iter().enumerate() {
        let lost = (0..count).find(|number| !arrived.contains(&((series as u64) << 32 | number)));
        assert_eq!(lost, None, "series {series} had {count} durable records");
    }
    assert_eq!(reported.difference(&arrived).next().copied().map(split), None, "it was reported as stored");
    let aborted = written(&topic) - arrived.len();
    assert!(aborted > 0, "no kill met a transaction that had records");
    println!(
        "{}: {kills} kills in {} s: {} durable, {} arrived once, {aborted} aborted",
        cluster.name(),
        start.elapsed().as_secs(),
        durable.iter().sum::<u64>(),
        arrived.len(),
    );
}

#[test]
fn kills_lose_and_repeat_nothing_on_kafka_4() {
    kill_while_draining(Cluster::main);
}

#[test]
fn kills_lose_and_repeat_nothing_on_kafka_3() {
    kill_while_draining(Cluster::old);
}

#[test]
fn a_wiped_spool_skips_nothing_and_one_that_is_put_back_repeats_nothing() {
    for cluster in [Cluster::main(), Cluster::old()] {
        let (topic, id) = (cluster.topic("spool-wiped", 1), TransactionalId::new(cluster));
        let open = |folder: &Folder, brokers| {
            Producer::new(transactional(folder.path(), brokers, &id.name)).unwrap()
        };
        let fill = |folder, values: &[(u64, &str)]| {
            let mut producer = open(folder, OFFLINE);
            spool_values(&mut producer, &topic, values);
            producer.sync().unwrap();
        };
        let (first, copy, fresh) = (Folder::new(), Folder::new(), Folder::new());
        fill(&first, &[(1, "a"), (2, "b"), (3, "c")]);
        fs::create_dir(&copy.0).unwrap();
        for file in fs::read_dir(&first.0).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), copy.0.join(file.file_name())).unwrap();
        }
        assert_eq!(deliver(&mut open(&first, cluster.bootstrap())), [1, 2, 3]);

        // The copy is what a power cut leaves if it comes between the commit and the spool's next sync.
        let mut producer = open(&copy, cluster.bootstrap());
        deliver(&mut producer);
        assert_eq!(producer.queued_records(), 0);
        drop(producer);

        fill(&fresh, &[(4, "d"), (5, "e")]);
        assert_eq!(deliver(&mut open(&fresh, cluster.bootstrap())), [4, 5]);
        let read = committed(&topic, &[&id]);
        assert_eq!(read.iter().map(|message| text(&message.value)).collect::<String>(), "abcde");
    }
}
