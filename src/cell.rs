//! Cells: reading them, and the operators on one cell.

mod compute;
mod latest;
mod lift;
mod project;
mod switch;
mod watch;

use std::{fmt, marker::PhantomData, panic::Location};

pub use compute::Reader;
pub use watch::Watch;

use crate::{
    EventLoop, Graph, Listener, Stream, Value,
    engine::{Cx, Fire, Handle, Input, Operator, Role, When, misuse},
    graph::{
        derive::{Rule, derive, derive_cell, kind},
        identity::impl_identity,
    },
};

/// A value that changes over time, such as the text of a field.
///
/// During the transaction that updates a cell, [`sample`](Self::sample) and [`snapshot`](Stream::snapshot) still return
/// the old value. Listeners, and everything after them, see the new one. An update to an equal value still counts as an
/// update, and still calls listeners. Use [`dedup`](Self::dedup) to skip those.
///
/// A `Cell` is a handle. It is cheap to clone, and it is `Send` and `Sync`. The rules for [functions](Stream#functions)
/// and for [new nodes](Stream#nodes-that-are-built-during-a-transaction) are the same as for streams.
///
/// ```
/// let graph = seltzer::Graph::new();
/// let (set_celsius, celsius) = graph.cell_sink(0.0);
/// let fahrenheit = celsius.map(|degrees| degrees * 1.8 + 32.0);
///
/// set_celsius.send(100.0);
/// assert_eq!(fahrenheit.sample(), 212.0);
/// ```
///
/// A handle, or its sink, cannot be coerced to one for another type:
///
/// ```compile_fail
/// use seltzer::Cell;
/// fn shorten<'a>(cell: Cell<&'static str>) -> Cell<&'a str> {
///     cell
/// }
/// ```
///
/// ```compile_fail
/// use seltzer::CellSink;
/// fn shorten<'a>(sink: CellSink<&'static str>) -> CellSink<&'a str> {
///     sink
/// }
/// ```
///
/// Its value is read from any thread, so it must be `Sync`:
///
/// ```compile_fail,E0277
/// seltzer::Graph::new().constant(std::cell::Cell::new(1));
/// ```
#[doc(alias = "Behavior", alias = "Signal")]
#[must_use = "a cell that nothing reads is freed at once"]
pub struct Cell<T>(pub(crate) Handle<T>);

impl<T: Value> Cell<T> {
    /// Returns the graph that this cell belongs to.
    pub fn graph(&self) -> Graph {
        Graph(self.0.engine().share())
    }

    /// Names the node, for [`Graph::to_dot`] and `Debug`.
    pub fn named(self, name: &'static str) -> Self {
        self.0.as_any().set_name(name);
        self
    }

    /// Returns a clone of the last committed value.
    ///
    /// If another thread is running a transaction, this waits for it. To read without waiting, use a [`Watch`].
    ///
    /// # Panics
    ///
    /// Panics if the cell depends on a loop that has not been closed, or if it is called in the function of
    /// [`Graph::compute`].
    #[track_caller]
    #[doc(alias = "get")]
    pub fn sample(&self) -> T {
        self.with(T::clone)
    }

    /// Calls `read` with the last committed value, without cloning it.
    ///
    /// A send from `read` joins the open transaction. If none is open, the send waits until `read` returns.
    ///
    /// # Panics
    ///
    /// Panics in the same cases as [`sample`](Self::sample).
    #[track_caller]
    pub fn with<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        self.0.engine().enter(|core| core.with_value(&self.0, read))
    }

    /// Returns a cell whose value is `f` of this cell's value.
    ///
    /// `f` runs now, for the first value, and again each time that this cell is updated. So it runs twice in a
    /// transaction that both builds the new cell and updates this one.
    #[track_caller]
    pub fn map<U: Value>(&self, f: impl Fn(&T) -> U + Send + 'static) -> Cell<U> {
        derive_cell(self.0.engine(), kind!("map"), self.0.trigger(), move |input, when| input.value(when).map(&f))
    }

    /// Returns a cell with the same value, which skips updates to an equal value.
    #[track_caller]
    #[doc(alias = "calm", alias = "memo")]
    pub fn dedup(&self) -> Cell<T>
    where
        T: PartialEq,
    {
        Cell(self.0.engine().add(Role::CELL, self.0.trigger(), Dedup(PhantomData)))
    }

    /// Returns a stream that fires the new value each time that this cell is updated.
    #[track_caller]
    pub fn updates(&self) -> Stream<T> {
        derive(self.0.engine(), kind!("updates"), self.0.trigger(), |input| Fire::pass(input.fired()))
    }

    /// Like [`updates`](Self::updates), but the stream also fires the current value in the transaction that calls this.
    ///
    /// # Panics
    ///
    /// Panics if no transaction is open, because no reader could be built in time to receive the first value.
    #[track_caller]
    #[doc(alias = "value")]
    pub fn values(&self) -> Stream<T> {
        let origin = Location::caller();
        Stream(self.0.engine().enter(|core| {
            if !core.is_in_transaction() {
                misuse(
                    "`values` fires the current value in the transaction that calls it, and none is open: build it \
                     and its readers inside `Graph::transaction`, or use `Cell::listen` or `updates`",
                );
            }
            let rule = Rule::new(kind!("values"), |input: &Input<T>, _| Fire::pass(input.value(When::After)));
            core.add(origin, Role::RUNS_WHEN_BUILT, self.0.trigger(), rule)
        }))
    }

    /// Calls `f` with the current value, and then with each new one, as [`Stream::listen`] does.
    ///
    /// If you call this inside a transaction or a listener, the first call of `f` comes after that has ended.
    #[track_caller]
    #[doc(alias = "subscribe", alias = "effect")]
    pub fn listen(&self, f: impl FnMut(&T) + Send + 'static) -> Listener {
        Listener::new(&self.0, f)
    }

    /// Calls `f` with the current value, and then with each new one, as [`Stream::listen_on`] does.
    #[track_caller]
    pub fn listen_on(&self, event_loop: &EventLoop, f: impl FnMut(&T) + 'static) -> Listener {
        Listener::on_loop(&self.0, event_loop, f)
    }
}

struct Dedup<T>(PhantomData<fn(T)>);

impl<T: Value + PartialEq> Operator for Dedup<T> {
    type Inputs = Input<T>;
    type Output = T;
    const KIND: &'static str = "dedup";

    fn first(&mut self, input: &Input<T>) -> Option<T> {
        input.value(When::Before).cloned()
    }

    fn run<'a>(&mut self, input: &'a Input<T>, cx: Cx<'a, T>) -> Fire<'a, T> {
        Fire::pass(input.fired().filter(|value| Some(*value) != cx.current()))
    }
}

impl<T> Clone for Cell<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl_identity!(Cell<T>, 0);

impl<T> fmt::Debug for Cell<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_any().describe("Cell", f)
    }
}
