//! The shortcut of `produce`: a run of short records for one batch.
//!
//! When a partition queue gets two records in a row, everything that `accept` decides is decided once for those to
//! come: the batch, its limits, and the free blocks that follow it. They are written there, and booked
//! together when the run ends, which it must before anything else takes a block or looks at the batch.

use core::ops::Range;

use super::Producer;
use super::batch::BatchId;
use super::clock::Origin;
use super::partition_queue::PartitionQueueId;
use super::queue::{Entry, Queue};
use crate::cluster::TopicId;
use crate::partitioner::Partitioner;
use crate::record::{HEADER_BYTES, Record, Short, Topic};
use crate::time::{Instant, Now};

#[derive(Debug)]
pub(super) struct Run {
    /// What a record must have to belong. A run lasts for one reading of the clock.
    topic: Topic,
    partition: Option<i32>,
    takes_keys: bool,
    origin: Origin,
    time: Instant,
    token: u64,
    token_step: u64,

    batch: BatchId,
    /// The clock's timestamp for that reading.
    timestamp_ms: i64,
    base_timestamp_ms: i64,
    max_timestamp_ms: i64,
    /// The addresses in the pool, and the offsets in the batch, that are left.
    space: Range<usize>,
    offsets: Range<u32>,
    start: usize,
}

impl Run {
    /// The records that it has written to `batch`, which does not count them yet.
    pub fn unbooked_records(&self, queue: &Queue, batch: BatchId) -> u32 {
        if batch == self.batch { self.offsets.start - queue.batches[batch].count } else { 0 }
    }

    /// The blocks that it has written to, and that its batch does not hold yet.
    pub fn blocks(&self, queue: &Queue) -> usize {
        queue.pool.blocks_to_append(queue.batches[self.batch].records, self.space.start - self.start)
    }
}

impl Producer {
    /// `None`, with nothing changed, if the record does not belong.
    #[inline(always)]
    pub(super) fn continue_run(&mut self, record: &Record<'_>, origin: Origin, now: Now) -> Option<()> {
        let run = self.run.as_mut()?;
        let belongs = run.topic == record.topic
            && run.partition == record.partition
            && (run.takes_keys || record.key.is_none())
            && run.origin == origin
            && run.time == now.instant
            && run.token == record.token;
        (belongs && !run.offsets.is_empty()).then_some(())?;
        let timestamp_ms = record.timestamp_ms.unwrap_or(run.timestamp_ms);
        let delta = u64::try_from(timestamp_ms.checked_sub(run.base_timestamp_ms)?).ok()?;
        let short = Short::new(record, delta, run.offsets.start)?;
        let place = run.space.start..run.space.start + short.len;
        (place.end <= run.space.end).then_some(())?;

        (run.space.start, run.offsets.start) = (place.end, run.offsets.start + 1);
        run.token = run.token.wrapping_add(run.token_step);
        run.max_timestamp_ms = run.max_timestamp_ms.max(timestamp_ms);
        self.queue.records += 1;
        short.encode(self.queue.pool.at(place));
        Some(())
    }

    /// Starts a run of records like `last`, which has just been added to `partition_queue`.
    pub(super) fn begin_run(
        &mut self,
        topic: TopicId,
        partition_queue: PartitionQueueId,
        last: &Record<'_>,
        entry: &Entry,
        now: Instant,
    ) -> Option<()> {
        let is_custom = matches!(self.settings.partitioner, Partitioner::Custom(_));
        let takes_keys = last.partition.is_some() || (self.cluster.topics[topic].count == 1 && !is_custom);
        let is_sticky = last.key.is_none() && self.settings.sticky_linger_ms > 0 && !is_custom;
        ((takes_keys || is_sticky) && partition_queue != PartitionQueueId::from(topic.0)).then_some(())?;

        let (queue, id) = (&self.queue, self.queue.open_batch(partition_queue)?);
        let batch = &queue.batches[id];
        if !batch.origins.are_all(entry.origin) {
            return None;
        }
        let (token, token_step) = batch.tokens.next_regular()?;
        let admits = |blocks| queue.admit(batch.share, blocks, 0, self.reserve).is_ok();
        let free = queue.pool.space_after(batch.records, admits);
        let max_bytes = self.topics[topic].batch_bytes.saturating_sub(HEADER_BYTES + batch.records.len());
        let max_records = (self.settings.max_queued_records - queue.records).try_into().unwrap_or(u32::MAX);
        self.run = Some(Run {
            topic: last.topic,
            partition: last.partition,
            takes_keys,
            origin: entry.origin,
            time: now,
            token,
            token_step,
            batch: id,
            timestamp_ms: entry.timestamp_ms,
            base_timestamp_ms: batch.base_timestamp_ms,
            max_timestamp_ms: batch.max_timestamp_ms,
            space: free.start..free.end.min(free.start + max_bytes),
            // The record that fills the batch goes the long way, which sends it.
            offsets: batch.count..(queue.max_batch_records - 1).min(batch.count.saturating_add(max_records)),
            start: free.start,
        });
        Some(())
    }

    /// Makes the run's records part of their batch.
    pub(super) fn end_run(&mut self) {
        let Some(run) = self.run.take() else { return };
        self.queue.charge(run.batch, run.blocks(&self.queue));
        let batch = &mut self.queue.batches[run.batch];
        let is_in_place = self.queue.pool.extend(&mut batch.records, run.space.start - run.start).is_some();
        debug_assert!(is_in_place, "a block was taken during a run");
        batch.tokens.push_regular(run.offsets.start - batch.count);
        batch.count = run.offsets.start;
        batch.max_timestamp_ms = run.max_timestamp_ms;
    }
}
