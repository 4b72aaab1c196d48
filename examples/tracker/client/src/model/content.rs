//! What the middle of the page shows.

use seltzer::Cell;

use super::{Address, Connection};

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Loading {
        done: usize,
        total: usize,
    },
    CannotLoad(String),
    NoIssues,
    NoMatches,
    Rows {
        shown: usize,
        total: usize,
    },
    NothingToSearch,
    Searching,
    SearchFailed(String),
    NoHits,
    /// How many there are, fetched or not.
    Hits(usize),
}

impl Content {
    pub(super) fn of(
        address: &Cell<Address>,
        connection: &Cell<Connection>,
        shown: &Cell<usize>,
        total: &Cell<usize>,
        search: &Cell<Content>,
    ) -> Cell<Content> {
        let (address, connection, search) = (address.clone(), connection.clone(), search.clone());
        let (shown, total) = (shown.clone(), total.clone());
        address.graph().compute(move |read| match (read.get(&connection), read.get(&shown), read.get(&total)) {
            (Connection::Loading { done, total }, ..) => Content::Loading { done, total },
            (Connection::CannotLoad(reason), ..) => Content::CannotLoad(reason),
            _ if read.with(&address, |address| address.is_full_text) => read.get(&search),
            (_, _, 0) => Content::NoIssues,
            (_, 0, _) => Content::NoMatches,
            (_, shown, total) => Content::Rows { shown, total },
        })
    }
}
