//! A table with a list of edits applied on top of it.
//!
//! Each step of such an edit names one key, so a row depends only on the base table's row and on the steps that name
//! its key. When either changes, only that row is computed again. An edit that comes after all the other edits of its
//! row is applied to the row's current result, so a long run of edits to one row takes linear time.

use std::{borrow::Cow, cell::RefCell, cmp::Ordering, mem, sync::Arc};

use smallvec::SmallVec;

use super::{
    Edit, Key, RowStep, Table,
    layout::Change,
    node::Rule,
    order::Order,
    placement::Placement,
    stage::{Stage, View},
    storage::{Journal, Keys, Slot, SlotMap},
    store::Store,
};
use crate::{
    Value,
    engine::{
        Core, Input,
        When::{self, After, Before},
    },
};

impl<K: Key, V: Value> Table<K, V> {
    /// The rows that this table would have if `edits` were applied to it, in the order of their table. Rows that the
    /// edits add come last.
    ///
    /// Use it to show changes that a server has not confirmed yet. Removing an edit takes its effect back, and when a
    /// row of this table changes, the edits of that row are applied to the new value. The function of an `update` may
    /// therefore run many times.
    ///
    /// A row is touched when this table touches it, when an edit that names it is touched, or when the edits that name
    /// it change their order. A transaction costs time only for those rows and their edits. The result stores a copy of
    /// the rows.
    ///
    /// ```
    /// use seltzer::{Graph, table::Edit};
    ///
    /// let graph = Graph::new();
    /// let (server, likes) = graph.table_sink([("post", 10)]);
    /// let (pending, edits) = graph.table_sink([(1, Edit::new().update("post", |likes| *likes += 1))]);
    /// let shown = likes.overlay(&edits);
    ///
    /// server.insert("post", 20);
    /// assert_eq!(shown.sample(), [("post", 21)]);
    /// pending.remove(1);
    /// assert_eq!(shown.sample(), [("post", 20)]);
    /// ```
    ///
    /// # Panics
    ///
    /// A transaction panics if it adds an edit with any step other than `insert`, `extend`, `update` and `remove`.
    #[track_caller]
    #[doc(alias = "optimistic", alias = "patch", alias = "rebase")]
    pub fn overlay<J: Key>(&self, edits: &Table<J, Edit<K, V>>) -> Self {
        let rule = Overlay {
            base: self.stage.clone(),
            edits: edits.stage.clone(),
            edited_keys: RefCell::default(),
            steps: SlotMap::default(),
            affected: Journal::default(),
            placement: Placement::default(),
        };
        Table::build(self.engine(), (self.node.trigger(), edits.node.trigger()), Stage::source(self.engine()), rule)
    }
}

/// Identifies one step of one edit.
#[derive(Clone, Copy, PartialEq)]
struct StepId {
    edit: Slot,
    index: usize,
}

type Steps = SmallVec<[StepId; 1]>;

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// A row of the base table that no edit has removed.
    Base(Slot),
    /// A row that this step of an edit has added.
    Added(StepId),
}

/// What a transaction does to one of the edited keys.
#[derive(Default)]
struct Affected {
    /// Whether its row in the base table, or one of its edits, is touched.
    is_touched: bool,
    /// Whether its row in the base table, or an edit that it had before, has changed in any way.
    is_outdated: bool,
    /// The key's steps in the touched edits. If `is_outdated`, its steps in the other edits are added, so that this is
    /// its whole new list.
    steps: Steps,
}

impl Affected {
    fn outdate(&mut self, is_touched: bool) {
        self.is_outdated = true;
        self.is_touched |= is_touched;
    }

    /// Puts `steps` in order. Unless they simply follow the key's `old` steps, it makes them the key's whole new list.
    fn merge_steps<J, E>(&mut self, old: &[StepId], edits: &View<'_, J, E>, edit_order: &Order<'_>) {
        let compare = |a: &StepId, b: &StepId| compare_steps(edit_order, *a, *b);
        self.is_outdated =
            self.is_outdated || old.last().is_some_and(|last| self.steps.iter().any(|new| compare(new, last).is_lt()));
        if self.is_outdated {
            let is_kept = |id: &&StepId| !edits.layout.change_of(id.edit).is_some_and(|change| change.touched);
            self.steps.extend(old.iter().filter(is_kept).copied());
        }
        self.steps.sort_by(compare);
    }
}

struct Overlay<K, V, J> {
    base: Arc<Stage<K, V>>,
    edits: Arc<Stage<J, Edit<K, V>>>,
    /// The keys that any edit names. `steps` and `affected` are indexed by their slots here.
    edited_keys: RefCell<Keys<K>>,
    /// The steps that name each key, in the order in which they apply. A commit copies the changes from `affected`.
    steps: SlotMap<Steps>,
    affected: Journal<Affected>,
    placement: Placement<Origin>,
}

impl<K: Key, V: Value, J: Key> Rule for Overlay<K, V, J> {
    type Inputs = (Input<()>, Input<()>);
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table overlay";

    fn start(&mut self, core: &Core, (base, edits): &Self::Inputs, out: &Stage<K, V>) -> Option<()> {
        base.value(Before).and(edits.value(Before))?;
        let (base, edits, store) = (self.base.view(core), self.edits.view(core), out.store(core));

        let mut steps = Journal::<Steps>::default();
        let mut steps_in_order = Vec::new();
        for edit in edits.layout.list(core, Before) {
            for (id, key) in named_keys(&edits, edit, Before) {
                let edited = Keys::find_or_add(&self.edited_keys, key.clone());
                steps.get_or_push(edited, Steps::new).push(id);
                steps_in_order.push((id, edited));
            }
        }
        let edited_keys = self.edited_keys.borrow();
        let mut edited_rows = Journal::default();
        for (edited, steps) in steps.into_entries() {
            let row = base_row(&base, edited_keys.at(edited), Before);
            edited_rows.push(edited, apply_steps(row, &edits, &steps, Before));
            self.steps.insert(edited, steps);
        }
        let mut take_row = |edited: Slot, origin: Origin| {
            let row = edited_rows.get_or_push(edited, || None);
            row.take_if(|row| row.1 == origin).map(|row| row.0)
        };

        store.keys.borrow_mut().reserve(base.layout.len(core, Before));
        for slot in base.layout.list(core, Before) {
            let (key, value) = base.row(slot, Before);
            let value = match edited_keys.find(key) {
                Some(edited) => take_row(edited, Origin::Base(slot)),
                None => Some(value.clone()),
            };
            if let Some(value) = value {
                self.placement.load(&store, key.clone(), value, Origin::Base(slot));
            }
        }
        for (id, edited) in steps_in_order {
            if let Some(value) = take_row(edited, Origin::Added(id)) {
                self.placement.load(&store, edited_keys.at(edited).clone(), value, Origin::Added(id));
            }
        }
        self.placement.finish_loading(&store);
        Some(())
    }

    fn run(&mut self, core: &Core, _: &Self::Inputs, out: &Stage<K, V>) {
        let (base, edits, store) = (self.base.view(core), self.edits.view(core), out.store(core));
        let (base_order, edit_order) = (base.layout.wider_order(core), edits.layout.wider_order(core));

        for &Change { slot, was, is, touched, .. } in edits.layout.changes().iter() {
            if was {
                for (_, key) in named_keys(&edits, slot, Before) {
                    let edited = self.edited_keys.borrow().find(key).expect("a key of an edit is not indexed");
                    self.affected.get_or_push(edited, Affected::default).outdate(touched);
                }
            }
            if is && touched {
                for (id, key) in named_keys(&edits, slot, After) {
                    let edited = Keys::find_or_add(&self.edited_keys, key.clone());
                    let affected = self.affected.get_or_push(edited, Affected::default);
                    affected.is_touched = true;
                    affected.steps.push(id);
                }
            }
        }

        let edited_keys = self.edited_keys.borrow();
        for &change in base.layout.changes().iter() {
            match edited_keys.find(base.keys.at(change.slot)) {
                Some(edited) => self.affected.get_or_push(edited, Affected::default).outdate(change.touched),
                None => copy_change(&mut self.placement, &store, &base, change),
            }
        }

        let has_moved = |origin| {
            let change = match origin {
                Origin::Base(slot) => base.layout.change_of(slot),
                Origin::Added(id) => edits.layout.change_of(id.edit),
            };
            change.is_some_and(|change| change.moved)
        };
        for (edited, affected) in self.affected.entries_mut() {
            let (key, old_steps) = (edited_keys.at(edited), self.steps.get(edited).map_or(&[][..], |steps| steps));
            affected.merge_steps(old_steps, &edits, &edit_order);
            if affected.is_touched || affected.steps[..] != *old_steps {
                let row = if affected.is_outdated {
                    base_row(&base, key, After)
                } else {
                    let shown = |slot| store.values.borrow().at(slot, After).clone();
                    store.find(key).map(|slot| (Cow::Owned(shown(slot)), self.placement.origin(slot)))
                };
                if let Some((value, origin)) = apply_steps(row, &edits, &affected.steps, After) {
                    self.placement.write(&store, Cow::Borrowed(key), value, origin, has_moved(origin));
                } else if let Some(slot) = store.find(key) {
                    self.placement.remove(&store, slot);
                }
            } else if let Some(slot) = store.find(key)
                && has_moved(self.placement.origin(slot))
            {
                self.placement.place_again(&store, slot);
            }
        }

        self.placement.finish(&store, |a, b| match (a, b) {
            (Origin::Base(a), Origin::Base(b)) => base_order.compare(a, b),
            (Origin::Base(_), Origin::Added(_)) => Ordering::Less,
            (Origin::Added(_), Origin::Base(_)) => Ordering::Greater,
            (Origin::Added(a), Origin::Added(b)) => compare_steps(&edit_order, a, b),
        });
    }

    fn settle(&mut self, _: &Core, keep: When) {
        for (edited, affected) in self.affected.entries_mut() {
            if keep == After {
                let new = mem::take(&mut affected.steps);
                match self.steps.get_mut(edited) {
                    Some(steps) if !affected.is_outdated => steps.extend(new),
                    _ => _ = self.steps.set(edited, Some(new).filter(|new| !new.is_empty())),
                }
            }
            if self.steps.get(edited).is_none() {
                self.edited_keys.get_mut().release(edited);
            }
        }
        self.affected.clear();
        self.placement.settle(keep);
    }

    fn empty_trash(&mut self, _: &Core) {
        Keys::empty_trash(&self.edited_keys);
    }
}

/// The key that each step of an edit names.
fn named_keys<'a, J, K: Key, V: Value>(
    edits: &'a View<'_, J, Edit<K, V>>,
    edit: Slot,
    when: When,
) -> impl Iterator<Item = (StepId, &'a K)> {
    edits.values.at(edit, when).row_steps().enumerate().map(move |(index, (key, _))| (StepId { edit, index }, key))
}

fn compare_steps(edit_order: &Order<'_>, a: StepId, b: StepId) -> Ordering {
    if a.edit == b.edit { a.index.cmp(&b.index) } else { edit_order.compare(a.edit, b.edit) }
}

type Row<'a, V> = Option<(Cow<'a, V>, Origin)>;

fn base_row<'a, K: Key, V: Value>(base: &'a View<'_, K, V>, key: &K, when: When) -> Row<'a, V> {
    base.find(key, when).map(|slot| (Cow::Borrowed(base.values.at(slot, when)), Origin::Base(slot)))
}

/// Applies some of a key's steps to its row.
fn apply_steps<'a, J, K: Key, V: Value>(
    mut row: Row<'a, V>,
    edits: &'a View<'_, J, Edit<K, V>>,
    steps: &[StepId],
    when: When,
) -> Option<(V, Origin)> {
    for &id in steps {
        match (edits.values.at(id.edit, when).row_step(id.index).1, &mut row) {
            (RowStep::Insert(new), Some((value, _))) => *value = Cow::Borrowed(new),
            (RowStep::Insert(new), None) => row = Some((Cow::Borrowed(new), Origin::Added(id))),
            (RowStep::Update(change), Some((value, _))) => change(value.to_mut()),
            (RowStep::Update(_), None) => {}
            (RowStep::Remove, _) => row = None,
        }
    }
    row.map(|(value, origin)| (value.into_owned(), origin))
}

/// Passes on the change of a base row that no edit names.
fn copy_change<K: Key, V: Value>(
    placement: &mut Placement<Origin>,
    store: &Store<'_, K, V>,
    base: &View<'_, K, V>,
    change: Change,
) {
    let key = base.keys.at(change.slot);
    let value = || base.values.at(change.slot, After).clone();
    if !change.was {
        placement.write(store, Cow::Borrowed(key), value(), Origin::Base(change.slot), false);
        return;
    }
    // A row usually has the same slot in both tables, and checking that is faster than looking up its key.
    let same_slot = Some(change.slot).filter(|slot| placement.has_origin(*slot, Origin::Base(*slot)));
    let slot = same_slot.or_else(|| store.find(key)).expect("a row that no edit names is not shown");
    if !change.is {
        return placement.remove(store, slot);
    }
    if change.touched {
        store.set(slot, value());
    }
    if change.moved {
        placement.place_again(store, slot);
    }
}
