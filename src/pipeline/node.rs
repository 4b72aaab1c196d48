//! A pipeline's node, where its inputs meet and are admitted. It fires when the ledger has changed.
//!
//! Every edit of the ledger happens in an instant in which this node runs, after the edits of the body. What the ledger
//! then wants done, such as to launch attempts or answer calls, waits until that instant is over.

use std::{any::Any, marker::PhantomData, panic::Location, sync::Arc};

use super::{
    caller::Caller,
    control::{Admitted, Control, Extras, State},
    link::ItemLink,
    settle::NeedsInstant,
    trace::{Origin, Trace},
};
use crate::{
    CancelReason, Cell, Stream, Value,
    engine::{Action, Core, Cx, Fire, Handle, Input, Operator, Role, When, Wire, Wiring},
    item::{Item, ItemId},
};

/// What a cancel stream fires: a test of an `Item<I>`.
pub(super) type Matcher = Arc<dyn Fn(&Core, &dyn Any) -> bool + Send + Sync>;

/// An input that comes by `execute` or `submit`.
pub(super) struct Call {
    pub(super) caller: Caller,
    pub(super) link: ItemLink,
    pub(super) origin: Origin,
    /// Whether it has waited for room, so that `max_queued` does not refuse it.
    pub(super) has_room: bool,
}

/// The node's operator.
struct Admission<I>(Owner, PhantomData<fn(I)>);

/// Disposes the pipeline when it is dropped, unless it only stands in for one instant, once the real node is gone.
struct Owner {
    control: Arc<Control>,
    is_stand_in: bool,
}

impl<I: Value> Operator for Admission<I> {
    type Inputs = (Input<I>, Vec<Input<Matcher>>, Input<bool>);
    type Output = ();
    const KIND: &'static str = "map_async";

    fn run<'a>(&mut self, (source, cancels, paused): &'a Self::Inputs, cx: Cx<'a, ()>) -> Fire<'a, ()> {
        let (control, core) = (&self.0.control, cx.core());
        cx.watch_instant();
        control.cancel_matching(core, cancels);
        if let Some(input) = source.fired() {
            control.admit(core, &mut Some(Item::new(control.next_id(core), input.clone())), None);
        }
        Fire::value(control.end_of_run(core, paused).then_some(()))
    }

    fn commit(&mut self, core: &Core) {
        self.0.control.commit(core);
    }

    fn finish(&mut self, core: &Core, committed: bool) {
        self.0.control.after_instant(core, committed);
    }

    fn before_close(&self) -> Option<Action> {
        Some(self.0.control.disposal())
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if !self.is_stand_in {
            self.control.engine.schedule(self.control.disposal());
        }
    }
}

impl Control {
    /// Adds the node, in the open transaction.
    pub(super) fn connect<I: Value>(
        self: &Arc<Self>,
        core: &Core,
        origin: &'static Location<'static>,
        source: &Stream<I>,
        cancels: &[Stream<Matcher>],
        paused: Option<&Cell<bool>>,
    ) -> Handle<()> {
        let (cancels, paused) = other_wires(cancels, paused);
        let node = Admission(Owner { control: self.clone(), is_stand_in: false }, PhantomData);
        let node = core.add(origin, Role::JOIN | Role::OUTLIVES_QUEUE, (source.0.trigger(), cancels, paused), node);
        core.bind(&self.node, node.as_any());
        node
    }

    /// Runs `body` in a transaction of its own, in which the node then runs. Unwinds with that transaction's panic.
    pub(super) fn edit(self: &Arc<Self>, core: &Core, body: &mut dyn FnMut()) {
        core.transaction(|| {
            if !core.wake(&self.node) {
                let (cancels, paused) = other_wires(&[], None);
                let node = Admission::<()>(Owner { control: self.clone(), is_stand_in: true }, PhantomData);
                let node = core.add(Location::caller(), Role::JOIN, (Wire::open(Wiring::Read), cancels, paused), node);
                core.bind(&self.node, node.as_any());
                core.wake(&self.node);
            }
            core.watch_instant(&self.node);
            body();
        });
    }

    /// Makes one change in a transaction of its own.
    pub(super) fn transact(self: &Arc<Self>, core: &Core, change: impl FnOnce(&mut State)) {
        let mut change = Some(change);
        self.edit(core, &mut || change.take().map_or((), |change| self.change(core, change)));
    }

    fn cancel_matching(&self, core: &Core, cancels: &[Input<Matcher>]) {
        if cancels.iter().any(|cancel| cancel.fired().is_some()) {
            let state = self.state(core).borrow();
            let item = |id: &ItemId| state.ledger.roster.live(*id);
            let matches = |id: &ItemId| cancels.iter().filter_map(Input::fired).any(|test| test(core, item(id)));
            let ids: Vec<_> = state.ledger().live().map(|(id, _)| id).filter(matches).collect();
            drop(state);
            self.state(core).borrow_mut().ledger_mut().cancel(ids, CancelReason::Requested);
        }
    }

    pub(super) fn next_id(&self, core: &Core) -> ItemId {
        self.state(core).borrow().ledger().next_id()
    }

    /// Inside an instant of the pipeline. `item` is an `Option<Item<I>>` with the [next id](Self::next_id).
    pub(super) fn admit(&self, core: &Core, item: &mut dyn Any, call: Option<Call>) {
        self.change(core, |state| {
            let (id, may_refuse) = (state.ledger().next_id(), !call.as_ref().is_some_and(|call| call.has_room));
            let (caller, link, origin) = match call {
                Some(call) => (Some(call.caller), Some(call.link), Some(call.origin)),
                None => (None, None, Origin::of_send()),
            };
            let trace = origin.and_then(|origin| Trace::new(id, origin));
            if caller.is_some() || trace.is_some() {
                state.extras.insert(id.0, Extras { caller, link, trace });
            }
            if state.is_closed {
                state.ledger_mut().turn_away(item, CancelReason::Disposed);
            } else {
                let displaced_another = state.ledger_mut().admit(item);
                state.admitted.push(Admitted { id, displaced_another, may_refuse });
            }
        });
    }

    /// Returns whether the node fires.
    fn end_of_run(self: &Arc<Self>, core: &Core, paused: &Input<bool>) -> bool {
        let state = &mut *self.state(core).borrow_mut();
        self.finish_edits(state, paused.value(When::After) == Some(&true));
        state.graph_is_behind || !state.ledger.journal.changes.is_empty()
    }

    fn after_instant(self: &Arc<Self>, core: &Core, committed: bool) {
        if let NeedsInstant(true) = if committed { self.settle(core) } else { self.recover(core) } {
            let control = self.clone();
            core.schedule_first(move |core| control.edit(core, &mut || ()));
        }
    }

    /// It takes its turn after the sends and posts already made.
    pub(super) fn cancel(self: &Arc<Self>, id: ItemId) {
        let control = self.clone();
        self.engine.schedule(move |core| control.cancel_now(core, id));
    }

    /// With no transaction open.
    pub(super) fn cancel_now(self: &Arc<Self>, core: &Core, id: ItemId) {
        if self.state(core).borrow().ledger().is_live(id) {
            self.transact(core, |state| state.ledger_mut().cancel([id], CancelReason::Requested));
        }
    }

    /// Disposes the pipeline, when it is run with no transaction open.
    pub(super) fn disposal(self: &Arc<Self>) -> Box<dyn FnOnce(&Core) + Send> {
        let control = self.clone();
        Box::new(move |core| {
            if !control.is_retired() {
                control.transact(core, |state| {
                    state.was_told_to_cancel |= control.options.cancel_on_dispose;
                    control.close(state, &|_| control.options.cancel_on_dispose);
                });
            }
        })
    }
}

fn other_wires<'a>(
    cancels: &'a [Stream<Matcher>],
    paused: Option<&'a Cell<bool>>,
) -> (Vec<Wire<'a, Matcher>>, Wire<'a, bool>) {
    let cancels = cancels.iter().map(|cancel| cancel.0.trigger()).collect();
    (cancels, paused.map_or(Wire::open(Wiring::Read), |paused| paused.0.trigger()))
}
