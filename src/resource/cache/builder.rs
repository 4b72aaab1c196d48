//! Setting a cache's options and starting it.

use std::{fmt, marker::PhantomData, panic::Location, time::Duration};

use super::{
    Cache,
    node::{Node, Rows},
    store::{Eviction, Store},
};
use crate::{
    Attempt, Cell, EventLoop, Graph, Key, Stream, Value,
    engine::{Fire, Input, Role},
    graph::{
        derive::{Rule, kind},
        unhandled::Source,
    },
    pipeline::Retry,
    resource::driver::{Fetcher, Options, Pace},
};

impl Graph {
    /// Returns a builder for a [`Cache`]. The cache and its entries belong to the scope in which it is created.
    pub fn cache<K: Key, T: Value, E: Send + Sync + 'static>(&self) -> CacheBuilder<K, T, E> {
        let eviction = Eviction { after: Duration::from_secs(5 * 60), max_unread: usize::MAX };
        CacheBuilder { eviction, options: Options::new(self.clone()), types: PhantomData }
    }
}

/// Sets a cache's options, and then starts it with a fetch function. Made by [`Graph::cache`].
///
/// # Panics
///
/// If it is given a stream or a cell that belongs to another graph.
#[must_use = "nothing happens until one of the `run` methods is called"]
pub struct CacheBuilder<K, T, E> {
    eviction: Eviction,
    options: Options<E>,
    types: PhantomData<fn(K, T) -> T>,
}

impl<K: Key, T: Value, E: Send + Sync + 'static> CacheBuilder<K, T, E> {
    /// How long a value stays fresh after it has arrived. A new reader uses a fresh value without fetching. The default
    /// is zero.
    ///
    /// A value that becomes stale is not fetched again until something asks for it. On a real clock, its age includes
    /// the time that the computer was asleep.
    #[doc(alias = "stale_time")]
    pub fn stale_after(mut self, time: Duration) -> Self {
        self.options.timing.stale_after = time;
        self
    }

    /// How long an entry is kept while it has no reader and no unfinished write. The default is five minutes.
    ///
    /// Each read, `fetch` and `set` restarts that time. An `update` does not, because updates from a server's feed
    /// would then keep every key for ever. An entry that has no value, error or write is removed with its last reader.
    ///
    /// A timer may stand still while the computer sleeps, so an eviction can be late by up to `time` after it wakes.
    #[doc(alias = "gc_time")]
    pub fn evict_after(mut self, time: Duration) -> Self {
        self.eviction.after = time;
        self
    }

    /// The most entries to keep that have no reader and no unfinished write. Beyond that, the least recently used are
    /// evicted. By default there is no limit.
    #[doc(alias = "lru", alias = "capacity")]
    pub fn max_unread(mut self, entries: usize) -> Self {
        self.eviction.max_unread = entries;
        self
    }

    /// The most fetches that run at the same time. The others wait in order, and show as loading. By default there is
    /// no limit.
    ///
    /// A key that is invalidated while it waits keeps its position in the queue. A fetch that waits for a retry does
    /// not count towards the limit.
    ///
    /// # Panics
    ///
    /// If it is zero.
    #[track_caller]
    pub fn at_once(mut self, fetches: usize) -> Self {
        assert!(fetches > 0, "a cache with `at_once(0)` could never fetch: allow at least one");
        self.options.pace = Pace::AtMost(fetches);
        self
    }

    /// Fails an attempt that takes longer than this, like a pipeline's [`timeout`](crate::pipeline::Builder::timeout).
    pub fn timeout(mut self, per_attempt: Duration) -> Self {
        self.options.timeout = Some(per_attempt);
        self
    }

    /// Retries a failed fetch. The entry stays loading between attempts, and only the last error is shown.
    pub fn retry(mut self, policy: Retry<E>) -> Self {
        self.options.retry = Some(policy);
        self
    }

    /// Fetches each key that has a reader again, whenever `period` has passed since its last fetch ended. It never
    /// cancels a fetch.
    ///
    /// A timer may stand still while the computer sleeps, so a refresh can be late by up to `period` after it wakes.
    ///
    /// # Panics
    ///
    /// If the period is zero.
    #[track_caller]
    #[doc(alias = "poll", alias = "refetch_interval")]
    pub fn refresh_every(mut self, period: Duration) -> Self {
        self.options.refresh_every(period);
        self
    }

    /// When the stream fires, fetches each key that has a reader, is stale and is not already being fetched. That
    /// visits every entry. Use it to refresh when a window gains focus or the network comes back. You can call this
    /// once for each of several streams.
    #[track_caller]
    pub fn refresh_on<U: Value>(mut self, when: &Stream<U>) -> Self {
        self.options.refresh_on(when);
        self
    }

    /// Starts no fetch or retry while `when` is true. Fetches that are due show as loading, and those that are already
    /// under way continue.
    pub fn paused(mut self, when: &Cell<bool>) -> Self {
        self.options.paused = Some(when.clone());
        self
    }

    /// Creates the cache. `fetch` is called on the graph's executor, and its future runs there too.
    #[track_caller]
    pub fn run<Fut>(self, fetch: impl Fn(K, Attempt) -> Fut + Send + Sync + 'static) -> Cache<K, T, E>
    where
        Fut: Future<Output = Result<T, E>> + Send + 'static,
    {
        finish(self.eviction, self.options.run(fetch))
    }

    /// Creates a cache whose fetch runs on a thread where it may block.
    ///
    /// A canceled fetch keeps running until it returns or checks its [`Attempt`]. Its value is never shown.
    #[track_caller]
    pub fn run_blocking(self, fetch: impl Fn(K, Attempt) -> Result<T, E> + Send + Sync + 'static) -> Cache<K, T, E> {
        finish(self.eviction, self.options.run_blocking(fetch))
    }

    /// Creates a cache whose fetch need not be `Send`. It runs, and is dropped, on the loop's thread.
    #[track_caller]
    pub fn run_local<Fut>(self, event_loop: &EventLoop, fetch: impl Fn(K, Attempt) -> Fut + 'static) -> Cache<K, T, E>
    where
        Fut: Future<Output = Result<T, E>> + 'static,
    {
        finish(self.eviction, self.options.run_local(event_loop, fetch))
    }
}

#[track_caller]
fn finish<K: Key, T: Value, E: Send + Sync + 'static>(eviction: Eviction, fetcher: Fetcher<K, T, E>) -> Cache<K, T, E> {
    let (origin, Fetcher { graph, timing, runner, sources }) = (Location::caller(), fetcher);
    let make = |node| {
        let store = Store::new(&graph.0, node, (timing, eviction), runner);
        (Node::new(store.clone()), store)
    };
    let (edits, resets, store) = graph.0.transaction(|core| {
        let (edits, store) = core.add_stateful(origin, Role::JOIN, sources.wires(), make);
        let resetting = store.clone();
        let rule = Rule::new(kind!("cache resets"), move |_: &Input<Rows<K, T, E>>, cx| {
            Fire::value(resetting.get(cx.core()).has_reset.get().then_some(()))
        });
        let resets = core.add(origin, Role::STREAM, edits.trigger(), rule);
        (Stream(edits), Stream(resets), store)
    });
    Cache { store, entries: edits.to_table([]), resets, source: Source::new::<()>("cache", origin) }
}

impl<K, T, E> fmt::Debug for CacheBuilder<K, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("CacheBuilder");
        fields.field("timing", &self.options.timing).field("eviction", &self.eviction);
        fields.field("pace", &self.options.pace).field("timeout", &self.options.timeout).finish_non_exhaustive()
    }
}
