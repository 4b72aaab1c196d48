//! A bound on how many run at once.

use std::fmt;

use super::{
    AsyncConcurrencyStrategy, Call, Item, Items, Plan, Starts, Wrapped, Wrapper, call::delegate_to_field, most::Most,
};
use crate::Cell;

/// At most so many of the operations that the inner strategy starts run at once. The rest wait, oldest first.
///
/// ```
/// use seltzer::strategy::{Harness, Limit, Parallel};
///
/// let mut downloads = Harness::new(Limit::new(2, Parallel::new()));
/// let [a, b, c] = ["a", "b", "c"].map(|file| downloads.admit(file));
/// assert_eq!(downloads.take_begun(), [a, b]);
/// downloads.complete(b);
/// assert_eq!(downloads.take_begun(), [c]);
/// ```
///
/// An input that replaces a waiting one counts as being as old as that. An item that waits for earlier work to stop
/// takes no place, but the canceled or timed-out work keeps its own until it has stopped. So does an item that waits
/// for a retry, unless the inner strategy holds the retry back when it is due: it then queues again. For groups that
/// should take turns, and for priorities, see [`FairLimit`](super::FairLimit).
#[derive(Clone)]
pub struct Limit<S>(Wrapped<Places, S>);

#[derive(Clone)]
struct Places(Most);

impl<S> Limit<S> {
    /// Lets `running` of the operations that `inner` starts run at once. Zero holds them all.
    pub fn new(running: usize, inner: S) -> Self {
        Self(Wrapped::new(Places(Most::Fixed(running)), inner))
    }

    /// A limit that changes with a cell of the pipeline's graph. Lowering it cancels nothing.
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, strategy::{Limit, Parallel}};
    ///
    /// let main = EventLoop::new();
    /// let graph = Graph::on(&main);
    /// let (set_most, most) = graph.cell_sink(0);
    /// let (download, files) = graph.stream_sink::<&str>();
    /// let strategy = Limit::following(&most, Parallel::new());
    /// let downloads = files.map_async(strategy, |file, _| async move { Ok::<_, std::io::Error>(file) });
    ///
    /// for file in ["a", "b", "c"] {
    ///     download.send(file);
    /// }
    /// set_most.send(2);
    /// assert_eq!(downloads.stats().sample().running, 2);
    /// ```
    ///
    /// A step of the cell takes effect just after its transaction, before the `send` returns. So the cell may depend on
    /// the pipeline's own [`stats`](crate::Pipeline::stats) or results. The limit then holds a handle to its own loop, as
    /// a closure can, and dropping the pipeline does not free that loop. Build it in a [`Scope`](crate::Scope), or drain or
    /// dispose the pipeline.
    ///
    /// If the cell is of another graph, each item fails as `Panicked`.
    pub fn following(most: &Cell<usize>, inner: S) -> Self {
        Self(Wrapped::new(Places(Most::following(most)), inner))
    }
}

impl<I> Wrapper<I> for Places {
    fn admit(&mut self, item: &Item<I>, _: &Items<I>, starts: &mut Starts, plan: &mut Plan) -> bool {
        starts.send_to_back(item.id());
        self.0.admit(plan)
    }

    fn on_call(&mut self, call: &Call<'_, I>, _: &Items<I>, starts: &mut Starts, _: &mut Plan) {
        if let Call::Retry(id) = *call {
            // It gets back the place that it has kept, but only if the inner strategy has started it at once.
            starts.send_to_back(id);
            starts.send_to_front(id);
        }
    }

    fn room(&mut self, starts: &Starts, _: &mut Plan) -> usize {
        self.0.read(starts).saturating_sub(starts.running() + starts.retrying())
    }
}

impl<I, S: AsyncConcurrencyStrategy<I>> AsyncConcurrencyStrategy<I> for Limit<S> {
    delegate_to_field!();
}

impl<S: fmt::Debug> fmt::Debug for Limit<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limit").field("places", &self.0.wrapper.0).field("inner", &self.0.inner).finish_non_exhaustive()
    }
}
