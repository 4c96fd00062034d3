//! The consumer's core.
//!
//! A partition goes through these files in order: `positions` adds it to the `assignment`, `offsets`
//! finds and checks its position, `fetch` asks its leader for records, `receive` streams their batches
//! into an `arena`, and `deliver` checks them and lends them out as a `lease`, at the
//! application's `pace`.

mod aborted;
mod arena;
mod assignment;
mod deliver;
mod fetch;
mod fetch_size;
#[cfg(feature = "groups")]
mod group;
mod layout;
mod lease;
mod leases;
mod offsets;
mod oversize;
mod pace;
mod positions;
mod progress;
mod receive;
mod replicas;
mod topics;

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::fmt;
use core::task::Waker;

use self::aborted::Aborted;
pub(crate) use self::arena::Arena;
use self::assignment::{Assignment, Phase};
pub use self::assignment::{Offset, Watermarks};
use self::deliver::{Decompression, Piece, Received};
use self::fetch::{Fetcher, Membership};
#[cfg(feature = "groups")]
use self::group::Group;
#[cfg(all(feature = "groups", feature = "std"))]
pub(crate) use self::group::check_commit_metadata;
#[cfg(feature = "groups")]
pub use self::group::{Rebalance, RebalanceKind};
use self::layout::{Layout, Sizing, Spaces};
#[cfg(all(feature = "groups", feature = "std"))]
pub(crate) use self::lease::Bookmark;
pub use self::lease::{Batch, Records};
use self::leases::Leases;
use self::pace::Pace;
use self::replicas::Rack;
use self::topics::TopicUse;
use crate::cluster::{BrokerId, Cluster, ConnectionId, Role, TopicId, Update};
use crate::codec::Decoder;
use crate::config::{Config, IsolationLevel, OffsetReset};
use crate::error::{Error, ErrorKind};
use crate::network::{Io, Network};
use crate::plan::Plan;
use crate::pool::Pool;
use crate::status::{Event, Stats};
use crate::time::{Backoff, Instant};
use crate::wire::Api;
use crate::wire::requests::Fetch;
use crate::wire::schema::Part;

/// How many refreshes must lack a partition before that is an error. A new one takes a moment to show.
const MISSING_REFRESHES: u8 = 4;

/// A consumer that does no I/O of its own and reads no clock.
///
/// Call [`drive`](Self::drive) when a socket is ready or the [`deadline`](Self::deadline) has come,
/// then take the batches.
pub struct Consumer {
    cluster: Cluster,
    assignment: Assignment,
    topic_use: TopicUse,
    #[cfg(feature = "groups")]
    group: Option<alloc::boxed::Box<Group>>,
    fetchers: Vec<Fetcher>,
    aborted: Aborted,
    receive_space: Arena,
    /// The broker that has waited longest for receive space.
    first_in_line: Option<BrokerId>,
    received: VecDeque<Received>,
    decoder: Decoder,
    decompression: Option<Decompression>,
    decompression_space: Arena,
    /// The rest of a piece that was more than the application was to have at once.
    undelivered: Option<Piece>,
    pace: Pace,
    leases: Leases,
    #[cfg(feature = "groups")]
    has_unreported_gap: bool,
    /// A reply is waiting for room, and since then some has been freed.
    is_stalled: bool,
    is_room_freed: bool,
    /// Nothing can be delivered until the application drops a batch.
    is_blocked: bool,

    plan: Plan,
    sizing: Sizing,
    fetch: Fetch,
    rack: Rack,
    offset_reset: Option<OffsetReset>,
    queue_bytes: Option<u32>,
    checks_crcs: bool,
    announces_ends: bool,
    lookup_timeout_ms: u32,
    backoff: Backoff,
}

impl Consumer {
    /// Divides the budget and allocates it. `seed` should differ between devices and between clients.
    pub fn new(config: &Config, seed: u64) -> Result<Self, Error> {
        let settings = &config.settings;
        let layout = Layout::new(config)?;
        let (plan, residency) = (&layout.plan, layout.plan.residency);
        let Spaces { receive_bytes, decompression_bytes, codec_bytes, aborted } = layout.spaces;
        let min_bytes = settings.fetch_min_bytes();
        let max_bytes = settings.fetch_max_bytes.unwrap_or((2 * receive_bytes).min(50 << 20) as u32);
        if settings.group_id.is_some() && !cfg!(feature = "groups") {
            return Err(crate::config::invalid(
                "this build has no groups: turn on pollka's Cargo feature `groups`",
            ));
        }
        #[cfg_attr(not(feature = "groups"), expect(unused_mut))]
        let mut consumer = Self {
            cluster: Cluster::new(config, plan, layout.cluster, false, seed)?,
            assignment: Assignment::new(plan),
            topic_use: TopicUse::default(),
            #[cfg(feature = "groups")]
            group: Group::new(config, plan)?.map(Into::into),
            fetchers: (0..=plan.brokers).map(|_| Fetcher::default()).collect(),
            aborted: Aborted::new(residency.table(aborted)),
            receive_space: Arena::new(receive_bytes, layout.regions, residency),
            first_in_line: None,
            received: residency.table(layout.queued_batches).into(),
            decoder: Decoder::new(codec_bytes),
            decompression: None,
            decompression_space: Arena::new(decompression_bytes, layout.regions, residency),
            undelivered: None,
            pace: Pace::new(settings),
            leases: Leases::new(
                layout.leases,
                residency,
                settings.group_id.is_some() && settings.auto_commit(),
            ),
            #[cfg(feature = "groups")]
            has_unreported_gap: false,
            is_stalled: false,
            is_room_freed: false,
            is_blocked: false,
            fetch: Fetch {
                max_wait_ms: settings.fetch_wait_ms.unwrap_or(if min_bytes > 1 { 500 } else { 25_000 }),
                min_bytes,
                max_bytes,
                partition_max_bytes: settings.partition_fetch_bytes.unwrap_or(max_bytes),
                read_committed: settings.isolation_level() == IsolationLevel::ReadCommitted,
                session_id: 0,
                session_epoch: 0,
            },
            rack: Rack::new(settings),
            offset_reset: settings.offset_reset,
            queue_bytes: settings.fetch_queue_bytes,
            checks_crcs: settings.check_crcs(),
            announces_ends: settings.partition_eof(),
            lookup_timeout_ms: settings.socket_timeout_ms(),
            backoff: settings.retry_backoff(),
            sizing: layout.sizing,
            plan: layout.plan,
        };
        #[cfg(feature = "groups")]
        if consumer.group.is_some() {
            consumer.cluster.reserve_coordinator();
            consumer.assignment.ownerships = residency.table(consumer.plan.partitions);
        }
        Ok(consumer)
    }

    /// Adds to the bootstrap list, and returns how many addresses `list` has.
    pub fn add_brokers(&mut self, list: &str) -> Result<usize, Error> {
        self.cluster.add_brokers(list)
    }

    /// Reads and writes what the sockets and the budget allow, and acts on timers. The work of one call
    /// is bounded.
    pub fn drive(&mut self, network: &mut dyn Network, now: Instant) {
        let io = &mut Io { network, now };
        self.pace.note_drive(now, self.is_subscribed());
        self.reclaim(false);
        self.is_stalled = false;
        self.is_room_freed = false;
        for id in self.cluster.connection_ids() {
            if self.cluster.begin_turn(id, io, &Pool::default()) {
                self.receive(id, io);
            }
        }
        // This comes first, so that the next metadata request leaves those topics out.
        self.release_topics();
        if self.cluster.is_due(io) {
            #[cfg(feature = "groups")]
            self.with_group(|group, consumer| group.schedule(consumer, io));
            self.release_topics();
            self.schedule(io);
            self.cluster.end_turn(io);
        }
    }

    /// When [`drive`](Self::drive) or [`next_batch`](Self::next_batch) next has work if no socket becomes
    /// ready; `None` is never. Waiting for a batch to be dropped is not work.
    pub fn deadline(&self) -> Option<Instant> {
        #[cfg(feature = "groups")]
        if self.group.as_ref().is_some_and(|group| group.needs_application() || self.has_unreported_gap) {
            return Some(Instant::PAST);
        }
        if self.pace.awaits_clock() {
            return Some(Instant::PAST);
        }
        let has_queued = !self.received.is_empty() || self.assignment.has_notices();
        if has_queued && (!self.is_blocked || self.leases.await_release()) {
            return Some(Instant::PAST);
        }
        self.io_deadline()
    }

    /// The same, for a caller that is not taking batches for now.
    pub fn io_deadline(&self) -> Option<Instant> {
        #[cfg(feature = "groups")]
        if self.group.as_ref().is_some_and(|group| group.awaits_batches()) && self.leases.await_release() {
            return Some(Instant::PAST);
        }
        match self.is_stalled && (self.is_room_freed || self.leases.await_release()) {
            true => Some(Instant::PAST),
            false => self.cluster.deadline(),
        }
    }

    /// Has `waker` woken when a batch is dropped after a deadline was found to be waiting for that.
    pub fn wake_on_release(&mut self, waker: Waker) {
        self.leases.set_waker(waker);
    }

    /// Closes every connection. They are opened again if the consumer is driven further.
    pub fn disconnect(&mut self, network: &mut dyn Network, now: Instant) {
        self.cluster.close_all(&mut Io { network, now });
    }

    /// What keeps the consumer from joining its group, or a partition from its first fetch.
    pub fn obstacle(&self) -> Option<Error> {
        #[cfg(feature = "groups")]
        if self.group.as_ref().is_some_and(|group| group.is_starting(self)) {
            return self.group_obstacle();
        }
        let waiting =
            self.assignment.partitions.iter().find(|a| a.end_offset < 0 && !a.is_paused && !a.is_halted)?;
        Some(self.cluster.obstacle_to(waiting.key.topic, Some(waiting.key.partition)))
    }

    /// Whether the application should get a new OAUTHBEARER token and pass it to `set_oauth_token`.
    ///
    /// It is true at the start, at two thirds of a token's life, and after a broker has refused it.
    #[cfg(feature = "sasl")]
    pub fn needs_oauth_token(&self) -> bool {
        self.cluster.needs_oauth_token()
    }

    /// Gives the OAUTHBEARER token to log in with from now on. It is good for `lifetime_ms`.
    #[cfg(feature = "sasl")]
    pub fn set_oauth_token(&mut self, token: &str, lifetime_ms: u64, now: Instant) -> Result<(), Error> {
        self.cluster.set_oauth_token(token, lifetime_ms, now)
    }

    /// Replaces `sasl.oauthbearer.extensions`, for the logins to come.
    #[cfg(feature = "sasl")]
    pub fn set_oauth_extensions(&mut self, list: &str) -> Result<(), Error> {
        self.cluster.set_oauth_extensions(list)
    }

    /// Takes the oldest event. The last eight are kept.
    pub fn next_event(&mut self) -> Option<Event> {
        self.cluster.shared.status.next_event()
    }

    /// Counters, and the state of the receive space.
    pub fn stats(&self) -> Stats {
        let (queued_bytes, queue_capacity_bytes) = (self.receive_space.used(), self.receive_space.capacity());
        Stats { queued_bytes, queue_capacity_bytes, ..self.cluster.stats() }
    }

    /// How the budget was divided.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    #[cfg(feature = "std")]
    pub(crate) fn cluster(&mut self) -> &mut Cluster {
        &mut self.cluster
    }

    /// Notes that the application is back from its last batch.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn note_return(&mut self, now: Instant) {
        self.pace.begin_round(now);
    }

    /// Whether the consumer must be driven before it delivers more.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn is_turn_due(&self, now: Instant) -> bool {
        now >= self.cluster.shared.deadline || self.pace.is_io_due(now)
    }

    fn is_subscribed(&self) -> bool {
        #[cfg(feature = "groups")]
        if let Some(group) = &self.group {
            return group.is_in_charge();
        }
        false
    }

    fn receive(&mut self, id: ConnectionId, io: &mut Io<'_>) {
        let broker = self.cluster.broker_of(id);
        let is_held =
            id == self.cluster.id_of(broker, Role::Fetch) && self.fetchers[broker.index()].reply.awaits_table;
        if is_held && self.cluster.connections[id.0].is_ready() && !self.take_aborted(id) {
            return self.cluster.connections[id.0].excuse_delay(io.now);
        }
        while let Some(update) = self.cluster.receive(id, io) {
            #[cfg(feature = "groups")]
            if self.group.is_some() {
                if id == self.cluster.coordinator_id() {
                    match self.with_group(|group, consumer| group.receive(consumer, id, update, io)) {
                        Some(true) => continue,
                        _ => return,
                    }
                }
                if !matches!(update, Update::Part(..)) {
                    self.with_group(|group, consumer| group.observe(consumer, update, io.now));
                }
            }
            match update {
                Update::Part(request, part) if request.call.api == Api::Fetch => match part {
                    Part::Head => self.begin_reply(id, io.now),
                    Part::Partition => self.begin_partition(id, io.now),
                    Part::PreferredReplica => self.take_preferred_replica(id, io),
                    Part::AbortedTransaction if !self.take_aborted(id) => return,
                    Part::Bytes if !self.receive_records(id, io) => return,
                    _ => {}
                },
                Update::Part(_, Part::Partition) => self.take_offset(id, io.now),
                Update::Part(..) => {}
                Update::Done(request) if request.call.api == Api::Fetch => {
                    self.end_fetch(broker, false, io.now)
                }
                Update::Lost(request) if request.call.api == Api::Fetch => {
                    self.end_fetch(broker, true, io.now)
                }
                Update::Done(_) | Update::Lost(_) => self.end_offsets(broker, io.now),
                Update::Topic { topic, is_recreated } => self.update_topic(topic, is_recreated),
                #[cfg(feature = "groups")]
                Update::TopicFailed(topic, ErrorKind::UnknownTopic)
                    if self.group.as_ref().is_some_and(|group| group.is_matched(topic)) => {}
                Update::TopicFailed(topic, kind) => {
                    let first = self.assignment.of_topic(topic).next();
                    first.into_iter().for_each(|index| self.assignment.report_once(index, kind));
                }
                Update::Metadata => {}
                #[cfg(feature = "groups")]
                Update::CoordinatorRefused(_) => {}
            }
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

/// Shows no records and no settings.
impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").field("stats", &self.cluster.stats()).finish_non_exhaustive()
    }
}
