//! A pipeline's options, and the ways to give it its operation.

use std::{any::Any, fmt, marker::PhantomData, panic::Location, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{
    attempt::Attempt,
    control::{Control, Options, Parts},
    erased::{End, Failure, erase_failure, restore_failure},
    handle::Pipeline,
    host::AttemptOptions,
    late_inputs::Matcher,
    ledger::Ledger,
    monitor::Monitor,
    operation::{Batching, Call, Erased, LocalCall, NO_MERGE, Operation},
    outcome::Outcome,
    outlet::{Outlet, value_of},
    retry::Retry,
    roster::TypedRoster,
};
use crate::{
    AsyncConcurrencyStrategy, Cell, Error, EventLoop, Executor, Stream, StreamSink, Value,
    engine::{AnyHandle, Core, Engine, Fire, Guarded, Input, Role, Wiring},
    event_loop::LoopLocal,
    graph::{
        Context,
        derive::{Rule, kind},
        unhandled::Source,
    },
    item::{AnyItem, Item, ItemId},
    strategy::Plan,
};

/// Takes a pipeline's options, and then its operation. Made by [`Stream::map_async_with`] or
/// [`Graph::pipeline`](crate::Graph::pipeline).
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
/// Each method that is given a stream, a cell or a sink does if that is of another graph. The `run` methods do if
/// the strategy has a [`Batch`](crate::strategy::Batch), and there is neither `merge` nor `run_batched`.
#[must_use = "nothing happens until one of the `run` methods is called"]
pub struct Builder<I, R, E> {
    source: Stream<I>,
    /// Never locked: it makes the builder `Sync`, which a strategy need not be.
    strategy: Mutex<Box<dyn AsyncConcurrencyStrategy<I>>>,
    settings: Settings,
    outputs: PhantomData<fn(R, E)>,
}

/// All of a builder that does not name its types.
struct Settings {
    options: Options,
    attempt_options: AttemptOptions,
    cancels: Vec<Stream<Matcher>>,
    paused: Option<Cell<bool>>,
    batching: Batching,
    outlet: Outlet,
    reports_unhandled: bool,
}

impl<I: Value, R: Value, E: Send + Sync + 'static> Builder<I, R, E> {
    pub(super) fn new(source: Stream<I>, strategy: Box<dyn AsyncConcurrencyStrategy<I>>) -> Self {
        let engine = source.0.engine();
        let settings = Settings::new(engine, Outlet::new::<R, E>());
        Self { source, strategy: Mutex::new(strategy), settings, outputs: PhantomData }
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
        let sink = sink.clone();
        let put = move |core: &Core, value: &_| core.put(&sink.0, core.function(|| value_of::<R>(value).clone()));
        self.settings.outlet.result_sinks.push(Box::new(put));
        self
    }

    /// Also sends each error to `sink`, in the transaction that publishes it. The sink does not keep the pipeline
    /// alive.
    #[track_caller]
    pub fn errors_to(mut self, sink: &StreamSink<Error<Arc<E>>>) -> Self {
        self.check(sink.0.handle().as_any());
        let (node, sink) = (sink.0.handle().as_any().clone(), sink.clone());
        let put = move |core: &Core, error: &Failure| core.put(&sink.0, restore_failure(error.clone()));
        self.settings.outlet.error_sinks.push((node, Box::new(put)));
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
            let test = |key| move |core: &Core, item: &dyn Any| matches.get(core)(&key, typed::<I>(item).input());
            Fire::value(key.map(|key| Arc::new(test(key)) as Matcher))
        });
        // It belongs to the scope of `keys`, so that it goes on while the pipeline finishes after its own scope has closed.
        let origin = Location::caller();
        let add = |core: &Core| core.beside(keys.0.as_any(), || core.add(origin, Role::STREAM, keys.0.trigger(), rule));
        self.settings.cancels.push(Stream(keys.0.engine().transaction(add)));
        self
    }

    /// Whether the items are canceled when the pipeline [ends](Pipeline#how-a-pipeline-ends), whatever ends it and
    /// whatever its strategy. With `false`, what was admitted runs to its end, with no limit on the time.
    ///
    /// By default `dispose` cancels, and the other ends cancel only under `Parallel` and `SwitchLatest`. So set `false`
    /// for writes that run in `Parallel`, and `true` for reads that run in a `Queue`.
    pub fn cancel_on_dispose(mut self, cancel: bool) -> Self {
        self.settings.options.cancel_on_dispose = Some(cancel);
        self
    }

    /// How long a canceled or timed-out operation is still polled, so that it can wind down. Default zero.
    ///
    /// ```
    /// use std::time::Duration;
    /// use seltzer::{EventLoop, Graph, strategy::SwitchLatest};
    ///
    /// let main = EventLoop::with_virtual_time();
    /// let graph = Graph::on(&main);
    /// let ((join, rooms), (say_goodbye, left)) = (graph.stream_sink::<&str>(), graph.cell_sink(""));
    /// let options = rooms.map_async_with(SwitchLatest::new()).cancel_grace(Duration::from_secs(1));
    /// let _chat = options.run(move |room, attempt| {
    ///     let say_goodbye = say_goodbye.clone();
    ///     async move {
    ///         attempt.canceled().await;
    ///         say_goodbye.send(room);
    ///         Ok::<_, std::io::Error>(())
    ///     }
    /// });
    ///
    /// for room in ["lobby", "garden"] {
    ///     join.send(room);
    ///     main.run_until_stalled();
    /// }
    /// assert_eq!(left.sample(), "lobby");
    /// ```
    pub fn cancel_grace(mut self, time: Duration) -> Self {
        self.settings.attempt_options.cancel_grace = time;
        self
    }

    /// Cancels an attempt that takes longer than this, counted from when its operation is called. It ends as `TimedOut`.
    ///
    /// So the time does not run while [`run_blocking`](Self::run_blocking) waits for a thread.
    ///
    /// A result that is ready beats its timeout, as with `tokio::time::timeout`: an operation that is waiting at its
    /// deadline is polled once more. So if the executor stalls, the operations that have finished meanwhile succeed. One
    /// that is busy at its deadline, in a long poll or on a thread, times out then.
    pub fn timeout(mut self, per_attempt: Duration) -> Self {
        self.settings.attempt_options.timeout = Some(per_attempt);
        self
    }

    /// Tries a failed item again. It keeps its place and stays running, and only its last error is published.
    ///
    /// When an item fails for good, the next one still runs.
    pub fn retry(mut self, policy: Retry<E>) -> Self {
        self.settings.outlet.retry = Some(Box::new(move |number, end| match end {
            End::Failed(error) => policy.back_off(number, value_of(error)),
            End::Broke(error) => policy.back_off(number, &error.clone().widen()),
            _ => None,
        }));
        self
    }

    /// Makes one input of those of a [`Batch`](crate::strategy::Batch), oldest first, for an operation that takes one.
    /// Each item of the batch then ends with the one result or error.
    ///
    /// It runs on the executor, for each attempt. If it panics, the batch fails.
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, strategy::Batch};
    ///
    /// let main = EventLoop::new();
    /// let options = Graph::on(&main).pipeline(Batch::new(100)).merge(|a: String, b| a + &b);
    /// let appends = options.run(|text, _| async move { Ok::<_, std::io::Error>(format!("wrote {text}")) });
    ///
    /// let answers = ["a", "b", "c"].map(|text| appends.execute(text.into()));
    /// assert_eq!(answers.map(|answer| main.block_on(answer).unwrap()), ["wrote a", "wrote bc", "wrote bc"]);
    /// ```
    pub fn merge(mut self, merge: impl Fn(I, I) -> I + Send + Sync + 'static) -> Self {
        self.settings.batching = Batching::Merged(Box::new(move |items| {
            let merged = items.iter().map(input::<I>).reduce(&merge).expect("a batch has an item");
            Item::new(ItemId(0), merged).erase()
        }));
        self
    }

    /// Fails a new item with `QueueFull` if more than `items` would then wait. Default: no bound.
    ///
    /// Those that `paused` or the strategy holds back count as waiting, and those between attempts do not.
    /// An input that replaces another is never refused. [`submit`](Pipeline::submit) waits for room instead of failing.
    pub fn max_queued(mut self, items: usize) -> Self {
        self.settings.options.max_queued = Some(items);
        self
    }

    /// While `when` is true no operation or retry begins. Those under way go on, and inputs are still admitted.
    ///
    /// An item whose operation has not been called yet goes back to waiting, and what waits takes no place in a limit and
    /// no share of a rate. The pause also holds during a [`drain`](Pipeline::drain) or a
    /// [`shutdown`](Pipeline::shutdown), so end it first to save on quitting. Its end
    /// [cuts back-offs short](Retry#cutting-a-back-off-short).
    ///
    /// A step of `when` takes effect in its own transaction, so it can follow this pipeline's
    /// [`is_running`](Pipeline::is_running) or [`items`](Pipeline::items) only through a delay.
    #[track_caller]
    pub fn paused(mut self, when: &Cell<bool>) -> Self {
        self.check(when.0.as_any());
        self.settings.paused = Some(when.clone());
        self
    }

    /// Where operations run. Default: the graph's executor.
    pub fn executor(mut self, executor: Executor) -> Self {
        self.settings.attempt_options.executor = executor;
        self
    }

    /// For a pipeline that the library keeps to itself, whose owner deals with every end: nothing goes to `on_unhandled`.
    pub(crate) fn without_reports(mut self) -> Self {
        self.settings.reports_unhandled = false;
        self
    }

    /// Makes the pipeline. All of `operation`, its call too, runs on the executor.
    #[track_caller]
    pub fn run<Fut>(self, operation: impl Fn(I, Attempt) -> Fut + Send + Sync + 'static) -> Pipeline<I, R, E>
    where
        Fut: Future<Output = Result<R, E>> + Send + 'static,
    {
        self.finish(Call::Async(Box::new(move |items, attempt| {
            Box::pin(Erased { future: operation(input(&items[0]), attempt), to_end: plain_end })
        })))
    }

    /// Makes a pipeline whose operation takes a whole [`Batch`](crate::strategy::Batch), oldest first. With any other
    /// strategy a batch is one input.
    ///
    /// It answers each input in that order, and an error for one input is final. Or it fails as a whole, and a
    /// [`retry`](Self::retry) then has those of the inputs that have not been canceled. An answer of the wrong length
    /// fails them all as `Panicked`. [`merge`](Self::merge) is not used.
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, strategy::Batch};
    ///
    /// let main = EventLoop::new();
    /// let parser = Graph::on(&main).pipeline(Batch::new(100)).run_batched(|texts: Vec<&str>, _| async move {
    ///     Ok(texts.iter().map(|text| text.parse::<u32>()).collect())
    /// });
    ///
    /// let answers = ["1", "two", "3"].map(|text| parser.execute(text));
    /// assert_eq!(answers.map(|answer| main.block_on(answer).ok()), [Some(1), None, Some(3)]);
    /// ```
    #[track_caller]
    pub fn run_batched<Fut>(
        mut self,
        operation: impl Fn(Vec<I>, Attempt) -> Fut + Send + Sync + 'static,
    ) -> Pipeline<I, R, E>
    where
        Fut: Future<Output = Result<Vec<Result<R, E>>, E>> + Send + 'static,
    {
        let erase =
            |answer: Result<R, E>| Ok(Box::new(answer.map_err(|error| erase_failure(Error::Failed(error)))?) as _);
        let to_end = move |returned| End::of(returned, |each: Vec<_>| End::Each(each.into_iter().map(erase).collect()));
        self.settings.batching = Batching::Whole;
        self.finish(Call::Async(Box::new(move |items, attempt| {
            Box::pin(Erased { future: operation(items.iter().map(input).collect(), attempt), to_end })
        })))
    }

    /// Makes a pipeline whose whole operation runs on a thread where it may block, as [`Attempt::blocking`] work does.
    #[track_caller]
    pub fn run_blocking(
        self,
        operation: impl Fn(I, Attempt) -> Result<R, E> + Send + Sync + 'static,
    ) -> Pipeline<I, R, E> {
        crate::platform::check_threads("`run_blocking`");
        self.finish(Call::Blocking(Box::new(move |items, attempt| plain_end(operation(input(&items[0]), attempt)))))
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
    /// let documents = graph.pipeline(SwitchLatest::new()).run_construct(move |number: u32, _| {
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
        let to_end = |returned| End::of(returned, |build: C| End::Construct(Box::new(move || Box::new(build()))));
        self.finish(Call::Async(Box::new(move |items, attempt| {
            Box::pin(Erased { future: operation(input(&items[0]), attempt), to_end })
        })))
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
        let call: LocalCall = Box::new(move |items, attempt| {
            Box::pin(Erased { future: operation(input(&items[0]), attempt), to_end: plain_end })
        });
        self.executor(event_loop.executor()).finish(Call::Local(LoopLocal::new(event_loop, call)))
    }

    #[track_caller]
    fn finish(self, call: Call) -> Pipeline<I, R, E> {
        let Self { source, strategy, settings, .. } = self;
        let (origin, engine, strategy) = (Location::caller(), source.0.engine(), strategy.into_inner());
        assert!(!(strategy.profile().makes_batches && matches!(settings.batching, Batching::Refused)), "{NO_MERGE}");
        let Settings { options, attempt_options, cancels, paused, batching, outlet, reports_unhandled } = settings;
        let mut parts = Some(Parts {
            options,
            attempt_options,
            source: reports_unhandled.then(|| Source::new::<E>("pipeline", origin)),
            ledger: Box::new(Ledger::new(TypedRoster::new(strategy), plan_for(engine))),
            share_item: |item| typed::<I>(item).erase(),
            outlet,
            operation: Operation { call, batching },
        });
        let mut make =
            |node, late_inputs| Control::new(engine, parts.take().expect("it is made once"), node, late_inputs);
        engine.transaction(|core| {
            let (node, control) = Control::connect(core, origin, &source, &cancels, paused.as_ref(), &mut make);

            let publishing = control.clone();
            let rule = Rule::new(kind!("outcomes"), move |_: &Input<()>, cx| {
                Fire::value(publishing.locked(cx.core()).published.take().map(Outcome::<I, R, E>::of))
            });
            let (outcomes, weak) =
                core.add_stateful(origin, Role::STREAM, node.wire(Wiring::Read), |weak| (rule, weak));
            if let Some(outlet) = &mut *control.locked(core).outlet.borrow_mut() {
                outlet.node = Some(weak);
            }

            type Outcomes<I, R, E> = Input<Outcome<I, R, E>>;
            let rule = Rule::new(kind!("results"), |all: &Outcomes<I, R, E>, _| {
                Fire::pass(all.fired().and_then(|outcome| outcome.result().ok()))
            });
            let results = Stream(core.add(origin, Role::STREAM, outcomes.trigger(), rule));
            let rule = Rule::new(kind!("errors"), |all: &Outcomes<I, R, E>, _| {
                all.fired().map_or(Fire::Nothing, Outcome::for_errors)
            });
            let errors = Stream(core.add(origin, Role::STREAM, outcomes.trigger(), rule));
            let monitor = Monitor::new(core, origin, control, node);
            Pipeline { monitor, outcomes: Stream(outcomes), results, errors }
        })
    }
}

impl Settings {
    fn new(engine: &Engine, outlet: Outlet) -> Self {
        let executor = Context::of(engine).executor.clone();
        Self {
            options: Options::default(),
            attempt_options: AttemptOptions { executor, timeout: None, cancel_grace: Duration::ZERO },
            cancels: Vec::new(),
            paused: None,
            batching: Batching::Refused,
            outlet,
            reports_unhandled: true,
        }
    }
}

fn plan_for(engine: &Engine) -> Plan {
    Plan::on(Context::of(engine).clock.clone())
}

fn typed<I: Value>(item: &dyn Any) -> &Item<I> {
    item.downcast_ref().expect("an item has its pipeline's type")
}

fn input<I: Value>(item: &AnyItem) -> I {
    Item::<I>::input_of(item).clone()
}

fn plain_end<R: Value, E: Send + 'static>(returned: Result<R, E>) -> End {
    End::of(returned, End::value)
}

impl<I, R, E> fmt::Debug for Builder<I, R, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { options, attempt_options, outlet, .. } = &self.settings;
        let mut fields = f.debug_struct("Builder");
        fields.field("source", &self.source).field("options", options).field("attempts", attempt_options);
        fields.field("retries", &outlet.retry.is_some()).finish_non_exhaustive()
    }
}
