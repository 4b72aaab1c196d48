//! Listening to a table's diffs.

use seltzer::{Key, Listener, Table, Value, table::Diff};

use crate::support::Log;

pub struct Calls<K, V> {
    log: Log<Vec<Diff<K, V>>>,
    _listener: Listener,
}

impl<K, V> Calls<K, V> {
    /// The diffs of each call since the last time.
    pub fn take(&self) -> Vec<Vec<Diff<K, V>>> {
        self.log.take()
    }
}

/// The calls of a listener after its first.
pub fn later_calls<K: Key, V: Value>(table: &Table<K, V>) -> Calls<K, V> {
    let calls = all_calls(table);
    assert!(matches!(&calls.take()[..], [first] if matches!(first[..], [Diff::Reset(_)])));
    calls
}

pub fn all_calls<K: Key, V: Value>(table: &Table<K, V>) -> Calls<K, V> {
    let log = Log::new();
    let writer = log.clone();
    Calls { log, _listener: table.listen(move |diffs| writer.push(diffs.to_vec())) }
}

pub fn keys<K: Key, V: Value>(table: &Table<K, V>) -> Vec<K> {
    table.sample().into_iter().map(|(key, _)| key).collect()
}
