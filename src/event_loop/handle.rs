//! Giving a loop work from any thread.

use std::{fmt, sync::Arc, time::Duration};

use super::inbox::{Inbox, Job};
use crate::{
    Deferred, Promise,
    executor::{BoxFuture, Execute, Runtime, SpawnError},
    promise::timer,
};

/// Gives an [`EventLoop`](super::EventLoop) work from any thread. Handles of one loop are equal.
///
/// It does not keep the loop alive. Once that is dropped, jobs are dropped too, and chains end as
/// [`Abandoned`](crate::Error::Abandoned).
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
    /// Settles after the jobs queued before it. Its callbacks run on the loop.
    pub fn job(&self) -> Deferred<()> {
        let (promise, deferred) = Promise::new(&self.0.executor());
        self.post(|| promise.resolve(()));
        deferred
    }

    /// Settles after `time` on the loop's clock. Canceling it frees the timer at once.
    pub fn timeout(&self, time: Duration) -> Deferred<()> {
        timer(&self.0.executor(), &self.0.clock(), time)
    }

    /// Settles when no job is ready and no timer is due. Idlers take one such moment each, oldest first.
    pub fn idle(&self) -> Deferred<()> {
        let (promise, deferred) = Promise::new(&self.0.executor());
        self.0.push_idler(promise);
        deferred
    }

    /// Runs `job` on the loop, after the jobs queued before it.
    pub fn post(&self, job: impl FnOnce() + Send + 'static) {
        self.0.push(Job::Call(Box::new(job)));
    }

    /// As `post`, but it may go ahead of other jobs, and the end of a turn does not leave it waiting.
    pub(crate) fn post_widget_update(&self, update: impl FnOnce() + Send + 'static) {
        self.0.push_widget_update(Box::new(update));
    }

    /// Makes [`run`](super::EventLoop::run) return, after the jobs queued before this call. If the loop is not in
    /// `run`, this ends the next one. Later work stays queued.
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
