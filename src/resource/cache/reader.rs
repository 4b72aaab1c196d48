//! A reader's cell: a row of the cache's table, which also tells the cache that the key is read.
//!
//! The cache hears of a reader only after the instant in which it comes. So that a key's first reader is loading from
//! its first value on, readers show that themselves until the row does.

use std::{
    panic::Location,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use super::{
    records::Id,
    store::{Arrival, Shared},
};
use crate::{
    Cell, Key, Load, Stream, Table, Value,
    engine::{Action, Core, Cx, Engine, Fire, Input, Operator, Role, WeakNode, When, Wire, Wiring},
};

/// It keeps the previous key's value if it is given the `resets` that drop that.
#[track_caller]
pub(super) fn add<K: Key, T: Value, E: Send + Sync + 'static>(
    store: &Shared<K, T, E>,
    entries: &Table<K, Load<T, E>>,
    key: &Cell<Option<K>>,
    resets: Option<&Stream<()>>,
) -> Cell<Load<T, E>> {
    let (origin, row) = (Location::caller(), entries.follow(key));
    let (engine, keeps_previous) = (row.0.engine(), resets.is_some());
    let resets = resets.map_or(Wire::open(Wiring::Read), |resets| resets.0.trigger());
    Cell(engine.transaction(|core| {
        let node = engine.weak_node();
        let reader = Reader {
            store: store.clone(),
            engine: engine.share(),
            node: node.clone(),
            keeps_previous,
            has_come: false,
            record: None,
            next: None,
            is_closing: Arc::default(),
        };
        let wires = (key.0.trigger(), row.0.trigger(), resets);
        let cell = core.add(origin, Role::CELL | Role::RUNS_WHEN_BUILT, wires, reader);
        core.bind(&node, cell.as_any());
        cell
    }))
}

struct Reader<K: Key, T: Value, E: Send + Sync + 'static> {
    store: Shared<K, T, E>,
    engine: Arc<Engine>,
    node: WeakNode,
    keeps_previous: bool,
    /// Whether an instant in which it ran has committed.
    has_come: bool,
    /// The record that counts it as a reader.
    record: Option<Id>,
    /// Where it goes if the open instant commits.
    next: Option<(Option<Id>, Arrival)>,
    /// It is used only under the graph's lock.
    is_closing: Arc<AtomicBool>,
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Reader<K, T, E> {
    fn leave(&mut self) {
        if let Some(id) = self.record.take() {
            let store = self.store.clone();
            self.engine.schedule(move |core| store.get(core).remove_reader(core, id));
        }
    }
}

fn shown<T, E>(row: &Option<Load<T, E>>, shows_loading: bool) -> Load<T, E> {
    let load = row.clone().unwrap_or_default();
    if shows_loading { load.loading() } else { load }
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Operator for Reader<K, T, E> {
    type Inputs = (Input<Option<K>>, Input<Option<Load<T, E>>>, Input<()>);
    type Output = Load<T, E>;
    const KIND: &'static str = "cache reader";

    fn first(&mut self, (key, row, _): &Self::Inputs) -> Option<Load<T, E>> {
        let (key, row) = key.value(When::Before).zip(row.value(When::Before))?;
        let arrival = |key| {
            self.engine.enter(|core| {
                let store = self.store.get(core);
                store.arrival(core, store.records.find(key), When::Before)
            })
        };
        Some(shown(row, key.as_ref().is_some_and(|key| arrival(key).shows_loading)))
    }

    fn run<'a>(&mut self, (key, row, resets): &'a Self::Inputs, cx: Cx<'a, Load<T, E>>) -> Fire<'a, Load<T, E>> {
        let (core, store) = (cx.core(), self.store.get(cx.core()));
        let (Some(newest), Some(row), Some(before)) = (key.value(When::After), row.value(When::After), cx.current())
        else {
            return Fire::Nothing;
        };
        let is_new_key = key.fired().is_some_and(|new| Some(new) != key.value(When::Before));
        let shows_loading = if is_new_key || !self.has_come {
            cx.watch_instant();
            let record = newest.as_ref().filter(|_| !store.is_closed()).map(|key| store.find_or_add(key.clone()));
            let arrival = record.map(|id| store.arrival(core, Some(id), When::After)).unwrap_or_default();
            self.next.insert((record, arrival)).1.shows_loading
        } else {
            self.record.and_then(|id| store.records.with(id, |record| record.shows_loading)) == Some(true)
        };
        let mut load = shown(row, shows_loading);
        if self.is_closing.load(Relaxed) {
            load = load.stopped();
        } else if self.keeps_previous && (is_new_key || before.is_previous) && resets.fired().is_none() {
            load = load.or_previous(before);
        }
        Fire::value(Some(load).filter(|load| !load.is_same(before)))
    }

    fn commit(&mut self, core: &Core) {
        let Some((record, arrival)) = self.next.take() else { return };
        self.leave();
        (self.has_come, self.record) = (true, record);
        record.inspect(|id| self.store.get(core).add_reader(core, *id, arrival));
    }

    fn finish(&mut self, core: &Core, _: bool) {
        if let Some((Some(id), _)) = self.next.take() {
            core.discard(self.store.get(core).records.remove_if_empty(id));
        }
    }

    fn before_close(&self) -> Option<Action> {
        let (node, is_closing) = (self.node.clone(), self.is_closing.clone());
        Some(Box::new(move |core| {
            is_closing.store(true, Relaxed);
            core.transaction(|| core.wake(&node));
        }))
    }
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Drop for Reader<K, T, E> {
    fn drop(&mut self) {
        self.leave();
    }
}
