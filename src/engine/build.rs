//! Adding a node, as if it had been there from the start of the instant.

use std::panic::Location;

use smallvec::{SmallVec, smallvec};

use super::{
    Agenda, AnyHandle, Core, Engine, Handle, Inputs, Operator, Restore, Role, Sources,
    edge::Edge,
    fault::Faults,
    node::{Ptr, Slot, flag},
};

/// Where in the user's code a node is made.
pub(crate) type Origin = &'static Location<'static>;

/// What a new node's edges lead to.
#[derive(Default)]
struct Links {
    /// How many instantaneous inputs it has, and the highest of their ranks.
    triggers: usize,
    rank: u32,
    /// Some source is disconnected.
    orphaned: bool,
}

impl Engine {
    /// Adds one node, in the open transaction or in one of its own.
    #[track_caller]
    pub(crate) fn add<O: Operator>(
        &self,
        role: Role,
        sources: impl Sources<Inputs = O::Inputs>,
        operator: O,
    ) -> Handle<O::Output> {
        let origin = Location::caller();
        self.transaction(|core| core.add(origin, role, sources, operator))
    }
}

impl Core {
    /// Adds a node in the open transaction.
    pub(crate) fn add<O: Operator>(
        &self,
        origin: Origin,
        role: Role,
        sources: impl Sources<Inputs = O::Inputs>,
        operator: O,
    ) -> Handle<O::Output> {
        assert!(self.is_in_transaction());
        let inputs = sources.plan(self);
        let node = Ptr::allocate(operator, inputs, role.0, self.regions.current(), origin);
        // SAFETY: the node was made for `O`, with one handle.
        let handle = unsafe { Handle::adopt(node) };
        let mut links = Links::default();
        // SAFETY: the node was made for `O`, and has not run.
        unsafe { node.parts::<O>() }.1.each_edge(&mut |edge| self.link(node, edge, &mut links));
        self.install(node, &links);
        handle
    }

    /// Adds a cell that has its first value already.
    pub(crate) fn add_cell<O: Operator>(
        &self,
        origin: Origin,
        initial: O::Output,
        sources: impl Sources<Inputs = O::Inputs>,
        operator: O,
    ) -> Handle<O::Output> {
        let handle = self.add(origin, Role(flag::CELL), sources, operator);
        // SAFETY: Typed. The node has not run, and nothing else knows of it.
        unsafe { self.own(handle.as_any()).put(Slot::Current, initial) };
        handle
    }

    /// Has `build` add a node that shares the scope of `owner`, and is disconnected if that already is.
    pub(crate) fn beside<T>(&self, owner: &AnyHandle, build: impl FnOnce() -> Handle<T>) -> Handle<T> {
        let owner = self.own(owner);
        let handle = self.regions.within_that_of(owner, build);
        if owner.is(flag::DEAD) {
            self.disconnect(&[self.own(handle.as_any())]);
        }
        handle
    }

    fn link(&self, node: Ptr, edge: &Edge, links: &mut Links) {
        let wiring = edge.wiring();
        edge.aim(node, wiring);
        if let Some(source) = edge.source.take() {
            self.attach(edge, source);
            links.orphaned |= source.is(flag::DEAD);
            if wiring.is_instant() {
                (links.triggers, links.rank) = (links.triggers + 1, links.rank.max(source.rank.get()));
            }
        }
    }

    fn install(&self, node: Ptr, &Links { triggers, rank, orphaned }: &Links) {
        if self.live.replace(self.live.get() + 1) == 0 {
            self.keep_alive.set(Some(self.engine().share()));
        }
        self.regions.add(node);
        if self.has_open_loops.get() {
            node.set(flag::LOOSE);
            self.loose.borrow_mut().push(node);
        }
        if triggers > 1 {
            node.set(flag::JOIN);
        }
        self.set_rank(node, rank + u32::from(node.is(flag::JOIN)));
        if !self.touched.is_empty() {
            node.each_edge(|edge| self.catch_up(edge));
        }
        self.welcome(node);
        self.start_alone(node);
        if orphaned && node.is(flag::ENDS_WITH_INPUT) {
            self.disconnect(&[node]);
        }
    }

    /// Makes a node one of those that the open transaction has built.
    #[inline(always)]
    pub(super) fn welcome(&self, node: Ptr) {
        self.agenda.add(Agenda::BUILT);
        self.built.borrow_mut().push(node);
        if self.active.get() && node.flags.get() & (flag::RUNS_WHEN_BUILT | flag::LISTENER) == flag::RUNS_WHEN_BUILT {
            node.set(flag::NEW);
            self.enqueue(node);
        }
    }

    /// Gives a new edge the firing that its source has already had in this instant.
    pub(super) fn catch_up(&self, edge: &Edge) {
        if edge.source.get().is_some_and(|source| source.is(flag::FIRED)) {
            self.signal(edge.target(), edge.wiring());
        }
    }

    /// Gives a first value to `node` if it can have one, and then to all that waited for that.
    pub(super) fn start(&self, node: Ptr) {
        let mut waiting: SmallVec<[Ptr; 4]> = smallvec![node];
        // One function's panic must not leave the others without a value, in case the body catches it.
        let mut faults = Faults::default();
        while let Some(node) = waiting.pop() {
            let mut started = false;
            faults.catch(|| started = self.start_alone(node));
            if started {
                let from = waiting.len();
                waiting.extend(node.each_dependent().map(Edge::target).filter(|target| target.is(flag::UNSTARTED)));
                waiting[from..].reverse();
            }
        }
        faults.resume();
    }

    /// Returns whether the node was waiting, and has now started.
    #[inline]
    fn start_alone(&self, node: Ptr) -> bool {
        let waits = node.flags.get() & (flag::UNSTARTED | flag::STARTING | flag::DEAD) == flag::UNSTARTED;
        let started = waits && self.try_start(node);
        if started {
            node.clear(flag::UNSTARTED);
        }
        started
    }

    fn try_start(&self, node: Ptr) -> bool {
        if node.is(flag::SWITCH) && !self.start_switch(node) {
            return false;
        }
        if !node.is(flag::CELL) {
            return true;
        }
        // If the function panics this stays set, and the cell never has a value.
        node.set(flag::STARTING);
        let _region = Restore::set(&self.regions.current, node.region);
        // SAFETY: the node is not dead. It has never run, and `STARTING` keeps a second start out (Alone).
        let started = self.function(|| unsafe { (node.vtable.start)(node) });
        node.clear(flag::STARTING);
        started
    }
}
