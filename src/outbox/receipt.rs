//! How the caller of `push` learns that its change is stored, and what the server answered.

use std::{
    collections::HashMap,
    fmt, mem,
    sync::{Arc, OnceLock},
};

use smallvec::SmallVec;

use super::{Change, ChangeId};
use crate::{
    CancelReason, Deferred, Error, Executor, Promise, Value,
    capacity::{Shrink, recycle},
    engine::after_unlock,
    sync::Mutex,
};

/// Lets you wait until one pushed change is stored, or until the server has accepted it. You can drop it at any time,
/// and it does not keep the outbox alive.
///
/// Each call returns a new [`Deferred`]. Dropping it, canceling it or letting it time out does not affect the change.
/// If it has not resolved yet, it ends as `Canceled` when the push's transaction fails, the change is discarded or the
/// outbox ends.
pub struct Receipt<C: Change> {
    progress: Arc<Progress<C::Answer>>,
    executor: Executor,
}

impl<C: Change> Receipt<C> {
    pub(super) fn new(executor: &Executor) -> (Self, ReceiptSender<C::Answer>) {
        let progress =
            Arc::new(Progress { id: OnceLock::new(), stored: SharedResult::new(), answer: SharedResult::new() });
        (Self { progress: progress.clone(), executor: executor.clone() }, ReceiptSender(Some(progress)))
    }

    /// The change's key in [`pending`](super::Outbox::pending), which [`discard`](super::Outbox::discard) and the like
    /// take. It is `None` until the push's transaction has committed and called its listeners.
    ///
    /// Changes that have merged share one id, so discarding it discards them all.
    pub fn id(&self) -> Option<ChangeId> {
        self.progress.id.get().copied()
    }

    /// Resolves once the change would survive a power cut. If the storage fails, it keeps waiting while the write is
    /// retried.
    pub fn stored(&self) -> Deferred<()> {
        self.progress.stored.subscribe(&self.executor)
    }

    /// Resolves with the server's answer. It keeps waiting while the change is retried or parked.
    ///
    /// Changes that have merged all get the answer of the merged change.
    pub fn answer(&self) -> Deferred<C::Answer> {
        self.progress.answer.subscribe(&self.executor)
    }
}

impl<C: Change> Clone for Receipt<C> {
    fn clone(&self) -> Self {
        Self { progress: self.progress.clone(), executor: self.executor.clone() }
    }
}

impl<C: Change> fmt::Debug for Receipt<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (stored, answered) = (self.progress.stored.has_succeeded(), self.progress.answer.has_succeeded());
        f.debug_struct("Receipt").field("id", &self.id()).field("stored", &stored).field("answered", &answered).finish()
    }
}

struct Progress<A> {
    id: OnceLock<ChangeId>,
    stored: SharedResult<()>,
    answer: SharedResult<A>,
}

/// A result that is set once, and that any number of callers can wait for.
struct SharedResult<T>(Mutex<ResultState<T>>);

enum ResultState<T> {
    Open(Vec<Promise<T>>),
    Settled(Result<Arc<T>, CancelReason>),
}

impl<T: Value> SharedResult<T> {
    fn new() -> Self {
        Self(Mutex::new(ResultState::Open(Vec::new())))
    }

    fn subscribe(&self, executor: &Executor) -> Deferred<T> {
        let (promise, deferred) = Promise::new(executor);
        let mut state = self.0.lock();
        match &mut *state {
            ResultState::Open(promises) => {
                if promises.len() == promises.capacity() {
                    promises.retain(|promise| !promise.is_canceled());
                    promises.reserve(promises.len());
                }
                promises.push(promise);
            }
            ResultState::Settled(end) => {
                let end = end.clone();
                drop(state);
                settle(promise, end);
            }
        }
        deferred
    }

    /// Sets the result. Calls after the first do nothing.
    fn settle(&self, end: Result<Arc<T>, CancelReason>) {
        let mut state = self.0.lock();
        let ResultState::Open(promises) = &mut *state else { return };
        let promises = mem::take(promises);
        *state = ResultState::Settled(end.clone());
        drop(state);
        for promise in promises {
            let end = end.clone();
            after_unlock(move || settle(promise, end));
        }
    }

    fn has_succeeded(&self) -> bool {
        matches!(*self.0.lock(), ResultState::Settled(Ok(_)))
    }

    fn is_awaited(&self) -> bool {
        matches!(&*self.0.lock(), ResultState::Open(promises) if !promises.is_empty())
    }
}

fn settle<T: Value>(promise: Promise<T>, end: Result<Arc<T>, CancelReason>) {
    promise.settle(end.map(Arc::unwrap_or_clone).map_err(Error::Canceled));
}

/// The outbox's end of a receipt. Dropping it cancels the receipt, which is what happens when a transaction fails.
pub(super) struct ReceiptSender<A: Value>(Option<Arc<Progress<A>>>);

impl<A: Value> ReceiptSender<A> {
    pub(super) fn cancel(mut self, reason: CancelReason) {
        self.end(Err(reason));
    }

    fn end(&mut self, answer: Result<Arc<A>, CancelReason>) {
        if let Some(progress) = self.0.take() {
            if let Err(reason) = answer {
                progress.stored.settle(Err(reason));
            }
            progress.answer.settle(answer);
        }
    }

    /// Whether anyone can still ask for the answer, or is waiting for it.
    fn is_wanted(&self) -> bool {
        self.0.as_ref().is_some_and(|progress| Arc::strong_count(progress) > 1 || progress.answer.is_awaited())
    }
}

impl<A: Value> Drop for ReceiptSender<A> {
    fn drop(&mut self) {
        self.end(Err(CancelReason::Discarded));
    }
}

/// The receipts of an outbox's pending changes.
pub(super) struct Receipts<A: Value> {
    by_change: HashMap<ChangeId, SmallVec<[ReceiptSender<A>; 1]>>,
    /// The receipts that have not been added to `by_change` yet. A push only appends here. By the time that they are
    /// added, most callers have dropped theirs, and those are skipped.
    unindexed: Vec<(ChangeId, ReceiptSender<A>)>,
    /// The receipts whose pushes are not stored yet, oldest first.
    unstored: Vec<Arc<Progress<A>>>,
    /// How many of those are included in the latest write.
    in_write: usize,
}

impl<A: Value> Receipts<A> {
    pub(super) fn new() -> Self {
        Self { by_change: HashMap::new(), unindexed: Vec::new(), unstored: Vec::new(), in_write: 0 }
    }

    pub(super) fn add(&mut self, id: ChangeId, sender: ReceiptSender<A>) {
        if let Some(progress) = &sender.0 {
            progress.id.get_or_init(|| id);
            self.unstored.push(progress.clone());
        }
        self.unindexed.push((id, sender));
    }

    /// Moves the receipts that anyone can still use from `unindexed` to `by_change`.
    fn index(&mut self) {
        for (id, sender) in self.unindexed.drain(..).filter(|(_, sender)| sender.is_wanted()) {
            let senders = self.by_change.entry(id).or_default();
            // Any number of pushes can merge into one change. Remove the receipts that were dropped before the list grows.
            if senders.len() == senders.capacity() {
                senders.retain(|sender| sender.is_wanted());
                senders.reserve(senders.len());
            }
            senders.push(sender);
        }
        recycle(&mut self.unindexed);
    }

    pub(super) fn write_began(&mut self) {
        self.in_write = self.unstored.len();
    }

    pub(super) fn write_succeeded(&mut self) {
        let stored = Arc::new(());
        for progress in self.unstored.drain(..mem::take(&mut self.in_write)) {
            progress.stored.settle(Ok(stored.clone()));
        }
        self.unstored.shrink_if_sparse();
        self.index();
    }

    pub(super) fn end(&mut self, id: ChangeId, answer: Result<Arc<A>, CancelReason>) {
        self.index();
        for mut sender in self.by_change.remove(&id).unwrap_or_default() {
            sender.end(answer.clone());
        }
        self.by_change.shrink_if_sparse();
    }

    pub(super) fn cancel_all(&mut self) {
        self.index();
        let mut by_change = Vec::from_iter(mem::replace(self, Self::new()).by_change);
        by_change.sort_unstable_by_key(|(id, _)| *id);
        for sender in by_change.into_iter().flat_map(|(_, senders)| senders) {
            sender.cancel(CancelReason::Disposed);
        }
    }
}
