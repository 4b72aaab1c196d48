//! Tables with a row for each group.

use std::sync::Arc;

use super::{Groups, Index};
use crate::{
    Value,
    engine::{
        Core, Input,
        When::{After, Before},
    },
    table::{
        Key, Table,
        node::Rule,
        stage::{Shared, Stage},
        storage::{Journal, Keys, Slot},
        store::Store,
    },
};

impl<G: Key + Ord, K: Key, V: Value> Groups<G, K, V> {
    /// The number of rows in each group. A group is touched when its number changes.
    #[track_caller]
    pub fn count(&self) -> Table<G, usize> {
        let engine = self.table.engine();
        Table::build(engine, self.table.node.trigger(), Stage::source(engine), Count(self.index.clone()))
    }

    /// Applies [`Table::fold`] to each group. A group is touched when one of its rows is.
    #[track_caller]
    pub fn fold<S: Value>(
        &self,
        empty: S,
        add: impl Fn(&mut S, &K, &V) + Send + 'static,
        remove: impl Fn(&mut S, &K, &V) + Send + 'static,
    ) -> Table<G, S> {
        let engine = self.table.engine();
        let input = self.table.stage.clone();
        let index = self.index.clone();
        Table::build(
            engine,
            self.table.node.trigger(),
            Stage::source(engine),
            Fold { input, index, empty, add, remove },
        )
    }
}

pub(super) fn load<G: Key + Ord, S: Value>(
    store: &Store<'_, G, S>,
    keys: &Keys<G>,
    groups: impl Iterator<Item = (Slot, S)>,
) {
    let mut rows: Vec<_> = groups.map(|(group, value)| (keys.at(group).clone(), value)).collect();
    rows.sort_by(|a, b| a.0.cmp(&b.0));
    store.load(rows);
}

/// Sets the value of a group's row, or removes the row if `value` is `None`.
pub(super) fn write<G: Key + Ord, S: Value>(store: &Store<'_, G, S>, group: &G, value: Option<S>) {
    if let Some(value) = value {
        store.insert_in_order(group, value);
    } else if let Some(slot) = store.find(group) {
        store.remove(slot);
    }
}

struct Count<G>(Shared<Index<G>>);

impl<G: Key + Ord> Rule for Count<G> {
    type Inputs = Input<()>;
    type Key = G;
    type Value = usize;
    const KIND: &'static str = "table count";

    fn start(&mut self, core: &Core, table: &Input<()>, out: &Stage<G, usize>) -> Option<()> {
        let grouping = table.value(Before).map(|()| &self.0.get(core).grouping)?;
        let (keys, sizes) = (grouping.keys(), grouping.sizes());
        load(&out.store(core), &keys, keys.slots().filter_map(|group| Some((group, *sizes.get(group, Before)?))));
        Some(())
    }

    fn run(&mut self, core: &Core, _: &Input<()>, out: &Stage<G, usize>) {
        let (grouping, store) = (&self.0.get(core).grouping, out.store(core));
        for (group, _, size) in grouping.sizes().written().filter(|(_, before, after)| before != after) {
            write(&store, grouping.keys().at(group), size.copied());
        }
        store.record_changes();
    }
}

struct Fold<G, K, V, S, A, R> {
    input: Arc<Stage<K, V>>,
    index: Shared<Index<G>>,
    empty: S,
    add: A,
    remove: R,
}

impl<G: Key + Ord, K: Key, V: Value, S: Value, A, R> Rule for Fold<G, K, V, S, A, R>
where
    A: Fn(&mut S, &K, &V) + Send + 'static,
    R: Fn(&mut S, &K, &V) + Send + 'static,
{
    type Inputs = Input<()>;
    type Key = G;
    type Value = S;
    const KIND: &'static str = "table fold";

    fn start(&mut self, core: &Core, table: &Input<()>, out: &Stage<G, S>) -> Option<()> {
        let (rows, grouping) = (table.value(Before).map(|()| self.input.view(core))?, &self.index.get(core).grouping);
        let mut states = Journal::default();
        for slot in rows.layout.list(core, Before) {
            let (group, (key, value)) = (grouping.group_of(slot, Before)?, rows.row(slot, Before));
            (self.add)(states.get_or_push(group, || self.empty.clone()), key, value);
        }
        load(&out.store(core), &grouping.keys(), states.into_entries().into_iter());
        Some(())
    }

    fn run(&mut self, core: &Core, _: &Input<()>, out: &Stage<G, S>) {
        let (rows, index, store) = (self.input.view(core), self.index.get(core), out.store(core));
        let (keys, sizes) = (index.grouping.keys(), index.grouping.sizes());
        for changes in index.changes(rows.layout).chunk_by(|a, b| a.0 == b.0) {
            let (group, mut touched) =
                (changes[0].0, changes.iter().map(|entry| entry.1).filter(|change| change.touched).peekable());
            if touched.peek().is_none() {
                continue;
            }
            let known = store.find(keys.at(group));
            let mut state =
                known.map_or_else(|| self.empty.clone(), |slot| store.values.borrow().at(slot, After).clone());
            for change in touched {
                let key = rows.keys.at(change.slot);
                if change.was {
                    (self.remove)(&mut state, key, rows.values.at(change.slot, Before));
                }
                if change.is {
                    (self.add)(&mut state, key, rows.values.at(change.slot, After));
                }
            }
            write(&store, keys.at(group), sizes.get(group, After).map(|_| state));
        }
        store.record_changes();
    }
}
