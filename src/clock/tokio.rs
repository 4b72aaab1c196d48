//! Tokio's time, without the panics that tokio has for a runtime that has shut down and a thread that is ending.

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
    runtime::Handle,
    task::{AbortHandle, coop::unconstrained},
};

use super::{Clock, ClockEnded, Source};

impl Clock {
    /// The time of this tokio runtime, paused or not, from any thread. Needs the default feature `tokio`.
    ///
    /// As with tokio's own timers, sleeping panics if the runtime was built without `enable_time`. Once the runtime has
    /// shut down, a sleep never ends. From its first sleep until it is dropped, the clock keeps one idle task there.
    pub fn tokio(handle: Handle) -> Self {
        Self(Source::Tokio(Arc::new(TokioClock::new(handle))))
    }
}

pub(super) struct TokioClock {
    handle: Handle,
    /// Started by the first sleep.
    lookout: OnceLock<Lookout>,
}

/// Tokio cannot be asked whether it has shut down, and polling a timer then panics. But a runtime drops its tasks before
/// it stops its timers, so a task that never ends gives notice.
struct Lookout {
    /// A timer is polled only under a read lock of this, which thus holds up a shutdown on another thread.
    has_ended: Arc<RwLock<bool>>,
    task: AbortHandle,
}

struct SetOnDrop(Arc<RwLock<bool>>);

impl Drop for SetOnDrop {
    fn drop(&mut self) {
        *self.0.write() = true;
    }
}

impl Lookout {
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

impl Drop for Lookout {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl TokioClock {
    fn new(handle: Handle) -> Self {
        Self { handle, lookout: OnceLock::new() }
    }

    pub(super) fn now(&self) -> Instant {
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

/// Runs `work` where tokio's thread-local exists. In the destructor of another it may be gone, and then only a new
/// thread has one.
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
    /// Unless `counts_as_work`, it takes nothing from the budget of the tokio task that polls it. Tokio wakes a sleep
    /// early when that is used up.
    pub(super) fn poll(&mut self, waker: &Waker, counts_as_work: bool) -> Poll<Result<(), ClockEnded>> {
        let lookout = self.clock.lookout.get_or_init(|| Lookout::start(&self.clock.handle));
        let has_ended = lookout.has_ended.read_recursive();
        if *has_ended {
            return Poll::Ready(Err(ClockEnded));
        }
        with_thread_locals(|| {
            let (sleep, cx) = (self.sleep.as_mut(), &mut Context::from_waker(waker));
            if counts_as_work { sleep.poll(cx) } else { Pin::new(&mut unconstrained(sleep)).poll(cx) }.map(Ok)
        })
    }
}
