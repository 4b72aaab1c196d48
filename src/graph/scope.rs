//! Ending a part of a program all at once.

use std::{fmt, mem, sync::Arc};

use slab::Slab;

use super::{Graph, Listener};
use crate::{
    CancelReason, Deferred, Task,
    engine::{Core, Engine, RegionId, after_unlock},
    fiber::{Fiber, FiberState},
    promise::CancelHandle,
    sync::Mutex,
};

/// Owns a part of a graph, and the work that goes with it, until it is closed.
///
/// Most nodes need no scope: they are freed when nothing reads them. A scope ends nodes that are still read, and frees
/// a loop that one of its own closures or values holds a handle to.
///
/// ```
/// let graph = seltzer::Graph::new();
/// let (input, numbers) = graph.stream_sink();
/// let scope = graph.scope();
/// let last = scope.build(|| numbers.hold(0));
///
/// input.send(1);
/// scope.close();
/// input.send(2);
/// assert_eq!(last.sample(), 1);
/// ```
#[derive(Clone)]
#[must_use = "dropping the last clone of a scope closes it"]
pub struct Scope(Arc<CloseOnDrop>);

struct CloseOnDrop(Arc<State>);

struct State {
    engine: Arc<Engine>,
    region: RegionId,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    closed: bool,
    things: Slab<Box<dyn Held>>,
    /// How many things there may be before those that have ended by themselves are looked for.
    next_sweep: usize,
}

/// What a [`Scope`] can end: a [`Listener`], [`Pipeline`](crate::Pipeline), [`Deferred`], [`CancelHandle`], [`Task`],
/// [`Fiber`] or another `Scope`. No other crate can implement it.
pub trait Scoped: sealed::Sealed + Send + 'static {}
impl<T: sealed::Sealed + Send + 'static> Scoped for T {}

pub(crate) mod sealed {
    #[expect(unnameable_types, reason = "that is what seals it")]
    pub trait Sealed {
        #[doc(hidden)]
        fn enter(self, scope: &super::Scope);
    }
}

pub(crate) trait Held: Send + 'static {
    /// Called under the graph's lock, if the scope was open when it took this.
    fn end(self: Box<Self>);

    /// It may take no lock that is held around user code.
    fn has_ended(&self) -> bool {
        false
    }
}

impl Graph {
    /// An open scope with nothing in it.
    pub fn scope(&self) -> Scope {
        let state = State { engine: self.0.clone(), region: RegionId::fresh(), kept: Mutex::default() };
        Scope(Arc::new(CloseOnDrop(Arc::new(state))))
    }
}

impl Scope {
    /// Runs `body` in a transaction. The scope takes the nodes and pipelines that it builds, and those that their
    /// functions build later.
    ///
    /// It ends them when it closes, but keeps none alive: [`keep`](Self::keep) or [`detach`](Listener::detach) the
    /// listeners. In a scope that is already closed, they are disconnected when that transaction ends.
    ///
    /// # Panics
    ///
    /// As [`Graph::transaction`] does.
    #[track_caller]
    pub fn build<R>(&self, body: impl FnOnce() -> R) -> R {
        let state = &self.0.0;
        state.engine.transaction(|core| {
            if state.is_closed() {
                self.close();
            }
            core.within(state.region, body)
        })
    }

    /// Holds `thing` until it ends by itself or the scope closes. A scope that is already closed ends it at once.
    pub fn keep(&self, thing: impl Scoped) {
        thing.enter(self);
    }

    /// Disposes the scope's pipelines, ends all that it keeps, and disconnects what it built. Afterwards those streams
    /// are silent, and those cells keep their last value.
    ///
    /// Inside a transaction or a listener it takes its turn, like posted work. Dropping the last clone does the same.
    #[doc(alias = "dispose")]
    pub fn close(&self) {
        let state = self.0.0.clone();
        self.0.0.engine.schedule(move |core| state.close(core));
    }

    /// Returns the thing's place, unless it was ended at once.
    pub(crate) fn hold(&self, thing: impl Held) -> Option<usize> {
        let mut kept = self.0.0.kept.lock();
        if kept.closed {
            drop(kept);
            Box::new(thing).end();
            return None;
        }
        let _ended = kept.sweep();
        let place = kept.things.insert(Box::new(thing));
        drop(kept);
        Some(place)
    }

    fn hold_chain(&self, chain: CancelHandle, reader: impl Send + 'static) {
        let Some(place) = self.hold(Chain(chain.clone(), reader)) else { return };
        let state = Arc::downgrade(&self.0.0);
        chain.when_settled(Box::new(move || {
            let _chain = state.upgrade().map(|state| state.kept.lock().things.try_remove(place));
        }));
    }
}

impl Kept {
    fn sweep(&mut self) -> Vec<Box<dyn Held>> {
        if self.things.len() < self.next_sweep {
            return Vec::new();
        }
        let ended: Vec<_> = self.things.iter().filter(|(_, thing)| thing.has_ended()).map(|(place, _)| place).collect();
        let ended = ended.into_iter().map(|place| self.things.remove(place)).collect();
        self.next_sweep = 2 * self.things.len() + 8;
        ended
    }
}

impl State {
    fn is_closed(&self) -> bool {
        self.kept.lock().closed
    }

    fn close(&self, core: &Core) {
        let kept = mem::replace(&mut *self.kept.lock(), Kept { closed: true, ..Kept::default() });
        for (_, thing) in kept.things {
            self.engine.contain(|| thing.end());
        }
        core.close_region(self.region);
    }
}

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        if !self.0.is_closed() {
            let state = self.0.clone();
            self.0.engine.schedule_without_waiting(move |core| state.close(core));
        }
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kept = self.0.0.kept.lock();
        let (closed, kept) = (kept.closed, { kept }.things.len());
        f.debug_struct("Scope").field("closed", &closed).field("kept", &kept).finish()
    }
}

/// Implements `Sealed` for a type that is `Held` as it is.
macro_rules! held_as_it_is {
    ($([$($generics:tt)*] $type:ty;)+) => {$(
        impl<$($generics)*> sealed::Sealed for $type {
            fn enter(self, scope: &Scope) {
                scope.hold(self);
            }
        }
    )+};
}

held_as_it_is! {
    [] Listener;
    [] Scope;
    [T: Send + 'static] Task<T>;
    [T: Send + 'static] Fiber<T>;
}

impl Held for Listener {
    fn end(self: Box<Self>) {}
}

impl Held for Scope {
    fn end(self: Box<Self>) {
        self.close();
    }

    fn has_ended(&self) -> bool {
        // Scopes can keep each other, or themselves.
        self.0.0.kept.try_lock().is_some_and(|kept| kept.closed)
    }
}

impl<T: Send + 'static> Held for Task<T> {
    fn end(self: Box<Self>) {
        after_unlock(|| drop(self));
    }

    fn has_ended(&self) -> bool {
        self.is_finished()
    }
}

impl<T: Send + 'static> Held for Fiber<T> {
    fn end(self: Box<Self>) {
        after_unlock(|| drop(self));
    }

    fn has_ended(&self) -> bool {
        self.state() == FiberState::Done
    }
}

/// A chain, and its `Deferred` if the scope has that, which may cancel on drop.
struct Chain<D>(CancelHandle, D);

impl<D: Send + 'static> Held for Chain<D> {
    fn end(self: Box<Self>) {
        after_unlock(move || {
            self.0.cancel_because(CancelReason::Disposed);
            drop(self);
        });
    }
}

impl sealed::Sealed for CancelHandle {
    fn enter(self, scope: &Scope) {
        scope.hold_chain(self, ());
    }
}

impl<T: Send + 'static, E: Send + 'static> sealed::Sealed for Deferred<T, E> {
    fn enter(self, scope: &Scope) {
        scope.hold_chain(self.cancel_handle(), self);
    }
}
