//! The progress of saving, for each issue and in total.

use seltzer::{Cell, outbox::State};

use super::issues::{Issues, Unsent};

/// An issue with several changes has the greatest of their states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SaveState {
    Saved,
    /// It waits for a pause in the typing, or for its turn.
    Edited,
    Saving,
    /// An attempt has failed, and more will follow.
    Waiting,
    /// The user has to change the text, or to choose.
    Refused,
}

impl SaveState {
    pub(super) fn of(unsent: Option<&Unsent>) -> Self {
        let states = unsent.into_iter().flat_map(Unsent::values).map(|pending| match pending.state() {
            State::Refused => SaveState::Refused,
            _ if pending.error().is_some() => SaveState::Waiting,
            State::Sending => SaveState::Saving,
            _ => SaveState::Edited,
        });
        states.max().unwrap_or(SaveState::Saved)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Saving {
    /// How many issues have changes that the server has not taken, and how many of those it has refused.
    pub unsaved: usize,
    pub refused: usize,
    /// Why the oldest change that is being tried again has failed.
    pub failure: Option<String>,
    /// Whether closing the tab now would lose a change.
    pub is_unstored: bool,
    pub storage_error: Option<String>,
}

impl Saving {
    pub(super) fn of(issues: &Issues) -> Cell<Saving> {
        let (unsaved, status) = (issues.unsent.count(), issues.outbox.status());
        let refused = issues.unsent.filter(|_, unsent| SaveState::of(Some(unsent)) == SaveState::Refused).count();
        let failures = (issues.outbox.pending())
            .filter_map(|_, pending| pending.error().filter(|_| pending.state() != State::Refused).map(String::from));
        unsaved.graph().compute(move |read| {
            let status = read.get(&status);
            Saving {
                unsaved: read.get(&unsaved),
                refused: read.get(&refused),
                failure: read.rows(&failures, |all| all.get_index(0).map(|(_, reason)| reason.clone())),
                is_unstored: status.unstored > 0,
                storage_error: status.storage_error,
            }
        })
    }
}
