//! A scripted broker: just enough of one to give a valid reply to each request, in every version.
//!
//! It keeps no log and speaks for every node. The simulated cluster is more faithful, but is too slow
//! to fuzz through and cannot lie.

mod cluster;
mod fetch;
mod offsets;
mod produce;
mod reply;
mod request;

pub use self::cluster::api_versions;
pub use self::fetch::{Records, Session};
pub use self::reply::{Edit, Reply};
use self::request::{Request, TopicName, Topics};

pub const TOPICS: [&str; 2] = ["readings", "alarms"];
const PRODUCE: i16 = 0;
pub const FETCH: i16 = 1;
pub const LIST_OFFSETS: i16 = 2;
pub const METADATA: i16 = 3;
pub const API_VERSIONS: i16 = 18;
const INIT_PRODUCER_ID: i16 = 22;
const OFFSET_FOR_LEADER_EPOCH: i16 = 23;

pub struct Api {
    pub key: i16,
    pub oldest: i16,
    pub newest: i16,
    flexible_since: i16,
}

pub const APIS: [Api; 7] = [
    Api { key: PRODUCE, oldest: 3, newest: 13, flexible_since: 9 },
    Api { key: FETCH, oldest: 4, newest: 18, flexible_since: 12 },
    Api { key: LIST_OFFSETS, oldest: 1, newest: 11, flexible_since: 6 },
    Api { key: METADATA, oldest: 1, newest: 13, flexible_since: 9 },
    Api { key: API_VERSIONS, oldest: 0, newest: 3, flexible_since: 3 },
    Api { key: INIT_PRODUCER_ID, oldest: 0, newest: 5, flexible_since: 2 },
    Api { key: OFFSET_FOR_LEADER_EPOCH, oldest: 2, newest: 4, flexible_since: 4 },
];

pub struct Broker {
    /// The newest version that it offers of each of [`APIS`].
    pub versions: [i16; APIS.len()],
    pub nodes: i32,
    pub host: String,
    /// The port of node 0. The others follow it.
    pub port: i32,
    pub partitions: i32,
    /// Raising it moves every leader.
    pub leader_epoch: i32,
    /// Raising it gives every topic a new id.
    pub generation: i64,
    pub end_offset: i64,
    /// The error for every partition that is written, fetched or looked up.
    pub error: i16,
    /// How many records of a refused batch are blamed, or how many transactions are listed as aborted.
    pub listed: u8,
    pub records: Records,
}

impl Default for Broker {
    fn default() -> Self {
        Self {
            versions: APIS.map(|api| api.newest),
            nodes: 2,
            host: "127.0.0.1".into(),
            port: 9092,
            partitions: 3,
            leader_epoch: 1,
            generation: 0,
            end_offset: 12,
            error: 0,
            listed: 0,
            records: Records::Generated { attributes: 0, form: 0 },
        }
    }
}

impl Broker {
    /// The whole frame that answers the request in `bytes`. It is empty if there is none.
    pub fn answer(&mut self, bytes: &[u8], session: &mut Session, edits: &[Edit]) -> Vec<u8> {
        let mut request = Request::new(bytes);
        let index = APIS.iter().position(|api| api.key == request.key).unwrap();
        let is_refused = request.key == API_VERSIONS && request.version > self.versions[index];
        let mut reply = Reply::new(request.is_flexible && !is_refused, edits);
        if request.key != API_VERSIONS {
            reply.tags();
        }
        let mut is_answered = true;
        match request.key {
            API_VERSIONS if is_refused => cluster::refuse_version(&mut reply),
            API_VERSIONS => cluster::api_versions(self.offers(), request.version, &mut reply),
            METADATA => cluster::metadata(self, request.version, &mut reply),
            FETCH => fetch::fetch(self, &mut request, session, &mut reply),
            LIST_OFFSETS => offsets::list_offsets(self, &mut request, &mut reply),
            OFFSET_FOR_LEADER_EPOCH => offsets::offset_for_leader_epoch(self, &mut request, &mut reply),
            INIT_PRODUCER_ID => produce::init_producer_id(&mut reply),
            PRODUCE => is_answered = produce::produce(self, &mut request, &mut reply),
            key => unreachable!("API {key} was not offered"),
        }
        reply.tags();
        if is_answered { frame(bytes, &reply.bytes) } else { Vec::new() }
    }

    /// Each API's key, and the newest version of it.
    pub fn offers(&self) -> impl Iterator<Item = (i16, i16)> {
        APIS.iter().map(|api| api.key).zip(self.versions)
    }
}

/// Puts `body` behind its length and the correlation id of `request`.
pub fn frame(request: &[u8], body: &[u8]) -> Vec<u8> {
    [&(4 + body.len() as u32).to_be_bytes(), &request[4..8], body].concat()
}

/// Answers for the topics and partitions that were asked about.
fn each_partition<T>(
    reply: &mut Reply<'_>,
    topics: &Topics<T>,
    mut write: impl FnMut(&mut Reply<'_>, i32, &T),
) {
    reply.structs(topics, |reply, (name, partitions)| {
        match name {
            TopicName::Text(name) => reply.string(name),
            TopicName::Id(id) => reply.uuid(*id),
        }
        reply.structs(partitions, |reply, (partition, asked)| write(reply, *partition, asked));
    });
}
