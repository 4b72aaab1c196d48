//! The executor and the clock for those who name none.
//!
//! They are made of event loops, and a loop is made of an executor and a clock. So `Executor::new` and `Clock::system`
//! are defined here, after all three, and the layers before this one do not call them.

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
mod clock_thread;
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
mod shared_loop;

use crate::{Clock, Executor};

impl Executor {
    /// The surrounding tokio runtime if there is one. Otherwise a loop that the whole process shares, on a thread that
    /// starts with its first task. In a browser, the page's loop.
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
    /// Real time, on any executor. Its timers share one thread, which starts with the first of them. In a browser
    /// they are on the page's loop.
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

    /// The surrounding tokio runtime's clock if there is one, and otherwise the system's.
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
