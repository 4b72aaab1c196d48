//! The strategy that runs one item at a time, and cancels new ones meanwhile.

use super::{AsyncConcurrencyStrategy, Completion, Item, Items, Plan, Profile, Publish};

/// Cancels a new item while another is in flight. Use it for a submit button.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[doc(alias = "exhaust_map")]
pub struct IgnoreWhileBusy;

impl IgnoreWhileBusy {
    /// Creates the strategy, which has no settings.
    pub fn new() -> Self {
        Self
    }
}

impl<I> AsyncConcurrencyStrategy<I> for IgnoreWhileBusy {
    fn admit(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        if queue.is_empty() { plan.start(item.id()) } else { plan.cancel(item.id()) }
    }

    fn on_completed(&mut self, _: &Item<I>, _: Completion<'_>, _: &Items<I>, _: &mut Plan) -> Publish {
        Publish::Yes
    }

    fn on_canceled(&mut self, _: &[Item<I>], _: &Items<I>, _: &mut Plan) {}

    fn profile(&self) -> Profile {
        Profile { ignores_attempts: true, ..Profile::default() }
    }
}
