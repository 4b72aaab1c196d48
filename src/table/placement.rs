//! Keeps the order of a table that takes its rows from several places, such as a union.
//!
//! Such a table has keys and slots of its own. Each of its rows has an *origin*, which says where in the inputs the row
//! comes from. The operator can compare two origins, and that gives the order of the rows.

use std::{borrow::Cow, cmp::Ordering};

use super::{
    Key,
    storage::{Column, Keys, Sequence, Slot, Spot, recycle},
    store::Store,
};
use crate::{
    Value,
    engine::When::{self, After},
};

/// An operator writes, moves and removes rows in any order, and then calls [`finish`](Self::finish).
pub(super) struct Placement<O> {
    origins: Column<O>,
    /// The rows that have a value and are not in the order yet.
    unplaced: Vec<Slot>,
}

impl<O> Default for Placement<O> {
    fn default() -> Self {
        Self { origins: Column::default(), unplaced: Vec::new() }
    }
}

impl<O: Copy + PartialEq> Placement<O> {
    /// Appends one of a new table's first rows. Returns its slot, or `None` if the key has been loaded before, in which
    /// case the row keeps its place and takes this value.
    pub(super) fn load<K: Key, V: Value>(
        &mut self,
        store: &Store<'_, K, V>,
        key: K,
        value: V,
        origin: O,
    ) -> Option<Slot> {
        let slot = Keys::find_or_add(store.keys, key);
        let earlier = store.values.borrow_mut().load(slot, value);
        earlier.is_none().then(|| {
            self.origins.load(slot, origin);
            self.unplaced.push(slot);
            slot
        })
    }

    pub(super) fn finish_loading<K: Key, V: Value>(&mut self, store: &Store<'_, K, V>) {
        *store.order().borrow_mut() = Sequence::of(&self.unplaced);
        recycle(&mut self.unplaced);
    }

    pub(super) fn has_origin(&self, slot: Slot, origin: O) -> bool {
        self.origins.get(slot, After) == Some(&origin)
    }

    pub(super) fn origin(&self, slot: Slot) -> O {
        *self.origins.at(slot, After)
    }

    /// Gives a key a value and an origin. `has_moved` says whether that origin has moved within its input.
    ///
    /// Like [`load`](Self::load), it returns `None` for a key that this transaction has already written.
    pub(super) fn write<K: Key, V: Value>(
        &mut self,
        store: &Store<'_, K, V>,
        key: Cow<'_, K>,
        value: V,
        origin: O,
        has_moved: bool,
    ) -> Option<Slot> {
        let hash = store.keys.borrow().hash(&*key);
        let known = store.keys.borrow().find_hashed(hash, &*key);
        let slot = known.unwrap_or_else(|| Keys::find_or_add_hashed(store.keys, hash, key.into_owned()));
        let is_repeated = store.values.borrow().is_written(slot);
        store.set(slot, value);
        if is_repeated {
            return None;
        }
        let old_origin = self.origins.get(slot, After).copied();
        if old_origin != Some(origin) {
            self.origins.set(slot, Some(origin));
        }
        if old_origin.is_none() {
            self.unplaced.push(slot);
        } else if has_moved || old_origin != Some(origin) {
            self.place_again(store, slot);
        }
        Some(slot)
    }

    /// Takes a row out of the order until [`finish`](Self::finish), because its origin has moved within its input.
    pub(super) fn place_again<K: Key, V: Value>(&mut self, store: &Store<'_, K, V>, slot: Slot) {
        if store.order().borrow_mut().remove(slot) {
            self.unplaced.push(slot);
        }
    }

    /// Removes a row that this transaction has neither written nor moved.
    pub(super) fn remove<K: Key, V: Value>(&mut self, store: &Store<'_, K, V>, slot: Slot) {
        self.origins.set(slot, None);
        store.remove(slot);
    }

    /// Removes a row unless this transaction has given it a value. So to replace some rows, write the new ones first.
    pub(super) fn remove_unless_written<K: Key, V: Value>(&mut self, store: &Store<'_, K, V>, slot: Slot) {
        if !store.values.borrow().is_written(slot) {
            self.remove(store, slot);
        }
    }

    /// Inserts the rows that need a position into the order, and records the changes. `compare` must run no user code.
    pub(super) fn finish<K: Key, V: Value>(&mut self, store: &Store<'_, K, V>, compare: impl Fn(O, O) -> Ordering) {
        let origins = &self.origins;
        let compare = |a: Slot, b: Slot| compare(*origins.at(a, After), *origins.at(b, After));
        self.unplaced.sort_by(|a, b| compare(*a, *b));
        let mut previous = None;
        for &slot in &self.unplaced {
            let prefetch = |other| origins.get(other, After).is_some();
            store.place(slot, |order| find_spot(order, previous, prefetch, |other| compare(other, slot).is_lt()));
            previous = Some(slot);
        }
        store.record_changes();
    }

    pub(super) fn settle(&mut self, keep: When) {
        self.origins.settle(keep);
        recycle(&mut self.unplaced);
    }
}

/// Like [`Sequence::search`], for one of several rows that are inserted in order. `previous` is the row that was
/// inserted last.
///
/// Rows usually come in runs or go at the end, so it tries those two places before it searches.
pub(super) fn find_spot(
    order: &Sequence,
    previous: Option<Slot>,
    prefetch: impl Fn(Slot) -> bool,
    goes_first: impl Fn(Slot) -> bool,
) -> Spot {
    let last = order.len(After).checked_sub(1).and_then(|position| order.tree(After).slot_at(position, After));
    if last.is_none_or(&goes_first) {
        return order.spot_at(usize::MAX);
    }
    if let Some((spot, Some(next))) = previous.map(|previous| order.spot_after(previous))
        && !goes_first(next)
    {
        return spot;
    }
    order.search(prefetch, goes_first)
}
