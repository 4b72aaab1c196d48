//! The functions that take an engine's lock, and the work that waits until the lock is released.
//!
//! A thread holds at most one engine's lock, so two graphs cannot deadlock. A *visit* is the time from taking the lock
//! to releasing it. The functions differ in whether they wait, and in where a panic goes:
//!
//! | method | used for | from outside | from inside this graph | from inside another | a panic goes to |
//! | --- | --- | --- | --- | --- | --- |
//! | `enter` | a user's call that returns a result | waits | runs at once | is misuse | the caller |
//! | `post` | `Graph::post` | waits | is queued, and dropped if propagation fails | runs after leaving | the outermost caller |
//! | `schedule` | a user's call with no result, such as `close` | waits | is queued | runs after leaving | `on_panic` |
//! | `schedule_without_waiting` | drops and wakers | runs, or goes to the mailbox | is queued | goes to the mailbox | `on_panic` |
//! | `poll_visit` | the library's tasks | runs, or is `Pending` | is `Pending` | is `Pending` | `on_panic` |
//! | `peek` | `Debug` | runs, or returns `None` | runs at once | returns `None` | the caller from inside, else `on_panic` |
//!
//! `transaction` is `enter` with a transaction around the work, and `visit_async` is `poll_visit` as a future. A send
//! is a `transaction`, except that from inside another graph it runs after the thread has left that graph. Dropping a
//! node's last handle works like `schedule_without_waiting`. `sync/fair_lock.rs` explains how threads and tasks share
//! the lock.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    mem::ManuallyDrop,
    task::{Poll, Waker},
};

use smallvec::SmallVec;

use super::{
    Core, Engine, Owner, Payload,
    between_graphs::{PendingCall, run_pending_calls},
    fault::{FirstPanic, catch, drop_payload, raise},
    is_in_any_graph,
    mail::MESSAGES_PER_READ,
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
    pending_calls: Vec<PendingCall>,
}

impl Visit {
    pub(super) fn add_pending_call(&self, pending: PendingCall) {
        self.has_afterwards.set(true);
        self.afterwards.borrow_mut().pending_calls.push(pending);
    }

    fn take_afterwards(&self) -> Afterwards {
        self.has_afterwards.set(false);
        self.afterwards.take()
    }
}

/// Who makes a visit.
#[derive(Clone, Copy)]
enum Visitor {
    /// A call from the user. It first processes every message that its own thread left in the mailbox.
    Caller,
    /// A drop, a `peek` or one of the library's tasks. It processes only a limited number of messages.
    Background,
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
    /// Returns a number that grows each time that the lock is taken.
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

    /// Calls [`Core::post`] from any thread. From inside another graph, the post waits until this thread has left that
    /// graph.
    #[track_caller]
    pub(crate) fn post(&self, action: impl FnOnce(&Core) + Send + 'static) {
        let post = |core: &Core| core.post(action);
        if self.is_in_another_graph() { self.call_on_leaving(post) } else { self.enter(post) }
    }

    /// Runs `job` under the lock with no transaction open, after the work that is already queued. The job is never
    /// discarded, and its panic goes to `on_panic`. This function can block on the lock, so use it only inside a call
    /// from the user.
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

    /// Runs `work` under the lock with no transaction open, for one of the library's tasks. If the lock is taken, it
    /// returns `Pending`, and wakes `waker` when it is worth trying again. If `work` panics, the panic goes to
    /// `on_panic` and the result is `None`.
    ///
    /// A waiting thread gets the lock after a few such visits, so keep each visit to about one transaction.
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

    /// Runs `look` under the lock if that is possible without waiting.
    pub(crate) fn peek<R>(&self, look: impl FnOnce(&Core) -> R) -> Option<R> {
        match is_in_any_graph() {
            false => self.visit_and_report(self.try_lock()?, look),
            true => self.is_entered().then(|| self.with_core(None, look)),
        }
    }

    /// Makes a visit whose panics go to `on_panic`. It returns the result of `work` even if something that `work`
    /// queued panics.
    #[inline]
    pub(super) fn visit_and_report<R>(&self, key: Key<'_>, work: impl FnOnce(&Core) -> R) -> Option<R> {
        let mut answer = None;
        self.report_failure(self.visit(Some(key), Visitor::Background, |core| answer = Some(work(core))));
        answer
    }

    #[inline]
    fn report_failure(&self, outcome: Result<(), Payload>) {
        outcome.unwrap_or_else(|payload| self.report(Self::reduce(payload)));
    }

    /// Runs `work` with the core. With a key, it also reads the mailbox, runs the queued work and unlocks. Without a
    /// key, this thread must hold the lock already, and the outer visit does those things.
    #[inline(always)]
    fn visit<R>(&self, key: Option<Key<'_>>, visitor: Visitor, work: impl FnOnce(&Core) -> R) -> Result<R, Payload> {
        let (is_outermost, mailbox) = (key.is_some(), &self.shared.mailbox);
        // The value is always taken below. `ManuallyDrop` saves a check that the compiler could not remove.
        let mut unfinished = ManuallyDrop::new(None);
        let outcome = self.with_core(key, |core| {
            if is_outermost {
                core.arrive();
                if mailbox.has_mail() {
                    core.read_mail(MESSAGES_PER_READ, matches!(visitor, Visitor::Caller).then(this_thread));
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

    /// Takes the lock again for messages that arrived during the visit, and then runs the work that had to wait for the
    /// unlock.
    #[inline(never)]
    fn after_leaving(&self, unfinished: Option<(Afterwards, FirstPanic)>) -> FirstPanic {
        let ((mut afterwards, mut panic), mailbox) = (unfinished.unwrap_or_default(), &self.shared.mailbox);
        let mut share = MESSAGES_PER_READ;
        while share > 0
            && mailbox.has_mail()
            && let Some(key) = self.try_lock()
        {
            self.with_core(Some(key), |core| {
                core.arrive();
                share -= core.read_mail(share, None);
                let Afterwards { effects, pending_calls } = core.visit.take_afterwards();
                afterwards.effects.extend(effects);
                afterwards.pending_calls.extend(pending_calls);
            });
        }
        // If a listener caused these effects, what they build must still not belong to that listener's scope.
        Owner::run(None, || {
            for effect in afterwards.effects {
                self.contain(effect);
            }
            if !afterwards.pending_calls.is_empty() {
                run_pending_calls(afterwards.pending_calls, &mut panic);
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

/// Chooses which panic to resume. A panic of the visit's own work wins over a panic of the work that it queued.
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
