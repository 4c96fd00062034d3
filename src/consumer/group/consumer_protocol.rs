//! The KIP-848 protocol: heartbeats that carry the subscription out and the assignment back.
//!
//! A share group's heartbeats (KIP-932) are the same, except that its members do not report what they have.

use alloc::format;
use alloc::string::String;

use super::Group;
use super::target::Target;
use crate::cluster::{ConnectionId, TopicId, Update};
use crate::connection::GroupCall;
use crate::consumer::Reader;
use crate::consumer::assignment::Key;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::network::Io;
use crate::time::Instant;
use crate::wire::Api;
use crate::wire::fields;
use crate::wire::requests::{self, Member, Subscription};
use crate::wire::schema::Part;

/// The epochs that mean joining, leaving, and leaving for a restart.
const JOIN: i32 = 0;
const LEAVE: i32 = -1;
const LEAVE_STATIC: i32 = -2;

#[derive(Default)]
pub(super) struct ConsumerProtocol {
    assignor: Option<String>,
    /// In a share group, the member's id. It never changes, because the brokers' sessions go by it.
    share_member: Option<String>,
    /// Another member may have the same seed, and would draw the same id.
    lacks_unique_seed: bool,
    /// The next heartbeat must say everything, which also gets the whole assignment back.
    pub needs_full_heartbeat: bool,
    /// The coordinator may have acted on a report of what this member has, and its answer has not come.
    pub is_uncertain: bool,
    /// An assignment has come, and the coordinator waits to hear that it has been carried out.
    owes_report: bool,
    has_unknown_topics: bool,
    /// The coordinator may have a regex for this member, which it keeps until it gets an empty one.
    has_sent_regex: bool,
    is_join_sent: bool,
    is_leave_sent: bool,
    /// The assignment and the message of the reply being read.
    incoming: Option<Target>,
    message: Option<String>,
}

impl ConsumerProtocol {
    pub fn new(assignor: Option<String>, share_member: Option<&str>, lacks_unique_seed: bool) -> Self {
        Self { assignor, lacks_unique_seed, share_member: share_member.map(Into::into), ..Self::default() }
    }

    pub fn is_share(&self) -> bool {
        self.share_member.is_some()
    }

    /// Whether the assignment being read has `topic`.
    pub fn refers_to(&self, topic: TopicId) -> bool {
        self.incoming.as_ref().is_some_and(|incoming| incoming.refers_to(topic))
    }

    /// An assignment names topics by id, and new metadata may know the ones that were skipped.
    pub fn retry_unknown_topics(&mut self) {
        self.needs_full_heartbeat |= core::mem::take(&mut self.has_unknown_topics);
    }

    pub fn send(&mut self, group: &mut Group, c: &mut Reader, io: &mut Io<'_>) {
        let leaves = group.is_leaving && c.assignment.partitions.is_empty();
        if leaves && group.identity.member.is_empty() {
            return group.finish_leaving(c);
        }
        let joins = !group.is_member() && !leaves;
        let api = if self.is_share() { Api::ShareGroupHeartbeat } else { Api::ConsumerGroupHeartbeat };
        let reports = self.owes_report && !self.is_share() && group.is_reconciled();

        let is_due = match joins {
            true => group.can_join(),
            false => leaves || reports || self.needs_full_heartbeat || io.now >= group.heartbeat_at,
        };
        let Some(mut call) = is_due.then(|| group.prepare(c, io, GroupCall::Membership, api, 0)).flatten()
        else {
            return;
        };
        if group.identity.member.is_empty() && self.lacks_unique_seed {
            // In version 0 the coordinator draws the id. That costs a session's wait if its answer is lost.
            call.version = 0;
        } else if group.identity.member.is_empty() {
            let random = c.cluster.random();
            let draw = || (0..4).map(|_| format!("{:08x}", random.below(u32::MAX))).collect();
            group.identity.member = self.share_member.clone().unwrap_or_else(draw);
        }
        let is_full = !leaves && (joins || self.needs_full_heartbeat);
        let has_regex = !self.is_share()
            && call.version >= requests::REGEX_SINCE
            && group.subscription.broker_regex().is_some();
        let is_sent = group.send(c, io, call, |w, group, view| {
            let generation = match (leaves, group.keeps_place()) {
                (true, false) => LEAVE,
                (true, true) => LEAVE_STATIC,
                (false, _) => group.identity.generation.max(JOIN),
            };
            let (regex, topics) = match has_regex {
                true => (group.subscription.broker_regex(), &[][..]),
                false => (self.has_sent_regex.then_some(""), group.subscription.topics()),
            };
            let topics = topics.iter().map(|&topic| &*view.topics[topic].name);
            if self.is_share() {
                let member = Member { generation, ..group.identity.wire() };
                return requests::share_group_heartbeat(w, member, is_full.then_some(topics));
            }
            let subscription =
                Subscription { rebalance_ms: group.rebalance_ms, topics, assignor: self.assignor.as_deref() };
            let owned = view
                .assignment
                .partitions
                .iter()
                .map(|a| (view.topics[a.key.topic].wire_name(), a.key.partition));
            requests::consumer_group_heartbeat(
                w,
                Member { generation, ..group.identity.wire() },
                regex.filter(|_| is_full),
                is_full.then_some(subscription),
                (is_full || reports).then_some(owned),
            );
        });
        if is_sent {
            if joins {
                log::debug!("group {}: joining", group.identity.group);
            }
            self.needs_full_heartbeat = false;
            self.has_sent_regex |= is_full && has_regex;
            self.is_join_sent = joins;
            self.is_leave_sent = leaves;
            self.is_uncertain |= is_full || reports;
            self.owes_report &= !reports;
        }
    }

    pub fn receive(
        &mut self,
        group: &mut Group,
        c: &mut Reader,
        id: ConnectionId,
        update: Update,
        now: Instant,
    ) {
        let fields = c.cluster.fields(id);
        match update {
            Update::Part(_, Part::Message) => self.message = fields.error().map(|_| fields.text().into()),
            Update::Part(_, Part::Head) => self.incoming = Some(Target::default()),
            Update::Part(_, Part::Partition) => {
                let is_current = |&topic: &TopicId| {
                    let known = &c.cluster.topics[topic];
                    known.id == fields.uuid && !known.is_retired
                };
                let topic = c.cluster.reply_topic(id).filter(is_current);
                self.has_unknown_topics |= topic.is_none();
                if let Some((incoming, topic)) = self.incoming.as_mut().zip(topic) {
                    incoming.add(c, Key { topic, partition: fields.get(fields::PARTITION) });
                }
            }
            Update::Done(_) => match fields.error() {
                code if self.is_leave_sent && !code.is_some_and(ErrorCode::is_retriable) => {
                    group.finish_leaving(c)
                }
                Some(code) => self.take_refusal(group, c, code, now),
                None => self.take_answer(group, c, id, now),
            },
            Update::Lost(_) => {
                self.needs_full_heartbeat = true;
                self.incoming = None;
            }
            _ => {}
        }
    }

    fn take_answer(&mut self, group: &mut Group, c: &mut Reader, id: ConnectionId, now: Instant) {
        let fields = c.cluster.fields(id);
        // The membership was given up while this was on its way.
        if !group.is_member() && !self.is_join_sent {
            return self.incoming = None;
        }
        if !fields.text().is_empty() && fields.text() != group.identity.member {
            group.identity.member = fields.text().into();
        }
        let epoch = fields.get(fields::consumer_group_heartbeat::MEMBER_EPOCH).max(JOIN);
        if core::mem::replace(&mut group.identity.generation, epoch) != epoch {
            log::debug!("group {}: the member epoch is {epoch}", group.identity.group);
            // A share group sends an assignment once, and a late heartbeat may have taken it.
            self.needs_full_heartbeat |= self.is_share() && self.incoming.is_none();
        }
        group.heartbeat_ms =
            fields.get(fields::consumer_group_heartbeat::HEARTBEAT_INTERVAL_MS).clamp(10, 3_600_000) as u32;
        // KIP-848 does not tell a member its session timeout, which is at least two heartbeats.
        group.session_ms = group.session_ms.max(group.heartbeat_ms.saturating_mul(2));
        group.note_contact(group.sent_at, now);
        self.is_uncertain = false;
        if let Some(target) = self.incoming.take() {
            self.owes_report = true;
            group.accept(c, target, now);
        }
        if self.has_unknown_topics {
            // The broker may have matched a topic that is newer than the last listing.
            group.listing.hurry();
            c.cluster.want_metadata();
        }
    }

    fn take_refusal(&mut self, group: &mut Group, c: &mut Reader, code: ErrorCode, now: Instant) {
        self.needs_full_heartbeat = true;
        self.incoming = None;
        group.handle_error(c, code, now);
        let is_this_one = |error: &&mut Error| error.kind() == ErrorKind::Broker(code);
        if let Some((error, message)) = group.error.as_mut().filter(is_this_one).zip(self.message.take()) {
            *error = if message.is_empty() { error.clone() } else { error.clone().with_detail(message) };
        }
    }
}
