//! Finding where a row belongs.
//!
//! A tree stores only slots, so each comparison reads a row from elsewhere in memory. In a large table that is a cache
//! miss, and a plain binary search would wait for one miss after another. This search loads several rows at once.

use std::{
    hint::{black_box, select_unpredictable},
    ops::Range,
};

use super::{
    node::{self, AFTER, NONE, Node, below},
    tree::{Spot, Tree},
};
use crate::table::storage::Slot;

/// A tree with fewer rows than this is probably in the cache, and is searched without prefetching. The unit tests use a
/// low limit to cover both cases.
pub(in crate::table) const CACHED: usize = if cfg!(test) { 100 } else { 20_000 };
/// How many rows are fetched together.
const STRIDE: usize = 8;

impl Tree {
    /// Loads a row's leaf and its entry in the parent into the cache. The result means nothing.
    #[inline]
    pub(super) fn prefetch(&self, slot: Slot) -> bool {
        let leaf = self.homes().get(slot).and_then(|home| self.leaves.get(home.leaves()[AFTER] as usize));
        leaf.is_some_and(|leaf| {
            node::prefetch(&leaf.slots);
            let (branch, index) = (self.branches.get(leaf.up.parent as usize), leaf.up.index as usize);
            branch.is_some_and(|branch| branch.counts[AFTER][index] == branch.firsts[index])
        })
    }

    /// `prefetch` loads the memory that `goes_first` will need for a slot into the cache. Its result means nothing.
    #[inline]
    pub(super) fn search(&self, prefetch: impl Fn(Slot) -> bool, mut goes_first: impl FnMut(Slot) -> bool) -> Spot {
        let (mut node, prefetch) = (self.root, Some(&prefetch).filter(|_| self.lens[AFTER] > CACHED));
        loop {
            match node {
                Node::Branch(id) if prefetch.is_none() && self.branches[id as usize].has_no_empty_child() => {
                    let branch = &self.branches[id as usize];
                    node = branch.child(partition_cached(&branch.firsts[1..branch.len], &mut goes_first));
                }
                Node::Leaf(id)
                    if prefetch.is_none() && self.leaf(id).masks[AFTER] == below(self.leaf(id).len.into()) =>
                {
                    let leaf = self.leaf(id);
                    return Spot { leaf: id, index: partition_cached(&leaf.slots[..leaf.len.into()], &mut goes_first) };
                }
                Node::Branch(branch) => {
                    let branch = &self.branches[branch as usize];
                    if prefetch.is_some() {
                        for array in [&branch.firsts, &branch.children, &branch.counts[AFTER]] {
                            node::prefetch(array);
                        }
                    }
                    let (firsts, prefetch) = (&branch.firsts[1..branch.len], prefetch.filter(|_| branch.has_leaves));
                    node = branch.child(partition(firsts, |index| firsts[index] != NONE, prefetch, &mut goes_first));
                }
                Node::Leaf(id) => {
                    let leaf = self.leaf(id);
                    let (slots, is_there) =
                        (&leaf.slots[..leaf.len.into()], |index| leaf.masks[AFTER] >> index & 1 == 1);
                    return Spot { leaf: id, index: partition(slots, is_there, prefetch, &mut goes_first) };
                }
            }
        }
    }
}

/// A binary search with no branch on the comparisons. When the rows are in the cache, mispredicted branches would be most
/// of the cost.
#[inline]
fn partition_cached(slots: &[Slot], goes_first: &mut impl FnMut(Slot) -> bool) -> usize {
    let (mut low, mut choices) = (0, slots.len() + 1);
    while choices > 1 {
        let middle = low + choices / 2;
        low = select_unpredictable(goes_first(slots[middle - 1]), middle, low);
        choices -= choices / 2;
    }
    low
}

/// Returns the index after the last of `slots` that `is_there` and `goes_first`, or 0 if there is none.
#[inline]
fn partition(
    slots: &[Slot],
    is_there: impl Fn(usize) -> bool,
    prefetch: Option<&impl Fn(Slot) -> bool>,
    goes_first: &mut impl FnMut(Slot) -> bool,
) -> usize {
    let mut range = 0..slots.len();
    if let Some(prefetch) = prefetch {
        // Search among the last slots of the strides first, and then within one stride.
        let (strides, last_of) = (slots.len() / STRIDE, |stride: usize| stride * STRIDE + STRIDE - 1);
        black_box((0..strides).filter(|stride| prefetch(slots[last_of(*stride)])).count());
        let stride =
            bisect(0..strides, |stride| is_there(last_of(stride)), |stride| goes_first(slots[last_of(stride)]));
        let end = (stride..strides).map(last_of).find(|index| is_there(*index)).unwrap_or(slots.len());
        range = stride * STRIDE..end;
        black_box(slots[range.clone()].iter().filter(|slot| prefetch(**slot)).count());
    }
    bisect(range, is_there, |index| goes_first(slots[index]))
}

/// A binary search that skips the indexes for which `is_there` is false. Returns the index after the last one that
/// `goes_first`, or the start of the range.
#[inline]
fn bisect(range: Range<usize>, is_there: impl Fn(usize) -> bool, mut goes_first: impl FnMut(usize) -> bool) -> usize {
    let Range { start: mut low, end: mut high } = range;
    while low < high {
        let middle = (low + high) / 2;
        match (middle..high).find(|index| is_there(*index)) {
            Some(index) if goes_first(index) => low = index + 1,
            _ => high = middle,
        }
    }
    low
}
