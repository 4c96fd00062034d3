//! What to ask of each leader: records, the batches that did not fit, acknowledgements and renewals.

use super::locks::{Lock, State};
use super::{Session, Share};
use crate::cluster::{BrokerId, ConnectionId, Role, Topics};
use crate::connection::{Call, ConsumerCall, Owner};
use crate::consumer::Reader;
use crate::consumer::assignment::{Assigned, Key};
use crate::consumer::fetch::Membership;
use crate::error::{ErrorKind, LinkError};
use crate::network::Io;
use crate::time::Instant;
use crate::wire::Api;
use crate::wire::requests::{self, Fetch, Query, ShareLimits, ShareSession};

/// The most ranges of offsets in one request, and what they take with their partitions.
const MAX_RANGES: usize = 64;
pub(in crate::consumer) const ACKNOWLEDGEMENT_BYTES: usize = MAX_RANGES * 28;
/// A member acquires what it gets through in this time, so that other members can have the rest.
const ROUND_MS: u64 = 250;
const MAX_GROWTH: u32 = 8;
/// Records that have waited this long behind a slow one are released to the other members.
const PATIENCE_MS: u32 = 2_000;
const CLOSE: i32 = -1;

/// What one look at the partitions finds for a broker.
#[derive(Default)]
struct Survey {
    wanted: usize,
    /// Those of them that its session has.
    known: usize,
    /// Its session has a partition that must not be fetched.
    has_stopped: bool,
}

fn is_stopped(assigned: &Assigned) -> bool {
    assigned.is_paused || assigned.is_halted
}

/// The broker to fetch a partition from now.
fn source(assigned: &Assigned, topics: &Topics, now: Instant) -> Option<BrokerId> {
    let leader = topics.route(assigned.key.topic, assigned.key.partition).leader;
    leader.filter(|_| !is_stopped(assigned) && !assigned.is_revoked && now >= assigned.retry_at)
}

impl Share {
    pub(in crate::consumer) fn schedule(&mut self, c: &mut Reader, io: &mut Io<'_>) {
        self.now = io.now;
        for assigned in &c.assignment.partitions {
            if c.cluster.topics.route(assigned.key.topic, assigned.key.partition).leader.is_none() {
                c.cluster.want_leader(assigned.key.topic, assigned.key.partition);
            } else if io.now < assigned.retry_at {
                c.cluster.wake_by(assigned.retry_at);
            }
        }
        self.watch_undelivered(c);
        let may_acquire = self.is_asked && !self.is_closing && !self.locks.iter().any(Lock::is_undelivered);
        if may_acquire && self.round_records > 0 {
            self.follow_pace();
        }
        let brokers = c.cluster.broker_ids();
        for broker in brokers.clone().cycle().skip(self.first_broker).take(brokers.count()) {
            self.check_session(c, broker);
            let Session { in_flight, retry_at, .. } = self.sessions[broker.index()];
            if in_flight.is_none() && io.now < retry_at {
                c.cluster.wake_by(retry_at);
            } else if in_flight.is_none() {
                self.serve(c, broker, may_acquire, io);
            }
        }
        if !self.locks.iter().any(|lock| matches!(lock.state, State::Settled(_)) && !lock.is_sent) {
            self.acknowledge_at = Instant::NEVER;
        }
        let renewals = self.locks.iter().map(|lock| self.renew_at(lock));
        // What is due and has not gone waits for a connection or an answer, which bring a turn of their own.
        let next = renewals.chain([self.acknowledge_at]).filter(|&at| at > io.now).min();
        c.cluster.wake_by(next.unwrap_or(Instant::NEVER));
    }

    fn follow_pace(&mut self) {
        let records = core::mem::take(&mut self.round_records);
        let paced = u64::from(records) * ROUND_MS / self.now.millis_since(self.arrived_at).max(1);
        let most = self.max_records.max(records.saturating_mul(MAX_GROWTH));
        self.max_records = paced.clamp(1, most.into()) as u32;
    }

    /// Lets go of the records that the application is not coming for.
    fn watch_undelivered(&mut self, c: &mut Reader) {
        let is_arriving = self.sessions.iter().any(|session| session.in_flight == Some(Api::Fetch));
        if self.is_asked || is_arriving || !self.locks.iter().any(Lock::is_undelivered) {
            return;
        }
        if self.now < self.arrived_at + PATIENCE_MS {
            return c.cluster.wake_by(self.arrived_at + PATIENCE_MS);
        }
        // Another member may have those whose locks have lapsed.
        let (now, arrived_at, lock_ms) = (self.now, self.arrived_at, self.lock_ms);
        self.locks.retain(|lock| !lock.is_undelivered() || now < lock.since.max(arrived_at) + lock_ms);
        // Each delivery brings a record nearer to the broker's limit, so one that has had several is kept.
        for lock in self.locks.iter_mut().filter(|lock| lock.is_undelivered() && lock.delivery_count <= 2) {
            lock.release();
            self.acknowledge_at = Instant::PAST;
        }
    }

    /// Notices a session whose connection has closed, and gives up the acknowledgements that come too late.
    fn check_session(&mut self, c: &mut Reader, broker: BrokerId) {
        let (session, connection) =
            (&self.sessions[broker.index()], c.cluster.connection(c.cluster.id_of(broker, Role::Fetch)));
        if session.in_flight.is_some() {
            return;
        }
        if session.epoch > 0 && (connection.is_closed() || connection.serial() != session.connection) {
            self.end_session(broker);
        }
        if self.sessions[broker.index()].epoch > 0 {
            return;
        }
        let settled = |lock: &Lock| lock.broker == broker && matches!(lock.state, State::Settled(_));
        let (now, lock_ms) = (self.now, self.lock_ms);
        let Some(lapse) =
            self.locks_of(broker).filter(|lock| settled(lock)).map(|lock| lock.since + lock_ms).min()
        else {
            return;
        };
        if now < lapse {
            return c.cluster.wake_by(lapse);
        }
        self.lose(c, ErrorKind::Link(LinkError::Closed), |lock| settled(lock) && now >= lock.since + lock_ms);
        c.cluster.wake();
    }

    /// A broker releases a session's records when it sees the connection close. After a cut it may not have yet, so
    /// the application's acknowledgements are still tried.
    pub(super) fn end_session(&mut self, broker: BrokerId) {
        self.sessions[broker.index()].epoch = 0;
        self.locks.retain(|lock| lock.broker != broker || lock.matters_to_application());
        for lock in self.locks.iter_mut().filter(|lock| lock.broker == broker) {
            lock.is_sent = false;
            lock.is_doubtful = true;
        }
        self.acknowledge_at = Instant::PAST;
    }

    pub(super) fn renew_at(&self, lock: &Lock) -> Instant {
        let is_renewable = !matches!(lock.state, State::Settled(_)) && self.now < lock.since + self.lock_ms;
        if is_renewable { lock.since + self.lock_ms / 3 } else { Instant::NEVER }
    }

    fn locks_of(&self, broker: BrokerId) -> impl Iterator<Item = &Lock> {
        let locks = if self.sessions[broker.index()].has_given { &self.locks[..] } else { &[] };
        locks.iter().filter(move |lock| lock.broker == broker)
    }

    fn serve(&mut self, c: &mut Reader, broker: BrokerId, may_acquire: bool, io: &mut Io<'_>) {
        let own = || self.locks_of(broker);
        let has_settled = own().any(|lock| matches!(lock.state, State::Settled(_)));
        let has_renewal = own().any(|lock| io.now >= self.renew_at(lock));
        let survey = if may_acquire { survey(c, broker, io.now) } else { Survey::default() };
        let session = &self.sessions[broker.index()];
        let is_stale = session.epoch > 0 && survey.known < session.partitions;
        // A new session would leave the old one's records in doubt, so it waits until they are settled.
        let is_held = is_stale && own().next().is_some() && (survey.has_stopped || has_settled);
        let wants_records = survey.wanted > 0 && !is_held && !has_renewal;
        let must_acknowledge =
            has_renewal || (has_settled && (io.now >= self.acknowledge_at || may_acquire || self.is_closing));
        let missing = own()
            .take_while(|_| self.is_asked && !may_acquire)
            .find(|lock| lock.state == State::Missing)
            .copied();
        let is_single = survey.wanted == 1 && survey.known == 1 && session.partitions == 1;
        let must_close = self.is_closing && session.epoch > 0;
        if !(wants_records || must_acknowledge || must_close || missing.is_some()) {
            return;
        }
        c.cluster.keep_metadata_fresh(io.now);
        let is_idle = own().next().is_none();
        let Some(id) = c.cluster.connection_to(broker, Role::Fetch, io) else { return };
        if is_stale && is_idle && wants_records {
            self.sessions[broker.index()].epoch = 0;
        }
        if self.sessions[broker.index()].epoch == 0 {
            // The first request of a session can carry no acknowledgement.
            let max_records = if wants_records && !has_settled { self.room(0, false) } else { 0 };
            if max_records > 0 || must_acknowledge {
                self.send_fetch(c, id, max_records, io);
            }
            return;
        }
        let (chosen, is_all) = self.choose(broker);
        let max_records = if wants_records && is_all { self.room(chosen, is_single) } else { 0 };
        if max_records > 0 {
            self.send_fetch(c, id, max_records, io);
        } else if chosen > 0 || must_close {
            self.send_acknowledgements(c, id, must_close && is_all, io);
        } else if let Some(first) = missing {
            self.send_refetch(c, id, first, io);
        }
    }

    /// How many records a fetch may acquire, if it takes `freed` acknowledgements along.
    ///
    /// A reply may list one partition's new records ahead of its answer to another's acknowledgements. Their places
    /// in the table are so only sure to be free in time if the session has a single partition.
    fn room(&self, freed: usize, is_single: bool) -> u32 {
        let promised = self.sessions.iter().filter(|session| session.in_flight.is_some());
        let promised: u32 = promised.map(|session| session.asked_records).sum();
        let places = self.locks.capacity() + if is_single { freed } else { 0 };
        let free = (places.min(self.window + freed).saturating_sub(self.locks.len()) as u32)
            .saturating_sub(promised);
        // A broker with nothing to send holds its part for the whole wait.
        let sessions = self.sessions.iter().filter(|session| session.partitions > 0).count().max(1);
        free.min(self.max_records).min(self.window.div_ceil(sessions) as u32)
    }

    /// Marks the locks for the next request. Returns how many, and whether those are all that are due.
    ///
    /// A broker refuses all of a partition's acknowledgements if one's lock has lapsed, so doubtful ones go apart.
    fn choose(&mut self, broker: BrokerId) -> (usize, bool) {
        let takes_doubtful =
            !self.locks.iter().any(|lock| self.is_due(lock, broker) && !self.is_doubtful(lock));
        let (mut chosen, mut ranges, mut is_all, mut last) = (0, 0, true, None::<Lock>);
        for index in 0..self.locks.len() {
            let lock = self.locks[index];
            if !self.is_due(&lock, broker) {
                continue;
            }
            let is_new_range = last.is_none_or(|last| !last.is_continued_by(&lock));
            if self.is_doubtful(&lock) != takes_doubtful || (is_new_range && ranges == MAX_RANGES) {
                is_all = false;
                continue;
            }
            self.locks[index].is_sent = true;
            ranges += usize::from(is_new_range);
            chosen += 1;
            last = Some(lock);
        }
        (chosen, is_all)
    }

    fn is_due(&self, lock: &Lock, broker: BrokerId) -> bool {
        lock.broker == broker && (matches!(lock.state, State::Settled(_)) || self.now >= self.renew_at(lock))
    }

    fn is_doubtful(&self, lock: &Lock) -> bool {
        lock.is_doubtful || self.now >= lock.since + self.lock_ms
    }

    fn wire(&self, epoch: i32) -> ShareSession<'_> {
        ShareSession { group: &self.group, member: &self.member, epoch }
    }

    /// With `max_records` of 0 it only opens a session.
    fn send_fetch(&mut self, c: &mut Reader, id: ConnectionId, max_records: u32, io: &mut Io<'_>) {
        let (broker, now) = (c.cluster.broker_of(id), io.now);
        let epoch = self.sessions[broker.index()].epoch;
        let is_wanted = |assigned: &Assigned, topics: &Topics| {
            max_records > 0 && source(assigned, topics, now) == Some(broker)
        };
        let is_known = |assigned: &Assigned| epoch > 0 && assigned.session.broker() == Some(broker);
        // A partition that a fetch names joins its session, so only a known one's acknowledgements can go along.
        let is_foreign = |lock: &Lock| {
            !c.assignment.find(lock.key).is_some_and(|index| is_known(&c.assignment.partitions[index]))
        };
        if self
            .locks
            .chunk_by(|one, next| one.key == next.key)
            .any(|run| run.iter().any(|lock| lock.is_sent && lock.broker == broker) && is_foreign(&run[0]))
        {
            return self.send_acknowledgements(c, id, false, io);
        }
        let max_wait_ms = if max_records > 0 { self.wait_ms } else { 0 };
        let max_bytes = c.fetch.max_bytes.min(c.inbound.capacity_bytes() as u32);
        let limits = ShareLimits { max_wait_ms, max_bytes, max_records: max_records.max(1) };
        let Some(call) = self.call(c, id, Api::ShareFetch, max_wait_ms) else { return };
        let sent = c.cluster.request(id, call, io, |w, topics| {
            let named = c.assignment.partitions.iter().filter(|assigned| match is_known(assigned) {
                true => self.locks.sent_ranges(assigned.key, broker).next().is_some(),
                false => is_wanted(assigned, topics),
            });
            let partitions = named.map(|&Assigned { key, .. }| {
                (topics[key.topic].wire_name(), (key.partition, self.locks.sent_ranges(key, broker)))
            });
            requests::share_fetch(w, self.wire(epoch), limits, partitions);
        });
        if !self.note_sent(c, id, call, sent.is_some()) {
            return;
        }
        let session = &mut self.sessions[broker.index()];
        session.asked_records = max_records;
        session.missed_bytes = 0;
        if epoch == 0 {
            session.partitions = 0;
        }
        for assigned in c.assignment.partitions.iter_mut().filter(|assigned| !is_known(assigned)) {
            if is_wanted(assigned, &c.cluster.topics) {
                assigned.session = Membership::Outdated(broker);
                session.partitions += 1;
            } else if assigned.session.broker() == Some(broker) {
                assigned.session = Membership::None;
            }
        }
        if max_records > 0 {
            self.is_asked = false;
            self.first_broker = broker.index() + 1;
        }
    }

    fn send_acknowledgements(&mut self, c: &mut Reader, id: ConnectionId, closes: bool, io: &mut Io<'_>) {
        let broker = c.cluster.broker_of(id);
        let Some(call) = self.call(c, id, Api::ShareAcknowledge, 0) else { return };
        let epoch = if closes { CLOSE } else { self.sessions[broker.index()].epoch };
        let is_chosen = |lock: &Lock| lock.is_sent && lock.broker == broker;
        let has_renewals =
            self.locks.iter().any(|lock| is_chosen(lock) && !matches!(lock.state, State::Settled(_)));
        let sent = c.cluster.request(id, call, io, |w, topics| {
            let runs =
                self.locks.chunk_by(|one, next| one.key == next.key).filter(|run| run.iter().any(is_chosen));
            let partitions = runs.map(|run| run[0].key).map(|key: Key| {
                (topics[key.topic].wire_name(), (key.partition, self.locks.sent_ranges(key, broker)))
            });
            requests::share_acknowledge(w, self.wire(epoch), has_renewals, partitions);
        });
        if self.note_sent(c, id, call, sent.is_some()) {
            self.sessions[broker.index()].epoch = epoch;
        }
    }

    /// Asks for the batches of the records that are missing, from `first` on.
    fn send_refetch(&mut self, c: &mut Reader, id: ConnectionId, first: Lock, io: &mut Io<'_>) {
        let Some(mut call) = self.call(c, id, Api::Fetch, 0) else { return };
        call.version = c.cluster.data_version(id, Api::Fetch).unwrap_or(call.version);
        let max_bytes = self.sessions[first.broker.index()].missed_bytes.max(1);
        let fetch = Fetch {
            max_wait_ms: 0,
            min_bytes: 1,
            max_bytes,
            partition_max_bytes: max_bytes,
            // The group's own isolation level has decided what was acquired.
            read_committed: false,
            session_id: 0,
            session_epoch: CLOSE,
        };
        let query = Query { partition: first.key.partition, leader_epoch: -1, value: first.offset };
        let sent = c.cluster.request(id, call, io, |w, topics| {
            requests::fetch(w, fetch, "", core::iter::once((topics[first.key.topic].wire_name(), query)));
        });
        if self.note_sent(c, id, call, sent.is_some()) {
            self.sessions[first.broker.index()].reply.expect(first.key, first.offset);
        }
    }

    fn call(&mut self, c: &mut Reader, id: ConnectionId, api: Api, wait_ms: u32) -> Option<Call> {
        match c.cluster.version(id, api) {
            Ok(version) => Some(Call {
                owner: Owner::Consumer(ConsumerCall::Share),
                api,
                version,
                wait_ms: Some(wait_ms),
            }),
            Err(kind) => {
                self.refuse(c, c.cluster.broker_of(id), kind);
                None
            }
        }
    }

    fn note_sent(&mut self, c: &mut Reader, id: ConnectionId, call: Call, is_sent: bool) -> bool {
        let broker = c.cluster.broker_of(id);
        if !is_sent {
            self.locks.iter_mut().filter(|lock| lock.broker == broker).for_each(|lock| lock.is_sent = false);
            self.back_off(c, broker);
            return false;
        }
        let session = &mut self.sessions[broker.index()];
        session.in_flight = Some(call.api);
        session.connection = c.cluster.connection(id).serial();
        session.sent_at = self.now;
        session.asked_records = 0;
        true
    }

    pub(super) fn back_off(&mut self, c: &mut Reader, broker: BrokerId) {
        let session = &mut self.sessions[broker.index()];
        session.retry_at =
            self.now + c.settings.backoff.after_failure(&mut session.failures, c.cluster.random());
        c.cluster.wake_by(session.retry_at);
    }

    /// Ends a session that its broker has refused. The application hears of a cause that will last.
    pub(super) fn refuse(&mut self, c: &mut Reader, broker: BrokerId, cause: ErrorKind) {
        log::debug!("group {}: a share session has ended: {cause}", self.group);
        self.end_session(broker);
        self.back_off(c, broker);
        let topics = &c.cluster.topics;
        let is_led = |assigned: &Assigned| {
            topics.route(assigned.key.topic, assigned.key.partition).leader == Some(broker)
        };
        let is_lasting = !cause.is_retriable() || self.sessions[broker.index()].failures > 5;
        if let Some(index) = c.assignment.partitions.iter().position(is_led).filter(|_| is_lasting) {
            c.assignment.report_once(index, cause);
        }
    }
}

fn survey(c: &Reader, broker: BrokerId, now: Instant) -> Survey {
    let mut survey = Survey::default();
    for assigned in &c.assignment.partitions {
        let is_wanted = source(assigned, &c.cluster.topics, now) == Some(broker);
        let is_known = assigned.session.broker() == Some(broker);
        survey.wanted += usize::from(is_wanted);
        survey.known += usize::from(is_wanted && is_known);
        survey.has_stopped |= is_known && is_stopped(assigned);
    }
    survey
}
