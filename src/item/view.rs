//! Editable lists of items: a pipeline's list, and the lists that a strategy passes to a strategy that it wraps.

use std::ops::Deref;

use super::{
    Item, ItemId, Progress,
    id_map::IdMap,
    items::{Items, Store},
};

/// [`Items`] that can be edited.
///
/// A strategy that keeps one for a strategy that it wraps inserts an item after the inner `admit`, and removes it before
/// the inner `on_completed` or `on_canceled`.
pub(crate) struct View<I>(Items<I>);

impl<I> View<I> {
    pub(crate) fn new() -> Self {
        Self(Items::default())
    }

    /// An independent copy of this view.
    pub(crate) fn duplicate(&self) -> Self {
        let Store::Live(map) = &self.0.store else { unreachable!("a view holds a snapshot") };
        Self(Items { store: Store::Live(map.clone()), ..self.0 })
    }

    fn map(&mut self) -> &mut IdMap<Item<I>> {
        match &mut self.0.store {
            Store::Live(map) => map,
            Store::Frozen(_) => unreachable!("a view holds a snapshot"),
        }
    }

    /// Adds a new item, as one that the strategy has not started.
    pub(crate) fn insert(&mut self, mut item: Item<I>) {
        let id = item.id();
        item.progress = Progress::Queued;
        self.map().insert(id.0, item);
        self.0.first_queued.get_or_insert(id);
    }

    /// Takes out an item that has ended.
    #[inline]
    pub(crate) fn remove(&mut self, id: ItemId) -> Option<Item<I>> {
        let item = self.map().remove(id.0)?;
        self.0.running -= usize::from(item.progress != Progress::Queued);
        self.leave_queue(id);
        Some(item)
    }

    /// Counts a queued item as started in this view alone.
    pub(crate) fn count_as_started(&mut self, id: ItemId) {
        self.change_progress(id, |item| item.progress = item.progress.max(Progress::Starting));
    }

    /// Sets an item's progress in this view alone. `to` must not be `Queued`.
    pub(crate) fn set_progress(&mut self, id: ItemId, to: Progress) {
        self.change_progress(id, |item| item.progress = to);
    }

    /// Sets an item's progress in this view, and in every other copy of the item. `to` must not be `Queued`.
    #[inline]
    pub(crate) fn set_progress_everywhere(&mut self, id: ItemId, to: Progress) {
        self.change_progress(id, |item| {
            item.progress = to;
            item.record_progress();
        });
    }

    #[inline]
    fn change_progress(&mut self, id: ItemId, change: impl FnOnce(&mut Item<I>)) {
        let Some(item) = self.map().get_mut(id.0) else { return };
        let was_queued = item.progress == Progress::Queued;
        change(item);
        if was_queued {
            self.0.running += 1;
            self.leave_queue(id);
        }
    }

    /// Updates `first_queued` after `id` has started or ended. The search only moves forward, so it costs O(1) for each
    /// item.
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
