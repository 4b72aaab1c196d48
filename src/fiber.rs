//! Computations that can be suspended and resumed, and tools for sharing a thread.
//!
//! A [`Fiber`] runs on an executor, and can park until another task or thread unparks it. A [`Continuation`] has no
//! executor: its caller runs it from one suspension to the next. Both are futures, and have no stack of their own.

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

/// A task that can park until another task or thread unparks it. Dropping the fiber cancels it.
///
/// Awaiting it returns the body's output. It returns [`Error::Panicked`] if the body panicked, and [`Error::Abandoned`]
/// if the executor refused or dropped the fiber.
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
/// Panics if it is awaited before [`start`](Fiber::start), or polled after it has returned its output.
#[must_use = "a fiber runs only after `start`, and dropping it cancels it"]
pub struct Fiber<T> {
    shared: Arc<SharedState>,
    /// Spawns the body, and is taken by `start`. The mutex only makes the fiber `Sync`.
    launch: Mutex<Option<Launch<T>>>,
    task: Option<Task<T>>,
}

type Launch<T> = Box<dyn FnOnce() -> Task<T> + Send>;

impl<T: Send + 'static> Fiber<T> {
    /// Creates a fiber in the state [`New`](FiberState::New). After [`start`](Self::start), `body` is called on
    /// `scheduler`.
    pub fn new<Fut: Future<Output = T> + Send + 'static>(
        scheduler: &Executor,
        body: impl FnOnce(Parker) -> Fut + Send + 'static,
    ) -> Self {
        let shared = SharedState::new();
        let (alive, scheduler) = (DoneOnDrop(shared.clone()), scheduler.clone());
        let launch = move || scheduler.execute(async move { body(alive.parker()).await });
        Self { shared, launch: Mutex::new(Some(Box::new(launch))), task: None }
    }

    /// Starts the fiber on its executor.
    ///
    /// # Panics
    ///
    /// Panics if the fiber has already been started.
    #[track_caller]
    pub fn start(&mut self) {
        let launch =
            self.launch.get_mut().take().expect("`Fiber::start` was called twice: use `unpark` to wake a fiber");
        self.shared.start();
        self.task = Some(launch());
    }

    /// Returns a handle that can unpark this fiber from any thread.
    pub fn unparker(&self) -> Unparker {
        Unparker(self.shared.clone())
    }

    /// Returns the fiber's current state. Another thread may change it at any time.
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
