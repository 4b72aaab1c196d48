//! What the handles, the nodes and the attempts of one pipeline share. Nothing here depends on the pipeline's types.

use std::{
    any::Any,
    cell::{Cell, Ref, RefCell},
    fmt,
    sync::Arc,
};

use super::{
    caller::Caller,
    erased::Failure,
    feed_gate::FeedGate,
    finishing::Finishing,
    host::{AttemptOptions, Host},
    journal::Stats,
    late_inputs::LateInputs,
    ledger::Ledger,
    link::ItemLink,
    operation::Operation,
    outlet::{Outlet, Published},
    roster::Roster,
    spawner::Spawner,
    submitters::Submitters,
    times::Times,
    trace::Trace,
};
use crate::{
    Error, Instant,
    engine::{Core, Engine, Guarded, WeakNode},
    graph::{save_queues::Registration, scope::rows::Writer, timers::TimerKey, unhandled::Source},
    item::{AnyItem, ItemId, id_map::IdMap},
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

/// The options that concern a pipeline as a whole, and do not depend on its types.
#[derive(Debug, Default)]
pub(super) struct Options {
    /// With `None`, the answer depends on the strategy and on how the pipeline ends.
    pub(super) cancel_on_dispose: Option<bool>,
    pub(super) max_queued: Option<usize>,
}

/// The parts that a builder hands over to make a pipeline.
pub(super) struct Parts {
    pub(super) options: Options,
    pub(super) attempt_options: AttemptOptions,
    pub(super) source: Option<Source>,
    pub(super) ledger: Box<Ledger<dyn Roster + Send>>,
    pub(super) share_item: fn(&dyn Any) -> AnyItem,
    pub(super) outlet: Outlet,
    pub(super) operation: Operation,
}

#[derive(Clone, Copy)]
pub(super) enum TimerFor {
    Wakes,
    Retries,
    Finishing,
}

pub(super) struct Control {
    pub(super) engine: Arc<Engine>,
    pub(super) options: Options,
    pub(super) host: Host,
    /// How reports to `on_unhandled` name the pipeline. It is `None` for an internal pipeline, which reports nothing.
    pub(super) source: Option<Source>,
    /// `None` if the pipeline has neither a pause nor a cancel stream.
    pub(super) late_inputs: Option<LateInputs>,
    /// Clones an `Item<I>` that is borrowed from the roster into an `AnyItem`.
    pub(super) share_item: fn(&dyn Any) -> AnyItem,
    /// Whether the pipeline has closed and all its work has stopped.
    pub(super) is_retired: AtomicBool,
    pub(super) submitters: Submitters,
    /// Each cell made by `items` holds a clone, so the reference count tells whether any exists.
    pub(super) item_cells: Arc<()>,
    locked: Guarded<Locked>,
}

/// The state that the graph's lock guards. Each part is borrowed separately, since user code runs while some are
/// borrowed.
pub(super) struct Locked {
    /// The pipeline's own node or, once that is gone, the latest temporary node.
    pub(super) node: RefCell<WeakNode>,
    pub(super) state: RefCell<PipelineState>,
    /// `None` once the pipeline has retired, which frees the user's sinks and closures.
    pub(super) outlet: RefCell<Option<Outlet>>,
    pub(super) published: Cell<Option<Published>>,
    pub(super) mirror: RefCell<Option<Box<dyn Mirror>>>,
}

pub(super) struct PipelineState {
    pub(super) ledger: Box<Ledger<dyn Roster + Send>>,
    /// `None` once the pipeline has retired.
    pub(super) spawner: Option<Arc<Spawner>>,
    pub(super) transaction: TransactionState,
    pub(super) times: Times,
    /// Whether the pipeline was paused at the last commit, by its cell or by `waits_for_older_row`.
    pub(super) is_paused: bool,
    /// Whether it is paused in the open transaction.
    pub(super) is_pausing: bool,
    /// Its entry among the write pipelines of its `per_row` key, if it was built in a row.
    pub(super) row_writer: Option<Writer>,
    /// Whether a pipeline of an earlier row with that key is still finishing its items.
    pub(super) waits_for_older_row: bool,
    /// Its entry in the graph's list of save queues, if it is a write pipeline.
    pub(super) _registration: Option<Registration>,
    /// The items that the ledger has just refused, which are to fail with these errors.
    pub(super) refused: Vec<(ItemId, Error)>,
    /// The items that the open transaction has admitted.
    pub(super) admitted: Vec<Admitted>,
    /// The items that a failed transaction admitted. The next transaction cancels them.
    pub(super) discarded: Vec<ItemId>,
    /// The counts as of the last transaction that committed.
    pub(super) committed_stats: Stats,
    /// Whether the journal has been emptied of changes that no transaction could commit, so that the views are out of
    /// date.
    pub(super) graph_is_behind: bool,
    /// The callers, links and spans of the items that have any.
    pub(super) extras: IdMap<Extras>,
    /// The error that the open transaction publishes, if nothing in the graph reads it and no shutdown lists it.
    pub(super) unhandled_failure: Option<(ItemId, Failure)>,
    /// Whether the cancellations in the journal have been shown to a reader of `canceled`.
    pub(super) cancellations_were_read: bool,
    /// Whether the program has asked for its items to be canceled as it closes, so that they do not count as lost.
    pub(super) was_told_to_cancel: bool,
    pub(super) is_closed: bool,
    pub(super) has_canceled_waiting_items: bool,
    /// Set once the pipeline has ended without canceling its items.
    pub(super) finishing: Option<Finishing>,
    /// Created by the first call of `feed`.
    pub(super) feed_gate: Option<Arc<FeedGate>>,
    /// Whether the oldest waiting call of `submit` has found no room, and must be woken when there is some.
    pub(super) wants_room: bool,
    pub(super) drains: Vec<Caller>,
    pub(super) shutdowns: Vec<Shutdown>,
    /// The timers that are set, indexed by [`TimerFor`].
    pub(super) timers: [Option<TimerKey>; 3],
}

/// The kind of the pipeline's open transaction, or of its next one. It decides how the pipeline recovers from a
/// failure. `guide/pipeline.md` has a table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TransactionState {
    /// If the transaction fails, the pipeline opens another to bring its views up to date.
    Ordinary,
    /// The transaction publishes an outcome. If it fails, the `Publisher` retries with a simpler outcome.
    Publishing,
    /// The transaction follows one that failed. If it fails too, the work goes on and the views stay out of date.
    Recovering,
    /// The transaction has committed, and its listeners are being called.
    Committed,
}

pub(super) struct Admitted {
    pub(super) id: ItemId,
    /// Whether the strategy canceled another item to admit this one. If so, this one stays even if the transaction
    /// fails.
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
    pub(super) report: Vec<(ItemId, AnyItem, UnfinishedReason)>,
}

/// Why an item is in a shutdown's report.
pub(super) enum UnfinishedReason {
    NeverBegun,
    Interrupted,
    Failed(Failure),
}

/// The snapshot behind `items`, which is kept only while it is of use.
pub(super) trait Mirror: Any + Send {
    /// Applies the journal, which is about to be emptied. Returns whether to keep the mirror, and values for the caller
    /// to drop.
    fn settle(&mut self, ledger: &Ledger, is_read: bool) -> (bool, Box<dyn Any>);
}

impl PipelineState {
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

    #[inline]
    pub(super) fn update_feed_gate(&self, options: &Options) {
        if let Some(gate) = &self.feed_gate {
            let stats = self.ledger.journal.stats;
            gate.update(self.has_room(options).then_some(stats.waiting + stats.retrying), self.is_closed);
        }
    }

    /// When each of the pipeline's timers should expire.
    pub(super) fn deadlines(&self) -> [(TimerFor, Option<Instant>); 3] {
        [
            (TimerFor::Wakes, self.ledger().next_wake()),
            (TimerFor::Retries, self.ledger().next_retry()),
            (TimerFor::Finishing, self.finishing.as_ref().and_then(Finishing::deadline)),
        ]
    }
}

impl Control {
    pub(super) fn new(engine: &Engine, parts: Parts, node: WeakNode, late_inputs: Option<LateInputs>) -> Arc<Self> {
        let Parts { options, attempt_options, source, ledger, share_item, outlet, operation } = parts;
        let host = Host::new(engine, attempt_options);
        let state = PipelineState {
            ledger,
            spawner: Some(Spawner::new(operation)),
            transaction: TransactionState::Ordinary,
            times: Times::new(&host.clock),
            is_paused: false,
            is_pausing: false,
            row_writer: None,
            waits_for_older_row: false,
            _registration: None,
            refused: Vec::new(),
            admitted: Vec::new(),
            discarded: Vec::new(),
            committed_stats: Stats::default(),
            graph_is_behind: false,
            extras: IdMap::new(),
            unhandled_failure: None,
            cancellations_were_read: false,
            was_told_to_cancel: false,
            is_closed: false,
            has_canceled_waiting_items: false,
            finishing: None,
            feed_gate: None,
            wants_room: false,
            drains: Vec::new(),
            shutdowns: Vec::new(),
            timers: [None; 3],
        };
        let locked = Locked {
            node: RefCell::new(node),
            state: RefCell::new(state),
            outlet: RefCell::new(Some(outlet)),
            published: Cell::new(None),
            mirror: RefCell::new(None),
        };
        Arc::new(Self {
            engine: engine.share(),
            options,
            host,
            source,
            late_inputs,
            share_item,
            is_retired: AtomicBool::new(false),
            submitters: Submitters::default(),
            item_cells: Arc::new(()),
            locked: Guarded::new(engine, locked),
        })
    }

    #[inline]
    pub(super) fn node<'a>(&'a self, core: &'a Core) -> Ref<'a, WeakNode> {
        self.locked(core).node.borrow()
    }

    #[inline]
    pub(super) fn locked<'a>(&'a self, core: &'a Core) -> &'a Locked {
        self.locked.get(core)
    }

    #[inline]
    pub(super) fn state<'a>(&'a self, core: &'a Core) -> &'a RefCell<PipelineState> {
        &self.locked(core).state
    }

    pub(super) fn is_retired(&self) -> bool {
        self.is_retired.load(SeqCst)
    }

    /// Changes the state from the body of a transaction, and has the node run in that transaction. `change` may call
    /// the strategy, under the same rules as an operator's function. If the pipeline has no node, this does nothing.
    pub(super) fn edit<R>(&self, core: &Core, change: impl FnOnce(&mut PipelineState) -> R) -> Option<R> {
        core.edit(&self.node(core), || change(&mut self.state(core).borrow_mut()))
    }

    pub(super) fn describe(&self, title: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct(title);
        let look =
            |state: &PipelineState| (state.ledger().live_count(), state.ledger.journal.stats.running, state.is_closed);
        match self.engine.peek(|core| self.state(core).try_borrow().ok().as_deref().map(look)).flatten() {
            Some((items, running, is_closed)) => {
                fields.field("items", &items).field("running", &running).field("admitting", &!is_closed).finish()
            }
            None => fields.finish_non_exhaustive(),
        }
    }

    /// Panics if an invariant is broken. No transaction may be open or queued.
    #[cfg_attr(not(feature = "_invariants"), allow(dead_code))]
    pub(super) fn check_invariants(&self, core: &Core) {
        let state = self.state(core).borrow();
        let ledger = state.ledger();
        ledger.check_invariants(state.is_paused);
        assert_eq!(state.transaction, TransactionState::Ordinary);
        assert!(
            state.admitted.is_empty() && state.discarded.is_empty() && self.locked(core).published.take().is_none()
        );
        assert!(
            state.graph_is_behind || state.committed_stats == ledger.journal.stats,
            "the graph has seen the counts"
        );
        assert!(
            state.extras.iter().all(|(id, _)| ledger.is_live(ItemId(id))),
            "every call of an ended item is answered"
        );
        assert_eq!(self.is_retired(), state.is_closed && ledger.is_idle());
        assert_eq!(self.is_retired(), state.spawner.is_none());
        assert!(state.drains.is_empty() || state.is_closed && !ledger.is_idle(), "a drain waits for something");
        assert!(state.shutdowns.is_empty() || state.is_closed && ledger.live_count() > 0, "so does a shutdown");
        assert!(!(state.wants_room && state.has_room(&self.options)), "a submitter is woken when there is room");
        let deadlines = state.timers.map(|timer| timer.map(|key| key.deadline));
        assert_eq!(deadlines, state.deadlines().map(|(_, deadline)| deadline), "the timers are set");
    }
}
