//! How a pipeline closes, which items it then cancels, and when it retires.

use std::{mem, time::Duration};

use super::{
    control::{Control, PipelineState},
    finishing::Finishing,
    journal::ItemStatus,
};
use crate::{
    CancelReason,
    engine::Core,
    item::{Progress, Stage},
    sync::atomic::Ordering::SeqCst,
};

/// A write pipeline that nothing needs cancels its items if none ends for this long, pauses aside.
const FINISHING_PATIENCE: Duration = Duration::from_secs(5 * 60);

/// Why a pipeline ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    /// The program has called `dispose`.
    Disposed,
    /// Its last handle has been dropped, or its scope has closed.
    Unneeded,
}

/// Selects the items that a pipeline cancels as it closes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cancel {
    Nothing,
    /// The items that have had no attempt.
    NotBegun,
    /// The items that wait for a first attempt or for a retry.
    NotRunning,
    All,
}

impl Cancel {
    fn picks(self, item: ItemStatus) -> bool {
        match self {
            Cancel::Nothing => false,
            Cancel::NotBegun => item.progress < Progress::Begun,
            Cancel::NotRunning => item.stage != Stage::Running,
            Cancel::All => true,
        }
    }
}

impl Control {
    /// Whether the pipeline finishes its items when it is dropped or its scope closes.
    pub(super) fn finishes_items(&self, state: &PipelineState) -> bool {
        !self.options.cancel_on_dispose.unwrap_or_else(|| state.ledger().only_reads())
    }

    /// Whether the pipeline's inputs count as writes. If so, lost inputs are reported, and a `per_row` keeps them in
    /// order.
    pub(super) fn is_write_pipeline(&self, state: &PipelineState) -> bool {
        self.options.cancel_on_dispose == Some(false) || !state.ledger().only_reads()
    }

    /// Closes the pipeline, and either cancels its items or leaves them to finish.
    pub(super) fn end(&self, state: &mut PipelineState, ending: Ending) {
        let is_default = self.options.cancel_on_dispose.is_none();
        if is_default && ending == Ending::Disposed || !self.finishes_items(state) {
            state.was_told_to_cancel = true;
            return self.close(state, Cancel::All);
        }
        state.finishing.get_or_insert_with(|| Finishing::new(is_default.then_some(FINISHING_PATIENCE)));
        self.close(state, Cancel::Nothing);
    }

    /// Stops admitting, and cancels some items as `Disposed`.
    pub(super) fn close(&self, state: &mut PipelineState, cancel: Cancel) {
        if cancel != Cancel::Nothing {
            state.has_canceled_waiting_items = true;
            let ids: Vec<_> = state.ledger().live().filter(|(_, item)| cancel.picks(*item)).map(|(id, _)| id).collect();
            if !ids.is_empty() {
                state.ledger_mut().cancel(ids, CancelReason::Disposed);
                state.drains.drain(..).for_each(|mut drain| drain.cancel(CancelReason::Disposed));
            }
        }
        if !mem::replace(&mut state.is_closed, true) {
            state.ledger_mut().close();
            state.update_feed_gate(&self.options);
            self.submitters.close();
        }
    }

    /// Cancels the waiting items of a pipeline that is finishing, if its pause can never end.
    pub(super) fn give_up_if_paused_for_good(&self, core: &Core, state: &mut PipelineState) {
        let stats = state.ledger.journal.stats;
        if state.finishing.is_some()
            && stats.waiting + stats.retrying > 0
            && self.late_inputs.as_ref().is_some_and(|inputs| inputs.is_paused_for_good(core))
        {
            self.close(state, Cancel::NotRunning);
        }
    }

    /// Call this after each transaction of a closed pipeline. It answers the shutdowns once every item has ended, and
    /// retires the pipeline once all work has stopped too. Returns values of the user's, for the caller to drop.
    pub(super) fn finish_closing(&self, core: &Core, state: &mut PipelineState) -> Option<impl Sized + use<>> {
        let expects_an_input = state.feed_gate.as_ref().is_some_and(|gate| gate.has_permits_out());
        if state.ledger().live_count() == 0 && !expects_an_input {
            for mut shutdown in state.shutdowns.drain(..) {
                if let Some(timer) = shutdown.patience {
                    self.host.timers.cancel(timer);
                }
                drop(shutdown.caller.answer(Ok(Box::new(shutdown.report))));
            }
            if let Some(inputs) = &self.late_inputs {
                inputs.stop_following(core);
            }
        }
        if !state.ledger().is_idle() || expects_an_input {
            if self.is_write_pipeline(state)
                && let Some(writer) = &mut state.row_writer
            {
                writer.start_finishing(core);
            }
            return None;
        }
        self.is_retired.store(true, SeqCst);
        state.drains.clear();
        if let Some(writer) = state.row_writer.take() {
            writer.leave(core);
        }
        let strategy = state.ledger_mut().take_strategy();
        Some((state.spawner.take(), self.locked(core).outlet.take(), strategy))
    }
}
