//! Operators that handle each row independently of the others, such as filters and maps.

use std::{marker::PhantomData, sync::Arc};

use super::{
    Key, Table,
    layout::{Change, Layout, Shape},
    node::{Rule, Setting},
    stage::{Stage, View},
    storage::Slot,
};
use crate::{
    Cell, Value,
    engine::{
        Core, Input, Sources,
        When::{After, Before},
    },
    graph::derive::{Kind, kind},
};

impl<K: Key, V: Value> Table<K, V> {
    /// The rows for which `keep` returns true. It is called for each row now, and again whenever a row is given a
    /// value.
    #[track_caller]
    pub fn filter(&self, keep: impl Fn(&K, &V) -> bool + Send + 'static) -> Self {
        self.filtered((), move |(), key, value| keep(key, value))
    }

    /// A [`filter`](Self::filter) that also depends on a cell. When the cell changes, every row is tested again, and
    /// only the rows that enter or leave the result are touched.
    ///
    /// Put it after a sort, so that the rows need not be sorted again. For a search box over many rows,
    /// [`filter_narrowing`](Self::filter_narrowing) is faster.
    #[track_caller]
    pub fn filter_with<C: Value>(&self, by: &Cell<C>, keep: impl Fn(&C, &K, &V) -> bool + Send + 'static) -> Self {
        self.filtered(by.0.trigger(), keep)
    }

    /// The same rows, with the values that `f` returns.
    #[track_caller]
    pub fn map<U: Value>(&self, f: impl Fn(&K, &V) -> U + Send + 'static) -> Table<K, U> {
        self.mapped(kind!("table map"), Shape::Same, (), move |(), key, value| Some(f(key, value)))
    }

    /// The rows for which `f` returns a value, with those values.
    #[track_caller]
    pub fn filter_map<U: Value>(&self, f: impl Fn(&K, &V) -> Option<U> + Send + 'static) -> Table<K, U> {
        self.mapped(kind!("table filter_map"), Shape::Subset, (), move |(), key, value| f(key, value))
    }

    /// A [`filter_map`](Self::filter_map) that also depends on a cell, as for a search that scores its hits. When the
    /// cell changes, `f` is called for every row, and every row of the result is touched.
    #[track_caller]
    pub fn filter_map_with<C: Value, U: Value>(
        &self,
        by: &Cell<C>,
        f: impl Fn(&C, &K, &V) -> Option<U> + Send + 'static,
    ) -> Table<K, U> {
        self.mapped(kind!("table filter_map"), Shape::Subset, by.0.trigger(), f)
    }

    /// The same rows, except that a row which is given an equal value keeps its old value and is not touched.
    #[track_caller]
    pub fn dedup(&self) -> Self
    where
        V: PartialEq,
    {
        let stage = self.stage.with_new_values(self.engine(), Shape::Same);
        Table::build(self.engine(), self.node.trigger(), stage, Dedup(self.stage.clone()))
    }

    /// The same rows in reverse order.
    #[track_caller]
    #[doc(alias = "rev")]
    pub fn reverse(&self) -> Self {
        let stage = self.stage.with_same_values(self.engine(), Shape::Reversed);
        Table::build(self.engine(), self.node.trigger(), stage, Reverse(self.stage.clone()))
    }

    #[track_caller]
    fn filtered<S: Setting>(
        &self,
        setting: impl Sources<Inputs = S>,
        keep: impl Fn(&S::Value, &K, &V) -> bool + Send + 'static,
    ) -> Self {
        let stage = self.stage.with_same_values(self.engine(), Shape::Subset);
        let rule = Filter { input: self.stage.clone(), keep, types: PhantomData };
        Table::build(self.engine(), (self.node.trigger(), setting), stage, rule)
    }

    #[track_caller]
    fn mapped<N: Kind, S: Setting, U: Value>(
        &self,
        _: N,
        shape: Shape,
        setting: impl Sources<Inputs = S>,
        f: impl Fn(&S::Value, &K, &V) -> Option<U> + Send + 'static,
    ) -> Table<K, U> {
        let stage = self.stage.with_new_values(self.engine(), shape);
        let rule = Map { input: self.stage.clone(), f, types: PhantomData::<fn(N, S, U)> };
        Table::build(self.engine(), (self.node.trigger(), setting), stage, rule)
    }
}

/// Gives a new filter its first rows.
pub(super) fn load_filtered<K, V>(rows: &View<'_, K, V>, out: &Layout, keep: impl Fn(&K, &V) -> bool) {
    let all = rows.layout.member_set(rows.core, Before);
    out.load_all(rows.select(&all, Before, keep));
}

/// Passes the input's changes through a filter. A row that has only moved is tested only if the query has changed too.
#[inline]
pub(super) fn filter_changes(
    core: &Core,
    input: &Layout,
    out: &Layout,
    query_has_changed: bool,
    keeps: impl Fn(Slot) -> bool,
) {
    for &change in input.changes().iter() {
        let was = change.was && out.contains(core, change.slot, Before);
        let is = change.is && if query_has_changed || change.touched { keeps(change.slot) } else { was };
        out.record(change.in_subset(was, is));
    }
}

struct Filter<K, V, S, F> {
    input: Arc<Stage<K, V>>,
    keep: F,
    types: PhantomData<fn(S)>,
}

impl<K: Key, V: Value, S: Setting, F: Fn(&S::Value, &K, &V) -> bool + Send + 'static> Rule for Filter<K, V, S, F> {
    type Inputs = (Input<()>, S);
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table filter";

    fn start(&mut self, core: &Core, (table, setting): &Self::Inputs, out: &Stage<K, V>) -> Option<()> {
        let setting = table.value(Before).and(setting.value(Before))?;
        load_filtered(&self.input.view(core), out.layout(core), |key, value| (self.keep)(setting, key, value));
        Some(())
    }

    fn run(&mut self, core: &Core, (_, setting): &Self::Inputs, out: &Stage<K, V>) {
        let (rows, out, all, setting) =
            (self.input.view(core), out.layout(core), setting.has_changed(), setting.newest());
        let keeps = |slot: Slot| (self.keep)(setting, rows.keys.at(slot), rows.values.at(slot, After));
        filter_changes(core, rows.layout, out, all, keeps);
        if all {
            let tested = rows.layout.unchanged_rows(core);
            out.record_results(&tested, &rows.select(&tested, After, |key, value| (self.keep)(setting, key, value)));
        }
    }
}

struct Map<N, K, V, S, U, F> {
    input: Arc<Stage<K, V>>,
    f: F,
    types: PhantomData<fn(N, S, U)>,
}

impl<N: Kind, K: Key, V: Value, S: Setting, U: Value, F> Rule for Map<N, K, V, S, U, F>
where
    F: Fn(&S::Value, &K, &V) -> Option<U> + Send + 'static,
{
    type Inputs = (Input<()>, S);
    type Key = K;
    type Value = U;
    const KIND: &'static str = N::NAME;

    fn start(&mut self, core: &Core, (table, setting): &Self::Inputs, out: &Stage<K, U>) -> Option<()> {
        let (setting, rows) = (table.value(Before).and(setting.value(Before))?, self.input.view(core));
        let (layout, values) = (out.layout(core), out.values(core));
        for slot in rows.layout.members(core, Before) {
            let (key, value) = rows.row(slot, Before);
            if let Some(value) = (self.f)(setting, key, value) {
                values.borrow_mut().load(slot, value);
                layout.load(slot);
            }
        }
        Some(())
    }

    fn run(&mut self, core: &Core, (_, setting): &Self::Inputs, out: &Stage<K, U>) {
        let rows = self.input.view(core);
        let all = setting.has_changed();
        let setting = setting.newest();
        let (layout, values) = (out.layout(core), out.values(core));
        let apply = |change: Change| {
            let (slot, touched) = (change.slot, all || change.touched);
            let was = values.borrow().get(slot, After).is_some();
            let mut is = was;
            if touched {
                let value =
                    change.is.then(|| (self.f)(setting, rows.keys.at(slot), rows.values.at(slot, After))).flatten();
                is = value.is_some();
                if was || is {
                    values.borrow_mut().set(slot, value);
                }
            }
            layout.record(Change { touched, ..change }.in_subset(was, is));
        };
        rows.layout.changes().iter().copied().for_each(apply);
        if all {
            rows.layout.unchanged_rows(core).iter().map(Change::none).for_each(apply);
        }
    }
}

struct Dedup<K, V>(Arc<Stage<K, V>>);

impl<K: Key, V: Value + PartialEq> Rule for Dedup<K, V> {
    type Inputs = Input<()>;
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table dedup";

    fn start(&mut self, core: &Core, table: &Input<()>, out: &Stage<K, V>) -> Option<()> {
        let rows = table.value(Before).map(|()| self.0.view(core))?;
        for slot in rows.layout.members(core, Before) {
            let value = rows.values.at(slot, Before).clone();
            out.values(core).borrow_mut().load(slot, value);
        }
        Some(())
    }

    fn run(&mut self, core: &Core, _: &Input<()>, out: &Stage<K, V>) {
        let (rows, values) = (self.0.view(core), out.values(core));
        for &change in rows.layout.changes().iter() {
            let new = change.is.then(|| rows.values.at(change.slot, After));
            let touched = change.touched && values.borrow().get(change.slot, After) != new;
            if touched {
                let new = new.cloned();
                values.borrow_mut().set(change.slot, new);
            }
            out.layout(core).record(Change { touched, ..change });
        }
    }
}

struct Reverse<K, V>(Arc<Stage<K, V>>);

impl<K: Key, V: Value> Rule for Reverse<K, V> {
    type Inputs = Input<()>;
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table reverse";

    fn start(&mut self, _: &Core, table: &Input<()>, _: &Stage<K, V>) -> Option<()> {
        table.value(Before).copied()
    }

    fn run(&mut self, core: &Core, _: &Input<()>, out: &Stage<K, V>) {
        self.0.layout(core).changes().iter().for_each(|change| out.layout(core).record(*change));
    }
}
