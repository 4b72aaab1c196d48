//! Stable sorts.

use std::{any::Any, cell::RefCell, cmp::Ordering, hint::black_box, marker::PhantomData, mem, sync::Arc};

use super::{
    Key, Table,
    layout::{Change, PASS, Shape},
    node::{Rule, Setting},
    stage::{Stage, View},
    storage::{CACHED, Sequence, Slot, SlotMap, SlotSet, recycle},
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
        self.sorted((), ByKey { order, keys: SlotMap::default(), replaced: Vec::new(), trash: Vec::new() })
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
        let rule = Sort { input: self.stage.clone(), ranking, types: PhantomData };
        Table::build(self.engine(), (self.node.trigger(), setting), stage, rule)
    }
}

/// How a sort compares rows, given its setting `C`.
trait Ranking<C, K, V>: Send + 'static {
    /// Is called with the first rows, before they are sorted.
    fn load(&mut self, _rows: &View<'_, K, V>) {}

    /// Is called for each touched row. Returns whether the row's position may have to change.
    fn touch(&mut self, _rows: &View<'_, K, V>, _change: Change) -> bool {
        true
    }

    /// A function that compares any row with the row at `slot`, after the transaction.
    fn compare_with(&self, setting: &C, rows: &View<'_, K, V>, slot: Slot) -> impl Fn(Slot) -> Ordering;

    /// Loads the memory that comparing a row will need into the cache. The slot may be vacant, and the result means
    /// nothing.
    fn prefetch(&self, rows: &View<'_, K, V>, slot: Slot) -> bool;

    /// Sorts `slots`, and keeps equal rows in their order.
    fn sort(&self, setting: &C, rows: &View<'_, K, V>, when: When, slots: &mut [Slot]);

    fn settle(&mut self, _keep: When) {}
    fn empty_trash(&mut self) {}
}

struct ByComparing<F>(F);

impl<C, K, V, F: Fn(&C, (&K, &V), (&K, &V)) -> Ordering + Send + 'static> Ranking<C, K, V> for ByComparing<F> {
    #[inline]
    fn compare_with(&self, setting: &C, rows: &View<'_, K, V>, slot: Slot) -> impl Fn(Slot) -> Ordering {
        let row = rows.row(slot, After);
        move |other| self.0(setting, rows.row(other, After), row)
    }

    fn sort(&self, setting: &C, rows: &View<'_, K, V>, when: When, slots: &mut [Slot]) {
        sort_by_cached(slots, |slot| rows.row(slot, when), |a, b| self.0(setting, *a, *b));
    }

    #[inline]
    fn prefetch(&self, rows: &View<'_, K, V>, slot: Slot) -> bool {
        rows.values.get(slot, After).is_some()
    }
}

/// Sorts slots stably by what `item` returns for them. It is called once for each slot, and not in each comparison.
#[inline]
fn sort_by_cached<T>(slots: &mut [Slot], item: impl Fn(Slot) -> T, compare: impl Fn(&T, &T) -> Ordering) {
    let mut pairs: Vec<_> = slots.iter().map(|slot| (item(*slot), *slot)).collect();
    pairs.sort_by(|a, b| compare(&a.0, &b.0));
    slots.iter_mut().zip(pairs).for_each(|(slot, pair)| *slot = pair.1);
}

struct ByKey<O, F> {
    order: F,
    /// The sort key of each row. Nothing reads the old ones during a transaction, so there is only one version.
    keys: SlotMap<O>,
    /// The sort keys that the open transaction has replaced, for a rollback.
    replaced: Vec<(Slot, Option<O>)>,
    trash: Vec<(Slot, Option<O>)>,
}

impl<O, F> ByKey<O, F> {
    #[inline]
    fn key(&self, slot: Slot) -> &O {
        self.keys.get(slot).expect("a row has no sort key")
    }
}

impl<K: Key, V: Value, O: Value + Ord, F: Fn(&K, &V) -> O + Send + 'static> Ranking<(), K, V> for ByKey<O, F> {
    fn load(&mut self, rows: &View<'_, K, V>) {
        let slots = rows.layout.members(rows.core, Before);
        self.keys.reserve(slots.len(), slots.iter().max().map_or(0, |slot| *slot as usize + 1));
        for slot in slots {
            let (key, value) = rows.row(slot, Before);
            self.keys.insert(slot, (self.order)(key, value));
        }
    }

    #[inline]
    fn touch(&mut self, rows: &View<'_, K, V>, Change { slot, was, is, .. }: Change) -> bool {
        let new = is.then(|| (self.order)(rows.keys.at(slot), rows.values.at(slot, After)));
        let differs = was != is || self.keys.get(slot).cmp(&new.as_ref()).is_ne();
        if differs {
            self.replaced.push((slot, self.keys.set(slot, new)));
        }
        differs
    }

    #[inline]
    fn compare_with(&self, (): &(), _: &View<'_, K, V>, slot: Slot) -> impl Fn(Slot) -> Ordering {
        let key = self.key(slot);
        move |other| self.key(other).cmp(key)
    }

    #[inline]
    fn prefetch(&self, _: &View<'_, K, V>, slot: Slot) -> bool {
        // Strings are the most common sort keys with data on the heap. The data of other types cannot be reached
        // without running user code.
        let read_text = |text: &String| text.as_bytes().first() == Some(&0);
        self.keys.get(slot).is_some_and(|key| (key as &dyn Any).downcast_ref().is_none_or(read_text))
    }

    fn sort(&self, (): &(), _: &View<'_, K, V>, _: When, slots: &mut [Slot]) {
        if mem::needs_drop::<O>() || size_of::<O>() > 24 {
            return sort_by_cached(slots, |slot| self.key(slot), Ord::cmp);
        }
        // Small keys are copied next to their slots, which saves a cache miss in each comparison.
        sort_by_cached(slots, |slot| self.key(slot).clone(), Ord::cmp);
    }

    #[inline]
    fn settle(&mut self, keep: When) {
        if keep == Before {
            for (slot, key) in &mut self.replaced {
                *key = self.keys.set(*slot, key.take());
            }
        }
        if mem::needs_drop::<O>() {
            self.trash.append(&mut self.replaced);
        }
        recycle(&mut self.replaced);
    }

    #[inline]
    fn empty_trash(&mut self) {
        recycle(&mut self.trash);
    }
}

struct Sort<K, V, S, R> {
    input: Arc<Stage<K, V>>,
    ranking: R,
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

        let input_changes = rows.layout.changes();
        if input_changes.len() <= PASS && order.borrow().len(After) > CACHED {
            for change in input_changes.iter() {
                // Load the row's leaf and its sort key together, so that the two cache misses overlap.
                black_box((order.borrow().contains(change.slot, After), self.ranking.prefetch(&rows, change.slot)));
            }
        }
        out.record_all(&input_changes, |change| self.ranking.touch(&rows, *change));

        let (changes, input_order) = (out.changes(), rows.layout.wider_order(core));
        let placed = changes.iter().filter(|change| change.takes_a_place()).map(|change| change.slot);
        let goes_before = |slot| {
            let (compare, input_order) = (self.ranking.compare_with(setting, &rows, slot), &input_order);
            move |other| match compare(other) {
                Ordering::Equal => input_order.compare(other, slot).is_lt(),
                unequal => unequal.is_lt(),
            }
        };
        if changes.len() <= PASS || changes.len() * PASS <= order.borrow().len(After) {
            for change in changes.iter().filter(|change| change.leaves_its_place()) {
                order.borrow_mut().remove(change.slot);
            }
            insert_each(order, placed, |slot| self.ranking.prefetch(&rows, slot), goes_before);
        } else if placed.clone().count() * 4 > rows.layout.len(core, After) {
            let sorted = self.sort_all(setting, &rows, After);
            order.borrow_mut().replace(&sorted);
        } else {
            let (mut kept, mut placed) = (order.borrow().tree(After).to_vec(After), Vec::from_iter(placed));
            let leaving =
                SlotSet::from_iter(changes.iter().filter(|change| change.leaves_its_place()).map(|change| change.slot));
            kept.retain(|slot| !leaving.contains(*slot));
            input_order.sort(&mut placed, After);
            self.ranking.sort(setting, &rows, After, &mut placed);
            let merged = merge(&kept, &placed, goes_before);
            order.borrow_mut().replace(&merged);
        }
    }

    fn settle(&mut self, _: &Core, keep: When) {
        self.ranking.settle(keep);
    }

    fn empty_trash(&mut self, _: &Core) {
        self.ranking.empty_trash();
    }
}

/// Inserts rows into the order. They often come sorted, so each is first tried just after the previous one.
///
/// `goes_before(slot)` returns a function that says whether another row goes before that one.
#[inline]
fn insert_each<F: Fn(Slot) -> bool>(
    order: &RefCell<Sequence>,
    placed: impl Iterator<Item = Slot>,
    prefetch: impl Fn(Slot) -> bool,
    goes_before: impl Fn(Slot) -> F,
) {
    let mut previous = None;
    for slot in placed {
        let goes_first = goes_before(slot);
        let after_previous = previous.replace(slot).filter(|previous| goes_first(*previous)).and_then(|previous| {
            let (spot, next) = order.borrow().spot_after(previous);
            next.is_none_or(|next| !goes_first(next)).then_some(spot)
        });
        let spot = after_previous.unwrap_or_else(|| order.borrow().search(&prefetch, &goes_first));
        order.borrow_mut().insert(spot, slot);
    }
}

/// Merges two sorted lists. It finds each of `placed` by exponential search, so a few rows among many take few
/// comparisons.
fn merge<F: Fn(Slot) -> bool>(mut kept: &[Slot], placed: &[Slot], goes_before: impl Fn(Slot) -> F) -> Vec<Slot> {
    let mut merged = Vec::with_capacity(kept.len() + placed.len());
    for &slot in placed {
        let goes_first = goes_before(slot);
        let mut passed = 0;
        let mut stride = 1;
        while kept.get(passed + stride - 1).is_some_and(|other| goes_first(*other)) {
            (passed, stride) = (passed + stride, passed + stride);
        }
        passed += kept[passed..kept.len().min(passed + stride - 1)].partition_point(|other| goes_first(*other));
        merged.extend_from_slice(&kept[..passed]);
        merged.push(slot);
        kept = &kept[passed..];
    }
    merged.extend_from_slice(kept);
    merged
}
