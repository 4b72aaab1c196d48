//! Asking the strategy, and carrying out its plans.

use std::{collections::BTreeSet, mem};

use super::{Batch, Ledger, StrategyHealth};
use crate::{
    CancelReason, Panic,
    capacity::{push_purging, recycle},
    item::{ItemId, Progress, stopping::WaitFor},
    pipeline::{phase::Phase, roster::Call},
    platform::usage,
    strategy::{Publish, Step},
};

impl Ledger {
    /// Calls the strategy, and leaves its plan to be carried out.
    pub(super) fn call_strategy(&mut self, call: Call<'_>) -> Publish {
        let StrategyHealth::Working = self.strategy else { return Publish::Yes };
        self.plan.forget_time();
        Panic::catch(|| self.roster.call_strategy(call, &mut self.plan)).unwrap_or_else(|panic| {
            self.plan.steps.clear();
            self.plan.rejection = None;
            self.strategy = StrategyHealth::Panicked(Some(panic));
            // Items that are running may be left to finish, and the strategy can no longer start their retries.
            let due = self.entries.iter().filter(|(_, entry)| matches!(entry.phase, Phase::RetryDue));
            self.plan.steps.extend(due.map(|(id, _)| Step::StartNow(ItemId(id))));
            Publish::Yes
        })
    }

    /// Calls the strategy, and carries out all that follows.
    #[inline]
    pub(super) fn notify_strategy(&mut self, call: Call<'_>) {
        self.call_strategy(call);
        self.carry_out();
    }

    /// Carries out the plan. If that cancels items, it tells the strategy and carries out the new plan too.
    #[inline]
    pub(super) fn carry_out(&mut self) {
        if !self.plan.steps.is_empty() || self.unreported.is_some() || !self.finished_leaders.is_empty() {
            self.carry_out_all();
        }
    }

    fn carry_out_all(&mut self) {
        loop {
            if !self.plan.steps.is_empty() {
                self.carry_out_plan();
            }
            if let Some(from) = self.unreported.take() {
                self.call_strategy(Call::Canceled(from));
            } else if let Some(leader) = self.finished_leaders.pop() {
                self.finish_stopping(leader);
            } else {
                return;
            }
        }
    }

    fn carry_out_plan(&mut self) {
        // Most plans only start one item.
        if let [Step::Start(id) | Step::StartNow(id)] = self.plan.steps[..] {
            let waits = matches!(self.plan.steps.pop(), Some(Step::Start(_)));
            return self.start(id, if waits { WaitFor::All } else { WaitFor::These(&[]) });
        }
        let mut steps = mem::take(&mut self.plan.steps);
        for step in &steps {
            if let Step::PassPlace { from: old, to: new } | Step::Replace { old, new } = *step
                && old < new
                && self.is_live(old)
            {
                self.journal.replacements.push((old, new));
                self.withdraw_refusal(new);
            }
        }
        for step in &steps {
            if let Step::Cancel(id) = step {
                self.cancel_one(*id, CancelReason::ByStrategy);
            }
        }
        for step in &steps {
            match *step {
                Step::Hold(id) => self.hold(id),
                Step::Start(id) => self.start(id, WaitFor::All),
                Step::StartNow(id) => self.start(id, WaitFor::These(&[])),
                Step::StartAfter(id, ref ended) => self.start(id, WaitFor::These(ended)),
                Step::Join { item, first } => self.join(item, first),
                Step::WakeAt(time) => {
                    usage::WAKES.assert_used();
                    self.wakes.insert(time);
                }
                Step::Priority(..) | Step::Cancel(_) | Step::PassPlace { .. } | Step::Replace { .. } => {}
            }
        }
        recycle(&mut steps);
        self.plan.steps = steps;
    }

    /// Takes back the refusal of an item by `max_queued`, because the item turns out to replace another.
    fn withdraw_refusal(&mut self, id: ItemId) {
        if let Some(Phase::Refused { was_queued: true }) = self.phase(id) {
            self.set_phase(id, Phase::Queued);
            self.refused -= 1;
        }
    }

    /// Marks an item as held by a wrapper. If the item was started and not yet released, that start is taken back.
    fn hold(&mut self, id: ItemId) {
        match self.phase(id) {
            Some(Phase::Queued | Phase::Started { waits: 0 }) => self.set_phase(id, Phase::Held),
            Some(Phase::RetryStarted) => self.set_phase(id, Phase::RetryDue),
            _ => {}
        }
    }

    pub(super) fn start(&mut self, id: ItemId, wait: WaitFor<'_>) {
        let is_live = |id: &ItemId| self.entries.get(id.0).is_some_and(|entry| entry.is_live);
        match self.entries.get(id.0).map(|entry| &entry.phase) {
            Some(Phase::Queued | Phase::Held) => {
                let waits = self.stopping.make_wait(id, wait, is_live);
                self.advance(id, Phase::Started { waits }, None);
            }
            // A retry waits for no earlier work, since that had stopped before the first attempt.
            Some(Phase::RetryDue) => self.set_phase(id, Phase::RetryStarted),
            _ => return,
        }
        self.await_release(id);
    }

    pub(super) fn await_release(&mut self, id: ItemId) {
        push_purging(&mut self.starts, id, |id| {
            self.entries.get(id.0).is_some_and(|entry| entry.phase.awaits_release())
        });
    }

    fn join(&mut self, id: ItemId, other: ItemId) {
        usage::BATCHES.assert_used();
        let Some(leader) = self.leader_of(other) else { return };
        let is_gathering = self.phase(leader).is_some_and(|phase| phase.progress() < Progress::Begun);
        let is_free =
            |entry: &super::Entry| entry.batch.is_none() && matches!(entry.phase, Phase::Queued | Phase::Held);
        if !is_gathering || id != leader && !self.entries.get(id.0).is_some_and(is_free) {
            return;
        }
        let Some(key) = self.entries.get_mut(leader.0).map(|entry| *entry.batch.get_or_insert(leader)) else { return };
        self.batches.entry(key).or_insert_with(|| Batch { leader, items: BTreeSet::from([leader]) }).items.insert(id);
        if let Some(entry) = self.entries.get_mut(id.0).filter(|_| id != leader) {
            entry.batch = Some(key);
            self.set_phase(id, Phase::Joined);
        }
    }

    /// Records that the work of an ended item has stopped. It unblocks the starts that waited for it, and tells the
    /// strategy.
    pub(super) fn finish_stopping(&mut self, id: ItemId) {
        let Some(freed) = self.stopping.remove(id) else { return };
        self.entries.remove(id.0);
        for id in freed {
            match self.phase(id) {
                Some(&Phase::Started { waits }) => self.set_phase(id, Phase::Started { waits: waits - 1 }),
                Some(&Phase::Blocked { waits }) => {
                    self.set_phase(id, Phase::Blocked { waits: waits - 1 });
                    if waits == 1 {
                        self.await_release(id);
                    }
                }
                _ => {}
            }
        }
        let place = self.roster.stop(id);
        self.call_strategy(Call::Stopped(place));
    }
}
