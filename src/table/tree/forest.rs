//! The shape of a tree, before and after the open transaction: each row's parent and children, and which are detached.

use std::cell::{Ref, RefCell};

use crate::{
    engine::When::{self, After, Before},
    table::{
        Key,
        storage::{Bags, Column, Grouping, Journal, Slot},
    },
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Parent {
    /// The row is a root.
    None,
    Row(Slot),
    /// The row is an orphan: it names a key that the table does not have.
    Missing,
}

/// The forest stores no depths, so moving a folder from one attached parent to another does not visit its contents.
pub(super) struct Forest<K> {
    parents: RefCell<Column<Parent>>,
    /// The children of each row, in no order.
    children: RefCell<Bags>,
    /// The orphans, by the key that they wait for.
    orphans: Grouping<K>,
    detached: RefCell<Column<()>>,
}

impl<K: Key> Forest<K> {
    pub(super) fn new() -> Self {
        let orphans = Grouping::default();
        orphans.list_members(Vec::new);
        Self { parents: RefCell::default(), children: RefCell::default(), orphans, detached: RefCell::default() }
    }

    /// The parent of each row. A slot is written only if its row is added, is removed or gets another parent.
    pub(super) fn parents(&self) -> Ref<'_, Column<Parent>> {
        self.parents.borrow()
    }

    pub(super) fn children(&self) -> Ref<'_, Bags> {
        self.children.borrow()
    }

    /// The set of detached rows. A slot is written only if its row enters or leaves the set.
    pub(super) fn detached(&self) -> Ref<'_, Column<()>> {
        self.detached.borrow()
    }

    pub(super) fn set_root(&self, row: Slot) {
        self.relink(row, Some(Parent::None), None);
    }

    pub(super) fn set_child(&self, row: Slot, parent: Slot) {
        self.relink(row, Some(Parent::Row(parent)), None);
    }

    pub(super) fn set_orphan(&self, row: Slot, missing: K) {
        self.relink(row, Some(Parent::Missing), Some(missing));
    }

    pub(super) fn remove(&self, row: Slot) {
        self.relink(row, None, None);
    }

    fn relink(&self, row: Slot, new: Option<Parent>, missing: Option<K>) {
        self.orphans.assign(row, missing);
        let (parents, children) = (&mut *self.parents.borrow_mut(), &mut *self.children.borrow_mut());
        let old = parents.get(row, After).copied();
        if old == new {
            return;
        }
        parents.set(row, new);
        if let Some(Parent::Row(_)) = old {
            children.remove(row);
        }
        if let Some(Parent::Row(parent)) = new {
            children.insert(parent, row);
        }
    }

    /// Gives a new row the orphans that have been waiting for its key.
    pub(super) fn adopt_orphans(&self, parent: Slot, key: &K) {
        let Some(group) = self.orphans.keys().find(key) else { return };
        let mut waiting = Vec::new();
        self.orphans.each_member(group, |row| waiting.push(row));
        waiting.retain(|row| self.orphans.group_of(*row, After) == Some(group));
        waiting.into_iter().for_each(|row| self.set_child(row, parent));
    }

    /// Turns the children of a removed row into orphans that wait for its key.
    pub(super) fn orphan_children(&self, parent: Slot, key: &K) {
        let mut children = Vec::new();
        self.children().list(parent, After, &mut children);
        children.into_iter().for_each(|row| self.set_orphan(row, key.clone()));
    }

    /// Works out which rows have become detached or attached, once all rows have their new parents.
    pub(super) fn update_detached(&self) {
        let parents = self.parents();
        let children = self.children();
        let detached = &mut *self.detached.borrow_mut();
        let mut ancestry = Ancestry {
            parents: &parents,
            only_adds_rows: parents.written().all(|(_, before, _)| before.is_none()),
            known: Journal::default(),
            path: Vec::new(),
        };
        let mut pending = Vec::new();
        for (row, _, parent) in parents.written() {
            let is_detached = parent.is_some() && ancestry.is_detached(row, detached);
            // A removed row has no children left. The descendants of any other row are detached exactly if it is.
            pending.push(row);
            while let Some(row) = pending.pop() {
                if detached.get(row, After).is_some() != is_detached {
                    detached.set(row, is_detached.then_some(()));
                    children.list(row, After, &mut pending);
                }
            }
        }
    }

    pub(super) fn settle(&self, keep: When) {
        self.parents.borrow_mut().settle(keep);
        self.children.borrow_mut().settle(keep);
        self.orphans.settle(keep);
        self.detached.borrow_mut().settle(keep);
    }

    pub(super) fn empty_trash(&self) {
        self.orphans.empty_trash();
    }
}

/// Follows the parents of rows to see whether they lead to a root. It visits each ancestor once in a transaction.
struct Ancestry<'a> {
    parents: &'a Column<Parent>,
    /// This is true if no existing row has been removed or has a new parent. Each existing row is then detached exactly
    /// if it was before.
    only_adds_rows: bool,
    /// Whether each row that has been visited is detached.
    known: Journal<bool>,
    path: Vec<Slot>,
}

impl Ancestry<'_> {
    fn is_detached(&mut self, mut row: Slot, detached: &Column<()>) -> bool {
        let is_detached = loop {
            if let Some(known) = self.known.get(row) {
                break *known;
            }
            if self.only_adds_rows && !self.parents.is_written(row) {
                break detached.get(row, Before).is_some();
            }
            // If the walk comes back to this row, it lies on a cycle, and this is the right answer.
            self.known.push(row, true);
            self.path.push(row);
            match *self.parents.at(row, After) {
                Parent::None => break false,
                Parent::Missing => break true,
                Parent::Row(parent) => row = parent,
            }
        };
        for row in self.path.drain(..) {
            *self.known.get_or_push(row, || is_detached) = is_detached;
        }
        is_detached
    }
}
