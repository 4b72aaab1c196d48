//! Making a graph.

use std::{fmt, sync::Arc};

use super::{Context, Graph, LoopQueues, Timers, Unhandled, unhandled};
use crate::{
    Clock, EventLoop, Executor, Panic, defaults,
    engine::{Backlog, Engine, PanicHandler},
    platform,
};

/// Chooses a [`Graph`]'s executor, clock and handlers.
///
/// ```
/// use seltzer::{EventLoop, Graph};
///
/// let main = EventLoop::new();
/// let graph = Graph::builder()
///     .executor(main.executor())
///     .clock(main.clock())
///     .on_panic(|panic| eprintln!("in the graph: {panic}"))
///     .build();
/// ```
#[derive(Default)]
#[must_use = "call `build` to get the graph"]
pub struct GraphBuilder {
    executor: Option<Executor>,
    clock: Option<Clock>,
    on_panic: Option<PanicHandler>,
    on_unhandled: Option<unhandled::Handler>,
}

impl Graph {
    /// Makes a graph that runs on the surrounding tokio runtime. Outside a runtime it uses a built-in loop on a
    /// background thread, and in a browser it uses the page's loop.
    ///
    /// Time operators and timeouts need the tokio runtime's timers to be enabled, as they are with `#[tokio::main]`.
    /// Otherwise they never fire, and tokio's panic goes to [`on_panic`](GraphBuilder::on_panic).
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Makes a graph that takes both its executor and its clock from this loop.
    pub fn on(event_loop: &EventLoop) -> Self {
        Self::builder().executor(event_loop.executor()).clock(event_loop.clock()).build()
    }

    /// Returns a builder whose defaults are those of [`Graph::new`].
    pub fn builder() -> GraphBuilder {
        GraphBuilder::default()
    }
}

impl Default for Graph {
    fn default() -> Self {
        Self::new()
    }
}

impl GraphBuilder {
    /// Sets the executor that runs timers, pipelines and promise callbacks. The default is [`Executor::new`].
    pub fn executor(self, executor: Executor) -> Self {
        Self { executor: Some(executor), ..self }
    }

    /// Sets the clock that time operators read. The default is the surrounding tokio runtime's clock, or the system's
    /// outside a runtime.
    pub fn clock(self, clock: Clock) -> Self {
        Self { clock: Some(clock), ..self }
    }

    /// Sets the handler for panics that have no caller to return to, such as a panic in a timer's transaction.
    ///
    /// The handler runs with the graph's lock released. The default logs a `tracing` error, or prints the error if
    /// there is no subscriber.
    pub fn on_panic(self, handler: impl Fn(&Panic) + Send + Sync + 'static) -> Self {
        Self { on_panic: Some(Arc::new(handler)), ..self }
    }

    /// Sets the handler for failures that your program has not handled. It is called once for each of these:
    ///
    /// - the error of a pipeline's item, or of an [optimistic](crate::Cache::optimistic) write;
    /// - an input that a [write pipeline](crate::Pipeline#how-a-pipeline-ends) rejects because it has closed, or
    ///   cancels without being asked to. An input that its strategy replaces or refuses does not count.
    ///
    /// An error counts as handled if your program reads `errors`, `outcomes` or a sink that was given to `errors_to`. A
    /// cancellation counts as handled if it reads `canceled`. Either one also counts as handled if a `shutdown` report
    /// lists it, or if you await the answer of `execute` or add a callback to it. An answer that is never read is
    /// reported when it is dropped.
    ///
    /// The handler runs with the graph's lock released, and its panic goes to [`on_panic`](Self::on_panic). The default
    /// logs a `tracing` error. If there is no subscriber, it prints to standard error or to the browser's console. It
    /// gives at most one message a minute for each line that builds a pipeline.
    ///
    /// ```
    /// use std::sync::mpsc;
    /// use seltzer::{EventLoop, Graph, strategy::Queue};
    ///
    /// let (main, (log, logged)) = (EventLoop::new(), mpsc::channel());
    /// let options = Graph::builder().executor(main.executor());
    /// let graph = options.on_unhandled(move |unhandled| _ = log.send(unhandled.to_string())).build();
    /// let saves = graph.pipeline(Queue::new()).run(|_text: &str, _| async { Err::<(), _>("the disk is full") });
    ///
    /// drop(saves.execute("fizz"));
    /// main.run_until_stalled();
    /// assert!(logged.recv().unwrap().ends_with("the disk is full"));
    /// ```
    #[doc(alias = "unhandled_rejection", alias = "on_error")]
    pub fn on_unhandled(self, handler: impl Fn(&Unhandled) + Send + Sync + 'static) -> Self {
        Self { on_unhandled: Some(Arc::new(handler)), ..self }
    }

    /// Makes the graph, which has no nodes yet.
    pub fn build(self) -> Graph {
        platform::prepare();
        let (executor, clock) = (self.executor.unwrap_or_default(), self.clock.unwrap_or_else(defaults::clock));
        let on_panic = self.on_panic.unwrap_or_else(|| {
            Arc::new(|panic| unhandled::log_error(format_args!("a panic in a graph had no caller: {panic}")))
        });
        let on_unhandled = self.on_unhandled.unwrap_or_else(|| unhandled::default_handler(clock.clone()));
        let timers = Timers::new(executor.clone(), clock.clone());
        let context = Context {
            executor,
            clock,
            timers,
            completions: Default::default(),
            loop_queues: LoopQueues::default(),
            save_queues: Default::default(),
            on_unhandled,
        };
        let engine = Engine::new(context, on_panic, read_backlog);
        Context::of(&engine).timers.attach(&engine);
        Graph(engine)
    }
}

/// Starts a task that frees what other threads dropped, when there is too much for ordinary calls to free along the
/// way.
fn read_backlog(backlog: Backlog) {
    let executor = Context::of(backlog.engine()).executor.clone();
    // If the executor refuses the task, dropping the task does the work.
    let _ = executor.submit(Box::pin(backlog.read()));
}

impl fmt::Debug for GraphBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphBuilder")
            .field("executor", &self.executor)
            .field("clock", &self.clock)
            .finish_non_exhaustive()
    }
}
