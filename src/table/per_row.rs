//! Builds a part of a graph for each row.

use std::{cell::RefCell, mem, panic::Location, sync::Arc};

use super::{
    Key, Table,
    layout::{Change, Shape},
    node::Rule,
    stage::{Stage, View},
    storage::{Column, Slot},
};
use crate::{
    Cell, Graph, Scope, Value,
    engine::{
        Action, Core, Cx, Fire, Input, Operator, Role, Route, Routes,
        When::{self, After, Before},
        Wire, Wiring,
    },
    graph::scope::rows::RowWriters,
};

impl<K: Key, V: Value> Table<K, V> {
    /// Calls `build` once for each key, with a cell of the row's value. It runs in a [`Scope`] that closes when the key
    /// is removed.
    ///
    /// `build` is called in the transaction that adds the key, and may build anything. When the row is given a value,
    /// its cell changes, and the row of the result is not touched. Moving a row rebuilds nothing.
    ///
    /// When the key is removed, the cell keeps its last value. The row's nodes still run in that transaction, and its
    /// scope closes after the listeners have been called. The scopes of all rows close when the resulting table is
    /// freed. If that table's own scope closes, they close first, like child scopes.
    ///
    /// A row's write pipelines [finish their items](crate::Pipeline#how-a-pipeline-ends) after the key has been
    /// removed. If the key is added again meanwhile, its new write pipelines wait for the old ones as if paused, so an
    /// old save never lands last. That also holds for the pipelines of a `per_row` inside the row. With nested rows, it
    /// holds for the keys of the 16 outermost levels, and for the key of the pipeline's own row.
    ///
    /// A new `per_row` starts with the rows from before the open transaction, with one exception. Inside a row that
    /// this transaction adds, it starts empty, and the same transaction then adds the rows that its table has
    /// afterwards. So a view that calls itself for each row's children survives any change from one tree to another. If
    /// a row is its own ancestor, the transaction fails when it reaches 10,000 levels or 2,000,000 nodes.
    ///
    /// Put it after a [`window`](Self::window), so that only the rows on screen are built.
    ///
    /// ```
    /// let (edit, names) = seltzer::Graph::new().table_sink([(1, "Ada")]);
    /// let renamings = names.per_row(|_, name| name.updates().fold(0, |count, _| count + 1));
    ///
    /// edit.insert(1, "Ada L.");
    /// assert_eq!(renamings.with(|rows| rows.get(&1).unwrap().sample()), 1);
    /// ```
    #[track_caller]
    #[doc(alias = "keyed", alias = "for_each", alias = "list_with_key")]
    pub fn per_row<R: Value>(&self, build: impl Fn(&K, Cell<V>) -> R + Send + 'static) -> Table<K, R> {
        let (origin, engine) = (Location::caller(), self.engine());
        engine.transaction(|core| {
            let (router, awaits_rows) = (self.router(core, origin), core.is_building_new_row());
            let rule = PerRow {
                input: self.stage.clone(),
                routes: router.routes.clone(),
                graph: self.graph(),
                origin,
                build,
                awaits_rows,
                scopes: RefCell::default(),
                writers: Arc::default(),
            };
            // A table that starts empty needs its own set of members, although it soon has all the rows of its input.
            let (role, shape) = if awaits_rows {
                (Role::CELL | Role::RUNS_WHEN_BUILT, Shape::Subset)
            } else {
                (Role::CELL, Shape::Same)
            };
            let stage = Arc::new(self.stage.with_new_values(engine, shape));
            Table::build_at(core, origin, role, (self.node.trigger(), router.node.wire(Wiring::Read)), stage, rule)
        })
    }
}

struct PerRow<K, V, F> {
    input: Arc<Stage<K, V>>,
    routes: Arc<Routes>,
    graph: Graph,
    origin: &'static Location<'static>,
    build: F,
    /// This is true if the table started empty and has not run yet. It is inside a new row, and that row together with
    /// the old rows might form a cycle, which a recursive view would follow for ever.
    awaits_rows: bool,
    /// The scope of each row. Dropping a scope closes it once the transaction has ended.
    scopes: RefCell<Column<Scope>>,
    writers: Arc<RowWriters>,
}

impl<K: Key, V: Value, R, F: Fn(&K, Cell<V>) -> R> PerRow<K, V, F> {
    fn build_row(&self, rows: &View<'_, K, V>, router: &Input<()>, slot: Slot, when: When) -> (Scope, R) {
        let (core, scope, (key, value)) = (rows.core, self.graph.scope(), rows.row(slot, when));
        let built = scope.build(|| {
            self.writers.begin_row(core, rows.keys.hash_at(slot));
            // This table keeps the router alive, and the rows end with the table. A strong wire here would keep any
            // loop through the router from being freed.
            let wire = Wire::to_source_of(router, Wiring::Weak);
            let (cell, ()) = core.add_stateful(self.origin, Role::CELL, wire, |node| {
                let (first, route) = (Some(value.clone()), Some(self.routes.add(rows.keys.hash_at(slot), &node)));
                (Row { input: self.input.clone(), slot, first, starts_at: when, route }, ())
            });
            (self.build)(key, Cell(cell))
        });
        (scope, built)
    }
}

impl<K: Key, V: Value, R: Value, F: Fn(&K, Cell<V>) -> R> PerRow<K, V, F> {
    #[inline]
    fn apply(&self, change: Change, rows: &View<'_, K, V>, router: &Input<()>, out: &Stage<K, R>) {
        let (core, touched) = (rows.core, change.was != change.is);
        if touched {
            let build = || core.build_new_row(|| self.build_row(rows, router, change.slot, After));
            let (scope, built) = change.is.then(build).unzip();
            self.scopes.borrow_mut().set(change.slot, scope);
            out.values(core).borrow_mut().set(change.slot, built);
        }
        out.layout(core).record(Change { touched, ..change });
    }
}

impl<K: Key, V: Value, R: Value, F: Fn(&K, Cell<V>) -> R + Send + 'static> Rule for PerRow<K, V, F> {
    /// The table, and its router.
    type Inputs = (Input<()>, Input<()>);
    type Key = K;
    type Value = R;
    const KIND: &'static str = "table per_row";

    fn start(&mut self, core: &Core, (table, router): &Self::Inputs, out: &Stage<K, R>) -> Option<()> {
        let rows = table.value(Before).map(|()| self.input.view(core))?;
        if self.awaits_rows {
            return Some(());
        }
        for slot in rows.layout.list(core, Before) {
            let (scope, built) = self.build_row(&rows, router, slot, Before);
            self.scopes.borrow_mut().load(slot, scope);
            out.values(core).borrow_mut().load(slot, built);
        }
        Some(())
    }

    fn run(&mut self, core: &Core, (_, router): &Self::Inputs, out: &Stage<K, R>) {
        let (awaits_rows, rows) = (mem::take(&mut self.awaits_rows), self.input.view(core));
        if awaits_rows {
            for slot in rows.layout.list(core, After) {
                self.apply(Change::none(slot).in_subset(false, true), &rows, router, out);
            }
        } else {
            rows.layout.changes().iter().for_each(|&change| self.apply(change, &rows, router, out));
        }
    }

    fn settle(&mut self, _: &Core, keep: When) {
        self.scopes.get_mut().settle(keep);
    }

    fn empty_trash(&mut self, _: &Core) {
        Column::empty_trash(&self.scopes);
    }

    fn before_close(&self) -> Option<Action> {
        let scopes = self.scopes.borrow().values().cloned().collect();
        Some(Box::new(|core| Scope::close_as_children(core, scopes)))
    }
}

/// The cell of one row's value.
struct Row<K, V> {
    input: Arc<Stage<K, V>>,
    slot: Slot,
    /// The cell's first value, until the node takes it.
    first: Option<V>,
    /// The version of the row that `first` was read from.
    starts_at: When,
    /// This is `None` once the row has been removed, since a child transaction may give its slot to another row before
    /// its scope closes.
    route: Option<Route>,
}

impl<K: Key, V: Value> Operator for Row<K, V> {
    type Inputs = Input<()>;
    type Output = V;
    const KIND: &'static str = "row";

    fn first(&mut self, _: &Input<()>) -> Option<V> {
        self.first.take()
    }

    fn run<'a>(&mut self, _: &'a Input<()>, cx: Cx<'a, V>) -> Fire<'a, V> {
        let rows = self.input.view(cx.core());
        match rows.layout.change_of(self.slot) {
            Some(Change { was: true, is: true, touched: true, .. }) if self.starts_at == Before || !cx.is_fresh() => {
                Fire::Value(rows.values.at(self.slot, After).clone())
            }
            Some(Change { is: false, .. }) => {
                cx.watch_transaction();
                Fire::Nothing
            }
            _ => Fire::Nothing,
        }
    }

    fn commit(&mut self, _: &Core) {
        drop(self.route.take());
    }
}
