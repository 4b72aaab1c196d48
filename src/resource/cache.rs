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

/// Fetched values by key. Made by [`Graph::cache`](crate::Graph::cache). It is a handle, and cheap to clone.
///
/// A key has one *entry* and at most one fetch, and all its *readers* agree in every instant. A fetch begins when a
/// reader comes to an entry that is missing, failed or stale, and is canceled when the last reader has left. The cache
/// lives while a clone of it, a reader or its [`entries`](Self::entries) is needed.
///
/// A key's first reader is loading from its first value. A later one starts with what the others show, and if a fetch
/// is due they all begin loading in the next transaction. A later one that comes within 2 s of the last fetch's end, or
/// of a `set`, starts no fetch. So a view that appears when a key has loaded can read that key too.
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
    entries: Table<K, Load<T, E>>,
    resets: Stream<()>,
    source: Source,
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
        reader::add(self, key, false)
    }

    /// As [`follow`](Self::follow), but while a key waits for its first value, the earlier key's stays.
    /// [`Load::is_previous`] tells which it is.
    #[track_caller]
    pub fn follow_keeping_previous(&self, key: &Cell<Option<K>>) -> Cell<Load<T, E>> {
        reader::add(self, key, true)
    }

    /// A fresh value, or else the end of the first fetch that is newer than every invalidation before this call. The
    /// answer never has the patch of a write that is under way.
    ///
    /// It acts when it is called, or inside a transaction when that is over. Until it answers it counts as a reader, and
    /// canceling it is as when a reader leaves. To fetch ahead, drop the answer: the fetch then goes on until its entry
    /// would be evicted, or the cache is freed. A fetch waits for the entry's [writes](Self::optimistic), so a write
    /// must not await this for its own key.
    #[doc(alias = "prefetch")]
    pub fn fetch(&self, key: K) -> Deferred<T, Arc<E>> {
        waiters::call(self, key)
    }

    /// All that it holds, in the order in which the keys came. It is no reader: it fetches and keeps nothing.
    pub fn entries(&self) -> Table<K, Load<T, E>> {
        self.entries.clone()
    }

    /// Gives an entry a value, as if that had just been fetched, and cancels its fetch. It makes a missing entry.
    #[track_caller]
    pub fn set(&self, key: K, value: T) {
        self.send(move |core, store| {
            store.edit(core, store.find_or_add(key), |entry, now| {
                entry.expiry = None;
                entry.apply(core, Event::Set(Arc::new(value)), now);
            });
        });
    }

    /// Gives a key that has no value one of this age, such as from a list or a file. It cancels no fetch.
    #[track_caller]
    #[doc(alias = "initial_data", alias = "hydrate")]
    pub fn seed(&self, key: K, value: T, age: Duration) {
        let value = Arc::new(value);
        self.send(move |core, store| store.apply(core, store.find_or_add(key), Event::Seeded { value, age }));
    }

    /// Gives an entry a clone of its value, as `change` leaves it. If there is no value, `change` is not called.
    ///
    /// The entry is no fresher for it. A fetch under way may lack the change, so even a first one is replaced, as by
    /// [`invalidate`](Self::invalidate).
    #[track_caller]
    pub fn update(&self, key: K, change: impl FnOnce(&mut T) + Send + 'static) {
        self.send(move |core, store| {
            store.edit(core, store.find_or_add(key), |entry, now| entry.update(core, change, now));
        });
    }

    /// Makes an entry stale, and fetches it again if it has a reader. The value stays meanwhile.
    ///
    /// The last fetch always begins after the last invalidation, and no number of invalidations keeps a value from
    /// coming. A fetch whose operation has been called is replaced. The replacement is not replaced in turn, until it has
    /// run for 30 s and twice as long as the one before it. If a further invalidation overtakes it, its value is shown
    /// all the same, as loading, and another fetch like it follows. After an error that follows 2 s later, so that the
    /// error is seen.
    #[track_caller]
    pub fn invalidate(&self, key: K) {
        self.send(move |core, store| store.apply(core, store.find_or_add(key), Event::Invalidated));
    }

    /// [`invalidate`](Self::invalidate) of each key for which `stale` holds. It is asked of every entry.
    #[track_caller]
    pub fn invalidate_where(&self, stale: impl Fn(&K) -> bool + Send + 'static) {
        self.send(move |core, store| store.apply_where(core, stale, || Event::Invalidated));
    }

    /// Drops the values, errors and patches of each key for which `which` holds, cancels their fetches, and fetches
    /// again for readers: for signing out. Every reader that shows a [previous](Self::follow_keeping_previous) key's
    /// value drops that too.
    #[track_caller]
    #[doc(alias = "clear")]
    pub fn reset_where(&self, which: impl Fn(&K) -> bool + Send + 'static) {
        self.send(move |core, store| {
            store.apply_where(core, which, || Event::Reset);
            store.has_reset.set(true);
        });
    }

    /// Shows `patch` over the entry's value, and calls `write` at once, in the same transaction, to start the write that
    /// makes it true. The answer is the write's, and comes once the entry has changed.
    ///
    /// | the write | its patch | the entry |
    /// | --- | --- | --- |
    /// | succeeds | is folded into the value | is invalidated |
    /// | is replaced by its pipeline's strategy with a later write of this entry | stays, and shares that one's fate | waits for that one |
    /// | ends in any other way, or `write` panics | goes | is invalidated, since an attempt may have landed |
    ///
    /// Patches lie in order, and are applied again when the value under them changes, so a patch must only compute. An
    /// entry that has a value cancels its fetch, and does not fetch until its last write has ended. So no fetch shows a
    /// write twice or takes it back. A first value that arrives during a write may hold that write already. So it is
    /// shown without the patch, as loading, unless the write is a pipeline's whose operation has not been called. A value
    /// that is [`set`](Self::set) is patched, unless the write is a pipeline's and has succeeded.
    ///
    /// If `write` returns the answer of another `optimistic` as it is, the one write patches both caches, and if they
    /// are of one graph it ends in both in one transaction.
    ///
    /// Dropping the answer changes nothing, unless the write cancels on drop. An error that nobody hears goes to
    /// [`on_unhandled`](crate::GraphBuilder::on_unhandled). Canceling the answer cancels the write.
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
