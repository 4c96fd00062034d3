//! The leader's share of the budget. Other members choose how much there is to hold, so every
//! allocation is charged before it is made.

use alloc::boxed::Box;
use alloc::vec::Vec;

use crate::error::GroupError;

pub(super) struct Allowance {
    pub size_bytes: usize,
    left_bytes: usize,
}

impl Allowance {
    pub fn new(size_bytes: usize) -> Self {
        Self { size_bytes, left_bytes: size_bytes }
    }

    pub fn charge(&mut self, size_bytes: usize) -> Result<(), GroupError> {
        self.left_bytes = self.left_bytes.checked_sub(size_bytes).ok_or(GroupError::TooLarge)?;
        Ok(())
    }

    pub fn copy(&mut self, text: &str) -> Result<Box<str>, GroupError> {
        self.charge(text.len())?;
        Ok(text.into())
    }

    /// Makes room for `len` items in all, and a few more so that a list is not copied for each.
    pub fn grow<T>(&mut self, list: &mut Vec<T>, len: usize) -> Result<(), GroupError> {
        if len <= list.capacity() {
            return Ok(());
        }
        self.resize(list, len.max(list.capacity() + list.capacity() / 8))
    }

    /// Makes room for exactly `capacity` items, and drops any beyond that.
    pub fn resize<T>(&mut self, list: &mut Vec<T>, capacity: usize) -> Result<(), GroupError> {
        let old_capacity = list.capacity();
        if capacity <= old_capacity {
            list.truncate(capacity);
            list.shrink_to(capacity);
            self.left_bytes += (old_capacity - list.capacity()) * size_of::<T>();
            return Ok(());
        }
        // The old block and the new one both exist while the items are copied.
        self.charge(capacity.saturating_mul(size_of::<T>()))?;
        list.reserve_exact(capacity - list.len());
        self.left_bytes += old_capacity * size_of::<T>();
        Ok(())
    }
}
