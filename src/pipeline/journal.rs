//! What has happened to a pipeline's items since the graph was last shown them, and how many there are.

use crate::item::{ItemId, Progress, Stage};

/// A pipeline's items, counted. From [`Pipeline::stats`](super::Pipeline::stats).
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
    /// How many have ended with nothing published, inputs that came too late included.
    pub canceled: u64,
}

impl Stats {
    /// `by` is 1 or -1.
    #[inline]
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

/// What can be seen of an item's phase.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shown {
    pub(super) progress: Progress,
    pub(super) stage: Stage,
    /// The number of its latest attempt, or zero if it has never been running.
    pub(super) attempt: u32,
}

pub(super) struct Change {
    pub(super) id: ItemId,
    /// `None` for an input that has just come.
    pub(super) before: Option<Shown>,
    pub(super) after: Shown,
    /// Whether it shows on `transitions`. One that has been undone does not, and nor does its undoing.
    pub(super) is_transition: bool,
    /// If this is the item's end, its place among the roster's ended items.
    pub(super) ended: Option<usize>,
}

impl Change {
    /// Whether a snapshot of the items shows it.
    pub(super) fn edits_items(&self) -> bool {
        let state = |shown: Shown| shown.progress.min(Progress::Blocked);
        self.before.map(state) != self.ended.is_none().then(|| state(self.after))
    }
}

#[derive(Default)]
pub(super) struct Journal {
    pub(super) changes: Vec<Change>,
    /// Each item that the strategy has replaced in these changes, with the later item that does its work.
    pub(super) replacements: Vec<(ItemId, ItemId)>,
    /// With the changes.
    pub(super) stats: Stats,
}

impl Journal {
    #[inline]
    pub(super) fn record(&mut self, id: ItemId, before: Option<Shown>, after: Shown, ended: Option<usize>) {
        let is_transition = before.map(|before| before.stage) != Some(after.stage);
        if is_transition {
            before.inspect(|before| self.stats.count(before.stage, -1));
            self.stats.count(after.stage, 1);
        }
        self.changes.push(Change { id, before, after, is_transition, ended });
    }

    /// Corrects the end that `change` records, which is known for sure only once it has been published.
    pub(super) fn correct_end(&mut self, change: usize, stage: Stage) {
        let before = std::mem::replace(&mut self.changes[change].after.stage, stage);
        if before != stage {
            self.stats.count(before, -1);
            self.stats.count(stage, 1);
        }
    }
}
