//! `map_async` and its options.

mod back_offs;
mod back_pressure;
mod bursts;
mod cancellation;
mod construct;
mod deadlines;
mod exclusion;
mod execute;
mod failures;
mod feed;
mod finishing;
mod flush;
mod growth;
mod lifetimes;
mod misuse;
pub(crate) mod names;
mod operations;
mod options;
mod pausing;
mod random;
#[cfg(panic = "unwind")]
mod recovery;
mod release;
mod retries;
mod rows;
mod runtimes;
mod shutdown;
mod shutdown_report;
pub(crate) mod spy;
mod state;
pub(crate) mod support;
mod task_queue;
#[cfg(all(feature = "tokio", not(target_family = "wasm")))]
mod threads;
mod transitions;
mod unhandled;
mod views;
