//! Disjoint sets of slots, each kept as a shallow binary tree, before and after the open transaction.
//!
//! Each set is called a *bag*. The trees let a caller store a summary for each subtree, and update the summary of a bag
//! along one path. They are digital search trees: the bits of a slot's hash say whether it goes left or right at each
//! level. The hash is a bijection, so no tree is deeper than 32, and none needs to be rebalanced.

use super::{Column, Slot};
use crate::engine::When::{self, After};

/// A bag is identified by a number that the caller chooses, such as the slot of a group. A slot is in at most one bag.
#[derive(Default)]
pub(in crate::table) struct Bags {
    /// The member at the top of each bag that has any.
    tops: Column<Slot>,
    links: Column<Link>,
}

/// The parent of a member in its bag's tree.
#[derive(Clone, Copy)]
pub(in crate::table) enum Above {
    Member(Slot),
    /// The member is at the top of this bag.
    Bag(Slot),
}

#[derive(Clone, Copy)]
struct Link {
    above: Above,
    below: [Slot; 2],
}

const NONE: Slot = Slot::MAX;

impl Link {
    #[inline]
    fn below(self) -> impl Iterator<Item = Slot> {
        self.below.into_iter().filter(|slot| *slot != NONE)
    }
}

impl Bags {
    #[inline]
    pub(in crate::table) fn top(&self, bag: Slot, when: When) -> Option<Slot> {
        self.tops.get(bag, when).copied()
    }

    /// The parent of a member, or `None` if the slot is in no bag.
    #[inline]
    pub(in crate::table) fn above(&self, slot: Slot, when: When) -> Option<Above> {
        self.links.get(slot, when).map(|link| link.above)
    }

    /// The children of a member, of which there are at most two.
    #[inline]
    pub(in crate::table) fn below(&self, slot: Slot, when: When) -> [Option<Slot>; 2] {
        let below = self.links.get(slot, when).map_or([NONE; 2], |link| link.below);
        below.map(|slot| (slot != NONE).then_some(slot))
    }

    /// Appends a bag's members to `list`, in a repeatable order.
    pub(in crate::table) fn list(&self, bag: Slot, when: When, list: &mut Vec<Slot>) {
        let mut next = list.len();
        list.extend(self.top(bag, when));
        while let Some(&member) = list.get(next) {
            list.extend(self.links.at(member, when).below());
            next += 1;
        }
    }

    /// The slots whose links the transaction has changed, including those that have left their bags.
    pub(in crate::table) fn relinked(&self) -> impl Iterator<Item = Slot> {
        self.links.written().map(|(slot, ..)| slot)
    }

    /// The bags whose top member the transaction has changed, including those that have become empty.
    pub(in crate::table) fn with_new_tops(&self) -> impl Iterator<Item = Slot> {
        self.tops.written().map(|(bag, ..)| bag)
    }

    /// Adds a slot to a bag. The slot must not be in any bag yet.
    pub(in crate::table) fn insert(&mut self, bag: Slot, slot: Slot) {
        // Multiplying by the golden ratio spreads evenly spaced slots evenly over the high bits.
        let mut bits = slot.wrapping_mul(0x9e37_79b9);
        let above = match self.top(bag, After) {
            None => {
                self.tops.set(bag, Some(slot));
                Above::Bag(bag)
            }
            Some(mut member) => loop {
                let (mut link, side) = (*self.links.at(member, After), (bits >> 31) as usize);
                if link.below[side] == NONE {
                    link.below[side] = slot;
                    self.links.set(member, Some(link));
                    break Above::Member(member);
                }
                (member, bits) = (link.below[side], bits << 1);
            },
        };
        self.links.set(slot, Some(Link { above, below: [NONE; 2] }));
    }

    /// Removes a slot from its bag. A leaf from below it takes its place, which is valid because that leaf's hash leads
    /// through there too.
    pub(in crate::table) fn remove(&mut self, slot: Slot) {
        let mut leaf = slot;
        while let Some(next) = self.links.at(leaf, After).below().next() {
            leaf = next;
        }
        self.replace_in_parent(leaf, None);
        if leaf != slot {
            let link = *self.links.at(slot, After);
            self.replace_in_parent(slot, Some(leaf));
            self.links.set(leaf, Some(link));
            for child in link.below() {
                self.links.set(child, Some(Link { above: Above::Member(leaf), ..*self.links.at(child, After) }));
            }
        }
        self.links.set(slot, None);
    }

    fn replace_in_parent(&mut self, old: Slot, new: Option<Slot>) {
        match self.links.at(old, After).above {
            Above::Bag(bag) => _ = self.tops.set(bag, new),
            Above::Member(parent) => {
                let mut link = *self.links.at(parent, After);
                link.below[usize::from(link.below[1] == old)] = new.unwrap_or(NONE);
                self.links.set(parent, Some(link));
            }
        }
    }

    pub(in crate::table) fn settle(&mut self, keep: When) {
        self.tops.settle(keep);
        self.links.settle(keep);
    }
}
