//! New values for some of an issue's fields, and how they are merged with what others have written in the meantime.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Cause, Field, Issue, Priority, Problem, Revision, Status};

/// The body of a `PATCH`. It is also the body of a `POST`, where a missing field gets its default.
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
    /// Deletes the issue, or with `false` restores it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted: Option<bool>,
    /// Without this, the patch overwrites whatever is there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub based_on: Option<Base>,
}

/// The version of an issue that a patch's author was looking at.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Base {
    pub revision: Revision,
    /// The old values of some fields. With these, the patch can be merged into a later revision. Without them, it is
    /// refused if the issue has changed.
    #[serde(default)]
    pub values: BTreeMap<Field, String>,
}

impl Patch {
    /// A patch of one field.
    pub fn of(field: Field, text: &str) -> Patch {
        match field {
            Field::Title => Patch { title: Some(text.into()), ..Patch::default() },
            Field::Description => Patch { description: Some(text.into()), ..Patch::default() },
            Field::Assignee => Patch { assignee: Some(text.into()), ..Patch::default() },
            Field::Status => Patch { status: Status::named(text), ..Patch::default() },
            Field::Priority => Patch { priority: Priority::named(text), ..Patch::default() },
        }
    }

    pub fn deletion() -> Patch {
        Patch { deleted: Some(true), ..Patch::default() }
    }

    pub fn get(&self, field: Field) -> Option<&str> {
        match field {
            Field::Title => self.title.as_deref(),
            Field::Description => self.description.as_deref(),
            Field::Assignee => self.assignee.as_deref(),
            Field::Status => self.status.map(Status::name),
            Field::Priority => self.priority.map(Priority::name),
        }
    }

    /// Whether the patch only overwrites fields. If one such patch of an issue succeeds, so does any other.
    pub fn only_overwrites(&self) -> bool {
        self.deleted.is_none() && self.based_on.is_none()
    }

    /// One patch with the effect of this one and then `later`, where both [only overwrite](Self::only_overwrites).
    pub fn then(self, later: Patch) -> Patch {
        Patch {
            title: later.title.or(self.title),
            description: later.description.or(self.description),
            status: later.status.or(self.status),
            assignee: later.assignee.or(self.assignee),
            priority: later.priority.or(self.priority),
            ..later
        }
    }

    /// Validates each field separately, so that valid patches are still valid when they are combined.
    pub fn check(&self) -> Result<(), Problem> {
        Field::ALL.into_iter().try_for_each(|field| self.get(field).map_or(Ok(()), |text| field.check(text)))
    }

    /// Returns the patched issue. Its revision and time are unchanged.
    pub fn apply(&self, old: &Issue) -> Result<Issue, Problem> {
        if old.deleted && self.deleted != Some(false) {
            // The issue is already deleted, which is what this user wanted, so the patch succeeds.
            let is_done = self.deleted == Some(true) && self.based_on.is_some();
            return if is_done { Ok(old.clone()) } else { Err(Problem::deleted(old.id)) };
        }
        let conflict = |field| Problem {
            field,
            cause: Some(Cause::Conflict),
            issue: Some(Box::new(old.clone())),
            ..Problem::new(format!("someone else has changed the {}", field.map_or("issue", Field::name)))
        };
        let mut new = Issue { deleted: self.deleted.unwrap_or(old.deleted), ..old.clone() };
        for field in Field::ALL {
            if let Some(text) = self.get(field) {
                new.set(field, &self.merged(field, text, old).ok_or_else(|| conflict(Some(field)))?);
            }
        }
        if let (Some(true), Some(Base { revision, values })) = (self.deleted, &self.based_on) {
            let changed = values.iter().find(|(field, was)| old.get(**field) != *was).map(|(field, _)| *field);
            if changed.is_some() || values.is_empty() && *revision != old.revision {
                return Err(conflict(changed));
            }
        }
        Ok(new)
    }

    fn merged(&self, field: Field, text: &str, old: &Issue) -> Option<String> {
        let Some(base) = &self.based_on else { return Some(text.into()) };
        match base.values.get(&field) {
            // Two texts that are each within the limit can be beyond it together.
            Some(was) => field.merge(was, text, old.get(field)).filter(|merged| field.check(merged).is_ok()),
            None => (base.revision == old.revision || text == old.get(field)).then(|| text.into()),
        }
    }
}
