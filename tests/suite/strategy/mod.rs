//! The built-in strategies, and what the author of a strategy relies on.

pub(crate) mod authoring;
#[cfg(panic = "unwind")]
mod bad_inputs;
mod batch;
mod debounce;
mod decisions;
mod fairness;
mod following;
mod limits;
#[cfg(not(target_family = "wasm"))]
mod memory;
mod policies;
mod priorities;
mod protocol;
mod random;
mod wrappers;
