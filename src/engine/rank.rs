//! Keeps ranks in order as edges are added and removed. This is also where an instantaneous cycle is detected.

use std::{cell::Cell, cmp::Reverse, collections::BinaryHeap, iter};

use super::{
    Core, Wiring,
    commit::ExtraWork,
    node::flag,
    paths::PathSearch,
    raw::{Edge, Link, Node},
};

/// A search or a raise that looks at no more edges than this is cheap enough to repeat.
const LITTLE_WORK: usize = 32;

#[derive(Default)]
pub(super) struct Ranks {
    /// An upper bound on the ranks of all nodes.
    top: Cell<u32>,
}

impl Ranks {
    #[inline]
    pub(super) fn set(&self, node: Node<'_>, rank: u32) {
        node.rank.set(rank);
        self.top.set(self.top.get().max(rank));
    }

    pub(super) fn check(&self, core: &Core, all: &[Node<'_>]) {
        assert!(!core.ranks_are_sparse(), "ranks stay bounded");
        for node in all {
            let (kind, mut triggers) = (node.kind(), 0);
            node.each_edge(|edge| triggers += usize::from(edge.wiring().is_instantaneous()));
            assert!(triggers <= 1 || node.is(flag::JOIN), "a {kind} with several triggers is a join");
            assert!(node.least_rank().unwrap_or(0) <= node.rank.get(), "a {kind} is ranked too low");
            assert!(node.rank.get() <= self.top.get() && !node.is(flag::MARK));
        }
    }
}

/// Whether the engine may try to break an apparent instantaneous cycle. It can detach an edge from a switch that has
/// yet to choose in this transaction, or run computed cells ahead of their turn. The switch gets its edge back when its
/// turn comes, so this is allowed only during propagation.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cutting {
    Allowed,
    Forbidden,
}

impl<'a> Node<'a> {
    /// The lowest rank that this node may have with `source` as an instantaneous input.
    fn rank_after(self, source: Node<'_>) -> u32 {
        source.rank.get() + u32::from(self.is(flag::JOIN))
    }

    fn instantaneous_dependents(self) -> impl Iterator<Item = Node<'a>> {
        self.dependents().filter(|edge| edge.wiring().is_instantaneous()).map(Edge::target)
    }

    /// The lowest rank that its inputs allow, or `None` if it has no instantaneous input.
    fn least_rank(self) -> Option<u32> {
        let mut least = None;
        self.each_edge(|edge| {
            let source = edge.source().filter(|_| edge.wiring().is_instantaneous());
            least = least.max(source.map(|source| self.rank_after(source)));
        });
        least
    }
}

impl Core {
    /// Attaches an instantaneous edge whose target may already have dependents. Reports misuse if that closes a cycle.
    pub(super) fn connect(&self, link: Link<'_>, cutting: Cutting) {
        self.prepare_edge(link.source(), link.edge().target(), cutting);
        link.attach();
    }

    /// Adjusts ranks and retains `source` for a new instantaneous edge, but does not attach the edge. Reports misuse if
    /// it would close a cycle.
    #[inline]
    pub(super) fn prepare_edge(&self, source: Node<'_>, target: Node<'_>, cutting: Cutting) {
        if source.rank.get() >= target.rank.get() {
            self.put_in_order(source, target, cutting);
        }
        self.retain(source);
    }

    #[inline(never)]
    fn put_in_order(&self, source: Node<'_>, target: Node<'_>, cutting: Cutting) {
        // A new computed cell usually has no dependents yet, so it can close no cycle and nothing else must be raised.
        if target.is(flag::STARTING) && target != source && target.dependents().next().is_none() {
            return self.change_rank(target, target.rank_after(source));
        }
        let searched = self.break_cycles(source, target, cutting);
        // A node with one input may share that input's rank. After a long search it gets a higher one, or the next edge
        // from that rank would repeat the search.
        let rank = if searched > LITTLE_WORK { source.rank.get() + 1 } else { target.rank_after(source) };
        if rank > target.rank.get() {
            self.raise(target, rank);
        }
    }

    /// Breaks every instantaneous path from `target` to `source`, and reports misuse if it cannot. Returns how many
    /// edges it looked at.
    fn break_cycles(&self, source: Node<'_>, target: Node<'_>, cutting: Cutting) -> usize {
        // A switch that has yet to choose in this transaction may be about to leave the cycle.
        let is_undecided = |edge: &Edge<'_>| {
            cutting == Cutting::Allowed
                && matches!(edge.wiring(), Wiring::Follow | Wiring::Member)
                && edge.target().has_yet_to_choose()
        };
        let (mut search, mut may_run) = (PathSearch::new(target, source), cutting == Cutting::Allowed);
        while let Some(path) = search.next_path() {
            if let Some(place) = path.iter().position(is_undecided) {
                self.cut_until_its_turn(search.go_on_without(place));
            } else if may_run && path.iter().any(|edge| edge.target().is(flag::COMPUTED)) {
                // A computed cell may also be about to leave the cycle, but only running it can tell.
                drop(search);
                self.run_ahead(target, source);
                (search, may_run) = (PathSearch::new(target, source), false);
            } else if let Some(place) = path.iter().position(|edge| edge.wiring() == Wiring::Soft) {
                search.go_on_without(place).make_late();
            } else {
                self.refuse_cycle(iter::once(target).chain(path.iter().map(|edge| edge.target())).collect());
            }
        }
        search.edges_seen()
    }

    /// Gives a node at least this rank, and raises what is downstream of it as far as that needs.
    ///
    /// If that takes much work, it raises the ranks again and leaves gaps in proportion to the work. Later raises from
    /// upstream then stop at a gap, so a chain that grows at its head costs O(n log n) rather than O(n²).
    fn raise(&self, node: Node<'_>, rank: u32) {
        self.transaction.extra_work.add(ExtraWork::OTHER);
        let mut gap = 0;
        loop {
            let work = self.raise_with_gaps(node, rank + gap, gap);
            let wanted = (work / 2).min(self.live_nodes()) as u32;
            let has_room = (self.ranks.top.get() as usize) < 2 * self.sparse_rank();
            if work <= LITTLE_WORK || wanted <= 2 * gap || !has_room {
                return;
            }
            gap = wanted;
        }
    }

    /// Makes one pass of raising, and returns how many edges it looked at. Nodes are visited in their old order, so
    /// each is raised once however many paths lead to it. The pass leaves `gap` ranks unused each time that its work
    /// has grown sixteenfold.
    fn raise_with_gaps(&self, node: Node<'_>, rank: u32, gap: u32) -> usize {
        let (mut work, mut work_at_next_gap) = (0, LITTLE_WORK);
        let (mut highest, mut end_of_gap) = (0, 0);
        let mut waiting = BinaryHeap::new();
        let mut next = Some(node);
        self.change_rank(node, rank);
        while let Some(source) = next {
            source.clear(flag::MARK);
            if gap > 0 {
                let work_with_this = work + source.dependents().count();
                if work_with_this > work_at_next_gap {
                    work_at_next_gap = work_with_this.saturating_mul(16);
                    end_of_gap = highest + gap;
                }
                if source.rank.get() < end_of_gap {
                    self.change_rank(source, end_of_gap);
                }
                highest = highest.max(source.rank.get());
            }
            for edge in source.dependents() {
                work += 1;
                let target = edge.target();
                if edge.wiring().is_instantaneous() && target.rank_after(source) > target.rank.get() {
                    if target.claim(flag::MARK) {
                        waiting.push((Reverse(target.rank.get()), target));
                    }
                    self.change_rank(target, target.rank_after(source));
                }
            }
            next = waiting.pop().map(|(_, node)| node);
        }
        work
    }

    /// Sets a node's rank. A waiting join moves to the list of its new rank.
    fn change_rank(&self, node: Node<'_>, rank: u32) {
        let was_waiting = self.remove_waiting(node);
        self.ranks.set(node, rank);
        if was_waiting {
            self.wait_for_rank(node);
        }
    }

    /// Whether the ranks should be renumbered. Switches only ever raise ranks. Once ranks are this sparse, the raises
    /// have cost more than renumbering will.
    #[inline]
    pub(super) fn ranks_are_sparse(&self) -> bool {
        self.ranks.top.get() as usize > self.sparse_rank()
    }

    /// The highest rank that does not call for renumbering. It leaves room for the gaps of a raise that reaches every
    /// node.
    #[inline]
    fn sparse_rank(&self) -> usize {
        8 * self.live_nodes() + 64
    }

    /// Gives every node the lowest rank that it can have. No transaction may be open.
    #[cold]
    pub(super) fn renumber(&self) {
        let nodes = self.nodes();
        let mut roots = self.regions.all_nodes(&nodes);
        roots.retain(|node| node.is(flag::JOIN) || node.least_rank().is_none());
        // A heap takes far less code than a sort, which matters in a web page.
        let mut roots: BinaryHeap<_> = roots.into_iter().map(|node| (Reverse(node.rank.get()), node)).collect();
        self.ranks.top.set(0);
        self.shrink_waiting();
        // The single-input nodes downstream of a root are numbered before the next root.
        let mut downstream = Vec::new();
        while let Some(node) = downstream.pop().or_else(|| roots.pop().map(|(_, root)| root)) {
            self.ranks.set(node, node.least_rank().unwrap_or(0));
            downstream.extend(node.instantaneous_dependents().filter(|target| !target.is(flag::JOIN)));
        }
    }
}
