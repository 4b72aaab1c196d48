//! A pipeline in virtual time, whose operations end when the test says so.

use std::{
    collections::HashMap,
    fmt::Display,
    ops::Deref,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Duration,
};

use futures::{FutureExt, channel::oneshot, future::BoxFuture};
use seltzer::{
    AsyncConcurrencyStrategy, Attempt, Deferred, Error, EventLoop, Graph, Listener, Pipeline, StreamSink, Value,
    pipeline::{Builder, ItemId, Items},
};

pub(crate) use crate::support::with;
pub use crate::{
    support::tasks::{OnDrop, custom, inline, refusing, thread_pool},
    support::{Checked, Log, hear, hear_cell, ms, panic_of},
};

/// Inputs, results and errors are all names. An operation's result is its input.
pub type Name = &'static str;
pub type Named = Pipeline<Name, Name, Name>;
pub type Options = Builder<Name, Name, Name>;

pub const NONE: [&str; 0] = [];
pub const HOUR: Duration = Duration::from_secs(3600);

/// The group of "a1" is 'a'.
pub fn letter(name: &Name) -> char {
    name.chars().next().unwrap()
}

/// A loop and a graph. At the end of the test no node, operation or unread panic may be left, so declare it first.
pub struct World {
    /// What `on_panic` has heard.
    pub panics: Log<String>,
    /// What `on_unhandled` has heard: "failed", "TimedOut", "Disposed".
    pub unhandled: Log<String>,
    pub operations: Operations,
    pub graph: Checked,
    pub main: EventLoop,
}

impl World {
    pub fn new() -> Self {
        let (main, panics) = (EventLoop::with_virtual_time(), Log::new());
        let report = with!(panics => move |panic: &seltzer::Panic| panics.push(panic.message().to_owned()));
        let unhandled = Log::new();
        let note = with!(unhandled => move |report: &seltzer::Unhandled| {
            let error = report.error().map(|error| error.downcast_ref::<Name>().copied().unwrap_or("another type"));
            unhandled.push(describe::<Name, _>(&Err(error)));
        });
        let options = Graph::builder().executor(main.executor()).clock(main.clock());
        let graph = Checked(options.on_panic(report).on_unhandled(note).build());
        World { panics, unhandled, operations: Operations::new(), graph, main }
    }

    pub fn rig(&self, strategy: impl AsyncConcurrencyStrategy<Name>) -> Rig<'_> {
        self.rig_with(strategy, |options| options)
    }

    pub fn rig_with(
        &self,
        strategy: impl AsyncConcurrencyStrategy<Name>,
        options: impl FnOnce(Options) -> Options,
    ) -> Rig<'_> {
        self.rig_of(strategy, |builder| options(builder).run(self.operations.scripted()))
    }

    pub fn rig_of(&self, strategy: impl AsyncConcurrencyStrategy<Name>, run: impl FnOnce(Options) -> Named) -> Rig<'_> {
        let (sink, source) = self.stream_sink();
        self.observe(sink, run(source.map_async_with(strategy)))
    }

    pub fn observe(&self, sink: StreamSink<Name>, pipeline: Named) -> Rig<'_> {
        let ends = Log::new();
        let published = pipeline.outcomes().listen(with!(ends => move |outcome| {
            ends.push(format!("{} {}", outcome.input(), describe(&outcome.result().map_err(Error::clone).map(|_| "ok"))));
        }));
        let canceled = pipeline.canceled().listen(with!(ends => move |items| {
            items.iter().for_each(|(item, reason)| ends.push(format!("{} {reason:?}", item.input())));
        }));
        Rig { world: self, sink, pipeline, ends, _listeners: [published, canceled] }
    }

    /// Works until nothing is ready.
    pub fn run(&self) {
        self.main.run_until_stalled();
    }

    pub fn advance(&self, milliseconds: u64) {
        self.main.advance(ms(milliseconds));
    }

    pub fn finish(&self, name: Name) {
        self.operations.end(name, End::Return);
        self.run();
    }

    pub fn fail(&self, name: Name) {
        self.operations.end(name, End::Fail);
        self.run();
    }

    pub fn crash(&self, name: Name) {
        self.operations.end(name, End::Panic);
        self.run();
    }

    /// The operations that have begun since the last call.
    pub fn begun(&self) -> Vec<Name> {
        self.operations.begun.take()
    }

    /// The operations that were dropped unfinished since the last call.
    pub fn dropped(&self) -> Vec<Name> {
        self.operations.dropped.take()
    }

    /// How `deferred` has settled once nothing is ready, or "pending".
    pub fn answer<T: Display + Send + 'static, E: Display + Send + 'static>(
        &self,
        deferred: &mut Deferred<T, E>,
    ) -> String {
        self.run();
        deferred.now_or_never().map_or("pending".into(), |end| describe(&end))
    }
}

impl Deref for World {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.graph
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !thread::panicking() {
            // Long enough for a pipeline to give up on its items, and then for their grace.
            self.main.advance(2 * HOUR);
            assert_eq!(self.operations.alive.load(Ordering::SeqCst), 0, "operations outlive the test");
            assert_eq!(self.panics.take(), NONE, "`on_panic` heard more than the test expected");
            let attempts = std::mem::take(&mut *self.operations.attempts.lock().unwrap());
            drop(attempts);
        }
    }
}

pub fn describe<T: Display, E: Display>(end: &Result<T, Error<E>>) -> String {
    match end {
        Ok(value) => value.to_string(),
        Err(Error::Failed(error)) => error.to_string(),
        Err(Error::Panicked(panic)) => format!("Panicked({panic})"),
        Err(Error::Canceled(reason)) => format!("{reason:?}"),
        Err(other) => format!("{:?}", other.as_ref().map(|_| ())),
    }
}

/// "a Running, b Queued".
pub fn listing<I: Value + Display>(items: &Items<I>) -> String {
    items.iter().map(|item| format!("{} {:?}", item.input(), item.state())).collect::<Vec<_>>().join(", ")
}

/// A pipeline, its source and a record of how its items ended.
pub struct Rig<'a> {
    world: &'a World,
    pub sink: StreamSink<Name>,
    pub pipeline: Named,
    ends: Log<String>,
    _listeners: [Listener; 2],
}

impl Rig<'_> {
    /// Sends each name in a transaction of its own, and lets the loop work after each.
    pub fn send<const N: usize>(&self, names: [Name; N]) {
        for name in names {
            self.sink.send(name);
            self.world.run();
        }
    }

    /// The ends since the last call: "a ok", "b failed", "c TimedOut", "d Requested".
    pub fn ends(&self) -> Vec<String> {
        self.ends.take()
    }

    pub fn items(&self) -> String {
        listing(&self.pipeline.items().sample())
    }

    pub fn is_running(&self) -> bool {
        self.pipeline.is_running().sample()
    }

    pub fn id(&self, name: Name) -> ItemId {
        self.pipeline.items().sample().iter().find(|item| *item.input() == name).expect("the item is tracked").id()
    }

    pub fn cancel(&self, name: Name) {
        self.pipeline.cancel(self.id(name));
        self.world.run();
    }

    /// A `drain` that answers "drained".
    pub fn drain(&self) -> Deferred<Name> {
        self.pipeline.drain().map(|()| "drained")
    }
}

pub enum End {
    Return,
    Fail,
    Panic,
}

/// Operations that wait to be told how to end, and take no notice of their tokens.
#[derive(Clone)]
pub struct Operations {
    begun: Log<Name>,
    dropped: Log<Name>,
    alive: Arc<AtomicUsize>,
    attempts: Arc<Mutex<HashMap<Name, Attempt>>>,
    endings: Arc<Mutex<HashMap<Name, oneshot::Sender<End>>>>,
}

impl Operations {
    fn new() -> Self {
        let (begun, dropped) = (Log::new(), Log::new());
        Operations { begun, dropped, alive: Arc::default(), attempts: Arc::default(), endings: Arc::default() }
    }

    pub fn scripted(&self) -> impl Fn(Name, Attempt) -> BoxFuture<'static, Result<Name, Name>> + Clone + use<> {
        let operations = self.clone();
        move |name, attempt| {
            let (ending, end) = oneshot::channel();
            operations.begun.push(name);
            operations.alive.fetch_add(1, Ordering::SeqCst);
            operations.attempts.lock().unwrap().insert(name, attempt);
            operations.endings.lock().unwrap().insert(name, ending);
            let mut alive = Alive { operations: operations.clone(), unfinished: Some(name) };
            Box::pin(async move {
                let end = end.await.expect("the test outlives the operation");
                alive.finish();
                match end {
                    End::Return => Ok(name),
                    End::Fail => Err("failed"),
                    End::Panic => panic!("crash"),
                }
            })
        }
    }

    /// The latest attempt at `name`.
    pub fn attempt(&self, name: Name) -> Attempt {
        self.attempts.lock().unwrap()[name].clone()
    }

    #[track_caller]
    pub fn end(&self, name: Name, end: End) {
        let ending = self.endings.lock().unwrap().remove(name).expect("the operation has begun");
        assert!(ending.send(end).is_ok(), "the operation of {name} has been dropped");
    }
}

struct Alive {
    operations: Operations,
    unfinished: Option<Name>,
}

impl Alive {
    fn finish(&mut self) {
        self.unfinished = None;
    }
}

impl Drop for Alive {
    fn drop(&mut self) {
        self.operations.alive.fetch_sub(1, Ordering::SeqCst);
        if let Some(name) = self.unfinished {
            self.operations.dropped.push(name);
        }
    }
}
