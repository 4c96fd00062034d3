//! How a consumer divides its budget.

use bytes::BytesMut;

use super::aborted::Transaction;
use super::assignment::{Assigned, Key};
use super::deliver::Received;
use super::fetch::Fetcher;
use super::lease::Leases;
use crate::cluster::{Sizes, TOPIC_FRAMING_BYTES, Topics};
use crate::config::{Config, Settings};
use crate::error::Error;
use crate::plan::Plan;

const DEFAULT_BUDGET_BYTES: usize = 8 << 20;
/// The most that a partition adds to a fetch.
const PARTITION_FRAMING_BYTES: usize = 33;
const MIN_RECEIVE_BYTES: usize = 4096;
const HAS_CODECS: bool = cfg!(any(feature = "gzip", feature = "lz4", feature = "snappy", feature = "zstd"));

#[derive(Debug)]
pub(super) struct Layout {
    pub plan: Plan,
    pub cluster: Sizes,
    pub leases: usize,
    pub queued_batches: usize,
    pub aborted: usize,
    /// The most pieces that an arena can be in.
    pub regions: usize,
    pub receive_bytes: usize,
    pub expansion_bytes: usize,
    pub codec_bytes: usize,
}

impl Layout {
    pub fn new(config: &Config) -> Result<Self, Error> {
        let settings = &config.settings;
        Plan::make(config, DEFAULT_BUDGET_BYTES, |plan| Ok(Self::divide(settings, plan)))
    }

    fn divide(settings: &Settings, mut plan: Plan) -> Option<Self> {
        let budget = plan.budget_bytes();
        // A partition costs three times what it does in a producer, and would crowd out the batches.
        if settings.max_partitions.is_none() {
            let affordable = (budget / 1280).min(budget.saturating_sub(56 << 10) / 560);
            plan.partitions = plan.partitions.min(affordable.max(16));
        }
        #[cfg(feature = "groups")]
        let group_bytes = settings.group_id.as_ref().map_or(0, |_| {
            // The group's share comes out of the tables, so that the space for batches stays the same.
            plan.brokers = 1 + settings.max_brokers.map_or(plan.brokers.min(64), |_| plan.brokers);
            plan.topics = settings.max_topics.map_or(plan.topics.min((budget >> 15).max(4)), |_| plan.topics);
            // A member reads only its share of the partitions, and the others cost it no more than a route.
            if settings.max_partitions.is_none() {
                plan.partitions = plan.partitions.min((budget / 4096).max(2048));
            }
            plan.spare_routes = (budget / 1024).saturating_sub(plan.partitions);
            super::group::Group::plan(&mut plan)
        });
        #[cfg(not(feature = "groups"))]
        let group_bytes = 0;
        // A rotated fetch names one topic twice.
        let request_bytes =
            plan.partitions * PARTITION_FRAMING_BYTES + TOPIC_FRAMING_BYTES + 512 + group_bytes;
        let cluster = Sizes::plan(&mut plan, true, request_bytes, (budget / 128).clamp(1024, 32 << 10));
        plan.add_table("topics", plan.topics, Topics::TOPIC_COST_BYTES);
        let partition_bytes = Topics::PARTITION_COST_BYTES + size_of::<Assigned>() + size_of::<Key>();
        plan.add_table("partitions", plan.partitions, partition_bytes);
        plan.add_table("fetch sessions", plan.brokers + 1, size_of::<Fetcher>() + 2 * size_of::<BytesMut>());
        let leases = (budget >> 15).clamp(16, 4096);
        let queued_batches = leases.min(128);
        let lease_bytes = leases * (Leases::COST_BYTES + 2 * size_of::<BytesMut>());
        plan.add(
            "leases",
            lease_bytes + queued_batches * (size_of::<Received>() + 2 * size_of::<BytesMut>()),
        );
        let aborted = (budget / 4096).clamp(64, 1 << 16);
        plan.add_table("aborted transactions", aborted, size_of::<Transaction>());

        // In the default budget these are: a Java producer's zstd window, one 1 MiB record, and three
        // 1 MiB batches. Beyond that, codec state grows more slowly than the rest.
        let thousandth = if HAS_CODECS { plan.left_bytes() / 1000 } else { 0 };
        let codec_bytes = (384 * thousandth).min((4 << 20) + 150 * thousandth);
        let expansion_bytes = 155 * thousandth;
        plan.add("codec state", codec_bytes);
        plan.add("expansion space", expansion_bytes);
        let receive_bytes = plan.left_bytes();
        plan.add("receive space", receive_bytes);
        plan.max_batch_bytes = receive_bytes;
        let regions = leases + queued_batches + plan.brokers + 1;
        (receive_bytes >= MIN_RECEIVE_BYTES).then_some(Self {
            plan,
            cluster,
            leases,
            queued_batches,
            aborted,
            regions,
            receive_bytes,
            expansion_bytes,
            codec_bytes,
        })
    }
}
