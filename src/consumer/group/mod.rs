//! Consumer groups, and committed offsets.
//!
//! `classic` and `consumer_protocol` (KIP-848, and KIP-932) each get a target from the coordinator. `rebalance` moves the
//! assignment towards it, and `commits` keeps the offsets. One request is in flight at a time, so no
//! answer can overtake another. A member that would hold up the others leaves, in `withdrawal`.

mod calls;
mod classic;
mod commits;
mod consumer_protocol;
mod describe;
mod leader;
mod listing;
mod metadata;
mod pattern;
#[cfg(feature = "std")]
mod queue;
mod rebalance;
mod subscription;
mod target;
#[cfg(feature = "transactions")]
mod transaction;
mod withdrawal;

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::string::String;
use alloc::vec::Vec;

use self::classic::Classic;
use self::commits::Commits;
pub(super) use self::commits::Ownership;
use self::consumer_protocol::ConsumerProtocol;
use self::describe::Description;
use self::leader::Leader;
use self::listing::Listing;
use self::metadata::CommitMetadata;
use self::rebalance::Revocation;
pub use self::rebalance::{Rebalance, RebalanceKind};
use self::subscription::Subscription;
use self::withdrawal::Withdrawal;
use super::Reader;
use super::assignment::Key;
use crate::cluster::{ConnectionId, TopicId, Topics, Update};
use crate::config::{Config, GroupProtocol, Settings, invalid};
use crate::connection::{Call, ConsumerCall, GroupCall, Owner, Request};
use crate::error::{Error, ErrorCode, ErrorKind, GroupError};
use crate::network::Io;
use crate::plan::{Plan, USUAL_ID_BYTES};
use crate::time::Instant;
use crate::wire::Api;
use crate::wire::requests::Member;
use crate::wire::writer::Writer;

/// The wait before a request is repeated after an error that is not retriable.
const REFUSED_WAIT_MS: u32 = 5_000;

/// The first version of Metadata whose reply has an error code of its own (KIP-1102).
const METADATA_ERROR_SINCE: u8 = 13;

enum Protocol {
    Classic(Box<Classic>),
    Consumer(ConsumerProtocol),
}

pub(super) struct Group {
    identity: Identity,
    /// `None` only while one of its methods runs.
    protocol: Option<Protocol>,
    subscription: Subscription,
    listing: Listing,
    is_leaving: bool,
    /// Its id has been given to a transaction.
    #[cfg(feature = "transactions")]
    is_transactional: core::sync::atomic::AtomicBool,
    /// The application will not poll again, so a revoke waits for nothing but its commit.
    is_closing: bool,
    /// The partitions that this member is to have, in order, unless it has them all.
    target: Option<Vec<Key>>,
    revocation: Option<Revocation>,
    /// A work queue has unsettled jobs of the partitions that are being revoked.
    is_revoke_held: bool,
    announces_every_round: bool,
    events: VecDeque<Rebalance>,
    commits: Commits,
    metadata: CommitMetadata,
    /// What `poll` returns next, and the last cause that it returned.
    error: Option<Error>,
    last_refusal: Option<ErrorKind>,

    in_flight: Option<Api>,
    sent_at: Instant,
    retry_at: Instant,
    failures: u8,
    heartbeat_at: Instant,
    /// When the coordinator is last known to have heard from this member.
    heard_at: Instant,
    /// When to ask why this member has been given nothing.
    describe_at: Instant,
    description: Description,
    withdrawal: Withdrawal,

    heartbeat_ms: u32,
    session_ms: u32,
    rebalance_ms: u32,
    revoke_wait_ms: u32,
    metadata_max_age_ms: u32,
}

struct Identity {
    group: String,
    member: String,
    instance: Option<String>,
    /// -1 while this is not a member.
    generation: i32,
}

impl Identity {
    fn wire(&self) -> Member<'_> {
        Member {
            group: &self.group,
            id: &self.member,
            instance: self.instance.as_deref(),
            generation: self.generation,
        }
    }
}

impl Group {
    pub const PARTITION_COST_BYTES: usize = size_of::<Ownership>() + 40;

    /// Adds the group's shares, and returns what its requests take in the control pool.
    pub fn plan(plan: &mut Plan, settings: &Settings) -> usize {
        // Beside its offsets, a partition has a place in a target, in the new part of one, and in an event.
        let route_bytes = plan.spare_routes * Topics::PARTITION_COST_BYTES;
        plan.add_table("group partitions", plan.partitions, Self::PARTITION_COST_BYTES);
        plan.add("routes of other members", route_bytes);
        // A broker makes a member's id by adding 37 bytes to its client id or instance id.
        let own_id_bytes =
            plan.client_id_bytes.max(settings.instance_id.as_ref().map_or(0, String::len)) + 37;
        plan.max_id_bytes = (plan.budget_bytes() / 2048).clamp(own_id_bytes, i16::MAX as usize) as u16;
        // The parser, this member and the leader's id each have a copy.
        let long_ids = [plan.max_id_bytes.into(), settings.group_id.as_ref().map_or(0, String::len)];
        let id_bytes =
            3 * long_ids.iter().map(|bytes: &usize| bytes.saturating_sub(USUAL_ID_BYTES)).sum::<usize>();
        let state_bytes = size_of::<Self>() + size_of::<Classic>() + 1024 + id_bytes;
        plan.add("group members", state_bytes + Leader::share_bytes(plan.budget_bytes()));
        2048 + id_bytes
    }

    pub fn new(config: &Config, c: &mut Reader, share_member: Option<&str>) -> Result<Option<Self>, Error> {
        let settings = &config.settings;
        let Some(group) = settings.group_id.clone() else { return Ok(None) };
        if settings.heartbeat_ms() >= settings.session_timeout_ms() {
            return Err(invalid("heartbeat.interval.ms must be less than session.timeout.ms"));
        }
        c.cluster.reserve_coordinator();
        let plan = &c.settings.plan;
        c.assignment.ownerships = plan.residency.table(plan.partitions);
        let protocol = match (settings.group_protocol(), &settings.assignors, &settings.remote_assignor) {
            (GroupProtocol::Share, ..) => {
                Protocol::Consumer(ConsumerProtocol::new(None, share_member, false))
            }
            (GroupProtocol::Classic, _, None) => Protocol::Classic(Box::new(Classic::new(
                settings.assignors(),
                Leader::share_bytes(plan.budget_bytes()),
            ))),
            (GroupProtocol::Consumer, None, assignor) => Protocol::Consumer(ConsumerProtocol::new(
                assignor.clone(),
                None,
                config.unique_seed(0).is_none(),
            )),
            (GroupProtocol::Classic, ..) => {
                return Err(invalid("group.remote.assignor needs group.protocol=consumer"));
            }
            _ => return Err(invalid("partition.assignment.strategy needs group.protocol=classic")),
        };
        Ok(Some(Self {
            identity: Identity {
                group,
                member: String::new(),
                instance: settings.instance_id.clone(),
                generation: -1,
            },
            protocol: Some(protocol),
            subscription: Subscription::default(),
            listing: Listing::default(),
            is_leaving: false,
            #[cfg(feature = "transactions")]
            is_transactional: false.into(),
            is_closing: false,
            target: None,
            revocation: None,
            is_revoke_held: false,
            announces_every_round: false,
            events: VecDeque::new(),
            commits: Commits::new(settings),
            metadata: CommitMetadata::default(),
            error: None,
            last_refusal: None,
            in_flight: None,
            sent_at: Instant::PAST,
            retry_at: Instant::PAST,
            failures: 0,
            heartbeat_at: Instant::PAST,
            heard_at: Instant::PAST,
            describe_at: Instant::NEVER,
            description: Description::default(),
            withdrawal: Withdrawal::default(),
            heartbeat_ms: settings.heartbeat_ms(),
            session_ms: settings.session_timeout_ms(),
            rebalance_ms: settings.rebalance_timeout_ms(),
            revoke_wait_ms: settings.revoke_wait_ms().min(settings.rebalance_timeout_ms() / 2),
            metadata_max_age_ms: settings.metadata_max_age_ms(),
        }))
    }

    /// Whether the group, rather than the application, decides what is assigned.
    pub fn is_in_charge(&self) -> bool {
        self.subscription.is_active() || self.is_leaving
    }

    /// Whether nothing can be read until the coordinator has answered.
    pub fn is_starting(&self, c: &Reader) -> bool {
        (self.subscription.is_active() && !self.is_member())
            || c.assignment.partitions.iter().any(commits::needs_committed)
    }

    /// Whether the group needs `topic` to keep its id.
    pub fn refers_to(&self, topic: TopicId) -> bool {
        let is_being_assigned = match &self.protocol {
            Some(Protocol::Classic(classic)) => classic.refers_to(topic),
            Some(Protocol::Consumer(protocol)) => protocol.refers_to(topic),
            None => true,
        };
        is_being_assigned
            || self.subscription.contains(topic)
            || self.listing.refers_to(topic)
            || self.target.iter().flatten().any(|key| key.topic == topic)
    }

    /// Drops what is known to be wrong with a topic, which is well again or about to lose its id.
    pub fn forget_topic(&mut self, topic: TopicId) {
        self.withdrawal.note_topic(topic, None);
        self.subscription.forget_reported(topic);
    }

    /// Whether only the pattern subscribes to `topic`.
    pub fn is_matched(&self, topic: TopicId) -> bool {
        self.subscription.is_matched(topic)
    }

    /// Has the coordinator told of the subscription's new topics.
    fn resubscribe(&mut self) {
        match &mut self.protocol {
            Some(Protocol::Classic(classic)) => classic.wants_join = true,
            Some(Protocol::Consumer(protocol)) => protocol.needs_full_heartbeat = true,
            None => {}
        }
    }

    fn finish_leaving(&mut self, c: &mut Reader) {
        log::debug!("group {}: this member has left", self.identity.group);
        self.lose(c, GroupError::PartitionsLost.into());
        self.identity.member.clear();
        self.is_leaving = false;
        if let Some(report) = self.withdrawal.take_report().filter(|_| self.subscription.is_active()) {
            self.error = Some(report);
        }
    }

    /// A static member that closes keeps its place, so that a restart moves nothing.
    fn keeps_place(&self) -> bool {
        self.identity.instance.is_some() && !self.withdrawal.is_under_way()
    }

    fn rejoin_if(&mut self, is_needed: bool) {
        if let Some(Protocol::Classic(classic)) = &mut self.protocol {
            classic.wants_join |= is_needed;
        }
    }

    /// Whether the topics are known, and the last assignment has been carried out.
    fn can_join(&self) -> bool {
        self.subscription.is_active() && !self.awaits_listing() && self.is_reconciled()
    }

    fn is_share(&self) -> bool {
        matches!(&self.protocol, Some(Protocol::Consumer(protocol)) if protocol.is_share())
    }

    fn is_member(&self) -> bool {
        self.identity.generation >= 0
    }

    fn with_protocol<T>(&mut self, act: impl FnOnce(&mut Protocol, &mut Self) -> T) -> Option<T> {
        let mut protocol = self.protocol.take()?;
        let result = act(&mut protocol, self);
        self.protocol = Some(protocol);
        Some(result)
    }

    /// Fires the group's timers, and sends the request that is most due.
    pub fn schedule(&mut self, c: &mut Reader, io: &mut Io<'_>) {
        // While a join is held, the coordinator does not count the time.
        if self.is_member() && !matches!(self.in_flight, Some(Api::JoinGroup | Api::SyncGroup)) {
            match io.now >= self.heard_at + self.session_ms {
                true => self.lose(c, GroupError::SessionExpired.into()),
                false => c.cluster.wake_by(self.heard_at + self.session_ms),
            }
        }
        self.check_capacity(c, io.now);
        self.commits.tick(c, io.now);
        self.reconcile(c, io.now);
        self.watch_topics(c, io.now);
        if self.is_leaving && matches!(self.in_flight, Some(Api::JoinGroup | Api::SyncGroup)) {
            let id = c.cluster.coordinator_id();
            c.cluster.close(id, io);
        }
        if let Some(Protocol::Classic(classic)) = &mut self.protocol {
            classic.continue_sync(c, io);
        }
        if self.in_flight.is_some() || (self.is_in_charge() && self.stays_away(c, io.now)) {
            return;
        }
        if io.now < self.retry_at {
            return c.cluster.wake_by(self.retry_at);
        }
        // Commits go before a join, which can take minutes, but never hold up a heartbeat.
        let is_heartbeat_due = self.is_member() && io.now >= self.heartbeat_at;
        if !is_heartbeat_due && self.send_offsets(c, io) {
            return;
        }
        // The other members wait for a sync, so nothing goes between it and its join.
        let owes_sync = matches!(&self.protocol, Some(Protocol::Classic(classic)) if classic.owes_sync());
        if !is_heartbeat_due && !owes_sync && self.send_listing(c, io) {
            return;
        }
        self.with_protocol(|protocol, group| match protocol {
            Protocol::Classic(classic) => classic.send(group, c, io),
            Protocol::Consumer(protocol) => protocol.send(group, c, io),
        });
        if self.is_member() && self.in_flight.is_none() && !is_heartbeat_due {
            c.cluster.wake_by(self.heartbeat_at);
            self.send_describe(c, io);
        }
    }

    fn watch_topics(&mut self, c: &mut Reader, now: Instant) {
        if self.subscription.topics().is_empty() {
            return;
        }
        c.cluster.keep_metadata_fresh(now);
        if self.subscription.topics().iter().any(|&topic| c.cluster.topics[topic].live_count() == 0) {
            c.cluster.want_metadata();
        }
    }

    /// The coordinator's connection and the version of `api` there, if a request can go now.
    fn prepare(
        &mut self,
        c: &mut Reader,
        io: &mut Io<'_>,
        purpose: GroupCall,
        api: Api,
        wait_ms: u32,
    ) -> Option<Call> {
        let id = c.cluster.coordinator(&self.identity.group, io).transpose()?;
        let version = id.and_then(|id| c.cluster.version(id, api)).and_then(|version| {
            let lacks_instances = api == Api::JoinGroup && version < 5 && self.identity.instance.is_some();
            if lacks_instances {
                Err(ErrorKind::UnsupportedApi("JoinGroup with group.instance.id"))
            } else {
                Ok(version)
            }
        });
        let version = version.inspect_err(|&kind| self.refuse(c, kind.into(), io.now)).ok()?;
        Some(Call {
            owner: Owner::Consumer(ConsumerCall::Group(purpose)),
            api,
            version,
            wait_ms: Some(wait_ms),
        })
    }

    /// Sends on the prepared connection. `body` gets who is speaking, and the consumer to read from.
    fn send(
        &mut self,
        c: &mut Reader,
        io: &mut Io<'_>,
        call: Call,
        body: impl FnOnce(&mut Writer<'_>, &Self, View<'_>),
    ) -> bool {
        let id = c.cluster.coordinator_id();
        let assignment = &c.assignment;
        if c.cluster.request(id, call, io, |w, topics| body(w, self, View { topics, assignment })).is_none() {
            // Stalled connections hold the control pool, unless the request can never fit it.
            self.back_off(c, io.now);
            if self.failures <= 10 {
                return false;
            }
            // The others wait for a member that cannot join or sync.
            if matches!(call.api, Api::JoinGroup | Api::SyncGroup) && self.is_member() {
                self.withdraw_at_once(c, GroupError::TooLarge.into(), io.now);
            } else {
                self.refuse(c, GroupError::TooLarge.into(), io.now);
            }
            return false;
        }
        self.in_flight = Some(call.api);
        self.sent_at = io.now;
        true
    }

    /// Takes an update from the coordinator's connection. False if it must wait for more bytes.
    pub fn receive(&mut self, c: &mut Reader, call: GroupCall, update: Update, io: &mut Io<'_>) -> bool {
        let id = c.cluster.coordinator_id();
        let (Update::Part(request, _) | Update::Done(request) | Update::Lost(request)) = update else {
            return true;
        };
        match update {
            Update::Done(_) => self.in_flight = None,
            // A member that is leaving closes the connection itself, to get past a join that is held.
            Update::Lost(_)
                if self.is_leaving && matches!(request.call.api, Api::JoinGroup | Api::SyncGroup) =>
            {
                self.in_flight = None;
            }
            Update::Lost(_) => {
                self.in_flight = None;
                self.back_off(c, io.now);
            }
            _ => {}
        }
        // A new assignment or listing may leave topics unused.
        if call != GroupCall::CommittedOffsets && !matches!(update, Update::Part(..)) {
            c.topic_use.note_change();
        }
        match call {
            GroupCall::CommittedOffsets => self.receive_offsets(c, id, update, io.now),
            GroupCall::TopicListing if self.receive_listing(c, id, update, io.now) => self.resubscribe(),
            GroupCall::TopicListing => {}
            GroupCall::Describe => return self.receive_describe(c, id, update, io),
            GroupCall::Membership => return self.receive_membership(c, id, update, io),
        }
        true
    }

    fn receive_membership(
        &mut self,
        c: &mut Reader,
        id: ConnectionId,
        update: Update,
        io: &mut Io<'_>,
    ) -> bool {
        let has_progressed = self.with_protocol(|protocol, group| match protocol {
            Protocol::Classic(classic) => classic.receive(group, c, id, update, io),
            Protocol::Consumer(protocol) => {
                protocol.receive(group, c, id, update, io.now);
                true
            }
        });
        has_progressed == Some(true)
    }

    /// Hears what the cluster has learnt, whichever connection it came on.
    pub fn observe(&mut self, c: &mut Reader, update: Update, now: Instant) {
        match (update, &mut self.protocol) {
            (Update::CoordinatorRefused(code), _) => self.refuse(c, ErrorKind::Broker(code).into(), now),
            (Update::TopicFailed(topic, ErrorKind::UnknownTopic), _)
                if self.subscription.is_matched(topic) =>
            {
                self.forget_topic(topic);
                self.listing.hurry();
            }
            (Update::TopicFailed(topic, kind), _) => {
                self.withdrawal.note_topic(topic, Some(kind));
                let can_report = self.subscription.contains(topic) && self.error.is_none();
                // An assigned partition reports for itself.
                if can_report
                    && c.assignment.of_topic(topic).is_empty()
                    && self.subscription.note_reported(topic)
                {
                    self.error = Some(Error::from(kind).in_topic(&c.cluster.topics[topic].name));
                }
            }
            (Update::Topic { topic, .. }, _) => self.forget_topic(topic),
            (Update::Metadata, Some(Protocol::Classic(classic))) => classic.compare_counts(c),
            (Update::Metadata, Some(Protocol::Consumer(protocol))) => protocol.retry_unknown_topics(),
            _ => {}
        }
    }

    /// Notes an answer that shows this member to be alive in the coordinator's eyes.
    fn note_contact(&mut self, heard_at: Instant, now: Instant) {
        self.heard_at = heard_at;
        self.heartbeat_at = now + self.heartbeat_ms;
        self.failures = 0;
        self.last_refusal = None;
    }

    fn back_off(&mut self, c: &mut Reader, now: Instant) {
        self.retry_at = now + c.settings.backoff.after_failure(&mut self.failures, c.cluster.random());
        c.cluster.wake_by(self.retry_at);
    }

    /// Whether a Metadata reply of the coordinator's says REBOOTSTRAP_REQUIRED, in which case it backs off.
    fn is_metadata_refused(
        &mut self,
        c: &mut Reader,
        id: ConnectionId,
        request: Request,
        now: Instant,
    ) -> bool {
        if request.call.version < METADATA_ERROR_SINCE || c.cluster.fields(id).error().is_none() {
            return false;
        }
        c.cluster.forget_coordinator();
        self.back_off(c, now);
        true
    }

    /// Acts on a code that means the same in every request.
    fn handle_error(&mut self, c: &mut Reader, code: ErrorCode, now: Instant) {
        let error = Error::from(ErrorKind::Broker(code));
        log::debug!("group {}: the coordinator refused a request: {error}", self.identity.group);
        match code {
            ErrorCode::NOT_COORDINATOR | ErrorCode::COORDINATOR_NOT_AVAILABLE => {
                c.cluster.forget_coordinator();
                self.back_off(c, now);
            }
            ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::ILLEGAL_GENERATION | ErrorCode::FENCED_MEMBER_EPOCH => {
                self.lose(c, error);
                if code == ErrorCode::UNKNOWN_MEMBER_ID {
                    self.identity.member.clear();
                }
                self.back_off(c, now);
            }
            // Another member has this group.instance.id (KIP-345), and joining again would fence it.
            ErrorCode::FENCED_INSTANCE_ID => {
                self.lose(c, error.clone());
                self.subscription.clear();
                self.identity.member.clear();
                self.refuse(c, error, now);
            }
            _ if code.is_retriable() => self.back_off(c, now),
            _ => self.refuse(c, error, now),
        }
    }

    /// Has `poll` return `error`, once, and goes on trying slowly.
    fn refuse(&mut self, c: &mut Reader, error: Error, now: Instant) {
        self.retry_at = now + REFUSED_WAIT_MS.min(self.session_ms / 3);
        c.cluster.wake_by(self.retry_at);
        self.commits.abandon(c, &error);
        if self.last_refusal.replace(error.kind()) != Some(error.kind()) {
            self.error = Some(error);
        }
    }

    /// Whether `next_batch` has something of the group's to do.
    pub fn needs_application(&self) -> bool {
        self.error.is_some()
            || self.commits.has_unreported_gap()
            || !self.events.is_empty()
            || self.revocation.as_ref().is_some_and(Revocation::is_unreleased)
    }

    /// The start of `next_batch`: the application is done with every rebalance so far.
    pub fn resume(&mut self, c: &mut Reader) -> Result<(), Error> {
        self.release(c);
        self.commits.forget_loss();
        self.error.take().map_or(Ok(()), Err)
    }
}

/// What a request reads of the consumer while a connection is being written to.
#[derive(Clone, Copy)]
struct View<'a> {
    topics: &'a Topics,
    assignment: &'a super::assignment::Assignment,
}
