//! Dividing the partitions among the members. Under `range` and `roundrobin` a member's partitions follow
//! from its place among a topic's readers, so nothing is kept for each partition.

use super::demand::beyond_any_budget;
use super::member_list::{Subscriptions, Topic};
use super::slot::Slot;
use super::sticky;
use crate::config::Assignor;
use crate::error::{Error, GroupError};
use crate::varint::Sink;
use crate::wire::consumer_protocol::encode_assignment;
use crate::wire::requests::Assignments;

/// With the longest name beside each, a SyncGroup request for this many still has a length that fits.
const MAX_PARTITIONS: u64 = 1 << 22;

impl Subscriptions {
    /// Decides who gets what, once the topics have their counts.
    pub fn assign(&mut self) -> Result<(), Error> {
        let partitions: u64 = self.topics.iter().map(|topic| u64::from(topic.count)).sum();
        if partitions > MAX_PARTITIONS {
            return Err(beyond_any_budget());
        }
        match self.assignor {
            Assignor::Range => {}
            Assignor::RoundRobin => self.choose_first_readers(),
            Assignor::CooperativeSticky => {
                self.demand.set_slots(partitions as usize);
                self.fill_slots().map_err(|_| self.refusal())?;
                sticky::assign(&mut self.topics, self.members.len());
            }
        }
        Ok(())
    }

    /// Each topic starts with the reader after the one that got the last partition of the topic before.
    fn choose_first_readers(&mut self) {
        let mut next = 0;
        for topic in self.topics.iter_mut().filter(|topic| topic.count > 0) {
            let readers = topic.readers.len();
            let first = topic.readers.count_before(next) % readers;
            let last = (first + topic.count as usize - 1) % readers;
            topic.first_reader = first as u16;
            next = topic.readers.iter().nth(last).map_or(0, |member| member + 1);
        }
    }

    /// Gives each partition a slot, and drops the claims to partitions that do not exist.
    fn fill_slots(&mut self) -> Result<(), GroupError> {
        // Shrinking first leaves the most room for the topics that grow.
        for topic in &mut self.topics {
            let kept = topic.slots.capacity().min(topic.count as usize);
            self.allowance.resize(&mut topic.slots, kept)?;
        }
        for topic in &mut self.topics {
            // A partition whose claim is not known could be given a second owner.
            if topic.first_lost_claim < topic.count {
                return Err(GroupError::TooLarge);
            }
            self.allowance.resize(&mut topic.slots, topic.count as usize)?;
            topic.slots.resize(topic.count as usize, Slot::FREE);
        }
        Ok(())
    }

    pub fn partitions_of(&self, member: usize, topic: &Topic) -> impl Iterator<Item = i32> + Clone {
        let count = topic.count as usize;
        let readers = topic.readers.len();
        let place = topic.readers.count_before(member);
        let candidates = match self.assignor {
            _ if !topic.readers.contains(member) => (0..0).step_by(1),
            Assignor::Range => {
                let start_of = |place: usize| place * (count / readers) + place.min(count % readers);
                (start_of(place)..start_of(place + 1)).step_by(1)
            }
            Assignor::RoundRobin => {
                let first = (place + readers - usize::from(topic.first_reader)) % readers;
                (first..count).step_by(readers)
            }
            Assignor::CooperativeSticky => (0..count).step_by(1),
        };
        candidates
            .filter(move |&index| topic.slots.get(index).is_none_or(|slot| slot.assignee() == Some(member)))
            .map(|index| index as i32)
    }
}

impl Assignments for Subscriptions {
    fn member_count(&self) -> usize {
        self.members.len()
    }

    fn member_id(&self, member: usize) -> &str {
        &self.members[member].id
    }

    fn encode(&self, member: usize, output: &mut dyn Sink) {
        encode_assignment(
            output,
            self.topics.iter().map(|topic| (&*topic.name, self.partitions_of(member, topic))),
        );
    }
}
