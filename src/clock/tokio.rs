//! The tokio clock. Tokio's timers panic after their runtime has shut down and while a thread is exiting, so this
//! module guards against both.

use std::{
    future::pending,
    panic::resume_unwind,
    pin::Pin,
    sync::{Arc, OnceLock},
    task::{Context, Poll, Waker},
    thread,
    time::Instant,
};

use parking_lot::RwLock;
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    task::{AbortHandle, coop::unconstrained},
};

use super::{Clock, ClockEnded, Source};

impl Clock {
    /// Creates a clock that follows the given tokio runtime's time, even when that is paused. It can be used from any
    /// thread, and needs the default feature `tokio`. Like tokio's timers, it rounds deadlines up to a millisecond.
    ///
    /// Sleeping panics if the runtime was built without `enable_time`. If the timer belongs to an operator such as
    /// `debounce`, that panic goes to the graph's `on_panic`.
    ///
    /// Once the runtime has shut down, a sleep never ends. To detect the shutdown, the clock keeps one idle task on the
    /// runtime, from its first sleep until it is dropped.
    pub fn tokio(handle: Handle) -> Self {
        Self(Source::Tokio(Arc::new(TokioClock::new(handle))))
    }
}

pub(super) struct TokioClock {
    handle: Handle,
    /// The first sleep starts this.
    shutdown: OnceLock<ShutdownWatch>,
}

/// Detects that a runtime is shutting down. Tokio has no method for that, and polling a timer after the shutdown
/// panics. A runtime drops its tasks before it stops its timers, so this spawns a task that never ends and sets a flag
/// when it is dropped.
struct ShutdownWatch {
    /// Timers are polled only under a read lock of this flag, so a shutdown on another thread waits for the poll to
    /// finish.
    has_ended: Arc<RwLock<bool>>,
    task: AbortHandle,
}

struct SetOnDrop(Arc<RwLock<bool>>);

impl Drop for SetOnDrop {
    fn drop(&mut self) {
        *self.0.write() = true;
    }
}

impl ShutdownWatch {
    fn start(handle: &Handle) -> Self {
        let has_ended = Arc::new(RwLock::new(false));
        let notice = SetOnDrop(has_ended.clone());
        let task = handle.spawn(async move {
            let _notice = notice;
            pending::<()>().await;
        });
        Self { has_ended, task: task.abort_handle() }
    }
}

impl Drop for ShutdownWatch {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl TokioClock {
    fn new(handle: Handle) -> Self {
        Self { handle, shutdown: OnceLock::new() }
    }

    pub(super) fn now(&self) -> Instant {
        // The time of such a runtime cannot be paused. Entering it would write to a count that all its workers share.
        if self.handle.runtime_flavor() == RuntimeFlavor::MultiThread {
            return Instant::now();
        }
        self.within(|| tokio::time::Instant::now().into_std())
    }

    /// Panics, with tokio's message, if the runtime was built without `enable_time`.
    pub(super) fn sleep_until(self: &Arc<Self>, deadline: Instant) -> TokioSleep {
        TokioSleep { sleep: self.within(|| Box::pin(tokio::time::sleep_until(deadline.into()))), clock: self.clone() }
    }

    /// Runs `work` with this runtime as the current one.
    fn within<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        with_thread_locals(|| {
            let _context = self.handle.enter();
            work()
        })
    }
}

/// Runs `work` on a thread where tokio's thread-local context exists. While a thread is exiting, its context may
/// already have been destroyed. In that case `work` runs on a new thread.
fn with_thread_locals<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    if Handle::try_current().is_err_and(|error| error.is_thread_local_destroyed()) {
        return thread::scope(|threads| threads.spawn(work).join()).unwrap_or_else(|payload| resume_unwind(payload));
    }
    work()
}

pub(super) struct TokioSleep {
    sleep: Pin<Box<tokio::time::Sleep>>,
    clock: Arc<TokioClock>,
}

impl TokioSleep {
    /// Polls the timer. If `counts_as_work` is false, the poll does not use the current tokio task's cooperative
    /// budget. That matters to callers who expect no early wake-up, because tokio wakes a sleep early when the budget
    /// is used up.
    pub(super) fn poll(&mut self, waker: &Waker, counts_as_work: bool) -> Poll<Result<(), ClockEnded>> {
        let shutdown = self.clock.shutdown.get_or_init(|| ShutdownWatch::start(&self.clock.handle));
        let has_ended = shutdown.has_ended.read_recursive();
        if *has_ended {
            return Poll::Ready(Err(ClockEnded));
        }
        with_thread_locals(|| {
            let (sleep, cx) = (self.sleep.as_mut(), &mut Context::from_waker(waker));
            if counts_as_work { sleep.poll(cx) } else { Pin::new(&mut unconstrained(sleep)).poll(cx) }.map(Ok)
        })
    }
}
