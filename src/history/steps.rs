//! The undo and redo stacks. A journal records how the open transaction has changed them, so that it can be rolled
//! back.

use std::{collections::VecDeque, mem, sync::Arc, time::Duration};

use crate::{
    Instant,
    capacity::Shrink,
    engine::{Core, Guarded, Records},
};

/// After a pause of this length, `edit_merging` starts a new step.
const MERGING_PAUSE: Duration = Duration::from_secs(1);

/// Selects the undo stack or the redo stack.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Undo,
    Redo,
}

impl Side {
    pub(super) fn opposite(self) -> Self {
        match self {
            Side::Undo => Side::Redo,
            Side::Redo => Side::Undo,
        }
    }
}

/// The functions given to `History::record`.
pub(super) struct Action {
    pub(super) undo: Box<dyn Fn() + Send>,
    pub(super) redo: Box<dyn Fn() + Send>,
}

/// The values that one call of `edit`, `undo` or `redo` replaced, and the functions that it recorded.
#[derive(Clone)]
pub(super) struct Part {
    pub(super) records: Records,
    /// Oldest first.
    pub(super) actions: Vec<Arc<Guarded<Action>>>,
}

impl Part {
    pub(super) fn is_empty(&self) -> bool {
        self.actions.is_empty() && self.records.is_empty()
    }
}

#[derive(Clone)]
pub(super) struct Step {
    pub(super) label: String,
    /// The calls that make up this step, oldest first. A call that joins a step stays a separate part until its
    /// transaction commits, so that it can be rolled back.
    pub(super) parts: Vec<Part>,
}

impl Step {
    /// Merges all parts into one. If a key's `Hash` or `Eq` panics, the step is left empty, which is safer than half
    /// merged.
    fn merge_parts(&mut self) {
        let mut parts = mem::take(&mut self.parts).into_iter();
        let Some(mut merged) = parts.next() else { return };
        for later in parts {
            merged.records.absorb(later.records);
            merged.actions.extend(later.actions);
        }
        self.parts = vec![merged];
    }
}

/// An entry of the journal: one change to the stacks, with the data needed to roll it back.
enum Change {
    Pushed(Side),
    Popped(Side, Step),
    Cleared(Side, VecDeque<Step>),
    ForgotOldest(Step),
    JoinedLast,
    MergingAt(Option<Instant>),
}

pub(super) struct Steps {
    limit: usize,
    /// The two stacks, indexed by [`Side`]. The step at the back of each is the next to be replayed.
    stacks: [VecDeque<Step>; 2],
    /// When the last change was made, if it was an `edit_merging`.
    merging_at: Option<Instant>,
    journal: Vec<Change>,
}

impl Steps {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, stacks: Default::default(), merging_at: None, journal: Vec::new() }
    }

    pub(super) fn label(&self, side: Side) -> Option<String> {
        self.stacks[side as usize].back().map(|step| step.label.clone())
    }

    /// Adds an edit as a new step. An `edit_merging` passes its time as `merging_at`, and may join the last step
    /// instead.
    pub(super) fn add(&mut self, label: String, part: Part, merging_at: Option<Instant>) {
        let pause = merging_at.zip(self.merging_at).map(|(now, before)| now.saturating_duration_since(before));
        self.set_merging_at(merging_at);
        match self.stack(Side::Undo).back_mut() {
            Some(last) if last.label == label && pause.is_some_and(|pause| pause < MERGING_PAUSE) => {
                last.parts.push(part);
                self.journal.push(Change::JoinedLast);
            }
            _ => {
                self.clear_side(Side::Redo);
                self.push(Side::Undo, Step { label, parts: vec![part] });
                if self.stack(Side::Undo).len() > self.limit {
                    let oldest = self.stack(Side::Undo).pop_front();
                    self.journal.extend(oldest.map(Change::ForgotOldest));
                }
            }
        }
    }

    pub(super) fn push(&mut self, side: Side, step: Step) {
        self.stack(side).push_back(step);
        self.journal.push(Change::Pushed(side));
    }

    pub(super) fn pop(&mut self, side: Side) -> Option<Step> {
        let step = self.stack(side).pop_back()?;
        self.journal.push(Change::Popped(side, step.clone()));
        self.set_merging_at(None);
        Some(step)
    }

    pub(super) fn clear(&mut self) {
        self.clear_side(Side::Undo);
        self.clear_side(Side::Redo);
        self.set_merging_at(None);
    }

    /// Commits the open transaction's changes. This runs user code, namely destructors and the `Hash` and `Eq` of keys.
    pub(super) fn commit(&mut self, core: &Core) {
        let changes = self.journal.len();
        core.discard(mem::take(&mut self.journal));
        self.stacks.iter_mut().for_each(Shrink::shrink_if_sparse);
        // Each change adds at most one step, so any step that this transaction joined is among the newest `changes`
        // steps.
        for step in self.stack(Side::Undo).iter_mut().rev().take(changes).filter(|step| step.parts.len() > 1) {
            step.merge_parts();
        }
    }

    /// Rolls back the open transaction's changes.
    pub(super) fn roll_back(&mut self, core: &Core) {
        for change in mem::take(&mut self.journal).into_iter().rev() {
            match change {
                Change::Pushed(side) => core.discard(self.stack(side).pop_back()),
                Change::Popped(side, step) => self.stack(side).push_back(step),
                Change::Cleared(side, steps) => *self.stack(side) = steps,
                Change::ForgotOldest(step) => self.stack(Side::Undo).push_front(step),
                Change::JoinedLast => core.discard(self.stack(Side::Undo).back_mut().and_then(|last| last.parts.pop())),
                Change::MergingAt(before) => self.merging_at = before,
            }
        }
    }

    fn stack(&mut self, side: Side) -> &mut VecDeque<Step> {
        &mut self.stacks[side as usize]
    }

    fn clear_side(&mut self, side: Side) {
        let steps = mem::take(self.stack(side));
        self.journal.push(Change::Cleared(side, steps));
    }

    fn set_merging_at(&mut self, time: Option<Instant>) {
        self.journal.push(Change::MergingAt(mem::replace(&mut self.merging_at, time)));
    }
}
