//! A producer with a spool, its disk and its cluster, under one clock.

use pollka::core::{Instant, Now};
use pollka::mock::{Cluster, Disk, LogRecord, MemoryNetwork, SpooledProducer};
use pollka::{Config, Error, ErrorKind, Event, Outcome, ProduceError, Record};

use crate::world::START_UNIX_MS;

pub const MINUTE_MS: u64 = 60_000;
pub const MAX_BYTES: usize = 4 << 20;
/// Turns in a row that may be due at once and change nothing.
const MAX_IDLE_TURNS: u32 = 50;

pub fn config() -> Config {
    let config = Config::new("broker-1:9092").memory(512 << 10).lazy_memory(true);
    config.spool_directory("unused").spool_max_bytes(MAX_BYTES as u64)
}

/// A reading of about `len` bytes, from which [`token_of`] gets its token back.
pub fn value(token: u64, len: usize) -> Vec<u8> {
    let noise = token.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes();
    format!("{token},")
        .into_bytes()
        .into_iter()
        .chain(noise.into_iter().cycle().take(len.saturating_sub(8)))
        .collect()
}

pub fn token_of(record: &LogRecord) -> u64 {
    let bytes = record.value.as_ref().unwrap();
    let token = str::from_utf8(bytes.split(|&byte| byte == b',').next().unwrap()).unwrap().parse().unwrap();
    assert!(value(token, bytes.len() + 8).starts_with(bytes), "record {token} has changed");
    token
}

pub struct Rig {
    pub disk: Disk,
    pub config: Config,
    pub network: MemoryNetwork,
    pub producer: SpooledProducer,
    pub now: Now,
    boot: u64,
    /// The cluster's clock, which no restart sets back.
    elapsed_ms: u64,
    pub reports: Vec<(u64, Outcome)>,
    /// Those of events, and those that `drive` returned.
    pub errors: Vec<Error>,
}

impl Rig {
    /// Each topic has one partition, on one of two brokers.
    pub fn new(config: Config, topics: &[&str]) -> Self {
        Self::on(Disk::default(), config, topics)
    }

    pub fn on(disk: Disk, config: Config, topics: &[&str]) -> Self {
        let mut cluster = Cluster::new(2);
        topics.iter().for_each(|name| _ = cluster.create_topic(name, 1));
        let now = Now { instant: Instant::from_millis(1_000), unix_ms: START_UNIX_MS };
        let producer = SpooledProducer::open(&disk, &config, 1, now).unwrap();
        let network = MemoryNetwork::new(cluster);
        Self {
            disk,
            config,
            network,
            producer,
            now,
            boot: 1,
            elapsed_ms: 0,
            reports: Vec::new(),
            errors: Vec::new(),
        }
    }

    pub fn cluster(&mut self) -> &mut Cluster {
        &mut self.network.cluster
    }

    pub fn set_online(&mut self, is_online: bool) {
        for broker in self.cluster().broker_ids() {
            if is_online { self.cluster().start_broker(broker) } else { self.cluster().stop_broker(broker) }
        }
    }

    /// A new process, with no sync by the old one.
    pub fn restart(&mut self) -> Result<(), Error> {
        self.network = MemoryNetwork::new(std::mem::replace(self.cluster(), Cluster::new(0)));
        self.producer = SpooledProducer::open(&self.disk, &self.config, self.boot, self.now)?;
        Ok(())
    }

    pub fn cut_power(&mut self, seed: u64) {
        self.disk = self.disk.after_power_cut(seed);
        self.boot += 1;
        self.now.instant = Instant::from_millis(1_000);
    }

    pub fn advance(&mut self, ms: u64) {
        self.now = Now { instant: self.now.instant + ms as u32, unix_ms: self.now.unix_ms + ms as i64 };
        self.elapsed_ms += ms;
    }

    pub fn turn(&mut self) {
        self.errors.extend(self.producer.drive(&mut self.network, self.now).err());
        self.network.cluster.advance(self.elapsed_ms);
        while let Some(report) = self.producer.next_report() {
            self.reports.push((report.token, report.outcome));
        }
        while let Some(event) = self.producer.core.next_event() {
            self.errors.extend(if let Event::Error(error) = event { Some(error) } else { None });
        }
    }

    /// Runs for `ms`, or until `is_done`, and returns how long that was. A loop that spins fails.
    pub fn run_until(&mut self, ms: u64, is_done: impl Fn(&Self) -> bool) -> u64 {
        let (start_ms, mut idle_turns) = (self.elapsed_ms, 0);
        while self.elapsed_ms < start_ms + ms && !is_done(self) {
            let activity = |rig: &Self| {
                let stats = rig.producer.core.stats(rig.now.instant);
                (
                    stats.bytes_sent,
                    stats.bytes_received,
                    stats.connects,
                    stats.queued_records,
                    rig.disk.files().read_bytes,
                )
            };
            let before = activity(self);
            self.turn();
            let due_ms = self.producer.deadline().map_or(u64::MAX, |at| at.millis_since(self.now.instant));
            let answer_ms =
                self.network.cluster.deadline_ms().map_or(u64::MAX, |at| at.saturating_sub(self.elapsed_ms));
            let is_active = activity(self) != before;
            idle_turns = if due_ms == 0 && !is_active { idle_turns + 1 } else { 0 };
            assert!(idle_turns < MAX_IDLE_TURNS, "the loop spins: {:?}", self.producer.topics(self.now));
            let wait_ms = if is_active { 1 } else { due_ms.min(answer_ms) };
            if !is_done(self) {
                self.advance(wait_ms.clamp(1, start_ms + ms - self.elapsed_ms));
            }
        }
        self.elapsed_ms - start_ms
    }

    pub fn run(&mut self, ms: u64) {
        self.run_until(ms, |_| false);
    }

    /// Runs until nothing waits, and returns how long that took.
    #[track_caller]
    pub fn drain(&mut self) -> u64 {
        let took_ms = self.run_until(10 * MINUTE_MS, |rig| rig.producer.status().waiting_records == 0);
        let waiting = (self.producer.status().waiting_records, self.producer.topics(self.now));
        assert_eq!(waiting, (0, Vec::new()), "{:?}", self.errors.last());
        took_ms
    }

    /// Produces, and polls for room if it is asked to.
    pub fn offer(&mut self, record: Record<'_>) -> Result<(), ProduceError> {
        for _ in 0..1_000 {
            match self.producer.produce(record, self.now) {
                Err(ProduceError::QueueFull) => self.run(1),
                result => return result,
            }
        }
        Err(ProduceError::QueueFull)
    }

    pub fn produce(&mut self, topic: &str, token: u64, len: usize) -> Result<(), ProduceError> {
        let topic = self.producer.core.topic(topic).unwrap();
        self.offer(Record::to(topic).value(&value(token, len)).token(token))
    }

    #[track_caller]
    pub fn fill(&mut self, topic: &str, tokens: std::ops::Range<u64>, len: usize) {
        tokens.for_each(|token| self.produce(topic, token, len).unwrap());
        self.producer.sync().unwrap();
    }

    /// The tokens in a topic's first partition.
    pub fn stored(&mut self, topic: &str) -> Vec<u64> {
        self.cluster().partition(topic, 0).records().iter().map(token_of).collect()
    }

    pub fn refused(&mut self) -> Vec<u64> {
        let mut tokens = Vec::new();
        let listed = self.producer.discard_refused(|record| {
            tokens.push(record.token);
            false
        });
        assert_eq!(listed, Ok(0));
        tokens
    }

    pub fn traffic_bytes(&self) -> u64 {
        let stats = self.producer.core.stats(self.now.instant);
        stats.bytes_sent + stats.bytes_received
    }

    pub fn take_errors(&mut self) -> Vec<ErrorKind> {
        self.errors.drain(..).map(|error| error.kind()).collect()
    }
}

/// A rig whose brokers are down, with `records` of `len` bytes on disk for the topic `readings`.
pub fn filled(records: u64, len: usize) -> Rig {
    let mut rig = Rig::new(config().spool_max_bytes(1 << 30), &["readings", "alarms"]);
    rig.set_online(false);
    rig.fill("readings", 0..records, len);
    rig
}
