//! The work that is measured. Each piece checks its own answer.

pub mod bare_loop;
pub mod compute;
pub mod graph;
pub mod growth;
pub mod handoff;
pub mod memory;
pub mod pipelines;
pub mod runtime;
pub mod service;
pub mod threads;
