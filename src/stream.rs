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

/// Events: at each instant a stream fires one value, or none.
///
/// A stream lives while a handle, a listener or another live node reads it. Cloning the handle is cheap.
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
/// The functions given to operators may build nodes, sample cells and [`post`](Graph::post), but not send. Each runs at
/// most once in an instant.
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
    /// The graph that it is in.
    pub fn graph(&self) -> Graph {
        Graph(self.0.engine().share())
    }

    /// Names the node, for [`Graph::to_dot`] and `Debug`.
    pub fn named(self, name: &'static str) -> Self {
        self.0.as_any().set_name(name);
        self
    }

    /// Fires what `f` makes of each value.
    #[track_caller]
    pub fn map<U: Value>(&self, f: impl Fn(&T) -> U + Send + 'static) -> Stream<U> {
        derive(self.0.engine(), kind!("map"), self.0.trigger(), move |input| Fire::value(input.fired().map(&f)))
    }

    /// Fires `value` in place of each value.
    #[track_caller]
    pub fn map_to<U: Value>(&self, value: U) -> Stream<U> {
        derive(self.0.engine(), kind!("map_to"), self.0.trigger(), move |_| Fire::Value(value.clone()))
    }

    /// Fires the values that `keep` accepts.
    #[track_caller]
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Send + 'static) -> Stream<T> {
        derive(self.0.engine(), kind!("filter"), self.0.trigger(), move |input| {
            Fire::pass(input.fired().filter(|value| keep(value)))
        })
    }

    /// Fires what `f` makes of each value, where that is `Some`.
    #[track_caller]
    #[doc(alias = "filter_option")]
    pub fn filter_map<U: Value>(&self, f: impl Fn(&T) -> Option<U> + Send + 'static) -> Stream<U> {
        derive(self.0.engine(), kind!("filter_map"), self.0.trigger(), move |input| {
            Fire::value(input.fired().and_then(&f))
        })
    }

    /// Fires when either does. `f(left, right)` joins simultaneous values, with this stream's on the left.
    #[track_caller]
    pub fn merge(&self, other: &Stream<T>, f: impl Fn(&T, &T) -> T + Send + 'static) -> Stream<T> {
        derive(self.0.engine(), kind!("merge"), (self.0.trigger(), other.0.trigger()), move |(left, right)| {
            match (left.fired(), right.fired()) {
                (Some(left), Some(right)) => Fire::Value(f(left, right)),
                (left, right) => Fire::pass(left.or(right)),
            }
        })
    }

    /// Fires when either does. Of simultaneous values, this stream's wins.
    #[track_caller]
    pub fn or_else(&self, other: &Stream<T>) -> Stream<T> {
        derive(self.0.engine(), kind!("or_else"), (self.0.trigger(), other.0.trigger()), |(left, right)| {
            Fire::pass(left.fired().or(right.fired()))
        })
    }

    /// Combines each value with the cell's value from before that instant, which is why it can close a loop.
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

    /// Fires only if `open` was true before that instant.
    #[track_caller]
    pub fn gate(&self, open: &Cell<bool>) -> Stream<T> {
        derive(self.0.engine(), kind!("gate"), (self.0.trigger(), open.0.wire(Read)), |(input, open)| {
            Fire::pass(input.fired().filter(|_| open.value(Before) == Some(&true)))
        })
    }

    /// A cell of the last value fired, counting from the transaction that calls this.
    #[track_caller]
    pub fn hold(&self, initial: T) -> Cell<T> {
        accumulate(self.0.engine(), kind!("hold"), initial, self.0.trigger(), |input, _| Fire::pass(input.fired()))
    }

    /// A cell that steps to `f(its value, the value fired)`.
    #[track_caller]
    #[doc(alias = "accum")]
    pub fn fold<S: Value>(&self, initial: S, f: impl Fn(&S, &T) -> S + Send + 'static) -> Cell<S> {
        accumulate(self.0.engine(), kind!("fold"), initial, self.0.trigger(), move |input, cx| {
            Fire::value(cx.current().zip(input.fired()).map(|(state, value)| f(state, value)))
        })
    }

    /// Calls `f` with each value, on the sender's thread, once the transaction has committed.
    ///
    /// So `f` samples the new values of cells. Its sends become transactions of their own, after this one. Listeners of
    /// one stream are called in the order in which they were added. The graph is locked meanwhile: keep `f` short.
    #[track_caller]
    #[doc(alias = "subscribe")]
    pub fn listen(&self, f: impl FnMut(&T) + Send + 'static) -> Listener {
        Listener::new(&self.0, f)
    }

    /// Calls `f` with each value on the loop's thread, so it may hold `Rc`s and widgets.
    ///
    /// All such calls of one transaction arrive in one job. A panic in `f` goes to the graph's `on_panic`.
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
