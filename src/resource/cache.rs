//! Fetched values by key, which any number of readers share.

mod builder;
mod entry;
mod node;
mod reader;
mod records;
mod store;
mod waiters;
mod writes;

use std::{fmt, sync::Arc, time::Duration};

pub use builder::CacheBuilder;
use store::{Shared, Store};

use super::{Load, machine::Event};
use crate::{
    Cell, Deferred, Key, Stream, Table, Value,
    engine::{Core, Engine},
    graph::unhandled::Source,
};

/// Fetched values by key, shared between any number of readers. Made by [`Graph::cache`](crate::Graph::cache). It is a
/// handle, and cheap to clone.
///
/// Each key has one *entry* and at most one fetch at a time. A *reader* is a cell from [`get`](Self::get) or
/// [`follow`](Self::follow). All readers of a key show the same state after every transaction. A new reader starts a
/// fetch if the entry is missing, failed or stale. The fetch is canceled when the last reader is freed. The cache lives
/// for as long as a clone of it, a reader or its [`entries`](Self::entries) is in use.
///
/// If a key's first reader starts a fetch, it is loading from the moment that it is created. A later reader starts with
/// the state that the others show. If it starts a fetch, they all become loading in the next transaction. A later
/// reader starts no fetch within 2 s of the end of the last fetch, or of a `set`. So a view that appears when a key has
/// loaded can read that key without causing an endless loop of fetches.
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
/// The methods that change entries are sends. They join the open transaction, are queued if a listener calls them, and
/// panic if an operator's function calls them. The functions that you pass to them run as operators' functions.
#[doc(alias = "QueryClient", alias = "swr")]
pub struct Cache<K, T, E> {
    store: Shared<K, T, E>,
    entries: Table<K, Load<T, E>>,
    resets: Stream<()>,
    source: Source,
}

impl<K: Key, T: Value, E: Send + Sync + 'static> Cache<K, T, E> {
    /// Creates a reader of one entry. It reads until the cell is freed or its scope closes. An operator's function may
    /// call this.
    #[track_caller]
    pub fn get(&self, key: K) -> Cell<Load<T, E>> {
        self.follow(&self.entries.graph().constant(Some(key)))
    }

    /// Creates a reader of whichever key a cell holds. For `None`, the state has no value and no error, and is not
    /// loading.
    ///
    /// # Panics
    ///
    /// If the cell belongs to another graph.
    #[track_caller]
    pub fn follow(&self, key: &Cell<Option<K>>) -> Cell<Load<T, E>> {
        reader::add(self, key, false)
    }

    /// Like [`follow`](Self::follow), but it keeps showing the previous key's value while the new key waits for its
    /// first one. [`Load::is_previous`] is true during that time.
    #[track_caller]
    pub fn follow_keeping_previous(&self, key: &Cell<Option<K>>) -> Cell<Load<T, E>> {
        reader::add(self, key, true)
    }

    /// Returns the entry's value if that is fresh. Otherwise it returns the result of the first fetch that is newer
    /// than every invalidation before this call. The value never includes the patch of an unfinished write.
    ///
    /// The call takes effect at once, or after the open transaction if there is one. Until it resolves, it counts as a
    /// reader of the key, and canceling it is like freeing a reader. To prefetch, drop the returned `Deferred`. The
    /// fetch then continues until its entry would be evicted, or the cache is freed.
    ///
    /// A fetch waits for the entry's [writes](Self::optimistic). So a write that awaits this for its own key waits for
    /// ever.
    #[doc(alias = "prefetch")]
    pub fn fetch(&self, key: K) -> Deferred<T, Arc<E>> {
        waiters::call(self, key)
    }

    /// All the entries, in the order in which their keys were added. This table is not a reader: it starts no fetch,
    /// and does not prevent eviction.
    pub fn entries(&self) -> Table<K, Load<T, E>> {
        self.entries.clone()
    }

    /// Gives an entry a value, as if that had just been fetched, and cancels the entry's fetch. It creates the entry if
    /// there is none.
    #[track_caller]
    pub fn set(&self, key: K, value: T) {
        self.send(move |core, store| {
            store.edit(core, store.find_or_add(key), |entry, now| {
                entry.expiry = None;
                entry.apply(core, Event::Set(Arc::new(value)), now);
            });
        });
    }

    /// Gives a key a value of the given age, unless it already has a value. Use it for values from a list or a file,
    /// which may be old. It does not cancel a fetch.
    #[track_caller]
    #[doc(alias = "initial_data", alias = "hydrate")]
    pub fn seed(&self, key: K, value: T, age: Duration) {
        let value = Arc::new(value);
        self.send(move |core, store| store.apply(core, store.find_or_add(key), Event::Seeded { value, age }));
    }

    /// Replaces an entry's value with a clone that `change` has modified. If there is no value, `change` is not called.
    ///
    /// This does not make the entry any fresher. A fetch that is under way may be missing the change, so it is replaced
    /// as by [`invalidate`](Self::invalidate), even if it is the entry's first fetch.
    #[track_caller]
    pub fn update(&self, key: K, change: impl FnOnce(&mut T) + Send + 'static) {
        self.send(move |core, store| {
            store.edit(core, store.find_or_add(key), |entry, now| entry.update(core, change, now));
        });
    }

    /// Marks an entry as stale, and fetches it again if it has a reader. The old value stays during the fetch.
    ///
    /// You can invalidate as often as you like: values still arrive, and the last fetch always starts after the last
    /// invalidation. These rules ensure that:
    ///
    /// - If the fetch function has already been called, that fetch is canceled and replaced.
    /// - The replacement is not itself replaced until it has run for 30 s, and twice as long as the fetch before it.
    /// - If the entry is invalidated again before then, the replacement's value is still shown. The state stays
    ///   loading, and another fetch follows under the same rules. If the replacement fails, the next fetch starts 2 s
    ///   later, so that the user can see the error.
    #[track_caller]
    pub fn invalidate(&self, key: K) {
        self.send(move |core, store| store.apply(core, store.find_or_add(key), Event::Invalidated));
    }

    /// Calls [`invalidate`](Self::invalidate) for each key for which `stale` returns true. It visits every entry.
    #[track_caller]
    pub fn invalidate_where(&self, stale: impl Fn(&K) -> bool + Send + 'static) {
        self.send(move |core, store| store.apply_where(core, stale, || Event::Invalidated));
    }

    /// Drops the value, error and patches of each key for which `which` returns true, as when the user signs out. It
    /// cancels those keys' fetches, and fetches again the keys that have readers. Every reader that shows a
    /// [previous](Self::follow_keeping_previous) key's value drops that value too. It visits every entry.
    #[track_caller]
    #[doc(alias = "clear")]
    pub fn reset_where(&self, which: impl Fn(&K) -> bool + Send + 'static) {
        self.send(move |core, store| {
            store.apply_where(core, which, || Event::Reset);
            store.has_reset.set(true);
        });
    }

    /// Applies `patch` to the value that readers see, and calls `write` to start the write that makes the same change
    /// on the server. Both happen at once, in one transaction. The returned `Deferred` has the write's result, and
    /// resolves after the entry has been updated.
    ///
    /// # When the write ends
    ///
    /// - If the write succeeds, the patch becomes part of the value, and the entry is invalidated.
    /// - If a pipeline's strategy replaces the write with a later write of this entry, the patch stays until the later
    ///   write ends. It is then kept or removed together with the later patch.
    /// - If the write ends in any other way, or if `write` panics, the patch is removed. The entry is invalidated too,
    ///   since an attempt may have reached the server.
    ///
    /// # Patches and fetches
    ///
    /// Patches are applied in order, and are applied again whenever the value under them changes. So a patch must have
    /// no side effects, and a change of an entry takes time in proportion to its unfinished writes.
    ///
    /// An entry that has a value cancels its fetch, and does not fetch again until its last write has ended. So a fetch
    /// never shows a write twice or undoes it. If the writes to one key always overlap, that key is never fetched.
    ///
    /// An entry's first value may arrive during a write, and may already include that write. So it is shown without the
    /// patch, and the state stays loading. The exception is a pipeline's write whose operation has not been called yet,
    /// which cannot be included.
    ///
    /// A value that you [`set`](Self::set) during a write is patched, unless the write is a pipeline's and has already
    /// succeeded. If that value includes the write, a patch that adds to a number counts twice until the next fetch.
    ///
    /// # Patching several caches
    ///
    /// If `write` returns the result of another call of `optimistic` unchanged, the one write patches both caches. If
    /// the caches belong to the same graph, both patches end in the same transaction.
    ///
    /// # Dropping and canceling
    ///
    /// Dropping the result changes nothing, unless the write cancels on drop. An error that nothing awaits goes to
    /// [`on_unhandled`](crate::GraphBuilder::on_unhandled). Canceling the result cancels the write.
    #[track_caller]
    #[doc(alias = "mutate")]
    pub fn optimistic<R: Send + 'static, F: Send + 'static>(
        &self,
        key: K,
        patch: impl Fn(&mut T) + Send + 'static,
        write: impl FnOnce() -> Deferred<R, F>,
    ) -> Deferred<R, F> {
        writes::begin(self, key, Box::new(patch), write)
    }

    fn engine(&self) -> &Engine {
        self.resets.0.engine()
    }

    #[track_caller]
    fn send(&self, change: impl FnOnce(&Core, &Store<K, T, E>) + Send + 'static) {
        self.engine().send(&self.store, move |core, store| {
            let (store, mut change) = (store.get(core), Some(change));
            if !store.is_closed() {
                core.edit(&store.node, || change.take().map(|change| change(core, store)));
            }
            if let Some(refused) = change {
                core.discard(refused);
            }
        });
    }
}

impl<K, T, E> Clone for Cache<K, T, E> {
    fn clone(&self) -> Self {
        Self { store: self.store.clone(), entries: self.entries.clone(), resets: self.resets.clone(), ..*self }
    }
}

impl<K, T, E> fmt::Debug for Cache<K, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache").field("entries", &self.entries).finish_non_exhaustive()
    }
}
