//! What an operator can read of its inputs.

use super::{Input, raw::Typed};

/// Which of a cell's two values in an instant.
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
        Some(self.fired().filter(|_| !self.node().core().instant.is_open()).unwrap_or(stored))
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
    /// What the source has fired, or stepped to, so far in this instant.
    #[inline]
    pub(crate) fn fired(&self) -> Option<&T> {
        self.source()?.fired()
    }

    /// Like `fired`, but nothing through a `Soft` edge that has become `Late`, whichever node happened to run first.
    pub(crate) fn fired_in_time(&self) -> Option<&T> {
        self.fired().filter(|_| self.edge().wiring().is_instant())
    }

    /// `None` for a cell that has no value, because it depends on a loop that is not closed.
    #[inline]
    pub(crate) fn value(&self, when: When) -> Option<&T> {
        self.source()?.value(when)
    }
}
