//! Waiting for a pause in the inputs.

use std::{collections::BTreeMap, fmt, mem, slice, sync::Arc, time::Duration};

use super::{
    AsyncConcurrencyStrategy, Completion, Event, Item, ItemId, Items, Plan, Publish, Step,
    wake::{Wake, after},
};
use crate::Instant;

type Test<I> = Arc<dyn Fn(&I) -> bool + Send + Sync>;

/// Holds back what `inner` starts until no input has come for `quiet`. Inside [`PerGroup`](super::PerGroup), that is
/// for each key.
///
/// Unlike [`Stream::debounce`](crate::Stream::debounce) it drops nothing itself, and what waits is in the pipeline: it
/// shows in `stats`, and a drain ends the wait. The wait ends for every item admitted so far, even those that `inner`
/// has yet to start. They are never held again, and nor is an input that replaces or joins one of them.
/// A clone has a clone of the inner strategy, and no items.
///
/// ```
/// use std::time::Duration;
/// use seltzer::strategy::{Debounce, Harness, KeepLatest, PerGroup};
///
/// let each = Debounce::new(Duration::from_millis(500), KeepLatest::new());
/// let mut saves = Harness::new(PerGroup::new(|(note, _): &(u32, &str)| *note, each));
/// let [_replaced, other, newest] = [(1, "a"), (2, "x"), (1, "ab")].map(|edit| saves.admit(edit));
/// assert_eq!(saves.take_begun(), []);
/// saves.advance(Duration::from_millis(500));
/// assert_eq!(saves.take_begun(), [newest, other]);
/// ```
pub struct Debounce<I, S> {
    inner: S,
    urgent: Option<Test<I>>,
    wait: Wait,
}

/// The part of a `Debounce` that does not depend on its types.
#[derive(Debug)]
struct Wait {
    quiet: Duration,
    longest: Duration,
    /// The items that it is for, each with its start if the inner strategy has planned that.
    items: BTreeMap<ItemId, Option<Step>>,
    /// When its first and its last input came. It is `None` while there are no items.
    inputs: Option<(Instant, Instant)>,
    wake: Wake,
}

impl<I, S> Debounce<I, S> {
    /// With no [`longest`](Self::longest), inputs that never pause hold everything back for ever.
    pub fn new(quiet: Duration, inner: S) -> Self {
        let wait = Wait { quiet, longest: Duration::MAX, items: BTreeMap::new(), inputs: None, wake: Wake::default() };
        Self { inner, urgent: None, wait }
    }

    /// Waits no longer than this, from the first input of the wait.
    #[must_use]
    pub fn longest(mut self, time: Duration) -> Self {
        self.wait.longest = time;
        self
    }

    /// Such an input ends the wait, as when the user has pressed Save.
    #[must_use]
    pub fn unless(self, urgent: impl Fn(&I) -> bool + Send + Sync + 'static) -> Self {
        Self { urgent: Some(Arc::new(urgent)), ..self }
    }

    /// Tells the inner strategy of a call in which the items in `ended` end.
    fn govern<R>(&mut self, ended: &[Item<I>], plan: &mut Plan, call: impl FnOnce(&mut S, &mut Plan) -> R) -> R {
        let (answer, steps) = plan.intercept(|plan| call(&mut self.inner, plan));
        steps.for_each(|step| self.wait.take(step, plan));
        ended.iter().for_each(|item| _ = self.wait.items.remove(&item.id()));
        self.wait.end_if_over(plan);
        answer
    }
}

impl Wait {
    fn add(&mut self, id: ItemId, plan: &mut Plan) {
        // The wake may be late.
        self.end_if_over(plan);
        self.inputs = Some((self.inputs.map_or(plan.now(), |(first, _)| first), plan.now()));
        self.items.insert(id, None);
    }

    /// Keeps a step of the inner strategy if it starts an item that waits, and else passes it on.
    fn take(&mut self, step: Step, plan: &mut Plan) {
        if let Some(id) = step.starts()
            && let Some(start) = self.items.get_mut(&id)
        {
            start.get_or_insert(step);
            return plan.hold(id);
        }
        let exempt = match step {
            Step::Join { item: new, first: old } | Step::PassPlace { from: old, to: new } => {
                (!self.items.contains_key(&old)).then_some(new)
            }
            _ => None,
        };
        plan.push(step);
        if let Some(start) = exempt.and_then(|id| self.items.remove(&id)?) {
            plan.push(start);
        }
    }

    fn end_if_over(&mut self, plan: &mut Plan) {
        let Some((first, last)) = self.inputs else { return };
        let deadline = after(last, self.quiet).min(after(first, self.longest));
        if self.items.is_empty() || deadline <= plan.now() { self.end(plan) } else { self.wake.by(deadline, plan) }
    }

    fn end(&mut self, plan: &mut Plan) {
        self.inputs = None;
        mem::take(&mut self.items).into_values().flatten().for_each(|start| plan.push(start));
    }
}

impl<I: 'static, S: AsyncConcurrencyStrategy<I>> AsyncConcurrencyStrategy<I> for Debounce<I, S> {
    fn admit(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        if self.urgent.as_ref().is_some_and(|urgent| urgent(item.input())) {
            self.wait.end(plan);
        } else {
            self.wait.add(item.id(), plan);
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
        self.govern(&[], plan, |inner, plan| inner.on_stopped(item, queue, plan));
    }

    fn on_wake(&mut self, queue: &Items<I>, plan: &mut Plan) {
        self.govern(&[], plan, |inner, plan| inner.on_wake(queue, plan));
    }

    fn on_retry(&mut self, id: ItemId, queue: &Items<I>, plan: &mut Plan) {
        self.govern(&[], plan, |inner, plan| inner.on_retry(id, queue, plan));
    }

    fn on_event(&mut self, event: Event, queue: &Items<I>, plan: &mut Plan) {
        if event == Event::Closed {
            self.wait.end(plan);
        }
        self.govern(&[], plan, |inner, plan| inner.on_event(event, queue, plan));
    }
}

impl<I, S: Clone> Clone for Debounce<I, S> {
    fn clone(&self) -> Self {
        let fresh = Self::new(self.wait.quiet, self.inner.clone()).longest(self.wait.longest);
        Self { urgent: self.urgent.clone(), ..fresh }
    }
}

impl<I, S: fmt::Debug> fmt::Debug for Debounce<I, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Debounce").field("quiet", &self.wait.quiet).field("inner", &self.inner).finish_non_exhaustive()
    }
}
