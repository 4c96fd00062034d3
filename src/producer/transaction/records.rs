//! A transaction's records: when they are taken and sent, and how their sequences go on within one epoch.
//!
//! All partitions share the coordinator's epoch. So where an idempotent partition would move to its next epoch, a
//! transaction fails instead, unless the sequences can safely be used again.

use super::{Epoch, MARKER_BACKOFF, Phase, Transaction};
use crate::cluster::Topics;
use crate::error::{Error, ErrorCode, ErrorKind, ProduceError, TransactionError};
use crate::producer::Producer;
use crate::producer::batch::{BatchId, Probe};
use crate::producer::partition_queue::{Mode, PartitionQueue, PartitionQueueId, Restart};
use crate::producer::queue::Queue;
use crate::record::{ProducerSequence, crc_append};
use crate::time::Instant;

/// A later version tells the leader to add the partition to the transaction itself.
const LAST_PRODUCE_OF_VERSION_1: u8 = 11;

/// Checksums of the names of topics that gave up their places after they were written to in this epoch.
///
/// One that came back would start at sequence 0 again, and the broker would take its batches for repeats.
#[derive(Debug, Default)]
pub(super) struct Released(heapless::Vec<u32, 32>);

impl Released {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, name: &str) {
        if !self.may_contain(name) {
            self.0.extend([crc_append(0, name.as_bytes())]);
        }
    }

    fn may_contain(&self, name: &str) -> bool {
        self.0.is_full() || self.0.contains(&crc_append(0, name.as_bytes()))
    }
}

impl Transaction {
    /// Whether `produce` may take a record.
    #[inline]
    pub fn admit(&self) -> Result<(), ProduceError> {
        match self.phase {
            _ if self.progress.failure.is_some() || self.fatal.is_some() => {
                Err(ProduceError::TransactionFailed)
            }
            Phase::Open => Ok(()),
            _ => Err(ProduceError::NoTransaction),
        }
    }

    /// Whether a partition's next batch may go now. If so, the partition has the transaction's epoch.
    pub fn lets_send(&mut self, partition: &mut PartitionQueue, topics: &Topics) -> bool {
        if !self.is_sending() || self.needs_epoch() {
            return false;
        }
        if !self.is_version_2 && partition.mode != Mode::InTransaction {
            self.progress.wants_partitions = true;
            return false;
        }
        if partition.producer_sequence == ProducerSequence::NONE {
            let name = &topics[partition.topic].name;
            if !self.released.is_empty() && self.released.may_contain(name) {
                let full = ErrorKind::TableFull { table: "topics", max: topics.ids().count() as u32 };
                self.fail(
                    Error::from(full).in_topic(name).with_detail("or write to fewer in one transaction"),
                );
                return false;
            }
            partition.producer_sequence = self.producer;
        }
        self.progress.started_at.get_or_insert(self.now);
        true
    }

    pub fn note_lost_records(&mut self) {
        self.progress.has_lost_records = true;
    }

    /// Notes that a partition's sequence is being forgotten.
    pub fn note_released(&mut self, partition: &PartitionQueue, topics: &Topics) {
        if partition.producer_sequence != ProducerSequence::NONE {
            self.released.add(&topics[partition.topic].name);
        }
    }

    /// Mends the sequences of a drained partition queue whose batch must be split or changed, or else fails.
    pub fn restart_sequence(&mut self, queue: &mut Queue, id: PartitionQueueId, topics: &Topics) {
        let partition = &mut queue.partition_queues[id];
        if partition.restart == Restart::None || partition.in_flight > 0 || !self.is_sending() {
            return;
        }
        if partition.producer_sequence == ProducerSequence::NONE {
            partition.restart = Restart::None;
            return;
        }
        if self.progress.started_at.is_none() {
            // Nothing has been sent yet, so a new epoch mends it.
            self.epoch = Epoch::Outdated;
            return;
        }
        let mut batches = partition.batches.iter(&queue.batches).map(|batch| &queue.batches[batch]);
        // A request that was given up on may yet arrive, with the sequences that would be used again.
        let is_safe = partition.restart == Restart::NextEpoch
            && !self.progress.has_lost_records
            && batches.all(|batch| batch.is_waiting() && !batch.is_in_doubt() && !batch.is_overtaken);
        drop(batches);
        let first = partition.batches.first().and_then(|first| Some((first, queue.batches[first].sequence?)));
        let Some((first, sequence)) = first.filter(|_| is_safe) else {
            let kind = match (partition.restart, partition.last_refusal) {
                (Restart::Recreated, _) => ErrorKind::TopicRecreated,
                (_, ErrorCode::NONE) => ErrorKind::NoAnswer,
                (_, code) => ErrorKind::Broker(code),
            };
            return self
                .fail(Error::from(kind).in_partition(&topics[partition.topic].name, partition.partition));
        };
        partition.producer_sequence.sequence = sequence;
        partition.restart = Restart::None;
        partition.is_confirmed = false;
        queue.change_from(first, |batch| {
            batch.sequence = None;
            batch.probe = Probe::No;
            batch.gap = None;
        });
    }

    /// Fails the transaction if a batch has failed, and the batches if the transaction has.
    pub(super) fn watch_records(&mut self, queue: &mut Queue, topics: &Topics) {
        if let Some((id, failure)) = queue.failure.take() {
            let partition = &queue.partition_queues[id];
            let error = Error::from(failure.kind).in_topic(&topics[partition.topic].name);
            self.fail(if failure.timed_out { error.with_detail("a record has timed out") } else { error });
        }
        if !self.is_sending() {
            queue.fail_all(ErrorKind::Transaction(TransactionError::Aborted), |_, _| true);
            queue.failure = None;
        }
    }

    /// Takes a new epoch, under which every partition starts at sequence 0.
    pub(super) fn adopt(&mut self, id: i64, epoch: i16, queue: &mut Queue) {
        log::debug!("transaction {}: producer id {id}, epoch {epoch}", self.id);
        for partition in queue.partition_queues.iter_mut() {
            partition.producer_sequence = ProducerSequence::NONE;
            partition.restart = Restart::None;
            partition.lost_probes = 0;
            // A leader that knows the producer id takes nothing but sequence 0 first.
            partition.is_confirmed &= id == self.producer.id;
        }
        self.producer = ProducerSequence { id, epoch, sequence: 0 };
        self.epoch = Epoch::Current;
        self.released = Released::default();
    }

    pub(super) fn is_sending(&self) -> bool {
        matches!(self.phase, Phase::Open | Phase::Committing) && self.progress.failure.is_none()
    }

    /// Whether InitProducerId must come before the transaction can start.
    pub(super) fn needs_epoch(&self) -> bool {
        self.progress.started_at.is_none() && (self.epoch != Epoch::Current || !self.released.is_empty())
    }
}

impl Producer {
    pub(in crate::producer) fn produce_version(&self, highest: u8) -> u8 {
        match &self.transaction {
            Some(transaction) if !transaction.is_version_2 => highest.min(LAST_PRODUCE_OF_VERSION_1),
            _ => highest,
        }
    }

    /// Acts on a leader's refusal that is about the transaction. False if it is about something else.
    pub(in crate::producer) fn take_transaction_refusal(
        &mut self,
        queue_id: PartitionQueueId,
        id: BatchId,
        code: ErrorCode,
        now: Instant,
    ) -> bool {
        let partition = &mut self.queue.partition_queues[queue_id];
        match code {
            _ if self.transaction.is_none() => return false,
            ErrorCode::CONCURRENT_TRANSACTIONS => {
                partition.is_confirmed = false;
                partition.last_refusal = code;
                partition.retry_at =
                    now + MARKER_BACKOFF.after_failure(&mut partition.failures, self.cluster.random());
                self.queue.wake(queue_id);
            }
            // Only the coordinator can say whether this producer is fenced, and the abort asks it.
            ErrorCode::INVALID_PRODUCER_EPOCH
            | ErrorCode::PRODUCER_FENCED
            | ErrorCode::INVALID_TXN_STATE
            | ErrorCode::INVALID_PRODUCER_ID_MAPPING
            | ErrorCode::TRANSACTION_ABORTABLE
            | ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED => {
                // A spool sets aside a record that failed for any other reason, and this one is not at fault.
                let aborted = ErrorKind::Transaction(TransactionError::Aborted);
                let cause = self.queue_error(queue_id, ErrorKind::Broker(code));
                self.transaction.iter_mut().for_each(|transaction| transaction.fail(cause.clone()));
                self.queue.fail(id, aborted);
            }
            _ => return false,
        }
        true
    }
}
