//! A queue for each key.

use std::{fmt, hash::Hash};

use super::{AsyncConcurrencyStrategy, Completion, Item, Items, PerGroup, Plan, Publish, Queue};
use crate::Value;

/// A [`Queue`] for each key, with the keys side by side. Short for `PerGroup::new(group, Queue::new())`.
pub struct QueuePerGroup<I, K>(PerGroup<I, K, Queue>);

impl<I, K> QueuePerGroup<I, K> {
    /// Inputs for which `group` gives equal keys run one at a time, in order.
    pub fn new(group: impl Fn(&I) -> K + Send + Sync + 'static) -> Self {
        Self(PerGroup::with(group, |_| Queue::new()))
    }
}

impl<I: Value, K: Value + Eq + Hash> AsyncConcurrencyStrategy<I> for QueuePerGroup<I, K> {
    fn admit(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        self.0.admit(item, queue, plan);
    }

    fn on_completed(
        &mut self,
        item: &Item<I>,
        completion: Completion<'_>,
        queue: &Items<I>,
        plan: &mut Plan,
    ) -> Publish {
        self.0.on_completed(item, completion, queue, plan)
    }

    fn on_canceled(&mut self, items: &[Item<I>], queue: &Items<I>, plan: &mut Plan) {
        self.0.on_canceled(items, queue, plan);
    }

    fn on_stopped(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        self.0.on_stopped(item, queue, plan);
    }

    // A `Queue` asks for no wakes, and leaves retries and events to the defaults.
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
