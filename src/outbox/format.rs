//! The names and values that an outbox stores. The docs of `Storage` describe them for users.
//!
//! What one release has stored must open in every later release. A change to this format needs a new [`VERSION`] and a
//! migration, and `tests/suite/outbox/version_1.json` must still open.

use std::{borrow::Cow, collections::HashMap, io, sync::Arc};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::{
    Change, ChangeId,
    content::{Content, Footprint},
    panics::Panics,
    queue::{Body, Entry},
};

const VERSION: u64 = 1;
const FORMAT_NAME: &str = "format";
pub(super) const CHANGE_PREFIX: &str = "change/";
const REPLICA_PREFIX: &str = "replica/";

/// Names and their values, as a storage loads them.
pub(super) type Values = Vec<(String, Vec<u8>)>;

/// The values of one write. `None` removes a name.
pub(super) type Batch = IndexMap<String, Option<Vec<u8>>>;

/// Adds values to a batch. It is created under the graph's lock and called outside it, because encoding is slow.
pub(super) type Encoder = Box<dyn FnOnce(&mut Batch) + Send>;

#[derive(Serialize, Deserialize)]
struct FormatRecord {
    seltzer_outbox: u64,
}

/// A stored change, for reading. [`Json`] writes the same fields.
#[derive(Deserialize)]
struct ChangeRecord<'a> {
    #[serde(borrow)]
    keys: &'a RawValue,
    #[serde(borrow)]
    needs: &'a RawValue,
    #[serde(borrow)]
    change: &'a RawValue,
    idempotency_key: Option<Cow<'a, str>>,
    parked: Option<Cow<'a, str>>,
}

/// The start of a [`ChangeRecord`], with the fields that the user's `Serialize` encodes. It is made once for each change.
pub(super) struct Json {
    /// The JSON object up to the end of the field `change`, without the closing brace.
    start: Box<[u8]>,
    /// The offset in `start` at which the value of `change` begins.
    change_at: usize,
}

impl Json {
    pub(super) fn encode<K: Serialize + ?Sized>(
        keys: &K,
        needs: &K,
        change: &impl Serialize,
    ) -> serde_json::Result<Self> {
        // Most changes fit in this without growing it.
        let mut start = Vec::with_capacity(256);
        start.extend_from_slice(br#"{"keys":"#);
        serde_json::to_writer(&mut start, keys)?;
        start.extend_from_slice(br#","needs":"#);
        serde_json::to_writer(&mut start, needs)?;
        start.extend_from_slice(br#","change":"#);
        let change_at = start.len();
        serde_json::to_writer(&mut start, change)?;
        Ok(Self { start: start[..].into(), change_at })
    }

    pub(super) fn change(&self) -> &[u8] {
        &self.start[self.change_at..]
    }

    /// The whole record.
    fn finish(&self, idempotency_key: Option<&str>, parked: Option<&str>) -> Vec<u8> {
        let mut end = Vec::new();
        for (name, text) in [(r#","idempotency_key":"#, idempotency_key), (r#","parked":"#, parked)] {
            if let Some(text) = text {
                end.extend_from_slice(name.as_bytes());
                end.append(&mut to_json(&text));
            }
        }
        [&self.start[..], &end, b"}"].concat()
    }
}

/// A change as it was loaded. `seal` is its idempotency key, and `parked_for` is the reason why it is parked.
pub(super) struct StoredChange<C: Change> {
    pub(super) body: Body<C>,
    pub(super) seal: Option<Arc<str>>,
    pub(super) parked_for: Option<Arc<str>>,
}

/// The decoded contents of a storage.
pub(super) struct Loaded<C: Change> {
    /// Whether the storage was empty, so that the `format` value still has to be written.
    pub(super) is_new: bool,
    /// The stored changes, in the order in which they were pushed.
    pub(super) changes: Vec<(ChangeId, StoredChange<C>)>,
    /// The values of each replica, by its name. They are decoded when that replica is built.
    pub(super) replicas: HashMap<String, Values>,
}

pub(super) fn decode<C: Change>(values: Values, panics: &mut Panics) -> io::Result<Loaded<C>> {
    let mut loaded = Loaded { is_new: values.is_empty(), changes: Vec::new(), replicas: HashMap::new() };
    if !loaded.is_new {
        check_version(&values)?;
    }
    for (name, value) in values {
        if let Some(id) = change_id(&name) {
            loaded.changes.push((id, decode_change(&value, panics)));
        } else if let Some((replica, _)) = name.strip_prefix(REPLICA_PREFIX).and_then(|rest| rest.split_once('/')) {
            match loaded.replicas.get_mut(replica) {
                Some(values) => values.push((name, value)),
                None => _ = loaded.replicas.insert(replica.to_owned(), vec![(name, value)]),
            }
        } else if name != FORMAT_NAME {
            return Err(invalid(format!("the outbox's storage is damaged: it has a value named {name:?}")));
        }
    }
    loaded.changes.sort_unstable_by_key(|(id, _)| *id);
    Ok(loaded)
}

fn check_version(values: &Values) -> io::Result<()> {
    let record = values.iter().find(|(name, _)| name == FORMAT_NAME);
    match record.and_then(|(_, value)| serde_json::from_slice(value).ok()) {
        Some(FormatRecord { seltzer_outbox: VERSION }) => Ok(()),
        Some(FormatRecord { seltzer_outbox: version }) if version > VERSION => Err(invalid(format!(
            "the outbox's storage has format {version}, from a newer release, and this one reads format {VERSION}"
        ))),
        _ => Err(invalid("the storage is damaged or is not an outbox's: it does not name its format".to_owned())),
    }
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}

fn change_name(id: ChangeId) -> String {
    format!("{CHANGE_PREFIX}{:020}", id.0)
}

/// Accepts only the names that `change_name` produces. The first digit must be zero, so that later ids cannot overflow.
fn change_id(name: &str) -> Option<ChangeId> {
    let digits = name.strip_prefix(CHANGE_PREFIX).filter(|digits| digits.len() == 20 && digits.starts_with('0'))?;
    digits.parse().ok().map(ChangeId)
}

fn decode_change<C: Change>(value: &[u8], panics: &mut Panics) -> StoredChange<C> {
    let Ok(record) = serde_json::from_slice::<ChangeRecord<'_>>(value) else {
        let footprint = Arc::new(Footprint::new(Vec::new(), Vec::new()));
        let body = Body::Unreadable { json: String::from_utf8_lossy(value).into(), footprint };
        return StoredChange { body, seal: None, parked_for: None };
    };
    let content = panics.catch(|| {
        let change: C = serde_json::from_str(record.change.get()).ok()?;
        let json = Json::encode(record.keys, record.needs, &record.change).ok()?;
        Some(Content { footprint: Arc::new(Footprint::of(&change)), change: Arc::new(change), json })
    });
    let body = match content {
        Ok(Some(content)) => Body::Readable(Arc::new(content)),
        _ => {
            let footprint = Arc::new(Footprint::new(readable_keys(record.keys), readable_keys(record.needs)));
            Body::Unreadable { json: record.change.get().into(), footprint }
        }
    };
    StoredChange { body, seal: record.idempotency_key.map(Arc::from), parked_for: record.parked.map(Arc::from) }
}

/// Skips the keys that cannot be decoded. No change of this program can have such a key, so none needs to wait for it.
fn readable_keys<K: DeserializeOwned>(keys: &RawValue) -> Vec<K> {
    let keys: Vec<&RawValue> = serde_json::from_str(keys.get()).unwrap_or_default();
    keys.into_iter().filter_map(|key| serde_json::from_str(key.get()).ok()).collect()
}

pub(super) fn encode_format(batch: &mut Batch) {
    batch.insert(FORMAT_NAME.to_owned(), Some(to_json(&FormatRecord { seltzer_outbox: VERSION })));
}

/// Writes the change, or removes it if `entry` is `None`. An unreadable change is never written, only removed.
pub(super) fn encode_change<C: Change>(batch: &mut Batch, id: ChangeId, entry: Option<&Entry<C>>) {
    let value = entry.map(|entry| {
        let content = entry.content().expect("a change to be written is not pending");
        content.json.finish(entry.seal.as_deref(), entry.parked_for().map(|reason| &**reason))
    });
    batch.insert(change_name(id), value);
}

/// Encodes a record as JSON. Use it only for the outbox's internal types, whose encoding cannot fail.
pub(super) fn to_json(record: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(record).expect("a record could not be encoded as JSON")
}

pub(super) fn cursor_name(replica: &str) -> String {
    format!("{REPLICA_PREFIX}{replica}/cursor")
}

/// The name of a stored row is this prefix followed by the row's key as JSON.
pub(super) fn row_prefix(replica: &str) -> String {
    format!("{REPLICA_PREFIX}{replica}/row/")
}

/// A row of a replica.
#[derive(Serialize, Deserialize)]
pub(super) struct RowRecord<V> {
    pub(super) confirmed: VersionRecord<V>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) waiting: Option<(SourceRecord, VersionRecord<V>)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum VersionRecord<V> {
    Row(u64, V),
    Gone(u64),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SourceRecord {
    Feed,
    Request,
}
