//! Items that can be edited: a pipeline's own, and those that one strategy shows another.

use std::{fmt, ops::Deref};

use super::{
    Item, ItemId, Progress,
    id_map::IdMap,
    items::{Items, Store},
};

/// [`Items`] that a strategy keeps for one that it wraps, to show it only some items, or other inputs.
///
/// Insert an item after the inner `admit`, remove it before the inner `on_completed` or `on_canceled`, and
/// [`follow`](Self::follow) each step that the inner strategy plans.
pub struct View<I>(Items<I>);

impl<I> View<I> {
    /// No items.
    pub fn new() -> Self {
        Self(Items::default())
    }

    fn map(&mut self) -> &mut IdMap<Item<I>> {
        match &mut self.0.store {
            Store::Live(map) => map,
            Store::Frozen(_) => unreachable!("a view is never a snapshot"),
        }
    }

    /// Adds `item` as one that the inner strategy has not started. It does nothing if the item is there already.
    pub fn insert(&mut self, mut item: Item<I>) {
        let id = item.id();
        if self.map().is_beyond_all(id.0) || self.get(id).is_none() {
            item.progress = Progress::Queued;
            self.map().insert(id.0, item);
            self.0.first_queued = Some(self.0.first_queued.map_or(id, |first| first.min(id)));
        }
    }

    /// Takes out an item that has ended.
    #[inline]
    pub fn remove(&mut self, id: ItemId) -> Option<Item<I>> {
        let item = self.map().remove(id.0)?;
        self.0.running -= usize::from(item.progress != Progress::Queued);
        self.leave_queue(id);
        Some(item)
    }

    /// Counts a queued item as started in this view alone.
    pub(crate) fn count_as_started(&mut self, id: ItemId) {
        if self.get(id).is_some_and(|item| item.progress == Progress::Queued) {
            self.set_progress(id, Progress::Starting);
        }
    }

    /// An item never goes back to `Queued`.
    #[inline]
    pub(crate) fn set_progress(&mut self, id: ItemId, to: Progress) -> Option<&Item<I>> {
        let item = self.map().get_mut(id.0)?;
        if std::mem::replace(&mut item.progress, to) == Progress::Queued {
            self.0.running += 1;
            self.leave_queue(id);
        }
        self.get(id)
    }

    /// The search only ever moves forward, so it costs O(1) for each item.
    #[inline]
    fn leave_queue(&mut self, id: ItemId) {
        if self.0.first_queued == Some(id) {
            let any = self.running() < self.len();
            self.0.first_queued = if any { self.next_queued(id) } else { None };
        }
    }

    fn next_queued(&mut self, from: ItemId) -> Option<ItemId> {
        self.map().values_from(from.0).find(|item| item.progress == Progress::Queued).map(Item::id)
    }
}

impl<I> Deref for View<I> {
    type Target = Items<I>;

    fn deref(&self) -> &Items<I> {
        &self.0
    }
}

impl<I> Default for View<I> {
    fn default() -> Self {
        Self::new()
    }
}

impl<I: fmt::Debug> fmt::Debug for View<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
