//! What a resource and a cache share: a private pipeline that runs the fetches, and the way back into the graph.

use std::{
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use futures::TryFutureExt;

use super::load::End;
use crate::{
    Attempt, Deferred, EventLoop, Graph, Panic, Pipeline, Value,
    engine::{Core, Engine},
    pipeline::{Builder, Retry},
    strategy::{Debounce, Limit, Parallel},
};

#[derive(Clone)]
struct Request<K> {
    key: Arc<K>,
    may_wait: bool,
}

impl<K: Clone> Request<K> {
    fn into_key(self) -> K {
        let key = K::clone(&self.key);
        // Rust would leak the value that is being returned if this drop came after it, and panicked.
        drop(self);
        key
    }
}

/// How fetches are run.
pub(super) struct Options<E> {
    pub(super) pace: Pace,
    pub(super) timeout: Option<Duration>,
    pub(super) retry: Option<Retry<E>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Pace {
    Free,
    Debounced(Duration),
    AtMost(usize),
}

impl<E: Send + Sync + 'static> Options<E> {
    pub(super) fn new() -> Self {
        Self { pace: Pace::Free, timeout: None, retry: None }
    }

    #[track_caller]
    pub(super) fn run<K: Value, T: Value, Fut>(
        self,
        graph: &Graph,
        fetch: impl Fn(K, Attempt) -> Fut + Send + Sync + 'static,
    ) -> Fetcher<K, T, E>
    where
        Fut: Future<Output = Result<T, E>> + Send + 'static,
    {
        Fetcher(self.pipeline(graph).run(move |request, attempt| fetch(request.into_key(), attempt).map_ok(Arc::new)))
    }

    #[track_caller]
    pub(super) fn run_blocking<K: Value, T: Value>(
        self,
        graph: &Graph,
        fetch: impl Fn(K, Attempt) -> Result<T, E> + Send + Sync + 'static,
    ) -> Fetcher<K, T, E> {
        let pipeline = self.pipeline(graph);
        Fetcher(pipeline.run_blocking(move |request, attempt| fetch(request.into_key(), attempt).map(Arc::new)))
    }

    #[track_caller]
    pub(super) fn run_local<K: Value, T: Value, Fut>(
        self,
        graph: &Graph,
        event_loop: &EventLoop,
        fetch: impl Fn(K, Attempt) -> Fut + 'static,
    ) -> Fetcher<K, T, E>
    where
        Fut: Future<Output = Result<T, E>> + 'static,
    {
        let operation = move |request: Request<K>, attempt| fetch(request.into_key(), attempt).map_ok(Arc::new);
        Fetcher(self.pipeline(graph).run_local(event_loop, operation))
    }

    #[track_caller]
    fn pipeline<K: Value, T: Value>(self, graph: &Graph) -> Builder<Request<K>, Arc<T>, E> {
        let requests = graph.never::<Request<K>>();
        let mut builder = match self.pace {
            Pace::Free => requests.map_async_with(Parallel::new()),
            Pace::AtMost(fetches) => requests.map_async_with(Limit::new(fetches, Parallel::new())),
            Pace::Debounced(quiet) => {
                let strategy = Debounce::new(quiet, Parallel::new()).unless(|request: &Request<K>| !request.may_wait);
                requests.map_async_with(strategy)
            }
        };
        if let Some(time) = self.timeout {
            builder = builder.timeout(time);
        }
        match self.retry {
            Some(policy) => builder.retry(policy),
            None => builder,
        }
    }
}

pub(super) struct Fetcher<K, T, E>(Pipeline<Request<K>, Arc<T>, E>);

/// A fetch under way. Dropping it cancels that.
pub(super) type Fetch = Deferred<()>;

impl<K: Value, T: Value, E: Send + Sync + 'static> Fetcher<K, T, E> {
    /// `deliver` is called once, under the lock with no transaction open. It is called for a canceled fetch too, and
    /// with a value that was already on its way, so it must check that this is still the fetch that it waits for.
    pub(super) fn start(
        &self,
        core: &Core,
        key: Arc<K>,
        may_wait: bool,
        deliver: impl FnOnce(&Core, End<T, E>) + Send + 'static,
    ) -> Fetch {
        let engine = core.engine().share();
        let delivered = self.0.execute(Request { key, may_wait }).then(move |end| {
            engine.schedule_without_waiting(|core| deliver(core, end));
            Ok(())
        });
        delivered.cancel_on_drop()
    }
}

/// Tells whether a transaction that panicked had committed by then.
#[derive(Default)]
pub(super) struct CommitFlag(Cell<bool>);

impl CommitFlag {
    /// For the `commit` of the node that the transaction runs.
    pub(super) fn set(&self) {
        self.0.set(true);
    }

    /// Runs `body` in a transaction of its own, and gives the panic that rolls it back. A later one is reported.
    pub(super) fn transact(&self, core: &Core, body: impl FnOnce()) -> Result<(), Panic> {
        self.0.set(false);
        match catch_unwind(AssertUnwindSafe(|| core.transaction(body))).map_err(Engine::reduce) {
            Err(panic) if self.0.get() => {
                core.engine().report(panic);
                Ok(())
            }
            ended => ended,
        }
    }
}
