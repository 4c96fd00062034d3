//! A consumer group as its coordinator keeps it.

pub(super) mod classic;
pub(super) mod modern;

use std::collections::BTreeMap;
use std::string::String;

use self::classic::Classic;
use self::modern::Modern;
use super::Cluster;
use crate::error::ErrorCode;

/// A simulated consumer group. It has no static members.
#[derive(Debug, Default)]
pub struct Group {
    /// How many brokers on from the first its coordinator is.
    moves: i32,
    /// Offsets and their leader epochs.
    pub(super) offsets: BTreeMap<(String, i32), (i64, i32)>,
    pub(super) classic: Classic,
    pub(super) modern: Modern,
}

impl Group {
    /// The committed offset of a partition.
    pub fn committed(&self, topic: &str, partition: i32) -> Option<i64> {
        self.offsets.get(&(topic.into(), partition)).map(|&(offset, _)| offset)
    }

    /// The ids of its members.
    pub fn members(&self) -> impl Iterator<Item = &str> {
        self.classic.members.keys().chain(self.modern.members.keys()).map(String::as_str)
    }

    /// Gives the group to the next broker.
    pub fn move_coordinator(&mut self) {
        self.moves += 1;
    }

    pub(super) fn deadline_ms(&self) -> Option<u64> {
        self.classic.deadline_ms().into_iter().chain(self.modern.deadline_ms()).min()
    }

    /// Whether a commit is the present owner's to make.
    pub(super) fn check_committer(&self, member: &str, generation: i32) -> Result<(), ErrorCode> {
        match self.modern.members.get(member) {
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

    pub(super) fn expire_members(&mut self) {
        for group in self.groups.values_mut() {
            group.classic.tick(self.now_ms);
            group.modern.tick(self.now_ms);
        }
    }
}
