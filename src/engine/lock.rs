//! The functions that take an engine's lock, and the work that waits until the lock is released.
//!
//! A thread holds at most one engine's lock, so two graphs cannot deadlock. A *visit* is the time from taking the lock
//! to releasing it. The functions differ in whether they wait, and in where a panic goes. What a function does with its
//! work depends on which lock the calling thread already holds:
//!
//! | method | used for | thread holds no lock | thread holds this graph's lock | thread holds another graph's lock | a panic goes to |
//! | --- | --- | --- | --- | --- | --- |
//! | `enter` | a user's call that returns a result | waits for the lock | runs the work at once | panics | the caller |
//! | `post` | `Graph::post` | waits for the lock | queues the work, and drops it if propagation fails | runs the work once that lock is released | the outermost caller |
//! | `schedule` | a user's call with no result, such as `close` | waits for the lock | queues the work | runs the work once that lock is released | `on_panic` |
//! | `schedule_without_waiting` | drops and wakers | runs the work if the lock is free, else adds it to the mailbox | queues the work | adds the work to the mailbox | `on_panic` |
//! | `poll_visit` | the library's tasks | runs the work if it gets the lock, else returns `Pending` | returns `Pending` | returns `Pending` | `on_panic` |
//! | `peek` | `Debug` | runs the work if the lock is free, else returns `None` | runs the work at once | returns `None` | the caller if it already held the lock, else `on_panic` |
//!
//! The *mailbox* holds messages from threads that could not wait for the lock. A thread that gets the lock processes
//! them.
//!
//! `transaction` is `enter` with a transaction around the work, and `visit_async` is `poll_visit` as a future. A send
//! is a `transaction`, except that a thread that holds another graph's lock sends only after releasing that lock.
//! Dropping a node's last handle works like `schedule_without_waiting`. `sync/fair_lock.rs` explains how threads and
//! tasks share the lock.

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
    /// The serial number of this visit. It increases by one each time that a visit takes the lock.
    number: Cell<u64>,
    after_unlock: RefCell<AfterUnlock>,
    /// Whether `after_unlock` is not empty.
    has_after_unlock: Cell<bool>,
}

/// The work that must wait until the lock is released.
#[derive(Default)]
struct AfterUnlock {
    callbacks: SmallVec<[Box<dyn FnOnce() + Send>; 2]>,
    calls_to_other_graphs: Vec<PendingCall>,
}

impl Visit {
    pub(super) fn add_pending_call(&self, pending: PendingCall) {
        self.has_after_unlock.set(true);
        self.after_unlock.borrow_mut().calls_to_other_graphs.push(pending);
    }

    fn take_after_unlock(&self) -> AfterUnlock {
        self.has_after_unlock.set(false);
        self.after_unlock.take()
    }
}

/// Selects how much of the mailbox a visit processes before it runs its own work.
#[derive(Clone, Copy)]
enum Visitor {
    /// A call from the user. The visit processes up to `MESSAGES_PER_READ` of the oldest messages, from any thread, and
    /// also all the remaining messages from the calling thread.
    Caller,
    /// A drop, a `peek` or one of the library's tasks. The visit processes only the oldest messages, up to
    /// `MESSAGES_PER_READ`.
    Background,
}

/// Runs `callback` as soon as this thread holds no graph's lock. The callbacks of one visit run in the order in which
/// they were added.
#[inline]
pub(crate) fn after_unlock(callback: impl FnOnce() + Send + 'static) {
    with_held(|core| match core {
        Some(core) => {
            core.visit.has_after_unlock.set(true);
            core.visit.after_unlock.borrow_mut().callbacks.push(Box::new(callback));
        }
        None => callback(),
    });
}

impl Core {
    /// Returns a number that grows each time that the lock is taken.
    pub(crate) fn visit_number(&self) -> u64 {
        self.visit.number.get()
    }

    #[inline]
    fn count_visit(&self) {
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

    /// Runs `work` under the lock. If this call took the lock, it then runs the queued work. A nested call leaves the
    /// queue to the outermost call. The first panic is resumed in the caller.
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

    /// Calls [`Core::post`] from any thread. If this thread holds another graph's lock, the post is deferred until that
    /// lock is released.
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
    /// A thread that is blocked on the lock may have to wait for several of these visits (`OVERTAKES` in
    /// `sync/fair_lock.rs`). Keep each visit to about one transaction, so that the wait stays short.
    #[inline]
    pub(crate) fn poll_visit<R>(
        &self,
        waiter: &LockWaiter,
        waker: &Waker,
        work: impl FnOnce(&Core) -> R,
    ) -> Poll<Option<R>> {
        if is_in_any_graph() {
            // This thread already holds a graph's lock, because user code under that lock is polling tasks. Wake the
            // task once the lock is released.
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

    /// Runs `read` under the lock if that is possible without waiting.
    pub(crate) fn peek<R>(&self, read: impl FnOnce(&Core) -> R) -> Option<R> {
        match is_in_any_graph() {
            false => self.visit_and_report(self.try_lock()?, read),
            true => self.is_entered().then(|| self.with_core(None, read)),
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

    /// Runs `work` with the core. `key` is the lock guard. If it is `Some`, this is the outermost call, so it also
    /// processes the mailbox, runs the queued work and unlocks. If it is `None`, this thread must already hold the
    /// lock, and the outermost call does those things.
    #[inline(always)]
    fn visit<R>(&self, key: Option<Key<'_>>, visitor: Visitor, work: impl FnOnce(&Core) -> R) -> Result<R, Payload> {
        let is_outermost = key.is_some();
        let mailbox = &self.shared.mailbox;
        // Whenever `unfinished` is set to `Some`, the code below takes the value out, so nothing leaks. `ManuallyDrop`
        // avoids a drop check that the compiler could not optimize away.
        let mut unfinished = ManuallyDrop::new(None);
        let outcome = self.with_core(key, |core| {
            if is_outermost {
                core.count_visit();
                if mailbox.has_mail() {
                    core.read_mail(MESSAGES_PER_READ, matches!(visitor, Visitor::Caller).then(this_thread));
                }
            }
            let outcome = catch(|| work(core));
            if is_outermost && (core.garbage.is_due() || core.queue.has_work() || core.visit.has_after_unlock.get()) {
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
    fn after_leaving(&self, unfinished: Option<(AfterUnlock, FirstPanic)>) -> FirstPanic {
        let (mut after_unlock, mut panic) = unfinished.unwrap_or_default();
        let mailbox = &self.shared.mailbox;
        let mut messages_left = MESSAGES_PER_READ;
        while messages_left > 0
            && mailbox.has_mail()
            && let Some(key) = self.try_lock()
        {
            self.with_core(Some(key), |core| {
                core.count_visit();
                messages_left -= core.read_mail(messages_left, None);
                let AfterUnlock { callbacks, calls_to_other_graphs } = core.visit.take_after_unlock();
                after_unlock.callbacks.extend(callbacks);
                after_unlock.calls_to_other_graphs.extend(calls_to_other_graphs);
            });
        }
        // Run with no owner. This thread may still be inside a listener, and nodes that the callbacks build must not
        // join that listener's scope.
        Owner::run(None, || {
            for callback in after_unlock.callbacks {
                self.contain(callback);
            }
            if !after_unlock.calls_to_other_graphs.is_empty() {
                run_pending_calls(after_unlock.calls_to_other_graphs, &mut panic);
            }
        });
        if messages_left == 0 && mailbox.has_mail() {
            self.hand_over_mail();
        }
        panic
    }
}

/// Runs the queued work. Stores its first panic and any `AfterUnlock` work in `unfinished`, for `after_leaving` to
/// handle once the lock is released.
#[inline(never)]
fn before_leaving(core: &Core, unfinished: &mut Option<(AfterUnlock, FirstPanic)>) {
    let panic = core.run_queue();
    if panic.0.is_some() || core.visit.has_after_unlock.get() {
        *unfinished = Some((core.visit.take_after_unlock(), panic));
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
        "this call needs the lock of one graph while this thread holds the lock of another, which could deadlock: in a \
         transaction or a listener, read the other graph's cells through a `Watch`, or only send to its sinks"
    )
}
