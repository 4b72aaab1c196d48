//! Reading a table's committed rows.

use std::{borrow::Borrow, fmt, hash::Hash, ops::Range};

use super::{
    Key, Table,
    order::{Order, Slots},
    stage::View,
};
use crate::{
    Reader, Stream, Value,
    engine::{
        Fire, Input, Role,
        When::{self, After, Before},
        Wiring,
    },
    graph::derive::{Rule, kind},
};

impl<K: Key, V: Value> Table<K, V> {
    /// Calls `read` with the committed rows, without copying them. A send inside `read` joins the open transaction if
    /// there is one, and otherwise waits until `read` returns.
    ///
    /// This waits for the graph's lock. To draw frames without waiting, [`watch`](crate::Cell::watch) the
    /// [`to_cell`](Self::to_cell) of a window.
    ///
    /// # Panics
    ///
    /// Panics if the table depends on a cell of a loop that has not been closed, or if it is called in the function of
    /// [`Graph::compute`](crate::Graph::compute).
    #[track_caller]
    pub fn with<R>(&self, read: impl FnOnce(Rows<'_, K, V>) -> R) -> R {
        self.engine()
            .enter(|core| core.with_value(&self.node, |()| read(Rows { view: &self.stage.view(core), when: Before })))
    }

    /// Returns a clone of the committed rows, in order.
    ///
    /// # Panics
    ///
    /// Panics in the same cases as [`with`](Self::with).
    #[track_caller]
    #[doc(alias = "to_vec")]
    pub fn sample(&self) -> Vec<(K, V)> {
        self.with(|rows| rows.view.cloned(Before).collect())
    }
}

impl<T: Value> Stream<T> {
    /// Like [`snapshot`](Self::snapshot), for a table: it combines each value with the rows from before that
    /// transaction.
    #[track_caller]
    pub fn snapshot_table<K: Key, V: Value, U: Value>(
        &self,
        table: &Table<K, V>,
        f: impl Fn(&T, Rows<'_, K, V>) -> U + Send + 'static,
    ) -> Stream<U> {
        let stage = table.stage.clone();
        let rule = Rule::new(kind!("snapshot"), move |(input, table): &(Input<T>, Input<()>), cx| {
            let combine = |value| f(value, Rows { view: &stage.view(cx.core()), when: Before });
            Fire::value(table.value(Before).and(input.fired()).map(combine))
        });
        Stream(self.0.engine().add(Role::STREAM, (self.0.trigger(), table.node.wire(Wiring::Read)), rule))
    }
}

impl Reader<'_> {
    /// Calls `f` with a table's rows. `f` may read other cells and tables. The computed cell then depends on the whole
    /// table, so to read only a few keys, use [`row`](Self::row).
    pub fn rows<K: Key, V: Value, R>(&self, table: &Table<K, V>, f: impl FnOnce(Rows<'_, K, V>) -> R) -> R {
        let (core, when) = (self.0.core(), self.0.when());
        self.0.read(&table.node);
        if when == After {
            // A table that has closed may still share its rows with one that a read in `f` is about to change.
            table.stage.closed.detach_all(core);
        }
        f(Rows { view: &table.stage.view(core), when })
    }
}

/// A borrowed view of a table's rows, from [`Table::with`], [`Stream::snapshot_table`] or [`Reader::rows`].
///
/// Looking up a key is O(1), or O(log n) in a window. Looking up a position is O(log n). The first call that needs the
/// positions of a filter's rows costs O(n), and the filter keeps them up to date from then on.
pub struct Rows<'a, K, V> {
    view: &'a View<'a, K, V>,
    when: When,
}

impl<'a, K: Key, V: Value> Rows<'a, K, V> {
    fn order(&self) -> Order<'a> {
        self.view.layout.order(self.view.core, self.when)
    }

    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.view.layout.len(self.view.core, self.when)
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value of a key.
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&'a V>
    where
        K: Borrow<Q>,
    {
        self.view.find(key, self.when).map(|slot| self.view.values.at(slot, self.when))
    }

    /// The row at a position.
    pub fn get_index(&self, position: usize) -> Option<(&'a K, &'a V)> {
        self.order().slot_at(position, self.when).map(|slot| self.view.row(slot, self.when))
    }

    /// The position of a key's row.
    pub fn position<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        self.view.find(key, self.when).map(|slot| self.order().position(slot, self.when))
    }

    /// The rows in order.
    pub fn iter(&self) -> RowsIter<'a, K, V> {
        self.range(0..usize::MAX)
    }

    /// The rows at these positions, such as those that a toolkit is about to draw. Positions past the end are ignored.
    pub fn range(&self, positions: Range<usize>) -> RowsIter<'a, K, V> {
        RowsIter { view: self.view, when: self.when, slots: self.order().range(positions, self.when) }
    }
}

impl<'a, K: Key, V: Value> IntoIterator for Rows<'a, K, V> {
    type Item = (&'a K, &'a V);
    type IntoIter = RowsIter<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, K: Key, V: Value> IntoIterator for &Rows<'a, K, V> {
    type Item = (&'a K, &'a V);
    type IntoIter = RowsIter<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<K, V> Clone for Rows<'_, K, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K, V> Copy for Rows<'_, K, V> {}

impl<K: Key + fmt::Debug, V: Value + fmt::Debug> fmt::Debug for Rows<'_, K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// Keys and values in the order of their table. Made by [`Rows::iter`] and [`Rows::range`].
#[must_use = "iterators are lazy and do nothing unless consumed"]
pub struct RowsIter<'a, K, V> {
    view: &'a View<'a, K, V>,
    when: When,
    slots: Slots<'a>,
}

impl<'a, K, V> Iterator for RowsIter<'a, K, V> {
    type Item = (&'a K, &'a V);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.slots.next().map(|slot| self.view.row(slot, self.when))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.slots.size_hint()
    }
}

impl<K, V> DoubleEndedIterator for RowsIter<'_, K, V> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.slots.next_back().map(|slot| self.view.row(slot, self.when))
    }
}

impl<K, V> ExactSizeIterator for RowsIter<'_, K, V> {}

impl<K, V> fmt::Debug for RowsIter<'_, K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowsIter").field("len", &self.len()).finish_non_exhaustive()
    }
}
