//! Taking an item out of the ledger, and out of its batch.

use std::mem;

use super::Ledger;
use crate::{
    CancelReason,
    item::{ItemId, Progress, Stage},
    pipeline::{journal::ItemStatus, phase::Phase},
    platform::usage,
};

impl Ledger {
    /// Ends a live item, and returns its index among the roster's ended items. The caller must tell the strategy.
    pub(super) fn end(&mut self, id: ItemId, stage: Stage) -> Option<usize> {
        let entry = self.entries.get_mut(id.0).filter(|entry| entry.is_live)?;
        let before = entry.status;
        let batch = entry.batch;
        let times = entry.times;
        entry.is_live = false;
        self.refused -= usize::from(matches!(entry.phase, Phase::Refused { .. }));
        let place = self.roster.end(id);
        self.journal.record(id, Some(before), ItemStatus { stage, ..before }, Some(place));
        self.journal.keep_times(place, times);

        let leads_others = batch.is_some_and(|batch| self.leave_batch(id, batch));
        if leads_others || self.cancel_attempt(id) {
            self.stopping.insert(id);
            self.roster.keep_stopping();
        } else {
            self.entries.remove(id.0);
        }
        Some(place)
    }

    /// Cancels an item, if it is live. The next `carry_out` tells the strategy of all such items in one call.
    pub(super) fn cancel_one(&mut self, id: ItemId, reason: CancelReason) {
        if let Some(place) = self.end(id, Stage::Canceled(reason)) {
            self.unreported.get_or_insert(place);
        }
    }

    /// Cancels the attempt or the retry of an item that has ended. Returns whether some of its work is still running.
    fn cancel_attempt(&mut self, id: ItemId) -> bool {
        let Some(entry) = self.entries.get_mut(id.0) else { return false };
        entry.batch = None;
        if usage::RETRIES.is_used() && !self.retried.is_empty() {
            self.retried.remove(&id);
        }
        match mem::replace(&mut entry.phase, Phase::Stopping) {
            Phase::Attempting(attempt) => attempt.cancel_attempt(),
            Phase::AwaitingRetry { until, is_stopping } => {
                usage::RETRIES.assert_used();
                if let Some(time) = until {
                    self.retries.remove(&(time, id));
                }
                is_stopping
            }
            Phase::Ending { is_stopping } => is_stopping,
            _ => false,
        }
    }

    /// Removes the item from its batch. Returns whether it is the leader of a batch whose attempts go on for the other
    /// items.
    pub(super) fn leave_batch(&mut self, id: ItemId, key: ItemId) -> bool {
        usage::BATCHES.assert_used();
        let batch = self.batches.get_mut(&key).expect("a batch was removed before its items");
        batch.items.remove(&id);
        let leader = batch.leader;
        let Some(&oldest) = batch.items.first() else {
            self.batches.remove(&key);
            // A leader that was canceled earlier has been kept only for this item, so its attempt can be canceled now.
            if leader != id
                && !matches!(self.phase(leader), None | Some(Phase::Stopping))
                && !self.cancel_attempt(leader)
            {
                self.finished_leaders.push(leader);
            }
            return false;
        };
        let phase = self.entries.get(id.0).map(|entry| &entry.phase).filter(|_| id == leader);
        match phase {
            None | Some(Phase::Ending { .. }) => false,
            Some(phase) if phase.progress() == Progress::Begun => true,
            Some(_) => {
                batch.leader = oldest;
                if let Some(Phase::Joined) = self.phase(oldest) {
                    self.set_phase(oldest, Phase::Held);
                }
                false
            }
        }
    }
}
