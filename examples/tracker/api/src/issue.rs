//! An issue, and the summary of it that lists show.

use serde::{Deserialize, Serialize};

use crate::Field;

/// The server chooses an id, and never reuses it.
pub type Id = i64;

/// Each change to any issue gets the next revision, so a higher revision is newer.
pub type Revision = i64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Open,
    Started,
    Blocked,
    Done,
}

impl Status {
    pub const ALL: [Status; 4] = [Status::Open, Status::Started, Status::Blocked, Status::Done];

    /// The name in JSON and in the database.
    pub fn name(self) -> &'static str {
        ["open", "started", "blocked", "done"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|status| status.name() == name)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
    Urgent,
}

impl Priority {
    pub const ALL: [Priority; 4] = [Priority::Low, Priority::Normal, Priority::High, Priority::Urgent];

    /// The name in JSON and in the database.
    pub fn name(self) -> &'static str {
        ["low", "normal", "high", "urgent"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|priority| priority.name() == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    pub id: Id,
    pub revision: Revision,
    pub title: String,
    pub description: String,
    pub status: Status,
    /// Empty for nobody.
    pub assignee: String,
    pub priority: Priority,
    /// In seconds since 1970.
    pub updated: i64,
    /// This is true only in the answer to a patch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deleted: bool,
}

/// Returns a key that identifies an issue in any copy of any database. An id does not, because it can be given to
/// another issue after a backup is restored. If the issue was created with a key, this is that key.
pub fn key_of(database: &str, id: Id, creation_key: Option<String>) -> String {
    creation_key.unwrap_or_else(|| format!("{database}-{id}"))
}

impl Issue {
    pub fn get(&self, field: Field) -> &str {
        match field {
            Field::Title => &self.title,
            Field::Description => &self.description,
            Field::Assignee => &self.assignee,
            Field::Status => self.status.name(),
            Field::Priority => self.priority.name(),
        }
    }

    pub fn set(&mut self, field: Field, text: &str) {
        match field {
            Field::Title => self.title = text.into(),
            Field::Description => self.description = text.into(),
            Field::Assignee => self.assignee = text.into(),
            Field::Status => self.status = Status::named(text).unwrap_or(self.status),
            Field::Priority => self.priority = Priority::named(text).unwrap_or(self.priority),
        }
    }

    pub fn summary(&self) -> Summary {
        let Issue { id, revision, status, priority, updated, .. } = *self;
        Summary { id, revision, title: self.title.clone(), status, assignee: self.assignee.clone(), priority, updated }
    }
}

/// An issue without its description. In JSON it is an array of these fields, which halves the size of a listing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Compact", into = "Compact")]
pub struct Summary {
    pub id: Id,
    pub revision: Revision,
    pub title: String,
    pub status: Status,
    pub assignee: String,
    pub priority: Priority,
    pub updated: i64,
}

type Compact = (Id, Revision, String, Status, String, Priority, i64);

impl From<Compact> for Summary {
    fn from((id, revision, title, status, assignee, priority, updated): Compact) -> Self {
        Summary { id, revision, title, status, assignee, priority, updated }
    }
}

impl From<Summary> for Compact {
    fn from(issue: Summary) -> Self {
        (issue.id, issue.revision, issue.title, issue.status, issue.assignee, issue.priority, issue.updated)
    }
}
