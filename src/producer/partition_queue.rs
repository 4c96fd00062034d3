//! The queue of one partition, and lists of those that need attention.

use super::batch::InOrder;
use crate::cluster::{BrokerId, TopicId};
use crate::error::ErrorCode;
use crate::record::ProducerSequence;
use crate::table::Table;
use crate::time::Instant;

pub(super) type PartitionQueueId = u32;
pub(super) type PartitionQueues = Table<PartitionQueueId, PartitionQueue>;
const NONE: PartitionQueueId = PartitionQueueId::MAX;

/// Why a partition queue cannot go on with its next sequence. The later reasons take more to mend.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Restart {
    None,
    /// A batch that will not be stored has used up a sequence.
    NextEpoch,
    /// The broker's sequence is not ours, so the producer id may be somebody else's too.
    NewId,
    /// It is somebody else's. A retry could be taken for a repeat of their batch, so none is sent.
    Fenced,
    /// The same may be so in a topic or a cluster that was made again, where ids start over.
    Recreated,
}

/// One partition's batches. Each topic has one more, for records that wait for its partition count.
#[derive(Debug)]
pub(super) struct PartitionQueue {
    pub topic: TopicId,
    /// -1 for the waiting partition queue.
    pub partition: i32,
    pub batches: InOrder,
    pub in_flight: u8,
    /// Where the batches in flight went.
    pub sent_to: BrokerId,
    /// What the next new batch gets. Brokers keep this per partition, so each partition queue has its own epoch.
    pub producer_sequence: ProducerSequence,
    /// Whether the last answer was an acknowledgement. Until one comes, the broker may have no state
    /// for this producer and would take any sequence, so only one batch is sent.
    pub is_confirmed: bool,
    pub restart: Restart,
    pub mode: Mode,
    /// The `count_bit` of each probe that may have been stored, and will not be sent again as it was.
    pub lost_probes: u32,
    pub retry_at: Instant,
    pub failures: u8,
    /// The broker's last retriable refusal, to explain a timeout.
    pub last_refusal: ErrorCode,
    pub stored_records: u64,
    is_listed: bool,
    next: PartitionQueueId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Usual,
    /// Idempotence was optional and cannot be had here, so batches have no sequence.
    Plain,
    /// The coordinator has added the partition to the open transaction.
    #[cfg(feature = "transactions")]
    InTransaction,
}

impl PartitionQueue {
    pub fn is_plain(&self) -> bool {
        self.mode == Mode::Plain
    }

    pub fn new(topic: TopicId, partition: i32) -> Self {
        Self {
            topic,
            partition,
            batches: InOrder::default(),
            in_flight: 0,
            sent_to: BrokerId::BOOTSTRAP,
            producer_sequence: ProducerSequence::NONE,
            is_confirmed: false,
            restart: Restart::None,
            mode: Mode::Usual,
            lost_probes: 0,
            retry_at: Instant::PAST,
            failures: 0,
            last_refusal: ErrorCode::NONE,
            stored_records: 0,
            is_listed: false,
            next: NONE,
        }
    }

    /// Makes an empty partition queue another partition's. It keeps its place in a list.
    pub fn reassign(&mut self, topic: TopicId, partition: i32) {
        *self = Self { is_listed: self.is_listed, next: self.next, ..Self::new(topic, partition) };
    }

    pub fn restart(&mut self, reason: Restart) {
        self.restart = self.restart.max(reason);
    }

    #[cfg(feature = "mock")]
    pub fn is_listed(&self) -> bool {
        self.is_listed
    }

    pub fn needs_restart(&self) -> bool {
        self.restart != Restart::None
    }

    pub fn partition(&self) -> Option<i32> {
        Some(self.partition).filter(|&partition| partition >= 0)
    }
}

/// A first-in, first-out list of partition queues. A partition queue is in at most one.
#[derive(Debug, Default)]
pub(super) struct PartitionQueueList(Option<(PartitionQueueId, PartitionQueueId)>);

impl PartitionQueueList {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Adds a partition queue, unless it is already in some list.
    pub fn push(&mut self, partition_queues: &mut PartitionQueues, id: PartitionQueueId) {
        if !core::mem::replace(&mut partition_queues[id].is_listed, true) {
            self.take_all(partition_queues, &mut Self(Some((id, id))));
        }
    }

    /// Gives a partition queue that was just taken its place back.
    pub fn push_front(&mut self, partition_queues: &mut PartitionQueues, id: PartitionQueueId) {
        let mut rest = core::mem::take(self);
        self.push(partition_queues, id);
        self.take_all(partition_queues, &mut rest);
    }

    pub fn pop(&mut self, partition_queues: &mut PartitionQueues) -> Option<PartitionQueueId> {
        let (first, last) = self.0?;
        self.0 = (first != last).then_some((partition_queues[first].next, last));
        partition_queues[first].is_listed = false;
        Some(first)
    }

    /// Moves all of `other` to the end of this list.
    pub fn take_all(&mut self, partition_queues: &mut PartitionQueues, other: &mut Self) {
        self.0 = match (self.0, other.0.take()) {
            (Some((first, last)), Some((other_first, other_last))) => {
                partition_queues[last].next = other_first;
                Some((first, other_last))
            }
            (ours, theirs) => ours.or(theirs),
        };
    }
}
