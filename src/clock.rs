//! System, tokio, virtual and the user's own time behind one type.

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

/// Longer waits are cut to this, which no `Instant` overflows on.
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

/// Time of your own, such as a game's or a simulator's, for [`Clock::from_source`].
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
    /// The time, which must never go back. It is called from any thread, also under a graph's lock, so it must not wait
    /// for a graph.
    fn now(&self) -> Instant;

    /// A future that ends once [`now`](Self::now) has reached `deadline`. It is dropped when no longer needed.
    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()>;
}

impl Clock {
    /// Time as `source` tells it.
    pub fn from_source(source: impl TimeSource) -> Self {
        Self(Source::Custom(Arc::new(source)))
    }

    pub(crate) fn with_system_timers(timers: Arc<TimerQueue>) -> Self {
        Self(Source::System(timers))
    }

    pub(crate) fn from_queue(timers: Arc<TimerQueue>) -> Self {
        Self(Source::Loop(timers))
    }

    /// The time on this clock.
    pub fn now(&self) -> Instant {
        match &self.0 {
            Source::System(_) => Instant::now(),
            Source::Loop(timers) => timers.now(),
            Source::Tokio(clock) => clock.now(),
            Source::Custom(source) => source.now(),
        }
    }

    /// Ends `time` after this call, on whichever executor polls it. Dropping it frees the timer at once.
    ///
    /// A wait of more than a hundred years counts as a hundred years.
    pub fn sleep(&self, time: Duration) -> impl Future<Output = ()> + Send + use<> {
        self.sleep_until(self.after(time))
    }

    /// The instant `time` from now, or one in the far future if that is sooner.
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

/// The clock's loop or runtime is gone, and no deadline will come.
pub(crate) struct ClockEnded;

/// Ends at a deadline, or never if the clock ends first. The timer is set by the first poll, and freed by the drop.
#[must_use = "futures do nothing unless polled"]
pub(crate) struct Sleep(SleepOn);

enum SleepOn {
    Queue(Timer),
    Tokio(TokioSleep),
    /// The lock only keeps [`Clock::sleep`]'s future `Sync`.
    Custom(Mutex<BoxFuture<'static, ()>>),
}

impl Sleep {
    /// Polls for a waker that is not a task's. Unless the sleep [needs a task](Self::needs_a_task), that is woken only
    /// by the deadline or by the end of the clock.
    pub(crate) fn arm(&mut self, waker: &Waker) -> Poll<Result<(), ClockEnded>> {
        match &mut self.0 {
            SleepOn::Queue(timer) => timer.poll(waker),
            SleepOn::Tokio(sleep) => sleep.poll(waker, false),
            SleepOn::Custom(sleep) => sleep.get_mut().as_mut().poll(&mut Context::from_waker(waker)).map(Ok),
        }
    }

    /// Whether it is the user's future, which may wake its waker at any time, and under a lock of the clock's.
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
