//! A cache's node. It receives the results of fetches, and fires each transaction's changes to the entries as an edit
//! of their table. That table is the only place where their `Load`s are kept.

use std::{mem, sync::Arc};

use super::{records::Id, store::Shared};
use crate::{
    Key, Load, Value,
    engine::{Action, Core, Cx, Fire, Operator},
    resource::{driver, machine::Event},
    table::Edit,
};

pub(super) type Rows<K, T, E> = Edit<K, Load<T, E>>;

pub(super) struct Node<K, T, E> {
    store: Shared<K, T, E>,
    has_run: bool,
    /// Whether the open transaction brings an error that must be kept even if the transaction is rolled back.
    must_keep_error: bool,
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Node<K, T, E> {
    pub(super) fn new(store: Shared<K, T, E>) -> Self {
        Self { store, has_run: false, must_keep_error: false }
    }

    fn closing(&self) -> Action {
        let store = self.store.clone();
        Box::new(move |core| store.get(core).close(core))
    }

    /// If the open transaction has changed this record's row, adds that change to `edit`.
    fn add_change(&self, core: &Core, edit: Option<Rows<K, T, E>>, id: Id) -> Option<Rows<K, T, E>> {
        let change = self.store.get(core).records.with(id, |record| {
            let (old, new) = (record.entry.row(), record.newest().row());
            let is_same = old.as_ref().zip(new.as_ref()).map_or(old.is_none() && new.is_none(), |(a, b)| a.is_same(b));
            (record.is_row_behind || !is_same).then(|| (Arc::clone(&record.key), new))
        });
        match change.flatten() {
            Some((key, Some(load))) => Some(edit.unwrap_or_default().insert(K::clone(&key), load)),
            Some((key, None)) => Some(edit.unwrap_or_default().remove(K::clone(&key))),
            None => edit,
        }
    }

    fn keep_edits(&self, core: &Core, are_shown: bool) {
        let store = self.store.get(core);
        for id in store.staged.borrow().iter() {
            core.discard(store.records.with(*id, |record| {
                record.is_row_behind = !are_shown;
                record.next.finish(true).map(|entry| mem::replace(&mut record.entry, entry))
            }));
        }
    }
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Operator for Node<K, T, E> {
    type Inputs = driver::Inputs<K, T, E>;
    type Output = Rows<K, T, E>;
    const KIND: &'static str = "cache";

    fn run<'a>(&mut self, (endings, refreshes): &'a Self::Inputs, cx: Cx<'a, Self::Output>) -> Fire<'a, Self::Output> {
        let (core, store) = (cx.core(), self.store.get(cx.core()));
        cx.watch_transaction();
        self.has_run = true;
        if let Some(ending) = endings.fired() {
            let id = ending.input().owner;
            let end = store.records.with(id, |record| record.driver.end(ending)).flatten();
            self.must_keep_error = driver::is_last_fallback(ending);
            store.edit(core, id, |entry, now| {
                if let Some(end) = end {
                    entry.apply(core, Event::Ended(end), now);
                }
            });
        }
        if refreshes.iter().any(|refresh| refresh.fired().is_some()) {
            let is_read = |id: &Id| store.records.with(*id, |record| record.readers > 0) == Some(true);
            store.records.ids().into_iter().filter(is_read).for_each(|id| store.apply(core, id, Event::Asked));
        }
        store.evict_excess(core);
        let edit = store.staged.borrow().iter().fold(None, |edit, id| self.add_change(core, edit, *id));
        Fire::value(edit.or_else(|| store.has_reset.get().then(Edit::new)))
    }

    fn commit(&mut self, core: &Core) {
        self.keep_edits(core, self.has_run);
    }

    fn finish(&mut self, core: &Core, committed: bool) {
        let (store, must_keep_error) = (self.store.get(core), mem::take(&mut self.must_keep_error));
        if must_keep_error && !committed {
            self.keep_edits(core, false);
        }
        self.has_run = false;
        store.has_reset.set(false);
        for id in store.staged.take() {
            if committed || must_keep_error {
                store.run_effects(core, id);
            } else {
                core.discard(store.records.with(id, |record| {
                    store.move_expiry(id, record.newest().expiry, record.entry.expiry);
                    mem::take(&mut record.next)
                }));
            }
            core.discard(store.records.remove_if_empty(id));
        }
    }

    fn before_close(&self) -> Option<Action> {
        Some(self.closing())
    }

    fn disconnected(&mut self, core: &Core) {
        core.engine().schedule(self.closing());
    }
}
