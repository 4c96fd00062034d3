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
//! client. It has one copy of each log, and no security, administration or transactions. Its methods
//! panic when given a broker, topic or partition that does not exist.

mod api;
mod connection;
#[cfg(feature = "spool")]
mod disk;
mod group;
mod log;
mod network;
mod server;
#[cfg(feature = "spool")]
mod spooled;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::RangeInclusive;
use std::string::String;
use std::vec::Vec;

use uuid::Uuid;

pub use self::api::Api;
use self::connection::Connection;
pub use self::connection::ConnectionId;
#[cfg(feature = "spool")]
pub use self::disk::{Disk, Files};
pub use self::group::Group;
pub use self::log::{LogRecord, Partition};
pub use self::network::MemoryNetwork;
pub use self::server::Server;
#[cfg(feature = "spool")]
pub use self::spooled::SpooledProducer;
use crate::error::ErrorCode;

/// What the cluster does with one request, instead of answering as it should.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// Refuses it, with no effect.
    Refuse(ErrorCode),
    /// Carries it out, then answers with an error all the same.
    FailAfterwards(ErrorCode),
    /// Carries it out, then closes the connection without answering.
    DropReply,
    /// Carries it out, and never answers it or anything behind it.
    Hang,
    /// Answers, and asks the client to keep quiet for this many milliseconds.
    Throttle(u32),
}

/// How the cluster behaves, where real ones differ.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Creates an unknown topic with this many partitions, if the client allows it.
    pub auto_create_partitions: Option<u32>,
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
}

/// A topic's settings and partitions.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Topic {
    /// The largest batch that it takes.
    pub max_message_bytes: usize,
    /// Whether it refuses records with no key, as a compacted topic does.
    pub needs_keys: bool,
    /// The timestamps that it takes, beside -1 for none.
    pub timestamps_ms: RangeInclusive<i64>,
    /// The error that every write to it gets, as when an ACL denies that.
    pub refusal: Option<ErrorCode>,
    /// Whether clients may not even describe it.
    pub is_hidden: bool,
    /// Its partitions.
    pub partitions: Vec<Partition>,
    id: Uuid,
}

#[derive(Debug)]
struct Broker {
    is_running: bool,
    host: String,
    port: u16,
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
    /// Ids that have been given out, to members that have yet to join with them.
    promised_members: BTreeSet<String>,
    connections: BTreeMap<ConnectionId, Connection>,
    sessions: BTreeMap<(i32, i32), api::Session>,
    faults: BTreeMap<Api, VecDeque<Fault>>,
    max_versions: BTreeMap<Api, i16>,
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
        let broker =
            |id| Broker { is_running: true, host: std::format!("broker-{id}"), port: 9092, stale_view: None };
        Self {
            options: Options::default(),
            brokers: (1..=brokers).map(broker).collect(),
            topics: BTreeMap::new(),
            groups: BTreeMap::new(),
            promised_members: BTreeSet::new(),
            connections: BTreeMap::new(),
            sessions: BTreeMap::new(),
            faults: BTreeMap::new(),
            max_versions: BTreeMap::new(),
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
        (self.broker(broker).host, self.broker(broker).port) = (host.into(), port);
    }

    /// Whether a broker is running.
    pub fn is_running(&self, broker: i32) -> bool {
        self.broker_ids().contains(&broker) && self.brokers[broker as usize - 1].is_running
    }

    /// Stops a broker. Its partitions have no leader until [`Partition::elect`] or its restart.
    pub fn stop_broker(&mut self, broker: i32) {
        self.broker(broker).is_running = false;
        self.connections
            .values_mut()
            .filter(|connection| connection.broker == broker)
            .for_each(Connection::close);
        self.sessions.retain(|&(holder, _), _| holder != broker);
    }

    /// Starts a stopped broker.
    pub fn start_broker(&mut self, broker: i32) {
        self.broker(broker).is_running = true;
    }

    /// Replaces the cluster with an empty one at the same addresses, which gives out the same producer
    /// ids again. An operator who formats the disks with the old cluster id `keeps_id`.
    pub fn rebuild(&mut self, keeps_id: bool) {
        self.connections.values_mut().for_each(Connection::close);
        self.brokers.iter_mut().for_each(|broker| broker.stale_view = None);
        self.topics.clear();
        self.groups.clear();
        self.promised_members.clear();
        self.sessions.clear();
        self.next_producer_id = 0;
        self.cluster_id += u32::from(!keeps_id);
    }

    /// Makes a broker go on listing the brokers and topics as they are now, or catch up again.
    pub fn set_lagging(&mut self, broker: i32, is_lagging: bool) {
        self.broker(broker).stale_view = is_lagging.then(|| self.view());
    }

    /// Creates a topic, or adds partitions to one. Leaders go round the brokers.
    pub fn create_topic(&mut self, name: &str, partitions: u32) -> &mut Topic {
        let (id, brokers) = (self.next_id(), self.brokers.len());
        let topic = self.topics.entry(name.into()).or_insert_with(|| Topic {
            max_message_bytes: 1_048_588,
            needs_keys: false,
            refusal: None,
            is_hidden: false,
            timestamps_ms: i64::MIN..=i64::MAX,
            partitions: Vec::new(),
            id: Uuid::from_u64_pair(0x706f_6c6c, id.into()),
        });
        let added = topic.partitions.len()..partitions as usize;
        topic.partitions.extend(added.map(|index| Partition::new((index % brokers) as i32 + 1)));
        topic
    }

    /// Deletes a topic, and returns it.
    pub fn delete_topic(&mut self, name: &str) -> Option<Topic> {
        self.topics.remove(name)
    }

    /// A topic, if it exists.
    pub fn topic(&mut self, name: &str) -> Option<&mut Topic> {
        self.topics.get_mut(name)
    }

    /// A partition.
    pub fn partition(&mut self, topic: &str, partition: i32) -> &mut Partition {
        &mut self.topic(topic).expect("no such topic").partitions[partition as usize]
    }

    /// Has the next request of `api` that has no fault yet meet this one.
    pub fn inject(&mut self, api: Api, fault: Fault) {
        self.faults.entry(api).or_default().push_back(fault);
    }

    /// Forgets the faults that have not happened yet.
    pub fn clear_faults(&mut self) {
        self.faults.clear();
    }

    /// Offers no newer version of `api` than this, like an old broker. -1 withdraws it.
    pub fn limit_version(&mut self, api: Api, max_version: i16) {
        self.max_versions.insert(api, max_version);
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

    fn broker(&mut self, id: i32) -> &mut Broker {
        &mut self.brokers[id as usize - 1]
    }

    fn next_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }
}
