//! Editing the rows of a table that has keys of its own.

use std::{cell::RefCell, hint::black_box};

use super::{
    Key,
    layout::{Change, Layout},
    moves::heaviest_increasing,
    storage::{CACHED, Column, Journal, Keys, Sequence, Slot, SlotMap, Spot},
};
use crate::{
    Value,
    engine::When::{self, After, Before},
};

/// The rows of a source. Edits apply in order to the version after the transaction. No user code runs while a part is
/// mutably borrowed.
pub(super) struct Store<'a, K, V> {
    pub(super) keys: &'a RefCell<Keys<K>>,
    pub(super) values: &'a RefCell<Column<V>>,
    pub(super) layout: &'a Layout,
}

impl<K: Key, V: Value> Store<'_, K, V> {
    #[inline]
    pub(super) fn order(&self) -> &RefCell<Sequence> {
        self.layout.own_order()
    }

    /// Gives a new store its rows, in both versions.
    pub(super) fn load(&self, rows: impl IntoIterator<Item = (K, V)>) {
        let mut rows = rows.into_iter().fuse();
        let expected = rows.size_hint().0;
        self.keys.borrow_mut().reserve(expected);
        self.values.borrow_mut().reserve(expected, expected);
        let mut slots = Vec::with_capacity(expected);
        let mut chunk = Vec::new();
        loop {
            // Hash a chunk of keys first, so that their cache misses in the index overlap.
            chunk.extend(rows.by_ref().take(32).map(|(key, value)| (self.keys.borrow().hash(&key), key, value)));
            if chunk.is_empty() {
                break;
            }
            chunk.iter().for_each(|(hash, ..)| _ = self.keys.borrow().prefetch(*hash));
            for (hash, key, value) in chunk.drain(..) {
                let slot = Keys::find_or_add_hashed(self.keys, hash, key);
                let earlier = self.values.borrow_mut().load(slot, value);
                slots.extend(earlier.is_none().then_some(slot));
            }
        }
        *self.order().borrow_mut() = Sequence::of(&slots);
    }

    /// The slot of a key, if its row exists after the edits so far.
    #[inline]
    pub(super) fn find(&self, key: &K) -> Option<Slot> {
        self.keys.borrow().find_hashed(self.hash(key), key).filter(|slot| self.has(*slot))
    }

    /// Hashes a key. In a large table, it also starts to load the value of the key's probable slot, so that this cache miss overlaps with
    /// the one for the key.
    #[inline]
    fn hash(&self, key: &K) -> u32 {
        let keys = self.keys.borrow();
        let hash = keys.hash(key);
        if keys.len() > CACHED {
            black_box(keys.prefetch(hash).map(|slot| self.has(slot)));
        }
        hash
    }

    #[inline]
    fn has(&self, slot: Slot) -> bool {
        self.values.borrow().get(slot, After).is_some()
    }

    /// Sets the value of an existing row.
    #[inline]
    pub(super) fn set(&self, slot: Slot, value: V) {
        let _displaced = self.values.borrow_mut().set(slot, Some(value));
    }

    /// Sets the value of a key. A new key is added at `position`, or at the end if the table is too short for that.
    #[inline]
    pub(super) fn insert(&self, key: K, value: V, position: usize) {
        let slot = Keys::find_or_add_hashed(self.keys, self.hash(&key), key);
        if !self.has(slot) {
            self.place(slot, |order| order.spot_at(position));
        }
        self.set(slot, value);
    }

    /// Like `insert`, for a store that is sorted by key.
    pub(super) fn insert_in_order(&self, key: &K, value: V)
    where
        K: Ord,
    {
        let slot = self.find(key).unwrap_or_else(|| {
            let spot = self.order().borrow().search(|_| true, |other| self.keys.borrow().at(other) < key);
            let slot = Keys::find_or_add(self.keys, key.clone());
            self.place(slot, |_| spot);
            slot
        });
        self.set(slot, value);
    }

    /// Calls `change` on a clone of the value, since readers and a rollback still need the old one.
    #[inline]
    pub(super) fn update(&self, key: &K, change: impl FnOnce(&mut V)) {
        if let Some(slot) = self.find(key) {
            let mut value = self.values.borrow().at(slot, After).clone();
            change(&mut value);
            self.set(slot, value);
        }
    }

    /// Inserts or moves a row. `spot` is called after the row has been taken out of its old position.
    #[inline]
    pub(super) fn place(&self, slot: Slot, spot: impl FnOnce(&Sequence) -> Spot) {
        let order = &mut *self.order().borrow_mut();
        order.remove(slot);
        order.insert(spot(order), slot);
        if order.contains(slot, Before) {
            self.layout.moved.borrow_mut().get_or_push(slot, || ());
        }
    }

    #[inline]
    pub(super) fn remove(&self, slot: Slot) {
        self.order().borrow_mut().remove(slot);
        self.take_value(slot);
    }

    /// Removes a row's value. If the same transaction added the row, its slot is freed at once, so that repeated edits
    /// do not use more and more memory.
    fn take_value(&self, slot: Slot) {
        let _value = self.values.borrow_mut().set(slot, None);
        let was = self.values.borrow().get(slot, Before).is_some();
        let _key = (!was).then(|| self.keys.borrow_mut().remove(slot));
    }

    fn slots(&self) -> Vec<Slot> {
        self.order().borrow().tree(After).to_vec(After)
    }

    pub(super) fn retain(&self, keep: impl Fn(&K, &V) -> bool) {
        for slot in self.slots() {
            if !keep(self.keys.borrow().at(slot), self.values.borrow().at(slot, After)) {
                self.remove(slot);
            }
        }
    }

    pub(super) fn clear(&self) {
        let slots = self.slots();
        self.order().borrow_mut().replace(&[]);
        slots.into_iter().for_each(|slot| self.take_value(slot));
    }

    /// Replaces all rows with `rows`. An existing row is given its new value unless `same(key, old, new)` returns true.
    pub(super) fn replace(&self, rows: impl IntoIterator<Item = (K, V)>, same: impl Fn(&K, &V, &V) -> bool) {
        let (old, mut old_places) = (self.slots(), SlotMap::default());
        (0..).zip(&old).for_each(|(place, slot): (usize, _)| _ = old_places.insert(*slot, place));

        // Collect each key at its first position, with its last value. A new key is given its value at once, because a
        // rollback frees only the slots whose values were written.
        let mut wanted = Journal::default();
        for (key, value) in rows {
            let slot = Keys::find_or_add(self.keys, key);
            let entry = wanted.get_or_push(slot, || None);
            if old_places.get(slot).is_some() { *entry = Some(value) } else { self.set(slot, value) }
        }
        old.iter().filter(|slot| wanted.get(**slot).is_none()).for_each(|slot| self.take_value(*slot));
        let slots: Vec<Slot> = wanted.entries().iter().map(|(slot, _)| *slot).collect();
        for (slot, value) in wanted.into_entries() {
            let differs = |new: &V| !same(self.keys.borrow().at(slot), self.values.borrow().at(slot, After), new);
            if let Some(value) = value.filter(differs) {
                self.set(slot, value);
            }
        }

        // Count as few rows as possible as moved, so that the stages below have less to do.
        let staying: Vec<_> = slots.iter().filter_map(|slot| Some((*old_places.get(*slot)?, 1))).collect();
        let mut in_order = heaviest_increasing(&staying, old.len()).into_iter();
        let (order, moved) = (&mut *self.order().borrow_mut(), &mut *self.layout.moved.borrow_mut());
        for &slot in &slots {
            let stays_put = old_places.get(slot).is_some() && in_order.next() == Some(true);
            if !stays_put && order.contains(slot, Before) {
                moved.get_or_push(slot, || ());
            }
        }
        if slots != old {
            order.replace(&slots);
        }
    }

    /// Records the net effect of the transaction's edits.
    #[inline]
    pub(super) fn record_changes(&self) {
        let (values, moved) = (self.values.borrow(), self.layout.moved.borrow());
        for (slot, before, after) in values.written() {
            let change = Change { touched: true, moved: moved.get(slot).is_some(), ..Change::none(slot) };
            self.layout.record(change.in_subset(before.is_some(), after.is_some()));
        }
        for &(slot, ()) in moved.entries().iter().filter(|(slot, ())| !values.is_written(*slot)) {
            self.layout.record(Change { moved: true, ..Change::none(slot) });
        }
    }

    #[inline]
    pub(super) fn settle(&self, keep: When) {
        let values = &mut *self.values.borrow_mut();
        for (slot, before, after) in values.written() {
            if if keep == Before { before.is_none() } else { after.is_none() } {
                self.keys.borrow_mut().release(slot);
            }
        }
        values.settle(keep);
        self.layout.moved.borrow_mut().clear();
        self.layout.settle(keep);
    }
}
