//! Concatenates a table of tables. Each inner table is an input of one node, and is tagged with the slot of its row.

use std::{borrow::Cow, panic::Location, sync::Arc};

use super::{
    Key, Table,
    flatten::rewire,
    layout::{Change, Layout},
    node::Rule,
    placement::Placement,
    stage::{Stage, View},
    storage::Slot,
    store::Store,
};
use crate::{
    Value,
    engine::{
        Core, Input, InputSet, Role,
        When::{self, After, Before},
        WireSet, misuse,
    },
};

impl<K: Key, J: Key, V: Value> Table<K, Table<J, V>> {
    /// The rows of all the inner tables, one table after another. A row's key is the pair of its table's key and its
    /// own.
    ///
    /// A row is touched when its table touches it, or when its table is replaced by another. As in a
    /// [switch](crate::Cell::switch), a table that is added brings the rows that it has after that transaction. The
    /// result stores a copy of the rows.
    ///
    /// ```
    /// let graph = seltzer::Graph::new();
    /// let (edit, tasks) = graph.table_sink([("wash", 1), ("read", 2), ("cook", 1)]);
    /// let days = tasks.group_by(|_, day| *day);
    /// let first = graph.constant(0..1);
    /// let first_of_each_day = days.count().per_row(move |day, _| days.get(*day).window(&first)).concat();
    ///
    /// edit.remove("wash");
    /// assert_eq!(first_of_each_day.sample(), [((1, "cook"), 1), ((2, "read"), 2)]);
    /// ```
    ///
    /// # Panics
    ///
    /// A transaction panics if it adds a table of another graph, or a table that depends on the result with no delay.
    #[track_caller]
    #[doc(alias = "merge_many", alias = "flatten")]
    pub fn concat(&self) -> Table<(K, J), V> {
        let origin = Location::caller();
        let engine = self.engine();
        let role = Role::CELL | Role::SET_BEFORE_RUN;
        let (wires, stage) = ((self.node.trigger(), WireSet::new()), Arc::new(Stage::source(engine)));
        let rule = Concat { input: self.stage.clone(), awaited: None, placement: Placement::default() };
        engine.transaction(|core| Table::build_at(core, origin, role, wires, stage, rule))
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Origin {
    /// The slot of the inner table in the outer one.
    table: Slot,
    row: Slot,
}

struct Concat<K, J, V> {
    input: Arc<Stage<K, Table<J, V>>>,
    /// While the node starts, these tables may not have their first rows yet, because they may depend on an open loop.
    awaited: Option<Vec<Slot>>,
    placement: Placement<Origin>,
}

impl<K: Key, J: Key, V: Value> Rule for Concat<K, J, V> {
    type Inputs = (Input<()>, InputSet<()>);
    type Key = (K, J);
    type Value = V;
    const KIND: &'static str = "table concat";

    fn rewire(&mut self, core: &Core, inputs: &Self::Inputs, when: When) -> bool {
        rewire(&self.input.view(core), inputs, when, |table| &table.node)
    }

    fn start(&mut self, core: &Core, (_, nodes): &Self::Inputs, out: &Stage<(K, J), V>) -> Option<()> {
        let (tables, store) = (self.input.view(core), out.store(core));
        let awaited = self.awaited.get_or_insert_with(|| tables.layout.members(core, Before));
        while let Some(&table) = awaited.last() {
            nodes.value(table as usize, Before)?;
            awaited.pop();
        }
        self.awaited = None;
        for table in tables.layout.list(core, Before) {
            let inner = Inner::of(&tables, table, Before);
            for row in inner.rows.layout.list(core, Before) {
                let value = inner.rows.values.at(row, Before).clone();
                self.placement.load(&store, inner.key_of(row), value, Origin { table, row });
            }
        }
        self.placement.finish_loading(&store);
        Some(())
    }

    fn run(&mut self, core: &Core, (_, nodes): &Self::Inputs, out: &Stage<(K, J), V>) {
        let tables = self.input.view(core);
        let store = out.store(core);
        let placement = &mut self.placement;
        let is_replaced = |change: Change| {
            let stage = |when| &tables.values.at(change.slot, when).stage;
            change.was != change.is || change.touched && !Arc::ptr_eq(stage(Before), stage(After))
        };
        for (tag, ()) in nodes.fired() {
            if !tables.layout.change_of(tag as Slot).is_some_and(is_replaced) {
                Inner::of(&tables, tag as Slot, After).copy_changes(placement, &store);
            }
        }
        for &change in tables.layout.changes().iter() {
            if is_replaced(change) {
                if change.is {
                    if nodes.value(change.slot as usize, After).is_none() {
                        misuse(
                            "`concat` cannot read the table in a row, because a function panicked while that table was built",
                        );
                    }
                    Inner::of(&tables, change.slot, After).write_all(placement, &store);
                }
                if change.was {
                    let old = Inner::of(&tables, change.slot, Before);
                    for row in old.rows.layout.members(core, Before) {
                        placement.remove_unless_written(&store, old.shown(&store, row));
                    }
                }
            } else if change.moved && !keeps_its_place(core, tables.layout, change.slot) {
                let inner = Inner::of(&tables, change.slot, After);
                for row in inner.rows.layout.members(core, After) {
                    placement.place_again(&store, inner.shown(&store, row));
                }
            }
        }
        let order = tables.layout.wider_order(core);
        placement.finish(&store, |a, b| {
            if a.table != b.table {
                return order.compare(a.table, b.table);
            }
            tables.values.at(a.table, After).stage.layout(core).wider_order(core).compare(a.row, b.row)
        });
    }

    fn settle(&mut self, _: &Core, keep: When) {
        self.placement.settle(keep);
    }
}

/// Whether a row that has been placed again follows the same, unmoved row as before. A sort often puts a row back where
/// it was, and all the rows of its table can then stay where they are.
fn keeps_its_place(core: &Core, layout: &Layout, slot: Slot) -> bool {
    let order = layout.order(core, After);
    let previous = |when| order.slot_at(order.position(slot, when).checked_sub(1)?, when);
    let (old, new) = (previous(Before), previous(After));
    old == new && !new.and_then(|other| layout.change_of(other)).is_some_and(|change| change.moved)
}

/// A borrowed view of one inner table.
struct Inner<'a, K, J, V> {
    table: Slot,
    key: &'a K,
    rows: View<'a, J, V>,
}

impl<'a, K: Key, J: Key, V: Value> Inner<'a, K, J, V> {
    fn of(tables: &'a View<'_, K, Table<J, V>>, table: Slot, when: When) -> Self {
        let (key, inner) = tables.row(table, when);
        Self { table, key, rows: inner.stage.view(tables.core) }
    }

    fn key_of(&self, row: Slot) -> (K, J) {
        (self.key.clone(), self.rows.keys.at(row).clone())
    }

    /// The slot that one of this table's rows has in the result.
    fn shown(&self, store: &Store<'_, (K, J), V>, row: Slot) -> Slot {
        store.find(&self.key_of(row)).expect("a row of an inner table is not shown")
    }

    fn write(&self, placement: &mut Placement<Origin>, store: &Store<'_, (K, J), V>, row: Slot, has_moved: bool) {
        let (key, value) = (Cow::Owned(self.key_of(row)), self.rows.values.at(row, After).clone());
        placement.write(store, key, value, Origin { table: self.table, row }, has_moved);
    }

    fn write_all(&self, placement: &mut Placement<Origin>, store: &Store<'_, (K, J), V>) {
        for row in self.rows.layout.list(self.rows.core, After) {
            self.write(placement, store, row, true);
        }
    }

    fn copy_changes(&self, placement: &mut Placement<Origin>, store: &Store<'_, (K, J), V>) {
        for change in self.rows.layout.changes().iter() {
            if !change.is {
                placement.remove(store, self.shown(store, change.slot));
            } else if change.touched {
                self.write(placement, store, change.slot, change.moved);
            } else {
                placement.place_again(store, self.shown(store, change.slot));
            }
        }
    }
}
