//! An application that produces, and checks that each accepted record gets exactly one report.

use pollka::core::{Instant, Now, Producer};
use pollka::{Config, Error, Event, Outcome, Plan, Record, Topic};

use super::broker::TOPICS;
use super::heap::{self, charged};
use super::host::App;
use super::input::Input;
use super::network::Sockets;

static VALUES: [u8; 4096] = {
    let (mut bytes, mut index) = ([0; 4096], 0);
    while index < bytes.len() {
        bytes[index] = (index % 251) as u8;
        index += 1;
    }
    bytes
};

pub struct Writer {
    producer: Producer,
    topics: Vec<Topic>,
    /// By token, the value of each accepted record until it is reported.
    unreported: Vec<Option<&'static [u8]>>,
    /// The last token that was stored in each partition.
    latest: Vec<((Topic, i32), u64)>,
    stored: usize,
}

impl Writer {
    /// Starts with a few records queued.
    pub fn new(config: &Config) -> Result<Self, Error> {
        heap::begin();
        let mut producer = charged(|| Producer::new(config, 1))?;
        let topics = TOPICS.iter().filter_map(|name| charged(|| producer.topic(name)).ok()).collect();
        let mut writer = Self { producer, topics, unreported: Vec::new(), latest: Vec::new(), stored: 0 };
        writer.produce(&mut Input(&[0, 0, 11, 2]), Instant::from_millis(1_000));
        Ok(writer)
    }

    fn produce(&mut self, input: &mut Input<'_>, instant: Instant) {
        let topic = input.pick(&self.topics);
        let partition = input.pick(&[None, Some(0), Some(1), Some(2), Some(5)]);
        let (count, len) = (1 + input.byte() % 32, input.pick(&[0, 1, 20, 100, 300, 1000, 3000]));
        for _ in 0..count {
            let token = self.unreported.len();
            let value = &VALUES[token % 251..][..len];
            let mut record = Record::to(topic).value(value).token(token as u64);
            (record.partition, record.key) =
                (partition, token.is_multiple_of(3).then_some(&value[..len.min(4)]));
            if charged(|| self.producer.produce(record, Now { instant, unix_ms: 1 << 40 })).is_ok() {
                self.unreported.push(Some(value));
            }
        }
    }

    fn take_reports(&mut self) {
        while let Some(report) = charged(|| self.producer.next_report()) {
            let value = self.unreported[report.token as usize].take().expect("a record was reported twice");
            let (Outcome::Stored { partition, .. } | Outcome::Sent { partition }) = report.outcome else {
                assert_eq!(report.record.and_then(|record| record.value), Some(value), "{}", report.outcome);
                continue;
            };
            let lane = (report.topic, partition);
            match self.latest.iter_mut().find(|(known, _)| *known == lane) {
                Some((_, token)) => {
                    assert!(report.token > *token, "record {} was reported after {token}", report.token);
                    *token = report.token;
                }
                None => self.latest.push((lane, report.token)),
            }
            self.stored += 1;
        }
    }
}

impl App for Writer {
    fn plan(&self) -> &Plan {
        self.producer.plan()
    }

    fn turn(&mut self, sockets: &mut Sockets, now: Instant) {
        charged(|| self.producer.drive(sockets, now));
        self.take_reports();
        while let Some(event) = self.producer.next_event() {
            if let Event::LinkDown(error) | Event::Error(error) = event {
                assert!(!error.to_string().is_empty());
            }
        }
    }

    fn deadline(&self) -> Option<Instant> {
        self.producer.deadline()
    }

    fn act(&mut self, input: &mut Input<'_>, sockets: &mut Sockets, now: Instant) {
        match input.byte() % 8 {
            0..=5 => self.produce(input, now),
            6 => charged(|| self.producer.end_linger()),
            _ => _ = self.finish(sockets, now),
        }
    }

    fn finish(&mut self, sockets: &mut Sockets, now: Instant) -> usize {
        let is_waiting = self.unreported.iter().any(Option::is_some);
        assert_eq!(charged(|| self.producer.obstacle()).is_some(), is_waiting);
        charged(|| self.producer.purge(sockets, now));
        self.take_reports();
        assert_eq!(self.unreported.iter().position(Option::is_some), None, "this record got no report");
        let stats = self.producer.stats(now);
        assert_eq!((stats.queued_records, stats.queued_bytes), (0, 0), "the queue should be empty");
        self.stored
    }
}
