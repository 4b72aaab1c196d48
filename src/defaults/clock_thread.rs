//! The thread that fires the system clock's timers.

use std::{
    sync::{Arc, LazyLock},
    thread::{self, Thread},
    time::Instant,
};

use crate::clock::TimerQueue;

static TIMERS: LazyLock<Arc<TimerQueue>> = LazyLock::new(|| Arc::new(TimerQueue::new(None, || DRIVER.unpark())));

/// The thread is started when the first timer is set.
static DRIVER: LazyLock<Thread> = LazyLock::new(|| {
    let driver = thread::Builder::new().name("seltzer-clock".into()).spawn(drive);
    driver.expect("the system refused a thread for seltzer's clock").thread().clone()
});

pub(super) fn system_timers() -> Arc<TimerQueue> {
    TIMERS.clone()
}

fn drive() {
    loop {
        TIMERS.fire_due();
        match TIMERS.next_deadline() {
            Some(deadline) => thread::park_timeout(deadline.saturating_duration_since(Instant::now())),
            None => thread::park(),
        }
    }
}
