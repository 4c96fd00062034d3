//! A client's large buffers, which come from the heap or from a buffer that the application lends.

use alloc::vec::Vec;
use core::ops::{Deref, DerefMut};

use crate::plan::Residency;

#[derive(Debug)]
pub(crate) enum Space {
    Own(Vec<u8>),
    Lent(&'static mut [u8]),
}

impl Default for Space {
    fn default() -> Self {
        Self::Own(Vec::new())
    }
}

impl Deref for Space {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Lent(bytes) => bytes,
        }
    }
}

impl DerefMut for Space {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Lent(bytes) => bytes,
        }
    }
}

/// What is left of the application's buffer, if it gave one.
#[derive(Debug, Default)]
pub(crate) struct Lender(pub Option<&'static mut [u8]>);

impl Lender {
    pub fn take(&mut self, len: usize, residency: Residency) -> Space {
        match &mut self.0 {
            Some(rest) => Space::Lent(rest.split_off_mut(..len).expect("the plan fits the buffer")),
            None => Space::Own(residency.zeroed(len)),
        }
    }
}
