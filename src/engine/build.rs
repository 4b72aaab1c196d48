//! Adds nodes to a graph. A new node behaves as if it had been there from the start of the transaction.

use std::{cell::Cell, panic::Location};

use smallvec::{SmallVec, smallvec};

use super::{
    AnyHandle, Core, Engine, Handle, Operator, Origin, Role, Sources, Wiring,
    fault::FirstPanic,
    node::{Bookkeeping, flag},
    raw::{Edge, Node},
    transaction::Mode,
};

/// A summary of a new node's sources.
#[derive(Default)]
struct Upstream {
    /// How many instantaneous inputs the node has, and the highest of their ranks.
    triggers: usize,
    rank: u32,
    has_disconnected: bool,
    /// Whether the node is among the dependents of a source that it keeps alive, through an edge that never moves.
    has_fixed_source: bool,
}

impl Node<'_> {
    /// Whether the node still needs its first value or input, and is not computing it right now.
    #[inline]
    pub(super) fn can_start(self) -> bool {
        self.has_only(flag::UNSTARTED, flag::UNSTARTED | flag::STARTING | flag::DISCONNECTED)
    }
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
        let flags = if self.mode.get() == Mode::Function { role.0 | self.count_built_by_function() } else { role.0 };
        let (nodes, mut upstream) = (self.nodes(), Upstream::default());
        let needed_by_its_handle = Bookkeeping { needs: Cell::new(1), ..Bookkeeping::default() };
        let note = |edge| self.note_source(edge, &mut upstream);
        let (handle, node) = nodes.allocate(operator, sources, (flags, needed_by_its_handle, origin), note);
        self.install(node, &upstream);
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
        self.nodes().typed(&handle).put_first(initial);
        handle
    }

    /// Calls `build` to add a node to the scope of `owner`. If `owner` is already disconnected, the new node is
    /// disconnected too.
    pub(crate) fn in_scope_of<T>(&self, owner: &AnyHandle, build: impl FnOnce() -> Handle<T>) -> Handle<T> {
        assert!(self.is_in_transaction());
        let nodes = self.nodes();
        let handle = self.regions.within_region_of(nodes.of(owner), build);
        if nodes.of(owner).is(flag::DISCONNECTED) {
            self.disconnect_one(nodes.of(handle.as_any()));
        }
        handle
    }

    #[inline]
    fn note_source(&self, edge: Edge<'_>, upstream: &mut Upstream) {
        let Some(source) = edge.source() else { return };
        if edge.wiring() == Wiring::Weak {
            source.set(flag::OUTLIVES_QUEUE)
        } else {
            self.retain(source)
        }
        upstream.has_fixed_source |= matches!(edge.wiring(), Wiring::Trigger | Wiring::Soft | Wiring::Late);
        upstream.has_disconnected |= source.is(flag::DISCONNECTED);
        if edge.wiring().is_instantaneous() {
            upstream.triggers += 1;
            upstream.rank = upstream.rank.max(source.rank.get());
        }
    }

    fn install(&self, node: Node<'_>, upstream: &Upstream) {
        self.regions.add(node, upstream.has_fixed_source);
        self.open_loops.note_new(node);
        if upstream.triggers > 1 {
            node.set(flag::JOIN);
        }
        self.ranks.set(node, upstream.rank + u32::from(node.is(flag::JOIN)));
        if self.has_ready() {
            self.catch_up_inputs(node);
        }
        self.record_built(node);
        self.start_alone(node);
        if upstream.has_disconnected && node.is(flag::ENDS_WITH_INPUT) {
            self.disconnect_one(node);
        }
    }

    #[inline(never)]
    fn catch_up_inputs(&self, node: Node<'_>) {
        node.each_edge(|edge| self.catch_up(edge));
    }

    #[cold]
    fn disconnect_one(&self, node: Node<'_>) {
        self.disconnect(vec![node]);
    }

    /// Records that the open transaction has built this node, and schedules the node if it must run in that
    /// transaction.
    #[inline(always)]
    pub(super) fn record_built(&self, node: Node<'_>) {
        self.transaction.add_built(node);
        if self.transaction.is_open() && node.has_only(flag::RUNS_WHEN_BUILT, flag::RUNS_WHEN_BUILT | flag::LISTENER) {
            node.set(flag::NEW);
            self.enqueue(node);
        }
    }

    /// Notifies the target of a new edge if its source has already fired in the open transaction.
    #[inline]
    pub(super) fn catch_up(&self, edge: Edge<'_>) {
        if self.transaction.is_open() && edge.source().is_some_and(|source| source.is(flag::FIRED)) {
            self.signal(edge);
        }
    }

    /// Gives `node` its first value if it can have one, and then starts every node that was waiting for that value.
    pub(super) fn start(&self, node: Node<'_>) {
        let mut waiting: SmallVec<[Node<'_>; 4]> = smallvec![node];
        // One function's panic must not leave the others without a value, in case the body catches it.
        let mut panic = FirstPanic::default();
        while let Some(node) = waiting.pop() {
            let mut started = false;
            panic.catch(|| started = self.start_alone(node));
            if started {
                let from = waiting.len();
                waiting.extend(node.dependents().map(Edge::target).filter(|target| target.is(flag::UNSTARTED)));
                waiting[from..].reverse();
            }
        }
        panic.resume();
    }

    /// Starts this node but not its dependents. Returns whether it was unstarted and has now started.
    #[inline]
    pub(super) fn start_alone(&self, node: Node<'_>) -> bool {
        node.can_start() && if node.is_built_by_recursion() { self.start_nested(node) } else { self.try_start(node) }
    }

    /// Starts a node with room on the stack. The function that computes a cell's first value can build another cell,
    /// and so on to any depth.
    #[inline(never)]
    fn start_nested(&self, node: Node<'_>) -> bool {
        self.nest(|| self.try_start(node))
    }

    fn try_start(&self, node: Node<'_>) -> bool {
        node.set(flag::STARTING);
        let _caller = self.enter_function_of_new(node);
        let start =
            || (!node.is(flag::SWITCH) || self.start_switch(node)) && (!node.is(flag::CELL) || node.call_first());
        let started = self.regions.within_region_of(node, || self.function(start));
        node.clear(if started { flag::STARTING | flag::UNSTARTED } else { flag::STARTING });
        started
    }
}
