//! Promises and their chains.

mod cancellation;
mod chaining;
mod combining;
mod depth;
