//! What a pause does to the items that have been released, and whose operations have not been called.

use std::mem;

use super::Ledger;
use crate::{
    capacity::Shrink,
    item::ItemId,
    pipeline::{phase::Phase, roster::Call},
    platform::usage,
    strategy::Event,
};

impl Ledger {
    /// Makes the last change of a transaction. It releases the started items or, in a pause, recalls those whose
    /// operations have not been called. The caller must follow it with [`Self::launch`] or [`Self::undo_release`].
    #[inline]
    pub(in crate::pipeline) fn release_or_recall(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
        if is_paused { self.recall() } else { self.release() }
    }

    /// Sends back to waiting every item whose operation has not been called.
    fn recall(&mut self) {
        usage::PAUSES.assert_used();
        if self.recallable.is_empty() {
            return;
        }
        let (mut started, mut recalled) = (Vec::new(), Vec::new());
        for (id, attempt) in mem::take(&mut self.recallable) {
            match self.phase(id) {
                Some(&Phase::Blocked { waits }) => _ = self.set_phase_and_attempt(id, Phase::Started { waits }, 0),
                Some(Phase::Attempting(run)) if self.is_at_attempt(id, attempt) && run.clone().recall() => {
                    self.undo_attempt(id, attempt);
                    recalled.push(id);
                }
                _ => continue,
            }
            started.push(id);
        }
        // These were started before any that still await release.
        self.starts.splice(..0, started);
        for id in recalled.into_iter().rev() {
            self.notify_strategy(Call::Event(Event::AttemptRecalled(id)));
        }
    }

    fn undo_attempt(&mut self, leader: ItemId, attempt: u32) {
        let is_retry = attempt > 1;
        let phase = if is_retry { Phase::RetryStarted } else { Phase::Started { waits: 0 } };
        self.set_phase_and_attempt(leader, phase, attempt - 1);
        for id in self.followers(leader) {
            let phase = if is_retry { Phase::Following { is_retrying: true } } else { Phase::Joined };
            self.set_phase_and_attempt(id, phase, attempt - 1);
        }
    }

    fn is_at_attempt(&self, id: ItemId, attempt: u32) -> bool {
        self.entries.get(id.0).is_some_and(|entry| entry.status.attempt == attempt)
    }

    /// Drops the attempts that are over from `recallable`, once they are most of it.
    #[inline]
    pub(super) fn forget_past_attempts(&mut self) {
        if self.recallable.len() > 4 * self.journal.stats.running + 16 {
            let mut recallable = mem::take(&mut self.recallable);
            recallable.retain(|&(id, attempt)| {
                self.is_at_attempt(id, attempt)
                    && matches!(self.phase(id), Some(Phase::Attempting(_) | Phase::Blocked { .. }))
            });
            recallable.shrink_if_sparse();
            self.recallable = recallable;
        }
    }

    /// Call this after a commit. If that transaction ended a pause, this ends the back-offs too.
    #[inline]
    pub(super) fn note_end_of_pause(&mut self) {
        if mem::replace(&mut self.was_paused, self.is_paused) && !self.is_paused {
            self.cut_back_offs();
        }
    }
}
