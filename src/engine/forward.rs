//! Forward references, by which a node can be used before it is defined.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    collections::{HashSet, VecDeque},
    marker::PhantomData,
};

use indexmap::IndexMap;

use super::{
    Choice, Core, Cx, Fire, Handle, Input, Operator, Origin, Restore, Role, When, Wire, Wiring,
    fault::FirstPanic,
    misuse,
    node::flag,
    rank::Cutting,
    raw::{Edge, Node, NodeKey, NodeRef, Nodes},
};
use crate::{capacity::Shrink, platform::usage};

/// The forward references of the open transaction that have no definition yet.
#[derive(Default)]
pub(super) struct OpenLoops {
    /// The location in the user's code that created each open loop.
    origins: RefCell<IndexMap<NodeKey, Origin>>,
    any: Cell<bool>,
    /// The nodes built since the first of these loops was opened. No other node can be on a new cycle.
    unsearched: RefCell<Vec<NodeRef>>,
    /// Whether a loop has just been closed, and the cells that waited for it are getting their first values.
    is_closing: Cell<bool>,
    /// The computed cells whose first run waits until no loop is open. It also holds the cells that such a run has
    /// started early, whose dependents have yet to be started.
    deferred: RefCell<VecDeque<NodeRef>>,
}

/// A guard that restores the hidden open loops when it is dropped.
pub(super) struct SetAside<'a>(&'a OpenLoops, OpenLoops);

impl Drop for SetAside<'_> {
    fn drop(&mut self) {
        self.0.swap(&self.1);
    }
}

impl OpenLoops {
    #[inline]
    pub(super) fn any(&self) -> bool {
        self.any.get()
    }

    #[inline]
    pub(super) fn note_new(&self, node: Node<'_>) {
        if self.any() {
            self.add_unsearched(node);
        }
    }

    #[cold]
    fn add_unsearched(&self, node: Node<'_>) {
        self.unsearched.borrow_mut().push(node.to_ref());
    }

    #[inline]
    pub(super) fn require_all_closed(&self) {
        if self.any() {
            self.left_open();
        }
    }

    #[cold]
    fn left_open(&self) -> ! {
        let origin = self.origins.borrow()[0];
        misuse(format!(
            "the forward reference made at {origin} was left open: call `close` on it before the transaction's body, \
             or the function that made it, returns"
        ))
    }

    /// Puts off a new computed cell's first run if necessary, and returns whether it did. What the cell will read is
    /// unknown, so it waits until all loops are closed and the cells in them have their first values.
    pub(super) fn defer(&self, cell: Node<'_>) -> bool {
        let waits = (self.any() || self.is_closing.get()) && cell.claim(flag::DEFERRED);
        if waits {
            self.deferred.borrow_mut().push_back(cell.to_ref());
        }
        waits
    }

    /// Hides the loops that one function has open from the functions that are about to run inside it.
    #[inline]
    pub(super) fn set_aside(&self) -> Option<SetAside<'_>> {
        self.any().then(|| {
            let aside = SetAside(self, Self::default());
            self.swap(&aside.1);
            aside
        })
    }

    fn swap(&self, other: &Self) {
        self.origins.swap(&other.origins);
        self.any.swap(&other.any);
        self.unsearched.swap(&other.unsearched);
        self.deferred.swap(&other.deferred);
    }

    /// Forgets the open loops of a transaction that has failed.
    pub(super) fn abandon(&self) {
        self.swap(&Self::default());
    }

    /// Resets the record after the last loop has closed, and returns the nodes that were built while any loop was open.
    fn forget<'a>(&self, nodes: &'a Nodes<'_>) -> Vec<Node<'a>> {
        self.any.set(false);
        self.origins.take();
        self.unsearched.take().into_iter().map(|node| nodes.take(node)).collect()
    }

    pub(super) fn check(&self) {
        assert!(!self.any() && self.origins.borrow().is_empty() && self.unsearched.borrow().is_empty());
        assert!(!self.is_closing.get() && self.deferred.borrow().is_empty());
    }
}

/// A forward reference that has yet to be closed.
pub(crate) struct Forward<T>(Handle<T>);

impl<T> Forward<T> {
    pub(crate) fn handle(&self) -> &Handle<T> {
        &self.0
    }
}

/// The operator of a forward reference, which passes on what its definition does.
struct Relay<T>(PhantomData<fn(T) -> T>);

impl<T: Clone + Send + Sync + 'static> Operator for Relay<T> {
    type Inputs = Input<T>;
    type Output = T;
    const KIND: &'static str = "loop";

    fn first(&mut self, definition: &Input<T>) -> Option<T> {
        definition.value(When::Before).cloned()
    }

    fn run<'a>(&mut self, definition: &'a Input<T>, _: Cx<'a, T>) -> Fire<'a, T> {
        Fire::pass(definition.fired())
    }
}

impl Core {
    /// Adds a forward reference. `role` says whether it is a stream or a cell.
    pub(crate) fn forward<T: Clone + Send + Sync + 'static>(&self, origin: Origin, role: Role) -> Forward<T> {
        usage::LOOPS.mark();
        assert!(self.is_in_transaction());
        self.open_loops.any.set(true);
        let handle = self.add(origin, role | Role(flag::FORWARD), Wire::open(Wiring::Trigger), Relay(PhantomData));
        self.open_loops.origins.borrow_mut().insert(self.nodes().of(handle.as_any()).key(), origin);
        Forward(handle)
    }

    /// Gives a forward reference its definition. It does nothing if the transaction that made the reference has failed.
    pub(crate) fn close_loop<T: 'static>(&self, forward: Forward<T>, definition: &Handle<T>) {
        let (nodes, origins) = (self.nodes(), &self.open_loops.origins);
        let node = nodes.of(forward.0.as_any());
        let input = (node.inputs() as &dyn Any).downcast_ref().expect("a relay's input has the wrong type");
        let link = Choice::new(input, definition).resolve();
        if !origins.borrow().contains_key(&node.key()) {
            return;
        }
        if !node.is(flag::DISCONNECTED) {
            self.connect(link, Cutting::Forbidden);
            self.catch_up(link.edge());
        }
        origins.borrow_mut().swap_remove(&node.key());
        if origins.borrow().is_empty() {
            self.find_cycles(&self.open_loops.forget(&nodes));
        }
        let is_nested = self.open_loops.is_closing.get();
        let _closing = Restore::set(&self.open_loops.is_closing, true);
        let mut panic = FirstPanic::default();
        panic.catch(|| self.start(node));
        if !is_nested {
            self.start_deferred(&mut panic);
        }
        panic.resume();
    }

    /// Starts the computed cells that were put off. It does nothing while a loop is open.
    fn start_deferred(&self, panic: &mut FirstPanic) {
        let (nodes, deferred) = (self.nodes(), &self.open_loops.deferred);
        while !self.open_loops.any() {
            let Some(cell) = deferred.borrow_mut().pop_front().map(|cell| nodes.take(cell)) else { break };
            if cell.is(flag::UNSTARTED) {
                panic.catch(|| self.start(cell));
            } else {
                let waiting: Vec<_> = cell.dependents().map(Edge::target).filter(|node| node.can_start()).collect();
                waiting.into_iter().for_each(|node| _ = panic.catch(|| self.start(node)));
            }
        }
        deferred.borrow_mut().shrink_if_sparse();
    }

    /// Starts `cell`, and only the nodes that it needs, because a computed cell reads it in its first run while loops
    /// are closing. Returns whether `cell` now has a value.
    pub(super) fn start_ahead(&self, cell: Node<'_>) -> bool {
        if !self.open_loops.is_closing.get() {
            return false;
        }
        let mut seen = HashSet::new();
        // Each node comes with whether its inputs have been tried.
        let mut stack = vec![(cell, false)];
        while let Some((node, are_inputs_tried)) = stack.pop() {
            if !node.can_start() || !are_inputs_tried && !seen.insert(node) {
                continue;
            }
            if are_inputs_tried && self.nest(|| self.start_alone(node)) {
                self.open_loops.deferred.borrow_mut().push_back(node.to_ref());
                continue;
            }
            // Trying to start a switch gives it its first inputs, and those may have to be started too.
            let mut untried = Vec::new();
            node.each_edge(|edge| {
                untried.extend(edge.source().filter(|input| input.can_start() && !seen.contains(input)))
            });
            if !are_inputs_tried || !untried.is_empty() {
                stack.push((node, true));
                stack.extend(untried.into_iter().map(|input| (input, false)));
            }
        }
        !cell.is(flag::UNSTARTED)
    }
}
