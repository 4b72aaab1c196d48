//! What a hub does when an instant is over.
//!
//! A strategy cannot be rolled back. So after a failed instant the journal is kept, nothing begins, and another
//! transaction shows the graph what the ledger has come to.

use std::{mem, sync::Arc};

use super::{Hub, State, Ticket};
use crate::{
    Value,
    engine::{Core, after_unlock},
    pipeline::{backlog::Joined, run::Run},
    strategy::ledger::empty,
    sync::atomic::Ordering::{Relaxed, SeqCst},
};

impl<I: Value> Hub<I> {
    pub(super) fn commit(self: &Arc<Self>, core: &Core) {
        let state = &mut *self.state(core).borrow_mut();
        (state.committed, state.delivering, state.behind) = (true, false, false);
        self.set_paused(state.pausing);
    }

    #[inline]
    fn set_paused(self: &Arc<Self>, paused: bool) {
        if self.paused.load(Relaxed) != paused {
            self.paused.store(paused, SeqCst);
            let hub = self.clone();
            after_unlock(move || _ = hub.unpaused.notify(usize::MAX));
        }
    }

    pub(super) fn recover(self: &Arc<Self>, core: &Core) {
        let mut guard = self.state(core).borrow_mut();
        let state = &mut *guard;
        let is_new_failure = !mem::replace(&mut state.recovering, true) || !state.admitted.is_empty();
        state.discarded.extend(state.admitted.drain(..).filter(|(_, displaced)| !displaced).map(|(id, _)| id));
        if self.paused.load(Relaxed) && !state.closed {
            // If the instant ended the pause, that has been rolled back.
            state.ledger.hold_again();
        }
        if state.delivering {
            return;
        }
        if is_new_failure && !state.ledger.journal.is_empty() {
            let hub = self.clone();
            return core.schedule_first(move |core| hub.edit(core, || ()));
        }
        // The graph cannot be told. The work goes on all the same.
        self.round_off(state, self.paused.load(Relaxed));
        self.set_paused(state.pausing);
        state.behind |= !state.ledger.journal.is_empty();
        drop(guard);
        self.settle(core);
    }

    /// Begins what is ready, answers the calls of what has ended, and empties the journal.
    pub(super) fn settle(self: &Arc<Self>, core: &Core) {
        let mut guard = self.state(core).borrow_mut();
        let state = &mut *guard;
        (state.committed, state.recovering) = (false, false);
        state.admitted.clear();
        empty(&mut state.ledger.ended_work);
        // This, the leftovers and the journal can hold values of the user's, whose drops may call back.
        let _replaced = if state.ledger.ready.is_empty() { None } else { self.launch(state) };
        let has_more = state.closed
            || !state.ledger.stopped_items.is_empty()
            || state.wake_timer.is_some()
            || state.ledger.next_wake().is_some()
            || self.mirror.get(core).borrow().is_some();
        let _leftovers = has_more.then(|| self.tidy(core, state));
        let mut journal = mem::take(&mut state.ledger.journal);
        drop(guard);
        empty(&mut journal);
        // No instant can have begun meanwhile.
        self.state(core).borrow_mut().ledger.journal = journal;
    }

    /// What most instants do not need. Returns what is to be dropped.
    #[inline(never)]
    fn tidy(self: &Arc<Self>, core: &Core, state: &mut State<I>) -> impl Sized + use<I> {
        let retired = (state.closed && state.ledger.is_idle()).then(|| {
            self.retired.store(true, SeqCst);
            state.drains.clear();
            (state.runner.take(), state.ledger.take_strategy())
        });
        self.set_wake_timer(state);
        (mem::take(&mut state.ledger.stopped_items), self.turn_mirror(core, state), retired)
    }

    /// Returns a canceled ticket to drop.
    fn launch(self: &Arc<Self>, State { ledger, runner, relay, .. }: &mut State<I>) -> Option<Ticket<I>> {
        let mut replaced = None;
        for place in 0..ledger.ready.len() {
            let id = ledger.ready[place];
            let Some((item, work, number)) = ledger.entry(id) else { continue };
            let run = work.run.insert(Run::new(id, number, self.clone())).clone();
            let ticket = Ticket { item: item.clone(), run, span: work.span(), not_before: work.retry_at() };
            let (ticket, leads) = match relay {
                Some(place @ None) if ledger.ready.len() == 1 => {
                    *place = Some(ticket);
                    continue;
                }
                _ if !self.options.executor.shares_tasks() => (ticket, false),
                _ => match self.backlog.join(ticket, replaced.is_none()) {
                    Joined::AsLeader(ticket) => (ticket, true),
                    Joined::Behind(canceled) => {
                        replaced = replaced.or(canceled);
                        continue;
                    }
                },
            };
            let runner = runner.clone().expect("a pipeline with items has not retired");
            after_unlock(move || runner.launch(ticket, leads));
        }
        empty(&mut ledger.ready);
        replaced
    }

    fn set_wake_timer(self: &Arc<Self>, state: &mut State<I>) {
        let wanted = state.ledger.next_wake();
        if wanted != state.wake_timer.map(|key| key.deadline) {
            let key = wanted.map(|deadline| self.timers.set(deadline, self.timer_owner, self.clone()));
            mem::replace(&mut state.wake_timer, key).inspect(|old| self.timers.cancel(*old));
        }
    }

    /// A mirror that no cell reads is kept until it has cost as much as a new one would. Returns what is to be dropped.
    fn turn_mirror(&self, core: &Core, State { ledger, .. }: &State<I>) -> Option<impl Sized + use<I>> {
        let slot = &mut *self.mirror.get(core).borrow_mut();
        let mirror = slot.as_mut()?;
        mirror.unread = if Arc::strong_count(&self.watchers) > 1 { 0 } else { mirror.unread + ledger.journal.len() };
        if mirror.unread > ledger.items().len() {
            return Some((slot.take(), Vec::new()));
        }
        Some((None, mirror.turn_page(ledger.items(), &ledger.journal)))
    }
}
