//! Inspects the whole graph, to draw it or to check its invariants.

use std::collections::HashMap;

use super::{AnyHandle, Core, Origin, RegionId, WeakNode, Wiring, node::flag, raw::Node, transaction::Mode};

/// One node, for a picture.
pub(crate) struct NodeInfo {
    pub(crate) kind: &'static str,
    pub(crate) name: Option<&'static str>,
    pub(crate) made_at: Option<Origin>,
    pub(crate) scope: Option<RegionId>,
    pub(crate) is_cell: bool,
    pub(crate) is_listener: bool,
    pub(crate) is_detached: bool,
    pub(crate) is_connected: bool,
    /// A detached listener counts as having one.
    pub(crate) handles: u32,
    /// The node's inputs. Each source is given by its index in the list of all nodes.
    pub(crate) inputs: Vec<(usize, Wiring)>,
}

impl Core {
    /// Whether any node follows this one's firings.
    pub(crate) fn has_dependents(&self, handle: &AnyHandle) -> bool {
        self.nodes().of(handle).dependents().next().is_some()
    }

    /// Returns whether `test` holds for any dependent of this node. `test` receives the dependent's kind, and whether
    /// it has dependents of its own.
    pub(crate) fn any_dependent(&self, weak: &WeakNode, test: impl Fn(&str, bool) -> bool) -> bool {
        let passes = |node: Node<'_>| test(node.kind(), node.dependents().next().is_some());
        self.reach(weak, &self.nodes()).is_some_and(|node| node.dependents().any(|edge| passes(edge.target())))
    }

    pub(crate) fn describe_nodes(&self) -> Vec<NodeInfo> {
        let nodes = self.nodes();
        let all = self.regions.all_nodes(&nodes);
        let places: HashMap<_, usize> = all.iter().map(|node| node.key()).zip(0..).collect();
        let describe = |node: Node<'_>| {
            let mut inputs = Vec::new();
            node.each_edge(|edge| inputs.extend(edge.source().map(|source| (places[&source.key()], edge.wiring()))));
            NodeInfo {
                kind: node.kind(),
                name: self.attachments.name(node),
                made_at: node.made_at(),
                scope: self.regions.id_of(node),
                is_cell: node.is(flag::CELL),
                is_listener: node.is(flag::LISTENER),
                is_detached: node.is(flag::DETACHED),
                is_connected: !node.is(flag::DISCONNECTED),
                handles: node.handle_count() + u32::from(node.is(flag::DETACHED)),
                inputs,
            }
        };
        all.into_iter().map(describe).collect()
    }

    /// Panics if any invariant is broken. No transaction may be open, and no other thread may be dropping handles.
    #[cfg_attr(not(feature = "_invariants"), allow(dead_code))]
    pub(crate) fn check_invariants(&self) {
        assert_eq!(self.mode.get(), Mode::Idle, "the invariants hold between transactions");
        let nodes = self.nodes();
        let all = self.regions.all_nodes(&nodes);
        self.regions.check(self, &nodes);
        self.transaction.check(self, &all);
        self.sends.check(&all);
        self.recordings.check();
        self.children.check();
        self.queue.check();
        self.ranks.check(self, &all);
        self.switches.check(&all);
        self.open_loops.check();
        self.cycles.check(&all, &nodes);
        self.attachments.check(&all);
        self.garbage.check(self, &all);
    }
}
