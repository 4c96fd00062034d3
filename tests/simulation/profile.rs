//! What one seed makes of the cluster, the clients' settings and the kinds of fault.

use pollka::mock::{Api, Cluster};
use pollka::{Acks, Compression, Config, ErrorKind};

use crate::random::Random;

pub const TOPICS: [&str; 2] = ["alpha", "beta"];

#[derive(Debug)]
pub struct Profile {
    pub brokers: u32,
    /// Each is the API versions of a Kafka release.
    pub era: Era,
    pub is_idempotent: bool,
    pub acks: Acks,
    /// Unclean elections lose records that were acknowledged. A seek forgets the epoch that would
    /// reveal it, so a run has one or the other.
    pub truncates: bool,
    pub has_transactions: bool,
    pub max_value_bytes: u64,
    pub records: usize,
    pub fault_phase_ms: u64,
    pub faults: usize,
    /// From then on a connection or metadata can be too old, which a client notices only when it has work.
    pub ages_at_ms: u64,
    pub producer: Config,
    pub consumer: Config,
}

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Era {
    /// The lowest versions that pollka speaks.
    Oldest,
    /// Leader epochs and sessions, but no topic ids.
    Kafka2,
    Current,
}

impl Profile {
    pub fn new(random: &mut Random) -> Self {
        let era = random.pick(&[Era::Oldest, Era::Kafka2, Era::Current, Era::Current, Era::Current]);
        let acks = if random.percent(88) { Acks::All } else { random.pick(&[Acks::Leader, Acks::None]) };
        let brokers = random.range(1..=4) as u32;
        let seeds: Vec<String> = (1..=brokers).map(|id| format!("broker-{id}:9092")).collect();
        let (max_idle_ms, max_age_ms) = (random.pick(&[2_000, 240_000]), random.pick(&[3_000, 300_000]));
        let common = Config::new(&seeds.join(","))
            .lazy_memory(true)
            .socket_timeout_ms(random.pick(&[400, 3_000, 15_000]))
            .connect_timeout_ms(random.pick(&[1_000, 10_000]))
            .max_idle_ms(max_idle_ms)
            .metadata_max_age_ms(max_age_ms)
            .allow_topic_creation(false);
        let codecs = [Compression::Gzip, Compression::Lz4, Compression::Snappy, Compression::Zstd];
        let codec = random.pick(&codecs[..if era == Era::Oldest { 3 } else { 4 }]);
        let codec = if random.percent(30) { codec } else { Compression::None };
        let producer = common
            .clone()
            .acks(acks)
            .compression(codec)
            .linger_ms(random.pick(&[0, 5, 200]))
            .batch_bytes(random.pick(&[200, 1_000, 16_000]))
            .max_in_flight(random.pick(&[1, 2, 5, 5, 5]))
            .retries(random.pick(&[2, u32::MAX >> 1, u32::MAX >> 1, u32::MAX >> 1]))
            .request_timeout_ms(random.pick(&[500, 15_000]))
            .delivery_timeout_ms(random.pick(&[0, 0, 700, 5_000, 300_000]))
            .topic_wait_ms(random.pick(&[500, 30_000]))
            .sticky_linger_ms(random.pick(&[0, 10]));
        let consumer = common
            .partition_eof(random.percent(50))
            .fetch_max_bytes(random.pick(&[1, 2_000, 1_000_000]))
            .partition_fetch_bytes(random.pick(&[1, 700, 1_000_000]));
        let spare_bytes = random.pick(&[0, 0, 20_000, 300_000]);
        let producer =
            with_least_memory(producer, spare_bytes, |config| pollka::core::Producer::new(config, 0).err());
        // The consumer must be able to decompress whatever the producer can write.
        let spare_bytes =
            if codec == Compression::None { random.pick(&[55_000, 300_000]) } else { 1_000_000 };
        let consumer =
            with_least_memory(consumer, spare_bytes, |config| pollka::core::Consumer::new(config, 0).err());
        let truncates = era > Era::Oldest && random.percent(25);
        Self {
            brokers,
            era,
            is_idempotent: acks == Acks::All,
            acks,
            truncates,
            // Losing a marker can change the outcome of records that a consumer has already passed.
            has_transactions: !truncates && random.percent(50),
            max_value_bytes: random.pick(&[20, 300, 3_000]),
            records: random.scale(600) as usize + 20,
            fault_phase_ms: random.pick(&[1_000, 10_000, 60_000]),
            faults: random.scale(60) as usize,
            ages_at_ms: max_idle_ms.min(max_age_ms).into(),
            producer,
            consumer,
        }
    }

    /// Whether the delivery timeout leaves time to reconnect over a slow link.
    pub fn has_patience(&self) -> bool {
        self.producer.get("delivery.timeout.ms").unwrap().as_deref() != Some("700")
    }

    pub fn cluster(&self, random: &mut Random) -> Cluster {
        let mut cluster = Cluster::new(self.brokers);
        cluster.options.refuses_unknown_producers = random.percent(30);
        cluster.options.refuses_sessions = random.percent(15);
        cluster.options.reverses_aborted = random.percent(50);
        cluster.options.adds_unknown_tags = random.percent(15);
        cluster.set_producer_epoch(random.pick(&[0, 0, i16::MAX - 1]));
        let limits: &[(Api, i16)] = match self.era {
            Era::Oldest => &[
                (Api::Produce, 3),
                (Api::Fetch, 4),
                (Api::ListOffsets, 1),
                (Api::Metadata, 1),
                (Api::ApiVersions, 0),
                (Api::InitProducerId, 0),
                (Api::OffsetForLeaderEpoch, -1),
            ],
            Era::Kafka2 => &[
                (Api::Produce, 8),
                (Api::Fetch, 11),
                (Api::ListOffsets, 5),
                (Api::Metadata, 9),
                (Api::ApiVersions, 2),
                (Api::InitProducerId, 2),
                (Api::OffsetForLeaderEpoch, 3),
            ],
            Era::Current => &[],
        };
        limits.iter().for_each(|&(api, version)| cluster.limit_version(api, version));
        cluster
    }
}

/// The smallest budget that is accepted, and `spare_bytes` more.
fn with_least_memory(
    config: Config,
    spare_bytes: usize,
    refusal: impl Fn(&Config) -> Option<pollka::Error>,
) -> Config {
    match refusal(&config.clone().memory(20_000)).map(|error| error.kind()) {
        Some(ErrorKind::BudgetTooSmall { needed_bytes }) if spare_bytes == 0 => config.memory(needed_bytes),
        Some(ErrorKind::BudgetTooSmall { needed_bytes }) => {
            with_spare(config, needed_bytes + spare_bytes, refusal)
        }
        other => panic!("a budget of 20,000 bytes gave {other:?}"),
    }
}

/// A codec's state grows in steps with the budget, so a little more is not always enough.
fn with_spare(config: Config, bytes: usize, refusal: impl Fn(&Config) -> Option<pollka::Error>) -> Config {
    match refusal(&config.clone().memory(bytes)).map(|error| error.kind()) {
        Some(ErrorKind::BudgetTooSmall { needed_bytes }) => config.memory(needed_bytes),
        _ => config.memory(bytes),
    }
}
