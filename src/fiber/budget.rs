//! Sharing a thread with other work.

use std::{future::poll_fn, mem, task::Poll, time::Duration};

use crate::{Instant, executor::wake_after_others};

/// Lets the other work that is ready on this executor have a turn.
///
/// In a task that an [`Executor`](crate::Executor) started, that holds on any runtime. Elsewhere the task wakes itself,
/// and a runtime such as the `futures` pool may then poll it again at once.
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
    /// The first slice begins now.
    pub fn new(slice: Duration) -> Self {
        Self { slice, began: Instant::now() }
    }

    /// Yields only once the slice is spent, so long work can call it for every item. The next slice begins when the
    /// work has its turn again.
    pub async fn checkpoint(&mut self) {
        if self.began.elapsed() >= self.slice {
            yield_now().await;
            self.began = Instant::now();
        }
    }
}
