//! The clients under test, in one loop.

use std::time::Instant;

use pollka::{Compression, Config, Consumer, Offset, Outcome, ProduceError, Producer, Record};

use crate::pace::Pace;
use crate::support::Topic;
use crate::tally::{KEYS, Tally};
use crate::{PARTITIONS, PATIENCE};

pub struct Traffic {
    pub producer: Producer,
    pub consumer: Consumer,
    topic: pollka::Topic,
    pub accepted: u64,
    /// What the producer reported.
    pub stored: Tally,
    /// What the consumer delivered.
    pub seen: Tally,
}

impl Traffic {
    pub fn new(config: Config, topic: &Topic) -> Self {
        let config =
            config.socket_timeout_ms(2_000).connect_timeout_ms(2_000).reconnect_backoff_max_ms(1_000);
        let sending = config.clone().delivery_timeout_ms(0).request_timeout_ms(2_000).linger_ms(20);
        // Small batches, so that several of a partition are in flight when a fault strikes.
        let mut producer =
            Producer::new(sending.batch_bytes(16 << 10).compression(Compression::Lz4)).unwrap();
        let mut consumer = Consumer::new(config.fetch_wait_ms(500)).unwrap();
        for partition in 0..PARTITIONS as i32 {
            consumer.assign(topic.name(), partition, Offset::Beginning).unwrap();
        }
        let topic = producer.topic(topic.name()).unwrap();
        Self { producer, consumer, topic, accepted: 0, stored: Tally::new(), seen: Tally::new() }
    }

    pub fn run_until(&mut self, pace: &Pace, mut is_done: impl FnMut(&Self) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            let Self { producer, consumer, .. } = &self;
            assert!(start.elapsed() < PATIENCE, "stuck: {:?} {:?}", producer.obstacle(), consumer.obstacle());
            pollka::wait([Some(producer.watch()), Some(consumer.watch())], 20).unwrap();
            self.produce(pace.due());
            self.consume();
        }
    }

    fn produce(&mut self, due: u64) {
        while self.accepted < due {
            let (key, value) = ((self.accepted % KEYS).to_string(), self.accepted.to_string());
            match self.producer.produce(Record::to(self.topic).key(&key).value(&value).token(self.accepted)) {
                Err(ProduceError::QueueFull) => break,
                result => result.unwrap(),
            }
            self.accepted += 1;
        }
        let polled = self.producer.poll(0, |report| match report.outcome {
            Outcome::Stored { partition, offset } => self.stored.note(report.token, partition, offset),
            outcome => panic!("record {}: {outcome}", report.token),
        });
        polled.unwrap();
    }

    fn consume(&mut self) {
        while let Some(batch) = self.consumer.poll(0).unwrap() {
            for record in &batch {
                let number =
                    |bytes: Option<&[u8]>| str::from_utf8(bytes.unwrap()).unwrap().parse::<u64>().unwrap();
                assert_eq!(number(record.key), number(record.value) % KEYS);
                self.seen.note(number(record.value), batch.partition(), record.offset);
            }
        }
    }
}
