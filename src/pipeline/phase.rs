//! The phases of an item. `guide/pipeline.md` describes how an item moves through them.

use std::sync::Arc;

use super::journal::ItemStatus;
use crate::{
    Instant,
    item::{Progress, Stage},
};

/// The ledger's handle on a running attempt.
pub(super) trait AttemptHandle: Send + Sync {
    /// Cancels the attempt. Returns whether some of its work is still running. If so, the ledger is told when that
    /// stops.
    fn cancel_attempt(self: Arc<Self>) -> bool;

    /// Cancels the attempt only if its operation has not been called yet. Returns whether it did.
    fn recall(self: Arc<Self>) -> bool;
}

/// The one record of an item's progress. All that strategies and users see of it is derived from this.
pub(super) enum Phase {
    /// Its strategy has not started it.
    Queued,
    /// A wrapper holds its start back. Or it has just become the leader of a batch, and has not been started yet.
    Held,
    /// It has joined a batch that has not begun, and is not the leader.
    Joined,
    /// It is about to fail, because it is beyond `max_queued` or a function of the strategy panicked for it.
    Refused {
        was_queued: bool,
    },
    /// The strategy has started it, and it waits for the end of the transaction or of a pause. `waits` counts the
    /// pieces of earlier work that must stop before it can begin.
    Started {
        waits: u32,
    },
    /// It has been released, and waits for earlier work to stop. When `waits` reaches zero, it is released again and
    /// begins.
    Blocked {
        waits: u32,
    },
    /// Its attempt is launched if the open transaction commits.
    Beginning,
    Attempting(Arc<dyn AttemptHandle>),
    /// It is in a batch that has begun, and is not the leader.
    Following {
        is_retrying: bool,
    },
    /// An attempt has failed. The retry is due once `until` is `None` and the failed attempt has stopped.
    AwaitingRetry {
        until: Option<Instant>,
        is_stopping: bool,
    },
    /// The strategy has been asked about the retry, and has not started it.
    RetryDue,
    /// The retry has been started, and waits for the end of the transaction or of a pause.
    RetryStarted,
    /// Its last attempt is over, and the outcomes of its batch are being published.
    Ending {
        is_stopping: bool,
    },
    /// It has ended, and its work is still under way.
    Stopping,
}

impl Phase {
    #[inline(always)]
    pub(super) fn status(&self, attempt: u32) -> ItemStatus {
        ItemStatus { progress: self.progress(), stage: self.stage(), attempt }
    }

    #[inline(always)]
    pub(super) fn progress(&self) -> Progress {
        match self {
            Phase::Queued | Phase::Refused { was_queued: true } => Progress::Queued,
            Phase::Held | Phase::Joined | Phase::Refused { .. } | Phase::Started { .. } => Progress::Starting,
            Phase::Blocked { .. } => Progress::Blocked,
            _ => Progress::Begun,
        }
    }

    #[inline(always)]
    pub(super) fn stage(&self) -> Stage {
        match self {
            Phase::AwaitingRetry { .. } | Phase::RetryDue | Phase::RetryStarted => Stage::Retrying,
            Phase::Following { is_retrying: true } => Stage::Retrying,
            _ if self.progress() <= Progress::Starting => Stage::Waiting,
            _ => Stage::Running,
        }
    }

    /// Whether the item is released at the end of the next transaction that is not paused.
    pub(super) fn awaits_release(&self) -> bool {
        matches!(self, Phase::Started { .. } | Phase::Blocked { waits: 0 } | Phase::RetryStarted)
    }
}
