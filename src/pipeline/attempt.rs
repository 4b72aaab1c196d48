//! The handle that an operation receives for one attempt.

use std::{fmt, future::pending, panic::resume_unwind, sync::Arc};

use tokio_util::sync::CancellationToken;
use tracing::Span;

use super::{
    run::{Run, Worker},
    trace::Trace,
};
use crate::{Error, StreamSink, Value, item::ItemId};

/// One call of a pipeline's operation. The operation uses this handle to learn of cancellation and to report progress.
///
/// An operation that only awaits can ignore it: when the item is canceled, its future is dropped.
///
/// ```
/// use seltzer::{EventLoop, Graph, strategy::SwitchLatest};
///
/// let main = EventLoop::new();
/// let graph = Graph::on(&main);
/// let (report, reports) = graph.stream_sink::<u32>();
/// let progress = reports.hold(0);
/// let copies = graph.pipeline(SwitchLatest::new()).run_blocking(move |blocks: u32, attempt| {
///     for block in (1..=blocks).take_while(|_| !attempt.is_canceled()) {
///         attempt.send(&report, block);
///     }
///     Ok::<_, std::io::Error>(())
/// });
///
/// main.block_on(copies.execute(3)).unwrap();
/// assert_eq!(progress.sample(), 3);
/// ```
#[derive(Clone)]
pub struct Attempt(pub(super) Arc<Run>);

impl Attempt {
    /// The id of this attempt's item. For a batch, it is the id of the first item.
    pub fn id(&self) -> ItemId {
        self.0.items[0]
    }

    /// The number of this attempt. The first is 1, and each retry has the next number.
    pub fn number(&self) -> u32 {
        self.0.number
    }

    /// Whether the item was canceled, or this attempt timed out or was dropped by its executor. A batch's attempt is
    /// canceled once all its items are. Blocking work should check this often, and return when it is true.
    #[doc(alias = "is_cancelled")]
    pub fn is_canceled(&self) -> bool {
        self.0.is_canceled()
    }

    /// Waits until the attempt is canceled. A canceled operation is normally dropped at once, so set a
    /// [`cancel_grace`](super::Builder::cancel_grace) if the operation itself awaits this.
    #[doc(alias = "cancelled")]
    pub async fn canceled(&self) {
        self.0.tokens()[0].cancelled().await;
    }

    /// This attempt's token, for other libraries and tasks. It is canceled when the attempt is, before the
    /// operation's future is dropped. If the runtime shuts down, it is canceled just after that drop.
    ///
    /// The token is not canceled when the attempt succeeds or fails by itself. To stop helper tasks then too, keep the
    /// token's `drop_guard` in the operation. Canceling the token stops the tasks that hold it, and does not cancel the
    /// attempt.
    ///
    /// If a waker that waits on the token panics, the panic goes to the graph's `on_panic`, and not to the code that
    /// canceled.
    pub fn token(&self) -> CancellationToken {
        self.0.tokens()[1].clone()
    }

    /// Sends progress or a partial result to `sink`, unless this attempt has ended or been canceled by the time of that
    /// transaction.
    ///
    /// So nothing from a canceled search is shown after the next one has started.
    ///
    /// # Panics
    ///
    /// If `sink` is not of the pipeline's graph, and as [`StreamSink::send`] does.
    #[track_caller]
    pub fn send<T: Value>(&self, sink: &StreamSink<T>, value: T) {
        self.0.host().engine.assert_owns(sink.0.handle().as_any());
        let run = self.0.clone();
        sink.0.send(move |core, sink| if run.is_live() { core.put(sink, value) } else { core.discard(value) });
    }

    /// Runs `work` on a thread where it may block.
    ///
    /// The attempt counts as running until `work` returns, even if it is canceled meanwhile. So the next item of a
    /// queue never overlaps it. If a runtime that is shutting down drops `work`, the attempt ends as `Abandoned`. This
    /// future then never returns, and is dropped with the operation.
    ///
    /// # Panics
    ///
    /// If `work` does, which fails the item like any panic in its operation.
    pub async fn blocking<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        // A tuple drops its fields in order, so `work` is dropped before the worker even if it is never called.
        let parts = (work, Worker::join(&self.0), Span::current(), self.0.trace.clone());
        let task = self.0.host().options.executor.execute_blocking(move || {
            let parts = parts;
            let _worker = parts.1;
            Trace::within(parts.3.as_ref(), Some(&parts.2), parts.0)
        });
        match task.await {
            Ok(value) => value,
            Err(Error::Panicked(panic)) => resume_unwind(Box::new(panic.message().to_owned())),
            Err(_) => {
                self.0.abort(Error::Abandoned);
                pending().await
            }
        }
    }
}

impl fmt::Debug for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Attempt");
        fields.field("id", &self.id()).field("number", &self.number()).field("canceled", &self.is_canceled()).finish()
    }
}
