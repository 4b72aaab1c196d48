//! A graph, its transactions, and the nodes that have no single input to be a method of.

mod builder;
pub(crate) mod completions;
pub(crate) mod derive;
mod dot;
pub(crate) mod identity;
pub(crate) mod latest;
mod listener;
mod loops;
mod outbox;
pub(crate) mod scope;
mod sinks;
pub(crate) mod timers;
pub(crate) mod unhandled;
mod value;

use std::{fmt, sync::Arc};

pub use builder::GraphBuilder;
pub use listener::Listener;
pub use loops::{CellLoop, StreamLoop};
pub use scope::{Scope, Scoped};
pub use sinks::{CellSink, StreamSink};
pub use unhandled::Unhandled;
pub use value::Value;

use self::{
    derive::{derive, derive_cell, kind},
    outbox::Outboxes,
    timers::Timers,
};
use crate::{
    Cell, Clock, Executor, Stream,
    engine::{Engine, Fire},
};

/// A set of [`Stream`]s and [`Cell`]s that change together, one transaction at a time.
///
/// Any thread can use it, and graphs share nothing. This is only a handle: dropping it stops nothing.
///
/// ```
/// use seltzer::Graph;
///
/// let graph = Graph::new();
/// let (set_width, width) = graph.cell_sink(2);
/// let (set_height, height) = graph.cell_sink(3);
/// let area = width.lift(&height, |width, height| width * height);
///
/// // `area` goes from 6 to 20 in one step.
/// graph.transaction(|| {
///     set_width.send(4);
///     set_height.send(5);
/// });
/// assert_eq!(area.sample(), 20);
/// ```
///
/// # Panics
///
/// A transaction or callback of one graph can send into another, post to it, drop its handles and load its
/// [`Watch`](crate::Watch)es. A call that reads that graph's cells, builds in it or opens a transaction there
/// panics, since it could deadlock. So does any call that is given handles of two graphs.
#[derive(Clone)]
pub struct Graph(pub(crate) Arc<Engine>);

/// What a graph has besides its nodes.
pub(crate) struct Context {
    pub(crate) executor: Executor,
    pub(crate) clock: Clock,
    pub(crate) timers: Arc<Timers>,
    pub(crate) completions: completions::CompletionQueues,
    outboxes: Outboxes,
    on_unhandled: unhandled::Handler,
}

impl Context {
    pub(crate) fn of(engine: &Engine) -> &Self {
        engine.context()
    }
}

impl Graph {
    /// Where its timers, pipelines and promise callbacks run.
    pub fn executor(&self) -> Executor {
        Context::of(&self.0).executor.clone()
    }

    /// What its time operators read.
    pub fn clock(&self) -> Clock {
        Context::of(&self.0).clock.clone()
    }

    /// Runs `body`, and makes all its sends simultaneous.
    ///
    /// Inside another transaction it joins that one. Inside a listener or [`read`](Self::read), `body` runs at once and
    /// its sends wait their turn, together.
    ///
    /// # Panics
    ///
    /// If `body` or an operator's function panics, nothing changes and the panic resumes here. If a listener panics,
    /// the transaction stands, the other listeners run, and then the panic resumes here.
    #[track_caller]
    #[doc(alias = "batch")]
    pub fn transaction<R>(&self, body: impl FnOnce() -> R) -> R {
        self.0.transaction(|_| body())
    }

    /// Every [`sample`](Cell::sample) inside sees one committed state. Sends, from any thread, wait until it returns.
    ///
    /// # Panics
    ///
    /// With a panic of `body`, or of a transaction that `body` queued.
    #[track_caller]
    pub fn read<R>(&self, body: impl FnOnce() -> R) -> R {
        self.0.enter(|core| core.read(body))
    }

    /// Runs `action` after the open transaction, its children and the work posted earlier; at once if none is open.
    ///
    /// This is how an operator's function sends. If propagation fails, `action` is dropped without running.
    ///
    /// # Panics
    ///
    /// A panic in `action` resumes in the outermost call into the graph, which is this one if no other is under way.
    #[track_caller]
    pub fn post(&self, action: impl FnOnce() + Send + 'static) {
        self.0.post(|_| action());
    }

    /// Whether the caller is in the body of a transaction of this graph, or in one of its operators' functions.
    pub fn in_transaction(&self) -> bool {
        self.0.is_in_transaction()
    }

    /// A stream that never fires.
    #[track_caller]
    pub fn never<T: Value>(&self) -> Stream<T> {
        derive(&self.0, kind!("never"), (), |()| Fire::Nothing)
    }

    /// A cell that never steps.
    #[track_caller]
    pub fn constant<T: Value>(&self, value: T) -> Cell<T> {
        derive::accumulate(&self.0, kind!("constant"), value, (), |(), _| Fire::Nothing)
    }

    /// Fires when any of `streams` does. `f` joins simultaneous values, from left to right.
    ///
    /// A firing takes time in proportion to the number of streams.
    #[track_caller]
    pub fn merge_all<T: Value>(
        &self,
        streams: impl IntoIterator<Item = Stream<T>>,
        f: impl Fn(&T, &T) -> T + Send + 'static,
    ) -> Stream<T> {
        let streams = Vec::from_iter(streams);
        let wires: Vec<_> = streams.iter().map(|stream| stream.0.trigger()).collect();
        derive(&self.0, kind!("merge_all"), wires, move |inputs| {
            let mut fired = inputs.iter().filter_map(|input| input.fired());
            match (fired.next(), fired.next()) {
                (Some(left), Some(right)) => {
                    let mut joined = f(left, right);
                    // Not a `fold`, which would leak the next value if dropping the last one panicked.
                    fired.for_each(|next| joined = f(&joined, next));
                    Fire::Value(joined)
                }
                (only, _) => Fire::pass(only),
            }
        })
    }

    /// A cell computed from all of `cells`, which steps once whenever any of them does.
    ///
    /// Each step clones every cell's value, to make the slice.
    #[track_caller]
    pub fn lift_all<T: Value, U: Value>(
        &self,
        cells: impl IntoIterator<Item = Cell<T>>,
        f: impl Fn(&[T]) -> U + Send + 'static,
    ) -> Cell<U> {
        let cells = Vec::from_iter(cells);
        let wires: Vec<_> = cells.iter().map(|cell| cell.0.trigger()).collect();
        let mut room = Vec::with_capacity(cells.len());
        let mut started = 0;
        derive_cell(&self.0, kind!("lift_all"), wires, move |inputs, when| {
            // Cells that wait for loops get their values one by one, and this is asked after each.
            while started < inputs.len() {
                inputs[started].value(when)?;
                started += 1;
            }
            let mut values = std::mem::take(&mut room);
            values.extend(inputs.iter().filter_map(|input| input.value(when)).cloned());
            let lifted = f(&values);
            values.clear();
            room = values;
            Some(lifted)
        })
    }

    /// How many nodes are alive, listeners included. Between transactions, that is exactly those that something needs.
    #[track_caller]
    pub fn node_count(&self) -> usize {
        self.0.enter(|core| core.node_count())
    }

    /// Panics if an invariant is broken. Only this crate's own tests can call it.
    #[doc(hidden)]
    #[cfg(feature = "_invariants")]
    #[track_caller]
    pub fn check_invariants(&self) {
        self.0.enter(|core| core.check_invariants());
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Context { executor, clock, .. } = Context::of(&self.0);
        let mut fields = f.debug_struct("Graph");
        fields.field("executor", executor).field("clock", clock);
        match self.0.peek(|core| core.read(|| core.node_count())) {
            Some(nodes) => fields.field("nodes", &nodes).finish(),
            None => fields.finish_non_exhaustive(),
        }
    }
}
