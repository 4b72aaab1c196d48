//! What the queue knows of one change.

use std::sync::Arc;

use super::Time;
use crate::outbox::{
    Change, Pending, State,
    content::{Content, Footprint},
};

/// What a change waits for. The order of the variants and their fields is that of the queue's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// An earlier change conflicts with it.
    Blocked,
    /// It waits for a place. Lower tickets go first. It is `in_line` unless it may skip the shared back-off.
    Ready { in_line: bool, ticket: u64 },
    /// It waits until this time for a pause in its entities' changes.
    Debouncing(Time),
    /// It waits until this time after a failure.
    BackingOff(Time),
    /// It has to be written before it is sent, and the storage is failing.
    Stalled,
    /// It has a place, and waits for the write that stores its seal.
    Sealing,
    /// It has a place and is stored, so its attempt begins at the next opportunity.
    Starting,
    /// It has a place, and its attempt is under way.
    Sending,
    /// It was discarded during an attempt. It is no longer shown or stored, but it keeps its place and holds back the
    /// changes behind it until that attempt has stopped.
    Stopping,
    /// It waits for the user to retry, replace or discard it.
    Parked,
    /// It cannot be decoded. It holds back the changes behind it until it is discarded.
    Unreadable,
}

impl Phase {
    /// The least of all `Ready` phases.
    pub(super) const READY: Self = Self::Ready { in_line: false, ticket: 0 };

    pub(super) fn has_place(self) -> bool {
        matches!(self, Self::Sealing | Self::Starting | Self::Sending | Self::Stopping)
    }
}

#[derive(Clone)]
pub(in crate::outbox) enum Body<C: Change> {
    Readable(Arc<Content<C>>),
    Unreadable { json: Arc<str>, footprint: Arc<Footprint<C::Key>> },
}

/// It is cheap to clone, and is replaced as a whole.
#[derive(Clone)]
pub(in crate::outbox) struct Entry<C: Change> {
    pub(in crate::outbox) body: Body<C>,
    /// Its idempotency key, once it is sealed.
    pub(in crate::outbox) seal: Option<Arc<str>>,
    pub(super) phase: Phase,
    /// The reason for its last failure, or for which it is parked.
    pub(super) error: Option<Arc<str>>,
    /// How many attempts have ended since it was loaded, pushed or replaced.
    pub(super) attempts: u32,
    /// How many of those count towards its back-off.
    pub(super) failures: u32,
    /// When the first and the last of the changes that have merged into it were pushed.
    pub(super) first_pushed: Time,
    pub(super) last_pushed: Time,
    /// Whether the user made it during a shared back-off, which its next attempt then skips.
    pub(super) skips_line: bool,
    /// The number of the write that will store the user's latest input to it, unless that is stored.
    pub(super) input_due_in: Option<u64>,
    /// The same for all that has happened to it, such as its seal.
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

    /// `None` if it is unreadable or discarded, and so is not pending.
    pub(in crate::outbox) fn content(&self) -> Option<&Arc<Content<C>>> {
        match &self.body {
            Body::Readable(content) if self.phase != Phase::Stopping => Some(content),
            _ => None,
        }
    }

    pub(in crate::outbox) fn parked_for(&self) -> Option<&Arc<str>> {
        self.error.as_ref().filter(|_| self.phase == Phase::Parked)
    }

    /// Whether the server may have applied it, so that news of its rows may include it.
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
