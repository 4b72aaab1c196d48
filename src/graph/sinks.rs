//! Where values enter a graph.

use std::{fmt, panic::Location};

use super::Graph;
use crate::{Cell, Stream, Value, engine::Sink};

/// Makes a [`Stream`] fire, from any thread.
pub struct StreamSink<T>(pub(crate) Sink<T>);

/// Makes a [`Cell`] step, from any thread.
pub struct CellSink<T>(pub(crate) Sink<T>);

impl Graph {
    /// A stream, and the sink that makes it fire. It takes at most one send in a transaction.
    #[track_caller]
    pub fn stream_sink<T: Value>(&self) -> (StreamSink<T>, Stream<T>) {
        let origin = Location::caller();
        StreamSink::with_stream(self.0.transaction(|core| core.stream_sink(origin, None)))
    }

    /// Like [`stream_sink`](Self::stream_sink), but `combine(earlier, later)` joins several sends of one transaction.
    #[track_caller]
    pub fn stream_sink_with<T: Value>(
        &self,
        combine: impl Fn(T, T) -> T + Send + 'static,
    ) -> (StreamSink<T>, Stream<T>) {
        let origin = Location::caller();
        StreamSink::with_stream(self.0.transaction(|core| core.stream_sink(origin, Some(Box::new(combine)))))
    }

    /// A cell, and the sink that sets it.
    #[track_caller]
    pub fn cell_sink<T: Value>(&self, initial: T) -> (CellSink<T>, Cell<T>) {
        let origin = Location::caller();
        let sink = CellSink(self.0.transaction(|core| core.cell_sink(origin, initial)));
        let cell = sink.cell();
        (sink, cell)
    }
}

impl<T: Value> StreamSink<T> {
    fn with_stream(sink: Sink<T>) -> (Self, Stream<T>) {
        let stream = Stream(sink.handle().clone());
        (Self(sink), stream)
    }

    /// The stream that this fires.
    pub fn stream(&self) -> Stream<T> {
        Stream(self.0.handle().clone())
    }

    /// Fires `value` in the open transaction, or in one of its own.
    ///
    /// From a listener, a read or another graph's callback, the send waits its turn.
    ///
    /// # Panics
    ///
    /// In an operator's function: use [`Graph::post`] there. On a second send in one transaction, unless the sink came
    /// from [`Graph::stream_sink_with`]. And with a panic of the [transaction](Graph::transaction) that it opens.
    #[track_caller]
    pub fn send(&self, value: T) {
        self.0.send(|core, sink| core.put(sink, value));
    }
}

impl<T: Value> CellSink<T> {
    /// The cell that this sets.
    pub fn cell(&self) -> Cell<T> {
        Cell(self.0.handle().clone())
    }

    /// Steps the cell to `value`, in the open transaction or in one of its own. The last send of a transaction wins.
    ///
    /// From a listener, a read or another graph's callback, the send waits its turn.
    ///
    /// # Panics
    ///
    /// In an operator's function: use [`Graph::post`] there. And with a panic of the
    /// [transaction](Graph::transaction) that it opens.
    #[track_caller]
    #[doc(alias = "set")]
    pub fn send(&self, value: T) {
        self.0.send(|core, sink| core.set(sink, value));
    }

    /// Reads, changes and sends with no other thread in between. It sees earlier sends of the same transaction.
    ///
    /// `change` works on a clone, so that a failed transaction leaves the cell as it was.
    ///
    /// # Panics
    ///
    /// As [`send`](Self::send) does. `change` counts as an operator's function. If it panics after an earlier send to
    /// this cell, the transaction fails even if its body catches the panic.
    #[track_caller]
    pub fn update(&self, change: impl FnOnce(&mut T) + Send + 'static) {
        self.update_if(|value| {
            change(value);
            true
        });
    }

    /// As `update`, but nothing is sent if `change` returns `false`.
    #[track_caller]
    pub(crate) fn update_if(&self, change: impl FnOnce(&mut T) -> bool + Send + 'static) {
        self.0.send(|core, sink| core.update(sink, change));
    }
}

impl<T> Clone for StreamSink<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Clone for CellSink<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for StreamSink<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.handle().as_any().describe("StreamSink", f)
    }
}

impl<T> fmt::Debug for CellSink<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.handle().as_any().describe("CellSink", f)
    }
}
