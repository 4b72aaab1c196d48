//! A queue of timers in real or virtual time. Its *driver*, an event loop or the clock's thread, fires them.

use std::{
    collections::BTreeMap,
    mem,
    sync::Arc,
    task::{Poll, Waker},
};

use super::ClockEnded;
use crate::{
    Instant,
    executor::contain,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// Timers are sorted by deadline, and then in the order in which they were created.
type Key = (Instant, u64);

pub(crate) struct TimerQueue {
    state: Mutex<TimerState>,
    /// While this is false no timer is waiting, so a busy loop need not lock `state` on each turn. It changes only under
    /// that lock.
    may_have_timers: AtomicBool,
    is_virtual: bool,
    /// Tells the driver that the next deadline has moved closer.
    wake_driver: Box<dyn Fn() + Send + Sync>,
}

struct TimerState {
    /// This is a tree and not a heap, so that a canceled timer can be removed immediately.
    waiting: BTreeMap<Key, Waker>,
    /// The number of timers created so far.
    created: u64,
    virtual_now: Option<Instant>,
    closed: bool,
}

impl TimerState {
    fn now(&self) -> Instant {
        self.virtual_now.unwrap_or_else(Instant::now)
    }
}

impl TimerQueue {
    pub(crate) fn new(virtual_now: Option<Instant>, wake_driver: impl Fn() + Send + Sync + 'static) -> Self {
        let state = Mutex::new(TimerState { waiting: BTreeMap::new(), created: 0, virtual_now, closed: false });
        Self {
            state,
            may_have_timers: AtomicBool::new(false),
            is_virtual: virtual_now.is_some(),
            wake_driver: Box::new(wake_driver),
        }
    }

    pub(crate) fn is_virtual(&self) -> bool {
        self.is_virtual
    }

    pub(crate) fn now(&self) -> Instant {
        if self.is_virtual { self.state.lock().now() } else { Instant::now() }
    }

    /// Moves virtual time forward to `time`. An earlier time has no effect.
    pub(crate) fn advance_to(&self, time: Instant) {
        if let Some(now) = &mut self.state.lock().virtual_now {
            *now = time.max(*now);
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.state.lock().waiting.first_key_value().map(|((deadline, _), _)| *deadline)
    }

    /// Wakes, in order, the timers that are due when this is called.
    #[inline]
    pub(crate) fn fire_due(&self) {
        if self.may_have_timers.load(Relaxed) {
            self.wake_each_due();
        }
    }

    fn wake_each_due(&self) {
        let mut now = None;
        while let Some(waker) = self.take_due(&mut now) {
            contain("a timer's waker", || waker.wake());
        }
    }

    /// Removes the first timer if it is due. `now` caches the time, so that the clock is read at most once for a series
    /// of calls.
    fn take_due(&self, now: &mut Option<Instant>) -> Option<Waker> {
        let mut state = self.state.lock();
        self.may_have_timers.store(!state.waiting.is_empty(), Relaxed);
        let (&(deadline, _), _) = state.waiting.first_key_value()?;
        if deadline > *now.get_or_insert_with(|| state.now()) {
            return None;
        }
        state.waiting.pop_first().map(|(_, waker)| waker)
    }

    /// Marks the driver as gone, and wakes every timer so that its next poll returns `ClockEnded`.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        let waiting = mem::take(&mut state.waiting);
        drop(state);
        for waker in waiting.into_values() {
            contain("a timer's waker", || waker.wake());
        }
    }
}

pub(super) struct Timer {
    timers: Arc<TimerQueue>,
    key: Key,
    is_set: bool,
}

impl Timer {
    pub(super) fn new(timers: Arc<TimerQueue>, deadline: Instant) -> Self {
        let mut state = timers.state.lock();
        state.created += 1;
        let key = (deadline, state.created);
        drop(state);
        Self { timers, key, is_set: false }
    }

    pub(super) fn poll(&mut self, waker: &Waker) -> Poll<Result<(), ClockEnded>> {
        let waker = waker.clone();
        let mut state = self.timers.state.lock();
        if self.key.0 <= state.now() {
            drop(state);
            self.unset();
            return Poll::Ready(Ok(()));
        }
        if state.closed {
            return Poll::Ready(Err(ClockEnded));
        }
        self.is_set = true;
        self.timers.may_have_timers.store(true, Relaxed);
        let replaced = state.waiting.insert(self.key, waker);
        let is_next = state.waiting.first_key_value().is_some_and(|(key, _)| *key == self.key);
        drop(state);
        if is_next && replaced.is_none() {
            (self.timers.wake_driver)();
        }
        Poll::Pending
    }

    fn unset(&mut self) {
        if mem::take(&mut self.is_set) {
            // The waker is bound to a name, so that it is dropped after the lock is released.
            let _waker = self.timers.state.lock().waiting.remove(&self.key);
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.unset();
    }
}
