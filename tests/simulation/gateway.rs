//! Two producers on default settings write one partition, as gateways live: over a slow link that is
//! cut, with wrong clocks, into a topic with limits, of a cluster that is built again under them.
//!
//! Only a record that is itself at fault may fail, and the calm phase must use most of the link.

use std::collections::BTreeSet;

use pollka::core::{Instant, Now, Producer};
use pollka::mock::{Api, Cluster, Fault, LogRecord};
use pollka::{Config, ErrorCode, ErrorKind, Outcome, ProduceError, Record};

use crate::network::{Host, Net};
use crate::random::Random;
use crate::world::{Pace, START_UNIX_MS};
use crate::writer::number_of;

const TOPIC: &str = "readings";
const HOUR_MS: i64 = 3_600_000;
const RETENTION_MS: i64 = 7 * 24 * HOUR_MS;
/// 32, 128 and 1,000 kbit/s, and a fast link.
const RATES: [Option<u64>; 4] = [Some(4_000), Some(16_000), Some(125_000), None];
const SMALL_LIMIT_BYTES: usize = 5_000;
const VALUE_BYTES: usize = 500;

struct Gateway {
    producer: Producer,
    skew_ms: i64,
    /// Records that the application has yet to get into the queue.
    backlog: usize,
}

struct Reading {
    gateway: usize,
    given_ms: Option<i64>,
    true_ms: i64,
    is_at_fault: bool,
    outcome: Option<Outcome>,
}

struct Run {
    random: Random,
    cluster: Cluster,
    net: Net,
    gateways: Vec<Gateway>,
    readings: Vec<Reading>,
    /// The partition as each cluster had it at its end.
    logs: Vec<Vec<LogRecord>>,
    has_topic_ids: bool,
    has_limits: bool,
    faulty_percent: u64,
    has_clock_been_wrong: bool,
    has_rate_changed: bool,
    dropped_replies: u32,
    now_ms: u64,
}

pub fn run(seed: u64) {
    let mut run = Run::new(seed);
    let kinds: Vec<usize> = (0..7).filter(|&kind| kind == 0 || run.random.percent(60)).collect();
    for _ in 0..run.random.scale(16) {
        let kind = run.random.pick(&kinds);
        run.act(kind);
        run.act(0);
        let until_ms = run.now_ms + run.random.scale(30_000);
        run.run_until(until_ms, |_| false);
    }
    run.calm_phase();
    run.check();
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut random = Random(Random(seed ^ 0x6761_7465).next());
        let mut cluster = Cluster::new(1);
        // Kafka 2.1, 3.9 and the current release.
        let (produce, metadata) = random.pick(&[(7, 7), (11, 12), (13, 13)]);
        cluster.limit_version(Api::Produce, produce);
        cluster.limit_version(Api::Metadata, metadata);
        let net = Net {
            bytes_per_s: random.pick(&RATES),
            delay_ms: random.pick(&[0, 300]),
            lifetime_ms: random.pick(&[None, Some(25_000)]),
            send_buffer_bytes: random.pick(&[50_000, 4 << 20]),
            piece_bytes: 1 << 20,
            ..Net::new(1, 2, &mut random)
        };
        let mut run = Self {
            gateways: (0..2).map(|_| Gateway::new(&mut random)).collect(),
            has_limits: random.percent(40),
            faulty_percent: random.pick(&[0, 1, 4]),
            has_topic_ids: metadata >= 10,
            has_clock_been_wrong: false,
            has_rate_changed: false,
            dropped_replies: 0,
            readings: Vec::new(),
            logs: Vec::new(),
            now_ms: 1,
            random,
            cluster,
            net,
        };
        log::debug!("Produce v{produce}, {:?} B/s, limits: {}", run.net.bytes_per_s, run.has_limits);
        run.create_topic();
        run
    }

    fn create_topic(&mut self) {
        let topic = self.cluster.create_topic(TOPIC, 1);
        if self.has_limits {
            topic.max_message_bytes = SMALL_LIMIT_BYTES;
            topic.needs_keys = true;
        }
    }

    fn act(&mut self, kind: usize) {
        let index = self.random.below(2);
        log::debug!("act {kind}: gateway {index}");
        match kind {
            0 => self.gateways[index].backlog += self.random.scale(300) as usize,
            1 => {
                self.logs.push(self.cluster.partition(TOPIC, 0).records());
                // A cluster too old for topic ids makes up its own id.
                self.cluster.rebuild(self.has_topic_ids && self.random.percent(50));
                self.create_topic();
                // A producer that starts now is given the id that the other already has.
                if self.gateways[index].producer.queued_records() == 0 {
                    self.net.drop_client(index);
                    self.gateways[index].producer = Gateway::new(&mut self.random).producer;
                }
                self.gateways.iter_mut().for_each(|gateway| gateway.backlog += 1);
            }
            2 => {
                self.gateways[index].skew_ms = self.random.pick(&[0, -START_UNIX_MS, 2 * HOUR_MS]);
                self.has_clock_been_wrong = true;
            }
            3 => (self.net.bytes_per_s, self.has_rate_changed) = (self.random.pick(&RATES), true),
            4 => {
                self.dropped_replies += 1;
                self.cluster.inject(Api::Produce, Fault::DropReply);
            }
            5 => self.net.links.iter_mut().for_each(|link| link.cut(&mut self.random)),
            _ => self.gateways[index].backlog += 600,
        }
    }

    fn calm_phase(&mut self) {
        log::debug!("calm");
        self.cluster.clear_faults();
        let is_idle = |run: &Self| run.gateways.iter().all(Gateway::is_idle);
        assert!(self.run_until(self.now_ms + 3_600_000, is_idle), "the producers did not converge");

        let Some(bytes_per_s) = self.net.bytes_per_s.filter(|&rate| rate < 100_000) else { return };
        self.faulty_percent = 0;
        // Five batches in flight cannot fill the link if the topic keeps them very small.
        let percent = if self.has_limits { 50 } else { 70 };
        // A minute's worth for the link. The first may meet a producer that still takes it for a fast one.
        for allowed_ms in [400_000, 60_000 * 100 / percent] {
            self.gateways[0].backlog = 60 * bytes_per_s as usize / VALUE_BYTES;
            assert!(self.run_until(self.now_ms + allowed_ms, is_idle), "the link was not used");
        }
    }

    fn run_until(&mut self, until_ms: u64, is_done: impl Fn(&Self) -> bool) -> bool {
        let mut pace = Pace::default();
        loop {
            crate::NOW_MS.set(self.now_ms);
            let broker_ms = START_UNIX_MS + self.now_ms as i64;
            self.cluster.topic(TOPIC).unwrap().timestamps_ms = i64::MIN..=broker_ms + HOUR_MS;
            self.net.advance(&mut self.cluster, self.now_ms);
            (0..self.gateways.len()).for_each(|index| self.turn(index));
            if is_done(self) {
                return true;
            }
            let clients = (0..self.gateways.len()).map(|index| self.wakes_at_ms(index));
            let due = clients.chain([self.net.deadline_ms(self.now_ms), self.cluster.deadline_ms()]);
            let due_ms = due.flatten().min();
            if !pace.step(&mut self.now_ms, due_ms, until_ms) {
                return false;
            }
        }
    }

    fn wakes_at_ms(&self, index: usize) -> Option<u64> {
        if self.net.is_signalled[index] {
            return Some(0);
        }
        Some(self.gateways[index].producer.deadline()?.millis_since(Instant::default()))
    }

    fn turn(&mut self, index: usize) {
        let true_ms = START_UNIX_MS + self.now_ms as i64;
        let is_woken = self.wakes_at_ms(index).is_some_and(|due_ms| due_ms <= self.now_ms);
        let gateway = &mut self.gateways[index];
        let now = Now { instant: Instant::from_millis(self.now_ms), unix_ms: true_ms + gateway.skew_ms };
        if is_woken {
            self.net.is_signalled[index] = false;
            let (net, cluster) = (&mut self.net, &mut self.cluster);
            gateway.producer.note_time(now);
            gateway
                .producer
                .drive(&mut Host { net, cluster, client: index, now_ms: self.now_ms }, now.instant);
            gateway.producer.take_reports(|report| {
                if report.outcome.failure().is_some() {
                    log::debug!("gateway {index}, record {}: {}", report.token, report.outcome);
                }
                let earlier = self.readings[report.token as usize].outcome.replace(report.outcome);
                assert_eq!(earlier, None, "a second report");
            });
        }
        while self.gateways[index].backlog > 0 && self.produce(index, now, true_ms) {
            self.gateways[index].backlog -= 1;
        }
    }

    /// False if the queue is full.
    fn produce(&mut self, index: usize, now: Now, true_ms: i64) -> bool {
        let number = self.readings.len();
        let fault = self.random.percent(self.faulty_percent).then(|| self.random.below(3));
        let fault = fault.filter(|&fault| self.has_limits || fault == 2);
        let mut value = [b"#", &(number as u32).to_be_bytes()[..]].concat();
        value.resize(if fault == Some(0) { SMALL_LIMIT_BYTES } else { VALUE_BYTES }, 7);
        let producer = &mut self.gateways[index].producer;
        let mut record = Record::to(producer.topic(TOPIC).unwrap()).value(&value).token(number as u64);
        record.key = (fault != Some(1)).then_some(b"k");
        record.timestamp_ms = match fault {
            Some(2) => Some(true_ms + 100 * HOUR_MS),
            _ => {
                (self.faulty_percent > 0 && self.random.percent(10)).then(|| self.random.pick(&[5, true_ms]))
            }
        };
        match producer.produce(record, now) {
            Err(ProduceError::QueueFull) => return false,
            produced => produced.unwrap(),
        }
        let (given_ms, is_at_fault) = (record.timestamp_ms, fault.is_some());
        self.readings.push(Reading { gateway: index, given_ms, true_ms, is_at_fault, outcome: None });
        true
    }

    fn check(mut self) {
        assert_eq!(self.cluster.protocol_errors(), [""; 0]);
        let was_rebuilt = !self.logs.is_empty();
        self.logs.push(self.cluster.partition(TOPIC, 0).records());
        // A producer cannot tell three replies that are dropped in a row from a link that is cut too soon.
        let (mut appended, is_cut) =
            (BTreeSet::new(), self.net.lifetime_ms.is_some() || self.dropped_replies >= 3);
        let is_unprovable = |kind| match kind {
            ErrorKind::Broker(ErrorCode::DUPLICATE_SEQUENCE_NUMBER) => true,
            ErrorKind::Broker(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER) => is_cut && self.has_rate_changed,
            _ => false,
        };
        for log in &self.logs {
            let (mut last, mut present) = ([None; 2], BTreeSet::new());
            for record in log {
                let number = number_of(record).unwrap();
                let reading = &self.readings[number];
                assert!(present.insert(number), "record {number} is a repeat");
                // One that is possibly stored may reach the log after its report.
                if !matches!(reading.outcome, Some(Outcome::PossiblyStored(_))) {
                    assert!(
                        last[reading.gateway].replace(number) < Some(number),
                        "record {number} is out of turn"
                    );
                }
                assert!(!matches!(reading.outcome, Some(Outcome::NotStored(_))), "record {number} is stored");
                self.check_timestamp(number, record.timestamp_ms);
                appended.insert((number, record.offset));
            }
        }
        for (number, reading) in self.readings.iter().enumerate() {
            match reading.outcome.expect("a report") {
                Outcome::Stored { offset, .. } => {
                    assert!(appended.contains(&(number, offset)), "record {number} is not at {offset}");
                }
                Outcome::PossiblyStored(why) if was_rebuilt && why.kind == ErrorKind::TopicRecreated => {}
                // The broker has it, but no answer can prove that: it looks like a lost probe's repeat, or
                // its batch can no longer cross the link whole.
                Outcome::PossiblyStored(why)
                    if is_unprovable(why.kind)
                        && appended.range((number, 0)..(number + 1, 0)).count() == 1 => {}
                outcome => assert!(reading.is_at_fault, "record {number} is innocent, and {outcome}"),
            }
        }
    }

    fn check_timestamp(&self, number: usize, timestamp_ms: i64) {
        let reading = &self.readings[number];
        if reading.given_ms.is_some() || !self.has_clock_been_wrong {
            return assert_eq!(timestamp_ms, reading.given_ms.unwrap_or(reading.true_ms), "record {number}");
        }
        let is_kept = timestamp_ms == -1 || timestamp_ms > reading.true_ms - RETENTION_MS;
        assert!(is_kept, "retention would delete record {number}, stamped {timestamp_ms}");
    }
}

impl Gateway {
    fn new(random: &mut Random) -> Self {
        let producer = Producer::new(&Config::new("broker-1:9092"), random.next()).unwrap();
        Self { producer, skew_ms: 0, backlog: 0 }
    }

    fn is_idle(&self) -> bool {
        self.backlog == 0 && self.producer.queued_records() == 0
    }
}
