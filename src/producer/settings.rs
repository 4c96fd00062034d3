//! What a producer has made of its configuration. None of it changes as records come and go.

use super::MAX_WINDOW;
use super::clock::NO_TIMESTAMP;
use super::layout::{DEFAULT_MAX_RECORD_BYTES, Layout};
use super::queue::Reserve;
use crate::config::{Acks, Config};
use crate::error::Error;
use crate::partitioner::Partitioner;
use crate::plan::Plan;
use crate::time::Backoff;

/// A produce request's header and fixed fields, beside the client id.
const REQUEST_HEAD_BYTES: usize = 32;
const DEFAULT_DELIVERY_TIMEOUT_MS: u32 = 300_000;

pub(super) struct ProducerSettings {
    pub plan: Plan,
    pub has_spool: bool,
    /// The generation of each place's first topic. It is random, so that no two producers' handles match.
    pub first_generation: u32,
    pub partitioner: Partitioner,
    /// The free space that only splitting may use.
    pub split_reserve: Reserve,
    pub request_bytes: usize,
    /// The most that a request's topics and batches take together.
    pub max_request_bytes: usize,
    pub batch_bytes: usize,
    pub max_queued_records: u64,
    pub min_timestamp_ms: i64,
    pub acks: Acks,
    pub is_idempotent: bool,
    pub is_idempotence_optional: bool,
    pub max_requests: usize,
    /// The number of batches in flight at which only idle brokers are sent more. Over many partitions they
    /// would otherwise take the descriptors that open batches need in order to fill.
    pub enough_in_flight: usize,
    /// The most batches in flight for one partition.
    pub window: usize,
    pub retries: u32,
    pub backoff: Backoff,
    pub linger_ms: u32,
    pub sticky_linger_ms: u32,
    pub request_timeout_ms: u32,
    pub delivery_timeout_ms: Option<u32>,
    pub is_timeout_chosen: bool,
    /// How long a batch takes records. They expire with it, so this is a small part of the timeout.
    pub open_ms: u64,
}

impl ProducerSettings {
    pub fn new(config: &Config, layout: Layout, first_generation: u32) -> Result<Self, Error> {
        let settings = &config.settings;
        let has_spool = settings.spool_directory.is_some();
        let is_idempotent = settings.is_idempotent()?;
        let max_requests = (settings.max_in_flight() as usize).min(MAX_WINDOW);
        let delivery_timeout_ms = settings
            .delivery_timeout_ms
            .or((!has_spool).then_some(DEFAULT_DELIVERY_TIMEOUT_MS))
            .filter(|&timeout_ms| timeout_ms > 0);
        let transactional_id_bytes = settings.transactional_id().map_or(0, str::len);
        Ok(Self {
            has_spool,
            first_generation,
            partitioner: settings.partitioner(),
            split_reserve: layout.split_reserve,
            request_bytes: layout.request_bytes,
            max_request_bytes: settings
                .max_record_bytes
                .filter(|_| !config.keeps_default_request_size)
                .map_or(DEFAULT_MAX_RECORD_BYTES, |set| set as usize)
                .saturating_sub(REQUEST_HEAD_BYTES + settings.client_id().len() + transactional_id_bytes),
            batch_bytes: layout.batch_bytes,
            max_queued_records: match settings.max_queued_records() {
                0 => u64::MAX,
                max => max.into(),
            },
            min_timestamp_ms: NO_TIMESTAMP,
            acks: settings.acks(),
            is_idempotent,
            is_idempotence_optional: false,
            max_requests,
            enough_in_flight: (layout.batches / 8).max(MAX_WINDOW),
            window: if is_idempotent { max_requests } else { 1 },
            retries: settings.retries(),
            backoff: settings.retry_backoff(),
            // A batch must have time left to be sent.
            linger_ms: settings
                .linger_ms()
                .min(delivery_timeout_ms.map_or(u32::MAX, |timeout_ms| timeout_ms / 2)),
            sticky_linger_ms: settings.sticky_linger_ms(),
            request_timeout_ms: settings.request_timeout_ms(),
            delivery_timeout_ms,
            is_timeout_chosen: settings.delivery_timeout_ms.is_some(),
            open_ms: delivery_timeout_ms.map_or(u64::MAX, |ms| (ms / 16).max(settings.linger_ms()).into()),
            plan: layout.plan,
        })
    }
}
