//! Asynchronous work in a graph.
//!
//! A transaction cannot wait for a future. So a [`Pipeline`] admits each event of its source as an [`Item`], a
//! [strategy](crate::strategy) decides when the item's *operation* runs, and the outcome comes back in a transaction of
//! its own.
//!
//! ```
//! use seltzer::{EventLoop, Graph, strategy::SwitchLatest};
//!
//! let main = EventLoop::new();
//! let (keys, queries) = Graph::on(&main).stream_sink::<&str>();
//! let searches = queries.map_async(SwitchLatest::new(), |query, _attempt| async move {
//!     Ok::<_, std::io::Error>(format!("hits for {query}"))
//! });
//! let shown = searches.results().hold(String::new());
//!
//! keys.send("f");
//! keys.send("fizz");
//! main.run_until_stalled();
//! assert_eq!(shown.sample(), "hits for fizz");
//! ```
//!
//! # Tracing
//!
//! At the level `DEBUG`, with the target `seltzer::pipeline`, each item has a span `item` with its `id`. Its events are
//! `admitted`, `running`, `retrying`, `succeeded`, `failed` and `canceled`. They carry the number of the `attempt` or
//! the `reason` for the cancellation. The operation runs in that span, and so do its blocking closures. At `INFO` it
//! runs in the span of the code that called `execute`.
//!
//! If a pause sends an item back to waiting before its operation has been called, the event is `paused`.
//!
//! An item's span is a child of the span that it was sent or executed in. There are two exceptions, which keep spans
//! from nesting without end. If an operation sends an input, the new item's span is a sibling of that operation's span.
//! The same holds for calls of `execute` that are nested more than eight levels deep.

// Each file uses only the groups above its own, and no two files use each other. `guide/pipeline.md` follows an item
// through them.

// Small parts.
mod caller;
mod erased;
mod feed_gate;
mod finishing;
mod following;
mod journal;
mod late_inputs;
mod link;
mod outlet;
mod phase;
mod retry;
mod submitters;
mod times;
mod trace;

// The record of the items, which a pipeline and a harness both drive.
pub(crate) mod harness;
mod ledger;
mod roster;

// Attempts. They reach their pipeline only through the `Owner` trait.
mod assembly;
mod attempt;
mod host;
mod operation;
mod run;
mod spawner;
mod task;

// The pipeline's state, and what it does in each of its transactions.
mod admission;
mod control;
mod ending;
mod publish;
mod reports;
mod settle;

// The node, which calls those parts in order.
mod node;

// The typed handles.
mod builder;
mod closing;
mod execute;
mod feed;
mod flush;
mod handle;
mod in_order;
mod item_table;
mod mirror;
mod monitor;
mod outcome;
mod task_queue;

pub use attempt::Attempt;
pub use builder::Builder;
pub use closing::Unfinished;
pub(crate) use execute::WeakPipeline;
pub use handle::Pipeline;
pub use journal::Stats;
pub(crate) use link::ItemLink;
pub use monitor::{Monitor, Status};
pub use outcome::{Outcome, Transition};
pub use retry::Retry;
pub use task_queue::TaskQueue;

pub use crate::item::{Item, ItemId, ItemState, Stage, items::Items};
use crate::{AsyncConcurrencyStrategy, Graph, Stream, Value};

impl Graph {
    /// Starts building a pipeline that has no source stream. Give it inputs with [`execute`](Pipeline::execute),
    /// [`submit`](Pipeline::submit) or [`feed`](Pipeline::feed).
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, strategy::Queue};
    ///
    /// let main = EventLoop::new();
    /// let parser = Graph::on(&main).pipeline(Queue::new()).run(|text: &str, _| async move { text.parse::<u32>() });
    /// assert_eq!(main.block_on(parser.execute("12")).unwrap(), 12);
    /// ```
    #[track_caller]
    pub fn pipeline<I: Value, R: Value, E: Send + Sync + 'static>(
        &self,
        strategy: impl AsyncConcurrencyStrategy<I>,
    ) -> Builder<I, R, E> {
        self.never().map_async_with(strategy)
    }
}

impl<T: Value> Stream<T> {
    /// Runs `operation` on the graph's executor for each event. `strategy` decides when.
    ///
    /// The pipeline lives as long as you keep it, or any stream or cell that comes from it. After that it
    /// [finishes its writes, or cancels its reads](Pipeline#how-a-pipeline-ends).
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, strategy::Queue};
    ///
    /// let main = EventLoop::new();
    /// let (enter, texts) = Graph::on(&main).stream_sink::<&str>();
    /// let numbers = texts.map_async(Queue::new(), |text, _attempt| async move { text.parse::<u32>() });
    /// let sum = numbers.results().fold(0, |sum, number| sum + number);
    /// let failures = numbers.errors().fold(0, |count, _| count + 1);
    ///
    /// for text in ["1", "two", "3"] {
    ///     enter.send(text);
    /// }
    /// main.run_until_stalled();
    /// assert_eq!((sum.sample(), failures.sample()), (4, 1));
    /// ```
    #[track_caller]
    pub fn map_async<R, E, Fut>(
        &self,
        strategy: impl AsyncConcurrencyStrategy<T>,
        operation: impl Fn(T, Attempt) -> Fut + Send + Sync + 'static,
    ) -> Pipeline<T, R, E>
    where
        R: Value,
        E: Send + Sync + 'static,
        Fut: Future<Output = Result<R, E>> + Send + 'static,
    {
        self.map_async_with(strategy).run(operation)
    }

    /// [`map_async`](Self::map_async) with options.
    pub fn map_async_with<R: Value, E: Send + Sync + 'static>(
        &self,
        strategy: impl AsyncConcurrencyStrategy<T>,
    ) -> Builder<T, R, E> {
        Builder::new(self.clone(), Box::new(strategy))
    }
}
