//! What a disk spool needs of the producer behind it.

use super::Producer;
use super::accept::SPREAD_ATTEMPTS;
use super::batch::{BatchId, Fate, InOrder, State};
use super::clock::Origin;
use super::layout::{Layout, SpoolBytes};
use super::partition_queue::PartitionQueueId;
use super::report::Failure;
use crate::cluster::TopicId;
use crate::codec::{Compression, Encoder};
use crate::config::Config;
use crate::error::{Error, ErrorKind, ProduceError};
use crate::record::{Record, Topic};
use crate::sync::Arc;
use crate::time::{Instant, Now};

/// A partition queue that has failed this often in a row is stuck.
const TROUBLED_FAILURES: u8 = 3;

/// The producer's codec and scratch space, on loan for one call.
pub(crate) struct Codec<'a> {
    pub compression: Compression,
    pub encoder: &'a mut Encoder,
    pub scratch: &'a mut [u8],
}

/// What the metadata says of a topic.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readiness {
    Unknown,
    Ready,
    Refused(ErrorKind),
}

impl Producer {
    /// The largest record of a producer that [`build`](Self::build) would make, if the budget is enough.
    pub(crate) fn largest_record_bytes(config: &Config, spool_bytes: SpoolBytes<'_>) -> Option<usize> {
        Layout::new(config, spool_bytes).ok().map(|layout| layout.plan.max_batch_bytes)
    }

    /// Refuses what `produce` would, room aside, and returns the record's timestamp.
    #[inline]
    pub(crate) fn vet(&mut self, record: &Record<'_>, now: Now) -> Result<i64, ProduceError> {
        self.check_timestamp(record)?;
        let (topic, entry) = self.entry_for(record, Origin::of(record), now)?;
        let count = self.cluster.topics[topic].count;
        match record.partition {
            Some(partition @ ..0) => Err(ProduceError::UnknownPartition { partition, count }),
            Some(_) if count > 0 => {
                self.queue_for(topic, record.partition, &entry, now.instant).map(|_| entry.timestamp_ms)
            }
            _ => Ok(entry.timestamp_ms),
        }
    }

    /// How far the wall clock is ahead of the monotonic one, as of the last reading.
    pub(crate) fn clock_offset_ms(&self) -> i64 {
        self.queue.clock.offset_ms
    }

    pub(crate) fn codec(&mut self) -> Codec<'_> {
        Codec {
            compression: self.queue.codec,
            encoder: &mut self.queue.encoder,
            scratch: &mut self.queue.scratch,
        }
    }

    /// Whether the application has set a time after which it gives records up.
    pub(crate) fn has_timeout(&self) -> bool {
        self.settings.delivery_timeout_ms.is_some()
    }

    /// How many bytes, and for how long, keyless records go to one partition.
    #[inline]
    pub(crate) fn stickiness(&self) -> (usize, u32) {
        (self.settings.batch_bytes, self.settings.sticky_linger_ms)
    }

    /// The partition of a record that has none of its own, if the topic's are known. Where the partitioner
    /// leaves the choice, `spread` makes it, so that it is the same in every run while that leader is up.
    #[inline]
    fn partition_for(&self, record: &Record<'_>, spread: u16) -> Option<i32> {
        let topic = TopicId(record.topic.index);
        let count = Some(self.cluster.topics[topic].count).filter(|&count| count > 0)?;
        self.keyed_partition(topic, None, record.key, record.token).or_else(|| {
            let after = |steps: u32| ((u32::from(spread) + steps) % count) as i32;
            let mut choices = (0..count.min(SPREAD_ATTEMPTS)).map(after);
            choices.find(|&partition| self.is_reachable(topic, partition)).or(Some(after(0)))
        })
    }

    /// Queues a record that was accepted long ago. A partition that does not exist gets it a report.
    #[inline]
    pub(crate) fn replay(
        &mut self,
        mut record: Record<'_>,
        spread: u16,
        origin: Origin,
        now: Now,
    ) -> Result<(), ProduceError> {
        record.partition = record.partition.or_else(|| self.partition_for(&record, spread));
        let (topic, mut entry) = self.entry_for(&record, origin, now)?;
        if origin == Origin::EarlierBoot {
            self.drop_wrong_stamp(topic, &mut entry);
        }
        match self.accept(topic, &record, entry, now.instant) {
            Err(ProduceError::UnknownPartition { partition, .. }) => {
                entry.wanted_partition = Some(if partition < 0 { i32::MAX } else { partition });
                self.enqueue(Some(topic.0.into()), topic, &record, entry, now.instant)
            }
            produced => produced,
        }
    }

    /// Whether more than a sixteenth of the queue is free, which is kept for topics with little to send.
    #[inline]
    pub(crate) fn has_spare_room(&self) -> bool {
        let (pool, batches) = (&self.queue.pool, self.queue.batches.capacity());
        self.queue.has_room(pool.blocks() / 16, batches / 16, self.reserve)
            && self.queue.records < self.settings.max_queued_records - self.settings.max_queued_records / 16
    }

    pub(crate) fn free_bytes(&self) -> usize {
        self.queue.pool.free_blocks().saturating_sub(self.reserve.blocks) * self.queue.pool.block_bytes()
    }

    /// The spool has more than it may queue. With nothing on its way out, no room would come of lingering.
    pub(crate) fn make_room(&mut self) {
        if self.batches_in_flight == 0 {
            self.end_linger();
        }
    }

    pub(crate) fn readiness(&self, topic: Topic) -> Readiness {
        let state = &self.cluster.topics[TopicId(topic.index)];
        match state.problem() {
            Some(kind) => Readiness::Refused(kind),
            None if state.count > 0 => Readiness::Ready,
            None => Readiness::Unknown,
        }
    }

    /// The name of one of this producer's topics.
    pub(crate) fn shared_name(&self, topic: Topic) -> Arc<str> {
        self.cluster.topics[TopicId(topic.index)].name.clone()
    }

    pub(crate) fn obstacle_to(&self, topic: Topic) -> Error {
        self.cluster.obstacle_to(TopicId(topic.index), None)
    }

    pub(crate) fn ask_about(&mut self, topic: Topic) {
        self.cluster.want_topic_now(TopicId(topic.index));
    }

    /// The fatal error that the topic has met since the last call.
    pub(crate) fn take_held_error(&mut self, topic: Topic) -> Option<ErrorKind> {
        self.topics[TopicId(topic.index)].refusal.take()
    }

    /// What keeps some of a topic's queued records back, if it is more than a slow answer.
    pub(crate) fn trouble(&self, topic: Topic) -> Option<Error> {
        let waiting =
            self.queues_of(topic).filter(|&id| self.queue.partition_queues[id].batches.first().is_some());
        waiting.map(|id| (id, self.queue_obstacle(id))).find_map(|(id, error)| match error.kind() {
            ErrorKind::NoAnswer => None,
            ErrorKind::Broker(_) if self.queue.partition_queues[id].failures < TROUBLED_FAILURES => None,
            _ => Some(error),
        })
    }

    /// Takes out of the queue, with no reports, all of a topic's records that can be queued again later
    /// without a repeat or a change of order. `on_record` gets their tokens.
    pub(crate) fn withdraw(&mut self, topic: Topic, on_record: &mut dyn FnMut(u64)) {
        for index in 0..=self.cluster.topics[TopicId(topic.index)].all_slots().len() {
            // The last is the partition queue of the records that wait for a partition.
            let slot = self.cluster.topics[TopicId(topic.index)].all_slots().get(index);
            let id =
                slot.map_or(topic.index.into(), |&slot| self.settings.plan.topics as PartitionQueueId + slot);
            let (partition_queue, batches) = (&self.queue.partition_queues[id], &self.queue.batches);
            let is_settled = partition_queue.batches.iter(batches).map(|id| &batches[id]).all(|batch| {
                batch.is_waiting() && !batch.is_in_doubt() && !batch.is_overtaken && !batch.may_have_copy
            });
            while let Some(last) = self.queue.partition_queues[id].batches.last()
                && let batch = &self.queue.batches[last]
                && (is_settled || (batch.is_waiting() && batch.sequence.is_none() && batch.attempts == 0))
            {
                self.empty_batch(last, on_record);
                self.queue.fail(last, ErrorKind::Purged);
            }
            if is_settled {
                self.queue.partition_queues[id].retry_at = Instant::PAST;
            }
        }
    }

    /// Takes back the reports of a purge, because the spool still has those records.
    pub(crate) fn withdraw_purged(&mut self, on_record: &mut dyn FnMut(u64)) {
        let mut next = self.queue.reports.first();
        while let Some(id) = next {
            next = InOrder::after(&self.queue.batches, id);
            if self.failure_of(id).is_some_and(|failure| failure.kind == ErrorKind::Purged) {
                self.empty_batch(id, on_record);
                self.queue.free(id);
            }
        }
    }

    /// If the next report is a failure: its token, its cause, and its record's size if that was kept.
    #[inline]
    pub(crate) fn next_failure(&mut self) -> Option<(u64, Failure, Option<usize>)> {
        let id = self.queue.reports.first()?;
        let failure = self.failure_of(id)?;
        let token = self.queue.batches[id].tokens.peek(&self.queue.pool);
        Some((token, failure, self.queue.copy_first_record(id)))
    }

    /// Takes back the reports of the batch that is next.
    pub(crate) fn withdraw_next_reports(&mut self, on_record: &mut dyn FnMut(u64)) {
        if let Some(id) = self.queue.reports.first() {
            self.empty_batch(id, on_record);
            self.queue.free(id);
        }
    }

    #[inline]
    pub(super) fn failure_of(&self, id: BatchId) -> Option<Failure> {
        match self.queue.batches[id].state {
            State::Done(Fate::Failed(failure)) => Some(failure),
            _ => None,
        }
    }

    pub(super) fn empty_batch(&mut self, id: BatchId, on_record: &mut dyn FnMut(u64)) {
        let (batch, pool) = (&mut self.queue.batches[id], &mut self.queue.pool);
        self.queue.records -= u64::from(batch.count);
        for _ in 0..core::mem::take(&mut batch.count) {
            on_record(batch.tokens.pop(pool));
        }
        pool.clear(&mut batch.records);
        pool.clear(&mut batch.origins.mixed);
        batch.compressed_bytes = 0;
        self.cluster.wake();
    }

    /// The partition queue of the records that wait for a partition, and then each partition's.
    fn queues_of(&self, topic: Topic) -> impl Iterator<Item = PartitionQueueId> {
        let slots = self.cluster.topics[TopicId(topic.index)].all_slots();
        let partitions = slots.iter().map(|&slot| self.settings.plan.topics as PartitionQueueId + slot);
        core::iter::once(topic.index.into()).chain(partitions)
    }
}
