//! What `tracing` shows of an item: a span around its operation, and an event for each transition.
//!
//! An item's span is a child of the span that it was sent or executed in. But operations that send each other's inputs
//! would nest their spans without end. So if an operation sends an input, the new span is a sibling of that operation's
//! span. The same holds for calls of `execute` beyond [`DEEPEST`] levels.

use std::{cell::RefCell, sync::Arc};

use tracing::{Level, Span};

use crate::{
    item::{ItemId, Stage},
    sync::thread_local,
};

const TARGET: &str = "seltzer::pipeline";
const DEEPEST: u32 = 8;

thread_local! {
    /// The trace of the item whose operation this thread is running.
    static RUNNING: RefCell<Option<Arc<Trace>>> = const { RefCell::new(None) };
}

/// The tracing context in which an input was sent.
#[derive(Clone)]
pub(super) struct Origin {
    span: Span,
    /// How many calls of `execute` lead to it.
    depth: u32,
}

pub(super) struct Trace {
    /// Disabled unless `DEBUG` is on.
    span: Span,
    origin: Origin,
}

impl Origin {
    /// The origin of a value that the source has fired. Returns `None` if the item's span would be disabled.
    #[inline]
    pub(super) fn of_send() -> Option<Self> {
        (tracing::level_enabled!(Level::DEBUG) && tracing::span_enabled!(target: TARGET, Level::DEBUG))
            .then(|| Self::here(0))
    }

    /// The origin of a call of `execute`. The operation logs in the caller's span even if the item's own span is
    /// disabled.
    pub(super) fn of_call() -> Self {
        Self::here(DEEPEST)
    }

    fn here(deepest: u32) -> Self {
        match RUNNING.try_with(|running| running.borrow().clone()).ok().flatten() {
            Some(running) if running.origin.depth >= deepest => running.origin.clone(),
            Some(running) => Self { span: Span::current(), depth: running.origin.depth + 1 },
            None => {
                // An operation may have handed its span to a task of its own, and how deep that is cannot be known.
                let is_item = |span: &Span| span.metadata().is_some_and(|about| about.target() == TARGET);
                Self { span: Some(Span::current()).filter(|span| !is_item(span)).unwrap_or_else(Span::none), depth: 0 }
            }
        }
    }
}

impl Trace {
    pub(super) fn new(id: ItemId, origin: Origin) -> Option<Arc<Self>> {
        let span = tracing::debug_span!(target: TARGET, parent: &origin.span, "item", id = id.0);
        (!span.is_disabled() || !origin.span.is_disabled()).then(|| Arc::new(Self { span, origin }))
    }

    /// Runs a part of an operation: in `span` if one is given, and else in that of the item.
    #[inline]
    pub(super) fn within<R>(trace: Option<&Arc<Self>>, span: Option<&Span>, work: impl FnOnce() -> R) -> R {
        if trace.is_none() && span.is_none() {
            return work();
        }
        let own = trace.map(|trace| if trace.span.is_disabled() { &trace.origin.span } else { &trace.span });
        let _entered = span.or(own).map(Span::enter);
        let _running =
            trace.map(|trace| Restore(RUNNING.try_with(|running| running.replace(Some(trace.clone()))).ok()));
        work()
    }
}

struct Restore(Option<Option<Arc<Trace>>>);

impl Drop for Restore {
    fn drop(&mut self) {
        if let Some(before) = self.0.take() {
            let _ = RUNNING.try_with(|running| running.replace(before));
        }
    }
}

#[inline]
pub(super) fn is_on() -> bool {
    tracing::level_enabled!(Level::DEBUG)
}

/// Logs a transition. `is_new` says whether the item has just been admitted.
pub(super) fn announce(trace: Option<&Trace>, stage: Stage, attempt: u32, is_new: bool) {
    let span = trace.and_then(|trace| trace.span.id());
    match stage {
        Stage::Waiting if is_new => tracing::debug!(target: TARGET, parent: span, "admitted"),
        Stage::Waiting => tracing::debug!(target: TARGET, parent: span, "paused"),
        Stage::Running => tracing::debug!(target: TARGET, parent: span, attempt, "running"),
        Stage::Retrying => tracing::debug!(target: TARGET, parent: span, attempt, "retrying"),
        Stage::Succeeded => tracing::debug!(target: TARGET, parent: span, attempt, "succeeded"),
        Stage::Failed => tracing::debug!(target: TARGET, parent: span, attempt, "failed"),
        Stage::Canceled(reason) => tracing::debug!(target: TARGET, parent: span, ?reason, "canceled"),
    }
}
