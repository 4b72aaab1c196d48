//! Cells and streams of a whole table.

use std::{fmt, sync::Arc};

use super::{Key, Table, node::reader};
use crate::{
    Cell, Stream, Value,
    engine::{
        Fire, Input, Role,
        When::{After, Before},
    },
    graph::derive::{Rule, kind},
};

impl<K: Key, V: Value> Table<K, V> {
    /// How many rows there are. It steps only when that changes.
    #[track_caller]
    #[doc(alias = "len")]
    pub fn count(&self) -> Cell<usize> {
        let stage = self.stage.clone();
        reader(self.engine(), kind!("count"), self.node.trigger(), move |core, table, when, current| {
            table.value(when).map(|()| stage.layout(core).len(core, when)).filter(|count| Some(count) != current)
        })
    }

    /// A summary of the rows, such as a total, which is kept up to date from those that are touched.
    ///
    /// `remove` must undo `add`, in any order. The state is cloned once in an instant.
    ///
    /// ```
    /// let (edit, cart) = seltzer::Graph::new().table_sink([("tea", 2), ("cola", 3)]);
    /// let total = cart.fold(0, |total, _, price| *total += price, |total, _, price| *total -= price);
    /// edit.insert("tea", 4);
    /// assert_eq!(total.sample(), 7);
    /// ```
    #[track_caller]
    #[doc(alias = "sum", alias = "reduce")]
    pub fn fold<S: Value>(
        &self,
        empty: S,
        add: impl Fn(&mut S, &K, &V) + Send + 'static,
        remove: impl Fn(&mut S, &K, &V) + Send + 'static,
    ) -> Cell<S> {
        let (stage, mut empty) = (self.stage.clone(), Some(empty));
        reader(self.engine(), kind!("table fold"), self.node.trigger(), move |core, table, when, current| {
            let rows = table.value(when).map(|()| stage.view(core))?;
            let Some(current) = current else {
                let mut state = empty.take()?;
                for (key, value) in rows.layout.list(core, Before).into_iter().map(|slot| rows.row(slot, Before)) {
                    add(&mut state, key, value);
                }
                return Some(state);
            };
            let mut next = None;
            for change in rows.layout.changes().iter().filter(|change| change.touched) {
                let (state, key) = (next.get_or_insert_with(|| current.clone()), rows.keys.at(change.slot));
                change.was.then(|| remove(state, key, rows.values.at(change.slot, Before)));
                change.is.then(|| add(state, key, rows.values.at(change.slot, After)));
            }
            next
        })
    }

    /// Every row, copied at each step: for a [`window`](Self::window), to `lift` and `watch`.
    #[track_caller]
    pub fn to_cell(&self) -> Cell<Arc<[(K, V)]>> {
        let stage = self.stage.clone();
        reader(self.engine(), kind!("to_cell"), self.node.trigger(), move |core, table, when, _| {
            let rows = table.value(when).map(|()| stage.view(core))?;
            // Rows that have been placed anew may all be where they were.
            let differs = when == Before
                || rows.layout.changes().iter().any(|change| change.touched)
                || rows.layout.list(core, Before) != rows.layout.list(core, After);
            differs.then(|| rows.cloned(when).collect())
        })
    }

    /// Fires the rows that each instant touches: those that come, go or are given a value, equal or not. Moving a row
    /// does not touch it.
    #[track_caller]
    pub fn changes(&self) -> Stream<Changes<K, V>> {
        let stage = self.stage.clone();
        let rule = Rule::new(kind!("changes"), move |_: &Input<()>, cx| {
            let rows = stage.view(cx.core());
            let changes = rows.layout.changes();
            let touched = changes.iter().filter(|change| change.touched).map(|change| {
                let value = |has: bool, when| has.then(|| rows.values.at(change.slot, when).clone());
                (rows.keys.at(change.slot).clone(), value(change.was, Before), value(change.is, After))
            });
            Fire::value(changes.iter().any(|change| change.touched).then(|| Changes(touched.collect())))
        });
        Stream(self.engine().add(Role::STREAM, self.node.trigger(), rule))
    }
}

type Touched<K, V> = (K, Option<V>, Option<V>);

/// The rows that one instant touched, each key once, in a repeatable order. It is never empty, and cheap to clone.
pub struct Changes<K, V>(Arc<[Touched<K, V>]>);

impl<K, V> Changes<K, V> {
    /// Each key, with its value before the instant and after it. At least one of the two is `Some`.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&K, Option<&V>, Option<&V>)> {
        self.0.iter().map(|(key, before, after)| (key, before.as_ref(), after.as_ref()))
    }
}

impl<K, V> Clone for Changes<K, V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for Changes<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
