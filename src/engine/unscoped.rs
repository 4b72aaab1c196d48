//! Finds the nodes that belong to no scope, without spending memory on each of them.
//!
//! Most nodes have an input that never moves and that keeps its source alive. Such a node can always be found among
//! the dependents of that source. So only the other nodes are kept in a list, as *entry points* for a search: sinks,
//! computed cells, forward references, and nodes that have been disconnected.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
};

use super::{
    node::flag,
    raw::{Edge, Node, NodeRef, Nodes},
};
use crate::capacity::Shrink;

#[derive(Default)]
pub(super) struct Unscoped {
    /// The `place` of an entry point is its index here. The `place` of any other unscoped node is its serial number.
    entry_points: RefCell<Vec<EntryPoint>>,
    /// Serial numbers only put pictures in order, so they may wrap around.
    next_serial: Cell<u32>,
}

struct EntryPoint {
    node: NodeRef,
    serial: u32,
}

impl Unscoped {
    #[inline]
    pub(super) fn add(&self, node: Node<'_>, has_fixed_source: bool) {
        node.place.set(self.next_serial.replace(self.next_serial.get().wrapping_add(1)));
        node.set(flag::FOUND_BY_SOURCE);
        if !has_fixed_source {
            self.make_entry_point(node);
        }
    }

    /// Lists a node that could so far be found only through its source. It does nothing for any other node.
    #[inline(never)]
    pub(super) fn make_entry_point(&self, node: Node<'_>) {
        if node.is(flag::FOUND_BY_SOURCE) {
            node.clear(flag::FOUND_BY_SOURCE);
            let mut entry_points = self.entry_points.borrow_mut();
            let index = entry_points.len().try_into().expect("a graph has more than four billion nodes");
            entry_points.push(EntryPoint { node: node.to_ref(), serial: node.place.replace(index) });
        }
    }

    /// Removes an entry point that is about to be freed, and returns the last reference to it.
    pub(super) fn remove(&self, node: Node<'_>, nodes: &Nodes<'_>) -> NodeRef {
        let (index, mut entry_points) = (node.place.get(), self.entry_points.borrow_mut());
        let removed = entry_points.swap_remove(index as usize);
        if let Some(moved) = entry_points.get(index as usize) {
            nodes.get(&moved.node).place.set(index);
        }
        entry_points.shrink_if_sparse();
        removed.node
    }

    /// Returns every unscoped node, oldest first. `scoped` must be all the other nodes, since they may be sources.
    pub(super) fn all<'a>(&self, scoped: &[Node<'a>], nodes: &'a Nodes<'_>) -> Vec<Node<'a>> {
        let mut found: Vec<_> =
            self.entry_points.borrow().iter().map(|entry| (entry.serial, nodes.get(&entry.node))).collect();
        let mut to_search: Vec<_> = found.iter().map(|(_, node)| *node).chain(scoped.iter().copied()).collect();
        let mut seen = HashSet::new();
        while let Some(source) = to_search.pop() {
            for node in source.dependents().map(Edge::target) {
                if node.is(flag::FOUND_BY_SOURCE) && seen.insert(node) {
                    found.push((node.place.get(), node));
                    to_search.push(node);
                }
            }
        }
        found.sort_unstable();
        found.into_iter().map(|(_, node)| node).collect()
    }

    pub(super) fn check(&self, nodes: &Nodes<'_>) {
        for (index, entry) in self.entry_points.borrow().iter().enumerate() {
            let node = nodes.get(&entry.node);
            assert!(node.place.get() as usize == index && !node.is(flag::FOUND_BY_SOURCE));
        }
    }
}
