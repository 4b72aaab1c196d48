//! Edits of a table that a history tracks. Each edit first records what it is about to replace, so that it can be
//! undone.

use std::{any::Any, sync::Arc};

use indexmap::{IndexMap, IndexSet};

use super::{
    TableSink,
    old_rows::{OldRows, OldValue},
};
use crate::{
    Key, Value,
    engine::{Core, Record, When::After},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    table::{Edit, edit::Step, moves::heaviest_increasing, storage::Slot, store::Store},
};

/// What the edits of one recording replaced in one table.
pub(super) struct TableRecord<K, V> {
    sink: TableSink<K, V>,
    /// User code runs under this lock. It cannot deadlock, because it runs as an operator's function or as a listener,
    /// where a send is refused or queued.
    old: Mutex<OldRows<K, V>>,
    /// This is true if an edit is queued behind a reader of the table, and so will be recorded only after the recording
    /// has stopped.
    is_awaited: AtomicBool,
}

impl<K: Key, V: Value> TableRecord<K, V> {
    pub(super) fn new(sink: &TableSink<K, V>) -> Arc<Self> {
        Arc::new(Self { sink: sink.clone(), old: Mutex::default(), is_awaited: AtomicBool::new(false) })
    }

    pub(super) fn await_edit(&self) {
        self.is_awaited.store(true, Relaxed);
    }
}

impl<K: Key, V: Value> Record for TableRecord<K, V> {
    fn is_empty(&self) -> bool {
        self.old.lock().rows.is_empty() && !self.is_awaited.load(Relaxed)
    }

    fn restore(self: Arc<Self>, core: &Core) {
        self.sink.clone().receive(core, move |editor| editor.restore(&self.old.lock()));
    }

    fn absorb(&self, later: &dyn Any) {
        let later: &Self = later.downcast_ref().expect("a sink's record has the wrong type");
        self.old.lock().absorb(&mut later.old.lock());
    }
}

/// A table's store, and the records that must save each change before it is made. Usually there are no records.
pub(super) struct Editor<'a, K, V> {
    pub(super) store: &'a Store<'a, K, V>,
    pub(super) records: &'a [Arc<TableRecord<K, V>>],
}

impl<K: Key, V: Value> Editor<'_, K, V> {
    #[inline]
    pub(super) fn insert(&self, key: K, value: V) {
        if !self.records.is_empty() {
            self.before_insert(&key);
        }
        self.store.insert(key, value, usize::MAX);
    }

    #[inline]
    pub(super) fn update(&self, key: &K, change: impl FnOnce(&mut V)) {
        if !self.records.is_empty() {
            self.before_update(key);
        }
        self.store.update(key, change);
    }

    #[inline]
    pub(super) fn remove(&self, key: &K) {
        if let Some(slot) = self.store.find(key) {
            if !self.records.is_empty() {
                self.before_remove(slot);
            }
            self.store.remove(slot);
        }
    }

    #[inline]
    pub(super) fn apply(&self, edit: Edit<K, V>) {
        if self.records.is_empty() {
            return edit.apply(self.store);
        }
        for step in edit.into_steps() {
            self.apply_step(step);
        }
    }

    #[cold]
    fn apply_step(&self, step: Step<K, V>) {
        match &step {
            Step::Insert(key, _) => self.before_insert(key),
            Step::Update(key, _) => self.before_update(key),
            Step::Remove(key) => return self.remove(key),
            Step::Retain(keep) => {
                return self.store.retain(|key, value| {
                    let is_kept = keep(key, value);
                    if !is_kept && let Some(slot) = self.store.find(key) {
                        self.before_remove(slot);
                    }
                    is_kept
                });
            }
            Step::MoveBefore(key, follower) => return self.move_before(key, follower.as_ref()),
            Step::MoveTo(key, position) => {
                let Some(slot) = self.store.find(key) else { return };
                // `position` counts only the other rows, so skip this one.
                let follower = self.key_at(position.saturating_add(usize::from(*position >= self.position(slot))));
                return self.move_before(key, follower.as_ref());
            }
            Step::Clear => self.before_replace(&[], |_, _| false),
            Step::Replace(rows, equal) => self.before_replace(rows, *equal),
        }
        step.apply(self.store);
    }

    /// Moves a row to just before `follower`. It does nothing if either row is missing, or if the row is already there.
    fn move_before(&self, key: &K, follower: Option<&K>) {
        let Some(slot) = self.store.find(key) else { return };
        let to = match follower.map(|follower| self.store.find(follower)) {
            None => self.len(),
            Some(None) => return,
            Some(Some(follower)) => self.position(follower),
        };
        let from = self.position(slot);
        if to == from || to == from + 1 {
            return;
        }
        let (old_leader, old_follower, new_leader) =
            (self.key_before(from), self.key_at(from + 1), self.key_before(to));
        self.note(|old| {
            old.note_moved(key, old_follower.as_ref());
            if let Some(leader) = &old_leader {
                old.note_follower(leader, Some(key), old_follower.as_ref());
            }
            if let Some(leader) = &new_leader {
                old.note_follower(leader, follower, Some(key));
            }
        });
        self.store.place(slot, |order| order.spot_at(to - usize::from(to > from)));
    }

    fn restore(&self, old: &OldRows<K, V>) {
        for (key, row) in &old.rows {
            match &row.value {
                OldValue::Absent if row.remains => self.remove(key),
                // The edits added the row and removed it again. If there is a row now, something else has added it.
                OldValue::Absent => {}
                // A row that something else has removed stays removed.
                OldValue::Was(_) if row.remains && self.store.find(key).is_none() => {}
                OldValue::Was(value) => self.insert(key.clone(), value.clone()),
                OldValue::Untouched => {}
            }
        }
        for (key, follower) in old.places() {
            self.move_before(key, follower);
        }
    }

    #[cold]
    fn before_insert(&self, key: &K) {
        if self.store.find(key).is_some() {
            return self.before_update(key);
        }
        let last = self.key_before(self.len());
        self.note(|old| {
            old.note_added(key);
            if let Some(last) = &last {
                old.note_follower(last, None, Some(key));
            }
        });
    }

    #[cold]
    fn before_update(&self, key: &K) {
        if let Some(slot) = self.store.find(key) {
            self.note(|old| old.note_value(key, || self.value(slot)));
        }
    }

    #[cold]
    fn before_remove(&self, slot: Slot) {
        let (position, key) = (self.position(slot), self.key(slot));
        let (leader, follower) = (self.key_before(position), self.key_at(position + 1));
        self.note(|old| {
            old.note_removed(&key, || self.value(slot), follower.as_ref());
            if let Some(leader) = &leader {
                old.note_follower(leader, Some(&key), follower.as_ref());
            }
        });
    }

    /// Records what a replacement of all rows is about to change. Like [`Store::replace`], it counts as few rows as
    /// possible as moved.
    fn before_replace(&self, rows: &[(K, V)], equal: fn(&V, &V) -> bool) {
        let slots = self.store.order().borrow().tree(After).to_vec(After);
        let before: IndexSet<K> = slots.iter().map(|slot| self.key(*slot)).collect();
        let after: IndexMap<&K, &V> = rows.iter().map(|(key, value)| (key, value)).collect();
        let staying: Vec<_> = after.keys().filter_map(|key| Some((before.get_index_of(*key)?, 1))).collect();
        let mut stays_put = vec![false; before.len()];
        for (&(position, _), is_in_order) in staying.iter().zip(heaviest_increasing(&staying, before.len())) {
            stays_put[position] = is_in_order;
        }
        self.note(|old| {
            for (position, (key, &slot)) in before.iter().zip(&slots).enumerate() {
                let follower = before.get_index(position + 1);
                let Some((new_position, _, new_value)) = after.get_full(key) else {
                    old.note_removed(key, || self.value(slot), follower);
                    continue;
                };
                if !equal(self.store.values.borrow().at(slot, After), new_value) {
                    old.note_value(key, || self.value(slot));
                }
                let new_follower = after.get_index(new_position + 1).map(|(key, _)| *key);
                if !stays_put[position] {
                    old.note_moved(key, follower);
                } else if follower != new_follower {
                    old.note_follower(key, follower, new_follower);
                }
            }
            for key in after.keys().filter(|key| !before.contains(**key)) {
                old.note_added(key);
            }
        });
    }

    fn note(&self, note: impl Fn(&mut OldRows<K, V>)) {
        for record in self.records {
            note(&mut record.old.lock());
        }
    }

    fn len(&self) -> usize {
        self.store.order().borrow().len(After)
    }

    fn position(&self, slot: Slot) -> usize {
        self.store.order().borrow().tree(After).position(slot, After).expect("the row is not in the table")
    }

    fn key(&self, slot: Slot) -> K {
        self.store.keys.borrow().at(slot).clone()
    }

    fn value(&self, slot: Slot) -> V {
        self.store.values.borrow().at(slot, After).clone()
    }

    fn key_at(&self, position: usize) -> Option<K> {
        let slot = self.store.order().borrow().tree(After).slot_at(position, After)?;
        Some(self.key(slot))
    }

    fn key_before(&self, position: usize) -> Option<K> {
        self.key_at(position.checked_sub(1)?)
    }
}
