//! A wrapper that knows only the five calls, and the steps, that strategies have always had.

use std::{collections::BTreeMap, time::Duration};

use seltzer::{
    AsyncConcurrencyStrategy, Instant,
    pipeline::{Item, ItemId, Items, Retry},
    strategy::{Batch, Completion, Debounce, FairLimit, Parallel, Plan, Publish, Queue, RateLimit, Step},
};

use crate::pipeline::names::*;

/// Leaves a gap between starts.
pub struct Spaced<S> {
    inner: S,
    gap: Duration,
    held: BTreeMap<ItemId, Step>,
    closed_until: Option<Instant>,
}

impl<S> Spaced<S> {
    pub fn new(gap: u64, inner: S) -> Self {
        Self { inner, gap: ms(gap), held: BTreeMap::new(), closed_until: None }
    }

    fn govern<R>(&mut self, plan: &mut Plan, call: impl FnOnce(&mut S, &mut Plan) -> R) -> R {
        let (answer, steps) = plan.intercept(|plan| call(&mut self.inner, plan));
        for step in steps {
            match step.starts() {
                Some(id) => (plan.hold(id), self.held.insert(id, step)).0,
                None => plan.push(step),
            }
        }
        if self.closed_until.is_none_or(|time| time <= plan.now())
            && let Some((_, start)) = self.held.pop_first()
        {
            plan.push(start);
            plan.wake_at(*self.closed_until.insert(plan.now() + self.gap));
        }
        answer
    }
}

impl<I, S: AsyncConcurrencyStrategy<I>> AsyncConcurrencyStrategy<I> for Spaced<S> {
    fn admit(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        self.govern(plan, |inner, plan| inner.admit(item, queue, plan));
    }

    fn on_completed(&mut self, item: &Item<I>, how: Completion<'_>, queue: &Items<I>, plan: &mut Plan) -> Publish {
        self.held.remove(&item.id());
        self.govern(plan, |inner, plan| inner.on_completed(item, how, queue, plan))
    }

    fn on_canceled(&mut self, items: &[Item<I>], queue: &Items<I>, plan: &mut Plan) {
        items.iter().for_each(|item| _ = self.held.remove(&item.id()));
        self.govern(plan, |inner, plan| inner.on_canceled(items, queue, plan));
    }

    fn on_stopped(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        self.govern(plan, |inner, plan| inner.on_stopped(item, queue, plan));
    }

    fn on_wake(&mut self, queue: &Items<I>, plan: &mut Plan) {
        self.govern(plan, |inner, plan| inner.on_wake(queue, plan));
    }
}

#[test]
fn a_batch_gathers_while_it_holds_the_start_and_goes_on_without_its_first() {
    let rig = Rig::new(Spaced::new(50, Batch::new(10)));
    rig.send(["a"]).advance(20).send(["b", "c", "d"]).cancel("b").advance(100);
    assert_eq!(rig.calls(), "a at 0, c+d at 50");
}

#[test]
fn a_retry_inside_it_starts_at_once_and_counts_for_the_limits_around_it() {
    let retry = |options: Options, _: &Checked| options.retry(Retry::exponential(1, ms(5)));
    let rig = Rig::with(RateLimit::new(1, ms(100), Spaced::new(1, Queue::new())), retry);
    assert_eq!(rig.send(["a!"]).advance(200).calls(), "a! at 0, a! at 100");
    let rig = Rig::with(Spaced::new(1, FairLimit::new(1, Parallel::new())), retry);
    assert_eq!(rig.send(["a!", "b"]).advance(200).calls(), "a! at 0, a! at 15, b at 25");
}

#[test]
fn a_rate_limit_inside_it_counts_from_the_end_of_each_item() {
    let rig = Rig::new(Spaced::new(1, RateLimit::new(1, ms(100), Parallel::new())));
    assert_eq!(rig.send(["a", "b"]).advance(500).calls(), "a at 0, b at 110");
}

#[test]
fn a_drain_sits_out_the_wait_of_a_debounce_inside_it() {
    let rig = Rig::new(Spaced::new(1, Debounce::new(ms(100), Queue::new())));
    let mut drained = rig.send(["a"]).pipeline.drain();
    assert_eq!((&*rig.advance(110).calls(), rig.answer(&mut drained)), ("a at 100", Some(Ok(()))));
}
