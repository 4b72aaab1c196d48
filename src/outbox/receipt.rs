//! How the caller of `push` learns that its change is stored, and what the server answered.

use std::{collections::HashMap, fmt, mem, sync::Arc};

use smallvec::SmallVec;

use super::{Change, ChangeId};
use crate::{
    CancelReason, Deferred, Error, Executor, Promise, Value, capacity::Shrink, engine::after_unlock, sync::Mutex,
};

/// Tells how far one pushed change has come. It need not be kept, and does not keep the outbox alive.
///
/// Each call gives a new [`Deferred`]. Dropping that, canceling it or its timeout leaves the change alone. One that is
/// still open is `Canceled` if the push's transaction fails, the change is discarded or the outbox ends.
pub struct Receipt<C: Change> {
    progress: Arc<Progress<C::Answer>>,
    executor: Executor,
}

impl<C: Change> Receipt<C> {
    pub(super) fn new(executor: &Executor) -> (Self, Ticket<C::Answer>) {
        let progress = Arc::new(Progress { stored: Outcome::new(), answer: Outcome::new() });
        (Self { progress: progress.clone(), executor: executor.clone() }, Ticket(Some(progress)))
    }

    /// Resolves once the change would survive a power cut. It waits through errors of the storage.
    pub fn stored(&self) -> Deferred<()> {
        self.progress.stored.subscribe(&self.executor)
    }

    /// Resolves with the server's answer. It waits through failures and refusals.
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
        f.debug_struct("Receipt").field("stored", &stored).field("answered", &answered).finish()
    }
}

struct Progress<A> {
    stored: Outcome<()>,
    answer: Outcome<A>,
}

/// A value that comes once, for any number of readers.
struct Outcome<T>(Mutex<Stage<T>>);

enum Stage<T> {
    Open(Vec<Promise<T>>),
    Settled(Result<Arc<T>, CancelReason>),
}

impl<T: Value> Outcome<T> {
    fn new() -> Self {
        Self(Mutex::new(Stage::Open(Vec::new())))
    }

    fn subscribe(&self, executor: &Executor) -> Deferred<T> {
        let (promise, deferred) = Promise::new(executor);
        let mut stage = self.0.lock();
        match &mut *stage {
            Stage::Open(promises) => {
                if promises.len() == promises.capacity() {
                    promises.retain(|promise| !promise.is_canceled());
                    promises.reserve(promises.len());
                }
                promises.push(promise);
            }
            Stage::Settled(end) => {
                let end = end.clone();
                drop(stage);
                settle(promise, end);
            }
        }
        deferred
    }

    /// Only the first call counts.
    fn settle(&self, end: Result<Arc<T>, CancelReason>) {
        let mut stage = self.0.lock();
        let Stage::Open(promises) = &mut *stage else { return };
        let promises = mem::take(promises);
        *stage = Stage::Settled(end.clone());
        drop(stage);
        for promise in promises {
            let end = end.clone();
            after_unlock(move || settle(promise, end));
        }
    }

    fn has_succeeded(&self) -> bool {
        matches!(*self.0.lock(), Stage::Settled(Ok(_)))
    }

    fn is_awaited(&self) -> bool {
        matches!(&*self.0.lock(), Stage::Open(promises) if !promises.is_empty())
    }
}

fn settle<T: Value>(promise: Promise<T>, end: Result<Arc<T>, CancelReason>) {
    promise.settle(end.map(Arc::unwrap_or_clone).map_err(Error::Canceled));
}

/// The outbox's side of a receipt. Dropping it cancels the receipt, as a transaction that fails does.
pub(super) struct Ticket<A: Value>(Option<Arc<Progress<A>>>);

impl<A: Value> Ticket<A> {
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

impl<A: Value> Drop for Ticket<A> {
    fn drop(&mut self) {
        self.end(Err(CancelReason::Discarded));
    }
}

/// The open receipts of an outbox.
pub(super) struct Receipts<A: Value> {
    by_change: HashMap<ChangeId, SmallVec<[Ticket<A>; 1]>>,
    /// Those whose pushes are not stored, oldest first.
    unstored: Vec<Arc<Progress<A>>>,
    /// How many of those the latest write carries.
    in_write: usize,
}

impl<A: Value> Receipts<A> {
    pub(super) fn new() -> Self {
        Self { by_change: HashMap::new(), unstored: Vec::new(), in_write: 0 }
    }

    pub(super) fn add(&mut self, id: ChangeId, ticket: Ticket<A>) {
        self.unstored.extend(ticket.0.clone());
        let tickets = self.by_change.entry(id).or_default();
        // Any number of pushes can merge into one change, and most receipts are dropped at once.
        if tickets.len() == tickets.capacity() {
            tickets.retain(|ticket| ticket.is_wanted());
            tickets.reserve(tickets.len());
        }
        tickets.push(ticket);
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
    }

    pub(super) fn end(&mut self, id: ChangeId, answer: Result<Arc<A>, CancelReason>) {
        for mut ticket in self.by_change.remove(&id).unwrap_or_default() {
            ticket.end(answer.clone());
        }
        self.by_change.shrink_if_sparse();
    }

    pub(super) fn cancel_all(&mut self) {
        let mut by_change = Vec::from_iter(mem::replace(self, Self::new()).by_change);
        by_change.sort_unstable_by_key(|(id, _)| *id);
        for ticket in by_change.into_iter().flat_map(|(_, tickets)| tickets) {
            ticket.cancel(CancelReason::Disposed);
        }
    }
}
