//! Save queues: batches, debouncing, fairness, rates, back pressure and shutdown. All in virtual time.

#[cfg(target_family = "wasm")]
#[macro_use]
extern crate browser_test;

mod back_pressure;
mod batches;
mod debounce;
mod limits;
mod random;
mod released_wrapper;
mod retries;
mod shutdown;
mod support;
mod task_queue;
mod views;

#[allow(dead_code, reason = "it is shared with other test binaries")]
#[path = "../suite/graph/support.rs"]
mod graph_support;
