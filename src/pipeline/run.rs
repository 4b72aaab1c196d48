//! The state of one attempt, which its pipeline, its task, its timer and its operation share.
//!
//! Any of them can decide how the attempt ends, and the first to do so wins. The attempt has *stopped* once its
//! blocking closures have returned and its task has dropped the operation's future. That drop counts only when it has
//! been delivered under the graph's lock.

use std::{
    mem,
    sync::{Arc, OnceLock},
    task::{Context, Poll, Waker},
};

use smallvec::SmallVec;
use tokio_util::sync::CancellationToken;

use super::{
    erased::End,
    host::{Finished, Host, Owner},
    link::ItemLink,
    phase::AttemptHandle,
    trace::Trace,
};
use crate::{
    Error,
    engine::{Core, after_unlock},
    graph::{
        completions::Completion,
        timers::{Expire, TimerKey},
    },
    item::{AnyItem, ItemId},
    sync::{
        Mutex,
        atomic::{
            AtomicBool,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
};

/// The items of an attempt, for its operation.
pub(super) struct Inputs {
    pub(super) items: SmallVec<[AnyItem; 1]>,
    /// Whether the strategy made a batch of them, even one of a single item.
    pub(super) is_batch: bool,
    /// The links of those items that have one.
    pub(super) links: SmallVec<[ItemLink; 1]>,
}

pub(super) struct Run {
    owner: Arc<dyn Owner>,
    /// The item by which the ledger knows this attempt.
    leader: ItemId,
    /// The items that were live when it began, oldest first.
    pub(super) items: SmallVec<[ItemId; 1]>,
    pub(super) number: u32,
    pub(super) trace: Option<Arc<Trace>>,
    /// Set along with `state`, and read without its lock.
    is_canceled: AtomicBool,
    /// Whether the ledger has received the attempt's end, or has canceled the attempt. It is used only under the
    /// graph's lock.
    is_over: AtomicBool,
    /// Whether the task has dropped the operation's future. Until then, the attempt holds back the completions behind
    /// it.
    has_left: AtomicBool,
    /// Whether its operation is at work on a thread, or in a poll that began before the timeout. It is false while the
    /// operation waits to be polled.
    is_busy: AtomicBool,
    state: Mutex<RunState>,
    /// The cancellation tokens, which are created on first use since most operations need none. The operation gets the
    /// second, which is a child of the first. So canceling that token does not cancel the attempt.
    tokens: OnceLock<[CancellationToken; 2]>,
}

struct RunState {
    status: RunStatus,
    task: TaskState,
    /// How many pieces of work have not stopped: the task until it is `Counted`, and each blocking closure.
    workers: u32,
    /// Whether the attempt has been pushed onto the queue of completions.
    is_queued: bool,
    waker: Option<Waker>,
}

enum RunStatus {
    /// The operation has not been called yet. The inputs are kept here and not in the task, so that canceling frees
    /// them at once.
    Launched(Inputs),
    Called,
    /// The end waits to be delivered.
    Decided(End),
    /// The ledger has received the end, or has canceled the attempt.
    Over,
}

#[derive(Clone, Copy, PartialEq)]
enum TaskState {
    Working,
    /// The task has dropped the operation's future, and the ledger has not been told yet.
    Left,
    Counted,
}

impl Run {
    pub(super) fn new(
        owner: Arc<dyn Owner>,
        leader: ItemId,
        number: u32,
        items: SmallVec<[ItemId; 1]>,
        inputs: Inputs,
        trace: Option<Arc<Trace>>,
    ) -> Arc<Self> {
        let state = RunState {
            status: RunStatus::Launched(inputs),
            task: TaskState::Working,
            workers: 1,
            is_queued: false,
            waker: None,
        };
        Arc::new(Self {
            owner,
            leader,
            items,
            number,
            trace,
            is_canceled: AtomicBool::new(false),
            is_over: AtomicBool::new(false),
            has_left: AtomicBool::new(false),
            is_busy: AtomicBool::new(true),
            state: Mutex::new(state),
            tokens: OnceLock::new(),
        })
    }

    #[inline]
    pub(super) fn host(&self) -> &Host {
        self.owner.host()
    }

    /// Called by the task of an attempt that has a timeout. The task must store its waker before it passes `false`.
    pub(super) fn set_busy(&self, is_busy: bool) {
        self.is_busy.store(is_busy, Release);
    }

    #[inline]
    pub(super) fn is_canceled(&self) -> bool {
        self.is_canceled.load(Acquire)
    }

    /// Whether the attempt has neither ended nor been canceled. Call this under the graph's lock.
    pub(super) fn is_live(&self) -> bool {
        !self.is_over.load(Relaxed) && !self.is_canceled()
    }

    /// Returns `Ready` if the attempt is canceled. Otherwise a cancellation will wake the task.
    pub(super) fn poll_canceled(&self, cx: &mut Context<'_>) -> Poll<()> {
        let waker = cx.waker().clone();
        let _replaced = self.state.lock().waker.replace(waker);
        if self.is_canceled() { Poll::Ready(()) } else { Poll::Pending }
    }

    /// The attempt's own token, and the one for its operation.
    pub(super) fn tokens(&self) -> &[CancellationToken; 2] {
        // Hold the lock, so that either a cancellation finds the tokens or this code sees the cancellation.
        let state = self.state.lock();
        let mut is_new = false;
        let tokens = self.tokens.get_or_init(|| {
            is_new = true;
            let own = CancellationToken::new();
            let child = own.child_token();
            [own, child]
        });
        if is_new && self.is_canceled() {
            tokens[0].cancel();
        }
        drop(state);
        tokens
    }

    /// Cancels the tokens, if they exist. The attempt must be canceled already.
    pub(super) fn cancel_tokens(&self) {
        if let Some([own, _]) = self.tokens.get() {
            own.cancel();
        }
    }

    /// Marks the operation as called and returns its inputs, unless the attempt has been canceled.
    pub(super) fn call(&self) -> Option<Inputs> {
        let status = &mut self.state.lock().status;
        match mem::replace(status, RunStatus::Called) {
            RunStatus::Launched(inputs) => Some(inputs),
            other => (*status = other, None).1,
        }
    }

    /// Records what the operation has returned, and queues the attempt ahead of any that returns later. Returns
    /// `false`, and drops `end`, if the attempt's end was decided already.
    pub(super) fn finish(self: &Arc<Self>, end: End) -> bool {
        let mut state = self.state.lock();
        let RunStatus::Called = state.status else {
            drop(state);
            self.host().engine.contain(|| drop(end));
            return false;
        };
        (state.status, state.is_queued) = (RunStatus::Decided(end), true);
        self.host().completions.push(self.clone());
        true
    }

    /// Cancels the attempt and makes it end with `error`, unless its end is decided already.
    pub(super) fn abort(self: &Arc<Self>, error: Error) {
        let mut state = self.state.lock();
        if let RunStatus::Launched(_) | RunStatus::Called = state.status {
            let before = mem::replace(&mut state.status, RunStatus::Decided(End::Aborted(error)));
            self.is_canceled.store(true, Release);
            let waker = state.waker.take();
            drop(state);
            self.announce_cancellation(waker, before);
        }
    }

    /// Once the graph's lock is released, cancels the tokens, wakes the task and drops `unwanted`, which may hold user
    /// values.
    fn announce_cancellation(self: &Arc<Self>, waker: Option<Waker>, unwanted: RunStatus) {
        let run = self.clone();
        after_unlock(move || {
            run.host().engine.contain(|| run.cancel_tokens());
            if let Some(waker) = waker {
                waker.wake();
            }
            run.host().engine.contain(|| drop(unwanted));
        });
    }

    /// Called by the task just before it drops a future that did not return. If the attempt has an error to publish,
    /// this queues it now, as [`Self::finish`] does for any other end.
    pub(super) fn queue_error(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if matches!(state.status, RunStatus::Decided(_)) && !mem::replace(&mut state.is_queued, true) {
            self.host().completions.push(self.clone());
        }
    }

    /// Records that the task has dropped the operation's future. The caller must then deliver the completions.
    pub(super) fn leave(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if state.task == TaskState::Working {
            state.task = TaskState::Left;
            if !mem::replace(&mut state.is_queued, true) {
                self.host().completions.push(self.clone());
            }
        }
        self.has_left.store(true, Release);
    }

    /// Called when the executor drops the task. The next holder of the graph's lock delivers the attempt's end instead.
    pub(super) fn leave_unpolled(self: &Arc<Self>) {
        self.abort(Error::Abandoned);
        let mut state = self.state.lock();
        let (task, is_queued) = (state.task, state.is_queued);
        if task == TaskState::Working {
            (state.task, state.is_queued) = (TaskState::Left, true);
        }
        self.has_left.store(true, Release);
        drop(state);
        if is_queued {
            self.host().completions.deliver_without_task();
        } else if task == TaskState::Working {
            let run = self.clone();
            self.host().engine.schedule_without_waiting(move |core| {
                let mut rest = run.deliver(core);
                while let Some(more) = rest {
                    rest = more.deliver(core);
                }
            });
        }
    }

    fn report_stopped(&self, core: &Core) {
        self.owner.clone().attempt_stopped(core, self.leader);
    }
}

impl AttemptHandle for Run {
    fn recall(self: Arc<Self>) -> bool {
        let mut state = self.state.lock();
        let RunStatus::Launched(_) = state.status else { return false };
        // Its task may be about to call the operation on another thread, so the lock is held from the test to here.
        let before = mem::replace(&mut state.status, RunStatus::Over);
        (state.task, state.workers) = (TaskState::Counted, 0);
        self.is_over.store(true, Relaxed);
        self.is_canceled.store(true, Release);
        let waker = state.waker.take();
        drop(state);
        self.announce_cancellation(waker, before);
        true
    }

    fn cancel_attempt(self: Arc<Self>) -> bool {
        self.is_over.store(true, Relaxed);
        let mut state = self.state.lock();
        self.is_canceled.store(true, Release);
        let (before, waker) = (mem::replace(&mut state.status, RunStatus::Over), state.waker.take());
        if let RunStatus::Launched(_) = before {
            // Its task will find nothing to do, so there is nothing to wait for.
            (state.task, state.workers) = (TaskState::Counted, 0);
        }
        let is_stopping = state.workers > 0;
        drop(state);
        // Skip the callback for a single item whose operation was never called. Its input is still among the ledger's
        // ended items, so dropping `before` here runs no user code.
        if waker.is_some() || !matches!(&before, RunStatus::Launched(inputs) if !inputs.is_batch) {
            self.announce_cancellation(waker, before);
        }
        is_stopping
    }
}

impl Completion for Run {
    fn is_ready(&self) -> bool {
        self.has_left.load(Acquire)
    }

    /// Tells the ledger what is new: the end, that the attempt has stopped, or both.
    fn deliver(self: Arc<Self>, core: &Core) -> Option<Arc<dyn Completion>> {
        let mut state = self.state.lock();
        let has_just_left = state.task == TaskState::Left;
        if has_just_left {
            (state.task, state.workers) = (TaskState::Counted, state.workers - 1);
        }
        let (status, is_stopping) = (mem::replace(&mut state.status, RunStatus::Over), state.workers > 0);
        drop(state);
        self.is_over.store(true, Relaxed);
        if let RunStatus::Decided(end) = status {
            let items = if let [only] = self.items[..] { SmallVec::from_buf([only]) } else { self.items.clone() };
            let finished = Finished { leader: self.leader, items, end, is_stopping };
            return self.owner.clone().attempt_finished(core, finished);
        }
        if has_just_left && !is_stopping {
            self.report_stopped(core);
        }
        None
    }
}

/// The attempt's timeout. It is published on time, even while the operation is in a long poll or in its grace.
impl Expire for Run {
    fn expire(self: Arc<Self>, core: &Core, _: TimerKey) {
        if !self.is_busy.load(Acquire) && !self.is_canceled() {
            // Its result may be ready. Its task polls it once more, and times it out if it is not.
            let waker = self.state.lock().waker.clone();
            return waker.map_or((), |waker| after_unlock(|| waker.wake()));
        }
        self.abort(Error::TimedOut);
        let completions = self.host().completions.clone();
        if let Some(rest) = self.is_canceled().then(|| self.deliver(core)).flatten() {
            completions.push(rest);
            after_unlock(move || completions.deliver_in_new_task());
        }
    }

    fn can_fire_late(&self) -> bool {
        true
    }
}

/// A guard that a blocking closure holds. The attempt does not count as stopped while one exists.
pub(super) struct Worker(Arc<Run>);

impl Worker {
    /// Returns `None` if the attempt has stopped already. That can happen if a clone of `Attempt` outlives the
    /// operation.
    pub(super) fn join(run: &Arc<Run>) -> Option<Self> {
        let workers = &mut run.state.lock().workers;
        (*workers > 0).then(|| {
            *workers += 1;
            Self(run.clone())
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        // The count is already zero if the attempt was canceled before its operation was called.
        let was_last = state.workers == 1;
        state.workers = state.workers.saturating_sub(1);
        drop(state);
        if was_last {
            let run = self.0.clone();
            self.0.host().engine.schedule_without_waiting(move |core| run.report_stopped(core));
        }
    }
}
