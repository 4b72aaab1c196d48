//! A value for each slot, before and after the open transaction.

use std::{cell::RefCell, mem};

use super::{Journal, Slot, SlotMap, drop_unborrowed, recycle};
use crate::engine::When;

pub(in crate::table) struct Column<V> {
    newest: SlotMap<V>,
    /// The old value of each slot that the transaction has written.
    older: Journal<Option<V>>,
    trash: Vec<(Slot, Option<V>)>,
}

impl<V> Default for Column<V> {
    fn default() -> Self {
        Self { newest: SlotMap::default(), older: Journal::default(), trash: Vec::new() }
    }
}

impl<V> Column<V> {
    #[inline]
    pub(in crate::table) fn get(&self, slot: Slot, when: When) -> Option<&V> {
        if when == When::Before
            && let Some(older) = self.older.get(slot)
        {
            return older.as_ref();
        }
        self.newest.get(slot)
    }

    /// The value of a row that is known to be there.
    #[inline]
    pub(in crate::table) fn at(&self, slot: Slot, when: When) -> &V {
        self.get(slot, when).expect("a row has no value")
    }

    /// The values after the transaction, in a repeatable order.
    pub(in crate::table) fn values(&self) -> impl Iterator<Item = &V> {
        self.newest.iter().map(|(_, value)| value)
    }

    /// See [`SlotMap::reserve`].
    pub(in crate::table) fn reserve(&mut self, more: usize, span: usize) {
        self.newest.reserve(more, span);
    }

    /// The values of a version as a slice indexed by slot, or `None` if they are not stored in a single array.
    #[inline]
    pub(in crate::table) fn as_array(&self, when: When) -> Option<&[Option<V>]> {
        self.newest.as_array().filter(|_| when == When::After || self.older.entries().is_empty())
    }

    /// Writes both versions of a slot that the transaction has not written. Returns the value that was there.
    #[inline]
    pub(in crate::table) fn load(&mut self, slot: Slot, value: V) -> Option<V> {
        self.newest.insert(slot, value)
    }

    /// Writes the version after the transaction. Returns a value that now belongs to neither version.
    #[inline]
    pub(in crate::table) fn set(&mut self, slot: Slot, value: Option<V>) -> Option<V> {
        let displaced = self.newest.set(slot, value);
        if self.older.get(slot).is_some() {
            return displaced;
        }
        self.older.push(slot, displaced);
        None
    }

    #[inline]
    pub(in crate::table) fn is_written(&self, slot: Slot) -> bool {
        self.older.get(slot).is_some()
    }

    /// The slots that the transaction has written, with their values before and after it.
    #[inline]
    pub(in crate::table) fn written(&self) -> impl Iterator<Item = (Slot, Option<&V>, Option<&V>)> {
        self.older.entries().iter().map(|(slot, older)| (*slot, older.as_ref(), self.newest.get(*slot)))
    }

    #[inline]
    pub(in crate::table) fn settle(&mut self, keep: When) {
        if keep == When::After && !mem::needs_drop::<V>() {
            return self.older.clear();
        }
        let from = self.trash.len();
        self.older.drain_into(&mut self.trash);
        if keep == When::Before {
            for (slot, value) in &mut self.trash[from..] {
                *value = self.newest.set(*slot, value.take());
            }
        }
        if !mem::needs_drop::<V>() {
            recycle(&mut self.trash);
        }
    }

    #[inline]
    pub(in crate::table) fn empty_trash(column: &RefCell<Self>) {
        if mem::needs_drop::<V>() {
            drop_unborrowed(column, |column| &mut column.trash);
        }
    }
}
