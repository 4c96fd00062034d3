//! The work of a classic group's leader: dividing the partitions among the members.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use crate::cluster::{TopicId, Topics};
use crate::config::Assignor;
use crate::wire::consumer_protocol::{Subscription, encode_assignment};

/// The members that a join lists, as far as a limit on their bytes allows.
#[derive(Default)]
pub(super) struct Roster {
    bytes: Vec<u8>,
    /// Where each member's id, instance id and subscription start.
    starts: Vec<[u32; 3]>,
    pub is_cut: bool,
}

struct Member<'a> {
    id: &'a str,
    instance: &'a str,
    subscription: Subscription<'a>,
}

/// What dividing takes for each member, beside its bytes.
const MEMBER_BYTES: usize = 48;

impl Roster {
    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn add_member(&mut self, id: &str, max_bytes: usize) {
        let start = self.bytes.len() as u32;
        self.add_bytes(id.as_bytes(), max_bytes);
        // The parser cuts a string of this length, and a cut id would leave its member with nothing.
        self.is_cut |= id.len() >= 255;
        if !self.is_cut {
            self.starts.push([start, self.bytes.len() as u32, self.bytes.len() as u32]);
        }
    }

    pub fn add_instance(&mut self, id: &str, max_bytes: usize) {
        self.add_bytes(id.as_bytes(), max_bytes);
        if let Some([.., subscription]) = self.starts.last_mut() {
            *subscription = self.bytes.len() as u32;
        }
    }

    pub fn add_bytes(&mut self, bytes: &[u8], max_bytes: usize) {
        self.is_cut |= self.bytes.len() + bytes.len() + (self.starts.len() + 1) * MEMBER_BYTES > max_bytes;
        if !self.is_cut {
            self.bytes.reserve_exact(max_bytes - self.bytes.len());
            self.bytes.extend(bytes);
        }
    }

    /// A member whose subscription is unreadable subscribes to nothing, so that the rest can go on.
    fn members(&self) -> impl Iterator<Item = Member<'_>> {
        self.starts.iter().enumerate().map(|(index, &[id, instance, subscription])| {
            let end = self.starts.get(index + 1).map_or(self.bytes.len() as u32, |next| next[0]);
            let part = |from: u32, to: u32| &self.bytes[from as usize..to as usize];
            Member {
                id: str::from_utf8(part(id, instance)).unwrap_or_default(),
                instance: str::from_utf8(part(instance, subscription)).unwrap_or_default(),
                subscription: Subscription::decode(part(subscription, end)).unwrap_or_default(),
            }
        })
    }

    pub fn topics(&self) -> impl Iterator<Item = &str> {
        self.members().flat_map(|member| member.subscription.topics())
    }

    pub fn divide<'a>(&'a self, assignor: Assignor, known: &'a Topics) -> Division<'a> {
        let mut members: Vec<Member<'_>> = self.members().collect();
        // Static members first, by an id that outlives their restarts, as in Java.
        members.sort_unstable_by_key(|member| (member.instance.is_empty(), member.instance, member.id));
        let mut topics: Vec<Topic<'_>> = Vec::new();
        for (index, member) in members.iter().enumerate() {
            for id in member.subscription.topics().filter_map(|name| known.find(name)) {
                let name = &*known[id].name;
                let at = topics.binary_search_by_key(&name, |topic| topic.name).unwrap_or_else(|at| {
                    topics.insert(at, Topic { id, name, slots: 0..0, readers: Vec::new() });
                    at
                });
                let readers = &mut topics[at].readers;
                readers.extend((readers.last() != Some(&(index as u16))).then_some(index as u16));
            }
        }
        let total = topics.iter_mut().fold(0, |start, topic| {
            topic.slots = start..start + known[topic.id].live_count() as usize;
            topic.slots.end
        });
        let mut division = Division { members, topics, owners: vec![None; total] };
        match assignor {
            Assignor::Range => division.by_range(),
            Assignor::RoundRobin => division.by_round_robin(),
            Assignor::CooperativeSticky => division.by_stickiness(),
        }
        division
    }
}

struct Topic<'a> {
    id: TopicId,
    name: &'a str,
    /// Its partitions' places in `owners`.
    slots: Range<usize>,
    /// The members that subscribe to it, in order.
    readers: Vec<u16>,
}

pub(super) struct Division<'a> {
    members: Vec<Member<'a>>,
    /// In order of name.
    topics: Vec<Topic<'a>>,
    owners: Vec<Option<u16>>,
}

/// Who says that they have a partition.
#[derive(Clone, Copy)]
struct Claim {
    generation: i32,
    /// `None` if two members of that generation do.
    member: Option<u16>,
}

impl<'a> Division<'a> {
    pub fn counts(&self) -> impl Iterator<Item = (TopicId, u32)> {
        self.topics.iter().map(|topic| (topic.id, topic.slots.len() as u32))
    }

    /// Each member's id, and its encoded assignment.
    pub fn assignments(&self) -> impl ExactSizeIterator<Item = (&'a str, Vec<u8>)> {
        self.members.iter().enumerate().map(move |(index, member)| {
            let partitions = self.topics.iter().flat_map(|topic| {
                let owned = topic.slots.clone().filter(move |&slot| self.owners[slot] == Some(index as u16));
                owned.map(|slot| (topic.name, (slot - topic.slots.start) as i32))
            });
            (member.id, encode_assignment(partitions))
        })
    }

    fn by_range(&mut self) {
        for Topic { slots, readers, .. } in &self.topics {
            let (each, extra) = (slots.len() / readers.len(), slots.len() % readers.len());
            let dealt = readers.iter().enumerate().flat_map(|(rank, &reader)| {
                core::iter::repeat_n(Some(reader), each + usize::from(rank < extra))
            });
            self.owners[slots.clone()].iter_mut().zip(dealt).for_each(|(owner, reader)| *owner = reader);
        }
    }

    fn by_round_robin(&mut self) {
        let mut next = 0;
        for Topic { slots, readers, .. } in &self.topics {
            for owner in &mut self.owners[slots.clone()] {
                let reader = readers[readers.partition_point(|&reader| reader < next) % readers.len()];
                (*owner, next) = (Some(reader), reader + 1);
            }
        }
    }

    fn by_stickiness(&mut self) {
        let claims = self.claims();
        let mut loads = vec![0_u32; self.members.len()];
        for Topic { slots, readers, .. } in &self.topics {
            for slot in slots.clone() {
                self.owners[slot] =
                    claims[slot].and_then(|claim| claim.member).filter(|m| readers.binary_search(m).is_ok());
                self.owners[slot].into_iter().for_each(|owner| loads[usize::from(owner)] += 1);
            }
        }
        // Topics with the fewest readers choose first.
        let mut order: Vec<&Topic<'_>> = self.topics.iter().collect();
        order.sort_unstable_by_key(|topic| (topic.readers.len(), topic.name));
        for topic in order {
            for owner in self.owners[topic.slots.clone()].iter_mut().filter(|owner| owner.is_none()) {
                let reader = lightest(topic, &loads);
                loads[usize::from(reader)] += 1;
                *owner = Some(reader);
            }
        }
        while let Some((slot, from, to)) = self.best_move(&loads, &claims) {
            loads[usize::from(from)] -= 1;
            loads[usize::from(to)] += 1;
            self.owners[slot] = Some(to);
        }
        // A partition that somebody else still has goes to nobody, until a later round finds it free.
        for (owner, claim) in self.owners.iter_mut().zip(claims) {
            owner.take_if(|owner| claim.is_some_and(|claim| claim.member != Some(*owner)));
        }
    }

    /// For each partition, the claim of the latest generation.
    fn claims(&self) -> Vec<Option<Claim>> {
        let mut claims: Vec<Option<Claim>> = vec![None; self.owners.len()];
        for (index, Member { subscription, .. }) in self.members.iter().enumerate() {
            let ours = Claim { generation: subscription.generation, member: Some(index as u16) };
            for (name, partitions) in subscription.owned.topics() {
                let Ok(at) = self.topics.binary_search_by_key(&name, |topic| topic.name) else { continue };
                for partition in partitions {
                    let Some(claim) = claims[self.topics[at].slots.clone()].get_mut(partition as usize)
                    else {
                        continue;
                    };
                    *claim = Some(match *claim {
                        Some(other) if other.generation > ours.generation => other,
                        Some(other) if other.generation == ours.generation && other.member != ours.member => {
                            Claim { member: None, ..ours }
                        }
                        _ => ours,
                    });
                }
            }
        }
        claims
    }

    /// A move from the busiest member that has one that evens things out. One that takes nothing from
    /// its present owner is preferred.
    fn best_move(&self, loads: &[u32], claims: &[Option<Claim>]) -> Option<(usize, u16, u16)> {
        let moves = self.topics.iter().flat_map(|topic| {
            let to = lightest(topic, loads);
            topic.slots.clone().filter_map(move |slot| Some((slot, self.owners[slot]?, to)))
        });
        let useful = moves.filter(|&(_, from, to)| loads[usize::from(from)] > loads[usize::from(to)] + 1);
        useful.max_by_key(|&(slot, from, _)| {
            (loads[usize::from(from)], claims[slot].is_none_or(|c| c.member != Some(from)))
        })
    }
}

fn lightest(topic: &Topic<'_>, loads: &[u32]) -> u16 {
    topic.readers.iter().copied().min_by_key(|&reader| loads[usize::from(reader)]).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Divides one topic's partitions among members that each claim some as of a generation.
    fn sticky(partitions: usize, claims: &[(i32, &[i32])]) -> Vec<Option<u16>> {
        let encode = |&(generation, owned): &(i32, &[i32])| {
            Subscription::encode(
                ["t"].into_iter(),
                owned.iter().map(|&partition| ("t", partition)),
                generation,
            )
        };
        let encoded: Vec<Vec<u8>> = claims.iter().map(encode).collect();
        let members = encoded.iter().map(|bytes| Member {
            id: "",
            instance: "",
            subscription: Subscription::decode(bytes).unwrap(),
        });
        let topic = Topic {
            id: TopicId(0),
            name: "t",
            slots: 0..partitions,
            readers: (0..claims.len() as u16).collect(),
        };
        let mut division =
            Division { members: members.collect(), topics: vec![topic], owners: vec![None; partitions] };
        division.by_stickiness();
        division.owners
    }

    #[test]
    fn the_newest_generations_claim_wins() {
        assert_eq!(sticky(2, &[(4, &[0, 1]), (5, &[0])]), [Some(1), Some(0)]);
        assert_eq!(sticky(2, &[(5, &[0]), (4, &[0, 1])]), [Some(0), Some(1)]);
    }

    #[test]
    fn a_partition_that_two_claim_equally_goes_to_neither_until_both_let_go() {
        assert_eq!(sticky(3, &[(5, &[0, 1]), (5, &[0, 2])]), [None, Some(0), Some(1)]);
    }

    #[test]
    fn a_newcomer_gets_its_share_in_the_second_round_and_nothing_else_moves() {
        let first = sticky(6, &[(5, &[0, 1, 2]), (5, &[3, 4, 5]), (-1, &[])]);
        assert_eq!(first, [Some(0), Some(0), None, Some(1), Some(1), None]);
        let second = sticky(6, &[(6, &[0, 1]), (6, &[3, 4]), (6, &[])]);
        assert_eq!(second, [0, 0, 2, 1, 1, 2].map(Some));
    }
}
