//! One allocation, lent out in contiguous regions that own their bytes.

use alloc::vec::Vec;
use core::ops::RangeInclusive;

use bytes::{Bytes, BytesMut};

use crate::plan::Residency;

/// Regions go out lowest address first, so a consumer that keeps up reuses the same warm memory.
#[derive(Debug)]
pub(crate) struct Arena {
    /// In order of address, with no two adjacent.
    free: Vec<BytesMut>,
    capacity: usize,
}

impl Arena {
    /// `regions` is the most that are ever out at once.
    pub fn new(capacity: usize, regions: usize, residency: Residency) -> Self {
        let mut arena = Self { free: Vec::with_capacity(regions + 1), capacity };
        let mut whole = BytesMut::from(Bytes::from(residency.zeroed::<u8>(capacity)));
        // The first split allocates the reference count.
        let rest = whole.split_off(capacity.min(1));
        arena.give(whole);
        arena.give(rest);
        arena
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn used(&self) -> usize {
        self.capacity - self.free.iter().map(BytesMut::len).sum::<usize>()
    }

    /// The largest region that can be had within `len`.
    pub fn take(&mut self, len: RangeInclusive<usize>) -> Option<BytesMut> {
        let first_fit = self.free.iter().position(|region| region.len() >= *len.end());
        let index = first_fit.or_else(|| (0..self.free.len()).max_by_key(|&index| self.free[index].len()))?;
        match self.free[index].len() {
            available if available > *len.end() => Some(self.free[index].split_to(*len.end())),
            available => (available >= *len.start()).then(|| self.free.remove(index)),
        }
    }

    /// Exchanges `kept` for a larger region that starts with the same bytes, or leaves it as it is.
    pub fn grow(&mut self, kept: &mut BytesMut, len: RangeInclusive<usize>) -> bool {
        if let Some(mut region) = self.take(len.clone()) {
            region[..kept.len()].copy_from_slice(kept);
            self.give(core::mem::replace(kept, region));
            return true;
        }
        // The kept bytes may be all that divides the free space around them.
        let (range, kept_len) = (kept.as_ptr_range(), kept.len());
        let neighbour = |touches: &dyn Fn(&BytesMut) -> bool| {
            self.free.iter().find(|r| touches(r)).map_or(0, |r| r.len())
        };
        let before = neighbour(&|region| region.as_ptr_range().end == range.start);
        if kept_len == 0
            || before + kept_len + neighbour(&|region| region.as_ptr() == range.end) < *len.start()
        {
            return false;
        }
        let index = self.insert(core::mem::take(kept));
        *kept = self.free.remove(index);
        kept.copy_within(before..before + kept_len, 0);
        self.give(kept.split_off(kept.len().min(*len.end())));
        true
    }

    pub fn give(&mut self, region: BytesMut) {
        if !region.is_empty() {
            self.insert(region);
        }
    }

    /// Returns the index of the free region that `region` became part of.
    fn insert(&mut self, mut region: BytesMut) -> usize {
        let index = self.free.partition_point(|free| free.as_ptr() < region.as_ptr());
        if self.free.get(index).is_some_and(|next| next.as_ptr() == region.as_ptr_range().end) {
            region.unsplit(self.free.remove(index));
        }
        match self.free[..index].last_mut() {
            Some(previous) if previous.as_ptr_range().end == region.as_ptr() => {
                previous.unsplit(region);
                index - 1
            }
            _ => {
                self.free.insert(index, region);
                index
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_kept_in_the_middle_can_grow_to_the_whole_arena() {
        let mut arena = Arena::new(100, 4, Residency::Lazy);
        let front = arena.take(45..=45).unwrap();
        let (start, mut kept) = (front.as_ptr(), arena.take(3..=3).unwrap());
        kept.copy_from_slice(b"abc");
        assert!(!arena.grow(&mut kept, 100..=100));
        arena.give(front);
        assert!(arena.grow(&mut kept, 100..=100));
        assert_eq!((&kept[..3], kept.as_ptr(), arena.used()), (&b"abc"[..], start, 100));
    }
}
