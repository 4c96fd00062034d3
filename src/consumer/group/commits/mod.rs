//! Committed offsets: fetching them for new partitions, and committing them, by hand or as batches finish.

mod calls;
mod gaps;
mod ownership;

use self::ownership::EpochOffset;
pub(in crate::consumer) use self::ownership::Ownership;
use super::{Group, Protocol};
use crate::cluster::{ConnectionId, Update};
use crate::config::{OffsetReset, Settings};
use crate::connection::GroupCall;
use crate::consumer::assignment::{Assigned, Phase, Position};
use crate::consumer::offsets::Lookup;
use crate::consumer::{Offset, Reader};
use crate::error::{Error, ErrorCode, ErrorKind, GroupError};
use crate::network::Io;
use crate::plan::Plan;
use crate::status::Event;
use crate::time::Instant;
use crate::wire::Api;
use crate::wire::fields;
use crate::wire::requests::{self, Member, Query};
use crate::wire::schema::Part;

/// What a partition takes in a fetch, for which requests are planned, beyond what it takes in a commit.
const SPARE_BYTES_PER_PARTITION: usize = 12;
/// An automatic commit is repeated after this many intervals, even if its offset has not moved. By default
/// that is within a minute, the shortest `offsets.retention.minutes` that a broker can have.
const INTERVALS_PER_RENEWAL: u32 = 10;

pub(super) struct Commits {
    interval_ms: Option<u32>,
    due_at: Instant,
    renew_at: Instant,
    was_last_request_commit: bool,
    /// The first failure since the application last asked.
    failure: Option<Error>,
    /// Partitions were lost, and the application has not polled since.
    loss: Option<Error>,
    /// What the reply being read has refused.
    refusal: Option<ErrorCode>,
    /// When a commit got a stale-generation error. Commits then wait for the next heartbeat or join.
    refused_at: Option<Instant>,
    /// The first partition that the last commit had no room for, which the next one starts with.
    left_out: Option<usize>,
    has_unreported_gap: bool,
}

impl Commits {
    pub fn new(settings: &Settings) -> Self {
        let interval_ms = settings.commits_automatically().then(|| settings.auto_commit_interval_ms());
        Self {
            interval_ms,
            due_at: Instant::NEVER,
            renew_at: Instant::NEVER,
            was_last_request_commit: false,
            failure: None,
            loss: None,
            refusal: None,
            refused_at: None,
            left_out: None,
            has_unreported_gap: false,
        }
    }

    /// Runs the automatic commit. Its timer is set only while there is something to commit.
    pub fn tick(&mut self, c: &mut Reader, now: Instant) {
        let Some(interval_ms) = self.interval_ms else { return };
        if now >= self.due_at {
            self.due_at = Instant::NEVER;
            self.store_finished(c);
        }
        self.renew(c, interval_ms, now);
        let is_behind = |(assigned, ownership): (&Assigned, &Ownership)| {
            assigned.offset().is_some_and(|offset| {
                offset != ownership.wanted.max(ownership.committed) || !assigned.is_drained()
            })
        };
        if self.due_at == Instant::NEVER
            && c.assignment.partitions.iter().zip(&c.assignment.ownerships).any(is_behind)
        {
            self.due_at = now + interval_ms;
        }
        c.cluster.wake_by(self.due_at);
    }

    /// A broker forgets the offsets of a group with no members some time after their last commit (KIP-211).
    fn renew(&mut self, c: &mut Reader, interval_ms: u32, now: Instant) {
        if now >= self.renew_at {
            self.renew_at = Instant::NEVER;
            self.store_finished(c);
            c.assignment.ownerships.iter_mut().for_each(Ownership::renew);
        }
        if self.renew_at == Instant::NEVER && !c.assignment.ownerships.is_empty() {
            self.renew_at = now + interval_ms.saturating_mul(INTERVALS_PER_RENEWAL);
        }
        c.cluster.wake_by(self.renew_at);
    }

    /// Asks for the last commits before partitions are given up.
    pub fn store_last(&mut self, c: &mut Reader) {
        self.store_finished(c);
        for ownership in c.assignment.ownerships.iter_mut().filter(|ownership| ownership.has_stray_commit) {
            ownership.committed = -1;
        }
    }

    /// Asks to commit each position, or the partition's oldest record that is not known to be processed.
    fn store_finished(&mut self, c: &mut Reader) {
        if self.interval_ms.is_none() {
            return;
        }
        for index in 0..c.assignment.partitions.len() {
            let Some(position) = c.assignment.partitions[index].offset() else { continue };
            let gap = c.assignment.ownerships[index].gap();
            let held = c.unfinished_batches(index).chain(gap).fold(position, i64::min);
            let ownership = &mut c.assignment.ownerships[index];
            // The application may itself have committed part of a batch that it holds.
            if !(held..=position).contains(&ownership.wanted) {
                ownership.wanted = held;
            }
        }
    }

    pub fn is_pending_for_revoked(&self, c: &Reader) -> bool {
        c.assignment
            .partitions
            .iter()
            .zip(&c.assignment.ownerships)
            .any(|(a, ownership)| a.is_revoked && ownership.is_dirty())
    }

    pub fn fail(&mut self, c: &mut Reader, error: Error) {
        if self.failure.as_ref().is_none_or(|known| known.kind() != error.kind()) {
            c.cluster.raise(Event::Error(error.clone().with_detail("its offset was not committed")));
        }
        self.failure.get_or_insert(error);
    }

    /// Fails every commit that is under way.
    pub fn abandon(&mut self, c: &mut Reader, error: &Error) {
        if c.is_committing() {
            c.assignment.ownerships.iter_mut().for_each(Ownership::give_up);
            self.fail(c, error.clone());
        }
    }

    pub fn is_automatic(&self) -> bool {
        self.interval_ms.is_some()
    }

    pub fn note_loss(&mut self, error: &Error) {
        self.loss = Some(error.clone());
    }

    pub fn has_unreported_gap(&self) -> bool {
        self.has_unreported_gap
    }

    pub fn forget_loss(&mut self) {
        self.loss = None;
    }
}

/// What a commit has for the metadata of all its partitions.
pub(super) fn metadata_room_bytes(plan: &Plan) -> usize {
    256 + plan.partitions * SPARE_BYTES_PER_PARTITION
}

pub(super) fn needs_committed(assigned: &Assigned) -> bool {
    assigned.phase == Phase::Resolving(Lookup::Committed) && !assigned.is_halted && !assigned.is_revoked
}

impl Group {
    /// Commits or fetches offsets. False if there is nothing of the kind to do now.
    pub(super) fn send_offsets(&mut self, c: &mut Reader, io: &mut Io<'_>) -> bool {
        let is_joining = matches!(&self.protocol, Some(Protocol::Classic(classic)) if classic.is_joining);
        if self.is_in_charge() && (is_joining || !self.is_member()) {
            return false;
        }
        let is_refused = self.commits.refused_at.is_some_and(|refused_at| self.heard_at <= refused_at);
        let can_commit = !is_refused && c.assignment.ownerships.iter().any(Ownership::needs_sending);
        let can_fetch = c.assignment.partitions.iter().any(needs_committed);
        // They take turns, or an application that commits all the time would never start a new partition.
        let api = if can_commit && !(can_fetch && self.commits.was_last_request_commit) {
            Api::OffsetCommit
        } else if can_fetch {
            Api::OffsetFetch
        } else {
            return false;
        };
        let Some(call) = self.prepare(c, io, GroupCall::CommittedOffsets, api, 0) else { return false };
        c.assignment.ownerships.iter_mut().for_each(|ownership| ownership.in_flight = None);
        if api == Api::OffsetCommit {
            self.choose_commits(c);
        }
        self.commits.refusal = None;
        self.commits.was_last_request_commit = api == Api::OffsetCommit;
        // Offsets that are not committed automatically may be in a transaction that has yet to end.
        let is_stable_required = c.fetch.read_committed || !self.commits.is_automatic();
        self.send(c, io, call, |w, group, view| {
            let all = view.assignment.partitions.iter().zip(&view.assignment.ownerships);
            let name = |assigned: &Assigned| view.topics[assigned.key.topic].wire_name();
            if api == Api::OffsetFetch {
                let partitions =
                    all.filter(|(a, _)| needs_committed(a)).map(|(a, _)| (name(a), a.key.partition));
                return requests::offset_fetch(
                    w,
                    &group.identity.group,
                    Some(partitions),
                    is_stable_required,
                );
            }
            let offsets = all.filter_map(|(assigned, ownership)| {
                let EpochOffset { offset: value, epoch: leader_epoch } = ownership.in_flight?;
                let query = Query { partition: assigned.key.partition, leader_epoch, value };
                Some((name(assigned), (query, group.metadata.of(ownership))))
            });
            let outsider = Member { id: "", instance: None, generation: -1, ..group.identity.wire() };
            requests::offset_commit(
                w,
                if group.is_member() { group.identity.wire() } else { outsider },
                offsets,
            );
        })
    }

    /// Marks the offsets to send. The plan has room for every one, but not for metadata beside each.
    fn choose_commits(&mut self, c: &mut Reader) {
        let mut spare_bytes = metadata_room_bytes(&c.settings.plan);
        let (first, count) = (self.commits.left_out.take().unwrap_or(0), c.assignment.ownerships.len());
        for index in (first..first + count).map(|index| index % count) {
            let ownership = &mut c.assignment.ownerships[index];
            if !ownership.needs_sending() {
                continue;
            }
            let Some(left_bytes) = spare_bytes.checked_sub(self.metadata.of(ownership).len()) else {
                return self.commits.left_out = Some(index);
            };
            let Position { offset, epoch, epoch_start } = c.assignment.partitions[index].position;
            let epoch = if epoch_start < ownership.wanted && ownership.wanted <= offset { epoch } else { -1 };
            ownership.note_sent(epoch);
            spare_bytes = left_bytes;
        }
    }

    pub(super) fn receive_offsets(&mut self, c: &mut Reader, id: ConnectionId, update: Update, now: Instant) {
        match update {
            Update::Part(request, Part::Partition) => {
                let Some(index) = c.replied_partition(id) else { return };
                match request.call.api {
                    Api::OffsetCommit => self.take_commit(c, index, c.cluster.fields(id).error()),
                    _ => self.take_committed(c, index, id),
                }
            }
            Update::Done(request) if request.call.api == Api::OffsetFetch => self.finish_fetch(c, id, now),
            Update::Done(_) => self.finish_commit(c, now),
            // A commit that was lost may have been stored, or may yet be.
            Update::Lost(request) if request.call.api == Api::OffsetCommit && request.written => {
                for ownership in
                    c.assignment.ownerships.iter_mut().filter(|ownership| ownership.in_flight.is_some())
                {
                    ownership.committed = -1;
                    ownership.has_stray_commit = true;
                }
            }
            _ => {}
        }
    }

    fn take_commit(&mut self, c: &mut Reader, index: usize, error: Option<ErrorCode>) {
        let ownership = &mut c.assignment.ownerships[index];
        let Some(EpochOffset { offset, .. }) = ownership.in_flight.take() else { return };
        let Some(code) = error else { return ownership.note_stored(offset) };
        let is_about_member = self.is_member() && (is_stale_generation(code) || is_fenced(code));
        // A topic that has gone is not waited for.
        if is_about_member || (code.is_retriable() && code != ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) {
            self.commits.refusal = Some(code);
            return;
        }
        ownership.give_up();
        ownership.refusal = code;
        // A topic that only a pattern matched takes its offsets with it when it is deleted.
        let topic = c.assignment.partitions[index].key.topic;
        if code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION && self.subscription.is_matched(topic) {
            return self.listing.hurry();
        }
        self.commits.fail(c, c.error_in(index, explain_refusal(code)).at_offset(Some(offset)));
    }

    fn finish_commit(&mut self, c: &mut Reader, now: Instant) {
        let is_partial = c.assignment.ownerships.iter().any(|ownership| ownership.in_flight.is_some());
        self.commits.refused_at = None;
        match self.commits.refusal.take() {
            // Only this commit fails. The next heartbeat says whether the partitions are still ours.
            Some(code) if is_stale_generation(code) => {
                self.commits.refused_at = Some(self.sent_at);
                self.heartbeat_at = Instant::PAST;
                self.retry_at = now + c.settings.backoff.first_ms;
                self.rejoin_if(code == ErrorCode::REBALANCE_IN_PROGRESS);
            }
            Some(code) => self.handle_error(c, code, now),
            None if is_partial => self.back_off(c, now),
            None => self.failures = 0,
        }
    }

    fn take_committed(&mut self, c: &mut Reader, index: usize, id: ConnectionId) {
        let fields = c.cluster.fields(id);
        match fields.error() {
            None => {
                c.assignment.ownerships[index].in_flight = Some(EpochOffset {
                    offset: fields.get(fields::offset_fetch::OFFSET),
                    epoch: fields.get(fields::offset_fetch::LEADER_EPOCH),
                })
            }
            Some(code) if code.is_retriable() => self.commits.refusal = Some(code),
            Some(code) => c.assignment.report_once(index, ErrorKind::Broker(code)),
        }
    }

    /// Only a reply that is valid to its end can say that there is no offset.
    fn finish_fetch(&mut self, c: &mut Reader, id: ConnectionId, now: Instant) {
        if let Some(code) = c.cluster.fields(id).error() {
            return self.handle_error(c, code, now);
        }
        for index in 0..c.assignment.partitions.len() {
            let found = c.assignment.ownerships[index].in_flight.take();
            let Some(EpochOffset { offset, epoch }) =
                found.filter(|_| needs_committed(&c.assignment.partitions[index]))
            else {
                continue;
            };
            let key = c.assignment.partitions[index].key;
            let topic = &c.cluster.topics[key.topic].name;
            log::debug!("topic {topic} partition {}: the committed offset is {offset}", key.partition);
            c.assignment.ownerships[index].committed = offset.max(-1);
            let first_offset = c.assignment.ownerships[index].first_offset;
            match c.settings.offset_reset {
                _ if offset >= 0 => {
                    c.assignment.set_position(index, Position::new(offset, epoch));
                    // The log may have been truncated since the commit.
                    c.assignment.partitions[index].checked_epoch = -1;
                }
                Some(OffsetReset::Earliest) | None => c.assignment.seek(index, Offset::Beginning),
                // The end has moved since it was first looked up, and what lies between was never committed.
                Some(OffsetReset::Latest) if first_offset >= 0 => {
                    c.assignment.seek(index, Offset::At(first_offset))
                }
                Some(OffsetReset::Latest) => c.assignment.seek(index, Offset::End),
                Some(OffsetReset::Error) => c.assignment.halt(index, ErrorKind::Group(GroupError::NoOffset)),
            }
        }
        match self.commits.refusal.take() {
            Some(code) => self.handle_error(c, code, now),
            None if c.assignment.partitions.iter().any(needs_committed) => self.back_off(c, now),
            None => self.failures = 0,
        }
    }
}

/// A coordinator says UNKNOWN_MEMBER_ID to a consumer that commits from outside a group that has members.
fn explain_refusal(code: ErrorCode) -> ErrorKind {
    match code {
        ErrorCode::UNKNOWN_MEMBER_ID => ErrorKind::Group(GroupError::HasMembers),
        _ => ErrorKind::Broker(code),
    }
}

/// The group has a newer generation or epoch than this member knows. It may still be a member.
fn is_stale_generation(code: ErrorCode) -> bool {
    matches!(
        code,
        ErrorCode::REBALANCE_IN_PROGRESS | ErrorCode::ILLEGAL_GENERATION | ErrorCode::STALE_MEMBER_EPOCH
    )
}

fn is_fenced(code: ErrorCode) -> bool {
    matches!(
        code,
        ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::FENCED_INSTANCE_ID | ErrorCode::FENCED_MEMBER_EPOCH
    )
}
