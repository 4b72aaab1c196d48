//! A borrowed view of a table's order. The sequence may belong to a table further up the chain, and may be read
//! backwards.

use std::{cell::Ref, cmp::Ordering, ops::Range};

use super::storage::{Cursor, Sequence, Slot};
use crate::engine::When;

pub(super) struct Order<'a> {
    sequence: Ref<'a, Sequence>,
    reversed: bool,
}

impl<'a> Order<'a> {
    #[inline]
    pub(super) fn new(sequence: Ref<'a, Sequence>, reversed: bool) -> Self {
        Self { sequence, reversed }
    }

    #[inline]
    pub(super) fn len(&self, when: When) -> usize {
        self.sequence.len(when)
    }

    /// Whether the row is there after the transaction.
    #[inline]
    pub(super) fn contains(&self, slot: Slot) -> bool {
        self.sequence.contains(slot, When::After)
    }

    /// Converts a position in this order to one in the sequence, or the other way round.
    #[inline]
    fn turn(&self, position: usize, when: When) -> usize {
        if self.reversed { self.len(when) - 1 - position } else { position }
    }

    /// The position of a row, which must be in the order.
    #[inline]
    pub(super) fn position(&self, slot: Slot, when: When) -> usize {
        self.turn(self.sequence.tree(when).position(slot, when).expect("the row is in the order"), when)
    }

    pub(super) fn slot_at(&self, position: usize, when: When) -> Option<Slot> {
        let position = (position < self.len(when)).then(|| self.turn(position, when))?;
        self.sequence.tree(when).slot_at(position, when)
    }

    /// Which of two rows comes first after the transaction, in O(1).
    #[inline]
    pub(super) fn compare(&self, a: Slot, b: Slot) -> Ordering {
        let ordering = self.sequence.tree(When::After).compare(a, b);
        if self.reversed { ordering.reverse() } else { ordering }
    }

    /// A sort key for the row's position. It is valid until the order is next edited.
    #[inline]
    pub(super) fn rank(&self, slot: Slot, when: When) -> (u64, u8) {
        let (leaf, index) = self.sequence.tree(when).rank(slot, when);
        if self.reversed { (!leaf, !index) } else { (leaf, index) }
    }

    /// Sorts some of the rows into this order.
    pub(super) fn sort(&self, slots: &mut [Slot], when: When) {
        self.sort_by_slot(slots, when, |slot| *slot);
    }

    pub(super) fn sort_by_slot<T>(&self, rows: &mut [T], when: When, slot: impl Fn(&T) -> Slot) {
        rows.sort_by_cached_key(|row| self.rank(slot(row), when));
    }

    pub(super) fn to_vec(&self, when: When) -> Vec<Slot> {
        let mut slots = self.sequence.tree(when).to_vec(when);
        if self.reversed {
            slots.reverse();
        }
        slots
    }

    /// The part of `positions` that has rows.
    #[inline]
    pub(super) fn clip(&self, positions: &Range<usize>, when: When) -> Range<usize> {
        let end = positions.end.min(self.len(when));
        positions.start.min(end)..end
    }

    /// The rows at these positions. Positions past the end are ignored.
    pub(super) fn range(&self, positions: Range<usize>, when: When) -> Slots<'a> {
        let (Range { start, end }, len) = (self.clip(&positions, when), self.len(when));
        let cursor =
            self.sequence.tree(when).cursor(if self.reversed { len - end..len - start } else { start..end }, when);
        Slots { order: Self::new(Ref::clone(&self.sequence), self.reversed), cursor, when }
    }
}

pub(super) struct Slots<'a> {
    order: Order<'a>,
    cursor: Cursor,
    when: When,
}

impl Slots<'_> {
    #[inline]
    fn take_from(&mut self, the_back: bool) -> Option<Slot> {
        let tree = self.order.sequence.tree(self.when);
        if the_back == self.order.reversed { tree.next(&mut self.cursor) } else { tree.next_back(&mut self.cursor) }
    }
}

impl Iterator for Slots<'_> {
    type Item = Slot;

    #[inline]
    fn next(&mut self) -> Option<Slot> {
        self.take_from(false)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.cursor.left, Some(self.cursor.left))
    }
}

impl DoubleEndedIterator for Slots<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Slot> {
        self.take_from(true)
    }
}

impl ExactSizeIterator for Slots<'_> {}
