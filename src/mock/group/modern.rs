//! The coordinator's side of KIP-848.

use std::collections::{BTreeMap, BTreeSet};
use std::string::String;
use std::vec::Vec;

use uuid::Uuid;

use crate::error::ErrorCode;

/// Kafka's defaults.
pub(in crate::mock) const HEARTBEAT_MS: i32 = 5_000;
const SESSION_MS: u64 = 45_000;

pub(in crate::mock) type Partitions = BTreeSet<(Uuid, i32)>;
/// Each topic's id and number of partitions, by name.
pub(in crate::mock) type Topics = BTreeMap<String, (Uuid, usize)>;

#[derive(Debug, Default)]
pub(in crate::mock) struct Member {
    pub epoch: i32,
    previous_epoch: i32,
    pub topics: Vec<String>,
    pub rebalance_ms: u64,
    pub assigned: Partitions,
    /// It must say that it has given these up before anyone else gets them, and by when.
    revoking: Partitions,
    revoke_by_ms: u64,
    heard_ms: u64,
}

#[derive(Debug, Default)]
pub(in crate::mock) struct Modern {
    epoch: i32,
    pub members: BTreeMap<String, Member>,
    targets: BTreeMap<String, Partitions>,
}

impl Modern {
    /// Checks who is speaking. The previous epoch will do from a member that may have lost an answer.
    pub fn hear(
        &mut self,
        id: &str,
        epoch: i32,
        owned: Option<&Partitions>,
        now_ms: u64,
    ) -> Result<&mut Member, ErrorCode> {
        if epoch == 0 {
            self.members.entry(id.into()).or_default();
        }
        let member = self.members.get_mut(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        let has_lost_answer =
            epoch == member.previous_epoch && owned.is_some_and(|owned| owned.is_subset(&member.assigned));
        if epoch != 0 && epoch != member.epoch && !has_lost_answer {
            return Err(ErrorCode::FENCED_MEMBER_EPOCH);
        }
        member.heard_ms = now_ms;
        if owned.is_some_and(|owned| owned.is_disjoint(&member.revoking)) {
            member.revoking.clear();
        }
        Ok(member)
    }

    /// Takes a member's next step towards its target. True if its assignment changed.
    pub fn reconcile(&mut self, id: &str, topics: &Topics, now_ms: u64) -> bool {
        let targets = self.deal(topics);
        if targets != self.targets {
            (self.targets, self.epoch) = (targets, self.epoch + 1);
        }
        let others = self.members.iter().filter(|(other, _)| *other != id);
        let taken: Partitions =
            others.flat_map(|(_, other)| other.assigned.union(&other.revoking)).copied().collect();
        let (Some(member), Some(target)) = (self.members.get_mut(id), self.targets.get(id)) else {
            return false;
        };
        if !member.revoking.is_empty() {
            return false;
        }
        (member.revoking, member.revoke_by_ms) = (&member.assigned - target, now_ms + member.rebalance_ms);
        let assigned = if member.revoking.is_empty() { target - &taken } else { &member.assigned & target };
        if member.revoking.is_empty() && member.epoch != self.epoch {
            (member.previous_epoch, member.epoch) = (member.epoch, self.epoch);
        }
        std::mem::replace(&mut member.assigned, assigned) != member.assigned
    }

    /// Gives each partition to the reader that has fewest. It moves more than Kafka would, which tests more.
    fn deal(&self, topics: &Topics) -> BTreeMap<String, Partitions> {
        let mut targets: BTreeMap<String, Partitions> =
            self.members.keys().map(|id| (id.clone(), Partitions::new())).collect();
        for (name, &(topic, count)) in topics {
            for partition in 0..count as i32 {
                let readers = targets.iter_mut().filter(|(id, _)| self.members[*id].topics.contains(name));
                if let Some((_, target)) = readers.min_by_key(|(_, target)| target.len()) {
                    target.insert((topic, partition));
                }
            }
        }
        targets
    }

    pub fn tick(&mut self, now_ms: u64) {
        self.members.retain(|_, member| now_ms < member.deadline_ms());
    }

    pub fn deadline_ms(&self) -> Option<u64> {
        self.members.values().map(Member::deadline_ms).min()
    }
}

impl Member {
    fn deadline_ms(&self) -> u64 {
        (self.heard_ms + SESSION_MS).min(if self.revoking.is_empty() { u64::MAX } else { self.revoke_by_ms })
    }
}
