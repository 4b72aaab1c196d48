//! The calls that a strategy gets, as values, so that they can be passed on in one place.

use std::slice;

use super::{AsyncConcurrencyStrategy, Completion, Event, Item, ItemId, Items, Plan, Publish};

/// One call of a method of [`AsyncConcurrencyStrategy`], as a [`Wrapper`](super::Wrapper) receives it.
#[derive(Debug)]
#[non_exhaustive]
pub enum Call<'a, I> {
    /// A call of [`admit`](AsyncConcurrencyStrategy::admit).
    Admit(&'a Item<I>),
    /// A call of [`on_completed`](AsyncConcurrencyStrategy::on_completed).
    Completed(&'a Item<I>, Completion<'a>),
    /// A call of [`on_canceled`](AsyncConcurrencyStrategy::on_canceled).
    Canceled(&'a [Item<I>]),
    /// A call of [`on_stopped`](AsyncConcurrencyStrategy::on_stopped).
    Stopped(&'a Item<I>),
    /// A call of [`on_wake`](AsyncConcurrencyStrategy::on_wake).
    Wake,
    /// A call of [`on_retry`](AsyncConcurrencyStrategy::on_retry).
    Retry(ItemId),
    /// A call of [`on_event`](AsyncConcurrencyStrategy::on_event).
    Event(Event),
}

impl<'a, I> Call<'a, I> {
    /// The items that have completed, been canceled or stopped. An item that [is stopping](Item::is_stopping) is
    /// listed again by the call that reports its stop.
    pub fn ended(&self) -> &'a [Item<I>] {
        match *self {
            Call::Completed(item, _) | Call::Stopped(item) => slice::from_ref(item),
            Call::Canceled(items) => items,
            Call::Admit(_) | Call::Wake | Call::Retry(_) | Call::Event(_) => &[],
        }
    }

    /// Calls the method of `strategy` that this stands for.
    #[inline(always)]
    pub(crate) fn deliver<S>(&self, strategy: &mut S, queue: &Items<I>, plan: &mut Plan) -> Publish
    where
        S: AsyncConcurrencyStrategy<I> + ?Sized,
    {
        match *self {
            Call::Admit(item) => strategy.admit(item, queue, plan),
            Call::Completed(item, ref how) => return strategy.on_completed(item, how.clone(), queue, plan),
            Call::Canceled(items) => strategy.on_canceled(items, queue, plan),
            Call::Stopped(item) => strategy.on_stopped(item, queue, plan),
            Call::Wake => strategy.on_wake(queue, plan),
            Call::Retry(id) => strategy.on_retry(id, queue, plan),
            Call::Event(event) => strategy.on_event(event, queue, plan),
        }
        Publish::Yes
    }
}

/// Implements every call of `AsyncConcurrencyStrategy<I>` with one function of `self`, a [`Call`], the queue and the
/// plan.
macro_rules! handle_calls_with {
    ($handle:expr) => {
        fn admit(&mut self, item: &$crate::item::Item<I>, queue: &$crate::item::items::Items<I>, plan: &mut Plan) {
            $handle(self, Call::Admit(item), queue, plan);
        }

        fn on_completed(
            &mut self,
            item: &$crate::item::Item<I>,
            completion: $crate::strategy::Completion<'_>,
            queue: &$crate::item::items::Items<I>,
            plan: &mut Plan,
        ) -> $crate::strategy::Publish {
            $handle(self, Call::Completed(item, completion), queue, plan)
        }

        fn on_canceled(
            &mut self,
            items: &[$crate::item::Item<I>],
            queue: &$crate::item::items::Items<I>,
            plan: &mut Plan,
        ) {
            $handle(self, Call::Canceled(items), queue, plan);
        }

        fn on_stopped(&mut self, item: &$crate::item::Item<I>, queue: &$crate::item::items::Items<I>, plan: &mut Plan) {
            $handle(self, Call::Stopped(item), queue, plan);
        }

        fn on_wake(&mut self, queue: &$crate::item::items::Items<I>, plan: &mut Plan) {
            $handle(self, Call::Wake, queue, plan);
        }

        fn on_retry(&mut self, id: $crate::item::ItemId, queue: &$crate::item::items::Items<I>, plan: &mut Plan) {
            $handle(self, Call::Retry(id), queue, plan);
        }

        fn on_event(&mut self, event: $crate::strategy::Event, queue: &$crate::item::items::Items<I>, plan: &mut Plan) {
            $handle(self, Call::Event(event), queue, plan);
        }
    };
}

/// Implements all of `AsyncConcurrencyStrategy<I>` for a tuple struct, whose one field is a `Wrapped` or a
/// `PerGroup`.
macro_rules! delegate_to_field {
    () => {
        $crate::strategy::call::handle_calls_with!(|this: &mut Self, call: Call<'_, I>, queue, plan| {
            this.0.handle(call, queue, plan)
        });

        fn profile(&self) -> $crate::strategy::Profile {
            AsyncConcurrencyStrategy::<I>::profile(&self.0)
        }
    };
}

pub(super) use {delegate_to_field, handle_calls_with};
