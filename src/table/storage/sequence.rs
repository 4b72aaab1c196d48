//! An order of slots, before and after the open transaction, with positions in O(log n).

mod node;
mod reshape;
mod search;
#[cfg(test)]
mod tests;
mod tree;

use std::mem;

pub(in crate::table) use search::CACHED;
pub(in crate::table) use tree::{Cursor, Spot};

use self::tree::Tree;
use super::Slot;
use crate::capacity::RECYCLED_ENTRIES;
use crate::engine::When;

/// Edits affect only the version after the transaction.
#[derive(Default)]
pub(in crate::table) struct Sequence {
    tree: Tree,
    /// Whether the transaction has replaced the whole order. The version before it is then in `spare`.
    replaced: bool,
    spare: Option<Box<Tree>>,
}

impl Sequence {
    pub(in crate::table) fn of(slots: &[Slot]) -> Self {
        let mut sequence = Self::default();
        sequence.tree.fill(slots);
        // Build the index now, so that the first edit of a new table does not have to.
        sequence.tree.homes();
        sequence
    }

    /// The tree in which to read a version.
    #[inline]
    pub(in crate::table) fn tree(&self, when: When) -> &Tree {
        match &self.spare {
            Some(older) if self.replaced && when == When::Before => older,
            _ => &self.tree,
        }
    }

    #[inline]
    pub(in crate::table) fn len(&self, when: When) -> usize {
        self.tree(when).len(when)
    }

    #[inline]
    pub(in crate::table) fn contains(&self, slot: Slot, when: When) -> bool {
        self.tree(when).contains(slot, when)
    }

    /// Loads the memory that finding or removing a row will need into the cache. The result means nothing.
    #[inline]
    pub(in crate::table) fn prefetch(&self, slot: Slot) -> bool {
        self.tree.prefetch(slot)
    }

    /// The place just before the row at `position`, or the end if there is none.
    #[inline]
    pub(in crate::table) fn spot_at(&self, position: usize) -> Spot {
        self.tree.spot_at(position, When::After)
    }

    /// The place just before a row that is there.
    pub(in crate::table) fn spot_before(&self, slot: Slot) -> Spot {
        self.tree.spot_of(slot, When::After).expect("the row is not in the order")
    }

    /// The place just after a row that is there, and the row that follows it.
    pub(in crate::table) fn spot_after(&self, slot: Slot) -> (Spot, Option<Slot>) {
        let next = self.tree.position(slot, When::After).expect("the row is not in the order") + 1;
        (self.spot_at(next), self.tree.slot_at(next, When::After))
    }

    /// Does a binary search, and returns the place just after the rows that `goes_first` accepts. Those should be a
    /// prefix of the order.
    ///
    /// `prefetch` loads the memory that `goes_first` will need for a slot into the cache. It may be called with a
    /// vacant slot.
    #[inline]
    pub(in crate::table) fn search(
        &self,
        prefetch: impl Fn(Slot) -> bool,
        goes_first: impl FnMut(Slot) -> bool,
    ) -> Spot {
        self.tree.search(prefetch, goes_first)
    }

    /// Inserts a slot that is not in the order. `spot` must have been found since the last edit.
    #[inline]
    pub(in crate::table) fn insert(&mut self, spot: Spot, slot: Slot) {
        self.tree.insert(spot, slot);
    }

    /// Removes a slot, and returns whether it was there.
    #[inline]
    pub(in crate::table) fn remove(&mut self, slot: Slot) -> bool {
        self.tree.remove(slot)
    }

    /// Replaces the whole order. This is O(n), and so cheaper than many insertions.
    pub(in crate::table) fn replace(&mut self, slots: &[Slot]) {
        if !mem::replace(&mut self.replaced, true) {
            mem::swap(&mut self.tree, self.spare.get_or_insert_default());
        }
        self.tree.fill(slots);
    }

    #[inline]
    pub(in crate::table) fn settle(&mut self, keep: When) {
        if self.replaced {
            self.settle_replacement(keep);
        }
        self.tree.settle(keep);
    }

    #[inline(never)]
    fn settle_replacement(&mut self, keep: When) {
        self.replaced = false;
        if let (When::Before, Some(spare)) = (keep, &mut self.spare) {
            mem::swap(&mut self.tree, spare);
        }
        self.spare.take_if(|spare| spare.room() > RECYCLED_ENTRIES);
    }
}
