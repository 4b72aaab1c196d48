//! A lock that threads wait for by blocking and tasks by returning `Pending`, at which neither starves the other.
//!
//! Threads go first: while one waits, tasks take the lock only [`OVERTAKES`] more times. But a thread that sends in a
//! tight loop takes the lock again long before a woken task can run. So a task that has been refused for [`STARVING`]
//! *reserves* the lock, and everyone else stands aside until it has had its turn. Its executor may be busy, so they
//! stand aside for [`RESERVATION`] at most, and a thread does so only once in a call.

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
    /// How often others have taken the lock past the threads that wait, since one of those last had it.
    overtakes: AtomicU32,
    /// Whether `tasks` is not empty, or a thread waits on `unlocked`.
    has_sleepers: AtomicBool,
    /// Woken by the next unlocking.
    tasks: Mutex<Vec<Waker>>,
    /// Goes with the mutex of `tasks`, and is notified by the next unlocking.
    unlocked: Condvar,
    is_reserved: AtomicBool,
    /// When the reservation lapses. The time runs from when someone first stands aside at a lock that is free.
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
    /// For a thread that may block.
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
        // Only once, however many tasks starve in turn.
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

    /// The mutex's own way of waiting begins by yielding the core. If an executor's worker takes that, the thread gets it
    /// back only when the worker has run out of tasks, whereas one that is woken from sleep goes first. So it sleeps.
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
        // It is threads that keep overtaking this one, and among those the mutex sees to fairness.
        Held(self.mutex.lock())
    }

    /// `None` if another holds the lock, or is about to. Either way, an unlocking is still to come.
    #[inline]
    pub(crate) fn try_lock(&self) -> Option<Held<'_>> {
        if self.waiting_threads.load(SeqCst) == 0 {
            return self.mutex.try_lock().map(Held);
        }
        let guard = (self.overtakes.load(SeqCst) < OVERTAKES).then(|| self.mutex.try_lock())??;
        self.overtakes.fetch_add(1, SeqCst);
        Some(Held(guard))
    }

    /// For a task. After `Pending`, `waker` is woken when it is worth trying again.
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
            // No unlocking may come to wake it, so it goes to the back of its executor's queue.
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

    /// All are woken, since any one of them may be stuck on a busy executor.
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
