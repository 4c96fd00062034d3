//! The cluster as one client sees it: brokers, their connections, topics and routes.
//!
//! A client's turn is: [`Cluster::begin_turn`], [`Cluster::receive`] on each connection until it
//! is dry, then, if [`Cluster::is_due`], its own sending followed by [`Cluster::end_turn`].

mod access;
mod brokers;
#[cfg(feature = "groups")]
mod coordinator;
#[cfg(feature = "sasl")]
mod credentials;
mod links;
mod metadata;
mod metrics;
mod probe;
mod rotation;
mod topics;

pub(crate) use self::brokers::BrokerId;
use self::brokers::Brokers;
use self::metadata::Refresh;
#[cfg(feature = "std")]
pub(crate) use self::metadata::{BAD_ADDRESS, advertised_port};
pub use self::topics::check_topic_name;
pub(crate) use self::topics::{MAX_TOPIC_BYTES, Route, TopicId, Topics};
use crate::config::Config;
use crate::connection::{Connection, Incoming, Owner, Request, Shared};
use crate::error::{Error, ErrorKind};
use crate::network::Io;
use crate::plan::{Plan, Residency};
use crate::pool::Pool;
use crate::space::Lender;
use crate::status::Stats;
use crate::table::{Id, Table};
use crate::time::Instant;
use crate::wire::schema::Part;
use crate::wire::{Api, requests};

pub(crate) const CONTROL_BLOCK_BYTES: usize = 256;
/// The most that a topic adds to a request.
pub(crate) const TOPIC_FRAMING_BYTES: usize = MAX_TOPIC_BYTES + 24;

/// What a connection is for. A broker answers one request at a time on each, so a fetch that
/// waits would delay anything behind it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Control,
    Fetch,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ConnectionId(pub usize);

impl Id for ConnectionId {
    fn place(self) -> usize {
        self.0
    }
}

impl Id for BrokerId {
    fn place(self) -> usize {
        self.index()
    }
}

impl Id for TopicId {
    fn place(self) -> usize {
        self.index()
    }
}

/// What a client hears from the cluster.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Update {
    Part(Request, Part),
    Done(Request),
    Lost(Request),
    /// A refresh ended, or a broker named a new leader. Any route may have changed.
    Metadata,
    /// A topic's partition count was read, and may have changed.
    Topic {
        topic: TopicId,
        is_recreated: bool,
    },
    /// The topic is missing or forbidden, and waiting will not change that.
    TopicFailed(TopicId, ErrorKind),
    #[cfg(feature = "groups")]
    CoordinatorRefused(crate::error::ErrorCode),
}

/// The sizes of the cluster's part of a plan.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sizes {
    /// The inbox of each role's connections; 0 for a role that the client lacks.
    inbox_bytes: [usize; 2],
    control_blocks: usize,
    staging_bytes: usize,
}

impl Sizes {
    /// Adds the shares that every client has. `request_bytes` is the most that the client's own
    /// requests take in the control pool.
    pub fn plan(plan: &mut Plan, fetches: bool, request_bytes: usize, staging_bytes: usize) -> Self {
        let inbox_bytes = (plan.budget_bytes() / 4096).clamp(256, 1024);
        let inbox_bytes = [inbox_bytes, if fetches { 2 * inbox_bytes } else { 0 }];
        let roles = 1 + usize::from(fetches);
        // A driver has some state for each socket too.
        let connection_bytes = size_of::<Connection>() + size_of::<Option<TopicId>>() + 192;
        let broker_bytes = Brokers::COST_BYTES + roles * connection_bytes + inbox_bytes[0] + inbox_bytes[1];
        plan.sockets = (plan.brokers + 1) * roles;
        plan.add_table("brokers", plan.brokers + 1, broker_bytes);
        // Each connection may hold a handshake, whose client id can spill into a second block.
        let control_bytes = plan.topics * TOPIC_FRAMING_BYTES + request_bytes + plan.login_bytes;
        let header_blocks = 1 + plan.client_id_bytes / CONTROL_BLOCK_BYTES;
        let control_blocks =
            control_bytes.div_ceil(CONTROL_BLOCK_BYTES) + (plan.sockets.min(32) + 4) * header_blocks;
        plan.add_buffer(
            "control reserve",
            None,
            control_blocks.saturating_mul(Pool::cost_per_block(CONTROL_BLOCK_BYTES)),
        );
        plan.add_buffer("staging", None, staging_bytes);
        Self { inbox_bytes, control_blocks, staging_bytes }
    }
}

impl Update {
    /// Who sent the request that this is about, unless it is the cluster's own news.
    pub fn owner(self) -> Option<Owner> {
        match self {
            Self::Part(request, _) | Self::Done(request) | Self::Lost(request) => Some(request.call.owner),
            _ => None,
        }
    }
}

pub(crate) struct Cluster {
    shared: Shared,
    pub topics: Topics,
    /// Each broker's connections, one for each role.
    connections: Table<ConnectionId, Connection>,
    brokers: Brokers,
    roles: usize,
    inbox_bytes: [usize; 2],
    /// For each connection, the topic whose partitions its reply is listing.
    reply_topics: Table<ConnectionId, Option<TopicId>>,
    refresh: Refresh,
    rotation: rotation::Rotation,
    probe: probe::Probe,
    /// A checksum of the cluster's id, once a broker has given one.
    id: Option<u32>,
    /// The id of the broker that takes administrative requests.
    pub controller: Option<i32>,
    #[cfg(feature = "groups")]
    search: coordinator::Search,
    /// When, and at which broker, the search for any connection goes on.
    attempted_at: Instant,
    next_candidate: usize,
    /// The latest failure, unless a connection has become ready since.
    last_failure: Option<Error>,
}

impl Cluster {
    pub fn new(
        config: &Config,
        plan: &Plan,
        sizes: Sizes,
        is_producer: bool,
        seed: u64,
        lender: &mut Lender,
    ) -> Result<Self, Error> {
        let (settings, mut brokers) = (&config.settings, Brokers::new(plan));
        brokers.add_seeds(&settings.brokers(), settings.security_protocol())?;
        let roles = plan.sockets / (plan.brokers + 1);
        let control = Pool::new(sizes.control_blocks, CONTROL_BLOCK_BYTES, plan.residency, lender);
        let mut cluster = Self {
            shared: Shared::new(
                config,
                plan,
                control,
                lender.take(sizes.staging_bytes, plan.residency),
                seed,
            )?,
            topics: Topics::new(plan),
            connections: plan.residency.table(plan.sockets).into(),
            inbox_bytes: sizes.inbox_bytes,
            brokers,
            roles,
            reply_topics: alloc::vec![None; plan.sockets].into(),
            refresh: Refresh::new(settings, is_producer),
            rotation: Default::default(),
            probe: Default::default(),
            id: None,
            controller: None,
            #[cfg(feature = "groups")]
            search: Default::default(),
            attempted_at: Instant::PAST,
            next_candidate: 0,
            last_failure: None,
        };
        if is_producer {
            cluster.shared.meter.bytes_per_s = settings.max_send_bytes_per_s();
        }
        // Inboxes are too small for the allocator to leave untouched, so a lazy budget makes them later.
        cluster.add_connections(if plan.residency == Residency::Lazy { 0 } else { plan.sockets });
        Ok(cluster)
    }

    /// Makes sure that there are `count`, and that every known broker has its own.
    fn add_connections(&mut self, count: usize) {
        for socket in self.connections.len()..count.max(self.brokers.len() * self.roles) {
            self.connections.push(Connection::new(socket, self.inbox_bytes[socket % self.roles]));
        }
    }

    pub fn add_brokers(&mut self, list: &str) -> Result<usize, Error> {
        self.shared.wake_by(Instant::PAST);
        self.brokers.add_seeds(list, self.shared.protocol)
    }

    /// Finds a topic, or adds it and asks about it.
    pub fn topic(&mut self, name: &str) -> Result<TopicId, Error> {
        let id = match self.topics.find(name) {
            Some(id) if !self.topics[id].is_retired => return Ok(id),
            Some(id) => id,
            None => self.topics.add(name)?,
        };
        self.want_topic_now(id);
        Ok(id)
    }

    /// Lets another topic take the place of one that has nothing queued.
    pub fn retire(&mut self, topic: TopicId) {
        log::debug!("topic {} is released", self.topics[topic].name);
        self.forget_partitions(topic);
        self.topics.retire(topic);
    }

    /// Lets other topics take the places of its partitions.
    pub fn forget_partitions(&mut self, topic: TopicId) {
        self.topics.forget_partitions(topic);
        self.reply_topics.iter_mut().for_each(|listed| _ = listed.take_if(|listed| *listed == topic));
    }

    pub fn stats(&self) -> Stats {
        Stats {
            links_up: self.links_up(),
            is_offline: self.brokers.are_all_down(),
            ..self.shared.status.stats
        }
    }

    pub fn leader(&self, topic: TopicId, partition: i32) -> Option<i32> {
        self.brokers[self.topics.route(topic, partition).leader?].node_id
    }

    #[cfg(feature = "std")]
    pub fn address_of(&self, id: ConnectionId) -> Option<&crate::address::Address> {
        self.brokers[self.broker_of(id)].address.as_ref()
    }

    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        let deadline = if self.shared.unread > 0 { Instant::PAST } else { self.shared.deadline };
        Some(deadline).filter(|&deadline| deadline != Instant::NEVER)
    }

    pub fn broker_ids(&self) -> impl Iterator<Item = BrokerId> + Clone + use<> {
        self.brokers.ids()
    }

    pub fn find_broker(&self, node_id: i32) -> Option<BrokerId> {
        self.brokers.find(node_id)
    }

    pub fn connection_ids(&self) -> impl Iterator<Item = ConnectionId> + use<> {
        (0..self.brokers.len() * self.roles).map(ConnectionId)
    }

    pub fn id_of(&self, broker: BrokerId, role: Role) -> ConnectionId {
        ConnectionId(broker.index() * self.roles + role as usize)
    }

    pub fn broker_of(&self, id: ConnectionId) -> BrokerId {
        BrokerId((id.0 / self.roles) as u16)
    }

    fn connections_of(&self, broker: BrokerId) -> impl Iterator<Item = ConnectionId> + use<> {
        (broker.index() * self.roles..).take(self.roles).map(ConnectionId)
    }

    /// The topic whose partitions the reply on `id` is listing, if it is one of ours.
    pub fn reply_topic(&self, id: ConnectionId) -> Option<TopicId> {
        self.reply_topics[id]
    }

    /// Goes on writing `id`'s request, whose batches lie in `records`. False if it is closed, and
    /// so has nothing to receive.
    #[inline]
    pub fn begin_turn(&mut self, id: ConnectionId, io: &mut Io<'_>, records: &Pool) -> bool {
        let connection = &mut self.connections[id];
        if connection.is_closed() {
            return false;
        }
        connection.begin_turn(&mut self.shared);
        if connection.flush(&mut self.shared, io, records) {
            self.shared.wake_by(Instant::PAST);
        }
        true
    }

    /// The next thing that the client must act on, or `None` once `id` has nothing more.
    pub fn receive(&mut self, id: ConnectionId, io: &mut Io<'_>) -> Option<Update> {
        loop {
            let Some(incoming) = self.connections[id].receive(&mut self.shared, io) else {
                return core::mem::take(&mut self.refresh.has_hints).then_some(Update::Metadata);
            };
            if !matches!(incoming, Incoming::Part(..)) {
                self.shared.wake_by(Instant::PAST);
            }
            let (request, update) = match incoming {
                Incoming::Ready => {
                    self.note_ready(id, io);
                    continue;
                }
                Incoming::Failed => {
                    self.note_failure(id);
                    continue;
                }
                Incoming::Part(_, Part::LeaderHint) => {
                    self.apply_leader_hint(id);
                    continue;
                }
                Incoming::Part(request, part) => (request, Update::Part(request, part)),
                Incoming::Done(request) => (request, Update::Done(request)),
                Incoming::Lost(request) => (request, Update::Lost(request)),
            };
            if let Update::Part(_, Part::Topic) = update {
                self.reply_topics[id] = self.identify_topic(id, request);
            }
            let update = match request.call.owner {
                Owner::Handshake => None,
                Owner::Refresh => self.apply_metadata(id, io, incoming),
                #[cfg(feature = "groups")]
                Owner::CoordinatorSearch => self.apply_coordinator(id, io, incoming),
                Owner::Producer(_) | Owner::Consumer(_) => self.pass_on(id, update),
                #[cfg(feature = "std")]
                Owner::Admin => self.pass_on(id, update),
            };
            if update.is_some() {
                return update;
            }
        }
    }

    fn pass_on(&mut self, id: ConnectionId, update: Update) -> Option<Update> {
        if let Update::Done(_) = update {
            let broker = self.broker_of(id);
            self.brokers[broker].has_answered = true;
        }
        Some(update)
    }

    fn identify_topic(&self, id: ConnectionId, request: Request) -> Option<TopicId> {
        #[cfg(feature = "groups")]
        if matches!(
            request.call.api,
            Api::ConsumerGroupHeartbeat | Api::ShareGroupHeartbeat | Api::ShareFetch | Api::ShareAcknowledge
        ) {
            return self.topics.find_by_id(&self.fields(id).uuid);
        }
        let by_id = matches!(request.call.api, Api::Produce | Api::Fetch);
        match by_id && request.call.version >= requests::TOPIC_IDS_SINCE {
            true => self.topics.find_by_id(&self.fields(id).uuid),
            false => self.topics.find(self.fields(id).text()).filter(|&topic| !self.topics[topic].is_retired),
        }
    }

    /// The version of Produce or Fetch to use on `id`. Topic ids need every known topic to have one.
    pub fn data_version(&self, id: ConnectionId, api: Api) -> Result<u8, ErrorKind> {
        let version = self.connections[id].version(api)?;
        let lacks_id = |topic: TopicId| self.topics[topic].count > 0 && self.topics[topic].id == [0; 16];
        Ok(if self.topics.ids().any(lacks_id) { version.min(requests::TOPIC_IDS_SINCE - 1) } else { version })
    }

    /// Whether something has happened or a timer has fired. If so, all timers are cleared: whoever
    /// still needs one sets it again during this turn. An idle turn so costs next to nothing.
    pub fn is_due(&mut self, io: &mut Io<'_>) -> bool {
        if io.now < self.shared.deadline {
            return false;
        }
        self.shared.deadline = Instant::NEVER;
        self.ask_for_metadata(io);
        true
    }

    pub fn end_turn(&mut self, io: &mut Io<'_>) {
        #[cfg(feature = "sasl")]
        self.watch_login(io);
        self.rotate(io);
        self.ask_for_metadata(io);
        for id in self.connection_ids() {
            self.shared.wake_by(self.connections[id].deadline(&self.shared));
        }
    }
}
