//! The cooperative sticky assignor (KIP-429): even shares, for as few moves as it can.

use alloc::vec;
use alloc::vec::Vec;

use super::member_list::Topic;

/// Members that all read the same topics are even after one pass. The limit bounds the time that a long
/// chain of overlapping subscriptions can take, and leaves such a group only less even.
const MAX_PASSES: usize = 32;

/// Which partitions a sweep may move. They come in this order, cheapest move first.
#[derive(Clone, Copy)]
enum Movable {
    /// Those that nobody is reading.
    Unused,
    /// Those of members above the average of the topic's readers, rounded up.
    AboveCeiling,
    /// The same, rounded down.
    AboveFloor,
    All,
}

/// How many partitions each member has.
struct Loads {
    counts: Vec<u32>,
    /// The readers of the topic at hand.
    readers: Vec<u16>,
}

/// Gives every slot a member. Every topic has a reader.
pub(super) fn assign(topics: &mut [Topic], member_count: usize) {
    let mut loads = Loads { counts: vec![0; member_count], readers: Vec::with_capacity(member_count) };
    topics.iter_mut().for_each(|topic| loads.keep_claims(topic));

    // Topics with the fewest readers choose first.
    let mut order: Vec<u32> = (0..topics.len() as u32).collect();
    order.sort_unstable_by_key(|&index| (topics[index as usize].readers.len(), index));
    order.iter().for_each(|&index| loads.deal_free(&mut topics[index as usize]));

    for _ in 0..MAX_PASSES {
        let mut has_moved = false;
        for movable in [Movable::Unused, Movable::AboveCeiling, Movable::AboveFloor, Movable::All] {
            for topic in topics.iter_mut() {
                has_moved |= loads.even_out(topic, movable);
            }
        }
        if !has_moved {
            return;
        }
    }
}

impl Loads {
    fn keep_claims(&mut self, topic: &mut Topic) {
        for slot in &mut topic.slots {
            match slot.assignee() {
                Some(member) if topic.readers.contains(member) => self.counts[member] += 1,
                _ => slot.vacate(),
            }
        }
    }

    fn deal_free(&mut self, topic: &mut Topic) {
        self.select(topic);
        for slot in topic.slots.iter_mut().filter(|slot| slot.member().is_none()) {
            let member = self.lightest();
            slot.give_to(member);
            self.counts[member] += 1;
        }
    }

    /// Moves partitions to the topic's lightest reader, from members that have at least two more.
    fn even_out(&mut self, topic: &mut Topic, movable: Movable) -> bool {
        self.select(topic);
        let total: u32 = self.readers.iter().map(|&member| self.counts[usize::from(member)]).sum();
        let kept = match movable {
            Movable::AboveCeiling => total.div_ceil(self.readers.len() as u32),
            Movable::AboveFloor => total / self.readers.len() as u32,
            Movable::Unused | Movable::All => 0,
        };
        let mut has_moved = false;
        let mut to = self.lightest();
        for slot in topic.slots.iter_mut().rev() {
            let Some(from) = slot.member() else { continue };
            let is_spared = matches!(movable, Movable::Unused) && slot.is_in_use();
            if is_spared || self.counts[from] <= kept.max(self.counts[to] + 1) {
                continue;
            }
            slot.give_to(to);
            self.counts[from] -= 1;
            self.counts[to] += 1;
            to = self.lightest();
            has_moved = true;
        }
        has_moved
    }

    fn select(&mut self, topic: &Topic) {
        self.readers.clear();
        self.readers.extend(topic.readers.iter().map(|member| member as u16));
    }

    fn lightest(&self) -> usize {
        let readers = self.readers.iter().map(|&member| usize::from(member));
        readers.min_by_key(|&member| self.counts[member]).unwrap_or(0)
    }
}
