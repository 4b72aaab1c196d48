//! A change to one entity, and how it is applied.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Number, Value};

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
    /// Identifies this patch among those of its entity. A second patch with the same id has no effect.
    pub id: String,
    /// `null` removes the field.
    #[serde(default)]
    set: Fields,
    #[serde(default)]
    add: BTreeMap<String, i64>,
    #[serde(default)]
    append: Fields,
    /// The id of the entity's patch that must be handled before this one. It travels in a header.
    #[serde(skip)]
    pub after: Option<String>,
    /// The body as it was read.
    #[serde(skip)]
    pub message: Vec<u8>,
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
        let mut patch = Self::deserialize(json).map_err(not_a_patch)?;
        if [&patch.entity, &patch.id].iter().any(|id| !is_id(id)) {
            return Err(format!("`entity` and `id` must each have 1 to {LONGEST_ID} bytes"));
        }
        patch.set.values_mut().chain(patch.append.values_mut()).for_each(normalize_numbers);
        patch.message = message.to_vec();
        Ok(patch)
    }

    /// Sets the id of the patch that this one must follow, or says why that id is invalid.
    pub fn following(self, id: &[u8]) -> Result<Self, String> {
        match str::from_utf8(id) {
            Ok(id) if is_id(id) && id != self.id => Ok(Self { after: Some(id.into()), ..self }),
            _ => Err("its header `after` must be the id of another patch".into()),
        }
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

fn is_id(text: &str) -> bool {
    (1..=LONGEST_ID).contains(&text.len()) && !text.contains('\0')
}

/// Gives each number the form in which it comes back from a `jsonb` column, so that a later patch finds the same value
/// whether or not the entity was stored in between. PostgreSQL writes `1e18` out as an integer, and has no `-0.0`.
fn normalize_numbers(json: &mut Value) {
    match json {
        Value::Number(number) if number.is_f64() => {
            let float = number.as_f64().expect("it is a float");
            if float == 0.0 {
                *json = 0.0.into();
            } else if number.to_string().contains('e') {
                // Rust displays a float with all its digits and no exponent, as PostgreSQL does.
                *number = float.to_string().parse::<Number>().expect("a finite float is a JSON number");
            }
        }
        Value::Array(values) => values.iter_mut().for_each(normalize_numbers),
        Value::Object(fields) => fields.values_mut().for_each(normalize_numbers),
        _ => {}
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
