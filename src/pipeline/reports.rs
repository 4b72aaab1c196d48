//! Reporting how an item has ended: to its caller, to a shutdown, or to `on_unhandled` if nothing else receives it.

use super::{
    control::{Control, PipelineState, UnfinishedReason},
    erased::Failure,
    journal::{Change, ItemStatus},
    ledger::Ledger,
    outlet::Outlet,
    trace,
};
use crate::{
    CancelReason, Error,
    engine::Core,
    item::{Progress, Stage},
};

impl Outlet {
    /// Whether the program reads `outcomes`. The pipeline's own nodes do not count.
    pub(super) fn outcomes_are_read(&self, core: &Core) -> bool {
        self.any_reader(core, |kind, _| !matches!(kind, "results" | "results_in_order" | "errors"))
    }

    /// Whether the program reads `errors`, or the stream of a sink that was given to `errors_to`.
    pub(super) fn errors_are_read(&self, core: &Core) -> bool {
        self.any_reader(core, |kind, is_read| kind == "errors" && is_read)
            || self.error_sinks.iter().any(|(sink, _)| core.has_dependents(sink))
    }

    fn any_reader(&self, core: &Core, test: fn(&str, bool) -> bool) -> bool {
        self.node.as_ref().is_some_and(|node| core.any_dependent(node, test))
    }
}

impl Control {
    pub(super) fn canceled_is_read(&self, core: &Core) -> bool {
        core.any_dependent(&self.node(core), |kind, is_read| kind == "canceled" && is_read)
    }

    /// Reports the changes in the journal to tracing, callers, shutdowns and `on_unhandled`.
    #[inline]
    pub(super) fn report_changes(&self, state: &mut PipelineState) {
        let may_be_lost = |change: &Change| {
            matches!(change.after.stage, Stage::Canceled(CancelReason::Disposed | CancelReason::Discarded))
        };
        if state.extras.len() > 0
            || state.unhandled_failure.is_some()
            || trace::is_on()
            || state.ledger.journal.stats.canceled > 0 && state.ledger.journal.changes.iter().any(may_be_lost)
        {
            self.report_each_change(state);
        }
    }

    fn report_each_change(&self, state: &mut PipelineState) {
        if state.extras.len() > 0 {
            link_replacements(state);
        }
        let reports_losses = !state.cancellations_were_read && self.is_write_pipeline(state);
        let PipelineState { ledger, extras, shutdowns, unhandled_failure, was_told_to_cancel, .. } = state;
        for change in ledger.journal.changes.iter().filter(|change| change.is_transition) {
            let ItemStatus { progress, stage, attempt } = change.after;
            let trace = extras.get(change.id.0).and_then(|extras| extras.trace.as_deref());
            trace::announce(trace, stage, attempt, change.before.is_none());
            let Some(place) = change.ended else { continue };
            let was_admitted = change.before.is_some();
            let unhandled: Option<Failure> = match stage {
                Stage::Canceled(CancelReason::Disposed) if was_admitted => {
                    for shutdown in &mut *shutdowns {
                        let reason = if progress == Progress::Begun {
                            UnfinishedReason::Interrupted
                        } else {
                            UnfinishedReason::NeverBegun
                        };
                        shutdown.report.push((change.id, (self.share_item)(ledger.roster.ended(place)), reason));
                    }
                    let is_lost = reports_losses && shutdowns.is_empty() && !*was_told_to_cancel;
                    is_lost.then_some(Error::Canceled(CancelReason::Disposed))
                }
                Stage::Canceled(reason @ (CancelReason::Disposed | CancelReason::Discarded)) => {
                    reports_losses.then_some(Error::Canceled(reason))
                }
                _ => unhandled_failure.take_if(|(id, _)| *id == change.id).map(|(_, failure)| failure),
            };
            let unhandled = self.source.zip(unhandled);
            // Dropping a caller settles its call. If the item's outcome was published, the caller already holds it.
            if let Some(mut caller) = extras.remove(change.id.0).and_then(|extras| extras.caller) {
                if let Stage::Canceled(reason) = stage {
                    caller.cancel(reason);
                }
                caller.report = unhandled.map(|(source, error)| source.report_unless_handled(&self.engine, error));
            } else if let Some((source, error)) = unhandled {
                source.report(&self.engine, error);
            }
        }
    }
}

/// Points the link of each item that was replaced at the item that replaced it.
fn link_replacements(PipelineState { ledger, extras, .. }: &mut PipelineState) {
    let ledger: &Ledger = &**ledger;
    for &(old, new) in &ledger.journal.replacements {
        let Some(link) = extras.get(old.0).and_then(|extras| extras.link.clone()) else { continue };
        if ledger.is_live(old) {
            continue;
        }
        if extras.get(new.0).is_none() && ledger.is_live(new) {
            extras.insert(new.0, Default::default());
        }
        if let Some(new) = extras.get_mut(new.0) {
            link.0.replaced_by.get_or_init(|| new.link.get_or_insert_default().clone());
        }
    }
}
