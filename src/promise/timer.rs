//! A promise that is resolved by a timer.
//!
//! With the built-in clocks, the timer's waker resolves the promise directly. No task is involved, so canceling the
//! chain frees the timer immediately.

use std::{
    sync::Arc,
    task::{Poll, Wake, Waker},
    time::Duration,
};

use futures::FutureExt;

use super::{Deferred, Promise};
use crate::{Clock, Executor, Instant, sync::Mutex};

/// Returns a chain that resolves after `time`. It ends with `Abandoned` if the clock's loop or runtime shuts down
/// first.
pub(crate) fn timer(scheduler: &Executor, clock: &Clock, time: Duration) -> Deferred<()> {
    let deadline = clock.after(time);
    let mut sleep = clock.sleep_until(deadline);
    if sleep.needs_a_task() {
        return Deferred::spawn(scheduler, sleep.map(Ok));
    }
    let (promise, deferred) = Promise::new(scheduler);
    let resolve = ResolveIfDue { promise: Mutex::new(Some(promise)), clock: clock.clone(), deadline };
    let waker = Waker::from(Arc::new(resolve));
    match sleep.arm(&waker) {
        Poll::Ready(_) => waker.wake(),
        Poll::Pending => deferred.keep_while_pending(sleep),
    }
    deferred
}

struct ResolveIfDue {
    promise: Mutex<Option<Promise<()>>>,
    clock: Clock,
    deadline: Instant,
}

impl Wake for ResolveIfDue {
    fn wake(self: Arc<Self>) {
        let promise = self.promise.lock().take();
        // A clock that shuts down wakes its timers early. The promise is then dropped, which abandons it.
        if let Some(promise) = promise.filter(|_| self.clock.now() >= self.deadline) {
            promise.resolve(());
        }
    }
}
