//! Where asynchronous work runs.
//!
//! An [`Executor`] stands for tokio, an [`EventLoop`](crate::EventLoop), or any runtime that implements [`Execute`].

mod foreign;
mod nesting;
mod task;
#[cfg(feature = "tokio")]
mod tokio;

use std::{fmt, sync::Arc, task::Waker};

use foreign::Foreign;
pub(crate) use foreign::wake_after_others;
pub use futures::{future::BoxFuture, task::SpawnError};
pub use task::Task;

use crate::{Panic, platform};

/// All that a runtime has to provide.
///
/// ```
/// use std::sync::Arc;
/// use seltzer::executor::{BoxFuture, Execute, Executor, SpawnError};
///
/// struct ThreadPerTask;
///
/// impl Execute for ThreadPerTask {
///     fn execute(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
///         let thread = std::thread::Builder::new().spawn(|| futures::executor::block_on(task));
///         thread.map(drop).map_err(|_| SpawnError::shutdown())
///     }
/// }
///
/// let task = Executor::with(Arc::new(ThreadPerTask)).execute(async { 6 * 7 });
/// assert_eq!(futures::executor::block_on(task), Ok(42));
/// ```
pub trait Execute: Send + Sync + 'static {
    /// Polls `task` to its end, now or later, on any thread.
    ///
    /// Work that is refused or dropped ends as [`Abandoned`](crate::Error::Abandoned), and a panic here counts as a
    /// refusal. Dropping a task can call `execute` again, so do not drop one while holding a lock that this takes.
    /// A task that [yields](crate::fiber::yield_now) calls it too, with a small task that wakes the first.
    fn execute(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError>;
}

/// What stands behind an [`Executor`]. Unlike [`Execute`], it has a say in blocking work, which virtual time needs.
pub(crate) trait Runtime: Send + Sync + 'static {
    fn name(&self) -> &'static str;

    fn submit(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError>;

    fn submit_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        platform::spawn_blocking(work);
    }

    /// Wakes a task so that it does not wait for the calling thread, if the runtime has others.
    fn wake_for_any_worker(&self, task: Waker) {
        task.wake();
    }
}

/// A cheap, cloneable handle on a runtime.
///
/// ```
/// use seltzer::EventLoop;
///
/// let main = EventLoop::new();
/// let sum = main.executor().execute_blocking(|| (1..=100).sum::<u32>());
/// assert_eq!(main.block_on(sum), Ok(5050));
/// ```
#[derive(Clone)]
pub struct Executor(Arc<dyn Runtime>);

impl Executor {
    /// Runs work on any runtime. Blocking work goes to a shared pool of threads.
    pub fn with(runtime: Arc<dyn Execute>) -> Self {
        Self(Arc::new(Foreign(runtime)))
    }

    pub(crate) fn from_runtime(runtime: Arc<dyn Runtime>) -> Self {
        Self(runtime)
    }

    /// Starts `work`, which then needs no polling. Dropping the task cancels it.
    #[doc(alias = "spawn")]
    pub fn execute<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Task<T> {
        let (task, future) = Task::of_future(work);
        // A refused future is dropped, which tells the task.
        let _ = self.submit(Box::pin(future));
        task
    }

    /// Runs `work` on a thread where it may block. Dropping the task cancels it only if it has not begun.
    #[doc(alias = "spawn_blocking")]
    pub fn execute_blocking<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        let (task, closure) = Task::of_closure(work);
        self.submit_blocking(Box::new(closure));
        task
    }

    /// Starts `task` with nothing wrapped around it. `Ok` is no promise that it will run: only its drop tells.
    pub(crate) fn submit(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
        nesting::submit(&self.0, task)
    }

    /// The same for all clones of this handle.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Wakes one of its tasks, from a task of the user's that may go on to keep its thread for a long time.
    pub(crate) fn wake_for_any_worker(&self, task: Waker) {
        self.0.wake_for_any_worker(task);
    }

    /// Runs `work` on a thread. Virtual and paused time stand still until it has returned and been dropped.
    pub(crate) fn submit_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        self.0.submit_blocking(work);
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Executor({})", self.0.name())
    }
}

/// Runs user code whose panic has no caller to return to. `what` names that code in the log.
pub(crate) fn contain<R>(what: &'static str, work: impl FnOnce() -> R) -> Option<R> {
    Panic::catch(work).inspect_err(|panic| tracing::error!(%panic, "{what} panicked")).ok()
}
