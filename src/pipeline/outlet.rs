//! Bringing the end of an attempt back into the graph.

use std::{
    any::Any,
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use super::{
    ItemId, Outcome, Retry, Stage,
    hub::{Hub, Runner, Ticket},
    job::Job,
    run::Run,
};
use crate::{
    Error, Executor, StreamSink, Value,
    engine::{Core, Engine, Guarded, Payload, WeakNode},
    strategy::{Completion, ledger::Completed},
};

/// What an operation returns.
pub(super) enum Product<R> {
    Ready(R),
    Construct(Box<dyn FnOnce() -> R + Send>),
}

pub(super) type End<R, E> = Result<Product<R>, Error<E>>;
/// Holds an outcome from the body of its transaction until the node that fires it runs.
pub(super) type Tray<I, R, E> = Arc<Guarded<Cell<Option<Outcome<I, R, E>>>>>;

pub(super) struct Outlet<I, R, E> {
    pub(super) hub: Arc<Hub<I>>,
    pub(super) node: WeakNode,
    pub(super) tray: Tray<I, R, E>,
    pub(super) result_sinks: Vec<StreamSink<R>>,
    pub(super) error_sinks: Vec<StreamSink<Error<Arc<E>>>>,
    pub(super) retry: Option<Retry<E>>,
}

/// An outlet together with the user's operation, `O`.
pub(super) struct Operation<I: Value, R: Value, E: Send + Sync + 'static, O: Send + Sync + 'static> {
    pub(super) outlet: Outlet<I, R, E>,
    pub(super) call: O,
    /// Makes a task of a job.
    pub(super) spawn: fn(&Executor, Job<I, R, E, O>),
}

impl<I: Value, R: Value, E: Send + Sync + 'static, O: Send + Sync + 'static> Runner<I> for Operation<I, R, E, O> {
    fn launch(self: Arc<Self>, ticket: Ticket<I>, leads: bool) {
        if leads || !ticket.run.is_canceled() {
            (self.spawn)(&self.outlet.hub.options.executor, Job::new(self.clone(), ticket, leads));
        }
    }

    fn fail(&self, core: &Core, id: ItemId, error: Error, stopping: bool) {
        self.outlet.conclude(core, id, Err(error.widen()), stopping);
    }
}

impl<I: Value, R: Value, E: Send + Sync + 'static> Outlet<I, R, E> {
    /// The attempt's task is done with it, and its future has been dropped.
    pub(super) fn attempt_over(&self, core: &Core, run: &Arc<Run>, end: End<R, E>) {
        if run.has_ended() {
            core.discard(end);
            if run.leave() {
                self.hub.stopped_now(core, run.id);
            }
            return;
        }
        match end {
            // Its blocking work should learn that nobody waits for it.
            Err(Error::Abandoned) => _ = run.halt(),
            _ => run.end(),
        }
        self.conclude(core, run.id, end, !run.leave());
    }

    fn conclude(&self, core: &Core, id: ItemId, end: End<R, E>, stopping: bool) {
        if end.as_ref().is_err_and(|error| self.retry(core, id, error, stopping)) {
            return;
        }
        let mut delivery = None;
        let Err(payload) = self.try_edit(core, || self.complete(core, id, end, stopping, &mut delivery)) else {
            return;
        };
        let panic = Engine::reduce(payload);
        let Some(delivery) = delivery.filter(|_| self.is_undelivered(core)) else {
            return self.hub.engine.report(panic);
        };
        // The panic is reported on `errors`, in place of the outcome that could not be delivered.
        let Err(payload) = self.try_edit(core, || self.publish(core, &delivery, Err(Error::Panicked(panic)))) else {
            return;
        };
        self.hub.engine.report(Engine::reduce(payload));
        if self.is_undelivered(core) {
            self.hub.state(core).borrow_mut().delivering = false;
            // With no outcome in it, this can still bring the cells up to date. One report is enough.
            let _ = self.try_edit(core, || ()).map_err(Engine::reduce);
        }
    }

    fn try_edit(&self, core: &Core, body: impl FnOnce()) -> Result<(), Payload> {
        catch_unwind(AssertUnwindSafe(|| self.hub.edit(core, body)))
    }

    fn is_undelivered(&self, core: &Core) -> bool {
        self.hub.state(core).borrow().delivering
    }

    /// Returns whether another attempt will follow.
    fn retry(&self, core: &Core, id: ItemId, error: &Error<E>, stopping: bool) -> bool {
        let (hub, Some(policy)) = (&self.hub, &self.retry) else { return false };
        let Some(number) = hub.state(core).borrow_mut().ledger.entry(id).map(|(_, _, number)| number) else {
            return false;
        };
        let Some(Some(wait)) = hub.engine.contain(|| core.read(|| policy.wait_after(number, error))) else {
            return false;
        };
        hub.edit(core, || {
            hub.change(core, |state| {
                if let Some((_, work, _)) = state.ledger.entry(id) {
                    work.set_retry_at(hub.clock.after(wait));
                }
                state.ledger.retry(id);
                if !stopping {
                    state.ledger.stopped(id);
                }
            });
        });
        true
    }

    /// The body of the transaction that ends an item.
    fn complete(&self, core: &Core, id: ItemId, end: End<R, E>, stopping: bool, delivery: &mut Option<Completed>) {
        let completion = match &end {
            Ok(_) => Completion::Returned,
            Err(error) => Completion::Failed(error.as_ref().map(|error| error as &(dyn Any + Send + Sync))),
        };
        let completed = self.hub.change(core, |state| {
            let completed = state.ledger.complete(id, completion, stopping);
            state.delivering = completed.is_some();
            completed
        });
        let Some(completed) = completed else { return core.discard(end) };
        let result = match end {
            Ok(Product::Ready(result)) => Ok(result),
            Ok(Product::Construct(build)) => {
                let built = core.within_that_of(&self.hub.node, || core.construct(build));
                built.map_err(|payload| Error::Panicked(Engine::reduce(payload)))
            }
            Err(error) => Err(error.map(Arc::new)),
        };
        self.publish(core, delivery.insert(completed), result);
    }

    fn publish(&self, core: &Core, completed: &Completed, result: Result<R, Error<Arc<E>>>) {
        let (state, stage) = (self.hub.state(core), if result.is_ok() { Stage::Succeeded } else { Stage::Failed });
        let (item, has_caller) = {
            let ledger = &mut state.borrow_mut().ledger;
            let (item, work) = ledger.conclude(completed, stage);
            (item.clone(), work.caller().is_some())
        };
        if has_caller {
            let answer = core.function(|| result.clone().map(Some));
            let replaced =
                state.borrow_mut().ledger.conclude(completed, stage).1.caller().map(|caller| caller.answer(answer));
            core.discard(replaced);
        }
        match &result {
            Ok(value) => self.result_sinks.iter().for_each(|sink| core.put(&sink.0, core.function(|| value.clone()))),
            Err(error) => self.error_sinks.iter().for_each(|sink| core.put(&sink.0, error.clone())),
        }
        let outcome = Outcome { item, result };
        if core.wake(&self.node) { self.tray.get(core).set(Some(outcome)) } else { core.discard(outcome) }
    }
}
