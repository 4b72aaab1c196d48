//! Cuts nodes off from their inputs for good. That happens when their scope closes, when the transaction that built
//! them fails, or when they are freed.

use super::{
    Core, Wiring,
    node::flag,
    raw::{Edge, Node},
};

impl Core {
    /// Disconnects these nodes, and their dependents that have `ENDS_WITH_INPUT`. It runs no user code. The next sweep
    /// drops their operators.
    pub(super) fn disconnect(&self, mut leaving: Vec<Node<'_>>) {
        leaving.retain(|node| node.claim(flag::DISCONNECTED));
        let mut index = 0;
        while let Some(node) = leaving.get(index).copied() {
            let ends_too = |target: &Node<'_>| target.is(flag::ENDS_WITH_INPUT) && target.claim(flag::DISCONNECTED);
            leaving.extend(node.dependents().map(Edge::target).filter(ends_too));
            index += 1;
        }
        let nodes = self.nodes();
        let out_of_cycles = self.take_out_of_cycles(&leaving, &nodes);
        for &node in &leaving {
            self.regions.unscoped.make_entry_point(node);
            self.cut_off(node);
            self.garbage.add_disconnected(node);
        }
        self.find_cycles(&out_of_cycles);
        leaving.into_iter().for_each(Node::call_disconnected);
    }

    /// Detaches a node's inputs and clears its weak reference. The node must have just been marked as disconnected, and
    /// must be in no cycle.
    #[inline(always)]
    pub(super) fn cut_off(&self, node: Node<'_>) {
        node.each_edge(|edge| self.detach(edge));
        if node.is(flag::HAS_WEAK) {
            self.attachments.cut_weak(node);
        }
        if node.is(flag::DETACHED) {
            node.clear(flag::DETACHED);
            self.release(node);
        }
    }

    /// Detaches an edge and releases its source. It must not be an inner edge of a cycle, because those are not
    /// counted.
    #[inline]
    pub(super) fn detach(&self, edge: Edge<'_>) {
        if let Some(source) = edge.detach()
            && edge.wiring() != Wiring::Weak
        {
            self.release(source);
        }
    }
}
