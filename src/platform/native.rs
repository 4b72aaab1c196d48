//! A system with threads.

mod clock_thread;
mod shared_loop;
#[cfg(feature = "tokio")]
mod tokio_clock;

use std::sync::Arc;
pub use std::time::Instant;

pub(crate) use clock_thread::real_time;
pub(crate) use fastrand::f64 as random_fraction;
use shared_loop::SharedLoop;
#[cfg(feature = "tokio")]
pub(crate) use tokio_clock::{TokioClock, TokioSleep};

#[cfg(not(feature = "tokio"))]
pub(crate) use super::no_tokio::{TokioClock, TokioSleep};
#[cfg(seltzer_shuttle)]
pub(crate) use crate::sync::spawn_blocking;
use crate::{
    Clock, EventLoop, Executor,
    sync::{Condvar, MutexGuard},
};

pub(crate) fn default_executor() -> Executor {
    #[cfg(feature = "tokio")]
    if let Ok(handle) = tokio::runtime::Handle::try_current() {
        return Executor::tokio(handle);
    }
    Executor::from_runtime(Arc::new(SharedLoop))
}

pub(crate) fn default_clock() -> Clock {
    #[cfg(feature = "tokio")]
    if let Ok(handle) = tokio::runtime::Handle::try_current() {
        return Clock::tokio(handle);
    }
    Clock::system()
}

/// Runs `work` on the process's pool of threads for blocking work.
#[cfg(not(seltzer_shuttle))]
pub(crate) fn spawn_blocking(work: Box<dyn FnOnce() + Send>) {
    blocking::unblock(work).detach();
}

/// Blocks the thread until it is notified, or until the deadline.
pub(crate) fn wait<T>(notice: &Condvar, guard: &mut MutexGuard<'_, T>, deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => _ = notice.wait_until(guard, deadline),
        None => notice.wait(guard),
    }
}

pub(crate) fn check_threads(_method: &str) {}

pub(crate) fn check_may_drive(_: &EventLoop, _method: &str) {}

pub(crate) fn prepare() {}
