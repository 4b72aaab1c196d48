//! The state that a promise and its callbacks share, and how an outcome moves through it.
//!
//! A `Deferred` has one reader, so a whole chain is a single queue of callbacks. With `and_then`, `race`, `all` and
//! `timeout`, an *outer* chain waits for other chains, which are its *members*.
//!
//! Chains can nest to any depth, so all code that follows these links uses a loop instead of recursion. Dropping a
//! chain does not recurse either. An unsettled chain is always held by something that will settle it, and settling a
//! chain removes its links.
//!
//! While a chain's lock is held, no user code may run, no user value may be dropped, and no other chain may be locked.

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
    pending_report::PendingReport,
};
use crate::{
    CancelReason, Error, Executor, Panic,
    executor::contain,
    sync::{Mutex, MutexGuard},
};

/// After this many callbacks, a chain goes to the back of its executor's queue so that other work can run.
const CALLBACKS_PER_TURN: usize = 256;

pub(super) type Members = SmallVec<[Arc<Chain>; 1]>;

pub(super) struct Callback {
    pub(super) call: Box<dyn FnOnce(Outcome) -> Next + Send>,
    /// Whether this callback counts as handling an error. It is false for the library's own callbacks that only pass
    /// the outcome on, so that the error is still reported if the user never receives it.
    pub(super) handles_errors: bool,
}

/// What a callback returns.
pub(super) enum Next {
    Ready(Outcome),
    WaitFor(Arc<Chain>),
}

pub(super) struct Chain {
    pub(super) scheduler: Executor,
    /// The work that the chain's promise belongs to, such as a pipeline's item.
    pub(super) subject: Option<Arc<dyn Any + Send + Sync>>,
    /// Whether `timeout` created this chain. Such a chain can fail even though its subject has not failed.
    pub(super) is_timeout: bool,
    pub(super) state: Mutex<ChainState>,
}

pub(super) struct ChainState {
    pub(super) phase: Phase,
    pub(super) callbacks: VecDeque<Callback>,
    /// In the phase `Waiting`, these are the chains that this one waits for. In `Scheduled` they are the same chains,
    /// and the run will cancel those that have not settled, such as the losers of a race.
    pub(super) members: Members,
    reader: Reader,
    /// Functions to call once the chain has an outcome and no callbacks left.
    when_settled: Vec<Hook>,
    /// Pending reports for the errors that have reached this chain, and that no callback or reader has received yet.
    pub(super) reports: Vec<PendingReport>,
}

pub(super) enum Phase {
    /// The chain is waiting for its promise or for its members.
    Waiting(Awaited),
    /// The outcome is known, and a `ScheduledRun` is queued on the executor to call the callbacks.
    Scheduled(Outcome),
    /// One thread is calling the callbacks, and only that thread may change the phase. Another thread that wants to
    /// cancel the chain stores its reason here.
    Running(Option<CancelReason>),
    /// No callback is left. Adding one schedules the chain again.
    Settled(Outcome),
    /// The reader has taken the outcome.
    Read,
}

/// The consumer that is waiting for the chain's outcome.
enum Reader {
    Nobody,
    Task(Waker),
    /// An outer chain, and this chain's index among that chain's members.
    Outer(Arc<Chain>, usize),
}

/// An outcome on its way to a chain that waits for it.
pub(super) struct Delivery {
    pub(super) to: Arc<Chain>,
    /// The member that the outcome comes from, and its index. This is `None` if the outcome comes from the promise.
    from: Option<(Arc<Chain>, usize)>,
    outcome: Outcome,
    reports: Vec<PendingReport>,
}

impl Chain {
    pub(super) fn new(
        scheduler: &Executor,
        awaited: Awaited,
        subject: Option<Arc<dyn Any + Send + Sync>>,
    ) -> Arc<Self> {
        let is_timeout = matches!(awaited, Awaited::Timeout);
        let state = ChainState {
            phase: Phase::Waiting(awaited),
            callbacks: VecDeque::new(),
            members: Members::new(),
            reader: Reader::Nobody,
            when_settled: Vec::new(),
            reports: Vec::new(),
        };
        Arc::new(Self { scheduler: scheduler.clone(), subject, is_timeout, state: Mutex::new(state) })
    }

    /// Creates a chain that waits for `members`, which must not be empty.
    pub(super) fn over(scheduler: &Executor, awaited: Awaited, members: Members) -> Arc<Self> {
        let subject = if let Awaited::Timeout = awaited { members[0].subject.clone() } else { None };
        let chain = Self::new(scheduler, awaited, subject);
        chain.state.lock().members = members.clone();
        for (index, member) in members.into_iter().enumerate() {
            member.report_to(chain.clone(), index);
        }
        chain
    }

    pub(super) fn waits_for_promise(&self) -> bool {
        matches!(self.state.lock().phase, Phase::Waiting(Awaited::Promise(_)))
    }

    /// Adds a function to call on cancellation, or returns it as an error if the chain no longer waits for its promise.
    pub(super) fn add_cancel_hook(&self, hook: Hook) -> Result<(), Hook> {
        let Phase::Waiting(Awaited::Promise(hooks)) = &mut self.state.lock().phase else { return Err(hook) };
        hooks.push(hook);
        Ok(())
    }

    /// Adds a function to call when the chain settles, or returns it as an error if the chain has already settled.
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

    pub(super) fn settle_promise(self: Arc<Self>, outcome: Outcome, report: Option<PendingReport>) {
        Delivery { to: self, from: None, outcome, reports: Vec::from_iter(report) }.complete();
    }

    pub(super) fn poll(&self, waker: &Waker) -> Poll<Outcome> {
        let Some((outcome, reports)) = self.read(Reader::Task(waker.clone())) else { return Poll::Pending };
        reports.into_iter().for_each(PendingReport::dismiss);
        Poll::Ready(outcome)
    }

    /// Makes `outer` the reader of this chain, and delivers the outcome immediately if there is one.
    fn report_to(self: Arc<Self>, outer: Arc<Self>, index: usize) {
        if let Some((outcome, reports)) = self.read(Reader::Outer(outer.clone(), index)) {
            Delivery { to: outer, from: Some((self, index)), outcome, reports }.complete();
        }
    }

    /// Takes the outcome and its pending reports if the chain has settled. Otherwise, registers `reader` to be
    /// notified.
    fn read(&self, mut reader: Reader) -> Option<(Outcome, Vec<PendingReport>)> {
        let mut state = self.state.lock();
        if let Phase::Read = state.phase {
            drop(state);
            already_read();
        }
        let Some(outcome) = state.take_settled() else {
            mem::swap(&mut state.reader, &mut reader);
            return None;
        };
        Some((outcome, mem::take(&mut state.reports)))
    }

    fn schedule(self: &Arc<Self>, mut state: MutexGuard<'_, ChainState>, outcome: Outcome) {
        state.phase = Phase::Scheduled(outcome);
        drop(state);
        let run = ScheduledRun(Some(self.clone()));
        // If the executor refuses the task, dropping `run` calls the callbacks with `Abandoned`.
        let _ = self.scheduler.submit(Box::pin(async move { run.take() }));
    }

    /// Calls the callbacks in order, until one returns a chain to wait for. `abandoned` means that the executor dropped
    /// this run, in which case the outcome is replaced by `Abandoned`.
    fn run(self: &Arc<Self>, abandoned: bool) {
        let mut state = self.state.lock();
        let mut outcome = match mem::replace(&mut state.phase, Phase::Running(None)) {
            Phase::Scheduled(outcome) => outcome,
            // The chain was canceled before this run started.
            other => {
                state.phase = other;
                return;
            }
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
                if let Some(delivery) = self.settle(state, outcome) {
                    delivery.complete();
                }
                return;
            };
            let handled =
                if callback.handles_errors && !abandoned { mem::take(&mut state.reports) } else { Vec::new() };
            drop(state);
            handled.into_iter().for_each(PendingReport::dismiss);
            next = Panic::catch(|| self.checked((callback.call)(outcome)))
                .unwrap_or_else(|panic| Next::Ready(Err(Error::Panicked(panic))));
        }
    }

    /// Panics if a callback returned a chain that can never deliver an outcome. The panic counts as that callback's, so
    /// the chain fails instead of hanging.
    fn checked(self: &Arc<Self>, next: Next) -> Next {
        if let Next::WaitFor(inner) = &next {
            assert!(!Arc::ptr_eq(self, inner), "a callback returned its own chain, which would wait for itself");
            if matches!(inner.state.lock().phase, Phase::Read) {
                already_read();
            }
        }
        next
    }

    /// Settles a chain that has no callbacks left. If its reader is an outer chain, this returns a delivery that the
    /// caller must complete.
    #[must_use]
    pub(super) fn settle(
        self: &Arc<Self>,
        mut state: MutexGuard<'_, ChainState>,
        outcome: Outcome,
    ) -> Option<Delivery> {
        let hooks = mem::take(&mut state.when_settled);
        state.callbacks = VecDeque::new();
        let (mut delivery, mut task) = (None, None);
        state.phase = match mem::replace(&mut state.reader, Reader::Nobody) {
            Reader::Nobody => Phase::Settled(outcome),
            Reader::Task(waker) => {
                task = Some(waker);
                Phase::Settled(outcome)
            }
            Reader::Outer(to, index) => {
                let reports = mem::take(&mut state.reports);
                delivery = Some(Delivery { to, from: Some((self.clone(), index)), outcome, reports });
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

impl ChainState {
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

    /// Returns what the chain is waiting for, if it is still waiting for `from`. It may have moved on to another
    /// member.
    fn wait_for(&mut self, from: &Option<(Arc<Chain>, usize)>) -> Option<&mut Awaited> {
        let Phase::Waiting(awaited) = &mut self.phase else { return None };
        let is_current = match from {
            None => matches!(awaited, Awaited::Promise(_)),
            Some((member, index)) => self.members.get(*index).is_some_and(|current| Arc::ptr_eq(current, member)),
        };
        is_current.then_some(awaited)
    }
}

impl Delivery {
    /// Delivers the outcome. If that settles the receiver, this delivers the receiver's outcome to its own outer chain,
    /// and so on.
    pub(super) fn complete(self) {
        let mut next = Some(self);
        while let Some(delivery) = next {
            next = delivery.hand_over();
        }
    }

    /// Returns whether canceling the sender also cancels the receiver.
    pub(super) fn shares_cancellation(&self) -> bool {
        self.to.state.lock().wait_for(&self.from).is_some_and(|awaited| awaited.shares_cancellation())
    }

    /// Gives the outcome to the receiver. Returns the next delivery if that settled a member of another chain.
    fn hand_over(self) -> Option<Delivery> {
        let Delivery { to, from, outcome, mut reports } = self;
        let mut state = to.state.lock();
        let Some(awaited) = state.wait_for(&from) else {
            drop(state);
            discard(outcome);
            return None;
        };
        let accepted = awaited.accept(from.as_ref().map_or(0, |(_, index)| *index), outcome);
        let ended = accepted.map(|outcome| (outcome, mem::replace(awaited, Awaited::Inner)));
        state.reports.append(&mut reports);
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

/// The task that calls a chain's callbacks. If the executor drops it without running it, it calls them with
/// `Abandoned`.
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

/// Drops a user's value. A panic in its destructor is logged, so that the caller can finish its work on other chains.
pub(super) fn discard<T>(unwanted: T) {
    contain("dropping a chain's value", || drop(unwanted));
}

fn already_read() -> ! {
    panic!("a `Deferred` was used after it had been awaited to its end")
}
