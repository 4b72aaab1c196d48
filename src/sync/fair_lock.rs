//! A lock for both threads and tasks, in which neither starves the other. A thread waits by blocking, and a task by
//! returning `Pending`.
//!
//! Threads have priority: while one waits, tasks take the lock at most [`OVERTAKES`] more times. But a thread that
//! sends in a tight loop would take the lock again long before a woken task could run. So a task that has been refused
//! for [`STARVING`] *reserves* the lock, and everyone else holds back until that task has had it. The task's executor
//! may be busy, so the others hold back for at most [`RESERVATION`], and a thread does so only once in each call.

use std::{
    hint::spin_loop,
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    task::{Poll, Waker},
    time::Duration,
};

use super::{
    Condvar, Mutex, MutexGuard,
    atomic::{
        AtomicBool, AtomicU32,
        Ordering::{Relaxed, SeqCst},
        fence,
    },
    fence_after_unlock, yield_thread,
};
use crate::Instant;

const OVERTAKES: u32 = 4;
/// How often a thread tries the lock before it sleeps: for about as long as a few short transactions take.
const SPINS: u32 = if cfg!(seltzer_shuttle) { 0 } else { 300 };
/// An explored schedule must not depend on real time, so no task starves in one.
const STARVING: Duration = if cfg!(seltzer_shuttle) { Duration::MAX } else { Duration::from_micros(100) };
const RESERVATION: Duration = Duration::from_micros(500);

#[derive(Default)]
pub(crate) struct FairLock {
    mutex: Mutex<()>,
    waiting_threads: AtomicU32,
    /// How often others have taken the lock ahead of the waiting threads, since one of those threads last had it.
    overtakes: AtomicU32,
    /// Whether `tasks` is not empty, or a thread waits on `unlocked`.
    has_sleepers: AtomicBool,
    /// The tasks to wake at the next unlock.
    tasks: Mutex<Vec<Waker>>,
    /// Notified at the next unlock. Threads wait on it with the mutex of `tasks`.
    unlocked: Condvar,
    is_reserved: AtomicBool,
    /// When the reservation expires. The time starts when someone first holds back from a lock that is free.
    reserved_until: Mutex<Option<Instant>>,
}

/// Proof of holding a [`FairLock`]. It must go back to [`FairLock::unlock`], or those who wait are not woken.
#[must_use]
pub(crate) struct Held<'a>(#[expect(dead_code, reason = "dropping it unlocks")] MutexGuard<'a, ()>);

/// Remembers how long a task, or several that do one job, has been refused.
#[derive(Default)]
pub(crate) struct LockWaiter {
    is_refused: AtomicBool,
    refused_since: Mutex<Option<Instant>>,
}

impl LockWaiter {
    fn is_starving(&self) -> bool {
        self.is_refused.load(Relaxed) && self.refused_since.lock().is_some_and(|since| since.elapsed() >= STARVING)
    }

    fn note_refusal(&self) {
        if !self.is_refused.swap(true, Relaxed) {
            *self.refused_since.lock() = Some(Instant::now());
        }
    }
}

impl FairLock {
    /// Takes the lock, and blocks the thread until it is available.
    #[inline]
    pub(crate) fn lock(&self) -> Held<'_> {
        if !self.is_reserved.load(Relaxed)
            && let Some(guard) = self.mutex.try_lock()
        {
            return Held(guard);
        }
        self.wait()
    }

    #[cold]
    fn wait(&self) -> Held<'_> {
        self.waiting_threads.fetch_add(1, SeqCst);
        let mut held = self.block();
        // A thread holds back only once, however many tasks starve one after another.
        if self.must_stand_aside() {
            self.overtakes.store(0, SeqCst);
            self.unlock(held);
            while self.must_stand_aside() {
                yield_thread();
            }
            held = self.block();
        }
        self.waiting_threads.fetch_sub(1, SeqCst);
        self.overtakes.store(0, SeqCst);
        held
    }

    /// Spins briefly, and then sleeps until the lock is free. It avoids the mutex's own wait, which begins by yielding
    /// the core. If an executor's worker took the core then, this thread would get it back only when the worker ran out
    /// of tasks. A thread that is woken from sleep is scheduled first.
    fn block(&self) -> Held<'_> {
        for _ in 0..=OVERTAKES {
            for _ in 0..SPINS {
                if let Some(guard) = (!self.mutex.is_locked()).then(|| self.mutex.try_lock()).flatten() {
                    return Held(guard);
                }
                spin_loop();
            }
            let mut tasks = self.tasks.lock();
            self.has_sleepers.store(true, SeqCst);
            // As in `wake_after_unlock`.
            fence(SeqCst);
            if let Some(guard) = self.mutex.try_lock() {
                return Held(guard);
            }
            self.unlocked.wait(&mut tasks);
        }
        // Other threads keep overtaking this one. The mutex itself is fair among threads.
        Held(self.mutex.lock())
    }

    /// Returns `None` if someone else holds the lock or is about to take it. In both cases an unlock is still to come.
    #[inline]
    pub(crate) fn try_lock(&self) -> Option<Held<'_>> {
        if self.waiting_threads.load(SeqCst) == 0 {
            return self.mutex.try_lock().map(Held);
        }
        let guard = (self.overtakes.load(SeqCst) < OVERTAKES).then(|| self.mutex.try_lock())??;
        self.overtakes.fetch_add(1, SeqCst);
        Some(Held(guard))
    }

    /// Takes the lock for a task. If it returns `Pending`, it wakes `waker` when it is worth trying again.
    #[inline]
    pub(crate) fn poll_lock(&self, waiter: &LockWaiter, waker: &Waker) -> Poll<Held<'_>> {
        if !waiter.is_refused.load(Relaxed)
            && !self.is_reserved.load(Relaxed)
            && let Some(held) = self.try_lock()
        {
            return Poll::Ready(held);
        }
        self.poll_contended(waiter, waker)
    }

    #[cold]
    fn poll_contended(&self, waiter: &LockWaiter, waker: &Waker) -> Poll<Held<'_>> {
        let is_starving = waiter.is_starving();
        if !is_starving && self.is_reserved.load(Relaxed) && !self.mutex.is_locked() && self.must_stand_aside() {
            // The lock is free, so there may be no unlock to wake this task. It goes to the back of its executor's
            // queue instead.
            waiter.note_refusal();
            waker.wake_by_ref();
            return Poll::Pending;
        }
        let held = self.try_lock().or_else(|| {
            self.wake_after_unlock(waker);
            self.try_lock()
        });
        match held {
            Some(held) => {
                waiter.is_refused.store(false, Relaxed);
                if is_starving {
                    self.end_reservation();
                }
                Poll::Ready(held)
            }
            None => {
                waiter.note_refusal();
                self.is_reserved.fetch_or(is_starving, SeqCst);
                Poll::Pending
            }
        }
    }

    #[inline]
    pub(crate) fn unlock(&self, held: Held<'_>) {
        drop(held);
        fence_after_unlock();
        if self.has_sleepers.load(SeqCst) {
            self.wake_sleepers();
        }
    }

    fn wake_after_unlock(&self, waker: &Waker) {
        let mut waker = Some(waker.clone());
        let mut tasks = self.tasks.lock();
        let new = waker.take_if(|new| !tasks.last().is_some_and(|last| last.will_wake(new)));
        tasks.extend(new);
        self.has_sleepers.store(true, SeqCst);
        drop(tasks);
        // Pairs with the fence in `unlock`: the holder sees the task, or the task's next try sees the lock free.
        fence(SeqCst);
    }

    /// Wakes every waiting task and thread, because any one task may be stuck on a busy executor.
    #[cold]
    fn wake_sleepers(&self) {
        let mut tasks = self.tasks.lock();
        self.has_sleepers.store(false, SeqCst);
        let woken = mem::take(&mut *tasks);
        drop(tasks);
        self.unlocked.notify_all();
        for waker in woken {
            // One waker's panic must not strand the others. The panic hook has shown it.
            let _ = catch_unwind(AssertUnwindSafe(|| waker.wake()));
        }
    }

    fn must_stand_aside(&self) -> bool {
        if !self.is_reserved.load(SeqCst) {
            return false;
        }
        let now = Instant::now();
        let has_lapsed = now >= *self.reserved_until.lock().get_or_insert(now + RESERVATION);
        if has_lapsed {
            self.end_reservation();
        }
        !has_lapsed
    }

    fn end_reservation(&self) {
        self.is_reserved.store(false, SeqCst);
        *self.reserved_until.lock() = None;
    }
}
