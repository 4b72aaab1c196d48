//! How a pipeline's instant ends: its last edits, and then what follows from its commit or its failure.
//!
//! A strategy cannot be rolled back. So after a failed instant the journal is kept, nothing begins, and another
//! transaction shows the graph what the ledger has come to.

use std::{mem, sync::Arc};

use super::{
    control::{Control, InstantState, Launch, Runner, State, TimerFor},
    journal::Shown,
    ledger::Ledger,
};
use crate::{
    CancelReason, Error,
    capacity::recycle,
    engine::Core,
    item::{ItemId, Progress},
    sync::atomic::Ordering::{Relaxed, SeqCst},
};

/// Whether the graph has yet to be shown something, which takes a transaction of the pipeline's own.
#[must_use]
pub(super) struct NeedsInstant(pub(super) bool);

impl Control {
    /// Stops admitting, and cancels the items that `is_doomed` picks.
    pub(super) fn close(&self, state: &mut State, is_doomed: &dyn Fn(Shown) -> bool) {
        let doomed: Vec<_> = state.ledger().live().filter(|(_, shown)| is_doomed(*shown)).map(|(id, _)| id).collect();
        if !doomed.is_empty() {
            state.ledger_mut().cancel(doomed, CancelReason::Disposed);
            state.drains.drain(..).for_each(|mut drain| drain.cancel(CancelReason::Disposed));
        }
        if !mem::replace(&mut state.is_closed, true) {
            state.ledger_mut().close();
            self.submitters.close();
        }
    }

    /// The last edits of an instant: it cleans up after failures, lets what was started go, and refuses the excess.
    pub(super) fn finish_edits(self: &Arc<Self>, state: &mut State, is_paused: bool) {
        if !state.discarded.is_empty() {
            let discarded = mem::take(&mut state.discarded);
            state.ledger_mut().cancel(discarded, CancelReason::Discarded);
        }
        if let Some(panic) = state.ledger_mut().take_panic() {
            self.engine.report(panic);
            self.close(state, &|shown| self.options.cancel_on_dispose || shown.progress < Progress::Begun);
        }
        state.is_pausing = is_paused;
        state.ledger_mut().release_or_recall(is_paused);
        for (id, panic) in mem::take(&mut state.ledger.rejected) {
            self.fail_later(state.runner.as_ref(), id, Error::Panicked(panic));
        }
        if let Some(room) = self.options.max_queued {
            self.refuse_beyond(room, state);
        }
    }

    fn refuse_beyond(self: &Arc<Self>, room: usize, State { admitted, ledger, runner, .. }: &mut State) {
        let ledger: &mut Ledger = &mut **ledger;
        for id in admitted.iter().filter(|admitted| admitted.may_refuse).map(|admitted| admitted.id) {
            if ledger.refuse_beyond(room, id) {
                self.fail_later(runner.as_ref(), id, Error::QueueFull);
            }
        }
    }

    /// Fails an item that the ledger has refused, in a transaction of its own.
    fn fail_later(self: &Arc<Self>, runner: Option<&Arc<dyn Runner>>, id: ItemId, error: Error) {
        if let Some(runner) = runner.cloned() {
            let control = self.clone();
            self.engine.schedule(move |core| runner.fail(&control, core, id, error));
        }
    }

    /// Before any listener is called.
    pub(super) fn commit(self: &Arc<Self>, core: &Core) {
        let state = &mut *self.state(core).borrow_mut();
        (state.instant, state.graph_is_behind) = (InstantState::Committed, false);
        let has_canceled = state.shown_stats.canceled != state.ledger.journal.stats.canceled;
        state.cancellations_were_read = has_canceled && self.canceled_is_read(core);
        state.shown_stats = state.ledger.journal.stats;
        self.is_paused.store(state.is_pausing, Relaxed);
    }

    /// After an instant that has failed.
    pub(super) fn recover(self: &Arc<Self>, core: &Core) -> NeedsInstant {
        let mut guard = self.state(core).borrow_mut();
        let state = &mut *guard;
        state.ledger_mut().undo_release();
        let has_admitted = !state.admitted.is_empty();
        let undone = state.admitted.drain(..).filter(|admitted| !admitted.displaced_another);
        state.discarded.extend(undone.map(|admitted| admitted.id));
        let has_changes = !state.ledger.journal.changes.is_empty();
        match state.instant {
            InstantState::Publishing => return NeedsInstant(false),
            instant if has_changes && (instant != InstantState::Recovering || has_admitted) => {
                state.instant = InstantState::Recovering;
                return NeedsInstant(true);
            }
            _ => {}
        }
        // The graph cannot be told. The work goes on all the same.
        self.finish_edits(state, self.is_paused.load(Relaxed));
        state.graph_is_behind |= !state.ledger.journal.changes.is_empty();
        drop(guard);
        self.settle(core)
    }

    /// After an instant that stands: answers the calls of what has ended, empties the journal, and launches attempts.
    pub(super) fn settle(self: &Arc<Self>, core: &Core) -> NeedsInstant {
        // These hold values of the user's, whose drops may call back. So they are dropped last, with nothing borrowed.
        let (_ended, _mirrored, _retired);
        let state = &mut *self.state(core).borrow_mut();
        state.instant = InstantState::Ordinary;
        state.admitted.clear();
        self.report_changes(state);
        state.cancellations_were_read = false;
        _mirrored = self.settle_mirror(core, state.ledger());
        recycle(&mut state.ledger.journal.changes);
        recycle(&mut state.ledger.journal.replacements);
        _ended = state.ledger.roster.take_ended();

        self.launch(state);
        for follower in mem::take(&mut state.ledger.plan.followers) {
            self.follow(follower);
        }
        self.set_timers(state);
        if state.wants_room && state.has_room(&self.options) {
            state.wants_room = false;
            self.submitters.wake_first();
        }
        let needs_instant = state.ledger().needs_instant(self.is_paused.load(Relaxed));
        _retired = (state.is_closed && !needs_instant).then(|| self.wind_up(core, state));
        NeedsInstant(needs_instant)
    }

    #[inline]
    fn settle_mirror(&self, core: &Core, ledger: &Ledger) -> Option<impl Sized + use<>> {
        let mirror = &mut *self.locked(core).mirror.borrow_mut();
        let (is_kept, removed) = mirror.as_mut()?.settle(ledger, Arc::strong_count(&self.item_cells) > 1);
        Some((mirror.take_if(|_| !is_kept), removed))
    }

    fn launch(self: &Arc<Self>, State { ledger, runner, extras, .. }: &mut State) {
        let ledger: &mut Ledger = &mut **ledger;
        ledger.launch(&mut |ledger, first, number| {
            let oldest = ledger.batch_of(first).and_then(|items| items.first()).unwrap_or(&first);
            let trace = extras.get(oldest.0).and_then(|extras| extras.trace.clone());
            let links = ledger.sharing(first).iter().filter_map(|id| extras.get(id.0)?.link.clone()).collect();
            let runner = runner.as_ref().expect("a pipeline with items has not retired");
            runner.launch(self, ledger, Launch { first, number, links, trace })
        });
    }

    #[inline]
    fn set_timers(self: &Arc<Self>, state: &mut State) {
        if state.timers != [None; 2] || state.ledger().waits_for_time() {
            self.move_timers(state);
        }
    }

    fn move_timers(self: &Arc<Self>, state: &mut State) {
        let wanted = [(TimerFor::Wakes, state.ledger().next_wake()), (TimerFor::Retries, state.ledger().next_retry())];
        for (purpose, deadline) in wanted {
            let timer = &mut state.timers[purpose as usize];
            if deadline != timer.map(|key| key.deadline) {
                let set = |(deadline, runner): (_, &Arc<dyn Runner>)| {
                    self.timers.set(deadline, self.timer_owner, runner.timer(self, purpose))
                };
                mem::replace(timer, deadline.zip(state.runner.as_ref()).map(set))
                    .inspect(|old| self.timers.cancel(*old));
            }
        }
    }

    /// For a pipeline that has closed: answers its shutdowns once every item has ended, and retires it once they have
    /// stopped too. Returns what is to be dropped.
    fn wind_up(self: &Arc<Self>, core: &Core, state: &mut State) -> Option<impl Sized + use<>> {
        if state.ledger().live_count() == 0 {
            for mut shutdown in state.shutdowns.drain(..) {
                shutdown.patience.inspect(|key| self.timers.cancel(*key));
                drop(shutdown.caller.answer(Ok(Box::new(shutdown.report))));
            }
        }
        state.ledger().is_idle().then(|| {
            self.is_retired.store(true, SeqCst);
            state.drains.clear();
            let strategy = state.ledger_mut().take_strategy();
            self.set_timers(state);
            (state.runner.take(), self.locked(core).outlet.take(), strategy)
        })
    }
}
