//! Streams, cells, transactions and lifetimes.

mod bridges;
mod cells;
mod children;
mod depth_and_long_runs;
mod diagnostics;
mod late_timers;
mod lifetimes;
mod listeners;
mod loops;
mod memory_given_back;
pub(crate) mod misuse;
mod panics;
mod queued_work;
mod recovery;
mod routes;
mod scopes;
mod streams;
pub(crate) mod support;
mod switches;
mod tangled_loops;
mod threads;
mod time;
mod transactions;
mod values_that_call_back;
