//! Forward references, by which a node can be used before it is defined.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    marker::PhantomData,
};

use indexmap::IndexMap;

use super::{
    Choice, Core, Cx, Fire, Handle, Input, Operator, Origin, Role, When, Wire, Wiring, misuse,
    node::flag,
    rank::Cutting,
    raw::{Node, NodeKey, NodeRef, Nodes},
};

/// The forward references of the open transaction that have no definition yet.
#[derive(Default)]
pub(super) struct OpenLoops {
    /// Where each was made.
    origins: RefCell<IndexMap<NodeKey, Origin>>,
    any: Cell<bool>,
    /// The nodes built since the first was opened. No others can be on a new cycle.
    unsearched: RefCell<Vec<NodeRef>>,
}

impl OpenLoops {
    #[inline]
    pub(super) fn any(&self) -> bool {
        self.any.get()
    }

    #[inline]
    pub(super) fn note_new(&self, node: Node<'_>) {
        if self.any() {
            self.unsearched.borrow_mut().push(node.to_ref());
        }
    }

    #[inline]
    pub(super) fn insist_on_none(&self) {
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

    /// Returns the nodes that were built while any was open.
    pub(super) fn forget<'a>(&self, nodes: &'a Nodes<'_>) -> Vec<Node<'a>> {
        self.any.set(false);
        self.origins.take();
        self.unsearched.take().into_iter().map(|node| nodes.take(node)).collect()
    }

    pub(super) fn check(&self) {
        assert!(!self.any() && self.origins.borrow().is_empty() && self.unsearched.borrow().is_empty());
    }
}

/// The right to close one forward reference.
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
    /// `role` says whether it is a stream or a cell.
    pub(crate) fn forward<T: Clone + Send + Sync + 'static>(&self, origin: Origin, role: Role) -> Forward<T> {
        assert!(self.is_in_transaction());
        self.open_loops.any.set(true);
        let handle = self.add(origin, role | Role(flag::FORWARD), Wire::open(Wiring::Trigger), Relay(PhantomData));
        self.open_loops.origins.borrow_mut().insert(self.nodes().of(handle.as_any()).key(), origin);
        Forward(handle)
    }

    /// Does nothing once the transaction that made the reference has failed.
    pub(crate) fn close_loop<T: 'static>(&self, forward: Forward<T>, definition: &Handle<T>) {
        let (nodes, origins) = (self.nodes(), &self.open_loops.origins);
        let node = nodes.of(forward.0.as_any());
        let input = (node.inputs() as &dyn Any).downcast_ref().expect("a relay has one input");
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
        self.start(node);
    }
}
