//! One run of a spool with a `transactional.id`, through crashes, power cuts, and the loss of the spool itself.
//!
//! Each durable record is committed, in order, and is reported only after its commit. A spool that takes the place of
//! another under the same id skips nothing, be it new or restored from a copy. Kafka keeps one position for the id, so
//! a record may be repeated only if another spool has committed since it was.

use std::collections::{BTreeMap, BTreeSet};

use pollka::mock::{Disk, LogRecord, SpooledProducer};
use pollka::{Compression, Outcome, ProduceError, Record};

use super::rig::{MAX_BYTES, token_of, value};
use crate::markers::{
    ADD_OFFSETS, ADD_PARTITIONS, COMMIT_OFFSETS, END, FETCH_OFFSETS, FIND_COORDINATOR, Fate, INIT, Markers,
    PRODUCE,
};
use crate::random::Random;
use crate::stage::{LONGEST_FAULT_MS, Scenario, Stage, Targets};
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

/// A machine with a spool, and the process that has it open.
struct Gateway {
    /// Tells its spool from every other, and from a copy.
    spool: usize,
    disk: Disk,
    boot: u64,
    producer: SpooledProducer,
    client: usize,
    asleep_until_ms: u64,
    /// This process's records that are not known to be durable yet.
    accepted: Vec<u64>,
    durable: BTreeSet<u64>,
}

struct Written {
    spool: usize,
    /// How many commits the coordinator had decided by then.
    commits: u64,
}

#[derive(Default)]
struct Ledger {
    /// The spool that took each record. A token is a place in this.
    origins: Vec<usize>,
    /// The spool that has it now, which differs once a copy is restored.
    holders: Vec<usize>,
    reported: BTreeSet<u64>,
    /// Records that were set aside, so that later ones have passed them.
    refused: BTreeSet<u64>,
    markers: Markers,
    /// Each record in an open transaction.
    written: BTreeMap<u64, Written>,
    /// The spools that have committed, with an entry for each change.
    committers: Vec<usize>,
    /// Each committed record, and how many of those entries there were at its last commit.
    committed: BTreeMap<u64, usize>,
    aborted: usize,
}

struct Run {
    stage: Stage,
    gateway: Gateway,
    /// One that was stopped and replaced, and goes on when it wakes up.
    twin: Option<Gateway>,
    /// A copy of the gateway's disk, and the records that were durable on it.
    backup: Option<(Disk, BTreeSet<u64>)>,
    topics: &'static [&'static str],
    ledger: Ledger,
}

pub fn run(seed: u64) -> Tally {
    let mut run = Run::new(seed);
    let crash_percent = run.stage.random.pick(&[0, 15, 40]);
    // Runs with only the first few kinds keep one spool, so nothing excuses a repeat.
    let (kinds, has_limits) = (run.stage.random.pick(&[8, 13]), run.stage.random.percent(25));
    for _ in 0..run.stage.random.range(5..=50) {
        run.produce();
        let pause_ms = run.stage.random.scale(1_500);
        run.run_for(pause_ms);
        if run.stage.random.percent(crash_percent) {
            let kind = run.stage.random.below(kinds);
            run.harm_gateway(kind);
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

fn open(disk: &Disk, boot: u64, stage: &mut Stage) -> SpooledProducer {
    let config = stage.config().spool_directory("unused").spool_max_bytes(MAX_BYTES as u64);
    let random = &mut stage.random;
    let config = config
        .memory(600 << 10)
        .transactional_id(ID)
        .transaction_timeout_ms(random.pick(&[8_000, 60_000]))
        .compression(random.pick(&[Compression::None, Compression::None, Compression::Lz4]))
        .batch_bytes(random.pick(&[500, 30_000]))
        // A spool may borrow half of the table, so its topics must often take turns.
        .max_topics(random.pick(&[6, 32]))
        .linger_ms(random.pick(&[0, 5, 200]))
        .spool_sync_bytes(random.pick(&[500, 1 << 20]))
        .spool_sync_ms(random.pick(&[0, 10, 1_000]));
    SpooledProducer::open(disk, &config, boot, stage.now()).unwrap()
}

impl Gateway {
    fn new(stage: &mut Stage) -> Self {
        let disk = Disk::default();
        disk.files().segment_bytes = Some(stage.random.pick(&[4 << 10, 64 << 10]));
        Self::on(disk, stage)
    }

    fn on(disk: Disk, stage: &mut Stage) -> Self {
        let (client, boot) = (stage.add_client(), stage.random.next());
        log::debug!("spool {client} is opened");
        Self {
            spool: client,
            producer: open(&disk, boot, stage),
            disk,
            boot,
            client,
            asleep_until_ms: 0,
            accepted: Vec::new(),
            durable: BTreeSet::new(),
        }
    }

    fn restart(&mut self, is_power_cut: bool, stage: &mut Stage) {
        if is_power_cut || self.disk.files().fuse.is_some() {
            self.disk = self.disk.after_power_cut(stage.random.next());
            self.boot = stage.random.next();
        }
        log::debug!("spool {} is opened again, in boot {:x}", self.spool, self.boot);
        stage.net.drop_client(self.client);
        self.producer = open(&self.disk, self.boot, stage);
        self.client = stage.add_client();
        self.asleep_until_ms = 0;
        self.accepted.clear();
    }

    fn sync(&mut self) {
        if self.producer.sync().is_ok() {
            self.durable.extend(self.accepted.drain(..));
        }
    }

    fn retry_refused(&mut self, ledger: &mut Ledger) {
        let retried = self.producer.retry_refused(|record| {
            ledger.refused.insert(record.token);
            true
        });
        log::debug!("refused records are retried: {retried:?}");
    }

    fn wakes_at_ms(&self, stage: &Stage) -> Option<u64> {
        Some(stage.due_ms(self.client, self.producer.deadline())?.max(self.asleep_until_ms))
    }

    fn turn(&mut self, stage: &mut Stage, ledger: &mut Ledger) {
        let now = stage.now();
        if let Err(error) = self.producer.drive(&mut stage.host(self.client), now) {
            log::debug!("drive: {error}");
        }
        let commits = stage.cluster.transaction(ID).commits();
        while let Some(report) = self.producer.next_report() {
            ledger.report(report.token, &report.outcome, commits);
        }
        while self.producer.core.next_event().is_some() {}
        let status = self.producer.status();
        let count = self.accepted.iter().take_while(|&&token| Some(token) <= status.durable_token).count();
        self.durable.extend(self.accepted.drain(..count));
        assert_eq!((status.lost_records, status.dropped_records), (0, 0));
        if self.disk.files().fuse == Some(0) {
            self.restart(true, stage);
        }
    }
}

impl Ledger {
    fn audit(&mut self, stage: &mut Stage, topic: &'static str) {
        let commits = stage.cluster.transaction(ID).commits();
        self.markers.follow(&mut stage.cluster, topic, |fate, value| {
            let token = token_of(&LogRecord::new(value));
            let written = self.written.remove(&token);
            match fate {
                Fate::Written => {
                    _ = self.written.insert(token, Written { spool: self.holders[token as usize], commits })
                }
                Fate::Aborted => self.aborted += 1,
                Fate::Committed => {
                    self.committers.push(written.expect("a transaction has a record twice").spool);
                    self.committers.dedup();
                    let earlier = self.committed.insert(token, self.committers.len());
                    assert_ne!(earlier, Some(self.committers.len()), "record {token} is repeated");
                }
            }
        });
    }

    fn report(&mut self, token: u64, outcome: &Outcome, commits: u64) {
        log::trace!("record {token}: {outcome}");
        if outcome.failure().is_some() {
            self.refused.insert(token);
            return;
        }
        // The coordinator answers before it writes the markers.
        let is_decided = self.written.get(&token).is_some_and(|written| written.commits < commits);
        assert!(
            is_decided || self.committed.contains_key(&token),
            "record {token} was reported before its commit"
        );
        self.reported.insert(token);
    }

    /// Checks the order in which each spool's records first appear in a log.
    fn check_order(&self, records: &[LogRecord]) {
        let (mut seen, mut last) = (self.refused.clone(), BTreeMap::new());
        for token in records.iter().map(token_of).filter(|&token| seen.insert(token)) {
            let before = last.insert(self.origins[token as usize], token);
            assert!(before < Some(token), "record {token} is behind {before:?}");
        }
    }
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut stage = Stage::new(Random(Random(seed ^ 0x7370).next()), &TARGETS);
        stage.choose_transactions();
        TOPICS.into_iter().for_each(|name| _ = stage.cluster.create_topic(name, PARTITIONS));
        let topics = &TOPICS[..=stage.random.below(TOPICS.len())];
        Self {
            gateway: Gateway::new(&mut stage),
            stage,
            twin: None,
            backup: None,
            topics,
            ledger: Ledger::default(),
        }
    }

    fn produce(&mut self) {
        let (now, random, gateway) = (self.stage.now(), &mut self.stage.random, &mut self.gateway);
        for _ in 0..random.range(1..=2) {
            let Ok(topic) = gateway.producer.core.topic(random.pick(self.topics)) else { continue };
            for _ in 0..random.scale(20) {
                let token = self.ledger.origins.len() as u64;
                self.ledger.origins.push(gateway.spool);
                self.ledger.holders.push(gateway.spool);
                let value = value(token, random.scale(600) as usize);
                let record = Record::to(topic).partition(random.below(PARTITIONS as usize) as i32);
                match gateway.producer.produce(record.value(&value).token(token), now) {
                    Ok(()) => gateway.accepted.push(token),
                    Err(ProduceError::QueueFull | ProduceError::SpoolFull) => break,
                    Err(error) => panic!("{error}"),
                }
            }
        }
        log::debug!("{} records have been produced", self.ledger.origins.len());
        if random.percent(20) {
            gateway.sync();
        }
    }

    /// Has a topic refuse its larger records or take them again, or has the spool try those that it set aside.
    fn change_limits(&mut self) {
        let topic = self.stage.cluster.topic(self.stage.random.pick(self.topics)).unwrap();
        match self.stage.random.below(3) {
            0 => topic.max_message_bytes = 400,
            1 => topic.max_message_bytes = 1 << 20,
            _ => self.gateway.retry_refused(&mut self.ledger),
        }
    }

    fn harm_gateway(&mut self, kind: usize) {
        let until_ms = self.stage.now_ms + self.stage.random.scale(LONGEST_FAULT_MS / 100) * 100;
        log::debug!("harm {kind} to the gateway, until {until_ms} ms");
        match kind {
            0..=4 => self.gateway.restart(kind >= 3, &mut self.stage),
            // The power goes in the middle of some later write.
            5 | 6 => self.gateway.disk.files().fuse = Some(self.stage.random.scale(12) as u32),
            7 => self.gateway.asleep_until_ms = until_ms,
            8 if self.twin.is_none() => {
                self.gateway.asleep_until_ms = until_ms;
                self.twin = Some(std::mem::replace(&mut self.gateway, Gateway::new(&mut self.stage)));
                self.backup = None;
            }
            // What the old spool had not committed is gone with it.
            8 | 9 => {
                self.stage.net.drop_client(self.gateway.client);
                self.gateway = Gateway::new(&mut self.stage);
            }
            _ => self.back_up_or_restore(),
        }
    }

    /// A restored spool gives new records the numbers that the original gave to others.
    fn back_up_or_restore(&mut self) {
        let Some((disk, mut durable)) = self.backup.take() else {
            let copy = self.gateway.disk.after_power_cut(self.stage.random.next());
            self.backup = Some((copy, self.gateway.durable.clone()));
            return;
        };
        self.stage.net.drop_client(self.gateway.client);
        self.gateway = Gateway::on(disk, &mut self.stage);
        // What the original set aside after the copy was made is gone with it.
        durable.retain(|token| !self.ledger.refused.contains(token));
        self.gateway.durable = durable;
        let twin = self.twin.as_ref().map(|twin| twin.spool);
        let spool = self.gateway.spool;
        self.ledger
            .holders
            .iter_mut()
            .filter(|holder| Some(**holder) != twin)
            .for_each(|holder| *holder = spool);
    }

    fn settle(&mut self) {
        self.stage.heal();
        for name in TOPICS {
            self.stage.cluster.topic(name).unwrap().max_message_bytes = 1 << 20;
        }
        // A refusal from before the calm may still be on its way in the first round.
        for _ in 0..2 {
            self.produce();
            for gateway in self.twin.iter_mut().chain([&mut self.gateway]) {
                if gateway.disk.files().fuse.is_some() {
                    gateway.restart(true, &mut self.stage);
                }
                gateway.sync();
                gateway.retry_refused(&mut self.ledger);
            }
            self.converge("the spools are empty", |run| {
                run.gateways().all(|gateway| gateway.producer.status().waiting_records == 0)
            });
        }
        self.converge("every transaction has ended", |run| !run.stage.cluster.transaction(ID).is_open());
    }

    fn gateways(&self) -> impl Iterator<Item = &Gateway> {
        self.twin.iter().chain([&self.gateway])
    }

    fn check(mut self) -> Tally {
        assert_eq!(self.stage.cluster.protocol_errors(), [""; 0]);
        let owed = self.gateways().flat_map(|gateway| &gateway.durable).chain(&self.ledger.reported);
        let lost = Vec::from_iter(owed.filter(|token| !self.ledger.committed.contains_key(token)));
        assert!(lost.is_empty(), "these durable or reported records were never committed: {lost:?}");
        for name in self.topics {
            for partition in &self.stage.cluster.topic(name).unwrap().partitions {
                self.ledger.check_order(&partition.committed_records());
            }
        }
        Tally { spooled: self.ledger.committed.len(), aborted: self.ledger.aborted, ..Tally::default() }
    }
}

impl Scenario for Run {
    fn stage(&mut self) -> &mut Stage {
        &mut self.stage
    }

    fn step(&mut self) {
        self.topics.iter().for_each(|topic| self.ledger.audit(&mut self.stage, topic));
        for gateway in self.twin.iter_mut().chain([&mut self.gateway]) {
            if self.stage.is_due(gateway.wakes_at_ms(&self.stage)) {
                gateway.turn(&mut self.stage, &mut self.ledger);
            }
        }
    }

    fn wakes_at_ms(&self) -> Option<u64> {
        self.gateways().filter_map(|gateway| gateway.wakes_at_ms(&self.stage)).min()
    }
}
