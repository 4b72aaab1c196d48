//! Making a graph.

use std::{fmt, sync::Arc};

use super::{Context, Graph, Outboxes, Timers, Unhandled, unhandled};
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
    /// Uses the surrounding tokio runtime if there is one, else the built-in loop on a thread of its own. In a browser
    /// it uses the page's loop.
    ///
    /// Time operators and timeouts need that runtime's timers to be enabled, as `#[tokio::main]` has them. Without,
    /// they never fire, and tokio's panic goes to [`on_panic`](GraphBuilder::on_panic).
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Takes both executor and clock from this loop.
    pub fn on(event_loop: &EventLoop) -> Self {
        Self::builder().executor(event_loop.executor()).clock(event_loop.clock()).build()
    }

    /// Starts from the choices of [`Graph::new`].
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
    /// Where timers, pipelines and promise callbacks run. Default: [`Executor::new`].
    pub fn executor(self, executor: Executor) -> Self {
        Self { executor: Some(executor), ..self }
    }

    /// What time operators read. Default: the surrounding tokio runtime's clock, or else the system's.
    pub fn clock(self, clock: Clock) -> Self {
        Self { clock: Some(clock), ..self }
    }

    /// Hears of panics that have no caller to return to, such as one in a timer's transaction.
    ///
    /// It runs with the graph's lock released. The default logs a `tracing` error, or prints one if there is no
    /// subscriber.
    pub fn on_panic(self, handler: impl Fn(&Panic) + Send + Sync + 'static) -> Self {
        Self { on_panic: Some(Arc::new(handler)), ..self }
    }

    /// Hears of each failure or lost input that nothing else has heard of, once. These are:
    ///
    /// - the error of a pipeline's item, or of an [optimistic](crate::Cache::optimistic) write;
    /// - an input that a [write pipeline](crate::Pipeline#how-a-pipeline-ends) turns away because it has closed, or
    ///   cancels without being asked to. An input that its strategy replaces or refuses does not count.
    ///
    /// Your program hears of an error if it reads `errors`, `outcomes` or a sink given to `errors_to`, and of a
    /// cancellation if it reads `canceled`. It also hears of what a `shutdown` lists, and of an answer that it awaits or
    /// adds a callback to. An answer that is kept unread is reported when it is dropped.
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
            outboxes: Outboxes::default(),
            on_unhandled,
        };
        let engine = Engine::new(context, on_panic, read_backlog);
        Context::of(&engine).timers.attach(&engine);
        Graph(engine)
    }
}

/// Has the graph's executor free what other threads dropped, when that is too much for the calls that found it.
fn read_backlog(backlog: Backlog) {
    let executor = Context::of(backlog.engine()).executor.clone();
    // If the executor refuses, the drop of the task does the reading.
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
