//! One attempt, as its pipeline, its task, its timer and its operation share it.
//!
//! They race to decide how it ends, and the first wins. It has *stopped* once its task has left, which counts only when
//! that is delivered under the graph's lock, and its blocking closures have returned.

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
    phase::Halt,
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
    /// The item that the ledger knows it by.
    first: ItemId,
    /// The items that were live when it began, oldest first.
    pub(super) items: SmallVec<[ItemId; 1]>,
    pub(super) number: u32,
    pub(super) trace: Option<Arc<Trace>>,
    /// Set along with `state`, and read without its lock.
    is_canceled: AtomicBool,
    /// Whether the ledger has taken its end or wants none. It is set and read under the graph's lock.
    is_over: AtomicBool,
    /// Whether its task has left, so that its place among the completions holds back no others.
    has_left: AtomicBool,
    /// Whether its operation is at work on a thread, or in a poll that began before the timeout. It is false while the
    /// operation waits to be polled.
    is_busy: AtomicBool,
    state: Mutex<State>,
    /// Made when first asked for, which most operations never do. The second is a child of the first, and is the one
    /// that the operation is given: canceling that does not cancel the attempt.
    tokens: OnceLock<[CancellationToken; 2]>,
}

struct State {
    status: Status,
    task: TaskShare,
    /// Its task while that counts, and its blocking closures.
    workers: u32,
    /// Whether it has been put among the completions.
    is_queued: bool,
    waker: Option<Waker>,
}

enum Status {
    /// Its operation has yet to be called. The inputs wait here, so that a task which is never needed holds none.
    Launched(Inputs),
    Called,
    /// The end waits to be delivered.
    Decided(End),
    /// The ledger has taken the end, or wants none.
    Over,
}

#[derive(Clone, Copy, PartialEq)]
enum TaskShare {
    Working,
    /// Its future is gone, and the ledger has yet to hear of that.
    Left,
    Counted,
}

impl Run {
    pub(super) fn new(
        owner: Arc<dyn Owner>,
        first: ItemId,
        number: u32,
        items: SmallVec<[ItemId; 1]>,
        inputs: Inputs,
        trace: Option<Arc<Trace>>,
    ) -> Arc<Self> {
        let state = State {
            status: Status::Launched(inputs),
            task: TaskShare::Working,
            workers: 1,
            is_queued: false,
            waker: None,
        };
        Arc::new(Self {
            owner,
            first,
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

    /// For the task of an attempt that has a timeout. It must have left its waker before it stops being busy.
    pub(super) fn set_busy(&self, is_busy: bool) {
        self.is_busy.store(is_busy, Release);
    }

    #[inline]
    pub(super) fn is_canceled(&self) -> bool {
        self.is_canceled.load(Acquire)
    }

    /// Under the graph's lock.
    pub(super) fn is_live(&self) -> bool {
        !self.is_over.load(Relaxed) && !self.is_canceled()
    }

    /// For its task, which is about to wait.
    pub(super) fn poll_canceled(&self, cx: &mut Context<'_>) -> Poll<()> {
        let waker = cx.waker().clone();
        let _replaced = self.state.lock().waker.replace(waker);
        if self.is_canceled() { Poll::Ready(()) } else { Poll::Pending }
    }

    /// The attempt's own token, and the one for its operation.
    pub(super) fn tokens(&self) -> &[CancellationToken; 2] {
        // Under the lock, so that a cancellation either finds the tokens or is found here.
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

    /// For an attempt that is canceled.
    pub(super) fn cancel_tokens(&self) {
        self.tokens.get().inspect(|[own, _]| own.cancel());
    }

    /// Gives the inputs, if the operation may be called.
    pub(super) fn call(&self) -> Option<Inputs> {
        let status = &mut self.state.lock().status;
        match mem::replace(status, Status::Called) {
            Status::Launched(inputs) => Some(inputs),
            other => (*status = other, None).1,
        }
    }

    /// The operation has returned. Unless the end is decided already, this takes its place among the completions, ahead
    /// of whatever returns later. Returns whether it did.
    pub(super) fn finish(self: &Arc<Self>, end: End) -> bool {
        let mut state = self.state.lock();
        let Status::Called = state.status else {
            drop(state);
            self.host().engine.contain(|| drop(end));
            return false;
        };
        (state.status, state.is_queued) = (Status::Decided(end), true);
        self.host().completions.push(self.clone());
        true
    }

    /// Cancels it, and has it end with `error`, unless the end is decided already.
    pub(super) fn break_off(self: &Arc<Self>, error: Error) {
        let mut state = self.state.lock();
        if let Status::Launched(_) | Status::Called = state.status {
            let before = mem::replace(&mut state.status, Status::Decided(End::Broke(error)));
            self.is_canceled.store(true, Release);
            let waker = state.waker.take();
            drop(state);
            self.announce_cancellation(waker, before);
        }
    }

    /// `unwanted` may hold values of the user's.
    fn announce_cancellation(self: &Arc<Self>, waker: Option<Waker>, unwanted: Status) {
        let run = self.clone();
        after_unlock(move || {
            run.host().engine.contain(|| run.cancel_tokens());
            waker.into_iter().for_each(Waker::wake);
            run.host().engine.contain(|| drop(unwanted));
        });
    }

    /// The task is about to drop a future that did not return. An error that is still to be published takes its place
    /// among the completions now, as [`Self::finish`] does for any other end.
    pub(super) fn queue_error(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if matches!(state.status, Status::Decided(_)) && !mem::replace(&mut state.is_queued, true) {
            self.host().completions.push(self.clone());
        }
    }

    /// The task has dropped the operation's future. The caller must go on to deliver the completions.
    pub(super) fn leave(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if state.task == TaskShare::Working {
            state.task = TaskShare::Left;
            if !mem::replace(&mut state.is_queued, true) {
                self.host().completions.push(self.clone());
            }
        }
        self.has_left.store(true, Release);
    }

    /// The executor has dropped the task, so the next holder of the graph's lock delivers in its place.
    pub(super) fn leave_unpolled(self: &Arc<Self>) {
        self.break_off(Error::Abandoned);
        let mut state = self.state.lock();
        let (task, is_queued) = (state.task, state.is_queued);
        if task == TaskShare::Working {
            (state.task, state.is_queued) = (TaskShare::Left, true);
        }
        self.has_left.store(true, Release);
        drop(state);
        if is_queued {
            self.host().completions.deliver_without_task();
        } else if task == TaskShare::Working {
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
        self.owner.clone().attempt_stopped(core, self.first);
    }
}

impl Halt for Run {
    fn recall(self: Arc<Self>) -> bool {
        let mut state = self.state.lock();
        let Status::Launched(_) = state.status else { return false };
        // Its task may be about to call the operation on another thread, so the lock is held from the test to here.
        let before = mem::replace(&mut state.status, Status::Over);
        (state.task, state.workers) = (TaskShare::Counted, 0);
        self.is_over.store(true, Relaxed);
        self.is_canceled.store(true, Release);
        let waker = state.waker.take();
        drop(state);
        self.announce_cancellation(waker, before);
        true
    }

    fn halt(self: Arc<Self>) -> bool {
        self.is_over.store(true, Relaxed);
        let mut state = self.state.lock();
        self.is_canceled.store(true, Release);
        let (before, waker) = (mem::replace(&mut state.status, Status::Over), state.waker.take());
        if let Status::Launched(_) = before {
            // Its task will find nothing to do, so there is nothing to wait for.
            (state.task, state.workers) = (TaskShare::Counted, 0);
        }
        let is_stopping = state.workers > 0;
        drop(state);
        // The input of an attempt that is no batch is among the ledger's ended items, so this is not its last drop.
        if waker.is_some() || !matches!(&before, Status::Launched(inputs) if !inputs.is_batch) {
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
        let has_just_left = state.task == TaskShare::Left;
        if has_just_left {
            (state.task, state.workers) = (TaskShare::Counted, state.workers - 1);
        }
        let (status, is_stopping) = (mem::replace(&mut state.status, Status::Over), state.workers > 0);
        drop(state);
        self.is_over.store(true, Relaxed);
        if let Status::Decided(end) = status {
            let finished = Finished { first: self.first, items: SmallVec::from_slice(&self.items), end, is_stopping };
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
        self.break_off(Error::TimedOut);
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

/// Keeps an attempt from counting as stopped, for a blocking closure.
pub(super) struct Worker(Arc<Run>);

impl Worker {
    /// `None` if it has stopped already, as it can have for a clone of its `Attempt` that outlives the operation.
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
        // There are none if it was canceled before its operation was called.
        let was_last = state.workers == 1;
        state.workers = state.workers.saturating_sub(1);
        drop(state);
        if was_last {
            let run = self.0.clone();
            self.0.host().engine.schedule_without_waiting(move |core| run.report_stopped(core));
        }
    }
}
