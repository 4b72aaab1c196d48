//! A pipeline's node, and the callbacks by which its attempts, its timers and the graph reach it.
//!
//! The ledger is edited only in transactions in which the node runs. The node runs after the edits of the transaction's
//! body, and fires if the ledger has changed. Effects, such as launching attempts, wait until the transaction is over.
//!
//! This is the only file that both settles a transaction and opens the next, so the files below it need not use each
//! other.

use std::{any::Any, mem, panic::Location, sync::Arc};

use super::{
    admission::Arrival,
    control::{Control, PipelineState, TimerFor},
    ending::{Cancel, Ending},
    finishing::Finishing,
    following,
    host::{Finished, Host, Owner},
    late_inputs::{LateInputs, Matcher},
    publish::Publisher,
    settle::Recovery,
};
use crate::{
    CancelReason, Cell, Error, Panic, Stream,
    engine::{
        Action, AnyHandle, AnyInput, AnyWire, Core, Cx, Fire, Handle, Input, Operator, Origin, Role, WeakNode, When,
        Wire, Wiring,
    },
    graph::{
        completions::Completion,
        scope::rows::Writer,
        timers::{Expire, TimerKey},
    },
    item::ItemId,
    sync::Mutex,
};

/// Makes an item with this id of the value that the source has fired. It passes the item to the callback, as an
/// `Option<Item<I>>`.
pub(super) type ReadSource = fn(&AnyInput, ItemId, &mut dyn FnMut(&mut dyn Any));

/// The node's operator.
struct PipelineNode {
    control: Arc<Control>,
    /// `None` in a temporary node, which has no inputs. Once the pipeline's own node is gone, each job adds one.
    read_source: Option<ReadSource>,
}

impl Operator for PipelineNode {
    /// The source, the cancel streams, the pause, and the nodes of the [`LateInputs`].
    type Inputs = (AnyInput, Vec<Input<Matcher>>, Input<bool>, Vec<Input<()>>);
    type Output = ();
    const KIND: &'static str = "map_async";

    fn run<'a>(&mut self, (source, cancels, paused, _): &'a Self::Inputs, cx: Cx<'a, ()>) -> Fire<'a, ()> {
        let (control, core) = (&self.control, cx.core());
        cx.watch_transaction();
        if !cancels.is_empty() {
            control.cancel_fired(core, cancels);
        }
        if let Some(read_source) = self.read_source.filter(|_| source.has_fired()) {
            let state = control.state(core);
            let id = state.borrow().ledger().next_id();
            read_source(source, id, &mut |item| control.admit(&mut state.borrow_mut(), item, Arrival::Sent));
        }
        Fire::value(control.end_of_run(core, paused.value(When::After).copied()).then_some(()))
    }

    fn commit(&mut self, core: &Core) {
        self.control.commit(core);
    }

    fn finish(&mut self, core: &Core, committed: bool) {
        self.control.after_transaction(core, committed);
    }

    fn before_close(&self) -> Option<Action> {
        Some(self.control.end_job(Ending::Unneeded))
    }

    fn disconnected(&mut self, core: &Core) {
        if self.read_source.is_some() {
            self.control.lose_node(core);
        }
    }
}

impl Control {
    /// Adds a pipeline's node in the open transaction. `make` makes the rest of the pipeline.
    pub(super) fn connect(
        core: &Core,
        origin: Origin,
        source: &AnyHandle,
        read_source: ReadSource,
        cancels: &[Stream<Matcher>],
        paused: Option<&Cell<bool>>,
        make: &mut dyn FnMut(WeakNode, Option<LateInputs>) -> Arc<Self>,
    ) -> (Handle<()>, Arc<Self>) {
        let (late_inputs, watches) = LateInputs::add(core, origin, cancels, paused);
        let wires = (
            AnyWire(Some(source)),
            Vec::from_iter(cancels.iter().map(|cancel| cancel.0.trigger())),
            paused.map_or(Wire::open(Wiring::Read), |paused| paused.0.trigger()),
            Vec::from_iter(watches.iter().map(|watch| watch.wire(Wiring::Read))),
        );
        let (node, control) = core.add_stateful(origin, Role::JOIN | Role::OUTLIVES_QUEUE, wires, |node| {
            let control = make(node, late_inputs);
            (PipelineNode { control: control.clone(), read_source: Some(read_source) }, control)
        });
        control.join_row(core);
        let mut state = control.state(core).borrow_mut();
        state.ledger.can_pause = paused.is_some() || state.row_writer.is_some();
        drop(state);
        (node, control)
    }

    /// If this is a write pipeline in a row of a `per_row`, makes it wait for the pipelines of earlier rows with that
    /// key.
    fn join_row(self: &Arc<Self>, core: &Core) {
        let mut state = self.state(core).borrow_mut();
        if self.source.is_none() || !self.is_write_pipeline(&state) {
            return;
        }
        let control = self.clone();
        state.row_writer = Writer::join(core, move |core| {
            control.transact(core, |state| {
                state.waits_for_older_row = state.row_writer.as_ref().is_some_and(Writer::must_wait)
            });
        });
        state.waits_for_older_row = state.row_writer.as_ref().is_some_and(Writer::must_wait);
    }

    /// Calls `work` while the pipeline has a node, and adds a temporary node if the original is gone. No transaction
    /// may be open.
    #[inline]
    pub(super) fn with_node<R>(self: &Arc<Self>, core: &Core, work: impl FnOnce() -> R) -> R {
        let mut work = Some(work);
        let mut call = || work.take().expect("the work ran twice")();
        let worked = core.while_needed(&self.node(core), &mut call);
        worked.unwrap_or_else(|| {
            let _temporary = self.add_temporary_node(core);
            call()
        })
    }

    fn add_temporary_node(self: &Arc<Self>, core: &Core) -> Option<Handle<()>> {
        let mut temporary = None;
        let added = core.try_transaction(|| {
            let no_cancels = Vec::<Wire<'_, Matcher>>::new();
            let wires = (AnyWire(None), no_cancels, Wire::open(Wiring::Read), Vec::<Wire<'_, ()>>::new());
            let operator = PipelineNode { control: self.clone(), read_source: None };
            let add = || core.add_stateful(Location::caller(), Role::JOIN, wires, |node| (operator, node));
            let (handle, node) = core.outside_scopes(add);
            self.locked(core).node.replace(node);
            temporary = Some(handle);
        });
        added.unwrap_or_else(|panic| self.engine.report(panic));
        temporary
    }

    /// Makes one change in a transaction of its own, and resumes that transaction's panic. No transaction may be open.
    pub(super) fn transact(self: &Arc<Self>, core: &Core, change: impl FnOnce(&mut PipelineState)) {
        let mut change = Some(change);
        self.transact_dyn(core, &mut |state| change.take().map_or((), |change| change(state)));
    }

    fn transact_dyn(self: &Arc<Self>, core: &Core, change: &mut dyn FnMut(&mut PipelineState)) {
        self.with_node(core, || core.transaction(|| _ = self.edit(core, change)));
    }

    /// Cancels an item, after the sends and posts that were already made.
    pub(super) fn cancel(self: &Arc<Self>, id: ItemId) {
        let control = self.clone();
        self.engine.schedule(move |core| control.cancel_now(core, id));
    }

    /// Cancels an item in a transaction of its own. No transaction may be open.
    pub(super) fn cancel_now(self: &Arc<Self>, core: &Core, id: ItemId) {
        if self.state(core).borrow().ledger().is_live(id) {
            self.transact(core, |state| state.ledger_mut().cancel([id], CancelReason::Requested));
        }
    }

    /// A job that ends the pipeline.
    pub(super) fn end_job(self: &Arc<Self>, ending: Ending) -> Action {
        let control = self.clone();
        Box::new(move |core| {
            if !control.is_retired() {
                control.transact(core, |state| control.end(state, ending));
            }
        })
    }

    /// Ends the pipeline, because its own node has been disconnected.
    fn lose_node(self: &Arc<Self>, core: &Core) {
        if !self.is_retired() {
            // Do this before the job runs, or the engine would free the nodes of the late inputs first.
            self.follow_late_inputs(core);
            self.engine.schedule(self.end_job(Ending::Unneeded));
        }
    }

    fn follow_late_inputs(self: &Arc<Self>, core: &Core) {
        let Some(inputs) = &self.late_inputs else { return };
        let control = self.clone();
        inputs.follow(core, move |core, matchers| {
            let cancel = || core.edit(&control.node(core), || control.cancel_matching(core, matchers.iter()));
            control.with_node(core, || core.transaction(cancel));
        });
    }

    fn cancel_fired(&self, core: &Core, cancels: &[Input<Matcher>]) {
        self.cancel_matching(core, cancels.iter().filter_map(Input::fired));
    }

    /// Finishes the node's run, and returns whether the node fires. `paused` is the value of the pause's cell, if the
    /// node reads one.
    fn end_of_run(self: &Arc<Self>, core: &Core, paused: Option<bool>) -> bool {
        let state = &mut *self.state(core).borrow_mut();
        self.finish_edits(core, state, paused);
        self.fail_refused(state);
        state.graph_is_behind || !state.ledger.journal.changes.is_empty()
    }

    /// Fails each item that the ledger has refused, in a transaction of its own.
    #[inline]
    fn fail_refused(self: &Arc<Self>, state: &mut PipelineState) {
        if !state.refused.is_empty() {
            self.schedule_failures(mem::take(&mut state.refused));
        }
    }

    #[cold]
    fn schedule_failures(self: &Arc<Self>, refused: Vec<(ItemId, Error)>) {
        for (id, error) in refused {
            let control = self.clone();
            self.engine.schedule(move |core| {
                if control.state(core).borrow().ledger().is_refused(id) {
                    control.fail_item(core, id, error);
                }
            });
        }
    }

    /// Fails an item that has no attempt under way, with no transaction open.
    fn fail_item(self: &Arc<Self>, core: &Core, id: ItemId, error: Error) {
        self.with_node(core, || Publisher::of_failure(id, error).publish_next(self, core));
    }

    fn after_transaction(self: &Arc<Self>, core: &Core, committed: bool) {
        let needs_transaction = match if committed { Recovery::Settle } else { self.recover(core) } {
            Recovery::LeaveToPublisher => false,
            Recovery::NeedsTransaction => true,
            Recovery::Settle => self.settle(core),
        };
        if needs_transaction {
            let control = self.clone();
            core.schedule_first(move |core| control.transact(core, |_| ()));
        }
    }

    /// Applies the effects of a transaction: it answers the callers of ended items, launches attempts and sets the
    /// timers. Returns whether that has made new changes, which need another transaction.
    fn settle(self: &Arc<Self>, core: &Core) -> bool {
        // These hold values of the user's, whose drops may call back. So they are dropped last, with nothing borrowed.
        let (_ended, _mirrored, _retired);
        let state = &mut *self.state(core).borrow_mut();
        self.report_journal(state);
        if self.locked(core).mirror.borrow().is_some() {
            _mirrored = self.settle_mirror(core, state.ledger());
        }
        state.ledger.journal.clear();
        _ended = state.ledger.roster.take_ended();
        self.fail_refused(state);
        self.launch(state, &|| self.clone());
        if !state.ledger.plan.followers.is_empty() {
            self.follow_limits(state);
        }
        self.wake_producers(state);
        if state.finishing.is_some() && state.ledger().live_count() > 0 {
            self.follow_late_inputs(core);
        }
        let needs_transaction = state.ledger().needs_transaction(state.is_paused);
        if state.is_closed && !needs_transaction {
            _retired = self.finish_closing(core, state);
        }
        self.set_timers(state, &|purpose| Arc::new(Timer(self.clone(), purpose)));
        needs_transaction
    }

    /// Listens to the cells of the limits that the strategy has just made.
    #[cold]
    fn follow_limits(self: &Arc<Self>, state: &mut PipelineState) {
        for follower in mem::take(&mut state.ledger.plan.followers) {
            let control = Arc::downgrade(self);
            following::follow(&self.engine, follower, move |core, item| {
                if let Some(control) = control.upgrade() {
                    control.transact(core, |state| state.ledger_mut().limit_changed(item));
                }
            });
        }
    }
}

impl Owner for Control {
    fn host(&self) -> &Host {
        &self.host
    }

    fn attempt_finished(self: Arc<Self>, core: &Core, finished: Finished) -> Option<Arc<dyn Completion>> {
        let rest = self.with_node(core, || self.retry_or_publish(core, finished))?;
        Some(Arc::new(RestOfBatch { control: self, publisher: Mutex::new(rest) }))
    }

    fn attempt_stopped(self: Arc<Self>, core: &Core, leader: ItemId) {
        self.transact(core, |state| state.ledger_mut().stopped(leader));
    }
}

/// The items of a batch that have not been published yet. They wait for the graph's lock like any other completion.
struct RestOfBatch {
    control: Arc<Control>,
    publisher: Mutex<Box<Publisher>>,
}

impl Completion for RestOfBatch {
    fn deliver(self: Arc<Self>, core: &Core) -> Option<Arc<dyn Completion>> {
        let has_more = self.control.with_node(core, || self.publisher.lock().publish_next(&self.control, core));
        has_more.then_some(self)
    }
}

/// One of the pipeline's own timers.
struct Timer(Arc<Control>, TimerFor);

impl Timer {
    /// Forgets the timer `key`. Returns `false` if another timer has replaced it.
    fn unset(&self, core: &Core, key: TimerKey) -> bool {
        self.0.state(core).borrow_mut().timers[self.1 as usize].take_if(|set| *set == key).is_some()
    }

    /// Fails the items that wait for this timer with `error`, because the clock cannot fire it.
    fn give_up(&self, core: &Core, key: TimerKey, error: Error) {
        if !self.unset(core, key) {
            return;
        }
        let mut state = self.0.state(core).borrow_mut();
        let waiting = match self.1 {
            TimerFor::Wakes => state.ledger_mut().give_up_wakes(),
            TimerFor::Retries => state.ledger().awaiting_retry(),
            // Work that needs no clock can still finish.
            TimerFor::Finishing => return state.finishing.as_mut().map_or((), Finishing::lose_clock),
        };
        drop(state);
        waiting.into_iter().for_each(|id| self.0.fail_item(core, id, error.clone()));
    }
}

impl Expire for Timer {
    fn expire(self: Arc<Self>, core: &Core, key: TimerKey) {
        if self.unset(core, key) {
            self.0.transact(core, |state| match self.1 {
                TimerFor::Wakes | TimerFor::Retries => state.ledger_mut().wake(),
                TimerFor::Finishing => {
                    if state.finishing.as_mut().is_some_and(Finishing::expire) {
                        self.0.close(state, Cancel::All);
                    }
                }
            });
        }
    }

    fn fail(self: Arc<Self>, core: &Core, key: TimerKey, panic: &Panic) {
        core.engine().report(panic.clone());
        self.give_up(core, key, Error::Panicked(panic.clone()));
    }

    fn abandon(self: Arc<Self>, core: &Core, key: TimerKey) {
        self.give_up(core, key, Error::Abandoned);
    }

    fn can_fire_late(&self) -> bool {
        !matches!(self.1, TimerFor::Retries)
    }
}
