//! Streams, and the operators on them that need no state of their own.

mod bridge;
mod chunks;
mod debounce;
mod delay;
mod feed;
mod interval_while;
mod route;
mod scan;
mod skip;
mod split;
mod throttle;
mod ticks;

use std::fmt;

pub use route::Router;

use crate::{
    Cell, EventLoop, Graph, Listener, Value,
    engine::{Fire, Handle, When::Before, Wiring::Read},
    graph::{
        derive::{accumulate, derive, kind},
        identity::impl_identity,
    },
};

/// A sequence of events, such as clicks. In each transaction, a stream fires either one value or none.
///
/// A stream lives while a handle, a listener or another live node reads it. The handle is cheap to clone, and is `Send`
/// and `Sync`. A stream does not replay the values that it fired earlier.
///
/// ```
/// let graph = seltzer::Graph::new();
/// let (input, words) = graph.stream_sink::<&str>();
/// let letters = words.map(|word| word.len()).fold(0, |sum, length| sum + length);
///
/// input.send("soda");
/// input.send("water");
/// assert_eq!(letters.sample(), 9);
/// ```
///
/// # Functions
///
/// A function that you give to an operator runs at most once for each firing, on the sender's thread and under the
/// graph's lock. It may build nodes, sample cells and [`post`](Graph::post), but it may not send. It should not block
/// or have side effects, because the transaction may still be rolled back.
///
/// # Nodes that are built during a transaction
///
/// A node that is built during a transaction behaves as if it had been there from the start, even if its input has
/// already fired. A node that is built in a listener does not receive anything from the transaction that called the
/// listener.
///
/// # Time operators
///
/// Time operators read the graph's [clock](Graph::clock). A value that fires later does so in a transaction of its own,
/// on the graph's executor. Timers with equal deadlines fire in the order in which their nodes were built. The clock
/// alone decides which values fire, and a busy executor only makes them late.
///
/// A value that is waiting in a time operator is lost if the node is freed, if its scope closes, or if the timer's
/// transaction is rolled back.
///
/// # Type safety
///
/// A handle cannot be coerced to one for another type, even a subtype:
///
/// ```compile_fail
/// use seltzer::Stream;
/// fn coerce(stream: Stream<for<'a> fn(&'a str)>) -> Stream<fn(&'static str)> {
///     stream
/// }
/// ```
///
/// Nor can a sink, in either direction:
///
/// ```compile_fail
/// use seltzer::StreamSink;
/// fn shorten<'a>(sink: StreamSink<&'static str>) -> StreamSink<&'a str> {
///     sink
/// }
/// ```
///
/// ```compile_fail
/// use seltzer::StreamSink;
/// fn lengthen<'a>(sink: StreamSink<&'a str>) -> StreamSink<&'static str> {
///     sink
/// }
/// ```
///
/// Any thread may run a function, so it must be `Send`:
///
/// ```compile_fail,E0277
/// let shared = std::rc::Rc::new(1);
/// seltzer::Graph::new().never::<i32>().map(move |n| n + *shared);
/// ```
#[doc(alias = "Event", alias = "Observable")]
#[must_use = "a stream that nothing reads is freed at once"]
pub struct Stream<T>(pub(crate) Handle<T>);

impl<T: Value> Stream<T> {
    /// Returns the graph that this stream belongs to.
    pub fn graph(&self) -> Graph {
        Graph(self.0.engine().share())
    }

    /// Names the node, for [`Graph::to_dot`] and `Debug`.
    pub fn named(self, name: &'static str) -> Self {
        self.0.as_any().set_name(name);
        self
    }

    /// Returns a stream that fires `f` of each value.
    #[track_caller]
    pub fn map<U: Value>(&self, f: impl Fn(&T) -> U + Send + 'static) -> Stream<U> {
        derive(self.0.engine(), kind!("map"), self.0.trigger(), move |input| Fire::value(input.fired().map(&f)))
    }

    /// Returns a stream that fires a clone of `value` whenever this one fires.
    #[track_caller]
    pub fn map_to<U: Value>(&self, value: U) -> Stream<U> {
        derive(self.0.engine(), kind!("map_to"), self.0.trigger(), move |_| Fire::Value(value.clone()))
    }

    /// Returns a stream of the values for which `keep` returns `true`.
    #[track_caller]
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Send + 'static) -> Stream<T> {
        derive(self.0.engine(), kind!("filter"), self.0.trigger(), move |input| {
            Fire::pass(input.fired().filter(|value| keep(value)))
        })
    }

    /// Returns a stream that calls `f` with each value, and fires the result if it is `Some`.
    #[track_caller]
    #[doc(alias = "filter_option")]
    pub fn filter_map<U: Value>(&self, f: impl Fn(&T) -> Option<U> + Send + 'static) -> Stream<U> {
        derive(self.0.engine(), kind!("filter_map"), self.0.trigger(), move |input| {
            Fire::value(input.fired().and_then(&f))
        })
    }

    /// Returns a stream that fires when either stream does. If both fire in one transaction, it fires `f(this stream's
    /// value, the other's value)`.
    #[track_caller]
    pub fn merge(&self, other: &Stream<T>, f: impl Fn(&T, &T) -> T + Send + 'static) -> Stream<T> {
        derive(self.0.engine(), kind!("merge"), (self.0.trigger(), other.0.trigger()), move |(left, right)| {
            match (left.fired(), right.fired()) {
                (Some(left), Some(right)) => Fire::Value(f(left, right)),
                (left, right) => Fire::pass(left.or(right)),
            }
        })
    }

    /// Returns a stream that fires when either stream does. If both fire in one transaction, it fires this stream's
    /// value and drops the other's.
    #[track_caller]
    pub fn or_else(&self, other: &Stream<T>) -> Stream<T> {
        derive(self.0.engine(), kind!("or_else"), (self.0.trigger(), other.0.trigger()), |(left, right)| {
            Fire::pass(left.fired().or(right.fired()))
        })
    }

    /// Returns a stream that combines each value with the value of a cell.
    ///
    /// `f` receives the cell's value from before the transaction, even if that transaction updates the cell. This is
    /// why `snapshot` can close a loop.
    #[track_caller]
    #[doc(alias = "with_latest_from")]
    pub fn snapshot<C: Value, U: Value>(&self, cell: &Cell<C>, f: impl Fn(&T, &C) -> U + Send + 'static) -> Stream<U> {
        derive(self.0.engine(), kind!("snapshot"), (self.0.trigger(), cell.0.wire(Read)), move |(input, cell)| {
            Fire::value(input.fired().zip(cell.value(Before)).map(|(value, cell)| f(value, cell)))
        })
    }

    /// [`snapshot`](Self::snapshot) of two cells.
    #[track_caller]
    pub fn snapshot2<A: Value, B: Value, U: Value>(
        &self,
        a: &Cell<A>,
        b: &Cell<B>,
        f: impl Fn(&T, &A, &B) -> U + Send + 'static,
    ) -> Stream<U> {
        let wires = (self.0.trigger(), a.0.wire(Read), b.0.wire(Read));
        derive(self.0.engine(), kind!("snapshot"), wires, move |(input, a, b)| {
            Fire::value(input.fired().and_then(|value| Some(f(value, a.value(Before)?, b.value(Before)?))))
        })
    }

    /// [`snapshot`](Self::snapshot) of three cells.
    #[track_caller]
    pub fn snapshot3<A: Value, B: Value, C: Value, U: Value>(
        &self,
        a: &Cell<A>,
        b: &Cell<B>,
        c: &Cell<C>,
        f: impl Fn(&T, &A, &B, &C) -> U + Send + 'static,
    ) -> Stream<U> {
        let wires = (self.0.trigger(), a.0.wire(Read), b.0.wire(Read), c.0.wire(Read));
        derive(self.0.engine(), kind!("snapshot"), wires, move |(input, a, b, c)| {
            let join = |value| Some(f(value, a.value(Before)?, b.value(Before)?, c.value(Before)?));
            Fire::value(input.fired().and_then(join))
        })
    }

    /// Returns a stream of the values that fire while `open` is true. It reads the value that `open` had before the
    /// transaction.
    #[track_caller]
    pub fn gate(&self, open: &Cell<bool>) -> Stream<T> {
        derive(self.0.engine(), kind!("gate"), (self.0.trigger(), open.0.wire(Read)), |(input, open)| {
            Fire::pass(input.fired().filter(|_| open.value(Before) == Some(&true)))
        })
    }

    /// Returns a cell that holds the last value fired, or `initial` until there is one. It starts with the transaction
    /// that calls this, whether or not anyone listens.
    #[track_caller]
    pub fn hold(&self, initial: T) -> Cell<T> {
        accumulate(self.0.engine(), kind!("hold"), initial, self.0.trigger(), |input, _| Fire::pass(input.fired()))
    }

    /// Returns a cell that starts at `initial`. Each time that this stream fires, the cell is updated to `f(its value,
    /// the value fired)`.
    #[track_caller]
    #[doc(alias = "accum")]
    pub fn fold<S: Value>(&self, initial: S, f: impl Fn(&S, &T) -> S + Send + 'static) -> Cell<S> {
        accumulate(self.0.engine(), kind!("fold"), initial, self.0.trigger(), move |input, cx| {
            Fire::value(cx.current().zip(input.fired()).map(|(state, value)| f(state, value)))
        })
    }

    /// Calls `f` with each value, on the sender's thread, once the transaction has committed.
    ///
    /// If `f` samples a cell, it sees the new value. Each of its sends becomes a transaction of its own, after this
    /// one. The listeners of one stream are called in the order in which they were added. The graph is locked while `f`
    /// runs, so keep it short.
    #[track_caller]
    #[doc(alias = "subscribe")]
    pub fn listen(&self, f: impl FnMut(&T) + Send + 'static) -> Listener {
        Listener::new(&self.0, f)
    }

    /// Calls `f` with each value on the event loop's thread, so `f` may hold `Rc`s and widgets.
    ///
    /// One job on the loop makes all such calls of one transaction. The calls wait in an unbounded queue until the loop
    /// runs them. A panic in `f` goes to the graph's `on_panic`.
    #[track_caller]
    pub fn listen_on(&self, event_loop: &EventLoop, f: impl FnMut(&T) + 'static) -> Listener {
        Listener::on_loop(&self.0, event_loop, f)
    }
}

impl<T> Clone for Stream<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl_identity!(Stream<T>, 0);

impl<T> fmt::Debug for Stream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_any().describe("Stream", f)
    }
}
