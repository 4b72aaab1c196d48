//! A pipeline's options, and the ways to give it its operation.

use std::{any::Any, fmt, marker::PhantomData, panic::Location, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{
    assembly::Settings,
    attempt::Attempt,
    erased::{End, Failure, erase_failure, restore_failure},
    handle::Pipeline,
    late_inputs::Matcher,
    operation::{Batching, Call, Erased, LocalCall},
    outlet::{Outlet, value_of},
    retry::Retry,
};
use crate::{
    AsyncConcurrencyStrategy, Cell, Error, EventLoop, Executor, Stream, StreamSink, Value,
    engine::{AnyHandle, Core, Fire, Guarded, Input, Role},
    event_loop::LoopLocal,
    graph::derive::{Rule, kind},
    item::{AnyItem, Item, ItemId},
    platform::usage,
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
/// A method panics if it is given a stream, a cell or a sink of another graph. The `run` methods panic if the strategy
/// has a [`Batch`](crate::strategy::Batch), and you use neither `merge` nor `run_batched`.
#[must_use = "nothing happens until one of the `run` methods is called"]
pub struct Builder<I, R, E> {
    source: Stream<I>,
    /// This mutex is never locked. It makes the builder `Sync` even if the strategy is not.
    strategy: Mutex<Box<dyn AsyncConcurrencyStrategy<I>>>,
    settings: Settings,
    outputs: PhantomData<fn(R, E)>,
}

impl<I: Value, R: Value, E: Send + Sync + 'static> Builder<I, R, E> {
    pub(super) fn new(source: Stream<I>, strategy: Box<dyn AsyncConcurrencyStrategy<I>>) -> Self {
        let engine = source.0.engine();
        let settings = Settings::new(engine, Outlet::new::<R, E>());
        Self { source, strategy: Mutex::new(strategy), settings, outputs: PhantomData }
    }

    #[track_caller]
    fn check(&self, handle: &AnyHandle) {
        self.source.0.engine().assert_owns(handle);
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

    /// Cancels every item whenever `when` fires. An input that fires in the same transaction is not canceled.
    #[track_caller]
    pub fn cancel_all<T: Value>(self, when: &Stream<T>) -> Self {
        self.cancel_where(when, |_, _| true)
    }

    /// Whenever `inputs` fires, cancels the items whose input equals the event.
    #[track_caller]
    pub fn cancel_matching(self, inputs: &Stream<I>) -> Self
    where
        I: PartialEq,
    {
        self.cancel_where(inputs, I::eq)
    }

    /// Whenever `keys` fires, cancels the items for which `matches(key, input)` is true. The function is called for
    /// every item that has not ended. An input that fires in the same transaction is not canceled.
    ///
    /// Since each event looks at every item, canceling a long queue one key at a time takes quadratic time. The same
    /// goes for [`cancel_matching`](Self::cancel_matching). [`Pipeline::cancel`] finds its item directly, by id.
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
            let test =
                |key| move |core: &Core, item: &dyn Any| matches.get(core)(&key, Item::<I>::downcast(item).input());
            Fire::value(key.map(|key| Arc::new(test(key)) as Matcher))
        });
        // The node belongs to the scope of `keys`. So it still works while the pipeline finishes its items after the
        // pipeline's own scope has closed.
        let origin = Location::caller();
        let add =
            |core: &Core| core.in_scope_of(keys.0.as_any(), || core.add(origin, Role::STREAM, keys.0.trigger(), rule));
        self.settings.cancels.push(Stream(keys.0.engine().transaction(add)));
        self
    }

    /// Sets whether the items are canceled when the pipeline [ends](Pipeline#how-a-pipeline-ends), whatever ends it and
    /// whatever its strategy. With `false`, every admitted item runs to its end, with no time limit.
    ///
    /// By default `dispose` always cancels the items. Dropping the pipeline or closing its scope cancels them only
    /// under `Parallel` and `SwitchLatest`. So set `false` for writes that run in `Parallel`, and `true` for reads that
    /// run in a `Queue`.
    pub fn cancel_on_dispose(mut self, cancel: bool) -> Self {
        self.settings.options.cancel_on_dispose = Some(cancel);
        self
    }

    /// Keeps polling a canceled or timed-out operation for this long, so that it can clean up. The default is zero.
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
        usage::GRACE_PERIODS.mark();
        self.settings.attempt_options.cancel_grace = time;
        self
    }

    /// Cancels an attempt that takes longer than this, counted from when its operation is called. It ends as `TimedOut`.
    ///
    /// The time that [`run_blocking`](Self::run_blocking) spends waiting for a thread does not count.
    ///
    /// As with `tokio::time::timeout`, an operation that is waiting at its deadline is polled once more, and succeeds
    /// if it is ready. So if the executor stalls, the operations that have finished meanwhile do not time out. An
    /// operation that is busy at its deadline, in a long poll or on a thread, times out at the deadline.
    pub fn timeout(mut self, per_attempt: Duration) -> Self {
        usage::TIMEOUTS.mark();
        self.settings.attempt_options.timeout = Some(per_attempt);
        self
    }

    /// Retries a failed item. The item keeps its place in the order and counts as running, and only its last error is
    /// published.
    ///
    /// When an item has used up its retries and fails, the next item still runs.
    pub fn retry(mut self, policy: Retry<E>) -> Self {
        self.settings.outlet.retry = Some(Box::new(move |number, end| match end {
            End::Failed(error) => policy.back_off(number, value_of(error)),
            End::Aborted(error) => policy.back_off(number, &error.clone().widen()),
            _ => None,
        }));
        self
    }

    /// Combines the inputs of a [`Batch`](crate::strategy::Batch) into one, oldest first, for an operation that takes a
    /// single input. Every item of the batch then ends with that operation's result or error.
    ///
    /// `merge` runs on the executor, again for each attempt. If it panics, the batch fails.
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
            let merged = items.iter().map(input::<I>).reduce(&merge).expect("a batch is empty");
            Item::new(ItemId(0), merged).erase()
        }));
        self
    }

    /// Fails a new item with `QueueFull` if more than `items` would then be waiting. By default there is no bound.
    ///
    /// Items that `paused` or the strategy holds back count as waiting, and items that wait for a retry do not. An
    /// input that replaces another is never refused. [`submit`](Pipeline::submit) waits for room instead of failing.
    pub fn max_queued(mut self, items: usize) -> Self {
        self.settings.options.max_queued = Some(items);
        self
    }

    /// Starts no attempt while `when` is true. Attempts that are under way go on, and inputs are still admitted.
    ///
    /// An item whose operation has not been called yet goes back to waiting. A waiting item does not count against a
    /// limit or a rate. The pause also holds during a [`drain`](Pipeline::drain) or a [`shutdown`](Pipeline::shutdown),
    /// so end it first if you save on quitting. When the pause ends,
    /// [waiting retries start at once](Retry#cutting-a-back-off-short).
    ///
    /// A change of `when` takes effect in the same transaction. So if `when` depends on this pipeline's
    /// [`is_running`](Pipeline::is_running) or [`items`](Pipeline::items), that loop needs a delay in it.
    #[track_caller]
    pub fn paused(mut self, when: &Cell<bool>) -> Self {
        usage::PAUSES.mark();
        self.check(when.0.as_any());
        self.settings.paused = Some(when.clone());
        self
    }

    /// Sets where operations run. The default is the graph's executor.
    ///
    /// The task of a canceled attempt stays in the executor's queue until it is polled. Once 256 such tasks wait for a
    /// busy executor, new attempts get their tasks only when one of those is polled.
    pub fn executor(mut self, executor: Executor) -> Self {
        self.settings.attempt_options.executor = executor;
        self
    }

    /// Reports nothing to `on_unhandled`. It is for the library's internal pipelines, whose owners handle every
    /// outcome.
    pub(crate) fn without_reports(mut self) -> Self {
        self.settings.reports_unhandled = false;
        self
    }

    /// Builds the pipeline. `operation` is called on the executor, and its future is polled there.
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
    /// The operation returns a result for each input, in the same order. An error for one input is final, and is not
    /// retried. The operation can also fail as a whole, and a [`retry`](Self::retry) then gets the inputs that have not
    /// been canceled. If it returns too many or too few results, every item fails as `Panicked`. [`merge`](Self::merge)
    /// is not used.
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
        usage::BLOCKING_OPERATIONS.mark();
        self.finish(Call::Blocking(Box::new(move |items, attempt| plain_end(operation(input(&items[0]), attempt)))))
    }

    /// Makes a pipeline whose operation returns a function, which builds the result in the publishing transaction.
    ///
    /// So a result can hold streams and cells that receive every event from that transaction on. The function runs
    /// once, and only if the result is published. Its sends are queued, like those of a listener.
    ///
    /// If the function panics, what it built is disconnected and the item fails as `Panicked`. The strategy has already
    /// been told by then that the operation returned.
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
        usage::LOCAL_OPERATIONS.mark();
        self.executor(event_loop.executor()).finish(Call::Local(LoopLocal::new(event_loop, call)))
    }

    #[track_caller]
    fn finish(self, call: Call) -> Pipeline<I, R, E> {
        self.settings.build(&self.source, self.strategy.into_inner(), call)
    }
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
