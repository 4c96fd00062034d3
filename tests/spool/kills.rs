//! A producer that is killed again and again, with the link up half of the time.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::process::ExitStatusExt;
use std::thread;
use std::time::{Duration, Instant};

use pollka::{Outcome, ProduceError, Producer, Record};

use crate::child::{self, Child, tell};
use crate::folder::{Folder, LIMIT_MS, OFFLINE, config, deliver, values};
use crate::support::Cluster;

const KILLS: u64 = 200;
const VALUE_BYTES: usize = 200;
const SYNC_BYTES: usize = 8192;
const QUEUE_RECORDS: usize = 50;
/// The bound that docs/spool.md states for one partition.
const MAX_REPEATS: usize = SYNC_BYTES / VALUE_BYTES + QUEUE_RECORDS;

/// A token is the run in its upper half, and counts that run's records in the lower.
fn produce_until_killed(directory: &str, brokers: &str, topic: &str, run: u64) {
    let mut config = config(directory, brokers).spool_sync_ms(5).spool_sync_bytes(SYNC_BYTES as u32);
    config
        .set("queue.buffering.max.messages", &QUEUE_RECORDS.to_string())
        .unwrap()
        .set("linger.ms", "0")
        .unwrap();
    let mut producer = Producer::new(config).unwrap();
    let (topic, mut token, mut last_reported) = (producer.topic(topic).unwrap(), run << 32, None);
    let start = Instant::now();
    for turn in (0..).take_while(|_| start.elapsed().as_millis() < LIMIT_MS.into()) {
        for _ in 0..10 {
            match producer.produce(Record::to(topic).value(&format!("{token:VALUE_BYTES$}")).token(token)) {
                Ok(()) => token += 1,
                Err(error) => assert_eq!(error, ProduceError::QueueFull),
            }
        }
        let polled = producer.poll(1, |report| {
            assert!(matches!(report.outcome, Outcome::Stored { .. }), "{report:?}");
            tell("stored", *last_reported.insert(report.token));
        });
        polled.unwrap();
        if turn % 8 == 7 {
            producer.sync().unwrap();
            last_reported.inspect(|&token| tell("settled", token));
        }
        let status = producer.spool().unwrap();
        assert_eq!((status.lost_records, status.dropped_records), (0, 0));
        status.durable_token.inspect(|&token| tell("durable", token));
    }
}

#[test]
fn kills_lose_no_durable_record_and_repeat_only_what_the_bound_allows() {
    if let Some([directory, brokers, topic, run]) = child::arguments() {
        return produce_until_killed(&directory, &brokers, &topic, run.parse().unwrap());
    }
    let (folder, topic, random) =
        (Folder::new(), Cluster::auto().topic("spool-kills", 1), RandomState::new());
    let (mut durable, mut stored, mut settled) = ([0; KILLS as usize], BTreeSet::new(), None);
    for run in 0..KILLS {
        let (brokers, awaited) =
            if run % 2 == 0 { (OFFLINE, "durable") } else { (topic.cluster().bootstrap(), "stored") };
        let mut child = Child::start(&[folder.path(), brokers, topic.name(), &run.to_string()]);
        // Most get under way however busy the machine is. The rest may be killed while they recover.
        let mut told = Vec::new();
        while run % 5 != 0 && told.last().is_none_or(|(name, _)| name != awaited) {
            told.push(child.next().expect("the child should live until it is killed"));
        }
        thread::sleep(Duration::from_micros(random.hash_one(run) % 25_000));
        child.0.kill().unwrap();
        assert_eq!(child.0.wait().unwrap().signal(), Some(9), "run {run} ended by itself");

        let mut repeats = 0;
        for (name, token) in told.into_iter().chain(child) {
            match &*name {
                "durable" => durable[run as usize] = token as u32 + 1,
                "settled" => settled = Some(token),
                _ => {
                    assert!(Some(token) > settled, "run {run} repeated a record reported before a sync");
                    repeats += usize::from(!stored.insert(token));
                }
            }
        }
        assert!(repeats <= MAX_REPEATS, "run {run} repeated {repeats} records");
    }
    let rest = deliver(&mut folder.open(topic.cluster().bootstrap()));
    assert!(rest.iter().all(|&token| Some(token) > settled));

    let (mut found, mut repeats) = ([0; KILLS as usize], 0);
    for token in values(&topic).iter().map(|value| value.trim().parse::<u64>().unwrap()) {
        let (next, number) = (&mut found[(token >> 32) as usize], token as u32);
        assert!(number <= *next, "run {} lacks record {next}, or has it out of order", token >> 32);
        if number == *next { *next += 1 } else { repeats += 1 }
    }
    for (run, (found, durable)) in found.iter().zip(&durable).enumerate() {
        assert!(found >= durable, "run {run} had {durable} durable records, and {found} arrived");
    }
    assert!(repeats <= KILLS as usize / 2 * MAX_REPEATS, "{repeats} repeats");
    let (durable, found) = (durable.iter().sum::<u32>(), found.iter().sum::<u32>());
    assert!(durable > 0 && settled.is_some());
    println!("{durable} durable, {found} arrived, {repeats} repeats");
}
