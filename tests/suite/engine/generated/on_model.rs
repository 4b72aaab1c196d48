//! The interpreter of programs, compiled against the model.

#[path = "run/act.rs"]
mod act;
#[path = "run/define.rs"]
mod define;

pub use act::run;

use super::model as api;

/// The model takes as many steps as the library did, and panics in the same calls.
const LEADS: bool = false;

trait Choose<T>: Fn(&u8) -> T + 'static {}
impl<T, F: Fn(&u8) -> T + 'static> Choose<T> for F {}

fn node_count(graph: &api::Graph) -> usize {
    graph.live_nodes().values().sum()
}
