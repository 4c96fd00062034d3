//! An application that consumes, and checks that offsets rise unless it is told why they will not.

use pollka::core::{Consumer, Instant};
use pollka::{Batch, Config, Error, ErrorKind, Event, Offset, Plan};

use super::broker::TOPICS;
use super::heap::{self, charged};
use super::host::App;
use super::input::Input;
use super::network::Sockets;

/// The first two have different leaders.
const PARTITIONS: [(&str, i32); 4] = [(TOPICS[0], 0), (TOPICS[0], 1), (TOPICS[0], 2), (TOPICS[1], 0)];

pub struct Reader {
    consumer: Consumer,
    /// The lowest offset that each partition may deliver next.
    floors: [i64; PARTITIONS.len()],
    /// Batches that are kept, so that the consumer runs out of room.
    held: Option<Vec<Batch>>,
    events_dropped: u64,
    delivered: usize,
}

impl Reader {
    /// Starts on the first `partitions` partitions, or as many as the tables hold.
    pub fn new(config: &Config, partitions: usize, start: Offset) -> Result<Self, Error> {
        heap::begin();
        let consumer = charged(|| Consumer::new(config, 1))?;
        let mut reader = Self { consumer, floors: [0; _], held: None, events_dropped: 0, delivered: 0 };
        (0..partitions).for_each(|index| reader.assign(index, start));
        Ok(reader)
    }

    pub fn position(&self) -> Option<i64> {
        self.consumer.position(PARTITIONS[0].0, PARTITIONS[0].1)
    }

    pub fn assign(&mut self, index: usize, start: Offset) {
        let (topic, partition) = PARTITIONS[index];
        if charged(|| self.consumer.assign(topic, partition, start)).is_ok() {
            self.floors[index] = if let Offset::At(offset) = start { offset } else { 0 };
        }
    }

    fn floor(&mut self, topic: &str, partition: i32) -> &mut i64 {
        let index = PARTITIONS.iter().position(|&known| known == (topic, partition));
        &mut self.floors[index.expect("the partition should be assigned")]
    }

    fn take_batch(&mut self, batch: Batch) {
        let floor = self.floor(batch.topic(), batch.partition());
        let mut count = 0;
        for record in &batch {
            assert!(record.offset >= *floor, "{batch:?} has offset {}, below {floor}", record.offset);
            assert_eq!(record.headers.iter().count() == 0, record.headers.is_empty());
            (*floor, count) = (record.offset + 1, count + 1);
        }
        assert_eq!(count, batch.len());
        assert!(batch.next_offset() >= *floor, "{batch:?} ends below {floor}");
        self.delivered += count;
        if let Some(held) = &mut self.held {
            held.push(batch);
        }
    }

    fn take_error(&mut self, error: &Error) {
        assert!(!error.to_string().is_empty());
        let lowest = match error.kind() {
            ErrorKind::Truncated { end_offset } => end_offset,
            ErrorKind::OffsetOutOfRange | ErrorKind::TopicRecreated => 0,
            _ => return,
        };
        let floor = self.floor(error.topic().unwrap(), error.partition().unwrap());
        *floor = lowest.min(*floor);
    }
}

impl App for Reader {
    fn plan(&self) -> &Plan {
        self.consumer.plan()
    }

    fn turn(&mut self, sockets: &mut Sockets, now: Instant) {
        charged(|| self.consumer.drive(sockets, now));
        while let Some(event) = self.consumer.next_event() {
            if let Event::LinkDown(error) | Event::Error(error) = event {
                self.take_error(&error);
            }
        }
        let events_dropped = self.consumer.stats().events_dropped;
        if events_dropped > self.events_dropped {
            (self.events_dropped, self.floors) = (events_dropped, [0; _]);
        }
        match charged(|| self.consumer.next_batch()) {
            Ok(Some(batch)) => self.take_batch(batch),
            Ok(None) => {}
            Err(error) => self.take_error(&error),
        }
    }

    fn deadline(&self) -> Option<Instant> {
        self.consumer.deadline()
    }

    fn act(&mut self, input: &mut Input<'_>, sockets: &mut Sockets, now: Instant) {
        let (call, index) = (input.byte() % 8, usize::from(input.byte()) % PARTITIONS.len());
        let (topic, partition) = PARTITIONS[index];
        match call {
            0 | 1 => {
                let at = input.number().max(0);
                let near = [Offset::At(at), Offset::FromEnd(at as u64), Offset::Timestamp(at)];
                self.assign(index, input.pick(&[near[0], near[1], near[2], Offset::Beginning, Offset::End]));
            }
            2 => _ = charged(|| self.consumer.resume(topic, partition)),
            3 => _ = charged(|| self.consumer.pause(topic, partition)),
            4 => _ = charged(|| self.consumer.unassign(topic, partition)),
            5 | 6 => self.held = self.held.is_none().then(Vec::new),
            _ => charged(|| self.consumer.disconnect(sockets, now)),
        }
    }

    fn finish(&mut self, sockets: &mut Sockets, now: Instant) -> usize {
        for (topic, partition) in PARTITIONS {
            let has_position = self.consumer.position(topic, partition).is_some();
            assert!(has_position || self.consumer.lag(topic, partition).is_none());
            assert!(self.consumer.lag(topic, partition).is_none_or(|lag| lag <= i64::MAX as u64));
        }
        assert!(charged(|| self.consumer.obstacle()).is_none_or(|error| error.topic().is_some()));
        self.held = None;
        charged(|| self.consumer.disconnect(sockets, now));
        self.delivered
    }
}
