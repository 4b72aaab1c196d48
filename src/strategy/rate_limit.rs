//! A bound on how many attempts begin in a period.

use std::{
    collections::{BTreeSet, VecDeque},
    slice,
    time::Duration,
};

use super::{
    AsyncConcurrencyStrategy, Completion, Event, Item, ItemId, Items, Plan, Publish,
    line::Line,
    wake::{Wake, after},
};
use crate::Instant;

/// At most so many attempts begin in any `period`, retries included. The rest wait, in the order of their starts.
///
/// A start that it lets through holds its share until `period` after the attempt begins, so a pause or a limit around
/// it cannot bunch attempts. Their operations are called a little later, and a busy executor can bunch those calls.
/// A batch counts once, and a drain does not end the wait.
///
/// ```
/// use std::time::Duration;
/// use seltzer::strategy::{Harness, Parallel, RateLimit};
///
/// let mut calls = Harness::new(RateLimit::new(2, Duration::from_secs(1), Parallel::new()));
/// let [a, b, c] = ["a", "b", "c"].map(|call| calls.admit(call));
/// assert_eq!(calls.take_begun(), [a, b]);
/// calls.advance(Duration::from_secs(1));
/// assert_eq!(calls.take_begun(), [c]);
/// ```
#[derive(Clone, Debug)]
pub struct RateLimit<S> {
    inner: S,
    attempts: usize,
    period: Duration,
    line: Line,
    /// The items that have been let through, and whose attempt has not been heard to begin.
    let_through: BTreeSet<ItemId>,
    /// When each attempt that has begun gives back its share, soonest first.
    expiries: VecDeque<Instant>,
    /// False inside a wrapper that passes on no events. An attempt then counts from the end of its item.
    hears_events: bool,
    wake: Wake,
}

impl<S> RateLimit<S> {
    /// Lets `attempts` of those that `inner` starts begin in any `period`.
    ///
    /// # Panics
    ///
    /// If `attempts` is zero.
    #[track_caller]
    pub fn new(attempts: usize, period: Duration, inner: S) -> Self {
        assert!(attempts > 0, "a `RateLimit` of zero would never run anything: give it at least 1, or use `paused`");
        let (line, let_through, expiries, wake) = Default::default();
        Self { inner, attempts, period, line, let_through, expiries, hears_events: false, wake }
    }

    /// Tells the inner strategy of a call in which the items in `ended` end or stop, and lets through what it may.
    fn govern<I, R>(&mut self, ended: &[Item<I>], plan: &mut Plan, call: impl FnOnce(&mut S, &mut Plan) -> R) -> R {
        for item in ended.iter().filter(|item| !item.is_stopping()) {
            if self.let_through.remove(&item.id()) && item.has_begun() && !self.hears_events {
                self.expiries.push_back(after(plan.now(), self.period));
            }
        }
        let (answer, steps) = plan.intercept(|plan| call(&mut self.inner, plan));
        steps.for_each(|step| self.line.take(step, plan));
        self.line.forget(ended);
        self.use_free_shares(plan);
        answer
    }

    fn use_free_shares(&mut self, plan: &mut Plan) {
        let now = plan.now();
        while self.expiries.pop_front_if(|expiry| *expiry <= now).is_some() {}
        if self.expiries.is_empty() {
            self.expiries.shrink_to(16);
        }
        self.line.fill(&mut self.let_through, self.attempts.saturating_sub(self.expiries.len()), plan);
        // Also with nothing waiting: a `PerGroup` keeps an idle group, and so its count, only while a wake is to come.
        if let Some(&time) = if self.line.is_empty() { self.expiries.back() } else { self.expiries.front() } {
            self.wake.by(time, plan);
        }
    }
}

impl<I, S: AsyncConcurrencyStrategy<I>> AsyncConcurrencyStrategy<I> for RateLimit<S> {
    fn admit(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        self.line.add(item.id());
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
        self.govern::<I, _>(&[], plan, |inner, plan| inner.on_retry(id, queue, plan));
    }

    fn on_event(&mut self, event: Event, queue: &Items<I>, plan: &mut Plan) {
        if let Event::AttemptBegun(id) = event {
            self.hears_events = true;
            self.let_through.remove(&id);
            self.expiries.push_back(after(plan.now(), self.period));
        }
        self.govern::<I, _>(&[], plan, |inner, plan| inner.on_event(event, queue, plan));
    }
}
