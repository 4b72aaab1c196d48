//! Ending a part of a program all at once.

pub(crate) mod rows;
mod scoped;

use std::{
    cell::Cell,
    collections::BTreeMap,
    fmt, mem,
    sync::{Arc, Weak},
};

use super::Graph;
use crate::{
    engine::{Core, Engine, RegionId, after_unlock},
    sync::{Mutex, thread_local},
};

/// Owns a part of a graph, and the work that goes with it, until it is closed.
///
/// Most nodes need no scope, because they are freed when nothing reads them. Use a scope to end nodes that are still
/// being read, or to free a loop whose own closures or values hold a handle to it.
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

struct CloseOnDrop(Arc<ScopeState>);

struct ScopeState {
    engine: Arc<Engine>,
    region: RegionId,
    /// The scope that this is a child of, and its place among that one's children.
    parent: Option<(Weak<ScopeState>, u64)>,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    closed: bool,
    /// Both maps are keyed by place. Places count up, so the maps are in the order of insertion.
    things: BTreeMap<u64, Box<dyn Held>>,
    children: BTreeMap<u64, Arc<ScopeState>>,
    last_place: u64,
    /// The position at which the next search for members that have already ended begins.
    search_from: u64,
}

/// What a [`Scope`] can end: a [`Listener`](crate::Listener), [`Pipeline`](crate::Pipeline),
/// [`Deferred`](crate::Deferred), [`CancelHandle`](crate::promise::CancelHandle), [`Task`](crate::Task),
/// [`Fiber`](crate::fiber::Fiber) or another `Scope`. No other crate can implement it.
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
    /// Ends the thing. This is called under the graph's lock, unless the scope was already closed when it was given the
    /// thing.
    fn end(self: Box<Self>);

    /// Whether the thing has ended by itself. This must not take any lock that is held while user code runs.
    fn has_ended(&self) -> bool {
        false
    }
}

impl Graph {
    /// Returns a new, empty scope.
    pub fn scope(&self) -> Scope {
        Scope(Arc::new(CloseOnDrop(ScopeState::new(&self.0, None))))
    }
}

impl Scope {
    /// Runs `body` in a transaction. The nodes and pipelines that it builds belong to this scope, and so do those that
    /// their functions and listeners build later.
    ///
    /// The scope ends them when it closes, but it does not keep them alive until then. Pass each listener to
    /// [`keep`](Self::keep), or [`detach`](crate::Listener::detach) it. If the scope is already closed, the new nodes
    /// are disconnected when the transaction ends.
    ///
    /// A pipeline's streams and cells always belong to the pipeline's scope, whoever asks for them. Likewise, the
    /// result of [`Router::select`](crate::Router::select) belongs to the router's scope.
    ///
    /// # Panics
    ///
    /// Panics in the same cases as [`Graph::transaction`].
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

    /// Returns a scope that closes when this one does, or when its own last clone is dropped. The child of a closed
    /// scope starts closed.
    ///
    /// A child does not keep its parent open, and a closed child uses no memory in its parent.
    ///
    /// ```
    /// let graph = seltzer::Graph::new();
    /// let (input, numbers) = graph.stream_sink();
    /// let window = graph.scope();
    /// let tab = window.child();
    /// let last = tab.build(|| numbers.hold(0));
    ///
    /// window.close();
    /// input.send(1);
    /// assert_eq!(last.sample(), 0);
    /// ```
    pub fn child(&self) -> Scope {
        let parent = &self.0.0;
        let mut kept = parent.kept.lock();
        let place = kept.next_place();
        let child = ScopeState::new(&parent.engine, Some((Arc::downgrade(parent), place)));
        if kept.closed {
            child.kept.lock().closed = true;
        } else {
            kept.children.insert(place, child.clone());
        }
        Scope(Arc::new(CloseOnDrop(child)))
    }

    /// Calls `f` once, after the scope has closed and the graph's lock is released. If the scope is already closed, `f`
    /// is called at once.
    ///
    /// A child's callbacks are called before its parent's. The callbacks of one scope are called in the order in which
    /// they were added. A panic in `f` goes to the graph's `on_panic`.
    #[doc(alias = "on_cleanup")]
    pub fn on_close(&self, f: impl FnOnce() + Send + 'static) {
        let engine = self.0.0.engine.clone();
        self.hold(OnClose(move || _ = engine.contain(f)));
    }

    /// Closes the scope. This [ends its pipelines](crate::Pipeline#how-a-pipeline-ends) and everything that it keeps,
    /// and disconnects the nodes that it built.
    ///
    /// Afterwards its streams never fire, and its cells keep their last value. [`to_async`](crate::Stream::to_async)
    /// and [`Watch::changed`](crate::Watch::changed) end, and [`next`](crate::Stream::next) is canceled. Using the
    /// remaining handles does not panic. A value that is waiting in one of its time operators, such as
    /// [`debounce`](crate::Stream::debounce), is lost.
    ///
    /// Inside a transaction or a listener, the closing is queued like posted work. Dropping the last clone of a scope
    /// also closes it.
    ///
    /// If the scope's nodes are part of a larger loop, closing usually takes time in proportion to the nodes that leave
    /// the loop. Now and then it searches the whole loop, about log n times while n such scopes close.
    #[doc(alias = "dispose")]
    pub fn close(&self) {
        let state = self.0.0.clone();
        self.0.0.engine.schedule(move |core| state.close(core));
    }

    /// Closes `scopes` in the middle of another scope's closing, as if they were its children.
    ///
    /// Each of them may own more such scopes. Those that are nested too deeply for the stack close a little later, but
    /// before any other queued work.
    pub(crate) fn close_as_children(core: &Core, scopes: Vec<Scope>) {
        const DEEPEST: u32 = 16;
        thread_local! {
            static DEPTH: Cell<u32> = const { Cell::new(0) };
        }

        let depth = DEPTH.with(Cell::get);
        if depth == DEEPEST {
            return core.schedule_first(|core| Self::close_as_children(core, scopes));
        }
        DEPTH.with(|now| now.set(depth + 1));
        for scope in scopes {
            // `close` catches every panic, so the depth is always restored.
            scope.0.0.clone().close(core);
        }
        DEPTH.with(|now| now.set(depth));
    }

    /// Keeps `thing` and returns its place. If the scope is closed, it ends the thing at once and returns `None`.
    pub(crate) fn hold(&self, thing: impl Held) -> Option<u64> {
        let mut kept = self.0.0.kept.lock();
        if kept.closed {
            drop(kept);
            Box::new(thing).end();
            return None;
        }
        let _ended = kept.take_some_ended();
        let place = kept.next_place();
        kept.things.insert(place, Box::new(thing));
        drop(kept);
        Some(place)
    }
}

struct OnClose<F>(F);

impl<F: FnOnce() + Send + 'static> Held for OnClose<F> {
    fn end(self: Box<Self>) {
        after_unlock(self.0);
    }
}

impl Kept {
    fn next_place(&mut self) -> u64 {
        self.last_place += 1;
        self.last_place
    }

    /// Removes things that have ended by themselves. The search continues from where it last stopped, until it has
    /// passed a few live things. It therefore advances faster than things are added, at a constant cost for each.
    fn take_some_ended(&mut self) -> Vec<Box<dyn Held>> {
        const LIVE_ONES_PASSED: usize = 3;

        let (mut ended, mut passed) = (Vec::new(), 0);
        while passed < LIVE_ONES_PASSED.min(self.things.len()) {
            let next = self.things.range(self.search_from..).next().or_else(|| self.things.first_key_value());
            let Some((&place, thing)) = next else { break };
            self.search_from = place + 1;
            if thing.has_ended() {
                ended.extend(self.things.remove(&place));
            } else {
                passed += 1;
            }
        }
        ended
    }
}

impl ScopeState {
    fn new(engine: &Arc<Engine>, parent: Option<(Weak<ScopeState>, u64)>) -> Arc<Self> {
        Arc::new(Self { engine: engine.clone(), region: RegionId::fresh(), parent, kept: Mutex::default() })
    }

    fn is_closed(&self) -> bool {
        self.kept.lock().closed
    }

    /// Closes this scope and all its descendants, each child before its parent, with no other work in between.
    fn close(self: Arc<Self>, core: &Core) {
        if let Some((parent, place)) = &self.parent
            && let Some(parent) = parent.upgrade()
        {
            parent.kept.lock().children.remove(place);
        }
        let (mut to_visit, mut closing) = (vec![self], Vec::new());
        while let Some(scope) = to_visit.pop() {
            let kept = mem::replace(&mut *scope.kept.lock(), Kept { closed: true, ..Kept::default() });
            to_visit.extend(kept.children.into_values());
            closing.push((scope.region, kept.things));
        }
        while let Some((region, things)) = closing.pop() {
            for thing in things.into_values() {
                core.engine().contain(|| thing.end());
            }
            core.engine().contain(|| core.close_region(region));
        }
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
