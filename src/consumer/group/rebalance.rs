//! Moving the assignment towards its target, once the application has polled.

use alloc::vec::Vec;

use super::{Group, Protocol};
use crate::consumer::assignment::{Assigned, Key};
use crate::consumer::{Consumer, Offset, Reader};
use crate::error::{Error, ErrorKind, GroupError};
use crate::status::Event;
use crate::sync::Arc;
use crate::time::Instant;

/// How long after the batches are back a revoke waits for its last commit.
const COMMIT_WAIT_MS: u32 = 30_000;

/// A change in what the group has given this consumer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rebalance {
    kind: RebalanceKind,
    partitions: Vec<(Arc<str>, i32)>,
}

/// What has happened to the partitions of a [`Rebalance`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RebalanceKind {
    /// They are new, and nothing of them has been delivered: this is the moment to seek. A classic
    /// group that has nothing for this member says so with none.
    Assigned,
    /// They are about to go. Nothing more of them is delivered, and what is committed now is stored
    /// before the next owner starts.
    Revoked,
    /// They have gone, and may have another owner. They can no longer be committed.
    Lost,
}

impl Rebalance {
    /// What has happened.
    pub fn kind(&self) -> RebalanceKind {
        self.kind
    }

    /// The topics and partitions to which it has.
    pub fn partitions(&self) -> impl ExactSizeIterator<Item = (&str, i32)> {
        self.partitions.iter().map(|(topic, partition)| (&**topic, *partition))
    }
}

/// The stages of giving up the partitions that are marked for it.
#[derive(Debug, Clone, Copy)]
pub(super) enum Revocation {
    /// The application has yet to poll past the event.
    Announced,
    Released,
    /// The application still holds batches of them.
    Draining {
        until: Instant,
    },
    Committing {
        until: Instant,
    },
}

impl Revocation {
    pub fn is_unreleased(&self) -> bool {
        matches!(self, Self::Announced)
    }
}

impl Group {
    /// Whether a dropped batch may let a revoke go on.
    pub fn awaits_batches(&self) -> bool {
        matches!(self.revocation, Some(Revocation::Draining { .. }))
    }

    /// Whether the assignment is as the group last said, and the application knows of any loss.
    pub(super) fn is_reconciled(&self) -> bool {
        self.target.is_none()
            && self.revocation.is_none()
            && !self.events.iter().any(|e| e.kind == RebalanceKind::Lost)
    }

    #[cfg(feature = "mock")]
    pub fn assert_invariants(&self, c: &Reader) {
        let partitions = &c.assignment.partitions;
        assert_eq!(partitions.len(), c.assignment.ownerships.len());
        let is_revoking = partitions.iter().any(|assigned| assigned.is_revoked);
        assert_eq!(is_revoking, self.revocation.is_some(), "a revoke and its partitions disagree");
        let is_outsider = self.is_in_charge() && !self.is_member();
        assert!(!is_outsider || partitions.is_empty(), "a subscriber that is no member has partitions");
        let requests = c.cluster.connection(c.cluster.coordinator_id()).pending_requests();
        assert!(self.in_flight.is_none() || requests > 0, "the group awaits a request that has ended");
    }

    /// Sets the partitions that this member is to have.
    pub(super) fn set_target(&mut self, c: &mut Reader, mut target: Vec<Key>) {
        target.sort_unstable();
        target.dedup();
        log::debug!("group {}: the target has {} partitions", self.identity.group, target.len());
        self.target = Some(target);
        c.cluster.wake();
    }

    /// Takes the next steps: first giving up what the target lacks, then adding what is new.
    pub(super) fn reconcile(&mut self, c: &mut Reader, now: Instant) {
        if self.is_leaving {
            self.target = (!c.assignment.partitions.is_empty()).then(Vec::new);
        }
        if !self.finish_revoking(c, now) {
            return;
        }
        let Some(target) = self.target.take() else { return };
        let is_going = |assigned: &Assigned| target.binary_search(&assigned.key).is_err();
        if c.assignment.partitions.iter().any(is_going) {
            self.announce(c, RebalanceKind::Revoked, is_going);
            for index in 0..c.assignment.partitions.len() {
                if is_going(&c.assignment.partitions[index]) {
                    c.assignment.partitions[index].is_revoked = true;
                    c.assignment.rewind(index);
                }
            }
            self.target = Some(target);
            self.revocation = Some(Revocation::Announced);
            return c.cluster.wake();
        }
        // A heartbeat reply that is in flight, or was lost, may already have revoked these partitions.
        let is_consumer_protocol = matches!(self.protocol, Some(Protocol::Consumer(_)));
        if matches!(&self.protocol, Some(Protocol::Consumer(protocol)) if protocol.is_uncertain)
            && !target.is_empty()
        {
            self.target = Some(target);
            return;
        }
        c.topic_use.note_change();
        let added: Vec<Key> = target.into_iter().filter(|&key| c.assignment.find(key).is_none()).collect();
        for &key in &added {
            match c.assignment.insert(key) {
                // Nothing looks a share group's position up, so it has none.
                Ok(index) if self.is_share() => c.assignment.seek(index, Offset::End),
                Ok(index) => c.assignment.seek(index, Offset::Committed),
                Err(kind) => self.error = Some(kind.into()),
            }
        }
        // Giving everything up before a classic join is not an assignment.
        let is_round_over = matches!(&self.protocol, Some(Protocol::Classic(classic)) if !classic.wants_join);
        if !self.is_leaving && !self.is_share() && (is_consumer_protocol || is_round_over) {
            self.describe_at = if c.assignment.partitions.is_empty() { now } else { Instant::NEVER };
        }
        let is_news = self.announces_every_round || c.assignment.partitions.is_empty();
        // A cooperative round that has only taken partitions away is followed by another, and is still a round.
        let has_kept_some =
            self.announces_every_round && !is_consumer_protocol && !c.assignment.partitions.is_empty();
        if !added.is_empty() || ((is_round_over || has_kept_some) && !self.is_leaving && is_news) {
            self.announce(c, RebalanceKind::Assigned, |assigned| added.binary_search(&assigned.key).is_ok());
        }
    }

    /// True once no revoke is under way.
    fn finish_revoking(&mut self, c: &mut Reader, now: Instant) -> bool {
        loop {
            self.revocation = match self.revocation {
                None => return true,
                Some(Revocation::Announced) if !self.is_closing => return false,
                Some(Revocation::Announced | Revocation::Released) => {
                    Some(Revocation::Draining { until: now + self.revoke_wait_ms })
                }
                Some(Revocation::Draining { until })
                    if now >= until || self.is_closing || !(self.is_revoke_held || c.holds_revoked()) =>
                {
                    self.commits.store_last(c);
                    Some(Revocation::Committing { until: now + COMMIT_WAIT_MS.min(self.rebalance_ms / 3) })
                }
                Some(Revocation::Committing { until })
                    if now >= until || !self.commits.is_pending_for_revoked(c) =>
                {
                    self.drop_partitions(c, |assigned| assigned.is_revoked);
                    None
                }
                Some(Revocation::Draining { until } | Revocation::Committing { until }) => {
                    c.cluster.wake_by(until);
                    return false;
                }
            };
            match self.revocation {
                Some(stage) => log::debug!("group {}: the revoke is at {stage:?}", self.identity.group),
                None => log::debug!("group {}: the revoke is over", self.identity.group),
            }
        }
    }

    /// Notes that the application has seen every event so far, or has chosen not to look.
    pub(super) fn release(&mut self, c: &mut Reader) {
        if !self.events.is_empty() || self.revocation.is_some_and(|revocation| revocation.is_unreleased()) {
            self.events.clear();
            c.cluster.wake();
            if let Some(revocation @ Revocation::Announced) = &mut self.revocation {
                *revocation = Revocation::Released;
            }
        }
    }

    /// Gives up membership and every partition at once, because the coordinator may have already.
    pub(super) fn lose(&mut self, c: &mut Reader, cause: Error) {
        if self.is_member() && !self.is_leaving {
            log::debug!("group {}: no longer a member: {cause}", self.identity.group);
        }
        c.topic_use.note_change();
        if self.is_in_charge() && !c.assignment.partitions.is_empty() {
            let error = Error::from(GroupError::PartitionsLost).with_detail(cause);
            // A revoke that has not been announced is overtaken by the loss.
            self.events.retain(|event| event.kind != RebalanceKind::Revoked);
            self.announce(c, RebalanceKind::Lost, |_| true);
            self.drop_partitions(c, |_| true);
            self.commits.note_loss(&error);
            c.cluster.raise(Event::Error(error));
        }
        // The same id may get the same generation back, and an open transaction could then commit records that are
        // about to be read again. Leaving gives up the id, and frees its partitions for the next one.
        #[cfg(feature = "transactions")]
        if *self.is_transactional.get_mut() && self.is_member() {
            self.is_leaving = true;
        }
        self.identity.generation = -1;
        self.target = None;
        self.revocation = None;
        self.describe_at = Instant::NEVER;
        c.cluster.wake();
    }

    fn drop_partitions(&mut self, c: &mut Reader, is_going: impl Fn(&Assigned) -> bool) {
        for index in (0..c.assignment.partitions.len()).rev() {
            if is_going(&c.assignment.partitions[index]) {
                if c.assignment.ownerships[index].is_dirty() {
                    self.commits.fail(c, c.error_in(index, ErrorKind::Group(GroupError::PartitionsLost)));
                }
                c.remove_partition(index);
            }
        }
    }

    fn announce(&mut self, c: &Reader, kind: RebalanceKind, is_chosen: impl Fn(&Assigned) -> bool) {
        let chosen = c.assignment.partitions.iter().filter(|assigned| is_chosen(assigned));
        let partitions = chosen.map(|a| (c.cluster.topics[a.key.topic].name.clone(), a.key.partition));
        log::info!("group {}: {kind:?} {} partitions", self.identity.group, partitions.clone().count());
        // Only assignments can follow each other without the application, so the queue stays short.
        match self.events.back_mut().filter(|last| last.kind == kind) {
            Some(last) => last.partitions.extend(partitions),
            None => self.events.push_back(Rebalance { kind, partitions: partitions.collect() }),
        }
    }
}

impl Consumer {
    /// Takes the next change in the assignment. Those not taken before `next_batch` are passed over.
    pub fn next_rebalance(&mut self) -> Option<Rebalance> {
        let event = self.group.as_mut()?.events.pop_front()?;
        self.reader.cluster.wake();
        Some(event)
    }

    /// Lets a revoke go ahead without taking a batch, as `next_batch` otherwise does. It returns the
    /// group's errors too.
    pub fn finish_rebalance(&mut self) -> Result<(), Error> {
        self.reclaim(true);
        self.with_group(Group::resume).unwrap_or(Ok(()))
    }
}
