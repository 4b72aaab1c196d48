//! A cache's options, and the ways to give it its fetch.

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
    /// Begins a [`Cache`]. Its entries belong to the scope that it is made in.
    pub fn cache<K: Key, T: Value, E: Send + Sync + 'static>(&self) -> CacheBuilder<K, T, E> {
        let eviction = Eviction { after: Duration::from_secs(5 * 60), max_unread: usize::MAX };
        CacheBuilder { eviction, options: Options::new(self.clone()), types: PhantomData }
    }
}

/// Takes a cache's options, and then its fetch. Made by [`Graph::cache`].
///
/// # Panics
///
/// If it is given a stream or a cell of another graph.
#[must_use = "nothing happens until one of the `run` methods is called"]
pub struct CacheBuilder<K, T, E> {
    eviction: Eviction,
    options: Options<E>,
    types: PhantomData<fn(K, T) -> T>,
}

impl<K: Key, T: Value, E: Send + Sync + 'static> CacheBuilder<K, T, E> {
    /// How long after a value has arrived a new reader takes it with no fetch. Default zero.
    ///
    /// Growing stale fetches nothing by itself. On a real clock, an age includes the time that the machine was asleep.
    #[doc(alias = "stale_time")]
    pub fn stale_after(mut self, time: Duration) -> Self {
        self.options.timing.stale_after = time;
        self
    }

    /// How long an entry is kept with no reader and no write under way. Default five minutes.
    ///
    /// Each read, `fetch` and `set` starts that time again. An `update` does not, or pushed news would keep every key
    /// for ever. An entry that has no value, error or write goes with its last reader.
    #[doc(alias = "gc_time")]
    pub fn evict_after(mut self, time: Duration) -> Self {
        self.eviction.after = time;
        self
    }

    /// Beyond this many entries with no reader and no write under way, those that were used longest ago are evicted.
    /// Default: no bound.
    #[doc(alias = "lru", alias = "capacity")]
    pub fn max_unread(mut self, entries: usize) -> Self {
        self.eviction.max_unread = entries;
        self
    }

    /// The most fetches at one time. The others wait in order, and show as loading. Default: no limit.
    ///
    /// A key that is invalidated while it waits keeps its turn. One that waits for a retry gives up its place.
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

    /// As a pipeline's [`timeout`](crate::pipeline::Builder::timeout).
    pub fn timeout(mut self, per_attempt: Duration) -> Self {
        self.options.timeout = Some(per_attempt);
        self
    }

    /// Tries a failed fetch again. It stays loading, and only the last error is shown.
    pub fn retry(mut self, policy: Retry<E>) -> Self {
        self.options.retry = Some(policy);
        self
    }

    /// Fetches each key that has a reader again, whenever `period` has passed since its last fetch ended. It never
    /// cancels a fetch.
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

    /// When the stream fires, fetches each key that has a reader, is stale and is not being fetched: for a window's
    /// focus, or a network that is back. Each call adds a stream.
    #[track_caller]
    pub fn refresh_on<U: Value>(mut self, when: &Stream<U>) -> Self {
        self.options.refresh_on(when);
        self
    }

    /// While `when` is true no fetch or retry begins, and those that are due show as loading. Those under way go on.
    pub fn paused(mut self, when: &Cell<bool>) -> Self {
        self.options.paused = Some(when.clone());
        self
    }

    /// Makes the cache. All of `fetch`, its call too, runs on the graph's executor.
    #[track_caller]
    pub fn run<Fut>(self, fetch: impl Fn(K, Attempt) -> Fut + Send + Sync + 'static) -> Cache<K, T, E>
    where
        Fut: Future<Output = Result<T, E>> + Send + 'static,
    {
        finish(self.eviction, self.options.run(fetch))
    }

    /// Makes a cache whose fetch runs on a thread where it may block.
    #[track_caller]
    pub fn run_blocking(self, fetch: impl Fn(K, Attempt) -> Result<T, E> + Send + Sync + 'static) -> Cache<K, T, E> {
        finish(self.eviction, self.options.run_blocking(fetch))
    }

    /// Makes a cache whose fetch need not be `Send`. It runs, and is dropped, on the loop's thread.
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
