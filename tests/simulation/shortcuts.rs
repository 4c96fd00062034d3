//! A producer adds most records to their batch, and takes most reports, by a shortcut. Nothing may show that it did.
//!
//! Twins get the same records, and one of them keeps to the general path.

use pollka::core::{Instant, Now, Producer};
use pollka::mock::{Cluster, MemoryNetwork};
use pollka::{Config, Header, Outcome, Partitioner, ProduceError, Record, Report, Stats, Topic};

use crate::profile::TOPICS;
use crate::random::Random;
use crate::world::START_UNIX_MS;

const PARTITIONS: [i32; 2] = [1, 3];
const BATCH_HEADER_BYTES: usize = 61;

struct Twin {
    producer: Producer,
    network: MemoryNetwork,
    topics: [Topic; 2],
    takes_shortcuts: bool,
    reports: Vec<(u64, Outcome)>,
}

impl Twin {
    fn new(config: &Config, takes_shortcuts: bool) -> Self {
        let (mut producer, mut cluster) = (Producer::new(config, 1).unwrap(), Cluster::new(2));
        for (name, count) in TOPICS.iter().zip(PARTITIONS) {
            cluster.create_topic(name, count as u32);
        }
        let topics = TOPICS.map(|name| producer.topic(name).unwrap());
        Self { producer, network: MemoryNetwork::new(cluster), topics, takes_shortcuts, reports: Vec::new() }
    }

    fn produce(&mut self, record: Record<'_>, now: Now) -> (Result<(), ProduceError>, Stats) {
        let produced = match self.takes_shortcuts {
            true => self.producer.produce(record, now),
            false => self.producer.produce_without_shortcuts(record, now),
        };
        (produced, self.producer.stats(now.instant))
    }

    fn take_reports(&mut self) {
        let mut note = |report: Report<'_>| self.reports.push((report.token, report.outcome));
        if self.takes_shortcuts {
            self.producer.take_reports(&mut note);
        }
        while let Some(report) = self.producer.next_report() {
            assert!(!self.takes_shortcuts, "take_reports left one");
            note(report);
        }
    }

    fn turn(&mut self, now: Instant) {
        self.producer.drive(&mut self.network, now);
        self.network.cluster.advance(now.millis_since(Instant::default()));
    }

    fn batches(&mut self) -> Vec<Vec<u8>> {
        let mut batches = Vec::new();
        for name in TOPICS {
            let partitions = &self.network.cluster.topic(name).unwrap().partitions;
            batches.extend(partitions.iter().flat_map(|partition| partition.batches()).map(Vec::from));
        }
        batches
    }
}

/// Returns how many records were stored, and how many met a full queue.
fn compare(seed: u64) -> (usize, usize) {
    let random = &mut Random(Random(seed).next());
    let (batch_bytes, batch_records) = (random.pick(&[300, 5_000, 100_000]), random.pick(&[3, 70, 10_000]));
    let max_queued = random.pick(&[7, 200, 1_000_000]);
    let by_token = Partitioner::custom(|_, _, count, token| Some((token / 5 % u64::from(count)) as i32));
    let config = Config::new("broker-1:9092")
        .memory(random.pick(&[80 << 10, 1 << 20]))
        .batch_bytes(batch_bytes)
        .batch_records(batch_records)
        .max_queued_records(max_queued)
        .linger_ms(random.pick(&[0, 50]))
        .sticky_linger_ms(random.pick(&[0, 10]))
        .partitioner(random.pick(&[Partitioner::Murmur2Random, Partitioner::Murmur2, by_token]));
    let mut twins = [Twin::new(&config, true), Twin::new(&config, false)];
    let mut now = Now { instant: Instant::from_millis(1), unix_ms: START_UNIX_MS };
    let filler: Vec<u8> = (0..10_000).map(|_| random.next() as u8).collect();
    let (headers, mut token, mut refused) = ([Header::new("name", "value")], 0_u64, 0);

    for _ in 0..40 {
        let (topic, token_step) = (random.below(2), random.pick(&[0, 1, 1, u64::MAX]));
        let partition = random.percent(40).then(|| random.below(PARTITIONS[topic] as usize) as i32);
        let (keyed_percent, max_bytes) = (random.pick(&[0, 0, 5, 100]), random.pick(&[4, 100, 100, 9_000]));
        for _ in 0..random.scale(300) {
            token = if random.percent(1) { random.next() } else { token.wrapping_add(token_step) };
            now.instant = now.instant + if random.percent(2) { 7 } else { 0 };
            let mut record = Record::to(twins[0].topics[topic]).token(token);
            record.partition = partition;
            record.key = random.percent(keyed_percent).then(|| &filler[..random.below(4)]);
            record.value = random.percent(95).then(|| &filler[random.below(99)..][..random.below(max_bytes)]);
            record.timestamp_ms = random.percent(10).then(|| now.unix_ms + random.scale(20_000) as i64 - 9);
            let record = record.headers(&headers[..usize::from(random.percent(10))]);
            let [short, general] = twins.each_mut().map(|twin| twin.produce(record, now));
            assert_eq!(short, general, "seed {seed}");
            assert!(short.1.queued_records <= max_queued.into(), "seed {seed}");
            refused += usize::from(short.0 == Err(ProduceError::QueueFull));
            // All that an application can do between two turns.
            match random.below(400) {
                0..8 => twins.iter_mut().for_each(Twin::take_reports),
                8..12 => twins.iter_mut().for_each(|twin| twin.producer.end_linger()),
                12 => twins.iter_mut().for_each(|twin| twin.producer.purge_waiting()),
                _ => {}
            }
        }
        for _ in 0..random.below(6) {
            now = Now { instant: now.instant + random.scale(30) as u32, unix_ms: now.unix_ms + 1 };
            twins.iter_mut().for_each(|twin| twin.turn(now.instant));
        }
    }
    for twin in &mut twins {
        let mut turns = (0..10_000).map(|turn| now.instant + turn);
        while twin.producer.queued_records() > 0 {
            twin.turn(turns.next().expect("the queue should drain"));
            twin.take_reports();
        }
        assert_eq!(twin.producer.stats(now.instant).queued_bytes, 0, "seed {seed}");
        assert_eq!(twin.network.cluster.protocol_errors(), [""; 0], "seed {seed}");
    }

    let [short, general] = twins.each_mut().map(Twin::batches);
    assert!(short == general && twins[0].reports == twins[1].reports, "seed {seed}");
    for batch in short {
        let count = u32::from_be_bytes(*batch[..BATCH_HEADER_BYTES].last_chunk().unwrap());
        assert!(count <= batch_records && (count == 1 || batch.len() <= batch_bytes as usize), "seed {seed}");
    }
    (twins[0].reports.iter().filter(|(_, outcome)| outcome.failure().is_none()).count(), refused)
}

#[test]
fn shortcuts_store_and_report_exactly_what_the_general_path_does() {
    let (stored, refused): (Vec<_>, Vec<_>) = (0..150).map(compare).unzip();
    assert!(stored.iter().sum::<usize>() > 20_000 && refused.iter().sum::<usize>() > 0, "{stored:?}");
}
