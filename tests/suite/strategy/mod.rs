//! The built-in strategies, and what the author of a strategy relies on.

pub(crate) mod authoring;
mod batch;
mod debounce;
mod decisions;
mod fairness;
mod limits;
mod policies;
mod protocol;
mod random;
mod released_wrapper;
