//! All that calls need of the cluster's connections, for one turn.

use super::DEFAULT_BUDGET_BYTES;
use super::question::{Body, Ending, Reply, too_large};
use crate::cluster::{Cluster, ConnectionId, Role, Update};
use crate::config::Config;
use crate::connection::{Call, Owner};
use crate::error::{Error, ErrorKind};
use crate::network::Io;
use crate::plan::Plan;
use crate::pool::Pool;
use crate::time::{Backoff, Instant, Random};
use crate::wire::Api;
use crate::wire::schema::Part;

/// How long a broker may hold a change. The call's own timeout bounds it too.
const HOLD_MS: u32 = 60_000;

pub(super) struct Limits {
    answer_bytes: usize,
    topic_wait_ms: u32,
    backoff: Backoff,
    seed: u64,
}

impl Limits {
    pub fn new(config: &Config, plan: &Plan, seed: u64) -> Self {
        Self {
            answer_bytes: plan.left_bytes(),
            topic_wait_ms: config.settings.topic_wait_ms.unwrap_or(2_000),
            backoff: config.settings.retry_backoff(),
            seed,
        }
    }
}

/// Where a request goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Destination {
    Any,
    Controller,
    Broker(i32),
}

/// Tells a request from every other that is in flight.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct RequestKey {
    connection: ConnectionId,
    correlation: i32,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Arrival {
    Part(Part),
    Done { version: u8 },
    Lost,
}

/// Whether a connection can be read further in this turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    More,
    Dry,
}

pub(super) struct Links<'a, 'n> {
    cluster: &'a mut Cluster,
    io: &'a mut Io<'n>,
    limits: &'a Limits,
}

impl<'a, 'n> Links<'a, 'n> {
    pub fn new(cluster: &'a mut Cluster, io: &'a mut Io<'n>, limits: &'a Limits) -> Self {
        Self { cluster, io, limits }
    }

    pub fn now(&self) -> Instant {
        self.io.now
    }

    pub fn max_answer_bytes(&self) -> usize {
        self.limits.answer_bytes
    }

    pub fn topic_wait_ms(&self) -> u32 {
        self.limits.topic_wait_ms
    }

    /// Whether `moment` has come. If not, there will be a turn then.
    pub fn has_reached(&mut self, moment: Instant) -> bool {
        if self.now() < moment {
            self.cluster.wake_by(moment);
        }
        self.now() >= moment
    }

    /// The jitter is the same throughout a turn, so that items that fail together are retried together.
    pub fn retry_at(&self, failures: &mut u8) -> Instant {
        let mut random = Random(self.limits.seed ^ self.now().millis_since(Instant::PAST));
        self.now() + self.limits.backoff.after_failure(failures, &mut random)
    }

    pub fn refresh_brokers(&mut self) {
        self.cluster.want_metadata();
    }

    /// Has the list of brokers come in the same round trip as a first lookup, which names one of them.
    pub fn need_brokers(&mut self) {
        if self.cluster.broker_ids().nth(1).is_none() {
            self.refresh_brokers();
        }
    }

    pub fn is_reachable(&self, node_id: i32) -> bool {
        self.cluster.find_broker(node_id).is_some_and(|broker| !self.cluster.is_down(broker))
    }

    /// A connection that can take a request now. If there is none, one is opened.
    pub fn connection(&mut self, destination: Destination) -> Option<ConnectionId> {
        let node_id = match destination {
            Destination::Any => return self.cluster.any_connection(self.io),
            Destination::Controller => self.cluster.controller.unwrap_or(-1),
            Destination::Broker(node_id) => node_id,
        };
        let Some(broker) = self.cluster.find_broker(node_id) else {
            self.refresh_brokers();
            self.cluster.want_broker(node_id);
            return None;
        };
        self.cluster.connection_to(broker, Role::Control, self.io)
    }

    pub fn version(&self, id: ConnectionId, api: Api) -> Result<u8, Error> {
        Ok(self.cluster.version(id, api)?)
    }

    /// `None` if there is no room for the request.
    pub fn send(
        &mut self,
        id: ConnectionId,
        api: Api,
        version: u8,
        is_held: bool,
        body: Body<'_>,
    ) -> Option<RequestKey> {
        let call =
            Call { owner: Owner::Admin, api, version, wait_ms: Some(if is_held { HOLD_MS } else { 0 }) };
        let correlation = self.cluster.request(id, call, self.io, |w, _| body(w))?;
        Some(RequestKey { connection: id, correlation })
    }

    /// After one item found no room: fails unless other requests are what is in its way.
    pub fn check_room(&self) -> Result<(), Error> {
        let pool = self.cluster.control_pool();
        if pool.free_blocks() > pool.blocks() / 2 {
            return Err(too_large(DEFAULT_BUDGET_BYTES.max(self.max_answer_bytes())));
        }
        Ok(())
    }

    /// Reads every connection.
    pub fn receive(&mut self, mut take: impl FnMut(&mut Self, RequestKey, Arrival) -> Flow) {
        for connection in self.cluster.connection_ids() {
            self.cluster.begin_turn(connection, self.io, &Pool::default());
            while let Some(update) = self.cluster.receive(connection, self.io) {
                let (request, arrival) = match update {
                    Update::Part(request, part) => (request, Arrival::Part(part)),
                    Update::Done(request) => (request, Arrival::Done { version: request.call.version }),
                    Update::Lost(request) => (request, Arrival::Lost),
                    _ => continue,
                };
                if take(self, RequestKey { connection, correlation: request.correlation }, arrival)
                    == Flow::Dry
                {
                    break;
                }
            }
        }
    }

    /// Passes over a reply whose call has ended.
    pub fn ignore(&mut self, key: RequestKey, arrival: Arrival) -> Flow {
        if let Arrival::Part(Part::Bytes) = arrival {
            self.cluster.skip_raw(key.connection);
        }
        Flow::More
    }

    /// Shows a part to `reply`, and returns what that added. It shows no more once that passes `room_bytes`.
    pub fn read(
        &mut self,
        key: RequestKey,
        part: Part,
        reply: &mut dyn Reply,
        room_bytes: usize,
    ) -> (usize, Flow) {
        if part != Part::Bytes {
            return (reply.read(part, self.cluster.fields(key.connection)), Flow::More);
        }
        let mut added_bytes = 0;
        let is_whole = self.cluster.pass_raw(key.connection, self.io, |bytes, _| {
            if added_bytes <= room_bytes {
                added_bytes += reply.read_bytes(bytes);
            }
        });
        (added_bytes, if is_whole { Flow::More } else { Flow::Dry })
    }

    pub fn finish(&self, key: RequestKey, version: u8, reply: &mut dyn Reply) -> Result<(), Error> {
        reply.finish(&Ending {
            fields: self.cluster.fields(key.connection),
            version,
            source: self.cluster.address_of(key.connection),
            max_bytes: self.max_answer_bytes(),
        })
    }

    /// Has a turn follow, for an item that ended with no reply to cause one.
    pub fn wake(&mut self) {
        self.cluster.wake();
    }

    /// What stands between the client and a broker, or else the cluster. `refusal` is the last answer.
    pub fn obstacle(&self, node_id: Option<i32>, refusal: Option<Error>) -> Error {
        let general = self.cluster.obstacle();
        let Some(broker) = node_id.and_then(|node_id| self.cluster.find_broker(node_id)) else {
            let is_unlisted = node_id.is_some() && self.cluster.controller.is_some();
            return match (refusal, node_id) {
                (Some(refusal), _) => refusal,
                (None, Some(node_id)) if is_unlisted && general.kind() == ErrorKind::NoAnswer => {
                    Error::from(ErrorKind::NoAnswer)
                        .with_detail(format_args!("the cluster lists no broker {node_id}"))
                }
                (None, _) => general,
            };
        };
        let silence = || self.cluster.at_broker(ErrorKind::NoAnswer.into(), broker);
        self.cluster.obstacle_to_broker(broker).or(refusal).unwrap_or_else(silence)
    }
}
