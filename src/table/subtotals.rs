//! Maintains summaries from which a row cannot be subtracted, such as a maximum, for `reduce` and `roll_up`.
//!
//! The rows to summarize are the members of [`Bags`], and each has a value of its own. A member's *subtotal* combines
//! that value with the subtotals of the two members below it, so the subtotal at the top of a bag covers the whole bag.
//! When a value changes, only the subtotals on the path to the top are computed again.

use std::cell::RefCell;

use super::storage::{Bags, Column, Journal, Slot, recycle};
use crate::engine::When::{self, After, Before};

pub(super) struct Subtotals<U> {
    /// A member with none below it has no entry, because its subtotal is its own value.
    combined: RefCell<Column<U>>,
}

impl<U> Default for Subtotals<U> {
    fn default() -> Self {
        Self { combined: RefCell::default() }
    }
}

impl<U> Subtotals<U> {
    /// Calls `read` with a member's subtotal. `own` holds the members' own values.
    #[inline]
    pub(super) fn with<R>(&self, member: Slot, own: &Column<U>, read: impl FnOnce(&U) -> R) -> R {
        read(self.combined.borrow().get(member, After).unwrap_or_else(|| own.at(member, After)))
    }

    /// Computes a member's subtotal again. Those of the members below it must be up to date.
    #[inline]
    pub(super) fn update(
        &mut self,
        member: Slot,
        bags: &Bags,
        when: When,
        own: &Column<U>,
        combine: impl Fn(&U, &U) -> U,
    ) {
        let combined = self.combined.get_mut();
        let mut subtotal = None;
        for below in bags.below(member, when).into_iter().flatten() {
            let so_far = subtotal.as_ref().unwrap_or_else(|| own.at(member, After));
            subtotal = Some(combine(so_far, combined.get(below, After).unwrap_or_else(|| own.at(below, After))));
        }
        write(combined, member, when, subtotal);
    }

    /// Drops the subtotal of a row that is no longer summarized.
    pub(super) fn remove(&mut self, member: Slot) {
        write(self.combined.get_mut(), member, After, None);
    }

    pub(super) fn settle(&mut self, keep: When) {
        self.combined.get_mut().settle(keep);
    }

    pub(super) fn empty_trash(&self) {
        Column::empty_trash(&self.combined);
    }
}

/// Writes a first value if `when` is `Before`, and otherwise the value after the transaction. A transaction may write
/// each slot only once, so that no value is dropped here.
#[inline]
pub(super) fn write<U>(column: &mut Column<U>, slot: Slot, when: When, value: Option<U>) {
    match (when, value) {
        (Before, Some(value)) => _ = column.load(slot, value),
        (_, None) if column.get(slot, After).is_none() => {}
        (_, value) => _ = column.set(slot, value),
    }
}

/// The members whose subtotals a transaction has to compute again: those that have changed, and all that lie above
/// them.
#[derive(Default)]
pub(super) struct Outdated {
    /// Each member, and whether its own value is outdated too.
    members: Journal<bool>,
    /// The index in `members` at which each path starts. A path leads up to the top, or to just below a member of an
    /// earlier path.
    paths: Vec<usize>,
}

impl Outdated {
    /// Marks a member and all above it, each once. `next` gives the member above one, and whether that one's own value
    /// depends on it.
    #[inline]
    pub(super) fn mark(&mut self, member: Slot, is_own_outdated: bool, next: impl Fn(Slot) -> Option<(Slot, bool)>) {
        let start = self.members.entries().len();
        let mut current = Some((member, is_own_outdated));
        while let Some((member, is_own_outdated)) = current {
            let known = self.members.entries().len();
            *self.members.get_or_push(member, || false) |= is_own_outdated;
            current = if self.members.entries().len() > known { next(member) } else { None };
        }
        if self.members.entries().len() > start {
            self.paths.push(start);
        }
    }

    /// Visits each member after all the marked ones below it, and says whether its own value is outdated.
    #[inline]
    pub(super) fn for_each_upwards(&self, mut visit: impl FnMut(Slot, bool)) {
        let mut rest = self.members.entries();
        for &start in self.paths.iter().rev() {
            let (earlier, path) = rest.split_at(start);
            path.iter().for_each(|&(member, is_own_outdated)| visit(member, is_own_outdated));
            rest = earlier;
        }
    }

    pub(super) fn clear(&mut self) {
        self.members.clear();
        recycle(&mut self.paths);
    }
}
