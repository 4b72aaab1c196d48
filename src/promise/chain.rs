//! The state that a promise and its callbacks share, and how an outcome moves through it.
//!
//! A `Deferred` has one reader, so a whole chain is one queue of callbacks. Chains nest through `and_then`, `race`,
//! `all` and `timeout`, and every walk along those links is a loop. A chain that has not settled is always held by
//! something that will settle it, and settling cuts its links, so dropping never recurses either.
//!
//! No user code runs, and no user value is dropped, under a chain's lock; no two locks are held together.

use std::{
    any::Any,
    collections::VecDeque,
    mem,
    sync::Arc,
    task::{Poll, Waker},
};

use smallvec::SmallVec;

use super::{
    awaited::{Awaited, Hook},
    cancel,
    outcome::Outcome,
    unheard::Unheard,
};
use crate::{
    CancelReason, Error, Executor, Panic,
    executor::contain,
    sync::{Mutex, MutexGuard},
};

/// After this many callbacks a chain goes to the back of its scheduler's queue, so that other work gets a turn.
const CALLBACKS_PER_TURN: usize = 256;

pub(super) type Members = SmallVec<[Arc<Chain>; 1]>;

pub(super) struct Callback {
    pub(super) call: Box<dyn FnOnce(Outcome) -> Next + Send>,
    /// False for a callback of the library's that only passes the outcome on, so that an error has still to be heard.
    pub(super) hears: bool,
}

/// What a callback returns.
pub(super) enum Next {
    Ready(Outcome),
    WaitFor(Arc<Chain>),
}

pub(super) struct Chain {
    pub(super) scheduler: Executor,
    /// What its promise answers for, such as a pipeline's item.
    pub(super) subject: Option<Arc<dyn Any + Send + Sync>>,
    /// Whether `timeout` made it, so that it can fail without its subject.
    pub(super) is_timeout: bool,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    pub(super) phase: Phase,
    pub(super) callbacks: VecDeque<Callback>,
    /// While `Waiting`, the chains waited for. While `Scheduled`, the losers among them, which the run cancels.
    pub(super) members: Members,
    reader: Reader,
    when_settled: Vec<Hook>,
    /// The reports of the errors that have reached this chain, and that no callback or reader has taken.
    pub(super) unheard: Vec<Unheard>,
}

pub(super) enum Phase {
    Waiting(Awaited),
    /// A `ScheduledRun` is with the scheduler.
    Scheduled(Outcome),
    /// One thread is calling the callbacks, and only it may change the phase. Others leave it a cancellation.
    Running(Option<CancelReason>),
    /// No callback is left. Adding one schedules the chain again.
    Settled(Outcome),
    /// The reader has the outcome.
    Read,
}

enum Reader {
    Nobody,
    Task(Waker),
    Outer(Arc<Chain>, usize),
}

/// An outcome on its way to a chain that waits for it.
pub(super) struct Delivery {
    pub(super) to: Arc<Chain>,
    /// The member and its place; `None` for the promise.
    from: Option<(Arc<Chain>, usize)>,
    outcome: Outcome,
    unheard: Vec<Unheard>,
}

impl Chain {
    pub(super) fn new(
        scheduler: &Executor,
        awaited: Awaited,
        subject: Option<Arc<dyn Any + Send + Sync>>,
    ) -> Arc<Self> {
        let is_timeout = matches!(awaited, Awaited::Timeout);
        let state = State {
            phase: Phase::Waiting(awaited),
            callbacks: VecDeque::new(),
            members: Members::new(),
            reader: Reader::Nobody,
            when_settled: Vec::new(),
            unheard: Vec::new(),
        };
        Arc::new(Self { scheduler: scheduler.clone(), subject, is_timeout, state: Mutex::new(state) })
    }

    /// A chain that waits for `members`, of which there is at least one.
    pub(super) fn over(scheduler: &Executor, awaited: Awaited, members: Members) -> Arc<Self> {
        let subject = if let Awaited::Timeout = awaited { members[0].subject.clone() } else { None };
        let chain = Self::new(scheduler, awaited, subject);
        chain.state.lock().members = members.clone();
        for (place, member) in members.into_iter().enumerate() {
            member.report_to(chain.clone(), place);
        }
        chain
    }

    pub(super) fn waits_for_promise(&self) -> bool {
        matches!(self.state.lock().phase, Phase::Waiting(Awaited::Promise(_)))
    }

    /// Gives the hook back if the promise is no longer waited for.
    pub(super) fn add_cancel_hook(&self, hook: Hook) -> Result<(), Hook> {
        let Phase::Waiting(Awaited::Promise(hooks)) = &mut self.state.lock().phase else { return Err(hook) };
        hooks.push(hook);
        Ok(())
    }

    /// Gives the hook back if the chain has settled.
    pub(super) fn add_settled_hook(&self, hook: Hook) -> Result<(), Hook> {
        let mut state = self.state.lock();
        if state.is_settled() {
            return Err(hook);
        }
        state.when_settled.push(hook);
        Ok(())
    }

    pub(super) fn add_callback(self: &Arc<Self>, callback: Callback) {
        let mut state = self.state.lock();
        if let Phase::Read = state.phase {
            drop(state);
            already_read();
        }
        state.callbacks.push_back(callback);
        if let Some(outcome) = state.take_settled() {
            self.schedule(state, outcome);
        }
    }

    pub(super) fn settle_promise(self: Arc<Self>, outcome: Outcome, report: Option<Unheard>) {
        Delivery { to: self, from: None, outcome, unheard: Vec::from_iter(report) }.complete();
    }

    pub(super) fn poll(&self, waker: &Waker) -> Poll<Outcome> {
        let Some((outcome, unheard)) = self.read(Reader::Task(waker.clone())) else { return Poll::Pending };
        unheard.into_iter().for_each(Unheard::dismiss);
        Poll::Ready(outcome)
    }

    fn report_to(self: Arc<Self>, outer: Arc<Self>, place: usize) {
        if let Some((outcome, unheard)) = self.read(Reader::Outer(outer.clone(), place)) {
            Delivery { to: outer, from: Some((self, place)), outcome, unheard }.complete();
        }
    }

    /// Takes the outcome and its reports, or else leaves `reader` to be told of it.
    fn read(&self, mut reader: Reader) -> Option<(Outcome, Vec<Unheard>)> {
        let mut state = self.state.lock();
        if let Phase::Read = state.phase {
            drop(state);
            already_read();
        }
        let Some(outcome) = state.take_settled() else {
            mem::swap(&mut state.reader, &mut reader);
            return None;
        };
        Some((outcome, mem::take(&mut state.unheard)))
    }

    fn schedule(self: &Arc<Self>, mut state: MutexGuard<'_, State>, outcome: Outcome) {
        state.phase = Phase::Scheduled(outcome);
        drop(state);
        let run = ScheduledRun(Some(self.clone()));
        // A refused run is dropped, which runs the chain.
        let _ = self.scheduler.submit(Box::pin(async move { run.take() }));
    }

    /// Calls the callbacks that are ready. `abandoned` means that the scheduler will not do it.
    fn run(self: &Arc<Self>, abandoned: bool) {
        let mut state = self.state.lock();
        let mut outcome = match mem::replace(&mut state.phase, Phase::Running(None)) {
            Phase::Scheduled(outcome) => outcome,
            // A cancellation came before this run.
            other => return state.phase = other,
        };
        let losers = mem::take(&mut state.members);
        drop(state);
        for loser in losers {
            cancel::cancel(loser, CancelReason::Requested);
        }
        if abandoned {
            discard(mem::replace(&mut outcome, Err(Error::Abandoned)));
        }

        let mut next = Next::Ready(outcome);
        for called in 0.. {
            let mut state = self.state.lock();
            if let Phase::Running(Some(reason)) = state.phase {
                drop(state);
                match next {
                    Next::Ready(outcome) => discard(outcome),
                    Next::WaitFor(inner) => cancel::cancel(inner, reason),
                }
                return cancel::finish(self.clone(), reason);
            }
            let outcome = match next {
                Next::Ready(outcome) => outcome,
                Next::WaitFor(inner) => {
                    state.phase = Phase::Waiting(Awaited::Inner);
                    state.members.push(inner.clone());
                    drop(state);
                    return inner.report_to(self.clone(), 0);
                }
            };
            if called == CALLBACKS_PER_TURN && !abandoned && !state.callbacks.is_empty() {
                return self.schedule(state, outcome);
            }
            let Some(callback) = state.callbacks.pop_front() else {
                return self.settle(state, outcome).map_or((), Delivery::complete);
            };
            let heard = if callback.hears && !abandoned { mem::take(&mut state.unheard) } else { Vec::new() };
            drop(state);
            heard.into_iter().for_each(Unheard::dismiss);
            next = Panic::catch(|| self.checked((callback.call)(outcome)))
                .unwrap_or_else(|panic| Next::Ready(Err(Error::Panicked(panic))));
        }
    }

    /// Turns a callback's misuse into its own panic, rather than a chain that never settles.
    fn checked(self: &Arc<Self>, next: Next) -> Next {
        if let Next::WaitFor(inner) = &next {
            assert!(!Arc::ptr_eq(self, inner), "a callback returned its own chain, which would wait for itself");
            if matches!(inner.state.lock().phase, Phase::Read) {
                already_read();
            }
        }
        next
    }

    /// Ends a chain that has no callback left. If an outer chain reads it, the caller must deliver to that.
    #[must_use]
    pub(super) fn settle(self: &Arc<Self>, mut state: MutexGuard<'_, State>, outcome: Outcome) -> Option<Delivery> {
        let hooks = mem::take(&mut state.when_settled);
        state.callbacks = VecDeque::new();
        let (mut delivery, mut task) = (None, None);
        state.phase = match mem::replace(&mut state.reader, Reader::Nobody) {
            Reader::Nobody => Phase::Settled(outcome),
            Reader::Task(waker) => {
                task = Some(waker);
                Phase::Settled(outcome)
            }
            Reader::Outer(to, place) => {
                let unheard = mem::take(&mut state.unheard);
                delivery = Some(Delivery { to, from: Some((self.clone(), place)), outcome, unheard });
                Phase::Read
            }
        };
        drop(state);
        for hook in hooks {
            contain("releasing a settled chain", hook);
        }
        if let Some(task) = task {
            task.wake();
        }
        delivery
    }
}

impl State {
    pub(super) fn is_settled(&self) -> bool {
        matches!(self.phase, Phase::Settled(_) | Phase::Read)
    }

    fn take_settled(&mut self) -> Option<Outcome> {
        match mem::replace(&mut self.phase, Phase::Read) {
            Phase::Settled(outcome) => Some(outcome),
            other => {
                self.phase = other;
                None
            }
        }
    }

    /// The wait that `from` belongs to, unless that one is over: the chain may have gone on to wait for another.
    fn wait_for(&mut self, from: &Option<(Arc<Chain>, usize)>) -> Option<&mut Awaited> {
        let Phase::Waiting(awaited) = &mut self.phase else { return None };
        let is_current = match from {
            None => matches!(awaited, Awaited::Promise(_)),
            Some((member, place)) => self.members.get(*place).is_some_and(|current| Arc::ptr_eq(current, member)),
        };
        is_current.then_some(awaited)
    }
}

impl Delivery {
    /// Delivers, and goes on outwards for as long as that settles a chain.
    pub(super) fn complete(self) {
        let mut next = Some(self);
        while let Some(delivery) = next {
            next = delivery.hand_over();
        }
    }

    /// Whether the receiver is canceled along with the sender.
    pub(super) fn shares_cancellation(&self) -> bool {
        self.to.state.lock().wait_for(&self.from).is_some_and(|awaited| awaited.shares_cancellation())
    }

    fn hand_over(self) -> Option<Delivery> {
        let Delivery { to, from, outcome, mut unheard } = self;
        let mut state = to.state.lock();
        let Some(awaited) = state.wait_for(&from) else {
            drop(state);
            discard(outcome);
            return None;
        };
        let accepted = awaited.accept(from.as_ref().map_or(0, |(_, place)| *place), outcome);
        let ended = accepted.map(|outcome| (outcome, mem::replace(awaited, Awaited::Inner)));
        state.unheard.append(&mut unheard);
        let (outcome, awaited) = ended?;
        if let Awaited::Inner = awaited {
            // `from` still holds the member, so nothing is freed under the lock.
            state.members.clear();
        }
        let onward = if state.callbacks.is_empty() && state.members.is_empty() {
            to.settle(state, outcome)
        } else {
            to.schedule(state, outcome);
            None
        };
        discard(awaited);
        onward
    }
}

/// A chain's place in its scheduler's queue. Dropped before it is taken, it runs the chain with `Abandoned`.
struct ScheduledRun(Option<Arc<Chain>>);

impl ScheduledRun {
    fn take(mut self) {
        if let Some(chain) = self.0.take() {
            chain.run(false);
        }
    }
}

impl Drop for ScheduledRun {
    fn drop(&mut self) {
        if let Some(chain) = self.0.take() {
            chain.run(true);
        }
    }
}

/// Drops something of the user's in the middle of a walk that must go on.
pub(super) fn discard<T>(unwanted: T) {
    contain("dropping a chain's value", || drop(unwanted));
}

fn already_read() -> ! {
    panic!("a `Deferred` was used after it had been awaited to its end")
}
