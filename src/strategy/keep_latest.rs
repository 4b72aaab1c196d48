//! The strategy that runs one item at a time, and keeps only the newest waiting.

use super::{
    AsyncConcurrencyStrategy, Completion, Event, Item, ItemId, Items, Plan, Profile, Publish, queue::start_next,
};

/// Lets the running item finish, while each new input replaces the one that is waiting. Use it to save a whole state.
///
/// The new input takes over the place of the one that it replaces, so a document that is edited without pause still
/// gets its turn in a [`Limit`](super::Limit).
#[derive(Clone, Debug, Default)]
#[doc(alias = "conflate")]
pub struct KeepLatest {
    supersedes_retries: bool,
    /// A retry that this strategy has started, and that a pause or a wrapper still holds back.
    held_retry: Option<ItemId>,
}

impl KeepLatest {
    /// Creates the strategy. By default a failed item uses all its retries before the next input runs.
    pub fn new() -> Self {
        Self::default()
    }

    /// When a retry is due and a newer input is waiting, runs the newer input instead.
    ///
    /// The old item is canceled and its error is not published. The new item counts its attempts from 1. A new input
    /// also replaces a retry that is due but held back by a pause or a limit.
    #[must_use]
    pub fn supersede_retries(self) -> Self {
        Self { supersedes_retries: true, ..self }
    }
}

impl<I> AsyncConcurrencyStrategy<I> for KeepLatest {
    fn admit(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        let mut is_busy = false;
        for older in queue.iter() {
            if older.has_begun() && self.held_retry != Some(older.id()) {
                is_busy = true;
            } else {
                plan.pass_place(older.id(), item.id());
                plan.cancel(older.id());
            }
        }
        if !is_busy {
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

    fn on_retry(&mut self, id: ItemId, queue: &Items<I>, plan: &mut Plan) {
        if let Some(newer) = queue.first_queued().filter(|_| self.supersedes_retries) {
            // The newer input keeps its own place in line: a document that always fails must not keep its turn for ever.
            return plan.replace(id, newer.id());
        }
        self.held_retry = self.supersedes_retries.then_some(id);
        plan.start_now(id);
    }

    fn on_event(&mut self, event: Event, _: &Items<I>, _: &mut Plan) {
        match event {
            Event::AttemptBegun(id) if self.held_retry == Some(id) => self.held_retry = None,
            Event::AttemptRecalled(id) if self.supersedes_retries => self.held_retry = Some(id),
            _ => {}
        }
    }

    fn profile(&self) -> Profile {
        Profile { ignores_attempts: !self.supersedes_retries, ..Profile::default() }
    }
}
