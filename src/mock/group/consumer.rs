//! The coordinator's side of the consumer protocol (KIP-848).

use std::collections::{BTreeMap, BTreeSet};
use std::string::String;
use std::vec::Vec;

use uuid::Uuid;

use super::pattern::Pattern;
use crate::error::ErrorCode;

/// Kafka's defaults.
pub(in crate::mock) const HEARTBEAT_MS: i32 = 5_000;
pub(in crate::mock) const SESSION_MS: u64 = 45_000;

pub(in crate::mock) type Partitions = BTreeSet<(Uuid, i32)>;
/// Each topic's id and number of partitions, by name.
pub(in crate::mock) type Topics = BTreeMap<String, (Uuid, usize)>;

#[derive(Debug, Default)]
pub(in crate::mock) struct Member {
    pub epoch: i32,
    previous_epoch: i32,
    pub client_id: String,
    pub rack: Option<String>,
    pub topics: Vec<String>,
    pub pattern: Option<Pattern>,
    pub rebalance_ms: u64,
    pub session_ms: u64,
    pub assigned: Partitions,
    /// It must say that it has given these up before anyone else gets them, and by when.
    revoking: Partitions,
    revoke_by_ms: u64,
    heard_ms: u64,
}

#[derive(Debug, Default)]
pub(in crate::mock) struct ConsumerGroup {
    pub epoch: i32,
    pub members: BTreeMap<String, Member>,
    targets: BTreeMap<String, Partitions>,
    /// The targets that a test has chosen, by member, in place of those that would be dealt.
    pub chosen: Option<BTreeMap<String, Vec<(String, i32)>>>,
}

impl ConsumerGroup {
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
            self.targets = targets;
            self.epoch += 1;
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
        member.revoking = &member.assigned - target;
        member.revoke_by_ms = now_ms + member.rebalance_ms;
        let assigned = if member.revoking.is_empty() { target - &taken } else { &member.assigned & target };
        if member.revoking.is_empty() && member.epoch != self.epoch {
            member.previous_epoch = member.epoch;
            member.epoch = self.epoch;
        }
        std::mem::replace(&mut member.assigned, assigned) != member.assigned
    }

    /// Gives each partition to the reader that has fewest. It moves more than Kafka would, which tests more.
    fn deal(&self, topics: &Topics) -> BTreeMap<String, Partitions> {
        let mut targets: BTreeMap<String, Partitions> =
            self.members.keys().map(|id| (id.clone(), Partitions::new())).collect();
        if let Some(chosen) = &self.chosen {
            for (id, target) in &mut targets {
                let named = chosen.get(id).into_iter().flatten();
                target.extend(named.filter_map(|(name, index)| Some((topics.get(name)?.0, *index))));
            }
            return targets;
        }
        for (name, &(topic, count)) in topics {
            let mut readers: Vec<_> =
                targets.iter_mut().filter(|(id, _)| self.members[*id].reads(name)).collect();
            for partition in 0..count as i32 {
                if let Some((_, target)) = readers.iter_mut().min_by_key(|(_, target)| target.len()) {
                    target.insert((topic, partition));
                }
            }
        }
        targets
    }

    /// What a member is to have in the end.
    pub fn target(&self, id: &str) -> Partitions {
        self.targets.get(id).cloned().unwrap_or_default()
    }

    /// Whether every member has reached its target.
    pub fn is_reconciled(&self) -> bool {
        let has_arrived = |(id, member): (&String, &Member)| {
            member.epoch == self.epoch && member.assigned == self.target(id)
        };
        self.members.len() == self.targets.len() && self.members.iter().all(has_arrived)
    }

    pub fn tick(&mut self, now_ms: u64) {
        self.members.retain(|_, member| now_ms < member.deadline_ms());
    }

    pub fn deadline_ms(&self) -> Option<u64> {
        self.members.values().map(Member::deadline_ms).min()
    }
}

/// Each topic's id and partitions.
pub(in crate::mock) fn by_topic(partitions: &Partitions) -> BTreeMap<Uuid, Vec<i32>> {
    let mut topics: BTreeMap<Uuid, Vec<i32>> = BTreeMap::new();
    for &(topic, index) in partitions {
        topics.entry(topic).or_default().push(index);
    }
    topics
}

impl Member {
    pub fn reads(&self, topic: &str) -> bool {
        self.topics.iter().any(|name| name == topic)
            || self.pattern.as_ref().is_some_and(|pattern| pattern.matches(topic))
    }

    fn deadline_ms(&self) -> u64 {
        (self.heard_ms + self.session_ms).min(if self.revoking.is_empty() {
            u64::MAX
        } else {
            self.revoke_by_ms
        })
    }
}
