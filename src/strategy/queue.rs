//! The strategy that runs one item at a time, in order.

use super::{AsyncConcurrencyStrategy, Completion, Item, Items, Plan, Profile, Publish};

/// Runs one item at a time, in order. The next starts only when the work of the previous one has stopped.
///
/// If an item fails, the next one still runs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[doc(alias = "concat_map")]
pub struct Queue;

impl Queue {
    /// Creates the strategy, which has no settings.
    pub fn new() -> Self {
        Self
    }
}

/// If nothing is running, starts the oldest item.
pub(super) fn start_next<I>(queue: &Items<I>, plan: &mut Plan) {
    if queue.running() == 0
        && let Some(next) = queue.first_queued()
    {
        plan.start(next.id());
    }
}

impl<I> AsyncConcurrencyStrategy<I> for Queue {
    fn admit(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        if queue.is_empty() {
            plan.start(item.id());
        }
    }

    fn on_completed(&mut self, _: &Item<I>, _: Completion<'_>, queue: &Items<I>, plan: &mut Plan) -> Publish {
        start_next(queue, plan);
        Publish::Yes
    }

    fn on_canceled(&mut self, _: &[Item<I>], queue: &Items<I>, plan: &mut Plan) {
        start_next(queue, plan);
    }

    fn profile(&self) -> Profile {
        Profile { ignores_attempts: true, ..Profile::default() }
    }
}
