//! What a chain can wait for, and when that wait is over.

use std::mem;

use super::outcome::Outcome;
use crate::Error;

pub(super) type Hook = Box<dyn FnOnce() + Send>;

/// All but `Promise` wait for other chains, the *members*.
pub(super) enum Awaited {
    /// With the promise's `on_cancel` hooks.
    Promise(Vec<Hook>),
    /// For the one member that a callback returned.
    Inner,
    /// For the first of two: the work, then its timer.
    Timeout,
    /// Gives `(usize, Outcome)`.
    Race,
    /// Gives `Vec<Option<Outcome>>`, with every place filled.
    All { ends: Vec<Option<Outcome>>, missing: usize, stop_at_error: bool },
}

impl Awaited {
    /// Takes the end of one member, and gives the chain's own once it is known.
    ///
    /// Called under the chain's lock, so it must not drop a user's value.
    pub(super) fn accept(&mut self, member: usize, end: Outcome) -> Option<Outcome> {
        match self {
            Awaited::Timeout if member == 1 && end.is_ok() => Some(Err(Error::TimedOut)),
            Awaited::Promise(_) | Awaited::Inner | Awaited::Timeout => Some(end),
            Awaited::Race => Some(Ok(Box::new((member, end)))),
            Awaited::All { stop_at_error: true, .. } if end.is_err() => Some(end),
            Awaited::All { ends, missing, .. } => {
                ends[member] = Some(end);
                *missing -= 1;
                (*missing == 0).then(|| Ok(Box::new(mem::take(ends)) as _))
            }
        }
    }

    /// Whether canceling a member cancels the chain. If not, the member's `Canceled` is an end like any other.
    pub(super) fn shares_cancellation(&self) -> bool {
        matches!(self, Awaited::Inner | Awaited::Timeout | Awaited::All { stop_at_error: true, .. })
    }
}
