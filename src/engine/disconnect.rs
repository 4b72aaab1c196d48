//! Cutting nodes off from their inputs for good: when a scope closes, a transaction fails, or they are freed.

use super::{
    Core, Wiring,
    node::flag,
    raw::{Edge, Node},
};

impl Core {
    /// It also takes the nodes that end with these. It runs no user code: the next sweep drops their operators.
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
            self.cut_off(node);
            self.garbage.add_disconnected(node);
        }
        self.find_cycles(&out_of_cycles);
        leaving.into_iter().for_each(Node::call_disconnected);
    }

    /// For a node that has just been marked as disconnected, and is in no cycle.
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

    /// Takes an edge from its source. It must not be an inner edge of a cycle, which does not count there.
    #[inline]
    pub(super) fn detach(&self, edge: Edge<'_>) {
        if let Some(source) = edge.detach()
            && edge.wiring() != Wiring::Weak
        {
            self.release(source);
        }
    }
}
