//! A queue for each key.

use std::{fmt, hash::Hash};

use super::{AsyncConcurrencyStrategy, Call, PerGroup, Plan, Queue, call::delegate_to_field};
use crate::Value;

/// A [`Queue`] for each key, with the keys side by side. Short for `PerGroup::new(group, Queue::new())`.
pub struct QueuePerGroup<I, K>(PerGroup<I, K, Queue>);

impl<I, K> QueuePerGroup<I, K> {
    /// Inputs for which `group` gives equal keys run one at a time, in order. Give `group` the type of its
    /// parameter: `|edit: &Edit| edit.note`.
    pub fn new(group: impl Fn(&I) -> K + Send + Sync + 'static) -> Self {
        Self(PerGroup::with(group, |_| Queue::new()))
    }
}

impl<I: Value, K: Value + Eq + Hash> AsyncConcurrencyStrategy<I> for QueuePerGroup<I, K> {
    delegate_to_field!();
}

impl<I, K> Clone for QueuePerGroup<I, K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<I, K> fmt::Debug for QueuePerGroup<I, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("QueuePerGroup").field(&self.0).finish()
    }
}
