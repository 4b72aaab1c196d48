//! What the issue tracker's server and client say to each other, as JSON.

mod issue;
mod patch;

use serde::{Deserialize, Serialize};

pub use issue::{Id, Issue, Priority, Revision, Status, Summary};
pub use patch::{Field, Patch};

/// A part of the list of all issues, by ascending id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    /// Tells one database from another, since a revision has a meaning in only one.
    pub database: String,
    /// The newest at the time of reading. Follow the events from that of the first page.
    pub revision: Revision,
    /// How many issues there are in all pages.
    pub total: usize,
    pub issues: Vec<Summary>,
    /// The `after` of the next page, if there is one.
    pub next: Option<Id>,
}

/// One server-sent event: the present state of issues that have changed since the event before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    pub database: String,
    /// Where to go on from after a lost connection.
    pub revision: Revision,
    pub issues: Vec<Summary>,
    pub deleted: Vec<Id>,
    /// The `Idempotency-Key` of each of these issues that has one. An event can overtake the answer to a creation,
    /// and by this a client knows its own issue.
    pub creation_keys: Vec<(Id, String)>,
}

/// An issue that a search found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub id: Id,
    pub title: String,
    pub status: Status,
    /// Pieces of plain text from the description. Those at odd positions are the words that matched.
    pub excerpt: Vec<String>,
}

/// The body of every answer that is not a success.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub error: String,
    /// The field of a patch that is to blame, if one is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<Field>,
}

impl Problem {
    pub fn new(error: impl Into<String>) -> Self {
        Problem { error: error.into(), field: None }
    }
}
