//! The rows at a range of positions.

use std::{ops::Range, sync::Arc};

use super::{
    Key, Table,
    layout::{Change, Layout, Shape},
    node::{Rule, Setting},
    order::Order,
    stage::Stage,
    storage::{Sequence, Slot, recycle},
};
use crate::{
    Cell, Value,
    engine::{
        Core, Input,
        When::{After, Before},
    },
};

impl<K: Key, V: Value> Table<K, V> {
    /// The rows at a range of positions, such as those on screen. Positions past the end are ignored. It costs O(log n)
    /// for each row that enters or leaves the window.
    ///
    /// ```
    /// let graph = seltzer::Graph::new();
    /// let (edit, squares) = graph.table_sink((0..1000).map(|n| (n, n * n)));
    /// let (scroll, positions) = graph.cell_sink(0..2);
    /// let shown = squares.window(&positions);
    ///
    /// scroll.send(10..12);
    /// edit.remove(11);
    /// assert_eq!(shown.sample(), [(10, 100), (12, 144)]);
    /// ```
    #[track_caller]
    #[doc(alias = "skip", alias = "take", alias = "page", alias = "virtual")]
    pub fn window(&self, positions: &Cell<Range<usize>>) -> Self {
        let stage = self.stage.with_same_values(self.engine(), Shape::Ordered);
        let rule = Window { input: self.stage.clone(), updater: Updater::default() };
        Table::build(self.engine(), (self.node.trigger(), positions.0.trigger()), stage, rule)
    }
}

struct Window<K, V> {
    input: Arc<Stage<K, V>>,
    updater: Updater,
}

impl<K: Key, V: Value> Rule for Window<K, V> {
    type Inputs = (Input<()>, Input<Range<usize>>);
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table window";

    fn start(&mut self, core: &Core, (table, positions): &Self::Inputs, out: &Stage<K, V>) -> Option<()> {
        let positions = table.value(Before).and(positions.value(Before))?.clone();
        let slots: Vec<_> = self.input.layout(core).order(core, Before).range(positions, Before).collect();
        *out.layout(core).own_order().borrow_mut() = Sequence::of(&slots);
        Some(())
    }

    fn run(&mut self, core: &Core, (_, positions): &Self::Inputs, out: &Stage<K, V>) {
        let old = positions.value(Before).expect("a running node's inputs have values");
        self.updater.run(core, self.input.layout(core), out.layout(core), old, positions.newest());
    }
}

/// Updates a window. Its lists are empty between transactions, and are kept to reuse their memory.
#[derive(Default)]
struct Updater {
    /// The rows that have left their places in the window, and those that are new to it.
    affected: Vec<Slot>,
    /// The rows that have a new position in the input which lies within the window, with those positions.
    placed: Vec<(usize, Slot)>,
}

impl Updater {
    fn run(&mut self, core: &Core, input: &Layout, out: &Layout, old: &Range<usize>, new: &Range<usize>) {
        let (all, shown) = (input.order(core, After), &mut *out.own_order().borrow_mut());
        let (changes, wanted) = (input.changes(), all.clip(new, After));
        let affected_rows = changes.len() + all.clip(old, After).start.abs_diff(wanted.start);
        if affected_rows * 4 > wanted.len() {
            return self.refill(input, &all, wanted, shown, out);
        }

        let mut shifts = old != new;
        for &change in changes.iter() {
            shifts |= change.leaves_its_place() || change.takes_a_place();
            if change.leaves_its_place() && shown.remove(change.slot) {
                self.affected.push(change.slot);
            }
            if change.takes_a_place() {
                let position = all.position(change.slot, After);
                self.placed.extend(wanted.contains(&position).then_some((position, change.slot)));
            }
        }
        if shifts {
            self.slide(&all, wanted, shown);
        }

        let stays_put = |change: &&Change| change.was && change.is && !change.moved;
        for &change in changes.iter().filter(stays_put) {
            if shown.contains(change.slot, Before) && shown.contains(change.slot, After) {
                out.record(change);
            }
        }
        for &slot in &self.affected {
            let change = input.change_of(slot).unwrap_or(Change::none(slot));
            out.record(change.in_subset(shown.contains(slot, Before), shown.contains(slot, After)));
        }
        recycle(&mut self.affected);
        recycle(&mut self.placed);
    }

    /// Makes `shown` equal to the `wanted` part of `all`. The rows that are still in `shown` must be in the right
    /// order.
    fn slide(&mut self, all: &Order<'_>, wanted: Range<usize>, shown: &mut Sequence) {
        // Removes rows from one end until it finds a wanted row, and returns that row's position.
        let mut trim = |shown: &mut Sequence, end: fn(usize) -> usize| loop {
            let slot = shown.tree(After).slot_at(end(shown.len(After).checked_sub(1)?), After)?;
            let position = all.position(slot, After);
            if wanted.contains(&position) {
                return Some(position);
            }
            shown.remove(slot);
            self.affected.push(slot);
        };
        let ends = trim(shown, |_| 0).zip(trim(shown, |last| last));
        let kept = ends.map_or(wanted.start..wanted.start, |(first, last)| first..last + 1);

        self.placed.retain(|(position, _)| kept.contains(position));
        self.placed.sort_unstable();
        let outside = |positions: Range<usize>| {
            let slots = (!positions.is_empty()).then(|| all.range(positions.clone(), After));
            positions.zip(slots.into_iter().flatten())
        };
        let between = self.placed.iter().copied();
        for (position, slot) in outside(wanted.start..kept.start).chain(between).chain(outside(kept.end..wanted.end)) {
            shown.insert_at(position - wanted.start, slot);
            if !shown.contains(slot, Before) {
                self.affected.push(slot);
            }
        }
    }

    /// Reads the whole window from the input again, which is quicker when much of it may have changed.
    fn refill(&mut self, input: &Layout, all: &Order<'_>, wanted: Range<usize>, shown: &mut Sequence, out: &Layout) {
        self.affected.extend(all.range(wanted, After));
        shown.replace(&self.affected);
        let older = shown.tree(Before);
        let mut cursor = older.cursor(0..older.len(Before), Before);
        while let Some(slot) = older.next(&mut cursor) {
            if !shown.contains(slot, After) {
                out.record(Change::none(slot).in_subset(true, false));
            }
        }
        for &slot in self.affected.iter().filter(|slot| !shown.contains(**slot, Before)) {
            out.record(Change::none(slot).in_subset(false, true));
        }
        // `&` avoids a branch on `was`, which is unpredictable after a filter has changed.
        let stays = |change: &&Change| {
            change.was & change.is && [Before, After].iter().all(|when| shown.contains(change.slot, *when))
        };
        input.changes().iter().filter(stays).for_each(|change| out.record(*change));
        recycle(&mut self.affected);
    }
}
