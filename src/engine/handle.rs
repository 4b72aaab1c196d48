//! Operations on handles, and weak references to nodes.

use std::{cell::RefCell, collections::HashMap, fmt, ptr, sync::Arc};

use super::{
    AnyHandle, Core, Engine, Guarded, Handle, Wire, Wiring, misuse,
    node::flag,
    raw::{Node, NodeKey, NodeRef, Nodes},
};
use crate::capacity::Shrink;

const MIXED_GRAPHS: &str =
    "handles of two graphs were mixed: build both in one graph, or listen to one and send into the other";

#[cold]
pub(super) fn mixed_graphs() -> ! {
    misuse(MIXED_GRAPHS)
}

#[cold]
pub(super) fn no_value() -> ! {
    misuse(
        "this cell has no value, because it depends on a loop that has not been closed: read it with `snapshot`, or \
         sample it after the loop is closed",
    )
}

#[cold]
fn untracked_read() -> ! {
    misuse(
        "a computed cell's function called `sample` or `with`, and would not run again when that value changes: read \
         through the function's `Reader`",
    )
}

/// A weak reference through which code outside the graph can make a node run. It is cleared when the node is
/// disconnected.
#[derive(Clone)]
pub(crate) struct WeakNode(Arc<Guarded<RefCell<Option<NodeRef>>>>);

/// The names and weak references of nodes. Few nodes have either, so they are stored outside the nodes.
#[derive(Default)]
pub(super) struct Attachments {
    names: RefCell<HashMap<NodeKey, &'static str>>,
    weak_nodes: RefCell<HashMap<NodeKey, WeakNode>>,
}

impl Attachments {
    pub(super) fn name(&self, node: Node<'_>) -> Option<&'static str> {
        self.names.borrow().get(&node.key()).copied()
    }

    #[cold]
    pub(super) fn forget_name(&self, node: Node<'_>) {
        self.names.borrow_mut().remove(&node.key());
    }

    fn add_weak(&self, weak: WeakNode, node: Node<'_>) {
        assert!(!node.is(flag::LISTENER | flag::HAS_WEAK));
        if !node.is(flag::DISCONNECTED) {
            node.set(flag::HAS_WEAK);
            weak.0.get(node.core()).replace(Some(node.to_ref()));
            self.weak_nodes.borrow_mut().insert(node.key(), weak);
        }
    }

    #[cold]
    pub(super) fn cut_weak(&self, node: Node<'_>) {
        node.clear(flag::HAS_WEAK);
        if let Some(weak) = self.weak_nodes.borrow_mut().remove(&node.key()) {
            weak.0.get(node.core()).take();
        }
    }

    pub(super) fn shrink(&self) {
        self.names.borrow_mut().shrink_if_sparse();
        self.weak_nodes.borrow_mut().shrink_if_sparse();
    }

    pub(super) fn check(&self, all: &[Node<'_>]) {
        let with = |flag| all.iter().filter(move |node| node.is(flag)).map(|node| node.key());
        let (names, weak_nodes) = (self.names.borrow(), self.weak_nodes.borrow());
        assert_eq!(with(flag::NAMED).inspect(|key| assert!(names.contains_key(key))).count(), names.len());
        assert_eq!(with(flag::HAS_WEAK).inspect(|key| assert!(weak_nodes.contains_key(key))).count(), weak_nodes.len());
    }
}

impl AnyHandle {
    pub(crate) fn set_name(&self, name: &'static str) {
        let (engine, handle) = (self.engine(), self.clone());
        let give_name = move |core: &Core| {
            let nodes = core.nodes();
            let node = nodes.of(&handle);
            node.set(flag::NAMED);
            core.attachments.names.borrow_mut().insert(node.key(), name);
        };
        // Inside a transaction the name is set at once, because a panic message of that transaction may need it.
        if engine.is_entered() { engine.with_core(None, give_name) } else { engine.schedule_without_waiting(give_name) }
    }

    /// Formats the node for `Debug`. It leaves out whatever it could only learn by waiting for the lock.
    pub(crate) fn describe(&self, title: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut fields, (kind, made_at)) = (f.debug_struct(title), self.label());
        fields.field("kind", &kind);
        let known = self.engine().peek(|core| {
            let nodes = core.nodes();
            (core.attachments.name(nodes.of(self)), nodes.of(self).is(flag::DISCONNECTED))
        });
        if let Some((Some(name), _)) = known {
            fields.field("name", &name);
        }
        if let Some(made_at) = made_at {
            fields.field("made_at", &format_args!("{made_at}"));
        }
        match known {
            Some((_, is_disconnected)) => fields.field("connected", &!is_disconnected).finish(),
            None => fields.finish_non_exhaustive(),
        }
    }
}

impl<T> Handle<T> {
    #[inline]
    pub(crate) fn engine(&self) -> &Engine {
        self.as_any().engine()
    }

    pub(crate) fn wire(&self, wiring: Wiring) -> Wire<'_, T> {
        Wire::new(self, wiring)
    }

    pub(crate) fn trigger(&self) -> Wire<'_, T> {
        self.wire(Wiring::Trigger)
    }
}

impl Engine {
    /// Panics unless the handle is of this graph. It needs no lock.
    #[track_caller]
    pub(crate) fn assert_owns(&self, handle: &AnyHandle) {
        assert!(ptr::eq(handle.engine(), self), "{MIXED_GRAPHS}");
    }
}

impl Core {
    #[inline(always)]
    pub(super) fn last_handle_dropped(&self, node: NodeRef) {
        self.release(self.nodes().take(node));
    }

    /// Lends a cell's committed value, under the rules of [`Core::read`].
    #[inline]
    pub(crate) fn with_value<T, R>(&self, cell: &Handle<T>, read: impl FnOnce(&T) -> R) -> R {
        if self.recursion.is_computing() {
            untracked_read();
        }
        let nodes = self.nodes();
        match nodes.typed(cell).committed() {
            Some(value) => self.read(|| read(value)),
            None => no_value(),
        }
    }

    /// Calls `add` with a new weak reference. The reference leads to the node that `add` builds, once `add` has
    /// returned.
    #[inline]
    pub(super) fn add_with_weak<T, S>(&self, add: impl FnOnce(WeakNode) -> (Handle<T>, S)) -> (Handle<T>, S) {
        let weak = WeakNode(Arc::new(Guarded::new(self.engine(), RefCell::new(None))));
        let (handle, shared) = add(weak.clone());
        self.attachments.add_weak(weak, self.nodes().of(handle.as_any()));
        (handle, shared)
    }

    #[inline]
    pub(super) fn reach<'a>(&self, weak: &WeakNode, nodes: &'a Nodes<'_>) -> Option<Node<'a>> {
        weak.0.get(self).borrow().as_ref().map(|node| nodes.get(node))
    }

    /// Schedules the node to run in the open transaction. Returns `false` if it is disconnected.
    #[inline]
    pub(crate) fn wake(&self, weak: &WeakNode) -> bool {
        assert!(self.transaction.is_open());
        self.reach(weak, &self.nodes()).map(|node| self.enqueue(node)).is_some()
    }
}
