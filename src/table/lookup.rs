//! Cells that follow one row.

use std::{panic::Location, sync::Arc};

use super::{
    Key, Table,
    node::{Setting, reader},
    stage::{Stage, View},
};
use crate::{
    Cell, Reader, Value,
    engine::{
        Core, Cx, Engine, Fire, Input, Operator, Origin, Role, Route, Routes, Sources, Staged, WeakNode,
        When::{self, After, Before},
    },
    graph::derive::kind,
};

impl<K: Key, V: Value> Table<K, V> {
    /// A cell with the value of a key, or `None` while the key is missing. It changes only when that row is touched,
    /// and edits of other rows cost it nothing.
    #[track_caller]
    pub fn get(&self, key: K) -> Cell<Option<V>> {
        self.look_up((), Fixed(key))
    }

    /// Like [`get`](Self::get), for the key that a cell holds. The result also changes when that cell does.
    #[track_caller]
    pub fn follow(&self, key: &Cell<Option<K>>) -> Cell<Option<V>> {
        self.look_up(key.0.trigger(), Held)
    }

    /// The position of the row whose key a cell holds. The result changes only when the position does, and costs
    /// O(log n) at each change of the table.
    ///
    /// This example tracks a selection by its key. It joins the selection in as a table, so moving the selection touches
    /// only two rows. To select many rows, make `selection` with [`table_sink`](crate::Graph::table_sink) instead.
    ///
    /// ```
    /// use seltzer::Graph;
    ///
    /// let graph = Graph::new();
    /// let (edit, files) = graph.table_sink([(1, "b.txt"), (2, "c.txt")]);
    /// let (select, selected) = graph.cell_sink(None);
    ///
    /// let list = files.sort_by_key(|_, name| *name);
    /// let (scroll_to, preview) = (list.position(&selected), files.follow(&selected));
    /// let selection = selected.to_table(|id| id.iter().map(|id| (*id, ())).collect());
    /// let rows = list.join(&selection, |id, _| Some(*id), |_, name, chosen| (*name, chosen.is_some()));
    ///
    /// select.send(Some(2));
    /// edit.insert(3, "a.txt");
    /// assert_eq!((scroll_to.sample(), preview.sample()), (Some(2), Some("c.txt")));
    /// assert_eq!(rows.sample(), [(3, ("a.txt", false)), (1, ("b.txt", false)), (2, ("c.txt", true))]);
    /// ```
    #[track_caller]
    #[doc(alias = "index_of", alias = "rank")]
    pub fn position(&self, key: &Cell<Option<K>>) -> Cell<Option<usize>> {
        let (stage, wires) = (self.stage.clone(), (self.node.trigger(), key.0.trigger()));
        reader(self.engine(), kind!("position"), wires, move |core, (table, key), when, current| {
            let (key, rows) = (table.value(when).and(key.value(when))?, stage.view(core));
            let slot = key.as_ref().and_then(|key| rows.find(key, when));
            Some(slot.map(|slot| rows.layout.order(core, when).position(slot, when))).filter(|new| Some(new) != current)
        })
    }

    #[track_caller]
    fn look_up<W: Wanted<K>>(&self, setting: impl Sources<Inputs = W::Setting>, wanted: W) -> Cell<Option<V>> {
        self.look_up_at(Location::caller(), setting, wanted)
    }

    #[track_caller]
    fn look_up_at<W: Wanted<K>>(
        &self,
        origin: Origin,
        setting: impl Sources<Inputs = W::Setting>,
        wanted: W,
    ) -> Cell<Option<V>> {
        let engine = self.engine();
        Cell(engine.transaction(|core| {
            let router = self.router(core, origin);
            let (stage, routes, engine) = (self.stage.clone(), router.routes.clone(), engine.share());
            let make =
                |node| (Lookup { wanted, stage, engine, routes, node, route: None, next_route: Staged::default() }, ());
            core.add_stateful(origin, Role::CELL, (router.node.trigger(), setting), make).0
        }))
    }
}

impl Reader<'_> {
    /// Returns a clone of the value of a key, or `None` if the key is missing. The computed cell depends on only that
    /// key, so edits of other rows cost it nothing.
    ///
    /// In a cell that [`Table::per_row`] builds, the row's own key reads as `None` in the transactions that add and
    /// remove the row. Read the row's cell instead.
    ///
    /// ```
    /// let graph = seltzer::Graph::new();
    /// let (edit, names) = graph.table_sink([(1, "Ada"), (2, "Grace")]);
    /// let (assign, owner) = graph.cell_sink(1);
    /// let label = graph.compute(move |r| r.row(&names, &r.get(&owner)).unwrap_or("nobody"));
    ///
    /// assign.send(2);
    /// assert_eq!(label.sample(), "Grace");
    /// edit.remove(2);
    /// assert_eq!(label.sample(), "nobody");
    /// ```
    #[track_caller]
    pub fn row<K: Key, V: Value>(&self, table: &Table<K, V>, key: &K) -> Option<V> {
        let origin = Location::caller();
        let is_wanted =
            |lookup: &Lookup<K, V, Private<K>>| Arc::ptr_eq(&lookup.stage, &table.stage) && lookup.wanted.0 == *key;
        self.0.read_helper(is_wanted, || table.look_up_at(origin, (), Private(key.clone())).0).clone()
    }
}

/// Gives the key that a lookup follows.
trait Wanted<K>: Send + 'static {
    type Setting: Setting;
    const KIND: &'static str;

    fn key<'a>(&'a self, setting: &'a <Self::Setting as Setting>::Value) -> Option<&'a K>;
}

struct Fixed<K>(K);

impl<K: Key> Wanted<K> for Fixed<K> {
    type Setting = ();
    const KIND: &'static str = "get";

    fn key<'a>(&'a self, (): &'a ()) -> Option<&'a K> {
        Some(&self.0)
    }
}

/// A fixed key, in a lookup that belongs to one computed cell. It is a separate type so that the computed cell never
/// mistakes a user's `get` for its own lookup: the user's may be in a scope that closes sooner.
struct Private<K>(K);

impl<K: Key> Wanted<K> for Private<K> {
    type Setting = ();
    const KIND: &'static str = "get";

    fn key<'a>(&'a self, (): &'a ()) -> Option<&'a K> {
        Some(&self.0)
    }
}

struct Held;

impl<K: Key> Wanted<K> for Held {
    type Setting = Input<Option<K>>;
    const KIND: &'static str = "follow";

    fn key<'a>(&'a self, key: &'a Option<K>) -> Option<&'a K> {
        key.as_ref()
    }
}

struct Lookup<K, V, W> {
    wanted: W,
    stage: Arc<Stage<K, V>>,
    engine: Arc<Engine>,
    routes: Arc<Routes>,
    node: WeakNode,
    route: Option<Route>,
    next_route: Staged<Option<Route>>,
}

impl<K: Key, V: Value, W> Lookup<K, V, W> {
    /// Returns the key's value, and a route that runs this node when the key's row is touched.
    fn open(&self, rows: &View<'_, K, V>, key: Option<&K>, when: When) -> (Option<V>, Option<Route>) {
        let value = key.and_then(|key| rows.find(key, when)).map(|slot| rows.values.at(slot, when).clone());
        (value, key.map(|key| self.routes.add(rows.keys.hash(key), &self.node)))
    }
}

impl<K: Key, V: Value, W: Wanted<K>> Operator for Lookup<K, V, W> {
    type Inputs = (Input<()>, W::Setting);
    type Output = Option<V>;
    const KIND: &'static str = W::KIND;

    fn first(&mut self, (router, setting): &Self::Inputs) -> Option<Option<V>> {
        let key = self.wanted.key(router.value(Before).and(setting.value(Before))?);
        let (value, route) = self.engine.enter(|core| self.open(&self.stage.view(core), key, Before));
        self.route = route;
        Some(value)
    }

    fn run<'a>(&mut self, (_, setting): &'a Self::Inputs, cx: Cx<'a, Option<V>>) -> Fire<'a, Option<V>> {
        let (rows, key) = (self.stage.view(cx.core()), self.wanted.key(setting.newest()));
        if setting.has_changed() {
            let (value, route) = self.open(&rows, key, After);
            self.next_route.stage(route, &cx);
            return Fire::Value(value);
        }
        let change = key.and_then(|key| rows.layout.change_of(rows.keys.find(key)?)).filter(|change| change.touched);
        Fire::value(change.map(|change| change.is.then(|| rows.values.at(change.slot, After).clone())))
    }

    fn finish(&mut self, _: &Core, committed: bool) {
        if let Some(next) = self.next_route.finish(committed) {
            self.route = next;
        }
    }
}
