//! Handles the result of a finished attempt: schedules a retry, or publishes each item's outcome in a separate
//! transaction.
//!
//! Callers must have no transaction open, and must keep the pipeline's node connected during the call, as
//! `Control::with_node` does.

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
    /// The result of the next item. If `per_item_results` is `None`, all the remaining items share it.
    next: PendingResult,
    /// The remaining results, if a batched operation returned one result for each item.
    per_item_results: Option<vec::IntoIter<Answer>>,
}

enum PendingResult {
    Answer(Answer),
    Construct(Box<dyn FnOnce() -> Boxed + Send>),
}

/// Fills `Publisher::next` while that field holds no result: before the first per-item result is loaded, and after a
/// result has been taken.
const PLACEHOLDER: PendingResult = PendingResult::Answer(Err(Error::Abandoned));

/// How many fallback outcomes are tried for an item that is known to have succeeded. See `Control::fire_fallback`.
const FALLBACKS_AFTER_VALUE: usize = 1;
/// How many fallback outcomes are tried for an item that has failed, or whose value has yet to be built and may fail.
const FALLBACKS_AFTER_ERROR: usize = 3;

impl Control {
    /// Schedules a retry, or else publishes the first item's outcome. Returns the remaining items of a batch.
    pub(super) fn retry_or_publish(&self, core: &Core, finished: Finished) -> Option<Box<Publisher>> {
        let Finished { leader, items, end, is_stopping } = finished;
        if let Some(delay) = self.retry_delay(core, leader, &end) {
            core.discard(end);
            core.transaction(|| self.edit(core, |state| state.ledger_mut().retry(leader, delay, is_stopping)));
            return None;
        }
        self.state(core).borrow_mut().ledger_mut().end_attempts(leader, is_stopping);
        let (next, per_item_results) = match end {
            End::Value(value) => (PendingResult::Answer(Ok(value)), None),
            End::Construct(build) => (PendingResult::Construct(build), None),
            End::Each(answers) if answers.len() == items.len() => (PLACEHOLDER, Some(answers.into_iter())),
            End::Each(answers) => {
                let error = wrong_length(items.len(), answers.len());
                core.discard(answers);
                (PendingResult::Answer(Err(error)), None)
            }
            End::Failed(error) => {
                (PendingResult::Answer(Err(self.with_outlet(core, |outlet| (outlet.share_error)(error)))), None)
            }
            End::Aborted(error) => (PendingResult::Answer(Err(error.widen())), None),
        };
        let mut publisher = Publisher { items: items.into_iter(), next, per_item_results };
        publisher.publish_next(self, core).then(|| Box::new(publisher))
    }

    /// Asks the retry policy how long to wait before the next attempt. Returns `None` if there is to be no retry.
    ///
    /// `leader` is the item that is started and retried on behalf of its whole batch. An item in no batch is its own
    /// leader.
    fn retry_delay(&self, core: &Core, leader: ItemId, end: &End) -> Option<BackOff> {
        let (End::Failed(_) | End::Aborted(_)) = end else { return None };
        let number = self.state(core).borrow().ledger().failure_number(leader);
        self.with_outlet(core, |outlet| {
            let policy = outlet.retry.as_ref()?;
            self.engine.contain(|| core.read(|| policy(number, end)))?
        })
    }

    fn with_outlet<R>(&self, core: &Core, f: impl FnOnce(&Outlet) -> R) -> R {
        f(self.locked(core).outlet.borrow().as_ref().expect("the pipeline dropped its outlet while it still had items"))
    }

    /// Gives the outcome to the item's caller and to any shutdown. Returns the outcome to publish in the graph.
    ///
    /// The caller gets the original and the graph gets a clone. If cloning panics, the caller still receives its result
    /// before the panic resumes.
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

    /// Records the item's error for `on_unhandled`, unless the error is already handled. It is handled if something in
    /// the graph reads it (`is_read`), or if a shutdown will list it in its report.
    fn note_failure(&self, core: &Core, completed: Completed, failure: &Failure, is_read: bool) {
        let mut state = self.state(core).borrow_mut();
        let id = state.ledger.journal.changes[completed.change].id;
        let is_handled = is_read || !state.shutdowns.is_empty();
        state.unhandled_failure = (!is_handled).then(|| (id, failure.clone()));
    }

    /// Whether anything in the graph would see an error that is published now.
    fn is_read(&self, core: &Core, on_errors: &OnErrors) -> bool {
        self.with_outlet(core, |outlet| {
            outlet.outcomes_are_read(core) || matches!(on_errors, OnErrors::TheError) && outlet.errors_are_read(core)
        })
    }

    fn clone_answer(&self, core: &Core, answer: &Answer) -> Answer {
        let clone_value = self.with_outlet(core, |outlet| outlet.clone_value);
        answer.as_ref().map(|value| core.function(|| clone_value(value))).map_err(Failure::clone)
    }

    /// Sends an outcome to the sinks of `results_to` or `errors_to`. If the `outcomes` node is connected, this also
    /// schedules that node and stores the outcome for it to fire.
    fn fire(&self, core: &Core, completed: Completed, answer: Answer, on_errors: OnErrors) {
        let locked = self.locked(core);
        let stage = if answer.is_ok() { Stage::Succeeded } else { Stage::Failed };
        locked.state.borrow_mut().ledger.journal.correct_end(completed.change, stage);
        let outcomes_will_run = self.with_outlet(core, |outlet| {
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
        if outcomes_will_run { locked.published.set(Some(published)) } else { core.discard(published) }
    }

    /// Publishes a fallback outcome after an operator's panic rolled back the transaction with the item's real outcome.
    /// Returns whether the fallback delivers the panic to a reader in the graph.
    ///
    /// `own_error` is the item's error, or `None` if the item succeeded. For a failed item, `failed_transactions`
    /// selects one of three fallbacks:
    ///
    /// 1. `outcomes` fires the item's error, and `errors` fires the panic.
    /// 2. `outcomes` fires the item's error, and `errors` fires nothing.
    /// 3. Both streams fire the panic.
    ///
    /// An item that succeeded always uses the third fallback.
    fn fire_fallback(
        &self,
        core: &Core,
        completed: Completed,
        own_error: Option<&Failure>,
        failed_transactions: usize,
        panic: &Panic,
    ) -> bool {
        let (error, on_errors) = match (own_error, failed_transactions) {
            (Some(own), 1) => (own.clone(), OnErrors::Instead(panic.clone())),
            (Some(own), 2) => (own.clone(), OnErrors::Nothing),
            _ => (Error::Panicked(panic.clone()), OnErrors::TheError),
        };
        let is_read = self.is_read(core, &on_errors);
        let shows_panic = match on_errors {
            OnErrors::TheError => is_read,
            OnErrors::Instead(_) => self.with_outlet(core, |outlet| outlet.errors_are_read(core)),
            OnErrors::Nothing => false,
        };
        if let Some(own) = own_error {
            self.note_failure(core, completed, own, is_read && !matches!(on_errors, OnErrors::TheError));
        }
        self.drop_unfired(core);
        // The empty edit makes the pipeline's node run in this transaction. The item has already ended in the ledger,
        // but the rollback undid the update of the pipeline's cells.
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
    /// Creates a publisher that publishes `error` as the outcome of an item with no running attempt.
    pub(super) fn of_failure(id: ItemId, error: Error) -> Self {
        let items: SmallVec<_> = smallvec![id];
        Self { items: items.into_iter(), next: PendingResult::Answer(Err(error.widen())), per_item_results: None }
    }

    /// Publishes the next item that is still live. Returns whether there are more.
    pub(super) fn publish_next(&mut self, control: &Control, core: &Core) -> bool {
        while let Some(id) = self.items.next() {
            if let Some(answer) = self.per_item_results.as_mut().and_then(Iterator::next) {
                self.replace_next(core, PendingResult::Answer(answer));
            }
            if control.state(core).borrow().ledger().is_live(id) {
                self.publish(control, core, id);
                break;
            }
        }
        let has_more = self.items.len() > 0;
        if !has_more {
            self.replace_next(core, PLACEHOLDER);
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
        let mut completed = None;
        let mut own_error = None;
        let mut caller_has_result = false;
        let mut unreported_panic = None;
        let constructs = matches!(self.next, PendingResult::Construct(_));
        let fallbacks =
            if let PendingResult::Answer(Ok(_)) = self.next { FALLBACKS_AFTER_VALUE } else { FALLBACKS_AFTER_ERROR };
        let has_committed = core.deliver(fallbacks, |refusal| {
            let Some(refusal) = refusal else {
                completed = self.complete(control, core, id);
                let Some(completed) = completed else { return };
                let answer = self.take_answer(control, core);
                if let Err(error) = &answer {
                    control.note_failure(core, completed, error, control.is_read(core, &OnErrors::TheError));
                    own_error = Some(error.clone());
                }
                caller_has_result = true;
                let answer = control.answer_callers(core, completed, answer);
                return control.fire(core, completed, answer, OnErrors::TheError);
            };
            unreported_panic = Some(refusal.last.clone());
            // If `complete` returned no item, there is no outcome for a fallback to replace. The pipeline then recovers
            // as it does from any other failed transaction.
            let Some(completed) = completed else { return };
            if refusal.count == 1 {
                let failure = || Err(Error::Panicked(refusal.first.clone()));
                // The rollback disconnected the nodes that the `Construct` closure built. Its value is now unusable, so
                // the caller and the rest of the batch get the panic instead.
                let is_undone = constructs && own_error.is_none();
                if is_undone {
                    self.replace_next(core, PendingResult::Answer(failure()));
                }
                if is_undone || !caller_has_result {
                    drop(control.answer_callers(core, completed, failure()));
                }
            }
            if control.fire_fallback(core, completed, own_error.as_ref(), refusal.count, &refusal.first) {
                unreported_panic = None;
            }
        });
        if !has_committed {
            // The real outcome and every fallback were rolled back, and `deliver` has reported the panic. Try one more
            // transaction, with no outcome, to bring the pipeline's cells up to date.
            control.drop_unfired(core);
            let _ = core
                .try_transaction(|| _ = control.edit(core, |state| state.transaction = TransactionState::Recovering));
        } else if let Some(panic) = unreported_panic {
            control.engine.report(panic);
        }
    }

    /// Records in the ledger that the item has succeeded or failed, and tells the strategy. Returns `None` if there is
    /// no outcome to publish, for example because the strategy suppresses it.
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
        let answer = match mem::replace(&mut self.next, PLACEHOLDER) {
            PendingResult::Answer(answer) => answer,
            PendingResult::Construct(build) => {
                let built = core.within_scope_of(&control.node(core), || core.construct(build));
                built.map_err(|payload| Error::Panicked(Engine::reduce(payload)))
            }
        };
        if self.per_item_results.is_some() || self.items.len() == 0 {
            return answer;
        }
        self.next = PendingResult::Answer(answer);
        let PendingResult::Answer(shared) = &self.next else {
            unreachable!("`next` lost the answer that was just stored in it")
        };
        control.clone_answer(core, shared)
    }
}

fn wrong_length(inputs: usize, answers: usize) -> Failure {
    let message = format!(
        "the operation of `run_batched` gave {answers} answers for {inputs} inputs: return one for each, in their order"
    );
    Error::Panicked(Panic::from_payload(&message))
}
