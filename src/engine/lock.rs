//! The ways into an engine, and what waits until a thread has left it.
//!
//! A thread holds at most one engine's lock, so two graphs cannot deadlock. One hold of the lock is a *visit*.

use std::{
    cell::Cell,
    future::poll_fn,
    ptr,
    task::{Poll, Waker},
};

use smallvec::SmallVec;

use super::{
    Core, Engine, Payload,
    between_graphs::{Trip, make_trips},
    fault::{Faults, catch, raise},
    mail::LETTERS_PER_READ,
    queue::Work,
};
use crate::sync::{Held, LockWaiter, thread_local};

thread_local! {
    /// The engine whose lock this thread holds.
    static HELD: Cell<*const Engine> = const { Cell::new(ptr::null()) };
}

#[derive(Default)]
pub(super) struct Afterwards {
    /// Must run with no lock held.
    effects: SmallVec<[Box<dyn FnOnce()>; 2]>,
    pub(super) trips: Vec<Trip>,
}

impl Afterwards {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.effects.is_empty() && self.trips.is_empty()
    }
}

pub(super) enum Place<'a> {
    Outside,
    Inside(&'a Core),
    /// In another graph.
    Elsewhere,
}

/// Who makes a visit.
#[derive(Clone, Copy)]
enum Visitor {
    /// A call of the user's, which must find done whatever its thread has dropped before.
    Caller,
    /// A drop, a look or a task of the library's, which does no more than its share.
    Passing,
}

/// The core of the engine that this thread is in.
#[inline]
pub(super) fn with_held<R>(work: impl FnOnce(Option<&Core>) -> R) -> R {
    // SAFETY: `HELD` is set for exactly as long as a visit further up this stack borrows the engine and has its lock.
    work(unsafe { HELD.with(Cell::get).as_ref() }.map(|engine| &engine.core))
}

/// A number that no other live thread has.
pub(super) fn this_thread() -> usize {
    HELD.with(|held| ptr::from_ref(held).addr())
}

/// Whether this thread holds the lock of some graph.
#[inline]
pub(crate) fn is_in_any_graph() -> bool {
    !HELD.with(Cell::get).is_null()
}

/// Runs `effect` as soon as this thread holds no graph's lock. Effects of one visit run in order.
#[inline]
pub(crate) fn after_unlock(effect: impl FnOnce() + 'static) {
    with_held(|core| match core {
        Some(core) => core.afterwards.borrow_mut().effects.push(Box::new(effect)),
        None => effect(),
    });
}

impl Engine {
    #[inline]
    pub(super) fn place(&self) -> Place<'_> {
        match HELD.with(Cell::get) {
            held if held.is_null() => Place::Outside,
            held if ptr::eq(held, self) => Place::Inside(&self.core),
            _ => Place::Elsewhere,
        }
    }

    /// Whether this thread holds the lock.
    pub(crate) fn is_entered(&self) -> bool {
        matches!(self.place(), Place::Inside(_))
    }

    pub(crate) fn is_in_transaction(&self) -> bool {
        matches!(self.place(), Place::Inside(core) if core.is_in_transaction())
    }

    /// Runs `work` under the lock, and then what it queued. The first panic resumes here.
    #[inline]
    #[track_caller]
    pub(crate) fn enter<R>(&self, work: impl FnOnce(&Core) -> R) -> R {
        let held = match self.place() {
            Place::Outside => Some(self.lock.lock()),
            Place::Inside(_) => None,
            Place::Elsewhere => wrong_graph(),
        };
        match self.visit(held, Visitor::Caller, work) {
            Ok(value) => value,
            Err(payload) => raise(payload),
        }
    }

    /// Like `enter`, but from inside another graph it waits until this thread has left that.
    #[inline]
    #[track_caller]
    pub(crate) fn enter_or_defer(&self, work: impl FnOnce(&Core) + Send + 'static) {
        match self.place() {
            Place::Elsewhere => self.call_on_leaving(work),
            _ => self.enter(work),
        }
    }

    /// Runs `job` under the lock with no transaction open, after the work that is already queued. It is never
    /// discarded, and panics go to `on_panic`. It can wait for the lock, so it is only for calls of the user's.
    #[inline]
    pub(crate) fn schedule(&self, job: impl FnOnce(&Core) + Send + 'static) {
        match self.place() {
            Place::Outside => _ = self.reporting(self.visit(Some(self.lock.lock()), Visitor::Caller, job)),
            Place::Inside(core) => core.defer(Work::Chore(Box::new(job))),
            Place::Elsewhere => self.call_on_leaving(|core| {
                core.engine().contain(|| job(core));
                core.report_first(core.work_off());
            }),
        }
    }

    /// For a task of the library's: runs `work` under the lock with no transaction open, or else has `waker` woken
    /// when it is worth trying again. A panic goes to `on_panic`, and gives `None`.
    ///
    /// Threads that wait get the lock within a few visits, so each should be one transaction.
    #[inline]
    pub(crate) fn poll_visit<R>(
        &self,
        waiter: &LockWaiter,
        waker: &Waker,
        work: impl FnOnce(&Core) -> R,
    ) -> Poll<Option<R>> {
        if is_in_any_graph() {
            // A callback of some graph is running an executor.
            let waker = waker.clone();
            after_unlock(|| waker.wake());
            return Poll::Pending;
        }
        self.lock.poll_lock(waiter, waker).map(|held| self.visit_and_report(held, work))
    }

    /// [`Self::poll_visit`] as a future.
    pub(crate) async fn visit_async<R>(&self, work: impl FnOnce(&Core) -> R) -> Option<R> {
        let (waiter, mut work) = (LockWaiter::default(), Some(work));
        let mut once = |core: &Core| work.take().map(|work| work(core));
        poll_fn(|cx| self.poll_visit(&waiter, cx.waker(), &mut once)).await.flatten()
    }

    /// Looks in if that takes no waiting.
    pub(crate) fn peek<R>(&self, look: impl FnOnce(&Core) -> R) -> Option<R> {
        match self.place() {
            Place::Outside => self.visit(Some(self.lock.try_lock()?), Visitor::Passing, look).ok(),
            Place::Inside(core) => Some(look(core)),
            Place::Elsewhere => None,
        }
    }

    /// A visit with no caller to hand a panic to. A panic of the work that `work` queued does not cost its answer.
    #[inline]
    pub(super) fn visit_and_report<R>(&self, held: Held<'_>, work: impl FnOnce(&Core) -> R) -> Option<R> {
        let mut answer = None;
        self.reporting(self.visit(Some(held), Visitor::Passing, |core| answer = Some(work(core))));
        answer
    }

    #[inline]
    fn reporting<R>(&self, outcome: Result<R, Payload>) -> Option<R> {
        outcome.map_err(|payload| self.report(Self::reduce(payload))).ok()
    }

    /// Without `held`, this thread must be inside already. One call of `work` serves both, so that it is inlined.
    #[inline(always)]
    fn visit<R>(&self, held: Option<Held<'_>>, visitor: Visitor, work: impl FnOnce(&Core) -> R) -> Result<R, Payload> {
        if held.is_some() {
            self.arrive();
            if self.mailbox.has_mail() {
                self.read_mail(LETTERS_PER_READ, matches!(visitor, Visitor::Caller).then(this_thread));
            }
        }
        let outcome = catch(|| work(&self.core));
        match held.and_then(|held| self.leave(held).0) {
            Some(later) if outcome.is_ok() => Err(later),
            _ => outcome,
        }
    }

    #[inline]
    fn arrive(&self) {
        HELD.with(|held| held.set(self));
        self.core.visits.set(self.core.visits.get() + 1);
    }

    #[inline(always)]
    fn unlock(&self, held: Held<'_>) {
        HELD.with(|held| held.set(ptr::null()));
        self.lock.unlock(held);
    }

    #[inline(always)]
    fn leave(&self, held: Held<'_>) -> Faults {
        let core = &self.core;
        if core.has_garbage.get() || !core.queue.borrow().is_empty() || !core.afterwards.borrow().is_empty() {
            return self.leave_busy(held);
        }
        self.unlock(held);
        if self.mailbox.has_mail() {
            return self.after_leaving(Afterwards::default(), Faults::default());
        }
        Faults::default()
    }

    #[inline(never)]
    fn leave_busy(&self, held: Held<'_>) -> Faults {
        let faults = self.core.work_off();
        if self.core.afterwards.borrow().is_empty() {
            self.unlock(held);
            return if self.mailbox.has_mail() { self.after_leaving(Afterwards::default(), faults) } else { faults };
        }
        let afterwards = self.core.afterwards.take();
        self.unlock(held);
        self.after_leaving(afterwards, faults)
    }

    /// Goes back for the mail that came during the visit, and then does what needed the lock to be free.
    #[inline(never)]
    fn after_leaving(&self, mut afterwards: Afterwards, mut faults: Faults) -> Faults {
        let mut share = LETTERS_PER_READ;
        while share > 0
            && self.mailbox.has_mail()
            && let Some(held) = self.lock.try_lock()
        {
            self.arrive();
            share -= self.read_mail(share, None);
            let Afterwards { effects, trips } = self.core.afterwards.take();
            afterwards.effects.extend(effects);
            afterwards.trips.extend(trips);
            self.unlock(held);
        }
        for effect in afterwards.effects {
            self.contain(effect);
        }
        if !afterwards.trips.is_empty() {
            make_trips(afterwards.trips, &mut faults);
        }
        if share == 0 && self.mailbox.has_mail() {
            self.hand_over_mail();
        }
        faults
    }
}

#[cold]
#[track_caller]
fn wrong_graph() -> ! {
    panic!(
        "a transaction or callback of one graph cannot wait for the lock of another: read the other graph through a \
         `Watch`, or send into it"
    )
}
