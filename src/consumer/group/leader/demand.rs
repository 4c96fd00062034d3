//! How large a share would lead a group that does not fit this one, so that the error can name a budget.
//!
//! It must be found with no memory to spare, so it is an upper bound. Topics are counted again for each
//! member whose subscription differs from the one before.

use super::Leader;
use super::member_list::{MEMBER_WORK_BYTES, Member, TOPIC_WORK_BYTES, Topic};
use super::member_set::MemberSet;
use super::slot::Slot;
use crate::error::{Error, GroupError};

pub(super) struct Demand {
    member_count: usize,
    size_bytes: usize,
    /// As many as have been claimed, until the topics are counted.
    slots: usize,
    current: Subscription,
    previous: Subscription,
}

#[derive(Default, PartialEq, Eq)]
struct Subscription {
    size_bytes: usize,
    /// The same for the same names in any order.
    fingerprint: u32,
}

impl Demand {
    pub fn new(member_count: usize) -> Self {
        // A member's bit in the set that sorting uses is rounded up to a byte.
        let size_bytes = member_count.saturating_mul(size_of::<Member>() + MEMBER_WORK_BYTES + 1);
        Self { member_count, size_bytes, slots: 0, current: Default::default(), previous: Default::default() }
    }

    pub fn add_id(&mut self, id: &str) {
        self.size_bytes = self.size_bytes.saturating_add(id.len());
    }

    pub fn add_topic(&mut self, name: &str) {
        let entry_bytes = while_growing(size_of::<Topic>()) + TOPIC_WORK_BYTES;
        let size_bytes = name.len() + entry_bytes + MemberSet::size_bytes(self.member_count);
        self.current.size_bytes = self.current.size_bytes.saturating_add(size_bytes);
        self.current.fingerprint = self.current.fingerprint.wrapping_add(fingerprint(name));
    }

    pub fn add_claim(&mut self) {
        self.slots = self.slots.saturating_add(1);
    }

    pub fn set_slots(&mut self, slots: usize) {
        self.slots = slots;
    }

    pub fn end_member(&mut self) {
        let current = core::mem::take(&mut self.current);
        if current != self.previous {
            self.size_bytes = self.size_bytes.saturating_add(current.size_bytes);
        }
        self.previous = current;
    }

    /// The error of a leader that had `share_bytes`.
    pub fn refusal(&self, share_bytes: usize) -> Error {
        let slot_bytes = while_growing(self.slots.saturating_mul(size_of::<Slot>()));
        let needed_bytes = self.size_bytes.saturating_add(slot_bytes).max(share_bytes + share_bytes / 4);
        if self.member_count > Slot::MAX_MEMBERS || share_bytes >= Leader::MAX_SHARE_BYTES {
            return beyond_any_budget();
        }
        let budget_bytes = Leader::budget_for(needed_bytes);
        Error::from(GroupError::TooLarge).with_detail(format_args!("leading it needs {budget_bytes}"))
    }
}

pub(super) fn beyond_any_budget() -> Error {
    Error::from(GroupError::TooLarge)
        .with_detail("no budget leads it, but group.protocol=consumer needs no leader")
}

/// A list's old block, beside a new one that is an eighth larger.
fn while_growing(size_bytes: usize) -> usize {
    size_bytes.saturating_mul(2).saturating_add(size_bytes.div_ceil(8))
}

/// FNV-1a, then squared in part, so that names that trade a digit do not give the same sum.
fn fingerprint(name: &str) -> u32 {
    let hash =
        name.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    hash.wrapping_mul(hash.rotate_left(16) | 1)
}
