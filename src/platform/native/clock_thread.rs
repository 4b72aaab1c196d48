//! The thread behind the system clock's timers.

use std::{
    sync::{Arc, LazyLock},
    thread,
    time::Instant,
};

use crate::{Clock, clock::TimerQueue};

static TIMERS: LazyLock<Arc<TimerQueue>> = LazyLock::new(|| {
    let driver = thread::Builder::new().name("seltzer-clock".into()).spawn(drive);
    let driver = driver.expect("the system refused a thread for seltzer's clock");
    Arc::new(TimerQueue::new(None, move || driver.thread().unpark()))
});

pub(crate) fn real_time() -> Clock {
    Clock::from_queue(TIMERS.clone())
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
