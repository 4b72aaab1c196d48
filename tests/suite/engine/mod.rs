//! Transactions, panics, misuse and the freeing of nodes.

mod children;
#[cfg(not(target_family = "wasm"))]
mod costs;
pub(crate) mod cycle_messages;
mod depth_and_long_runs;
mod endless_building;
pub(crate) mod generated;
mod lifetimes;
mod loops_are_freed;
mod memory_given_back;
pub(crate) mod misuse;
mod panics;
mod queued_work;
mod recovery;
mod tangled_loops;
mod threads;
mod transactions;
mod values_that_call_back;
