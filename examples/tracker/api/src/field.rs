//! The parts of an issue that can be edited, each as text.

use serde::{Deserialize, Serialize};

use crate::{Problem, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Title,
    Description,
    Assignee,
    Status,
    Priority,
}

impl Field {
    pub const ALL: [Field; 5] = [Field::Title, Field::Description, Field::Assignee, Field::Status, Field::Priority];

    /// The field's name in JSON.
    pub fn name(self) -> &'static str {
        ["title", "description", "assignee", "status", "priority"][self as usize]
    }

    /// The most characters that the field can have, if it is free text.
    pub fn limit(self) -> Option<usize> {
        match self {
            Field::Title => Some(200),
            Field::Description => Some(20_000),
            Field::Assignee => Some(60),
            Field::Status | Field::Priority => None,
        }
    }

    pub fn check(self, text: &str) -> Result<(), Problem> {
        let Some(most) = self.limit() else { return Ok(()) };
        let name = if self == Field::Assignee { "an assignee's name".into() } else { format!("a {}", self.name()) };
        let length = text.chars().count();
        let error = if length > most {
            format!("{name} has at most {most} characters, and this one has {length}")
        } else if text.contains('\0') {
            format!("{name} cannot hold a NUL character")
        } else if self != Field::Description && text.contains(['\n', '\r']) {
            format!("{name} is a single line")
        } else {
            return Ok(());
        };
        Err(Problem { field: Some(self), ..Problem::new(error) })
    }

    /// Applies a change from `was` to `new` to a field whose current value is `now`, which may differ from both.
    /// Returns `None` for a conflict. Only a description can combine two different changes.
    pub fn merge(self, was: &str, new: &str, now: &str) -> Option<String> {
        match self {
            _ if now == was || now == new => Some(new.into()),
            _ if new == was => Some(now.into()),
            Field::Description => text::merge(was, new, now),
            _ => None,
        }
    }
}
