//! The strategy that runs every item at once.

use super::{AsyncConcurrencyStrategy, Completion, Item, Items, Plan, Profile, Publish};

/// Starts every item at once. Results come in order of completion.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[doc(alias = "flat_map")]
pub struct Parallel;

impl Parallel {
    /// Creates the strategy, which has no settings.
    pub fn new() -> Self {
        Self
    }
}

impl<I> AsyncConcurrencyStrategy<I> for Parallel {
    fn admit(&mut self, item: &Item<I>, _: &Items<I>, plan: &mut Plan) {
        plan.start_now(item.id());
    }

    fn on_completed(&mut self, _: &Item<I>, _: Completion<'_>, _: &Items<I>, _: &mut Plan) -> Publish {
        Publish::Yes
    }

    fn on_canceled(&mut self, _: &[Item<I>], _: &Items<I>, _: &mut Plan) {}

    fn profile(&self) -> Profile {
        Profile { only_reads: true, makes_batches: false, ignores_attempts: true }
    }
}
