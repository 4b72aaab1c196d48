//! A bound on how many run at once, under which groups take turns.

use std::{collections::BTreeSet, fmt, slice, sync::Arc};

use super::{
    AsyncConcurrencyStrategy, Completion, Event, Item, ItemId, Items, Plan, Publish, line::Line, priorities::Priorities,
};

type Priority<I> = Arc<dyn Fn(&I) -> i32 + Send + Sync>;

/// As [`Limit`](super::Limit), but places are given in the order in which starts were planned, so groups take turns.
///
/// An item that waits for a retry gives up its place, and queues again when the retry is due. So a few documents that
/// keep failing do not hold up the rest. A clone has a clone of the inner strategy, and no items.
///
/// ```
/// use seltzer::strategy::{FairLimit, Harness, QueuePerGroup};
///
/// let mut saves = Harness::new(FairLimit::new(1, QueuePerGroup::new(|(user, _): &(&str, u32)| *user)));
/// let [busy, _backlog, other] = [("ann", 1), ("ann", 2), ("bo", 1)].map(|save| saves.admit(save));
/// saves.complete(busy);
/// assert_eq!(saves.take_begun(), [busy, other]);
/// ```
pub struct FairLimit<I, S> {
    inner: S,
    places: usize,
    priority: Option<Priority<I>>,
    /// The items that have a place.
    placed: BTreeSet<ItemId>,
    line: Line,
    priorities: Priorities,
}

impl<I, S> FairLimit<I, S> {
    /// Lets `running` of the operations that `inner` starts run at once.
    ///
    /// # Panics
    ///
    /// If `running` is zero.
    #[track_caller]
    pub fn new(running: usize, inner: S) -> Self {
        assert!(running > 0, "a `FairLimit` of zero would never run anything: give it at least 1, or use `paused`");
        let (placed, line, priorities) = Default::default();
        Self { inner, places: running, priority: None, placed, line, priorities }
    }

    /// Higher goes first, and lower waits for as long as anything higher does. It is asked once, at admission.
    ///
    /// A batch has the highest of its items, and an input that replaces a waiting one has at least that one's.
    #[must_use]
    pub fn priority(self, of: impl Fn(&I) -> i32 + Send + Sync + 'static) -> Self {
        Self { priority: Some(Arc::new(of)), ..self }
    }

    /// Tells the inner strategy of a call in which the items in `ended` end or stop, and fills the free places.
    fn govern<R>(&mut self, ended: &[Item<I>], plan: &mut Plan, call: impl FnOnce(&mut S, &mut Plan) -> R) -> R {
        let (answer, steps) = plan.intercept(|plan| call(&mut self.inner, plan));
        for step in steps {
            self.priorities.follow(&step, &mut self.line);
            self.line.take(step, plan);
        }
        self.line.forget(ended);
        for item in ended {
            self.priorities.remove(item.id(), &mut self.line);
            if !item.is_stopping() {
                self.placed.remove(&item.id());
            }
        }
        self.line.fill(&mut self.placed, self.places, plan);
        answer
    }
}

impl<I: 'static, S: AsyncConcurrencyStrategy<I>> AsyncConcurrencyStrategy<I> for FairLimit<I, S> {
    fn admit(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        self.line.add(item.id());
        if let Some(priority) = &self.priority {
            self.priorities.add(item.id(), priority(item.input()), &mut self.line);
        }
        self.govern(&[], plan, |inner, plan| inner.admit(item, queue, plan));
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
        self.govern(&[], plan, |inner, plan| inner.on_wake(queue, plan));
    }

    fn on_retry(&mut self, id: ItemId, queue: &Items<I>, plan: &mut Plan) {
        self.placed.remove(&id);
        self.line.expect_retry(id);
        self.govern(&[], plan, |inner, plan| inner.on_retry(id, queue, plan));
    }

    fn on_event(&mut self, event: Event, queue: &Items<I>, plan: &mut Plan) {
        if let Event::AttemptFailed(id) = event {
            self.placed.remove(&id);
        }
        self.govern(&[], plan, |inner, plan| inner.on_event(event, queue, plan));
    }
}

impl<I, S: Clone> Clone for FairLimit<I, S> {
    fn clone(&self) -> Self {
        Self { priority: self.priority.clone(), ..Self::new(self.places, self.inner.clone()) }
    }
}

impl<I, S: fmt::Debug> fmt::Debug for FairLimit<I, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FairLimit").field("places", &self.places).field("inner", &self.inner).finish_non_exhaustive()
    }
}
