//! Where an item is on its way. The contributors' guide has the table of transitions.

use std::sync::Arc;

use crate::{
    Instant,
    item::{Progress, Stage},
};

/// An attempt, as the ledger knows it.
pub(super) trait Halt: Send + Sync {
    /// Cancels it. Returns whether work of it is still under way, in which case the ledger is told when that stops.
    fn halt(self: Arc<Self>) -> bool;

    /// Cancels it if its operation has not been called, so that it never is. Returns whether it did.
    fn recall(self: Arc<Self>) -> bool;
}

/// The one record of an item's progress. All that strategies and users see of it is derived from this.
pub(super) enum Phase {
    /// Its strategy has not started it.
    Queued,
    /// Its start is held back by a wrapper, or has yet to be planned for the new first of a batch.
    Held,
    /// It is in a batch that has not begun, behind the first.
    Joined,
    /// It is beyond `max_queued`, and is about to fail.
    Refused {
        was_queued: bool,
    },
    /// It has been started, and waits for the end of the instant or of a pause. It then has `waits` to sit out.
    Started {
        waits: u32,
    },
    /// It waits for earlier work to stop. With no waits left, it begins as one that is `Started` does.
    Blocked {
        waits: u32,
    },
    /// Its attempt is launched if the open instant commits.
    Beginning,
    Attempting(Arc<dyn Halt>),
    /// It is in a batch that has begun, behind the first.
    Following {
        is_retrying: bool,
    },
    /// An attempt has failed. The retry is due when there is no time to wait for, and that attempt has stopped.
    AwaitingRetry {
        until: Option<Instant>,
        is_stopping: bool,
    },
    /// The strategy has been asked about the retry, and has not started it.
    RetryDue,
    /// The retry has been started, and waits for the end of the instant or of a pause.
    RetryStarted,
    /// Its last attempt is over, and the ends of the batch are being published.
    Ending {
        is_stopping: bool,
    },
    /// It has ended, and its work is still under way.
    Stopping,
}

impl Phase {
    pub(super) fn progress(&self) -> Progress {
        match self {
            Phase::Queued | Phase::Refused { was_queued: true } => Progress::Queued,
            Phase::Held | Phase::Joined | Phase::Refused { .. } | Phase::Started { .. } => Progress::Starting,
            Phase::Blocked { .. } => Progress::Blocked,
            _ => Progress::Begun,
        }
    }

    pub(super) fn stage(&self) -> Stage {
        match self {
            Phase::AwaitingRetry { .. } | Phase::RetryDue | Phase::RetryStarted => Stage::Retrying,
            Phase::Following { is_retrying: true } => Stage::Retrying,
            _ if self.progress() <= Progress::Starting => Stage::Waiting,
            _ => Stage::Running,
        }
    }

    /// Whether the end of an instant that is not paused moves it on.
    pub(super) fn awaits_release(&self) -> bool {
        matches!(self, Phase::Started { .. } | Phase::Blocked { waits: 0 } | Phase::RetryStarted)
    }
}
