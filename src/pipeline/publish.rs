//! Turning the end of an attempt into a retry, or into an outcome that is published in a transaction of its own.
//!
//! The entry points are called with no transaction open, while the pipeline has a node.

use std::{
    any::Any,
    mem,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    vec,
};

use smallvec::{SmallVec, smallvec};

use super::{
    control::{Control, TransactionState, UnfinishedReason},
    erased::{Answer, Boxed, End, Failure},
    host::Finished,
    ledger::Completed,
    outlet::{OnErrors, Outlet, Published},
    retry::BackOff,
};
use crate::{
    Error, Panic,
    engine::{Core, Engine},
    item::{ItemId, Stage},
    strategy,
};

/// The items of a finished attempt whose outcomes have not been published yet.
pub(super) struct Publisher {
    items: smallvec::IntoIter<[ItemId; 1]>,
    /// The result of the next item. If `each` is `None`, all the remaining items share it.
    next: PendingResult,
    each: Option<vec::IntoIter<Answer>>,
}

enum PendingResult {
    Answer(Answer),
    Construct(Box<dyn FnOnce() -> Boxed + Send>),
}

const TAKEN: PendingResult = PendingResult::Answer(Err(Error::Abandoned));

impl Control {
    /// Schedules a retry, or else publishes the first item's outcome. Returns the remaining items of a batch.
    pub(super) fn retry_or_publish(&self, core: &Core, finished: Finished) -> Option<Box<Publisher>> {
        let Finished { leader, items, end, is_stopping } = finished;
        if let Some(back_off) = self.back_off(core, leader, &end) {
            core.discard(end);
            core.transaction(|| self.edit(core, |state| state.ledger_mut().retry(leader, back_off, is_stopping)));
            return None;
        }
        self.state(core).borrow_mut().ledger_mut().end_attempts(leader, is_stopping);
        let (next, each) = match end {
            End::Value(value) => (PendingResult::Answer(Ok(value)), None),
            End::Construct(build) => (PendingResult::Construct(build), None),
            End::Each(answers) if answers.len() == items.len() => (TAKEN, Some(answers.into_iter())),
            End::Each(answers) => {
                let error = wrong_length(items.len(), answers.len());
                core.discard(answers);
                (PendingResult::Answer(Err(error)), None)
            }
            End::Failed(error) => {
                (PendingResult::Answer(Err(self.outlet(core, |outlet| (outlet.share_error)(error)))), None)
            }
            End::Aborted(error) => (PendingResult::Answer(Err(error.widen())), None),
        };
        let mut publisher = Publisher { items: items.into_iter(), next, each };
        publisher.publish_next(self, core).then(|| Box::new(publisher))
    }

    fn back_off(&self, core: &Core, leader: ItemId, end: &End) -> Option<BackOff> {
        let (End::Failed(_) | End::Aborted(_)) = end else { return None };
        let number = self.state(core).borrow().ledger().failure_number(leader);
        self.outlet(core, |outlet| {
            let policy = outlet.retry.as_ref()?;
            self.engine.contain(|| core.read(|| policy(number, end)))?
        })
    }

    fn outlet<R>(&self, core: &Core, use_it: impl FnOnce(&Outlet) -> R) -> R {
        use_it(self.locked(core).outlet.borrow().as_ref().expect("a pipeline with items has not retired"))
    }

    /// Gives the outcome to the item's caller and to any shutdown. Returns the outcome to publish in the graph.
    ///
    /// The caller gets the original, so it has its answer even if cloning that for the graph panics.
    fn answer_callers(&self, core: &Core, completed: Completed, answer: Answer) -> Answer {
        let mut state = self.state(core).borrow_mut();
        if state.extras.len() == 0 && state.shutdowns.is_empty() {
            return answer;
        }
        let id = state.ledger.journal.changes[completed.change].id;
        if let Some(failure) = answer.as_ref().err().filter(|_| !state.shutdowns.is_empty()) {
            let item = (self.share_item)(state.ledger.roster.ended(completed.place));
            state
                .shutdowns
                .iter_mut()
                .for_each(|s| s.report.push((id, item.clone(), UnfinishedReason::Failed(failure.clone()))));
        }
        if let Some(link) = state.extras.get(id.0).and_then(|extras| extras.link.as_ref()) {
            link.note_end(answer.is_ok());
        }
        if state.extras.get(id.0).is_none_or(|extras| extras.caller.is_none()) {
            return answer;
        }
        drop(state);
        let copy = catch_unwind(AssertUnwindSafe(|| self.clone_answer(core, &answer)));
        let mut state = self.state(core).borrow_mut();
        core.discard(state.extras.get_mut(id.0).and_then(|extras| Some(extras.caller.as_mut()?.answer(answer))));
        drop(state);
        copy.unwrap_or_else(|payload| resume_unwind(payload))
    }

    /// Notes the item's error for `on_unhandled`, unless it `is_read` in the graph or a shutdown lists it.
    fn note_failure(&self, core: &Core, completed: Completed, failure: &Failure, is_read: bool) {
        let mut state = self.state(core).borrow_mut();
        let (id, is_handled) =
            (state.ledger.journal.changes[completed.change].id, is_read || !state.shutdowns.is_empty());
        state.unhandled_failure = (!is_handled).then(|| (id, failure.clone()));
    }

    /// Whether anything in the graph would see an error that is published now.
    fn is_read(&self, core: &Core, on_errors: &OnErrors) -> bool {
        self.outlet(core, |outlet| {
            outlet.outcomes_are_read(core) || matches!(on_errors, OnErrors::TheError) && outlet.errors_are_read(core)
        })
    }

    fn clone_answer(&self, core: &Core, answer: &Answer) -> Answer {
        let clone_value = self.outlet(core, |outlet| outlet.clone_value);
        answer.as_ref().map(|value| core.function(|| clone_value(value))).map_err(Failure::clone)
    }

    /// Sends an outcome to the sinks of `results_to` or `errors_to`, and has `outcomes` fire it.
    fn fire(&self, core: &Core, completed: Completed, answer: Answer, on_errors: OnErrors) {
        let (locked, stage) = (self.locked(core), if answer.is_ok() { Stage::Succeeded } else { Stage::Failed });
        locked.state.borrow_mut().ledger.journal.correct_end(completed.change, stage);
        let is_read = self.outlet(core, |outlet| {
            let to_error_sinks = |error: &Failure| outlet.error_sinks.iter().for_each(|(_, put)| put(core, error));
            match (&answer, &on_errors) {
                (Ok(value), _) => outlet.result_sinks.iter().for_each(|put| put(core, value)),
                (Err(error), OnErrors::TheError) => to_error_sinks(error),
                (Err(_), OnErrors::Instead(panic)) => to_error_sinks(&Error::Panicked(panic.clone())),
                (Err(_), OnErrors::Nothing) => {}
            }
            outlet.node.as_ref().is_some_and(|node| core.wake(node))
        });
        let item = (self.share_item)(locked.state.borrow().ledger.roster.ended(completed.place));
        let published = Published { item, answer, on_errors };
        if is_read { locked.published.set(Some(published)) } else { core.discard(published) }
    }

    /// Publishes a simpler outcome, after an operator has panicked on the item's own. Returns whether some reader
    /// receives the panic that way.
    ///
    /// `own_error` is `None` if the item succeeded. Otherwise `outcomes` still fires that error, unless the operator
    /// that panics reads `outcomes`.
    fn fire_fallback(
        &self,
        core: &Core,
        completed: Completed,
        own_error: Option<&Failure>,
        refusals: usize,
        panic: &Panic,
    ) -> bool {
        let (error, on_errors) = match (own_error, refusals) {
            (Some(own), 1) => (own.clone(), OnErrors::Instead(panic.clone())),
            (Some(own), 2) => (own.clone(), OnErrors::Nothing),
            _ => (Error::Panicked(panic.clone()), OnErrors::TheError),
        };
        let is_read = self.is_read(core, &on_errors);
        let shows_panic = match on_errors {
            OnErrors::TheError => is_read,
            OnErrors::Instead(_) => self.outlet(core, |outlet| outlet.errors_are_read(core)),
            OnErrors::Nothing => false,
        };
        if let Some(own) = own_error {
            self.note_failure(core, completed, own, is_read && !matches!(on_errors, OnErrors::TheError));
        }
        self.drop_unfired(core);
        self.edit(core, |_| ());
        self.fire(core, completed, Err(error), on_errors);
        shows_panic
    }

    /// Drops the outcome that is left over if a transaction fails before the `outcomes` node has run.
    fn drop_unfired(&self, core: &Core) {
        core.discard(self.locked(core).published.take());
    }
}

impl Publisher {
    /// A publisher that fails an item which has no attempt under way.
    pub(super) fn of_failure(id: ItemId, error: Error) -> Self {
        let items: SmallVec<_> = smallvec![id];
        Self { items: items.into_iter(), next: PendingResult::Answer(Err(error.widen())), each: None }
    }

    /// Publishes the next item that is still live. Returns whether there are more.
    pub(super) fn publish_next(&mut self, control: &Control, core: &Core) -> bool {
        while let Some(id) = self.items.next() {
            if let Some(answer) = self.each.as_mut().and_then(Iterator::next) {
                self.replace_next(core, PendingResult::Answer(answer));
            }
            if control.state(core).borrow().ledger().is_live(id) {
                self.publish(control, core, id);
                break;
            }
        }
        let has_more = self.items.len() > 0;
        if !has_more {
            self.replace_next(core, TAKEN);
        }
        has_more
    }

    fn replace_next(&mut self, core: &Core, next: PendingResult) {
        match mem::replace(&mut self.next, next) {
            PendingResult::Answer(Err(Error::Abandoned)) => {}
            unpublished => core.discard(unpublished),
        }
    }

    fn publish(&mut self, control: &Control, core: &Core, id: ItemId) {
        let (mut completed, mut own_error, mut is_answered, mut unseen_panic) = (None, None, false, None);
        let constructs = matches!(self.next, PendingResult::Construct(_));
        let fallbacks = if let PendingResult::Answer(Ok(_)) = self.next { 1 } else { 3 };
        let has_committed = core.deliver(fallbacks, |refusal| {
            let Some(refusal) = refusal else {
                completed = self.complete(control, core, id);
                let Some(completed) = completed else { return };
                let answer = self.take_answer(control, core);
                if let Err(error) = &answer {
                    control.note_failure(core, completed, error, control.is_read(core, &OnErrors::TheError));
                    own_error = Some(error.clone());
                }
                is_answered = true;
                let answer = control.answer_callers(core, completed, answer);
                return control.fire(core, completed, answer, OnErrors::TheError);
            };
            unseen_panic = Some(refusal.last.clone());
            // There is nothing to publish, so the pipeline recovers as it does from any other failed transaction.
            let Some(completed) = completed else { return };
            if refusal.count == 1 {
                let failure = || Err(Error::Panicked(refusal.first.clone()));
                // What was built has been disconnected, so neither the caller nor the rest of a batch can have it.
                let is_undone = constructs && own_error.is_none();
                if is_undone {
                    self.replace_next(core, PendingResult::Answer(failure()));
                }
                if is_undone || !is_answered {
                    drop(control.answer_callers(core, completed, failure()));
                }
            }
            if control.fire_fallback(core, completed, own_error.as_ref(), refusal.count, &refusal.first) {
                unseen_panic = None;
            }
        });
        if !has_committed {
            // No outcome would commit. Try a transaction without one, to update the cells. The panic has been reported
            // already.
            control.drop_unfired(core);
            let _ = core
                .try_transaction(|| _ = control.edit(core, |state| state.transaction = TransactionState::Recovering));
        } else if let Some(panic) = unseen_panic {
            control.engine.report(panic);
        }
    }

    /// Ends the item in the ledger. Returns `None` if the strategy does not want its outcome published.
    fn complete(&self, control: &Control, core: &Core, id: ItemId) -> Option<Completed> {
        let how = match &self.next {
            PendingResult::Answer(Err(error)) => {
                strategy::Completion::Failed(error.as_ref().map(|error| &**error as &(dyn Any + Send + Sync)))
            }
            _ => strategy::Completion::Returned,
        };
        control.edit(core, |state| {
            let completed = state.ledger_mut().complete(id, how)?;
            state.transaction = TransactionState::Publishing;
            Some(completed)
        })?
    }

    fn take_answer(&mut self, control: &Control, core: &Core) -> Answer {
        let answer = match mem::replace(&mut self.next, TAKEN) {
            PendingResult::Answer(answer) => answer,
            PendingResult::Construct(build) => {
                let built = core.within_scope_of(&control.node(core), || core.construct(build));
                built.map_err(|payload| Error::Panicked(Engine::reduce(payload)))
            }
        };
        if self.each.is_some() || self.items.len() == 0 {
            return answer;
        }
        self.next = PendingResult::Answer(answer);
        let PendingResult::Answer(shared) = &self.next else { unreachable!("it has just been set") };
        control.clone_answer(core, shared)
    }
}

fn wrong_length(inputs: usize, answers: usize) -> Failure {
    let message = format!(
        "the operation of `run_batched` gave {answers} answers for {inputs} inputs: return one for each, in their order"
    );
    Error::Panicked(Panic::from_payload(&message))
}
