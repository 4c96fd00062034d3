//! How a consumer divides its budget.

use bytes::BytesMut;

use super::aborted::Transaction;
use super::assignment::{Assigned, Key};
use super::fetch::Fetcher;
use super::inbound::Received;
use super::leases::Leases;
use crate::cluster::{Sizes, TOPIC_FRAMING_BYTES, Topics};
use crate::config::{Config, GroupProtocol, Settings};
use crate::error::{Error, ErrorKind};
use crate::plan::Plan;

const DEFAULT_BUDGET_BYTES: usize = 8_320 << 10;
/// What a group adds to that, so that its tables leave as much for batches.
const DEFAULT_GROUP_BYTES: usize = 384 << 10;
/// The most that a partition adds to a fetch.
const PARTITION_FRAMING_BYTES: usize = 33;
/// The most aborted transactions that any budget tracks.
pub(super) const MAX_ABORTED: usize = 1 << 16;
const PARTITION_TABLE_BYTES: usize = Topics::PARTITION_COST_BYTES + size_of::<Assigned>() + size_of::<Key>();
/// The largest batch, and so the largest record, that a broker takes by default.
const BATCH_BYTES: usize = (1 << 20) + 4096;
/// One that the application holds, one that it gets next, and one on its way.
const RECEIVED_BATCHES: usize = 3;
/// What decoding takes with the window of 2 MiB that Java's producer uses.
const ZSTD_STATE_BYTES: usize = (5 << 19) + 4096;
const MIN_RECEIVE_BYTES: usize = 4096;
const HAS_CODECS: bool = cfg!(any(feature = "gzip", feature = "lz4", feature = "snappy", feature = "zstd"));

#[derive(Debug)]
pub(super) struct Layout {
    pub plan: Plan,
    pub cluster: Sizes,
    pub leases: usize,
    pub queued_batches: usize,
    /// The most pieces that an arena can be in.
    pub regions: usize,
    pub spaces: Spaces,
    pub sizing: Sizing,
}

/// The shares that decide whether a batch can be read.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Spaces {
    pub receive_bytes: usize,
    pub decompression_bytes: usize,
    pub codec_bytes: usize,
    /// Entries in the table of aborted transactions.
    pub aborted: usize,
}

/// What it takes to divide another budget in the same way, without keeping the settings.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sizing {
    budget_bytes: usize,
    /// At least what the bootstrap list and the credentials take.
    settings_bytes: usize,
    max_brokers: Option<u32>,
    max_topics: Option<u32>,
    max_partitions: Option<u32>,
    has_group: bool,
    /// `queue.window`, in a share group.
    share_window: Option<u32>,
}

impl Sizing {
    fn new(settings: &Settings, undivided: &Plan) -> Self {
        Self {
            budget_bytes: undivided.budget_bytes(),
            settings_bytes: undivided.budget_bytes() - undivided.left_bytes() + undivided.login_bytes,
            max_brokers: settings.max_brokers,
            max_topics: settings.max_topics,
            max_partitions: settings.max_partitions,
            has_group: settings.group_id.is_some(),
            share_window: (settings.group_protocol() == GroupProtocol::Share)
                .then(|| settings.queue_window()),
        }
    }

    /// A larger budget that gives at least `needs`, if there is one.
    pub fn budget_for(&self, needs: Spaces) -> Option<usize> {
        let mut config = Config::new("broker:9092").memory(self.budget_bytes);
        config.settings.max_brokers = self.max_brokers;
        config.settings.max_topics = self.max_topics;
        config.settings.max_partitions = self.max_partitions;
        config.settings.group_id = self.has_group.then(|| "group".into());
        config.settings.queue_window = self.share_window;
        config.settings.group_protocol = self.share_window.map(|_| GroupProtocol::Share);
        let covers =
            |given: usize, needed: usize| needed == 0 || given.saturating_sub(self.settings_bytes) >= needed;
        // A build with no codec has no space for one in any budget.
        let suffices = |Layout { spaces, plan, .. }: &Layout| {
            let decompresses = covers(spaces.decompression_bytes, needs.decompression_bytes)
                && covers(spaces.codec_bytes, needs.codec_bytes);
            plan.budget_bytes() > self.budget_bytes
                && covers(spaces.receive_bytes, needs.receive_bytes)
                && spaces.aborted >= needs.aborted
                && (decompresses || !HAS_CODECS)
        };
        let divide = |plan| Ok(Layout::divide(&config.settings, plan).filter(suffices));
        match Plan::make(&config, self.budget_bytes, divide).err()?.kind() {
            ErrorKind::BudgetTooSmall { needed_bytes } => Some(needed_bytes),
            _ => None,
        }
    }
}

impl Layout {
    pub fn new(config: &Config) -> Result<Self, Error> {
        let settings = &config.settings;
        let group_bytes = if settings.group_id.is_some() { DEFAULT_GROUP_BYTES } else { 0 };
        Plan::make(config, DEFAULT_BUDGET_BYTES + group_bytes, |plan| Ok(Self::divide(settings, plan)))
    }

    fn divide(settings: &Settings, mut plan: Plan) -> Option<Self> {
        let budget = plan.budget_bytes();
        let sizing = Sizing::new(settings, &plan);
        #[cfg(feature = "groups")]
        if sizing.has_group {
            // Part of the group's share comes out of the tables, rather than the space for batches.
            plan.brokers = 1 + settings.max_brokers.map_or(plan.brokers.min(64), |_| plan.brokers);
            plan.topics = settings.max_topics.map_or(plan.topics.min((budget >> 15).max(4)), |_| plan.topics);
        }
        let leases = (budget >> 15).clamp(16, 4096);
        let queued_batches = leases.min(128);
        let region_bytes = 2 * size_of::<BytesMut>();
        let lease_bytes = leases * (Leases::COST_BYTES + region_bytes);
        plan.add("leases", lease_bytes + queued_batches * (size_of::<Received>() + region_bytes));
        let aborted = (budget / 4096).clamp(64, MAX_ABORTED);
        plan.add_table("aborted transactions", aborted, size_of::<Transaction>());

        #[cfg(feature = "groups")]
        if settings.is_share_group() {
            super::share::Share::plan(&mut plan, settings, queued_batches);
        }
        // Partitions may have a fifth of the budget, and a third of what the other tables leave.
        let mut without_partitions = plan.clone();
        add_tables(settings, &mut without_partitions, budget);
        let room_bytes = (budget / 5).min(without_partitions.left_bytes() / 3);
        plan.size_partitions(settings, partition_cost_bytes(sizing.has_group), room_bytes);
        let cluster = add_tables(settings, &mut plan, budget);

        let (codec_bytes, decompression_bytes) =
            if HAS_CODECS { codec_shares(plan.left_bytes()) } else { (0, 0) };
        plan.add("codec state", codec_bytes);
        plan.add("decompression space", decompression_bytes);
        let receive_bytes = plan.left_bytes();
        plan.add("receive space", receive_bytes);
        plan.max_batch_bytes = receive_bytes;
        let regions = leases + queued_batches + plan.brokers + 1;
        (receive_bytes >= MIN_RECEIVE_BYTES).then_some(Self {
            plan,
            cluster,
            leases,
            queued_batches,
            regions,
            spaces: Spaces { receive_bytes, decompression_bytes, codec_bytes, aborted },
            sizing,
        })
    }
}

#[cfg_attr(not(feature = "groups"), expect(unused_variables))]
fn partition_cost_bytes(has_group: bool) -> usize {
    // The blocks that hold a request cost a little more than they hold.
    let own_bytes = PARTITION_TABLE_BYTES + PARTITION_FRAMING_BYTES + 1;
    #[cfg(feature = "groups")]
    if has_group {
        return own_bytes + super::group::Group::PARTITION_COST_BYTES;
    }
    own_bytes
}

/// Adds the shares that grow with the numbers of brokers, topics and partitions.
#[cfg_attr(not(feature = "groups"), expect(unused_variables, unused_mut))]
fn add_tables(settings: &Settings, plan: &mut Plan, budget: usize) -> Sizes {
    // A rotated fetch names one topic twice.
    let mut request_bytes = plan.partitions * PARTITION_FRAMING_BYTES + TOPIC_FRAMING_BYTES + 512;
    #[cfg(feature = "groups")]
    if settings.group_id.is_some() {
        // A member reads only its share of the partitions, and the others cost it no more than a route.
        plan.spare_routes = (budget / 1024).saturating_sub(plan.partitions);
        request_bytes += super::group::Group::plan(plan, settings);
        request_bytes += usize::from(settings.is_share_group()) * super::share::ACKNOWLEDGEMENT_BYTES;
    }
    let cluster = Sizes::plan(plan, true, request_bytes, (budget / 128).clamp(1024, 16 << 10));
    plan.add_table("topics", plan.topics, Topics::TOPIC_COST_BYTES);
    plan.add_table("partitions", plan.partitions, PARTITION_TABLE_BYTES);
    plan.add_table("fetch sessions", plan.brokers + 1, size_of::<Fetcher>() + 2 * size_of::<BytesMut>());
    cluster
}

/// The shares of codec state and of the decompression space in `left_bytes`. The rest receives batches.
fn codec_shares(left_bytes: usize) -> (usize, usize) {
    let needed_bytes = ZSTD_STATE_BYTES + BATCH_BYTES + RECEIVED_BATCHES * BATCH_BYTES;
    // Reading any record matters more than the last of the batches that can be received.
    let has_enough = left_bytes >= needed_bytes - BATCH_BYTES;
    let divided_bytes = if has_enough { left_bytes.max(needed_bytes) } else { left_bytes };
    let share = |bytes: usize| (divided_bytes as u64 * bytes as u64 / needed_bytes as u64) as usize;
    // Windows grow more slowly than batches.
    (share(ZSTD_STATE_BYTES).min((4 << 20) + share(BATCH_BYTES)), share(BATCH_BYTES))
}
