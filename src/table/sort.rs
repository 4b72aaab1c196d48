//! Stable sorts.

use std::{any::Any, cell::RefCell, cmp::Ordering, hint::black_box, marker::PhantomData, mem, sync::Arc};

use super::{
    Key, Table,
    layout::{Change, PASS, Shape},
    node::{Rule, Setting},
    stage::{Stage, View},
    storage::{Column, Sequence, Slot, recycle},
};
use crate::{
    Cell, Value,
    engine::{
        Core, Input, Sources,
        When::{self, After, Before},
    },
};

impl<K: Key, V: Value> Table<K, V> {
    /// Sorts the rows in ascending order of the sort key that `order` returns. The key is stored, so `order` is called
    /// only once for each value of a row. Rows with equal sort keys are always in the order that this table currently
    /// has them in.
    #[track_caller]
    #[doc(alias = "order_by")]
    pub fn sort_by_key<O: Value + Ord>(&self, order: impl Fn(&K, &V) -> O + Send + 'static) -> Self {
        self.sorted((), ByKey { order, keys: RefCell::default() })
    }

    /// Sorts the rows with a comparison function. Rows that compare equal are always in the order that this table
    /// currently has them in.
    ///
    /// If the order is not total, as with `partial_cmp` and NaN, the rows may be in any order or the transaction may
    /// panic, but no row is ever lost. [`f64::total_cmp`] is a total order.
    #[track_caller]
    pub fn sort_by(&self, compare: impl Fn((&K, &V), (&K, &V)) -> Ordering + Send + 'static) -> Self {
        self.sorted((), ByComparing(move |(): &(), a: (&K, &V), b: (&K, &V)| compare(a, b)))
    }

    /// A [`sort_by`](Self::sort_by) that also depends on a cell, such as the column that the user has clicked. When the
    /// cell changes, all rows are sorted again.
    #[track_caller]
    pub fn sort_with<C: Value>(
        &self,
        by: &Cell<C>,
        compare: impl Fn(&C, (&K, &V), (&K, &V)) -> Ordering + Send + 'static,
    ) -> Self {
        self.sorted(by.0.trigger(), ByComparing(compare))
    }

    #[track_caller]
    fn sorted<S: Setting>(&self, setting: impl Sources<Inputs = S>, ranking: impl Ranking<S::Value, K, V>) -> Self {
        let stage = self.stage.with_same_values(self.engine(), Shape::Ordered);
        let rule = Sort { input: self.stage.clone(), ranking, placed: Vec::new(), types: PhantomData };
        Table::build(self.engine(), (self.node.trigger(), setting), stage, rule)
    }
}

/// How a sort compares rows, given its setting `C`.
trait Ranking<C, K, V>: Send + 'static {
    /// Is called with the first rows, before they are sorted.
    fn load(&mut self, _rows: &View<'_, K, V>) {}

    /// Reserves memory before [`touch`](Self::touch) is called for many changes.
    fn expect(&mut self, _changes: &[Change]) {}

    /// Is called for each touched row. Returns whether the row's position may have to change.
    fn touch(&mut self, _rows: &View<'_, K, V>, _change: Change) -> bool {
        true
    }

    fn compare(&self, setting: &C, rows: &View<'_, K, V>, when: When, a: Slot, b: Slot) -> Ordering;

    /// Loads the memory that comparing a row will need into the cache. The slot may be vacant, and the result means
    /// nothing.
    fn prefetch(&self, rows: &View<'_, K, V>, slot: Slot) -> bool;

    /// Sorts `slots`, and keeps equal rows in their order.
    fn sort(&self, setting: &C, rows: &View<'_, K, V>, when: When, slots: &mut [Slot]) {
        slots.sort_by(|a, b| self.compare(setting, rows, when, *a, *b));
    }

    fn settle(&mut self, _keep: When) {}
    fn empty_trash(&mut self) {}
}

struct ByComparing<F>(F);

impl<C, K, V, F: Fn(&C, (&K, &V), (&K, &V)) -> Ordering + Send + 'static> Ranking<C, K, V> for ByComparing<F> {
    #[inline]
    fn compare(&self, setting: &C, rows: &View<'_, K, V>, when: When, a: Slot, b: Slot) -> Ordering {
        self.0(setting, rows.row(a, when), rows.row(b, when))
    }

    #[inline]
    fn prefetch(&self, rows: &View<'_, K, V>, slot: Slot) -> bool {
        rows.values.get(slot, After).is_some()
    }
}

struct ByKey<O, F> {
    order: F,
    keys: RefCell<Column<O>>,
}

impl<K: Key, V: Value, O: Value + Ord, F: Fn(&K, &V) -> O + Send + 'static> Ranking<(), K, V> for ByKey<O, F> {
    fn load(&mut self, rows: &View<'_, K, V>) {
        for slot in rows.layout.members(rows.core, Before) {
            let (key, value) = rows.row(slot, Before);
            self.keys.get_mut().load(slot, (self.order)(key, value));
        }
    }

    fn expect(&mut self, changes: &[Change]) {
        let span = changes.iter().map(|change| change.slot as usize + 1).max().unwrap_or(0);
        self.keys.get_mut().expect_writes(changes.len(), span);
    }

    #[inline]
    fn touch(&mut self, rows: &View<'_, K, V>, Change { slot, is, .. }: Change) -> bool {
        let new = is.then(|| (self.order)(rows.keys.at(slot), rows.values.at(slot, After)));
        let keys = self.keys.get_mut();
        let differs = keys.get(slot, After).cmp(&new.as_ref()).is_ne();
        if differs {
            keys.set(slot, new);
        }
        differs
    }

    #[inline]
    fn compare(&self, (): &(), _: &View<'_, K, V>, when: When, a: Slot, b: Slot) -> Ordering {
        let keys = self.keys.borrow();
        keys.at(a, when).cmp(keys.at(b, when))
    }

    #[inline]
    fn prefetch(&self, _: &View<'_, K, V>, slot: Slot) -> bool {
        // Strings are the most common sort keys with data on the heap. The data of other types cannot be reached
        // without running user code.
        let read_text = |text: &String| text.as_bytes().first() == Some(&0);
        let keys = self.keys.borrow();
        keys.get(slot, After).is_some_and(|key| (key as &dyn Any).downcast_ref().is_none_or(read_text))
    }

    fn sort(&self, (): &(), _: &View<'_, K, V>, when: When, slots: &mut [Slot]) {
        let keys = self.keys.borrow();
        if mem::needs_drop::<O>() || size_of::<O>() > 24 {
            return slots.sort_by_key(|slot| keys.at(*slot, when));
        }
        // Small keys are sorted beside their slots, which spares a cache miss in each comparison.
        let mut pairs: Vec<_> = slots.iter().map(|slot| (keys.at(*slot, when).clone(), *slot)).collect();
        pairs.sort_by(|a, b| a.0.cmp(&b.0));
        slots.iter_mut().zip(pairs).for_each(|(slot, pair)| *slot = pair.1);
    }

    fn settle(&mut self, keep: When) {
        self.keys.get_mut().settle(keep);
    }

    fn empty_trash(&mut self) {
        Column::empty_trash(&self.keys);
    }
}

struct Sort<K, V, S, R> {
    input: Arc<Stage<K, V>>,
    ranking: R,
    /// The rows that need a new position in this transaction.
    placed: Vec<Slot>,
    types: PhantomData<fn(S)>,
}

impl<K: Key, V: Value, S: Setting, R: Ranking<S::Value, K, V>> Sort<K, V, S, R> {
    fn sort_all(&self, setting: &S::Value, rows: &View<'_, K, V>, when: When) -> Vec<Slot> {
        let mut slots = rows.layout.list(rows.core, when);
        self.ranking.sort(setting, rows, when, &mut slots);
        slots
    }
}

impl<K: Key, V: Value, S: Setting, R: Ranking<S::Value, K, V>> Rule for Sort<K, V, S, R> {
    type Inputs = (Input<()>, S);
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table sort";

    fn start(&mut self, core: &Core, (table, setting): &Self::Inputs, out: &Stage<K, V>) -> Option<()> {
        let (setting, rows) = (table.value(Before).and(setting.value(Before))?, self.input.view(core));
        self.ranking.load(&rows);
        let slots = self.sort_all(setting, &rows, Before);
        *out.layout(core).own_order().borrow_mut() = Sequence::of(&slots);
        Some(())
    }

    fn run(&mut self, core: &Core, (_, setting): &Self::Inputs, out: &Stage<K, V>) {
        let (rows, out, all, setting) =
            (self.input.view(core), out.layout(core), setting.has_changed(), setting.newest());
        let order = out.own_order();
        if all {
            let slots = self.sort_all(setting, &rows, After);
            order.borrow_mut().replace(&slots);
            rows.layout.changes().iter().filter(|change| !change.is).for_each(|change| out.record(*change));
            for change in slots.into_iter().map(|slot| rows.layout.change_of(slot).unwrap_or(Change::none(slot))) {
                out.record(Change { moved: change.was, ..change });
            }
            return;
        }

        let is_few = rows.layout.changes().len() <= PASS;
        if !is_few {
            let changes = rows.layout.changes();
            out.expect_changes(changes.len());
            self.placed.reserve(changes.len());
            self.ranking.expect(&changes);
        }
        for &change in rows.layout.changes().iter() {
            if is_few {
                // Load the row's leaf and its sort key together, so that the two cache misses overlap.
                black_box((order.borrow().contains(change.slot, After), self.ranking.prefetch(&rows, change.slot)));
            }
            let has_new_rank = change.touched && self.ranking.touch(&rows, change);
            let change = Change { moved: change.moved || has_new_rank && change.was && change.is, ..change };
            out.record(change);
            self.placed.extend(change.takes_a_place().then_some(change.slot));
        }
        let (changes, input_order) = (out.changes(), rows.layout.wider_order(core));
        let goes_first =
            |a, b| self.ranking.compare(setting, &rows, After, a, b).then_with(|| input_order.compare(a, b)).is_lt();
        if changes.len() <= PASS || changes.len() * PASS <= order.borrow().len(After) {
            changes
                .iter()
                .filter(|change| change.leaves_its_place())
                .for_each(|change| _ = order.borrow_mut().remove(change.slot));
            insert_each(order, &self.placed, |slot| self.ranking.prefetch(&rows, slot), goes_first);
        } else if self.placed.len() * 4 > rows.layout.len(core, After) {
            let sorted = self.sort_all(setting, &rows, After);
            order.borrow_mut().replace(&sorted);
        } else {
            let mut kept = order.borrow().tree(After).to_vec(After);
            kept.retain(|slot| !out.change_of(*slot).is_some_and(Change::leaves_its_place));
            input_order.sort(&mut self.placed, After);
            self.ranking.sort(setting, &rows, After, &mut self.placed);
            let merged = merge(&kept, &self.placed, goes_first);
            order.borrow_mut().replace(&merged);
        }
    }

    fn settle(&mut self, _: &Core, keep: When) {
        recycle(&mut self.placed);
        self.ranking.settle(keep);
    }

    fn empty_trash(&mut self, _: &Core) {
        self.ranking.empty_trash();
    }
}

/// Inserts rows into the order. They often come sorted, so each is first tried just after the previous one.
#[inline]
fn insert_each(
    order: &RefCell<Sequence>,
    placed: &[Slot],
    prefetch: impl Fn(Slot) -> bool,
    goes_first: impl Fn(Slot, Slot) -> bool,
) {
    let mut previous = None;
    for &slot in placed {
        let after_previous =
            previous.replace(slot).filter(|previous| goes_first(*previous, slot)).and_then(|previous| {
                let (spot, next) = order.borrow().spot_after(previous);
                next.is_none_or(|next| goes_first(slot, next)).then_some(spot)
            });
        let spot = after_previous.unwrap_or_else(|| order.borrow().search(&prefetch, |other| goes_first(other, slot)));
        order.borrow_mut().insert(spot, slot);
    }
}

/// Merges two sorted lists. It finds each of `placed` by exponential search, so a few rows among many take few
/// comparisons.
fn merge(mut kept: &[Slot], placed: &[Slot], goes_first: impl Fn(Slot, Slot) -> bool) -> Vec<Slot> {
    let mut merged = Vec::with_capacity(kept.len() + placed.len());
    for &slot in placed {
        let (mut passed, mut stride) = (0, 1);
        while kept.get(passed + stride - 1).is_some_and(|other| goes_first(*other, slot)) {
            (passed, stride) = (passed + stride, passed + stride);
        }
        passed += kept[passed..kept.len().min(passed + stride - 1)].partition_point(|other| goes_first(*other, slot));
        merged.extend_from_slice(&kept[..passed]);
        merged.push(slot);
        kept = &kept[passed..];
    }
    merged.extend_from_slice(kept);
    merged
}
