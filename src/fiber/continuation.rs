//! A future that its caller runs by hand.

use std::{
    fmt,
    task::{Context, Poll, Waker},
};

use super::yield_now;
use crate::{executor::BoxFuture, sync::Mutex};

/// A computation that its caller runs from one suspension to the next, without an executor.
///
/// ```
/// use std::task::Poll;
/// use seltzer::fiber::Continuation;
///
/// let mut steps = Continuation::new(|suspender| async move {
///     suspender.suspend().await;
///     "done"
/// });
/// assert_eq!(steps.run(), Poll::Pending);
/// assert_eq!(steps.run(), Poll::Ready("done"));
/// ```
#[must_use = "a continuation does nothing until it is run"]
#[doc(alias = "coroutine")]
pub struct Continuation<T> {
    /// This is `None` once the body has finished. The mutex only makes the continuation `Sync`.
    rest: Mutex<Option<BoxFuture<'static, T>>>,
}

impl<T> Continuation<T> {
    /// Creates a continuation. The first [`run`](Self::run) calls `body`.
    pub fn new<Fut: Future<Output = T> + Send + 'static>(body: impl FnOnce(Suspender) -> Fut + Send + 'static) -> Self {
        Self { rest: Mutex::new(Some(Box::pin(async move { body(Suspender(())).await }))) }
    }

    /// Runs the body until it suspends or finishes. Awaiting any future that is not ready also suspends it.
    ///
    /// # Panics
    ///
    /// Panics if the continuation has already finished. If the body panics, the panic continues here and the
    /// continuation is finished.
    #[track_caller]
    pub fn run(&mut self) -> Poll<T> {
        let slot = self.rest.get_mut();
        let mut rest = slot.take().expect("a finished `Continuation` was run: stop once `run` gives `Ready`");
        let poll = rest.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        if poll.is_pending() {
            *slot = Some(rest);
        }
        poll
    }
}

impl<T> fmt::Debug for Continuation<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let finished = self.rest.lock().is_none();
        f.debug_struct("Continuation").field("finished", &finished).finish()
    }
}

/// Lets a continuation's body suspend.
#[derive(Debug)]
pub struct Suspender(());

impl Suspender {
    /// Makes [`Continuation::run`] return `Pending`. The next call of `run` continues from here.
    pub async fn suspend(&self) {
        yield_now().await;
    }
}
