//! The views of a pipeline that do not depend on its result and error types.

use std::{cell::Ref, collections::HashMap, fmt, marker::PhantomData, panic::Location, sync::Arc};

use super::{
    control::{Control, PipelineState, TransactionState},
    ending::Ending,
    journal::Stats,
    mirror::TypedMirror,
    outcome::Transition,
};
use crate::{
    CancelReason, Cell, Stream, Value,
    engine::{Core, Fire, Handle, Input, Role, misuse},
    graph::derive::{Kind, Rule, kind},
    item::{Item, Stage, items::Items},
};

/// A handle on a [`Pipeline`](super::Pipeline) that names only its input type. It keeps the pipeline alive.
pub struct Monitor<I> {
    pub(super) control: Arc<Control>,
    pub(super) node: Handle<()>,
    is_running: Cell<bool>,
    inputs: PhantomData<fn(I) -> I>,
}

/// A handle on a [`Pipeline`](super::Pipeline) that names none of its types. It keeps the pipeline alive.
#[derive(Clone)]
pub struct Status {
    control: Arc<Control>,
    is_running: Cell<bool>,
}

type Origin = &'static Location<'static>;

impl<I: Value> Monitor<I> {
    /// Call this in the transaction that added `node`.
    pub(super) fn new(core: &Core, origin: Origin, control: Arc<Control>, node: Handle<()>) -> Self {
        Self { is_running: is_running(core, origin, control.clone(), &node), control, node, inputs: PhantomData }
    }

    /// See [`Pipeline::stats`](super::Pipeline::stats).
    #[track_caller]
    pub fn stats(&self) -> Cell<Stats> {
        stats(Location::caller(), &self.control, &self.node)
    }

    /// See [`Pipeline::items`](super::Pipeline::items).
    #[track_caller]
    pub fn items(&self) -> Cell<Items<I>> {
        let origin = Location::caller();
        let (control, counted) = (self.control.clone(), self.control.item_cells.clone());
        let rule = Rule::new(kind!("items"), move |_: &Input<()>, cx| {
            let _counted = &counted;
            let locked = control.locked(cx.core());
            let state = locked.state.borrow();
            let ledger = state.ledger();
            let has_changed = state.graph_is_behind || ledger.journal.changes.iter().any(|change| change.edits_items());
            Fire::value(has_changed.then(|| TypedMirror::<I>::of(&mut locked.mirror.borrow_mut(), ledger).now(ledger)))
        });
        Cell(self.control.engine.transaction(|core| {
            let state = self.control.state_for(core, "items");
            let mut mirror = self.control.locked(core).mirror.borrow_mut();
            let (typed, ledger) = (TypedMirror::of(&mut mirror, state.ledger()), state.ledger());
            let initial =
                if state.transaction == TransactionState::Committed { typed.now(ledger) } else { typed.before(ledger) };
            drop((mirror, state));
            core.in_scope_of(self.node.as_any(), || core.add_cell(origin, initial, self.node.trigger(), rule))
        }))
    }

    /// See [`Pipeline::is_running`](super::Pipeline::is_running).
    pub fn is_running(&self) -> Cell<bool> {
        self.is_running.clone()
    }

    /// See [`Pipeline::canceled`](super::Pipeline::canceled).
    #[track_caller]
    pub fn canceled(&self) -> Stream<Vec<(Item<I>, CancelReason)>> {
        self.changes(kind!("canceled"), |state| {
            let ledger = state.ledger();
            let canceled = ledger.journal.changes.iter().filter_map(|change| match change.after.stage {
                Stage::Canceled(reason) => Some((ledger.typed::<I>().ended_item(change.ended?).clone(), reason)),
                _ => None,
            });
            canceled.collect()
        })
    }

    /// See [`Pipeline::transitions`](super::Pipeline::transitions).
    #[track_caller]
    pub fn transitions(&self) -> Stream<Transition<I>> {
        let origin = Location::caller();
        self.control.engine.transaction(|core| {
            let changes = self.changes_at(core, origin, kind!("transitions"), transitions);
            Stream(core.in_scope_of(self.node.as_any(), || changes.split().0))
        })
    }

    /// See [`Pipeline::dispose`](super::Pipeline::dispose).
    pub fn dispose(&self) {
        self.control.engine.schedule(self.control.end_job(Ending::Disposed));
    }

    /// A handle on the same pipeline that names none of its types.
    pub fn status(&self) -> Status {
        Status { control: self.control.clone(), is_running: self.is_running() }
    }

    #[track_caller]
    fn changes<T: Value>(&self, kind: impl Kind, list: fn(&PipelineState) -> Vec<T>) -> Stream<Vec<T>> {
        let origin = Location::caller();
        self.control.engine.transaction(|core| self.changes_at(core, origin, kind, list))
    }

    /// Adds a stream that fires what `list` finds in each transaction's journal, unless the list is empty.
    fn changes_at<T: Value>(
        &self,
        core: &Core,
        origin: Origin,
        kind: impl Kind,
        list: fn(&PipelineState) -> Vec<T>,
    ) -> Stream<Vec<T>> {
        let control = self.control.clone();
        let rule = Rule::new(kind, move |_: &Input<()>, cx| {
            Fire::value(Some(list(&control.state(cx.core()).borrow())).filter(|list| !list.is_empty()))
        });
        Stream(core.in_scope_of(self.node.as_any(), || core.add(origin, Role::STREAM, self.node.trigger(), rule)))
    }
}

impl Control {
    /// Borrows the state for the public method `name`. It panics if the strategy is the caller, since the state is then
    /// borrowed.
    pub(super) fn state_for<'a>(&'a self, core: &'a Core, name: &str) -> Ref<'a, PipelineState> {
        self.state(core).try_borrow().unwrap_or_else(|_| {
            misuse(format!("a strategy cannot call `{name}` on its own pipeline: read the `queue` that it is given"))
        })
    }
}

fn is_running(core: &Core, origin: Origin, control: Arc<Control>, node: &Handle<()>) -> Cell<bool> {
    let rule = Rule::new(kind!("is_running"), move |_: &Input<()>, cx| {
        let is_running = control.state(cx.core()).borrow().ledger.journal.stats.running > 0;
        Fire::value((cx.current() != Some(&is_running)).then_some(is_running))
    });
    Cell(core.add_cell(origin, false, node.trigger(), rule))
}

#[track_caller]
fn stats(origin: Origin, control: &Arc<Control>, node: &Handle<()>) -> Cell<Stats> {
    let watched = control.clone();
    let rule = Rule::new(kind!("stats"), move |_: &Input<()>, cx| {
        let stats = watched.state(cx.core()).borrow().ledger.journal.stats;
        Fire::value((cx.current() != Some(&stats)).then_some(stats))
    });
    Cell(control.engine.transaction(|core| {
        let initial = control.state_for(core, "stats").committed_stats;
        core.in_scope_of(node.as_any(), || core.add_cell(origin, initial, node.trigger(), rule))
    }))
}

fn transitions<I: Value>(state: &PipelineState) -> Vec<Transition<I>> {
    let ledger = state.ledger();
    let (roster, changes) = (ledger.typed::<I>(), &ledger.journal.changes);
    let ended: HashMap<_, _> = changes.iter().filter_map(|change| Some((change.id, change.ended?))).collect();
    let transitions = changes.iter().filter(|change| change.is_transition).filter_map(|change| {
        let (item, times) = match roster.items().get(change.id) {
            Some(item) => (item, ledger.times(change.id)),
            None => {
                ended.get(&change.id).map(|&place| (roster.ended_item(place), ledger.journal.times_of_ended(place)))?
            }
        };
        Some(Transition::new(item, change.after, state.times.changing(times)))
    });
    transitions.collect()
}

impl Status {
    /// See [`Pipeline::is_running`](super::Pipeline::is_running).
    pub fn is_running(&self) -> Cell<bool> {
        self.is_running.clone()
    }

    /// See [`Pipeline::dispose`](super::Pipeline::dispose).
    pub fn dispose(&self) {
        self.control.engine.schedule(self.control.end_job(Ending::Disposed));
    }
}

impl<I> Clone for Monitor<I> {
    fn clone(&self) -> Self {
        Self { control: self.control.clone(), node: self.node.clone(), is_running: self.is_running.clone(), ..*self }
    }
}

impl<I> fmt::Debug for Monitor<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.control.describe("Monitor", f)
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.control.describe("Status", f)
    }
}
