//! An application that consumes, and the check of what it saw against the logs.

use std::collections::{BTreeMap, VecDeque};

use pollka::core::Consumer;
use pollka::mock::Cluster;
use pollka::{Batch, Error, ErrorKind, Offset};

use crate::profile::{Profile, TOPICS};
use crate::random::Random;

/// Every topic has at least this many partitions, and the consumer reads those.
pub const PARTITIONS: i32 = 2;

#[derive(Default)]
struct Stream {
    /// Offsets and values, less those that a seek or a truncation took back.
    seen: Vec<(i64, Option<Vec<u8>>)>,
    /// The consumer said that retention had removed its position.
    has_lost_records: bool,
    is_paused: bool,
}

pub struct Reader {
    pub consumer: Consumer,
    streams: BTreeMap<(&'static str, i32), Stream>,
    /// Batches that are kept while the consumer goes on, with what they held at first.
    held: VecDeque<(Batch, Vec<Option<Vec<u8>>>)>,
    pub delivered: usize,
}

fn values(batch: &Batch) -> Vec<Option<Vec<u8>>> {
    batch.iter().map(|record| record.value.map(<[u8]>::to_vec)).collect()
}

impl Reader {
    pub fn new(profile: &Profile, random: &mut Random) -> Self {
        let mut consumer = Consumer::new(&profile.consumer, random.next()).unwrap();
        let mut streams = BTreeMap::new();
        for (topic, partition) in
            TOPICS.into_iter().flat_map(|topic| (0..PARTITIONS).map(move |p| (topic, p)))
        {
            consumer.assign(topic, partition, Offset::At(0)).unwrap();
            streams.insert((topic, partition), Stream::default());
        }
        Self { consumer, streams, held: VecDeque::new(), delivered: 0 }
    }

    pub fn take_batches(&mut self, cluster: &mut Cluster, limit: usize, hold: usize) {
        for _ in 0..limit {
            self.release(hold);
            match self.consumer.next_batch() {
                Ok(Some(batch)) => self.note(batch),
                Ok(None) => return,
                Err(error) => self.recover(cluster, &error),
            }
        }
    }

    pub fn release(&mut self, keep: usize) {
        while self.held.len() > keep {
            let (batch, original) = self.held.pop_front().unwrap();
            assert_eq!(values(&batch), original, "a held batch changed");
        }
    }

    fn stream(&mut self, topic: &str, partition: i32) -> &mut Stream {
        let topic = TOPICS.into_iter().find(|name| *name == topic).unwrap();
        self.streams.get_mut(&(topic, partition)).unwrap()
    }

    fn note(&mut self, batch: Batch) {
        log::debug!("{batch:?}");
        let stream = self.stream(batch.topic(), batch.partition());
        assert!(!stream.is_paused || batch.is_end(), "a paused partition delivered {batch:?}");
        for record in &batch {
            assert!(stream.seen.last().is_none_or(|(last, _)| *last < record.offset), "{batch:?} goes back");
            assert!(record.offset < batch.next_offset());
            stream.seen.push((record.offset, record.value.map(<[u8]>::to_vec)));
        }
        self.delivered += batch.len();
        let original = values(&batch);
        self.held.push_back((batch, original));
    }

    fn recover(&mut self, cluster: &mut Cluster, error: &Error) {
        log::debug!("consumer: {error}");
        let (topic, Some(partition)) = (error.topic().unwrap(), error.partition()) else { return };
        let log = cluster.topic(topic).map(|topic| &topic.partitions[partition as usize]);
        let is_removed =
            log.is_some_and(|log| error.offset().is_some_and(|offset| offset < log.start_offset()));
        let stream = self.stream(topic, partition);
        match error.kind() {
            ErrorKind::Truncated { end_offset } => stream.seen.retain(|(offset, _)| *offset < end_offset),
            ErrorKind::TopicRecreated => {
                stream.seen.clear();
                // The new topic's oldest records may have gone before the consumer looks.
                stream.has_lost_records = true;
            }
            ErrorKind::OffsetOutOfRange if is_removed => {
                stream.has_lost_records = true;
                let start = cluster.partition(topic, partition).start_offset();
                self.consumer.seek(topic, partition, Offset::At(start)).unwrap();
            }
            ErrorKind::OffsetOutOfRange | ErrorKind::Broker(_) => {}
            _ => panic!("the consumer failed: {error}"),
        }
        if !self.stream(topic, partition).is_paused {
            self.consumer.resume(topic, partition).unwrap();
        }
    }

    /// Pauses, resumes, or goes back over what it has seen.
    pub fn meddle(&mut self, may_seek: bool, random: &mut Random) {
        let (topic, partition) = (random.pick(&TOPICS), random.below(PARTITIONS as usize) as i32);
        let stream = self.streams.get_mut(&(topic, partition)).unwrap();
        if may_seek && !stream.seen.is_empty() && random.percent(50) {
            let (offset, _) = stream.seen.drain(random.below(stream.seen.len())..).next().unwrap();
            log::debug!("seek {topic} {partition} to {offset}");
            if random.percent(50) {
                return self.consumer.seek(topic, partition, Offset::At(offset)).unwrap();
            }
            stream.is_paused = false;
            self.consumer.unassign(topic, partition).unwrap();
            return self.consumer.assign(topic, partition, Offset::At(offset)).unwrap();
        }
        stream.is_paused = !stream.is_paused;
        log::debug!("pause {topic} {partition}: {}", stream.is_paused);
        if stream.is_paused {
            self.consumer.pause(topic, partition)
        } else {
            self.consumer.resume(topic, partition)
        }
        .unwrap();
    }

    pub fn resume_all(&mut self) {
        for (&(topic, partition), stream) in self.streams.iter_mut().filter(|(_, stream)| stream.is_paused) {
            stream.is_paused = false;
            self.consumer.resume(topic, partition).unwrap();
        }
    }

    pub fn has_caught_up(&self, cluster: &mut Cluster) -> bool {
        self.streams.keys().all(|&(topic, partition)| {
            self.consumer.position(topic, partition)
                == Some(cluster.partition(topic, partition).stable_offset())
        })
    }

    pub fn check(&self, cluster: &mut Cluster) {
        assert_eq!(self.consumer.stats().queued_bytes, 0, "regions did not return to the receive space");
        for (&(topic, partition), stream) in &self.streams {
            let log = cluster.partition(topic, partition);
            let mut seen = stream.seen.iter().peekable();
            for record in log.committed_records() {
                let is_excused = stream.has_lost_records && record.offset < log.start_offset();
                let found =
                    seen.next_if(|(offset, value)| (*offset, value) == (record.offset, &record.value));
                assert!(
                    found.is_some() || is_excused,
                    "{topic} {partition}: offset {} was not delivered",
                    record.offset
                );
            }
            assert_eq!(seen.next(), None, "{topic} {partition}: delivered what is not in the log");
        }
    }
}
