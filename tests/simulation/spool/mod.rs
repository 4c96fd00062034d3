//! The spool under power cuts, failing disks and every error code.
//!
//! The rule is that a durable record leaves the disk only when Kafka has stored it, or its owner says so.

mod clocks;
mod disks;
mod format1;
mod limits;
mod refusals;
mod rig;
mod topics;
pub mod transactions;

use std::collections::{BTreeMap, BTreeSet};

use pollka::mock::{Api, Fault};
use pollka::{
    Acks, Compression, Config, ErrorCode, ErrorKind, Outcome, Partitioner, ProduceError, Record, SpoolError,
    SpoolOverflow,
};

use self::rig::{MAX_BYTES, MINUTE_MS, Rig, config, token_of, value};
use crate::random::Random;

const TOPICS: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];
const PARTITIONS: u32 = 3;
const CODECS: [Compression; 6] = [
    Compression::None,
    Compression::None,
    Compression::Zstd,
    Compression::Lz4,
    Compression::Gzip,
    Compression::Snappy,
];
const RENUMBERING_CODES: [ErrorCode; 8] = [
    ErrorCode::CORRUPT_MESSAGE,
    ErrorCode::MESSAGE_TOO_LARGE,
    ErrorCode::RECORD_LIST_TOO_LARGE,
    ErrorCode::INVALID_RECORD,
    ErrorCode::INVALID_TIMESTAMP,
    ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER,
    ErrorCode::INVALID_PRODUCER_EPOCH,
    ErrorCode::UNKNOWN_PRODUCER_ID,
];
/// Two slots of a few pages.
const STATE_BYTES: usize = 32 << 10;

/// What every process of one run has in common.
#[derive(Debug, Clone, Copy)]
struct Owner {
    acks: Acks,
    floods: bool,
    drops_oldest: bool,
    has_timeout: bool,
    /// A record's partition follows from its token.
    has_partitioner: bool,
    discards_waiting: bool,
    remakes_topics: bool,
}

impl Owner {
    fn new(random: &mut Random) -> Self {
        let floods = random.percent(20);
        Self {
            acks: if random.percent(85) { Acks::All } else { random.pick(&[Acks::Leader, Acks::None]) },
            floods,
            drops_oldest: floods && random.percent(60),
            has_timeout: random.percent(15),
            has_partitioner: random.percent(15),
            discards_waiting: random.percent(20),
            remakes_topics: random.percent(20),
        }
    }
}

/// A record in one of the cluster's logs.
struct Stored {
    token: u64,
    /// Counts the restarts, purges and new logs before it, each of which may bring repeats.
    period: u32,
}

struct Run {
    rig: Rig,
    owner: Owner,
    random: Random,
    max_len: u64,
    next_token: u64,
    /// This process's records that are not known to be durable yet.
    accepted: Vec<u64>,
    /// Records that were durable, or were reported as stored.
    owed: BTreeSet<u64>,
    /// Records whose partition does not depend on chance, so that their order can be checked.
    placed: BTreeSet<u64>,
    reported: BTreeSet<u64>,
    /// Reported before a sync, and so never again.
    settled: BTreeSet<u64>,
    ever_refused: BTreeSet<u64>,
    discarded: BTreeSet<u64>,
    /// Given up by a timeout, or sent with no acknowledgement.
    released: BTreeSet<u64>,
    topic_of: BTreeMap<u64, &'static str>,
    /// What each partition has ever held, and how much of its present log that covers.
    logs: BTreeMap<(&'static str, i32), (Vec<Stored>, usize)>,
    period: u32,
    /// Stored but unanswered when their topic's limits were lowered. No retry can then tell that it has them.
    in_doubt: BTreeSet<u64>,
    /// The period in which a broker was first made to refuse with one of [`RENUMBERING_CODES`] for no reason.
    first_false_refusal: Option<u32>,
    /// Unreported at a crash while their topic had limits, so a broker may have refused them unheard.
    maybe_refused: BTreeSet<u64>,
}

fn random_config(random: &mut Random, owner: Owner) -> Config {
    let config = config().memory(random.pick(&[1400 << 10, 3 << 20])).max_record_bytes(40_000);
    let config = config.compression(random.pick(&CODECS)).batch_bytes(random.pick(&[2_000, 30_000]));
    // A spool may borrow half of the table, so its topics must often take turns.
    let config = config.max_topics(random.pick(&[7, 32])).linger_ms(random.pick(&[0, 5, 200]));
    let mut config = config.acks(owner.acks);
    if owner.drops_oldest {
        config = config.spool_overflow(SpoolOverflow::DropOldest);
    }
    if owner.has_timeout {
        config = config.delivery_timeout_ms(random.pick(&[5_000, 60_000]));
    }
    if owner.has_partitioner {
        let by_token = |_: &str, _: Option<&[u8]>, count, token| Some((token % u64::from(count)) as i32);
        config = config.partitioner(Partitioner::custom(by_token));
    }
    config
        .spool_sync_bytes(random.pick(&[500, 100_000, 1 << 20]))
        .spool_sync_ms(random.pick(&[0, 10, 1_000, 1_000]))
}

impl Run {
    fn produce(&mut self) {
        let name = self.random.pick(&TOPICS);
        let Ok(topic) = self.rig.producer.core.topic(name) else { return };
        let (keyless_percent, has_partition) = (self.random.pick(&[0, 0, 3, 100]), self.random.percent(20));
        for _ in 0..self.random.scale(200) {
            self.next_token += 1;
            let (token, key) = (self.next_token, [self.random.below(5) as u8]);
            let value = value(token, self.random.scale(self.max_len) as usize);
            let mut record = Record::to(topic).value(&value).token(token);
            record.key = (!self.random.percent(keyless_percent)).then_some(&key);
            let by_token = self.owner.has_partitioner.then_some((token % u64::from(PARTITIONS)) as i32);
            record.partition =
                has_partition.then(|| by_token.unwrap_or(self.random.below(PARTITIONS as usize) as i32));
            record.timestamp_ms = self.random.percent(10).then_some(self.rig.now.unix_ms);
            match self.rig.producer.produce(record, self.rig.now) {
                Ok(()) => self.accepted.push(token),
                Err(ProduceError::QueueFull | ProduceError::SpoolFull) => return,
                Err(error) => panic!("{error}"),
            }
            self.placed
                .extend((record.key.is_some() || has_partition || by_token.is_some()).then_some(token));
            self.topic_of.insert(token, name);
        }
    }

    /// Offers about as much as the spool holds.
    fn flood(&mut self) {
        let name = self.random.pick(&TOPICS);
        let Ok(topic) = self.rig.producer.core.topic(name) else { return };
        for _ in 0..self.random.range(60..=200) {
            self.next_token += 1;
            let (token, partition) = (self.next_token, self.next_token % u64::from(PARTITIONS));
            let value = value(token, 25_000);
            if self
                .rig
                .offer(Record::to(topic).partition(partition as i32).value(&value).token(token))
                .is_err()
            {
                return;
            }
            self.accepted.push(token);
            self.placed.insert(token);
            self.topic_of.insert(token, name);
        }
    }

    fn harm_cluster(&mut self) {
        let (random, cluster) = (&mut self.random, &mut self.rig.network.cluster);
        let (name, broker) = (random.pick(&TOPICS), random.range(1..=2) as i32);
        // A broker that claims to have a batch which it has not is beyond any client.
        let code = Some(ErrorCode(random.range(0..=135) as i16 - 1))
            .filter(|&code| code != ErrorCode::NONE && code != ErrorCode::DUPLICATE_SEQUENCE_NUMBER)
            .unwrap_or(ErrorCode::TOPIC_AUTHORIZATION_FAILED);
        let topic = cluster.topic(name).unwrap();
        let choice = random.below(14);
        if matches!(choice, 2..=4) {
            let stored = topic.partitions.iter().flat_map(|partition| partition.records());
            self.in_doubt.extend(
                stored.map(|record| token_of(&record)).filter(|token| !self.reported.contains(token)),
            );
        }
        // These codes make the producer give up a sequence, and a batch that is in doubt then goes again.
        if matches!(choice, 0 | 6) && RENUMBERING_CODES.contains(&code) {
            self.first_false_refusal.get_or_insert(self.period);
        }
        match choice {
            0 => topic.refusal = Some(code),
            1 => topic.is_hidden = true,
            2 => topic.needs_keys = true,
            3 => topic.max_message_bytes = random.scale(30_000) as usize + 200,
            4 => topic.timestamps_ms = 0..=1,
            5 => topic.partitions[random.below(PARTITIONS as usize)].elect(random.pick(&[-1, 1, 2])),
            6 => cluster.inject(
                random.pick(&[Api::Produce, Api::Metadata, Api::InitProducerId]),
                Fault::Refuse(code),
            ),
            7 => cluster.inject(Api::Produce, random.pick(&[Fault::DropReply, Fault::Hang])),
            8 => cluster.inject(Api::Produce, Fault::FailAfterwards(ErrorCode::REQUEST_TIMED_OUT)),
            9 => cluster.stop_broker(broker),
            10 => cluster.start_broker(broker),
            _ => self.mend(name),
        }
    }

    fn mend(&mut self, name: &str) {
        let topic = self.rig.cluster().topic(name).unwrap();
        (topic.refusal, topic.is_hidden, topic.needs_keys) = (None, false, false);
        (topic.max_message_bytes, topic.timestamps_ms) = (1 << 20, i64::MIN..=i64::MAX);
        topic
            .partitions
            .iter_mut()
            .filter(|partition| partition.leader() < 0)
            .for_each(|partition| partition.elect(1));
    }

    fn harm_disk(&mut self) {
        let mut files = self.rig.disk.files();
        match self.random.below(6) {
            0 => files.capacity_bytes = Some(files.size_bytes() + self.random.scale(200_000) as usize - 1),
            1 => files.lacks_descriptors = true,
            2 => files.fuse = Some(self.random.scale(60) as u32),
            _ => (files.capacity_bytes, files.lacks_descriptors) = (None, false),
        }
    }

    /// Notes what the cluster has stored in this period.
    fn end_period(&mut self) {
        for (name, partition) in
            TOPICS.into_iter().flat_map(|name| (0..PARTITIONS as i32).map(move |index| (name, index)))
        {
            let (log, seen) = self.logs.entry((name, partition)).or_default();
            let partition = self.rig.cluster().partition(name, partition);
            if partition.end_offset() as usize > *seen {
                let records = partition.records();
                log.extend(
                    records[*seen..]
                        .iter()
                        .map(|record| Stored { token: token_of(record), period: self.period }),
                );
                *seen = records.len();
            }
        }
        self.period += 1;
    }

    /// Makes one topic again, or the whole cluster.
    fn remake(&mut self) {
        self.end_period();
        let (chosen, is_whole) = (self.random.pick(&TOPICS), self.random.percent(30));
        if is_whole {
            self.rig.network.cluster.rebuild(self.random.percent(50));
        }
        for name in TOPICS.into_iter().filter(|&name| is_whole || name == chosen) {
            self.rig.cluster().delete_topic(name);
            self.logs.iter_mut().filter(|(key, _)| key.0 == name).for_each(|(_, (_, seen))| *seen = 0);
        }
        self.rig.run(self.random.pick(&[0, 50, 5_000]));
        TOPICS.into_iter().for_each(|name| _ = self.rig.cluster().create_topic(name, PARTITIONS));
    }

    fn discard_waiting(&mut self) {
        let name = self.random.pick(&TOPICS);
        _ = self.rig.producer.discard_waiting(name);
        assert!(self.rig.producer.topics(self.rig.now).iter().all(|topic| topic.name != name));
        self.discarded
            .extend(self.topic_of.iter().filter(|&(_, &topic)| topic == name).map(|(token, _)| token));
    }

    fn restart(&mut self) {
        for (&token, name) in self.topic_of.iter().filter(|(token, _)| !self.reported.contains(token)) {
            let topic = self.rig.network.cluster.topic(name).unwrap();
            let has_limits =
                topic.needs_keys || topic.max_message_bytes <= 40_000 || topic.timestamps_ms == (0..=1);
            self.maybe_refused.extend((has_limits && !self.settled.contains(&token)).then_some(token));
        }
        self.end_period();
        self.accepted.clear();
        self.reported.clear();
        loop {
            if self.rig.disk.files().fuse.is_some() || self.random.percent(50) {
                self.rig.cut_power(self.random.next());
            }
            self.rig.disk.files().lacks_descriptors = false;
            self.rig.config = random_config(&mut self.random, self.owner);
            let Err(error) = self.rig.restart() else { return };
            let files = self.rig.disk.files();
            assert!(
                files.fuse.is_some() || files.capacity_bytes.is_some(),
                "a working disk does not open: {error}"
            );
        }
    }

    fn sift(&mut self) {
        let (random, percent) = (&mut self.random, 50);
        if random.percent(70) {
            _ = self.rig.producer.retry_refused(|_| random.percent(percent));
        } else {
            _ = self.rig.producer.discard_refused(|record| {
                self.discarded.extend(random.percent(percent).then_some(record.token));
                self.discarded.contains(&record.token)
            });
        }
    }

    fn check(&mut self) {
        for (token, outcome) in self.rig.reports.drain(..) {
            assert!(!self.settled.contains(&token), "record {token} was reported before a sync, and again");
            log::trace!("record {token}: {outcome}");
            match outcome {
                Outcome::Stored { .. } => {
                    self.owed.insert(token);
                    assert!(self.reported.insert(token), "record {token} was reported as stored twice");
                }
                Outcome::Sent { .. } => _ = self.released.insert(token),
                _ if outcome.failure().is_some_and(|failure| failure.timed_out) => {
                    assert!(self.owner.has_timeout, "record {token}: {outcome}");
                    self.released.insert(token);
                }
                _ => _ = self.ever_refused.insert(token),
            }
        }
        let status = self.rig.producer.status();
        let durable = self.accepted.iter().take_while(|&&token| Some(token) <= status.durable_token).count();
        // One that was set aside before it was durable is safe only from the next sync on.
        self.owed.extend(self.accepted.drain(..durable).filter(|token| !self.ever_refused.contains(token)));
        assert_eq!(status.lost_records, 0);
        assert!(status.dropped_records == 0 || self.owner.drops_oldest || self.owner.discards_waiting);
        let topics = self.rig.producer.topics(self.rig.now);
        assert_eq!(status.waiting_records, topics.iter().map(|topic| topic.waiting_records).sum::<u64>());
        assert!(self.rig.disk.files().size_bytes() <= MAX_BYTES + STATE_BYTES);
    }

    fn step(&mut self, is_calm: bool) {
        let choice = self.random.below(40);
        log::debug!("step {choice}, after record {}", self.next_token);
        match choice {
            0..14 => self.produce(),
            14..19 => self.harm_cluster(),
            19 | 20 if !is_calm => self.harm_disk(),
            21 if !is_calm => self.restart(),
            22 if !is_calm => {
                self.end_period();
                self.rig.producer.purge(&mut self.rig.network, self.rig.now.instant);
            }
            23 => self.sift(),
            24 | 25 if self.rig.producer.sync().is_ok() => {
                self.settled.extend(&self.reported);
                self.owed.extend(self.accepted.drain(..));
            }
            26 => self.rig.run(self.random.scale(100_000)),
            27 if self.owner.discards_waiting => self.discard_waiting(),
            28 if self.owner.remakes_topics => self.remake(),
            29 if self.owner.floods => self.flood(),
            _ => self.rig.run(self.random.scale(300)),
        }
        self.check();
        if self.rig.disk.files().fuse == Some(0) {
            self.restart();
        }
    }

    fn finish(mut self) {
        let mut files = self.rig.disk.files();
        (files.capacity_bytes, files.lacks_descriptors, files.fuse) = (None, false, None);
        drop(files);
        if self.rig.producer.sync().is_err() {
            self.restart();
        }
        TOPICS.into_iter().for_each(|name| self.mend(name));
        self.rig.set_online(true);
        self.rig.cluster().clear_faults();
        // A run removes stray files before its first write.
        let name = TOPICS.into_iter().find(|name| self.rig.producer.core.topic(name).is_ok()).unwrap();
        self.rig.drain();
        self.rig.fill(name, 0..1, 20);
        for _ in 0..3 {
            self.rig.producer.retry_refused(|_| true).unwrap();
            self.rig.drain();
            // Records that were given up in flight no longer count as waiting.
            self.rig.run_until(10 * MINUTE_MS, |rig| rig.producer.core.queued_records() == 0);
        }
        self.rig.producer.sync().unwrap();
        self.check();
        assert_eq!(self.rig.refused(), [0; 0]);
        assert_eq!(Vec::from_iter(self.rig.disk.files().cached.keys()), ["state"]);
        self.end_period();
        self.check_logs();
    }

    fn check_logs(&self) {
        let mut last_periods = BTreeMap::<u64, u32>::new();
        for (&(name, partition), (log, _)) in &self.logs {
            let mut last = 0;
            // A refused record that cannot be set aside stays in its place, while those behind it go on.
            let no_room = ErrorKind::Spool(SpoolError::NoRoomAside);
            let is_ordered =
                !self.rig.errors.iter().any(|error| (error.kind(), error.topic()) == (no_room, Some(name)));
            for &Stored { token, period } in log {
                let before = last_periods.insert(token, period);
                if self.owner.has_partitioner && token > 0 {
                    assert_eq!(token % u64::from(PARTITIONS), partition as u64, "record {token}");
                }
                assert!(token == 0 || self.topic_of[&token] == name, "record {token} is in {name}");
                if self.ever_refused.contains(&token) {
                    continue;
                }
                let may_repeat = self.owner.acks != Acks::All
                    || self.in_doubt.contains(&token)
                    || self.first_false_refusal.is_some_and(|first| first <= period);
                assert!(before != Some(period) || may_repeat, "{token} is repeated");
                // A crash may bring back a record that was given up, after later ones have been stored.
                let may_return = self.released.contains(&token)
                    || self.discarded.contains(&token)
                    || self.maybe_refused.contains(&token);
                if before.is_none() && is_ordered && !may_return && self.placed.contains(&token) {
                    assert!(
                        std::mem::replace(&mut last, token) < token,
                        "{name} {partition}: {token} is out of order"
                    );
                }
            }
        }
        let is_gone = |token: &&u64| {
            !last_periods.contains_key(token)
                && !self.discarded.contains(token)
                && !self.released.contains(token)
        };
        let lost = Vec::from_iter(self.owed.iter().filter(is_gone));
        let dropped = if self.owner.drops_oldest { self.rig.producer.status().dropped_records } else { 0 };
        assert!(lost.len() as u64 <= dropped, "{} durable records are lost, from {}", lost.len(), lost[0]);
    }
}

#[test]
fn the_rule_holds() {
    let fails = |&seed: &u64| std::panic::catch_unwind(|| run(seed)).is_err();
    let failed = Vec::from_iter(crate::chosen_seeds_or("SPOOL_SEEDS", 0..200).filter(fails).take(10));
    assert!(failed.is_empty(), "replay these with SPOOL_SEEDS: {failed:?}");
}

pub fn run(seed: u64) {
    let mut random = Random(Random(seed).next());
    let owner = Owner::new(&mut random);
    log::debug!("{owner:?}");
    let mut rig = Rig::new(random_config(&mut random, owner), &[]);
    TOPICS.into_iter().for_each(|name| _ = rig.cluster().create_topic(name, PARTITIONS));
    rig.disk.files().segment_bytes = Some(random.pick(&[4 << 10, 64 << 10, 256 << 10]));
    let (is_calm, max_len) = (random.percent(25), random.pick(&[40, 40, 3_000, 30_000]));
    let (accepted, owed, placed, reported, settled, ever_refused, discarded, released, topic_of, logs) =
        Default::default();
    let mut run = Run {
        rig,
        owner,
        random,
        max_len,
        next_token: 0,
        accepted,
        owed,
        placed,
        reported,
        settled,
        ever_refused,
        discarded,
        released,
        topic_of,
        logs,
        period: 0,
        in_doubt: BTreeSet::new(),
        first_false_refusal: None,
        maybe_refused: BTreeSet::new(),
    };
    (0..150).for_each(|_| run.step(is_calm));
    run.finish();
}
