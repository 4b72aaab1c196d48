//! Testing a strategy without a pipeline.

use std::{
    any::Any,
    fmt, mem,
    sync::{Arc, Weak},
    time::Duration,
};

use super::{ledger::Ledger, phase::AttemptHandle, retry::BackOff, roster::TypedRoster};
use crate::{
    CancelReason, Error, Instant,
    item::{Item, ItemId, Stage, items::Items},
    platform::usage,
    strategy::{AsyncConcurrencyStrategy, Completion, Follower, Plan, Publish},
};

/// Drives a strategy as a pipeline would, with no graph, executor or clock. You say what happens, and see what follows.
///
/// ```
/// use seltzer::strategy::{Harness, Queue};
///
/// let mut queue = Harness::new(Queue::new());
/// let [a, b] = ["a", "b"].map(|input| queue.admit(input));
/// assert_eq!(queue.take_begun(), [a]);
///
/// // `b` waits until the work of `a` is really gone.
/// queue.cancel([a]);
/// assert_eq!(queue.take_begun(), []);
/// queue.stop(a);
/// assert_eq!(queue.take_begun(), [b]);
/// ```
///
/// # Panics
///
/// A method panics if the strategy does.
pub struct Harness<I> {
    ledger: Ledger<TypedRoster<I>>,
    begun: Vec<ItemId>,
    canceled: Vec<ItemId>,
    is_paused: bool,
    /// The limits that follow cells.
    followers: Vec<Weak<Follower>>,
}

/// An attempt whose work goes on until the test says that it has stopped.
struct FakeAttempt;

impl AttemptHandle for FakeAttempt {
    fn cancel_attempt(self: Arc<Self>) -> bool {
        true
    }

    fn recall(self: Arc<Self>) -> bool {
        false
    }
}

impl<I: 'static> Harness<I> {
    /// Creates a harness with no items. Its time moves only in [`advance`](Self::advance).
    pub fn new(strategy: impl AsyncConcurrencyStrategy<I>) -> Self {
        let ledger = Ledger::new(TypedRoster::new(Box::new(strategy)), Plan::at(Instant::now()));
        Self { ledger, begun: Vec::new(), canceled: Vec::new(), is_paused: false, followers: Vec::new() }
    }

    fn ledger(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    /// Admits an input. If a function that was given to a built-in strategy, such as a key, panics for this input, the
    /// item fails at once.
    pub fn admit(&mut self, input: I) -> ItemId {
        let id = self.ledger().next_id();
        self.ledger().admit(&mut Some(Item::new(id, input)));
        self.settle();
        id
    }

    /// Ends the item as if its operation had returned `Ok`. Each item of a batch needs a call of its own.
    ///
    /// # Panics
    ///
    /// If the item has ended.
    #[track_caller]
    pub fn complete(&mut self, id: ItemId) -> Publish {
        self.end(id, Completion::Returned)
    }

    /// Fails the item. After `TimedOut`, work that had started goes on until you call [`stop`](Self::stop).
    ///
    /// # Panics
    ///
    /// If the item has ended.
    #[track_caller]
    pub fn fail(&mut self, id: ItemId, error: Error<&(dyn Any + Send + Sync)>) -> Publish {
        self.end(id, Completion::Failed(error))
    }

    /// Fails the current attempt of this item or of its batch, and schedules a retry after `wait`.
    ///
    /// For an item with no attempt under way this does nothing.
    pub fn retry(&mut self, id: ItemId, wait: Duration) {
        usage::RETRIES.mark();
        if let Some(leader) = self.ledger().leader_of(id) {
            self.ledger().retry(leader, BackOff { wait, at_least: Duration::ZERO }, false);
            self.settle();
        }
    }

    /// Tells the strategy that the pipeline has stopped admitting, as a drain does.
    pub fn close(&mut self) {
        self.ledger().close();
        self.settle();
    }

    /// Ends the waits for more inputs and for retries, as [`Pipeline::flush`](crate::Pipeline::flush) does.
    pub fn flush(&mut self) {
        self.ledger().flush();
        self.settle();
    }

    /// Begins or ends a [pause](crate::pipeline::Builder::paused).
    pub fn set_paused(&mut self, is_paused: bool) {
        usage::PAUSES.mark();
        self.is_paused = is_paused;
        self.settle();
    }

    /// Cancels these items together. Work that had started goes on until you call [`stop`](Self::stop).
    pub fn cancel(&mut self, ids: impl IntoIterator<Item = ItemId>) {
        self.ledger().cancel(ids, CancelReason::Requested);
        self.settle();
    }

    /// Reports that the work of a canceled or timed-out item has stopped. For any other item this does nothing.
    pub fn stop(&mut self, id: ItemId) {
        self.ledger().stopped(id);
        self.settle();
    }

    /// Advances the time. On the way it handles each retry that falls due, and each wake that the strategy has asked
    /// for.
    ///
    /// First it notifies each [limit that follows a cell](crate::strategy::Limit::following) whose cell has changed.
    pub fn advance(&mut self, time: Duration) {
        self.followers.retain(|follower| follower.strong_count() > 0);
        for follower in self.followers.clone() {
            if let Some(item) = follower.upgrade().and_then(|follower| follower.item_to_notify(follower.cell.sample()))
            {
                self.ledger().limit_changed(item);
                self.settle();
            }
        }
        let end = self.ledger.plan.now() + time.min(crate::clock::CENTURY);
        let next = |ledger: &Ledger| ledger.next_wake().into_iter().chain(ledger.next_retry()).min();
        while let Some(wake) = next(&self.ledger).filter(|wake| *wake <= end) {
            self.ledger.plan = Plan::at(wake.max(self.ledger.plan.now()));
            self.ledger().wake();
            self.settle();
        }
        self.ledger.plan = Plan::at(end);
    }

    /// The items that are queued or running.
    pub fn items(&self) -> &Items<I> {
        self.ledger.roster.items()
    }

    /// The items of this item's batch that have not ended, including itself, oldest first.
    pub fn batch(&self, id: ItemId) -> Vec<ItemId> {
        let ledger: &Ledger = &self.ledger;
        ledger.leader_of(id).map_or_else(Vec::new, |_| ledger.items_led_by(id).into_vec())
    }

    /// The items whose operations have begun since the last call, in that order. A retry counts again.
    pub fn take_begun(&mut self) -> Vec<ItemId> {
        mem::take(&mut self.begun)
    }

    /// The items that have ended with nothing published since the last call, in that order.
    pub fn take_canceled(&mut self) -> Vec<ItemId> {
        mem::take(&mut self.canceled)
    }

    #[track_caller]
    fn end(&mut self, id: ItemId, completion: Completion<'_>) -> Publish {
        let Some(leader) = self.ledger().leader_of(id) else { panic!("item {id} has already ended") };
        if self.items().get(id).is_some_and(Item::has_begun) {
            self.ledger().end_attempts(leader, matches!(completion, Completion::Failed(Error::TimedOut)));
        }
        let completed = self.ledger().complete(id, completion);
        self.settle();
        if completed.is_some() { Publish::Yes } else { Publish::No }
    }

    /// Does what a pipeline does at the end of a transaction, and repeats that until nothing more changes.
    fn settle(&mut self) {
        let ledger: &mut Ledger = &mut self.ledger;
        loop {
            if let Some(panic) = ledger.take_panic().or_else(|| ledger.take_misuse()) {
                std::panic::resume_unwind(Box::new(panic.message().to_owned()));
            }
            for (id, panic) in mem::take(&mut ledger.rejected) {
                ledger.complete(id, Completion::Failed(Error::Panicked(panic)));
            }
            ledger.release_or_recall(self.is_paused);
            let changes = ledger.journal.changes.iter();
            let canceled = changes.filter(|change| matches!(change.after.stage, Stage::Canceled(_)));
            self.canceled.extend(canceled.map(|change| change.id));
            ledger.journal.clear();
            drop(ledger.roster.take_ended());
            ledger.launch(&mut |ledger, leader, _| {
                self.begun.extend(ledger.items_led_by(leader));
                Arc::new(FakeAttempt)
            });
            self.followers.append(&mut ledger.plan.followers);
            if !ledger.needs_transaction(self.is_paused) {
                return;
            }
        }
    }
}

impl<I: fmt::Debug + 'static> fmt::Debug for Harness<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Harness").field("items", self.items()).finish_non_exhaustive()
    }
}
