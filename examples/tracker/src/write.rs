//! A change that a client asks for.

use std::fmt;

use tracker_api::{Id, Issue, Patch};

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// A second creation with the same key changes nothing, and is answered with the first one's issue.
    Create {
        key: String,
        fields: Patch,
    },
    Patch(Id, Patch),
    Delete(Id),
}

/// The issue as it is after a write, or as it was before its deletion. `None` if there is no such issue.
pub type Written = Option<Issue>;

/// With all that it takes to make the request again. As JSON, the text cannot steer a terminal by an escape character.
impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = |patch| serde_json::to_string(patch).map_err(|_| fmt::Error);
        match self {
            Write::Create { fields, .. } => write!(f, "POST /api/issues {}", json(fields)?),
            Write::Patch(id, patch) => write!(f, "PATCH /api/issues/{id} {}", json(patch)?),
            Write::Delete(id) => write!(f, "DELETE /api/issues/{id}"),
        }
    }
}
