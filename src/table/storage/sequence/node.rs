//! The leaves and branches of a [`Tree`](super::Tree).

use std::{hint::black_box, num::NonZeroU64};

use crate::table::storage::Slot;

pub(super) const LEAF_ROOM: usize = 64;
pub(super) const BRANCH_ROOM: usize = 32;
/// Stands for a missing leaf, branch or slot.
pub(super) const NONE: u32 = u32::MAX;
pub(super) const BEFORE: usize = 0;
pub(super) const AFTER: usize = 1;

/// A node's place in its parent.
#[derive(Clone, Copy)]
pub(super) struct Up {
    pub(super) parent: u32,
    pub(super) index: u32,
}

pub(super) const ROOT: Up = Up { parent: NONE, index: 0 };

#[derive(Clone, Copy)]
pub(super) enum Node {
    Leaf(u32),
    Branch(u32),
}

/// What a branch stores about each child.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    pub(super) counts: [u32; 2],
    pub(super) first: Slot,
}

#[repr(C)]
pub(super) struct Leaf {
    /// For each version, a bit for each entry that is in it.
    pub(super) masks: [u64; 2],
    pub(super) up: Up,
    pub(super) previous: u32,
    pub(super) next: u32,
    pub(super) len: u8,
    /// Whether the leaf is in the tree's list of edited leaves.
    pub(super) is_edited: bool,
    pub(super) slots: [Slot; LEAF_ROOM],
}

/// The bits below `index`, which may be 64.
#[inline]
pub(super) fn below(index: usize) -> u64 {
    !u64::MAX.unbounded_shl(index as u32)
}

/// Loads all the cache lines of a node's array at once. A search in the array would wait for them one by one.
#[inline]
pub(super) fn prefetch(array: &[u32]) {
    black_box(array.iter().rev().step_by(16).fold(0, |all, entry| all ^ entry));
}

impl Leaf {
    pub(super) fn of(entries: &[Slot]) -> Self {
        let masks = [below(entries.len()); 2];
        let len = entries.len() as u8;
        let mut slots = [NONE; LEAF_ROOM];
        slots[..entries.len()].copy_from_slice(entries);
        Self { masks, up: ROOT, previous: NONE, next: NONE, len, is_edited: false, slots }
    }

    /// The index of a row's entry. The row must be in this leaf, in that version.
    #[inline]
    pub(super) fn index_of(&self, slot: Slot, side: usize) -> usize {
        // This sum has no branch, so the compiler can compare several entries at once. If exactly one entry matches,
        // the low bits are its index.
        const HIT: u32 = 1 << 16;
        let sum: u32 = self.slots.iter().zip(HIT..).map(|(entry, hit)| if *entry == slot { hit } else { 0 }).sum();
        if sum / HIT == 1 {
            return (sum - HIT) as usize;
        }
        // Several entries can match: a row that has moved within the leaf has one for each version, and a split leaves
        // stale slots behind.
        let mut entries = self.slots.iter().enumerate();
        entries
            .position(|(index, entry)| *entry == slot && self.masks[side] >> index & 1 == 1)
            .expect("the row is not in this leaf")
    }

    /// How many of a version's entries lie before `index`.
    #[inline]
    pub(super) fn count_before(&self, index: usize, side: usize) -> usize {
        // Most edits leave at most one gap in a leaf, and not every processor can count bits in one instruction.
        let gaps = !self.masks[side] & below(index);
        index - if gaps & gaps.wrapping_sub(1) == 0 { usize::from(gaps != 0) } else { gaps.count_ones() as usize }
    }

    /// The index of a version's entry that has `count` others before it.
    #[inline]
    pub(super) fn nth(&self, count: usize, side: usize) -> usize {
        let (mut index, mut gaps) = (count, !self.masks[side]);
        while gaps.trailing_zeros() as usize <= index {
            (index, gaps) = (index + 1, gaps & (gaps - 1));
        }
        index
    }

    /// The first slot after the transaction.
    #[inline]
    pub(super) fn first(&self) -> Slot {
        self.slots.get(self.masks[AFTER].trailing_zeros() as usize).copied().unwrap_or(NONE)
    }

    pub(super) fn summary(&self) -> Summary {
        Summary { counts: self.masks.map(u64::count_ones), first: self.first() }
    }

    /// Adds an entry that is only in the version after the transaction.
    #[inline]
    pub(super) fn insert(&mut self, index: usize, slot: Slot) {
        self.slots.copy_within(index..self.len.into(), index + 1);
        self.slots[index] = slot;
        self.masks = self.masks.map(|mask| mask & below(index) | (mask & !below(index)) << 1);
        self.masks[AFTER] |= 1 << index;
        self.len += 1;
    }

    /// Takes an entry out of both versions.
    #[inline]
    pub(super) fn delete(&mut self, index: usize) {
        self.slots.copy_within(index + 1..self.len.into(), index);
        self.masks = self.masks.map(|mask| mask & below(index) | mask >> 1 & !below(index));
        self.len -= 1;
        self.slots[usize::from(self.len)] = NONE;
    }
}

#[repr(C)]
pub(super) struct Branch {
    pub(super) up: Up,
    pub(super) len: usize,
    pub(super) has_leaves: bool,
    pub(super) children: [u32; BRANCH_ROOM],
    /// Each child's first slot after the transaction, or `NONE` if the child is then empty.
    pub(super) firsts: [Slot; BRANCH_ROOM],
    /// For each version, how many rows each child has.
    pub(super) counts: [[u32; BRANCH_ROOM]; 2],
}

impl Branch {
    pub(super) fn new(has_leaves: bool) -> Self {
        let none = [NONE; BRANCH_ROOM];
        Self { up: ROOT, len: 0, has_leaves, children: none, firsts: none, counts: [[0; BRANCH_ROOM]; 2] }
    }

    #[inline]
    pub(super) fn child(&self, index: usize) -> Node {
        if self.has_leaves { Node::Leaf(self.children[index]) } else { Node::Branch(self.children[index]) }
    }

    #[inline]
    pub(super) fn first(&self) -> Slot {
        self.firsts[..self.len].iter().copied().find(|first| *first != NONE).unwrap_or(NONE)
    }

    /// How many of a version's rows are in the children before `index`. Adding up all the counts with a mask is quicker
    /// than a loop whose length is unpredictable.
    #[inline]
    pub(super) fn count_before(&self, index: u32, side: usize) -> usize {
        let sum = |counts: &[u32]| {
            (0..).zip(counts).map(|(child, count)| if child < index as i32 { *count } else { 0 }).sum::<u32>() as usize
        };
        let counts = &self.counts[side];
        if self.len <= BRANCH_ROOM / 2 { sum(&counts[..BRANCH_ROOM / 2]) } else { sum(counts) }
    }

    /// Whether every child has a row after the transaction.
    #[inline]
    pub(super) fn has_no_empty_child(&self) -> bool {
        self.firsts[..self.len].iter().fold(true, |all, first| all & (*first != NONE))
    }

    pub(super) fn summary(&self) -> Summary {
        Summary { counts: [BEFORE, AFTER].map(|side| self.counts[side][..self.len].iter().sum()), first: self.first() }
    }

    pub(super) fn set(&mut self, index: usize, Summary { counts, first }: Summary) {
        (self.counts[BEFORE][index], self.counts[AFTER][index], self.firsts[index]) = (counts[0], counts[1], first);
    }

    /// Moves the children from `from` on, so that they start at `to`.
    pub(super) fn shift(&mut self, from: usize, to: usize) {
        let [before, after] = &mut self.counts;
        for array in [&mut self.children, &mut self.firsts, before, after] {
            array.copy_within(from..self.len, to);
        }
        self.len = self.len + to - from;
    }
}

/// The leaves that a slot is in, before and after the transaction. It is in at least one.
#[derive(Clone, Copy)]
pub(super) struct Home(NonZeroU64);

impl Home {
    #[inline]
    pub(super) fn new(leaves: [u32; 2]) -> Option<Self> {
        NonZeroU64::new(!(u64::from(leaves[BEFORE]) | u64::from(leaves[AFTER]) << 32)).map(Self)
    }

    /// The low half is zero if the slot is missing before the transaction, and the high half if it is missing after it.
    #[inline]
    pub(super) fn bits(home: Option<Self>) -> u64 {
        home.map_or(0, |home| home.0.get())
    }

    #[inline]
    pub(super) fn leaves(self) -> [u32; 2] {
        [!self.0.get() as u32, (!self.0.get() >> 32) as u32]
    }
}
