//! Plans against the heap that they lead to. No client here is polled, so none connects.

use pollka::{Compression, Config, Consumer, Error, ErrorKind, Offset, Plan, ProduceError, Producer, Record};

use crate::CODECS;
use crate::heap::Meter;

/// The longest host name, and its reference counts.
const HOST_BYTES: usize = 253 + 16;

pub fn a_producer_with_full_tables_is_within_any_budget() {
    let codecs = CODECS.map(|codec| Config::default().compression(codec));
    let tuned = [
        Config::default().compression(Compression::Zstd).compression_level(12),
        Config::default().compression(Compression::Gzip).compression_level(9).batch_bytes(1_000),
        Config::default().compression(Compression::Lz4).batch_bytes(8 << 20),
        Config::default().max_record_bytes(3_000_000),
        Config::default().max_record_bytes(128),
    ];
    let value = [7; 50];
    for_every_budget(shared_settings().into_iter().chain(codecs).chain(tuned), |config| {
        let meter = Meter::start();
        let mut producer = Producer::new(config.clone())?;
        // More than any of the tables holds, so that topics are released too.
        for index in 1..1_000 {
            with_longest_name(index, |name| producer.topic(name))?;
        }
        let topic = with_longest_name(0, |name| producer.topic(name))?;
        let refusal = (0..).find_map(|_| producer.produce(Record::to(topic).value(&value)).err());
        assert!(refusal == Some(ProduceError::QueueFull) && producer.queued_records() > 0, "{refusal:?}");
        assert_fits(&meter, producer.plan(), None, config);
        Ok(())
    });
}

pub fn a_producer_in_a_lent_buffer_takes_no_more_heap_than_its_plan_says() {
    use pollka::core::{Instant, Now, Producer};

    let now = Now { instant: Instant::from_millis(1), unix_ms: 1_800_000_000_000 };
    for budget_bytes in [64 << 10, 333_333, 4 << 20] {
        let (config, buffer) = (Config::new("broker:9092"), vec![0; budget_bytes].leak());
        let meter = Meter::start();
        let mut producer = Producer::in_buffer(&config, 0, buffer).unwrap();
        for index in 1..1_000 {
            with_longest_name(index, |name| producer.topic(name)).unwrap();
        }
        let topic = producer.topic("readings").unwrap();
        while producer.produce(Record::to(topic).value(&[7; 50]), now).is_ok() {}
        let heap_bytes = producer.plan().heap_bytes();
        meter.assert_within(heap_bytes, "a producer in a lent buffer");
        assert!(producer.queued_records() > 0 && heap_bytes < budget_bytes, "{}", producer.plan());
    }
}

pub fn a_consumer_with_full_tables_is_within_any_budget() {
    for_every_budget(shared_settings(), |config| {
        let meter = Meter::start();
        let mut consumer = Consumer::new(config.clone())?;
        let mut assign = |topic, partition| {
            with_longest_name(topic, |name| consumer.assign(name, partition as i32, Offset::Beginning))
        };
        let topics = fill("topics", |index| assign(index, 0));
        fill("partitions", |index| assign(topics - 1, index));
        assert_fits(&meter, consumer.plan(), Some("codec state"), config);
        Ok(())
    });
}

pub fn the_default_producer_takes_a_million_byte_record_with_every_codec() {
    // As in librdkafka, the limit counts the framing too.
    let value = vec![7; 1_000_000 - 80];
    for codec in CODECS {
        let meter = Meter::start();
        let mut producer = Producer::new(Config::default().compression(codec)).unwrap();
        let topic = producer.topic("large").unwrap();
        assert_eq!(producer.produce(Record::to(topic).value(&value)), Ok(()), "{codec}");
        assert_eq!(producer.plan().max_batch_bytes(), 1_000_000, "{codec}");
        println!("  {codec}: a queue of {} bytes", producer.stats().queue_capacity_bytes);
        assert!(meter.peak_bytes() <= 5 << 20, "{codec}");
    }
    println!("{}", Producer::new(Config::default()).unwrap().plan());
}

pub fn both_clients_fit_64_kibibytes() {
    let config = Config::new("one:9092,two:9092,three:9092").memory(64 << 10);
    assert!(Producer::new(config.clone()).unwrap().plan().max_batch_bytes() >= 4096);
    assert!(Consumer::new(config).unwrap().plan().max_batch_bytes() >= 4096);
}

pub fn the_default_consumer_has_room_for_what_a_default_broker_accepts() {
    let consumer = Consumer::new(Config::default()).unwrap();
    let plan = consumer.plan();
    println!("{plan}");
    assert!(plan.budget_bytes() <= 10 << 20);
    assert_eq!(share(plan, "partitions").count, 10_240);
    assert!(share(plan, "receive space").bytes >= 3 * 1_048_600);
    assert!(share(plan, "decompression space").bytes > 1 << 20);
    assert!(share(plan, "codec state").bytes > 5 << 19);
}

pub struct Share {
    pub bytes: usize,
    pub count: usize,
}

/// One line of the printed plan.
pub fn share(plan: &Plan, name: &str) -> Share {
    let (text, column) = (plan.to_string(), format!("  {name}"));
    let (bytes, count) = text.lines().find_map(|line| line.split_once(&column)).expect(name);
    let count = count.trim_matches([' ', '(', ')']).parse().unwrap_or(0);
    Share { bytes: bytes.trim().parse().unwrap(), count }
}

fn shared_settings() -> [Config; 7] {
    let seeds = |host: &str| (1..=256).map(|port| format!("{host}:{port},")).collect::<String>();
    [
        Config::new("127.0.0.1:9092").client_id(&"c".repeat(4_000)),
        Config::new(&seeds("a")),
        Config::new(&seeds(&"a".repeat(240))),
        Config::default().lazy_memory(true),
        Config::default().max_brokers(1).max_topics(1).max_partitions(2),
        Config::default().max_brokers(500),
        Config::default().max_topics(300).max_partitions(5_000),
    ]
}

/// A budget that is refused must name one that works.
fn for_every_budget(configs: impl IntoIterator<Item = Config>, check: impl Fn(&Config) -> Result<(), Error>) {
    for config in configs {
        assert!(check(&config.clone().memory(1)).is_err());
        for budget_bytes in [1, 20_000, 64 << 10, 100_001, 128 << 10, 333_333, 1 << 20, 4 << 20, 40 << 20] {
            let Err(error) = check(&config.clone().memory(budget_bytes)) else { continue };
            let ErrorKind::BudgetTooSmall { needed_bytes } = error.kind() else { panic!("{error}") };
            assert!(needed_bytes > budget_bytes);
            check(&config.clone().memory(needed_bytes)).unwrap();
        }
    }
}

/// Adds entries until `table` is full, and returns how many it took.
fn fill(table: &str, mut add: impl FnMut(usize) -> Result<(), Error>) -> usize {
    let (count, error) = (0..).find_map(|index| Some((index, add(index).err()?))).unwrap();
    assert!(matches!(error.kind(), ErrorKind::TableFull { table: full, .. } if full == table), "{error}");
    count
}

/// The name is on the stack, where it is not measured.
fn with_longest_name<T>(index: usize, use_name: impl FnOnce(&str) -> T) -> T {
    let mut name = [0; 249];
    std::io::Write::write_fmt(&mut &mut name[..], format_args!("{index:0249}")).unwrap();
    use_name(str::from_utf8(&name).unwrap())
}

/// Leaves room for what only a broker can fill: host names, partition lists and `unused_share`.
fn assert_fits(meter: &Meter, plan: &Plan, unused_share: Option<&str>, config: &Config) {
    let (live_bytes, peak_bytes) = (meter.live_bytes(), meter.peak_bytes());
    let later_bytes = share(plan, "brokers").count * HOST_BYTES
        + share(plan, "partitions").count * size_of::<u32>()
        + unused_share.map_or(0, |name| share(plan, name).bytes);
    let most_bytes = peak_bytes.max(live_bytes + later_bytes);
    assert!(
        most_bytes <= plan.budget_bytes(),
        "{most_bytes} bytes with {:.200}\n{plan}",
        format!("{config:?}")
    );
}
