//! Testing a strategy by hand.

use std::{
    any::Any,
    fmt, mem,
    sync::{Arc, Weak},
    time::Duration,
};

use super::{ledger::Ledger, phase::Halt, retry::BackOff, roster::TypedRoster};
use crate::{
    CancelReason, Error, Instant,
    capacity::recycle,
    item::{Item, ItemId, Stage, items::Items},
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
/// Each method does if the strategy does.
pub struct Harness<I> {
    ledger: Ledger<TypedRoster<I>>,
    begun: Vec<ItemId>,
    canceled: Vec<ItemId>,
    is_paused: bool,
    /// The limits that follow cells.
    followers: Vec<Weak<Follower>>,
}

/// An attempt whose work goes on until the test says that it has stopped.
struct Pretend;

impl Halt for Pretend {
    fn halt(self: Arc<Self>) -> bool {
        true
    }

    fn recall(self: Arc<Self>) -> bool {
        false
    }
}

impl<I: 'static> Harness<I> {
    /// With no items, and a time that moves only in [`advance`](Self::advance).
    pub fn new(strategy: impl AsyncConcurrencyStrategy<I>) -> Self {
        let ledger = Ledger::new(TypedRoster::new(Box::new(strategy)), Plan::at(Instant::now()));
        Self { ledger, begun: Vec::new(), canceled: Vec::new(), is_paused: false, followers: Vec::new() }
    }

    fn ledger(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    /// The source fires. An item that a function of a built-in strategy panics at, such as a key, fails at once.
    pub fn admit(&mut self, input: I) -> ItemId {
        let id = self.ledger().next_id();
        self.ledger().admit(&mut Some(Item::new(id, input)));
        self.settle();
        id
    }

    /// The item's operation returns `Ok`. Each item of a batch needs a call of its own.
    ///
    /// # Panics
    ///
    /// If the item has ended.
    #[track_caller]
    pub fn complete(&mut self, id: ItemId) -> Publish {
        self.end(id, Completion::Returned)
    }

    /// The item fails. After `TimedOut`, work that had begun goes on until [`stop`](Self::stop).
    ///
    /// # Panics
    ///
    /// If the item has ended.
    #[track_caller]
    pub fn fail(&mut self, id: ItemId, error: Error<&(dyn Any + Send + Sync)>) -> Publish {
        self.end(id, Completion::Failed(error))
    }

    /// The attempt at this item, or at its batch, fails and stops. A retry is due after `wait`.
    ///
    /// For an item with no attempt under way this does nothing.
    pub fn retry(&mut self, id: ItemId, wait: Duration) {
        if let Some(first) = self.ledger().first_of(id) {
            self.ledger().retry(first, BackOff { wait, at_least: Duration::ZERO }, false);
            self.settle();
        }
    }

    /// The pipeline stops admitting, as for a drain.
    pub fn close(&mut self) {
        self.ledger().close();
        self.settle();
    }

    /// The waits for more inputs and for retries end, as for [`Pipeline::flush`](crate::Pipeline::flush).
    pub fn flush(&mut self) {
        self.ledger().flush();
        self.settle();
    }

    /// Begins or ends a [pause](crate::pipeline::Builder::paused).
    pub fn set_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
        self.settle();
    }

    /// One cancellation ends these items. Work that had begun goes on until [`stop`](Self::stop).
    pub fn cancel(&mut self, ids: impl IntoIterator<Item = ItemId>) {
        self.ledger().cancel(ids, CancelReason::Requested);
        self.settle();
    }

    /// The work of a canceled or timed-out item is gone. For any other item this does nothing.
    pub fn stop(&mut self, id: ItemId) {
        self.ledger().stopped(id);
        self.settle();
    }

    /// Moves time on, and stops on the way at each retry, and at each wake that the strategy asks for.
    ///
    /// First it tells each [limit that follows a cell](crate::strategy::Limit::following) if that has changed.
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

    /// The live items that share their attempts with this one, which is among them. They are oldest first.
    pub fn batch(&self, id: ItemId) -> Vec<ItemId> {
        let ledger: &Ledger = &self.ledger;
        ledger.first_of(id).map_or_else(Vec::new, |_| ledger.sharing(id).into_vec())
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
        let Some(first) = self.ledger().first_of(id) else { panic!("item {id} has already ended") };
        if self.items().get(id).is_some_and(Item::has_begun) {
            self.ledger().end_attempts(first, matches!(completion, Completion::Failed(Error::TimedOut)));
        }
        let completed = self.ledger().complete(id, completion);
        self.settle();
        if completed.is_some() { Publish::Yes } else { Publish::No }
    }

    /// Does what a pipeline does at the end of an instant, and in the instants that this leads to.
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
            recycle(&mut ledger.journal.changes);
            recycle(&mut ledger.journal.replacements);
            drop(ledger.roster.take_ended());
            ledger.launch(&mut |ledger, first, _| {
                self.begun.extend(ledger.sharing(first));
                Arc::new(Pretend)
            });
            self.followers.append(&mut ledger.plan.followers);
            if !ledger.needs_instant(self.is_paused) {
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
