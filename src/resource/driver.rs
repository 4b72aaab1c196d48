//! Carries out what the state machine asks for. A private pipeline runs the fetches, and a timer sends the ticks.
//!
//! The pipeline's outcomes are an input of the node that owns it, so the result of a fetch is shown in the transaction
//! that publishes it. If an operator panics on the value, the pipeline publishes that panic as the fetch's error.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::TryFutureExt;

use super::machine::{Event, FetchResult, FetchState, ShouldRun, Timing};
use crate::{
    Attempt, Cell, Clock, Deferred, Error, EventLoop, Graph, Instant, Pipeline, Stream, Value,
    engine::{self, Core, Input},
    graph::{
        Context,
        timers::{Expire, TimerKey, Timers},
    },
    pipeline::{Builder, Outcome, Retry, WeakPipeline},
    strategy::{Debounce, FairLimit, Parallel},
};

/// One fetch, as an input of the pipeline. `Q` is the argument of the user's function: a key, or a key and a cursor.
pub(super) struct Request<Q> {
    query: Arc<Q>,
    /// The id of the cache's record that this fetch is for. It is zero for a resource.
    pub(super) owner: u64,
    serial: u64,
    is_debounced: bool,
    called_at: OnceLock<Instant>,
}

impl<Q: Clone> Request<Q> {
    /// Records the time at which the user's function is called, and returns the argument for it.
    fn call(self: Arc<Self>, clock: &Clock) -> Q {
        self.called_at.get_or_init(|| clock.now());
        let query = Q::clone(&self.query);
        // Drop the request before returning. If its drop panicked during the return, Rust would leak the returned
        // value.
        drop(self);
        query
    }
}

/// The options that resources and caches share.
pub(super) struct Options<E> {
    pub(super) graph: Graph,
    pub(super) timing: Timing,
    pub(super) pace: Pace,
    pub(super) timeout: Option<Duration>,
    pub(super) retry: Option<Retry<E>>,
    pub(super) paused: Option<Cell<bool>>,
    refreshes: Vec<Stream<()>>,
}

/// How fetches are throttled.
#[derive(Clone, Copy, Debug)]
pub(super) enum Pace {
    Free,
    Debounced(Duration),
    AtMost(usize),
}

impl<E: Send + Sync + 'static> Options<E> {
    pub(super) fn new(graph: Graph) -> Self {
        let (timing, refreshes) = (Timing::default(), Vec::new());
        Self { graph, timing, pace: Pace::Free, timeout: None, retry: None, paused: None, refreshes }
    }

    #[track_caller]
    pub(super) fn refresh_every(&mut self, period: Duration) {
        assert!(
            !period.is_zero(),
            "`refresh_every` with a period of zero would fetch all the time: give it a longer period"
        );
        self.timing.refresh_every = Some(period);
    }

    #[track_caller]
    pub(super) fn refresh_on<U: Value>(&mut self, when: &Stream<U>) {
        self.graph.0.assert_owns(when.0.as_any());
        self.refreshes.push(when.map(|_| ()));
    }

    #[track_caller]
    pub(super) fn run<Q: Value, A: Value, Fut>(
        self,
        fetch: impl Fn(Q, Attempt) -> Fut + Send + Sync + 'static,
    ) -> Fetcher<Q, A, E>
    where
        Fut: Future<Output = Result<A, E>> + Send + 'static,
    {
        let (pipeline, clock) = (self.pipeline(), Context::of(&self.graph.0).clock.clone());
        self.finish(pipeline.run(move |request, attempt| fetch(request.call(&clock), attempt).map_ok(Arc::new)))
    }

    #[track_caller]
    pub(super) fn run_blocking<Q: Value, A: Value>(
        self,
        fetch: impl Fn(Q, Attempt) -> Result<A, E> + Send + Sync + 'static,
    ) -> Fetcher<Q, A, E> {
        let (pipeline, clock) = (self.pipeline(), Context::of(&self.graph.0).clock.clone());
        self.finish(pipeline.run_blocking(move |request, attempt| fetch(request.call(&clock), attempt).map(Arc::new)))
    }

    #[track_caller]
    pub(super) fn run_local<Q: Value, A: Value, Fut>(
        self,
        event_loop: &EventLoop,
        fetch: impl Fn(Q, Attempt) -> Fut + 'static,
    ) -> Fetcher<Q, A, E>
    where
        Fut: Future<Output = Result<A, E>> + 'static,
    {
        let (pipeline, clock) = (self.pipeline(), Context::of(&self.graph.0).clock.clone());
        let operation = move |request: Arc<Request<Q>>, attempt| fetch(request.call(&clock), attempt).map_ok(Arc::new);
        self.finish(pipeline.run_local(event_loop, operation))
    }

    #[track_caller]
    fn pipeline<Q: Value, A: Value>(&self) -> Builder<Arc<Request<Q>>, Arc<A>, E> {
        let mut builder = match self.pace {
            Pace::Free => self.graph.pipeline(Parallel::new()),
            // Under this limit, a fetch that waits for a retry gives up its place.
            Pace::AtMost(fetches) => self.graph.pipeline(FairLimit::new(fetches, Parallel::new())),
            Pace::Debounced(quiet) => {
                let debounce = Debounce::new(quiet, Parallel::new()).longest(Duration::MAX);
                self.graph.pipeline(debounce.unless(|request: &Arc<Request<Q>>| !request.is_debounced))
            }
        };
        if let Some(time) = self.timeout {
            builder = builder.timeout(time);
        }
        if let Some(policy) = &self.retry {
            builder = builder.retry(policy.clone());
        }
        if let Some(paused) = &self.paused {
            builder = builder.paused(paused);
        }
        builder.cancel_on_dispose(true).without_reports()
    }

    fn finish<Q: Value, A: Value>(self, pipeline: Pipeline<Arc<Request<Q>>, Arc<A>, E>) -> Fetcher<Q, A, E> {
        let timers = Context::of(&self.graph.0).timers.clone();
        let runner = Runner { timer_owner: timers.new_owner(), timers, pipeline: WeakPipeline::of(&pipeline) };
        let sources = Sources(pipeline.outcomes(), self.refreshes);
        Fetcher { graph: self.graph, timing: self.timing, runner, sources }
    }
}

/// Everything that is needed to build a node, made from the options and the fetch function.
pub(super) struct Fetcher<Q, A, E> {
    pub(super) graph: Graph,
    pub(super) timing: Timing,
    pub(super) runner: Runner<Q, A, E>,
    pub(super) sources: Sources<Q, A, E>,
}

pub(super) type Ending<Q, A, E> = Outcome<Arc<Request<Q>>, Arc<A>, E>;
/// The streams that the node reads: the outcomes of its fetches, and the streams of `refresh_on`.
pub(super) struct Sources<Q, A, E>(Stream<Ending<Q, A, E>>, Vec<Stream<()>>);
pub(super) type Inputs<Q, A, E> = (Input<Ending<Q, A, E>>, Vec<Input<()>>);

impl<Q: Value, A: Value, E: Send + Sync + 'static> Sources<Q, A, E> {
    pub(super) fn wires(&self) -> impl engine::Sources<Inputs = Inputs<Q, A, E>> {
        (self.0.0.trigger(), self.1.iter().map(|refresh| refresh.0.trigger()).collect::<Vec<_>>())
    }
}

/// Whether this outcome is the pipeline's last fallback, so that nothing follows if publishing it fails. The node must
/// then keep it even after a rollback, or it would wait for a fetch that has already ended.
pub(super) fn is_last_fallback<Q, A, E>(ending: &Ending<Q, A, E>) -> bool {
    matches!(ending.result(), Err(Error::Panicked(_)))
}

pub(super) struct Runner<Q, A, E> {
    pipeline: WeakPipeline<Arc<Request<Q>>, Arc<A>, E>,
    timers: Arc<Timers>,
    timer_owner: u64,
}

/// The fetch and the timer of one state machine. Dropping it cancels both.
pub(super) struct Driver<Q, A, E> {
    running: Option<Running<Q, A, E>>,
    timer: Option<Timer>,
}

struct Running<Q, A, E> {
    request: Arc<Request<Q>>,
    _cancels_on_drop: Deferred<Arc<A>, Arc<E>>,
}

impl<Q: Value, A: Value, E: Send + Sync + 'static> Driver<Q, A, E> {
    pub(super) fn new() -> Self {
        Self { running: None, timer: None }
    }

    /// Returns the `Called` event if the user's function has been called. That happens outside the graph, so the caller
    /// applies this event just before any other.
    pub(super) fn called<T>(&self) -> Option<Event<T, E>> {
        let request = &self.running.as_ref()?.request;
        Some(Event::Called { serial: request.serial, at: *request.called_at.get()? })
    }

    /// Returns the result in `ending`, or `None` if it belongs to a fetch that has since been canceled.
    pub(super) fn end(&self, ending: &Ending<Q, A, E>) -> Option<FetchResult<A, E>> {
        self.running.as_ref().filter(|running| Arc::ptr_eq(&running.request, ending.input()))?;
        Some(ending.result().cloned().map_err(Error::clone))
    }

    /// Starts or cancels a fetch to match a committed state.
    pub(super) fn follow<T>(&mut self, runner: &Runner<Q, A, E>, fetch: &FetchState<T, E>, query: &Arc<Q>, owner: u64) {
        let (serial, should_run) = (fetch.serial(), fetch.should_run());
        drop(self.running.take_if(|running| should_run == ShouldRun::No || running.request.serial != serial));
        if self.running.is_none() && should_run != ShouldRun::No {
            let is_debounced = should_run == ShouldRun::AfterDebounce;
            let request = Request { query: query.clone(), owner, serial, is_debounced, called_at: OnceLock::new() };
            let request = Arc::new(request);
            let answer = runner.pipeline.execute(request.clone());
            self.running = Some(Running { request, _cancels_on_drop: answer.cancel_on_drop() });
        }
    }

    /// Sets the timer to call `tick` at the deadline, with no transaction open. It replaces any earlier timer.
    pub(super) fn set_timer(
        &mut self,
        runner: &Runner<Q, A, E>,
        deadline: Option<Instant>,
        tick: impl Fn(&Core) + Send + Sync + 'static,
    ) {
        if deadline != self.timer.as_ref().map(|timer| timer.1.deadline) {
            let key = deadline.map(|deadline| runner.timers.set(deadline, runner.timer_owner, Arc::new(Tick(tick))));
            self.timer = key.map(|key| Timer(runner.timers.clone(), key));
        }
    }
}

struct Timer(Arc<Timers>, TimerKey);

impl Drop for Timer {
    fn drop(&mut self) {
        self.0.cancel(self.1);
    }
}

struct Tick<F>(F);

impl<F: Fn(&Core) + Send + Sync> Expire for Tick<F> {
    fn expire(self: Arc<Self>, core: &Core, _: TimerKey) {
        self.0(core);
    }

    fn can_fire_late(&self) -> bool {
        true
    }
}
