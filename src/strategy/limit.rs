//! A bound on how many run at once.

use std::fmt;

use super::{
    AsyncConcurrencyStrategy, Call, Item, Items, Plan, Starts, Wrapped, Wrapper, bound::Bound, call::delegate_to_field,
};
use crate::Cell;

/// Limits how many of the operations that the inner strategy starts run at once. The rest wait, oldest first.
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
/// An input that replaces a waiting one takes over its position in line. Canceled or timed-out work counts against the
/// limit until it has stopped, and an item that waits for that work does not count.
///
/// An item that waits for a retry counts too. If the inner strategy holds the retry back when it is due, the item goes
/// to the back of the line. For groups that should take turns, and for priorities, see [`FairLimit`](super::FairLimit).
#[derive(Clone)]
pub struct Limit<S>(Wrapped<LimitWrapper, S>);

#[derive(Clone)]
struct LimitWrapper(Bound);

impl<S> Limit<S> {
    /// Lets `running` of the operations that `inner` starts run at once. Zero holds them all.
    pub fn new(running: usize, inner: S) -> Self {
        Self(Wrapped::new(LimitWrapper(Bound::Fixed(running)), inner))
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
    /// A change of the cell takes effect just after its transaction, before the `send` returns. So the cell may depend
    /// on the pipeline's own [`stats`](crate::Pipeline::stats) or results. That forms a reference cycle, which dropping
    /// the pipeline does not free. Build such a pipeline in a [`Scope`](crate::Scope), or drain or dispose it.
    ///
    /// If the cell is of another graph, each item fails as `Panicked`.
    ///
    /// # A limit for each tenant
    ///
    /// With [`PerGroup::with`](super::PerGroup::with), each key can follow a cell of its own. A limit of zero holds back all
    /// of that key's items.
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, strategy::{Limit, Parallel, PerGroup}};
    ///
    /// let main = EventLoop::new();
    /// let graph = Graph::on(&main);
    /// let (set_limit, limits) = graph.table_sink([("suspended", 0)]);
    /// let each = move |tenant: &&'static str| {
    ///     let most = limits.get(*tenant).map(|limit| limit.unwrap_or(2));
    ///     Limit::following(&most, Parallel::new())
    /// };
    /// let (submit, tenants) = graph.stream_sink::<&str>();
    /// let strategy = PerGroup::with(|tenant: &&str| *tenant, each);
    /// let jobs = tenants.map_async(strategy, |tenant, _| async move { Ok::<_, std::io::Error>(tenant) });
    /// let done = jobs.results().hold("");
    ///
    /// submit.send("other");
    /// submit.send("suspended");
    /// main.run_until_stalled();
    /// assert_eq!(done.sample(), "other");
    /// set_limit.insert("suspended", 1);
    /// main.run_until_stalled();
    /// assert_eq!(done.sample(), "suspended");
    /// ```
    pub fn following(most: &Cell<usize>, inner: S) -> Self {
        Self(Wrapped::new(LimitWrapper(Bound::following(most)), inner))
    }
}

impl<I> Wrapper<I> for LimitWrapper {
    fn admit(&mut self, item: &Item<I>, _: &Items<I>, starts: &mut Starts, plan: &mut Plan) -> bool {
        starts.send_to_back(item.id());
        self.0.admit(plan)
    }

    fn on_call(&mut self, call: &Call<'_, I>, _: &Items<I>, starts: &mut Starts, _: &mut Plan) {
        if let Call::Retry(id) = *call {
            // The retry goes first, since its item still counted against the limit. `send_to_front` does nothing if the
            // inner strategy has held the retry back, and the item then stays at the back.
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
