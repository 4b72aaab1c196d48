//! A cache's options, and the ways to give it its fetch.

use std::{fmt, marker::PhantomData, panic::Location, time::Duration};

use super::{
    Cache, node,
    store::{Store, Times},
};
use crate::{
    Attempt, EventLoop, Graph, Key, Value,
    pipeline::Retry,
    resource::fetcher::{Fetcher, Options, Pace},
};

impl Graph {
    /// Begins a [`Cache`]. Its entries belong to the scope that it is made in.
    pub fn cache<K: Key, T: Value, E: Send + Sync + 'static>(&self) -> CacheBuilder<K, T, E> {
        let times = Times { stale_after: Duration::ZERO, evict_after: Duration::from_secs(5 * 60) };
        CacheBuilder { graph: self.clone(), times, options: Options::new(), types: PhantomData }
    }
}

/// Takes a cache's options, and then its fetch. Made by [`Graph::cache`].
#[must_use = "nothing happens until one of the `run` methods is called"]
pub struct CacheBuilder<K, T, E> {
    graph: Graph,
    times: Times,
    options: Options<E>,
    types: PhantomData<fn(K, T) -> T>,
}

impl<K: Key, T: Value, E: Send + Sync + 'static> CacheBuilder<K, T, E> {
    /// How long after a value has arrived a new reader takes it with no fetch. Default zero.
    ///
    /// Growing stale fetches nothing by itself.
    #[doc(alias = "stale_time")]
    pub fn stale_after(mut self, time: Duration) -> Self {
        self.times.stale_after = time;
        self
    }

    /// How long an entry is kept with no reader and no write under way. Default five minutes.
    #[doc(alias = "gc_time")]
    pub fn evict_after(mut self, time: Duration) -> Self {
        self.times.evict_after = time;
        self
    }

    /// The most fetches at one time. The others wait in order, and show as loading. Default: no limit.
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

    /// Makes the cache. All of `fetch`, its call too, runs on the graph's executor.
    #[track_caller]
    pub fn run<Fut>(self, fetch: impl Fn(K, Attempt) -> Fut + Send + Sync + 'static) -> Cache<K, T, E>
    where
        Fut: Future<Output = Result<T, E>> + Send + 'static,
    {
        finish(&self.graph, self.times, self.options.run(&self.graph, fetch))
    }

    /// Makes a cache whose fetch runs on a thread where it may block.
    #[track_caller]
    pub fn run_blocking(self, fetch: impl Fn(K, Attempt) -> Result<T, E> + Send + Sync + 'static) -> Cache<K, T, E> {
        finish(&self.graph, self.times, self.options.run_blocking(&self.graph, fetch))
    }

    /// Makes a cache whose fetch need not be `Send`. It runs, and is dropped, on the loop's thread.
    #[track_caller]
    pub fn run_local<Fut>(self, event_loop: &EventLoop, fetch: impl Fn(K, Attempt) -> Fut + 'static) -> Cache<K, T, E>
    where
        Fut: Future<Output = Result<T, E>> + 'static,
    {
        finish(&self.graph, self.times, self.options.run_local(&self.graph, event_loop, fetch))
    }
}

#[track_caller]
fn finish<K: Key, T: Value, E: Send + Sync + 'static>(
    graph: &Graph,
    times: Times,
    fetcher: Fetcher<K, T, E>,
) -> Cache<K, T, E> {
    let (origin, store) = (Location::caller(), Store::new(&graph.0, times, fetcher));
    let (sink, edits, resets) = graph.0.transaction(|core| node::add(core, origin, &store));
    Cache { store, sink, entries: edits.to_table([]), resets }
}

impl<K, T, E> fmt::Debug for CacheBuilder<K, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("CacheBuilder");
        fields.field("stale_after", &self.times.stale_after).field("evict_after", &self.times.evict_after);
        fields.field("pace", &self.options.pace).field("timeout", &self.options.timeout).finish_non_exhaustive()
    }
}
