//! The end of a pipeline's transaction: its last edits, and what follows when it commits or fails.
//!
//! A strategy cannot be rolled back. So after a failed transaction the journal is kept, no attempt starts, and another
//! transaction brings the views up to date with the ledger.

use std::{mem, sync::Arc};

use smallvec::SmallVec;

use super::{
    control::{Control, PipelineState, TimerFor, TransactionState},
    ending::Cancel,
    host::Owner,
    ledger::Ledger,
    run::{Inputs, Run},
};
use crate::{CancelReason, Error, engine::Core, graph::timers::Expire};

/// What the pipeline must do after a failed transaction.
#[must_use]
pub(super) enum Recovery {
    /// The transaction was publishing an outcome, and the publisher will retry.
    LeaveToPublisher,
    /// The pipeline must open a transaction of its own to update its views.
    NeedsTransaction,
    /// The changes are settled as if the transaction had committed.
    Settle,
}

impl Control {
    /// Makes the last edits of a transaction. It cancels what a failed transaction admitted, releases the started
    /// items, and refuses those beyond `max_queued`.
    ///
    /// `paused` is the value of the pause's cell in this transaction, or `None` for its committed value.
    pub(super) fn finish_edits(&self, core: &Core, state: &mut PipelineState, paused: Option<bool>) {
        if !state.discarded.is_empty() {
            let discarded = mem::take(&mut state.discarded);
            state.ledger_mut().cancel(discarded, CancelReason::Discarded);
        }
        if let Some(misuse) = state.ledger_mut().take_misuse() {
            self.engine.report(misuse);
        }
        if let Some(panic) = state.ledger_mut().take_panic() {
            self.engine.report(panic);
            self.close(state, if self.finishes_items(state) { Cancel::NotBegun } else { Cancel::All });
        }
        let is_paused = paused.unwrap_or_else(|| self.late_inputs.as_ref().is_some_and(|inputs| inputs.is_paused()))
            || state.waits_for_older_row && self.is_write_pipeline(state);
        state.is_pausing = is_paused;
        state.ledger_mut().release_or_recall(is_paused);
        if is_paused {
            self.give_up_if_paused_for_good(core, state);
        }
        if !state.ledger.rejected.is_empty() {
            let rejected = mem::take(&mut state.ledger.rejected);
            state.refused.extend(rejected.into_iter().map(|(id, panic)| (id, Error::Panicked(panic))));
        }
        if let Some(room) = self.options.max_queued {
            refuse_beyond(room, state);
        }
        state.times.date(state.ledger.journal.has_times_to_store);
    }

    /// Records the commit. It runs before any listener is called.
    pub(super) fn commit(&self, core: &Core) {
        let state = &mut *self.state(core).borrow_mut();
        (state.transaction, state.graph_is_behind) = (TransactionState::Committed, false);
        let has_canceled = state.committed_stats.canceled != state.ledger.journal.stats.canceled;
        state.cancellations_were_read = has_canceled && self.canceled_is_read(core);
        state.committed_stats = state.ledger.journal.stats;
        state.is_paused = state.is_pausing;
        let now = state.times.last_read();
        state.ledger_mut().commit_times(now);
    }

    /// Rolls back what can be rolled back after a failed transaction, and says what must follow.
    pub(super) fn recover(&self, core: &Core) -> Recovery {
        let state = &mut *self.state(core).borrow_mut();
        state.ledger_mut().undo_release();
        let has_admitted = !state.admitted.is_empty();
        let undone = state.admitted.drain(..).filter(|admitted| !admitted.displaced_another);
        state.discarded.extend(undone.map(|admitted| admitted.id));
        let has_changes = !state.ledger.journal.changes.is_empty();
        match state.transaction {
            TransactionState::Publishing => return Recovery::LeaveToPublisher,
            transaction if has_changes && (transaction != TransactionState::Recovering || has_admitted) => {
                state.transaction = TransactionState::Recovering;
                return Recovery::NeedsTransaction;
            }
            _ => {}
        }
        // No transaction can commit these changes. The work goes on, and the views catch up later.
        self.finish_edits(core, state, None);
        state.is_paused = state.is_pausing;
        state.graph_is_behind |= !state.ledger.journal.changes.is_empty();
        let now = state.times.last_read();
        state.ledger_mut().commit_times(now);
        Recovery::Settle
    }

    /// Reports what is in the journal, which the caller then empties.
    #[inline]
    pub(super) fn report_journal(&self, state: &mut PipelineState) {
        state.transaction = TransactionState::Ordinary;
        state.admitted.clear();
        self.report_changes(state);
        state.cancellations_were_read = false;
    }

    /// Applies the journal to the snapshot behind `items`. Returns the user's values, to be dropped with nothing borrowed.
    pub(super) fn settle_mirror(&self, core: &Core, ledger: &Ledger) -> Option<impl Sized + use<>> {
        let mirror = &mut *self.locked(core).mirror.borrow_mut();
        let (is_kept, removed) = mirror.as_mut()?.settle(ledger, Arc::strong_count(&self.item_cells) > 1);
        Some((mirror.take_if(|_| !is_kept), removed))
    }

    /// Makes an attempt for each item or batch that was released. Their tasks are spawned once the lock is released.
    pub(super) fn launch(
        &self,
        PipelineState { ledger, spawner, extras, .. }: &mut PipelineState,
        owner: &dyn Fn() -> Arc<dyn Owner>,
    ) {
        let ledger: &mut Ledger = &mut **ledger;
        ledger.launch(&mut |ledger, leader, number| {
            let ids = ledger.items_led_by(leader);
            let is_batch = ledger.batch_of(leader).is_some();
            let mut inputs = Inputs { items: SmallVec::new(), is_batch, links: SmallVec::new() };
            for id in &ids {
                inputs.items.push((self.share_item)(ledger.roster.live(*id)));
                if let Some(link) = extras.get(id.0).and_then(|extras| extras.link.as_ref()) {
                    inputs.links.push(link.clone());
                }
            }
            let trace = extras.get(ids.first().unwrap_or(&leader).0).and_then(|extras| extras.trace.clone());
            let run = Run::new(owner(), leader, number, ids, inputs, trace);
            let spawner = spawner.as_ref().expect("the pipeline dropped its outlet while it still had items");
            spawner.spawn_after_unlock(run.clone(), ledger.journal.stats.running);
            run
        });
    }

    /// Tells the calls of `submit` and the feeds that wait for room how much there is.
    #[inline]
    pub(super) fn wake_producers(&self, state: &mut PipelineState) {
        if state.wants_room && state.has_room(&self.options) {
            state.wants_room = false;
            self.submitters.wake_first();
        }
        state.update_feed_gate(&self.options);
    }

    /// Sets, moves or cancels the pipeline's timers. `timer` creates the callback for a new one.
    #[inline]
    pub(super) fn set_timers(&self, state: &mut PipelineState, timer: &dyn Fn(TimerFor) -> Arc<dyn Expire>) {
        let live = state.ledger().live_count();
        if let Some(finishing) = &mut state.finishing {
            finishing.update(&self.host.clock, live, state.is_paused);
        } else if state.timers == [None; 3] && !state.ledger().waits_for_time() {
            return;
        }
        for (purpose, deadline) in state.deadlines() {
            let set = &mut state.timers[purpose as usize];
            if deadline != set.map(|key| key.deadline)
                && let Some(old) = mem::replace(set, deadline.map(|time| self.host.set_timer(time, timer(purpose))))
            {
                self.host.timers.cancel(old);
            }
        }
    }
}

fn refuse_beyond(room: usize, PipelineState { admitted, ledger, refused, .. }: &mut PipelineState) {
    let ledger: &mut Ledger = &mut **ledger;
    for id in admitted.iter().filter(|admitted| admitted.may_refuse).map(|admitted| admitted.id) {
        if ledger.refuse_beyond(room, id) {
            refused.push((id, Error::QueueFull));
        }
    }
}
