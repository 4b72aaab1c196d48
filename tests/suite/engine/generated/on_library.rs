//! The interpreter of programs, compiled against the library.

#![expect(clippy::duplicate_mod, reason = "one interpreter drives both the library and the model")]

#[path = "run/act.rs"]
mod act;
#[path = "run/define.rs"]
mod define;

pub use act::run;
use seltzer as api;

/// This run decides where a program stops, and which calls panic.
const LEADS: bool = true;

trait Choose<T>: Fn(&u8) -> T + Send + 'static {}
impl<T, F: Fn(&u8) -> T + Send + 'static> Choose<T> for F {}

fn node_count(graph: &api::Graph) -> usize {
    // First, since counting would free what ought to be gone already.
    graph.check_invariants();
    graph.node_count()
}
