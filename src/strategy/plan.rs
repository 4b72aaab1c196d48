//! What a strategy decides.

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{OnceLock, Weak},
};

use super::{Follower, ItemId, priorities::Priority};
use crate::{Clock, Instant, Panic, engine::Engine, item::view::View, platform::usage};

/// Collects a strategy's decisions. The pipeline carries them out when the call returns, beginning with the
/// cancellations.
///
/// Naming an item that has ended, or starting one twice, does nothing.
pub struct Plan {
    pub(crate) steps: Vec<Step>,
    /// The priority of the item that is being admitted, on its way to the innermost wrapper.
    pub(super) priority: Option<Priority>,
    /// Set if the item that is being admitted must fail with this panic.
    pub(crate) rejection: Option<Panic>,
    /// The limits whose cells the pipeline has yet to listen to.
    pub(crate) followers: Vec<Weak<Follower>>,
    /// Whether a wrapper has seen an item return whose attempt it was never told of.
    pub(crate) has_missed_calls: bool,
    /// `None` in a harness, which sets `now` itself.
    clock: Option<Clock>,
    /// The clock is read at most once in a call, and only if the strategy asks for the time.
    now: OnceLock<Instant>,
}

/// One decision in a [`Plan`]. Each but `Priority` comes from the method of the same name.
#[derive(Clone, Debug)]
pub(crate) enum Step {
    Hold(ItemId),
    Start(ItemId),
    StartNow(ItemId),
    StartAfter(ItemId, Vec<ItemId>),
    Cancel(ItemId),
    WakeAt(Instant),
    Join {
        item: ItemId,
        first: ItemId,
    },
    PassPlace {
        from: ItemId,
        to: ItemId,
    },
    /// It is always followed by a `Cancel` of `old`.
    Replace {
        old: ItemId,
        new: ItemId,
    },
    /// Tells the wrappers further out of the priority that the item's starts have from now on.
    Priority(ItemId, Priority),
}

impl Step {
    /// The item that the strategy has started by this step, even if the start is being held back.
    #[inline]
    pub(super) fn starts(&self) -> Option<ItemId> {
        match self {
            Step::Hold(id) | Step::Start(id) | Step::StartNow(id) | Step::StartAfter(id, _) => Some(*id),
            _ => None,
        }
    }
}

impl<I> View<I> {
    /// Counts the item that `step` starts, holds or joins to another as running.
    pub(super) fn follow(&mut self, step: &Step) {
        let started = match *step {
            Step::Join { item, first } if item != first => Some(item),
            _ => step.starts(),
        };
        if let Some(id) = started {
            self.count_as_started(id);
        }
    }
}

impl Plan {
    pub(crate) fn on(clock: Clock) -> Self {
        Self::new(Some(clock), OnceLock::new())
    }

    pub(crate) fn at(now: Instant) -> Self {
        Self::new(None, now.into())
    }

    fn new(clock: Option<Clock>, now: OnceLock<Instant>) -> Self {
        Self {
            steps: Vec::new(),
            priority: None,
            rejection: None,
            followers: Vec::new(),
            has_missed_calls: false,
            clock,
            now,
        }
    }

    #[inline]
    pub(crate) fn forget_time(&mut self) {
        if self.clock.is_some() {
            self.now.take();
        }
    }

    /// Starts the item. Its operation begins once this strategy's canceled and timed-out work has stopped.
    #[inline]
    pub fn start(&mut self, id: ItemId) {
        self.push(Step::Start(id));
    }

    /// Starts the item without waiting for canceled or timed-out work to stop.
    #[inline]
    pub fn start_now(&mut self, id: ItemId) {
        self.push(Step::StartNow(id));
    }

    /// Starts the item, and waits only for those of `ended` whose work has not stopped.
    pub fn start_after(&mut self, id: ItemId, ended: impl IntoIterator<Item = ItemId>) {
        self.push(Step::StartAfter(id, ended.into_iter().collect()));
    }

    /// Counts the item as running, but leaves it [`Starting`](crate::pipeline::ItemState::Starting) until a later plan
    /// starts it. A start that waits only for a pause to end is taken back.
    pub fn hold(&mut self, id: ItemId) {
        self.push(Step::Hold(id));
    }

    /// Makes `item` share the attempts of `first`, unless either has begun already. Joining an item to itself makes it
    /// the first item of a new batch.
    ///
    /// Start only the first item of a batch. If it ends before the batch begins, the oldest remaining item becomes the
    /// first, and you must start that one. If it is canceled after the batch has begun, it
    /// [is stopping](super::Item::is_stopping) until the batch has ended.
    pub fn join(&mut self, item: ItemId, first: ItemId) {
        usage::BATCHES.mark();
        self.push(Step::Join { item, first });
    }

    /// Tells the wrappers around this strategy that `to` replaces `from`, a waiting item that is being canceled. `to`
    /// then takes the position of `from` in their lines. Call this before you start `to`.
    pub fn pass_place(&mut self, from: ItemId, to: ItemId) {
        self.push(Step::PassPlace { from, to });
    }

    /// Ends the item with nothing published. In `admit`, this refuses the new item.
    #[inline]
    pub fn cancel(&mut self, id: ItemId) {
        self.push(Step::Cancel(id));
    }

    /// Cancels `old` because `new` does its work, so that an [optimistic](crate::Cache::optimistic) edit of `old` stays
    /// until `new` ends. [`pass_place`](Self::pass_place) with a cancellation means this too, and also passes the turn.
    pub fn replace(&mut self, old: ItemId, new: ItemId) {
        self.push(Step::Replace { old, new });
        self.cancel(old);
    }

    /// The time on the graph's clock. It stands still during a call.
    pub fn now(&self) -> Instant {
        *self.now.get_or_init(|| self.clock.as_ref().expect("a plan has neither a clock nor a time").now())
    }

    /// Asks for a call of `on_wake` at `time`, besides any that were asked for earlier.
    pub fn wake_at(&mut self, time: Instant) {
        usage::WAKES.mark();
        self.push(Step::WakeAt(time));
    }

    #[inline]
    pub(super) fn push(&mut self, step: Step) {
        self.steps.push(step);
    }

    /// Lets a wrapper edit the steps that its inner strategy has planned, which are those from the index `mark` on. A
    /// step is removed if `keep` returns `false`.
    #[inline]
    pub(super) fn retain_steps_from(&mut self, mark: usize, mut keep: impl FnMut(&mut Step) -> bool) {
        let mut kept = mark;
        for index in mark..self.steps.len() {
            if keep(&mut self.steps[index]) {
                if kept < index {
                    self.steps.swap(kept, index);
                }
                kept += 1;
            }
        }
        if kept < self.steps.len() {
            self.steps.truncate(kept);
        }
    }

    /// Runs a function of the user's for the item that is being admitted. If that panics, the item fails with the panic.
    ///
    /// After a panic, the calling strategy must return without admitting the item. Its very next call is an
    /// `on_completed` for that item, which it must not pass on.
    pub(super) fn reject_on_panic<R>(&mut self, function: impl FnOnce() -> R) -> Option<R> {
        match catch_unwind(AssertUnwindSafe(function)) {
            Ok(value) => Some(value),
            Err(payload) => {
                usage::REJECTIONS.mark();
                (self.rejection, self.priority) = (Some(Engine::reduce(payload)), None);
                None
            }
        }
    }

    /// Cancels the item that is being admitted, unless it is to fail.
    pub(super) fn refuse(&mut self, id: ItemId) {
        self.priority = None;
        if self.rejection.is_none() {
            self.cancel(id);
        }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Plan").field(&self.steps).finish()
    }
}
