//! Tables made from streams and cells.

use std::{marker::PhantomData, panic::Location, sync::Arc};

use super::{
    Edit, Key, Table,
    node::{Rule, Setting},
    stage::Stage,
};
use crate::{
    Cell, Stream, Value,
    engine::{
        Choice, Core, Input, Role,
        When::{self, After, Before},
        Wire, Wiring,
    },
    platform::usage,
};

impl<K: Key, V: Value> Stream<Edit<K, V>> {
    /// Creates a table that starts with `rows` and applies each edit that this stream fires.
    ///
    /// With [`forward_stream`](crate::Graph::forward_stream), a table can be part of a loop.
    #[track_caller]
    pub fn to_table(&self, rows: impl IntoIterator<Item = (K, V)>) -> Table<K, V> {
        let engine = self.0.engine();
        Table::build(engine, self.0.trigger(), Stage::loaded(engine, rows), Edited(PhantomData))
    }
}

impl<T: Value> Cell<T> {
    /// Creates a table of the rows that `rows` returns for this cell's value. Each change of the cell is applied as an
    /// [`Edit::replace`], so only the rows that differ are touched. Use it for lists that arrive whole, such as the
    /// results of a search.
    #[track_caller]
    pub fn to_table<K: Key, V: Value + PartialEq>(
        &self,
        rows: impl Fn(&T) -> Vec<(K, V)> + Send + 'static,
    ) -> Table<K, V> {
        let engine = self.0.engine();
        Table::build(engine, self.0.trigger(), Stage::source(engine), Replaced(rows, PhantomData))
    }
}

impl<K: Key, V: Value> Cell<Table<K, V>> {
    /// A copy of the table that this cell currently holds.
    ///
    /// When the cell changes, the result takes the rows that the new table has after that transaction. Every row that
    /// is in both tables counts as given a value.
    ///
    /// # Panics
    ///
    /// A transaction panics if it gives the cell a table of another graph, or a table that depends on the result with
    /// no delay.
    #[track_caller]
    pub fn switch(&self) -> Table<K, V> {
        let (origin, engine) = (Location::caller(), self.0.engine());
        let (wires, stage) = ((self.0.trigger(), Wire::open(Wiring::Follow)), Arc::new(Stage::source(engine)));
        usage::SWITCHES.mark();
        let role = Role::CELL | Role::SWITCH;
        engine.transaction(|core| Table::build_at(core, origin, role, wires, stage, Switch(PhantomData)))
    }
}

struct Edited<K, V>(PhantomData<fn(K, V)>);

impl<K: Key, V: Value> Rule for Edited<K, V> {
    type Inputs = Input<Edit<K, V>>;
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table";

    fn start(&mut self, _: &Core, _: &Self::Inputs, _: &Stage<K, V>) -> Option<()> {
        Some(())
    }

    fn run(&mut self, core: &Core, edits: &Self::Inputs, out: &Stage<K, V>) {
        let store = out.store(core);
        if let Some(edit) = edits.fired() {
            edit.apply_cloned(&store);
        }
        store.record_changes();
    }
}

struct Replaced<T, F>(F, PhantomData<fn(T)>);

impl<T: Value, K: Key, V: Value + PartialEq, F: Fn(&T) -> Vec<(K, V)> + Send + 'static> Rule for Replaced<T, F> {
    type Inputs = Input<T>;
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table";

    fn start(&mut self, core: &Core, cell: &Input<T>, out: &Stage<K, V>) -> Option<()> {
        cell.value(Before).map(|value| out.store(core).load(self.0(value)))
    }

    fn run(&mut self, core: &Core, cell: &Input<T>, out: &Stage<K, V>) {
        let store = out.store(core);
        store.replace(self.0(cell.newest()), |_, old, new| old == new);
        store.record_changes();
    }
}

struct Switch<K, V>(PhantomData<fn(K, V)>);

impl<K: Key, V: Value> Rule for Switch<K, V> {
    type Inputs = (Input<Table<K, V>>, Input<()>);
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table switch";

    fn choice((selector, followed): &Self::Inputs, when: When) -> Option<Choice<'_>> {
        selector.value(when).map(|table| Choice::new(followed, &table.node))
    }

    fn start(&mut self, core: &Core, (selector, followed): &Self::Inputs, out: &Stage<K, V>) -> Option<()> {
        followed.value(Before)?;
        out.store(core).load(selector.value(Before)?.stage.view(core).cloned(Before));
        Some(())
    }

    fn run(&mut self, core: &Core, (selector, _): &Self::Inputs, out: &Stage<K, V>) {
        let (rows, store) = (selector.newest().stage.view(core), out.store(core));
        if selector.has_changed() {
            store.replace(rows.cloned(After), |_, _, _| false);
            return store.record_changes();
        }
        // First take out every row that leaves its position. The new positions can then be filled in ascending order.
        let mut placed = Vec::new();
        for &change in rows.layout.changes().iter() {
            let own = store.find(rows.keys.at(change.slot));
            match own {
                Some(own) if !change.is => store.remove(own),
                Some(own) if change.touched => store.set(own, rows.values.at(change.slot, After).clone()),
                _ => {}
            }
            if change.takes_a_place() {
                if let Some(own) = own {
                    store.order().borrow_mut().remove(own);
                }
                placed.push((rows.layout.order(core, After).position(change.slot, After), change.slot, own));
            }
        }
        placed.sort_unstable();
        for (position, slot, own) in placed {
            match own {
                Some(own) => store.place(own, |order| order.spot_at(position)),
                None => store.insert(rows.keys.at(slot).clone(), rows.values.at(slot, After).clone(), position),
            }
        }
        store.record_changes();
    }
}
