//! Looking at the whole graph: to draw it, and to check it.

use std::{collections::HashMap, panic::Location, ptr};

use super::{
    Core, RegionId, Wiring,
    node::{Ptr, flag},
    ring::each_inner_source,
    transaction::Mode,
};
use crate::sync::atomic::Ordering::Relaxed;

/// One node, for a picture.
pub(crate) struct Sketch {
    pub(crate) kind: &'static str,
    pub(crate) name: Option<&'static str>,
    pub(crate) made_at: Option<&'static Location<'static>>,
    pub(crate) scope: Option<RegionId>,
    pub(crate) is_cell: bool,
    pub(crate) is_listener: bool,
    pub(crate) is_detached: bool,
    pub(crate) is_connected: bool,
    pub(crate) handles: u32,
    /// By their places in the list of sketches.
    pub(crate) inputs: Vec<(usize, Wiring)>,
}

impl Core {
    pub(crate) fn sketch(&self) -> Vec<Sketch> {
        let nodes = self.regions.all_nodes();
        let places: HashMap<Ptr, usize> = nodes.iter().copied().zip(0..).collect();
        let sketch = |node: Ptr| {
            let mut inputs = Vec::new();
            node.each_edge(|edge| inputs.extend(edge.source.get().map(|source| (places[&source], edge.wiring()))));
            Sketch {
                kind: node.vtable.kind,
                name: self.names.borrow().get(&node).copied(),
                #[cfg(debug_assertions)]
                made_at: Some(node.made_at),
                #[cfg(not(debug_assertions))]
                made_at: None,
                scope: node.scope(),
                is_cell: node.is(flag::CELL),
                is_listener: node.is(flag::LISTENER),
                is_detached: node.is(flag::DETACHED),
                is_connected: !node.is(flag::DEAD),
                handles: node.handles.load(Relaxed),
                inputs,
            }
        };
        nodes.into_iter().map(sketch).collect()
    }

    /// Panics if anything is out of order. For a graph at rest, whose handles no other thread is dropping.
    pub(crate) fn check_invariants(&self) {
        assert_eq!(self.mode.get(), Mode::Idle, "the invariants hold between transactions");
        self.check_work_lists();
        let nodes = self.regions.all_nodes();
        assert_eq!(nodes.len(), self.live.get(), "every node is in one region");
        assert!(!self.ranks_are_sparse(), "ranks stay bounded");
        nodes.iter().for_each(|node| self.check_node(*node));
        self.check_counts(&nodes);
        check_reachability(&nodes);
    }

    fn check_work_lists(&self) {
        let lists = [&self.touched, &self.due, &self.spent];
        assert!(lists.iter().all(|list| list.is_empty()) && self.buckets.borrow().is_empty(), "no node waits to run");
        assert!([&self.built, &self.enlisted, &self.loose].iter().all(|list| list.borrow().is_empty()));
        assert!(self.late.borrow().is_empty() && self.rewiring.borrow().is_empty());
        assert!(self.children.borrow().is_empty() && self.posted.borrow().is_empty() && self.queue.borrow().is_empty());
        assert!(!self.active.get() && !self.has_open_loops.get() && !self.has_garbage.get());
    }

    fn check_node(&self, node: Ptr) {
        let kind = node.vtable.kind;
        let passing = flag::INSTANT | flag::LATE | flag::ENLISTED | flag::BATCHED | flag::DOOMED | flag::LOOSE;
        assert!(!node.is(passing | flag::MARK | flag::HAS_SPARE), "a {kind} has flags {:b}", node.flags.get());
        assert_eq!(node.is(flag::DEAD), node.is(flag::STRIPPED), "exactly the dead have no operator");
        assert_eq!(node.is(flag::HAS_CURRENT), node.is(flag::CELL) && !node.is(flag::UNSTARTED));
        assert_eq!(node.is(flag::NAMED), self.names.borrow().contains_key(&node));
        assert_eq!(node.is(flag::HAS_WEAK), self.weak_nodes.borrow().contains_key(&node));
        assert_eq!(node.is(flag::IN_RING), self.rings.borrow().contains_key(&node));
        assert!(node.least_rank().unwrap_or(0) <= node.rank.get(), "a {kind} is ranked too low");
        assert!(node.rank.get() <= self.top_rank.get());
        let mut triggers = 0;
        node.each_edge(|edge| {
            assert!(edge.target() == node && !(node.is(flag::DEAD) && edge.source.get().is_some()));
            triggers += usize::from(edge.wiring().is_instant());
        });
        assert!(triggers <= 1 || node.is(flag::JOIN), "a {kind} with several triggers is a join");
    }

    fn check_counts(&self, nodes: &[Ptr]) {
        let mut refs: HashMap<Ptr, u32> = nodes.iter().map(|&node| (node, u32::from(node.has_handle()))).collect();
        let mut listed: HashMap<_, Ptr> =
            nodes.iter().flat_map(|&node| node.each_dependent().map(move |edge| (ptr::from_ref(edge), node))).collect();
        for node in nodes {
            node.each_edge(|edge| {
                let source = edge.source.get();
                let expected = source.filter(|_| edge.wiring() != Wiring::Read);
                assert_eq!(listed.remove(&ptr::from_ref(edge)), expected, "an edge is in its source's list");
                source.inspect(|source| *refs.get_mut(source).expect("a source is live") += 1);
            });
        }
        assert!(listed.is_empty(), "every dependent is live");
        for (_, ring) in self.rings.borrow().iter().filter(|(member, ring)| **member == ring.members[0]) {
            each_inner_source(&ring.members, |source| *refs.get_mut(&source).expect("a member is live") -= 1);
            assert_eq!(ring.needed.get(), ring.members.iter().filter(|member| member.refs.get() > 0).count());
        }
        for (node, refs) in refs {
            assert_eq!(node.refs.get(), refs, "the count of a {}", node.vtable.kind);
        }
    }
}

/// Counting must have freed exactly what a plain search from the handles does not find.
fn check_reachability(nodes: &[Ptr]) {
    let mut found: Vec<Ptr> = nodes.iter().copied().filter(|node| node.has_handle()).collect();
    while let Some(node) = found.pop() {
        if node.claim(flag::MARK) {
            node.each_edge(|edge| found.extend(edge.source.get()));
        }
    }
    let lost = nodes.iter().filter(|node| !node.is(flag::MARK)).count();
    nodes.iter().for_each(|node| node.clear(flag::MARK));
    assert_eq!(lost, 0, "nodes live that nothing needs");
}
