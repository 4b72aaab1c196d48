//! The ways into an engine, and what waits until a thread has left it.
//!
//! A thread holds at most one engine's lock, so two graphs cannot deadlock. One hold of the lock is a *visit*.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    mem, ptr,
    sync::Arc,
};

use smallvec::SmallVec;

use super::{
    Core, Engine, Payload, Restore,
    fault::{Faults, catch, raise},
    handle::Released,
    queue::Work,
};
use crate::sync::{
    MutexGuard,
    atomic::Ordering::{Relaxed, SeqCst},
    fence_after_unlock, lock_patiently, thread_local,
};

type Errand = Box<dyn FnOnce()>;

thread_local! {
    /// The engine whose lock this thread holds.
    static HELD: Cell<*const Engine> = const { Cell::new(ptr::null()) };
    /// The errands that a call further up this thread's stack is working through.
    static ERRANDS: Cell<*const RefCell<VecDeque<Errand>>> = const { Cell::new(ptr::null()) };
}

pub(super) enum Mail {
    Release(Released),
    Chore(Box<dyn FnOnce(&Core) + Send>),
}

#[derive(Default)]
pub(super) struct Afterwards {
    /// Must run with no lock held.
    effects: SmallVec<[Errand; 2]>,
    /// Calls into other graphs.
    errands: Vec<Errand>,
}

impl Afterwards {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.effects.is_empty() && self.errands.is_empty()
    }
}

pub(super) enum Place<'a> {
    Outside,
    Inside(&'a Core),
    /// In another graph.
    Elsewhere,
}

/// The core of the engine that this thread is in.
#[inline]
fn with_held<R>(work: impl FnOnce(Option<&Core>) -> R) -> R {
    // SAFETY: `HELD` is set for exactly as long as a visit further up this stack borrows the engine and has its lock.
    work(unsafe { HELD.with(Cell::get).as_ref() }.map(|engine| &engine.core))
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

    /// Runs `work` under the lock, and then what it queued. The first panic resumes here.
    #[inline]
    #[track_caller]
    pub(crate) fn enter<R>(&self, work: impl FnOnce(&Core) -> R) -> R {
        let guard = match self.place() {
            Place::Outside => Some(self.lock.lock()),
            Place::Inside(_) => None,
            Place::Elsewhere => wrong_graph(),
        };
        match self.visit(guard, work) {
            Ok(value) => value,
            Err(payload) => raise(payload),
        }
    }

    /// Like `enter`, but from inside another graph it waits until this thread has left that.
    #[inline]
    #[track_caller]
    pub(crate) fn enter_or_defer(&self, work: impl FnOnce(&Core) + 'static) {
        match self.place() {
            Place::Elsewhere => self.on_leaving(move |engine| engine.enter(work)),
            _ => self.enter(work),
        }
    }

    /// Runs `job` under the lock with no transaction open, after the work that is already queued. It is never
    /// discarded, and panics go to `on_panic`.
    #[inline]
    pub(crate) fn schedule(&self, job: impl FnOnce(&Core) + 'static) {
        match self.place() {
            Place::Outside => self.visit_for_nobody(self.lock.lock(), job),
            Place::Inside(core) => core.defer(Work::Chore(Box::new(job))),
            Place::Elsewhere => self.on_leaving(move |engine| engine.visit_for_nobody(engine.lock.lock(), job)),
        }
    }

    /// Does a chore that borrows and answers, unless this thread is in a graph, where it would have to wait its turn.
    /// Completions come in this way, and give way to a thread that is sending a burst.
    #[inline]
    pub(crate) fn chore_now<R>(&self, job: impl FnOnce(&Core) -> R) -> Option<R> {
        let Place::Outside = self.place() else { return None };
        let mut answer = None;
        self.visit_for_nobody(lock_patiently(&self.lock), |core| answer = Some(job(core)));
        answer
    }

    /// Like a chore, but discarded if it is posted in an instant whose propagation fails.
    pub(crate) fn post_for_nobody(&self, job: impl FnOnce(&Core) + 'static) {
        match self.place() {
            Place::Inside(core) => core.post(|core| _ = core.engine().contain(|| job(core))),
            _ => self.schedule(job),
        }
    }

    /// A chore that never waits for the lock: whoever holds that does it before anything else begins.
    pub(crate) fn schedule_without_waiting(&self, job: impl FnOnce(&Core) + Send + 'static) {
        match self.place() {
            Place::Inside(core) => core.defer(Work::Chore(Box::new(job))),
            _ => self.share().send_mail(
                job,
                |job, core| core.defer(Work::Chore(Box::new(job))),
                |job| Mail::Chore(Box::new(job)),
            ),
        }
    }

    /// Takes a pointer, since the engine may be gone when this returns, and a reference would promise otherwise.
    pub(super) fn take_back(engine: *const Engine, released: Released) {
        // SAFETY: the node that `released` counts keeps its engine alive. After delivery, a visit or the `Arc` does.
        let engine = unsafe { &*engine };
        match engine.place() {
            Place::Inside(core) => released.deliver(core),
            _ => engine.share().send_mail(released, Released::deliver, Mail::Release),
        }
    }

    /// Looks in if that takes no waiting.
    pub(crate) fn peek<R>(&self, look: impl FnOnce(&Core) -> R) -> Option<R> {
        match self.place() {
            Place::Outside => self.visit(Some(self.lock.try_lock()?), look).ok(),
            Place::Inside(core) => Some(look(core)),
            Place::Elsewhere => None,
        }
    }

    pub(crate) fn is_in_transaction(&self) -> bool {
        matches!(self.place(), Place::Inside(core) if core.is_in_transaction())
    }

    /// For a thread that is in another graph.
    pub(super) fn on_leaving(&self, errand: impl FnOnce(&Arc<Engine>) + 'static) {
        let engine = self.share();
        with_held(|core| {
            let core = core.expect("this thread is in another graph");
            core.afterwards.borrow_mut().errands.push(Box::new(move || errand(&engine)));
        });
    }

    /// Delivers `content` itself if the lock is free, and else leaves it in an `envelope`.
    #[inline]
    fn send_mail<T>(self: Arc<Self>, content: T, deliver: impl FnOnce(T, &Core), envelope: impl FnOnce(T) -> Mail) {
        if let Place::Outside = self.place()
            && let Some(guard) = self.lock.try_lock()
        {
            return self.visit_for_nobody(guard, |core| deliver(content, core));
        }
        self.leave_mail(envelope(content));
    }

    #[inline(never)]
    fn leave_mail(&self, mail: Mail) {
        let outside = matches!(self.place(), Place::Outside);
        let mut pile = self.mail.lock();
        pile.push(mail);
        self.has_mail.store(true, SeqCst);
        drop(pile);
        if outside { self.knock() } else { self.on_leaving(|engine| engine.knock()) }
    }

    /// If the lock is taken, its holder finds the mail, since it looks after unlocking.
    fn knock(&self) {
        crate::sync::atomic::fence(SeqCst);
        if let Some(guard) = self.lock.try_lock() {
            self.visit_for_nobody(guard, |_| ());
        }
    }

    #[inline]
    fn visit_for_nobody(&self, guard: MutexGuard<'_, ()>, work: impl FnOnce(&Core)) {
        if let Err(payload) = self.visit(Some(guard), work) {
            self.report(Self::reduce(payload));
        }
    }

    /// With no guard, this thread must be inside already. One call of `work` serves both, so that it is inlined.
    #[inline(always)]
    fn visit<R>(&self, guard: Option<MutexGuard<'_, ()>>, work: impl FnOnce(&Core) -> R) -> Result<R, Payload> {
        if guard.is_some() {
            self.arrive();
        }
        let outcome = catch(|| work(&self.core));
        match guard.and_then(|guard| self.leave(guard).0) {
            Some(later) if outcome.is_ok() => Err(later),
            _ => outcome,
        }
    }

    #[inline]
    fn arrive(&self) {
        HELD.with(|held| held.set(self));
        self.core.visits.set(self.core.visits.get() + 1);
        if self.has_mail.load(Relaxed) {
            self.read_mail();
        }
    }

    #[cold]
    fn read_mail(&self) {
        let mut pile = self.mail.lock();
        self.has_mail.store(false, Relaxed);
        let mail = mem::take(&mut *pile);
        drop(pile);
        for mail in mail {
            self.core.open(mail);
        }
        self.core.report_first(self.core.work_off());
    }

    #[inline(always)]
    fn leave(&self, guard: MutexGuard<'_, ()>) -> Faults {
        let core = &self.core;
        if core.has_garbage.get() || !core.queue.borrow().is_empty() || !core.afterwards.borrow().is_empty() {
            return self.leave_busy(guard);
        }
        match self.unlock(guard) {
            None => Faults::default(),
            Some(guard) => self.leave_busy(guard),
        }
    }

    /// Returns the lock again, with the mail read, if mail came that nobody else will find.
    #[inline(always)]
    fn unlock<'a>(&'a self, guard: MutexGuard<'a, ()>) -> Option<MutexGuard<'a, ()>> {
        HELD.with(|held| held.set(ptr::null()));
        drop(guard);
        fence_after_unlock();
        if !self.has_mail.load(SeqCst) {
            return None;
        }
        self.return_for_mail()
    }

    #[cold]
    fn return_for_mail(&self) -> Option<MutexGuard<'_, ()>> {
        self.lock.try_lock().inspect(|_| self.arrive())
    }

    #[inline(never)]
    fn leave_busy<'a>(&'a self, guard: MutexGuard<'a, ()>) -> Faults {
        let faults = self.core.work_off();
        if !self.core.afterwards.borrow().is_empty() {
            return self.leave_with_effects(guard, faults);
        }
        match self.unlock(guard) {
            None => faults,
            Some(guard) => self.leave_with_effects(guard, faults),
        }
    }

    #[inline(never)]
    fn leave_with_effects<'a>(&'a self, guard: MutexGuard<'a, ()>, mut faults: Faults) -> Faults {
        let mut afterwards = self.core.afterwards.take();
        let mut again = self.unlock(guard);
        while let Some(guard) = again {
            let Afterwards { effects, errands } = self.core.afterwards.take();
            afterwards.effects.extend(effects);
            afterwards.errands.extend(errands);
            again = self.unlock(guard);
        }
        for effect in afterwards.effects {
            self.contain(effect);
        }
        if !afterwards.errands.is_empty() {
            run_errands(afterwards.errands, &mut faults);
        }
        faults
    }
}

impl Core {
    fn open(&self, mail: Mail) {
        match mail {
            Mail::Release(released) => released.deliver(self),
            Mail::Chore(job) => self.defer(Work::Chore(job)),
        }
    }
}

/// Graphs that send to each other can go on for ever, so only the outermost call on a thread runs errands.
fn run_errands(errands: Vec<Errand>, faults: &mut Faults) {
    ERRANDS.with(|current| {
        // SAFETY: the pointer is set, below, for no longer than the list is on this thread's stack.
        if let Some(outer) = unsafe { current.get().as_ref() } {
            return outer.borrow_mut().extend(errands);
        }
        let list = RefCell::new(VecDeque::from(errands));
        let _current = Restore::set(current, &raw const list);
        let next = || list.borrow_mut().pop_front();
        while let Some(errand) = next() {
            faults.catch(errand);
        }
    });
}

#[cold]
#[track_caller]
fn wrong_graph() -> ! {
    panic!(
        "a transaction or callback of one graph cannot wait for the lock of another: read the other graph through a \
         `Watch`, or send into it"
    )
}
