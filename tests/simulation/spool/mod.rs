//! The spool under power cuts, failing disks and every error code.
//!
//! The rule is that a durable record leaves the disk only when Kafka has stored it, or its owner says so.

mod clocks;
mod disks;
mod format1;
mod refusals;
mod rig;
mod topics;

use std::collections::{BTreeMap, BTreeSet};

use pollka::mock::{Api, Fault};
use pollka::{Compression, Config, ErrorCode, ErrorKind, Outcome, ProduceError, Record, SpoolError};

use self::rig::{MAX_BYTES, Rig, config, token_of, value};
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
/// Two slots of a few pages.
const STATE_BYTES: usize = 32 << 10;

struct Run {
    rig: Rig,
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
    /// A calm run is spared this, restarts and failing disks, and so must repeat nothing.
    spared: Option<Harm>,
}

#[derive(Clone, Copy, PartialEq)]
enum Harm {
    Refusals,
    LostAnswers,
}

fn random_config(random: &mut Random) -> Config {
    let config = config().memory(random.pick(&[1400 << 10, 3 << 20])).max_record_bytes(40_000);
    let config = config.compression(random.pick(&CODECS)).batch_bytes(random.pick(&[2_000, 30_000]));
    // A spool may borrow half of the table, so its topics must often take turns.
    let config = config.max_topics(random.pick(&[7, 32])).linger_ms(random.pick(&[0, 5, 200]));
    config.spool_sync_bytes(random.pick(&[500, 100_000, 1 << 20])).spool_sync_ms(random.pick(&[10, 1_000]))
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
            record.partition = has_partition.then(|| self.random.below(PARTITIONS as usize) as i32);
            record.timestamp_ms = self.random.percent(10).then_some(self.rig.now.unix_ms);
            match self.rig.producer.produce(record, self.rig.now) {
                Ok(()) => self.accepted.push(token),
                Err(ProduceError::QueueFull | ProduceError::SpoolFull) => return,
                Err(error) => panic!("{error}"),
            }
            self.placed.extend((record.key.is_some() || has_partition).then_some(token));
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
        match random.below(14) {
            // A batch whose answer is lost, and which is then refused, may be sent again under a new sequence.
            0 | 2..=4 | 6 if self.spared == Some(Harm::Refusals) => {
                topic.refusal = Some(ErrorCode::TOPIC_AUTHORIZATION_FAILED)
            }
            7..=9 if self.spared == Some(Harm::LostAnswers) => {}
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

    fn restart(&mut self) {
        self.accepted.clear();
        self.reported.clear();
        loop {
            if self.rig.disk.files().fuse.is_some() || self.random.percent(50) {
                self.rig.cut_power(self.random.next());
            }
            self.rig.disk.files().lacks_descriptors = false;
            self.rig.config = random_config(&mut self.random);
            if self.rig.restart().is_ok() {
                return;
            }
            let files = self.rig.disk.files();
            assert!(files.fuse.is_some() || files.capacity_bytes.is_some(), "a working disk does not open");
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
                _ => _ = self.ever_refused.insert(token),
            }
        }
        let status = self.rig.producer.status();
        let durable = self.accepted.iter().take_while(|&&token| Some(token) <= status.durable_token).count();
        // One that was set aside before it was durable is safe only from the next sync on.
        self.owed.extend(self.accepted.drain(..durable).filter(|token| !self.ever_refused.contains(token)));
        assert_eq!((status.lost_records, status.dropped_records), (0, 0));
        assert!(self.rig.disk.files().size_bytes() <= MAX_BYTES + STATE_BYTES);
    }

    fn step(&mut self) {
        let is_calm = self.spared.is_some();
        let choice = self.random.below(40);
        log::debug!("step {choice}, after record {}", self.next_token);
        match choice {
            0..14 => self.produce(),
            14..19 => self.harm_cluster(),
            19 | 20 if !is_calm => self.harm_disk(),
            21 if !is_calm => self.restart(),
            22 if !is_calm => self.rig.producer.purge(&mut self.rig.network, self.rig.now.instant),
            23 => self.sift(),
            24 | 25 if self.rig.producer.sync().is_ok() => {
                self.settled.extend(&self.reported);
                self.owed.extend(self.accepted.drain(..));
            }
            26 => self.rig.run(self.random.scale(100_000)),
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
        }
        self.rig.producer.sync().unwrap();
        self.check();
        assert_eq!(self.rig.refused(), [0; 0]);
        assert_eq!(Vec::from_iter(self.rig.disk.files().cached.keys()), ["state"]);

        let mut copies = BTreeMap::<u64, u32>::new();
        for (name, partition) in
            TOPICS.into_iter().flat_map(|name| (0..PARTITIONS as i32).map(move |index| (name, index)))
        {
            let mut last = 0;
            // A refused record that cannot be set aside stays in its place, while those behind it go on.
            let no_room = ErrorKind::Spool(SpoolError::NoRoomAside);
            let is_ordered =
                !self.rig.errors.iter().any(|error| (error.kind(), error.topic()) == (no_room, Some(name)));
            for token in self.rig.cluster().partition(name, partition).records().iter().map(token_of) {
                let count = copies.entry(token).or_default();
                *count += 1;
                if *count == 1
                    && is_ordered
                    && self.placed.contains(&token)
                    && !self.ever_refused.contains(&token)
                {
                    assert!(
                        std::mem::replace(&mut last, token) < token,
                        "{name} {partition}: {token} is out of order"
                    );
                }
            }
        }
        let lost =
            self.owed.iter().find(|token| !copies.contains_key(token) && !self.discarded.contains(token));
        assert_eq!(lost, None, "a durable record is lost");
        let repeated = copies.iter().find(|&(token, &count)| count > 1 && !self.ever_refused.contains(token));
        assert!(self.spared.is_none() || repeated.is_none(), "{repeated:?} is repeated");
    }
}

#[test]
fn the_rule_holds() {
    for seed in crate::chosen_seeds_or(0..200) {
        assert!(std::panic::catch_unwind(|| run(seed)).is_ok(), "seed {seed} failed");
    }
}

pub fn run(seed: u64) {
    let mut random = Random(Random(seed).next());
    let mut rig = Rig::new(random_config(&mut random), &[]);
    TOPICS.into_iter().for_each(|name| _ = rig.cluster().create_topic(name, PARTITIONS));
    rig.disk.files().segment_bytes = Some(random.pick(&[4 << 10, 64 << 10, 256 << 10]));
    let spared = random.percent(30).then(|| random.pick(&[Harm::Refusals, Harm::LostAnswers]));
    let max_len = random.pick(&[40, 40, 3_000, 30_000]);
    let (accepted, owed, placed, reported, settled, ever_refused, discarded) = Default::default();
    let mut run = Run {
        rig,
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
        spared,
    };
    (0..150).for_each(|_| run.step());
    run.finish();
}
