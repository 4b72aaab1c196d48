//! Adapts a runtime that the user supplies, and makes yielding work on it.
//!
//! A task usually yields by waking itself. Some runtimes, such as the thread pool of `futures`, then poll it again
//! immediately, so other tasks never run. To prevent that, a task that yields is woken by a second, small task, which
//! waits in the runtime's queue behind the work that is ready.

use std::{
    cell::Cell,
    future::poll_fn,
    sync::{Arc, Weak},
    task::Waker,
};

use super::{BoxFuture, Execute, Runtime, SpawnError, contain, nesting};
use crate::sync::thread_local;

thread_local! {
    /// The task of a user's runtime that this thread is polling.
    static POLLED: Cell<Option<Polled>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
struct Polled {
    /// Identifies the task's waker. A `block_on` inside the task has a different waker, which must be woken directly
    /// because the task's poll cannot return until `block_on` does.
    waker: *const (),
    wants_to_yield: bool,
}

/// Arranges for `waker` to be woken after the other ready work has run. The caller must then return `Pending`.
pub(crate) fn wake_after_others(waker: &Waker) {
    match POLLED.with(Cell::get) {
        Some(task) if task.waker == waker.data() => {
            POLLED.with(|polled| polled.set(Some(Polled { wants_to_yield: true, ..task })));
        }
        _ => waker.wake_by_ref(),
    }
}

pub(super) struct Foreign(pub(super) Arc<dyn Execute>);

impl Runtime for Foreign {
    fn name(&self) -> &'static str {
        "custom"
    }

    fn submit(&self, mut task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
        // The task is stored in the runtime's queue, so a strong reference would be a cycle.
        let runtime = Arc::downgrade(&self.0);
        self.0.execute(Box::pin(poll_fn(move |cx| {
            let this = Polled { waker: cx.waker().data(), wants_to_yield: false };
            let _outer = RestorePolled(POLLED.with(|polled| polled.replace(Some(this))));
            let poll = task.as_mut().poll(cx);
            if poll.is_pending() && POLLED.with(Cell::get).is_some_and(|task| task.wants_to_yield) {
                wake_from_queue(&runtime, WakeOnDrop(cx.waker().clone()));
            }
            poll
        })))
    }
}

/// Queues a task that wakes the yielding task. If the runtime refuses it, or runs tasks inline and so has no queue,
/// `wake` is dropped and the yielding task is woken immediately.
fn wake_from_queue(runtime: &Weak<dyn Execute>, wake: WakeOnDrop) {
    if let Some(runtime) = runtime.upgrade().filter(|_| !nesting::is_submitting()) {
        contain("an executor", || runtime.execute(Box::pin(async move { drop(wake) })));
    }
}

struct WakeOnDrop(Waker);

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        self.0.wake_by_ref();
    }
}

struct RestorePolled(Option<Polled>);

impl Drop for RestorePolled {
    fn drop(&mut self) {
        POLLED.with(|polled| polled.set(self.0));
    }
}
