//! The graph, its transactions, and the operators that do not start from one stream or cell.

mod builder;
pub(crate) mod completions;
pub(crate) mod derive;
mod dot;
pub(crate) mod identity;
pub(crate) mod latest;
mod listener;
mod loop_queue;
mod loops;
pub(crate) mod save_queues;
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
    loop_queue::LoopQueues,
    timers::Timers,
};
use crate::{
    Cell, Clock, Executor, Stream,
    engine::{Engine, Fire},
};

/// A set of [`Stream`]s and [`Cell`]s that change together, one transaction at a time.
///
/// Any thread can use a graph. Different graphs share nothing. A `Graph` is only a handle, so dropping it stops
/// nothing.
///
/// # The lock
///
/// A graph has one lock, which is held during each transaction and its listeners. A function or listener that blocks
/// until another thread, an operation or a timer has used the same graph will therefore wait for ever. For the same
/// reason, do not hold a lock of your own around a `send`.
///
/// Dropping a handle never waits. If the lock is taken, the drop takes effect before that thread's next call into the
/// graph. It also takes effect before any other thread's next call, as long as no more than 256 such drops are waiting.
/// The executor processes the rest. The process aborts if one node has about two billion handles.
///
/// Formatting a graph or any of its handles with `Debug` never waits for the lock, so it is safe anywhere. It shows
/// less if another thread holds the lock, and it never shows a cell's value.
///
/// ```
/// use seltzer::Graph;
///
/// let graph = Graph::new();
/// let (set_width, width) = graph.cell_sink(2);
/// let (set_height, height) = graph.cell_sink(3);
/// let area = width.lift(&height, |width, height| width * height);
///
/// // `area` goes from 6 to 20 in one update.
/// graph.transaction(|| {
///     set_width.send(4);
///     set_height.send(5);
/// });
/// assert_eq!(area.sample(), 20);
/// ```
///
/// # Panics
///
/// A transaction or callback of one graph can send into another graph, post to it, drop its handles and load its
/// [`Watch`](crate::Watch)es. It panics if it reads the other graph's cells, builds nodes in it or opens a transaction
/// there, because that could deadlock. Any call that is given handles of two different graphs also panics.
#[derive(Clone)]
pub struct Graph(pub(crate) Arc<Engine>);

/// The parts of a graph that the engine does not know about.
pub(crate) struct Context {
    pub(crate) executor: Executor,
    pub(crate) clock: Clock,
    pub(crate) timers: Arc<Timers>,
    pub(crate) completions: completions::CompletionQueues,
    loop_queues: LoopQueues,
    save_queues: save_queues::SaveQueues,
    on_unhandled: unhandled::Handler,
}

impl Context {
    pub(crate) fn of(engine: &Engine) -> &Self {
        engine.context()
    }
}

impl Graph {
    /// Returns the executor that runs this graph's timers, pipelines and promise callbacks.
    pub fn executor(&self) -> Executor {
        Context::of(&self.0).executor.clone()
    }

    /// Returns the clock that this graph's time operators read.
    pub fn clock(&self) -> Clock {
        Context::of(&self.0).clock.clone()
    }

    /// Runs `body`, and makes all its sends simultaneous.
    ///
    /// Inside another transaction, `body` joins that transaction. Inside a listener or [`read`](Self::read), `body`
    /// runs at once, but its sends are queued and later commit together.
    ///
    /// # Panics
    ///
    /// If `body` or an operator's function panics, the transaction is rolled back and the panic resumes here. No cell
    /// changes, no listener is called, and the nodes that the transaction built are disconnected. Work that was
    /// [posted](Self::post) still runs if `body` panicked, but is discarded if an operator's function did.
    ///
    /// If a listener panics, the transaction stays committed. The other listeners and the posted work run, and then the
    /// panic resumes here.
    ///
    /// A rollback covers only the graph's own state. It does not undo what a function did outside the graph, or what a
    /// pipeline's strategy has already seen. A child or queued transaction that fails does not stop the ones after it.
    ///
    /// A panic that `body` catches does not fail the transaction, unless it came from an
    /// [`update`](crate::CellSink::update) or `combine` function that had taken the value of an earlier send.
    ///
    /// A transaction also fails if it seems to build nodes without end: when functions build nodes whose functions
    /// build more, past 10,000 levels or 2,000,000 nodes. In a browser, functions can run at most 200 deep inside each
    /// other.
    #[track_caller]
    #[doc(alias = "batch")]
    pub fn transaction<R>(&self, body: impl FnOnce() -> R) -> R {
        self.0.transaction(|_| body())
    }

    /// Runs `body` so that every [`sample`](Cell::sample) in it sees the same committed state. Sends from any thread
    /// wait until `body` returns.
    ///
    /// # Panics
    ///
    /// A panic in `body`, or in a transaction that `body` queued, resumes here.
    #[track_caller]
    pub fn read<R>(&self, body: impl FnOnce() -> R) -> R {
        self.0.enter(|core| core.read(body))
    }

    /// Runs `action` after the open transaction, its children and the work that was posted earlier. If no transaction
    /// is open, it runs at once.
    ///
    /// Posted work and the sends of listeners share one unbounded first-in, first-out queue. The queue is emptied
    /// without recursion, before the outermost call into the graph returns. Each send in `action` is a transaction of
    /// its own.
    ///
    /// Use this to send from an operator's function. If any operator's function panics in the same transaction,
    /// `action` is dropped without running.
    ///
    /// # Panics
    ///
    /// A panic in `action` resumes in the outermost call into the graph, which is this one if no other is under way.
    #[track_caller]
    pub fn post(&self, action: impl FnOnce() + Send + 'static) {
        self.0.post(|_| action());
    }

    /// Returns whether the caller is in the body of one of this graph's transactions, or in one of its operators'
    /// functions.
    pub fn in_transaction(&self) -> bool {
        self.0.is_in_transaction()
    }

    /// Returns a stream that never fires.
    #[track_caller]
    pub fn never<T: Value>(&self) -> Stream<T> {
        derive(&self.0, kind!("never"), (), |()| Fire::Nothing)
    }

    /// Returns a cell that never changes.
    #[track_caller]
    pub fn constant<T: Value>(&self, value: T) -> Cell<T> {
        derive::accumulate(&self.0, kind!("constant"), value, (), |(), _| Fire::Nothing)
    }

    /// Returns a stream that fires when any of `streams` does. `f` combines simultaneous values, from left to right.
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

    /// Returns a cell whose value is `f` of the values of all `cells`. It is updated once in each transaction that
    /// updates any of them.
    ///
    /// Each update clones every cell's value, to make the slice.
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
            // Cells in open loops get their first values one by one, and this closure is called after each. `started`
            // keeps the total work linear.
            while started < inputs.len() {
                inputs[started].value(when)?;
                started += 1;
            }
            let mut values = std::mem::take(&mut room);
            for input in inputs {
                values.push(input.value(when)?.clone());
            }
            let lifted = f(&values);
            values.clear();
            room = values;
            Some(lifted)
        })
    }

    /// Returns how many nodes are alive, including listeners. Between transactions, those are exactly the nodes that
    /// something needs.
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
