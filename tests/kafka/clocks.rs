//! A wrong clock costs no record. The core is driven by hand here, since a test cannot set the machine's.

use std::iter;
use std::time::{Duration, SystemTime};

use pollka::core::{Instant, Now, Producer};
use pollka::{ErrorKind, Event, Outcome, Record};

use crate::clients::*;
use crate::sockets::Sockets;
use crate::support::{Cluster, Topic, kcat};

const HOUR: i64 = 3_600_000;

struct Board {
    producer: Producer,
    sockets: Sockets,
    topic: pollka::Topic,
    booted: std::time::Instant,
    /// How far its clock is ahead.
    skew_ms: i64,
}

fn true_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

impl Board {
    fn new(topic: &Topic, skew_ms: i64) -> Self {
        let mut producer = Producer::new(&config(topic), 1).unwrap();
        let (topic, sockets) =
            (producer.topic(topic.name()).unwrap(), Sockets::new(producer.plan().sockets()));
        Self { producer, sockets, topic, booted: std::time::Instant::now(), skew_ms }
    }

    fn now(&self) -> Now {
        let instant = Instant::from_millis(self.booted.elapsed().as_millis() as u64);
        Now { instant, unix_ms: true_ms() + self.skew_ms }
    }

    fn produce(&mut self, timestamp_ms: Option<i64>) {
        let mut record = Record::to(self.topic).value("reading");
        record.timestamp_ms = timestamp_ms;
        self.producer.produce(record, self.now()).unwrap();
    }

    fn flush(&mut self) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        until("the reports", || {
            std::thread::sleep(Duration::from_millis(2));
            let now = self.now();
            self.producer.note_time(now);
            self.producer.drive(&mut self.sockets, now.instant);
            self.producer.take_reports(|report| outcomes.push(report.outcome));
            (self.producer.queued_records() == 0).then_some(())
        });
        outcomes
    }

    fn complaints(&mut self) -> usize {
        let events = iter::from_fn(|| self.producer.next_event());
        events
            .filter(|event| matches!(event, Event::Error(why) if why.kind() == ErrorKind::WrongClock))
            .count()
    }
}

fn timestamps(topic: &Topic) -> Vec<i64> {
    kcat::read(topic, &[]).iter().map(|message| message.timestamp).collect()
}

#[test]
fn records_stamped_in_1970_outlive_retention() {
    let [topic, control] = ["unset-clock", "control"]
        .map(|label| Cluster::auto().topic_with(label, 1, 1, &[("retention.ms", "3600000")]));
    let mut board = Board::new(&topic, -true_ms() - 1);
    for _ in 0..2 {
        board.produce(None);
        assert_eq!(board.flush()[0].failure(), None);
    }
    assert_eq!(board.complaints(), 1);

    // Once this has gone, retention has had its look.
    let mut dated = Board::new(&control, 0);
    dated.produce(Some(5_000));
    dated.flush();
    until("retention", || (control.watermarks(0) == (1, 1)).then_some(()));
    assert_eq!(timestamps(&topic), [-1, -1]);
}

#[test]
fn a_clock_that_is_ahead_costs_only_its_own_timestamps() {
    let configs = [("message.timestamp.after.max.ms", "3600000")];
    for cluster in [Cluster::auto(), Cluster::old()] {
        let topic = cluster.topic_with("clock-ahead", 1, 1, &configs);
        let mut board = Board::new(&topic, 2 * HOUR);
        for timestamp_ms in [None, Some(TIMESTAMP_MS), None, Some(true_ms() + 2 * HOUR), None] {
            board.produce(timestamp_ms);
        }
        let failed: Vec<bool> = board.flush().iter().map(|outcome| outcome.failure().is_some()).collect();
        assert_eq!(failed, [false, false, false, true, false]);

        // The refusal is remembered, so later records cross the link once.
        let batches = board.producer.stats(Instant::default()).batches;
        board.produce(None);
        board.flush();
        assert_eq!(board.producer.stats(Instant::default()).batches, batches + 1);
        assert_eq!((timestamps(&topic), board.complaints()), (vec![-1, TIMESTAMP_MS, -1, -1, -1], 1));
    }
}

#[test]
fn setting_the_clock_corrects_the_records_that_wait() {
    for skew_ms in [-true_ms(), 2 * HOUR, -300 * 24 * HOUR] {
        let topic = Cluster::auto().topic("clock-set", 1);
        let (mut board, before_ms) = (Board::new(&topic, skew_ms), true_ms());
        [None, Some(5_000), None].into_iter().for_each(|timestamp_ms| board.produce(timestamp_ms));
        board.skew_ms = 0;
        board.flush();
        let (found, span) = (timestamps(&topic), before_ms - 1_000..true_ms() + 1_000);
        assert!(span.contains(&found[0]) && found[1] == 5_000 && span.contains(&found[2]), "{found:?}");
        assert_eq!(board.complaints(), 0);
    }
}

#[test]
fn a_clock_that_loses_its_time_is_not_followed() {
    let topic = Cluster::auto().topic("clock-lost", 1);
    let (mut board, before_ms) = (Board::new(&topic, 0), true_ms());
    board.produce(None);
    board.skew_ms = -true_ms();
    board.produce(None);
    board.flush();
    assert!(timestamps(&topic).iter().all(|&found_ms| found_ms >= before_ms - 1_000));
}
