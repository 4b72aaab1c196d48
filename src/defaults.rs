//! The default executor and the default clock.
//!
//! The defaults are built on event loops, and event loops are built on `Executor` and `Clock`. To avoid a cycle between
//! those modules, `Executor::new` and `Clock::system` are defined here, and the three modules do not call them.

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
mod clock_thread;
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
mod shared_loop;

use crate::{Clock, Executor};

impl Executor {
    /// Returns the default executor, which is the current tokio runtime if there is one.
    ///
    /// Otherwise it is an event loop that the whole process shares, whose thread starts with the first task. In a
    /// browser it is always the page's loop.
    pub fn new() -> Self {
        this::executor()
    }
}

impl Default for Executor {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock {
    /// Returns the system's clock, which works with any executor. Its timers share one thread, which starts when the
    /// first timer is set. In a browser they run on the page's loop.
    pub fn system() -> Self {
        Self::with_system_timers(this::system_timers())
    }
}

pub(crate) use this::clock;

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
mod this {
    use std::sync::Arc;

    pub(super) use super::clock_thread::system_timers;
    use super::{Clock, Executor, shared_loop::SharedLoop};

    pub(super) fn executor() -> Executor {
        #[cfg(feature = "tokio")]
        if let Ok(handle) = tokio::runtime::Handle::try_current() {
            return Executor::tokio(handle);
        }
        Executor::from_runtime(Arc::new(SharedLoop))
    }

    /// Returns the clock of the current tokio runtime if there is one, and otherwise the system's clock.
    pub(crate) fn clock() -> Clock {
        #[cfg(feature = "tokio")]
        if let Ok(handle) = tokio::runtime::Handle::try_current() {
            return Clock::tokio(handle);
        }
        Clock::system()
    }
}

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
mod this {
    use std::sync::Arc;

    use super::{Clock, Executor};
    use crate::{EventLoop, clock::TimerQueue};

    pub(super) fn executor() -> Executor {
        EventLoop::browser().executor()
    }

    pub(crate) fn clock() -> Clock {
        Clock::system()
    }

    pub(super) fn system_timers() -> Arc<TimerQueue> {
        EventLoop::browser().timers()
    }
}
