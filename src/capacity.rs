//! Giving memory back after a burst.
//!
//! A collection that only ever grows keeps the memory of its busiest moment. So whatever removes entries from a
//! long-lived collection calls [`Shrink::shrink_if_sparse`] afterwards. One rule decides for all of them.

use std::{
    collections::{BinaryHeap, HashMap, HashSet, VecDeque},
    hash::{BuildHasher, Hash},
};

use indexmap::{IndexMap, IndexSet};
use slab::Slab;

/// A collection may always keep this much, so that steady use allocates nothing.
const KEPT_BYTES: usize = 1024;

/// A list that each transaction fills afresh may keep room for this many entries, so that large transactions allocate
/// nothing.
pub(crate) const RECYCLED_ENTRIES: usize = 1024;

/// The capacity that a collection of `T` should shrink to, or `None` if it is fine as it is.
///
/// It shrinks only when it is less than a quarter full, and then leaves room to double. So the cost of shrinking is
/// constant for each entry that was removed.
#[inline]
pub(crate) fn smaller_capacity<T>(len: usize, capacity: usize) -> Option<usize> {
    let kept = const { if size_of::<T>() == 0 { usize::MAX / 2 } else { KEPT_BYTES / size_of::<T>() + 4 } };
    (capacity > kept + 4 * len).then_some(2 * len)
}

pub(crate) trait Shrink {
    /// Frees spare capacity if most of the collection is unused. It is cheap enough to call after every removal.
    fn shrink_if_sparse(&mut self);
}

macro_rules! impl_shrink {
    ($([$($generics:tt)*] $collection:ty, $entry:ty;)*) => {$(
        impl<$($generics)*> Shrink for $collection {
            #[inline]
            fn shrink_if_sparse(&mut self) {
                if let Some(capacity) = smaller_capacity::<$entry>(self.len(), self.capacity()) {
                    self.shrink_to(capacity);
                }
            }
        }
    )*};
}

impl_shrink! {
    [T] Vec<T>, T;
    [T] VecDeque<T>, T;
    [T: Ord] BinaryHeap<T>, T;
    [K: Eq + Hash, V, S: BuildHasher] HashMap<K, V, S>, (K, V);
    [T: Eq + Hash, S: BuildHasher] HashSet<T, S>, T;
    [K, V, S] IndexMap<K, V, S>, (u64, K, V);
    [T, S] IndexSet<T, S>, (u64, T);
}

/// Moves the entries of a sparse slab to its start, and frees the rest. `moved` is given each entry that moves, with
/// its old key and its new one.
#[inline]
pub(crate) fn compact_if_sparse<T>(slab: &mut Slab<T>, mut moved: impl FnMut(&mut T, usize, usize)) {
    if smaller_capacity::<T>(slab.len(), slab.capacity()).is_some() {
        slab.compact(|entry, from, to| {
            moved(entry, from, to);
            true
        });
    }
}

/// Empties a list that is filled afresh each time. It keeps its capacity, unless a burst has made it large.
#[inline]
pub(crate) fn recycle<T>(list: &mut Vec<T>) {
    if list.capacity() > RECYCLED_ENTRIES { *list = Vec::new() } else { list.clear() }
}

/// Appends to a list whose entries can go stale. When the list is full, it first drops the stale entries. The amortized
/// cost is O(1).
pub(crate) fn push_purging<T>(list: &mut Vec<T>, new: T, is_wanted: impl FnMut(&T) -> bool) {
    if list.len() == list.capacity() {
        list.retain(is_wanted);
        list.shrink_if_sparse();
        list.reserve(list.len());
    }
    list.push(new);
}
