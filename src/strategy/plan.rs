//! What a strategy decides.

use std::{fmt, sync::OnceLock};

use smallvec::SmallVec;

use super::{ItemId, View};
use crate::{Clock, Instant};

/// Takes a strategy's decisions, which the pipeline carries out when the call returns: cancellations first.
///
/// Naming an item that has ended, or starting one twice, does nothing.
pub struct Plan {
    pub(crate) steps: Vec<Step>,
    /// `None` in a harness, which sets `now` itself.
    clock: Option<Clock>,
    /// Read at most once in a call, and only if it is asked for.
    now: OnceLock<Instant>,
}

/// One decision in a [`Plan`], as a strategy that wraps another sees it. Pass on any that you do not know.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// From [`Plan::hold`].
    Hold(ItemId),
    /// From [`Plan::start`].
    Start(ItemId),
    /// From [`Plan::start_now`].
    StartNow(ItemId),
    /// From [`Plan::start_after`].
    StartAfter(ItemId, Vec<ItemId>),
    /// From [`Plan::cancel`].
    Cancel(ItemId),
    /// From [`Plan::wake_at`].
    WakeAt(Instant),
    /// From [`Plan::join`].
    Join {
        /// The item that joins.
        item: ItemId,
        /// The first item of the batch.
        first: ItemId,
    },
    /// From [`Plan::pass_place`].
    PassPlace {
        /// The item that had the place.
        from: ItemId,
        /// The item that takes it.
        to: ItemId,
    },
    /// From [`Plan::replace`], which also plans a [`Cancel`](Self::Cancel) of `old`.
    Replace {
        /// The item that is canceled.
        old: ItemId,
        /// The item that does its work.
        new: ItemId,
    },
}

/// The steps that [`Plan::intercept`] took, in the order in which they were planned.
#[derive(Debug)]
#[must_use = "a step that is not pushed back is never carried out"]
pub struct Steps(smallvec::IntoIter<[Step; 2]>);

impl Iterator for Steps {
    type Item = Step;

    #[inline]
    fn next(&mut self) -> Option<Step> {
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl Step {
    /// The item that this starts, in whichever way.
    #[inline]
    pub fn starts(&self) -> Option<ItemId> {
        match self {
            Step::Start(id) | Step::StartNow(id) | Step::StartAfter(id, _) => Some(*id),
            _ => None,
        }
    }
}

impl<I> View<I> {
    /// Counts the item that `step` starts, holds or joins to another as running.
    pub fn follow(&mut self, step: &Step) {
        let id = match *step {
            Step::Hold(id) => Some(id),
            Step::Join { item, first } if item != first => Some(item),
            _ => step.starts(),
        };
        id.inspect(|id| self.count_as_started(*id));
    }
}

impl Plan {
    pub(crate) fn on(clock: Clock) -> Self {
        Self { steps: Vec::new(), clock: Some(clock), now: OnceLock::new() }
    }

    pub(crate) fn at(now: Instant) -> Self {
        Self { steps: Vec::new(), clock: None, now: now.into() }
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

    /// Starts the item, without that wait.
    #[inline]
    pub fn start_now(&mut self, id: ItemId) {
        self.push(Step::StartNow(id));
    }

    /// Starts the item, and waits only for those of `ended` whose work has not stopped.
    pub fn start_after(&mut self, id: ItemId, ended: impl IntoIterator<Item = ItemId>) {
        self.push(Step::StartAfter(id, ended.into_iter().collect()));
    }

    /// Counts the item as running, but leaves it [`Starting`](crate::pipeline::ItemState::Starting) until a later plan
    /// starts it. A wrapper does this in place of a start that it holds back.
    pub fn hold(&mut self, id: ItemId) {
        self.push(Step::Hold(id));
    }

    /// Has `item` share the attempts of `first`, unless either has been let go already. Joining an item to itself makes
    /// it the first of a new batch.
    ///
    /// Only a batch's first item is started. If that ends before the batch begins, the oldest of the rest becomes the
    /// first, and needs a start of its own. If it is canceled later, it [is stopping](super::Item::is_stopping) until
    /// the batch has ended.
    pub fn join(&mut self, item: ItemId, first: ItemId) {
        self.push(Step::Join { item, first });
    }

    /// Tells the strategies around this one that `to` stands in for `from`, which is waiting and is being canceled. It
    /// then takes that item's place in their lines. Plan it before the start of `to`.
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
        *self.now.get_or_init(|| self.clock.as_ref().expect("a plan has a clock or a time").now())
    }

    /// Asks for a call of `on_wake` at `time`, besides any that were asked for earlier.
    pub fn wake_at(&mut self, time: Instant) {
        self.push(Step::WakeAt(time));
    }

    /// Adds a step, such as one that [`intercept`](Self::intercept) gave.
    #[inline]
    pub fn push(&mut self, step: Step) {
        self.steps.push(step);
    }

    /// Calls a wrapped strategy, and returns the steps that it planned instead of keeping them.
    pub fn intercept<R>(&mut self, call: impl FnOnce(&mut Plan) -> R) -> (R, Steps) {
        let mark = self.steps.len();
        let answer = call(self);
        (answer, self.take_from(mark))
    }

    fn take_from(&mut self, mark: usize) -> Steps {
        Steps(self.steps.drain(mark..).collect::<SmallVec<_>>().into_iter())
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Plan").field(&self.steps).finish()
    }
}
