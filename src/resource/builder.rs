//! Setting a resource's options and starting it.

use std::{fmt, marker::PhantomData, panic::Location, sync::Arc, time::Duration};

use super::{
    Resource,
    driver::{Fetcher, Options, Pace},
    machine::{Event, FetchState},
    node::{self, Plan, Rules},
};
use crate::{Attempt, Cell, EventLoop, Stream, Value, pipeline::Retry};

impl<K: Value + PartialEq> Cell<K> {
    /// Calls `fetch` on the graph's executor for the cell's current value, and again whenever the cell changes to a
    /// different value.
    ///
    /// The [module](crate::resource) has an example.
    #[track_caller]
    pub fn resource<T: Value, E: Send + Sync + 'static, Fut>(
        &self,
        fetch: impl Fn(K, Attempt) -> Fut + Send + Sync + 'static,
    ) -> Resource<T, E>
    where
        Fut: Future<Output = Result<T, E>> + Send + 'static,
    {
        self.resource_with().run(fetch)
    }

    /// Like [`resource`](Self::resource), but it returns a builder for setting options.
    pub fn resource_with<T: Value, E: Send + Sync + 'static>(&self) -> ResourceBuilder<K, T, E> {
        let rules = Rules { key: self.clone(), keeps_previous: false, wanted: Box::new(|_| true), load_until: None };
        ResourceBuilder { rules, options: Options::new(self.graph()), value: PhantomData }
    }
}

/// Sets a resource's options, and then starts it with a fetch function. Made by [`Cell::resource_with`].
///
/// ```
/// use seltzer::{EventLoop, Graph};
/// use std::time::Duration;
///
/// let main = EventLoop::with_virtual_time();
/// let (keys, query) = Graph::on(&main).cell_sink("");
/// let search = query.resource_with().when(|query| !query.is_empty()).debounce(Duration::from_millis(150));
/// let hits = search.run(|query, _| async move { Ok::<_, std::io::Error>(format!("hits for {query}")) }).state();
///
/// keys.send("l");
/// keys.send("lime");
/// main.advance(Duration::from_millis(150));
/// assert_eq!(hits.sample().value().unwrap(), "hits for lime");
/// ```
///
/// # Panics
///
/// If it is given a stream or a cell that belongs to another graph.
#[must_use = "nothing happens until one of the `run` methods is called"]
pub struct ResourceBuilder<K, T, E> {
    pub(super) rules: Rules<K>,
    pub(super) options: Options<E>,
    value: PhantomData<fn(T) -> T>,
}

impl<K: Value + PartialEq, T: Value, E: Send + Sync + 'static> ResourceBuilder<K, T, E> {
    /// Fetches only once the key has stayed the same for `quiet`. The state is loading during that wait. The first
    /// fetch and [`reload`](Resource::reload) do not wait.
    pub fn debounce(mut self, quiet: Duration) -> Self {
        self.options.pace = Pace::Debounced(quiet);
        self
    }

    /// Keeps showing the previous key's value until the new key's fetch succeeds or fails. During that time,
    /// [`is_previous`](super::Load::is_previous) is true. If the previous key comes back first, `is_previous` is false
    /// again.
    #[doc(alias = "placeholder")]
    pub fn keep_previous(mut self) -> Self {
        self.rules.keeps_previous = true;
        self
    }

    /// Fetches only for the keys for which `wanted` returns true. For any other key the state has no value and no
    /// error, and is not loading. `wanted` runs as an operator's function, so it may not send.
    #[doc(alias = "enabled")]
    pub fn when(mut self, wanted: impl Fn(&K) -> bool + Send + 'static) -> Self {
        self.rules.wanted = Box::new(wanted);
        self
    }

    /// Fails an attempt that takes longer than this, like a pipeline's [`timeout`](crate::pipeline::Builder::timeout).
    pub fn timeout(mut self, per_attempt: Duration) -> Self {
        self.options.timeout = Some(per_attempt);
        self
    }

    /// Retries a failed fetch. The state stays loading between attempts, and only the last error is shown.
    pub fn retry(mut self, policy: Retry<E>) -> Self {
        self.options.retry = Some(policy);
        self
    }

    /// Fetches again each time that `period` has passed since the last fetch ended. It never cancels a fetch.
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

    /// Fetches again when the stream fires, unless a fetch is already under way. Use it to refresh when a window gains
    /// focus or the network comes back. You can call this once for each of several streams.
    #[track_caller]
    pub fn refresh_on<U: Value>(mut self, when: &Stream<U>) -> Self {
        self.options.refresh_on(when);
        self
    }

    /// Starts no fetch or retry while `when` is true. A fetch that is due shows as loading, and one that is already
    /// under way continues.
    pub fn paused(mut self, when: &Cell<bool>) -> Self {
        self.options.paused = Some(when.clone());
        self
    }

    /// Creates the resource. `fetch` is called on the graph's executor, and its future runs there too.
    #[track_caller]
    pub fn run<Fut>(self, fetch: impl Fn(K, Attempt) -> Fut + Send + Sync + 'static) -> Resource<T, E>
    where
        Fut: Future<Output = Result<T, E>> + Send + 'static,
    {
        finish(self.rules, self.options.run(fetch))
    }

    /// Creates a resource whose fetch runs on a thread where it may block.
    ///
    /// A canceled fetch keeps running until it returns or checks its [`Attempt`]. Its value is never shown.
    #[track_caller]
    pub fn run_blocking(self, fetch: impl Fn(K, Attempt) -> Result<T, E> + Send + Sync + 'static) -> Resource<T, E> {
        finish(self.rules, self.options.run_blocking(fetch))
    }

    /// Creates a resource whose fetch need not be `Send`. It runs, and is dropped, on the loop's thread.
    #[track_caller]
    pub fn run_local<Fut>(self, event_loop: &EventLoop, fetch: impl Fn(K, Attempt) -> Fut + 'static) -> Resource<T, E>
    where
        Fut: Future<Output = Result<T, E>> + 'static,
    {
        finish(self.rules, self.options.run_local(event_loop, fetch))
    }
}

#[track_caller]
fn finish<K: Value + PartialEq, T: Value, E: Send + Sync + 'static>(
    rules: Rules<K>,
    fetcher: Fetcher<K, T, E>,
) -> Resource<T, E> {
    let (state, inbox) = node::add::<K, Whole<T>, E>(Location::caller(), rules, fetcher);
    Resource { state, inbox }
}

/// The plan of a plain resource, in which one fetch returns the whole value.
#[derive(Clone)]
struct Whole<T>(PhantomData<T>);

impl<T> Default for Whole<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<K: Value, T: Value> Plan<K> for Whole<T> {
    type Query = K;
    type Answer = T;
    type Value = T;

    fn query<E>(&self, key: &Arc<K>, _: &FetchState<T, E>) -> Arc<K> {
        key.clone()
    }

    fn receive<E>(&mut self, answer: Arc<T>, _: &FetchState<T, E>) -> Event<T, E> {
        Event::Ended(Ok(answer))
    }
}

impl<K, T, E> fmt::Debug for ResourceBuilder<K, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("ResourceBuilder");
        fields.field("key", &self.rules.key).field("pace", &self.options.pace).field("timeout", &self.options.timeout);
        fields.finish_non_exhaustive()
    }
}
