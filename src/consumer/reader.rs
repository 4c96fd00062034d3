//! All of a consumer but its group: the assigned partitions, and the way that their records take.

use alloc::vec::Vec;

use super::aborted::Aborted;
use super::assignment::{Assignment, Offset, Phase, Watermarks};
use super::fetch::{Fetcher, Membership};
use super::fetch_size::MAX_BYTES;
use super::inbound::Inbound;
use super::layout::Layout;
use super::pace::Pace;
use super::replicas::Rack;
use super::topics::TopicUse;
use crate::cluster::{Cluster, TopicId, Update};
use crate::config::{Config, IsolationLevel, OffsetReset};
use crate::error::{Error, ErrorKind};
use crate::plan::Plan;
use crate::time::Backoff;
use crate::wire::requests::Fetch;

/// How many refreshes must lack a partition before that is an error. A new one takes a moment to show.
const MISSING_REFRESHES: u8 = 4;

pub(super) struct Reader {
    pub cluster: Cluster,
    pub assignment: Assignment,
    pub topic_use: TopicUse,
    /// One for each place in the table of brokers.
    pub fetchers: Vec<Fetcher>,
    /// The limits of a fetch. They grow if a service cuts a batch at them.
    pub fetch: Fetch,
    pub rack: Rack,
    pub aborted: Aborted,
    pub inbound: Inbound,
    pub pace: Pace,
    pub settings: ReaderSettings,
}

/// What never changes.
pub(super) struct ReaderSettings {
    pub plan: Plan,
    pub offset_reset: Option<OffsetReset>,
    #[cfg(feature = "groups")]
    pub queued_batches: usize,
    /// Whether the application has set `fetch.max.bytes`.
    pub has_fetch_limit: bool,
    pub checks_crcs: bool,
    pub announces_ends: bool,
    pub lookup_timeout_ms: u32,
    pub backoff: Backoff,
}

impl Reader {
    pub fn new(config: &Config, seed: u64) -> Result<Self, Error> {
        let settings = &config.settings;
        let layout = Layout::new(config)?;
        let plan = &layout.plan;
        let min_bytes = settings.fetch_min_bytes();
        let max_bytes = settings
            .fetch_max_bytes
            .unwrap_or((2 * layout.spaces.receive_bytes).min(MAX_BYTES as usize) as u32);
        Ok(Self {
            cluster: Cluster::new(config, plan, layout.cluster, false, seed, &mut Default::default())?,
            assignment: Assignment::new(plan),
            topic_use: TopicUse::default(),
            fetchers: (0..=plan.brokers).map(|_| Fetcher::default()).collect(),
            fetch: Fetch {
                max_wait_ms: settings.fetch_wait_ms.unwrap_or(if min_bytes > 1 { 500 } else { 25_000 }),
                min_bytes,
                max_bytes,
                partition_max_bytes: settings
                    .partition_fetch_bytes
                    .or(settings.fetch_max_bytes)
                    .unwrap_or(MAX_BYTES),
                read_committed: settings.isolation_level() == IsolationLevel::ReadCommitted,
                session_id: 0,
                session_epoch: 0,
            },
            rack: Rack::new(settings),
            aborted: Aborted::new(plan.residency.table(layout.spaces.aborted)),
            inbound: Inbound::new(settings, &layout),
            pace: Pace::new(settings),
            settings: ReaderSettings {
                plan: layout.plan,
                offset_reset: settings.offset_reset,
                #[cfg(feature = "groups")]
                queued_batches: layout.queued_batches,
                has_fetch_limit: settings.fetch_max_bytes.is_some(),
                checks_crcs: settings.check_crcs(),
                announces_ends: settings.partition_eof(),
                lookup_timeout_ms: settings.socket_timeout_ms(),
                backoff: settings.retry_backoff(),
            },
        })
    }

    /// Hears what the cluster has learnt.
    pub fn observe(&mut self, update: Update) {
        match update {
            Update::Topic { topic, is_recreated } => self.update_topic(topic, is_recreated),
            Update::TopicFailed(topic, kind) => {
                if let Some(first) = self.assignment.of_topic(topic).next() {
                    self.assignment.report_once(first, kind);
                }
            }
            _ => {}
        }
    }

    fn update_topic(&mut self, topic: TopicId, is_recreated: bool) {
        let count = self.cluster.topics[topic].count;
        for index in self.assignment.of_topic(topic) {
            let assigned = &mut self.assignment.partitions[index];
            if assigned.key.partition as u32 >= count {
                assigned.failures = assigned.failures.saturating_add(1);
                if assigned.failures >= MISSING_REFRESHES {
                    self.assignment.report_once(index, ErrorKind::UnknownPartition { count });
                }
            }
            if is_recreated {
                self.start_over(index);
            }
        }
    }

    /// Offsets of a deleted topic mean nothing in the new one, all of whose records are unread.
    fn start_over(&mut self, index: usize) {
        let assigned = &mut self.assignment.partitions[index];
        let session = core::mem::replace(&mut assigned.session, Membership::None);
        assigned.watermarks = Watermarks { low: -1, high: -1 };
        assigned.end_offset = -1;
        let was_reading = !matches!(assigned.phase, Phase::Resolving(_));
        self.leave_session(session);
        self.assignment.renew_ownership(index);
        self.assignment.seek(index, Offset::Beginning);
        if was_reading {
            self.lose_position(index, ErrorKind::TopicRecreated);
        }
    }
}
