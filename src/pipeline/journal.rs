//! The changes to a pipeline's items that its views have not committed yet, and the counts of the items.

use super::times::ItemTimes;
use crate::{
    capacity::recycle,
    item::{ItemId, Progress, Stage},
};

/// How many of a pipeline's items are in each stage. From [`Pipeline::stats`](super::Pipeline::stats).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The items that have not ended and are not running, whatever holds them back.
    pub waiting: usize,
    /// The items that are [running](super::ItemState::Running).
    pub running: usize,
    /// Those of `running` that are between attempts.
    pub retrying: usize,
    /// How many have ended with a result since the pipeline was made.
    pub succeeded: u64,
    /// How many have ended with an error.
    pub failed: u64,
    /// How many were canceled. This includes inputs that came after the pipeline had closed.
    pub canceled: u64,
}

impl Stats {
    /// Adds `by`, which is 1 or -1, to the count for `stage`.
    #[inline(always)]
    pub(super) fn count(&mut self, stage: Stage, by: isize) {
        match stage {
            Stage::Waiting => self.waiting = self.waiting.wrapping_add_signed(by),
            Stage::Running => self.running = self.running.wrapping_add_signed(by),
            Stage::Retrying => {
                self.running = self.running.wrapping_add_signed(by);
                self.retrying = self.retrying.wrapping_add_signed(by);
            }
            Stage::Succeeded => self.succeeded = self.succeeded.wrapping_add_signed(by as i64),
            Stage::Failed => self.failed = self.failed.wrapping_add_signed(by as i64),
            Stage::Canceled(_) => self.canceled = self.canceled.wrapping_add_signed(by as i64),
        }
    }
}

/// The part of an item's phase that users and strategies can see.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ItemStatus {
    pub(super) progress: Progress,
    pub(super) stage: Stage,
    /// The number of its latest attempt, or zero if it has never been running.
    pub(super) attempt: u32,
}

pub(super) struct Change {
    pub(super) id: ItemId,
    /// `None` for an input that has just come.
    pub(super) before: Option<ItemStatus>,
    pub(super) after: ItemStatus,
    /// Whether `transitions` fires this change. It fires neither a change that was rolled back nor the change that
    /// reverses it.
    pub(super) is_transition: bool,
    /// If the item ends with this change, its index among the roster's ended items.
    pub(super) ended: Option<usize>,
}

impl Change {
    /// Whether this change makes a difference to the `items` cell.
    pub(super) fn edits_items(&self) -> bool {
        let state = |status: ItemStatus| status.progress.min(Progress::Blocked);
        self.before.map(state) != self.ended.is_none().then(|| state(self.after))
    }
}

#[derive(Default)]
pub(super) struct Journal {
    pub(super) changes: Vec<Change>,
    /// Each item that the strategy has replaced in these changes, with the later item that does its work.
    pub(super) replacements: Vec<(ItemId, ItemId)>,
    /// The times of the items that have ended in these changes, by their index among the roster's ended items.
    ended_times: Vec<Option<ItemTimes>>,
    /// Whether some change is a transition that does not end its item, and so has a time to be stored.
    pub(super) has_times_to_store: bool,
    /// The counts after these changes.
    pub(super) stats: Stats,
}

impl Journal {
    #[inline(always)]
    pub(super) fn record(&mut self, id: ItemId, before: Option<ItemStatus>, after: ItemStatus, ended: Option<usize>) {
        let is_transition = before.map(|before| before.stage) != Some(after.stage);
        if is_transition {
            if let Some(before) = before {
                self.stats.count(before.stage, -1);
            }
            self.stats.count(after.stage, 1);
            self.has_times_to_store |= ended.is_none();
        }
        self.changes.push(Change { id, before, after, is_transition, ended });
    }

    /// Forgets the changes, and keeps the counts.
    #[inline]
    pub(super) fn clear(&mut self) {
        recycle(&mut self.changes);
        recycle(&mut self.replacements);
        recycle(&mut self.ended_times);
        self.has_times_to_store = false;
    }

    /// Keeps the times of the item that has just ended, and has the index `place` among the roster's ended items.
    #[inline]
    pub(super) fn keep_times(&mut self, place: usize, times: Option<ItemTimes>) {
        while self.ended_times.len() < place {
            self.ended_times.push(None);
        }
        self.ended_times.push(times);
    }

    pub(super) fn times_of_ended(&self, place: usize) -> Option<ItemTimes> {
        *self.ended_times.get(place)?
    }

    /// Changes the final stage that the entry `change` records. Publishing can still turn a success into a failure.
    #[inline]
    pub(super) fn correct_end(&mut self, change: usize, stage: Stage) {
        let before = std::mem::replace(&mut self.changes[change].after.stage, stage);
        if before != stage {
            self.stats.count(before, -1);
            self.stats.count(stage, 1);
        }
    }
}
