//! Keeps `submit` from recursing without bound.
//!
//! A runtime may run a task, or drop it, inside `submit`, and either can submit the next one. Past a small depth,
//! tasks go to a backlog, which the deepest `submit` on the thread works through in a loop.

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
    /// It has no destructor, so that those of other thread-locals can submit. Between uses it holds no memory.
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

/// Whether this thread is inside a runtime's `submit`.
pub(super) fn is_submitting() -> bool {
    DEPTH.with(Cell::get) > 0
}

fn hand_over(runtime: &dyn Runtime, task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
    contain("an executor", || runtime.submit(task)).unwrap_or(Err(SpawnError::shutdown()))
}

fn work_off_backlog() {
    while let Ok(Some((runtime, mut task))) = BACKLOG.try_with(|backlog| backlog.borrow_mut().pop_front()) {
        // A task may wait for one that it has just put in the backlog, on a runtime that blocks until it ends.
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
