//! The changes of a table that an event loop has not seen yet, and how the loop works out their net effect.

use std::{
    cell::RefCell,
    collections::HashSet,
    mem,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::Arc,
};

use super::{
    Diff, Key,
    diff::{Differ, TableChange},
    layout::{Layout, Shape},
    order::Order,
    stage::View,
    storage::{Column, Keys},
    store::Store,
};
use crate::{
    Value,
    engine::When::{After, Before},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

/// The changes that wait for the loop. However late the loop is, this stays within a few times the size of the table.
pub(super) struct Backlog<K, V> {
    /// A snapshot of the table, which replaces all the diffs that came before it.
    rows: Option<Vec<(K, V)>>,
    /// The rows of the snapshot that the replaced diffs had touched.
    touched: HashSet<K>,
    /// The diffs since the snapshot, or since the loop last ran. None of them is a `Reset`.
    diffs: Vec<Diff<K, V>>,
}

impl<K, V> Default for Backlog<K, V> {
    fn default() -> Self {
        Self { rows: None, touched: HashSet::new(), diffs: Vec::new() }
    }
}

impl<K: Key, V: Value> Backlog<K, V> {
    /// Takes the diffs of the transaction that has just committed. With `restart`, the loop is sent a snapshot of
    /// `table`.
    pub(super) fn add(&mut self, diffs: &mut Vec<Diff<K, V>>, table: &View<'_, K, V>, restart: bool) {
        self.diffs.append(diffs);
        if restart && self.rows.is_none() || self.diffs.len() > 2 * table.layout.len(table.core, Before) + 256 {
            self.restart(table);
        }
    }

    /// Replaces the diffs with a snapshot. If user code panics meanwhile, the backlog still describes the same table.
    fn restart(&mut self, table: &View<'_, K, V>) {
        for diff in &self.diffs {
            if let Diff::Insert { key, .. } | Diff::Update { key, .. } = diff {
                self.touched.insert(key.clone());
            }
        }
        self.touched.retain(|key| table.find(key, Before).is_some());
        let _replaced = (self.rows.replace(table.cloned(Before).collect()), mem::take(&mut self.diffs));
    }
}

/// A flag by which the loop tells the graph that it has lost its copy of the rows, and needs a snapshot.
#[derive(Clone)]
pub(super) struct NeedsRows(Arc<AtomicBool>);

impl NeedsRows {
    pub(super) fn get(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// The part of a listener that runs on the loop's thread.
pub(super) struct Receiver<K, V> {
    shown: Option<Shown<K, V>>,
    pub(super) needs_rows: NeedsRows,
}

impl<K: Key, V: Value> Receiver<K, V> {
    pub(super) fn new() -> Self {
        Self { shown: None, needs_rows: NeedsRows(Arc::new(AtomicBool::new(false))) }
    }

    /// Calls `show` with the backlog's net effect, if it has any. If that panics, its next call is a reset.
    pub(super) fn receive(&mut self, backlog: Backlog<K, V>, show: impl FnOnce(&[Diff<K, V>])) {
        let diffs = self.net_effect(backlog);
        if let Some(shown) = self.shown.as_mut().filter(|_| !diffs.is_empty()) {
            shown.needs_reset = true;
            show(&diffs);
            shown.needs_reset = false;
        }
    }

    /// Applies the backlog to the copy of the rows. If the code of a key or a value panics, this drops the copy and
    /// asks the graph for a snapshot.
    fn net_effect(&mut self, backlog: Backlog<K, V>) -> Vec<Diff<K, V>> {
        let Some(mut shown) = self.shown.take().or_else(|| backlog.rows.is_some().then(Shown::new)) else {
            return Vec::new();
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| shown.catch_up(backlog)));
        self.needs_rows.0.store(outcome.is_err(), Relaxed);
        match outcome {
            Ok(diffs) => {
                self.shown = Some(shown);
                diffs
            }
            Err(payload) => {
                // Drop the copy now, because a second panic during unwinding would abort the process.
                drop(shown);
                resume_unwind(payload)
            }
        }
    }
}

/// The loop's copy of the rows that its listener has been shown. A backlog is applied to it like the edits of one
/// transaction.
struct Shown<K, V> {
    keys: RefCell<Keys<K>>,
    values: RefCell<Column<V>>,
    layout: Layout,
    differ: Differ,
    /// This is true if the listener has not been called yet, or if its last call panicked.
    needs_reset: bool,
}

impl<K: Key, V: Value> Shown<K, V> {
    fn new() -> Self {
        Self {
            keys: RefCell::default(),
            values: RefCell::default(),
            layout: Layout::new(Shape::Ordered, None),
            differ: Differ::default(),
            needs_reset: true,
        }
    }

    /// Applies a backlog, and returns its net effect.
    fn catch_up(&mut self, Backlog { rows, touched, diffs }: Backlog<K, V>) -> Vec<Diff<K, V>> {
        let store = Store { keys: &self.keys, values: &self.values, layout: &self.layout };
        if let Some(rows) = rows {
            store.replace(rows, |key, _, _| !touched.contains(key));
        }
        let slot_at = |position| {
            store.order().borrow().tree(After).slot_at(position, After).expect("a diff does not fit its list")
        };
        for diff in diffs {
            match diff {
                Diff::Reset(rows) => store.replace(rows, |_, _, _| false),
                Diff::Insert { at, key, value } => store.insert(key, value, at),
                Diff::Update { at, value, .. } => store.set(slot_at(at), value),
                Diff::Remove { at, .. } => store.remove(slot_at(at)),
                Diff::Move { from, to, .. } => store.place(slot_at(from), |order| order.spot_at(to)),
            }
        }

        let mut net = Vec::new();
        store.record_changes();
        {
            let changes = self.layout.changes();
            let keys = self.keys.borrow();
            let values = self.values.borrow();
            let table = TableChange {
                changes: &changes,
                positions: &[],
                order: Order::new(store.order().borrow(), false, Default::default()),
                keys: &keys,
                values: &values,
            };
            if self.needs_reset { net.push(table.reset()) } else { self.differ.diff(&table, true, &mut net) }
        }
        store.settle(After);
        Keys::empty_trash(&self.keys);
        Column::empty_trash(&self.values);
        net
    }
}
