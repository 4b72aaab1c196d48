//! The `Change` trait, and the types that describe pending changes.

use std::{any::TypeId, cell::Cell, fmt, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Key, Value};

/// Something that the user has done, and that must be sent to the server.
///
/// Two changes *conflict* if one writes a key that the other writes or needs. An outbox sends conflicting changes one
/// at a time, in the order in which they were pushed. It sends all others concurrently.
///
/// These methods must only compute a result. Like an operator's function, they may not send to the graph. The `Hash`,
/// `Eq` and `Clone` of a key must not panic.
///
/// # Changing the type in a later release
///
/// Changes are stored as JSON, so each release of your program must be able to decode the changes that earlier releases
/// stored. You can add variants, add fields with `#[serde(default)]`, and rename with `#[serde(alias)]`. Keep the old
/// variants, and keep the `Key` type. A [sealed](super::Delivery::idempotency_key) change may be sent by both releases
/// under one idempotency key, so its request must keep its meaning.
#[doc(alias = "Mutation", alias = "Command")]
pub trait Change: Value + PartialEq + Serialize + DeserializeOwned {
    /// Identifies an entity, such as a note or a row, for its whole life.
    ///
    /// An entity that is created offline keeps the key that the client gave it, so the server must store that key and
    /// send it with the row. If the server chooses an id of its own, make that a field of the row and of later changes,
    /// and fill it in with [`rebase`](Self::rebase).
    type Key: Key + Serialize + DeserializeOwned;

    /// What the server returns when it has accepted a change.
    type Answer: Value;

    /// The entities that this change writes. Their order does not matter.
    fn keys(&self) -> Vec<Self::Key>;

    /// The entities that this change only refers to, such as the parent of a new row. By default there are none.
    fn needs(&self) -> Vec<Self::Key> {
        Vec::new()
    }

    /// Returns one change that has the effect of this one followed by `later`. The default returns `None`, which keeps
    /// the two apart.
    ///
    /// The outbox calls this when `later` is pushed, if all of these hold:
    ///
    /// - This is the newest pending change that `later` conflicts with.
    /// - The two have the same keys and needs.
    /// - This change is neither [sealed](super::Delivery::idempotency_key) nor parked.
    ///
    /// The two also stay apart if this method panics, if the result has different keys or needs, or if the result
    /// [cannot be stored](super::Outbox::push).
    #[doc(alias = "coalesce")]
    fn merge(&self, _later: &Self) -> Option<Self> {
        None
    }

    /// Updates this waiting change after `done`, an earlier change that it conflicts with, has succeeded. The default
    /// returns `None`, which leaves the change as it is.
    ///
    /// Use it to fill in an id or a version that the server has chosen. The outbox parks this change if the method
    /// panics, if the result has different keys or needs, or if the result [cannot be stored](super::Outbox::push).
    ///
    /// ```
    /// use seltzer::outbox::{Change, Memory};
    /// use seltzer::{EventLoop, Graph};
    ///
    /// // The client gives each issue and comment a UUID, and the server gives each issue a number.
    /// #[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
    /// enum Op {
    ///     Open { issue: String },
    ///     Comment { comment: String, issue: String, number: Option<u32> },
    /// }
    ///
    /// impl Change for Op {
    ///     type Key = String;
    ///     type Answer = u32; // The issue's number.
    ///
    ///     fn keys(&self) -> Vec<String> {
    ///         let (Op::Open { issue: key } | Op::Comment { comment: key, .. }) = self;
    ///         vec![key.clone()]
    ///     }
    ///
    ///     fn needs(&self) -> Vec<String> {
    ///         if let Op::Comment { issue, .. } = self { vec![issue.clone()] } else { Vec::new() }
    ///     }
    ///
    ///     fn rebase(&self, _done: &Op, number: &u32) -> Option<Op> {
    ///         let Op::Comment { comment, issue, number: None } = self.clone() else { return None };
    ///         Some(Op::Comment { comment, issue, number: Some(*number) })
    ///     }
    /// }
    ///
    /// let main = EventLoop::with_virtual_time();
    /// let outbox = Graph::on(&main).outbox(Memory::new()).unwrap().run(|op, _| async move {
    ///     Ok(if let Op::Comment { number, .. } = op { number.unwrap() } else { 41 })
    /// });
    /// outbox.push(Op::Open { issue: "9b1d".into() }).unwrap();
    /// let comment = Op::Comment { comment: "4e07".into(), issue: "9b1d".into(), number: None };
    /// assert_eq!(main.block_on(outbox.push(comment).unwrap().answer()), Ok(41));
    /// ```
    fn rebase(&self, _done: &Self, _answer: &Self::Answer) -> Option<Self> {
        LAST_DEFAULT_REBASE.set(Some(TypeId::of::<Self>()));
        None
    }
}

thread_local! {
    /// The type whose default `rebase` last ran on this thread. Rust has no other way to find out whether a type has
    /// overridden a method.
    static LAST_DEFAULT_REBASE: Cell<Option<TypeId>> = const { Cell::new(None) };
}

/// Right after a call of `C::rebase`, returns whether that is the default method, which never changes anything.
pub(super) fn has_default_rebase<C: Change>() -> bool {
    LAST_DEFAULT_REBASE.get() == Some(TypeId::of::<C>())
}

/// Identifies a pending change within its outbox, even across restarts. A change that was pushed later has a greater
/// id.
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

/// A change that the server has not accepted yet. It is a row of [`Outbox::pending`](super::Outbox::pending).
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

    /// Whether the change is being stored, is waiting, is being sent or is parked.
    pub fn state(&self) -> State {
        self.state
    }

    /// The reason for the last failure or the refusal.
    pub fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }
}

/// The progress of a pending change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum State {
    /// The change is not stored yet, so a crash would lose it.
    Storing,
    /// The change is stored. It waits for an earlier change, the debounce, the concurrency limit or the end of a pause.
    Waiting,
    /// An attempt is under way.
    Sending,
    /// An attempt has failed, and the change waits to be retried.
    Retrying,
    /// The change is *parked*, because the server refused it, the operation panicked or it could not be rebased.
    ///
    /// A parked change is not sent, but replicas still show it. Later changes that conflict with it wait. This lasts,
    /// even across restarts, until you call [`retry`](super::Outbox::retry), [`replace`](super::Outbox::replace) or
    /// [`discard`](super::Outbox::discard).
    #[doc(alias = "Parked")]
    Refused,
}

/// A summary of an outbox, for a status line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// How many changes the server has not accepted yet, in any state.
    pub pending: usize,
    /// How many of those would be lost in a crash, wholly or in part.
    pub unstored: usize,
    /// How many of those are parked.
    pub refused: usize,
    /// Why the last write to the storage failed. It is `None` again once a write succeeds.
    pub storage_error: Option<String>,
}

/// The error for a change that an outbox did not accept. It gives the change back.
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
            Self::OtherKeys => f.write_str("the change has other keys or needs than the change that it replaces"),
        }
    }
}
