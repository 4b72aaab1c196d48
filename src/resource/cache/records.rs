//! The record that a cache keeps for each key. Each record has an id that is never reused.
//!
//! A key's `Hash` and `Eq` can call back into the cache. So they run only while a key is looked up, and the lookup
//! holds no mutable borrow.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use hashbrown::HashTable;

use super::{entry::Entry, waiters::Waiters};
use crate::{
    Key, Value,
    capacity::smaller_capacity,
    engine::Staged,
    resource::{driver::Driver, machine::Timing},
};

pub(super) type Id = u64;

/// A key's entry, which is rolled back with a transaction, and the state of the key that is not rolled back.
pub(super) struct Record<K, T, E> {
    pub(super) key: Arc<K>,
    hash: u64,
    pub(super) entry: Entry<T, E>,
    pub(super) next: Staged<Entry<T, E>>,
    /// Whether the key's row is out of date, because every try to publish the entry's last change has panicked.
    pub(super) is_row_behind: bool,
    pub(super) readers: usize,
    pub(super) waiters: Waiters<T, E>,
    /// Whether a reader or a waiter has requested a fetch, and the entry has not been updated yet.
    pub(super) is_asked: bool,
    /// Whether that request came from the first reader, so that readers already show as loading.
    pub(super) shows_loading: bool,
    pub(super) driver: Driver<K, T, E>,
}

impl<K, T, E> Record<K, T, E> {
    pub(super) fn newest(&self) -> &Entry<T, E> {
        self.next.get().unwrap_or(&self.entry)
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.readers > 0 || !self.waiters.is_empty()
    }
}

type ById<K, T, E> = BTreeMap<Id, Box<Record<K, T, E>>>;

pub(super) struct Records<K, T, E> {
    timing: Timing,
    hasher: RandomState,
    by_key: RefCell<HashTable<(u64, Id)>>,
    by_id: RefCell<ById<K, T, E>>,
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Records<K, T, E> {
    pub(super) fn new(timing: Timing) -> Self {
        Self { timing, hasher: RandomState::new(), by_key: RefCell::default(), by_id: RefCell::default() }
    }

    pub(super) fn find(&self, key: &K) -> Option<Id> {
        self.find_hashed(key, self.hasher.hash_one(key))
    }

    fn find_hashed(&self, key: &K, hash: u64) -> Option<Id> {
        let is_it = |(_, id): &(u64, Id)| self.key(*id).is_some_and(|other| *other == *key);
        self.by_key.borrow().find(hash, is_it).map(|(_, id)| *id)
    }

    /// Returns the id of the key's record. If there is none, it adds an empty record with the id `unused`.
    pub(super) fn find_or_add(&self, key: K, unused: Id) -> Id {
        let hash = self.hasher.hash_one(&key);
        if let Some(id) = self.find_hashed(&key, hash) {
            return id;
        }
        let record = Record {
            key: Arc::new(key),
            hash,
            entry: Entry::new(self.timing),
            next: Staged::default(),
            is_row_behind: false,
            readers: 0,
            waiters: Waiters::new(),
            is_asked: false,
            shows_loading: false,
            driver: Driver::new(),
        };
        self.by_id.borrow_mut().insert(unused, Box::new(record));
        self.by_key.borrow_mut().insert_unique(hash, (hash, unused), |(hash, _)| *hash);
        unused
    }

    /// Calls `change` with a record, if it exists. `change` must run no user code, so it must return any value that it
    /// removes, and not drop it.
    pub(super) fn with<R>(&self, id: Id, change: impl FnOnce(&mut Record<K, T, E>) -> R) -> Option<R> {
        self.by_id.borrow_mut().get_mut(&id).map(|record| change(record))
    }

    pub(super) fn key(&self, id: Id) -> Option<Arc<K>> {
        self.with(id, |record| record.key.clone())
    }

    /// The ids of all records, oldest first.
    pub(super) fn ids(&self) -> Vec<Id> {
        self.by_id.borrow().keys().copied().collect()
    }

    #[must_use]
    pub(super) fn remove(&self, id: Id) -> Option<Box<Record<K, T, E>>> {
        let (record, mut by_key) = (self.by_id.borrow_mut().remove(&id)?, self.by_key.borrow_mut());
        by_key
            .find_entry(record.hash, |(_, other)| *other == id)
            .expect("a record is missing from the index of keys")
            .remove();
        if let Some(capacity) = smaller_capacity::<(u64, Id)>(by_key.len(), by_key.capacity()) {
            by_key.shrink_to(capacity, |(hash, _)| *hash);
        }
        Some(record)
    }

    #[must_use]
    pub(super) fn remove_if_empty(&self, id: Id) -> Option<Box<Record<K, T, E>>> {
        let is_empty =
            self.with(id, |record| record.entry.is_empty() && !record.is_row_behind && !record.is_wanted())?;
        is_empty.then(|| self.remove(id))?
    }
}
