//! The classic protocol: join, sync, and heartbeats until the next round.

use alloc::string::String;
use alloc::vec::Vec;

use super::Group;
use super::leader::{Leader, MemberList};
use super::target::TargetReader;
use crate::cluster::{ConnectionId, TopicId, Update};
use crate::config::Assignor;
use crate::connection::GroupCall;
use crate::consumer::Reader;
use crate::consumer::assignment::Key;
use crate::error::{ErrorCode, ErrorKind, LinkError};
use crate::network::Io;
use crate::time::Instant;
use crate::wire::consumer_protocol::encode_subscription;
use crate::wire::fields;
use crate::wire::schema::Part;
use crate::wire::{Api, requests};

/// Each refused assignment starts another rebalance, so a leader gives up after this many in a row.
const MAX_REFUSED_SYNCS: u8 = 3;

pub(super) struct Classic {
    assignors: Vec<Assignor>,
    pub wants_join: bool,
    /// From the first join of a round until its sync. The coordinator refuses commits meanwhile.
    pub is_joining: bool,
    /// The answer to the last join, until it has been synced.
    round: Option<Round>,
    /// The generation of the last sync, which is when the partitions that are held were given.
    owned_since: i32,
    /// From a join that makes this member the leader until the next.
    leader: Option<Leader>,
    leader_bytes: usize,
    refused_syncs: u8,
    /// The reply being read.
    joined: JoinReply,
    synced: TargetReader,
}

#[derive(Clone, Copy)]
struct Round {
    assignor: Assignor,
    /// A static leader that has come back finds the assignment made (KIP-814).
    keeps_assignment: bool,
}

#[derive(Default)]
struct JoinReply {
    assignor: Option<Assignor>,
    leader_id: String,
    keeps_assignment: bool,
    /// Only the leader is sent one.
    members: Option<MemberList>,
}

impl Classic {
    pub fn new(assignors: Vec<Assignor>, leader_bytes: usize) -> Self {
        Self {
            assignors,
            wants_join: true,
            is_joining: false,
            round: None,
            owned_since: -1,
            leader: None,
            leader_bytes,
            refused_syncs: 0,
            joined: JoinReply::default(),
            synced: TargetReader::default(),
        }
    }

    fn is_cooperative(&self) -> bool {
        self.assignors == [Assignor::CooperativeSticky]
    }

    /// Whether a join has been answered, and its SyncGroup has yet to be sent.
    pub fn owes_sync(&self) -> bool {
        self.round.is_some()
    }

    /// Whether the assignment being read has `topic`.
    pub fn refers_to(&self, topic: TopicId) -> bool {
        self.synced.refers_to(topic)
    }

    /// Hears that the client has new metadata.
    pub fn compare_counts(&mut self, c: &Reader) {
        if let Some(leader) = &mut self.leader {
            leader.compare_counts(c);
        }
    }

    /// Goes on writing a leader's SyncGroup request, if one is unfinished.
    pub fn continue_sync(&mut self, c: &mut Reader, io: &mut Io<'_>) {
        if let Some(leader) = &mut self.leader {
            leader.continue_sync(c, io);
        }
    }

    pub fn send(&mut self, group: &mut Group, c: &mut Reader, io: &mut Io<'_>) {
        if !group.is_member() {
            self.wants_join = true;
        }
        if !group.is_member() || group.is_leaving {
            if self.round.take().is_some() {
                c.cluster.wake();
            }
            self.leader = None;
        }
        if group.is_leaving {
            if core::mem::take(&mut self.is_joining) {
                c.cluster.wake();
            }
            if c.assignment.partitions.is_empty() {
                return self.leave(group, c, io);
            }
        } else if let Some(round) = self.round {
            return self.sync(group, c, io, round);
        } else if self.wants_join && group.can_join() {
            let keeps = |key: &Key| self.is_cooperative() && group.subscription.contains(key.topic);
            let kept: Vec<Key> =
                c.assignment.partitions.iter().map(|assigned| assigned.key).filter(keeps).collect();
            if kept.len() == c.assignment.partitions.len() {
                return self.join(group, c, io);
            }
            self.is_joining = false;
            group.set_target(c, kept);
        }
        if group.is_member() && io.now >= group.heartbeat_at {
            if let Some(call) = group.prepare(c, io, GroupCall::Membership, Api::Heartbeat, 0) {
                group.send(c, io, call, |w, group, _| requests::heartbeat(w, group.identity.wire()));
            }
        } else if let Some(leader) = self.leader.as_mut().filter(|_| !self.wants_join) {
            leader.ask_for_counts(group, c, io);
        }
    }

    fn join(&mut self, group: &mut Group, c: &mut Reader, io: &mut Io<'_>) {
        // The coordinator waits for the slowest member, whose timeout may be longer than ours.
        let Some(call) =
            group.prepare(c, io, GroupCall::Membership, Api::JoinGroup, group.rebalance_ms.max(300_000))
        else {
            return;
        };
        let is_sent = group.send(c, io, call, |w, group, view| {
            let name = |topic: TopicId| &*view.topics[topic].name;
            let topics = group.subscription.topics().iter().map(|&topic| name(topic));
            let by_topic = view.assignment.partitions.chunk_by(|one, next| one.key.topic == next.key.topic);
            let owned = by_topic
                .map(|run| (name(run[0].key.topic), run.iter().map(|assigned| assigned.key.partition)));
            let generation = if group.is_member() { self.owned_since } else { -1 };
            let assignors = self.assignors.iter().map(|assignor| assignor.name());
            let timeouts = [group.session_ms, group.rebalance_ms];
            requests::join_group(w, group.identity.wire(), timeouts, assignors, |output| {
                encode_subscription(output, topics.clone(), owned.clone(), generation);
            });
        });
        if is_sent {
            log::debug!("group {}: joining", group.identity.group);
            self.wants_join = false;
            self.is_joining = true;
            self.leader = None;
            self.joined = JoinReply::default();
            group.describe_at = Instant::NEVER;
        }
    }

    fn sync(&mut self, group: &mut Group, c: &mut Reader, io: &mut Io<'_>, round: Round) {
        if let Some(leader) = self.leader.as_mut().filter(|leader| !leader.is_assigned()) {
            return leader.ask_for_counts(group, c, io);
        }
        let Some(call) = group.prepare(c, io, GroupCall::Membership, Api::SyncGroup, group.rebalance_ms)
        else {
            return;
        };
        let is_sent = match &mut self.leader {
            Some(leader) if !round.keeps_assignment => leader.begin_sync(group, c, io, call),
            _ => group.send(c, io, call, |w, group, _| {
                requests::sync_group(w, group.identity.wire(), round.assignor.name(), None);
            }),
        };
        if is_sent {
            self.round = None;
            self.synced = TargetReader::default();
        }
    }

    fn leave(&mut self, group: &mut Group, c: &mut Reader, io: &mut Io<'_>) {
        if group.identity.member.is_empty() || group.keeps_place() {
            return group.finish_leaving(c);
        }
        if let Some(call) = group.prepare(c, io, GroupCall::Membership, Api::LeaveGroup, 0) {
            group.send(c, io, call, |w, group, _| requests::leave_group(w, group.identity.wire()));
        }
    }

    /// False if it must wait for more bytes.
    pub fn receive(
        &mut self,
        group: &mut Group,
        c: &mut Reader,
        id: ConnectionId,
        update: Update,
        io: &mut Io<'_>,
    ) -> bool {
        match update {
            Update::Part(request, _) | Update::Done(request) if request.call.api == Api::Metadata => {
                self.receive_counts(group, c, id, update, io.now);
            }
            Update::Part(request, Part::Bytes) if request.call.api == Api::SyncGroup => {
                return self.synced.read(c, id, io);
            }
            Update::Part(_, Part::Bytes) => {
                let members = &mut self.joined.members;
                return c
                    .cluster
                    .pass_raw(id, io, |bytes, _| members.iter_mut().for_each(|list| list.add_bytes(bytes)));
            }
            Update::Part(_, part) => self.read_join(group, c, id, part),
            Update::Done(request) => {
                self.finish(group, c, id, request.call.api, io.now);
            }
            Update::Lost(request) => {
                self.wants_join |= matches!(request.call.api, Api::JoinGroup | Api::SyncGroup);
                self.synced = TargetReader::default();
            }
            _ => {}
        }
        true
    }

    fn read_join(&mut self, group: &mut Group, c: &Reader, id: ConnectionId, part: Part) {
        let fields = c.cluster.fields(id);
        let reply = &mut self.joined;
        match part {
            Part::Assignor => {
                reply.assignor =
                    self.assignors.iter().copied().find(|assignor| assignor.name() == fields.text());
            }
            Part::Leader => reply.leader_id = fields.text().into(),
            Part::Head if matches!(fields.error(), None | Some(ErrorCode::MEMBER_ID_REQUIRED)) => {
                group.identity.member = fields.text().into();
                reply.keeps_assignment = fields.get(fields::join_group::SKIP_ASSIGNMENT) == 1;
            }
            Part::Member if reply.leader_id == group.identity.member => {
                let Some(assignor) = reply.assignor else { return };
                let count = fields.get(fields::COUNT) as usize;
                let list =
                    reply.members.get_or_insert_with(|| MemberList::new(assignor, count, self.leader_bytes));
                list.add_member(fields.text());
                if fields.is_text_cut() {
                    list.refuse_long_id();
                }
            }
            Part::Instance => reply.members.iter_mut().for_each(|list| list.add_instance(fields.text())),
            _ => {}
        }
    }

    fn receive_counts(
        &mut self,
        group: &mut Group,
        c: &mut Reader,
        id: ConnectionId,
        update: Update,
        now: Instant,
    ) {
        let Some(leader) = &mut self.leader else { return };
        if let Err(error) = leader.receive_counts(group, c, id, update, now) {
            return group.withdraw_at_once(c, error, now);
        }
        self.wants_join |= leader.is_outdated();
    }

    fn finish(&mut self, group: &mut Group, c: &mut Reader, id: ConnectionId, api: Api, now: Instant) {
        let answer = c.cluster.fields(id).error().map_or(Ok(()), Err);
        self.wants_join |= answer.is_err() && matches!(api, Api::JoinGroup | Api::SyncGroup);
        match (api, answer) {
            (Api::LeaveGroup, Err(code)) if code.is_retriable() => group.handle_error(c, code, now),
            (Api::LeaveGroup, _) => group.finish_leaving(c),
            (Api::JoinGroup, Ok(())) => {
                let generation = c.cluster.fields(id).get(fields::join_group::GENERATION_ID);
                self.begin_round(group, c, generation, now);
            }
            (Api::JoinGroup, Err(ErrorCode::MEMBER_ID_REQUIRED)) if group.failures == 0 => group.failures = 1,
            (Api::SyncGroup, Ok(_)) => self.take_assignment(group, c, now),
            (Api::Heartbeat, Ok(_)) => group.note_contact(group.sent_at, now),
            (Api::Heartbeat, Err(ErrorCode::REBALANCE_IN_PROGRESS)) => {
                log::debug!("group {}: a rebalance is in progress", group.identity.group);
                group.note_contact(group.sent_at, now);
                self.wants_join = true;
            }
            (_, Err(ErrorCode::REBALANCE_IN_PROGRESS | ErrorCode::MEMBER_ID_REQUIRED)) => {
                group.back_off(c, now)
            }
            (Api::SyncGroup, Err(code)) if self.leader.is_some() => {
                self.take_refused_sync(group, c, code, now)
            }
            (_, Err(code)) => group.handle_error(c, code, now),
            (_, Ok(_)) => {}
        }
    }

    fn begin_round(&mut self, group: &mut Group, c: &mut Reader, generation: i32, now: Instant) {
        let reply = core::mem::take(&mut self.joined);
        let Some(assignor) = reply.assignor.filter(|_| generation >= 0) else {
            let malformed =
                LinkError::Malformed("a join names no generation, or an assignor that was not offered");
            return group.withdraw_at_once(c, malformed.into(), now);
        };
        match reply.members.map(Leader::new).transpose() {
            Ok(leader) => self.leader = leader,
            Err(error) => return group.withdraw_at_once(c, error, now),
        }
        let role = if self.leader.is_some() { "leads" } else { "follows" };
        log::info!("group {}: this member {role} in generation {generation}", group.identity.group);
        note_held_answer(group, now);
        group.identity.generation = generation;
        self.round = Some(Round { assignor, keeps_assignment: reply.keeps_assignment });
    }

    fn take_assignment(&mut self, group: &mut Group, c: &mut Reader, now: Instant) {
        if let Some(leader) = &mut self.leader {
            leader.end_sync();
        }
        let target = match core::mem::take(&mut self.synced).finish() {
            Ok(target) => target,
            Err(error) => return group.withdraw_at_once(c, error, now),
        };
        note_held_answer(group, now);
        self.is_joining = false;
        self.owned_since = group.identity.generation;
        self.refused_syncs = 0;
        group.accept(c, target, now);
        // What is taken from this member goes to its next owner in another round.
        let kept = group.target.as_deref().unwrap_or_default();
        self.wants_join |=
            c.assignment.partitions.iter().any(|assigned| kept.binary_search(&assigned.key).is_err());
    }

    fn take_refused_sync(&mut self, group: &mut Group, c: &mut Reader, code: ErrorCode, now: Instant) {
        group.handle_error(c, code, now);
        // `handle_error` sets `last_refusal` only for an error that is not retriable.
        let kind = ErrorKind::Broker(code);
        if group.last_refusal != Some(kind) || !group.is_member() {
            return;
        }
        self.refused_syncs += 1;
        if self.refused_syncs == MAX_REFUSED_SYNCS {
            self.refused_syncs = 0;
            group.withdraw_at_once(c, kind.into(), now);
        }
    }
}

/// The session runs from when a held answer left the coordinator. If that can have been long ago, with
/// the answer waiting in the socket, a heartbeat finds out before anything else is done.
fn note_held_answer(group: &mut Group, now: Instant) {
    group.note_contact(now, now);
    if now >= group.sent_at + (group.session_ms - group.heartbeat_ms) {
        group.heartbeat_at = now;
    }
}
