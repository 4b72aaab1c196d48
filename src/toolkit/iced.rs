//! Shows a graph with iced.
//!
//! Keep an [`Adapter`] in your state, and give your message type a variant for its [`Message`]. Then:
//!
//! - `subscription` returns [`Adapter::subscription`];
//! - `update` passes that variant to [`Adapter::update`];
//! - `view` reads the graph inside [`Adapter::view`], and hands [`Snapshot::on_edit`] to widgets that edit a field.
//!
//! A program that keeps its state in iced's own way can subscribe to one [`cell()`], [`table()`] or [`stream()`] instead. Each
//! subscription sends its own messages, so two of them can show different transactions for a moment.
//!
//! [`task()`] turns a [`Deferred`] into a task, and [`keyed()`] lets a row keep its focus when it moves.

mod keyed;
#[cfg(all(feature = "tokio", not(target_family = "wasm")))]
mod runtime;
mod subscriptions;

use std::{
    cell::{self, RefCell},
    fmt,
    sync::Arc,
};

use iced_runtime::futures::Subscription;
pub use keyed::keyed;
use subscriptions::Wakeups;
pub use subscriptions::{cell, stream, table};

use super::{Snapshot, host::Host, snapshot::Reads};
use crate::{Clock, Deferred, Error, EventLoop, Executor, Field, Graph, Task, Value, sync::Mutex};

/// Connects a graph to an iced program. Dropping it [lets the graph's saves finish](super#quitting).
#[derive(Debug)]
pub struct Adapter {
    reads: Reads,
    wakeups: Wakeups,
    /// Counts the calls of `subscription`, which iced makes once before each round of `view`s.
    round: cell::Cell<u64>,
    /// Wakes iced for the loop's next timer.
    alarm: RefCell<Option<Task<()>>>,
    host: Host,
    /// Declared after `host`, whose drop waits for the saves that run here.
    _runtime: Option<Box<dyn fmt::Debug>>,
}

/// Tells an [`Adapter`] that the graph has changed or that a field was edited. Pass it to [`Adapter::update`].
#[derive(Clone)]
pub struct Message {
    edit: Option<Arc<dyn Fn() + Send + Sync>>,
}

impl Adapter {
    /// Makes a graph. Call it in the program's `boot` function.
    ///
    /// iced draws after each message, so the graph's timers and operations run on another thread and cause no messages.
    /// If iced runs on tokio and seltzer's feature `tokio` is on, that thread has a tokio runtime.
    pub fn new() -> Self {
        #[cfg(all(feature = "tokio", not(target_family = "wasm")))]
        if let Some(runtime) = runtime::OwnRuntime::in_place_of_current() {
            let (executor, clock) = (Executor::tokio(runtime.handle.clone()), Clock::tokio(runtime.handle.clone()));
            let graph = Graph::builder().executor(executor).clock(clock).build();
            return Self { _runtime: Some(Box::new(runtime)), ..Self::with_graph(graph) };
        }
        Self::with_graph(Graph::new())
    }

    /// Uses a graph that you have made, for example with handlers of your own or in virtual time.
    ///
    /// Do not put that graph on iced's own tokio runtime. iced shuts it down before it drops your state, so the last saves
    /// could not finish.
    pub fn with_graph(graph: Graph) -> Self {
        let (wakeups, event_loop) = (Wakeups::new(), EventLoop::new());
        event_loop.on_wake(wakeups.waker());
        let reads = Reads::new(wakeups.waker());
        Self { reads, wakeups, round: 0.into(), alarm: None.into(), host: Host { graph, event_loop }, _runtime: None }
    }

    /// The graph to build the view model in.
    pub fn graph(&self) -> &Graph {
        &self.host.graph
    }

    /// A loop on iced's thread, for `listen_on`, `run_local` and [`Local`](crate::Local). It runs in [`update`](Self::update).
    pub fn event_loop(&self) -> &EventLoop {
        &self.host.event_loop
    }

    /// Sends a message when something that [`view`](Self::view) has read changes, or the loop has work. Return it from
    /// the program's `subscription` function.
    pub fn subscription(&self) -> Subscription<Message> {
        self.round.update(|round| round + 1);
        self.wakeups.subscription().map(|()| Message { edit: None })
    }

    /// Applies the message's edit, if it has one, and runs the loop's jobs.
    ///
    /// # Panics
    ///
    /// As [`Field::send`] does.
    pub fn update(&self, message: Message) {
        if let Some(edit) = message.edit {
            edit();
        }
        self.alarm.replace(self.host.turn().map(|wait| {
            let (elapsed, wake) = (Clock::system().sleep(wait), self.wakeups.waker());
            Executor::new().execute(async move {
                elapsed.await;
                wake();
            })
        }));
    }

    /// Calls `view` with the graph's current state. Call it in the program's `view` function.
    ///
    /// # Panics
    ///
    /// As [`Graph::read`] does.
    #[track_caller]
    pub fn view<R>(&self, view: impl FnOnce(&Snapshot<'_>) -> R) -> R {
        self.reads.record(self.graph(), self.round.get(), view)
    }
}

impl Default for Adapter {
    fn default() -> Self {
        Self::new()
    }
}

impl Snapshot<'_> {
    /// For iced: a handler, such as a text input's `on_input`, whose messages write to `field`. `wrap` is the variant
    /// of your message type that you pass to [`Adapter::update`].
    ///
    /// iced gives a whole batch of events to the same widgets, and only then applies their messages. If an earlier
    /// message has changed the field, for example by opening another record, the edit is dropped. So one record's text is
    /// never saved in another.
    #[track_caller]
    pub fn on_edit<T: Value + PartialEq, M>(
        &self,
        field: &Field<T>,
        wrap: fn(Message) -> M,
    ) -> impl Fn(T) -> M + use<T, M> {
        // The value that the widget was built with, or that resulted from its own last edit.
        let known = Arc::new(Mutex::new(self.get(&field.cell())));
        let field = field.clone();
        move |value| {
            let (field, known) = (field.clone(), known.clone());
            let edit = move || {
                let cell = field.cell();
                cell.0.engine().enter(|_| {
                    let before = known.lock().clone();
                    if cell.sample() == before {
                        field.send(value.clone());
                        let after = cell.sample();
                        *known.lock() = after;
                    }
                });
            };
            wrap(Message { edit: Some(Arc::new(edit)) })
        }
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message").field("has_edit", &self.edit.is_some()).finish()
    }
}

/// A task whose message is the outcome of `deferred`.
///
/// Aborting the task drops `deferred`, and the work goes on. To cancel it too, pass `deferred.cancel_on_drop()`.
pub fn task<T: Send + 'static, E: Send + 'static>(deferred: Deferred<T, E>) -> iced_runtime::Task<Result<T, Error<E>>> {
    iced_runtime::Task::future(deferred)
}
