//! The producer's core.
//!
//! A record goes through these files in order: `accept` copies it into a batch of the `queue`,
//! `send` puts the batch in a request (with `sequence` numbering it), as large as
//! `pace` allows, `acknowledge` (or `refusal`) reads the answer, and `report` hands back its fate.
//! `rebatch` is the detour for one that was accepted before its partition was known, whose batch must be split,
//! or whose `clock` was wrong.
//! `uplink` lets the application hold `send` back, and a `transaction` does so until its coordinator is ready.

mod accept;
mod acknowledge;
mod batch;
mod clock;
#[cfg(feature = "mock")]
mod invariants;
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
mod send;
mod sequence;
mod settings;
#[cfg(feature = "spool")]
mod spool_topics;
mod tokens;
mod topics;
#[cfg(feature = "transactions")]
mod transaction;
mod uplink;
mod usage;
mod waitlist;

use alloc::vec::Vec;
use core::fmt;

use self::accept::Choice;
use self::batch::{BatchId, InFlight};
#[cfg(feature = "spool")]
pub(crate) use self::clock::{Origin, STEP_MS, is_possible};
use self::layout::{BATCH_FRAMING_BYTES, Layout, SpoolBytes};
use self::pace::{Cutoff, Pace};
use self::partition_queue::{PartitionQueueId, PartitionQueueList};
use self::queue::{Queue, Reserve};
#[cfg(feature = "spool")]
pub(crate) use self::replay::{Codec, Readiness};
pub use self::report::{Failure, Outcome, Report};
use self::sequence::ProducerIdState;
use self::settings::ProducerSettings;
use self::topics::TopicQueue;
#[cfg(feature = "transactions")]
pub use self::transaction::GroupMetadata;
#[cfg(all(feature = "spool", feature = "transactions"))]
pub(crate) use self::transaction::Setback;
#[cfg(feature = "transactions")]
use self::transaction::Transaction;
use self::uplink::Uplink;
use self::waitlist::Waitlist;
use crate::cluster::{BrokerId, Cluster, ConnectionId, TopicId, Update};
use crate::config::{Config, Scope, invalid};
use crate::connection::{Owner, ProducerCall};
use crate::error::{Error, ErrorKind};
use crate::network::{Io, Network};
use crate::plan::Plan;
use crate::record::Topic;
use crate::space::Lender;
use crate::status::Event;
use crate::table::Table;
use crate::time::{Backoff, Instant};
use crate::wire::schema::Part;

/// A broker remembers a producer's last five batches in each partition.
const MAX_WINDOW: usize = 5;
/// How often a refusal that somebody must mend is tried again, behind a spool.
pub(crate) const HOLD_BACKOFF: Backoff = Backoff { first_ms: 500, max_ms: 60_000 };

/// A producer that does no I/O of its own and reads no clock.
///
/// Call [`drive`](Self::drive) when a socket is ready or the [`deadline`](Self::deadline) has come,
/// then take the reports.
pub struct Producer {
    cluster: Cluster,
    settings: ProducerSettings,
    queue: Queue,
    last_choice: Option<Choice>,
    topics: Table<TopicId, TopicQueue>,
    /// Whether the application has gone past `memory.max.topics`, and so expects its handles to lapse.
    has_released_handles: bool,
    leaders: Table<BrokerId, Leader>,
    /// Behind a spool a record's token is a place in this table, if a custom partitioner needs its own.
    #[cfg(feature = "spool")]
    pub(crate) own_tokens: Vec<u64>,
    #[cfg(feature = "transactions")]
    transaction: Option<alloc::boxed::Box<Transaction>>,
    cutoff: Option<Cutoff>,
    uplink: Uplink,
    waitlist: Waitlist,
    /// The partition queue that last used the reserve for splitting.
    splitter: Option<PartitionQueueId>,
    /// The batches of the request being built.
    chosen: Vec<BatchId>,
    /// What `produce` leaves free.
    reserve: Reserve,
    batches_in_flight: usize,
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
        Self::without_spool(config, seed, Lender(None))
    }

    /// The same, with `budget` in place of `memory.budget.bytes`. Only the tables are then on the heap, and
    /// [`Plan::heap_bytes`] says what they take.
    pub fn in_buffer(config: &Config, seed: u64, budget: &'static mut [u8]) -> Result<Self, Error> {
        let mut config = config.clone().memory(budget.len());
        config.is_budget_lent = true;
        Self::without_spool(&config, seed, Lender(Some(budget)))
    }

    fn without_spool(config: &Config, seed: u64, mut lender: Lender) -> Result<Self, Error> {
        let Some(name) = config.settings.first_set(Scope::Spool) else {
            return Self::build(config, seed, &|_| 0, &mut lender);
        };
        Err(match config.settings.spool_directory {
            None => invalid(format_args!("{name} needs spool.directory")),
            Some(_) => invalid("a spool needs pollka::Producer, and pollka's Cargo feature `spool`"),
        })
    }

    /// The caller sees to the spool, if there is one.
    pub(crate) fn build(
        config: &Config,
        seed: u64,
        spool_bytes: SpoolBytes<'_>,
        lender: &mut Lender,
    ) -> Result<Self, Error> {
        let settings = &config.settings;
        if !cfg!(feature = "transactions") && settings.transactional_id().is_some() {
            return Err(invalid("transactional.id needs pollka's Cargo feature `transactions`"));
        }
        let layout = Layout::new(config, spool_bytes)?;
        let mut cluster = Cluster::new(config, &layout.plan, layout.cluster, true, seed, lender)?;
        let first_generation = cluster.random().below(u32::MAX);
        let uplink = Uplink::new(&layout);
        Ok(Self {
            cluster,
            queue: Queue::new(settings, &layout, lender)?,
            last_choice: None,
            topics: layout.plan.residency.table(layout.plan.topics).into(),
            has_released_handles: false,
            leaders: (0..=layout.plan.brokers).map(|_| Leader::default()).collect::<Vec<_>>().into(),
            #[cfg(feature = "spool")]
            own_tokens: Vec::new(),
            #[cfg(feature = "transactions")]
            transaction: Transaction::new(settings, &layout)?.map(Into::into),
            cutoff: None,
            reserve: uplink.reserve(layout.split_reserve, true),
            uplink,
            waitlist: Waitlist::default(),
            splitter: None,
            chosen: Vec::with_capacity(layout.request_bytes / BATCH_FRAMING_BYTES),
            batches_in_flight: 0,
            settings: ProducerSettings::new(config, layout, first_generation)?,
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
        if let Some(next_due) = self.queue.end_linger(self.settings.linger_ms, now) {
            self.cluster.wake_by(next_due);
        }
        // The coordinator's requests go first, or a stream of records could keep them off a connection.
        #[cfg(feature = "transactions")]
        self.drive_transaction(io);
        self.route_partition_queues(now);
        self.send_in_turn(io);
        #[cfg(feature = "transactions")]
        self.drive_transaction(io);
        if let Some(oldest) = self.queue.by_age.first() {
            self.cluster.wake_by(self.expiry(oldest).max(self.uplink.patient_until));
        }
        if !self.queue.woken.is_empty() {
            self.cluster.wake();
        }
        self.name_busy_topics();
        self.cluster.end_turn(io);
    }

    /// When [`drive`](Self::drive) is next needed if no socket becomes ready; `None` is never.
    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        self.cluster.deadline()
    }

    /// Ends the linger of everything queued, so that the next turn sends it.
    pub fn end_linger(&mut self) {
        if self.queue.lingering.is_some() {
            self.queue.end_linger(0, Instant::NEVER);
            self.cluster.wake();
        }
    }

    /// Says that the application will stop in `timeout_ms`. From now on, no batch is sent that the link
    /// cannot have answered by then, as its records would be left in doubt. A later call replaces this one.
    pub fn finish_within(&mut self, timeout_ms: u32, now: Instant) {
        // A spool sends a record in doubt again in its next run, so here a cut is worth planning for.
        let spare_ms = if self.settings.has_spool { timeout_ms / 5 } else { 0 };
        self.cutoff = Some(Cutoff { at: now + timeout_ms, spare_ms });
        self.cluster.wake();
    }

    /// Closes every connection and fails every record whose fate is unknown. Their reports follow.
    pub fn purge(&mut self, network: &mut dyn Network, now: Instant) {
        self.close_connections(&mut Io { network, now });
        self.fail_waiting();
    }

    /// The same for only the records that may have been stored. The others stay queued. With a spool it does nothing.
    pub fn purge_in_flight(&mut self, network: &mut dyn Network, now: Instant) {
        if !self.settings.has_spool && self.batches_in_flight > 0 {
            self.close_connections(&mut Io { network, now });
            self.queue.fail_all(ErrorKind::Purged, |_, batch| batch.is_in_doubt());
        }
    }

    fn close_connections(&mut self, io: &mut Io<'_>) {
        self.receive(io);
        self.cluster.close_all(io);
        self.receive(io);
    }

    /// Fails every record in the queue that is not in flight. Their reports follow. A spool gives up no
    /// record, so with one this does nothing.
    pub fn purge_waiting(&mut self) {
        if !self.settings.has_spool {
            self.fail_waiting();
        }
    }

    pub(crate) fn fail_waiting(&mut self) {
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
        #[cfg(feature = "transactions")]
        if let Some(obstacle) = self.transaction.as_ref().and_then(|own| own.obstacle(&self.cluster)) {
            return Some(obstacle);
        }
        self.queue.by_age.first().map(|id| self.queue_obstacle(self.queue.batches[id].partition_queue))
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

    /// Logs in with the SASL settings of `config` from now on. They must be for the same mechanism.
    ///
    /// A connection keeps its session until that ends, and one that was refused tries again at once.
    #[cfg(feature = "sasl")]
    pub fn replace_credentials(&mut self, config: &Config) -> Result<(), Error> {
        self.cluster.replace_credentials(config)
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
        self.cluster.status().next_event()
    }

    /// How the budget was divided.
    pub fn plan(&self) -> &Plan {
        &self.settings.plan
    }

    #[cfg(feature = "std")]
    pub(crate) fn is_unacknowledged(&self) -> bool {
        self.settings.acks == crate::config::Acks::None
    }

    #[cfg(any(feature = "spool", feature = "std"))]
    pub(crate) fn cluster(&mut self) -> &mut Cluster {
        &mut self.cluster
    }

    fn receive(&mut self, io: &mut Io<'_>) {
        self.last_choice = None;
        for id in self.cluster.connection_ids() {
            if self.cluster.begin_turn(id, io, &self.queue.pool) {
                while let Some(update) = self.cluster.receive(id, io) {
                    self.handle(id, update, io.now);
                }
            }
        }
    }

    fn handle(&mut self, connection: ConnectionId, update: Update, now: Instant) {
        let Some(Owner::Producer(call)) = update.owner() else { return self.observe(update) };
        let is_lost = matches!(update, Update::Lost(_));
        match (call, update) {
            (ProducerCall::Produce, Update::Part(request, Part::Partition)) => {
                self.acknowledge(connection, request, now);
            }
            (ProducerCall::Produce, Update::Done(request) | Update::Lost(request)) => {
                self.end_request(connection, request, is_lost, now);
            }
            (ProducerCall::ProducerId, Update::Done(_) | Update::Lost(_)) => {
                self.receive_producer_id(connection, is_lost, now);
            }
            (ProducerCall::Produce | ProducerCall::ProducerId, _) => {}
            #[cfg(feature = "transactions")]
            (ProducerCall::Transaction, _) => self.receive_for_transaction(connection, update, now),
        }
    }

    /// Hears what the cluster has learnt.
    fn observe(&mut self, update: Update) {
        match update {
            Update::Topic { topic, is_recreated } => self.update_partition_queues(topic, is_recreated),
            Update::TopicFailed(topic, ErrorKind::TableFull { .. })
                if self.make_room_for_partitions(topic) => {}
            Update::TopicFailed(..) if self.settings.has_spool => {}
            Update::TopicFailed(topic, kind) => {
                self.queue.fail_all(kind, |partition_queue, _| partition_queue.topic == topic)
            }
            Update::Metadata => {
                self.queue.is_shared = self.cluster.topics.has_several_leaders();
                self.waitlist.hurry();
                for leader in self.leaders.iter_mut() {
                    self.queue.woken.take_all(&mut self.queue.partition_queues, &mut leader.ready);
                }
            }
            _ => {}
        }
    }
}

/// Shows no records and no settings.
impl fmt::Debug for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer").field("stats", &self.cluster.stats()).finish_non_exhaustive()
    }
}
