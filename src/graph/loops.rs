//! Streams and cells that are defined in terms of themselves.

use std::{fmt, panic::Location};

use super::Graph;
use crate::{
    Cell, Stream, Value,
    engine::{Forward, Handle, Role, misuse},
};

/// Gives a forward reference from [`Graph::forward_stream`] its definition.
#[must_use = "a forward reference must be closed in the transaction that made it"]
pub struct StreamLoop<T>(Forward<T>);

/// Gives a forward reference from [`Graph::forward_cell`] its definition.
#[must_use = "a forward reference must be closed in the transaction that made it"]
pub struct CellLoop<T>(Forward<T>);

impl Graph {
    /// A stream whose definition can use the stream itself.
    ///
    /// # Panics
    ///
    /// If the feedback has no delay in it: a [`snapshot`](Stream::snapshot), a [`gate`](Stream::gate), the selector of
    /// a stream switch, [`defer`](Stream::defer), [`split`](Stream::split), a time operator, or a pipeline's `results`,
    /// `errors`, `outcomes` or `transitions`.
    #[track_caller]
    pub fn loop_stream<T: Value>(&self, define: impl FnOnce(&Stream<T>) -> Stream<T>) -> Stream<T> {
        Stream(self.build_loop(Role::STREAM, |forward| define(&Stream(forward)).0))
    }

    /// A cell whose definition can use the cell itself.
    ///
    /// ```
    /// let graph = seltzer::Graph::new();
    /// let (click, clicks) = graph.stream_sink();
    /// let count = graph.loop_cell(|count| clicks.snapshot(count, |(), n| n + 1).filter(|n| *n <= 2).hold(0));
    /// (0..5).for_each(|_| click.send(()));
    /// assert_eq!(count.sample(), 2);
    /// ```
    ///
    /// # Panics
    ///
    /// If the feedback has no delay in it, as for [`loop_stream`](Self::loop_stream), or `define` samples the cell.
    #[track_caller]
    pub fn loop_cell<T: Value>(&self, define: impl FnOnce(&Cell<T>) -> Cell<T>) -> Cell<T> {
        Cell(self.build_loop(Role::CELL, |forward| define(&Cell(forward)).0))
    }

    /// A stream to use now and define later, for loops that refer to each other.
    ///
    /// # Panics
    ///
    /// If no transaction is open. The transaction panics if the reference is not closed by the time that the body or
    /// function which made it returns.
    #[track_caller]
    pub fn forward_stream<T: Value>(&self) -> (StreamLoop<T>, Stream<T>) {
        let forward = self.forward(Role::STREAM);
        let stream = Stream(forward.handle().clone());
        (StreamLoop(forward), stream)
    }

    /// A cell to use now and define later. Until then, everything but reading its value works on it.
    ///
    /// # Panics
    ///
    /// As [`forward_stream`](Self::forward_stream) does.
    #[track_caller]
    pub fn forward_cell<T: Value>(&self) -> (CellLoop<T>, Cell<T>) {
        let forward = self.forward(Role::CELL);
        let cell = Cell(forward.handle().clone());
        (CellLoop(forward), cell)
    }

    #[track_caller]
    fn build_loop<T: Value>(&self, role: Role, define: impl FnOnce(Handle<T>) -> Handle<T>) -> Handle<T> {
        let origin = Location::caller();
        self.0.transaction(|core| {
            let forward = core.forward(origin, role);
            let definition = define(forward.handle().clone());
            core.close_loop(forward, &definition);
            definition
        })
    }

    #[track_caller]
    fn forward<T: Value>(&self, role: Role) -> Forward<T> {
        let origin = Location::caller();
        self.0.enter(|core| {
            if !core.is_in_transaction() {
                misuse(
                    "a forward reference needs an open transaction, in which to be closed: make it inside \
                     `Graph::transaction`, or use `loop_stream` or `loop_cell`",
                );
            }
            core.forward(origin, role)
        })
    }
}

#[track_caller]
fn close<T: Value>(forward: Forward<T>, definition: &Handle<T>) {
    forward.handle().engine().share().transaction(|core| core.close_loop(forward, definition));
}

impl<T: Value> StreamLoop<T> {
    /// From this instant on, the forward reference fires as `definition` does.
    ///
    /// # Panics
    ///
    /// If `definition` depends on the reference with no delay.
    #[track_caller]
    #[doc(alias = "loop")]
    pub fn close(self, definition: &Stream<T>) {
        close(self.0, &definition.0);
    }
}

impl<T: Value> CellLoop<T> {
    /// From this instant on, the forward reference has the value of `definition`.
    ///
    /// # Panics
    ///
    /// If `definition` depends on the reference with no delay.
    #[track_caller]
    #[doc(alias = "loop")]
    pub fn close(self, definition: &Cell<T>) {
        close(self.0, &definition.0);
    }
}

impl<T> fmt::Debug for StreamLoop<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.handle().as_any().describe("StreamLoop", f)
    }
}

impl<T> fmt::Debug for CellLoop<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.handle().as_any().describe("CellLoop", f)
    }
}
