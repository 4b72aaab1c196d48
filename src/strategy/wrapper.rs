//! Strategies that wrap another one, and decide when its starts go through.

use std::fmt;

use super::{
    AsyncConcurrencyStrategy, Call, Completion, Item, ItemId, Items, Plan, Profile, Publish, Starts,
    call::handle_calls_with, plan::Step, priorities::Priorities,
};

/// A policy that decides when the starts of another strategy may go through, such as a limit or a rate.
/// [`Wrapped::new`] puts it around the inner strategy.
///
/// A wrapper never calls the inner strategy itself. The library passes on every call and every decision, and keeps the
/// inner strategy's starts in a line, which is called [`Starts`]. The wrapper says how many of them may go through.
/// Priorities, replaced inputs, retries and pauses therefore work as they do in the built-in wrappers, which implement
/// this trait too.
///
/// Every method has a default that changes nothing. For each call of the strategy they run in the order given here.
///
/// ```
/// use seltzer::strategy::{Harness, Parallel, Plan, Starts, Wrapped, Wrapper};
///
/// /// Runs two at a time, and only one while some item waits for a retry.
/// struct Cautious;
///
/// impl<I> Wrapper<I> for Cautious {
///     fn room(&mut self, starts: &Starts, _: &mut Plan) -> usize {
///         let most: usize = if starts.retrying() > 0 { 1 } else { 2 };
///         most.saturating_sub(starts.running())
///     }
/// }
///
/// let mut calls = Harness::new(Wrapped::new(Cautious, Parallel::new()));
/// let [a, b, _c] = ["a", "b", "c"].map(|input| calls.admit(input));
/// calls.retry(a, std::time::Duration::from_secs(1));
/// assert_eq!(calls.take_begun(), [a, b]);
/// ```
#[expect(unused_variables, reason = "the names are documentation")]
pub trait Wrapper<I>: Send + 'static {
    /// Called for a new item, before the inner strategy receives it. If this returns `false`, the item is canceled, and
    /// neither the inner strategy nor the other methods are told of it.
    fn admit(&mut self, item: &Item<I>, queue: &Items<I>, starts: &mut Starts, plan: &mut Plan) -> bool {
        true
    }

    /// Called when the inner strategy has replaced the waiting item `earlier` with `item`, or has added `item` to its
    /// batch.
    fn on_merge(&mut self, item: ItemId, earlier: ItemId, starts: &mut Starts) {}

    /// Receives every call, just after the inner strategy has.
    fn on_call(&mut self, call: &Call<'_, I>, queue: &Items<I>, starts: &mut Starts, plan: &mut Plan) {}

    /// Whether to publish a completion that the inner strategy wants published.
    fn publish(&mut self, item: &Item<I>, completion: &Completion<'_>) -> Publish {
        Publish::Yes
    }

    /// How many more attempts may begin now. That many starts go through, from the front of the line.
    ///
    /// Count an attempt when it has begun, by [`Starts::running`] or [`Event::AttemptBegun`](super::Event::AttemptBegun).
    /// After [`Event::AttemptRecalled`](super::Event::AttemptRecalled) it counts no more.
    ///
    /// A start that has gone through may still be held back by a pause or an outer wrapper. Until its attempt begins,
    /// it counts against the number that you return. It is taken back if that number falls, or if a start with a higher
    /// priority comes.
    ///
    /// # Holding back a whole host after a 429
    ///
    /// [`Retry::at_least`](crate::pipeline::Retry::at_least) delays only the item that failed. To hold back the others too,
    /// give each host a wrapper that lets nothing start until the time that the server named.
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, Instant, pipeline::Retry};
    /// use seltzer::strategy::{Parallel, PerGroup, Plan, Starts, Wrapped, Wrapper};
    /// use std::{collections::HashMap, sync::{Arc, Mutex}, time::Duration};
    ///
    /// type Host = &'static str;
    /// type BusyUntil = Arc<Mutex<HashMap<Host, Instant>>>;
    ///
    /// struct Polite {
    ///     host: Host,
    ///     busy: BusyUntil,
    /// }
    ///
    /// impl<I> Wrapper<I> for Polite {
    ///     fn room(&mut self, _: &Starts, plan: &mut Plan) -> usize {
    ///         match self.busy.lock().unwrap().get(self.host) {
    ///             Some(&until) if until > plan.now() => {
    ///                 plan.wake_at(until);
    ///                 0
    ///             }
    ///             _ => usize::MAX,
    ///         }
    ///     }
    /// }
    ///
    /// let main = EventLoop::with_virtual_time();
    /// let (clock, start) = (main.clock(), main.clock().now());
    /// let busy = BusyUntil::default();
    /// let shared = busy.clone();
    /// let each = move |host: &Host| Wrapped::new(Polite { host, busy: shared.clone() }, Parallel::new());
    /// let requests = Graph::on(&main)
    ///     .pipeline(PerGroup::with(|host: &Host| *host, each))
    ///     .retry(Retry::exponential(5, Duration::from_secs(1)))
    ///     .run(move |host, _| {
    ///         let (busy, now) = (busy.clone(), clock.now());
    ///         async move {
    ///             // This host answers 429 at first, with a Retry-After of 30 seconds.
    ///             if host == "a.example" && now == start {
    ///                 busy.lock().unwrap().insert(host, now + Duration::from_secs(30));
    ///                 return Err(429);
    ///             }
    ///             Ok((now - start).as_secs())
    ///         }
    ///     });
    ///
    /// let refused = requests.execute("a.example");
    /// main.run_until_stalled();
    /// let answers = [refused, requests.execute("a.example"), requests.execute("b.example")];
    /// assert_eq!(answers.map(|answer| main.block_on(answer).unwrap()), [30, 30, 0]);
    /// ```
    fn room(&mut self, starts: &Starts, plan: &mut Plan) -> usize {
        usize::MAX
    }
}

/// The strategy that is made of a [`Wrapper`] and an inner strategy. A clone has clones of both, and no items.
pub struct Wrapped<W, S> {
    pub(super) wrapper: W,
    pub(super) inner: S,
    starts: Starts,
    priorities: Priorities,
}

impl<W, S> Wrapped<W, S> {
    /// Puts `wrapper` around `inner`.
    pub fn new(wrapper: W, inner: S) -> Self {
        Self { wrapper, inner, starts: Starts::new(), priorities: Priorities::default() }
    }

    pub(super) fn handle<I>(&mut self, call: Call<'_, I>, queue: &Items<I>, plan: &mut Plan) -> Publish
    where
        W: Wrapper<I>,
        S: AsyncConcurrencyStrategy<I>,
    {
        let (mark, mut publish) = (plan.steps.len(), Publish::Yes);
        let was_accepted = |item: &Item<I>| self.starts.knows(item.id());
        if let Call::Admit(item) = call {
            self.starts.add(item.id());
            if self.wrapper.admit(item, queue, &mut self.starts, plan) {
                self.pass_on(&call, queue, plan);
            } else {
                self.starts.remove(item.id());
                plan.refuse(item.id());
            }
        } else if call.ended().iter().all(was_accepted) {
            publish = self.pass_on(&call, queue, plan);
        } else {
            // Some of the items were refused. Only a cancellation has several items, so only then can others remain.
            let accepted: Vec<_> = call.ended().iter().filter(|item| was_accepted(item)).cloned().collect();
            if !accepted.is_empty() {
                self.pass_on(&Call::Canceled(&accepted), queue, plan);
            }
        }
        let room = self.wrapper.room(&self.starts, plan);
        self.starts.let_through(room, mark, plan);
        publish
    }

    /// Calls the inner strategy, puts its starts in line, and tells the wrapper.
    fn pass_on<I>(&mut self, call: &Call<'_, I>, queue: &Items<I>, plan: &mut Plan) -> Publish
    where
        W: Wrapper<I>,
        S: AsyncConcurrencyStrategy<I>,
    {
        let Self { wrapper, inner, starts, priorities } = self;
        if let Call::Completed(item, Completion::Returned) = call {
            plan.has_missed_calls |= item.has_begun() && starts.awaits_first_attempt(item.id());
        }
        starts.before_call(call);
        let mark = plan.steps.len();
        let publish = priorities.ask(inner, call, queue, plan);
        // A start also waits for what its own plan cancels.
        for step in &plan.steps[mark..] {
            if let Step::Cancel(id) = *step
                && queue.get(id).is_some_and(Item::has_begun)
            {
                starts.mark_stopping(id);
            }
        }
        plan.retain_steps_from(mark, |step| {
            if let Step::Join { item, first: earlier } | Step::PassPlace { from: earlier, to: item } = *step
                && item != earlier
            {
                wrapper.on_merge(item, earlier, starts);
            }
            starts.take_step(step)
        });
        for item in call.ended().iter().filter(|item| !item.is_stopping()) {
            starts.remove(item.id());
        }
        wrapper.on_call(call, queue, starts, plan);
        match call {
            Call::Completed(item, completion) if publish == Publish::Yes => wrapper.publish(item, completion),
            _ => publish,
        }
    }
}

impl<I, W: Wrapper<I>, S: AsyncConcurrencyStrategy<I>> AsyncConcurrencyStrategy<I> for Wrapped<W, S> {
    handle_calls_with!(Self::handle);

    fn profile(&self) -> Profile {
        Profile { ignores_attempts: false, ..self.inner.profile() }
    }
}

impl<W: Clone, S: Clone> Clone for Wrapped<W, S> {
    fn clone(&self) -> Self {
        Self::new(self.wrapper.clone(), self.inner.clone())
    }
}

impl<W: fmt::Debug, S: fmt::Debug> fmt::Debug for Wrapped<W, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Wrapped").field(&self.wrapper).field(&self.inner).finish()
    }
}
