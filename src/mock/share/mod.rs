//! A share group (KIP-932): its members, as its coordinator keeps them, and what leaders keep for it.

pub(super) mod partition;
pub(super) mod session;

use std::collections::BTreeMap;
use std::string::String;
use std::vec::Vec;

use uuid::Uuid;

use self::partition::{SharePartition, ShareRecord};
use super::Cluster;
use super::group::consumer::{Partitions, SESSION_MS, Topics};
use crate::error::ErrorCode;

/// Kafka's default `share.record.lock.duration.ms`.
const DEFAULT_LOCK_MS: u32 = 30_000;

#[derive(Debug, Default)]
pub(super) struct Member {
    pub epoch: i32,
    previous_epoch: i32,
    pub topics: Vec<String>,
    pub assigned: Partitions,
    heard_ms: u64,
}

/// A simulated share group. [`Group::move_coordinator`](super::Group::move_coordinator) moves it.
#[derive(Debug, Default)]
pub struct ShareGroup {
    starts_at_earliest: bool,
    lock_ms: Option<u32>,
    epoch: i32,
    pub(super) members: BTreeMap<String, Member>,
    targets: BTreeMap<String, Partitions>,
    partitions: BTreeMap<(String, i32), SharePartition>,
}

impl ShareGroup {
    /// Has it start each partition at the oldest record, as `share.auto.offset.reset=earliest` does. Otherwise
    /// it starts where the partition ends at the first ShareFetch.
    pub fn start_at_earliest(&mut self) {
        self.starts_at_earliest = true;
    }

    /// Sets how long a member may hold a record without renewing it. The default is 30 s.
    pub fn set_lock_ms(&mut self, lock_ms: u32) {
        self.lock_ms = Some(lock_ms);
    }

    /// The ids of its members.
    pub fn members(&self) -> impl Iterator<Item = &str> {
        self.members.keys().map(String::as_str)
    }

    /// Each offset of a partition, from the group's first to the last that it has handed out.
    pub fn records(&self, topic: &str, partition: i32) -> &[ShareRecord] {
        self.partitions.get(&(topic.into(), partition)).map_or(&[], SharePartition::records)
    }

    /// The offset before which the group is done with every record, once it has fetched the partition.
    pub fn start_offset(&self, topic: &str, partition: i32) -> Option<i64> {
        self.partitions.get(&(topic.into(), partition)).map(SharePartition::start_offset)
    }

    pub(super) fn lock_ms(&self) -> u32 {
        self.lock_ms.unwrap_or(DEFAULT_LOCK_MS)
    }

    /// Checks who is speaking. The previous epoch will do, since the member may have lost an answer.
    pub(super) fn hear(&mut self, id: &str, epoch: i32, now_ms: u64) -> Result<&mut Member, ErrorCode> {
        if epoch == 0 {
            self.members.entry(id.into()).or_default();
        }
        let member = self.members.get_mut(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        if ![0, member.epoch, member.previous_epoch].contains(&epoch) {
            return Err(ErrorCode::FENCED_MEMBER_EPOCH);
        }
        member.heard_ms = now_ms;
        Ok(member)
    }

    /// Gives a member its target at once, since nobody has to give a partition up first. True if it is new.
    pub(super) fn reconcile(&mut self, id: &str, topics: &Topics) -> bool {
        let targets = self.deal(topics);
        if targets != self.targets {
            self.targets = targets;
            self.epoch += 1;
        }
        let (Some(member), Some(target)) = (self.members.get_mut(id), self.targets.get(id)) else {
            return false;
        };
        if member.epoch != self.epoch {
            member.previous_epoch = member.epoch;
            member.epoch = self.epoch;
        }
        std::mem::replace(&mut member.assigned, target.clone()) != *target
    }

    /// Goes round a topic's readers and its partitions until each has one of the other.
    fn deal(&self, topics: &Topics) -> BTreeMap<String, Partitions> {
        let mut targets: BTreeMap<String, Partitions> =
            self.members.keys().map(|id| (id.clone(), Partitions::new())).collect();
        for (name, &(topic, count)) in topics {
            let mut readers: Vec<_> =
                targets.iter_mut().filter(|(id, _)| self.members[*id].topics.contains(name)).collect();
            let reader_count = readers.len();
            if reader_count == 0 || count == 0 {
                continue;
            }
            for turn in 0..count.max(reader_count) {
                readers[turn % reader_count].1.insert((topic, (turn % count) as i32));
            }
        }
        targets
    }

    pub(super) fn tick(&mut self, now_ms: u64) {
        self.members.retain(|_, member| now_ms < member.heard_ms + SESSION_MS);
        self.partitions.values_mut().for_each(|partition| partition.expire_locks(now_ms));
    }

    pub(super) fn deadline_ms(&self) -> Option<u64> {
        let sessions = self.members.values().map(|member| member.heard_ms + SESSION_MS);
        sessions.chain(self.partitions.values().filter_map(SharePartition::deadline_ms)).min()
    }
}

impl Cluster {
    /// A share group, which is created if it is new.
    pub fn share_group(&mut self, id: &str) -> &mut ShareGroup {
        &mut self.group(id).share
    }

    /// A group's state of a partition that `broker` leads, brought up to date with the log, which comes with it.
    pub(super) fn share_partition(
        &mut self,
        broker: i32,
        group: &str,
        (topic_id, index): (Uuid, i32),
    ) -> Result<(&mut SharePartition, &super::Partition), ErrorCode> {
        let name = self.topic_name("", topic_id)?;
        self.visible_topic(&name)?;
        self.led_by(broker, &name, index, -1)?;
        let log = &self.topics[&name].partitions[index as usize];
        let group = &mut self.groups.entry(group.into()).or_default().share;
        let first_offset = if group.starts_at_earliest { log.start_offset() } else { log.end_offset() };
        let fresh = || SharePartition::new(topic_id, first_offset, log.epoch());
        let partition = group.partitions.entry((name, index)).or_insert_with(fresh);
        if partition.topic_id != topic_id {
            *partition = fresh();
        }
        partition.follow(log);
        Ok((partition, log))
    }
}
