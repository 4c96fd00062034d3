//! The fixed-capacity queue: where batches are made, filled, finished and freed.

use alloc::vec::Vec;

use super::batch::{Batch, BatchId, Batches, ByAge, Doubt, Fate, InOrder, Probe, State};
use super::clock::{Clock, Origin, Origins};
use super::layout::{Layout, PARTITION_POOL_BYTES};
use super::partition_queue::{
    PartitionQueue, PartitionQueueId, PartitionQueueList, PartitionQueues, Restart,
};
use super::report::Failure;
use super::usage::Usage;
use crate::cluster::TopicId;
use crate::codec::{Compression, Encoder};
use crate::config::Settings;
use crate::error::{Error, ErrorKind};
use crate::plan::can_allocate;
use crate::pool::{Chain, Pool};
use crate::record::{HEADER_BYTES, Prefix};
use crate::space::{Lender, Space};
use crate::time::{Instant, Now};
use crate::varint::Sink;

/// Space that must stay free.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Reserve {
    pub blocks: usize,
    pub batches: usize,
}

/// What the batches for one broker hold.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Share {
    blocks: u32,
    batches: u32,
}

/// A record on its way into a batch.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    pub timestamp_ms: i64,
    pub origin: Origin,
    pub body_len: usize,
    pub token: u64,
    /// In a waiting partition queue, the partition that the caller chose (or -1) takes the offset's place.
    pub wanted_partition: Option<i32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    Full,
    /// There is room, but this broker has had its share of it.
    OverShare,
}

pub(super) struct Queue {
    pub pool: Pool,
    larger_blocks: usize,
    pub batches: Batches,
    pub partition_queues: PartitionQueues,
    pub usage: Usage,
    pub by_age: ByAge,
    /// The oldest batch that has not yet lingered out.
    pub lingering: Option<BatchId>,
    pub reports: InOrder,
    /// Behind a spool with transactions, finished batches wait here until their transaction has ended.
    #[cfg(all(feature = "spool", feature = "transactions"))]
    pub uncommitted: Option<InOrder>,
    /// Partition queues that may have something to send.
    pub woken: PartitionQueueList,
    /// Records accepted and not yet reported.
    pub records: u64,
    /// Room for one batch in one piece. Nothing in it outlives the call that put it there.
    pub scratch: Space,
    /// Whether a broker is held to a share, so that a dead one cannot take the whole pool.
    pub is_shared: bool,
    pub clock: Clock,
    pub codec: Compression,
    pub encoder: Encoder,
    /// The first batch that has failed since a transaction last looked, and why.
    #[cfg(feature = "transactions")]
    pub failure: Option<(PartitionQueueId, Failure)>,
    shares: Vec<Share>,
    unused: InOrder,
    pub free_batches: usize,
    pub max_batch_records: u32,
    reports_records: bool,
}

impl Queue {
    pub fn new(settings: &Settings, layout: &Layout, lender: &mut Lender) -> Result<Self, Error> {
        let (plan, codec) = (&layout.plan, settings.compression());
        let mut partition_queues = plan.residency.table(plan.topics + plan.partitions);
        partition_queues.extend((0..plan.topics).map(|topic| PartitionQueue::new(TopicId(topic as u16), -1)));
        Ok(Self {
            pool: Pool::new(layout.blocks, layout.block_bytes, plan.residency, lender),
            larger_blocks: layout.larger_blocks,
            batches: plan.residency.table(layout.batches).into(),
            partition_queues: partition_queues.into(),
            usage: Usage::new(plan.topics),
            by_age: ByAge::default(),
            lingering: None,
            reports: InOrder::default(),
            #[cfg(all(feature = "spool", feature = "transactions"))]
            uncommitted: settings
                .spool_directory
                .as_ref()
                .and(settings.transactional_id())
                .map(|_| InOrder::default()),
            woken: PartitionQueueList::default(),
            records: 0,
            scratch: lender.take(layout.scratch_bytes, plan.residency),
            is_shared: false,
            clock: Clock::default(),
            codec,
            encoder: Encoder::new(codec, settings.level(), layout.batch_bytes).map_err(ErrorKind::Codec)?,
            #[cfg(feature = "transactions")]
            failure: None,
            shares: alloc::vec![Share::default(); plan.brokers + 1],
            unused: InOrder::default(),
            free_batches: layout.batches,
            max_batch_records: settings.batch_records(),
            reports_records: settings.report_records(),
        })
    }

    /// The partition queue for a place among all partitions. Each topic's waiting queue comes before those.
    #[cfg(feature = "transactions")]
    pub fn id_of_slot(&self, slot: usize) -> PartitionQueueId {
        (self.usage.max_topics() + slot) as PartitionQueueId
    }

    /// Takes the larger pool, if the plan has one and the partitions have come to need it.
    pub fn fit_pool_to_partitions(&mut self) {
        let wanted_bytes = (self.partition_queues.len() - self.usage.max_topics()) * PARTITION_POOL_BYTES;
        if self.larger_blocks > self.pool.blocks()
            && wanted_bytes > self.pool.blocks() * self.pool.block_bytes()
        {
            // The producer works without it, so a system that refuses the memory is no error.
            let blocks = core::mem::take(&mut self.larger_blocks);
            if can_allocate(blocks * Pool::cost_per_block(self.pool.block_bytes())) {
                self.pool.enlarge(blocks);
            }
        }
    }

    pub fn wake(&mut self, partition_queue: PartitionQueueId) {
        self.woken.push(&mut self.partition_queues, partition_queue);
    }

    #[inline]
    pub fn open_batch(&self, partition_queue: PartitionQueueId) -> Option<BatchId> {
        self.partition_queues[partition_queue]
            .batches
            .last()
            .filter(|&id| matches!(self.batches[id].state, State::Open))
    }

    /// The prefix that `entry` would have in `batch`, and its whole size, if the batch has room.
    #[inline]
    pub fn fit(&self, batch: BatchId, entry: &Entry, max_bytes: usize) -> Option<(Prefix, usize)> {
        let batch = &self.batches[batch];
        let prefix = batch.prefix_for(entry);
        let len = prefix.record_len(entry.body_len);
        let fits =
            HEADER_BYTES + batch.records.len() + len <= max_bytes && batch.count < self.max_batch_records;
        (fits || batch.count == 0).then_some((prefix, len))
    }

    /// The blocks that `batch` needs for `entry`, which takes `len` bytes there.
    #[inline(always)]
    pub fn blocks_needed(&self, batch: BatchId, len: usize, entry: &Entry) -> usize {
        let Batch { records, tokens, origins, .. } = &self.batches[batch];
        let mut blocks = self.pool.blocks_to_append(*records, len);
        if let cost @ 1.. = tokens.cost(entry.token) {
            blocks += self.pool.blocks_to_append(tokens.irregular, cost);
        }
        if !origins.are_all(entry.origin) {
            blocks += self.pool.blocks_to_append(origins.mixed, 1);
        }
        blocks
    }

    /// An empty batch whose first record is to be `first`.
    pub fn batch_for(
        &self,
        partition_queue: PartitionQueueId,
        first: &Entry,
        created: Instant,
        share: u16,
    ) -> Batch {
        let origins = Origins::new(first.origin, first.timestamp_ms, self.clock.offset_ms);
        Batch::new(partition_queue, first.timestamp_ms, origins, created, share)
    }

    #[inline]
    pub fn has_room(&self, blocks: usize, batches: usize, reserve: Reserve) -> bool {
        self.pool.free_blocks() >= blocks + reserve.blocks && self.free_batches >= batches + reserve.batches
    }

    /// Whether a broker may take more. One may hold three times what is still free: three quarters
    /// of the pool on its own, and always something left however many are stuck.
    #[inline(always)]
    pub fn admit(&self, share: u16, blocks: usize, batches: usize, reserve: Reserve) -> Result<(), Refusal> {
        if !self.has_room(blocks, batches, Reserve { batches: reserve.batches * batches, ..reserve }) {
            return Err(Refusal::Full);
        }
        let held = self.shares[usize::from(share)];
        let is_greedy = held.blocks as usize + blocks
            > 3 * (self.pool.free_blocks() - blocks - reserve.blocks)
            || (batches > 0 && held.batches as usize > 3 * (self.free_batches - batches - reserve.batches));
        if self.is_shared && held.batches > 0 && is_greedy { Err(Refusal::OverShare) } else { Ok(()) }
    }

    /// Adds an empty batch at the end of its partition queue, or in front of `source` if that is in the same
    /// partition queue. A batch filled from `source` takes its place in the order of age.
    pub fn add_batch(&mut self, batch: Batch, source: Option<BatchId>) -> BatchId {
        let partition_queue = batch.partition_queue;
        self.shares[usize::from(batch.share)].batches += 1;
        self.free_batches -= 1;
        self.usage.add_batch(self.partition_queues[partition_queue].topic);
        let id = self.unused.last().unwrap_or(self.batches.len() as BatchId);
        if id as usize == self.batches.len() {
            self.batches.push(batch);
        } else {
            self.unused.remove(&mut self.batches, id);
            self.batches[id] = batch;
        }
        let before = source.filter(|&source| self.batches[source].partition_queue == partition_queue);
        self.partition_queues[partition_queue].batches.insert(&mut self.batches, id, before);
        self.by_age.insert(&mut self.batches, id, source);
        if source.is_none() {
            self.lingering.get_or_insert(id);
        }
        id
    }

    /// Books a record whose bytes have just been written to `batch`, taking `blocks` with its token.
    #[inline(always)]
    pub fn count_in(&mut self, id: BatchId, entry: &Entry, blocks: usize) {
        let batch = &mut self.batches[id];
        batch.tokens.push(&mut self.pool, entry.token);
        batch.origins.push(&mut self.pool, entry.origin, entry.timestamp_ms);
        batch.count += 1;
        batch.max_timestamp_ms = batch.max_timestamp_ms.max(entry.timestamp_ms);
        if batch.count == self.max_batch_records && batch.state == State::Open {
            self.seal(id);
        }
        if blocks > 0 {
            self.charge(id, blocks);
        }
    }

    /// Gives `id` the blocks right behind its records that `len` more bytes need, if it may have them.
    #[inline(never)]
    pub fn lengthen(&mut self, id: BatchId, len: usize, reserve: Reserve) -> Option<()> {
        let Batch { records, share, .. } = self.batches[id];
        let blocks = self.pool.blocks_to_append(records, len);
        self.admit(share, blocks, 0, reserve).ok()?;
        self.pool.claim_adjacent(records, len).then(|| self.charge(id, blocks))
    }

    /// Counts blocks that `batch` has taken against its broker's share.
    #[inline]
    pub fn charge(&mut self, batch: BatchId, blocks: usize) {
        let batch = &mut self.batches[batch];
        batch.charged_blocks += blocks as u32;
        self.shares[usize::from(batch.share)].blocks += blocks as u32;
    }

    pub fn seal(&mut self, batch: BatchId) {
        self.batches[batch].state = State::Sealed;
        self.wake(self.batches[batch].partition_queue);
    }

    /// Takes a reading of the wall clock that disagrees with the last. False if it is not to be believed.
    #[cold]
    pub fn step_clock(&mut self, now: Now) -> bool {
        if !self.clock.follow(now) {
            return false;
        }
        // A batch's stamps are corrected together, so none takes records from both sides of a step.
        let mut next = self.by_age.first();
        while let Some(id) = next {
            next = ByAge::after(&self.batches, id);
            if self.batches[id].state == State::Open {
                self.seal(id);
            }
        }
        true
    }

    /// Makes every batch due that has lingered for `linger_ms`. Returns when the next one will have.
    pub fn end_linger(&mut self, linger_ms: u32, now: Instant) -> Option<Instant> {
        loop {
            let id = self.lingering?;
            let batch = &mut self.batches[id];
            if now < batch.created + linger_ms && batch.state == State::Open {
                return Some(batch.created + linger_ms);
            }
            batch.is_due = true;
            self.woken.push(&mut self.partition_queues, batch.partition_queue);
            self.lingering = ByAge::after(&self.batches, id);
        }
    }

    /// Compresses a batch over its own blocks. It keeps them all, so it can always be decompressed again.
    pub fn compress(&mut self, batch: BatchId) {
        let batch = &mut self.batches[batch];
        if self.codec == Compression::None || batch.compressed_bytes > 0 {
            return;
        }
        let (gathered, output) = self.scratch.split_at_mut(batch.records.len());
        let input = match self.pool.front(batch.records) {
            whole if whole.len() == gathered.len() => whole,
            _ => {
                self.pool.copy(batch.records, gathered);
                gathered
            }
        };
        if let Some(len) = self.encoder.compress(input, output).filter(|&len| len < input.len()) {
            self.pool.overwrite(batch.records, &output[..len]);
            batch.compressed_bytes = len as u32;
        }
    }

    pub fn decompress(&mut self, batch: BatchId) -> Result<(), ErrorKind> {
        let batch = &mut self.batches[batch];
        if batch.compressed_bytes > 0 {
            let (output, input) = self.scratch.split_at_mut(batch.records.len());
            let len = self.pool.copy(batch.payload(), input);
            self.encoder.restore(&input[..len], output).map_err(ErrorKind::Codec)?;
            self.pool.overwrite(batch.records, output);
            batch.compressed_bytes = 0;
        }
        Ok(())
    }

    /// Gives a batch that is not in flight its fate. Its reports follow those of the batches before it.
    pub fn finish(&mut self, id: BatchId, fate: Fate) {
        let keeps_records =
            (self.reports_records || matches!(fate, Fate::Failed(_))) && self.decompress(id).is_ok();
        if self.lingering == Some(id) {
            self.lingering = ByAge::after(&self.batches, id);
        }
        self.by_age.remove(&mut self.batches, id);
        let batch = &mut self.batches[id];
        debug_assert!(batch.is_waiting(), "finished a batch that is {:?}", batch.state);
        batch.state = State::Done(fate);
        if !keeps_records {
            self.pool.clear(&mut batch.records);
            self.pool.clear(&mut batch.origins.mixed);
        }
        let share = &mut self.shares[usize::from(batch.share)];
        *share = Share { blocks: share.blocks - batch.charged_blocks, batches: share.batches - 1 };
        let queue_id = batch.partition_queue;
        let partition_queue = &mut self.partition_queues[queue_id];
        let failed = if matches!(fate, Fate::Failed(_)) { batch.count } else { 0 };
        partition_queue.stored_records += u64::from(batch.count - failed);
        self.usage.count_outcomes(partition_queue.topic, batch.count - failed, failed);
        #[cfg(feature = "transactions")]
        if let Fate::Failed(failure) = fate {
            self.failure.get_or_insert((queue_id, failure));
        }
        if matches!(fate, Fate::Failed(_)) && batch.sequence.is_some() {
            partition_queue.restart(Restart::NextEpoch);
        }
        // A batch whose records have all moved has nothing to report, and must not take a place in the window.
        if batch.count == 0 {
            partition_queue.batches.remove(&mut self.batches, id);
            self.unused.insert(&mut self.batches, id, None);
            self.free_batches += 1;
            self.usage.remove_batch(partition_queue.topic);
        }
        while let Some(first) = partition_queue.batches.first()
            && matches!(self.batches[first].state, State::Done(_))
        {
            partition_queue.batches.remove(&mut self.batches, first);
            let reports = &mut self.reports;
            #[cfg(all(feature = "spool", feature = "transactions"))]
            let reports = self.uncommitted.as_mut().unwrap_or(reports);
            reports.insert(&mut self.batches, first, None);
        }
        self.wake(queue_id);
    }

    pub fn fail(&mut self, id: BatchId, kind: ErrorKind) {
        self.finish(id, Fate::Failed(Failure { kind, timed_out: false }));
    }

    /// Fails every batch that is not in flight and that `is_doomed` picks.
    pub fn fail_all(&mut self, kind: ErrorKind, is_doomed: impl Fn(&PartitionQueue, &Batch) -> bool) {
        let mut next = self.by_age.first();
        while let Some(id) = next {
            next = ByAge::after(&self.batches, id);
            let batch = &self.batches[id];
            if batch.is_waiting() && is_doomed(&self.partition_queues[batch.partition_queue], batch) {
                self.fail(id, kind);
            }
        }
    }

    /// Notes that a batch is about to be split or failed, in case another probe is taken for a repeat of it.
    pub fn abandon_probe(&mut self, id: BatchId) {
        let batch = &mut self.batches[id];
        if core::mem::take(&mut batch.is_lost_probe) {
            self.partition_queues[batch.partition_queue].lost_probes |= batch.count_bit();
        }
    }

    /// Notes that a broker has shown that it stored none of the batches that are unsettled in `partition_queue`.
    pub fn clear_doubts(&mut self, partition_queue: PartitionQueueId) {
        self.partition_queues[partition_queue].lost_probes = 0;
        let Some(first) = self.partition_queues[partition_queue].batches.first() else { return };
        self.change_from(first, |batch| {
            if !matches!(batch.state, State::Done(_)) {
                batch.doubt = Doubt::None;
                batch.probe = Probe::No;
                batch.is_lost_probe = false;
            }
        });
    }

    /// Changes `first`, and every batch behind it in its partition queue.
    pub fn change_from(&mut self, first: BatchId, change: impl Fn(&mut Batch)) {
        let mut next = Some(first);
        while let Some(id) = next {
            next = InOrder::after(&self.batches, id);
            change(&mut self.batches[id]);
        }
    }

    /// Frees a batch whose last report has been taken.
    pub fn free(&mut self, id: BatchId) {
        self.reports.remove(&mut self.batches, id);
        self.unused.insert(&mut self.batches, id, None);
        self.free_batches += 1;
        self.usage.remove_batch(self.partition_queues[self.batches[id].partition_queue].topic);
    }
}

/// Writes to the end of a chain, across blocks. The caller has made sure that there are enough.
pub(super) struct Appender<'a>(pub &'a mut Pool, pub &'a mut Chain);

impl Sink for Appender<'_> {
    fn put(&mut self, bytes: &[u8]) {
        self.0.append(self.1, bytes);
    }
}
