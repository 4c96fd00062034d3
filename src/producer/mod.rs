//! The producer's core.
//!
//! A record goes through these files in order: `accept` copies it into a batch of the `queue`,
//! `send` puts the batch in a request (with `sequence` numbering it), as large as
//! `pace` allows, `acknowledge` (or `refusal`) reads the answer, and `report` hands back its fate. `run`
//! is the shortcut of `accept` for a record that is like the last. `rebatch` is the detour for one that was
//! accepted before its partition was known, whose batch must be split, or whose `clock` was wrong.
//! `uplink` lets the application hold `send` back.

mod accept;
mod acknowledge;
mod batch;
mod clock;
mod layout;
mod metrics;
mod pace;
mod partition_queue;
mod queue;
mod rebatch;
mod refusal;
#[cfg(feature = "spool")]
mod replay;
mod report;
mod run;
mod send;
mod sequence;
#[cfg(feature = "spool")]
mod spool_topics;
mod tokens;
mod topics;
mod uplink;
mod usage;

use alloc::vec::Vec;
use core::fmt;

use self::batch::{BatchId, InFlight};
use self::clock::NO_TIMESTAMP;
#[cfg(feature = "spool")]
pub(crate) use self::clock::{Origin, STEP_MS, is_possible};
use self::layout::{BATCH_FRAMING_BYTES, DEFAULT_MAX_RECORD_BYTES, Layout, SpoolBytes};
use self::pace::{Cutoff, Pace};
use self::partition_queue::{PartitionQueueId, PartitionQueueList};
use self::queue::{Queue, Reserve};
#[cfg(feature = "spool")]
pub(crate) use self::replay::{Codec, Readiness};
pub use self::report::{Failure, Outcome, Report};
use self::run::Run;
use self::sequence::ProducerIdState;
use self::topics::TopicQueue;
use self::uplink::Uplink;
use crate::cluster::{Cluster, ConnectionId, Update};
use crate::config::{Acks, Config, Scope, invalid};
use crate::error::{Error, ErrorKind};
use crate::network::{Io, Network};
use crate::partitioner::Partitioner;
use crate::plan::Plan;
use crate::record::Topic;
use crate::status::Event;
use crate::time::{Backoff, Instant};
use crate::wire::Api;
use crate::wire::schema::Part;

/// A broker remembers a producer's last five batches in each partition.
const MAX_WINDOW: usize = 5;
/// A produce request's header and fixed fields, beside the client id.
const REQUEST_HEAD_BYTES: usize = 32;
/// How often a refusal that somebody must mend is tried again, behind a spool.
pub(crate) const HOLD_BACKOFF: Backoff = Backoff { first_ms: 500, max_ms: 60_000 };

/// A producer that does no I/O of its own and reads no clock.
///
/// Call [`drive`](Self::drive) when a socket is ready or the [`deadline`](Self::deadline) has come,
/// then take the reports.
pub struct Producer {
    cluster: Cluster,
    queue: Queue,
    run: Option<Run>,
    last_queue: PartitionQueueId,
    topics: Vec<TopicQueue>,
    leaders: Vec<Leader>,
    has_spool: bool,
    /// Behind a spool a record's token is a place in this table, if a custom partitioner needs its own.
    #[cfg(feature = "spool")]
    pub(crate) own_tokens: Vec<u64>,
    cutoff: Option<Cutoff>,
    uplink: Uplink,
    /// Partition queues that wait for a leader or for their retry.
    parked: PartitionQueueList,
    parked_until: Instant,
    /// Partition queues that need free blocks before they can go on.
    short_of_room: PartitionQueueList,
    /// The partition queue that last used the reserve for splitting.
    splitter: Option<PartitionQueueId>,
    /// The batches of the request being built.
    chosen: Vec<BatchId>,

    plan: Plan,
    /// The generation of each place's first topic. It is random, so that no two producers' handles match.
    first_generation: u32,
    /// Whether the application has gone past `memory.max.topics`, and so expects its handles to lapse.
    has_released_handles: bool,
    partitioner: Partitioner,
    /// What `produce` leaves free, and the part of it that only splitting may use.
    reserve: Reserve,
    split_reserve: Reserve,
    request_bytes: usize,
    /// The most that a request's topics and batches take together.
    max_request_bytes: usize,
    batch_bytes: usize,
    max_queued_records: u64,
    min_timestamp_ms: i64,
    acks: Acks,
    is_idempotent: bool,
    is_idempotence_optional: bool,
    max_requests: usize,
    /// Batches in flight to every broker, and the number at which only idle ones are sent more. Over many
    /// partitions they would otherwise take the descriptors that open batches need in order to fill.
    batches_in_flight: usize,
    enough_in_flight: usize,
    /// The most batches in flight for one partition.
    window: usize,
    retries: u32,
    backoff: Backoff,
    linger_ms: u32,
    sticky_linger_ms: u32,
    request_timeout_ms: u32,
    delivery_timeout_ms: Option<u32>,
    is_timeout_chosen: bool,
    /// How long a batch takes records. They expire with it, so this is a small part of the timeout.
    open_ms: u64,
}

/// What is queued for, and in flight to, one broker.
#[derive(Debug, Default)]
struct Leader {
    ready: PartitionQueueList,
    in_flight: InFlight,
    pace: Pace,
    producer_id: ProducerIdState,
    /// When it last acknowledged a batch, or waited for its turn under a rate limit.
    stored_at: Instant,
}

impl Producer {
    /// Divides the budget and allocates it. `seed` should differ between devices and between clients.
    pub fn new(config: &Config, seed: u64) -> Result<Self, Error> {
        let Some(name) = config.settings.first_set(Scope::Spool) else {
            return Self::build(config, seed, &|_| 0);
        };
        Err(match config.settings.spool_directory {
            None => invalid(format_args!("{name} needs spool.directory")),
            Some(_) => invalid("a spool needs pollka::Producer, and pollka's Cargo feature `spool`"),
        })
    }

    /// The caller sees to the spool, if there is one.
    pub(crate) fn build(config: &Config, seed: u64, spool_bytes: SpoolBytes<'_>) -> Result<Self, Error> {
        let settings = &config.settings;
        let has_spool = settings.spool_directory.is_some();
        let layout = Layout::new(config, spool_bytes)?;
        let is_idempotent = settings.is_idempotent()?;
        let mut cluster = Cluster::new(config, &layout.plan, layout.cluster, true, seed)?;
        cluster.shared.meter.bytes_per_s = settings.max_send_bytes_per_s();
        let max_requests = (settings.max_in_flight() as usize).min(MAX_WINDOW);
        let delivery_timeout_ms = settings
            .delivery_timeout_ms
            .or((!has_spool).then_some(300_000))
            .filter(|&timeout_ms| timeout_ms > 0);
        let split_reserve = layout.split_reserve;
        let uplink = Uplink::new(&layout);
        Ok(Self {
            queue: Queue::new(settings, &layout)?,
            run: None,
            last_queue: 0,
            topics: layout.plan.residency.table(layout.plan.topics),
            leaders: (0..=layout.plan.brokers).map(|_| Leader::default()).collect(),
            cutoff: None,
            has_spool,
            #[cfg(feature = "spool")]
            own_tokens: Vec::new(),
            parked: PartitionQueueList::default(),
            parked_until: Instant::NEVER,
            short_of_room: PartitionQueueList::default(),
            splitter: None,
            chosen: Vec::with_capacity(layout.request_bytes / BATCH_FRAMING_BYTES),
            first_generation: cluster.shared.random.below(u32::MAX),
            has_released_handles: false,
            partitioner: settings.partitioner(),
            reserve: uplink.reserve(split_reserve, true),
            uplink,
            split_reserve,
            request_bytes: layout.request_bytes,
            max_request_bytes: settings
                .max_record_bytes
                .filter(|_| !config.keeps_default_request_size)
                .map_or(DEFAULT_MAX_RECORD_BYTES, |set| set as usize)
                .saturating_sub(REQUEST_HEAD_BYTES + settings.client_id().len()),
            batch_bytes: layout.batch_bytes,
            max_queued_records: Some(settings.max_queued_records().into())
                .filter(|&max| max > 0)
                .unwrap_or(u64::MAX),
            min_timestamp_ms: NO_TIMESTAMP,
            acks: settings.acks(),
            is_idempotent,
            is_idempotence_optional: false,
            max_requests,
            batches_in_flight: 0,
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
            cluster,
        })
    }

    /// Adds to the bootstrap list, and returns how many addresses `list` has.
    pub fn add_brokers(&mut self, list: &str) -> Result<usize, Error> {
        self.cluster.add_brokers(list)
    }

    /// Reads and writes what the sockets allow, and acts on timers. The work of one call is bounded.
    pub fn drive(&mut self, network: &mut dyn Network, now: Instant) {
        let io = &mut Io { network, now };
        self.receive(io);
        self.name_busy_topics();
        if !self.cluster.is_due(io) {
            return;
        }
        self.expire_unless_held(io);
        if let Some(next_due) = self.queue.end_linger(self.linger_ms, now) {
            self.cluster.shared.wake_by(next_due);
        }
        self.route_partition_queues(now);
        self.send_in_turn(io);
        if let Some(oldest) = self.queue.by_age.first() {
            self.cluster.shared.wake_by(self.expiry(oldest).max(self.uplink.patient_until));
        }
        if !self.queue.woken.is_empty() {
            self.cluster.shared.wake_by(Instant::PAST);
        }
        self.name_busy_topics();
        self.cluster.end_turn(io);
    }

    /// When [`drive`](Self::drive) is next needed if no socket becomes ready; `None` is never.
    pub fn deadline(&self) -> Option<Instant> {
        self.cluster.deadline()
    }

    /// Ends the linger of everything queued, so that the next turn sends it.
    pub fn end_linger(&mut self) {
        if self.queue.lingering.is_some() {
            self.queue.end_linger(0, Instant::NEVER);
            self.cluster.shared.wake_by(Instant::PAST);
        }
    }

    /// Says that the application will stop in `timeout_ms`. From now on, no batch is sent that the link
    /// cannot have answered by then, as its records would be left in doubt. A later call replaces this one.
    pub fn finish_within(&mut self, timeout_ms: u32, now: Instant) {
        // A spool sends a record in doubt again in its next run, so here a cut is worth planning for.
        let spare_ms = if self.has_spool { timeout_ms / 5 } else { 0 };
        self.cutoff = Some(Cutoff { at: now + timeout_ms, spare_ms });
        self.cluster.shared.wake_by(Instant::PAST);
    }

    /// Closes every connection and fails every record whose fate is unknown. Their reports follow.
    pub fn purge(&mut self, network: &mut dyn Network, now: Instant) {
        let io = &mut Io { network, now };
        self.receive(io);
        self.cluster.close_all(io);
        self.receive(io);
        self.fail_waiting();
    }

    /// Fails every record in the queue that is not in flight. Their reports follow. A spool gives up no
    /// record, so with one this does nothing.
    pub fn purge_waiting(&mut self) {
        if !self.has_spool {
            self.fail_waiting();
        }
    }

    fn fail_waiting(&mut self) {
        self.end_run();
        self.queue.fail_all(ErrorKind::Purged, |_, _| true);
    }

    /// The id of the broker that leads a partition, as far as is known.
    pub fn leader(&self, topic: Topic, partition: i32) -> Option<i32> {
        self.cluster.leader(self.topic_id(topic).ok()?, partition)
    }

    /// How many accepted records have not yet been reported.
    #[inline]
    pub fn queued_records(&self) -> u64 {
        self.queue.records
    }

    /// What the oldest record whose fate is unknown is waiting for.
    pub fn obstacle(&self) -> Option<Error> {
        self.queue
            .by_age
            .first()
            .map(|id| self.queue_obstacle(self.queue.batches[id as usize].partition_queue))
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

    /// Starts to find out whether the cluster can be reached, which an idle producer does not know.
    ///
    /// It asks one broker for the list of brokers, connecting and logging in if it must.
    pub fn start_probe(&mut self, timeout_ms: u32, now: Instant) {
        self.cluster.start_probe(timeout_ms, now);
    }

    /// Takes the result of the probe once it has ended: the milliseconds that it took, or what stood in its way.
    pub fn take_probe(&mut self) -> Option<Result<u32, Error>> {
        self.cluster.take_probe()
    }

    /// Takes the oldest event. The last eight are kept.
    pub fn next_event(&mut self) -> Option<Event> {
        self.cluster.shared.status.next_event()
    }

    /// How the budget was divided.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    #[cfg(feature = "std")]
    pub(crate) fn is_unacknowledged(&self) -> bool {
        self.acks == Acks::None
    }

    #[cfg(feature = "std")]
    pub(crate) fn cluster(&mut self) -> &mut Cluster {
        &mut self.cluster
    }

    fn receive(&mut self, io: &mut Io<'_>) {
        self.end_run();
        for id in self.cluster.connection_ids() {
            if self.cluster.begin_turn(id, io, &self.queue.pool) {
                while let Some(update) = self.cluster.receive(id, io) {
                    self.handle(id, update, io.now);
                }
            }
        }
    }

    fn handle(&mut self, connection: ConnectionId, update: Update, now: Instant) {
        match update {
            Update::Part(request, Part::Partition) => _ = self.acknowledge(connection, request, now),
            Update::Part(..) => {}
            #[cfg(feature = "groups")]
            Update::CoordinatorRefused(_) => {}
            Update::Done(request) if request.call.api == Api::Produce => {
                self.end_request(connection, request, false, now)
            }
            Update::Lost(request) if request.call.api == Api::Produce => {
                self.end_request(connection, request, true, now)
            }
            Update::Done(_) => self.receive_producer_id(connection, false, now),
            Update::Lost(_) => self.receive_producer_id(connection, true, now),
            Update::Topic { topic, is_recreated } => self.update_partition_queues(topic, is_recreated),
            Update::TopicFailed(topic, ErrorKind::TableFull { .. })
                if self.make_room_for_partitions(topic) => {}
            Update::TopicFailed(..) if self.has_spool => {}
            Update::TopicFailed(topic, kind) => {
                self.queue.fail_all(kind, |partition_queue, _| partition_queue.topic == topic)
            }
            Update::Metadata => {
                self.queue.is_shared = self.cluster.topics.has_several_leaders();
                self.parked_until = Instant::PAST;
                for leader in self.leaders.iter_mut() {
                    self.queue.woken.take_all(&mut self.queue.partition_queues, &mut leader.ready);
                }
            }
        }
    }
}

/// Shows no records and no settings.
impl fmt::Debug for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer").field("stats", &self.cluster.stats()).finish_non_exhaustive()
    }
}
