//! Asking for metadata, and applying it as it streams in.

use super::brokers::{Link, Listed};
use super::topics::Problem;
use super::{BrokerId, Cluster, ConnectionId, Role, Route, TopicId, Update};
use crate::address::Address;
use crate::config::Settings;
use crate::connection::{Call, Incoming, Owner};
use crate::error::{Error, ErrorCode, ErrorKind, LinkError};
use crate::network::Io;
use crate::record::crc_append;
use crate::time::{Backoff, Instant};
use crate::wire::fields::{self, Field, Fields};
use crate::wire::schema::Part;
use crate::wire::{Api, Uuid, requests};

/// After this many refreshes in a row, the error is unlikely to end soon, and they slow down.
const PATIENT_AFTER: u8 = 60;
const PATIENT_INTERVAL_MS: u32 = 10_000;
const SLOW_REPLY_MS: u32 = 3_000;
const CLUSTER_ID_SINCE: u8 = 2;
/// Before Kafka 2.4 a reassignment leaves stale leader epochs in the metadata, and the leader refuses
/// every fetch that names one (KAFKA-9212).
const TRUSTED_EPOCHS_SINCE: u8 = 9;

#[derive(Debug)]
pub(super) struct Refresh {
    wanted: bool,
    /// Whether it is wanted for every topic, and whether the request in flight is.
    wants_all: bool,
    has_asked_all: bool,
    /// A producer keeps idle topics too, so for it "every topic" means those that it then says are busy.
    keeps_idle_topics: bool,
    wants_busy_topics: bool,
    /// The serial number of the newest connection when the request in flight was sent.
    asked_after: u64,
    all_finished_at: Instant,
    /// The request in flight keeps to a pace of its caller's, and so adds nothing to the backoff.
    is_paced: bool,
    /// Whether it is wanted for something new, and so need not back off.
    is_urgent: bool,
    is_in_flight: bool,
    /// The broker to ask next, if it can be reached, because another has contradicted it.
    ask_again_at: Option<BrokerId>,
    finished_at: Instant,
    not_before: Instant,
    in_a_row: u8,
    /// A leader hint has changed a route, and the client has yet to hear of it.
    pub has_hints: bool,
    pub backoff: Backoff,
    max_age_ms: u32,
    topic_wait_ms: u32,
    allow_creation: bool,
    is_creation_suspended: bool,
}

impl Refresh {
    pub fn new(settings: &Settings, is_producer: bool) -> Self {
        Self {
            wanted: false,
            wants_all: false,
            has_asked_all: false,
            keeps_idle_topics: is_producer,
            wants_busy_topics: false,
            asked_after: 0,
            all_finished_at: Instant::PAST,
            is_paced: false,
            is_urgent: false,
            is_in_flight: false,
            ask_again_at: None,
            finished_at: Instant::PAST,
            not_before: Instant::PAST,
            in_a_row: 0,
            has_hints: false,
            backoff: settings.retry_backoff(),
            max_age_ms: settings.metadata_max_age_ms(),
            topic_wait_ms: settings.topic_wait_ms.unwrap_or(if is_producer { 30_000 } else { 2_000 }),
            allow_creation: settings.allow_topic_creation.unwrap_or(is_producer),
            is_creation_suspended: false,
        }
    }

    /// Whether a reply at `now` continues a series, rather than coming after a time of quiet.
    fn follows_closely(&self, now: Instant) -> bool {
        now <= self.not_before.max(self.finished_at) + self.backoff.max_ms + SLOW_REPLY_MS
    }
}

pub(crate) const BAD_ADDRESS: LinkError = LinkError::BadAdvertisedAddress;

/// The port that a reply gives for a broker, if both it and the host are usable.
pub(crate) fn advertised_port(fields: &Fields, port: Field<i32>) -> Option<u16> {
    u16::try_from(fields.get(port)).ok().filter(|&port| port > 0 && Address::is_legal_host(fields.text()))
}

impl Cluster {
    /// Asks for fresh metadata, after a backoff if the last was recent.
    pub fn want_metadata(&mut self) {
        self.refresh.wants_all = true;
        self.refresh.wants_busy_topics = true;
        self.want_refresh();
    }

    /// Whether a producer must now call [`want_topic`](Self::want_topic) for each topic that has records.
    #[inline]
    pub fn take_wish_for_busy_topics(&mut self) -> bool {
        core::mem::take(&mut self.refresh.wants_busy_topics)
    }

    /// Keeps metadata requests from creating topics, whatever `allow.auto.create.topics` says.
    #[cfg(feature = "groups")]
    pub fn suspend_topic_creation(&mut self, is_suspended: bool) {
        self.refresh.is_creation_suspended = is_suspended;
    }

    pub(super) fn want_brokers_now(&mut self) {
        self.want_refresh();
        self.hurry_refresh();
    }

    /// The same for one topic.
    pub fn want_topic(&mut self, topic: TopicId) {
        self.topics.bring_back(topic);
        self.topics[topic].is_wanted = true;
        self.want_refresh();
    }

    /// Asks about a topic with no backoff, because it is new or its caller keeps a pace of its own.
    pub fn want_topic_now(&mut self, topic: TopicId) {
        self.want_topic(topic);
        self.hurry_refresh();
    }

    fn want_refresh(&mut self) {
        if !core::mem::replace(&mut self.refresh.wanted, true) {
            self.shared.wake_by(self.refresh.not_before);
        }
    }

    fn hurry_refresh(&mut self) {
        self.refresh.is_urgent = true;
        self.shared.wake_by(Instant::PAST);
    }

    /// Whether `id` has shown which cluster it leads to, and the topic's id has been checked since it opened.
    /// If not, the next refresh is asked there.
    pub fn is_identified(&mut self, id: ConnectionId, topic: TopicId) -> bool {
        let connection = &self.connections[id];
        if connection.has_metadata && self.topics[topic].asked_after >= connection.serial() {
            return true;
        }
        self.topics[topic].is_wanted = true;
        if !self.refresh.is_in_flight {
            self.refresh.ask_again_at = Some(self.broker_of(id));
            // A refresh that failed is still wanted, and keeps its backoff.
            if !self.refresh.wanted {
                self.want_metadata();
                self.hurry_refresh();
            }
        }
        false
    }

    /// Asks for metadata if it has grown old. Only a busy client calls this, so an idle one sleeps.
    pub fn keep_metadata_fresh(&mut self, now: Instant) {
        if !self.refresh.is_in_flight && now >= self.refresh.all_finished_at + self.refresh.max_age_ms {
            self.want_metadata();
        }
    }

    /// The same for one topic.
    #[inline]
    pub fn keep_topic_fresh(&mut self, topic: TopicId, now: Instant) {
        if now >= self.topics[topic].refreshed_at + self.refresh.max_age_ms && !self.refresh.is_in_flight {
            self.want_topic(topic);
        }
    }

    pub(super) fn ask_for_metadata(&mut self, io: &mut Io<'_>) {
        let is_probing = self.is_probe_due(io.now);
        if !(self.refresh.wanted || is_probing) || self.refresh.is_in_flight {
            return;
        }
        if io.now < self.refresh.not_before && !self.refresh.is_urgent && self.refresh.wanted {
            return self.shared.wake_by(self.refresh.not_before);
        }
        let ask_again_at =
            self.refresh.ask_again_at.take().and_then(|broker| self.connection_to(broker, Role::Control, io));
        let Some(id) = ask_again_at.or_else(|| self.any_connection(io)) else { return };
        let Ok(version) = self.version(id, Api::Metadata) else { return };
        let wants_all = self.refresh.wants_all;
        let names_all = wants_all && !self.refresh.keeps_idle_topics;
        let call = Call { owner: Owner::Refresh, api: Api::Metadata, version, wait_ms: Some(0) };
        let allow_creation = self.refresh.allow_creation && !self.refresh.is_creation_suspended;
        let mut are_all_wanted = false;
        let sent = self.request(id, call, io, |w, topics| {
            let topics = topics.ids().map(|topic| &topics[topic]).filter(|topic| !topic.is_retired);
            are_all_wanted = topics.clone().all(|topic| topic.is_wanted);
            let names = topics.filter(|topic| topic.is_wanted || names_all).map(|topic| &*topic.name);
            requests::metadata(w, Some(names), allow_creation);
        });
        if sent.is_none() {
            return;
        }
        let refresh = &mut self.refresh;
        refresh.is_in_flight = true;
        refresh.wanted = false;
        refresh.asked_after = self.shared.status.stats.connects;
        refresh.has_asked_all = core::mem::take(&mut refresh.wants_all) || are_all_wanted;
        refresh.is_paced = core::mem::take(&mut refresh.is_urgent) && !wants_all;
        self.note_probe_sent();
    }

    pub(super) fn apply_metadata(
        &mut self,
        id: ConnectionId,
        io: &mut Io<'_>,
        incoming: Incoming,
    ) -> Option<Update> {
        let fields = self.connections[id].fields();
        match (incoming, self.reply_topics[id]) {
            (Incoming::Part(_, Part::Entry), _) => self.apply_broker(id, io),
            (Incoming::Part(request, Part::Cluster), _) => {
                self.controller = Some(fields.get(fields::metadata::CONTROLLER_ID)).filter(|&id| id >= 0);
                self.brokers.end_listing();
                self.pass_over_wanted_broker();
                if request.call.version >= CLUSTER_ID_SINCE {
                    self.apply_cluster_id(id, io);
                }
            }
            (Incoming::Part(_, Part::Topic), Some(topic)) => return self.apply_topic(id, topic, io.now),
            (Incoming::Part(request, Part::Partition), Some(topic)) => {
                let has_epochs = request.call.version >= TRUSTED_EPOCHS_SINCE;
                let epoch = if has_epochs { fields.get(fields::metadata::LEADER_EPOCH) } else { -1 };
                let node_id = fields.get(fields::metadata::LEADER_ID);
                let leader = self.brokers.find(node_id);
                // Without topic ids, a lower epoch may be a new topic of the same name.
                let has_id = self.topics[topic].id != Uuid::default();
                let route = self.topics.route_mut(topic, fields.get(fields::PARTITION))?;
                if !(has_id && (0..route.epoch).contains(&epoch)) {
                    let former_id = core::mem::replace(route, Route { leader, node_id, epoch }).node_id;
                    if former_id >= 0 && former_id != node_id {
                        let (name, partition) = (&self.topics[topic].name, fields.get(fields::PARTITION));
                        log::debug!(
                            "topic {name} partition {partition}: the leader is {node_id}, no longer {former_id}"
                        );
                    }
                }
            }
            (Incoming::Done(request), _) => {
                let is_refused = request.call.version >= 13 && fields.error().is_some();
                self.finish_refresh(io.now, is_refused);
                self.connections[id].has_metadata = !is_refused;
                match is_refused {
                    true => self.return_to_bootstrap(io),
                    false => self.adopt_bootstrap_connection(),
                }
                return Some(Update::Metadata);
            }
            (Incoming::Lost(_), _) => {
                self.finish_refresh(io.now, true);
                return Some(Update::Metadata);
            }
            _ => {}
        }
        None
    }

    /// Takes the new leader that a broker names when it refuses a partition (KIP-951).
    pub(super) fn apply_leader_hint(&mut self, id: ConnectionId) {
        let fields = self.connections[id].fields();
        let epoch = fields.get(fields::HINTED_EPOCH);
        // A broker that is not yet known comes with the metadata that the refusal asks for anyway.
        let node_id = fields.get(fields::HINTED_LEADER);
        let Some(leader) = self.brokers.find(node_id) else { return };
        let Some(topic) = self.reply_topics[id] else { return };
        let Some(route) = self.topics.route_mut(topic, fields.get(fields::PARTITION)) else { return };
        if (0..epoch).contains(&route.epoch) {
            *route = Route { leader: Some(leader), node_id, epoch };
            self.refresh.has_hints = true;
        }
    }

    fn finish_refresh(&mut self, now: Instant, failed: bool) {
        let is_only_probing =
            self.is_probing() && !self.topics.ids().any(|topic| self.topics[topic].is_wanted);
        self.note_probe_answer(!failed, now);
        let refresh = &mut self.refresh;
        refresh.is_in_flight = false;
        if refresh.has_asked_all && !failed {
            refresh.all_finished_at = now;
        }
        if refresh.is_paced && !failed {
            return;
        }
        if !refresh.follows_closely(now) {
            refresh.in_a_row = 0;
        }
        let wait_ms = refresh.backoff.after_failure(&mut refresh.in_a_row, &mut self.shared.random);
        let floor_ms = if refresh.in_a_row > PATIENT_AFTER { PATIENT_INTERVAL_MS } else { 0 };
        refresh.not_before = now + wait_ms.max(floor_ms);
        refresh.finished_at = now;
        // A probe asks again by itself, and only until its timeout.
        refresh.wanted |= failed && !(is_only_probing && refresh.keeps_idle_topics);
        refresh.wants_all |= failed && refresh.has_asked_all;
    }

    /// Notices a cluster that was built again or failed over, in which no offset or producer id holds.
    /// Each topic then counts as recreated, whether or not it has an id to show that.
    fn apply_cluster_id(&mut self, id: ConnectionId, io: &mut Io<'_>) {
        let name = self.connections[id].fields().text();
        let checksum = crc_append(0, name.as_bytes());
        if name.is_empty() || self.id.replace(checksum).is_none_or(|known| known == checksum) {
            return;
        }
        log::warn!("the brokers now belong to another cluster, {name}");
        for topic in self.topics.ids() {
            self.topics[topic].is_outdated = self.topics[topic].count > 0;
            self.topics.change_routes(topic, |route| *route = Route::NONE);
        }
        // The others may still lead to the old one.
        for other in self.connection_ids().filter(|&other| other != id) {
            self.connections[other].close(&mut self.shared, io);
        }
    }

    fn apply_broker(&mut self, id: ConnectionId, io: &mut Io<'_>) {
        let fields = self.connections[id].fields();
        let Some(port) = advertised_port(fields, fields::metadata::PORT) else {
            return self.connections[id].fail(&mut self.shared, io, BAD_ADDRESS.into());
        };
        let node_id = fields.get(fields::metadata::NODE_ID);
        let is_admitted = self.admits(node_id);
        match self.brokers.list(node_id, self.connections[id].fields().text(), port, is_admitted) {
            Listed::Unchanged => {}
            Listed::Moved(broker) => {
                self.add_connections(0);
                self.topics.point_routes(broker, Some(node_id));
                for moved in self.connections_of(broker) {
                    self.connections[moved].close(&mut self.shared, io);
                    self.connections[moved].forget_failures();
                    self.connections[moved].forget_traffic();
                }
            }
            Listed::TableFull if self.rotation.is_needed => {}
            Listed::TableFull => {
                log::info!(
                    "the cluster has more brokers than memory.max.brokers, so those in use take turns"
                );
                self.rotation.is_needed = true;
            }
        }
    }

    /// Why a partition that exists has no route.
    pub(super) fn no_leader(&self, topic: TopicId, partition: Option<i32>) -> ErrorKind {
        let has_leader = partition.is_some_and(|partition| self.topics.route(topic, partition).node_id >= 0);
        match has_leader && self.rotation.is_needed {
            true => ErrorKind::TableFull { table: "brokers", max: self.brokers.max() as u32 },
            false => ErrorKind::NoLeader,
        }
    }

    /// When a topic that is missing is worth asking about again. The longer it has been, the less likely it is
    /// to come in the next moment.
    pub fn next_question(&self, topic: TopicId) -> Instant {
        let state = &self.topics[topic];
        match state.problem {
            Some(Problem { kind: ErrorKind::UnknownTopic, since, is_final: false, .. }) => {
                let waited_ms = state.refreshed_at.millis_since(since) as u32;
                (state.refreshed_at + waited_ms / 2).min(since + self.refresh.topic_wait_ms)
            }
            _ => Instant::PAST,
        }
    }

    /// Whether a topic whose partitions did not fit would, if no other topic had any.
    pub fn could_fit_alone(&self, topic: TopicId) -> bool {
        self.topics[topic]
            .problem
            .is_some_and(|problem| problem.count as usize <= self.topics.max_partitions())
    }

    /// Has such a topic wait for room instead of failing. With `is_freed`, it is asked about again at once.
    pub fn await_room(&mut self, topic: TopicId, is_freed: bool) {
        if is_freed {
            self.topics[topic].problem = None;
            return self.want_topic_now(topic);
        }
        if let Some(problem) = &mut self.topics[topic].problem {
            problem.is_final = false;
        }
    }

    fn apply_topic(&mut self, id: ConnectionId, topic: TopicId, now: Instant) -> Option<Update> {
        // Its partitions are ignored unless the topic itself is accepted.
        self.reply_topics[id] = None;
        self.topics[topic].is_wanted = false;
        let asked_again_at = self.next_question(topic);
        self.topics[topic].refreshed_at = now;
        // After a time of quiet, the wait for a missing topic starts again.
        let is_on_time = now <= asked_again_at + self.refresh.backoff.max_ms + SLOW_REPLY_MS;
        if !is_on_time && !self.refresh.follows_closely(now) {
            self.topics[topic].problem = None;
        }
        self.topics[topic].asked_after = self.refresh.asked_after;
        let fields = self.connections[id].fields();
        let (uuid, count) = (fields.uuid, fields.get(fields::COUNT) as u32);
        match fields.error() {
            Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
                return self.note_problem(topic, ErrorKind::UnknownTopic, now);
            }
            Some(code) => return self.note_problem(topic, ErrorKind::Broker(code), now),
            None if count == 0 => return self.note_problem(topic, ErrorKind::NoPartitions, now),
            None => {}
        }
        let state = &self.topics[topic];
        let has_ids = uuid != Uuid::default() && state.id != Uuid::default() && !state.is_outdated;
        // Ids have no order, so either may have come from a broker that lags. But one broker's view only
        // moves forward: the present id stands until its source takes it back, or leaves the cluster.
        let (reporter, source) = (self.broker_of(id), state.id_source);
        if has_ids
            && uuid != state.id
            && uuid == state.previous_id
            && reporter != source
            && self.brokers.is_listed(source)
        {
            self.refresh.ask_again_at = Some(source);
            self.want_topic(topic);
            return None;
        }
        let is_recreated = state.is_outdated || (has_ids && uuid != state.id);
        // A topic never shrinks, so a smaller count comes from a broker that lags.
        let count = if has_ids && !is_recreated { count.max(state.count) } else { count };
        let former_count = state.count;
        if let Err(kind) = self.topics.set_count(topic, count) {
            let update = self.note_problem(topic, kind, now);
            self.topics[topic].problem.iter_mut().for_each(|problem| problem.count = count);
            return update;
        }
        self.reply_topics[id] = Some(topic);
        let state = &mut self.topics[topic];
        if count != former_count || state.problem.is_some() {
            log::debug!("topic {} has {count} partitions", state.name);
        }
        state.problem = None;
        state.is_outdated = false;
        if uuid != Uuid::default() {
            state.id_source = reporter;
        }
        self.topics.set_id(topic, uuid, is_recreated);
        if is_recreated {
            self.topics.change_routes(topic, |route| *route = Route::NONE);
        }
        Some(Update::Topic { topic, is_recreated })
    }

    fn note_problem(&mut self, topic: TopicId, kind: ErrorKind, now: Instant) -> Option<Update> {
        self.topics.change_routes(topic, |route| *route = Route { epoch: route.epoch, ..Route::NONE });
        let state = &mut self.topics[topic];
        let ongoing = state.problem.filter(|problem| problem.kind == kind);
        let since = ongoing.map_or(now, |problem| problem.since);
        let is_final = match kind {
            ErrorKind::UnknownTopic | ErrorKind::NoPartitions => now >= since + self.refresh.topic_wait_ms,
            ErrorKind::Broker(code) => !code.is_retriable(),
            _ => true,
        };
        if ongoing.is_none() {
            log::debug!("topic {}: {kind}", state.name);
        }
        state.problem = Some(Problem { kind, since, is_final, count: 0 });
        is_final.then_some(Update::TopicFailed(topic, kind))
    }

    /// The topic's number of partitions, or `None` while it is being asked for. Only a reply since
    /// `asked_at` can say that it is missing.
    #[cfg_attr(not(feature = "std"), allow(dead_code, reason = "only the driver needs it"))]
    pub fn partition_count(&mut self, topic: TopicId, asked_at: Instant) -> Result<Option<u32>, Error> {
        let state = &self.topics[topic];
        match state.problem {
            None if state.count > 0 => return Ok(Some(state.count)),
            Some(problem) if problem.is_final && asked_at <= state.refreshed_at => {
                return Err(Error::from(problem.kind).in_topic(&state.name));
            }
            _ if !self.refresh.is_in_flight => self.want_topic(topic),
            _ => {}
        }
        Ok(None)
    }

    /// Keeps the first connection if it leads to a broker of the cluster, which saves a handshake.
    fn adopt_bootstrap_connection(&mut self) {
        let seed = &self.brokers[BrokerId::BOOTSTRAP].address;
        let Some(broker) = self
            .brokers
            .ids()
            .skip(1)
            .find(|&id| self.brokers.is_listed(id) && self.brokers[id].address == *seed)
        else {
            return;
        };
        let (from, to) = (self.id_of(BrokerId::BOOTSTRAP, Role::Control), self.id_of(broker, Role::Control));
        let is_idle = self.connections[from].is_ready() && self.connections[from].pending_requests() == 0;
        if is_idle && self.connections[to].is_closed() {
            self.connections.swap(from.0, to.0);
            self.connections[from].forget_failures();
            self.brokers[broker].link = Link::Up;
            self.brokers[BrokerId::BOOTSTRAP].link = Link::Unknown;
        }
    }

    /// Does as a broker asks with REBOOTSTRAP_REQUIRED (KIP-1102).
    fn return_to_bootstrap(&mut self, io: &mut Io<'_>) {
        self.close_all(io);
        self.brokers.unlist_all();
    }
}
