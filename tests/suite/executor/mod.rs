//! Executors, and how timers, bridges and tasks share one.

#[cfg(not(target_family = "wasm"))]
mod fairness;
#[cfg(not(target_family = "wasm"))]
mod memory;
pub(crate) mod tasks;
#[cfg(not(target_family = "wasm"))]
mod teardown;
#[cfg(feature = "tokio")]
mod tokio;
