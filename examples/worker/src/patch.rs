//! A change to one entity, and how it is applied.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

/// The longest message, in bytes.
pub const LONGEST_MESSAGE: usize = 64 << 10;
/// The longest id of an entity or a patch, in bytes.
pub const LONGEST_ID: usize = 200;
/// The largest entity, in bytes of JSON.
pub const LARGEST_ENTITY: usize = 1 << 20;

/// What an entity holds.
pub type Fields = Map<String, Value>;

/// A message's body. `set`, `add` and `append` take effect in that order, all or none.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    /// The entity, which its first patch creates.
    pub entity: String,
    /// Tells this patch from the entity's others. A second one with the same id has no effect.
    pub id: String,
    /// `null` removes the field.
    #[serde(default)]
    set: Fields,
    #[serde(default)]
    add: BTreeMap<String, i64>,
    #[serde(default)]
    append: Fields,
}

impl Patch {
    /// Reads a message, or says why it can never be applied.
    pub fn parse(message: &[u8]) -> Result<Self, String> {
        if message.len() > LONGEST_MESSAGE {
            return Err(format!("a patch may have at most {LONGEST_MESSAGE} bytes"));
        }
        let not_a_patch = |error: serde_json::Error| format!("not a patch: {}", error.to_string().escape_debug());
        let json: Value = serde_json::from_slice(message).map_err(not_a_patch)?;
        if has_nul(&json) {
            return Err("PostgreSQL cannot store the character U+0000".into());
        }
        let patch = Self::deserialize(json).map_err(not_a_patch)?;
        if [&patch.entity, &patch.id].iter().any(|id| id.is_empty() || id.len() > LONGEST_ID) {
            return Err(format!("`entity` and `id` must each have 1 to {LONGEST_ID} bytes"));
        }
        Ok(patch)
    }

    /// The entity's fields after this patch, or why it is refused.
    pub fn applied_to(&self, fields: &Fields) -> Result<Fields, String> {
        let mut fields = fields.clone();
        for (name, value) in &self.set {
            match value {
                Value::Null => fields.remove(name),
                _ => fields.insert(name.clone(), value.clone()),
            };
        }
        for (name, amount) in &self.add {
            let field = fields.entry(name).or_insert(0.into());
            let number = field.as_i64().ok_or_else(|| format!("cannot add to {name:?}, which is not an integer"))?;
            *field = number.checked_add(*amount).ok_or_else(|| format!("{name:?} would overflow"))?.into();
        }
        for (name, value) in &self.append {
            let list = fields.entry(name).or_insert(Value::Array(Vec::new())).as_array_mut();
            list.ok_or_else(|| format!("cannot append to {name:?}, which is not a list"))?.push(value.clone());
        }
        if serde_json::to_vec(&fields).expect("it is JSON already").len() > LARGEST_ENTITY {
            return Err(format!("an entity may have at most {LARGEST_ENTITY} bytes"));
        }
        Ok(fields)
    }
}

fn has_nul(json: &Value) -> bool {
    match json {
        Value::String(text) => text.contains('\0'),
        Value::Array(values) => values.iter().any(has_nul),
        Value::Object(fields) => fields.iter().any(|(name, value)| name.contains('\0') || has_nul(value)),
        _ => false,
    }
}
