//! All that a cache keeps for each key, by a number that is never used again.
//!
//! A key's `Hash` and `Eq` can call back into the cache. So only finding a key runs them, and that borrows to read.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use hashbrown::HashTable;

use super::entry::Entry;
use crate::{Key, Load, Promise, graph::timers::TimerKey, resource::fetcher::Fetch};

pub(super) type Id = u64;

pub(super) struct Record<K, T, E> {
    pub(super) key: Arc<K>,
    hash: u64,
    pub(super) entry: Option<Entry<T, E>>,
    /// What the open instant has made of the entry.
    pub(super) staged: Option<Option<Entry<T, E>>>,
    /// Its row in the table. That differs from the entry only after the graph has refused every way to show a change.
    pub(super) row: Option<Load<T, E>>,
    pub(super) readers: usize,
    /// The calls of `Cache::fetch` that have no answer yet.
    pub(super) waiters: BTreeMap<u64, Promise<T, Arc<E>>>,
    /// A reader or a waiter has found a fetch due, and the entry has yet to hear.
    pub(super) is_asked: bool,
    /// That was the first reader, so readers show loading already.
    pub(super) shows_loading: bool,
    pub(super) running: Option<Running>,
    pub(super) eviction: Option<TimerKey>,
}

pub(super) struct Running {
    pub(super) round: u64,
    /// Tells its end from those of the fetches before it.
    pub(super) serial: u64,
    pub(super) _fetch: Fetch,
}

impl<K, T, E> Record<K, T, E> {
    pub(super) fn newest(&self) -> Option<&Entry<T, E>> {
        self.staged.as_ref().unwrap_or(&self.entry).as_ref()
    }

    pub(super) fn is_read(&self) -> bool {
        self.readers > 0 || !self.waiters.is_empty()
    }
}

type ById<K, T, E> = BTreeMap<Id, Box<Record<K, T, E>>>;

pub(super) struct Records<K, T, E> {
    hasher: RandomState,
    by_key: RefCell<HashTable<(u64, Id)>>,
    by_id: RefCell<ById<K, T, E>>,
}

impl<K: Key, T, E> Records<K, T, E> {
    pub(super) fn new() -> Self {
        Self { hasher: RandomState::new(), by_key: RefCell::default(), by_id: RefCell::default() }
    }

    pub(super) fn find(&self, key: &K) -> Option<Id> {
        self.find_hashed(key, self.hasher.hash_one(key))
    }

    fn find_hashed(&self, key: &K, hash: u64) -> Option<Id> {
        let is_it = |(_, id): &(u64, Id)| self.key(*id).is_some_and(|other| *other == *key);
        self.by_key.borrow().find(hash, is_it).map(|(_, id)| *id)
    }

    /// A missing key gets an empty record, with the id `unused`.
    pub(super) fn find_or_add(&self, key: K, unused: Id) -> Id {
        let hash = self.hasher.hash_one(&key);
        if let Some(id) = self.find_hashed(&key, hash) {
            drop(key);
            return id;
        }
        let (entry, staged, row, readers, waiters, is_asked, shows_loading, running, eviction) = Default::default();
        let key = Arc::new(key);
        let record =
            Record { key, hash, entry, staged, row, readers, waiters, is_asked, shows_loading, running, eviction };
        self.by_id.borrow_mut().insert(unused, Box::new(record));
        self.by_key.borrow_mut().insert_unique(hash, (hash, unused), |(hash, _)| *hash);
        unused
    }

    /// `change` must run no user code, so it returns whatever it displaces.
    pub(super) fn with<R>(&self, id: Id, change: impl FnOnce(&mut Record<K, T, E>) -> R) -> Option<R> {
        self.by_id.borrow_mut().get_mut(&id).map(|record| change(record))
    }

    pub(super) fn key(&self, id: Id) -> Option<Arc<K>> {
        self.with(id, |record| record.key.clone())
    }

    /// Oldest first.
    pub(super) fn ids(&self) -> Vec<Id> {
        self.by_id.borrow().keys().copied().collect()
    }

    #[must_use]
    pub(super) fn remove(&self, id: Id) -> Option<Box<Record<K, T, E>>> {
        let (record, mut by_key) = (self.by_id.borrow_mut().remove(&id)?, self.by_key.borrow_mut());
        by_key.find_entry(record.hash, |(_, other)| *other == id).expect("a record is found by its key").remove();
        if by_key.capacity() > 4 * by_key.len() + 16 {
            by_key.shrink_to_fit(|(hash, _)| *hash);
        }
        Some(record)
    }

    #[must_use]
    pub(super) fn remove_if_empty(&self, id: Id) -> Option<Box<Record<K, T, E>>> {
        let is_empty = self.with(id, |record| record.entry.is_none() && record.row.is_none() && !record.is_read())?;
        is_empty.then(|| self.remove(id))?
    }
}
