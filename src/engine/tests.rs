//! Tests of the interface that the layers above use, where the public API cannot reach.

#![forbid(unsafe_code)]

mod disconnected;
mod input_sets;
mod stateful;
mod wrong_code;

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Engine;
use crate::{EventLoop, Graph};

/// Runs a scenario, which must leave its graph sound and empty.
fn in_graph(scenario: impl FnOnce(&Graph)) {
    let graph = Graph::on(&EventLoop::with_virtual_time());
    scenario(&graph);
    graph.check_invariants();
    assert_eq!(graph.node_count(), 0, "{}", graph.to_dot());
}

#[track_caller]
fn panic_of<R>(work: impl FnOnce() -> R) -> String {
    let Err(payload) = catch_unwind(AssertUnwindSafe(work)) else { panic!("expected a panic") };
    Engine::reduce(payload).message().to_owned()
}
