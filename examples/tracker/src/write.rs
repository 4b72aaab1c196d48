//! A change that a client asks for.

use std::fmt;

use tracker_api::{Id, Issue, Patch, Problem};

/// A write whose `key` has already been applied changes nothing, and returns the current issue.
#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    Create { key: String, fields: Patch },
    Patch { key: Option<String>, issue: Name, patch: Patch },
}

/// How a request names an issue.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    Id(Id),
    /// See [`tracker_api::key_of`].
    Key(String),
}

/// The issue as it is after a write, or why nothing was changed.
pub type Written = Result<Issue, Problem>;

impl Write {
    /// A patch with no idempotency key.
    pub fn patch(id: Id, patch: Patch) -> Self {
        Write::Patch { key: None, issue: Name::Id(id), patch }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Name::Id(id) => id.fmt(f),
            Name::Key(key) => write!(f, "~{}", key.escape_default()),
        }
    }
}

/// Shows everything that is needed to repeat the request. The text is JSON, so it cannot contain terminal escape codes.
impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = |patch| serde_json::to_string(patch).map_err(|_| fmt::Error);
        let key = match self {
            Write::Create { key, fields } => write!(f, "POST /api/issues {}", json(fields)?).map(|()| Some(key)),
            Write::Patch { key, issue, patch } if *patch == Patch::deletion() => {
                write!(f, "DELETE /api/issues/{issue}").map(|()| key.as_ref())
            }
            Write::Patch { key, issue, patch } => {
                write!(f, "PATCH /api/issues/{issue} {}", json(patch)?).map(|()| key.as_ref())
            }
        };
        key?.map_or(Ok(()), |key| write!(f, " (Idempotency-Key: {})", key.escape_default()))
    }
}
