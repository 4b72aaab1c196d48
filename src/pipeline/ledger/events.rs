//! What a ledger is told, in the order of an item's life.

use std::{any::Any, time::Duration};

use super::{Completed, Entry, Health, Ledger};
use crate::{
    CancelReason,
    clock::CENTURY,
    item::{ItemId, Progress, Stage},
    pipeline::{journal::Shown, phase::Phase, roster::Call, stopping::WaitFor},
    strategy::{Completion, Event, Publish},
};

impl Ledger {
    /// `item` is an `Option<Item<I>>` with the [next id](Self::next_id). Returns whether the strategy canceled another
    /// item to make way for this one.
    pub(in crate::pipeline) fn admit(&mut self, item: &mut dyn Any) -> bool {
        let (id, mark) = (self.receive(item), self.journal.changes.len());
        self.consult(Call::Admit);
        self.roster.enqueue();
        let entry = Entry { phase: Phase::Queued, is_live: true, attempt: 0, batch: None };
        self.journal.record(id, None, entry.shown(), None);
        self.entries.insert(id.0, entry);
        self.carry_out();
        self.journal.changes[mark..].iter().any(|change| change.ended.is_some() && change.id != id)
    }

    /// Cancels an input without admitting it.
    pub(in crate::pipeline) fn turn_away(&mut self, item: &mut dyn Any, reason: CancelReason) {
        let id = self.receive(item);
        self.roster.enqueue();
        let end = Shown { progress: Progress::Queued, stage: Stage::Canceled(reason), attempt: 0 };
        self.journal.record(id, None, end, Some(self.roster.end(id)));
    }

    fn receive(&mut self, item: &mut dyn Any) -> ItemId {
        self.roster.arrive(item);
        self.last_id = self.next_id();
        self.last_id
    }

    /// Marks an item that waits to be failed, if more than `room` do. Returns whether it did.
    pub(in crate::pipeline) fn refuse_beyond(&mut self, room: usize, id: ItemId) -> bool {
        let waits = |phase: &&Phase| phase.stage() == Stage::Waiting && !matches!(phase, Phase::Refused { .. });
        let Some(phase) = self.phase(id).filter(waits).filter(|_| self.waiting() > room) else { return false };
        self.set_phase(id, Phase::Refused { was_queued: matches!(phase, Phase::Queued) });
        self.refused += 1;
        true
    }

    pub(in crate::pipeline) fn cancel(&mut self, ids: impl IntoIterator<Item = ItemId>, reason: CancelReason) {
        ids.into_iter().for_each(|id| self.cut_short(id, reason));
        self.carry_out();
    }

    /// An attempt has failed, and another follows after `wait`, once this one has stopped.
    pub(in crate::pipeline) fn retry(&mut self, first: ItemId, wait: Duration, is_stopping: bool) {
        let Some(Phase::Attempting(_)) = self.phase(first) else { return };
        self.plan.forget_time();
        let until = (!wait.is_zero()).then(|| self.plan.now() + wait.min(CENTURY));
        self.retries.extend(until.map(|time| (time, first)));
        self.set_phase(first, Phase::AwaitingRetry { until, is_stopping: true });
        for id in self.followers(first) {
            self.set_phase(id, Phase::Following { is_retrying: true });
        }
        if !is_stopping {
            self.stopped(first);
        }
    }

    /// The last attempt is over. [`Self::complete`] follows for each of its items.
    pub(in crate::pipeline) fn end_attempts(&mut self, first: ItemId, is_stopping: bool) {
        self.set_phase_quietly(first, |phase| matches!(phase, Phase::Attempting(_)), Phase::Ending { is_stopping });
    }

    /// Ends an item by itself. Returns it if that is to be published.
    pub(in crate::pipeline) fn complete(&mut self, id: ItemId, how: Completion<'_>) -> Option<Completed> {
        let stage = if let Completion::Returned = how { Stage::Succeeded } else { Stage::Failed };
        let change = self.journal.changes.len();
        let place = self.end(id, stage)?;
        let publish = self.consult(Call::Completed(place, how));
        self.carry_out();
        if publish == Publish::No {
            self.journal.correct_end(change, Stage::Canceled(CancelReason::ByStrategy));
            return None;
        }
        Some(Completed { change, place })
    }

    /// The work of an attempt that had been left stopping is gone.
    pub(in crate::pipeline) fn stopped(&mut self, first: ItemId) {
        match self.phase(first) {
            Some(&Phase::AwaitingRetry { until, is_stopping: true }) => {
                self.set_phase(first, Phase::AwaitingRetry { until, is_stopping: false });
                self.tell(Call::Event(Event::AttemptFailed(first)));
                self.ask_about_retry(first);
            }
            Some(Phase::Ending { .. }) => self.set_phase(first, Phase::Ending { is_stopping: false }),
            Some(Phase::Stopping) => {
                self.finish_stopping(first);
                self.carry_out();
            }
            _ => {}
        }
    }

    /// Acts on the wakes and retries that are due by the plan's clock.
    pub(in crate::pipeline) fn wake(&mut self) {
        self.plan.forget_time();
        let now = self.plan.now();
        if self.wakes.extract_if(..=now, |_| true).count() > 0 {
            self.tell(Call::Wake);
        }
        while let Some(&(time, first)) = self.retries.first().filter(|(time, _)| *time <= now) {
            self.retries.remove(&(time, first));
            if let Some(&Phase::AwaitingRetry { is_stopping, .. }) = self.phase(first) {
                self.set_phase(first, Phase::AwaitingRetry { until: None, is_stopping });
                self.ask_about_retry(first);
            }
        }
    }

    /// The items whose retries wait for a time.
    pub(in crate::pipeline) fn awaiting_retry(&self) -> Vec<ItemId> {
        self.retries.iter().flat_map(|(_, first)| self.sharing(*first)).collect()
    }

    /// Forgets the wakes that the strategy has asked for, and returns the items that may have needed one to start.
    pub(in crate::pipeline) fn give_up_wakes(&mut self) -> Vec<ItemId> {
        self.wakes.clear();
        let is_unstarted = |first| matches!(self.phase(first), Some(Phase::Queued | Phase::Held | Phase::RetryDue));
        self.live().map(|(id, _)| id).filter(|id| self.first_of(*id).is_some_and(is_unstarted)).collect()
    }

    fn ask_about_retry(&mut self, first: ItemId) {
        if let Some(Phase::AwaitingRetry { until: None, is_stopping: false }) = self.phase(first) {
            self.set_phase(first, Phase::RetryDue);
            match self.strategy {
                Health::Sound => self.tell(Call::Retry(first)),
                Health::Panicked(_) => self.start(first, WaitFor::All),
            }
        }
    }

    /// The pipeline admits no more.
    pub(in crate::pipeline) fn close(&mut self) {
        self.tell(Call::Event(Event::Closed));
    }
}
