//! What the user can do to an issue: what each change shows at once, and how it is sent.
//!
//! A change sets one field, so a refused field does not block the others. It includes the value that it replaces. So
//! the server can merge it with what others have written in the meantime, and swapping the two values undoes it.

use std::{collections::BTreeMap, sync::Arc};

use seltzer::{outbox, table::Edit};
use serde::{Deserialize, Serialize};
use tracker_api::{Base, Field, Issue, Patch, Revision};

use super::row::{Key, Row, Text};
use crate::server::{Failure, Server};

/// Browsers keep these while the server is away, so a later release must still be able to read them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Change {
    pub issue: Key,
    /// The revision that the user was looking at.
    pub revision: Revision,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Action {
    Create,
    Set { field: Field, was: String, new: String },
    Delete { was: BTreeMap<Field, String> },
    Restore,
}

impl outbox::Change for Change {
    /// A field of an issue, or with `None` the issue's existence.
    type Key = (Key, Option<Field>);
    type Answer = Issue;

    fn keys(&self) -> Vec<Self::Key> {
        vec![(self.issue.clone(), self.field())]
    }

    fn needs(&self) -> Vec<Self::Key> {
        Vec::from_iter(self.field().map(|_| (self.issue.clone(), None)))
    }

    fn merge(&self, later: &Self) -> Option<Self> {
        match (&self.action, &later.action) {
            // If `between` and `seen` differ, someone else's edit arrived between the two changes. Merging would hide
            // it.
            (Action::Set { field, was, new: between }, Action::Set { was: seen, new, .. }) if between == seen => {
                Some(Change {
                    action: Action::Set { field: *field, was: was.clone(), new: new.clone() },
                    ..self.clone()
                })
            }
            _ => None,
        }
    }
}

impl Change {
    pub fn field(&self) -> Option<Field> {
        if let Action::Set { field, .. } = self.action { Some(field) } else { None }
    }

    pub fn edit_of_rows(&self) -> Edit<Key, Arc<Row>> {
        let (edit, key) = (Edit::new(), self.issue.clone());
        match self.action.clone() {
            Action::Create => edit.insert(key, Arc::default()),
            Action::Set { field: Field::Description, .. } => edit,
            Action::Set { field, new, .. } => edit.update(key, move |row| Arc::make_mut(row).set(field, &new)),
            Action::Delete { .. } => edit.update(key, |row| Arc::make_mut(row).is_deleted = true),
            Action::Restore => edit.update(key, |row| Arc::make_mut(row).is_deleted = false),
        }
    }

    /// In a conflict, it is the user's own text that shows.
    pub fn edit_of_descriptions(&self) -> Edit<Key, Text> {
        let (edit, key) = (Edit::new(), self.issue.clone());
        match self.action.clone() {
            Action::Create => edit.insert(key, Text::default()),
            Action::Set { field: field @ Field::Description, was, new } => edit.update(key, move |now: &mut Text| {
                now.text = field.merge(&was, &new, &now.text).unwrap_or_else(|| new.clone());
            }),
            _ => edit,
        }
    }

    /// The reason of a refusal is the server's [`Problem`](tracker_api::Problem), as JSON.
    pub async fn send(&self, server: &Server, idempotency_key: &str) -> Result<Issue, outbox::Failure> {
        let answer = match self.patch() {
            None => server.create(&self.issue).await,
            Some(patch) => match patch.check() {
                Ok(()) => server.patch(&self.issue, &patch, idempotency_key).await,
                Err(problem) => Err(Failure::Refused(problem)),
            },
        };
        answer.map_err(|failure| match failure {
            Failure::Away(reason) => outbox::Failure::retry(reason),
            Failure::Busy(wait) => outbox::Failure::busy(wait),
            Failure::Refused(problem) => outbox::Failure::refused(serde_json::json!(problem)),
        })
    }

    fn patch(&self) -> Option<Patch> {
        let (patch, values) = match &self.action {
            Action::Create => return None,
            Action::Set { field, was, new } => (Patch::of(*field, new), BTreeMap::from([(*field, was.clone())])),
            Action::Delete { was } => (Patch::deletion(), was.clone()),
            Action::Restore => (Patch { deleted: Some(false), ..Patch::default() }, BTreeMap::new()),
        };
        Some(Patch { based_on: Some(Base { revision: self.revision, values }), ..patch })
    }
}
