//! An issue as the list knows it.

use tracker_api::{Id, Patch, Priority, Revision, Status, Summary};

/// An issue that this page made keeps its key when it gets an id, so its selection and its queue of saves go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Listed(Id),
    New(u32),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    /// `None` until the server has created the issue.
    pub id: Option<Id>,
    pub revision: Revision,
    pub title: String,
    pub status: Status,
    pub assignee: String,
    pub priority: Priority,
    pub updated: i64,
    /// The title, the assignee and the id in lower case, for the filter and the sort to compare as bytes.
    pub(super) folded: String,
}

impl Row {
    pub(super) fn patched(&self, patch: &Patch) -> Row {
        let row = Row {
            title: patch.title.as_ref().unwrap_or(&self.title).clone(),
            status: patch.status.unwrap_or(self.status),
            assignee: patch.assignee.as_ref().unwrap_or(&self.assignee).clone(),
            priority: patch.priority.unwrap_or(self.priority),
            folded: String::new(),
            ..*self
        };
        row.with_folded_text()
    }

    fn with_folded_text(self) -> Row {
        Row { folded: fold_case(&format!("{}\n{}\n#{}", self.title, self.assignee, self.id.unwrap_or(0))), ..self }
    }
}

impl From<Summary> for Row {
    fn from(Summary { id, revision, title, status, assignee, priority, updated }: Summary) -> Self {
        Row { id: Some(id), revision, title, status, assignee, priority, updated, folded: String::new() }
            .with_folded_text()
    }
}

/// A final sigma becomes a plain one, since a word that is half typed ends where the whole word does not.
pub(super) fn fold_case(text: &str) -> String {
    let lower = text.to_lowercase();
    if lower.is_ascii() { lower } else { lower.replace('ς', "σ") }
}
