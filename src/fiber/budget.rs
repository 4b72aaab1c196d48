//! Sharing a thread with other work.

use std::{future::poll_fn, mem, task::Poll, time::Duration};

use crate::{Instant, executor::wake_after_others};

/// Lets the other ready work on this executor run before the caller continues.
///
/// This works on every runtime if the task was spawned through an [`Executor`](crate::Executor). A task that was
/// spawned directly on a runtime just wakes itself. Some runtimes, such as the thread pool of `futures`, then poll it
/// again immediately.
pub async fn yield_now() {
    let mut yielded = false;
    poll_fn(|cx| {
        if mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        wake_after_others(cx.waker());
        Poll::Pending
    })
    .await;
}

/// Lets long work share a thread, by yielding whenever a slice of real time is spent.
///
/// ```
/// use std::time::Duration;
/// use seltzer::{EventLoop, fiber::Budget};
///
/// let total = EventLoop::new().block_on(async {
///     let mut frame = Budget::new(Duration::from_millis(16));
///     let mut total = 0;
///     for row in 0..1000 {
///         total += row;
///         frame.checkpoint().await;
///     }
///     total
/// });
/// assert_eq!(total, 499_500);
/// ```
#[derive(Debug)]
pub struct Budget {
    slice: Duration,
    began: Instant,
}

impl Budget {
    /// Creates a budget whose first slice starts now.
    pub fn new(slice: Duration) -> Self {
        Self { slice, began: Instant::now() }
    }

    /// Yields if the current slice is spent, and otherwise returns immediately. It is cheap enough to call for every
    /// item of a long job. The next slice starts when the caller resumes.
    pub async fn checkpoint(&mut self) {
        if self.began.elapsed() >= self.slice {
            yield_now().await;
            self.began = Instant::now();
        }
    }
}
