//! Adapters from a stream to a future or a `futures` stream.

use std::{
    collections::VecDeque,
    mem,
    panic::Location,
    pin::Pin,
    sync::Arc,
    task::{self, Poll, Waker},
};

use super::Stream;
use crate::{
    CancelReason, Deferred, Error, Promise, Value,
    capacity::Shrink,
    engine::{AnyHandle, Role, after_unlock},
    executor::wake_after_others,
    graph::Context,
    sync::Mutex,
};

/// After this many values in a row, a reader of `to_async` lets other work have a turn.
const READS_PER_TURN: u32 = 128;
impl<T: Value> Stream<T> {
    /// Returns the next value that this stream fires, starting with the transaction that calls this.
    ///
    /// The result is `Canceled` if the stream is disconnected first. It keeps the stream alive until it settles or is
    /// canceled. In a `select!`, where another branch may finish first, use
    /// [`cancel_on_drop`](Deferred::cancel_on_drop).
    #[track_caller]
    pub fn next(&self) -> Deferred<T> {
        let (promise, deferred) = Promise::new(&Context::of(self.0.engine()).executor);
        let mut waiting = Waiting(Some(promise));
        deferred.keep_while_pending(self.bridge(move |value| waiting.resolve(value)));
        deferred
    }

    /// Returns a `futures` stream of every value that fires from now on, in order. It ends when this stream is
    /// disconnected.
    ///
    /// Values wait in an unbounded queue until they are read. A task that reads many in a row yields to other tasks now
    /// and then, as it does with tokio's channels.
    #[track_caller]
    pub fn to_async(&self) -> impl futures::Stream<Item = T> + Send + Unpin + use<T> {
        let inbox = Arc::new(Mutex::new(Inbox { values: VecDeque::new(), reader: None, ended: false }));
        let writer = Writer(inbox.clone());
        let _listener = self.bridge(move |value| {
            let value = value.clone();
            writer.write(|inbox| inbox.values.push_back(value));
        });
        Firings { _listener, inbox, read_in_a_row: 0 }
    }

    #[track_caller]
    fn bridge(&self, mut callback: impl FnMut(&T) + Send + 'static) -> AnyHandle {
        let origin = Location::caller();
        self.0
            .engine()
            .transaction(|core| core.listen(origin, Role::ENDS_WITH_INPUT, &self.0, move |_, value| callback(value)))
    }
}

struct Waiting<T: Value>(Option<Promise<T>>);

impl<T: Value> Waiting<T> {
    fn resolve(&mut self, value: &T) {
        if self.0.is_some() {
            self.settle(Ok(value.clone()));
        }
    }

    fn settle(&mut self, end: Result<T, Error>) {
        if let Some(promise) = self.0.take() {
            after_unlock(|| promise.settle(end));
        }
    }
}

impl<T: Value> Drop for Waiting<T> {
    fn drop(&mut self) {
        self.settle(Err(Error::Canceled(CancelReason::Disposed)));
    }
}

struct Inbox<T> {
    values: VecDeque<T>,
    reader: Option<Waker>,
    ended: bool,
}

struct Writer<T>(Arc<Mutex<Inbox<T>>>);

impl<T> Writer<T> {
    fn write(&self, write: impl FnOnce(&mut Inbox<T>)) {
        let mut inbox = self.0.lock();
        write(&mut inbox);
        if let Some(reader) = { inbox }.reader.take() {
            after_unlock(|| reader.wake());
        }
    }
}

impl<T> Drop for Writer<T> {
    fn drop(&mut self) {
        self.write(|inbox| inbox.ended = true);
    }
}

struct Firings<T> {
    _listener: AnyHandle,
    inbox: Arc<Mutex<Inbox<T>>>,
    read_in_a_row: u32,
}

impl<T> futures::Stream for Firings<T> {
    type Item = T;

    fn poll_next(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<T>> {
        let this = self.get_mut();
        let read_in_a_row = mem::take(&mut this.read_in_a_row);
        // A caller such as `now_or_never` passes a waker that does nothing. It has no task, so it cannot yield.
        if read_in_a_row >= READS_PER_TURN && !cx.waker().data().is_null() {
            wake_after_others(cx.waker());
            return Poll::Pending;
        }
        let mut reader = Some(cx.waker().clone());
        let mut inbox = this.inbox.lock();
        let next = inbox.values.pop_front();
        inbox.values.shrink_if_sparse();
        if next.is_none() && !inbox.ended {
            mem::swap(&mut inbox.reader, &mut reader);
            return Poll::Pending;
        }
        this.read_in_a_row = read_in_a_row.saturating_add(1);
        Poll::Ready(next)
    }
}
