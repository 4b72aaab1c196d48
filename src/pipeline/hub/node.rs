//! The hub's node, where a pipeline's inputs meet. It fires when the ledger has changed.

use std::{panic::Location, sync::Arc};

use super::{Hub, State};
use crate::{
    CancelReason, Cell, Error, Stream, Value,
    engine::{Action, Core, Cx, Fire, Handle, Input, Operator, Role, When, Wire, Wiring},
    pipeline::Item,
};

/// What a cancel stream fires: a test of inputs.
pub(crate) type Matcher<I> = Arc<dyn Fn(&Core, &I) -> bool + Send + Sync>;

struct Node<I: Value> {
    hub: Arc<Hub<I>>,
    /// A stand-in serves for one instant, once the pipeline's own node is gone.
    is_stand_in: bool,
}

impl<I: Value> Hub<I> {
    /// Adds the node, in the open transaction.
    pub(crate) fn connect(
        self: &Arc<Self>,
        core: &Core,
        origin: &'static Location<'static>,
        source: &Stream<I>,
        cancels: &[Stream<Matcher<I>>],
        paused: Option<&Cell<bool>>,
    ) -> Handle<()> {
        let cancels: Vec<_> = cancels.iter().map(|cancel| cancel.0.trigger()).collect();
        let wires = (source.0.trigger(), cancels, paused.map_or(Wire::open(Wiring::Read), |paused| paused.0.trigger()));
        let node =
            core.add(origin, Role::JOIN | Role::OUTLIVES_QUEUE, wires, Node { hub: self.clone(), is_stand_in: false });
        core.bind(&self.node, node.as_any());
        node
    }

    /// Runs `body` in a transaction of its own, in which the node then runs. Unwinds with that transaction's panic.
    pub(crate) fn edit(self: &Arc<Self>, core: &Core, body: impl FnOnce()) {
        core.transaction(|| {
            if !core.wake(&self.node) {
                let wires = (Wire::open(Wiring::Read), Vec::<Wire<_>>::new(), Wire::open(Wiring::Read));
                let node =
                    core.add(Location::caller(), Role::JOIN, wires, Node { hub: self.clone(), is_stand_in: true });
                core.bind(&self.node, node.as_any());
                core.wake(&self.node);
            }
            core.watch_instant(&self.node);
            body();
        });
    }

    /// The last of an instant's edits: it cleans up after failures, and lets what was started run.
    pub(super) fn round_off(self: &Arc<Self>, state: &mut State<I>, paused: bool) {
        if !state.discarded.is_empty() {
            state.ledger.cancel(state.discarded.drain(..), CancelReason::Discarded);
        }
        if let Some(panic) = state.ledger.take_panic() {
            self.engine.report(panic);
            state.close(|item| self.options.cancel_on_dispose || !item.has_begun());
        }
        state.pausing = paused && !state.closed;
        if !state.pausing {
            state.ledger.release();
        }
        for &(id, _) in &state.admitted {
            if self.options.max_queued.is_some_and(|room| state.ledger.refuse_beyond(room, id)) {
                let hub = self.clone();
                self.engine.schedule(move |core| hub.fail(core, id, Error::QueueFull, false));
            }
        }
    }
}

impl<I: Value> Operator for Node<I> {
    type Inputs = (Input<I>, Vec<Input<Matcher<I>>>, Input<bool>);
    type Output = ();
    const KIND: &'static str = "map_async";

    fn run<'a>(&mut self, (source, cancels, paused): &'a Self::Inputs, cx: Cx<'a, ()>) -> Fire<'a, ()> {
        let (hub, core) = (&self.hub, cx.core());
        let state = hub.state(core);
        cx.watch_instant();
        if cancels.iter().any(|cancel| cancel.fired().is_some()) {
            let matches =
                |item: &&Item<I>| cancels.iter().filter_map(Input::fired).any(|test| test(core, item.input()));
            let ids: Vec<_> = state.borrow().ledger.items().iter().filter(matches).map(Item::id).collect();
            state.borrow_mut().ledger.cancel(ids, CancelReason::Requested);
        }
        if let Some(input) = source.fired() {
            hub.admit(core, input.clone(), None);
        }
        let state = &mut *state.borrow_mut();
        hub.round_off(state, paused.value(When::After) == Some(&true));
        Fire::value((state.behind || !state.ledger.journal.is_empty()).then_some(()))
    }

    fn commit(&mut self, core: &Core) {
        self.hub.commit(core);
    }

    fn finish(&mut self, core: &Core, committed: bool) {
        if committed { self.hub.settle(core) } else { self.hub.recover(core) }
    }

    fn before_close(&self) -> Option<Action> {
        let hub = self.hub.clone();
        Some(Box::new(move |core| hub.dispose_now(core)))
    }
}

impl<I: Value> Drop for Node<I> {
    fn drop(&mut self) {
        if !self.is_stand_in {
            let hub = self.hub.clone();
            self.hub.engine.schedule(move |core| hub.dispose_now(core));
        }
    }
}
