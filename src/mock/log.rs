//! One partition: its log, its leader epochs, and what it remembers of producers and transactions.

use std::collections::BTreeMap;
use std::vec::Vec;

use bytes::{Buf, Bytes, BytesMut};

use super::record::{self, LogRecord};
use super::replicas::Replicas;
use super::transaction::ProducerEpoch;
use crate::error::ErrorCode;

/// A broker remembers this many batches of each producer.
const REMEMBERED_BATCHES: usize = 5;

/// A batch, with its header read out.
#[derive(Debug, Clone)]
pub(super) struct Batch {
    pub bytes: Bytes,
    pub base_offset: i64,
    pub next_offset: i64,
    pub max_timestamp_ms: i64,
    pub producer: ProducerEpoch,
    sequence: i32,
    pub is_transactional: bool,
    is_control: bool,
}

impl Batch {
    /// `bytes` hold at least a header.
    pub fn new(bytes: Bytes) -> Self {
        let at = |position: usize| &bytes[position..];
        let (base_offset, attributes) = (at(0).get_i64(), at(21).get_i16());
        Self {
            base_offset,
            next_offset: base_offset.wrapping_add(at(23).get_i32().into()).wrapping_add(1),
            max_timestamp_ms: at(35).get_i64(),
            producer: ProducerEpoch { id: at(43).get_i64(), epoch: at(51).get_i16() },
            sequence: at(53).get_i32(),
            is_transactional: attributes & 0x10 != 0,
            is_control: attributes & 0x20 != 0,
            bytes,
        }
    }

    fn span(&self) -> i64 {
        self.next_offset - self.base_offset
    }

    /// Nothing if the batch cannot be read.
    pub fn records(&self) -> Vec<LogRecord> {
        record::decode(&self.bytes).unwrap_or_default()
    }
}

/// A transaction's producer, first offset, and the offset of its marker.
#[derive(Debug, Clone, Copy)]
pub(super) struct Aborted {
    pub producer_id: i64,
    pub first_offset: i64,
    pub marker_offset: i64,
}

/// What a partition remembers of one producer id.
#[derive(Debug, Clone, Default)]
struct ProducerState {
    /// The latest that a batch or a marker has carried.
    epoch: i16,
    /// Its last batches in that epoch.
    batches: Vec<Batch>,
}

/// A partition of a simulated topic.
#[derive(Debug, Clone)]
pub struct Partition {
    pub(super) replicas: Replicas,
    /// Each leader epoch, and the offset at which it began.
    epochs: Vec<(i32, i64)>,
    start_offset: i64,
    pub(super) batches: Vec<Batch>,
    producers: BTreeMap<i64, ProducerState>,
    /// Each open transaction's first offset, by producer.
    open: BTreeMap<i64, i64>,
    pub(super) aborted: Vec<Aborted>,
}

impl Partition {
    /// The first of `replicas` leads it.
    pub(super) fn new(replicas: Vec<i32>) -> Self {
        Self {
            replicas: Replicas::new(replicas),
            epochs: std::vec![(0, 0)],
            start_offset: 0,
            batches: Vec::new(),
            producers: BTreeMap::new(),
            open: BTreeMap::new(),
            aborted: Vec::new(),
        }
    }

    /// Its leader epoch.
    pub fn epoch(&self) -> i32 {
        self.epochs[self.epochs.len() - 1].0
    }

    /// The oldest offset that can be read.
    pub fn start_offset(&self) -> i64 {
        self.start_offset
    }

    /// The offset that the next record gets.
    pub fn end_offset(&self) -> i64 {
        self.batches.last().map_or(0, |batch| batch.next_offset)
    }

    /// The offset before which every transaction has ended.
    pub fn stable_offset(&self) -> i64 {
        self.open.values().copied().fold(self.end_offset(), i64::min)
    }

    /// Every batch, in Kafka's format.
    pub fn batches(&self) -> impl Iterator<Item = &[u8]> {
        self.batches.iter().map(|batch| &batch.bytes[..])
    }

    /// Every record, whatever became of its transaction, including those before the start offset.
    pub fn records(&self) -> Vec<LogRecord> {
        self.batches.iter().filter(|batch| !batch.is_control).flat_map(Batch::records).collect()
    }

    /// Those of them that a `read_committed` consumer is given.
    pub fn committed_records(&self) -> Vec<LogRecord> {
        let is_aborted = |batch: &Batch| {
            let covers = |a: &Aborted| (a.first_offset..a.marker_offset).contains(&batch.base_offset);
            self.aborted.iter().any(|aborted| aborted.producer_id == batch.producer.id && covers(aborted))
        };
        let stable_offset = self.stable_offset();
        let stable = self.batches.iter().take_while(|batch| batch.base_offset < stable_offset);
        stable.filter(|batch| !batch.is_control && !is_aborted(batch)).flat_map(Batch::records).collect()
    }

    /// Gives it to `leader`, under a new epoch. A broker that is no replica takes the old leader's place.
    pub fn elect(&mut self, leader: i32) {
        log::debug!("mock: broker {leader} leads from epoch {}", self.epoch() + 1);
        self.replicas.elect(leader);
        self.epochs.push((self.epoch() + 1, self.end_offset()));
    }

    /// Gives it to a `leader` that lacks every batch from the one holding `offset` on, as an unclean
    /// election does. Returns the new end offset.
    pub fn elect_unclean(&mut self, leader: i32, offset: i64) -> i64 {
        let old = std::mem::replace(self, Self::new(std::vec![leader]));
        let kept = old
            .batches
            .iter()
            .filter(|batch| batch.next_offset <= offset || batch.base_offset < old.start_offset);
        kept.cloned().for_each(|batch| self.push(batch));
        self.start_offset = old.start_offset;
        self.epochs = old.epochs.iter().copied().filter(|&(_, start)| start < self.end_offset()).collect();
        self.epochs.push((old.epoch() + 1, self.end_offset()));
        self.replicas = old.replicas;
        self.replicas.elect(leader);
        self.replicas.truncate(self.end_offset());
        self.end_offset()
    }

    /// Moves the start of the log, as retention does.
    pub fn delete_records(&mut self, before_offset: i64) {
        self.start_offset = before_offset.clamp(self.start_offset, self.end_offset());
    }

    /// Forgets every producer with no open transaction, as a broker does when they have been quiet for long.
    pub fn forget_producers(&mut self) {
        self.producers.retain(|id, _| self.open.contains_key(id));
    }

    /// Appends records as one batch, with no checks, and returns the first one's offset. Their own offsets
    /// are ignored.
    pub fn append_records(&mut self, records: &[LogRecord]) -> i64 {
        if records.is_empty() {
            return self.end_offset();
        }
        self.append(&record::encode(records))
    }

    /// Appends a batch in Kafka's format, with no checks, and returns its offset. This is the way to
    /// add transactions, markers, compacted batches and damaged ones.
    pub fn append(&mut self, batch: &[u8]) -> i64 {
        let (mut bytes, offset) = (BytesMut::from(batch), self.end_offset());
        bytes[..8].copy_from_slice(&offset.to_be_bytes());
        bytes[12..16].copy_from_slice(&self.epoch().to_be_bytes());
        self.push(Batch::new(bytes.freeze()));
        offset
    }

    pub(super) fn append_marker(&mut self, producer: ProducerEpoch, is_commit: bool) {
        let timestamp_ms = self.batches.last().map_or(0, |batch| batch.max_timestamp_ms);
        self.append(&record::encode_marker(producer, is_commit, timestamp_ms));
    }

    /// Whether the producer has written here in this epoch, and no marker has followed.
    pub(super) fn is_in_transaction(&self, producer: ProducerEpoch) -> bool {
        self.open.contains_key(&producer.id)
            && self.producers.get(&producer.id).is_some_and(|known| known.epoch == producer.epoch)
    }

    fn push(&mut self, batch: Batch) {
        let producer_id = batch.producer.id;
        if batch.is_control {
            let is_abort =
                batch.records().first().is_some_and(|marker| marker.key.as_deref() == Some(&[0; 4]));
            let first_offset = self.open.remove(&producer_id).filter(|_| is_abort);
            let marker_offset = batch.base_offset;
            self.aborted.extend(first_offset.map(|first_offset| Aborted {
                producer_id,
                first_offset,
                marker_offset,
            }));
        } else if batch.is_transactional {
            self.open.entry(producer_id).or_insert(batch.base_offset);
        }
        if producer_id >= 0 {
            let known = self.producers.entry(producer_id).or_default();
            known.epoch = batch.producer.epoch;
            known.batches.retain(|earlier| earlier.producer == batch.producer);
            if !batch.is_control {
                known.batches.push(batch.clone());
            }
            known.batches.drain(..known.batches.len().saturating_sub(REMEMBERED_BATCHES));
        }
        self.batches.push(batch);
    }

    /// Appends a producer's batch if its sequence is the next, or finds the batch that it repeats. A producer
    /// that it has no state for may start at any sequence, unless `unknown_producer` is the error for that.
    pub(super) fn append_in_sequence(
        &mut self,
        batch: &Batch,
        unknown_producer: Option<ErrorCode>,
    ) -> Result<i64, ErrorCode> {
        let known = self.producers.get(&batch.producer.id);
        let batches = known.map_or(&[][..], |known| &known.batches);
        let identity = |batch: &Batch| (batch.producer, batch.sequence, batch.span());
        if let Some(original) = batches.iter().find(|earlier| identity(earlier) == identity(batch)) {
            return Ok(original.base_offset);
        }
        let expected = match known {
            None => unknown_producer.filter(|_| batch.sequence > 0).map_or(Ok(batch.sequence), Err)?,
            Some(known) if batch.producer.epoch < known.epoch => {
                return Err(ErrorCode::INVALID_PRODUCER_EPOCH);
            }
            Some(known) if batch.producer.epoch > known.epoch => 0,
            Some(_) => {
                batches.last().map_or(0, |last| ((i64::from(last.sequence) + last.span()) % (1 << 31)) as i32)
            }
        };
        (batch.sequence == expected)
            .then(|| self.append(&batch.bytes))
            .ok_or(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER)
    }

    /// The epoch that wrote, or will write, `offset`.
    pub(super) fn epoch_at(&self, offset: i64) -> i32 {
        self.epochs.iter().rfind(|&&(_, start)| start <= offset).map_or(-1, |&(epoch, _)| epoch)
    }

    /// The latest epoch up to `asked`, and where it ends.
    pub(super) fn end_of_epoch(&self, asked: i32) -> (i32, i64) {
        let found =
            self.epochs.iter().rfind(|&&(epoch, _)| epoch <= asked).map_or(asked, |&(epoch, _)| epoch);
        match self.epochs.iter().find(|&&(epoch, _)| epoch > asked) {
            Some(&(_, start)) => (found, start),
            None if asked == self.epoch() => (asked, self.end_offset()),
            None => (-1, -1),
        }
    }
}
