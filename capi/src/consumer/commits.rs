//! Committing. The client says only when all of its commits are through, so they go to it in rounds,
//! and each round's results come back together.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use pollka::Offset;

use super::{Consuming, Key, Origin, Partition};
use crate::code::Code;
use crate::conf::{Conf, OnCommit};
use crate::event::{Kind, Notice};
use crate::ffi::Opaque;
use crate::handle::Context;
use crate::partitions::{Element, List};
use crate::queue::{MAIN, QueueId};

/// As in pollka itself, an automatic commit is repeated after this many intervals.
const INTERVALS_PER_RENEWAL: u32 = 10;

/// Who hears how a commit went.
#[derive(Clone, Copy)]
pub(super) struct Listener {
    pub queue: Option<QueueId>,
    pub callback: Option<OnCommit>,
    pub opaque: Opaque,
}

impl Listener {
    /// The handle's own callback, if there is one.
    pub fn usual(cx: &Context) -> Self {
        Self {
            queue: cx.handle.conf.wants(Kind::Commit).then_some(MAIN),
            callback: None,
            opaque: Opaque::default(),
        }
    }
}

pub(super) struct Commits {
    waiting: Vec<(List, Listener)>,
    round: Vec<(List, Listener)>,
    round_ends_at: Option<Instant>,
    /// Partitions that the client has only so that they can be committed.
    pub leaving: BTreeSet<Key>,
    /// Partitions whose last commit had metadata, which the client would send again.
    annotated: BTreeSet<Key>,
    auto_at: Option<Instant>,
    renew_at: Option<Instant>,
    auto_interval: Option<Duration>,
    pub timeout: Duration,
}

impl Commits {
    pub fn new(conf: &Conf) -> Self {
        let (waiting, round, round_ends_at, leaving, annotated, auto_at) = Default::default();
        let auto_interval =
            Some(conf.read("auto.commit.interval.ms")).filter(|&ms| ms > 0).map(Duration::from_millis);
        let timeout = Duration::from_millis(conf.read("session.timeout.ms"));
        Self {
            waiting,
            round,
            round_ends_at,
            leaving,
            annotated,
            auto_at,
            renew_at: None,
            auto_interval,
            timeout,
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.auto_at.into_iter().chain(self.renew_at).chain(self.round_ends_at).min()
    }

    pub fn waiting_offsets(&self) -> impl Iterator<Item = &Element> {
        self.waiting.iter().flat_map(|(offsets, _)| offsets.iter()).filter(|element| element.offset >= 0)
    }

    /// The last offset of a partition among the commits that are not through.
    pub fn latest(&self, topic: &str, partition: i32) -> Option<i64> {
        let elements = self.round.iter().chain(&self.waiting).flat_map(|(offsets, _)| offsets.iter());
        let mut own =
            elements.filter(|element| element.partition == partition && element.topic_name() == topic);
        own.rfind(|element| element.offset >= 0 && element.code == Code::NONE).map(|element| element.offset)
    }

    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.round.is_empty()
    }

    #[inline]
    pub fn store(&mut self, cx: &mut Context, partition: &mut Partition, offset: i64) {
        (partition.stored, partition.is_dirty) = (Some(offset), true);
        if partition.is_auto_committed
            && self.auto_at.is_none()
            && let Some(interval) = self.auto_interval
        {
            (self.auto_at, cx.needs_turn) = (Some(Instant::now() + interval), true);
        }
    }
}

impl Consuming {
    /// The stored offsets that have not been committed, of the partitions that `is_chosen`.
    fn take_stored(&mut self, cx: &Context, is_chosen: impl Fn(&Key, &Partition) -> bool) -> List {
        let chosen = self
            .partitions
            .iter_mut()
            .filter(|(key, partition)| partition.is_dirty && is_chosen(key, partition));
        let take = |(&(topic, number), partition): (&Key, &mut Partition)| {
            partition.is_dirty = false;
            Some((cx.topics.name(topic), number, partition.stored?))
        };
        chosen.filter_map(take).collect()
    }

    /// What a commit with no offsets is of. One that is still under way does not count, so that a program
    /// can follow it with one that waits.
    pub(super) fn take_uncommitted(&mut self, cx: &Context) -> List {
        for (&(topic, number), partition) in &mut self.partitions {
            partition.is_dirty |= partition.stored > self.client.committed(cx.topics.name(topic), number);
        }
        self.take_stored(cx, |_, partition| partition.origin == Origin::Assigned)
    }

    pub(super) fn auto_commit(&mut self, cx: &mut Context, is_chosen: impl Fn(&Key) -> bool) {
        self.write_offset_files(cx, &is_chosen);
        let offsets = self.take_stored(cx, |key, partition| {
            partition.is_auto_committed && partition.file.is_none() && is_chosen(key)
        });
        if !offsets.is_empty() && !self.membership.is_lost() {
            self.commit(cx, offsets, Listener::usual(cx));
        }
    }

    pub(super) fn commit(&mut self, cx: &mut Context, offsets: List, listener: Listener) {
        self.commits.waiting.push((offsets, listener));
        if self.commits.round.is_empty() {
            self.hand_over_commits(cx);
        }
    }

    /// Adds the waiting commits to the round. Partitions must not go back to the group before this.
    pub(super) fn hand_over_commits(&mut self, cx: &mut Context) {
        if self.membership.joining_until.is_some() && self.commits.waiting_offsets().next().is_some() {
            return;
        }
        for (mut offsets, listener) in std::mem::take(&mut self.commits.waiting) {
            offsets.apply(|element| if element.offset < 0 { Ok(()) } else { self.request(cx, element) });
            self.commits.round.push((offsets, listener));
            self.commits.round_ends_at.get_or_insert_with(|| Instant::now() + self.commits.timeout);
            (self.has_more, cx.needs_turn) = (self.has_more || !self.client.is_committing(), true);
        }
    }

    fn request(&mut self, cx: &mut Context, element: &Element) -> Result<(), Code> {
        let (name, number) = (element.topic(), element.partition);
        let key = (cx.topics.id_of(cx.handle, &name), number);
        if self.membership.is_lost() {
            return Err(Code::ASSIGNMENT_LOST);
        }
        if !self.membership.is_member
            && !self.partitions.contains_key(&key)
            && self.commits.leaving.insert(key)
        {
            self.client.assign(&name, number, Offset::At(element.offset))?;
            self.client.pause(&name, number)?;
        }
        let metadata = str::from_utf8(element.metadata()).map_err(|_| Code::INVALID_ARG)?;
        if !metadata.is_empty() || self.commits.annotated.remove(&key) {
            self.client.set_commit_metadata(&name, number, metadata).map_err(|error| {
                match Code::from(error) {
                    Code::INVALID_ARG => Code::OFFSET_METADATA_TOO_LARGE,
                    code => code,
                }
            })?;
            self.commits.annotated.extend((!metadata.is_empty()).then_some(key));
        }
        self.client.request_commit_of(&name, number, element.offset)?;
        // An automatic commit must not take the offset back to an older stored one.
        if let Some(partition) = self.partitions.get_mut(&key) {
            partition.is_dirty &= partition.stored > Some(element.offset);
        }
        Ok(())
    }

    pub(super) fn advance_commits(&mut self, cx: &mut Context, now: Instant) {
        if self.commits.auto_at.take_if(|at| now >= *at).is_some() {
            self.auto_commit(cx, |_| true);
        }
        let is_renewal_due = self.commits.renew_at.take_if(|at| now >= *at).is_some();
        let is_late = self.commits.round_ends_at.is_some_and(|at| now >= at);
        if self.client.is_committing() && !is_late {
            return;
        }
        let failure = self.client.take_commit_error();
        let failed = failure
            .map(|error| Code::from(&error))
            .or(self.client.is_committing().then_some(Code::TIMED_OUT));
        self.end_round(cx, failed);
        self.hand_over_commits(cx);
        if self.commits.is_idle() {
            self.unassign_leaving(cx);
            self.renew_commits(cx, is_renewal_due, now);
        }
    }

    /// A broker forgets the offsets of a group with no members some time after their last commit (KIP-211).
    /// The application hears nothing of a renewal, since librdkafka makes none.
    fn renew_commits(&mut self, cx: &Context, is_due: bool, now: Instant) {
        let Some(interval) = self.commits.auto_interval else { return };
        let mut renewed =
            self.partitions.iter().filter(|(_, partition)| partition.is_auto_committed).peekable();
        if self.membership.is_member || renewed.peek().is_none() {
            return;
        }
        if is_due {
            for (&(topic, number), _) in renewed {
                let name = cx.topics.name(topic);
                if let Some(offset) = self.client.committed(name, number) {
                    _ = self.client.request_commit_of(name, number, offset);
                }
            }
        }
        self.commits.renew_at.get_or_insert(now + interval * INTERVALS_PER_RENEWAL);
    }

    /// Fails the commits that are not through, and gives up the partitions that were kept for them.
    pub(super) fn abandon_commits(&mut self, cx: &mut Context) {
        self.hand_over_commits(cx);
        self.end_round(cx, Some(Code::TIMED_OUT));
        self.unassign_leaving(cx);
    }

    /// Tells each listener how its commit went.
    fn end_round(&mut self, cx: &mut Context, failed: Option<Code>) {
        self.commits.round_ends_at = None;
        for (mut offsets, listener) in std::mem::take(&mut self.commits.round) {
            if let Some(code) = failed {
                self.note_failure(cx, &mut offsets, code);
            }
            let code = if offsets.iter().all(|element| element.offset < 0) {
                Code::NO_OFFSET
            } else {
                offsets.first_error()
            };
            cx.handle.chains().commit.show(cx.handle, &offsets, code);
            let Listener { queue, callback: on_commit, opaque } = listener;
            if let Some(lost) = offsets.iter().find(|element| queue.is_none() && element.code != Code::NONE) {
                let (topic, why) = (lost.topic(), lost.code.label().to_string_lossy());
                let line = format_args!(
                    "topic {topic} partition {}: offset {} was not committed: {why}",
                    lost.partition, lost.offset
                );
                cx.log(libc::LOG_WARNING, c"COMMITFAIL", line);
            }
            let result = Notice {
                partitions: Some(offsets),
                on_commit,
                opaque,
                ..Notice::new(Kind::Commit, code, "")
            };
            if let Some(queue) = queue {
                cx.queues.post(queue, result);
            }
        }
    }

    /// Marks the offsets that the group is not known to have, and has the stored ones committed again.
    fn note_failure(&mut self, cx: &mut Context, offsets: &mut List, code: Code) {
        for element in offsets.iter_mut().filter(|element| element.offset >= 0 && element.code == Code::NONE)
        {
            if self.client.committed(&element.topic(), element.partition) != Some(element.offset) {
                let refusal = self.client.commit_refusal(&element.topic(), element.partition);
                element.code = refusal.map_or(code, |error| Code::from(&error));
                let partition = self.key_of(cx, element).ok().and_then(|key| self.partitions.get_mut(&key));
                if let Some(partition) =
                    partition.filter(|partition| partition.stored == Some(element.offset))
                {
                    self.commits.store(cx, partition, element.offset);
                }
            }
        }
    }

    fn unassign_leaving(&mut self, cx: &Context) {
        for (topic, number) in std::mem::take(&mut self.commits.leaving) {
            _ = self.client.unassign(cx.topics.name(topic), number);
        }
    }
}
