//! The order of joins, kept as edges come and go. This is also where an instantaneous cycle is found.

use std::{cell::Cell, cmp::Reverse, collections::BinaryHeap, iter};

use super::{
    Core, Wiring,
    instant::Agenda,
    node::flag,
    paths::PathSearch,
    raw::{Edge, Link, Node},
};

/// A search or a raise that looks at no more edges than this is cheap enough to repeat.
const LITTLE_WORK: usize = 32;

#[derive(Default)]
pub(super) struct Ranks {
    /// No node has a higher one.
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
            node.each_edge(|edge| triggers += usize::from(edge.wiring().is_instant()));
            assert!(triggers <= 1 || node.is(flag::JOIN), "a {kind} with several triggers is a join");
            assert!(node.least_rank().unwrap_or(0) <= node.rank.get(), "a {kind} is ranked too low");
            assert!(node.rank.get() <= self.top.get() && !node.is(flag::MARK));
        }
    }
}

/// Whether an instantaneous cycle may be broken by taking an edge from a switch that has yet to choose in this instant,
/// or by running computed cells ahead of their turn. The switch gets its edge back when its turn comes, so this is only
/// for use during propagation.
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

    fn instant_dependents(self) -> impl Iterator<Item = Node<'a>> {
        self.dependents().filter(|edge| edge.wiring().is_instant()).map(Edge::target)
    }

    /// The lowest rank that its inputs allow, or `None` if it has no instantaneous input.
    fn least_rank(self) -> Option<u32> {
        let mut least = None;
        self.each_edge(|edge| {
            let source = edge.source().filter(|_| edge.wiring().is_instant());
            least = least.max(source.map(|source| self.rank_after(source)));
        });
        least
    }
}

impl Core {
    /// Gives a source to an instantaneous edge of a node that may have dependents. Misuse if that closes a cycle.
    pub(super) fn connect(&self, link: Link<'_>, cutting: Cutting) {
        self.prepare_edge(link.source(), link.edge().target(), cutting);
        link.attach();
    }

    /// Does all that a new instantaneous edge needs, short of attaching it. Misuse if it would close a cycle.
    #[inline]
    pub(super) fn prepare_edge(&self, source: Node<'_>, target: Node<'_>, cutting: Cutting) {
        if source.rank.get() >= target.rank.get() {
            self.put_in_order(source, target, cutting);
        }
        self.retain(source);
    }

    #[inline(never)]
    fn put_in_order(&self, source: Node<'_>, target: Node<'_>, cutting: Cutting) {
        let searched = self.break_cycles(source, target, cutting);
        // A node with one input may share that input's rank, but the next edge from that rank would repeat the search.
        let rank = if searched > LITTLE_WORK { source.rank.get() + 1 } else { target.rank_after(source) };
        if rank > target.rank.get() {
            self.raise(target, rank);
        }
    }

    /// Leaves no instantaneous path from `target` to `source`, or else is misuse. Returns how many edges it looked at.
    fn break_cycles(&self, source: Node<'_>, target: Node<'_>, cutting: Cutting) -> usize {
        // A switch that has yet to choose in this instant may be about to leave the cycle.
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
                // So may a computed cell, but only its run can tell.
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
    /// When that takes much work, it is done again with gaps in proportion to the work. The next raises from upstream
    /// then stop at a gap, so a chain that grows at its head costs O(n log n) and not O(n²).
    fn raise(&self, node: Node<'_>, rank: u32) {
        self.instant.agenda.add(Agenda::OTHER);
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

    /// Nodes are taken in their old order, so that each is raised once however many paths lead to it. It leaves `gap`
    /// ranks empty each time that the work so far has grown sixteenfold. Returns how many edges it looked at.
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
                if edge.wiring().is_instant() && target.rank_after(source) > target.rank.get() {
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

    /// A join that is waiting goes on to wait at its new rank.
    fn change_rank(&self, node: Node<'_>, rank: u32) {
        let was_waiting = self.remove_waiting(node);
        self.ranks.set(node, rank);
        if was_waiting {
            self.wait_for_rank(node);
        }
    }

    /// Switches only ever raise ranks. By the time that they are this far apart, the work of renumbering is paid for.
    #[inline]
    pub(super) fn ranks_are_sparse(&self) -> bool {
        self.ranks.top.get() as usize > self.sparse_rank()
    }

    /// It leaves room for the gaps of a raise that reaches every node.
    #[inline]
    fn sparse_rank(&self) -> usize {
        8 * self.live_nodes() + 64
    }

    /// Gives every node its lowest rank. Only between instants.
    #[cold]
    pub(super) fn renumber(&self) {
        let nodes = self.nodes();
        let mut roots = self.regions.all_nodes(&nodes);
        roots.retain(|node| node.is(flag::JOIN) || node.least_rank().is_none());
        roots.sort_by_key(|node| Reverse(node.rank.get()));
        self.ranks.top.set(0);
        self.shrink_waiting();
        // A stack: each root is followed by the nodes that hang from it by their one input.
        while let Some(node) = roots.pop() {
            self.ranks.set(node, node.least_rank().unwrap_or(0));
            roots.extend(node.instant_dependents().filter(|target| !target.is(flag::JOIN)));
        }
    }
}
