//! A borrowed view of a table's order. The sequence may belong to a table further up the chain, and may be read
//! backwards or only in part.

use std::{cell::Ref, cmp::Ordering, ops::Range};

use super::storage::{Cursor, Sequence, Slot, SlotSet, side};
use crate::engine::When;

/// How many rows a window leaves out at each end of its input.
#[derive(Clone, Copy, Default)]
pub(super) struct Margins {
    pub(super) front: u32,
    pub(super) back: u32,
}

pub(super) struct Order<'a> {
    sequence: Ref<'a, Sequence>,
    reversed: bool,
    /// For each version, the rows at each end of `sequence` that are not in this order.
    margins: [Margins; 2],
}

impl<'a> Order<'a> {
    #[inline]
    pub(super) fn new(sequence: Ref<'a, Sequence>, reversed: bool, margins: [Margins; 2]) -> Self {
        Self { sequence, reversed, margins }
    }

    /// The positions in the sequence that this order covers.
    #[inline]
    fn span(&self, when: When) -> Range<usize> {
        let Margins { front, back } = self.margins[side(when)];
        front as usize..self.sequence.len(when) - back as usize
    }

    #[inline]
    pub(super) fn len(&self, when: When) -> usize {
        let span = self.span(when);
        span.end - span.start
    }

    /// Loads the memory that comparing a row will need into the cache. The result means nothing.
    #[inline]
    pub(super) fn prefetch(&self, slot: Slot) -> bool {
        self.sequence.contains(slot, When::After)
    }

    /// Converts positions in this order, which must have rows, to positions in the sequence.
    #[inline]
    fn in_sequence(&self, Range { start, end }: Range<usize>, when: When) -> Range<usize> {
        let span = self.span(when);
        if self.reversed { span.end - end..span.end - start } else { span.start + start..span.start + end }
    }

    /// The position of a row, if it is in the order.
    #[inline(always)]
    pub(super) fn find(&self, slot: Slot, when: When) -> Option<usize> {
        let (position, span) = (self.sequence.tree(when).position(slot, when)?, self.span(when));
        span.contains(&position).then(|| if self.reversed { span.end - 1 - position } else { position - span.start })
    }

    /// The position of a row, which must be in the order.
    #[inline(always)]
    pub(super) fn position(&self, slot: Slot, when: When) -> usize {
        self.find(slot, when).expect("the row is not in the order")
    }

    #[inline]
    pub(super) fn slot_at(&self, position: usize, when: When) -> Option<Slot> {
        let positions = (position < self.len(when)).then(|| self.in_sequence(position..position + 1, when))?;
        self.sequence.tree(when).slot_at(positions.start, when)
    }

    /// Compares the positions that two rows have after the transaction, in O(1).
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
        let mut slots = Vec::new();
        self.read(0..self.len(when), when, &mut slots);
        slots
    }

    /// Replaces the contents of `slots` with the rows at `positions`, which must all have rows.
    pub(super) fn read(&self, positions: Range<usize>, when: When, slots: &mut Vec<Slot>) {
        slots.clear();
        slots.reserve(positions.len());
        self.sequence
            .tree(when)
            .for_each_run(self.in_sequence(positions, when), when, |run| slots.extend_from_slice(run));
        if self.reversed {
            slots.reverse();
        }
    }

    /// Lists a subset of the rows in order, by reading the whole order.
    pub(super) fn select(&self, subset: &SlotSet, when: When) -> Vec<Slot> {
        let (mut slots, mut len) = (vec![0; subset.len() + 1], 0);
        self.sequence.tree(when).for_each_run(self.span(when), when, |run| {
            len += subset.copy_members(run, &mut slots[len..]);
        });
        slots.truncate(len);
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
        let cursor = self.sequence.tree(when).cursor(self.in_sequence(self.clip(&positions, when), when), when);
        Slots { order: Self::new(Ref::clone(&self.sequence), self.reversed, self.margins), cursor, when }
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
