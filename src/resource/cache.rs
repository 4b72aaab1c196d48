//! Fetched values by key, which any number of readers share.

// An `Entry` is what is known of one key, and rolls back with an instant. A `Record` holds it, beside what does not:
// the key's readers, its fetch and its timer. The `Store` changes entries, and the node shows them as a table.
mod builder;
mod entry;
mod node;
mod reader;
mod records;
mod store;

use std::{fmt, sync::Arc};

pub use builder::CacheBuilder;
use entry::{Entry, Write, WriteEnd};
use store::{Shared, Store};

use super::Load;
use crate::{
    Cell, Deferred, Error, Key, Promise, Stream, Table, Value,
    engine::{Core, Engine, Sink, after_unlock},
    graph::Context,
};

/// Fetched values by key. Made by [`Graph::cache`](crate::Graph::cache). It is a handle, and cheap to clone.
///
/// A key has one *entry* and at most one fetch, and all its *readers* agree in every instant. A fetch begins when a
/// reader comes to an entry that is missing, failed or stale, and is canceled when the last reader has left. The cache
/// lives while a clone of it, a reader or its [`entries`](Self::entries) is needed.
///
/// ```
/// use seltzer::{EventLoop, Graph};
///
/// let main = EventLoop::new();
/// let names = Graph::on(&main).cache().run(|id: u32, _| async move { Ok::<_, std::io::Error>(format!("user {id}")) });
/// let (header, sidebar) = (names.get(7), names.get(7));
/// main.run_until_stalled();
/// assert_eq!(header.sample().value().unwrap(), "user 7");
///
/// names.set(7, "Ada".into());
/// assert_eq!(sidebar.sample().value().unwrap(), "Ada");
/// ```
///
/// # Panics
///
/// The methods that change entries are sends: they join the open transaction, wait their turn in a listener, and panic
/// in an operator's function. The functions that they are given count as operators' functions.
#[doc(alias = "QueryClient", alias = "swr")]
pub struct Cache<K, T, E> {
    store: Shared<K, T, E>,
    /// It carries no value. It is what finds a change its transaction.
    sink: Sink<()>,
    entries: Table<K, Load<T, E>>,
    resets: Stream<()>,
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Cache<K, T, E> {
    /// A reader of one entry, until the cell is freed or its scope closes. Operators' functions may call it.
    #[track_caller]
    pub fn get(&self, key: K) -> Cell<Load<T, E>> {
        self.follow(&self.entries.graph().constant(Some(key)))
    }

    /// A reader of whichever key a cell holds. For `None` there is no value, error or loading.
    ///
    /// # Panics
    ///
    /// If the cell is of another graph.
    #[track_caller]
    pub fn follow(&self, key: &Cell<Option<K>>) -> Cell<Load<T, E>> {
        reader::add(&self.store, &self.entries, key, None)
    }

    /// As [`follow`](Self::follow), but while a key waits for its first value, the earlier key's stays: for pages.
    /// [`Load::is_previous`] tells which it is.
    #[track_caller]
    pub fn follow_keeping_previous(&self, key: &Cell<Option<K>>) -> Cell<Load<T, E>> {
        reader::add(&self.store, &self.entries, key, Some(&self.resets))
    }

    /// A fresh value, or else the end of a fetch: to fetch ahead, or to await.
    ///
    /// It acts when it is called, or inside a transaction when that is over. Until it answers it counts as a reader.
    /// Dropping the [`Deferred`] changes nothing, and canceling it is as when a reader leaves. A fetch waits for the
    /// entry's [writes](Self::optimistic), so a write must not await this for its own key.
    #[doc(alias = "prefetch")]
    pub fn fetch(&self, key: K) -> Deferred<T, Arc<E>> {
        let (promise, deferred) = Promise::new(&Context::of(self.engine()).executor);
        deferred.keep_while_pending(self.clone());
        let store = self.store.clone();
        self.engine().schedule(move |core| store.get(core).add_waiter(core, key, promise));
        deferred
    }

    /// All that it holds, in the order in which the keys came. It is no reader: it fetches and keeps nothing.
    pub fn entries(&self) -> Table<K, Load<T, E>> {
        self.entries.clone()
    }

    /// Gives an entry a value, as if that had just been fetched, and cancels its fetch. It makes a missing entry.
    #[track_caller]
    pub fn set(&self, key: K, value: T) {
        self.send(move |core, store| {
            let now = store.now(core);
            store.edit_key(core, key, |entry, _| entry.get_or_insert_default().receive(core, Arc::new(value), now));
        });
    }

    /// Gives an entry a clone of its value, as `change` leaves it. It does nothing to one that has no value.
    ///
    /// The entry is no fresher for it. A fetch under way begins afresh, since its value may lack the change.
    #[track_caller]
    pub fn update(&self, key: K, change: impl FnOnce(&mut T) + Send + 'static) {
        self.send(move |core, store| {
            store.edit_key(core, key, |entry, _| _ = entry.as_mut().map(|entry| entry.update(core, change)));
        });
    }

    /// Makes an entry stale, cancels its fetch, and fetches again if it has a reader. The value stays meanwhile.
    #[track_caller]
    pub fn invalidate(&self, key: K) {
        self.send(move |core, store| {
            store.edit_key(core, key, |entry, is_read| _ = entry.as_mut().map(|entry| entry.invalidate(is_read)));
        });
    }

    /// [`invalidate`](Self::invalidate) of each key for which `stale` holds. It is asked of every entry.
    #[track_caller]
    pub fn invalidate_where(&self, stale: impl Fn(&K) -> bool + Send + 'static) {
        self.send(move |core, store| store.edit_where(core, stale, Entry::invalidate));
    }

    /// Drops the values, errors and patches of each key for which `which` holds, and fetches again for readers: for
    /// signing out. Every reader that shows a [previous](Self::follow_keeping_previous) key's value drops that too.
    #[track_caller]
    #[doc(alias = "clear")]
    pub fn reset_where(&self, which: impl Fn(&K) -> bool + Send + 'static) {
        self.send(move |core, store| {
            store.edit_where(core, which, Entry::reset);
            store.has_reset.set(true);
        });
    }

    /// Shows `patch` over the entry's value while `write` is under way, and answers as `write` does, once the entry has
    /// changed.
    ///
    /// | the write | its patch | the entry |
    /// | --- | --- | --- |
    /// | succeeds | stays until the next value | is invalidated |
    /// | ends [`Failed`](Error::Failed) | goes | is as it was |
    /// | ends otherwise, so it may have happened | goes | is invalidated |
    ///
    /// Patches lie in order, and are applied again when the value under them changes. An entry that has a value does
    /// not fetch until its last write has ended, so no fetch shows a write twice or takes it back. Dropping the answer
    /// changes nothing, unless `write` cancels on drop. Canceling it cancels the write.
    #[track_caller]
    #[doc(alias = "mutate")]
    pub fn optimistic<R: Send + 'static, F: Send + 'static>(
        &self,
        key: K,
        patch: impl Fn(&mut T) + Send + 'static,
        write: Deferred<R, F>,
    ) -> Deferred<R, F> {
        let (engine, store) = (self.engine().share(), self.store.clone());
        let (begun, ended_key) = (Write::new(&engine, patch), key.clone());
        let ended = begun.clone();
        let changed = write.then(move |end| {
            let (promise, changed) = Promise::new(&Context::of(&engine).executor);
            engine.schedule_without_waiting(move |core| {
                let how = match &end {
                    Ok(_) => WriteEnd::Made,
                    Err(Error::Failed(_)) => WriteEnd::Refused,
                    Err(_) => WriteEnd::Unknown,
                };
                after_unlock(|| promise.settle(end));
                store.get(core).end_write(core, ended_key, &ended, how);
            });
            Ok(changed)
        });
        self.send(move |core, store| {
            store.edit_key(core, key, |entry, _| entry.get_or_insert_default().begin_write(core, begun));
        });
        changed.and_then(|changed| changed)
    }

    fn engine(&self) -> &Engine {
        self.sink.handle().engine()
    }

    #[track_caller]
    fn send(&self, change: impl FnOnce(&Core, &Store<K, T, E>) + Send + 'static) {
        let store = self.store.clone();
        self.sink.send(move |core, _| store.get(core).open(core, change));
    }
}

impl<K, T, E> Clone for Cache<K, T, E> {
    fn clone(&self) -> Self {
        let Self { store, sink, entries, resets } = self;
        Self { store: store.clone(), sink: sink.clone(), entries: entries.clone(), resets: resets.clone() }
    }
}

impl<K, T, E> fmt::Debug for Cache<K, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache").field("entries", &self.entries).finish_non_exhaustive()
    }
}
