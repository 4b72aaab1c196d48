//! Results in the order of admission.

use std::{collections::BTreeMap, panic::Location, sync::Arc};

use super::{control::Control, handle::Pipeline, outcome::Outcome};
use crate::{
    Stream, Value,
    engine::{Core, Cx, Fire, Input, Operator, Role},
    item::{Item, ItemId},
};

impl<I: Value, R: Value, E: Send + Sync + 'static> Pipeline<I, R, E> {
    /// The values of [`results`](Self::results), in the order in which their inputs were admitted. Items that fail or
    /// are canceled are skipped.
    ///
    /// A result fires once all earlier items have ended, in a child of that transaction. Results wait in memory behind
    /// a slow item, and `max_queued` does not count them, so give the pipeline a `timeout`.
    ///
    /// ```
    /// use std::time::Duration;
    /// use seltzer::{EventLoop, Graph, strategy::Parallel};
    ///
    /// let main = EventLoop::with_virtual_time();
    /// let (clock, (ask, delays)) = (main.clock(), Graph::on(&main).stream_sink::<u64>());
    /// let answers = delays.map_async(Parallel::new(), move |seconds, _| {
    ///     let over = clock.sleep(Duration::from_secs(seconds));
    ///     async move { over.await; Ok::<_, std::io::Error>(seconds) }
    /// });
    /// let order = answers.results_in_order().fold(String::new(), |all, next| format!("{all}{next}"));
    ///
    /// [3, 1, 2].into_iter().for_each(|seconds| ask.send(seconds));
    /// main.advance(Duration::from_secs(3));
    /// assert_eq!(order.sample(), "312");
    /// ```
    #[track_caller]
    #[doc(alias = "buffered")]
    pub fn results_in_order(&self) -> Stream<R> {
        let (origin, monitor) = (Location::caller(), &self.monitor);
        let operator = InOrder {
            control: monitor.control.clone(),
            held: BTreeMap::new(),
            staged: None,
            types: Default::default(),
        };
        monitor.control.engine.transaction(|core| {
            let wires = (self.outcomes.0.trigger(), monitor.node.trigger());
            let due = core.in_scope_of(monitor.node.as_any(), || core.add(origin, Role::STREAM, wires, operator));
            Stream(core.in_scope_of(monitor.node.as_any(), || Stream(due).split().0))
        })
    }
}

struct InOrder<I, R, E> {
    control: Arc<Control>,
    held: BTreeMap<ItemId, R>,
    /// What to apply to `held` if the open transaction commits: the new result to hold, and the oldest item that has
    /// not ended.
    staged: Option<(Option<(ItemId, R)>, ItemId)>,
    types: std::marker::PhantomData<fn(I, E)>,
}

impl<I: Value, R: Value, E: Send + Sync + 'static> Operator for InOrder<I, R, E> {
    type Inputs = (Input<Outcome<I, R, E>>, Input<()>);
    type Output = Vec<R>;
    const KIND: &'static str = "results_in_order";

    fn run<'a>(&mut self, (outcomes, _): &'a Self::Inputs, cx: Cx<'a, Vec<R>>) -> Fire<'a, Vec<R>> {
        let state = self.control.state(cx.core()).borrow();
        let oldest = state.ledger().typed::<I>().items().iter().next().map_or(ItemId(u64::MAX), Item::id);
        drop(state);
        let mut new = outcomes.fired().and_then(|outcome| Some((outcome.id(), outcome.result().ok()?.clone())));
        let mut due: Vec<_> = self.held.range(..oldest).map(|(_, held)| held.clone()).collect();
        if let Some((id, result)) = new.take_if(|(id, _)| *id < oldest) {
            due.insert(self.held.range(..id).count(), result);
        }
        cx.watch_transaction();
        self.staged = Some((new, oldest));
        Fire::value((!due.is_empty()).then_some(due))
    }

    fn finish(&mut self, _: &Core, committed: bool) {
        if let Some((new, oldest)) = self.staged.take().filter(|_| committed) {
            self.held.extend(new);
            let _fired: Vec<_> = self.held.extract_if(..oldest, |_, _| true).collect();
        }
    }
}
