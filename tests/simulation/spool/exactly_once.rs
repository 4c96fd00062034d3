//! One run of a spool with a `transactional.id`, through crashes, power cuts, and the loss of the spool itself.
//!
//! Each durable record is committed once and in order, and is reported only after its commit. A spool that takes
//! the place of another under the same id skips nothing.

use std::collections::{BTreeMap, BTreeSet};

use pollka::mock::{Disk, SpooledProducer};
use pollka::{Compression, Config, Outcome, ProduceError, Record};

use super::rig::{MAX_BYTES, token_of, value};
use crate::markers::{
    ADD_OFFSETS, ADD_PARTITIONS, COMMIT_OFFSETS, END, FETCH_OFFSETS, FIND_COORDINATOR, Fate, INIT, Markers,
    PRODUCE,
};
use crate::random::Random;
use crate::stage::{Scenario, Stage, Targets};
use crate::world::Tally;

const ID: &str = "gateway";
const TOPICS: [&str; 5] = ["a", "b", "c", "d", "e"];
const PARTITIONS: u32 = 2;

const TARGETS: Targets = Targets {
    topics: &TOPICS,
    group: ID,
    transactional_ids: &[ID],
    requests: &[
        PRODUCE,
        PRODUCE,
        END,
        END,
        END,
        INIT,
        ADD_PARTITIONS,
        ADD_OFFSETS,
        COMMIT_OFFSETS,
        FETCH_OFFSETS,
        FIND_COORDINATOR,
    ],
};

struct Run {
    stage: Stage,
    disk: Disk,
    boot: u64,
    producer: SpooledProducer,
    client: usize,
    asleep_until_ms: u64,
    /// How many of the topics it uses.
    topics: usize,
    last_token: u64,
    /// This process's records that are not known to be durable yet.
    accepted: Vec<u64>,
    /// Durable records of the present spool.
    durable: BTreeSet<u64>,
    reported: BTreeSet<u64>,
    /// Records that were set aside and sent again, behind later ones.
    retried: BTreeSet<u64>,
    markers: Markers,
    /// Each record in an open transaction, and how many commits the coordinator had decided before it was written.
    written: BTreeMap<u64, u64>,
    committed: BTreeSet<u64>,
    aborted: usize,
}

pub fn run(seed: u64) -> Tally {
    let mut run = Run::new(seed);
    let (crash_percent, has_limits) = (run.stage.random.pick(&[0, 10, 30]), run.stage.random.percent(25));
    for _ in 0..run.stage.random.range(5..=50) {
        run.produce();
        let pause_ms = run.stage.random.scale(1_500);
        run.run_for(pause_ms);
        if run.stage.random.percent(crash_percent) {
            run.harm_process();
        } else if has_limits && run.stage.random.percent(20) {
            run.change_limits();
        } else {
            run.stage.disturb();
        }
        let pause_ms = run.stage.random.scale(4_000);
        run.run_for(pause_ms);
    }
    run.settle();
    run.check()
}

fn choose_config(stage: &mut Stage) -> Config {
    let config = stage.config().spool_directory("unused").spool_max_bytes(MAX_BYTES as u64);
    let random = &mut stage.random;
    config
        .memory(600 << 10)
        .transactional_id(ID)
        .transaction_timeout_ms(random.pick(&[8_000, 60_000]))
        .compression(random.pick(&[Compression::None, Compression::None, Compression::Lz4]))
        .batch_bytes(random.pick(&[500, 30_000]))
        // A spool may borrow half of the table, so its topics must often take turns.
        .max_topics(random.pick(&[6, 32]))
        .linger_ms(random.pick(&[0, 5, 200]))
        .spool_sync_bytes(random.pick(&[500, 1 << 20]))
        .spool_sync_ms(random.pick(&[0, 10, 1_000]))
}

fn new_disk(random: &mut Random) -> Disk {
    let disk = Disk::default();
    disk.files().segment_bytes = Some(random.pick(&[4 << 10, 64 << 10]));
    disk
}

fn token_in(value: &[u8]) -> u64 {
    token_of(&pollka::mock::LogRecord::new(value))
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut stage = Stage::new(Random(Random(seed ^ 0x7370).next()), &TARGETS);
        stage.choose_transactions();
        TOPICS.into_iter().for_each(|name| _ = stage.cluster.create_topic(name, PARTITIONS));
        let (disk, config) = (new_disk(&mut stage.random), choose_config(&mut stage));
        Self {
            producer: SpooledProducer::open(&disk, &config, 1, stage.now()).unwrap(),
            client: stage.add_client(),
            topics: stage.random.range(1..=TOPICS.len() as u64) as usize,
            stage,
            disk,
            boot: 1,
            asleep_until_ms: 0,
            last_token: 0,
            accepted: Vec::new(),
            durable: BTreeSet::new(),
            reported: BTreeSet::new(),
            retried: BTreeSet::new(),
            markers: Markers::default(),
            written: BTreeMap::new(),
            committed: BTreeSet::new(),
            aborted: 0,
        }
    }

    fn produce(&mut self) {
        let (now, random) = (self.stage.now(), &mut self.stage.random);
        for _ in 0..random.range(1..=2) {
            let Ok(topic) = self.producer.core.topic(random.pick(&TOPICS[..self.topics])) else { continue };
            for _ in 0..random.scale(20) {
                self.last_token += 1;
                let value = value(self.last_token, random.scale(600) as usize);
                let record = Record::to(topic).partition(random.below(PARTITIONS as usize) as i32);
                match self.producer.produce(record.value(&value).token(self.last_token), now) {
                    Ok(()) => self.accepted.push(self.last_token),
                    Err(ProduceError::QueueFull | ProduceError::SpoolFull) => break,
                    Err(error) => panic!("{error}"),
                }
            }
        }
        log::debug!("produced up to record {}", self.last_token);
        if random.percent(20) && self.producer.sync().is_ok() {
            self.durable.extend(self.accepted.drain(..));
        }
    }

    /// Has a topic refuse its larger records or take them again, or has the spool try those that it set aside.
    fn change_limits(&mut self) {
        let topic = self.stage.cluster.topic(self.stage.random.pick(&TOPICS[..self.topics])).unwrap();
        match self.stage.random.below(3) {
            0 => topic.max_message_bytes = 400,
            1 => topic.max_message_bytes = 1 << 20,
            _ => self.retry_refused(),
        }
    }

    fn retry_refused(&mut self) {
        let retried = self.producer.retry_refused(|record| {
            self.retried.insert(record.token);
            true
        });
        log::debug!("refused records are retried: {retried:?}");
    }

    fn harm_process(&mut self) {
        let kind = self.stage.random.below(9);
        log::debug!("harm {kind} to the process");
        match kind {
            0..=2 => self.restart(),
            3 | 4 => self.cut_power(),
            // The power goes in the middle of some later write.
            5 | 6 => self.disk.files().fuse = Some(self.stage.random.scale(12) as u32),
            7 => self.asleep_until_ms = self.stage.now_ms + self.stage.random.scale(700) * 100,
            // What the old spool had not committed is gone with it. The new one counts from the start again.
            _ => {
                self.disk = new_disk(&mut self.stage.random);
                self.durable.clear();
                self.restart();
            }
        }
    }

    fn cut_power(&mut self) {
        self.disk = self.disk.after_power_cut(self.stage.random.next());
        self.boot += 1;
        self.restart();
    }

    fn restart(&mut self) {
        if self.disk.files().fuse.is_some() {
            return self.cut_power();
        }
        log::debug!("a new process, in boot {}", self.boot);
        self.stage.net.drop_client(self.client);
        // A restart takes time, so no two spools are made from the same clock and seed.
        self.stage.now_ms += 1;
        let config = choose_config(&mut self.stage);
        self.producer = SpooledProducer::open(&self.disk, &config, self.boot, self.stage.now()).unwrap();
        self.client = self.stage.add_client();
        self.asleep_until_ms = 0;
        self.accepted.clear();
    }

    fn audit(&mut self) {
        let commits = self.stage.cluster.transaction(ID).commits();
        for topic in &TOPICS[..self.topics] {
            self.markers.follow(&mut self.stage.cluster, topic, |fate, value| {
                let token = token_in(value);
                self.written.remove(&token);
                match fate {
                    Fate::Written => _ = self.written.insert(token, commits),
                    Fate::Committed => assert!(self.committed.insert(token), "record {token} is repeated"),
                    Fate::Aborted => self.aborted += 1,
                }
            });
        }
    }

    fn turn(&mut self) {
        let now = self.stage.now();
        if let Err(error) = self.producer.drive(&mut self.stage.host(self.client), now) {
            log::debug!("drive: {error}");
        }
        let commits = self.stage.cluster.transaction(ID).commits();
        while let Some(report) = self.producer.next_report() {
            let token = report.token;
            log::trace!("record {token}: {}", report.outcome);
            if matches!(report.outcome, Outcome::Stored { .. }) {
                // The coordinator answers before it writes the markers.
                let is_decided = self.written.get(&token).is_some_and(|&before| before < commits);
                assert!(
                    is_decided || self.committed.contains(&token),
                    "record {token} was reported before its commit"
                );
                self.reported.insert(token);
            }
        }
        while self.producer.core.next_event().is_some() {}
        let status = self.producer.status();
        let count = self.accepted.iter().take_while(|&&token| Some(token) <= status.durable_token).count();
        self.durable.extend(self.accepted.drain(..count));
        assert_eq!((status.lost_records, status.dropped_records), (0, 0));
        if self.disk.files().fuse == Some(0) {
            self.cut_power();
        }
    }

    fn settle(&mut self) {
        self.stage.heal();
        if self.disk.files().fuse.is_some() {
            self.cut_power();
        }
        for name in TOPICS {
            self.stage.cluster.topic(name).unwrap().max_message_bytes = 1 << 20;
        }
        // A refusal from before the calm may still be on its way in the first round.
        for _ in 0..2 {
            self.produce();
            self.producer.sync().unwrap();
            self.durable.extend(self.accepted.drain(..));
            self.retry_refused();
            self.converge("the spool is empty", |run| run.producer.status().waiting_records == 0);
        }
        self.converge("every transaction has ended", |run| !run.stage.cluster.transaction(ID).is_open());
    }

    fn check(mut self) -> Tally {
        assert_eq!(self.stage.cluster.protocol_errors(), [""; 0]);
        let lost = Vec::from_iter(
            self.durable.union(&self.reported).filter(|token| !self.committed.contains(token)),
        );
        assert!(lost.is_empty(), "these durable or reported records were never committed: {lost:?}");
        for name in TOPICS {
            for (index, partition) in self.stage.cluster.topic(name).unwrap().partitions.iter().enumerate() {
                let mut tokens = Vec::from_iter(partition.committed_records().iter().map(token_of));
                tokens.retain(|token| !self.retried.contains(token));
                assert!(tokens.is_sorted(), "{name} {index} is out of order: {tokens:?}");
            }
        }
        Tally { spooled: self.committed.len(), aborted: self.aborted, ..Tally::default() }
    }
}

impl Scenario for Run {
    fn stage(&mut self) -> &mut Stage {
        &mut self.stage
    }

    fn step(&mut self) {
        self.audit();
        if self.stage.is_due(self.wakes_at_ms()) {
            self.turn();
        }
    }

    fn wakes_at_ms(&self) -> Option<u64> {
        Some(self.stage.due_ms(self.client, self.producer.deadline())?.max(self.asleep_until_ms))
    }
}
