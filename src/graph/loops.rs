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
    /// Builds a stream whose definition can use the stream itself.
    ///
    /// # Delays
    ///
    /// A node cannot depend on its own firing in the same transaction, so the feedback must pass through a delay. These
    /// count as delays:
    ///
    /// - [`snapshot`](Stream::snapshot), [`gate`](Stream::gate) and the selector of a switch of streams, which read a
    ///   cell's old value;
    /// - [`defer`](Stream::defer) and [`split`](Stream::split), which fire in a child transaction;
    /// - [`debounce`](Stream::debounce) and its variants, [`throttle`](Stream::throttle), [`delay`](Stream::delay),
    ///   [`at`](Self::at) and [`interval_while`](Self::interval_while);
    /// - a pipeline's `results`, `errors`, `outcomes` and `transitions`.
    ///
    /// [`throttle_first`](Stream::throttle_first) and [`chunks`](Stream::chunks) are not delays.
    ///
    /// # Panics
    ///
    /// Panics if the feedback has no delay in it. The message lists the nodes of the loop.
    #[track_caller]
    pub fn loop_stream<T: Value>(&self, define: impl FnOnce(&Stream<T>) -> Stream<T>) -> Stream<T> {
        Stream(self.build_loop(Role::STREAM, |forward| define(&Stream(forward)).0))
    }

    /// Builds a cell whose definition can use the cell itself.
    ///
    /// Inside `define` the cell has no value yet. You can build on it, but not sample it.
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
    /// Panics if the feedback has no [delay](Self::loop_stream) in it, or if `define` samples the cell.
    #[track_caller]
    pub fn loop_cell<T: Value>(&self, define: impl FnOnce(&Cell<T>) -> Cell<T>) -> Cell<T> {
        Cell(self.build_loop(Role::CELL, |forward| define(&Cell(forward)).0))
    }

    /// Returns a stream that you can use now and define later, with [`StreamLoop::close`]. Use it for loops that refer
    /// to each other.
    ///
    /// Closing the reference may take time in proportion to the nodes downstream of it.
    ///
    /// # Panics
    ///
    /// Panics if no transaction is open. The transaction also fails if the reference is still open when the body or
    /// function that made it returns.
    #[track_caller]
    pub fn forward_stream<T: Value>(&self) -> (StreamLoop<T>, Stream<T>) {
        let forward = self.forward(Role::STREAM);
        let stream = Stream(forward.handle().clone());
        (StreamLoop(forward), stream)
    }

    /// Returns a cell that you can use now and define later, with [`CellLoop::close`]. Until then you can build on it,
    /// but not read its value.
    ///
    /// This also suits a loop from which you need several nodes, such as a pipeline whose `is_running` gates its own
    /// source.
    ///
    /// # Panics
    ///
    /// Panics in the same cases as [`forward_stream`](Self::forward_stream).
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
    /// Makes the forward reference fire whenever `definition` does, starting with this transaction.
    ///
    /// # Panics
    ///
    /// Panics if `definition` depends on the reference with no delay.
    #[track_caller]
    #[doc(alias = "loop")]
    pub fn close(self, definition: &Stream<T>) {
        close(self.0, &definition.0);
    }
}

impl<T: Value> CellLoop<T> {
    /// Gives the forward reference the value of `definition`, starting with this transaction.
    ///
    /// # Panics
    ///
    /// Panics if `definition` depends on the reference with no delay.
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
