//! A resource's options, and the ways to give it its fetch.

use std::{fmt, marker::PhantomData, panic::Location, sync::Arc, time::Duration};

use super::{
    Resource,
    driver::{Fetcher, Options, Pace},
    machine::{Event, Fetch},
    node::{self, Plan, Rules},
};
use crate::{Attempt, Cell, EventLoop, Stream, Value, pipeline::Retry};

impl<K: Value + PartialEq> Cell<K> {
    /// Fetches for the value that the cell has now, and for each different one, on the graph's executor.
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

    /// [`resource`](Self::resource) with options.
    pub fn resource_with<T: Value, E: Send + Sync + 'static>(&self) -> ResourceBuilder<K, T, E> {
        let rules = Rules { key: self.clone(), keeps_previous: false, wanted: Box::new(|_| true), load_until: None };
        ResourceBuilder { rules, options: Options::new(self.graph()), value: PhantomData }
    }
}

/// Takes a resource's options, and then its fetch. Made by [`Cell::resource_with`].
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
/// If it is given a stream or a cell of another graph.
#[must_use = "nothing happens until one of the `run` methods is called"]
pub struct ResourceBuilder<K, T, E> {
    pub(super) rules: Rules<K>,
    pub(super) options: Options<E>,
    value: PhantomData<fn(T) -> T>,
}

impl<K: Value + PartialEq, T: Value, E: Send + Sync + 'static> ResourceBuilder<K, T, E> {
    /// Fetches only when the key has stayed the same for `quiet`. It is loading meanwhile. The first fetch and
    /// [`reload`](Resource::reload) do not wait.
    pub fn debounce(mut self, quiet: Duration) -> Self {
        self.options.pace = Pace::Debounced(quiet);
        self
    }

    /// Keeps an earlier key's value until this key's fetch ends, either way.
    /// [`is_previous`](super::Load::is_previous) tells which it is. If that key comes back first, the value is its own again.
    #[doc(alias = "placeholder")]
    pub fn keep_previous(mut self) -> Self {
        self.rules.keeps_previous = true;
        self
    }

    /// For other keys nothing is fetched, and there is no value, error or loading. `wanted` is an operator's function.
    #[doc(alias = "enabled")]
    pub fn when(mut self, wanted: impl Fn(&K) -> bool + Send + 'static) -> Self {
        self.rules.wanted = Box::new(wanted);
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

    /// Fetches again each time that `period` has passed since the last fetch ended. It never cancels a fetch.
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

    /// Fetches again when the stream fires, unless a fetch is under way: for a window's focus, or a network that is
    /// back. Each call adds a stream.
    #[track_caller]
    pub fn refresh_on<U: Value>(mut self, when: &Stream<U>) -> Self {
        self.options.refresh_on(when);
        self
    }

    /// While `when` is true no fetch or retry begins, and one that is due shows as loading. One under way goes on.
    pub fn paused(mut self, when: &Cell<bool>) -> Self {
        self.options.paused = Some(when.clone());
        self
    }

    /// Makes the resource. All of `fetch`, its call too, runs on the graph's executor.
    #[track_caller]
    pub fn run<Fut>(self, fetch: impl Fn(K, Attempt) -> Fut + Send + Sync + 'static) -> Resource<T, E>
    where
        Fut: Future<Output = Result<T, E>> + Send + 'static,
    {
        finish(self.rules, self.options.run(fetch))
    }

    /// Makes a resource whose fetch runs on a thread where it may block.
    #[track_caller]
    pub fn run_blocking(self, fetch: impl Fn(K, Attempt) -> Result<T, E> + Send + Sync + 'static) -> Resource<T, E> {
        finish(self.rules, self.options.run_blocking(fetch))
    }

    /// Makes a resource whose fetch need not be `Send`. It runs, and is dropped, on the loop's thread.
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

/// The plan of a resource: one fetch gives the whole value.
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

    fn query<E>(&self, key: &Arc<K>, _: &Fetch<T, E>) -> Arc<K> {
        key.clone()
    }

    fn receive<E>(&mut self, answer: Arc<T>, _: &Fetch<T, E>) -> Event<T, E> {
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
