//! How a producer divides its budget.

use super::batch::Batch;
use super::partition_queue::{PartitionQueue, PartitionQueueList};
use super::queue::{Reserve, Share};
use super::usage::Usage;
use super::{Leader, TopicQueue};
use crate::cluster::{Sizes, Topics};
use crate::codec::{Compression, Encoder};
use crate::config::{Config, Settings};
use crate::error::{Error, ErrorKind};
use crate::plan::{Plan, Residency};
use crate::pool::Pool;
use crate::record::HEADER_BYTES;

const DEFAULT_BUDGET_BYTES: usize = 4 << 20;
pub(super) const DEFAULT_MAX_RECORD_BYTES: usize = 1_000_000;
/// A broker's work goes by batches, which over thousands of partitions would hold a few records each. So once a
/// default budget's pool has less than this for each partition, a larger one takes its place.
pub(super) const PARTITION_POOL_BYTES: usize = 4096;
const LARGER_POOL_BYTES: usize = 5 << 20;
/// Partitions may have one part in this many of what the other tables leave.
const PARTITION_PARTS: usize = 4;
/// A producer that cannot take a record of this size is not worth having.
const MIN_RECORD_BYTES: usize = 1024;
/// The most that a batch adds to a request beside its records: partition, length, header and splice.
pub(super) const BATCH_FRAMING_BYTES: usize = HEADER_BYTES + 24;
/// The most blocks that moving one record to another batch can take beyond those that it frees.
pub(super) const MOVE_BLOCKS: usize = 5;

/// What a spool takes of a plan, beside its two buffers.
pub(crate) type SpoolBytes<'a> = &'a dyn Fn(&Plan) -> usize;

#[derive(Debug)]
pub(super) struct Layout {
    pub plan: Plan,
    pub cluster: Sizes,
    pub request_bytes: usize,
    pub batches: usize,
    pub blocks: usize,
    /// Those of the pool for many partitions, or 0.
    pub larger_blocks: usize,
    pub block_bytes: usize,
    pub batch_bytes: usize,
    pub scratch_bytes: usize,
    /// What only the splitting of a refused batch may use.
    pub split_reserve: Reserve,
}

impl Layout {
    pub fn new(config: &Config, spool_bytes: SpoolBytes<'_>) -> Result<Self, Error> {
        let settings = &config.settings;
        Plan::make(config, DEFAULT_BUDGET_BYTES, |mut plan| {
            plan.add("spool tables", spool_bytes(&plan));
            let batch_bytes = settings.batch_bytes() as usize;
            let wanted_bytes = settings.max_record_bytes.map(|set| set as usize);
            // A codec's state grows with the batch size, whose default gives way to the largest record.
            let max_halvings = if settings.batch_bytes.is_some() { 0 } else { 3 };
            for halvings in 0..=max_halvings {
                let record_bytes = wanted_bytes.or(Some(DEFAULT_MAX_RECORD_BYTES));
                let layout = Self::divide(
                    settings,
                    plan.clone(),
                    batch_bytes >> halvings,
                    record_bytes,
                    PARTITION_PARTS,
                )?;
                if layout.is_some() {
                    return Ok(layout);
                }
            }
            // In a small budget it must at least leave room for records of a useful size.
            for halvings in 0..=2 * max_halvings {
                let layout = Self::divide(
                    settings,
                    plan.clone(),
                    batch_bytes >> halvings,
                    wanted_bytes,
                    PARTITION_PARTS,
                )?;
                let least_bytes = wanted_bytes.unwrap_or(plan.budget_bytes() / 32);
                if layout.as_ref().is_some_and(|layout| layout.plan.max_batch_bytes >= least_bytes) {
                    return Ok(layout);
                }
            }
            let layout = Self::divide(settings, plan.clone(), batch_bytes, wanted_bytes, PARTITION_PARTS)?;
            if layout.is_some() {
                return Ok(layout);
            }
            // Partitions give way last. So a spool opens with the settings that filled it, though its own tables have grown.
            Self::divide(settings, plan, batch_bytes, wanted_bytes, 4 * PARTITION_PARTS)
        })
    }

    /// Without `record_bytes`, the largest record is what the budget comfortably holds.
    fn divide(
        settings: &Settings,
        mut plan: Plan,
        batch_bytes: usize,
        record_bytes: Option<usize>,
        partition_parts: usize,
    ) -> Result<Option<Self>, Error> {
        let budget = plan.budget_bytes();
        let request_bytes = (budget / 64).clamp(2048, 64 << 10);
        let control_bytes = request_bytes;
        #[cfg(feature = "transactions")]
        let control_bytes = control_bytes + super::Transaction::plan(&mut plan, settings);
        let cluster = Sizes::plan(&mut plan, false, control_bytes, (budget / 32).clamp(1024, 128 << 10));
        let batches = (budget / 1600).clamp(16, 1 << 17);
        let topic_bytes = Topics::TOPIC_COST_BYTES
            + size_of::<TopicQueue>()
            + Usage::TOPIC_COST_BYTES
            + size_of::<PartitionQueue>();
        plan.add_table("topics", plan.topics, topic_bytes);
        plan.add_table("batches", batches, size_of::<Batch>());
        let leader_bytes = size_of::<Leader>() + size_of::<Share>() + size_of::<PartitionQueueList>();
        plan.add("ready lists", (plan.brokers + 1) * leader_bytes + request_bytes / BATCH_FRAMING_BYTES * 4);
        let partition_bytes = Topics::PARTITION_COST_BYTES + size_of::<PartitionQueue>();
        plan.size_partitions(settings, partition_bytes, plan.left_bytes() / partition_parts);
        plan.add_table("partitions", plan.partitions, partition_bytes);

        // A spool has a buffer of one record for writing, and another for reading.
        let spool_buffers = if settings.spool_directory.is_some() { 2 } else { 0 };

        // A broker's work goes by batches, so three large ones in the pool are faster than five small ones.
        // A codec's state and output need their share too.
        let is_compressed = settings.compression() != Compression::None;
        let batch_bytes = batch_bytes.min(plan.left_bytes() / if is_compressed { 10 } else { 6 }).max(1);
        let codec_bytes = Encoder::size_bytes(settings.compression(), settings.level(), batch_bytes);
        plan.add("codec state", codec_bytes.map_err(ErrorKind::Codec)?);
        let batch_bytes = batch_bytes.min(plan.left_bytes() / if is_compressed { 8 } else { 6 }).max(1);
        // Compression reads from the front of the scratch space and writes behind it.
        let compressed_bytes = if is_compressed { batch_bytes } else { 0 };
        let block_bytes = 1 << (budget / 8192).clamp(256, 4096).ilog2();
        // Each halving of a batch leaves one more remainder behind.
        let halvings = (batch_bytes / 64).max(2).ilog2() as usize;
        let split_reserve = Reserve { blocks: halvings + MOVE_BLOCKS, batches: halvings + 1 };
        let reserved_blocks = split_reserve.blocks + MOVE_BLOCKS;
        // The largest record must fit both the scratch space and the unreserved part of the pool.
        let taken_bytes = compressed_bytes + (reserved_blocks + 2) * Pool::cost_per_block(block_bytes);
        let copies = 2 + spool_buffers;
        // A tenth of a record on top, for the pool's links and for each buffer that a spool has.
        let tenths = 10 * copies + 1 + spool_buffers;
        let fitting =
            DEFAULT_MAX_RECORD_BYTES.min(plan.left_bytes().saturating_sub(taken_bytes) / tenths * 10);
        plan.max_batch_bytes = record_bytes.unwrap_or(fitting);
        let scratch_bytes = plan.max_batch_bytes + compressed_bytes;
        plan.add_buffer("re-batching", None, scratch_bytes);
        plan.add_buffer("spool buffers", None, spool_buffers.saturating_mul(plan.max_batch_bytes));

        let blocks = plan.left_bytes() / Pool::cost_per_block(block_bytes);
        plan.add_buffer("send pool blocks", Some(blocks), blocks * Pool::cost_per_block(block_bytes));
        // A spool's own window would leave the larger pool unused.
        let may_grow = cfg!(feature = "std")
            && settings.memory.is_none()
            && plan.residency == Residency::Lazy
            && spool_buffers == 0;
        let larger_blocks =
            Some(LARGER_POOL_BYTES / block_bytes).filter(|&larger| may_grow && larger > blocks).unwrap_or(0);
        let larger_bytes = larger_blocks * Pool::cost_per_block(block_bytes);
        plan.grow(larger_bytes);
        plan.add_buffer("blocks for many partitions", Some(larger_blocks), larger_bytes);
        let needed_blocks = plan.max_batch_bytes.div_ceil(block_bytes) + reserved_blocks;
        let is_useful = record_bytes.is_some() || plan.max_batch_bytes >= MIN_RECORD_BYTES;
        let batch_bytes = batch_bytes.min(plan.max_batch_bytes);
        Ok((is_useful && blocks >= needed_blocks).then_some(Self {
            plan,
            cluster,
            request_bytes,
            batches,
            blocks,
            larger_blocks,
            block_bytes,
            batch_bytes,
            scratch_bytes,
            split_reserve,
        }))
    }
}

impl Settings {
    pub(super) fn level(&self) -> Option<i32> {
        Some(self.compression_level()).filter(|&level| level != -1)
    }
}
