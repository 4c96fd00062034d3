//! Leaving a group that this member would hold up: it cannot lead it, or cannot read what it is given.
//!
//! The member stays subscribed, and joins again after a pause. By then another member leads, or more
//! members share the partitions. The pauses grow, because each return costs the group a rebalance.

use alloc::vec::Vec;

use super::Group;
use super::target::Target;
use crate::cluster::TopicId;
use crate::consumer::Reader;
use crate::error::{Error, ErrorKind};
use crate::status::Event;
use crate::time::Instant;

/// The first pause is one session, and each is this many times the last.
const PAUSE_GROWTH: u32 = 4;
const MAX_PAUSE_MS: u32 = 3_600_000;

#[derive(Default)]
pub(super) struct Withdrawal {
    /// Why the member is leaving or away.
    cause: Option<ErrorKind>,
    /// What `poll` returns once the member has left. An application may well exit on it.
    report: Option<Error>,
    /// The last pause, and its end.
    pause_ms: u32,
    until: Instant,
    /// When the member leaves, unless it has been given no more than it can hold by then.
    overfull_until: Option<Instant>,
    /// Topics whose partitions do not fit the table of routes, so that none of them can be read.
    oversized: Vec<(TopicId, ErrorKind)>,
}

impl Withdrawal {
    /// Whether a static member must give up its place, which it keeps when it merely closes.
    pub fn is_under_way(&self) -> bool {
        self.cause.is_some()
    }

    pub fn take_report(&mut self) -> Option<Error> {
        self.report.take()
    }

    /// Ends the pause, since another subscription may well fit.
    pub fn forget_pauses(&mut self) {
        self.pause_ms = 0;
        self.until = Instant::PAST;
    }

    /// Notes what metadata has said of a topic.
    pub fn note_topic(&mut self, topic: TopicId, problem: Option<ErrorKind>) {
        self.oversized.retain(|&(other, _)| other != topic);
        if let Some(kind @ ErrorKind::TableFull { .. }) = problem {
            self.oversized.push((topic, kind));
        }
    }

    fn begin(&mut self, cause: ErrorKind, session_ms: u32, now: Instant) {
        // Trouble that was over long ago does not count.
        if now >= self.until + MAX_PAUSE_MS {
            self.pause_ms = 0;
        }
        self.pause_ms = self.pause_ms.saturating_mul(PAUSE_GROWTH).max(session_ms).min(MAX_PAUSE_MS);
        self.until = now + self.pause_ms;
        self.cause = Some(cause);
        self.overfull_until = None;
    }
}

impl Group {
    /// Leaves in good order, with the usual chance to commit, and then has `poll` return the cause.
    pub(super) fn withdraw(&mut self, c: &mut Reader, cause: Error, now: Instant) {
        self.withdrawal.begin(cause.kind(), self.session_ms, now);
        let error = cause.with_more_detail(format_args!(
            "this member has left the group so that the others can go on, and stays away for at least {} s",
            self.withdrawal.pause_ms / 1000
        ));
        log::warn!("group {}: {error}", self.identity.group);
        self.withdrawal.report = Some(error);
        self.is_leaving = true;
        c.cluster.wake();
    }

    /// Leaves in the middle of a round. The others are waiting, and the coordinator would refuse a commit.
    pub(super) fn withdraw_at_once(&mut self, c: &mut Reader, cause: Error, now: Instant) {
        self.lose(c, cause.clone());
        self.withdraw(c, cause, now);
        self.retry_at = Instant::PAST;
    }

    /// Moves towards what the group has given this member.
    ///
    /// The first of several members to start is given everything for a moment. So one that cannot hold its
    /// share reads what fits for one session, which is as long as a crashed member would hold up the rest.
    pub(super) fn accept(&mut self, c: &mut Reader, target: Target, now: Instant) {
        if !target.is_cut() {
            self.withdrawal.overfull_until = None;
        } else if self.withdrawal.overfull_until.is_none() {
            self.withdrawal.overfull_until = Some(now + self.session_ms);
            let error = too_many_partitions(c).with_detail(
                "this member reads those that fit, and leaves unless other members take the rest",
            );
            log::warn!("group {}: {error}", self.identity.group);
            c.cluster.raise(Event::Error(error));
        }
        self.set_target(c, target.into_keys());
    }

    /// Leaves if this member has partitions, or could be given some, that it cannot read.
    pub(super) fn check_capacity(&mut self, c: &mut Reader, now: Instant) {
        if self.is_leaving || self.identity.member.is_empty() {
            self.withdrawal.overfull_until = None;
            return;
        }
        if let Some((topic, kind)) = self.oversized_topic() {
            let cause = Error::from(kind).in_topic(&c.cluster.topics[topic].name);
            return self.withdraw(c, cause, now);
        }
        match self.withdrawal.overfull_until {
            Some(until) if now >= until => self.withdraw(c, too_many_partitions(c), now),
            Some(until) => c.cluster.wake_by(until),
            None => {}
        }
    }

    /// Whether this member may not join yet.
    pub(super) fn stays_away(&mut self, c: &mut Reader, now: Instant) -> bool {
        if self.is_leaving || self.is_member() {
            return false;
        }
        if now < self.withdrawal.until {
            c.cluster.wake_by(self.withdrawal.until);
        } else {
            self.withdrawal.cause = self.oversized_topic().map(|(_, kind)| kind);
        }
        self.last_refusal = self.withdrawal.cause.or(self.last_refusal);
        self.withdrawal.cause.is_some()
    }

    fn oversized_topic(&self) -> Option<(TopicId, ErrorKind)> {
        self.withdrawal.oversized.iter().copied().find(|(topic, _)| self.subscription.contains(*topic))
    }
}

fn too_many_partitions(c: &Reader) -> Error {
    ErrorKind::TableFull { table: "partitions", max: c.settings.plan.partitions as u32 }.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_an_hour_and_start_again_after_an_hour_of_peace() {
        let mut withdrawal = Withdrawal::default();
        let mut pause_after = |peace_ms: u32| {
            withdrawal.begin(ErrorKind::NoAnswer, 45_000, withdrawal.until + peace_ms);
            withdrawal.pause_ms / 1000
        };
        assert_eq!([0; 6].map(&mut pause_after), [45, 180, 720, 2_880, 3_600, 3_600]);
        assert_eq!(pause_after(MAX_PAUSE_MS), 45);
    }
}
