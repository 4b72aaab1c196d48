//! Tracks the rows of each group. This serves `group_by`, and finds the rows of a `join` that refer to one key.

use std::{
    cell::{Ref, RefCell},
    hash::Hash,
    iter,
};

use super::{Column, Keys, Slot, SlotMap};
use crate::engine::When;

/// Each group has a slot of its own, by which it is identified.
pub(in crate::table) struct Grouping<G> {
    keys: RefCell<Keys<G>>,
    group_of: RefCell<Column<Slot>>,
    /// Only groups that have rows have a size.
    sizes: RefCell<Column<usize>>,
    /// This is `None` until [`list_members`](Self::list_members) is called.
    members: RefCell<Option<Lists>>,
}

impl<G> Default for Grouping<G> {
    fn default() -> Self {
        Self {
            keys: RefCell::default(),
            group_of: RefCell::default(),
            sizes: RefCell::default(),
            members: RefCell::default(),
        }
    }
}

impl<G: Hash + Eq> Grouping<G> {
    pub(in crate::table) fn keys(&self) -> Ref<'_, Keys<G>> {
        self.keys.borrow()
    }

    pub(in crate::table) fn sizes(&self) -> Ref<'_, Column<usize>> {
        self.sizes.borrow()
    }

    #[inline]
    pub(in crate::table) fn group_of(&self, row: Slot, when: When) -> Option<Slot> {
        self.group_of.borrow().get(row, when).copied()
    }

    /// Puts a new row in a group in both versions, before any has been [assigned](Self::assign).
    #[inline]
    pub(in crate::table) fn load(&self, row: Slot, group: G) {
        let group = Keys::find_or_add(&self.keys, group);
        self.group_of.borrow_mut().load(row, group);
        let sizes = &mut *self.sizes.borrow_mut();
        sizes.load(group, sizes.get(group, When::After).map_or(1, |size| size + 1));
    }

    /// Puts a row in a group, or in none, from this transaction on.
    pub(in crate::table) fn assign(&self, row: Slot, group: Option<G>) {
        let (from, to) = (self.group_of(row, When::After), group.map(|group| Keys::find_or_add(&self.keys, group)));
        if from != to {
            self.group_of.borrow_mut().set(row, to);
            let sizes = &mut *self.sizes.borrow_mut();
            for (group, change) in [(from, -1), (to, 1)] {
                let Some(group) = group else { continue };
                let size = sizes.get(group, When::After).unwrap_or(&0).strict_add_signed(change);
                sizes.set(group, Some(size).filter(|size| *size > 0));
            }
        }
    }

    /// Starts to keep a list of each group's rows. The first call is O(n), and calls `all_rows` for the committed rows.
    pub(in crate::table) fn list_members(&self, all_rows: impl FnOnce() -> Vec<Slot>) {
        self.members.borrow_mut().get_or_insert_with(|| {
            let mut lists = Lists::default();
            for row in all_rows() {
                if let Some(group) = self.group_of(row, When::Before) {
                    lists.link(row, group);
                }
            }
            lists
        });
    }

    /// Visits the rows that a group had before this transaction.
    pub(in crate::table) fn each_member(&self, group: Slot, visit: impl FnMut(Slot)) {
        let members = self.members.borrow();
        let lists = members.as_ref().expect("the grouping does not list its members");
        iter::successors(lists.first.get(group).copied(), |row| lists.links.get(*row)?.next).for_each(visit);
    }

    pub(in crate::table) fn settle(&self, keep: When) {
        let (group_of, sizes) = (&mut *self.group_of.borrow_mut(), &mut *self.sizes.borrow_mut());
        if let (When::After, Some(lists)) = (keep, &mut *self.members.borrow_mut()) {
            for (row, from, to) in group_of.written() {
                if let Some(&group) = from {
                    lists.unlink(row, group);
                }
                if let Some(&group) = to {
                    lists.link(row, group);
                }
            }
        }
        for (group, ..) in sizes.written().filter(|(group, ..)| sizes.get(*group, keep).is_none()) {
            self.keys.borrow_mut().release(group);
        }
        group_of.settle(keep);
        sizes.settle(keep);
    }

    pub(in crate::table) fn empty_trash(&self) {
        Keys::empty_trash(&self.keys);
    }
}

/// The committed rows of each group, as doubly linked lists.
#[derive(Default)]
struct Lists {
    first: SlotMap<Slot>,
    links: SlotMap<Link>,
}

struct Link {
    previous: Option<Slot>,
    next: Option<Slot>,
}

impl Lists {
    fn link(&mut self, row: Slot, group: Slot) {
        let next = self.first.insert(group, row);
        self.links.insert(row, Link { previous: None, next });
        if let Some(link) = next.and_then(|next| self.links.get_mut(next)) {
            link.previous = Some(row);
        }
    }

    fn unlink(&mut self, row: Slot, group: Slot) {
        let Link { previous, next } = self.links.remove(row).expect("a row is missing from its group's list");
        match previous.and_then(|previous| self.links.get_mut(previous)) {
            Some(link) => link.next = next,
            None => _ = self.first.set(group, next),
        }
        if let Some(link) = next.and_then(|next| self.links.get_mut(next)) {
            link.previous = previous;
        }
    }
}
