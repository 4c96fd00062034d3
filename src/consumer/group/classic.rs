//! The classic protocol: join, sync, and heartbeats until the next round.

use alloc::string::String;
use alloc::vec::Vec;

use super::Group;
use super::assignor::Roster;
use crate::cluster::{ConnectionId, TopicId, Update};
use crate::config::Assignor;
use crate::consumer::Consumer;
use crate::consumer::assignment::Key;
use crate::error::{Error, ErrorCode, ErrorKind, GroupError, LinkError};
use crate::network::Io;
use crate::time::Instant;
use crate::wire::consumer_protocol::{Subscription, decode_assignment};
use crate::wire::schema::{Field, Part};
use crate::wire::{Api, requests};

pub(super) struct Classic {
    assignors: Vec<Assignor>,
    pub wants_join: bool,
    /// From the first join of a round until its sync. The coordinator refuses commits meanwhile.
    pub is_joining: bool,
    /// The answer to the last join, until it has been synced.
    round: Option<Round>,
    /// The generation of the last sync, which is when the partitions that are held were given.
    owned_since: i32,
    /// As the leader: the partition counts that the assignment was made for.
    counts: Vec<(TopicId, u32)>,
    /// The reply being read.
    incoming: Round,
    roster_bytes: usize,
}

#[derive(Default)]
struct Round {
    assignor: Option<Assignor>,
    leader: String,
    roster: Roster,
    /// A static leader that has come back finds the assignment made.
    keeps_assignment: bool,
}

impl Classic {
    pub fn new(assignors: Vec<Assignor>, roster_bytes: usize) -> Self {
        let (round, counts, incoming) = Default::default();
        Self {
            assignors,
            wants_join: true,
            is_joining: false,
            round,
            owned_since: -1,
            counts,
            incoming,
            roster_bytes,
        }
    }

    fn is_cooperative(&self) -> bool {
        self.assignors == [Assignor::CooperativeSticky]
    }

    /// A leader starts a new round when a topic has grown, appeared or gone.
    pub fn check_counts(&mut self, c: &Consumer) {
        self.wants_join |=
            self.counts.iter().any(|&(topic, count)| c.cluster.topics[topic].live_count() != count);
    }

    pub fn send(&mut self, group: &mut Group, c: &mut Consumer, io: &mut Io<'_>) {
        if !group.is_member() {
            (self.wants_join, self.round) = (true, None);
        }
        if group.is_leaving {
            self.round = None;
            if core::mem::take(&mut self.is_joining) {
                c.cluster.shared.wake_by(Instant::PAST);
            }
            if c.assignment.partitions.is_empty() {
                return self.leave(group, c, io);
            }
        } else if self.round.is_some() {
            return self.sync(group, c, io);
        } else if self.wants_join && !group.topics.is_empty() && group.is_reconciled() {
            let keeps = |key: &Key| self.is_cooperative() && group.topics.contains(&key.topic);
            let kept: Vec<Key> =
                c.assignment.partitions.iter().map(|assigned| assigned.key).filter(keeps).collect();
            if kept.len() == c.assignment.partitions.len() {
                return self.join(group, c, io);
            }
            self.is_joining = false;
            group.aim_at(c, kept);
        }
        if group.is_member()
            && io.now >= group.heartbeat_at
            && let Some(call) = group.prepare(c, io, Api::Heartbeat, 0)
        {
            group.send(c, io, call, |w, group, _| requests::heartbeat(w, group.identity.wire()));
        }
    }

    fn join(&mut self, group: &mut Group, c: &mut Consumer, io: &mut Io<'_>) {
        // The coordinator waits for the slowest member, whose timeout may be longer than ours.
        let Some(call) = group.prepare(c, io, Api::JoinGroup, group.rebalance_ms.max(300_000)) else {
            return;
        };
        let is_sent = group.send(c, io, call, |w, group, view| {
            let name = |topic: TopicId| &*view.topics[topic].name;
            let owned = view
                .assignment
                .partitions
                .iter()
                .map(|assigned| (name(assigned.key.topic), assigned.key.partition));
            let generation = if group.is_member() { self.owned_since } else { -1 };
            let subscription =
                Subscription::encode(group.topics.iter().map(|&topic| name(topic)), owned, generation);
            let assignors = self.assignors.iter().map(|assignor| assignor.name());
            requests::join_group(
                w,
                group.identity.wire(),
                [group.session_ms, group.rebalance_ms],
                assignors,
                &subscription,
            );
        });
        if is_sent {
            (self.wants_join, self.is_joining, self.incoming, group.census_at) =
                (false, true, Round::default(), Instant::NEVER);
            self.counts.clear();
        }
    }

    fn sync(&mut self, group: &mut Group, c: &mut Consumer, io: &mut Io<'_>) {
        let Some(Round { assignor: Some(assignor), roster, keeps_assignment, .. }) = &self.round else {
            return;
        };
        if !roster.is_empty() && c.cluster.awaits_urgent_metadata() {
            return;
        }
        let Some(call) = group.prepare(c, io, Api::SyncGroup, group.rebalance_ms) else { return };
        let mut counts = Vec::new();
        let is_sent = group.send(c, io, call, |w, group, view| {
            let division = roster.divide(*assignor, view.topics);
            counts.extend(division.counts());
            let assignments = division.assignments().take(if *keeps_assignment { 0 } else { usize::MAX });
            requests::sync_group(w, group.identity.wire(), assignor.name(), assignments);
        });
        if is_sent {
            (self.round, self.counts, self.incoming) = (None, counts, Round::default());
        }
    }

    fn leave(&mut self, group: &mut Group, c: &mut Consumer, io: &mut Io<'_>) {
        // A static member keeps its place, so that a restart moves nothing.
        if group.identity.member.is_empty() || group.identity.instance.is_some() {
            return group.finish_leaving(c);
        }
        if let Some(call) = group.prepare(c, io, Api::LeaveGroup, 0) {
            group.send(c, io, call, |w, group, _| requests::leave_group(w, group.identity.wire()));
        }
    }

    /// False if it must wait for more bytes.
    pub fn receive(
        &mut self,
        group: &mut Group,
        c: &mut Consumer,
        id: ConnectionId,
        update: Update,
        io: &mut Io<'_>,
    ) -> bool {
        let (fields, incoming) = (c.cluster.fields(id), &mut self.incoming);
        match update {
            Update::Part(_, Part::Assignor) => {
                incoming.assignor =
                    self.assignors.iter().copied().find(|assignor| assignor.name() == fields.text());
            }
            Update::Part(_, Part::Leader) => incoming.leader = fields.text().into(),
            Update::Part(_, Part::Head)
                if matches!(fields.error(), None | Some(ErrorCode::MEMBER_ID_REQUIRED)) =>
            {
                group.identity.member = fields.text().into();
                incoming.keeps_assignment = fields.int32(Field::Low) == 1;
            }
            Update::Part(_, Part::Member) => incoming.roster.add_member(fields.text(), self.roster_bytes),
            Update::Part(_, Part::Instance) => incoming.roster.add_instance(fields.text(), self.roster_bytes),
            Update::Part(_, Part::Bytes) => {
                let take = |bytes: &[u8]| incoming.roster.add_bytes(bytes, self.roster_bytes);
                return c.cluster.connections[id.0].pass_raw(&mut c.cluster.shared, io, take);
            }
            Update::Done(request) => {
                let (error, generation) = (fields.error(), fields.int32(Field::Epoch));
                self.finish(group, c, request.call.api, error.map_or(Ok(generation), Err), io.now);
            }
            Update::Lost(request) => {
                self.wants_join |= matches!(request.call.api, Api::JoinGroup | Api::SyncGroup)
            }
            _ => {}
        }
        true
    }

    fn finish(
        &mut self,
        group: &mut Group,
        c: &mut Consumer,
        api: Api,
        answer: Result<i32, ErrorCode>,
        now: Instant,
    ) {
        let incoming = core::mem::take(&mut self.incoming);
        self.wants_join |= answer.is_err() && matches!(api, Api::JoinGroup | Api::SyncGroup);
        match (api, answer) {
            (Api::LeaveGroup, Err(code)) if code.is_retriable() => group.handle_error(c, code, now),
            (Api::LeaveGroup, _) => group.finish_leaving(c),
            (Api::JoinGroup, Ok(generation)) => self.begin_round(group, c, incoming, generation, now),
            (Api::JoinGroup, Err(ErrorCode::MEMBER_ID_REQUIRED)) if group.failures == 0 => group.failures = 1,
            (Api::SyncGroup, Ok(_)) => self.take_assignment(group, c, &incoming.roster, now),
            (Api::Heartbeat, Ok(_)) => group.note_contact(group.sent_at, now),
            (Api::Heartbeat, Err(ErrorCode::REBALANCE_IN_PROGRESS)) => {
                group.note_contact(group.sent_at, now);
                self.wants_join = true;
            }
            (_, Err(ErrorCode::REBALANCE_IN_PROGRESS | ErrorCode::MEMBER_ID_REQUIRED)) => {
                group.back_off(c, now)
            }
            (_, Err(code)) => group.handle_error(c, code, now),
            (_, Ok(_)) => {}
        }
    }

    fn begin_round(
        &mut self,
        group: &mut Group,
        c: &mut Consumer,
        round: Round,
        generation: i32,
        now: Instant,
    ) {
        if round.assignor.is_none() || generation < 0 || round.roster.is_cut {
            let malformed =
                LinkError::Malformed("a join names no generation, or an assignor that was not offered");
            self.wants_join = true;
            return group.refuse(
                c,
                if round.roster.is_cut { GroupError::TooLarge.into() } else { malformed.into() },
                now,
            );
        }
        note_held_answer(group, now);
        group.identity.generation = generation;
        if round.leader == group.identity.member {
            for name in round.roster.topics() {
                if let Err(error) = c.cluster.topic(name) {
                    log::warn!(
                        "group {}: another member's topic is left unassigned: {error}",
                        group.identity.group
                    );
                }
            }
            c.cluster.want_metadata_now();
        }
        self.round = Some(round);
    }

    fn take_assignment(&mut self, group: &mut Group, c: &mut Consumer, reply: &Roster, now: Instant) {
        let malformed =
            || Error::from(LinkError::Malformed("the group's leader sent an unreadable assignment"));
        let mut read = || -> Result<Vec<Key>, Error> {
            let mut target = Vec::new();
            for (name, partitions) in
                decode_assignment(reply.bytes()).filter(|_| !reply.is_cut).ok_or_else(malformed)?.topics()
            {
                let topic = c.cluster.topic(name)?;
                target.extend(
                    partitions.filter(|&partition| partition >= 0).map(|partition| Key { topic, partition }),
                );
            }
            let max = c.plan.partitions as u32;
            if target.len() as u32 > max {
                Err(ErrorKind::TableFull { table: "partitions", max }.into())
            } else {
                Ok(target)
            }
        };
        match read() {
            Ok(target) => {
                note_held_answer(group, now);
                (self.is_joining, self.owned_since) = (false, group.identity.generation);
                // What is taken from this member goes to its next owner in another round.
                self.wants_join |=
                    c.assignment.partitions.iter().any(|assigned| !target.contains(&assigned.key));
                group.aim_at(c, target);
            }
            Err(error) => {
                group.lose(c, error.clone());
                group.refuse(c, error, now);
            }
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
