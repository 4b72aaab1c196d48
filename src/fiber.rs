//! Computations that pause and go on: continuations, fibers, and ways to share a thread.
//!
//! A [`Continuation`] is a future that its caller runs from one suspension to the next. A [`Fiber`] is one with a
//! scheduler, which parks until it is unparked. Neither has a stack of its own.

mod budget;
mod continuation;
mod parking;

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

pub use budget::{Budget, yield_now};
pub use continuation::{Continuation, Suspender};
use parking::{DoneOnDrop, SharedState};
pub use parking::{FiberState, Parker, Unparker};

use crate::{Error, Executor, Task, sync::Mutex};

/// A continuation plus a scheduler. Dropping it cancels it.
///
/// Awaiting it gives the body's output, [`Error::Panicked`] or [`Error::Abandoned`].
///
/// ```
/// use seltzer::{EventLoop, fiber::{Fiber, FiberState}};
///
/// let main = EventLoop::new();
/// let mut fiber = Fiber::new(&main.executor(), |parker| async move {
///     parker.park().await;
///     "woken"
/// });
/// fiber.start();
/// main.run_until_stalled();
/// assert_eq!(fiber.state(), FiberState::Paused);
/// fiber.unparker().unpark();
/// assert_eq!(main.block_on(fiber), Ok("woken"));
/// ```
///
/// # Panics
///
/// If it is awaited before [`start`](Fiber::start), or polled after it has given its output.
#[must_use = "a fiber runs only after `start`, and dropping it cancels it"]
pub struct Fiber<T> {
    shared: Arc<SharedState>,
    /// Until `start`. The lock only makes the fiber `Sync`.
    launch: Mutex<Option<Launch<T>>>,
    task: Option<Task<T>>,
}

type Launch<T> = Box<dyn FnOnce() -> Task<T> + Send>;

impl<T: Send + 'static> Fiber<T> {
    /// A fiber in the state [`New`](FiberState::New). `body` is called on `scheduler`, after [`start`](Self::start).
    pub fn new<Fut: Future<Output = T> + Send + 'static>(
        scheduler: &Executor,
        body: impl FnOnce(Parker) -> Fut + Send + 'static,
    ) -> Self {
        let shared = SharedState::new();
        let (alive, scheduler) = (DoneOnDrop(shared.clone()), scheduler.clone());
        let launch = move || scheduler.execute(async move { body(alive.parker()).await });
        Self { shared, launch: Mutex::new(Some(Box::new(launch))), task: None }
    }

    /// Hands the fiber to its scheduler.
    ///
    /// # Panics
    ///
    /// If it has been started before.
    #[track_caller]
    pub fn start(&mut self) {
        let launch =
            self.launch.get_mut().take().expect("`Fiber::start` was called twice: use `unpark` to wake a fiber");
        self.shared.start();
        self.task = Some(launch());
    }

    /// A handle that wakes this fiber from any thread.
    pub fn unparker(&self) -> Unparker {
        Unparker(self.shared.clone())
    }

    /// The state at this moment, which another thread may change at the next.
    pub fn state(&self) -> FiberState {
        self.shared.state()
    }
}

impl<T> Future for Fiber<T> {
    type Output = Result<T, Error>;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(self.task.as_mut().expect("a new `Fiber` was awaited, and would never end: call `start` first"))
            .poll(cx)
    }
}

impl<T> fmt::Debug for Fiber<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fiber").field(&self.shared.state()).finish()
    }
}
