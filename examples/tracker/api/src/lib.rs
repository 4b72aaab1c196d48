//! The JSON messages between the issue tracker's server and its client.

mod field;
mod issue;
mod patch;
pub mod text;

use serde::{Deserialize, Serialize};

pub use field::Field;
pub use issue::{Id, Issue, Priority, Revision, Status, Summary, key_of};
pub use patch::{Base, Patch};

/// A part of the list of all issues, by ascending id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    /// Identifies the database. Revisions from different databases cannot be compared.
    pub database: String,
    /// Identifies this run of the server. From a run and a revision, the server can tell that a backup has been
    /// restored.
    pub run: String,
    /// The newest revision when the page was read. A client follows the events from the revision of the first page.
    pub revision: Revision,
    /// How many issues there are in all pages.
    pub total: usize,
    pub issues: Vec<Summary>,
    /// The `Idempotency-Key` of each of these issues that was created with one.
    pub creation_keys: Vec<(Id, String)>,
    /// The `after` of the next page, if there is one.
    pub next: Option<Id>,
}

/// One server-sent event: the present state of issues that have changed since the event before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    pub database: String,
    pub run: String,
    /// The database has never been in the state that the client named, so the client must load the list again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub diverged: bool,
    /// The revision to resume from after a lost connection.
    pub revision: Revision,
    pub issues: Vec<Summary>,
    pub deleted: Vec<Id>,
    /// The `Idempotency-Key` of each of these issues that has one. An event can arrive before the answer to a creation,
    /// and the client then recognizes its own issue by this key.
    pub creation_keys: Vec<(Id, String)>,
}

/// A part of what a search has found, best first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hits {
    pub hits: Vec<Hit>,
    /// How many there are in all parts.
    pub total: u32,
    /// The `skip` of the next part, if there is one.
    pub next: Option<u32>,
}

/// An issue that a search found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub id: Id,
    /// See [`key_of`].
    pub key: String,
    pub title: String,
    pub status: Status,
    /// Pieces of plain text from the description. Those at odd positions are the words that matched.
    pub excerpt: Vec<String>,
}

/// The body of every answer that is not a success.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub error: String,
    /// The field of the patch that caused the problem, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<Field>,
    /// Why a well-formed write could not be made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// For a conflict, the current issue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<Box<Issue>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Someone else has changed the same thing.
    Conflict,
    Deleted,
    /// The database has never had the issue.
    Missing,
}

impl Problem {
    pub fn new(error: impl Into<String>) -> Self {
        Problem { error: error.into(), field: None, cause: None, issue: None }
    }

    pub fn deleted(id: Id) -> Self {
        Problem { cause: Some(Cause::Deleted), ..Problem::new(format!("there is no issue {id}: it has been deleted")) }
    }

    pub fn missing(name: impl std::fmt::Display) -> Self {
        Problem { cause: Some(Cause::Missing), ..Problem::new(format!("there is no issue {name}")) }
    }
}
