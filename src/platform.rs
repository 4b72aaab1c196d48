//! The operating system or the browser, behind one set of names. It uses nothing else of this crate.
//!
//! | name | is |
//! | --- | --- |
//! | `Instant`, `SystemTime` | the system's time, and its wall clock |
//! | `spawn_blocking` | runs work on a pool of threads |
//! | `check_threads`, `check_may_block` | panic with a clear message where there is only one thread |
//! | `prepare` | called as each graph or loop is made |
//! | `print_error` | writes a line to standard error, or to the console |
//! | `random_fraction` | a number in `0.0..1.0` that differs from one process to the next |
//! | `stack` | grows the stack, where that can be done |
//! | `js` | only in a browser: the calls into JavaScript |

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
mod browser;
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
use browser as this;
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub(crate) use browser::js;
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
mod native;
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
use native as this;
pub(crate) mod stack;

/// A point in time, as [`Clock`](crate::Clock)s tell it: the standard library's, except in a browser, where that one
/// panics and this is `web_time`'s.
pub use this::Instant;
pub(crate) use this::{
    SystemTime, check_may_block, check_threads, prepare, print_error, random_fraction, spawn_blocking,
};
