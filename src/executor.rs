//! Executors, which run asynchronous work.
//!
//! An [`Executor`] runs work on tokio, on an [`EventLoop`](crate::EventLoop), or on any runtime that implements
//! [`Execute`]. Runtimes, loops and their handles can be dropped in any order.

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

/// Implement this trait to run seltzer's work on another async runtime, and pass the runtime to [`Executor::with`].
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
    /// Spawns `task`. The runtime may poll it on any thread.
    ///
    /// The runtime may refuse the task, or drop it at any point. The work then ends with
    /// [`Abandoned`](crate::Error::Abandoned). A panic in this method counts as a refusal.
    ///
    /// Dropping a task can call `execute` again, so do not drop one while you hold a lock that `execute` takes. A task
    /// that [yields](crate::fiber::yield_now) also calls `execute`, to queue a small task that wakes it.
    ///
    /// The runtime may run the task inside this call. Tasks that start one another still do not overflow the stack, but
    /// a promise's callbacks then run inside [`resolve`](crate::Promise::resolve).
    fn execute(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError>;
}

/// The implementation of an [`Executor`]. Unlike [`Execute`], it also controls blocking work, because virtual time must
/// stop while such work runs.
pub(crate) trait Runtime: Send + Sync + 'static {
    fn name(&self) -> &'static str;

    fn submit(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError>;

    fn submit_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        platform::spawn_blocking(work);
    }

    /// Wakes a task in such a way that another of the runtime's threads can run it while the calling thread stays busy.
    fn wake_for_any_worker(&self, task: Waker) {
        task.wake();
    }
}

/// A handle to an async runtime. Cloning it is cheap.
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
    /// Creates an executor that runs futures on `runtime`, and blocking work on a shared thread pool.
    pub fn with(runtime: Arc<dyn Execute>) -> Self {
        Self(Arc::new(Foreign(runtime)))
    }

    pub(crate) fn from_runtime(runtime: Arc<dyn Runtime>) -> Self {
        Self(runtime)
    }

    /// Spawns `work`, which runs whether or not you await the returned task. Dropping the task cancels the work.
    #[doc(alias = "spawn")]
    pub fn execute<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Task<T> {
        let (task, future) = Task::of_future(work);
        // If the runtime refuses the future, dropping it makes the task end with `Abandoned`.
        let _ = self.submit(Box::pin(future));
        task
    }

    /// Runs `work` on a thread where it may block. Dropping the task cancels the work only if it has not started.
    ///
    /// When the thread pool is full, work waits for a free thread. By default, tokio's pool has up to 512 threads, and
    /// the pool that the other executors share has up to 500.
    ///
    /// # Panics
    ///
    /// Panics in a browser, which has no threads.
    #[doc(alias = "spawn_blocking")]
    pub fn execute_blocking<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        let (task, closure) = Task::of_closure(work);
        self.submit_blocking(Box::new(closure));
        task
    }

    /// Spawns `task` without a `Task` handle. The runtime may still drop it after returning `Ok`, so a caller that
    /// needs to know must detect that drop.
    pub(crate) fn submit(&self, task: BoxFuture<'static, ()>) -> Result<(), SpawnError> {
        nesting::submit(&self.0, task)
    }

    /// Returns a number that identifies this executor and its clones.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Wakes one of this executor's tasks so that any worker thread can run it. Use this inside a user's task, which
    /// may keep the current thread busy for a long time.
    pub(crate) fn wake_for_any_worker(&self, task: Waker) {
        self.0.wake_for_any_worker(task);
    }

    /// Runs `work` on a thread where it may block. Virtual time and tokio's paused time do not move until `work` has
    /// returned and been dropped.
    pub(crate) fn submit_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        self.0.submit_blocking(work);
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Executor({})", self.0.name())
    }
}

/// Runs user code that has no caller to receive its panic. A panic is logged and gives `None`. `what` names the code in
/// the log.
pub(crate) fn contain<R>(what: &'static str, work: impl FnOnce() -> R) -> Option<R> {
    Panic::catch(work).inspect_err(|panic| tracing::error!(%panic, "{what} panicked")).ok()
}
