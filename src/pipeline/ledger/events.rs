//! The methods by which a pipeline tells its ledger what has happened, in the order of an item's life.

use std::any::Any;

use super::{Completed, Entry, Ledger};
use crate::{
    CancelReason, Panic,
    item::{ItemId, Progress, Stage},
    pipeline::{journal::ItemStatus, phase::Phase, roster::Call},
    platform::usage,
    strategy::{Completion, Event, Publish},
};

impl Ledger {
    /// Admits `item`, which is an `Option<Item<I>>` with the [next id](Self::next_id). Returns whether the strategy
    /// canceled another item to make way for this one.
    pub(in crate::pipeline) fn admit(&mut self, item: &mut dyn Any) -> bool {
        let (id, mark) = (self.receive(item), self.journal.changes.len());
        let refused_before = self.refused;
        self.call_strategy(Call::Admit);
        self.roster.enqueue();
        let status = Phase::Queued.status(0);
        let entry = Entry {
            phase: Phase::Queued,
            is_live: true,
            status,
            times: None,
            batch: None,
            has_replaced_another: false,
        };
        self.journal.record(id, None, status, None);
        self.entries.insert(id.0, entry);
        if let Some(panic) = self.plan.rejection.take() {
            self.reject(id, panic);
            return false;
        }
        self.carry_out();
        let ends =
            self.journal.changes[mark..].iter().filter(|change| change.ended.is_some() && change.id != id).count();
        // An item that was about to fail anyway does not count as replaced.
        if let Some(entry) = self.entries.get_mut(id.0).filter(|_| ends > refused_before - self.refused) {
            entry.has_replaced_another = true;
        }
        ends > 0
    }

    /// Refuses a new item for which a function of the strategy has panicked. The item fails in a later transaction. The
    /// strategy is told at once and no longer sees it, so that no other item waits for it or is replaced by it.
    fn reject(&mut self, id: ItemId, panic: Panic) {
        usage::REJECTIONS.assert_used();
        self.set_phase(id, Phase::Refused { was_queued: true });
        self.refused += 1;
        self.roster.hide(id);
        self.notify_strategy(Call::Rejected(id, &panic));
        self.rejected.push((id, panic));
    }

    /// Cancels an input without admitting it.
    pub(in crate::pipeline) fn cancel_unadmitted(&mut self, item: &mut dyn Any, reason: CancelReason) {
        let id = self.receive(item);
        self.roster.enqueue();
        let end = ItemStatus { progress: Progress::Queued, stage: Stage::Canceled(reason), attempt: 0 };
        self.journal.record(id, None, end, Some(self.roster.end(id)));
    }

    fn receive(&mut self, item: &mut dyn Any) -> ItemId {
        self.roster.arrive(item);
        self.last_id = self.next_id();
        self.last_id
    }

    /// Marks a waiting item as refused if more than `room` items are waiting. Returns whether it did.
    pub(in crate::pipeline) fn refuse_beyond(&mut self, room: usize, id: ItemId) -> bool {
        let waits = |phase: &&Phase| phase.stage() == Stage::Waiting && !matches!(phase, Phase::Refused { .. });
        let entry = self.entries.get(id.0).filter(|entry| !entry.has_replaced_another);
        let Some(phase) = entry.map(|entry| &entry.phase).filter(waits).filter(|_| self.waiting() > room) else {
            return false;
        };
        self.set_phase(id, Phase::Refused { was_queued: matches!(phase, Phase::Queued) });
        self.refused += 1;
        true
    }

    pub(in crate::pipeline) fn cancel(&mut self, ids: impl IntoIterator<Item = ItemId>, reason: CancelReason) {
        ids.into_iter().for_each(|id| self.cancel_one(id, reason));
        self.carry_out();
    }

    /// Records that the last attempt is over. The caller must then call [`Self::complete`] for each of its items.
    pub(in crate::pipeline) fn end_attempts(&mut self, leader: ItemId, is_stopping: bool) {
        self.set_phase_quietly(leader, |phase| matches!(phase, Phase::Attempting(_)), Phase::Ending { is_stopping });
    }

    /// Ends an item that has succeeded or failed. Returns `None` if it had ended, or if the strategy does not want its
    /// outcome published.
    pub(in crate::pipeline) fn complete(&mut self, id: ItemId, how: Completion<'_>) -> Option<Completed> {
        let stage = if let Completion::Returned = how { Stage::Succeeded } else { Stage::Failed };
        let change = self.journal.changes.len();
        let place = self.end(id, stage)?;
        let publish = self.call_strategy(Call::Completed(place, how));
        self.carry_out();
        if publish == Publish::No {
            self.journal.correct_end(change, Stage::Canceled(CancelReason::ByStrategy));
            return None;
        }
        Some(Completed { change, place })
    }

    /// Records that the remaining work of a canceled or timed-out attempt has stopped.
    pub(in crate::pipeline) fn stopped(&mut self, leader: ItemId) {
        match self.phase(leader) {
            Some(&Phase::AwaitingRetry { until, is_stopping: true }) => self.failed_attempt_stopped(leader, until),
            Some(Phase::Ending { .. }) => self.set_phase(leader, Phase::Ending { is_stopping: false }),
            Some(Phase::Stopping) => {
                self.finish_stopping(leader);
                self.carry_out();
            }
            _ => {}
        }
    }

    /// Acts on the wakes and retries that are due by the plan's clock.
    pub(in crate::pipeline) fn wake(&mut self) {
        self.plan.forget_time();
        let now = self.plan.now();
        if usage::WAKES.is_used() && self.wakes.extract_if(..=now, |_| true).count() > 0 {
            self.notify_strategy(Call::Wake);
        }
        self.end_back_offs_until(now);
    }

    /// Forgets the wakes that the strategy has asked for, and returns the items that may have needed one to start.
    pub(in crate::pipeline) fn give_up_wakes(&mut self) -> Vec<ItemId> {
        self.wakes.clear();
        let is_unstarted = |leader| matches!(self.phase(leader), Some(Phase::Queued | Phase::Held | Phase::RetryDue));
        self.live().map(|(id, _)| id).filter(|id| self.leader_of(*id).is_some_and(is_unstarted)).collect()
    }

    /// Ends the waits for more inputs, and the back-offs.
    pub(in crate::pipeline) fn flush(&mut self) {
        self.cut_back_offs();
        self.notify_strategy(Call::Event(Event::Flush));
    }

    /// Tells the strategy that the cell of a limit has changed. `item` is one of that limit's items.
    pub(in crate::pipeline) fn limit_changed(&mut self, item: ItemId) {
        self.notify_strategy(Call::Event(Event::LimitChanged(item)));
    }

    /// Tells the strategy that the pipeline admits no more inputs.
    pub(in crate::pipeline) fn close(&mut self) {
        self.notify_strategy(Call::Event(Event::Closed));
    }
}
