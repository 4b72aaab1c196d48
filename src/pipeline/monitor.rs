//! What can be seen of a pipeline without its results.

use std::{collections::HashMap, fmt, panic::Location, sync::Arc};

use super::{
    Item, Items, Stage, Transition,
    hub::{Hub, State},
};
use crate::{
    CancelReason, Cell, Stream, Value,
    engine::{Core, Fire, Handle, Input, Role},
    graph::derive::{Kind, Rule, kind},
    strategy::snapshot::Mirror,
};

/// A handle on a [`Pipeline`](super::Pipeline) that names only its input type. It keeps the pipeline alive.
pub struct Monitor<I> {
    pub(super) hub: Arc<Hub<I>>,
    pub(super) node: Handle<()>,
    pub(super) is_running: Cell<bool>,
}

/// A handle on a [`Pipeline`](super::Pipeline) that names none of its types. It keeps the pipeline alive.
#[derive(Clone)]
pub struct Status {
    hub: Arc<dyn AnyHub>,
    is_running: Cell<bool>,
}

trait AnyHub: Send + Sync {
    fn dispose(self: Arc<Self>);
    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result;
}

impl<I: Value> AnyHub for Hub<I> {
    fn dispose(self: Arc<Self>) {
        self.engine.clone().schedule(move |core| self.dispose_now(core));
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("Status", f)
    }
}

impl<I: Value> Monitor<I> {
    /// See [`Pipeline::items`](super::Pipeline::items).
    #[track_caller]
    pub fn items(&self) -> Cell<Items<I>> {
        let origin = Location::caller();
        let (hub, watcher) = (self.hub.clone(), self.hub.watchers.clone());
        let rule = Rule::new(kind!("items"), move |_: &Input<()>, cx| {
            let _counted = &watcher;
            let state = hub.state(cx.core()).borrow();
            let changed = state.behind || state.ledger.journal.iter().any(|change| change.edits_items);
            Fire::value(changed.then(|| snapshot(&hub, cx.core(), &state, true)))
        });
        Cell(self.hub.engine.transaction(|core| {
            let Ok(state) = self.hub.state(core).try_borrow() else {
                crate::engine::misuse(
                    "a strategy cannot call `items` on its own pipeline: read the `queue` that it is given",
                )
            };
            let initial = snapshot(&self.hub, core, &state, state.committed);
            core.beside(self.node.as_any(), || core.add_cell(origin, initial, self.node.trigger(), rule))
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
            let canceled = state.ledger.journal.iter().filter_map(|change| match change.stage {
                Some(Stage::Canceled(reason)) => change.ended.clone().zip(Some(reason)),
                _ => None,
            });
            canceled.collect()
        })
    }

    /// See [`Pipeline::transitions`](super::Pipeline::transitions).
    #[track_caller]
    pub fn transitions(&self) -> Stream<Transition<I>> {
        let origin = Location::caller();
        self.hub.engine.transaction(|core| {
            let changes = self.changes_at(core, origin, kind!("transitions"), transitions);
            Stream(core.beside(self.node.as_any(), || changes.split().0))
        })
    }

    /// See [`Pipeline::dispose`](super::Pipeline::dispose).
    pub fn dispose(&self) {
        self.hub.clone().dispose();
    }

    /// A still narrower handle.
    pub fn status(&self) -> Status {
        Status { hub: self.hub.clone(), is_running: self.is_running() }
    }

    #[track_caller]
    fn changes<T: Value>(&self, kind: impl Kind, list: fn(&State<I>) -> Vec<T>) -> Stream<Vec<T>> {
        let origin = Location::caller();
        self.hub.engine.transaction(|core| self.changes_at(core, origin, kind, list))
    }

    /// Fires what `list` finds in each instant's journal, unless that is nothing.
    fn changes_at<T: Value>(
        &self,
        core: &Core,
        origin: &'static Location<'static>,
        kind: impl Kind,
        list: fn(&State<I>) -> Vec<T>,
    ) -> Stream<Vec<T>> {
        let hub = self.hub.clone();
        let rule = Rule::new(kind, move |_: &Input<()>, cx| {
            Fire::value(Some(list(&hub.state(cx.core()).borrow())).filter(|list| !list.is_empty()))
        });
        Stream(core.beside(self.node.as_any(), || core.add(origin, Role::STREAM, self.node.trigger(), rule)))
    }
}

/// The items with the journal's changes, or without them.
fn snapshot<I: Value>(hub: &Hub<I>, core: &Core, State { ledger, .. }: &State<I>, with_changes: bool) -> Items<I> {
    let (live, journal) = (ledger.items(), &ledger.journal[..]);
    let mut slot = hub.mirror.get(core).borrow_mut();
    let mirror = slot.get_or_insert_with(|| Mirror::new(live, journal));
    mirror.unread = 0;
    if with_changes { mirror.now(live, journal) } else { mirror.before(live, journal) }
}

fn transitions<I: Value>(State { ledger, .. }: &State<I>) -> Vec<Transition<I>> {
    let ended: HashMap<_, _> =
        ledger.journal.iter().filter_map(|change| Some((change.id, change.ended.as_ref()?))).collect();
    let changes = ledger.journal.iter().filter_map(|change| {
        let item = ledger.items().get(change.id).or_else(|| ended.get(&change.id).copied())?;
        Some(Transition { stage: change.stage?, attempt: change.attempt, item: item.clone() })
    });
    changes.collect()
}

impl Status {
    /// See [`Pipeline::is_running`](super::Pipeline::is_running).
    pub fn is_running(&self) -> Cell<bool> {
        self.is_running.clone()
    }

    /// See [`Pipeline::dispose`](super::Pipeline::dispose).
    pub fn dispose(&self) {
        self.hub.clone().dispose();
    }
}

impl<I> Clone for Monitor<I> {
    fn clone(&self) -> Self {
        Self { hub: self.hub.clone(), node: self.node.clone(), is_running: self.is_running.clone() }
    }
}

impl<I> fmt::Debug for Monitor<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.hub.describe("Monitor", f)
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.hub.describe(f)
    }
}
