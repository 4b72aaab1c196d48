//! Keeping a replica's rows and cursor in the outbox's storage.

use std::{mem, sync::Arc};

use indexmap::IndexMap;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    news::Versioned,
    server_rows::{Row, ServerRows, Waiting},
};
use crate::{
    Key, Panic, Value,
    outbox::format::{self, Batch, Encoder, RowRecord, SourceRecord, Values, VersionRecord},
};

/// Stored in place of a row that cannot be encoded. The next start fails to decode it, and so drops the cursor, which
/// makes the program fetch the rows again.
const UNREADABLE: &[u8] = b"null";

/// A stored replica's name, and the functions that need its types to be `Serialize` and `Deserialize`.
#[derive(Clone)]
pub(super) struct Codec<K, V> {
    pub(super) name: Arc<str>,
    encode_key: fn(&K) -> Option<String>,
    decode_key: fn(&str) -> Option<K>,
    encode_row: fn(&Row<V>) -> Option<Vec<u8>>,
    decode_row: fn(&[u8]) -> Option<Row<V>>,
}

impl<K: Serialize + DeserializeOwned, V: Serialize + DeserializeOwned> Codec<K, V> {
    pub(super) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            encode_key: |key| or_none(|| serde_json::to_string(key)),
            decode_key: |text| or_none(|| serde_json::from_str(text)),
            encode_row: |row| or_none(|| serde_json::to_vec(&to_record(row))),
            decode_row: |bytes| or_none(|| serde_json::from_slice(bytes)).map(from_record),
        }
    }
}

/// A panic in the user's `Serialize` or `Deserialize` counts as an error.
fn or_none<T>(convert: impl FnOnce() -> serde_json::Result<T>) -> Option<T> {
    Panic::catch(convert).ok()?.ok()
}

fn to_record<V>(row: &Row<V>) -> RowRecord<&V> {
    fn version<V>(row: &Versioned<V>) -> VersionRecord<&V> {
        row.value.as_deref().map_or(VersionRecord::Gone(row.version), |value| VersionRecord::Row(row.version, value))
    }
    let waiting = row.waiting.as_ref().map(|waiting| {
        (if waiting.is_from_feed { SourceRecord::Feed } else { SourceRecord::Request }, version(&waiting.news))
    });
    RowRecord { confirmed: version(&row.confirmed), waiting }
}

fn from_record<V>(record: RowRecord<V>) -> Row<V> {
    let version = |record| match record {
        VersionRecord::Row(version, value) => Versioned { version, value: Some(Arc::new(value)) },
        VersionRecord::Gone(version) => Versioned { version, value: None },
    };
    let waiting = record.waiting.map(|(source, news)| {
        Box::new(Waiting { news: version(news), is_from_feed: matches!(source, SourceRecord::Feed) })
    });
    Row { confirmed: version(record.confirmed), waiting, received_at: 0 }
}

/// Tracks the parts of one replica that are not stored yet.
pub(super) struct Saving<K, V> {
    codec: Codec<K, V>,
    due: Unsaved<K, V>,
    /// The contents of the write that is under way.
    under_way: Option<Arc<Unsaved<K, V>>>,
}

struct Unsaved<K, V> {
    /// The keys that have changed, each with the row that is known to be in the storage, if any.
    rows: IndexMap<K, Option<Row<V>>>,
    has_cursor: bool,
    /// The names of values that could not be read, and are to be removed.
    unreadable: Vec<String>,
}

impl<K, V> Default for Unsaved<K, V> {
    fn default() -> Self {
        Self { rows: IndexMap::new(), has_cursor: false, unreadable: Vec::new() }
    }
}

impl<K: Key, V: Value> Saving<K, V> {
    pub(super) fn load(codec: Codec<K, V>, values: Values) -> (Self, ServerRows<K, V>) {
        let (cursor_name, row_prefix) = (format::cursor_name(&codec.name), format::row_prefix(&codec.name));
        let mut rows = IndexMap::with_capacity(values.len());
        let mut cursor = None;
        let mut due = Unsaved::default();
        let decode_row = |name: &str, value: &[u8]| {
            let key_text = name.strip_prefix(&row_prefix)?;
            // Drop a row whose key is now encoded differently, or it would later be stored under a second name.
            let key =
                (codec.decode_key)(key_text).filter(|key| (codec.encode_key)(key).as_deref() == Some(key_text))?;
            Some((key, (codec.decode_row)(value)?))
        };
        for (name, value) in values {
            if name == cursor_name {
                cursor = serde_json::from_slice(&value).ok();
            } else if let Some((key, row)) = decode_row(&name, &value) {
                rows.insert(key, row);
            } else {
                due.unreadable.push(name);
            }
        }
        if !due.unreadable.is_empty() {
            cursor = None;
            due.has_cursor = true;
        }
        (Self { codec, due, under_way: None }, ServerRows::new(rows, cursor))
    }

    /// Takes `before` if this is the row's first change since the last write started. Otherwise the caller must drop it.
    pub(super) fn row_changed(&mut self, key: K, before: &mut Option<Row<V>>) {
        self.due.rows.entry(key).or_insert_with(|| before.take());
    }

    pub(super) fn cursor_changed(&mut self) {
        self.due.has_cursor = true;
    }

    pub(super) fn has_unwritten(&self) -> bool {
        !self.due.rows.is_empty() || self.due.has_cursor
    }

    pub(super) fn begin_write(&mut self, server: &ServerRows<K, V>) -> Encoder {
        let (codec, unsaved) = (self.codec.clone(), Arc::new(mem::take(&mut self.due)));
        let rows: Vec<_> = unsaved.rows.keys().map(|key| server.get(key).cloned()).collect();
        let cursor = server.cursor().clone();
        self.under_way = Some(unsaved.clone());
        Box::new(move |batch| {
            batch.extend(unsaved.unreadable.iter().map(|name| (name.clone(), None)));
            if unsaved.has_cursor {
                batch.insert(format::cursor_name(&codec.name), cursor.as_ref().map(format::to_json));
            }
            let prefix = format::row_prefix(&codec.name);
            for ((key, stored), row) in unsaved.rows.iter().zip(rows) {
                codec.add_row(batch, &prefix, key, stored.as_ref(), row.as_ref());
            }
        })
    }

    pub(super) fn end_write(&mut self, has_succeeded: bool) {
        if let Some(failed) = self.under_way.take().filter(|_| !has_succeeded) {
            self.due.rows.extend(failed.rows.keys().map(|key| (key.clone(), None)));
            self.due.has_cursor |= failed.has_cursor;
            self.due.unreadable.extend_from_slice(&failed.unreadable);
        }
    }
}

impl<K, V> Codec<K, V> {
    fn add_row(&self, batch: &mut Batch, prefix: &str, key: &K, stored: Option<&Row<V>>, row: Option<&Row<V>>) {
        let Some(key_text) = (self.encode_key)(key) else {
            batch.insert(prefix.to_owned(), Some(UNREADABLE.to_vec()));
            return;
        };
        let value = row.map(|row| (self.encode_row)(row).unwrap_or_else(|| UNREADABLE.to_vec()));
        // A refresh delivers every row again, and most are unchanged. Do not write those.
        let same_version =
            stored.filter(|stored| Some(stored.confirmed.version) == row.map(|row| row.confirmed.version));
        if value.is_none() || same_version.and_then(self.encode_row) != value {
            batch.insert(format!("{prefix}{key_text}"), value);
        }
    }
}
