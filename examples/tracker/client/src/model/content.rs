//! What the middle of the page shows.

use seltzer::{Cell, Load};
use tracker_api::Hit;

use super::Connection;
use crate::server::Failure;

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Loading { done: usize, total: usize },
    CannotLoad(String),
    NoIssues,
    NoMatches,
    Rows { shown: usize, total: usize },
    NothingToSearch,
    Searching,
    SearchFailed(String),
    NoHits,
    Hits(usize),
}

impl Content {
    pub(super) fn of_list(connection: &Cell<Connection>, shown: &Cell<usize>, total: &Cell<usize>) -> Cell<Content> {
        connection.lift3(shown, total, |connection, &shown, &total| match connection {
            &Connection::Loading { done, total } => Content::Loading { done, total },
            Connection::CannotLoad(reason) => Content::CannotLoad(reason.clone()),
            _ if total == 0 => Content::NoIssues,
            _ if shown == 0 => Content::NoMatches,
            _ => Content::Rows { shown, total },
        })
    }

    /// While a search is under way, the hits of the one before it stay.
    pub(super) fn of_search(search: &Load<Vec<Hit>, Failure>, hits: usize) -> Content {
        match search.error() {
            Some(error) => Content::SearchFailed(error.to_string()),
            None if hits > 0 => Content::Hits(hits),
            None if search.is_loading() => Content::Searching,
            None if search.value().is_some() => Content::NoHits,
            None => Content::NothingToSearch,
        }
    }
}
