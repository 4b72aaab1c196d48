//! A map for the slots that one transaction affects. It keeps its entries in the order of insertion.

use std::mem;

use super::{Slot, SlotMap, recycle};

pub(in crate::table) struct Journal<T> {
    entries: Vec<(Slot, T)>,
    /// The index of each entry, except for the first [`SCANNED`].
    places: SlotMap<u32>,
}

/// This many entries are searched linearly. Most transactions have no more, and so need no index.
const SCANNED: usize = 4;

impl<T> Default for Journal<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), places: SlotMap::default() }
    }
}

impl<T> Journal<T> {
    #[inline]
    fn place(&self, slot: Slot) -> Option<usize> {
        let scanned = self.entries.iter().take(SCANNED).position(|entry| entry.0 == slot);
        if scanned.is_some() || self.entries.len() <= SCANNED {
            return scanned;
        }
        self.places.get(slot).map(|place| *place as usize)
    }

    #[inline]
    pub(in crate::table) fn get(&self, slot: Slot) -> Option<&T> {
        self.place(slot).map(|place| &self.entries[place].1)
    }

    /// Adds an entry for a slot that has none yet.
    #[inline]
    pub(in crate::table) fn push(&mut self, slot: Slot, note: T) {
        if self.entries.len() >= SCANNED {
            self.places.insert(slot, self.entries.len() as u32);
        }
        self.entries.push((slot, note));
    }

    #[inline]
    pub(in crate::table) fn get_or_push(&mut self, slot: Slot, note: impl FnOnce() -> T) -> &mut T {
        let place = self.place(slot).unwrap_or_else(|| {
            self.push(slot, note());
            self.entries.len() - 1
        });
        &mut self.entries[place].1
    }

    #[inline]
    pub(in crate::table) fn entries(&self) -> &[(Slot, T)] {
        &self.entries
    }

    pub(in crate::table) fn entries_mut(&mut self) -> impl Iterator<Item = (Slot, &mut T)> {
        self.entries.iter_mut().map(|(slot, note)| (*slot, note))
    }

    /// Moves the entries to the end of `list`.
    #[inline]
    pub(in crate::table) fn drain_into(&mut self, list: &mut Vec<(Slot, T)>) {
        if list.is_empty() {
            mem::swap(list, &mut self.entries)
        } else {
            list.append(&mut self.entries)
        }
        self.places.clear();
    }

    pub(in crate::table) fn into_entries(self) -> Vec<(Slot, T)> {
        self.entries
    }

    #[inline]
    pub(in crate::table) fn clear(&mut self) {
        recycle(&mut self.entries);
        self.places.clear();
    }
}
