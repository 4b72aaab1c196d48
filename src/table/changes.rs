//! The stream of the rows that each transaction touches.

use std::{fmt, slice, sync::Arc};

use super::{Key, Table};
use crate::{
    Stream, Value,
    engine::{
        Fire, Input, Role,
        When::{After, Before},
    },
    graph::derive::{Rule, kind},
};

impl<K: Key, V: Value> Table<K, V> {
    /// A stream that fires the rows that each transaction touches: those that are added, removed or given a value, even
    /// an equal one. Moving a row does not touch it.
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

/// The rows that one transaction touched, with each key once and in a repeatable order. It is never empty, and it is
/// cheap to clone.
pub struct Changes<K, V>(Arc<[Touched<K, V>]>);

impl<K, V> Changes<K, V> {
    /// Each key, with its value before the transaction and after it. At least one of the two is `Some`.
    pub fn iter(&self) -> ChangesIter<'_, K, V> {
        ChangesIter(self.0.iter())
    }
}

impl<'a, K, V> IntoIterator for &'a Changes<K, V> {
    type Item = (&'a K, Option<&'a V>, Option<&'a V>);
    type IntoIter = ChangesIter<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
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

/// Touched keys, with their values before and after. Made by [`Changes::iter`].
#[must_use = "iterators are lazy and do nothing unless consumed"]
pub struct ChangesIter<'a, K, V>(slice::Iter<'a, Touched<K, V>>);

impl<'a, K, V> Iterator for ChangesIter<'a, K, V> {
    type Item = (&'a K, Option<&'a V>, Option<&'a V>);

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(|(key, before, after)| (key, before.as_ref(), after.as_ref()))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<K, V> ExactSizeIterator for ChangesIter<'_, K, V> {}

impl<K, V> fmt::Debug for ChangesIter<'_, K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChangesIter").field("len", &self.len()).finish_non_exhaustive()
    }
}
