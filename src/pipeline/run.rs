//! What a pipeline, a task and an operation share of one attempt: whether it has begun, ended and stopped.

use std::{
    sync::{Arc, OnceLock},
    task::{Context, Poll},
};

use futures::task::AtomicWaker;
use tokio_util::sync::CancellationToken;

use super::ItemId;
use crate::{
    Executor,
    engine::{Engine, after_unlock},
    graph::timers::{Expire, TimerKey},
    sync::atomic::{AtomicU8, AtomicUsize, Ordering::SeqCst, fence},
};

/// The pipeline, as an attempt sees it.
pub(super) trait Host: Send + Sync {
    fn engine(&self) -> &Engine;
    fn executor(&self) -> &Executor;
    fn stopped(self: Arc<Self>, id: ItemId);
    fn timed_out(self: Arc<Self>, run: Arc<Run>);
}

/// Its task waits for a retry's time or for the end of a pause, and must be woken if it is canceled.
const WAITING: u8 = 1;
/// Its operation has been called. This is never set once it is canceled.
const BEGUN: u8 = 1 << 1;
/// The pipeline has taken its outcome, or wants none. This and `CANCELED` are set under the graph's lock.
const ENDED: u8 = 1 << 2;
const CANCELED: u8 = 1 << 3;

pub(super) struct Run {
    pub(super) id: ItemId,
    pub(super) number: u32,
    state: AtomicU8,
    /// One for its task, given up under the graph's lock, and one for each blocking closure. At zero it has stopped.
    workers: AtomicUsize,
    /// Made when it is first asked for, which most operations never do.
    token: OnceLock<CancellationToken>,
    task: AtomicWaker,
    host: Arc<dyn Host>,
}

impl Run {
    #[inline]
    pub(super) fn new(id: ItemId, number: u32, host: Arc<dyn Host>) -> Arc<Self> {
        let (state, workers) = (AtomicU8::new(0), AtomicUsize::new(1));
        Arc::new(Self { id, number, state, workers, token: OnceLock::new(), task: AtomicWaker::new(), host })
    }

    pub(super) fn engine(&self) -> &Engine {
        self.host.engine()
    }

    pub(super) fn executor(&self) -> &Executor {
        self.host.executor()
    }

    #[inline]
    pub(super) fn is_canceled(&self) -> bool {
        self.state.load(SeqCst) & CANCELED != 0
    }

    #[inline]
    pub(super) fn has_ended(&self) -> bool {
        self.state.load(SeqCst) & ENDED != 0
    }

    pub(super) fn announce_waiting(&self) {
        self.state.fetch_or(WAITING, SeqCst);
    }

    /// Returns whether the operation may be called.
    #[inline]
    pub(super) fn begin(&self) -> bool {
        self.state.fetch_update(SeqCst, SeqCst, |state| (state & CANCELED == 0).then_some(state | BEGUN)).is_ok()
    }

    /// Takes its outcome.
    #[inline]
    pub(super) fn end(&self) {
        self.state.fetch_or(ENDED, SeqCst);
    }

    /// Cancels it. Returns whether work of it is still under way.
    pub(super) fn halt(self: &Arc<Self>) -> bool {
        let before = self.state.fetch_or(ENDED | CANCELED, SeqCst);
        if before & CANCELED == 0 && before & (WAITING | BEGUN) != 0 {
            let run = self.clone();
            after_unlock(move || {
                run.cancel_token();
                run.task.wake();
            });
        }
        before & BEGUN != 0 && self.workers.load(SeqCst) > 0
    }

    pub(super) fn token(&self) -> CancellationToken {
        let mut is_new = false;
        let token = self.token.get_or_init(|| {
            is_new = true;
            CancellationToken::new()
        });
        fence(SeqCst);
        if is_new && self.is_canceled() {
            token.cancel();
        }
        token.clone()
    }

    pub(super) fn cancel_token(&self) {
        // Pairs with the fence in `token`, so that one of the two cancels a token that is just being made.
        fence(SeqCst);
        self.token.get().inspect(|token| token.cancel());
    }

    /// For its task, which is about to wait.
    #[inline]
    pub(super) fn poll_canceled(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.task.register(cx.waker());
        if self.is_canceled() { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Returns whether that was the last worker.
    #[inline]
    pub(super) fn leave(&self) -> bool {
        self.workers.fetch_sub(1, SeqCst) == 1
    }
}

impl Expire for Run {
    fn expire(self: Arc<Self>, _: &crate::engine::Core, _: TimerKey) {
        self.host.clone().timed_out(self);
    }
}

/// Keeps an attempt from counting as stopped.
pub(super) struct Worker(Arc<Run>);

impl Worker {
    /// `None` if it has stopped already, as it can have for a clone that outlives the operation.
    pub(super) fn join(run: &Arc<Run>) -> Option<Self> {
        let joined = run.workers.fetch_update(SeqCst, SeqCst, |workers| (workers > 0).then_some(workers + 1));
        joined.is_ok().then(|| Self(run.clone()))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.0.leave() {
            self.0.host.clone().stopped(self.0.id);
        }
    }
}
