//! How a work queue divides its settings and its budget among its consumer, its producer and its jobs.

use super::store::Store;
use super::window::Entry;
use crate::config::{Acks, Config};
use crate::driver::{Consumer, Producer};
use crate::error::{Error, ErrorKind};

/// The room for jobs' records when no budget is set: 32 KiB for each of the default window.
const DEFAULT_SPACE_BYTES: usize = 8 << 20;
/// Jobs that the application can keep after settling them, even in the smallest budget.
const SPARE_JOBS: usize = 16;
/// What a copy has beyond the batch that its job came in: the header that counts attempts.
const COPY_MARGIN_BYTES: usize = 128;
const JOB_BYTES: usize = Store::JOB_COST_BYTES + size_of::<Entry>();
/// The jobs' records get this fraction of a budget that is set.
const SPACE_FRACTION: usize = 10;
/// There is a place for one more job for this much of that space.
const SPACE_PER_JOB_BYTES: usize = 1024;

pub(super) struct Parts {
    pub consumer: Consumer,
    pub producer: Producer,
    pub store: Store,
}

pub(super) fn divide(config: &Config) -> Result<Parts, Error> {
    let budget_bytes = config.settings.memory;
    let space_bytes = budget_bytes.map_or(DEFAULT_SPACE_BYTES, |bytes| bytes / SPACE_FRACTION);
    let usual_jobs = config.settings.queue_window() as usize + SPARE_JOBS;
    let max_jobs = usual_jobs + space_bytes / SPACE_PER_JOB_BYTES;
    // The share that is too small may be the producer's third of what the jobs leave.
    let whole = |error: Error| match error.kind() {
        ErrorKind::BudgetTooSmall { needed_bytes } => {
            let needed_bytes = needed_bytes.saturating_mul(3).saturating_add(usual_jobs * JOB_BYTES);
            ErrorKind::BudgetTooSmall { needed_bytes: needed_bytes.saturating_add(needed_bytes / 4) }.into()
        }
        _ => error,
    };

    let mut reading = config.clone().auto_commit(false).partition_eof(false);
    let mut writing = for_copies(config.clone());
    if let Some(budget_bytes) = budget_bytes {
        let left_bytes = (budget_bytes - space_bytes).saturating_sub(max_jobs.saturating_mul(JOB_BYTES));
        reading = reading.memory(left_bytes - left_bytes / 3);
        writing = writing.memory(left_bytes / 3);
    }
    let consumer = Consumer::build(reading).map_err(whole)?;
    if budget_bytes.is_none() && config.settings.max_record_bytes.is_none() {
        // Any job that can be received can then be copied. It must fit the queue and the space for re-batching.
        let record_bytes = consumer.plan().max_batch_bytes() + COPY_MARGIN_BYTES;
        writing = writing.max_record_bytes(record_bytes as u32).memory(4 * record_bytes);
        writing.keeps_default_request_size = true;
    }
    let producer = Producer::new(writing).map_err(whole)?;
    let store = Store::new(space_bytes, usual_jobs, max_jobs, consumer.plan().residency);
    Ok(Parts { consumer, producer, store })
}

/// Makes the budget that the consumer's error names one for the whole queue.
pub(super) fn scale_budget(error: Error, window: usize) -> Error {
    let ErrorKind::BatchTooLarge {
        needed_bytes,
        available_bytes,
        next_offset,
        budget_bytes: share_bytes @ 1..,
    } = error.kind()
    else {
        return error;
    };
    // The division above, backwards: of each `step_bytes`, the two clients get `left_bytes`.
    let step_bytes = (SPACE_FRACTION * SPACE_PER_JOB_BYTES) as u64;
    let left_bytes = step_bytes - (SPACE_PER_JOB_BYTES + JOB_BYTES) as u64;
    let wanted_bytes = u64::from(share_bytes) * 3 / 2 + (window + SPARE_JOBS) as u64 * JOB_BYTES as u64;
    let whole_bytes = wanted_bytes.div_ceil(left_bytes) * step_bytes;
    let budget_bytes = i32::try_from(whole_bytes).map_or(0, i32::cast_unsigned);
    error.with_kind(ErrorKind::BatchTooLarge { needed_bytes, available_bytes, next_offset, budget_bytes })
}

fn for_copies(config: Config) -> Config {
    // A copy that expired or was not acknowledged would be a job lost.
    let mut config = config.lazy_memory(true).acks(Acks::All).delivery_timeout_ms(0);
    // A spool would report an earlier run's copies, whose tokens would settle this run's jobs.
    let settings = &mut config.settings;
    settings.spool_directory = None;
    settings.spool_max_bytes = None;
    settings.spool_overflow = None;
    settings.spool_sync_ms = None;
    settings.spool_sync_bytes = None;
    config
}
