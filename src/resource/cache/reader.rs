//! A reader's cell. It follows one row of the cache's table, and registers with the cache as a reader of that key.
//!
//! A reader's key can depend on another entry, so the cache's node runs before its readers. The node therefore learns
//! of a new reader only in the next transaction. A key's first reader must be loading from the start, so readers show
//! the loading state themselves until the row has it.

use std::{
    mem,
    panic::Location,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use super::{
    Cache,
    records::Id,
    store::{Shared, Store},
};
use crate::{
    Cell, Key, Load, Value,
    engine::{Action, Core, Cx, Engine, Fire, Input, Operator, Role, Staged, WeakNode, When, Wire, Wiring},
    resource::machine::Event,
};

#[track_caller]
pub(super) fn add<K: Key, T: Value, E: Send + Sync + 'static>(
    cache: &Cache<K, T, E>,
    key: &Cell<Option<K>>,
    keeps_previous: bool,
) -> Cell<Load<T, E>> {
    let origin = Location::caller();
    let engine = cache.engine();
    let row = cache.entries.follow(key);
    let resets = if keeps_previous { cache.resets.0.trigger() } else { Wire::open(Wiring::Read) };
    let make = |node| {
        let store = cache.store.clone();
        let engine = engine.share();
        let is_closing = Arc::default();
        (Reader { store, engine, node, keeps_previous, record: None, next: Staged::default(), is_closing }, ())
    };
    let (role, wires) = (Role::CELL | Role::RUNS_WHEN_BUILT, (key.0.trigger(), row.0.trigger(), resets));
    Cell(engine.transaction(|core| core.add_stateful(origin, role, wires, make).0))
}

struct Reader<K, T, E> {
    store: Shared<K, T, E>,
    engine: Arc<Engine>,
    node: WeakNode,
    keeps_previous: bool,
    /// The record, if any, that counts this reader. The outer `Option` is `None` until the reader's first run has
    /// committed.
    record: Option<Option<Id>>,
    next: Staged<(Option<Id>, Arrival)>,
    /// This flag is used only under the graph's lock.
    is_closing: Arc<AtomicBool>,
}

/// What a reader does when it starts to read a key: whether it requests a fetch, and whether it shows as loading.
#[derive(Clone, Copy, Default)]
struct Arrival {
    is_due: bool,
    shows_loading: bool,
}

fn shown<T, E>(row: &Option<Load<T, E>>, shows_loading: bool) -> Load<T, E> {
    let load = row.clone().unwrap_or_default();
    if shows_loading { Load { is_loading: true, error: None, ..load } } else { load }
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
        let shows_loading = match self.record {
            Some(id) if !is_new_key => id.and_then(|id| store.records.with(id, |it| it.shows_loading)) == Some(true),
            _ => {
                let id = newest.as_ref().filter(|_| !store.is_closed()).map(|key| store.find_or_add(key.clone()));
                let arrival = id.map(|id| store.arrival(core, Some(id), When::After)).unwrap_or_default();
                self.next.stage((id, arrival), &cx);
                arrival.shows_loading
            }
        };
        let mut load = shown(row, shows_loading);
        if self.is_closing.load(Relaxed) {
            load.is_loading = false;
        } else if self.keeps_previous && (is_new_key || before.is_previous) && resets.fired().is_none() {
            load = load.or_previous(before);
        }
        Fire::value(Some(load).filter(|load| !load.is_same(before)))
    }

    fn commit(&mut self, core: &Core) {
        // A reader can be disconnected in the transaction that builds it, and `commit` is then still called.
        let Some((id, arrival)) = self.next.get().copied().filter(|_| !self.is_closing.load(Relaxed)) else { return };
        self.leave();
        self.record = Some(id);
        if let Some(id) = id {
            self.store.get(core).add_reader(core, id, arrival);
        }
    }

    fn finish(&mut self, core: &Core, _: bool) {
        if let Some((Some(id), _)) = self.next.finish(true) {
            core.discard(self.store.get(core).records.remove_if_empty(id));
        }
    }

    fn before_close(&self) -> Option<Action> {
        let (node, is_closing) = (self.node.clone(), self.is_closing.clone());
        Some(Box::new(move |core| _ = core.transaction(|| core.edit(&node, || is_closing.store(true, Relaxed)))))
    }

    fn disconnected(&mut self, _: &Core) {
        self.is_closing.store(true, Relaxed);
        self.leave();
    }
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Reader<K, T, E> {
    fn leave(&mut self) {
        if let Some(id) = self.record.take().flatten() {
            let store = self.store.clone();
            self.engine.schedule(move |core| store.get(core).remove_reader(core, id));
        }
    }
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Store<K, T, E> {
    fn arrival(&self, core: &Core, id: Option<Id>, when: When) -> Arrival {
        if self.is_closed() {
            return Arrival::default();
        }
        let now = self.shared_now(core);
        let known = id.and_then(|id| {
            self.records.with(id, |record| {
                let entry = if when == When::Before { &record.entry } else { record.newest() };
                let is_due = entry.fetch.new_reader_should_fetch(record.readers > 0, now);
                Arrival { is_due, shows_loading: record.shows_loading || is_due && record.readers == 0 }
            })
        });
        known.unwrap_or(Arrival { is_due: true, shows_loading: true })
    }

    /// Counts a new reader, when its transaction commits. This runs no user code.
    fn add_reader(&self, core: &Core, id: Id, arrival: Arrival) {
        let is_news = self.records.with(id, |record| {
            record.readers += 1;
            record.is_asked |= arrival.is_due;
            record.shows_loading |= arrival.shows_loading;
            arrival.is_due || record.readers == 1
        });
        if is_news == Some(true) {
            self.new_demand.borrow_mut().push(id);
            core.schedule_first(self.later(|core, store| store.apply_demand(core)));
        }
    }

    fn remove_reader(&self, core: &Core, id: Id) {
        let was_last = self.records.with(id, |record| {
            record.readers -= 1;
            record.readers == 0
        });
        if was_last == Some(true) {
            self.note_demand_later(core.engine(), id);
        }
    }

    /// Updates the entry's demand after the work that is already queued, since that work may add another reader.
    pub(super) fn note_demand_later(&self, engine: &Engine, id: Id) {
        self.new_demand.borrow_mut().push(id);
        engine.schedule(self.later(|core, store| store.apply_demand(core)));
    }

    /// Updates the entry's demand at once. No transaction may be open.
    pub(super) fn note_demand_now(&self, core: &Core, id: Id) {
        self.new_demand.borrow_mut().push(id);
        self.apply_demand(core);
    }

    /// Applies the added and removed readers and waiters to their entries, in one transaction. That counts as a use of
    /// each entry, so it restarts the eviction time.
    fn apply_demand(&self, core: &Core) {
        let mut ids = self.new_demand.take();
        ids.sort_unstable();
        ids.dedup();
        let take_request = |id: &Id| {
            let request = self.records.with(*id, |it| (mem::take(&mut it.is_asked), mem::take(&mut it.shows_loading)));
            request.is_some_and(|(is_asked, _)| is_asked)
        };
        let asked: Vec<Id> = ids.iter().copied().filter(take_request).collect();
        self.deliver(core, &ids, |id, entry, panic, now| {
            let is_wanted = self.records.with(id, |record| record.is_wanted()) == Some(true);
            entry.expiry = None;
            entry.apply(core, Event::Wanted(is_wanted), now);
            if is_wanted && asked.binary_search(&id).is_ok() {
                let refused = |panic: &crate::Panic| Event::Panicked { panic: panic.clone(), fetches_again: false };
                entry.apply(core, panic.map_or(Event::Asked, refused), now);
            }
        });
    }
}
