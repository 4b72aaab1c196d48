//! A graph's timers. They share one timer of the clock, so that equal deadlines fire in a known order on any executor.

mod alarm;
mod firing;

use std::{
    collections::BTreeMap,
    mem,
    sync::{Arc, OnceLock, Weak},
    task::{Poll, Wake, Waker},
};

pub(crate) use alarm::Alarm;
use firing::FiringTask;

use crate::{
    Clock, Executor, Instant, Panic,
    clock::{ClockEnded, Sleep},
    engine::{Core, Engine, after_unlock},
    sync::Mutex,
};

/// Timers fire in the order of these fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TimerKey {
    pub(crate) deadline: Instant,
    owner: u64,
    serial: u64,
}

/// The owner of a timer. Unless the timer is canceled, exactly one of `expire`, `fail` and `abandon` is called, and the
/// timer is then gone.
///
/// Each is called under the graph's lock, with no transaction open. A panic goes to `on_panic`. The call can come just
/// after the timer was canceled.
pub(crate) trait Expire: Send + Sync {
    /// Called on the executor when the deadline has been reached.
    fn expire(self: Arc<Self>, core: &Core, key: TimerKey);

    /// The timer can never fire, because the clock panicked. Tokio's clock panics if its runtime was built without
    /// `enable_time`.
    fn fail(self: Arc<Self>, core: &Core, _key: TimerKey, panic: &Panic) {
        core.engine().report(panic.clone());
    }

    /// The timer can never fire, because the clock's runtime has ended or the executor would not run it.
    fn abandon(self: Arc<Self>, _core: &Core, _key: TimerKey) {}

    /// Whether to keep the timer if the executor refuses the task that would fire it, in case the executor accepts a
    /// later task. This is called under the timers' own lock.
    fn can_fire_late(&self) -> bool {
        false
    }
}

/// Why timers cannot fire.
#[derive(Clone)]
enum Failure {
    Panicked(Panic),
    Ended,
}

impl Failure {
    fn notify(&self, owner: Arc<dyn Expire>, core: &Core, key: TimerKey) {
        match self {
            Failure::Panicked(panic) => owner.fail(core, key, panic),
            Failure::Ended => owner.abandon(core, key),
        }
    }
}

pub(crate) struct Timers {
    executor: Executor,
    clock: Clock,
    engine: OnceLock<Weak<Engine>>,
    state: Mutex<TimerState>,
}

#[derive(Default)]
struct TimerState {
    waiting: BTreeMap<TimerKey, Arc<dyn Expire>>,
    /// The timers that were due when the executor refused a task, and that [can fire late](Expire::can_fire_late).
    missed: BTreeMap<TimerKey, Arc<dyn Expire>>,
    serial: u64,
    /// The deadline that the clock has been asked to wait for, and a number that identifies this request.
    asked: Option<(Instant, u64)>,
    /// The clock's timer, and its deadline. It was pending when last polled.
    sleep: Option<(Instant, Sleep)>,
    /// Whether a [`FiringTask`] exists. It sets the clock's timer again when it ends.
    is_firing: bool,
}

impl TimerState {
    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn next_deadline(&self) -> Option<Instant> {
        self.waiting.first_key_value().map(|(key, _)| key.deadline)
    }

    /// If `until` is `None`, every timer counts as due.
    fn has_due(&self, until: Option<Instant>) -> bool {
        self.next_deadline().is_some_and(|deadline| until.is_none_or(|until| deadline <= until))
    }

    fn restore_missed(&mut self) {
        self.waiting.extend(mem::take(&mut self.missed));
    }

    fn must_ask_clock(&self) -> bool {
        let next = self.next_deadline();
        let has_stale_sleep = next.is_none() && self.sleep.is_some();
        !self.is_firing && (self.asked.map(|(deadline, _)| deadline) != next || has_stale_sleep)
    }
}

impl Timers {
    pub(super) fn new(executor: Executor, clock: Clock) -> Arc<Self> {
        Arc::new(Self { executor, clock, engine: OnceLock::new(), state: Mutex::default() })
    }

    /// Connects the timers to their graph, which is made after them.
    pub(super) fn attach(&self, engine: &Arc<Engine>) {
        self.engine.get_or_init(|| Arc::downgrade(engine));
    }

    fn engine(&self) -> Option<Arc<Engine>> {
        self.engine.get()?.upgrade()
    }

    /// Returns a number that identifies a new owner of timers. Of two timers with equal deadlines, the older owner's
    /// fires first.
    pub(crate) fn new_owner(&self) -> u64 {
        self.state.lock().next_serial()
    }

    /// This may be called from any thread, with or without the graph's lock.
    pub(crate) fn set(self: &Arc<Self>, deadline: Instant, owner: u64, to_call: Arc<dyn Expire>) -> TimerKey {
        self.edit(|state| {
            let key = TimerKey { deadline, owner, serial: state.next_serial() };
            state.waiting.insert(key, to_call);
            key
        })
    }

    /// This may be called from any thread, with or without the graph's lock.
    pub(crate) fn cancel(self: &Arc<Self>, key: TimerKey) {
        self.edit(|state| state.waiting.remove(&key).or_else(|| state.missed.remove(&key)));
    }

    fn edit<R>(self: &Arc<Self>, edit: impl FnOnce(&mut TimerState) -> R) -> R {
        let mut state = self.state.lock();
        let edited = edit(&mut state);
        let must_ask_clock = state.must_ask_clock();
        drop(state);
        if must_ask_clock {
            let timers = self.clone();
            after_unlock(move || timers.ask_clock());
        }
        edited
    }

    /// Sets the clock's timer for the next deadline. That can call a toolkit's wake hook, so no lock is held meanwhile.
    fn ask_clock(self: Arc<Self>) {
        let mut state = self.state.lock();
        if !state.must_ask_clock() {
            return;
        }
        // If the graph is gone, no timer is needed.
        let deadline = state.next_deadline().filter(|_| self.engine.get().is_some_and(|it| it.strong_count() > 0));
        let asked = deadline.zip(Some(state.next_serial()));
        let old = state.sleep.take();
        state.asked = asked;
        drop(state);
        let old = old.filter(|(old, _)| Some(*old) == deadline);
        let Some(deadline) = deadline else { return };
        let waker = Waker::from(self.clone());
        let polled = Panic::catch(|| {
            let mut sleep = old.map_or_else(|| self.clock.sleep_until(deadline), |(_, sleep)| sleep);
            (sleep.arm(&waker), sleep)
        });
        match polled {
            Ok((Poll::Pending, sleep)) => {
                let mut state = self.state.lock();
                if state.asked == asked {
                    state.sleep = Some((deadline, sleep));
                }
            }
            Ok((Poll::Ready(Ok(())), _)) => FiringTask::start(self, None),
            Ok((Poll::Ready(Err(ClockEnded)), _)) => FiringTask::start(self, Some(Failure::Ended)),
            Err(panic) => FiringTask::start(self, Some(Failure::Panicked(panic))),
        }
    }
}

impl Wake for Timers {
    fn wake(self: Arc<Self>) {
        FiringTask::start(self, None);
    }
}
