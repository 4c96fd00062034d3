use std::collections::BTreeSet;

use pollka::core::{Instant, Now, Producer, SpooledProducer};
use pollka::mock::{Cluster, MemoryNetwork};
use pollka::{Config, Error, ErrorKind, ProduceError, Record, SpoolOverflow};

use crate::chip::{Chip, Random};

const TOPICS: [&str; 2] = ["a", "b"];

struct Board<const WORD: usize, const SECTOR: usize> {
    chip: Chip<WORD, SECTOR>,
    config: Config,
    network: MemoryNetwork,
    producer: SpooledProducer,
    elapsed_ms: u64,
    /// The topic of each record so far, whose token and value are its place here.
    sent: Vec<usize>,
    first_of_run: u64,
    durable: BTreeSet<u64>,
}

fn now(elapsed_ms: u64) -> Now {
    Now { instant: Instant::from_millis(elapsed_ms), unix_ms: 1_700_000_000_000 + elapsed_ms as i64 }
}

fn config() -> Config {
    Config::new("broker-1:9092").memory(96 << 10).max_record_bytes(5_000)
}

impl<const WORD: usize, const SECTOR: usize> Board<WORD, SECTOR> {
    fn new(chip: Chip<WORD, SECTOR>, config: Config) -> Self {
        let mut cluster = Cluster::new(1);
        TOPICS.iter().for_each(|name| _ = cluster.create_topic(name, 1));
        let (network, producer) =
            (MemoryNetwork::new(cluster), SpooledProducer::on_flash(chip.clone(), &config, 0, now(0), None));
        let (producer, sent, durable) = (producer.unwrap(), Vec::new(), BTreeSet::new());
        Self { chip, config, network, producer, elapsed_ms: 0, sent, first_of_run: 0, durable }
    }

    fn restart(&mut self) -> Result<(), Error> {
        self.chip.cells().is_off = false;
        self.network = MemoryNetwork::new(std::mem::replace(&mut self.network.cluster, Cluster::new(0)));
        self.first_of_run = self.sent.len() as u64;
        self.producer = SpooledProducer::on_flash(
            self.chip.clone(),
            &self.config,
            self.elapsed_ms,
            now(self.elapsed_ms),
            None,
        )?;
        Ok(())
    }

    fn set_online(&mut self, is_online: bool) {
        let (cluster, broker) = (&mut self.network.cluster, 1);
        if is_online { cluster.start_broker(broker) } else { cluster.stop_broker(broker) }
    }

    fn turn(&mut self, ms: u64) {
        self.elapsed_ms += ms;
        let driven = self.producer.drive(&mut self.network, now(self.elapsed_ms));
        assert!(driven.is_ok() || self.chip.cells().is_off, "{driven:?}");
        self.network.cluster.advance(self.elapsed_ms);
        while let Some(report) = self.producer.next_report() {
            assert_eq!(report.outcome.failure(), None);
        }
        if let Some(last) = self.producer.status().durable_token {
            self.durable.extend(self.first_of_run..=last);
            self.first_of_run = last + 1;
        }
    }

    fn produce(&mut self, topic: usize, len: usize) -> Result<(), ProduceError> {
        let (handle, token) = (self.producer.core.topic(TOPICS[topic]).unwrap(), self.sent.len() as u64);
        let value = format!("{token:len$}");
        let mut produced = Err(ProduceError::QueueFull);
        for _ in 0..100 {
            produced =
                self.producer.produce(Record::to(handle).value(&value).token(token), now(self.elapsed_ms));
            if produced != Err(ProduceError::QueueFull) {
                break;
            }
            self.turn(1);
        }
        produced.map(|()| self.sent.push(topic))
    }

    /// Delivers the rest, and returns each topic's records as a reader sees them.
    fn drain(&mut self) -> [Vec<u64>; 2] {
        self.set_online(true);
        for _ in 0..100_000 {
            self.turn(20);
            if self.producer.status().waiting_records == 0 {
                break;
            }
        }
        assert_eq!(self.producer.status().waiting_records, 0, "{:?}", self.producer.obstacle());
        TOPICS.map(|name| {
            let records = self.network.cluster.partition(name, 0).committed_records();
            records
                .iter()
                .map(|record| str::from_utf8(record.value.as_ref().unwrap()).unwrap().trim().parse().unwrap())
                .collect()
        })
    }
}

/// Returns how many writes and erases were torn.
fn cut_again_and_again<const WORD: usize, const SECTOR: usize>(seed: u64) -> [usize; 2] {
    let (mut random, is_exact) = (Random(seed), seed % 4 == 3);
    let config = if is_exact { config().transactional_id("board").memory(128 << 10) } else { config() };
    let mut board = Board::new(Chip::<WORD, SECTOR>::new(40 * SECTOR.max(4096), seed), config);
    for _ in 0..25 {
        board.set_online(random.below(3) == 0);
        board.chip.cells().cut_after =
            [Some(random.below(600)), Some(random.below(16 * 4096 / SECTOR.min(4096)))];
        let mut is_on = board.restart().is_ok();
        assert!(is_on || board.chip.cells().is_off, "seed {seed}");
        for _ in 0..300 {
            is_on &= !board.chip.cells().is_off;
            if !is_on {
                break;
            }
            let max_len = [20, 20, 300, 4_500][random.below(4)];
            _ = board.produce(random.below(2), random.below(max_len));
            board.turn([0, 5, 1_000][random.below(3)]);
        }
    }
    board.chip.cells().cut_after = [None; 2];
    board.restart().unwrap();
    let mut stored = BTreeSet::new();
    for (topic, log) in board.drain().into_iter().enumerate() {
        let firsts: Vec<u64> = log.iter().copied().filter(|&token| stored.insert(token)).collect();
        assert!(
            firsts.is_sorted() && firsts.iter().all(|&token| board.sent[token as usize] == topic),
            "seed {seed}"
        );
        assert!(!is_exact || firsts == log, "seed {seed} repeats");
    }
    assert_eq!(board.durable.difference(&stored).collect::<Vec<_>>(), [&0; 0], "seed {seed} loses these");
    assert!(board.durable.len() > 20 && board.producer.status().lost_records == 0, "seed {seed}");
    board.chip.cells().torn
}

/// `FLASH_SEEDS` says how many.
#[test]
fn a_power_cut_in_a_write_or_an_erase_loses_no_durable_record() {
    let seeds = std::env::var("FLASH_SEEDS").map_or(60, |count| count.parse().unwrap());
    let chips =
        [cut_again_and_again::<1, 4096>, cut_again_and_again::<8, 2048>, cut_again_and_again::<32, 8192>];
    let torn = (0..seeds).map(|seed| chips[seed as usize % 3](seed));
    let [writes, erases] = torn.fold([0; 2], |sum, torn| [sum[0] + torn[0], sum[1] + torn[1]]);
    println!("{writes} writes and {erases} erases were torn");
    assert!(writes.min(erases) as u64 > 3 * seeds);
}

#[test]
fn wear_is_even_though_most_of_the_flash_holds_records_that_never_leave() {
    let mut board = Board::new(Chip::<4, 4096>::new(256 << 10, 1), config());
    let missing = board.producer.core.topic("missing").unwrap();
    board.network.cluster.options.auto_create_partitions = None;
    while board.producer.status().waiting_bytes < 140 << 10 {
        _ = board.producer.produce(Record::to(missing).value(&[7; 1000]), now(board.elapsed_ms));
        board.turn(10);
    }
    let stuck = board.producer.status().waiting_records;
    for _ in 0..20_000 {
        board.produce(0, 30).unwrap();
        board.producer.sync().unwrap();
        (0..4).for_each(|_| board.turn(10));
        board.producer.sync().unwrap();
    }
    let erases = board.chip.cells().erases.clone();
    let (total, most) = (erases.iter().sum::<usize>(), *erases.iter().max().unwrap());
    println!("{total} erases, from {:?} to {most} of a sector", erases.iter().min());
    assert!(most * erases.len() < total * 5 / 4, "{erases:?}");
    board.network.cluster.create_topic("missing", 1);
    board.restart().unwrap();
    board.drain();
    assert_eq!(board.network.cluster.partition("missing", 0).records().len() as u64, stuck);
}

#[test]
fn a_full_flash_refuses_or_drops_the_oldest_and_works_again() {
    for overflow in [SpoolOverflow::Refuse, SpoolOverflow::DropOldest] {
        let mut board = Board::new(Chip::<4, 4096>::new(256 << 10, 1), config().spool_overflow(overflow));
        board.set_online(false);
        let refusal = (0..10_000).find_map(|_| {
            board.turn(1_000);
            board.produce(0, 40).err()
        });
        board.producer.sync().unwrap();
        let (status, count) = (board.producer.status(), board.sent.len() as u64);
        println!("{status:?} after {} erases", board.chip.cells().erases.iter().sum::<usize>());
        assert_eq!(refusal, (overflow == SpoolOverflow::Refuse).then_some(ProduceError::SpoolFull));
        assert!(status.waiting_bytes > 140 << 10);
        board.restart().unwrap();
        assert!(board.drain()[0].iter().copied().eq(status.dropped_records..count));
        board.produce(0, 40).unwrap();
    }
}

#[test]
fn a_flipped_bit_costs_no_more_than_a_block_and_is_told_of() {
    for seed in 0..150 {
        let mut board = Board::new(Chip::<4, 4096>::new(160 << 10, 1), config());
        board.set_online(false);
        (0..600).for_each(|_| board.produce(0, 100).unwrap());
        board.producer.sync().unwrap();
        let mut random = Random(seed);
        // Heads are few, and matter most.
        let (block, within) = (random.below(40), [100, 4096][seed as usize % 2]);
        board.chip.cells().bytes[block * 4096 + random.below(within)] ^= 1 << random.below(8);
        board.restart().unwrap();
        let (stored, lost) = (board.drain()[0].len() as u64, board.producer.status().lost_records);
        assert!(stored + lost == 600 && lost <= 100, "seed {seed}: {stored} and {lost}");
    }
}

#[test]
fn too_little_flash_or_buffer_is_named_and_what_is_named_is_enough() {
    let open = |flash_bytes, budget: Option<usize>| {
        let budget = budget.map(|len| vec![0xaa; len].leak());
        SpooledProducer::on_flash(Chip::<4, 4096>::new(flash_bytes, 1), &config(), 0, now(0), budget)
    };
    assert!(open(64 << 10, None).unwrap_err().to_string().contains("the flash's room must be at least"));
    let ErrorKind::BudgetTooSmall { needed_bytes } = open(256 << 10, Some(100)).unwrap_err().kind() else {
        panic!()
    };
    open(256 << 10, Some(needed_bytes)).unwrap();
}

#[test]
fn a_lent_buffer_holds_the_records_whatever_was_in_it() {
    let mut cluster = Cluster::new(1);
    cluster.create_topic("a", 1);
    let (mut network, buffer) = (MemoryNetwork::new(cluster), vec![0xaa; 200_000].leak());
    let mut producer = Producer::in_buffer(&Config::new("broker-1:9092").max_brokers(1), 0, buffer).unwrap();
    let (topic, value) = (producer.topic("a").unwrap(), [7; 1000]);
    let count =
        (0..).take_while(|_| producer.produce(Record::to(topic).value(&value), now(0)).is_ok()).count();
    assert!(count > 60, "{count}");
    (0..2_000).for_each(|ms| {
        producer.drive(&mut network, now(ms).instant);
        network.cluster.advance(ms);
        producer.take_reports(|report| assert_eq!(report.outcome.failure(), None));
    });
    let stored = network.cluster.partition("a", 0).records();
    assert!(stored.len() == count && stored.iter().all(|record| record.value.as_deref() == Some(&value[..])));
}

#[test]
fn sectors_that_wear_out_in_use_stop_nothing_on_a_board_that_writes_once_at_each_start() {
    let mut board = Board::new(Chip::<4, 4096>::new(192 << 10, 1), config());
    board.set_online(false);
    for start in 0..200 {
        if start % 20 == 0 {
            board.chip.cells().worn.push(start * 7 / 20 % 48);
        }
        board.restart().unwrap();
        board.produce(0, 100).unwrap();
        board.producer.sync().unwrap();
    }
    board.restart().unwrap();
    assert!(board.drain()[0].iter().copied().eq(0..200));
}

#[test]
fn the_smallest_flash_opens_again_with_a_backlog_for_every_topic() {
    let open = |chip: &Chip<4, 4096>| {
        SpooledProducer::on_flash(chip.clone(), &config().max_topics(4), 0, now(0), None)
    };
    let chip = (1..).map(|sectors| Chip::new(sectors * 4096, 1)).find(|chip| open(chip).is_ok()).unwrap();
    let mut producer = open(&chip).unwrap();
    for name in ["a", "b", "c", "d"] {
        let topic = producer.core.topic(name).unwrap();
        producer.produce(Record::to(topic).value("1"), now(0)).unwrap();
    }
    producer.sync().unwrap();
    assert_eq!(open(&chip).unwrap().status().waiting_records, 4);
}
