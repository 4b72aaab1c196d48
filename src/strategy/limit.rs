//! A bound on how many run at once.

use std::{collections::BTreeSet, slice};

use super::{AsyncConcurrencyStrategy, Completion, Event, Item, ItemId, Items, Plan, Publish, line::Line};

/// At most so many of the operations that the inner strategy starts run at once. The rest wait, oldest first.
///
/// An input that replaces a waiting one counts as being as old as that. Canceled or timed-out work keeps its place
/// until it has stopped. So does an item that waits for a retry, unless the inner strategy holds the retry back when it
/// is due: it then queues again. For groups that should take turns, see [`FairLimit`](super::FairLimit).
///
/// ```
/// use seltzer::strategy::{Harness, Limit, Parallel};
///
/// let mut downloads = Harness::new(Limit::new(2, Parallel::new()));
/// let [a, b, c] = ["a", "b", "c"].map(|file| downloads.admit(file));
/// assert_eq!(downloads.take_begun(), [a, b]);
/// downloads.complete(b);
/// assert_eq!(downloads.take_begun(), [c]);
/// ```
#[derive(Clone, Debug)]
pub struct Limit<S> {
    inner: S,
    places: usize,
    /// The items that have a place.
    placed: BTreeSet<ItemId>,
    line: Line,
}

impl<S> Limit<S> {
    /// Lets `running` of the operations that `inner` starts run at once.
    ///
    /// # Panics
    ///
    /// If `running` is zero.
    #[track_caller]
    pub fn new(running: usize, inner: S) -> Self {
        assert!(running > 0, "a `Limit` of zero would never run anything: give it at least 1, or use `paused`");
        Self { inner, places: running, placed: BTreeSet::new(), line: Line::default() }
    }

    /// Tells the inner strategy of a call in which the items in `ended` end or stop, and fills the free places.
    fn govern<I, R>(&mut self, ended: &[Item<I>], plan: &mut Plan, call: impl FnOnce(&mut S, &mut Plan) -> R) -> R {
        for item in ended.iter().filter(|item| !item.is_stopping()) {
            self.placed.remove(&item.id());
        }
        let (answer, steps) = plan.intercept(|plan| call(&mut self.inner, plan));
        steps.for_each(|step| self.line.take(step, plan));
        self.line.forget(ended);
        self.line.fill(&mut self.placed, self.places, plan);
        answer
    }
}

impl<I, S: AsyncConcurrencyStrategy<I>> AsyncConcurrencyStrategy<I> for Limit<S> {
    fn admit(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        self.line.add(item.id());
        self.line.send_to_back(item.id());
        self.govern::<I, _>(&[], plan, |inner, plan| inner.admit(item, queue, plan));
    }

    fn on_completed(&mut self, item: &Item<I>, how: Completion<'_>, queue: &Items<I>, plan: &mut Plan) -> Publish {
        self.govern(slice::from_ref(item), plan, |inner, plan| inner.on_completed(item, how, queue, plan))
    }

    fn on_canceled(&mut self, items: &[Item<I>], queue: &Items<I>, plan: &mut Plan) {
        self.govern(items, plan, |inner, plan| inner.on_canceled(items, queue, plan));
    }

    fn on_stopped(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        self.govern(slice::from_ref(item), plan, |inner, plan| inner.on_stopped(item, queue, plan));
    }

    fn on_wake(&mut self, queue: &Items<I>, plan: &mut Plan) {
        self.govern::<I, _>(&[], plan, |inner, plan| inner.on_wake(queue, plan));
    }

    fn on_retry(&mut self, id: ItemId, queue: &Items<I>, plan: &mut Plan) {
        self.line.expect_retry(id);
        self.line.send_to_back(id);
        let ((), steps) = plan.intercept(|plan| self.inner.on_retry(id, queue, plan));
        steps.for_each(|step| self.line.take(step, plan));
        let keeps_its_place = self.placed.contains(&id) && self.line.let_through(id, plan);
        if !keeps_its_place {
            self.placed.remove(&id);
        }
        self.line.fill(&mut self.placed, self.places, plan);
    }

    fn on_event(&mut self, event: Event, queue: &Items<I>, plan: &mut Plan) {
        self.govern::<I, _>(&[], plan, |inner, plan| inner.on_event(event, queue, plan));
    }
}
