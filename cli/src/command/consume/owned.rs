//! The partitions that a member owns, and their commits.

use std::collections::BTreeMap;

use anyhow::Result;
use pollka::{Consumer, ErrorKind, GroupError, Offset};

use super::outbox::{Offsets, Partition};

#[derive(Default)]
pub struct Owned {
    /// Each topic at its number. A pattern adds to them as topics appear.
    topics: Vec<String>,
    numbers: BTreeMap<String, u32>,
    partitions: BTreeMap<Partition, State>,
}

#[derive(Default)]
struct State {
    /// The offset of the last commit that was requested.
    requested: Option<i64>,
    /// Ends are announced only with `-e`.
    has_ended: bool,
    is_revoked: bool,
}

impl Owned {
    pub fn partition(&mut self, topic: &str, index: i32) -> Partition {
        if let Some(&number) = self.numbers.get(topic) {
            return Partition { topic: number, index };
        }
        let number = self.topics.len() as u32;
        self.topics.push(topic.into());
        self.numbers.insert(topic.into(), number);
        Partition { topic: number, index }
    }

    pub fn add(&mut self, partition: Partition) {
        self.partitions.insert(partition, State::default());
    }

    pub fn contains(&self, partition: &Partition) -> bool {
        self.partitions.contains_key(partition)
    }

    pub fn remove(&mut self, partition: &Partition) {
        self.partitions.remove(partition);
    }

    pub fn remove_topic(&mut self, topic: &str) {
        self.partitions.retain(|partition, _| self.topics[partition.topic as usize] != topic);
    }

    pub fn revoke(&mut self, partition: Partition) {
        self.partitions.entry(partition).and_modify(|state| state.is_revoked = true);
    }

    pub fn is_revoked(&self, partition: &Partition) -> bool {
        self.partitions.get(partition).is_some_and(|state| state.is_revoked)
    }

    pub fn remove_revoked(&mut self) {
        self.partitions.retain(|_, state| !state.is_revoked);
    }

    pub fn end(&mut self, partition: Partition) {
        self.partitions.entry(partition).and_modify(|state| state.has_ended = true);
    }

    /// Having no partitions is not an end: a classic rebalance takes them all for a moment.
    pub fn have_ended(&self) -> bool {
        !self.partitions.is_empty() && self.partitions.values().all(|state| state.has_ended)
    }

    /// Has records that were delivered and not printed come again.
    pub fn rewind(&mut self, consumer: &mut Consumer, offsets: Offsets) -> Result<()> {
        for (partition, offset) in offsets {
            let topic = &self.topics[partition.topic as usize];
            let Some(state) = self.partitions.get_mut(&partition) else { continue };
            // It may be lost, with that news still to come.
            if consumer.position(topic, partition.index).is_some() {
                consumer.seek(topic, partition.index, Offset::At(offset))?;
                consumer.resume(topic, partition.index)?;
                state.has_ended = false;
            }
        }
        Ok(())
    }

    /// Commits each position, which lies past any transaction markers, but no further than its `limits`.
    pub fn commit(&mut self, consumer: &mut Consumer, limits: &Offsets) -> Result<()> {
        for (partition, state) in &mut self.partitions {
            let topic = &self.topics[partition.topic as usize];
            let Some(position) = consumer.position(topic, partition.index) else { continue };
            let offset = limits.get(partition).map_or(position, |&limit| limit.min(position));
            if state.requested.or_else(|| consumer.committed(topic, partition.index)) == Some(offset) {
                continue;
            }
            match consumer.request_commit_of(topic, partition.index, offset) {
                Err(error) if error.kind() == ErrorKind::Group(GroupError::PartitionsLost) => {}
                Err(error) => return Err(error.into()),
                Ok(()) => state.requested = Some(offset),
            }
        }
        Ok(())
    }
}
