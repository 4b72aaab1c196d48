//! Opening an outbox, setting its options and starting it.

use std::{collections::BTreeMap, fmt, io, panic::Location, sync::Arc, time::Duration};

use futures::future::{OptionFuture, join};
use parking_lot::Mutex;

use super::{
    Change, Delivery, Failure, Outbox, Storage,
    attempt::{Request, Sender, SenderBuilder, sender},
    control::{Control, Running},
    driver::{Driver, EndOnDrop, Owner},
    queue::Settings,
    siblings::{AddReplica, Adopter},
    writer::Writer,
};
use crate::{
    Attempt, Cell, EventLoop, Graph,
    engine::{RegionId, after_unlock},
    graph::save_queues::{Registration, SaveQueues},
};

impl Graph {
    /// Opens an [`Outbox`] on `storage`, and loads what is stored there. Nothing is sent or written before you call
    /// [`run`](OutboxBuilder::run).
    ///
    /// # Errors
    ///
    /// Fails if the storage cannot be read. The error's kind is `InvalidData` if the storage is damaged, belongs to
    /// another program, or was written by a newer release of this crate. The storage is then left unchanged. A single
    /// change that cannot be decoded is not an error: see [`Outbox::unreadable`].
    #[track_caller]
    pub fn outbox<C: Change>(&self, storage: impl Storage) -> io::Result<OutboxBuilder<C>> {
        let (writer, machine) = Writer::open(Box::new(storage))?;
        let control = Arc::new(Control::new(&self.0, Location::caller()));
        Ok(OutboxBuilder {
            outbox: Outbox::new(control, machine),
            writer: Mutex::new(writer),
            settings: Settings::default(),
            paused: None,
            stored_replicas: BTreeMap::new(),
        })
    }
}

/// Sets an outbox's options, adds its replicas and starts it. Made by [`Graph::outbox`].
#[must_use = "nothing is sent until one of the `run` methods is called"]
pub struct OutboxBuilder<C: Change> {
    pub(super) outbox: Outbox<C>,
    /// The mutex is never locked. It only makes the builder `Sync`, since a storage need not be `Sync`.
    writer: Mutex<Writer>,
    settings: Settings,
    paused: Option<Cell<bool>>,
    pub(super) stored_replicas: BTreeMap<Arc<str>, AddReplica<C>>,
}

impl<C: Change> OutboxBuilder<C> {
    /// Delays a change until none has been pushed for its entities for `quiet`, so that more changes can
    /// [merge](Change::merge) into it. By default there is no delay.
    ///
    /// A change is delayed by at most ten times `quiet`. Changes that were loaded at a restart are not delayed. This
    /// only delays sending: every change is still stored at once.
    pub fn debounce(mut self, quiet: Duration) -> Self {
        self.settings.debounce = quiet;
        self
    }

    /// The most changes that are sent at the same time. The default is 8. With zero, nothing is sent.
    ///
    /// A change does not count towards this limit while it waits, backs off or is parked.
    #[doc(alias = "concurrency")]
    pub fn at_once(mut self, changes: usize) -> Self {
        self.settings.at_once = changes;
        self
    }

    /// Cancels an attempt that takes longer than this, and retries the change. The default is 30 s.
    ///
    /// A thread cannot be stopped, so blocking work counts towards [`at_once`](Self::at_once) until it returns. Give
    /// such work a timeout of its own.
    pub fn timeout(self, per_attempt: Duration) -> Self {
        self.outbox.control.change_mode(|mode| mode.timeout = per_attempt);
        self
    }

    /// How long to wait before retrying a failed attempt or a failed write to the storage. The defaults are 1 s and 60
    /// s.
    ///
    /// The wait starts at `first` and doubles up to `longest`. Each wait is shortened by a random amount of up to a
    /// half.
    ///
    /// After five failures in a row, the outbox assumes that the server is down. All changes then share one back-off
    /// and take turns to try the server, until one succeeds or is refused. A change that is pushed during that time
    /// still gets its first attempt at once.
    ///
    /// [`Outbox::flush`] and the end of a pause cut every back-off short.
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Self {
        self.settings.backoff = Settings::backoff(first, longest);
        self
    }

    /// Starts no attempt while `when` is true. Attempts that are under way continue, and new changes are still shown,
    /// merged and stored.
    ///
    /// If `when` depends on this outbox's own tables or status, the two form a reference cycle, and dropping the
    /// handles does not close the outbox. Call [`close`](Outbox::close), or build it in a [`Scope`](crate::Scope).
    ///
    /// # Panics
    ///
    /// If the cell belongs to another graph.
    #[track_caller]
    #[doc(alias = "offline")]
    pub fn paused(mut self, when: &Cell<bool>) -> Self {
        self.outbox.control.engine.assert_owns(when.0.as_any());
        self.paused = Some(when.clone());
        self
    }

    /// Starts the outbox. It calls `send` on the graph's executor for each attempt to send a change.
    ///
    /// The [`Failure`] that `send` returns decides whether the change is retried or parked. If `send` panics, the
    /// change is parked.
    ///
    /// If `send` captures the outbox or one of its replicas, the outbox stays alive until you close it or its scope.
    #[track_caller]
    pub fn run<Fut>(self, send: impl Fn(C, Delivery) -> Fut + Send + Sync + 'static) -> Outbox<C>
    where
        Fut: Future<Output = Result<C::Answer, Failure>> + Send + 'static,
    {
        let send = self.operation(send);
        self.start(|sender| sender.run(move |request, attempt| flatten(send(request, attempt))))
    }

    /// Like [`run`](Self::run), but `send` runs on a thread where it may block.
    #[track_caller]
    pub fn run_blocking(
        self,
        send: impl Fn(C, Delivery) -> Result<C::Answer, Failure> + Send + Sync + 'static,
    ) -> Outbox<C> {
        let send = self.operation(send);
        self.start(|sender| sender.run_blocking(move |request, attempt| send(request, attempt)?))
    }

    /// Like [`run`](Self::run), but `send` need not be `Send`. It runs, and is dropped, on the loop's thread.
    #[track_caller]
    pub fn run_local<Fut>(self, event_loop: &EventLoop, send: impl Fn(C, Delivery) -> Fut + 'static) -> Outbox<C>
    where
        Fut: Future<Output = Result<C::Answer, Failure>> + 'static,
    {
        let send = self.operation(send);
        self.start(|sender| sender.run_local(event_loop, move |request, attempt| flatten(send(request, attempt))))
    }

    /// Wraps `send`, so that it is skipped if the outbox was paused or closed after the attempt was launched.
    fn operation<T, F: Fn(C, Delivery) -> T>(
        &self,
        send: F,
    ) -> impl Fn(Request<C>, Attempt) -> Result<T, Failure> + use<C, T, F> {
        let control = self.outbox.control.clone();
        move |request, attempt| {
            request.open(attempt, control.mode().may_send()).map(|(change, delivery)| send(change, delivery))
        }
    }

    #[track_caller]
    fn start(self, run: impl FnOnce(SenderBuilder<C>) -> Sender<C>) -> Outbox<C> {
        let Self { outbox, writer, settings, paused, stored_replicas } = self;
        let control = outbox.control.clone();
        let shared = outbox.shared.clone();
        let writer = writer.into_inner();
        control.engine.transaction(|core| {
            // The pipeline and the listener belong to no scope, because an outbox whose scope has closed still waits
            // for its attempts.
            let running = core.within(RegionId::fresh(), || {
                let sender = run(sender(&Graph(control.engine.clone()), control.mode().timeout));
                let control = control.clone();
                Running { sender, _pause_listener: paused.map(|when| when.listen(move |is| control.set_paused(*is))) }
            });
            control.start(running);
            let mut machine = shared.get(core).machine.borrow_mut();
            machine.queue.settings = settings.clone();
            machine.stored_replicas.clear();
        });
        let adopter = writer.storage().siblings().map(|siblings| {
            let replicas = stored_replicas.into_values().collect();
            Adopter { siblings, control: control.clone(), settings, replicas }
        });
        let task = Task {
            driver: Driver::new(writer, shared.clone(), control.clone(), Owner::ThisOutbox),
            adopter,
            _registration: SaveQueues::register(&control.engine, &shared),
            end: EndOnDrop { shared, control: control.clone() },
        };
        after_unlock(move || _ = control.executor.submit(Box::pin(task.run())));
        outbox
    }
}

async fn flatten<A>(called: Result<impl Future<Output = Result<A, Failure>>, Failure>) -> Result<A, Failure> {
    called?.await
}

/// What an outbox's task owns. The fields are dropped in order, so the storage is dropped before `close` resolves.
struct Task<C: Change> {
    driver: Driver<C>,
    adopter: Option<Adopter<C>>,
    _registration: Option<Registration>,
    end: EndOnDrop<C>,
}

impl<C: Change> Task<C> {
    async fn run(mut self) {
        let own = async {
            self.driver.run().await;
            // The driver also stops if a key's `Hash` or `Eq` panics. Close the outbox then, since it can no longer
            // store changes.
            self.end.control.close(self.end.control.mode().timeout, None);
        };
        join(own, OptionFuture::from(self.adopter.as_ref().map(Adopter::run))).await;
    }
}

impl<C: Change> fmt::Debug for OutboxBuilder<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { debounce, at_once, .. } = &self.settings;
        f.debug_struct("OutboxBuilder").field("debounce", debounce).field("at_once", at_once).finish_non_exhaustive()
    }
}
