//! Tracks which rows of a tree are shown, and in what order. This module knows only slots, and no keys or values.
//!
//! A line and the lines of its descendants are consecutive, and form its *block*. An update first takes out the blocks
//! of the rows that are removed, moved or closed. The remaining lines are then in the right order, and the update
//! inserts the blocks that are missing.

use std::{cell::RefCell, cmp::Ordering, hint::black_box};

use super::forest::Parent;
use crate::{
    engine::When::{self, After, Before},
    table::{
        layout::{Change, Layout, PASS},
        order::Order,
        placement::find_spot,
        storage::{Bags, Column, Journal, Sequence, Slot},
    },
};

/// A [`Branch`](super::Branch) without its value.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Line {
    pub(super) depth: usize,
    pub(super) has_children: bool,
    pub(super) is_expanded: bool,
}

impl Line {
    fn shows_children(self) -> bool {
        self.has_children && self.is_expanded
    }
}

/// A borrowed view of one version of a tree and of its expanded keys.
pub(super) struct Outline<'a> {
    pub(super) parents: &'a Column<Parent>,
    pub(super) children: &'a Bags,
    /// The table's order, which siblings keep.
    pub(super) order: Order<'a>,
    /// This function may hash a key, which runs user code. So nothing that a reader needs may be mutably borrowed
    /// during the call.
    pub(super) is_expanded: &'a dyn Fn(Slot) -> bool,
    pub(super) when: When,
}

impl Outline<'_> {
    fn parent(&self, slot: Slot) -> Parent {
        *self.parents.at(slot, self.when)
    }

    fn line(&self, slot: Slot, depth: usize) -> Line {
        let has_children = self.children.top(slot, self.when).is_some();
        Line { depth, has_children, is_expanded: (self.is_expanded)(slot) }
    }

    /// The order of [`LineEditor::siblings`], after the transaction.
    fn compare(&self, a: Slot, b: Slot) -> Ordering {
        self.parent(a).cmp(&self.parent(b)).then_with(|| self.order.compare(a, b))
    }

    /// Visits the lines of a block in order, each with the children that it shows.
    fn walk(&self, top: Slot, depth: usize, mut visit: impl FnMut(Slot, Line, &[Slot])) {
        let (mut pending, mut children) = (Vec::new(), Vec::new());
        let mut next = Some((top, depth));
        while let Some((slot, depth)) = next {
            let line = self.line(slot, depth);
            children.clear();
            if line.shows_children() {
                self.children.list(slot, self.when, &mut children);
                self.order.sort(&mut children, self.when);
            }
            visit(slot, line, &children);
            pending.extend(children.iter().rev().map(|child| (*child, depth + 1)));
            next = pending.pop();
        }
    }

    /// Visits the lines of a new view of these rows. Returns their order, and their order as siblings.
    pub(super) fn first_lines(&self, mut rows: Vec<Slot>, mut visit: impl FnMut(Slot, Line)) -> (Sequence, Sequence) {
        rows.retain(|slot| self.parent(*slot) == Parent::None);
        self.order.sort(&mut rows, self.when);
        let (mut lines, mut siblings) = (Vec::new(), rows.clone());
        for root in rows {
            self.walk(root, 0, |slot, line, children| {
                lines.push(slot);
                siblings.extend_from_slice(children);
                visit(slot, line);
            });
        }
        siblings.sort_by_key(|slot| self.parent(*slot));
        (Sequence::of(&lines), Sequence::of(&siblings))
    }
}

/// The new state of a row that the transaction may have changed.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    /// It is `None` if the row is not shown any more.
    pub(super) line: Option<Line>,
    /// Whether the line has been inserted, for the first time or again.
    pub(super) is_placed: bool,
}

/// How much of a block is taken out.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    Whole,
    BelowTheTop,
}

/// Updates the lines for one transaction.
pub(super) struct LineEditor<'a> {
    outline: &'a Outline<'a>,
    /// A row's line before the transaction.
    old_line: &'a dyn Fn(Slot) -> Option<Line>,
    lines: &'a RefCell<Sequence>,
    /// The shown rows, sorted by parent and then by the table's order. It is used to find the siblings between which a
    /// row belongs.
    siblings: &'a mut Sequence,
    outcomes: Journal<Outcome>,
    /// The results of [`follower`](Self::follower) for the ancestors that it has passed.
    followers: Journal<Option<Slot>>,
}

impl<'a> LineEditor<'a> {
    pub(super) fn new(
        outline: &'a Outline<'a>,
        old_line: &'a dyn Fn(Slot) -> Option<Line>,
        lines: &'a RefCell<Sequence>,
        siblings: &'a mut Sequence,
    ) -> Self {
        Self { outline, old_line, lines, siblings, outcomes: Journal::default(), followers: Journal::default() }
    }

    /// Brings both orders up to date with the changes of `table`, and with the lines that `toggled` opens and closes.
    pub(super) fn apply(mut self, table: &Layout, toggled: &[(Slot, bool)]) -> Vec<(Slot, Outcome)> {
        let mut cuts = Vec::new();
        let mut tops = Vec::new();
        let changes = table.changes();
        for &Change { slot, is, moved, .. } in changes.iter() {
            let has_new_parent = self.outline.parents.is_written(slot);
            if !has_new_parent && !moved {
                continue;
            }
            if changes.len() <= PASS {
                // In a large tree, cache misses are most of the cost. Starting these reads together makes the misses
                // overlap.
                black_box((
                    self.lines.borrow().prefetch(slot),
                    self.siblings.prefetch(slot),
                    (self.old_line)(slot).is_some(),
                ));
            }
            let is_cut = (self.old_line)(slot)
                .is_some_and(|line| has_new_parent || !line.shows_children() || !self.keeps_its_place(table, slot));
            if is_cut {
                cuts.push((slot, Cut::Whole));
            }
            if is && (is_cut || has_new_parent) {
                tops.push(slot);
            }
        }
        for &(slot, is_expanded) in toggled {
            if is_expanded {
                self.outline.children.list(slot, After, &mut tops);
            } else {
                cuts.push((slot, Cut::BelowTheTop));
            }
        }
        self.remove_blocks(cuts);
        self.insert_blocks(tops);

        // These lines may stay where they are, and still have a new value, or be opened or gain a first child.
        let touched = changes.iter().filter(|change| change.touched).map(|change| change.slot);
        for slot in touched.chain(toggled.iter().map(|(slot, _)| *slot)).chain(self.outline.children.with_new_tops()) {
            if self.outcomes.get(slot).is_none()
                && let Some(old) = (self.old_line)(slot)
            {
                self.outcomes.push(slot, Outcome { line: Some(self.outline.line(slot, old.depth)), is_placed: false });
            }
        }
        self.outcomes.into_entries()
    }

    /// Whether a row that the table has placed again still lies between the same two siblings, which have not moved.
    /// Renaming an open folder often leaves it where it was, and its block can then stay.
    fn keeps_its_place(&self, table: &Layout, slot: Slot) -> bool {
        let (siblings, parents) = (self.siblings.tree(Before), self.outline.parents);
        let position = siblings.position(slot, Before).expect("a line is missing from its list of siblings");
        let is_in_order = |position: Option<usize>, expected: Ordering| {
            let neighbor = position.and_then(|position| siblings.slot_at(position, Before));
            neighbor.filter(|other| parents.get(*other, Before) == parents.get(slot, Before)).is_none_or(|other| {
                let is_still = !parents.is_written(other) && !table.change_of(other).is_some_and(|change| change.moved);
                is_still && self.outline.order.compare(other, slot) == expected
            })
        };
        is_in_order(position.checked_sub(1), Ordering::Less) && is_in_order(Some(position + 1), Ordering::Greater)
    }

    fn remove_blocks(&mut self, mut cuts: Vec<(Slot, Cut)>) {
        let lines = &mut *self.lines.borrow_mut();
        // Go from the first line to the last, so that a block within another block is not visited twice.
        cuts.sort_by_cached_key(|(slot, _)| lines.tree(Before).rank(*slot, Before));
        let old_line = |slot| (self.old_line)(slot).expect("the row was not shown");
        let mut removed = Vec::new();
        for (top, cut) in cuts {
            if !lines.contains(top, After) {
                continue;
            }
            let line = old_line(top);
            if line.shows_children() {
                let old = lines.tree(Before);
                let first_child = old.position(top, Before).expect("the row was not shown") + 1;
                let mut cursor = old.cursor(first_child..old.len(Before), Before);
                let below = std::iter::from_fn(|| old.next(&mut cursor));
                removed.extend(below.take_while(|slot| old_line(*slot).depth > line.depth));
            }
            for slot in removed.drain(..).chain((cut == Cut::Whole).then_some(top)) {
                if lines.remove(slot) {
                    self.siblings.remove(slot);
                    self.outcomes.push(slot, Outcome { line: None, is_placed: false });
                }
            }
        }
    }

    /// Inserts the block of each of `tops` whose parent is still shown and is open. Each of the other `tops` is either
    /// hidden, or inside one of those blocks.
    fn insert_blocks(&mut self, mut tops: Vec<Slot>) {
        let (outline, lines) = (self.outline, self.lines);
        let is_shown = |slot| lines.borrow().contains(slot, After);
        tops.retain(|slot| match outline.parent(*slot) {
            Parent::None => true,
            Parent::Row(parent) => is_shown(parent) && (outline.is_expanded)(parent),
            Parent::Missing => false,
        });
        tops.sort_by_cached_key(|slot| (outline.parent(*slot), outline.order.rank(*slot, After)));
        tops.dedup();
        let mut previous = None;
        for &top in &tops {
            self.insert_sibling(top, previous.replace(top));
        }

        // A block goes just before its follower. If that is missing too, it is among `tops`, and is inserted first.
        let mut pending = tops;
        while let Some(top) = pending.pop() {
            if is_shown(top) {
                continue;
            }
            match self.follower(top) {
                Some(follower) if !is_shown(follower) => pending.extend([top, follower]),
                follower => self.insert_block(top, follower),
            }
        }
    }

    fn insert_sibling(&mut self, slot: Slot, previous: Option<Slot>) {
        let outline = self.outline;
        let prefetch = |other| outline.parents.get(other, After).is_some() & outline.order.prefetch(other);
        let spot = find_spot(self.siblings, previous, prefetch, |other| outline.compare(other, slot).is_lt());
        self.siblings.insert(spot, slot);
    }

    /// The line that comes after a row's block: its next sibling, or else that of its nearest ancestor that has one.
    fn follower(&mut self, mut slot: Slot) -> Option<Slot> {
        let mut passed = Vec::new();
        let follower = loop {
            let parent = self.outline.parent(slot);
            let (_, next) = self.siblings.spot_after(slot);
            if next.is_some_and(|next| self.outline.parent(next) == parent) {
                break next;
            }
            let Parent::Row(parent) = parent else { break None };
            if let Some(known) = self.followers.get(parent) {
                break *known;
            }
            passed.push(parent);
            slot = parent;
        };
        passed.into_iter().for_each(|ancestor| self.followers.push(ancestor, follower));
        follower
    }

    fn insert_block(&mut self, top: Slot, follower: Option<Slot>) {
        let depth = match self.outline.parent(top) {
            Parent::Row(parent) => (self.old_line)(parent).expect("the row's parent is no longer shown").depth + 1,
            _ => 0,
        };
        self.outline.walk(top, depth, |slot, line, children| {
            {
                let lines = &mut *self.lines.borrow_mut();
                let spot = follower.map_or_else(|| lines.spot_at(usize::MAX), |follower| lines.spot_before(follower));
                lines.insert(spot, slot);
            }
            let outcome = Outcome { line: Some(line), is_placed: true };
            *self.outcomes.get_or_push(slot, || outcome) = outcome;
            if let Some(first) = children.first() {
                self.insert_sibling(*first, None);
            }
            for pair in children.windows(2) {
                self.siblings.insert(self.siblings.spot_after(pair[0]).0, pair[1]);
            }
        });
    }
}
