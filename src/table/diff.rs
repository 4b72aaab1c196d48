//! Turns the changes of a table into instructions for a list.

use std::ops::Range;

use super::{
    layout::Change,
    moves::{Places, each_move},
    order::Order,
    storage::{Column, Keys, Slot, recycle, side},
};
use crate::engine::When::{self, After, Before};

/// One instruction for bringing a list up to date. Its positions refer to the list after all earlier diffs have been
/// applied.
///
/// A row that stays is never removed and inserted again, so you can keep its widget. It gets one `Update` if it was
/// touched, and as few rows as possible are moved. Some toolkits take the focus from a widget that is moved, and you
/// must then restore it yourself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Diff<K, V> {
    /// Replace the whole list with these rows. This is always a listener's first diff. Later, it is sent only after the
    /// listener has panicked, or in place of diffs that would outnumber both 1,000 and half the rows.
    Reset(Vec<(K, V)>),
    /// Insert a row.
    Insert {
        /// Its position.
        at: usize,
        /// Its key.
        key: K,
        /// Its value.
        value: V,
    },
    /// Give a row a new value.
    Update {
        /// Its position.
        at: usize,
        /// Its key.
        key: K,
        /// Its new value.
        value: V,
    },
    /// Remove a row.
    Remove {
        /// Its position.
        at: usize,
        /// Its key.
        key: K,
    },
    /// Take the row out at `from`, then put it in at `to`.
    Move {
        /// Its position before the move.
        from: usize,
        /// Its position after the move.
        to: usize,
        /// Its key.
        key: K,
    },
}

impl<K: Clone, V: Clone> Diff<K, V> {
    /// Applies this diff to `list`.
    ///
    /// # Panics
    ///
    /// Panics if a position is out of bounds, which means that `list` has missed a diff.
    #[inline]
    pub fn apply(&self, list: &mut Vec<(K, V)>) {
        match *self {
            Diff::Reset(ref rows) => list.clone_from(rows),
            // Scrolling by a page only pushes and pops, which is quicker than shifting no rows.
            Diff::Insert { at, ref key, ref value } if at == list.len() => list.push((key.clone(), value.clone())),
            Diff::Remove { at, .. } if list.len().checked_sub(1) == Some(at) => _ = list.pop(),
            Diff::Insert { at, ref key, ref value } => list.insert(at, (key.clone(), value.clone())),
            Diff::Update { at, ref value, .. } => list[at].1.clone_from(value),
            Diff::Remove { at, .. } => _ = list.remove(at),
            Diff::Move { from, to, .. } if from <= to => list[from..=to].rotate_left(1),
            Diff::Move { from, to, .. } => list[to..=from].rotate_right(1),
        }
    }
}

/// The changes of a table in the open transaction, with the data that is needed to describe them.
pub(super) struct TableChange<'a, K, V> {
    pub(super) changes: &'a [Change],
    /// The old and new position of each changed row, if those are known already. Otherwise it is empty.
    pub(super) positions: &'a [[u32; 2]],
    pub(super) order: Order<'a>,
    pub(super) keys: &'a Keys<K>,
    pub(super) values: &'a Column<V>,
}

impl<K: Clone, V: Clone> TableChange<'_, K, V> {
    pub(super) fn reset(&self) -> Diff<K, V> {
        let row = |slot| (self.keys.at(slot).clone(), self.values.at(slot, After).clone());
        Diff::Reset(self.order.range(0..usize::MAX, After).map(row).collect())
    }
}

/// If the changes are one run of removals and one run of insertions, each with known and ascending positions, this returns
/// the indexes of the two runs. That is the usual case for a window, and it needs no sorting.
#[inline]
fn split_into_runs(changes: &[Change], positions: &[[u32; 2]]) -> Option<[Range<usize>; 2]> {
    let first = changes.first().filter(|_| !positions.is_empty())?;
    let split = changes.iter().position(|change| change.is != first.is).unwrap_or(changes.len());
    let [gone, come] = if first.is { [split..changes.len(), 0..split] } else { [0..split, split..changes.len()] };
    let is_simple = changes[gone.clone()].iter().all(|change| !change.is)
        && changes[come.clone()].iter().all(|change| !change.was)
        && positions[gone.clone()].is_sorted_by_key(|[old, _]| *old)
        && positions[come.clone()].is_sorted_by_key(|[_, new]| *new);
    is_simple.then_some([gone, come])
}

/// Computes diffs. It keeps its lists between calls, to reuse their memory.
#[derive(Default)]
pub(super) struct Differ {
    /// The rows that are removed, with their old positions. The next two lists have new positions.
    gone: Vec<(usize, Slot)>,
    come: Vec<(usize, Slot)>,
    updated: Vec<(usize, Slot)>,
    moved: Vec<Places>,
}

impl Differ {
    /// Fills `diffs`, which must be empty. First come the removals from last to first, then the moves, then the
    /// insertions from first to last, and then the updates.
    pub(super) fn diff<K: Clone, V: Clone>(
        &mut self,
        table: &TableChange<'_, K, V>,
        may_reset: bool,
        diffs: &mut Vec<Diff<K, V>>,
    ) {
        let TableChange { changes, positions, ref order, keys, values } = *table;
        let key = |slot| keys.at(slot).clone();
        let value = |slot| values.at(slot, After).clone();
        let most = || if may_reset { order.len(Before).max(order.len(After)) / 2 } else { usize::MAX };
        let is_too_many = |count: usize| count > 1000 && count > most();
        if is_too_many(changes.len()) && is_too_many(changes.iter().filter(|change| change.touched).count()) {
            return diffs.push(table.reset());
        }

        if let Some([gone, come]) = split_into_runs(changes, positions) {
            let rows = |run: Range<usize>| changes[run.clone()].iter().zip(&positions[run]);
            diffs.extend(
                rows(gone).rev().map(|(change, &[at, _])| Diff::Remove { at: at as usize, key: key(change.slot) }),
            );
            return diffs.extend(rows(come).map(|(&Change { slot, .. }, &[_, at])| Diff::Insert {
                at: at as usize,
                key: key(slot),
                value: value(slot),
            }));
        }

        if positions.is_empty() {
            self.classify(changes, |index, when| order.position(changes[index].slot, when));
        } else {
            let positions = &positions[..changes.len()];
            self.classify(changes, |index, when| positions[index][side(when)] as usize);
        }
        let Self { gone, come, updated, moved } = self;
        diffs.extend(gone.iter().rev().map(|&(at, slot)| Diff::Remove { at, key: key(slot) }));
        if !moved.is_empty() {
            // Moves happen after the removals and before the insertions, so their positions count only the rows that
            // stay.
            let without = |rows: &[(usize, Slot)], position| position - rows.partition_point(|row| row.0 < position);
            moved.iter_mut().for_each(|row| *row = Places { old: without(gone, row.old), new: without(come, row.new) });
            gone.iter_mut().enumerate().for_each(|(gone_before, row)| row.0 -= gone_before);
            each_move(moved, order.len(Before) - gone.len(), |old, from, to| {
                let slot = order.slot_at(old + gone.partition_point(|row| row.0 <= old), Before);
                diffs.push(Diff::Move { from, to, key: key(slot.expect("a moved row has no old position")) });
            });
        }
        diffs.extend(come.iter().map(|&(at, slot)| Diff::Insert { at, key: key(slot), value: value(slot) }));
        diffs.extend(updated.iter().map(|&(at, slot)| Diff::Update { at, key: key(slot), value: value(slot) }));
        if is_too_many(diffs.len()) {
            *diffs = vec![table.reset()];
        }
        self.recycle();
    }

    /// Fills the lists. `position` gives the position of the row of the change at an index.
    #[inline]
    fn classify(&mut self, changes: &[Change], position: impl Fn(usize, When) -> usize) {
        // The lists are not empty if a clone panicked in the last call.
        self.recycle();
        for (index, &Change { slot, was, is, touched, moved }) in changes.iter().enumerate() {
            if !is {
                self.gone.push((position(index, Before), slot));
                continue;
            }
            let new = position(index, After);
            if touched {
                if was { &mut self.updated } else { &mut self.come }.push((new, slot));
            }
            if moved {
                self.moved.push(Places { old: position(index, Before), new });
            }
        }
        [&mut self.gone, &mut self.come, &mut self.updated]
            .into_iter()
            .for_each(|rows| rows.sort_unstable_by_key(|row| row.0));
    }

    #[inline]
    fn recycle(&mut self) {
        [&mut self.gone, &mut self.come, &mut self.updated].into_iter().for_each(recycle);
        recycle(&mut self.moved);
    }
}
