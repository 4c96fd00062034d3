//! A consumer group as its coordinator keeps it.

pub(super) mod classic;
pub(super) mod consumer;
pub(super) mod pattern;

use std::collections::BTreeMap;
use std::string::String;

use self::classic::Classic;
use self::consumer::{ConsumerGroup, Topics};
use super::{Cluster, ShareGroup};
use crate::error::ErrorCode;

/// The protocol that a group's members speak, or last spoke.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum GroupType {
    Classic,
    Consumer,
    Share,
}

#[derive(Debug)]
pub(super) struct Commit {
    pub offset: i64,
    pub leader_epoch: i32,
    pub metadata: String,
}

/// Commits, by topic and partition.
pub(super) type Offsets = BTreeMap<(String, i32), Commit>;

/// A simulated consumer group. It has no static members.
#[derive(Debug, Default)]
pub struct Group {
    /// How many brokers on from the first its coordinator is.
    moves: i32,
    /// `None` until a member joins or an offset is committed. Clients are told that it does not exist.
    pub(super) group_type: Option<GroupType>,
    pub(super) offsets: Offsets,
    /// What each open transaction has committed, by producer id.
    pub(super) pending_offsets: BTreeMap<i64, Offsets>,
    pub(super) classic: Classic,
    pub(super) consumer: ConsumerGroup,
    pub(super) share: ShareGroup,
}

impl Group {
    /// The committed offset of a partition.
    pub fn committed(&self, topic: &str, partition: i32) -> Option<i64> {
        self.offsets.get(&(topic.into(), partition)).map(|commit| commit.offset)
    }

    /// The ids of its members.
    pub fn members(&self) -> impl Iterator<Item = &str> {
        let consumers = self.classic.members.keys().chain(self.consumer.members.keys());
        consumers.map(String::as_str).chain(self.share.members())
    }

    /// Gives the group to the next broker.
    pub fn move_coordinator(&mut self) {
        self.moves += 1;
    }

    /// Under the consumer protocol, gives each member these topics and partitions from now on.
    pub fn set_targets(&mut self, targets: BTreeMap<String, std::vec::Vec<(String, i32)>>) {
        self.consumer.chosen = Some(targets);
    }

    /// Kafka's name for its state.
    pub(super) fn state(&self) -> &'static str {
        match self.group_type {
            None => "Dead",
            Some(_) if self.members().next().is_none() => "Empty",
            Some(GroupType::Classic) => self.classic.state.name(),
            Some(GroupType::Consumer) if self.consumer.is_reconciled() => "Stable",
            Some(GroupType::Consumer) => "Reconciling",
            Some(GroupType::Share) => "Stable",
        }
    }

    /// Whether an open transaction has committed an offset of the partition.
    pub(super) fn is_unstable(&self, place: &(String, i32)) -> bool {
        self.pending_offsets.values().any(|pending| pending.contains_key(place))
    }

    /// Takes a transaction's marker.
    pub(super) fn end_transaction(&mut self, producer_id: i64, is_commit: bool) {
        let pending = self.pending_offsets.remove(&producer_id).unwrap_or_default();
        if is_commit {
            self.offsets.extend(pending);
        }
    }

    pub(super) fn is_subscribed_to(&self, topic: &str) -> bool {
        self.classic.is_subscribed_to(topic)
            || self.consumer.members.values().any(|member| member.reads(topic))
    }

    /// Forgets all but where its coordinator is.
    pub(super) fn delete(&mut self) {
        *self = Self { moves: self.moves, ..Self::default() };
    }

    pub(super) fn deadline_ms(&self) -> Option<u64> {
        [self.classic.deadline_ms(), self.consumer.deadline_ms(), self.share.deadline_ms()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Whether a commit is the present owner's to make.
    pub(super) fn check_committer(&self, member: &str, generation: i32) -> Result<(), ErrorCode> {
        match self.consumer.members.get(member) {
            _ if self.group_type == Some(GroupType::Share) => Err(ErrorCode::GROUP_ID_NOT_FOUND),
            Some(known) if known.epoch == generation => Ok(()),
            Some(_) => Err(ErrorCode::STALE_MEMBER_EPOCH),
            None if generation < 0 && self.members().next().is_none() => Ok(()),
            None => self.classic.check_committer(member, generation),
        }
    }
}

impl Cluster {
    /// A group, which is created if it is new.
    pub fn group(&mut self, id: &str) -> &mut Group {
        self.groups.entry(id.into()).or_default()
    }

    /// The broker that coordinates a group, running or not.
    pub fn coordinator(&mut self, group: &str) -> i32 {
        1 + self.group(group).moves % self.brokers.len() as i32
    }

    /// A group, if `broker` coordinates it.
    pub(super) fn coordinated_by(&mut self, broker: i32, id: &str) -> Result<&mut Group, ErrorCode> {
        (self.coordinator(id) == broker).then(|| self.group(id)).ok_or(ErrorCode::NOT_COORDINATOR)
    }

    /// A group that `broker` coordinates, and that has had a member or a commit.
    pub(super) fn existing_group(&mut self, broker: i32, id: &str) -> Result<&mut Group, ErrorCode> {
        let group = self.coordinated_by(broker, id)?;
        if group.group_type.is_none() {
            return Err(ErrorCode::GROUP_ID_NOT_FOUND);
        }
        Ok(group)
    }

    /// The topics that a coordinator may assign.
    pub(super) fn assignable_topics(&self) -> Topics {
        let visible = self.topics.iter().filter(|(_, topic)| !topic.is_hidden);
        visible.map(|(name, topic)| (name.clone(), (topic.id, topic.partitions.len()))).collect()
    }

    pub(super) fn expire_members(&mut self) {
        for group in self.groups.values_mut() {
            group.classic.tick(self.now_ms);
            group.consumer.tick(self.now_ms);
            group.share.tick(self.now_ms);
        }
    }
}
