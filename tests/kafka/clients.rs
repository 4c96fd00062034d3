//! pollka's clients in terms of [`Message`], with waits that fail instead of hanging.

use std::time::{Duration, Instant};

use pollka::{
    Batch, Config, Consumer, Error, Header, Headers, Offset, Outcome, ProduceError, Producer, Record, Report,
};

use crate::data::by_partition;
use crate::support::{Message, Topic};

/// Only a failing test waits this long.
pub const PATIENCE_MS: u32 = 60_000;
/// How late a busy machine may make a call. It is well below the 25 s for which a fetch is parked.
pub const SLACK: Duration = Duration::from_secs(10);
/// A linger that outlasts any test, so that only `flush` or a full batch sends.
pub const HOUR_MS: u32 = 3_600_000;
/// The timestamp of a message that has none of its own, so that tests can compare whole messages.
pub const TIMESTAMP_MS: i64 = 1_700_000_000_000;

pub fn config(topic: &Topic) -> Config {
    Config::new(topic.cluster().bootstrap())
}

/// Repeats `attempt`, which does its own waiting, until it has a result.
#[track_caller]
pub fn until<T>(goal: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(start.elapsed().as_millis() < PATIENCE_MS.into(), "gave up waiting for {goal}");
    }
}

#[track_caller]
pub fn promptly<T>(call: impl FnOnce() -> T) -> T {
    let (start, result) = (Instant::now(), call());
    assert!(start.elapsed() < SLACK, "it took {:?}", start.elapsed());
    result
}

/// A producer for one topic that keeps what it accepted, and the reports.
pub struct Sender {
    pub producer: Producer,
    pub topic: pollka::Topic,
    pub ledger: Ledger,
}

/// One entry for each accepted message, whose token is its index.
#[derive(Default)]
pub struct Ledger {
    pub accepted: Vec<Message>,
    pub outcomes: Vec<Option<Outcome>>,
    /// The records that came back with their failures.
    pub returned: Vec<Message>,
}

impl Ledger {
    pub fn note(&mut self, report: Report<'_>) {
        let earlier = self.outcomes[report.token as usize].replace(report.outcome);
        assert_eq!(earlier, None, "a second report: {report:?}");
        assert_eq!(report.record.is_some(), report.outcome.failure().is_some(), "{report:?}");
        self.returned.extend(report.record.map(|record| Message {
            partition: record.partition.unwrap_or(-1),
            timestamp: record.timestamp_ms.unwrap(),
            ..message(record.key, record.value, record.headers)
        }));
    }

    /// The messages that were stored, in the order of acceptance, each where its report put it.
    pub fn stored(&self) -> Vec<Message> {
        let locate = |(message, outcome): (&Message, &Option<Outcome>)| match outcome.expect("a report") {
            Outcome::Stored { partition, offset } => Some(Message { partition, offset, ..message.clone() }),
            _ => None,
        };
        self.accepted.iter().zip(&self.outcomes).filter_map(locate).collect()
    }

    /// The index and outcome of each message that failed.
    pub fn failures(&self) -> Vec<(usize, Outcome)> {
        let outcomes = self.outcomes.iter().map(|outcome| outcome.expect("a report"));
        outcomes.enumerate().filter(|(_, outcome)| outcome.failure().is_some()).collect()
    }
}

impl Sender {
    pub fn new(config: Config, topic: &str) -> Self {
        let mut producer = Producer::new(config).unwrap();
        Self { topic: producer.topic(topic).unwrap(), producer, ledger: Ledger::default() }
    }

    /// One that knows the partitions, so that records go straight to them.
    pub fn connected(config: Config, topic: &Topic) -> Self {
        let mut sender = Self::new(config, topic.name());
        sender.producer.partition_count(sender.topic, PATIENCE_MS).unwrap();
        sender
    }

    pub fn offer(&mut self, message: &Message) -> Result<(), ProduceError> {
        let headers = message.headers.iter();
        let headers: Vec<_> =
            headers.map(|(name, value)| Header { name: name.as_bytes(), value: value.as_deref() }).collect();
        let timestamp = if message.timestamp == -1 { TIMESTAMP_MS } else { message.timestamp };
        let token = self.ledger.accepted.len() as u64;
        let mut record = Record::to(self.topic).headers(&headers).timestamp_ms(timestamp).token(token);
        (record.key, record.value) = (message.key.as_deref(), message.value.as_deref());
        record.partition = Some(message.partition).filter(|&partition| partition != -1);
        self.producer.produce(record)?;
        self.ledger.accepted.push(message.clone().with_timestamp(timestamp));
        self.ledger.outcomes.push(None);
        Ok(())
    }

    /// Polls only when the queue is full.
    #[track_caller]
    pub fn send(&mut self, messages: &[Message]) {
        for message in messages {
            until("room in the queue", || match self.offer(message) {
                Err(ProduceError::QueueFull) => {
                    self.poll(1_000);
                    None
                }
                result => Some(result),
            })
            .unwrap();
        }
    }

    pub fn poll(&mut self, timeout_ms: u32) -> usize {
        self.producer.poll(timeout_ms, |report| self.ledger.note(report)).unwrap()
    }

    pub fn try_flush(&mut self, timeout_ms: u32) -> Result<(), Error> {
        self.producer.flush(timeout_ms, |report| self.ledger.note(report))
    }

    /// Flushes, and returns every message so far, all of which must have been stored.
    #[track_caller]
    pub fn finish(&mut self) -> Vec<Message> {
        self.try_flush(PATIENCE_MS).unwrap();
        assert_eq!(self.ledger.failures().first(), None);
        self.ledger.stored()
    }
}

/// Stores messages in batches as large as the settings allow, and returns where each went.
#[track_caller]
pub fn write(config: Config, topic: &Topic, messages: &[Message]) -> Vec<Message> {
    let mut sender = Sender::connected(config.linger_ms(HOUR_MS), topic);
    sender.send(messages);
    sender.finish()
}

/// By default a record must fail with the remedy, and with idempotence optional it must be stored.
pub fn assert_needs_no_idempotence(topic: &Topic) {
    let [mut strict, mut lenient] = [(); 2].map(|()| Sender::connected(config(topic), topic));
    strict.send(&[Message::new("refused")]);
    strict.try_flush(PATIENCE_MS).unwrap();
    let outcome = strict.ledger.failures()[0].1.to_string();
    assert!(outcome.starts_with("not stored") && outcome.contains("enable.idempotence=false"), "{outcome}");

    lenient.producer.make_idempotence_optional();
    for value in ["first", "second"] {
        lenient.send(&[Message::new(value)]);
        lenient.finish();
    }
    assert_eq!(topic.watermarks(0), (0, 2));
    let events = std::iter::from_fn(|| lenient.producer.next_event());
    assert_eq!(events.filter(|event| matches!(event, pollka::Event::Error(_))).count(), 1);
}

/// A consumer of every partition, from the beginning.
pub fn consumer(config: Config, topic: &Topic) -> Consumer {
    let mut consumer = Consumer::new(config).unwrap();
    for partition in 0..consumer.partition_count(topic.name(), PATIENCE_MS).unwrap() {
        consumer.assign(topic.name(), partition as i32, Offset::Beginning).unwrap();
    }
    consumer
}

/// Reads a whole topic, in order of partition.
#[track_caller]
pub fn read(config: Config, topic: &Topic) -> Vec<Message> {
    read_to_end(&mut consumer(config.partition_eof(true), topic))
}

/// Reads until every assigned partition has announced its end.
#[track_caller]
pub fn read_to_end(consumer: &mut Consumer) -> Vec<Message> {
    let mut open: Vec<_> = consumer.assignment().map(|(_, partition)| partition).collect();
    let mut found = Vec::new();
    while !open.is_empty() {
        let batch = next_batch(consumer);
        open.retain(|&partition| !(batch.is_end() && batch.partition() == partition));
        found.extend(messages(&batch));
    }
    by_partition(found)
}

/// Reads batches until they hold at least `count` records.
#[track_caller]
pub fn take(consumer: &mut Consumer, count: usize) -> Vec<Message> {
    let mut found = Vec::new();
    while found.len() < count {
        found.extend(messages(&next_batch(consumer)));
    }
    found
}

#[track_caller]
pub fn next_batch(consumer: &mut Consumer) -> Batch {
    let batch = consumer.poll(PATIENCE_MS).unwrap();
    batch.unwrap_or_else(|| panic!("no batch came: {consumer:?} {:?}", consumer.obstacle()))
}

/// Polls until the only timer left is that of a long fetch. Nothing may be delivered meanwhile.
#[track_caller]
pub fn park(consumer: &mut Consumer) {
    until("a long fetch", || {
        let batch = consumer.poll(20).unwrap();
        assert!(batch.is_none(), "{batch:?}");
        consumer.watch().timeout_ms.filter(|&timeout_ms| timeout_ms > 30_000)
    });
}

pub fn messages(batch: &Batch) -> Vec<Message> {
    let records = batch.iter().map(|record| Message {
        partition: batch.partition(),
        offset: record.offset,
        timestamp: record.timestamp_ms,
        ..message(record.key, record.value, record.headers)
    });
    records.collect()
}

fn message(key: Option<&[u8]>, value: Option<&[u8]>, headers: Headers<'_>) -> Message {
    let bare = Message { key: key.map(Vec::from), value: value.map(Vec::from), ..Message::default() };
    headers
        .iter()
        .fold(bare, |message, header| message.with_header(str::from_utf8(header.name).unwrap(), header.value))
}
