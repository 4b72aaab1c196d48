//! A pipeline's queued and running items.

use std::fmt;

use super::{Item, ItemId, id_map::IdMap, snapshot::Snapshot};

/// The items that are queued or running, in order of admission.
///
/// The value of [`Pipeline::items`](crate::Pipeline::items) is a snapshot: it never changes, and cloning it costs O(1).
/// A strategy borrows the pipeline's own list instead, and cloning that takes a snapshot in O(n log n). All other
/// methods except `iter` cost at most O(log n).
pub struct Items<I> {
    pub(super) store: Store<I>,
    pub(super) running: usize,
    pub(super) first_queued: Option<ItemId>,
}

pub(super) enum Store<I> {
    Live(IdMap<Item<I>>),
    Frozen(Snapshot<I>),
}

impl<I> Items<I> {
    pub(crate) fn frozen(snapshot: Snapshot<I>, first_queued: Option<ItemId>) -> Self {
        Self { running: snapshot.running(), store: Store::Frozen(snapshot), first_queued }
    }

    /// How many there are, queued or running.
    pub fn len(&self) -> usize {
        match &self.store {
            Store::Live(map) => map.len(),
            Store::Frozen(snapshot) => snapshot.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many the strategy has started, counting those that are still [`Starting`](super::ItemState::Starting).
    pub fn running(&self) -> usize {
        self.running
    }

    /// The oldest that the strategy has not started.
    pub fn first_queued(&self) -> Option<&Item<I>> {
        self.get(self.first_queued?)
    }

    /// The item with this id, unless it has ended.
    #[inline]
    pub fn get(&self, id: ItemId) -> Option<&Item<I>> {
        match &self.store {
            Store::Live(map) => map.get(id.0),
            Store::Frozen(snapshot) => snapshot.get(id),
        }
    }

    /// Iterates over the items, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Item<I>> {
        match &self.store {
            Store::Live(map) => Iter::Live(map.values()),
            Store::Frozen(snapshot) => Iter::Frozen(snapshot.iter()),
        }
    }
}

enum Iter<L, F> {
    Live(L),
    Frozen(F),
}

impl<L: Iterator, F: Iterator<Item = L::Item>> Iterator for Iter<L, F> {
    type Item = L::Item;

    #[inline]
    fn next(&mut self) -> Option<L::Item> {
        match self {
            Self::Live(items) => items.next(),
            Self::Frozen(items) => items.next(),
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        match self {
            Self::Live(items) => items.size_hint(),
            Self::Frozen(items) => items.size_hint(),
        }
    }
}

impl<L: DoubleEndedIterator, F: DoubleEndedIterator<Item = L::Item>> DoubleEndedIterator for Iter<L, F> {
    #[inline]
    fn next_back(&mut self) -> Option<L::Item> {
        match self {
            Self::Live(items) => items.next_back(),
            Self::Frozen(items) => items.next_back(),
        }
    }
}

impl<I> Clone for Items<I> {
    fn clone(&self) -> Self {
        let snapshot = match &self.store {
            Store::Live(_) => Snapshot::of(self.iter()),
            Store::Frozen(snapshot) => snapshot.clone(),
        };
        Self::frozen(snapshot, self.first_queued)
    }
}

/// An empty list.
impl<I> Default for Items<I> {
    fn default() -> Self {
        Self { store: Store::Live(IdMap::new()), running: 0, first_queued: None }
    }
}

impl<I: fmt::Debug> fmt::Debug for Items<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
