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
    /// The scope that this is a child of, and its place among that one's children.
    parent: Option<(Weak<State>, u64)>,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    closed: bool,
    /// By place. Places count up, so both maps are in the order of arrival.
    things: BTreeMap<u64, Box<dyn Held>>,
    children: BTreeMap<u64, Arc<State>>,
    last_place: u64,
    /// The place at which the search for things that have ended by themselves goes on.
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
        Scope(Arc::new(CloseOnDrop(State::new(&self.0, None))))
    }
}

impl Scope {
    /// Runs `body` in a transaction. The scope takes the nodes and pipelines that it builds, and those that their
    /// functions build later.
    ///
    /// It ends them when it closes, but keeps none alive: [`keep`](Self::keep) or [`detach`](crate::Listener::detach) the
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

    /// A scope that closes with this one, or when its own last clone is dropped. A closed scope's child is closed.
    ///
    /// A child does not keep its parent open, and once closed it leaves nothing behind there.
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
        let child = State::new(&parent.engine, Some((Arc::downgrade(parent), place)));
        if kept.closed {
            child.kept.lock().closed = true;
        } else {
            kept.children.insert(place, child.clone());
        }
        Scope(Arc::new(CloseOnDrop(child)))
    }

    /// Calls `f` once, when the scope has closed and the graph is unlocked; at once if it is closed already.
    ///
    /// A child's functions are called before its parent's, and one scope's in the order given. A panic in `f` goes to
    /// the graph's `on_panic`.
    #[doc(alias = "on_cleanup")]
    pub fn on_close(&self, f: impl FnOnce() + Send + 'static) {
        let engine = self.0.0.engine.clone();
        self.hold(OnClose(move || _ = engine.contain(f)));
    }

    /// [Ends](crate::Pipeline#how-a-pipeline-ends) the scope's pipelines and all that it keeps, and disconnects what it built. Afterwards those streams
    /// are silent, and those cells keep their last value.
    ///
    /// Inside a transaction or a listener it takes its turn, like posted work. Dropping the last clone does the same.
    #[doc(alias = "dispose")]
    pub fn close(&self) {
        let state = self.0.0.clone();
        self.0.0.engine.schedule(move |core| state.close(core));
    }

    /// Closes `scopes` in the middle of another scope's closing, as if they were its children.
    ///
    /// Each may own more such scopes. Those too deep for the stack close a little later, but before other work.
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
            // It contains every panic, so the depth is always put back.
            scope.0.0.clone().close(core);
        }
        DEPTH.with(|now| now.set(depth));
    }

    /// Returns the thing's place, unless it was ended at once.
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

    /// Goes through the things from where it last stopped, and takes out those that have ended, until it has passed a
    /// few that have not. So the search outruns the arrivals, and looks at only a few things for each.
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

impl State {
    fn new(engine: &Arc<Engine>, parent: Option<(Weak<State>, u64)>) -> Arc<Self> {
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
