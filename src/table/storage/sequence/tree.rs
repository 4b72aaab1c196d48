//! A counted B-tree of slots that holds two versions of an order at once.
//!
//! An entry belongs to one version or to both, and branches count the entries of each version. Each slot knows its leaf
//! and each node knows its parent, so a row is found and removed without any comparison. That is why a sort whose order
//! is not total cannot lose a row.

use std::{cell::OnceCell, cmp::Ordering, ops::Range};

use super::node::{AFTER, BEFORE, Branch, Home, LEAF_ROOM, Leaf, NONE, Node, Up, below};
use crate::{
    engine::When,
    table::storage::{Slot, SlotMap, SlotSet, recycle, side},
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
    /// The leaves of each slot. A tree that has been filled builds this index only when a row is first looked up, so a
    /// filter whose query changes at every key does not build it each time.
    pub(super) homes: OnceCell<SlotMap<Home>>,
    pub(super) lens: [usize; 2],
    /// The leaves in which the two versions may differ.
    pub(super) edited: Vec<u32>,
    /// The indexes in their leaves of the last removal and of the last insertion. The tables below are about to look up
    /// the old and the new position of that row, so a lookup tries these first.
    recent: [u8; 2],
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
            homes: OnceCell::new(),
            lens: [0; 2],
            edited: Vec::new(),
            recent: [0; 2],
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
    pub(super) fn homes(&self) -> &SlotMap<Home> {
        self.homes.get_or_init(|| self.index_slots())
    }

    #[cold]
    fn index_slots(&self) -> SlotMap<Home> {
        let entries = |leaf: &Leaf| leaf.slots[..leaf.len.into()].iter().fold(0, |span, slot| span.max(*slot));
        let mut homes = SlotMap::<Home>::default();
        homes.reserve(self.lens[AFTER], self.leaves.iter().map(entries).max().map_or(0, |slot| slot as usize + 1));
        for (id, leaf) in (0..).zip(&self.leaves) {
            for (index, &slot) in leaf.slots[..leaf.len.into()].iter().enumerate() {
                let mut leaves = [id; 2];
                if leaf.is_edited {
                    // A row that has moved has two entries, each in one version.
                    let known = homes.get(slot).map_or([NONE; 2], |home| home.leaves());
                    leaves =
                        [BEFORE, AFTER].map(|side| if leaf.masks[side] >> index & 1 == 1 { id } else { known[side] });
                }
                homes.set(slot, Home::new(leaves));
            }
        }
        homes
    }

    #[inline]
    fn leaf_of(&self, slot: Slot, when: When) -> Option<u32> {
        Some(self.homes().get(slot)?.leaves()[side(when)]).filter(|leaf| *leaf != NONE)
    }

    #[inline]
    pub(in crate::table) fn contains(&self, slot: Slot, when: When) -> bool {
        self.leaf_of(slot, when).is_some()
    }

    /// The slots of a version, in the order that is quickest to read. That is mostly ascending.
    pub(in crate::table) fn members(&self, when: When) -> impl Iterator<Item = Slot> {
        self.homes().iter().filter(move |(_, home)| home.leaves()[side(when)] != NONE).map(|(slot, _)| slot)
    }

    pub(in crate::table) fn member_set(&self, when: When) -> SlotSet {
        let Some(homes) = self.homes().as_array() else { return self.members(when).collect() };
        let (mut set, shift) = (SlotSet::default(), 32 * side(when));
        for (index, homes) in (0..).zip(homes.chunks(64)) {
            // Most words of most tables are full, and the compiler can check that for several slots at once.
            let is_member = |home: &Option<Home>| (Home::bits(*home) >> shift) as u32 != 0;
            let word = match homes.iter().map(|home| u32::from(is_member(home))).sum::<u32>() as usize == homes.len() {
                true => below(homes.len()),
                false => homes.iter().rfold(0, |word, home| word << 1 | u64::from(is_member(home))),
            };
            set.update_word(index, |_| word);
        }
        set
    }

    #[inline(always)]
    pub(in crate::table) fn spot_of(&self, slot: Slot, when: When) -> Option<Spot> {
        let id = self.leaf_of(slot, when)?;
        let (leaf, guess) = (self.leaf(id), usize::from(self.recent[side(when)]) % LEAF_ROOM);
        let is_right = leaf.slots[guess] == slot && leaf.masks[side(when)] >> guess & 1 == 1;
        Some(Spot { leaf: id, index: if is_right { guess } else { leaf.index_of(slot, side(when)) } })
    }

    pub(in crate::table) fn position(&self, slot: Slot, when: When) -> Option<usize> {
        let Spot { leaf, index } = self.spot_of(slot, when)?;
        let (mut position, mut up) = (self.leaf(leaf).count_before(index, side(when)), self.leaf(leaf).up);
        while let Some(branch) = self.branches.get(up.parent as usize) {
            position += branch.count_before(up.index, side(when));
            up = branch.up;
        }
        Some(position)
    }

    /// A sort key for the position of a row that is in the order. It is valid until the next edit.
    pub(in crate::table) fn rank(&self, slot: Slot, when: When) -> (u64, u8) {
        let Spot { leaf, index } = self.spot_of(slot, when).expect("the row is not in the order");
        (self.labels[leaf as usize], index as u8)
    }

    /// Compares the positions that two rows have after the transaction.
    #[inline]
    pub(in crate::table) fn compare(&self, a: Slot, b: Slot) -> Ordering {
        let label = |slot| self.labels[self.leaf_of(slot, When::After).expect("the row is not in the order") as usize];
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

    /// Calls `visit` with the slots at `positions`, in order and several at a time. The positions must all have rows.
    #[inline]
    pub(in crate::table) fn for_each_run(&self, positions: Range<usize>, when: When, mut visit: impl FnMut(&[Slot])) {
        let Spot { leaf, index } = self.spot_at(positions.start, when);
        let (mut leaf, mut left) = (self.leaf(leaf), positions.len());
        let mut mask = leaf.masks[side(when)] & !below(index);
        while left > 0 {
            while mask == 0 {
                leaf = self.leaf(leaf.next);
                mask = leaf.masks[side(when)];
            }
            let start = mask.trailing_zeros() as usize;
            let end = start + left.min((mask >> start).trailing_ones() as usize);
            visit(&leaf.slots[start..end]);
            (left, mask) = (left - (end - start), mask & !below(end));
        }
    }

    pub(in crate::table) fn to_vec(&self, when: When) -> Vec<Slot> {
        let mut slots = Vec::with_capacity(self.len(when));
        self.for_each_run(0..self.len(when), when, |run| slots.extend_from_slice(run));
        slots
    }

    pub(super) fn insert(&mut self, mut spot: Spot, slot: Slot) {
        if usize::from(self.leaf(spot.leaf).len) == LEAF_ROOM {
            spot = self.split_leaf(spot);
        }
        self.leaves[spot.leaf as usize].insert(spot.index, slot);
        self.recent[AFTER] = spot.index as u8;
        self.update_home(slot, |leaves| leaves[AFTER] = spot.leaf);
        self.count(spot, 1);
    }

    pub(super) fn remove(&mut self, slot: Slot) -> bool {
        let Some(Spot { leaf: id, index }) = self.spot_of(slot, When::After) else { return false };
        self.recent[BEFORE] = index as u8;
        let leaf = &mut self.leaves[id as usize];
        if leaf.masks[BEFORE] >> index & 1 == 1 {
            leaf.masks[AFTER] ^= 1 << index
        } else {
            leaf.delete(index)
        }
        self.update_home(slot, |leaves| leaves[AFTER] = NONE);
        self.count(Spot { leaf: id, index }, -1);
        self.free_if_empty(id);
        true
    }

    #[inline]
    pub(super) fn update_home(&mut self, slot: Slot, change: impl FnOnce(&mut [u32; 2])) {
        let Some(homes) = self.homes.get_mut() else { return };
        let home = homes.get_mut(slot);
        let mut leaves = home.as_ref().map_or([NONE; 2], |home| home.leaves());
        change(&mut leaves);
        match (home, Home::new(leaves)) {
            (Some(home), Some(new)) => *home = new,
            (_, new) => _ = homes.set(slot, new),
        }
    }

    #[inline]
    pub(super) fn mark_edited(&mut self, leaf: u32) {
        if !std::mem::replace(&mut self.leaves[leaf as usize].is_edited, true) {
            self.edited.push(leaf);
        }
    }

    /// Updates the counts after a row has been inserted or removed at a spot.
    #[inline]
    fn count(&mut self, Spot { leaf, index }: Spot, change: i32) {
        let was_or_is_first = self.leaf(leaf).masks[AFTER] & below(index) == 0;
        self.mark_edited(leaf);
        self.lens[AFTER] = self.lens[AFTER].wrapping_add_signed(change as isize);
        self.climb(leaf, was_or_is_first, |branch, index| {
            branch.counts[AFTER][index] = branch.counts[AFTER][index].wrapping_add_signed(change);
        });
    }

    /// Visits each branch above a leaf, with the index that leads to it, and updates its `firsts` if asked to.
    #[inline]
    fn climb(&mut self, leaf: u32, update_firsts: bool, visit: impl Fn(&mut Branch, usize)) {
        let (Up { mut parent, mut index }, mut first) =
            (self.leaf(leaf).up, update_firsts.then(|| self.leaf(leaf).first()));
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
            if keep == When::After { self.settle_edited::<AFTER>() } else { self.settle_edited::<BEFORE>() }
        }
    }

    #[inline(never)]
    fn settle_edited<const KEPT: usize>(&mut self) {
        while let Some(id) = self.edited.pop() {
            let masks = self.leaf(id).masks;
            let mut differing = masks[BEFORE] ^ masks[AFTER];
            while let Some(index) = differing.checked_ilog2() {
                differing ^= 1 << index;
                self.update_home(self.leaf(id).slots[index as usize], |leaves| *leaves = [leaves[KEPT]; 2]);
                if masks[KEPT] >> index & 1 == 0 {
                    self.leaves[id as usize].delete(index as usize);
                }
            }
            let leaf = &mut self.leaves[id as usize];
            (leaf.masks, leaf.is_edited) = ([leaf.masks[KEPT]; 2], false);
            self.climb(id, KEPT == BEFORE, |branch, index| branch.counts[1 - KEPT][index] = branch.counts[KEPT][index]);
            self.free_if_empty(id);
        }
        recycle(&mut self.edited);
        self.lens = [self.lens[KEPT]; 2];
        // Nodes are never merged. Instead the tree is rebuilt when it is mostly empty, which is amortized over the
        // removals that emptied it.
        if self.leaves.len() + 4 * self.branches.len() > self.lens[KEPT] / 8 + 16 {
            let slots = self.to_vec(When::After);
            *self = Self::default();
            self.fill(&slots);
        }
    }
}
