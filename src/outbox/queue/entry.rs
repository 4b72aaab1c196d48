//! The queue's record of one change.

use std::sync::Arc;

use super::Time;
use crate::outbox::{
    Change, Pending, State,
    content::{Content, Footprint},
};

/// What a change is waiting for. The queue's index is sorted by phase, so the order of the variants and fields matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// The change waits for an earlier change that conflicts with it.
    Blocked,
    /// The change waits for a slot. Lower tickets go first. During an outage, a change that is `in_line` also waits for
    /// the shared back-off.
    Ready { in_line: bool, ticket: u64 },
    /// The change waits until this time for the debounce.
    Debouncing(Time),
    /// The change waits until this time after a failed attempt.
    BackingOff(Time),
    /// The change has to be stored before it is sent, and writes to the storage are failing.
    Stalled,
    /// The change has a slot, and waits until its idempotency key is stored.
    Sealing,
    /// The change has a slot and is stored, so the next call of `launch` starts its attempt.
    Starting,
    /// The change has a slot, and its attempt is under way.
    Sending,
    /// The change was discarded during an attempt. It is no longer shown or stored, but it keeps its slot and blocks
    /// later changes until that attempt has stopped.
    Stopping,
    /// The change waits for the user to retry, replace or discard it.
    Parked,
    /// The change cannot be decoded. It blocks later changes until it is discarded.
    Unreadable,
}

impl Phase {
    /// The least of all `Ready` phases.
    pub(super) const READY: Self = Self::Ready { in_line: false, ticket: 0 };

    pub(super) fn has_slot(self) -> bool {
        matches!(self, Self::Sealing | Self::Starting | Self::Sending | Self::Stopping)
    }
}

#[derive(Clone)]
pub(in crate::outbox) enum Body<C: Change> {
    Readable(Arc<Content<C>>),
    Unreadable { json: Arc<str>, footprint: Arc<Footprint<C::Key>> },
}

/// One change in the queue. An entry is cheap to clone, and is always replaced as a whole.
#[derive(Clone)]
pub(in crate::outbox) struct Entry<C: Change> {
    pub(in crate::outbox) body: Body<C>,
    /// The idempotency key, once the change is sealed.
    pub(in crate::outbox) seal: Option<Arc<str>>,
    pub(super) phase: Phase,
    /// Why the last attempt failed, or why the change is parked.
    pub(super) error: Option<Arc<str>>,
    /// How many attempts have ended since the change was loaded, pushed or replaced.
    pub(super) attempts: u32,
    /// How many of those attempts count towards the back-off.
    pub(super) failures: u32,
    /// The times of the first and the last push that have merged into this entry.
    pub(super) first_pushed: Time,
    pub(super) last_pushed: Time,
    /// Whether the user pushed, retried or replaced the change during an outage. Its next attempt then skips the shared
    /// back-off.
    pub(super) skips_line: bool,
    /// The number of the write that will store the user's latest push or replacement. `None` once that is stored.
    pub(super) input_due_in: Option<u64>,
    /// Like `input_due_in`, but for any update of the stored record, such as sealing or parking.
    pub(super) record_due_in: Option<u64>,
}

impl<C: Change> Entry<C> {
    pub(super) fn new(body: Body<C>, now: Time) -> Self {
        Self {
            body,
            seal: None,
            phase: Phase::Blocked,
            error: None,
            attempts: 0,
            failures: 0,
            first_pushed: now,
            last_pushed: now,
            skips_line: false,
            input_due_in: None,
            record_due_in: None,
        }
    }

    pub(in crate::outbox) fn footprint(&self) -> &Arc<Footprint<C::Key>> {
        match &self.body {
            Body::Readable(content) => &content.footprint,
            Body::Unreadable { footprint, .. } => footprint,
        }
    }

    /// Returns `None` if the change is unreadable or discarded, and so is not pending.
    pub(in crate::outbox) fn content(&self) -> Option<&Arc<Content<C>>> {
        match &self.body {
            Body::Readable(content) if self.phase != Phase::Stopping => Some(content),
            _ => None,
        }
    }

    pub(in crate::outbox) fn parked_for(&self) -> Option<&Arc<str>> {
        self.error.as_ref().filter(|_| self.phase == Phase::Parked)
    }

    /// Whether the server may have applied the change, so that news of its rows may already include it.
    pub(in crate::outbox) fn may_have_arrived(&self) -> bool {
        self.seal.is_some() && self.phase != Phase::Parked
    }

    pub(super) fn state(&self) -> State {
        match self.phase {
            Phase::Parked => State::Refused,
            Phase::Sending => State::Sending,
            _ if self.input_due_in.is_some() => State::Storing,
            _ if self.error.is_some() => State::Retrying,
            _ => State::Waiting,
        }
    }

    pub(in crate::outbox) fn pending(&self) -> Option<Pending<C>> {
        let change = self.content()?.change.clone();
        Some(Pending { change, state: self.state(), error: self.error.clone() })
    }

    /// Whether the user would see no difference between the two.
    pub(in crate::outbox) fn looks_like(&self, other: &Self) -> bool {
        self.content().map(Arc::as_ptr) == other.content().map(Arc::as_ptr)
            && self.state() == other.state()
            && self.error == other.error
    }
}
