//! `Clock`, one interface to system time, tokio's time, virtual time and user-defined time.

mod asleep;
#[cfg(not(all(feature = "tokio", not(all(target_family = "wasm", target_os = "unknown")))))]
mod no_tokio;
mod queue;
#[cfg(all(feature = "tokio", not(all(target_family = "wasm", target_os = "unknown"))))]
mod tokio;

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

pub(crate) use asleep::Moment;
#[cfg(not(all(feature = "tokio", not(all(target_family = "wasm", target_os = "unknown")))))]
use no_tokio::{TokioClock, TokioSleep};
use queue::Timer;
pub(crate) use queue::TimerQueue;

#[cfg(all(feature = "tokio", not(all(target_family = "wasm", target_os = "unknown"))))]
use self::tokio::{TokioClock, TokioSleep};
use crate::{Instant, executor::BoxFuture, sync::Mutex};

/// Longer waits are shortened to this, so that adding a wait to an `Instant` cannot overflow.
pub(crate) const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// A source of time: the system's, a tokio runtime's, an [`EventLoop`](crate::EventLoop)'s, which may be virtual, or
/// [your own](TimeSource).
///
/// ```
/// use std::time::Duration;
/// use seltzer::EventLoop;
///
/// let main = EventLoop::with_virtual_time();
/// let clock = main.clock();
/// let start = clock.now();
/// main.block_on(clock.sleep(Duration::from_secs(3600)));
/// assert_eq!(clock.now() - start, Duration::from_secs(3600));
/// ```
///
/// # When the machine sleeps
///
/// On some systems and in some browsers, the clock stops while the machine is suspended. A timer then fires late by the
/// length of the suspension. For example, if a laptop sleeps for an hour during a 30-second timeout, the timeout still
/// has the rest of its 30 seconds to run when the laptop wakes. This applies to every timer in the library: debounces,
/// intervals, timeouts, retries and polling. If something must happen at a time of day, check the wall clock at short
/// intervals instead of setting one long timer.
///
/// The ages of a [`Cache`](crate::Cache)'s entries do include the time that the machine was asleep.
///
/// # When the runtime shuts down
///
/// Once a clock's tokio runtime or event loop is gone, its timers never fire. A promise's
/// [`timeout`](crate::Deferred::timeout) then ends with [`Abandoned`](crate::Error::Abandoned). So do a pipeline's
/// items that are waiting for a retry, or for a timer that their strategy has set.
///
/// # Many timers
///
/// A graph fires its due timers in order of deadline, and lets other tasks run after the first 64. While timers remain
/// due, it fires more of them in each turn, until it keeps up with the code that sets them.
#[derive(Clone)]
pub struct Clock(Source);

#[derive(Clone)]
enum Source {
    System(Arc<TimerQueue>),
    Loop(Arc<TimerQueue>),
    #[allow(dead_code, reason = "not every platform has it")]
    Tokio(Arc<TokioClock>),
    Custom(Arc<dyn TimeSource>),
}

/// A user-defined source of time, such as the clock of a game or a simulation. Pass it to [`Clock::from_source`].
///
/// ```
/// use std::time::Duration;
/// use seltzer::{Clock, EventLoop, Instant, TimeSource, executor::BoxFuture};
///
/// /// Runs ten times as fast as another clock.
/// struct FastForward(Clock, Instant);
///
/// impl TimeSource for FastForward {
///     fn now(&self) -> Instant {
///         self.1 + (self.0.now() - self.1) * 10
///     }
///
///     fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
///         Box::pin(self.0.sleep(deadline.saturating_duration_since(self.now()) / 10))
///     }
/// }
///
/// let main = EventLoop::with_virtual_time();
/// let start = main.clock().now();
/// let fast = Clock::from_source(FastForward(main.clock(), start));
/// main.block_on(fast.sleep(Duration::from_secs(60)));
/// assert_eq!(main.clock().now() - start, Duration::from_secs(6));
/// ```
pub trait TimeSource: Send + Sync + 'static {
    /// Returns the current time, which must never go backwards. This can be called on any thread and while a graph is
    /// locked, so it must not wait for a graph.
    fn now(&self) -> Instant;

    /// Returns a future that completes once [`now`](Self::now) has reached `deadline`. The future is dropped if the
    /// timer is no longer needed.
    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()>;
}

impl Clock {
    /// Creates a clock that takes its time and its timers from `source`.
    pub fn from_source(source: impl TimeSource) -> Self {
        Self(Source::Custom(Arc::new(source)))
    }

    pub(crate) fn with_system_timers(timers: Arc<TimerQueue>) -> Self {
        Self(Source::System(timers))
    }

    pub(crate) fn from_queue(timers: Arc<TimerQueue>) -> Self {
        Self(Source::Loop(timers))
    }

    /// Returns the current time on this clock.
    pub fn now(&self) -> Instant {
        match &self.0 {
            Source::System(_) => Instant::now(),
            Source::Loop(timers) => timers.now(),
            Source::Tokio(clock) => clock.now(),
            Source::Custom(source) => source.now(),
        }
    }

    /// Returns a future that completes `time` after this call. Any executor can poll it, and dropping it frees the
    /// timer immediately.
    ///
    /// A wait of more than a hundred years counts as a hundred years.
    pub fn sleep(&self, time: Duration) -> impl Future<Output = ()> + Send + use<> {
        self.sleep_until(self.after(time))
    }

    /// Returns the instant that is `time` from now, but at most a century away.
    pub(crate) fn after(&self, time: Duration) -> Instant {
        self.now() + time.min(CENTURY)
    }

    pub(crate) fn sleep_until(&self, deadline: Instant) -> Sleep {
        Sleep(match &self.0 {
            Source::System(timers) | Source::Loop(timers) => SleepOn::Queue(Timer::new(timers.clone(), deadline)),
            Source::Tokio(clock) => SleepOn::Tokio(clock.sleep_until(deadline)),
            Source::Custom(source) => SleepOn::Custom(Mutex::new(source.sleep_until(deadline))),
        })
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match &self.0 {
            Source::System(_) => "Clock(system)",
            Source::Loop(timers) if timers.is_virtual() => "Clock(virtual)",
            Source::Loop(_) => "Clock(event loop)",
            Source::Tokio(_) => "Clock(tokio)",
            Source::Custom(_) => "Clock(custom)",
        })
    }
}

/// The error for a timer that will never fire, because its clock's loop or runtime is gone.
pub(crate) struct ClockEnded;

/// A future that completes at a deadline, or never if its clock shuts down first. The first poll sets the timer, and
/// dropping the future frees it.
#[must_use = "futures do nothing unless polled"]
pub(crate) struct Sleep(SleepOn);

enum SleepOn {
    Queue(Timer),
    Tokio(TokioSleep),
    /// The mutex is never locked. It only makes the future of [`Clock::sleep`] `Sync`.
    Custom(Mutex<BoxFuture<'static, ()>>),
}

impl Sleep {
    /// Polls the sleep with a waker that does not belong to a task. Unless the sleep [needs a
    /// task](Self::needs_a_task), the waker is woken only at the deadline or when the clock shuts down.
    pub(crate) fn arm(&mut self, waker: &Waker) -> Poll<Result<(), ClockEnded>> {
        match &mut self.0 {
            SleepOn::Queue(timer) => timer.poll(waker),
            SleepOn::Tokio(sleep) => sleep.poll(waker, false),
            SleepOn::Custom(sleep) => sleep.get_mut().as_mut().poll(&mut Context::from_waker(waker)).map(Ok),
        }
    }

    /// Returns whether this sleep comes from a [`TimeSource`]. Such a future may wake its waker at any time, even while
    /// it holds a lock of its own, so it must be polled by a real task.
    pub(crate) fn needs_a_task(&self) -> bool {
        matches!(self.0, SleepOn::Custom(_))
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let polled = match &mut self.0 {
            SleepOn::Tokio(sleep) => sleep.poll(cx.waker(), true),
            _ => self.arm(cx.waker()),
        };
        if let Poll::Ready(Ok(())) = polled { Poll::Ready(()) } else { Poll::Pending }
    }
}
