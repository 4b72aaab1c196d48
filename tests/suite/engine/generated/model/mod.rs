//! The meaning of the graph, as a slow and obvious program with the library's own method names.
//!
//! Each operator is a rule that says what its node fires at the present instant, given what other nodes fire. An
//! instant asks every node in turn. There are no ranks, work lists or counts of dependents to get wrong.
//!
//! A thread has one graph at a time, and misuse is not modelled.

mod cell;
mod compute;
mod graph;
mod stream;
mod tests;
mod transaction;
mod world;

pub use cell::{Cell, Watch};
pub use graph::{CellSink, Graph, Listener, Scope, StreamSink};
pub use stream::{Router, Stream};
pub use world::Census;

pub trait Value: Clone + 'static {}
impl<T: Clone + 'static> Value for T {}
