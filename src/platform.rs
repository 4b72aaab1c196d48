//! One interface to the operating system and to the browser. This module uses nothing else in the crate.
//!
//! | name | purpose |
//! | --- | --- |
//! | `Instant`, `SystemTime` | The monotonic clock and the wall clock |
//! | `spawn_blocking` | Runs work on a thread pool |
//! | `check_threads`, `check_may_block` | Panic with a clear message in a browser, and do nothing elsewhere |
//! | `prepare` | Installs the panic hook in a browser. Each new graph or loop calls it |
//! | `print_error` | Writes a line to standard error, or to the browser's console |
//! | `random_fraction` | Returns a random number in `0.0..1.0`, with a different seed in each process |
//! | `stack` | Grows the stack, where that is possible |
//! | `usage` | Flags that let the linker leave unused parts of the library out of a page |
//! | `js` | The JavaScript functions that the crate calls. It exists only in a browser |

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
pub(crate) mod usage;

/// A point in time on a [`Clock`](crate::Clock). This is `std::time::Instant`, except in a browser. There the standard
/// type panics, so this is `web_time::Instant`.
pub use this::Instant;
pub(crate) use this::{
    SystemTime, check_may_block, check_threads, prepare, print_error, random_fraction, spawn_blocking,
};
