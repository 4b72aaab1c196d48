//! An issue as the list knows it.

use std::{fmt::Write, sync::Arc};

use serde::{Deserialize, Serialize, Serializer};
use tracker_api::{Field, Id, Priority, Revision, Status, Summary, text::fold_into};

/// Identifies an issue from the moment that a page creates it. See [`tracker_api::key_of`].
pub type Key = Arc<str>;

/// A deleted issue keeps its row until the next visit, so that it can stay open and be restored.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Stored<String>")]
pub struct Row {
    /// `None` until the server has created the issue.
    pub id: Option<Id>,
    pub revision: Revision,
    pub title: String,
    pub status: Status,
    pub assignee: String,
    pub priority: Priority,
    pub updated: i64,
    pub is_deleted: bool,
    /// The title, the assignee and the id, a line each, for the filter and the sort to compare as bytes.
    pub(super) folded: String,
}

/// A row in the browser's storage. Rows that cannot be read are fetched again, so this can change between releases.
type Stored<Text> = (Option<Id>, Revision, Text, Status, Text, Priority, i64, bool);

impl Row {
    pub fn new(issue: Summary, is_deleted: bool) -> Self {
        let Summary { id, revision, title, status, assignee, priority, updated } = issue;
        Row::from((Some(id), revision, title, status, assignee, priority, updated, is_deleted))
    }

    /// `None` for the description, which a row does not have.
    pub fn get(&self, field: Field) -> Option<&str> {
        match field {
            Field::Title => Some(&self.title),
            Field::Assignee => Some(&self.assignee),
            Field::Status => Some(self.status.name()),
            Field::Priority => Some(self.priority.name()),
            Field::Description => None,
        }
    }

    pub(super) fn set(&mut self, field: Field, text: &str) {
        match field {
            Field::Title => self.title = text.into(),
            Field::Assignee => self.assignee = text.into(),
            Field::Status => self.status = Status::named(text).unwrap_or(self.status),
            Field::Priority => self.priority = Priority::named(text).unwrap_or(self.priority),
            Field::Description => {}
        }
        self.fold();
    }

    /// The issue's name in a message to the user.
    pub fn name(&self) -> String {
        self.id.map_or("the new issue".into(), |id| format!("#{id}"))
    }

    fn fold(&mut self) {
        self.folded = String::with_capacity(self.title.len() + self.assignee.len() + 10);
        for text in [&self.title, &self.assignee] {
            fold_into(&mut self.folded, text);
            self.folded.push('\n');
        }
        if let Some(id) = self.id {
            write!(self.folded, "{id}").expect("a string takes any text");
        }
    }
}

impl From<Stored<String>> for Row {
    fn from((id, revision, title, status, assignee, priority, updated, is_deleted): Stored<String>) -> Self {
        let mut row =
            Row { id, revision, title, status, assignee, priority, updated, is_deleted, folded: String::new() };
        row.fold();
        row
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Row { id, revision, ref title, status, ref assignee, priority, updated, is_deleted, .. } = *self;
        let stored: Stored<&str> = (id, revision, title, status, assignee, priority, updated, is_deleted);
        stored.serialize(serializer)
    }
}

/// The description of an issue that has been opened, as of a revision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Text {
    pub revision: Revision,
    pub text: String,
}
