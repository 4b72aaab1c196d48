//! Between streams and the world of futures.

use std::{
    collections::VecDeque,
    panic::Location,
    pin::{Pin, pin},
    sync::Arc,
    task::{self, Poll, Waker},
};

use futures::StreamExt;

use super::Stream;
use crate::{
    CancelReason, Deferred, Error, Promise, StreamSink, Task, Value,
    engine::{AnyHandle, Role, after_unlock},
    fiber::yield_now,
    graph::Context,
    sync::Mutex,
};

/// After this many, a `feed` whose source is always ready lets other work have a turn.
const SENDS_PER_TURN: u64 = 64;

impl<T: Value> Stream<T> {
    /// The next value, counting from the transaction that calls this.
    ///
    /// It is `Canceled` if the stream is disconnected first. It keeps the stream alive until it settles or is
    /// canceled, so use [`cancel_on_drop`](Deferred::cancel_on_drop) where it may lose a `select!`.
    #[track_caller]
    pub fn next(&self) -> Deferred<T> {
        let (promise, deferred) = Promise::new(&Context::of(self.0.engine()).executor);
        let mut waiting = Waiting(Some(promise));
        deferred.keep_while_pending(self.bridge(move |value| waiting.resolve(value)));
        deferred
    }

    /// Every firing from now on, in order, as a `futures` stream. It ends when this stream is disconnected.
    ///
    /// Values wait in a queue with no bound until they are read.
    #[track_caller]
    pub fn to_async(&self) -> impl futures::Stream<Item = T> + Send + Unpin + use<T> {
        let inbox = Arc::new(Mutex::new(Inbox { values: VecDeque::new(), reader: None, ended: false }));
        let writer = Writer(inbox.clone());
        let _listener = self.bridge(move |value| {
            let value = value.clone();
            writer.write(|inbox| inbox.values.push_back(value));
        });
        Firings { _listener, inbox }
    }

    #[track_caller]
    fn bridge(&self, mut hear: impl FnMut(&T) + Send + 'static) -> AnyHandle {
        let origin = Location::caller();
        self.0
            .engine()
            .transaction(|core| core.listen(origin, Role::ENDS_WITH_INPUT, &self.0, move |_, value| hear(value)))
    }
}

impl<T: Value> StreamSink<T> {
    /// Sends each item of `source` in a transaction of its own, on the graph's executor.
    ///
    /// A panic in one of those transactions goes to the graph's `on_panic`, and the rest are still sent.
    pub fn feed(&self, source: impl futures::Stream<Item = T> + Send + 'static) -> Task<()> {
        let (sink, graph) = (self.clone(), self.stream().graph());
        let executor = graph.executor();
        let feed = async move {
            let (mut source, mut sent) = (pin!(source), 0);
            while let Some(value) = source.next().await {
                graph.0.contain(|| sink.send(value));
                sent += 1;
                if sent % SENDS_PER_TURN == 0 {
                    yield_now().await;
                }
            }
        };
        let (task, worker) = Task::of_future(feed);
        // A refused worker is dropped, which tells the task.
        after_unlock(move || _ = executor.submit(Box::pin(worker)));
        task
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
}

impl<T> futures::Stream for Firings<T> {
    type Item = T;

    fn poll_next(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<T>> {
        let mut reader = Some(cx.waker().clone());
        let mut inbox = self.inbox.lock();
        match inbox.values.pop_front() {
            None if !inbox.ended => {
                inbox.values.shrink_to(64);
                std::mem::swap(&mut inbox.reader, &mut reader);
                Poll::Pending
            }
            next => Poll::Ready(next),
        }
    }
}
