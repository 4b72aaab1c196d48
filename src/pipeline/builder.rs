//! A pipeline's options, and the ways to give it its operation.

use std::{cell, fmt, panic::Location, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{
    Attempt, Monitor, Outcome, Pipeline, Retry,
    hub::{Hub, Matcher, Options},
    job::Job,
    outlet::{Operation, Outlet, Product, Tray},
};
use crate::{
    AsyncConcurrencyStrategy, Cell, Error, EventLoop, Executor, Stream, StreamSink, Value,
    engine::{AnyHandle, Fire, Guarded, Input, Role, Wiring},
    event_loop::LoopLocal,
    graph::{
        Context,
        derive::{Rule, kind},
    },
};

/// Takes a pipeline's options, and then its operation. Made by [`Stream::map_async_with`].
///
/// ```
/// use std::time::Duration;
/// use seltzer::{Graph, pipeline::Retry, strategy::{KeepLatest, Limit, PerGroup}};
///
/// let graph = Graph::new();
/// let (edit, edits) = graph.stream_sink::<(u32, String)>();
/// let (delete, deleted) = graph.stream_sink::<u32>();
/// let saves = edits
///     .map_async_with(Limit::new(8, PerGroup::new(|(note, _): &(u32, String)| *note, KeepLatest::new())))
///     .cancel_where(&deleted, |deleted, (note, _)| note == deleted)
///     .timeout(Duration::from_secs(5))
///     .retry(Retry::exponential(3, Duration::from_millis(100)))
///     .run_blocking(|(_note, text), _attempt| Ok::<_, std::io::Error>(text.len()));
///
/// edit.send((1, "fizz".into()));
/// futures::executor::block_on(saves.drain()).unwrap();
/// ```
///
/// # Panics
///
/// Each method that is given a stream, a cell or a sink does if that is of another graph.
#[must_use = "nothing happens until one of the `run` methods is called"]
pub struct Builder<I, R, E> {
    source: Stream<I>,
    /// Never locked: it makes the builder `Sync`, which a strategy need not be.
    strategy: Mutex<Box<dyn AsyncConcurrencyStrategy<I>>>,
    options: Options,
    cancels: Vec<Stream<Matcher<I>>>,
    paused: Option<Cell<bool>>,
    retry: Option<Retry<E>>,
    result_sinks: Vec<StreamSink<R>>,
    error_sinks: Vec<StreamSink<Error<Arc<E>>>>,
}

impl<I: Value, R: Value, E: Send + Sync + 'static> Builder<I, R, E> {
    pub(super) fn new(source: Stream<I>, strategy: Box<dyn AsyncConcurrencyStrategy<I>>) -> Self {
        let executor = Context::of(source.0.engine()).executor.clone();
        let options = Options {
            executor,
            cancel_on_dispose: true,
            cancel_grace: Duration::ZERO,
            timeout: None,
            max_queued: None,
        };
        let (cancels, result_sinks, error_sinks) = Default::default();
        let strategy = Mutex::new(strategy);
        Self { source, strategy, options, cancels, paused: None, retry: None, result_sinks, error_sinks }
    }

    #[track_caller]
    fn check(&self, handle: &AnyHandle) {
        self.source.0.engine().insist_on_owning(handle);
    }

    /// Also sends each result to `sink`, in the transaction that publishes it. The sink does not keep the pipeline
    /// alive.
    #[track_caller]
    pub fn results_to(mut self, sink: &StreamSink<R>) -> Self {
        self.check(sink.0.handle().as_any());
        self.result_sinks.push(sink.clone());
        self
    }

    /// Also sends each error to `sink`, in the transaction that publishes it. The sink does not keep the pipeline
    /// alive.
    #[track_caller]
    pub fn errors_to(mut self, sink: &StreamSink<Error<Arc<E>>>) -> Self {
        self.check(sink.0.handle().as_any());
        self.error_sinks.push(sink.clone());
        self
    }

    /// Each firing of `when` cancels every item at that instant, short of an input that fires in the same one.
    #[track_caller]
    pub fn cancel_all<T: Value>(self, when: &Stream<T>) -> Self {
        self.cancel_where(when, |_, _| true)
    }

    /// Each firing of `inputs` cancels the items whose input equals it.
    #[track_caller]
    pub fn cancel_matching(self, inputs: &Stream<I>) -> Self
    where
        I: PartialEq,
    {
        self.cancel_where(inputs, I::eq)
    }

    /// Each firing of `keys` cancels the items for which `matches(key, input)` holds. It is asked of every item.
    #[track_caller]
    pub fn cancel_where<K: Value>(
        mut self,
        keys: &Stream<K>,
        matches: impl Fn(&K, &I) -> bool + Send + 'static,
    ) -> Self {
        self.check(keys.0.as_any());
        let matches = Arc::new(Guarded::new(keys.0.engine(), matches));
        let rule = Rule::new(kind!("cancel"), move |keys: &Input<K>, _| {
            let (matches, key) = (matches.clone(), keys.fired().cloned());
            Fire::value(
                key.map(|key| Arc::new(move |core: &_, input: &I| matches.get(core)(&key, input)) as Matcher<I>),
            )
        });
        self.cancels.push(Stream(keys.0.engine().add(Role::STREAM, keys.0.trigger(), rule)));
        self
    }

    /// Whether disposal cancels the items. Default `true`. With `false`, what was admitted runs to its end, even if
    /// nothing reads the pipeline any more.
    pub fn cancel_on_dispose(mut self, cancel: bool) -> Self {
        self.options.cancel_on_dispose = cancel;
        self
    }

    /// How long a canceled or timed-out operation is still polled, so that it can wind down. Default zero.
    pub fn cancel_grace(mut self, time: Duration) -> Self {
        self.options.cancel_grace = time;
        self
    }

    /// Cancels an attempt that takes longer than this, counted from when its operation begins. It ends as `TimedOut`.
    pub fn timeout(mut self, per_attempt: Duration) -> Self {
        self.options.timeout = Some(per_attempt);
        self
    }

    /// Tries a failed item again. It keeps its place and stays running, and only its last error is published.
    pub fn retry(mut self, policy: Retry<E>) -> Self {
        self.retry = Some(policy);
        self
    }

    /// Fails a new item with `QueueFull` if more than `items` would then wait. Default: no bound.
    ///
    /// Those that `paused` or a [`Limit`](crate::strategy::Limit) holds back count as waiting.
    pub fn max_queued(mut self, items: usize) -> Self {
        self.options.max_queued = Some(items);
        self
    }

    /// While `when` is true no operation or retry begins. Those under way go on, and inputs are still admitted.
    ///
    /// A step of `when` takes effect in its own transaction, so it can follow this pipeline's
    /// [`is_running`](Pipeline::is_running) or [`items`](Pipeline::items) only through a delay.
    #[track_caller]
    pub fn paused(mut self, when: &Cell<bool>) -> Self {
        self.check(when.0.as_any());
        self.paused = Some(when.clone());
        self
    }

    /// Where operations run. Default: the graph's executor.
    pub fn executor(mut self, executor: Executor) -> Self {
        self.options.executor = executor;
        self
    }

    /// Makes the pipeline. All of `operation`, its call too, runs on the executor.
    #[track_caller]
    pub fn run<Fut>(self, operation: impl Fn(I, Attempt) -> Fut + Send + Sync + 'static) -> Pipeline<I, R, E>
    where
        Fut: Future<Output = Result<R, E>> + Send + 'static,
    {
        self.finish(operation, |executor, job| {
            spawn(executor, job.drive(|operation, input, attempt| operation(input, attempt), Product::Ready));
        })
    }

    /// Makes a pipeline whose whole operation runs as [`Attempt::blocking`] work.
    #[track_caller]
    pub fn run_blocking(
        self,
        operation: impl Fn(I, Attempt) -> Result<R, E> + Send + Sync + 'static,
    ) -> Pipeline<I, R, E> {
        let operation = Arc::new(operation);
        self.run(move |input, attempt| {
            let operation = operation.clone();
            async move { attempt.clone().blocking(move || operation(input, attempt)).await }
        })
    }

    /// Makes a pipeline whose operation returns a function, which builds the result in the publishing transaction.
    ///
    /// So a result can hold streams and cells that miss nothing from that instant on. The function runs only if the
    /// item publishes. Its sends wait their turn, and if it panics, the item fails.
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, strategy::SwitchLatest};
    ///
    /// let main = EventLoop::new();
    /// let graph = Graph::on(&main);
    /// let (edit, edits) = graph.stream_sink::<String>();
    /// let documents = graph.never().map_async_with(SwitchLatest::new()).run_construct(move |number: u32, _| {
    ///     let edits = edits.clone();
    ///     async move { Ok::<_, std::io::Error>(move || edits.hold(format!("document {number}"))) }
    /// });
    ///
    /// let text = main.block_on(documents.execute(7)).unwrap();
    /// assert_eq!(text.sample(), "document 7");
    /// edit.send("fizz".into());
    /// assert_eq!(text.sample(), "fizz");
    /// ```
    #[track_caller]
    pub fn run_construct<Fut, C>(
        self,
        operation: impl Fn(I, Attempt) -> Fut + Send + Sync + 'static,
    ) -> Pipeline<I, R, E>
    where
        Fut: Future<Output = Result<C, E>> + Send + 'static,
        C: FnOnce() -> R + Send + 'static,
    {
        self.finish(operation, |executor, job| {
            let wrap = |build: C| Product::Construct(Box::new(build));
            spawn(executor, job.drive(|operation, input, attempt| operation(input, attempt), wrap));
        })
    }

    /// Makes a pipeline whose operation need not be `Send`. It runs, and is dropped, on the loop's thread.
    #[track_caller]
    pub fn run_local<Fut>(
        self,
        event_loop: &EventLoop,
        operation: impl Fn(I, Attempt) -> Fut + 'static,
    ) -> Pipeline<I, R, E>
    where
        Fut: Future<Output = Result<R, E>> + 'static,
    {
        self.executor(event_loop.executor()).finish(LoopLocal::new(event_loop, operation), |executor, job| {
            spawn(executor, async move {
                if let Some((event_loop, operation)) = EventLoop::current().zip(job.call().get()) {
                    event_loop
                        .spawn_local(job.drive(move |_, input, attempt| operation(input, attempt), Product::Ready))
                        .detach();
                }
            });
        })
    }

    #[track_caller]
    fn finish<O: Send + Sync + 'static>(self, call: O, spawn: fn(&Executor, Job<I, R, E, O>)) -> Pipeline<I, R, E> {
        let Self { source, strategy, options, cancels, paused, retry, result_sinks, error_sinks } = self;
        let (origin, engine) = (Location::caller(), source.0.engine());
        engine.transaction(|core| {
            let hub = Hub::new(engine, strategy.into_inner(), options);
            let node = hub.connect(core, origin, &source, &cancels, paused.as_ref());
            let tray: Tray<I, R, E> = Arc::new(Guarded::new(engine, cell::Cell::new(None)));
            let outlet = Outlet {
                hub: hub.clone(),
                node: engine.weak_node(),
                tray: tray.clone(),
                result_sinks,
                error_sinks,
                retry,
            };

            let rule = Rule::new(kind!("outcomes"), move |_: &Input<()>, cx| Fire::value(tray.get(cx.core()).take()));
            let outcomes = core.add(origin, Role::STREAM, node.wire(Wiring::Read), rule);
            core.bind(&outlet.node, outcomes.as_any());
            hub.set_runner(core, Arc::new(Operation { outlet, call, spawn }));

            type Outcomes<I, R, E> = Input<Outcome<I, R, E>>;
            let rule = Rule::new(kind!("results"), |all: &Outcomes<I, R, E>, _| {
                Fire::pass(all.fired().and_then(|outcome| outcome.result().ok()))
            });
            let results = Stream(core.add(origin, Role::STREAM, outcomes.trigger(), rule));
            let rule = Rule::new(kind!("errors"), |all: &Outcomes<I, R, E>, _| {
                Fire::pass(all.fired().and_then(|outcome| outcome.result().err()))
            });
            let errors = Stream(core.add(origin, Role::STREAM, outcomes.trigger(), rule));

            let watched = hub.clone();
            let rule = Rule::new(kind!("is_running"), move |_: &Input<()>, cx| {
                let running = watched.state(cx.core()).borrow().ledger.is_running();
                Fire::value((cx.current() != Some(&running)).then_some(running))
            });
            let is_running = Cell(core.add_cell(origin, false, node.trigger(), rule));
            Pipeline { monitor: Monitor { hub, node, is_running }, outcomes: Stream(outcomes), results, errors }
        })
    }
}

fn spawn(executor: &Executor, task: impl Future<Output = ()> + Send + 'static) {
    // A task that is refused is dropped, and its job then tells the pipeline.
    let _ = executor.submit(Box::pin(task));
}

impl<I, R, E> fmt::Debug for Builder<I, R, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Builder");
        fields.field("source", &self.source).field("options", &self.options).field("retry", &self.retry);
        fields.finish_non_exhaustive()
    }
}
