//! A simulated Kafka cluster, for tests and for trying pollka with nothing but cargo.
//!
//! [`Cluster`] lives in memory under a clock that the caller moves, and [`MemoryNetwork`] joins a core
//! client to it. [`Server`] puts one on loopback ports, where any Kafka client can use it.
//!
//! ```
//! use pollka::mock::{Api, Cluster, Fault, Server};
//! use pollka::{Config, ErrorCode, Producer, Record};
//!
//! let server = Server::start(Cluster::new(3))?;
//! server.with(|cluster| {
//!     cluster.create_topic("readings", 1);
//!     cluster.inject(Api::Produce, Fault::FailAfterwards(ErrorCode::REQUEST_TIMED_OUT));
//! });
//!
//! let mut producer = Producer::new(Config::new(&server.bootstrap()))?;
//! let readings = producer.topic("readings")?;
//! producer.produce(Record::to(readings).value("41.5"))?;
//! producer.close(10_000, |report| assert_eq!(report.outcome.failure(), None))?;
//!
//! // The retry was recognised.
//! assert_eq!(server.with(|cluster| cluster.partition("readings", 0).records().len()), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! It reads and writes the protocol with the `kafka-protocol` crate, and shares no code with the
//! client. It has replicas, racks, consumer groups, share groups, transactions and administration, and
//! no TLS or logins. ACLs and SCRAM users are stored, and not enforced. Its methods panic when given a
//! broker, topic or partition that does not exist.

mod acl;
mod api;
mod config;
mod connection;
#[cfg(feature = "spool")]
mod disk;
mod faults;
mod group;
mod log;
mod network;
mod record;
mod replicas;
mod server;
mod share;
#[cfg(feature = "spool")]
mod spooled;
mod topic;
mod transaction;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::RangeInclusive;
use std::string::String;
use std::vec::Vec;

pub use self::api::Api;
use self::connection::Connection;
pub use self::connection::ConnectionId;
#[cfg(feature = "spool")]
pub use self::disk::{Disk, Files};
pub use self::faults::{Fault, Injection, SeenRequest};
pub use self::group::Group;
pub use self::log::Partition;
pub use self::network::MemoryNetwork;
pub use self::record::LogRecord;
pub use self::replicas::{Lag, Preference};
pub use self::server::Server;
pub use self::share::ShareGroup;
pub use self::share::partition::{ShareRecord, ShareState};
use self::share::session::{SessionKey, ShareSession};
#[cfg(feature = "spool")]
pub use self::spooled::SpooledProducer;
pub use self::topic::Topic;
pub use self::transaction::Transaction;

/// How the cluster behaves, where real ones differ.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Creates an unknown topic with this many partitions, if the client allows it.
    pub auto_create_partitions: Option<u32>,
    /// How many brokers hold each partition of a new topic, as far as there are so many. The default is one.
    pub replicas: Option<u16>,
    /// Refuses a producer that it has no state for unless its sequence is 0, as Kafka did before 2.5.
    pub refuses_unknown_producers: bool,
    /// Grants no fetch sessions, like a broker whose cache is full.
    pub refuses_sessions: bool,
    /// Lists aborted transactions latest first. The protocol promises no order.
    pub reverses_aborted: bool,
    /// Cuts even the first batch of a fetch at the limit, as some compatible services do.
    pub cuts_first_batch: bool,
    /// Throttles a fetch that finds more than this and sends it nothing, as Kafka before 2.5 does with one
    /// that is larger than a quota's whole window (KAFKA-9677).
    pub fetch_quota_bytes: Option<usize>,
    /// Adds a tagged field that no client knows to replies that can carry one.
    pub adds_unknown_tags: bool,
    /// Closes the connection on a larger request than this, as Azure Event Hubs does.
    pub max_request_bytes: Option<usize>,
    /// Has version 1 of transactions, as Kafka 3 does, and not version 2 (KIP-890).
    pub has_old_transactions: bool,
    /// How long after a transaction ends its markers are written. The default is 2 ms.
    pub marker_delay_ms: Option<u32>,
    /// How long an empty classic group waits for more members, as `group.initial.rebalance.delay.ms` says.
    pub initial_rebalance_delay_ms: u32,
    /// The heartbeat interval of the consumer protocol. The default is 5 s.
    pub consumer_heartbeat_ms: Option<u32>,
    /// Its session timeout. The default is 45 s.
    pub consumer_session_ms: Option<u32>,
}

#[derive(Debug)]
struct Broker {
    is_running: bool,
    is_reachable: bool,
    /// How long each of its replies takes.
    latency_ms: u32,
    host: String,
    port: u16,
    rack: Option<String>,
    /// What it says of the cluster while it lags.
    stale_view: Option<api::View>,
}

/// Brokers numbered from 1, their topics, and their clients' connections.
#[derive(Debug)]
pub struct Cluster {
    /// How it behaves.
    pub options: Options,
    brokers: Vec<Broker>,
    topics: BTreeMap<String, Topic>,
    groups: BTreeMap<String, Group>,
    transactions: BTreeMap<String, Transaction>,
    acls: BTreeSet<acl::Acl>,
    /// Each user's iterations, by mechanism. No login needs the password.
    scram_users: BTreeMap<String, BTreeMap<i8, i32>>,
    /// Ids that have been given out, to members that have yet to join with them.
    promised_members: BTreeSet<String>,
    connections: BTreeMap<ConnectionId, Connection>,
    sessions: BTreeMap<(i32, i32), api::Session>,
    share_sessions: BTreeMap<SessionKey, ShareSession>,
    late_requests: Vec<api::LateRequest>,
    faults: BTreeMap<Api, VecDeque<Injection>>,
    min_versions: BTreeMap<Api, i16>,
    max_versions: BTreeMap<Api, i16>,
    seen_requests: Option<Vec<SeenRequest>>,
    requests: BTreeMap<Api, u64>,
    protocol_errors: Vec<String>,
    cluster_id: u32,
    next_producer_id: i64,
    next_producer_epoch: i16,
    /// The last id given to anything else.
    last_id: u32,
    now_ms: u64,
}

impl Cluster {
    /// A running cluster with no topics. Broker `n` advertises `broker-n:9092`.
    pub fn new(brokers: u32) -> Self {
        let broker = |id| Broker {
            is_running: true,
            is_reachable: true,
            latency_ms: 0,
            host: std::format!("broker-{id}"),
            port: 9092,
            rack: None,
            stale_view: None,
        };
        Self {
            options: Options::default(),
            brokers: (1..=brokers).map(broker).collect(),
            topics: BTreeMap::new(),
            groups: BTreeMap::new(),
            transactions: BTreeMap::new(),
            acls: BTreeSet::new(),
            scram_users: BTreeMap::new(),
            promised_members: BTreeSet::new(),
            connections: BTreeMap::new(),
            sessions: BTreeMap::new(),
            share_sessions: BTreeMap::new(),
            late_requests: Vec::new(),
            faults: BTreeMap::new(),
            min_versions: BTreeMap::new(),
            max_versions: BTreeMap::new(),
            seen_requests: None,
            requests: BTreeMap::new(),
            protocol_errors: Vec::new(),
            cluster_id: 0,
            next_producer_id: 0,
            next_producer_epoch: 0,
            last_id: 0,
            now_ms: 0,
        }
    }

    /// The ids of the brokers, running or not.
    pub fn broker_ids(&self) -> RangeInclusive<i32> {
        1..=self.brokers.len() as i32
    }

    /// The host and port that a broker advertises.
    pub fn address(&self, broker: i32) -> (&str, u16) {
        let broker = &self.brokers[broker as usize - 1];
        (&broker.host, broker.port)
    }

    /// Changes what a broker advertises.
    pub fn advertise(&mut self, broker: i32, host: &str, port: u16) {
        let broker = self.broker(broker);
        broker.host = host.into();
        broker.port = port;
    }

    /// A broker's rack, if it has one.
    pub fn rack(&self, broker: i32) -> Option<&str> {
        self.brokers[broker as usize - 1].rack.as_deref()
    }

    /// Puts a broker in a rack. Leaders elsewhere then send that rack's consumers to it, for each partition
    /// of which it is an in-sync replica (KIP-392).
    pub fn set_rack(&mut self, broker: i32, rack: &str) {
        self.broker(broker).rack = Some(rack.into());
    }

    /// Whether a broker is running.
    pub fn is_running(&self, broker: i32) -> bool {
        self.broker_ids().contains(&broker) && self.brokers[broker as usize - 1].is_running
    }

    /// Stops a broker. Each partition that it leads goes to an in-sync replica, or else has no leader until
    /// [`Partition::elect`] or a replica's restart.
    pub fn stop_broker(&mut self, broker: i32) {
        self.broker(broker).is_running = false;
        self.close_connections(broker);
        self.sessions.retain(|&(holder, _), _| holder != broker);
        self.fail_over();
    }

    /// Starts a stopped broker, which is in sync again at once.
    pub fn start_broker(&mut self, broker: i32) {
        self.broker(broker).is_running = true;
        self.fail_over();
    }

    /// Replaces the cluster with an empty one at the same addresses, which gives out the same producer
    /// ids again. An operator who formats the disks with the old cluster id `keeps_id`.
    pub fn rebuild(&mut self, keeps_id: bool) {
        self.connections.values_mut().for_each(Connection::close);
        self.brokers.iter_mut().for_each(|broker| broker.stale_view = None);
        self.topics.clear();
        self.groups.clear();
        self.transactions.clear();
        self.acls.clear();
        self.scram_users.clear();
        self.promised_members.clear();
        self.sessions.clear();
        self.share_sessions.clear();
        self.late_requests.clear();
        self.next_producer_id = 0;
        self.cluster_id += u32::from(!keeps_id);
    }

    /// Makes a broker go on listing the brokers and topics as they are now, or catch up again.
    pub fn set_lagging(&mut self, broker: i32, is_lagging: bool) {
        self.broker(broker).stale_view = is_lagging.then(|| self.view());
    }

    /// Offers no newer version of `api` than this, like an old broker. -1 withdraws it.
    pub fn limit_version(&mut self, api: Api, max_version: i16) {
        self.max_versions.insert(api, max_version);
    }

    /// Offers no older version of `api` than this.
    pub fn require_version(&mut self, api: Api, min_version: i16) {
        self.min_versions.insert(api, min_version);
    }

    /// Changes the number in the cluster's id, which is 0 at first.
    pub fn set_id(&mut self, number: u32) {
        self.cluster_id = number;
    }

    /// Starts new producer ids at this epoch, which brings a client close to running out of them.
    pub fn set_producer_epoch(&mut self, epoch: i16) {
        self.next_producer_epoch = epoch;
    }

    /// Forgets every fetch session.
    pub fn evict_sessions(&mut self) {
        self.sessions.clear();
    }

    /// How many requests of `api` have come.
    pub fn requests(&self, api: Api) -> u64 {
        self.requests.get(&api).copied().unwrap_or(0)
    }

    /// What clients have sent that no correct client would.
    pub fn protocol_errors(&self) -> &[String] {
        &self.protocol_errors
    }

    fn running(&self) -> Vec<i32> {
        self.broker_ids().filter(|&broker| self.is_running(broker)).collect()
    }

    fn id(&self) -> String {
        std::format!("pollka-mock-{}", self.cluster_id)
    }

    fn broker(&mut self, id: i32) -> &mut Broker {
        &mut self.brokers[id as usize - 1]
    }

    fn next_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }
}
