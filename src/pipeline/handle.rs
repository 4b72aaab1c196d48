//! The handle that users have on a pipeline.

use std::{fmt, sync::Arc};

use super::{
    ending::Ending,
    journal::Stats,
    monitor::{Monitor, Status},
    outcome::{Outcome, Transition},
};
use crate::{
    CancelReason, Cell, Error, Scope, Stream, Value,
    graph::scope::{Held, sealed::Sealed},
    item::{Item, ItemId, items::Items},
};

/// Runs an asynchronous operation for each input of type `I`, and publishes its result `R` or its error `E`. Made by
/// [`Stream::map_async`].
///
/// Every input ends exactly once: on [`outcomes`](Self::outcomes) or on [`canceled`](Self::canceled).
///
/// The pipeline stays alive while you keep this handle, any of its streams or cells, a [`Monitor`] or a [`Status`]. A
/// [`feed`](Self::feed) keeps it alive too, and so does a call such as `execute` or `drain` until it has settled. The
/// [module](crate::pipeline) has an example.
///
/// Each attempt is a task of its own, so an operation never runs inside `send`. If one operation's future was dropped
/// before another operation returned, its outcome is published first. That order holds among all the pipelines of a
/// graph that run on the same [`Executor`](crate::Executor) or on clones of it. So a future that is slow to drop after
/// it has returned holds back the outcomes behind it.
///
/// # How a pipeline ends
///
/// A pipeline ends by itself when nothing keeps it alive or its scope closes, as when its row leaves a
/// [`per_row`](crate::Table::per_row). If its innermost strategy is [`Parallel`](crate::strategy::Parallel) or
/// [`SwitchLatest`](crate::strategy::SwitchLatest), it then cancels its items. Any other is a *write pipeline*, which
/// admits no more and finishes the items that it has:
///
/// - The waits of `Debounce` and `Batch` end. Retries, limits and rates go on as before.
/// - Its pause and its cancel streams still work, for as long as their own scopes are open. They now take effect just
///   after their transaction.
/// - If the pause can never end, the items that it holds are canceled. That happens when the scope of the pause's cell
///   has closed, or when the cell was computed from this pipeline and was freed with it. The pipeline also notices,
///   after a while, if you have dropped both ends of every sink that the cell depends on. It keeps its items as long as
///   a timer, a table or another pipeline might still change the cell, or a call of `execute` is unanswered.
/// - If five minutes pass in which no item ends, not counting pauses, the rest are canceled.
/// - Its errors and those cancellations go to [`on_unhandled`](crate::GraphBuilder::on_unhandled), unless a sink of
///   `errors_to` or a caller receives them.
///
/// These writes are not ordered with those of another pipeline, except within one key of a `per_row`. The process does
/// not wait for them either, so call [`shutdown`](Self::shutdown) before you quit. [`dispose`](Self::dispose) cancels
/// the items of any pipeline, and [`cancel_on_dispose`](super::Builder::cancel_on_dispose) overrides all of this.
///
/// # When a transaction fails
///
/// A strategy cannot be rolled back. So if an operator panics in a transaction that changes a pipeline, the pipeline
/// follows with a transaction of its own, and goes on.
///
/// | in the failed transaction | afterwards |
/// | --- | --- |
/// | an input had not yet reached the pipeline | It is undone with the rest, and never becomes an item |
/// | an item was admitted | It is canceled unstarted, as `Discarded`. If it displaced another item, it stays |
/// | an item was canceled | That stands |
/// | a result was published | `errors` and `outcomes` fire `Panicked` in its place. If nothing reads them, or that fails too, the panic goes to `on_panic` |
/// | an error was published | The same, but `outcomes` still fires the item's own error, unless the panic is there |
///
/// In every case, the caller of `execute` and the report of a `shutdown` get the operation's own result. The exception
/// is [`run_construct`](super::Builder::run_construct), where they get `Panicked` because what was built has been
/// rolled back.
///
/// # Panics
///
/// `canceled`, `items`, `stats`, `table`, `transitions` and `results_in_order` build a node on each call. So, like any
/// operator, they panic in a transaction or callback of another graph.
#[must_use = "a pipeline that nothing reads is disposed at once"]
pub struct Pipeline<I, R, E> {
    pub(super) monitor: Monitor<I>,
    pub(super) outcomes: Stream<Outcome<I, R, E>>,
    pub(super) results: Stream<R>,
    pub(super) errors: Stream<Error<Arc<E>>>,
}

impl<I: Value, R: Value, E: Send + Sync + 'static> Pipeline<I, R, E> {
    /// Fires the value of each item that succeeds, in order of completion. Each fires in a transaction of its own.
    pub fn results(&self) -> Stream<R> {
        self.results.clone()
    }

    /// Fires the error of each item that fails: `Failed` with the operation's own error, `Panicked`, `TimedOut`,
    /// `QueueFull`, or `Abandoned` if the executor dropped the work.
    ///
    /// An error that nothing reads goes to the graph's [`on_unhandled`](crate::GraphBuilder::on_unhandled).
    pub fn errors(&self) -> Stream<Error<Arc<E>>> {
        self.errors.clone()
    }

    /// Each result or error together with its input.
    pub fn outcomes(&self) -> Stream<Outcome<I, R, E>> {
        self.outcomes.clone()
    }

    /// Fires the canceled items with their reasons, in the transaction that canceled them. A canceled item never fires
    /// on `results` or `errors`, even if its operation had just returned.
    #[track_caller]
    pub fn canceled(&self) -> Stream<Vec<(Item<I>, CancelReason)>> {
        self.monitor.canceled()
    }

    /// Whether some item is [running](super::ItemState::Running). The cell changes in the same transaction as the
    /// items. It stays true when one item ends and the next starts.
    pub fn is_running(&self) -> Cell<bool> {
        self.monitor.is_running()
    }

    /// How many items are waiting, running and ended. The cell changes in the same transaction as the items, and is
    /// very cheap to keep.
    ///
    /// # Panics
    ///
    /// If the pipeline's own strategy calls it.
    #[track_caller]
    pub fn stats(&self) -> Cell<Stats> {
        self.monitor.stats()
    }

    /// The queued and running items. The cell changes in the same transaction as the items.
    ///
    /// While such a cell is alive, each change costs a snapshot. [`stats`](Self::stats) and [`table`](Self::table) cost
    /// less.
    ///
    /// # Panics
    ///
    /// If the pipeline's own strategy calls it.
    #[track_caller]
    pub fn items(&self) -> Cell<Items<I>> {
        self.monitor.items()
    }

    /// Fires each change of each item, in a child of the transaction that made the change.
    ///
    /// An input that comes after `drain` or `dispose` shows only as `Canceled`.
    ///
    /// With [`route`](Stream::route), a row of a list follows its own item:
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, pipeline::Stage, strategy::Queue};
    ///
    /// let main = EventLoop::new();
    /// let (upload, files) = Graph::on(&main).stream_sink::<&str>();
    /// let uploads = files.map_async(Queue::new(), |_file, _| async { Ok::<_, std::io::Error>(()) });
    /// let by_file = uploads.transitions().route(|change| *change.input());
    /// let badge = by_file.select("b.png").map(|change| Some(change.stage())).hold(None);
    ///
    /// upload.send("a.png");
    /// upload.send("b.png");
    /// assert_eq!(badge.sample(), Some(Stage::Waiting));
    /// main.run_until_stalled();
    /// assert_eq!(badge.sample(), Some(Stage::Succeeded));
    /// ```
    #[track_caller]
    pub fn transitions(&self) -> Stream<Transition<I>> {
        self.monitor.transitions()
    }

    /// Cancels one item, unless it has ended. This happens after the sends and posts that were already made, even if
    /// the transaction that it was called in fails.
    pub fn cancel(&self, id: ItemId) {
        self.monitor.control.cancel(id);
    }

    /// Stops admitting, and cancels every item unless [`cancel_on_dispose`](super::Builder::cancel_on_dispose) is `false`.
    ///
    /// This happens after the sends and posts that were already made. Inputs that come later are canceled.
    pub fn dispose(&self) {
        self.monitor.dispose();
    }

    /// A handle on the same pipeline that does not name its result and error types.
    pub fn monitor(&self) -> Monitor<I> {
        self.monitor.clone()
    }

    /// A handle on the same pipeline that names none of its types.
    pub fn status(&self) -> Status {
        self.monitor.status()
    }

    /// Panics if an invariant is broken. Only this crate's own tests can call it.
    #[doc(hidden)]
    #[cfg(feature = "_invariants")]
    #[track_caller]
    pub fn check_invariants(&self) {
        let control = &self.monitor.control;
        control.engine.enter(|core| control.check_invariants(core));
    }
}

impl<I, R, E> Clone for Pipeline<I, R, E> {
    fn clone(&self) -> Self {
        let Self { monitor, outcomes, results, errors } = self;
        Self { monitor: monitor.clone(), outcomes: outcomes.clone(), results: results.clone(), errors: errors.clone() }
    }
}

impl<I, R, E> fmt::Debug for Pipeline<I, R, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.monitor.control.describe("Pipeline", f)
    }
}

impl<I: Value, R: Value, E: Send + Sync + 'static> Sealed for Pipeline<I, R, E> {
    fn enter(self, scope: &Scope) {
        scope.hold(self.monitor);
    }
}

impl<I: Value> Held for Monitor<I> {
    fn end(self: Box<Self>) {
        self.control.engine.schedule(self.control.end_job(Ending::Unneeded));
    }

    fn has_ended(&self) -> bool {
        self.control.is_retired()
    }
}
