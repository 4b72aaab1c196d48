//! A counted B-tree of slots that holds two versions of an order at once.
//!
//! An entry belongs to one version or to both, and branches count the entries of each version. Each slot knows its leaf
//! and each node knows its parent, so a row is found and removed without any comparison. That is why a sort whose order
//! is not total cannot lose a row.

use std::{cmp::Ordering, ops::Range};

use super::node::{AFTER, BEFORE, Branch, Home, LEAF_ROOM, Leaf, NONE, Node, Up, below};
use crate::{
    engine::When,
    table::storage::{Slot, SlotMap, recycle, side},
};

pub(in crate::table) struct Tree {
    pub(super) leaves: Vec<Leaf>,
    /// Each leaf has a label, and the labels increase along the order. So two rows can be compared in O(1).
    pub(super) labels: Vec<u64>,
    pub(super) branches: Vec<Branch>,
    pub(super) vacant_leaves: Vec<u32>,
    pub(super) vacant_branches: Vec<u32>,
    pub(super) root: Node,
    pub(super) last_leaf: u32,
    pub(super) homes: SlotMap<Home>,
    pub(super) lens: [usize; 2],
    /// The leaves in which the two versions may differ.
    pub(super) edited: Vec<u32>,
}

/// The place of an entry, or the gap just before it.
#[derive(Clone, Copy)]
pub(in crate::table) struct Spot {
    pub(super) leaf: u32,
    pub(super) index: usize,
}

/// The remaining part of a range of rows, which can be read from both ends.
#[derive(Clone)]
pub(in crate::table) struct Cursor {
    /// Each end is a leaf, with a mask of its entries that have not been read from that end.
    front: (u32, u64),
    back: (u32, u64),
    side: usize,
    pub(in crate::table) left: usize,
}

impl Default for Tree {
    fn default() -> Self {
        Self {
            leaves: vec![Leaf::of(&[])],
            labels: vec![1],
            branches: Vec::new(),
            vacant_leaves: Vec::new(),
            vacant_branches: Vec::new(),
            root: Node::Leaf(0),
            last_leaf: 0,
            homes: SlotMap::default(),
            lens: [0; 2],
            edited: Vec::new(),
        }
    }
}

impl Tree {
    #[inline]
    pub(super) fn leaf(&self, leaf: u32) -> &Leaf {
        &self.leaves[leaf as usize]
    }

    #[inline]
    pub(in crate::table) fn len(&self, when: When) -> usize {
        self.lens[side(when)]
    }

    /// How many entries the tree has memory for.
    pub(super) fn room(&self) -> usize {
        self.leaves.capacity() * LEAF_ROOM
    }

    #[inline]
    fn leaf_of(&self, slot: Slot, when: When) -> Option<u32> {
        Some(self.homes.get(slot)?.leaves()[side(when)]).filter(|leaf| *leaf != NONE)
    }

    #[inline]
    pub(in crate::table) fn contains(&self, slot: Slot, when: When) -> bool {
        self.leaf_of(slot, when).is_some()
    }

    /// The slots of a version, in the order that is quickest to read. That is mostly ascending.
    pub(in crate::table) fn members(&self, when: When) -> impl Iterator<Item = Slot> {
        self.homes.iter().filter(move |(_, home)| home.leaves()[side(when)] != NONE).map(|(slot, _)| slot)
    }

    #[inline]
    pub(in crate::table) fn spot_of(&self, slot: Slot, when: When) -> Option<Spot> {
        self.leaf_of(slot, when).map(|leaf| Spot { leaf, index: self.leaf(leaf).index_of(slot, side(when)) })
    }

    pub(in crate::table) fn position(&self, slot: Slot, when: When) -> Option<usize> {
        let Spot { leaf, index } = self.spot_of(slot, when)?;
        let (mut position, mut up) = (self.leaf(leaf).count_before(index, side(when)), self.leaf(leaf).up);
        while let Some(branch) = self.branches.get(up.parent as usize) {
            position += branch.counts[side(when)][..up.index as usize].iter().sum::<u32>() as usize;
            up = branch.up;
        }
        Some(position)
    }

    /// A sort key for the position of a row that is in the order. It is valid until the next edit.
    pub(in crate::table) fn rank(&self, slot: Slot, when: When) -> (u64, u8) {
        let Spot { leaf, index } = self.spot_of(slot, when).expect("the row is in the order");
        (self.labels[leaf as usize], index as u8)
    }

    /// Which of two rows comes first after the transaction.
    #[inline]
    pub(in crate::table) fn compare(&self, a: Slot, b: Slot) -> Ordering {
        let label = |slot| self.labels[self.leaf_of(slot, When::After).expect("the row is in the order") as usize];
        label(a).cmp(&label(b)).then_with(|| self.rank(a, When::After).cmp(&self.rank(b, When::After)))
    }

    /// The entry at `position`, or the end if there is none.
    pub(super) fn spot_at(&self, mut position: usize, when: When) -> Spot {
        if position >= self.len(when) {
            return Spot { leaf: self.last_leaf, index: self.leaf(self.last_leaf).len.into() };
        }
        let mut node = self.root;
        loop {
            match node {
                Node::Leaf(leaf) => return Spot { leaf, index: self.leaf(leaf).nth(position, side(when)) },
                Node::Branch(branch) => {
                    let (branch, mut index) = (&self.branches[branch as usize], 0);
                    while let Some(rest) = position.checked_sub(branch.counts[side(when)][index] as usize) {
                        (position, index) = (rest, index + 1);
                    }
                    node = branch.child(index);
                }
            }
        }
    }

    pub(in crate::table) fn slot_at(&self, position: usize, when: When) -> Option<Slot> {
        let spot = (position < self.len(when)).then(|| self.spot_at(position, when))?;
        Some(self.leaf(spot.leaf).slots[spot.index])
    }

    /// A cursor over `positions`, which must lie within the version's length.
    pub(in crate::table) fn cursor(&self, positions: Range<usize>, when: When) -> Cursor {
        let (side, left) = (side(when), positions.len());
        let end = |position, part: fn(usize) -> u64| {
            let Spot { leaf, index } = self.spot_at(position, when);
            (leaf, self.leaf(leaf).masks[side] & part(index))
        };
        Cursor { front: end(positions.start, |index| !below(index)), back: end(positions.end, below), side, left }
    }

    #[inline]
    pub(in crate::table) fn next(&self, cursor: &mut Cursor) -> Option<Slot> {
        cursor.left = cursor.left.checked_sub(1)?;
        let (leaf, mask) = &mut cursor.front;
        while *mask == 0 {
            *leaf = self.leaf(*leaf).next;
            *mask = self.leaf(*leaf).masks[cursor.side];
        }
        let index = mask.trailing_zeros();
        *mask &= *mask - 1;
        Some(self.leaf(*leaf).slots[index as usize])
    }

    #[inline]
    pub(in crate::table) fn next_back(&self, cursor: &mut Cursor) -> Option<Slot> {
        cursor.left = cursor.left.checked_sub(1)?;
        let (leaf, mask) = &mut cursor.back;
        while *mask == 0 {
            *leaf = self.leaf(*leaf).previous;
            *mask = self.leaf(*leaf).masks[cursor.side];
        }
        let index = mask.ilog2();
        *mask ^= 1 << index;
        Some(self.leaf(*leaf).slots[index as usize])
    }

    pub(in crate::table) fn to_vec(&self, when: When) -> Vec<Slot> {
        let mut cursor = self.cursor(0..self.len(when), when);
        (0..self.len(when)).map(|_| self.next(&mut cursor).expect("the length is exact")).collect()
    }

    pub(super) fn insert(&mut self, mut spot: Spot, slot: Slot) {
        if usize::from(self.leaf(spot.leaf).len) == LEAF_ROOM {
            spot = self.split_leaf(spot);
        }
        self.leaves[spot.leaf as usize].insert(spot.index, slot);
        self.update_home(slot, |leaves| leaves[AFTER] = spot.leaf);
        self.count(spot.leaf, 1);
    }

    pub(super) fn remove(&mut self, slot: Slot) -> bool {
        let Some(Spot { leaf: id, index }) = self.spot_of(slot, When::After) else { return false };
        let leaf = &mut self.leaves[id as usize];
        if leaf.masks[BEFORE] >> index & 1 == 1 {
            leaf.masks[AFTER] ^= 1 << index
        } else {
            leaf.delete(index)
        }
        self.update_home(slot, |leaves| leaves[AFTER] = NONE);
        self.count(id, -1);
        self.free_if_empty(id);
        true
    }

    #[inline]
    pub(super) fn update_home(&mut self, slot: Slot, change: impl FnOnce(&mut [u32; 2])) {
        let home = self.homes.get_mut(slot);
        let mut leaves = home.as_ref().map_or([NONE; 2], |home| home.leaves());
        change(&mut leaves);
        match (home, Home::new(leaves)) {
            (Some(home), Some(new)) => *home = new,
            (_, new) => _ = self.homes.set(slot, new),
        }
    }

    #[inline]
    pub(super) fn mark_edited(&mut self, leaf: u32) {
        if !std::mem::replace(&mut self.leaves[leaf as usize].is_edited, true) {
            self.edited.push(leaf);
        }
    }

    /// Notes that a leaf has one row more or fewer after the transaction.
    #[inline]
    fn count(&mut self, leaf: u32, change: i32) {
        self.mark_edited(leaf);
        self.lens[AFTER] = self.lens[AFTER].wrapping_add_signed(change as isize);
        self.climb(leaf, |branch, index| {
            branch.counts[AFTER][index] = branch.counts[AFTER][index].wrapping_add_signed(change);
        });
    }

    /// Visits each branch above a leaf, with the index that leads to it, and brings its first slots up to date.
    #[inline]
    fn climb(&mut self, leaf: u32, visit: impl Fn(&mut Branch, usize)) {
        let (Up { mut parent, mut index }, mut first) = (self.leaf(leaf).up, Some(self.leaf(leaf).first()));
        while let Some(branch) = self.branches.get_mut(parent as usize) {
            visit(branch, index as usize);
            first = first.filter(|first| *first != branch.firsts[index as usize]).map(|first| {
                branch.firsts[index as usize] = first;
                branch.first()
            });
            Up { parent, index } = branch.up;
        }
    }

    #[inline]
    pub(super) fn settle(&mut self, keep: When) {
        if !self.edited.is_empty() {
            self.settle_edited(side(keep));
        }
    }

    fn settle_edited(&mut self, kept: usize) {
        while let Some(id) = self.edited.pop() {
            let masks = self.leaf(id).masks;
            let mut differing = masks[BEFORE] ^ masks[AFTER];
            while let Some(index) = differing.checked_ilog2() {
                differing ^= 1 << index;
                self.update_home(self.leaf(id).slots[index as usize], |leaves| *leaves = [leaves[kept]; 2]);
                if masks[kept] >> index & 1 == 0 {
                    self.leaves[id as usize].delete(index as usize);
                }
            }
            let leaf = &mut self.leaves[id as usize];
            (leaf.masks, leaf.is_edited) = ([leaf.masks[kept]; 2], false);
            self.climb(id, |branch, index| branch.counts[1 - kept][index] = branch.counts[kept][index]);
            self.free_if_empty(id);
        }
        recycle(&mut self.edited);
        self.lens = [self.lens[kept]; 2];
        // Nodes are never merged. Instead the tree is rebuilt when it is mostly empty, which is amortized over the
        // removals that emptied it.
        if self.leaves.len() + 4 * self.branches.len() > self.lens[kept] / 8 + 16 {
            let slots = self.to_vec(When::After);
            *self = Self::default();
            self.fill(&slots);
        }
    }
}
