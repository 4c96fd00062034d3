//! An application that produces, and the check of its reports against the logs.

use std::collections::{BTreeMap, BTreeSet};

use pollka::core::{Instant, Now, Producer};
use pollka::mock::LogRecord;
use pollka::{Acks, ErrorCode, ErrorKind, Outcome, ProduceError, Record, Topic};

use crate::history::History;
use crate::profile::{Profile, TOPICS};
use crate::random::Random;
use crate::world::START_UNIX_MS;

/// A record that `produce` accepted. Its value starts with its number.
struct Accepted {
    topic: usize,
    partition: Option<i32>,
    key: Option<Vec<u8>>,
    value: Vec<u8>,
    timestamp_ms: i64,
    /// Whether the timestamp is the application's own, which must never change.
    is_dated: bool,
    outcome: Option<Outcome>,
}

impl Accepted {
    /// Any stamp of the producer's may be left out, since the cluster refuses some at random.
    fn has_timestamp(&self, found_ms: i64, has_clock_been_stepped: bool) -> bool {
        let is_mended = found_ms == -1 || (has_clock_been_stepped && found_ms > START_UNIX_MS - 60_000);
        let is_usable = self.is_dated || found_ms > START_UNIX_MS - 60_000;
        (found_ms == self.timestamp_ms && is_usable) || (!self.is_dated && is_mended)
    }
}

pub struct Writer {
    pub producer: Producer,
    topics: Vec<Topic>,
    accepted: Vec<Accepted>,
    /// Tokens are scrambled or count up, which the producer stores differently.
    token_mask: u64,
    /// How often a record goes where the last did, which the producer takes a shortcut for.
    streak_percent: u64,
    dated_percent: u64,
    /// Once it has been, the producer's own timestamps may be corrected or left out.
    pub has_clock_been_stepped: bool,
    numbers: BTreeMap<u64, usize>,
    last_reported: BTreeMap<(usize, i32), usize>,
    /// Records from this one on were produced with nothing wrong, and must be stored.
    first_calm: usize,
    /// A broker has lost its memory of this producer, so its next sequence error proves nothing.
    pub is_forgotten: bool,
    /// A topic may have come back with fewer partitions than the producer last heard of.
    pub may_have_shrunk: bool,
    pub stored: usize,
    pub failed: usize,
}

pub fn number_of(record: &LogRecord) -> Option<usize> {
    let value = record.value.as_ref()?.strip_prefix(b"#")?;
    Some(u32::from_be_bytes(*value.first_chunk()?) as usize)
}

impl Writer {
    pub fn new(profile: &Profile, random: &mut Random) -> Self {
        let mut producer = Producer::new(&profile.producer, random.next()).unwrap();
        Self {
            topics: TOPICS.iter().map(|name| producer.topic(name).unwrap()).collect(),
            producer,
            accepted: Vec::new(),
            token_mask: random.pick(&[0, 0x55]),
            streak_percent: random.pick(&[0, 90]),
            dated_percent: random.pick(&[0, 10, 100]),
            has_clock_been_stepped: false,
            numbers: BTreeMap::new(),
            last_reported: BTreeMap::new(),
            first_calm: usize::MAX,
            is_forgotten: false,
            may_have_shrunk: false,
            stored: 0,
            failed: 0,
        }
    }

    /// From now on, records are small and valid, and each must be stored.
    pub fn expect_success(&mut self) {
        self.first_calm = self.accepted.len();
    }

    /// Offers one record. False if the queue is full.
    pub fn produce(&mut self, profile: &Profile, now: Now, random: &mut Random) -> bool {
        let (number, is_calm) = (self.accepted.len(), self.first_calm != usize::MAX);
        let mut value = [b"#", &(number as u32).to_be_bytes()[..]].concat();
        let filler = if is_calm { 0 } else { random.scale(profile.max_value_bytes) };
        value.extend((0..filler).map(|index| (index * number as u64 / 7) as u8));
        let mut record = Accepted {
            topic: usize::from(random.percent(25)),
            partition: random.percent(30).then(|| if is_calm { 0 } else { random.scale(4) as i32 - 1 }),
            key: (is_calm || random.percent(70)).then(|| vec![random.below(6) as u8]),
            timestamp_ms: if is_calm { START_UNIX_MS } else { now.unix_ms },
            is_dated: is_calm || random.percent(self.dated_percent),
            value,
            outcome: None,
        };
        if let Some(last) = self.accepted.last().filter(|_| !is_calm && random.percent(self.streak_percent)) {
            (record.topic, record.partition, record.key) = (last.topic, last.partition, last.key.clone());
        }
        let token = number as u64 ^ self.token_mask;
        let mut offered = Record::to(self.topics[record.topic]).value(&record.value).token(token);
        (offered.key, offered.partition) = (record.key.as_deref(), record.partition);
        offered.timestamp_ms = record.is_dated.then_some(record.timestamp_ms);
        match self.producer.produce(offered, now) {
            Ok(()) => {
                self.numbers.insert(token, number);
                self.accepted.push(record);
            }
            Err(ProduceError::QueueFull) => {
                assert!(self.producer.queued_records() > 0, "an empty queue is full");
                return false;
            }
            Err(ProduceError::TooLarge { .. } | ProduceError::UnknownPartition { .. }) if !is_calm => {}
            Err(error) => panic!("produce refused record {number}: {error}"),
        }
        true
    }

    pub fn take_reports(&mut self, limit: usize) {
        for _ in 0..limit {
            let Some(report) = self.producer.next_report() else { return };
            let number = self.numbers.remove(&report.token).expect("a second report, or one for no record");
            let record = &mut self.accepted[number];
            log::debug!("record {number}: {}", report.outcome);
            assert_eq!(report.topic, self.topics[record.topic]);
            record.outcome = Some(report.outcome);
            if let Outcome::Stored { partition, .. } | Outcome::Sent { partition } = report.outcome {
                assert!(record.partition.is_none_or(|wanted| wanted == partition));
                let previous = self.last_reported.insert((record.topic, partition), number);
                assert!(previous < Some(number), "record {number} was reported after {previous:?}");
                self.stored += 1;
                continue;
            }
            let is_doubt = |code| matches!(report.outcome, Outcome::PossiblyStored(f) if f.kind == ErrorKind::Broker(code));
            let is_doubt =
                is_doubt(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER) || is_doubt(ErrorCode::UNKNOWN_PRODUCER_ID);
            let is_gone = report
                .outcome
                .failure()
                .is_some_and(|f| matches!(f.kind, ErrorKind::UnknownPartition { .. }));
            let is_excused = number < self.first_calm
                || (self.is_forgotten && is_doubt)
                || (self.may_have_shrunk && is_gone);
            assert!(is_excused, "record {number} failed with nothing wrong: {}", report.outcome);
            let returned = report.record.expect("a failed record comes back");
            assert_eq!((returned.key, returned.value), (record.key.as_deref(), Some(&record.value[..])));
            assert!(record.has_timestamp(returned.timestamp_ms.unwrap_or(-1), self.has_clock_been_stepped));
            self.failed += 1;
        }
    }

    pub fn has_reported(&self, record: &LogRecord) -> bool {
        number_of(record).is_none_or(|number| self.accepted[number].outcome.is_some())
    }

    pub fn check(&self, profile: &Profile, history: &History) {
        assert!(self.numbers.is_empty(), "records {:?} have no report", self.numbers.values());
        let stats = self.producer.stats(Instant::default());
        assert_eq!((stats.queued_bytes, stats.oldest_age_ms), (0, None), "blocks did not return to the pool");

        let mut appended = BTreeSet::new();
        for log in &history.logs {
            let (mut present, mut last_stored) = (BTreeSet::new(), None);
            for record in &log.records {
                let Some(number) = number_of(record) else { continue };
                let sent = &self.accepted[number];
                let place =
                    format!("record {number} at {} {} {}", TOPICS[log.topic], log.partition, record.offset);
                assert_eq!(sent.topic, log.topic, "{place}");
                assert!(sent.has_timestamp(record.timestamp_ms, self.has_clock_been_stepped), "{place}");
                assert_eq!((&sent.key, Some(&sent.value)), (&record.key, record.value.as_ref()), "{place}");
                assert!(
                    !matches!(sent.outcome, Some(Outcome::NotStored(_))) || history.has_lost(record),
                    "{place} is {:?}",
                    sent.outcome
                );
                assert!(present.insert(number) || !profile.is_idempotent, "{place} is a repeat");
                appended.extend([(number, log.partition, record.offset), (number, log.partition, -1)]);
                if sent.outcome == Some(Outcome::Stored { partition: log.partition, offset: record.offset }) {
                    assert!(last_stored.replace(number) < Some(number), "{place} is out of order");
                }
            }
        }
        for (number, record) in self.accepted.iter().enumerate() {
            match record.outcome {
                Some(Outcome::Stored { partition, offset }) => {
                    assert!(
                        appended.contains(&(number, partition, offset)),
                        "record {number} is not at {offset}"
                    );
                }
                Some(Outcome::Sent { .. }) => assert_eq!(profile.acks, Acks::None),
                _ => {}
            }
        }
    }
}
