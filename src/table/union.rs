//! The rows of two tables in one.

use std::{borrow::Cow, cmp::Ordering, sync::Arc};

use super::{
    Key, Table,
    layout::Change,
    node::Rule,
    placement::Placement,
    stage::{Stage, View},
    storage::Slot,
    store::Store,
};
use crate::{
    Value,
    engine::{
        Core, Input,
        When::{self, After, Before},
    },
};

impl<K: Key, V: Value> Table<K, V> {
    /// This table's rows, followed by the rows of `other` whose keys are not in this table. For a key that is in both
    /// tables, `both` receives this table's value and the other's, and returns the value to use.
    ///
    /// A row is touched when either table touches its key. The result keeps a copy of the rows.
    ///
    /// ```
    /// let graph = seltzer::Graph::new();
    /// let (edit_shop, shop) = graph.table_sink([("tea", 2)]);
    /// let (_, cellar) = graph.table_sink([("cola", 30), ("tea", 10)]);
    /// let stock = shop.union(&cellar, |_, here, there| here + there);
    /// assert_eq!(stock.sample(), [("tea", 12), ("cola", 30)]);
    ///
    /// edit_shop.remove("tea");
    /// assert_eq!(stock.sample(), [("cola", 30), ("tea", 10)]);
    /// ```
    #[track_caller]
    #[doc(alias = "merge", alias = "or", alias = "chain")]
    pub fn union(&self, other: &Self, both: impl Fn(&K, &V, &V) -> V + Send + 'static) -> Self {
        let engine = self.engine();
        let rule =
            Union { left: self.stage.clone(), right: other.stage.clone(), both, placement: Placement::default() };
        Table::build(engine, (self.node.trigger(), other.node.trigger()), Stage::source(engine), rule)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Left(Slot),
    Right(Slot),
}

struct Union<K, V, F> {
    left: Arc<Stage<K, V>>,
    right: Arc<Stage<K, V>>,
    both: F,
    placement: Placement<Origin>,
}

impl<K: Key, V: Value, F: Fn(&K, &V, &V) -> V + Send + 'static> Rule for Union<K, V, F> {
    type Inputs = (Input<()>, Input<()>);
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table union";

    fn start(&mut self, core: &Core, (left, right): &Self::Inputs, out: &Stage<K, V>) -> Option<()> {
        left.value(Before).and(right.value(Before))?;
        let (left, right, store) = (self.left.view(core), self.right.view(core), out.store(core));
        for slot in left.layout.list(core, Before) {
            let (key, value) = left.row(slot, Before);
            let value = match right.find(key, Before) {
                Some(other) => (self.both)(key, value, right.values.at(other, Before)),
                None => value.clone(),
            };
            self.placement.load(&store, key.clone(), value, Origin::Left(slot));
        }
        for slot in right.layout.list(core, Before) {
            let (key, value) = right.row(slot, Before);
            if left.find(key, Before).is_none() {
                self.placement.load(&store, key.clone(), value.clone(), Origin::Right(slot));
            }
        }
        self.placement.finish_loading(&store);
        Some(())
    }

    fn run(&mut self, core: &Core, _: &Self::Inputs, out: &Stage<K, V>) {
        let (left, right, store) = (self.left.view(core), self.right.view(core), out.store(core));
        let update = |placement: &mut _, key, on_left, on_right| {
            update_row(placement, &store, key, (&left, on_left), (&right, on_right), &self.both);
        };
        for &change in left.layout.changes().iter() {
            let key = left.keys.at(change.slot);
            update(&mut self.placement, key, Some(change), change_of_key(&right, key));
        }
        for &change in right.layout.changes().iter() {
            let key = right.keys.at(change.slot);
            let on_left = change_of_key(&left, key);
            let is_done = on_left.is_some_and(|change| change.touched || change.moved);
            if !is_done {
                update(&mut self.placement, key, on_left, Some(change));
            }
        }
        let (left_order, right_order) = (left.layout.wider_order(core), right.layout.wider_order(core));
        self.placement.finish(&store, |a, b| match (a, b) {
            (Origin::Left(a), Origin::Left(b)) => left_order.compare(a, b),
            (Origin::Left(_), Origin::Right(_)) => Ordering::Less,
            (Origin::Right(_), Origin::Left(_)) => Ordering::Greater,
            (Origin::Right(a), Origin::Right(b)) => right_order.compare(a, b),
        });
    }

    fn settle(&mut self, _: &Core, keep: When) {
        self.placement.settle(keep);
    }
}

/// What the transaction does to a key's row, which may be nothing. Returns `None` if neither version has the row.
fn change_of_key<K: Key, V>(rows: &View<'_, K, V>, key: &K) -> Option<Change> {
    let slot = rows.keys.find(key)?;
    rows.layout.change_of(slot).or_else(|| rows.layout.contains(rows.core, slot, After).then(|| Change::none(slot)))
}

/// Brings one key's row up to date, given what the transaction does to that key in each input.
fn update_row<K: Key, V: Value>(
    placement: &mut Placement<Origin>,
    store: &Store<'_, K, V>,
    key: &K,
    (left, on_left): (&View<'_, K, V>, Option<Change>),
    (right, on_right): (&View<'_, K, V>, Option<Change>),
    both: &impl Fn(&K, &V, &V) -> V,
) {
    let is_touched = [on_left, on_right].iter().flatten().any(|change| change.touched);
    let (on_left, on_right) = (on_left.filter(|change| change.is), on_right.filter(|change| change.is));
    let shown = || store.find(key).expect("a row of an input is not shown");
    let (origin, has_moved) = match (on_left, on_right) {
        (Some(change), _) => (Origin::Left(change.slot), change.moved),
        (None, Some(change)) => (Origin::Right(change.slot), change.moved),
        (None, None) => return placement.remove(store, shown()),
    };
    if is_touched {
        let value = match (origin, on_right) {
            (Origin::Left(slot), Some(other)) => {
                both(key, left.values.at(slot, After), right.values.at(other.slot, After))
            }
            (Origin::Left(slot), None) => left.values.at(slot, After).clone(),
            (Origin::Right(slot), _) => right.values.at(slot, After).clone(),
        };
        placement.write(store, Cow::Borrowed(key), value, origin, has_moved);
    } else if has_moved {
        placement.place_again(store, shown());
    }
}
