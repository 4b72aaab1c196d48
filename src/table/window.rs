//! The rows at a range of positions.

use std::{ops::Range, sync::Arc};

use hashbrown::HashTable;

use super::{
    Key, Table,
    layout::{Change, Layout, Shape},
    node::{Rule, Setting},
    order::{Margins, Order},
    stage::Stage,
    storage::{Slot, recycle, side, spread},
};
use crate::{
    Cell, Value,
    capacity::RECYCLED_ENTRIES,
    engine::{
        Core, Input,
        When::{self, After, Before},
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
        let stage = self.stage.with_same_values(self.engine(), Shape::Window);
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
        let positions = table.value(Before).and(positions.value(Before))?;
        let all = self.input.layout(core).order(core, Before);
        out.layout(core).set_margins(Before, margins(&all.clip(positions, Before), all.len(Before)));
        Some(())
    }

    fn run(&mut self, core: &Core, (_, positions): &Self::Inputs, out: &Stage<K, V>) {
        let old = positions.value(Before).expect("an input of a running node has no value");
        self.updater.run(core, self.input.layout(core), out.layout(core), old, positions.newest());
    }
}

#[inline]
fn margins(positions: &Range<usize>, len: usize) -> Margins {
    Margins { front: positions.start as u32, back: (len - positions.end) as u32 }
}

/// Stands for a missing position or slot.
const NONE: u32 = u32::MAX;

/// Works out the changes of a window. Its lists are scratch space, and are kept to reuse their memory.
#[derive(Default)]
struct Updater {
    /// For each version, the positions in the window of the rows that the input has changed.
    changed: [Vec<usize>; 2],
    slots: [Vec<Slot>; 2],
    /// The old and new positions of the rows that the window had.
    positions: HashTable<(Slot, [u32; 2])>,
}

impl Updater {
    fn run(&mut self, core: &Core, input: &Layout, out: &Layout, old: &Range<usize>, new: &Range<usize>) {
        let (all, changes) = (input.order(core, After), input.changes());
        let ranges = [all.clip(old, Before), all.clip(new, After)];
        out.set_margins(After, margins(&ranges[1], all.len(After)));
        if changes.len() > 8 + ranges[1].len() / 2 {
            return self.compare_contents(&all, &changes, ranges, out);
        }

        // The rows with no change keep their order. So if they are numbered, leaving out the changed rows, then the
        // window has one range of those numbers in each version. It gains and loses the differences of the two ranges.
        let mut unchanged = ranges.clone();
        let shifts = changes.iter().any(|change| change.leaves_its_place() || change.takes_a_place());
        for &change in changes.iter() {
            let from = change.was.then(|| all.position(change.slot, Before));
            let to = if shifts { change.is.then(|| all.position(change.slot, After)) } else { from };
            let mut positions = [NONE; 2];
            for (side, position) in [from, to].into_iter().enumerate() {
                let (position, range) = (position.unwrap_or(usize::MAX), &ranges[side]);
                unchanged[side].start -= usize::from(position < range.start);
                unchanged[side].end -= usize::from(position < range.end);
                if range.contains(&position) {
                    self.changed[side].push(position - range.start);
                    positions[side] = (position - range.start) as u32;
                }
            }
            if positions != [NONE; 2] {
                out.record_in_window(change.in_subset(positions[0] != NONE, positions[1] != NONE), positions);
            }
        }
        if unchanged[0] != unchanged[1] {
            for when in [Before, After] {
                let (own, other) = (&unchanged[side(when)], &unchanged[1 - side(when)]);
                let front = other.start.clamp(own.start, own.end) - own.start;
                let back = other.end.clamp(own.start, own.end) - own.start;
                for rows in [0..front, back..own.len()] {
                    if !rows.is_empty() {
                        self.record_unchanged_rows(&all, ranges[side(when)].start, rows, when, out);
                    }
                }
            }
        }
        self.changed.iter_mut().for_each(recycle);
    }

    /// Records that some rows with no change are in the window only in the version `when`. `rows` numbers them from the
    /// window's `start`, leaving out the changed rows.
    #[inline(never)]
    fn record_unchanged_rows(&mut self, all: &Order<'_>, start: usize, rows: Range<usize>, when: When, out: &Layout) {
        let (changed, slots) = (&mut self.changed[side(when)], &mut self.slots[0]);
        changed.sort_unstable();
        let (mut position, mut left) = (rows.start, rows.len());
        for &next_changed in changed.iter().chain(&[usize::MAX]) {
            let count = next_changed.saturating_sub(position).min(left);
            if count == 1 {
                let slot = all.slot_at(start + position, when).expect("the window extends beyond its input");
                out.record_in_window(Change::only(slot, when), [position as u32; 2]);
            } else if count > 1 {
                all.read(start + position..start + position + count, when, slots);
                out.record_run_in_window(slots, position as u32, when);
                recycle(slots);
            }
            (position, left) = (position + count + 1, left - count);
        }
    }

    /// Compares the window's old rows with its new ones. That is quicker than finding the positions of many changes.
    #[inline(never)]
    fn compare_contents(&mut self, all: &Order<'_>, changes: &[Change], [from, to]: [Range<usize>; 2], out: &Layout) {
        let [old, new] = &mut self.slots;
        all.read(from, Before, old);
        all.read(to, After, new);
        let hash = |entry: &(Slot, _)| spread(entry.0);
        self.positions.reserve(old.len(), hash);
        for (position, &slot) in (0..).zip(&*old) {
            self.positions.insert_unique(spread(slot), (slot, [position, NONE]), hash);
        }
        for (position, slot) in (0..).zip(&mut *new) {
            if let Some((_, positions)) = self.positions.find_mut(spread(*slot), |entry| entry.0 == *slot) {
                positions[1] = position;
                (old[positions[0] as usize], *slot) = (NONE, NONE);
            }
        }
        for (slots, when) in [(old, Before), (new, After)] {
            for (position, &slot) in (0..).zip(&*slots).filter(|(_, slot)| **slot != NONE) {
                out.record_in_window(Change::only(slot, when), [position; 2]);
            }
            recycle(slots);
        }
        // `&` avoids a branch on `was`, which is unpredictable after a filter has changed.
        for &change in changes.iter().filter(|change| change.was & change.is) {
            if let Some(&(_, positions)) = self.positions.find(spread(change.slot), |entry| entry.0 == change.slot)
                && positions[1] != NONE
            {
                out.record_in_window(change, positions);
            }
        }
        if self.positions.capacity() > RECYCLED_ENTRIES {
            self.positions = HashTable::new()
        } else {
            self.positions.clear()
        }
    }
}
