//! A promise that a clock resolves. It usually needs no task, so canceling it frees the timer there and then.

use std::{
    sync::Arc,
    task::{Poll, Wake, Waker},
    time::Duration,
};

use futures::FutureExt;

use super::{Deferred, Promise};
use crate::{Clock, Executor, Instant, sync::Mutex};

/// Resolves after `time`, or is abandoned if the clock's loop or runtime ends first.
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
        // A clock that ends wakes its timers early.
        if let Some(promise) = promise.filter(|_| self.clock.now() >= self.deadline) {
            promise.resolve(());
        }
    }
}
