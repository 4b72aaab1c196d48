//! Cells that summarize a whole table.

use std::sync::Arc;

use super::{Key, Table, node::reader};
use crate::{
    Cell, Value,
    engine::When::{After, Before},
    graph::derive::kind,
};

impl<K: Key, V: Value> Table<K, V> {
    /// The number of rows. The cell changes only when that number does.
    #[track_caller]
    #[doc(alias = "len")]
    pub fn count(&self) -> Cell<usize> {
        let stage = self.stage.clone();
        reader(self.engine(), kind!("count"), self.node.trigger(), move |core, table, when, current| {
            table.value(when).map(|()| stage.layout(core).len(core, when)).filter(|count| Some(count) != current)
        })
    }

    /// A summary of the rows, such as a total. It is kept up to date by removing the old value of each touched row and
    /// adding the new one.
    ///
    /// `remove` must undo `add`, whatever the order of the calls. With no rows, the summary is exactly `empty`. The
    /// summary is cloned once in each transaction that touches a row. For a minimum, or a sum of floats that must not
    /// drift, use [`reduce`](Self::reduce).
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
                if change.was {
                    remove(state, key, rows.values.at(change.slot, Before));
                }
                if change.is {
                    add(state, key, rows.values.at(change.slot, After));
                }
            }
            next
        })
    }

    /// A cell with a copy of all rows, which is made again at each change. Use it on a [`window`](Self::window), to
    /// combine the rows on screen with other cells or to [`watch`](Cell::watch) them.
    #[track_caller]
    pub fn to_cell(&self) -> Cell<Arc<[(K, V)]>> {
        let stage = self.stage.clone();
        reader(self.engine(), kind!("to_cell"), self.node.trigger(), move |core, table, when, _| {
            let rows = table.value(when).map(|()| stage.view(core))?;
            // Rows that count as moved may all have ended up where they were.
            let differs = when == Before
                || rows.layout.changes().iter().any(|change| change.touched)
                || rows.layout.list(core, Before) != rows.layout.list(core, After);
            differs.then(|| rows.cloned(when).collect())
        })
    }
}
