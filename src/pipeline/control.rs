//! What the handles, the nodes and the attempts of one pipeline share. Nothing here depends on the pipeline's types.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    fmt,
    sync::Arc,
    time::Duration,
};

use smallvec::SmallVec;

use super::{
    caller::Caller,
    erased::Failure,
    journal::Stats,
    ledger::Ledger,
    link::ItemLink,
    outlet::{Outlet, Published},
    phase::Halt,
    roster::Roster,
    submitters::Submitters,
    trace::Trace,
};
use crate::{
    Clock, Error, Executor,
    engine::{Core, Engine, Guarded, WeakNode},
    graph::{
        Context,
        completions::Completions,
        timers::{Expire, TimerKey, Timers},
        unhandled::Source,
    },
    item::{AnyItem, ItemId, id_map::IdMap},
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

/// The later steps of an item's way, as the earlier ones call them. `runner.rs` has the one implementation.
pub(super) trait Runner: Send + Sync {
    /// Makes the attempt of `first`, whose task is spawned once the lock is released.
    fn launch(&self, control: &Arc<Control>, ledger: &Ledger, launch: Launch) -> Arc<dyn Halt>;

    /// Fails an item that has no attempt under way, with no transaction open.
    fn fail(&self, control: &Arc<Control>, core: &Core, id: ItemId, error: Error);

    /// The owner of one of the pipeline's timers.
    fn timer(&self, control: &Arc<Control>, purpose: TimerFor) -> Arc<dyn Expire>;
}

pub(super) struct Launch {
    pub(super) first: ItemId,
    pub(super) number: u32,
    pub(super) links: SmallVec<[ItemLink; 1]>,
    pub(super) trace: Option<Arc<Trace>>,
}

#[derive(Clone, Copy)]
pub(super) enum TimerFor {
    Wakes,
    Retries,
}

pub(super) struct Control {
    pub(super) engine: Arc<Engine>,
    pub(super) options: Options,
    /// How `on_unhandled` names it. `None` for one of the library's own, which reports nothing.
    pub(super) source: Option<Source>,
    pub(super) clock: Clock,
    pub(super) timers: Arc<Timers>,
    pub(super) timer_owner: u64,
    pub(super) completions: Arc<Completions>,
    pub(super) node: WeakNode,
    /// Makes an `AnyItem` of the `Item<I>` that the roster lends.
    pub(super) share_item: fn(&dyn Any) -> AnyItem,
    /// As of the last commit.
    pub(super) is_paused: AtomicBool,
    /// It admits no more, and all its work has stopped.
    pub(super) is_retired: AtomicBool,
    pub(super) submitters: Submitters,
    /// Each cell of `items` holds a clone.
    pub(super) item_cells: Arc<()>,
    locked: Guarded<Locked>,
}

/// What the graph's lock guards. The parts are borrowed apart, since user code runs while some of them are.
pub(super) struct Locked {
    pub(super) state: RefCell<State>,
    /// `None` once the pipeline has retired, so that nothing of the user's is kept beyond that.
    pub(super) outlet: RefCell<Option<Outlet>>,
    pub(super) published: Cell<Option<Published>>,
    pub(super) mirror: RefCell<Option<Box<dyn Mirror>>>,
}

pub(super) struct State {
    pub(super) ledger: Box<Ledger<dyn Roster + Send>>,
    /// `None` once the pipeline has retired.
    pub(super) runner: Option<Arc<dyn Runner>>,
    pub(super) instant: InstantState,
    /// What `paused` has been found to be in the open instant.
    pub(super) is_pausing: bool,
    /// What the open instant has admitted.
    pub(super) admitted: Vec<Admitted>,
    /// What a failed instant admitted, which the next one cancels.
    pub(super) discarded: Vec<ItemId>,
    /// The counts as of the last instant that committed.
    pub(super) shown_stats: Stats,
    /// Whether changes have left the journal that the graph was never shown.
    pub(super) graph_is_behind: bool,
    /// For the few items that have any.
    pub(super) extras: IdMap<Extras>,
    /// The error that the open instant publishes, if nothing in the graph reads it and no shutdown lists it.
    pub(super) unheard_failure: Option<(ItemId, Failure)>,
    /// Whether the cancellations in the journal have been shown to a reader of `canceled`.
    pub(super) cancellations_were_read: bool,
    /// Whether the program has asked for its items to be canceled as it closes, so that they do not count as lost.
    pub(super) was_told_to_cancel: bool,
    pub(super) is_closed: bool,
    /// Whether the first of the submitters has found no room.
    pub(super) wants_room: bool,
    pub(super) drains: Vec<Caller>,
    pub(super) shutdowns: Vec<Shutdown>,
    /// By [`TimerFor`].
    pub(super) timers: [Option<TimerKey>; 2],
}

/// What the pipeline does about the open instant, or the next one. The contributors' guide has the transitions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum InstantState {
    /// If it fails, another shows the graph what the ledger has come to.
    Ordinary,
    /// It publishes an end. If it fails, the publisher follows it up.
    Publishing,
    /// It follows one that failed. If it fails too, the work goes on and the graph is left behind.
    Recovering,
    /// It has committed, and its listeners are being called.
    Committed,
}

pub(super) struct Admitted {
    pub(super) id: ItemId,
    /// Whether the strategy canceled another item for it. It then stays even if the instant fails.
    pub(super) displaced_another: bool,
    /// Whether `max_queued` may refuse it.
    pub(super) may_refuse: bool,
}

#[derive(Default)]
pub(super) struct Extras {
    pub(super) caller: Option<Caller>,
    /// An item has one if it came from a call, or has replaced an item that has one.
    pub(super) link: Option<ItemLink>,
    pub(super) trace: Option<Arc<Trace>>,
}

/// A call of `shutdown` that has yet to be answered.
pub(super) struct Shutdown {
    pub(super) caller: Caller,
    pub(super) patience: Option<TimerKey>,
    pub(super) report: Vec<(ItemId, AnyItem, Fate)>,
}

/// Why an item is in a shutdown's report.
pub(super) enum Fate {
    NeverBegun,
    Interrupted,
    Failed(Failure),
}

/// The snapshot behind `items`, which is kept only while it is of use.
pub(super) trait Mirror: Any + Send {
    /// Takes in the journal, which is about to be emptied. Returns whether to keep the mirror, and what to drop.
    fn settle(&mut self, ledger: &Ledger, is_read: bool) -> (bool, Box<dyn Any>);
}

impl State {
    pub(super) fn ledger(&self) -> &Ledger {
        &*self.ledger
    }

    pub(super) fn ledger_mut(&mut self) -> &mut Ledger {
        &mut *self.ledger
    }

    /// Whether a call of `submit` may go ahead.
    pub(super) fn has_room(&self, options: &Options) -> bool {
        let ledger = self.ledger();
        self.is_closed || ledger.live_count() == 0 || options.max_queued.is_none_or(|most| ledger.waiting() < most)
    }
}

impl Control {
    pub(super) fn new(
        engine: &Engine,
        options: Options,
        source: Option<Source>,
        ledger: Box<Ledger<dyn Roster + Send>>,
        share_item: fn(&dyn Any) -> AnyItem,
        outlet: Outlet,
        runner: Arc<dyn Runner>,
    ) -> Arc<Self> {
        let Context { clock, timers, completions, .. } = Context::of(engine);
        let state = State {
            ledger,
            runner: Some(runner),
            instant: InstantState::Ordinary,
            is_pausing: false,
            admitted: Vec::new(),
            discarded: Vec::new(),
            shown_stats: Stats::default(),
            graph_is_behind: false,
            extras: IdMap::new(),
            unheard_failure: None,
            cancellations_were_read: false,
            was_told_to_cancel: false,
            is_closed: false,
            wants_room: false,
            drains: Vec::new(),
            shutdowns: Vec::new(),
            timers: [None; 2],
        };
        let (published, mirror) = Default::default();
        let locked = Locked { state: RefCell::new(state), outlet: RefCell::new(Some(outlet)), published, mirror };
        Arc::new(Self {
            engine: engine.share(),
            completions: completions.of(engine, &options.executor),
            options,
            source,
            clock: clock.clone(),
            timers: timers.clone(),
            timer_owner: timers.new_owner(),
            node: engine.weak_node(),
            share_item,
            is_paused: AtomicBool::new(false),
            is_retired: AtomicBool::new(false),
            submitters: Submitters::default(),
            item_cells: Arc::new(()),
            locked: Guarded::new(engine, locked),
        })
    }

    pub(super) fn locked<'a>(&'a self, core: &'a Core) -> &'a Locked {
        self.locked.get(core)
    }

    pub(super) fn state<'a>(&'a self, core: &'a Core) -> &'a RefCell<State> {
        &self.locked(core).state
    }

    pub(super) fn is_retired(&self) -> bool {
        self.is_retired.load(SeqCst)
    }

    /// Changes the state from inside an instant. The strategy may be called, as an operator's function.
    pub(super) fn change<R>(&self, core: &Core, change: impl FnOnce(&mut State) -> R) -> R {
        core.function(|| change(&mut self.state(core).borrow_mut()))
    }

    pub(super) fn describe(&self, title: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct(title);
        let look = |state: &State| (state.ledger().live_count(), state.ledger.journal.stats.running, state.is_closed);
        match self.engine.peek(|core| self.state(core).try_borrow().ok().as_deref().map(look)).flatten() {
            Some((items, running, is_closed)) => {
                fields.field("items", &items).field("running", &running).field("admitting", &!is_closed).finish()
            }
            None => fields.finish_non_exhaustive(),
        }
    }

    /// Panics if anything is out of order. For a pipeline with no transaction open or queued.
    #[cfg_attr(not(feature = "_invariants"), allow(dead_code))]
    pub(super) fn check_invariants(&self, core: &Core) {
        let state = self.state(core).borrow();
        let (ledger, is_paused) = (state.ledger(), self.is_paused.load(SeqCst));
        ledger.check_invariants(is_paused);
        assert_eq!(state.instant, InstantState::Ordinary);
        assert!(
            state.admitted.is_empty() && state.discarded.is_empty() && self.locked(core).published.take().is_none()
        );
        assert!(state.graph_is_behind || state.shown_stats == ledger.journal.stats, "the graph has seen the counts");
        assert!(
            state.extras.iter().all(|(id, _)| ledger.is_live(ItemId(id))),
            "every call of an ended item is answered"
        );
        assert_eq!(self.is_retired(), state.is_closed && ledger.is_idle());
        assert_eq!(self.is_retired(), state.runner.is_none());
        assert!(state.drains.is_empty() || state.is_closed && !ledger.is_idle(), "a drain waits for something");
        assert!(state.shutdowns.is_empty() || state.is_closed && ledger.live_count() > 0, "so does a shutdown");
        assert!(!(state.wants_room && state.has_room(&self.options)), "a submitter is woken when there is room");
        let deadlines = state.timers.map(|timer| timer.map(|key| key.deadline));
        assert_eq!(deadlines, [ledger.next_wake(), ledger.next_retry()], "the timers are set");
    }
}
