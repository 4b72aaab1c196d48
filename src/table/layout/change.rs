//! The unit in which a table tells the tables below it what a transaction has done.

use crate::{
    engine::When::{self, After, Before},
    table::storage::Slot,
};

/// What one transaction does to one row of one table. The rows that stay and have not `moved` keep their relative
/// order.
#[derive(Clone, Copy)]
pub(in crate::table) struct Change {
    pub(in crate::table) slot: Slot,
    /// Whether the table has the row before the transaction, and after it.
    pub(in crate::table) was: bool,
    pub(in crate::table) is: bool,
    /// Whether the row is added, removed or given a value.
    pub(in crate::table) touched: bool,
    /// Whether the row stays and has been positioned again. It may have ended up just where it was.
    pub(in crate::table) moved: bool,
}

impl Change {
    /// A row that stays as it is.
    #[inline]
    pub(in crate::table) fn none(slot: Slot) -> Self {
        Self { slot, was: true, is: true, touched: false, moved: false }
    }

    /// A row that is there in only one version, so that it is added or removed.
    #[inline]
    pub(in crate::table) fn only(slot: Slot, when: When) -> Self {
        Self { slot, was: when == Before, is: when == After, touched: true, moved: false }
    }

    /// The same change, for a table that has only some of the rows. `was` and `is` say when that table has this row.
    #[inline]
    pub(in crate::table) fn in_subset(self, was: bool, is: bool) -> Self {
        Self { slot: self.slot, was, is, touched: was != is || is && self.touched, moved: was && is && self.moved }
    }

    #[inline]
    pub(in crate::table) fn leaves_its_place(self) -> bool {
        self.was && (self.moved || !self.is)
    }

    #[inline]
    pub(in crate::table) fn takes_a_place(self) -> bool {
        self.is && (self.moved || !self.was)
    }
}
