//! A set of members, at one bit each.

use alloc::boxed::Box;
use alloc::vec;

/// Members go by their places in the member list.
#[derive(Default)]
pub(super) struct MemberSet(Box<[u64]>);

impl MemberSet {
    pub fn size_bytes(member_count: usize) -> usize {
        member_count.div_ceil(64) * size_of::<u64>()
    }

    pub fn new(member_count: usize) -> Self {
        Self(vec![0; member_count.div_ceil(64)].into())
    }

    pub fn insert(&mut self, member: usize) {
        self.0[member / 64] |= 1 << (member % 64);
    }

    pub fn contains(&self, member: usize) -> bool {
        self.0.get(member / 64).is_some_and(|word| word >> (member % 64) & 1 == 1)
    }

    pub fn len(&self) -> usize {
        self.count_before(usize::MAX)
    }

    /// How many in the set come before `member`.
    pub fn count_before(&self, member: usize) -> usize {
        let whole: u32 = self.0.iter().take(member / 64).map(|word| word.count_ones()).sum();
        let last = self.0.get(member / 64).map_or(0, |word| word & ((1 << (member % 64)) - 1));
        (whole + last.count_ones()) as usize
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len() * 64).filter(|&member| self.contains(member))
    }
}
