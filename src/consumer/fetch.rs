//! Deciding what to ask of each broker, and keeping its fetch session (KIP-227).

use bytes::BytesMut;

use super::Reader;
use super::assignment::{Assigned, Key, Phase};
use super::fetch_size::FetchSize;
use crate::cluster::{BrokerId, ConnectionId, Role};
use crate::connection::{Call, ConsumerCall, Owner};
use crate::error::{ErrorCode, ErrorKind};
use crate::network::Io;
use crate::status::Event;
use crate::time::Instant;
use crate::wire::Api;
use crate::wire::fields;
use crate::wire::requests::{self, Fetch, Query};

/// A fetch that may be held longer than this is abandoned when a partition must join it.
const PROMPT_MS: u32 = 100;
/// The same for a partition that comes back from a failure. While one is away, waits are this short.
const RETRY_WAIT_MS: u32 = 500;
/// Within the default `socket.timeout.ms`, and long beside the round trip that each fetch costs.
const REPLY_AIM_MS: u32 = 12_000;

/// A partition's place in a broker's fetch session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Membership {
    None,
    /// The broker was last told to send from this offset.
    Current(BrokerId, i64),
    /// The broker still sends it, and what it sends is ignored.
    Outdated(BrokerId),
}

impl Membership {
    pub fn broker(self) -> Option<BrokerId> {
        match self {
            Self::None => None,
            Self::Current(broker, _) | Self::Outdated(broker) => Some(broker),
        }
    }

    pub fn is_current(self, broker: BrokerId) -> bool {
        matches!(self, Self::Current(current, _) if current == broker)
    }

    /// Where the broker was told to send from.
    pub fn offset(self) -> i64 {
        if let Self::Current(_, offset) = self { offset } else { -1 }
    }

    pub fn invalidate(&mut self) {
        *self = self.broker().map_or(Self::None, Self::Outdated);
    }
}

/// Everything that concerns one broker.
#[derive(Debug, Default)]
pub(super) struct Fetcher {
    session_id: i32,
    /// 0 asks for a new session.
    session_epoch: i32,
    /// Whether the session has a partition that it should not, and so must start afresh.
    is_stale: bool,
    /// When the broker must answer the fetch in flight; in the past once it has begun to.
    answer_by: Option<Instant>,
    /// Whether a fetch has come back empty since the last change. Only then are waits long.
    is_idle: bool,
    rotation: usize,
    retry_at: Instant,
    failures: u8,
    pub is_asking: bool,
    /// Until when it serves the partitions that it is the preferred replica of.
    pub preferred_until: Instant,
    needs: Needs,
    pub reply: Reply,
    pub size: FetchSize,
}

/// What the last look at the partitions found for one broker.
#[derive(Debug, Default)]
struct Needs {
    question: Option<Api>,
    fetch: bool,
    /// How long a partition that is not in the fetch may be kept waiting.
    newcomer_ms: Option<u32>,
}

/// The fetch reply being read.
#[derive(Debug, Default)]
pub(super) struct Reply {
    /// The partition whose records come next, unless they are unwanted.
    pub partition: Option<Key>,
    /// The batch being received, and how much of it has arrived.
    pub batch: Option<(BytesMut, usize)>,
    /// An aborted transaction has been parsed, and waits for the table.
    pub awaits_table: bool,
    pub has_records: bool,
    is_refused: bool,
    is_throttled: bool,
}

impl Reader {
    pub(super) fn schedule(&mut self, is_subscribed: bool, io: &mut Io<'_>) {
        let aim_ms = self.reply_aim_ms(is_subscribed);
        self.cluster.broker_ids().for_each(|broker| self.fetchers[broker.index()].needs = Needs::default());
        let mut has_failures = false;
        for index in 0..self.assignment.partitions.len() {
            self.survey(index, io.now);
            has_failures |= self.assignment.partitions[index].failures > 0;
        }
        for broker in self.cluster.broker_ids() {
            let fetcher = &self.fetchers[broker.index()];
            if let Some(api) = fetcher.needs.question.filter(|_| !fetcher.is_asking) {
                self.ask_offsets(broker, api, io);
            }
            let fetcher = &self.fetchers[broker.index()];
            match (fetcher.answer_by, fetcher.needs.newcomer_ms) {
                _ if !fetcher.needs.fetch => {}
                (None, _) if io.now < fetcher.retry_at => self.cluster.wake_by(fetcher.retry_at),
                (None, _) => self.send_fetch(broker, has_failures, aim_ms, io),
                // A broker cannot be told to answer a fetch early, so its connection is closed.
                (Some(answer_by), Some(max_delay_ms)) if answer_by > io.now + max_delay_ms => {
                    let connection = self.cluster.id_of(broker, Role::Fetch);
                    self.cluster.close(connection, io);
                }
                (Some(_), _) => {}
            }
        }
    }

    /// Notes what one partition needs of its leader, or of its preferred replica.
    fn survey(&mut self, index: usize, now: Instant) {
        let assigned = &mut self.assignment.partitions[index];
        let route = self.cluster.topics.route(assigned.key.topic, assigned.key.partition);
        // A backoff was for the old leader. A refusal may itself have named the new one (KIP-951).
        if route.leader.is_some() && (0..route.epoch).contains(&assigned.checked_epoch) {
            assigned.retry_at = Instant::PAST;
            assigned.failures = 0;
            assigned.replica = None;
        }
        if assigned.replica.take_if(|replica| self.cluster.is_down(*replica)).is_some() {
            self.rack.suspend(now);
        }
        // What is queued may be from a log that the new leader does not share.
        if route.leader.is_some()
            && route.epoch != assigned.checked_epoch
            && assigned.phase == Phase::Fetching
        {
            let Key { topic, partition } = assigned.key;
            let topic = &self.cluster.topics[topic].name;
            log::debug!("topic {topic} partition {partition}: the leader epoch is {}", route.epoch);
            assigned.checked_epoch = route.epoch;
            if (0..route.epoch).contains(&assigned.position.epoch) {
                assigned.phase = Phase::Validating;
            }
            self.assignment.rewind(index);
            // A reply that waits for room for this partition's records can now skip them.
            self.cluster.wake();
        }
        let assigned = &mut self.assignment.partitions[index];
        let is_stopped = assigned.is_paused || assigned.is_halted || assigned.is_revoked;
        let fetches_from = route
            .leader
            .map(|leader| assigned.replica.unwrap_or(leader))
            .filter(|_| assigned.phase == Phase::Fetching && !is_stopped && now >= assigned.retry_at);
        if let Some(broker) = assigned.session.broker().filter(|&broker| Some(broker) != fetches_from) {
            self.fetchers[broker.index()].is_stale = true;
            assigned.session = Membership::None;
            // As above, a reply may now skip this partition's records.
            self.cluster.wake();
        }
        let Some(leader) = route.leader else {
            return self.cluster.want_leader(assigned.key.topic, assigned.key.partition);
        };

        if now < assigned.retry_at {
            self.cluster.wake_by(assigned.retry_at);
        } else if let Some((api, _)) =
            assigned.question().filter(|_| assigned.asked.is_none() && assigned.error.is_none())
        {
            self.fetchers[leader.index()].needs.question = Some(api);
        } else if let Some(broker) = fetches_from {
            let needs = &mut self.fetchers[broker.index()].needs;
            needs.fetch = true;
            if !assigned.session.is_current(broker) {
                let max_delay_ms = if assigned.failures > 0 { RETRY_WAIT_MS } else { PROMPT_MS };
                needs.newcomer_ms = Some(needs.newcomer_ms.unwrap_or(u32::MAX).min(max_delay_ms));
                assigned.session = Membership::Outdated(broker);
            }
        }
    }

    pub(super) fn leave_session(&mut self, membership: Membership) {
        if let Some(broker) = membership.broker() {
            self.fetchers[broker.index()].is_stale = true;
        }
    }

    /// How long a fetch reply should take. Any other reply may have to wait that long behind it.
    #[cfg_attr(not(feature = "groups"), expect(unused_variables))]
    fn reply_aim_ms(&self, is_subscribed: bool) -> u32 {
        #[cfg(feature = "groups")]
        if is_subscribed {
            // Reaching the coordinator again takes several round trips, all within the session.
            let is_connected = self.cluster.connection(self.cluster.coordinator_id()).is_ready();
            let share = if is_connected { 4 } else { 16 };
            return REPLY_AIM_MS.min(self.pace.slack_ms() / share);
        }
        REPLY_AIM_MS
    }

    fn send_fetch(&mut self, broker: BrokerId, has_failures: bool, aim_ms: u32, io: &mut Io<'_>) {
        self.cluster.keep_metadata_fresh(io.now);
        let Some(connection) = self.cluster.connection_to(broker, Role::Fetch, io) else { return };
        let is_member = |assigned: &Assigned| assigned.session.broker() == Some(broker);
        let version = match self.cluster.data_version(connection, Api::Fetch) {
            Ok(version) => version,
            Err(kind) => {
                for index in 0..self.assignment.partitions.len() {
                    if is_member(&self.assignment.partitions[index]) {
                        self.assignment.halt(index, kind);
                    }
                }
                return;
            }
        };
        let fetcher = &mut self.fetchers[broker.index()];
        fetcher.is_idle &= fetcher.needs.newcomer_ms.is_none();
        let wait_ms = match (fetcher.needs.newcomer_ms, fetcher.is_idle, has_failures) {
            // A new position learns its watermarks, and whether it is at the end, at once.
            (Some(_), ..) => 0,
            _ if self.fetch.min_bytes > 1 => u32::MAX,
            (None, true, false) => u32::MAX,
            (None, true, true) => RETRY_WAIT_MS,
            (None, false, _) => PROMPT_MS,
        }
        .min(self.fetch.max_wait_ms);
        let session_epoch =
            if fetcher.is_stale || fetcher.session_id == 0 { 0 } else { fetcher.session_epoch };
        let busy_bytes = fetcher.size.busy_bytes(self.cluster.connection(connection).latency().round_trip_ms);
        let limit_bytes =
            self.fetch.max_bytes.max(if self.settings.has_fetch_limit { 0 } else { busy_bytes });
        let max_bytes = fetcher.size.ask(aim_ms, limit_bytes, io.now);
        let fetch = Fetch {
            max_wait_ms: wait_ms,
            // A broker waits for no more than it may send, so the size must leave room for the minimum.
            max_bytes: max_bytes.max(self.fetch.min_bytes.min(self.fetch.max_bytes)),
            session_id: fetcher.session_id,
            session_epoch,
            ..self.fetch
        };

        // The first partition with records gets them whatever the limits, so that place goes round.
        // Within a session the broker does the rotating, and hears only of changes.
        let partitions = &mut self.assignment.partitions;
        let start =
            (fetcher.rotation..partitions.len()).find(|&index| is_member(&partitions[index])).unwrap_or(0);
        let is_news =
            |a: &&Assigned| session_epoch == 0 || a.session != Membership::Current(broker, a.fetch_offset);
        let rack = self.rack.name(io.now);
        let call = Call {
            owner: Owner::Consumer(ConsumerCall::Fetch),
            api: Api::Fetch,
            version,
            wait_ms: Some(wait_ms),
        };
        let sent = self.cluster.request(connection, call, io, |w, topics| {
            let members = partitions[start..].iter().chain(&partitions[..start]).filter(|a| is_member(a));
            let items = members.filter(is_news).map(|a| {
                let query = Query {
                    partition: a.key.partition,
                    leader_epoch: a.checked_epoch,
                    value: a.fetch_offset,
                };
                (topics[a.key.topic].wire_name(), query)
            });
            requests::fetch(w, fetch, rack, items);
        });
        if sent.is_none() {
            return;
        }
        for assigned in partitions.iter_mut().filter(|a| is_member(a)) {
            assigned.session = Membership::Current(broker, assigned.fetch_offset);
        }
        fetcher.session_epoch = session_epoch;
        fetcher.is_stale = false;
        fetcher.rotation = start + 1;
        fetcher.answer_by = Some(io.now + wait_ms);
    }

    /// Takes the fields in front of a fetch reply's partitions.
    pub(super) fn begin_reply(&mut self, connection: ConnectionId, now: Instant) {
        let (broker, fields) = (self.cluster.broker_of(connection), self.cluster.fields(connection));
        let (error, session_id) = (fields.error(), fields.get(fields::fetch::SESSION_ID));
        // A throttled reply is empty, and says nothing of the partitions.
        let is_throttled = fields.get(fields::THROTTLE_MS) > 0;
        let fetcher = &mut self.fetchers[broker.index()];
        fetcher.answer_by = Some(Instant::PAST);
        fetcher.reply.is_refused = error.is_some() || is_throttled;
        fetcher.reply.is_throttled = is_throttled;
        fetcher.size.note_answer(now);
        let Some(code) = error else {
            fetcher.failures = 0;
            // A broker with no room for a session, or too old for one, gives no id.
            if !(is_throttled && session_id <= 0) {
                fetcher.session_id = if session_id == -1 { 0 } else { session_id };
                fetcher.session_epoch = fetcher.session_epoch.checked_add(1).unwrap_or(1);
            }
            return fetcher.is_stale |= is_throttled;
        };
        log::debug!("a fetch was refused, so its session starts again: {}", ErrorKind::Broker(code));
        fetcher.is_stale = true;
        if code == ErrorCode::FETCH_SESSION_ID_NOT_FOUND {
            fetcher.session_id = 0;
        }
        let wait_ms = self.settings.backoff.after_failure(&mut fetcher.failures, self.cluster.random());
        if fetcher.failures > 1 {
            fetcher.retry_at = now + wait_ms;
        }
        if fetcher.failures == 3 {
            let error = self.cluster.at_broker(ErrorKind::Broker(code).into(), broker);
            self.cluster.raise(Event::Error(error));
        }
        self.cluster.want_metadata();
    }

    pub(super) fn end_fetch(&mut self, broker: BrokerId, is_lost: bool, now: Instant) {
        self.end_partition(broker);
        let fetcher = &mut self.fetchers[broker.index()];
        let reply = core::mem::take(&mut fetcher.reply);
        fetcher.size.finish(reply.is_throttled, now);
        fetcher.answer_by = None;
        fetcher.is_stale = fetcher.is_stale || is_lost;
        fetcher.is_idle |= !reply.has_records && fetcher.needs.newcomer_ms.is_none() && !is_lost;
        self.expire_replica(broker, now);
        if is_lost || reply.is_refused {
            return;
        }
        // A partition with nothing new is left out of the reply, and may still have reached its end.
        for index in 0..self.assignment.partitions.len() {
            let assigned = &mut self.assignment.partitions[index];
            if !assigned.session.is_current(broker) {
                continue;
            }
            assigned.failures = 0;
            let is_at_end = (0..=assigned.fetch_offset).contains(&assigned.end_offset);
            if self.settings.announces_ends
                && is_at_end
                && !assigned.is_end_due
                && assigned.announced_end != assigned.fetch_offset
            {
                assigned.announced_end = assigned.fetch_offset;
                assigned.is_end_due = true;
                self.assignment.notice(index);
            }
        }
    }
}
