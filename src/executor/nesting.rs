//! Keeps `submit` from recursing without bound.
//!
//! A runtime may run or drop a task inside `submit`, and either can submit another task. Beyond `MAX_DEPTH` nested
//! calls, tasks are put in a backlog instead. The `submit` call at that depth then submits them in a loop.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    future::poll_fn,
    mem::ManuallyDrop,
    sync::Arc,
};

use super::{BoxFuture, Runtime, SpawnError, contain};
use crate::sync::thread_local;

const MAX_DEPTH: usize = 4;

type Backlog = VecDeque<(Arc<dyn Runtime>, BoxFuture<'static, ()>)>;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    /// `ManuallyDrop` keeps the backlog usable in the destructors of other thread-locals. Nothing leaks, because its
    /// memory is freed after each use.
    static BACKLOG: ManuallyDrop<RefCell<Backlog>> = const { ManuallyDrop::new(RefCell::new(VecDeque::new())) };
}

pub(super) fn submit(runtime: &Arc<dyn Runtime>, task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
    let Ok(depth) = DEPTH.try_with(|depth| depth.replace(depth.get() + 1)) else {
        return hand_over(&**runtime, task);
    };
    let submitted = if depth < MAX_DEPTH {
        hand_over(&**runtime, task)
    } else {
        let queued = BACKLOG.try_with(|backlog| backlog.borrow_mut().push_back((runtime.clone(), task)));
        if depth == MAX_DEPTH {
            work_off_backlog();
        }
        queued.map_err(|_| SpawnError::shutdown())
    };
    DEPTH.with(|current| current.set(depth));
    submitted
}

/// Returns whether this thread is inside a runtime's `submit`.
pub(super) fn is_submitting() -> bool {
    DEPTH.with(Cell::get) > 0
}

fn hand_over(runtime: &dyn Runtime, task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
    contain("an executor", || runtime.submit(task)).unwrap_or(Err(SpawnError::shutdown()))
}

fn work_off_backlog() {
    while let Ok(Some((runtime, mut task))) = BACKLOG.try_with(|backlog| backlog.borrow_mut().pop_front()) {
        // The runtime may block until this task ends, and the task may be waiting for one that it has just added to the
        // backlog. So submit the backlog whenever the task is pending.
        let task = poll_fn(move |cx| {
            let poll = task.as_mut().poll(cx);
            if poll.is_pending() {
                work_off_backlog();
            }
            poll
        });
        let _ = hand_over(&*runtime, Box::pin(task));
    }
    let _ = BACKLOG.try_with(|backlog| backlog.take());
}
