//! A change, and what an outbox says about those that are pending.

use std::{fmt, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Key, Value};

/// Something that the user did, which the server must hear of.
///
/// Two changes *conflict* if one writes a key that the other writes or needs. An outbox sends those one at a time, in
/// the order of pushing, and all others side by side.
///
/// Changes are stored as JSON, so a later release of your program must be able to decode those of an earlier one.
/// These methods compute and do not send, like an operator's function. A key's `Hash`, `Eq` and `Clone` must not panic.
#[doc(alias = "Mutation", alias = "Command")]
pub trait Change: Value + PartialEq + Serialize + DeserializeOwned {
    /// Names an entity for good.
    ///
    /// An entity that is made offline keeps the key that the client gave it, so the server must send that key with the
    /// row. A number that the server chooses is a field of the row, and of later changes.
    type Key: Key + Serialize + DeserializeOwned;

    /// What the server says when it has taken a change.
    type Answer: Value;

    /// The entities that it writes. Their order does not matter.
    fn keys(&self) -> Vec<Self::Key>;

    /// The entities that it only refers to, such as its parent. The default is none.
    fn needs(&self) -> Vec<Self::Key> {
        Vec::new()
    }

    /// One change that does what this one and then `later` do. The default is `None`, which keeps them apart.
    ///
    /// It is asked when `later` is pushed, if this is the last change that `later` conflicts with, has the same keys
    /// and needs, and is neither [sealed](super::Delivery::idempotency_key) nor parked. The two stay apart if it
    /// panics, or if the result has other keys or needs or [cannot be stored](super::Outbox::push).
    #[doc(alias = "coalesce")]
    fn merge(&self, _later: &Self) -> Option<Self> {
        None
    }

    /// What this waiting change becomes now that `done`, which it conflicts with, has succeeded. The default is `None`,
    /// which leaves it as it is.
    ///
    /// Use it to fill in an id or a version that the server has chosen. This change is parked if it panics, or if the
    /// result has other keys or needs or [cannot be stored](super::Outbox::push).
    fn rebase(&self, _done: &Self, _answer: &Self::Answer) -> Option<Self> {
        None
    }
}

/// Names a pending change in its outbox, also across restarts. A change that was pushed later has a greater id.
///
/// After a restart, the id of a change that has left the outbox may be used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChangeId(pub(super) u64);

/// Shows the number.
impl fmt::Display for ChangeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A change that the server has not taken yet: a row of [`Outbox::pending`](super::Outbox::pending).
#[derive(Clone, Debug, PartialEq)]
pub struct Pending<C> {
    pub(super) change: Arc<C>,
    pub(super) state: State,
    pub(super) error: Option<Arc<str>>,
}

impl<C> Pending<C> {
    /// The change as it will be sent, after any merging and rebasing.
    pub fn change(&self) -> &C {
        &self.change
    }

    /// How far it has come.
    pub fn state(&self) -> State {
        self.state
    }

    /// The reason for the last failure or the refusal.
    pub fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }
}

/// How far a pending change has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum State {
    /// It would not survive a crash yet.
    Storing,
    /// It is stored, and waits for an earlier change, the debounce, a free place or the end of a pause.
    Waiting,
    /// An attempt is under way.
    Sending,
    /// An attempt has failed, and it waits for the next.
    Retrying,
    /// It is parked, because the server refused it, the operation panicked or it could not be rebased.
    ///
    /// It stays on screen, and the changes behind it wait, until [`retry`](super::Outbox::retry),
    /// [`replace`](super::Outbox::replace) or [`discard`](super::Outbox::discard).
    #[doc(alias = "Parked")]
    Refused,
}

/// A summary of an outbox, for a status line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// How many changes the server has not taken yet, in any state.
    pub pending: usize,
    /// How many of those would be lost in a crash, wholly or in part.
    pub unstored: usize,
    /// How many of those are parked.
    pub refused: usize,
    /// Why the last write to the storage failed, until one succeeds.
    pub storage_error: Option<String>,
}

/// Says why an outbox did not accept a change, and gives the change back.
pub struct Rejected<C> {
    pub(super) change: C,
    pub(super) reason: Rejection,
}

impl<C> Rejected<C> {
    /// The change that was not accepted.
    pub fn into_change(self) -> C {
        self.change
    }
}

impl<C> fmt::Debug for Rejected<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rejected").field(&self.reason.to_string()).finish()
    }
}

impl<C> fmt::Display for Rejected<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reason.fmt(f)
    }
}

impl<C> std::error::Error for Rejected<C> {}

#[derive(Debug)]
pub(super) enum Rejection {
    Closed,
    NotParked,
    Encoding(serde_json::Error),
    NotEqualWhenDecoded,
    TooLarge { bytes: usize },
    OtherKeys,
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closed => f.write_str("the outbox is closed"),
            Self::NotParked => f.write_str("the change to be replaced is not parked"),
            Self::Encoding(error) => write!(f, "the change cannot be stored as JSON and read back: {error}"),
            Self::NotEqualWhenDecoded => f.write_str(
                "the change does not come back equal from JSON: look for NaN, `Some(None)` or a field that is skipped",
            ),
            Self::TooLarge { bytes } => write!(f, "the change takes {bytes} bytes as JSON, and the limit is 16 MiB"),
            Self::OtherKeys => f.write_str("the change has other keys or needs than the one that it replaces"),
        }
    }
}
