//! New values for some of an issue's fields.

use serde::{Deserialize, Serialize};

use crate::{Issue, Priority, Problem, Status};

/// The body of a creation too, where a missing field has its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assignee: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
}

/// The fields of free text, which are those that can be refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Title,
    Description,
    Assignee,
}

impl Patch {
    pub fn is_empty(&self) -> bool {
        *self == Patch::default()
    }

    /// One patch with the effect of this one and then `later`.
    pub fn then(self, later: Patch) -> Patch {
        Patch {
            title: later.title.or(self.title),
            description: later.description.or(self.description),
            status: later.status.or(self.status),
            assignee: later.assignee.or(self.assignee),
            priority: later.priority.or(self.priority),
        }
    }

    pub fn apply(&self, issue: Issue) -> Issue {
        Issue {
            title: self.title.clone().unwrap_or(issue.title),
            description: self.description.clone().unwrap_or(issue.description),
            status: self.status.unwrap_or(issue.status),
            assignee: self.assignee.clone().unwrap_or(issue.assignee),
            priority: self.priority.unwrap_or(issue.priority),
            ..issue
        }
    }

    /// The part of this patch that is about one field.
    pub fn only(&self, field: Field) -> Patch {
        match field {
            Field::Title => Patch { title: self.title.clone(), ..Patch::default() },
            Field::Description => Patch { description: self.description.clone(), ..Patch::default() },
            Field::Assignee => Patch { assignee: self.assignee.clone(), ..Patch::default() },
        }
    }

    /// Each field is judged alone, so patches that pass still pass when they are merged.
    pub fn check(&self) -> Result<(), Problem> {
        let texts = [
            (Field::Title, "a title", &self.title, 200),
            (Field::Description, "a description", &self.description, 20_000),
            (Field::Assignee, "an assignee's name", &self.assignee, 60),
        ];
        for (field, name, text, most) in texts {
            let Some(text) = text else { continue };
            let length = text.chars().count();
            let error = if length > most {
                format!("{name} has at most {most} characters, and this one has {length}")
            } else if text.contains('\0') {
                format!("{name} cannot hold a NUL character")
            } else if field != Field::Description && text.contains(['\n', '\r']) {
                format!("{name} is a single line")
            } else {
                continue;
            };
            return Err(Problem { error, field: Some(field) });
        }
        Ok(())
    }
}
