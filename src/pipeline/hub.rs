//! The center of a pipeline: its ledger, and each way in which that is edited.
//!
//! Every edit happens in an instant in which the hub's node runs, after the edits of the body. What the ledger then
//! wants done, such as to begin operations or answer calls, waits until that instant is over.

mod node;
mod settle;

use std::{
    cell::RefCell,
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use event_listener::Event;
pub(super) use node::Matcher;
use tracing::Span;

use super::{
    Item, ItemId, Stage,
    backlog::Backlog,
    caller::Caller,
    run::{Host, Run},
    work::Work,
};
use crate::{
    AsyncConcurrencyStrategy, CancelReason, Clock, Deferred, Error, Executor, Promise, Value,
    engine::{AnyHandle, Core, Engine, Guarded, WeakNode},
    graph::{
        Context,
        timers::{Expire, TimerKey, Timers},
    },
    strategy::{Plan, ledger::Ledger, snapshot::Mirror},
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

/// The options that do not depend on a pipeline's types.
#[derive(Debug)]
pub(super) struct Options {
    pub(super) executor: Executor,
    pub(super) cancel_on_dispose: bool,
    pub(super) cancel_grace: Duration,
    pub(super) timeout: Option<Duration>,
    pub(super) max_queued: Option<usize>,
}

/// The part of a pipeline that knows its operation, and its result and error types.
pub(super) trait Runner<I>: Send + Sync {
    /// Gives the attempt a task, with no lock held. One that `leads` answers for the [`Backlog`].
    fn launch(self: Arc<Self>, ticket: Ticket<I>, leads: bool);

    /// Ends an attempt, or an item that has had none, with no transaction open.
    fn fail(&self, core: &Core, id: ItemId, error: Error, stopping: bool);
}

/// An attempt that is ready to begin.
#[derive(Clone)]
pub(super) struct Ticket<I> {
    pub(super) item: Item<I>,
    pub(super) run: Arc<Run>,
    pub(super) span: Span,
    pub(super) not_before: Option<Instant>,
}

pub(super) struct Hub<I> {
    pub(super) engine: Arc<Engine>,
    pub(super) options: Options,
    pub(super) clock: Clock,
    pub(super) timers: Arc<Timers>,
    pub(super) timer_owner: u64,
    pub(super) node: WeakNode,
    pub(super) backlog: Backlog<I>,
    /// As of the last commit, for tasks that are about to begin.
    pub(super) paused: AtomicBool,
    pub(super) unpaused: Event,
    /// It admits no more, and all its work has stopped.
    retired: AtomicBool,
    state: Guarded<RefCell<State<I>>>,
    /// Apart from `state`, which is borrowed while a cancel stream's predicate runs.
    pub(super) mirror: Guarded<RefCell<Option<Mirror<I>>>>,
    /// Each cell of the items holds a clone.
    pub(super) watchers: Arc<()>,
}

pub(super) struct State<I> {
    pub(super) ledger: Ledger<I, Work>,
    /// Taken when the pipeline retires, so that nothing of the user's is kept beyond that.
    runner: Option<Arc<dyn Runner<I>>>,
    /// While a task reports an attempt's end and offers to run the next, the place for that one's ticket.
    relay: Option<Option<Ticket<I>>>,
    closed: bool,
    drains: Vec<Caller>,
    wake_timer: Option<TimerKey>,
    /// What `paused` has been found to be in the open instant.
    pausing: bool,
    /// The items that the open instant has admitted, and whether each displaced another.
    admitted: Vec<(ItemId, bool)>,
    /// Those that a failed instant admitted.
    discarded: Vec<ItemId>,
    /// The journal is that of an instant which has committed, and is not yet over.
    pub(super) committed: bool,
    /// An outcome is on its way, and whoever publishes it will follow up a failure.
    pub(super) delivering: bool,
    /// The journal holds the changes of a failed instant.
    recovering: bool,
    /// Changes have left the journal that the cells of the items never showed.
    pub(super) behind: bool,
}

impl<I: Value> Hub<I> {
    pub(super) fn new(engine: &Engine, strategy: Box<dyn AsyncConcurrencyStrategy<I>>, options: Options) -> Arc<Self> {
        let Context { clock, timers, .. } = Context::of(engine);
        let state = State {
            ledger: Ledger::new(strategy, Plan::on(clock.clone())),
            runner: None,
            relay: None,
            closed: false,
            drains: Vec::new(),
            wake_timer: None,
            pausing: false,
            admitted: Vec::new(),
            discarded: Vec::new(),
            committed: false,
            delivering: false,
            recovering: false,
            behind: false,
        };
        Arc::new(Self {
            engine: engine.share(),
            options,
            clock: clock.clone(),
            timers: timers.clone(),
            timer_owner: timers.new_owner(),
            node: engine.weak_node(),
            backlog: Backlog::new(),
            paused: AtomicBool::new(false),
            unpaused: Event::new(),
            retired: AtomicBool::new(false),
            state: Guarded::new(engine, RefCell::new(state)),
            mirror: Guarded::new(engine, RefCell::new(None)),
            watchers: Arc::new(()),
        })
    }

    pub(super) fn state<'a>(&'a self, core: &'a Core) -> &'a RefCell<State<I>> {
        self.state.get(core)
    }

    pub(super) fn set_runner(&self, core: &Core, runner: Arc<dyn Runner<I>>) {
        self.state(core).borrow_mut().runner = Some(runner);
    }

    pub(super) fn is_retired(&self) -> bool {
        self.retired.load(SeqCst)
    }

    /// Changes the state from inside an instant. The strategy may be called, as an operator's function.
    pub(super) fn change<R>(&self, core: &Core, change: impl FnOnce(&mut State<I>) -> R) -> R {
        core.function(|| change(&mut self.state(core).borrow_mut()))
    }

    /// Makes one change in a transaction of its own.
    fn transact(self: &Arc<Self>, core: &Core, change: impl FnOnce(&mut State<I>)) {
        self.edit(core, || self.change(core, change));
    }

    /// Inside an instant of the hub.
    pub(super) fn admit(&self, core: &Core, input: I, caller: Option<Caller>) -> ItemId {
        self.change(core, |state| {
            let id = state.ledger.next_id();
            let work = Work::new(id, caller);
            if state.closed {
                state.ledger.turn_away(input, work, CancelReason::Disposed);
            } else {
                let displaced = state.ledger.admit(input, work);
                state.admitted.push((id, displaced));
            }
            id
        })
    }

    /// Returns the attempt that `report` makes ready, if that is just one, which the caller must run, in place of a new
    /// task.
    pub(super) fn take_over(&self, core: &Core, report: impl FnOnce()) -> Option<Ticket<I>> {
        self.state(core).borrow_mut().relay = Some(None);
        self.engine.contain(report);
        self.state(core).borrow_mut().relay.take().flatten()
    }

    pub(super) fn cancel(self: &Arc<Self>, id: ItemId) {
        let hub = self.clone();
        self.engine.schedule(move |core| hub.cancel_now(core, id));
    }

    pub(super) fn cancel_now(self: &Arc<Self>, core: &Core, id: ItemId) {
        if self.state(core).borrow().ledger.items().get(id).is_some() {
            self.transact(core, |state| state.ledger.cancel([id], CancelReason::Requested));
        }
    }

    /// A retry's wait is over.
    pub(super) fn retry_began(self: &Arc<Self>, run: Arc<Run>) {
        let hub = self.clone();
        self.engine.schedule(move |core| {
            if !run.has_ended() {
                hub.transact(core, |state| state.ledger.note(run.id, Stage::Running));
            }
        });
    }

    pub(super) fn stopped_now(self: &Arc<Self>, core: &Core, id: ItemId) {
        self.transact(core, |state| state.ledger.stopped(id));
    }

    pub(super) fn drain(self: &Arc<Self>, pipeline: AnyHandle) -> Deferred<()> {
        let (promise, deferred) = Promise::new(&Context::of(&self.engine).executor);
        let (hub, mut caller) = (self.clone(), Caller::new(promise, |()| (), pipeline));
        caller.answer(Ok::<(), Error>(()));
        self.engine.schedule(move |core| {
            hub.transact(core, |state| {
                state.closed = true;
                state.drains.push(caller);
            });
        });
        deferred
    }

    pub(super) fn dispose_now(self: &Arc<Self>, core: &Core) {
        if !self.is_retired() {
            self.transact(core, |state| state.close(|_| self.options.cancel_on_dispose));
        }
    }

    fn fail(&self, core: &Core, id: ItemId, error: Error, stopping: bool) {
        let runner = self.state(core).borrow().runner.clone();
        runner.inspect(|runner| runner.fail(core, id, error, stopping));
    }
}

impl<I> Hub<I> {
    pub(super) fn describe(&self, title: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct(title);
        let look = |state: &State<I>| (state.ledger.items().len(), state.ledger.items().running(), state.closed);
        match self.engine.peek(|core| self.state.get(core).try_borrow().ok().as_deref().map(look)).flatten() {
            Some((items, running, closed)) => {
                fields.field("items", &items).field("running", &running).field("admitting", &!closed).finish()
            }
            None => fields.finish_non_exhaustive(),
        }
    }
}

impl<I: Value> State<I> {
    /// Stops admitting, and cancels the items that `doomed` picks.
    fn close(&mut self, doomed: impl Fn(&Item<I>) -> bool) {
        self.closed = true;
        let ids: Vec<_> = self.ledger.items().iter().filter(|item| doomed(item)).map(Item::id).collect();
        if !ids.is_empty() {
            self.ledger.cancel(ids, CancelReason::Disposed);
            for mut drain in self.drains.drain(..) {
                drain.cancel(CancelReason::Disposed);
            }
        }
    }
}

impl<I: Value> Host for Hub<I> {
    fn engine(&self) -> &Engine {
        &self.engine
    }

    fn executor(&self) -> &Executor {
        &self.options.executor
    }

    fn stopped(self: Arc<Self>, id: ItemId) {
        self.engine.clone().schedule(move |core| self.stopped_now(core, id));
    }

    fn timed_out(self: Arc<Self>, run: Arc<Run>) {
        self.engine.clone().schedule(move |core| {
            if !run.has_ended() {
                Hub::fail(&self, core, run.id, Error::TimedOut, run.halt());
            }
        });
    }
}

/// For the strategy's wakes.
impl<I: Value> Expire for Hub<I> {
    fn expire(self: Arc<Self>, core: &Core, key: TimerKey) {
        if self.state(core).borrow_mut().wake_timer.take_if(|set| *set == key).is_some() {
            self.transact(core, |state| state.ledger.wake(self.clock.now()));
        }
    }
}
