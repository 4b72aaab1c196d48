//! Sinks, through which values enter a graph.

use std::{fmt, panic::Location};

use super::Graph;
use crate::{Cell, Stream, Value, engine::Sink};

/// Makes a [`Stream`] fire, from any thread.
pub struct StreamSink<T>(pub(crate) Sink<T>);

/// Sets a [`Cell`], from any thread.
pub struct CellSink<T>(pub(crate) Sink<T>);

impl Graph {
    /// Returns a sink, and the stream that it fires. The sink accepts at most one send in each transaction.
    #[track_caller]
    pub fn stream_sink<T: Value>(&self) -> (StreamSink<T>, Stream<T>) {
        let origin = Location::caller();
        StreamSink::with_stream(self.0.transaction(|core| core.stream_sink(origin, None)))
    }

    /// Like [`stream_sink`](Self::stream_sink), but the sink accepts several sends in one transaction.
    /// `combine(earlier, later)` merges them into the one value that fires.
    #[track_caller]
    pub fn stream_sink_with<T: Value>(
        &self,
        combine: impl Fn(T, T) -> T + Send + 'static,
    ) -> (StreamSink<T>, Stream<T>) {
        let origin = Location::caller();
        StreamSink::with_stream(self.0.transaction(|core| core.stream_sink(origin, Some(Box::new(combine)))))
    }

    /// Returns a sink, and the cell that it sets.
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

    /// Returns the stream that this sink fires.
    pub fn stream(&self) -> Stream<T> {
        Stream(self.0.handle().clone())
    }

    /// Fires `value` in the open transaction, or in one of its own.
    ///
    /// From a listener, a read or another graph's callback, the send is queued. It runs before the outermost call into
    /// a graph returns.
    ///
    /// # Panics
    ///
    /// Panics in an operator's function, where you must use [`Graph::post`]. Also panics on a second send in one
    /// transaction, unless the sink came from [`Graph::stream_sink_with`]. If the [transaction](Graph::transaction)
    /// that it opens panics, that panic resumes here.
    #[track_caller]
    pub fn send(&self, value: T) {
        self.0.send(|core, sink| core.put(sink, value));
    }
}

impl<T: Value> CellSink<T> {
    /// Returns the cell that this sink sets.
    pub fn cell(&self) -> Cell<T> {
        Cell(self.0.handle().clone())
    }

    /// Sets the cell to `value`, in the open transaction or in one of its own. Of several sends in one transaction, the
    /// last wins.
    ///
    /// From a listener, a read or another graph's callback, the send is queued. It runs before the outermost call into
    /// a graph returns.
    ///
    /// # Panics
    ///
    /// Panics in an operator's function, where you must use [`Graph::post`]. If the [transaction](Graph::transaction)
    /// that it opens panics, that panic resumes here.
    #[track_caller]
    #[doc(alias = "set")]
    pub fn send(&self, value: T) {
        self.0.send(|core, sink| core.set(sink, value));
    }

    /// Changes the cell's value atomically, so that no other thread's send is lost. `change` sees the earlier sends of
    /// the same transaction.
    ///
    /// `change` works on a clone, so that a failed transaction leaves the cell as it was.
    ///
    /// # Panics
    ///
    /// Panics in the same cases as [`send`](Self::send). `change` counts as an operator's function, so it may not send.
    /// If it panics after an earlier send to this cell, the transaction fails even if its body catches the panic.
    #[track_caller]
    pub fn update(&self, change: impl FnOnce(&mut T) + Send + 'static) {
        self.update_if(|value| {
            change(value);
            true
        });
    }

    /// Like `update`, but nothing is sent if `change` returns `false`.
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
