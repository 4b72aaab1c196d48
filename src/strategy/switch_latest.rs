//! The strategy in which a new item replaces the one in flight.

use super::{AsyncConcurrencyStrategy, Completion, Item, Items, Plan, Profile, Publish};

/// A new item cancels the one in flight and starts at once. The canceled item's result never appears. Use it for
/// searches and previews.
///
/// Do not use it for writes. It does not wait for canceled work to stop, so an old write can land after the new one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[doc(alias = "switch_map")]
pub struct SwitchLatest;

impl SwitchLatest {
    /// Creates the strategy, which has no settings.
    pub fn new() -> Self {
        Self
    }
}

impl<I> AsyncConcurrencyStrategy<I> for SwitchLatest {
    fn admit(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        for older in queue.iter() {
            if !older.has_begun() {
                plan.pass_place(older.id(), item.id());
            }
            plan.replace(older.id(), item.id());
        }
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
