//! All that differs between a system with threads and a browser. Both halves offer the same names:
//!
//! | name | is |
//! | --- | --- |
//! | `Instant`, `real_time` | the system's time, and a clock with timers in it |
//! | `default_executor`, `default_clock` | the choices for those who name none |
//! | `TokioClock`, `TokioSleep` | tokio's time, or types without values where there is none |
//! | `spawn_blocking`, `wait` | the two things that need a thread |
//! | `check_threads`, `check_may_drive` | panics, ahead of time, for what cannot work here |
//! | `prepare` | called as each graph or loop is made |
//! | `random_fraction` | a number in `0.0..1.0` that differs from one process to the next |

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
mod browser;
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
use browser as this;
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
mod native;
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
use native as this;

#[cfg(any(not(feature = "tokio"), all(target_family = "wasm", target_os = "unknown")))]
mod no_tokio;

/// A point in time, as [`Clock`](crate::Clock)s tell it: the standard library's, except in a browser, where that one
/// panics and this is `web_time`'s.
pub use this::Instant;
pub(crate) use this::{
    TokioClock, TokioSleep, check_may_drive, check_threads, default_clock, default_executor, prepare, random_fraction,
    real_time, spawn_blocking, wait,
};
