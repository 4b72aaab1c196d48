//! The last step of an item's way: the end of its attempt becomes a retry, or an outcome in a transaction of its own.

use std::{
    any::Any,
    mem,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::Arc,
    vec,
};

use smallvec::{SmallVec, smallvec};

use super::{
    control::{Control, Fate, InstantState},
    erased::{Answer, Boxed, End, Failure},
    ledger::Completed,
    outlet::{OnErrors, Outlet, Published},
    retry::BackOff,
};
use crate::{
    Error, Panic,
    engine::{Core, Engine},
    graph::completions::Completion,
    item::{ItemId, Stage},
    strategy,
    sync::Mutex,
};

/// An attempt that is over.
pub(super) struct Finished {
    /// The item that it was started for.
    pub(super) first: ItemId,
    /// The items that it was given, some of which may have been canceled since.
    pub(super) items: SmallVec<[ItemId; 1]>,
    pub(super) end: End,
    /// Whether work of it is still under way.
    pub(super) is_stopping: bool,
}

/// The items of an attempt whose ends have yet to be published.
struct Publisher {
    items: smallvec::IntoIter<[ItemId; 1]>,
    /// What the next item ends with. Unless there is an answer for `each`, so do the rest.
    next: Product,
    each: Option<vec::IntoIter<Answer>>,
}

enum Product {
    Answer(Answer),
    Construct(Box<dyn FnOnce() -> Boxed + Send>),
}

const TAKEN: Product = Product::Answer(Err(Error::Abandoned));

impl Control {
    /// With no transaction open. It publishes one item, and returns the rest of a batch.
    pub(super) fn conclude(self: &Arc<Self>, core: &Core, finished: Finished) -> Option<Arc<dyn Completion>> {
        let Finished { first, items, end, is_stopping } = finished;
        if let Some(back_off) = self.back_off(core, first, &end) {
            core.discard(end);
            self.transact(core, |state| state.ledger_mut().retry(first, back_off, is_stopping));
            return None;
        }
        self.state(core).borrow_mut().ledger_mut().end_attempts(first, is_stopping);
        let (next, each) = match end {
            End::Value(value) => (Product::Answer(Ok(value)), None),
            End::Construct(build) => (Product::Construct(build), None),
            End::Each(answers) if answers.len() == items.len() => (TAKEN, Some(answers.into_iter())),
            End::Each(answers) => {
                let error = wrong_length(items.len(), answers.len());
                core.discard(answers);
                (Product::Answer(Err(error)), None)
            }
            End::Failed(error) => (Product::Answer(Err(self.outlet(core, |outlet| (outlet.share_error)(error)))), None),
            End::Broke(error) => (Product::Answer(Err(error.widen())), None),
        };
        let mut publisher = Publisher { items: items.into_iter(), next, each };
        let has_more = publisher.publish_next(self, core);
        has_more.then(|| Arc::new(Rest { control: self.clone(), publisher: Mutex::new(publisher) }) as _)
    }

    /// Fails an item that has no attempt under way, with no transaction open.
    pub(super) fn fail_item(self: &Arc<Self>, core: &Core, id: ItemId, error: Error) {
        let items: SmallVec<_> = smallvec![id];
        Publisher { items: items.into_iter(), next: Product::Answer(Err(error.widen())), each: None }
            .publish_next(self, core);
    }

    fn back_off(&self, core: &Core, first: ItemId, end: &End) -> Option<BackOff> {
        let (End::Failed(_) | End::Broke(_)) = end else { return None };
        let number = self.state(core).borrow().ledger().failure_number(first);
        self.outlet(core, |outlet| {
            let policy = outlet.retry.as_ref()?;
            self.engine.contain(|| core.read(|| policy(number, end)))?
        })
    }

    fn outlet<R>(&self, core: &Core, use_it: impl FnOnce(&Outlet) -> R) -> R {
        use_it(self.locked(core).outlet.borrow().as_ref().expect("a pipeline with items has not retired"))
    }

    /// Runs `body` in a transaction of its own, and gives that transaction's panic.
    fn try_edit(self: &Arc<Self>, core: &Core, body: &mut dyn FnMut()) -> Result<(), Panic> {
        catch_unwind(AssertUnwindSafe(|| self.edit(core, body))).map_err(Engine::reduce)
    }

    /// Whether the last transaction failed to publish an end, and is the publisher's to follow up.
    fn is_unpublished(&self, core: &Core) -> bool {
        self.state(core).borrow().instant == InstantState::Publishing
    }

    /// Tells the item's caller, and any shutdown, how it has ended. Returns the answer to publish.
    ///
    /// The caller gets the original, so it has its answer even if cloning that for the graph panics.
    fn answer_callers(&self, core: &Core, completed: Completed, answer: Answer) -> Answer {
        let mut state = self.state(core).borrow_mut();
        let id = state.ledger.journal.changes[completed.change].id;
        if let Some(failure) = answer.as_ref().err().filter(|_| !state.shutdowns.is_empty()) {
            let item = (self.share_item)(state.ledger.roster.ended(completed.place));
            state.shutdowns.iter_mut().for_each(|s| s.report.push((id, item.clone(), Fate::Failed(failure.clone()))));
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
        let (id, is_heard) =
            (state.ledger.journal.changes[completed.change].id, is_read || !state.shutdowns.is_empty());
        state.unheard_failure = (!is_heard).then(|| (id, failure.clone()));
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

    /// Puts an end in the sinks, and has `outcomes` fire it.
    fn fire(&self, core: &Core, completed: Completed, answer: Answer, on_errors: OnErrors) {
        let stage = if answer.is_ok() { Stage::Succeeded } else { Stage::Failed };
        self.state(core).borrow_mut().ledger.journal.correct_end(completed.change, stage);
        let is_read = self.outlet(core, |outlet| {
            let to_error_sinks = |error: &Failure| outlet.error_sinks.iter().for_each(|(_, put)| put(core, error));
            match (&answer, &on_errors) {
                (Ok(value), _) => outlet.result_sinks.iter().for_each(|put| put(core, value)),
                (Err(error), OnErrors::TheError) => to_error_sinks(error),
                (Err(_), OnErrors::Instead(panic)) => to_error_sinks(&Error::Panicked(panic.clone())),
                (Err(_), OnErrors::Nothing) => {}
            }
            core.wake(&outlet.node)
        });
        let item = (self.share_item)(self.state(core).borrow().ledger.roster.ended(completed.place));
        let published = Published { item, answer, on_errors };
        if is_read { self.locked(core).published.set(Some(published)) } else { core.discard(published) }
    }

    /// An operator panicked while an item's outcome was published. This tries simpler outcomes until one commits.
    ///
    /// `own_error` is `None` if the item succeeded, which is then what its caller has been told.
    fn publish_again(self: &Arc<Self>, core: &Core, completed: Completed, own_error: Option<Failure>, panic: Panic) {
        let mut tries = Vec::new();
        if let Some(own) = &own_error {
            // The item's own error still reaches `outcomes`, unless that is where the panic is.
            tries.extend([(own.clone(), OnErrors::Instead(panic.clone())), (own.clone(), OnErrors::Nothing)]);
        }
        tries.push((Error::Panicked(panic.clone()), OnErrors::TheError));
        let mut last_panic = panic;
        for (error, on_errors) in tries {
            self.drop_unfired(core);
            let is_read = self.is_read(core, &on_errors);
            let shows_panic = match on_errors {
                OnErrors::TheError => is_read,
                OnErrors::Instead(_) => self.outlet(core, |outlet| outlet.errors_are_read(core)),
                OnErrors::Nothing => false,
            };
            if let Some(own) = &own_error {
                self.note_failure(core, completed, own, is_read && !matches!(on_errors, OnErrors::TheError));
            }
            let edited = self.try_edit(core, &mut || self.fire(core, completed, Err(error.clone()), on_errors.clone()));
            match edited {
                Err(panic) if self.is_unpublished(core) => {
                    last_panic = panic;
                    continue;
                }
                Err(of_a_listener) => self.engine.report(of_a_listener),
                Ok(()) => {}
            }
            if !shows_panic {
                self.engine.report(last_panic);
            }
            return;
        }
        self.engine.report(last_panic);
        self.drop_unfired(core);
        // With no outcome in it, this can still bring the cells up to date. One report is enough.
        self.state(core).borrow_mut().instant = InstantState::Recovering;
        let _ = self.try_edit(core, &mut || ());
    }

    /// An instant that fails early leaves its outcome behind.
    fn drop_unfired(&self, core: &Core) {
        core.discard(self.locked(core).published.take());
    }
}

impl Publisher {
    /// Publishes the next item that is still live. Returns whether there are more.
    fn publish_next(&mut self, control: &Arc<Control>, core: &Core) -> bool {
        while let Some(id) = self.items.next() {
            if let Some(answer) = self.each.as_mut().and_then(Iterator::next) {
                self.replace_next(core, Product::Answer(answer));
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

    fn replace_next(&mut self, core: &Core, next: Product) {
        match mem::replace(&mut self.next, next) {
            Product::Answer(Err(Error::Abandoned)) => {}
            unpublished => core.discard(unpublished),
        }
    }

    fn publish(&mut self, control: &Arc<Control>, core: &Core, id: ItemId) {
        let (mut completed, mut own_error, mut is_answered) = (None, None, false);
        let constructs = matches!(self.next, Product::Construct(_));
        let edited = control.try_edit(core, &mut || {
            completed = self.complete(control, core, id);
            let Some(completed) = completed else { return };
            let answer = self.take_answer(control, core);
            if let Err(error) = &answer {
                control.note_failure(core, completed, error, control.is_read(core, &OnErrors::TheError));
                own_error = Some(error.clone());
            }
            is_answered = true;
            let answer = control.answer_callers(core, completed, answer);
            control.fire(core, completed, answer, OnErrors::TheError);
        });
        let Err(panic) = edited else { return };
        let Some(completed) = completed.filter(|_| control.is_unpublished(core)) else {
            return control.engine.report(panic);
        };
        let failure = || Err(Error::Panicked(panic.clone()));
        let is_undone = constructs && own_error.is_none();
        if is_undone {
            // What was built has been disconnected, so neither the caller nor the rest of a batch can have it.
            self.replace_next(core, Product::Answer(failure()));
        }
        if is_undone || !is_answered {
            drop(control.answer_callers(core, completed, failure()));
        }
        control.publish_again(core, completed, own_error, panic);
    }

    /// Ends the item in the ledger. It is `None` if the strategy does not want that published.
    fn complete(&self, control: &Control, core: &Core, id: ItemId) -> Option<Completed> {
        let how = match &self.next {
            Product::Answer(Err(error)) => {
                strategy::Completion::Failed(error.as_ref().map(|error| &**error as &(dyn Any + Send + Sync)))
            }
            _ => strategy::Completion::Returned,
        };
        control.change(core, |state| {
            state.ledger_mut().complete(id, how).inspect(|_| state.instant = InstantState::Publishing)
        })
    }

    fn take_answer(&mut self, control: &Control, core: &Core) -> Answer {
        let answer = match mem::replace(&mut self.next, TAKEN) {
            Product::Answer(answer) => answer,
            Product::Construct(build) => {
                let built = core.within_that_of(&control.node, || core.construct(build));
                built.map_err(|payload| Error::Panicked(Engine::reduce(payload)))
            }
        };
        if self.each.is_some() || self.items.len() == 0 {
            return answer;
        }
        self.next = Product::Answer(answer);
        let Product::Answer(shared) = &self.next else { unreachable!("it has just been set") };
        control.clone_answer(core, shared)
    }
}

/// The rest of a batch, which waits its turn for the lock like any other end.
struct Rest {
    control: Arc<Control>,
    publisher: Mutex<Publisher>,
}

impl Completion for Rest {
    fn deliver(self: Arc<Self>, core: &Core) -> Option<Arc<dyn Completion>> {
        let has_more = self.publisher.lock().publish_next(&self.control, core);
        has_more.then_some(self)
    }
}

fn wrong_length(inputs: usize, answers: usize) -> Failure {
    let message = format!(
        "the operation of `run_batched` gave {answers} answers for {inputs} inputs: return one for each, in their order"
    );
    Error::Panicked(Panic::from_payload(&message))
}
