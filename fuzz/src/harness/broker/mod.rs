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

pub use self::fetch::{Records, Session};
pub use self::reply::{Edit, Reply};
use self::request::{Request, TopicName, Topics};

pub const TOPICS: [&str; 2] = ["readings", "alarms"];
pub const FETCH: i16 = 1;
pub const LIST_OFFSETS: i16 = 2;
pub const METADATA: i16 = 3;
const API_VERSIONS: i16 = 18;

pub struct Api {
    pub key: i16,
    pub oldest: i16,
    pub newest: i16,
    flexible_since: i16,
    /// Writes the body, or returns `None` if the request gets no reply.
    answer: fn(&mut Broker, &mut Request<'_>, &mut Session, &mut Reply<'_>) -> Option<()>,
}

pub const APIS: [Api; 7] = [
    Api { key: 0, oldest: 3, newest: 13, flexible_since: 9, answer: produce::produce },
    Api { key: FETCH, oldest: 4, newest: 18, flexible_since: 12, answer: fetch::fetch },
    Api { key: LIST_OFFSETS, oldest: 1, newest: 11, flexible_since: 6, answer: offsets::list_offsets },
    Api { key: METADATA, oldest: 1, newest: 13, flexible_since: 9, answer: cluster::metadata },
    Api { key: API_VERSIONS, oldest: 0, newest: 3, flexible_since: 3, answer: cluster::api_versions },
    Api { key: 22, oldest: 0, newest: 5, flexible_since: 2, answer: produce::init_producer_id },
    Api { key: 23, oldest: 2, newest: 4, flexible_since: 4, answer: offsets::offset_for_leader_epoch },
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
    /// The whole frame that answers `request`. It is empty if there is none.
    pub fn answer(&mut self, request: &[u8], session: &mut Session, edits: &[Edit]) -> Vec<u8> {
        let mut request = Request::new(request);
        let index = APIS.iter().position(|api| api.key == request.key).unwrap();
        let is_refused = request.key == API_VERSIONS && request.version > self.versions[index];
        let mut reply = Reply::new(request.is_flexible && !is_refused, edits);
        if request.key != API_VERSIONS {
            reply.tags();
        }
        if is_refused {
            cluster::refuse_version(&mut reply);
        } else if (APIS[index].answer)(self, &mut request, session, &mut reply).is_none() {
            return Vec::new();
        }
        reply.tags();
        let len = 4 + reply.bytes.len() as u32;
        [&len.to_be_bytes(), &request.correlation.to_be_bytes(), &reply.bytes[..]].concat()
    }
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
