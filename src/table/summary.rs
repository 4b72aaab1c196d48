//! Cells of a whole table.

use std::sync::Arc;

use super::{Key, Table, node::reader};
use crate::{
    Cell, Value,
    engine::When::{After, Before},
    graph::derive::kind,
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
    /// `remove` must undo `add`, in any order. With no rows the summary is exactly `empty`. The state is cloned once in
    /// an instant. For a minimum, or a sum of floats that must not drift, use [`reduce`](Self::reduce).
    ///
    /// ```
    /// let (edit, cart) = seltzer::Graph::new().table_sink([("tea", 2), ("cola", 3)]);
    /// let total = cart.fold(0, |total, _, price| *total += price, |total, _, price| *total -= price);
    /// edit.insert("tea", 4);
    /// assert_eq!(total.sample(), 7);
    /// ```
    #[track_caller]
    #[doc(alias = "sum")]
    pub fn fold<S: Value>(
        &self,
        empty: S,
        add: impl Fn(&mut S, &K, &V) + Send + 'static,
        remove: impl Fn(&mut S, &K, &V) + Send + 'static,
    ) -> Cell<S> {
        let stage = self.stage.clone();
        reader(self.engine(), kind!("table fold"), self.node.trigger(), move |core, table, when, current| {
            let rows = table.value(when).map(|()| stage.view(core))?;
            let Some(current) = current else {
                let mut state = empty.clone();
                for (key, value) in rows.layout.list(core, Before).into_iter().map(|slot| rows.row(slot, Before)) {
                    add(&mut state, key, value);
                }
                return Some(state);
            };
            if rows.layout.len(core, After) == 0 {
                return Some(empty.clone());
            }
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
}
