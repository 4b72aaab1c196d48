//! Sends the items of a `futures` stream into a sink.

use std::{future::poll_fn, pin::pin, task::Poll};

use futures::StreamExt;

use crate::{Cell, StreamSink, Task, Value, engine::after_unlock, fiber::yield_now};

/// After this many sends in a row, the task yields to other work.
const SENDS_PER_TURN: u64 = 64;

impl<T: Value> StreamSink<T> {
    /// Sends each item of `source` in a transaction of its own, on the graph's executor.
    ///
    /// While another thread holds the graph's lock, the task waits without blocking the executor. A panic in one of the
    /// transactions goes to the graph's `on_panic`, and the remaining items are still sent.
    pub fn feed(&self, source: impl futures::Stream<Item = T> + Send + 'static) -> Task<()> {
        let (sink, graph) = (self.clone(), self.stream().graph());
        self.start(async move {
            let (mut source, mut sent) = (pin!(source), 0);
            while let Some(value) = source.next().await {
                graph.0.visit_async(|_| sink.send(value)).await;
                count_send(&mut sent).await;
            }
        })
    }

    /// Like [`feed`](Self::feed), but it takes nothing from `source` while `open` is false. Use it for back pressure.
    ///
    /// To feed a pipeline, use [`Pipeline::feed`](crate::Pipeline::feed), which also stops when the pipeline closes.
    ///
    /// It checks `open` again just before each send, under the same lock. If `open` has become false since an item was
    /// taken, that item waits. The task ends when `source` ends, or when `open` is both false and disconnected.
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph};
    ///
    /// let main = EventLoop::new();
    /// let graph = Graph::on(&main);
    /// let (input, numbers) = graph.stream_sink();
    /// let (set_wanted, wanted) = graph.cell_sink(3);
    /// let last = numbers.hold(0);
    /// let _feeding = input.feed_while(futures::stream::iter(1..), &last.lift(&wanted, |last, wanted| last < wanted));
    ///
    /// main.run_until_stalled();
    /// assert_eq!(last.sample(), 3);
    /// set_wanted.send(5);
    /// main.run_until_stalled();
    /// assert_eq!(last.sample(), 5);
    /// ```
    ///
    /// # Panics
    ///
    /// Panics if `open` belongs to another graph.
    #[track_caller]
    #[doc(alias = "backpressure")]
    pub fn feed_while(&self, source: impl futures::Stream<Item = T> + Send + 'static, open: &Cell<bool>) -> Task<()> {
        let sink = self.clone();
        let graph = self.stream().graph();
        let open = open.clone();
        graph.0.assert_owns(open.0.as_any());
        let mut watch = open.watch();
        self.start(async move {
            let mut source = pin!(source);
            let mut sent = 0;
            let mut taken = None;
            loop {
                if taken.is_none() {
                    let if_open = poll_fn(|cx| match *watch.load() {
                        true => source.poll_next_unpin(cx).map(Some),
                        false => Poll::Ready(None),
                    });
                    match if_open.await {
                        Some(None) => return,
                        next => taken = next.flatten(),
                    }
                }
                if taken.is_some() {
                    graph.0.visit_async(|_| taken.take_if(|_| open.sample()).map(|value| sink.send(value))).await;
                    if taken.is_none() {
                        count_send(&mut sent).await;
                        continue;
                    }
                }
                if watch.changed().await.is_none() {
                    return;
                }
            }
        })
    }

    /// Starts `work` on the graph's executor, once this thread has left the graph.
    fn start(&self, work: impl Future<Output = ()> + Send + 'static) -> Task<()> {
        let (executor, (task, future)) = (self.stream().graph().executor(), Task::of_future(work));
        // If the executor refuses the future, dropping it ends the task.
        after_unlock(move || _ = executor.submit(Box::pin(future)));
        task
    }
}

async fn count_send(sent: &mut u64) {
    *sent += 1;
    if sent.is_multiple_of(SENDS_PER_TURN) {
        yield_now().await;
    }
}
