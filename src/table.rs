//! A `Vec` whose bounds checks share one panic location.
//!
//! Each `vec[index]` otherwise stores a location of its own, and the clients' tables are indexed in
//! hundreds of places. Debug builds still name the caller.

use alloc::vec::Vec;
use core::ops::{Deref, DerefMut, Index, IndexMut};
use core::slice::SliceIndex;

#[derive(Debug, Default)]
pub(crate) struct Table<T>(pub Vec<T>);

// Apart from `Index`, whose methods always track their callers.
impl<T> Table<T> {
    #[inline]
    #[cfg_attr(debug_assertions, track_caller)]
    fn at<I: SliceIndex<[T]>>(&self, index: I) -> &I::Output {
        &self.0[index]
    }

    #[inline]
    #[cfg_attr(debug_assertions, track_caller)]
    fn at_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> &mut I::Output {
        &mut self.0[index]
    }
}

impl<T, I: SliceIndex<[T]>> Index<I> for Table<T> {
    type Output = I::Output;

    #[inline]
    fn index(&self, index: I) -> &I::Output {
        self.at(index)
    }
}

impl<T, I: SliceIndex<[T]>> IndexMut<I> for Table<T> {
    #[inline]
    fn index_mut(&mut self, index: I) -> &mut I::Output {
        self.at_mut(index)
    }
}

impl<T> Deref for Table<T> {
    type Target = Vec<T>;

    #[inline]
    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T> DerefMut for Table<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}
