//! Admitting inputs, and applying what the cancel streams fire.

use std::any::Any;

use super::{
    caller::Caller,
    control::{Admitted, Control, Extras, PipelineState},
    late_inputs::Matcher,
    link::ItemLink,
    trace::{Origin, Trace},
};
use crate::{CancelReason, engine::Core, item::ItemId};

/// How an input reached the pipeline.
pub(super) enum Arrival {
    /// The source stream has fired it.
    Sent,
    Called(Call),
    /// A feed has taken it from its source while there was room, and before the pipeline closed.
    Fed,
}

/// A call of `execute` or `submit`.
pub(super) struct Call {
    pub(super) caller: Caller,
    pub(super) link: ItemLink,
    pub(super) origin: Origin,
    /// Whether the call has already waited for room, in which case `max_queued` does not refuse it.
    pub(super) has_room: bool,
}

impl Control {
    /// Admits an input in the open transaction. `item` is an `Option<Item<I>>` with the ledger's next id.
    pub(super) fn admit(&self, state: &mut PipelineState, item: &mut dyn Any, arrival: Arrival) {
        let (id, is_fed) = (state.ledger().next_id(), matches!(arrival, Arrival::Fed));
        let (caller, link, origin, may_refuse) = match arrival {
            Arrival::Called(call) => (Some(call.caller), Some(call.link), Some(call.origin), !call.has_room),
            Arrival::Sent | Arrival::Fed => (None, None, Origin::of_send(), !is_fed),
        };
        let trace = origin.and_then(|origin| Trace::new(id, origin));
        if caller.is_some() || trace.is_some() {
            state.extras.insert(id.0, Extras { caller, link, trace });
        }
        if state.is_closed && !is_fed {
            return state.ledger_mut().cancel_unadmitted(item, CancelReason::Disposed);
        }
        let displaced_another = state.ledger_mut().admit(item);
        state.admitted.push(Admitted { id, displaced_another, may_refuse });
        // A feed may have held this value while the pipeline closed. Treat it like the items that were waiting then.
        if state.has_canceled_waiting_items {
            state.ledger_mut().cancel([id], CancelReason::Disposed);
        } else if state.is_closed {
            state.ledger_mut().flush();
        }
    }

    /// Cancels the items that any of `matchers` accepts. The pipeline's node must run in the open transaction.
    pub(super) fn cancel_matching<'a>(&self, core: &Core, matchers: impl Iterator<Item = &'a Matcher> + Clone) {
        if matchers.clone().next().is_none() {
            return;
        }
        let state = self.state(core).borrow();
        let matches = |id: &ItemId| matchers.clone().any(|test| test(core, state.ledger.roster.live(*id)));
        let ids: Vec<_> = state.ledger().live().map(|(id, _)| id).filter(matches).collect();
        drop(state);
        self.state(core).borrow_mut().ledger_mut().cancel(ids, CancelReason::Requested);
    }
}
