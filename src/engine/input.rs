//! What an operator can read of its inputs.

use super::{AnyInput, Input, node::flag, raw::Typed};

/// Selects a cell's value from before or after the open transaction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum When {
    Before,
    After,
}

impl<'a, T> Typed<'a, T> {
    /// A cell's committed value. From commit until the listeners have run, that is what the cell fired.
    #[inline]
    pub(super) fn committed(self) -> Option<&'a T> {
        let stored = self.stored()?;
        Some(self.fired().filter(|_| !self.node().core().transaction.is_open()).unwrap_or(stored))
    }

    #[inline]
    pub(super) fn value(self, when: When) -> Option<&'a T> {
        match when {
            When::Before => self.committed(),
            When::After => self.fired().or_else(|| self.stored()),
        }
    }
}

impl<T> Input<T> {
    /// Returns the value that the source has fired so far in this transaction. For a cell, that is its new value.
    #[inline]
    pub(crate) fn fired(&self) -> Option<&T> {
        self.source()?.fired()
    }

    /// Like `fired`, but always returns `None` for a `Soft` edge that has become `Late`. The result then does not
    /// depend on which node happened to run first.
    pub(crate) fn fired_in_time(&self) -> Option<&T> {
        self.fired().filter(|_| self.edge().wiring().is_instantaneous())
    }

    /// Returns a cell's value, or `None` if it has none yet because it depends on an open loop.
    #[inline]
    pub(crate) fn value(&self, when: When) -> Option<&T> {
        self.source()?.value(when)
    }
}

impl AnyInput {
    #[inline]
    pub(crate) fn has_fired(&self) -> bool {
        self.edge().source().is_some_and(|source| source.is(flag::FIRED))
    }

    /// Like [`Input::fired`]. Panics if the source's values are not `T`.
    #[inline]
    pub(crate) fn fired<T: 'static>(&self) -> Option<&T> {
        self.edge().source()?.downcast().expect("an input was read as the wrong type").fired()
    }
}
