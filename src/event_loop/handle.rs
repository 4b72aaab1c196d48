//! `LoopHandle`, through which any thread gives a loop work.

use std::{fmt, sync::Arc, time::Duration};

use super::inbox::{Inbox, Job};
use crate::{
    Deferred, Promise,
    executor::{BoxFuture, Execute, Runtime, SpawnError},
    promise::timer,
};

/// Gives an [`EventLoop`](super::EventLoop) work from any thread. Two handles are equal if they belong to the same
/// loop.
///
/// A handle does not keep its loop alive. Once the loop has been dropped, new jobs are dropped without running, and
/// chains end with [`Abandoned`](crate::Error::Abandoned).
///
/// ```
/// use seltzer::EventLoop;
///
/// let main = EventLoop::new();
/// let handle = main.handle();
/// std::thread::spawn(move || {
///     handle.post(|| assert!(EventLoop::current().is_some()));
///     handle.quit();
/// });
/// main.run();
/// ```
#[derive(Clone)]
pub struct LoopHandle(pub(super) Arc<Inbox>);

impl LoopHandle {
    /// Returns a chain that resolves once the jobs that are queued now have run. Its callbacks run on the loop.
    pub fn job(&self) -> Deferred<()> {
        let (promise, deferred) = Promise::new(&self.0.executor());
        self.post(|| promise.resolve(()));
        deferred
    }

    /// Returns a chain that resolves after `time` on the loop's clock. Canceling it frees the timer immediately.
    pub fn timeout(&self, time: Duration) -> Deferred<()> {
        timer(&self.0.executor(), &self.0.clock(), time)
    }

    /// Returns a chain that resolves when no job is ready and no timer is due. If several are waiting, the oldest
    /// resolves first, and the next waits until the loop is idle again.
    pub fn idle(&self) -> Deferred<()> {
        let (promise, deferred) = Promise::new(&self.0.executor());
        self.0.push_idler(Box::new(|| promise.resolve(())));
        deferred
    }

    /// Runs `job` on the loop, after the jobs queued before it.
    pub fn post(&self, job: impl FnOnce() + Send + 'static) {
        self.0.push(Job::Call(Box::new(job)));
    }

    /// Like `post`, but `update` may run ahead of earlier jobs, and `turn` runs it before returning even if the budget
    /// is spent.
    pub(crate) fn post_widget_update(&self, update: impl FnOnce() + Send + 'static) {
        self.0.push_widget_update(Box::new(update));
    }

    /// Makes [`run`](super::EventLoop::run) return once the jobs that are queued now have run. Jobs that are queued
    /// later stay in the queue. If the loop is not inside `run`, the next call of `run` returns instead.
    pub fn quit(&self) {
        self.0.push(Job::Quit);
    }
}

impl Execute for LoopHandle {
    fn execute(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
        self.0.submit(task)
    }
}

impl PartialEq for LoopHandle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for LoopHandle {}

impl fmt::Debug for LoopHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LoopHandle").field(&Arc::as_ptr(&self.0)).finish()
    }
}
