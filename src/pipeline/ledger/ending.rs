//! Taking an item out of the ledger, and out of its batch.

use std::mem;

use super::Ledger;
use crate::{
    CancelReason,
    item::{ItemId, Progress, Stage},
    pipeline::{journal::Shown, phase::Phase},
};

impl Ledger {
    /// Ends a live item, and returns its place among the roster's ended items. The strategy has yet to hear of it.
    pub(super) fn end(&mut self, id: ItemId, stage: Stage) -> Option<usize> {
        let entry = self.entries.get_mut(id.0).filter(|entry| entry.is_live)?;
        let (before, batch) = (entry.shown(), entry.batch);
        entry.is_live = false;
        self.refused -= usize::from(matches!(entry.phase, Phase::Refused { .. }));
        let place = self.roster.end(id);
        self.journal.record(id, Some(before), Shown { stage, ..before }, Some(place));

        let stands_for_others = batch.is_some_and(|batch| self.leave_batch(id, batch));
        if stands_for_others || self.halt(id) {
            self.stopping.insert(id);
            self.roster.keep_stopping();
        } else {
            self.entries.remove(id.0);
        }
        Some(place)
    }

    /// Ends an item early, if it is live. The strategy hears of all that are ended so, in one call.
    pub(super) fn cut_short(&mut self, id: ItemId, reason: CancelReason) {
        if let Some(place) = self.end(id, Stage::Canceled(reason)) {
            self.unreported.get_or_insert(place);
        }
    }

    /// Gives up the attempts of an item that has ended. Returns whether work of it is still under way.
    fn halt(&mut self, id: ItemId) -> bool {
        let Some(entry) = self.entries.get_mut(id.0) else { return false };
        entry.batch = None;
        self.retried.remove(&id);
        match mem::replace(&mut entry.phase, Phase::Stopping) {
            Phase::Attempting(attempt) => attempt.halt(),
            Phase::AwaitingRetry { until, is_stopping } => {
                until.inspect(|time| _ = self.retries.remove(&(*time, id)));
                is_stopping
            }
            Phase::Ending { is_stopping } => is_stopping,
            _ => false,
        }
    }

    /// Returns whether the item is the first of a batch whose attempts go on for the others.
    pub(super) fn leave_batch(&mut self, id: ItemId, key: ItemId) -> bool {
        let batch = self.batches.get_mut(&key).expect("a batch lasts as long as its items");
        batch.items.remove(&id);
        let first = batch.first;
        let Some(&oldest) = batch.items.first() else {
            self.batches.remove(&key);
            // A first that was canceled earlier has only been kept for this one.
            if first != id && !matches!(self.phase(first), None | Some(Phase::Stopping)) && !self.halt(first) {
                self.finished_firsts.push(first);
            }
            return false;
        };
        let phase = self.entries.get(id.0).map(|entry| &entry.phase).filter(|_| id == first);
        match phase {
            None | Some(Phase::Ending { .. }) => false,
            Some(phase) if phase.progress() == Progress::Begun => true,
            Some(_) => {
                batch.first = oldest;
                if let Some(Phase::Joined) = self.phase(oldest) {
                    self.set_phase(oldest, Phase::Held);
                }
                false
            }
        }
    }
}
