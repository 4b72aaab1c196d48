//! Finding where a row belongs.
//!
//! A tree has only slots, so each comparison fetches a row from somewhere in memory, and in a large table waits for
//! it. A plain binary search would wait for one after another. This one asks for several at once.

use std::{hint::black_box, ops::Range};

use super::{
    node::{self, AFTER, NONE, Node},
    tree::{Spot, Tree},
};
use crate::table::storage::Slot;

/// With fewer rows than this, they are likely to be in the processor's cache. The unit tests cover both ways.
const CACHED: usize = if cfg!(test) { 100 } else { 20_000 };
/// How many rows are fetched together.
const STRIDE: usize = 8;

impl Tree {
    /// Reads a row's leaf and its entry in the branch above, with no branch on what it finds.
    #[inline]
    pub(super) fn fetch(&self, slot: Slot) -> bool {
        let leaf = self.homes.get(slot).and_then(|home| self.leaves.get(home.leaves()[AFTER] as usize));
        leaf.is_some_and(|leaf| {
            node::fetch(&leaf.slots);
            let (branch, index) = (self.branches.get(leaf.up.parent as usize), leaf.up.index as usize);
            branch.is_some_and(|branch| branch.counts[AFTER][index] == branch.firsts[index])
        })
    }

    /// `fetch` reads some of the memory that `goes_first` will need for a slot. Its result means nothing.
    #[inline]
    pub(super) fn search(&self, fetch: impl Fn(Slot) -> bool, mut goes_first: impl FnMut(Slot) -> bool) -> Spot {
        let (mut node, fetch) = (self.root, Some(&fetch).filter(|_| self.lens[AFTER] > CACHED));
        loop {
            match node {
                Node::Branch(branch) => {
                    let branch = &self.branches[branch as usize];
                    if fetch.is_some() {
                        for array in [&branch.firsts, &branch.children, &branch.counts[AFTER]] {
                            node::fetch(array);
                        }
                    }
                    let (firsts, fetch) = (&branch.firsts[1..branch.len], fetch.filter(|_| branch.has_leaves));
                    node = branch.child(partition(firsts, |index| firsts[index] != NONE, fetch, &mut goes_first));
                }
                Node::Leaf(id) => {
                    let leaf = self.leaf(id);
                    let (slots, is_there) =
                        (&leaf.slots[..leaf.len.into()], |index| leaf.masks[AFTER] >> index & 1 == 1);
                    return Spot { leaf: id, index: partition(slots, is_there, fetch, &mut goes_first) };
                }
            }
        }
    }
}

/// The index after the last of `slots` that is there and `goes_first`, or 0.
#[inline]
fn partition(
    slots: &[Slot],
    is_there: impl Fn(usize) -> bool,
    fetch: Option<&impl Fn(Slot) -> bool>,
    goes_first: &mut impl FnMut(Slot) -> bool,
) -> usize {
    let mut range = 0..slots.len();
    if let Some(fetch) = fetch {
        // First among the last of each stride, and then within one.
        let (strides, last_of) = (slots.len() / STRIDE, |stride: usize| stride * STRIDE + STRIDE - 1);
        black_box((0..strides).filter(|stride| fetch(slots[last_of(*stride)])).count());
        let stride =
            bisect(0..strides, |stride| is_there(last_of(stride)), |stride| goes_first(slots[last_of(stride)]));
        let end = (stride..strides).map(last_of).find(|index| is_there(*index)).unwrap_or(slots.len());
        range = stride * STRIDE..end;
        black_box(slots[range.clone()].iter().filter(|slot| fetch(**slot)).count());
    }
    bisect(range, is_there, |index| goes_first(slots[index]))
}

/// A binary search that skips what is not there. Returns the index after the last that `goes_first`, or the start.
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
