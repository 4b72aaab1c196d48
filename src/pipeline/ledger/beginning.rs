//! Releasing started items. They become running at the end of a transaction. If it commits, their attempts are
//! launched, and if it fails, the release is rolled back.

use std::{mem, sync::Arc};

use smallvec::SmallVec;

use super::{Entry, Ledger, StrategyHealth};
use crate::{
    capacity::recycle,
    item::ItemId,
    pipeline::{
        journal::ItemStatus,
        phase::{AttemptHandle, Phase},
        roster::Call,
    },
    platform::usage,
    strategy::Event,
};

impl Ledger {
    #[inline]
    pub(super) fn release(&mut self) {
        if !self.starts.is_empty() {
            self.release_starts();
        }
    }

    fn release_starts(&mut self) {
        self.release_mark = self.journal.changes.len();
        let mut starts = mem::take(&mut self.starts);
        for &id in &starts {
            let Some(entry) = self.entries.get(id.0).filter(|entry| entry.phase.awaits_release()) else { continue };
            let (is_batch, is_retry) = (entry.batch.is_some(), matches!(entry.phase, Phase::RetryStarted));
            let attempt = if is_retry { entry.status.attempt.saturating_add(1) } else { 1 };
            if let Phase::Started { waits: waits @ 1.. } = entry.phase {
                self.release_one(id, Phase::Blocked { waits }, attempt);
                continue;
            }
            if is_retry {
                self.note_retry_begins(id);
            }
            let (old_phase, old_attempt) = self.advance(id, Phase::Beginning, Some(attempt));
            self.released.push((id, old_phase, old_attempt));
            if is_batch {
                self.release_followers(id, attempt);
            }
        }
        recycle(&mut starts);
        self.starts = starts;
    }

    fn release_one(&mut self, id: ItemId, phase: Phase, attempt: u32) {
        let (phase, attempt) = self.set_phase_and_attempt(id, phase, attempt);
        self.released.push((id, phase, attempt));
    }

    fn release_followers(&mut self, leader: ItemId, attempt: u32) {
        usage::BATCHES.assert_used();
        for id in self.followers(leader) {
            let Some(entry) = self.entries.get_mut(id.0) else { continue };
            if let Phase::Refused { .. } = entry.phase {
                if let Some(key) = entry.batch.take() {
                    self.leave_batch(id, key);
                }
            } else {
                self.release_one(id, Phase::Following { is_retrying: false }, attempt);
            }
        }
    }

    /// Rolls back the release of a failed transaction. The items must wait again, since that transaction may be the one
    /// that ended a pause.
    pub(in crate::pipeline) fn undo_release(&mut self) {
        if self.released.is_empty() {
            return;
        }
        for (id, phase, attempt) in mem::take(&mut self.released) {
            self.starts.extend(phase.awaits_release().then_some(id));
            self.set_phase_and_attempt(id, phase, attempt);
        }
        self.journal.changes[self.release_mark..].iter_mut().for_each(|change| change.is_transition = false);
    }

    /// Calls `launch` with each released leader and its attempt number, to create the attempt. It then tells the
    /// strategy of those attempts, and records what the strategy plans in the journal.
    #[inline]
    pub(in crate::pipeline) fn launch(
        &mut self,
        launch: &mut dyn FnMut(&Ledger, ItemId, u32) -> Arc<dyn AttemptHandle>,
    ) {
        if !self.released.is_empty() {
            self.launch_released(launch);
        }
        if self.can_pause {
            self.forget_past_attempts();
            self.note_end_of_pause();
        }
    }

    fn launch_released(&mut self, launch: &mut dyn FnMut(&Ledger, ItemId, u32) -> Arc<dyn AttemptHandle>) {
        let mut begun = SmallVec::<[ItemId; 4]>::new();
        for place in 0..self.released.len() {
            let id = self.released[place].0;
            let Some(&Entry { ref phase, status: ItemStatus { attempt, .. }, .. }) = self.entries.get(id.0) else {
                continue;
            };
            match phase {
                Phase::Beginning => {
                    let run = launch(self, id, attempt);
                    self.set_phase_quietly(id, |_| true, Phase::Attempting(run));
                    if !self.ignores_attempts {
                        begun.push(id);
                    }
                }
                Phase::Blocked { .. } => {}
                _ => continue,
            }
            if self.can_pause {
                self.recallable.push((id, attempt));
            }
        }
        recycle(&mut self.released);
        for &id in &begun {
            self.notify_strategy(Call::Event(Event::AttemptBegun(id)));
        }
    }

    /// Whether the ledger has changes or starts that need another transaction.
    pub(in crate::pipeline) fn needs_transaction(&self, is_paused: bool) -> bool {
        !self.journal.changes.is_empty()
            || !is_paused && !self.starts.is_empty()
            || matches!(self.strategy, StrategyHealth::Panicked(Some(_)))
    }
}
