//! What a chain can wait for, and when that wait is over.

use std::mem;

use super::outcome::Outcome;
use crate::Error;

pub(super) type Hook = Box<dyn FnOnce() + Send>;

/// What a chain is waiting for. Except with `Promise`, it waits for other chains, which are its *members*.
pub(super) enum Awaited {
    /// The chain waits for its promise. These are the promise's `on_cancel` functions.
    Promise(Vec<Hook>),
    /// The chain waits for the one member that a callback returned.
    Inner,
    /// The chain waits for the first of two members: the work at index 0, and the timer at index 1.
    Timeout,
    /// The chain waits for its first member to settle. Its value is a `(usize, Outcome)`.
    Race,
    /// The chain waits for every member. Its value is a `Vec<Option<Outcome>>` in which every slot is filled.
    All { outcomes: Vec<Option<Outcome>>, missing: usize, stop_at_error: bool },
}

impl Awaited {
    /// Records the outcome of one member. Returns the chain's own outcome if that is now known.
    ///
    /// This is called under the chain's lock, so it must not drop a user's value.
    pub(super) fn accept(&mut self, member: usize, outcome: Outcome) -> Option<Outcome> {
        match self {
            Awaited::Timeout if member == 1 && outcome.is_ok() => Some(Err(Error::TimedOut)),
            Awaited::Promise(_) | Awaited::Inner | Awaited::Timeout => Some(outcome),
            Awaited::Race => Some(Ok(Box::new((member, outcome)))),
            Awaited::All { stop_at_error: true, .. } if outcome.is_err() => Some(outcome),
            Awaited::All { outcomes, missing, .. } => {
                outcomes[member] = Some(outcome);
                *missing -= 1;
                (*missing == 0).then(|| Ok(Box::new(mem::take(outcomes)) as _))
            }
        }
    }

    /// Returns whether canceling a member also cancels the chain. If not, the chain treats the member's `Canceled` like
    /// any other outcome.
    pub(super) fn shares_cancellation(&self) -> bool {
        matches!(self, Awaited::Inner | Awaited::Timeout | Awaited::All { stop_at_error: true, .. })
    }
}
