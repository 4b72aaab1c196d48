//! The ways into an engine, and what waits until a thread has left it. `guide/engine.md` has them in a table.
//!
//! A thread holds at most one engine's lock, so two graphs cannot deadlock. One hold of the lock is a *visit*.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    mem::ManuallyDrop,
    task::{Poll, Waker},
};

use smallvec::SmallVec;

use super::{
    Core, Engine, Owner, Payload,
    between_graphs::{Trip, make_trips},
    fault::{FirstPanic, catch, drop_payload, raise},
    is_in_any_graph,
    mail::LETTERS_PER_READ,
    queue::Work,
    raw::{Key, this_thread, with_held},
};
use crate::sync::LockWaiter;

/// The visit that is under way.
#[derive(Default)]
pub(super) struct Visit {
    /// How many times the lock has been taken.
    number: Cell<u64>,
    afterwards: RefCell<Afterwards>,
    /// Whether `afterwards` is not empty.
    has_afterwards: Cell<bool>,
}

/// What must wait until the lock is released.
#[derive(Default)]
struct Afterwards {
    effects: SmallVec<[Box<dyn FnOnce() + Send>; 2]>,
    trips: Vec<Trip>,
}

impl Visit {
    pub(super) fn add_trip(&self, trip: Trip) {
        self.has_afterwards.set(true);
        self.afterwards.borrow_mut().trips.push(trip);
    }

    fn take_afterwards(&self) -> Afterwards {
        self.has_afterwards.set(false);
        self.afterwards.take()
    }
}

/// Who makes a visit.
#[derive(Clone, Copy)]
enum Visitor {
    /// A call of the user's, which must find done whatever its thread has dropped before.
    Caller,
    /// A drop, a look or a task of the library's, which does no more than its share.
    Passing,
}

/// Runs `effect` as soon as this thread holds no graph's lock. Effects of one visit run in order.
#[inline]
pub(crate) fn after_unlock(effect: impl FnOnce() + Send + 'static) {
    with_held(|core| match core {
        Some(core) => {
            core.visit.has_afterwards.set(true);
            core.visit.afterwards.borrow_mut().effects.push(Box::new(effect));
        }
        None => effect(),
    });
}

impl Core {
    /// Differs between one hold of the lock and the next, and grows.
    pub(crate) fn visit_number(&self) -> u64 {
        self.visit.number.get()
    }

    #[inline]
    fn arrive(&self) {
        self.visit.number.update(|number| number + 1);
    }
}

impl Engine {
    /// Whether this thread holds the lock of some other graph.
    #[inline]
    pub(super) fn is_in_another_graph(&self) -> bool {
        is_in_any_graph() && !self.is_entered()
    }

    pub(crate) fn is_in_transaction(&self) -> bool {
        self.is_entered() && self.with_core(None, Core::is_in_transaction)
    }

    /// Runs `work` under the lock, and then what it queued. The first panic resumes here.
    #[inline]
    #[track_caller]
    pub(crate) fn enter<R>(&self, work: impl FnOnce(&Core) -> R) -> R {
        let key = match is_in_any_graph() {
            false => Some(self.lock()),
            true if self.is_entered() => None,
            true => wrong_graph(),
        };
        match self.visit(key, Visitor::Caller, work) {
            Ok(value) => value,
            Err(payload) => raise(payload),
        }
    }

    /// [`Core::post`] from anywhere. From inside another graph it waits until this thread has left that.
    #[track_caller]
    pub(crate) fn post(&self, action: impl FnOnce(&Core) + Send + 'static) {
        let post = |core: &Core| core.post(action);
        if self.is_in_another_graph() { self.call_on_leaving(post) } else { self.enter(post) }
    }

    /// Runs `job` under the lock with no transaction open, after the work that is already queued. It is never
    /// discarded, and panics go to `on_panic`. It can wait for the lock, so it is only for calls of the user's.
    #[inline]
    pub(crate) fn schedule(&self, job: impl FnOnce(&Core) + Send + 'static) {
        if self.is_entered() {
            self.with_core(None, |core| core.queue_work(Work::Job(Box::new(job))));
        } else if is_in_any_graph() {
            self.call_on_leaving(|core| {
                core.engine().contain(|| job(core));
                core.report_first(core.run_queue());
            });
        } else {
            self.report_failure(self.visit(Some(self.lock()), Visitor::Caller, job));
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
        self.poll_lock(waiter, waker).map(|key| self.visit_and_report(key, work))
    }

    /// [`Self::poll_visit`] as a future.
    pub(crate) async fn visit_async<R>(&self, work: impl FnOnce(&Core) -> R) -> Option<R> {
        let (waiter, mut work) = (LockWaiter::default(), Some(work));
        let mut once = |core: &Core| work.take().map(|work| work(core));
        poll_fn(|cx| self.poll_visit(&waiter, cx.waker(), &mut once)).await.flatten()
    }

    /// Looks in if that takes no waiting.
    pub(crate) fn peek<R>(&self, look: impl FnOnce(&Core) -> R) -> Option<R> {
        match is_in_any_graph() {
            false => self.visit_and_report(self.try_lock()?, look),
            true => self.is_entered().then(|| self.with_core(None, look)),
        }
    }

    /// A visit with no caller to hand a panic to. A panic of the work that `work` queued does not cost its answer.
    #[inline]
    pub(super) fn visit_and_report<R>(&self, key: Key<'_>, work: impl FnOnce(&Core) -> R) -> Option<R> {
        let mut answer = None;
        self.report_failure(self.visit(Some(key), Visitor::Passing, |core| answer = Some(work(core))));
        answer
    }

    #[inline]
    fn report_failure(&self, outcome: Result<(), Payload>) {
        outcome.unwrap_or_else(|payload| self.report(Self::reduce(payload)));
    }

    /// Without a key, this thread must be inside already, and the visit that is under way does the rest.
    #[inline(always)]
    fn visit<R>(&self, key: Option<Key<'_>>, visitor: Visitor, work: impl FnOnce(&Core) -> R) -> Result<R, Payload> {
        let (is_outermost, mailbox) = (key.is_some(), &self.shared.mailbox);
        // It is always taken below, which the compiler cannot see.
        let mut unfinished = ManuallyDrop::new(None);
        let outcome = self.with_core(key, |core| {
            if is_outermost {
                core.arrive();
                if mailbox.has_mail() {
                    core.read_mail(LETTERS_PER_READ, matches!(visitor, Visitor::Caller).then(this_thread));
                }
            }
            let outcome = catch(|| work(core));
            if is_outermost && (core.garbage.is_due() || core.queue.has_work() || core.visit.has_afterwards.get()) {
                before_leaving(core, &mut unfinished);
            }
            outcome
        });
        if is_outermost
            && (unfinished.is_some() || mailbox.has_mail())
            && let Some(later) = self.after_leaving(unfinished.take()).0
        {
            return first_panic(outcome, later);
        }
        outcome
    }

    /// Goes back for the mail that came during the visit, and then does what needed the lock to be free.
    #[inline(never)]
    fn after_leaving(&self, unfinished: Option<(Afterwards, FirstPanic)>) -> FirstPanic {
        let ((mut afterwards, mut panic), mailbox) = (unfinished.unwrap_or_default(), &self.shared.mailbox);
        let mut share = LETTERS_PER_READ;
        while share > 0
            && mailbox.has_mail()
            && let Some(key) = self.try_lock()
        {
            self.with_core(Some(key), |core| {
                core.arrive();
                share -= core.read_mail(share, None);
                let Afterwards { effects, trips } = core.visit.take_afterwards();
                afterwards.effects.extend(effects);
                afterwards.trips.extend(trips);
            });
        }
        // What a listener's call has set off does not belong to that listener's scope.
        Owner::run(None, || {
            for effect in afterwards.effects {
                self.contain(effect);
            }
            if !afterwards.trips.is_empty() {
                make_trips(afterwards.trips, &mut panic);
            }
        });
        if share == 0 && mailbox.has_mail() {
            self.hand_over_mail();
        }
        panic
    }
}

/// Runs the queue, and notes what is left for when the lock is free.
#[inline(never)]
fn before_leaving(core: &Core, unfinished: &mut Option<(Afterwards, FirstPanic)>) {
    let panic = core.run_queue();
    if panic.0.is_some() || core.visit.has_afterwards.get() {
        *unfinished = Some((core.visit.take_afterwards(), panic));
    }
}

/// The panic of a visit's own work goes before that of what it queued.
#[cold]
fn first_panic<R>(outcome: Result<R, Payload>, later: Payload) -> Result<R, Payload> {
    match outcome {
        Ok(value) => {
            catch(|| drop(value)).unwrap_or_else(drop_payload);
            Err(later)
        }
        Err(first) => {
            drop_payload(later);
            Err(first)
        }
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
