//! Opening an outbox, its options, and the ways to give it its operation.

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
};

impl Graph {
    /// Opens an [`Outbox`] on `storage`, and loads what is stored there. Nothing is sent or written before `run`.
    ///
    /// # Errors
    ///
    /// If the storage cannot be read. The error is `InvalidData` if it is damaged, is another program's, or was written
    /// by a newer release of this crate. It is then left as it is. A single change that cannot be decoded is no error:
    /// see [`Outbox::unreadable`].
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

/// Takes an outbox's options and replicas, and then its operation. Made by [`Graph::outbox`].
#[must_use = "nothing is sent until one of the `run` methods is called"]
pub struct OutboxBuilder<C: Change> {
    pub(super) outbox: Outbox<C>,
    /// Never locked: it makes the builder `Sync`, which a storage need not be.
    writer: Mutex<Writer>,
    settings: Settings,
    paused: Option<Cell<bool>>,
    pub(super) stored_replicas: BTreeMap<Arc<str>, AddReplica<C>>,
}

impl<C: Change> OutboxBuilder<C> {
    /// Waits for a pause of this length in each entity's changes before sending, so that more of them can
    /// [merge](Change::merge). The default is not to wait.
    ///
    /// A change waits at most ten times as long, and not at all after a restart. Storing does not wait.
    pub fn debounce(mut self, quiet: Duration) -> Self {
        self.settings.debounce = quiet;
        self
    }

    /// How many changes are sent at a time. The default is 8, and zero holds back all.
    ///
    /// A change that waits, backs off or is parked takes no place.
    #[doc(alias = "concurrency")]
    pub fn at_once(mut self, changes: usize) -> Self {
        self.settings.at_once = changes;
        self
    }

    /// Cancels an attempt that takes longer than this, and retries it. The default is 30 s.
    ///
    /// A thread cannot be stopped, so blocking work keeps its place until it returns. Give it a timeout of its own.
    pub fn timeout(self, per_attempt: Duration) -> Self {
        self.outbox.control.change_mode(|mode| mode.timeout = per_attempt);
        self
    }

    /// How long to wait after a failure, of an attempt or of the storage. The defaults are 1 s and 60 s.
    ///
    /// The wait doubles from `first` up to `longest`, and each is cut by a random amount of up to a half. After five
    /// failures in a row, all changes share one back-off and take turns, until one succeeds or is refused. A change that
    /// is pushed meanwhile is still tried at once. [`Outbox::flush`] and the end of a pause end every back-off.
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Self {
        self.settings.backoff = Settings::backoff(first, longest);
        self
    }

    /// While `when` is true no attempt begins. Those under way go on, and changes are still shown, merged and stored.
    ///
    /// # Panics
    ///
    /// If the cell is of another graph.
    #[track_caller]
    #[doc(alias = "offline")]
    pub fn paused(mut self, when: &Cell<bool>) -> Self {
        self.outbox.control.engine.insist_on_owning(when.0.as_any());
        self.paused = Some(when.clone());
        self
    }

    /// Starts the outbox. `send` makes one attempt at one change, on the graph's executor.
    ///
    /// An error is a [`Failure`], which says what follows. A panic parks the change. If `send` holds the outbox or one of
    /// its replicas, that keeps the outbox alive until it is closed or its scope is.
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

    /// Wraps `send`, so that it is not called if the outbox has been paused or closed since the attempt was launched.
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
        let (control, shared, writer) = (outbox.control.clone(), outbox.shared.clone(), writer.into_inner());
        control.engine.transaction(|core| {
            // These belong to no scope, since an outbox whose scope has closed still waits for its attempts.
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
            end: EndOnDrop { shared, control: control.clone() },
        };
        after_unlock(move || _ = control.executor.submit(Box::pin(task.run())));
        outbox
    }
}

async fn flatten<A>(called: Result<impl Future<Output = Result<A, Failure>>, Failure>) -> Result<A, Failure> {
    called?.await
}

/// All that an outbox's task owns. The fields are dropped in order, so the storage is gone before `close` answers.
struct Task<C: Change> {
    driver: Driver<C>,
    adopter: Option<Adopter<C>>,
    end: EndOnDrop<C>,
}

impl<C: Change> Task<C> {
    async fn run(mut self) {
        let own = async {
            self.driver.run().await;
            // A panic in one of the user's keys ends the driver too, and an outbox that cannot store must not stay open.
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
