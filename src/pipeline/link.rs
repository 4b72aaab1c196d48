//! The link from the answer of `execute` or `submit` to its item.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use crate::{Deferred, item::ItemId};

/// Identifies one item, even before it is admitted and after it has ended. It keeps neither the input nor the pipeline
/// alive. Two links are equal if they identify the same item.
#[derive(Clone, Default)]
pub(crate) struct ItemLink(pub(super) Arc<Record>);

#[derive(Default)]
pub(super) struct Record {
    /// `None` if the call is canceled before its input is admitted.
    pub(super) id: OnceLock<Option<ItemId>>,
    pub(super) replaced_by: OnceLock<ItemLink>,
    has_begun: AtomicBool,
    has_succeeded: AtomicBool,
}

impl ItemLink {
    /// The item that `answer` is about, if it comes from a pipeline. Callbacks added to the answer keep the link.
    pub(crate) fn of<T, E>(answer: &Deferred<T, E>) -> Option<Self> {
        answer.subject()?.downcast().ok().map(Self)
    }

    /// Whether the item's operation has been called. It becomes true just before the first call.
    pub(crate) fn has_begun(&self) -> bool {
        self.0.has_begun.load(SeqCst)
    }

    /// Whether the item has succeeded. It becomes true at the start of the transaction that publishes the result.
    pub(crate) fn has_succeeded(&self) -> bool {
        self.0.has_succeeded.load(SeqCst)
    }

    /// The later item for which the strategy canceled this one. It is set before this item's answer settles and before
    /// the later item's operation is called. That item may be replaced in turn, and need not have come from a call.
    pub(crate) fn replaced_by(&self) -> Option<&ItemLink> {
        self.0.replaced_by.get()
    }

    pub(super) fn note_begun(&self) {
        self.0.has_begun.store(true, SeqCst);
    }

    pub(super) fn note_end(&self, has_succeeded: bool) {
        self.0.has_succeeded.store(has_succeeded, SeqCst);
    }
}

impl PartialEq for ItemLink {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// An hour of typing makes a long list of replacements, which must not be dropped by recursion.
impl Drop for Record {
    fn drop(&mut self) {
        let mut next = self.replaced_by.take();
        while let Some(mut record) = next.and_then(|link| Arc::into_inner(link.0)) {
            next = record.replaced_by.take();
        }
    }
}
