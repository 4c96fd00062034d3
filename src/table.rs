//! A table that is indexed by the id of its entries, and by nothing else; and a search of sorted ones.

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut, Index, IndexMut};

/// A place in a [`Table`].
pub(crate) trait Id: Copy {
    fn place(self) -> usize;
}

impl Id for u32 {
    fn place(self) -> usize {
        self as usize
    }
}

#[derive(Debug)]
pub(crate) struct Table<I, T>(Vec<T>, PhantomData<I>);

impl<I, T> From<Vec<T>> for Table<I, T> {
    fn from(entries: Vec<T>) -> Self {
        Self(entries, PhantomData)
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        self.0.get(id.place()).unwrap_or_else(|| missing(id.place()))
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        self.0.get_mut(id.place()).unwrap_or_else(|| missing(id.place()))
    }
}

/// A binary search of sorted `entries` that first tries the place which `hint` and `distance` suggest.
/// Where keys have no gaps, the distance from the last entry found is the same in keys and in places.
#[cfg(any(feature = "spool", feature = "groups"))]
#[inline]
pub(crate) fn search_near<T, K: Ord>(
    entries: &[T],
    hint: &mut usize,
    wanted: K,
    key: impl Fn(&T) -> K,
    distance: impl Fn(&T) -> usize,
) -> Result<usize, usize> {
    let guess = hint.wrapping_add(entries.get(*hint).map_or(0, distance));
    *hint = match entries.get(guess) {
        Some(entry) if key(entry) == wanted => guess,
        _ => entries.binary_search_by_key(&wanted, key)?,
    };
    Ok(*hint)
}

#[cold]
fn missing(place: usize) -> ! {
    panic!("a table has no entry with the id {place}")
}

impl<I, T> Deref for Table<I, T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<I, T> DerefMut for Table<I, T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}
