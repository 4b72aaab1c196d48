//! The order of joins, kept as edges come and go. This is also where an instantaneous cycle is found.

use std::{cell::Cell, cmp::Reverse, collections::BinaryHeap};

use super::{
    Core, Wiring,
    instant::Agenda,
    misuse,
    node::flag,
    raw::{Edge, Link, Node},
};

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

/// Whether an edge of a switch that has yet to choose in this instant may be taken away, to break an instantaneous
/// cycle. The switch gets it back when its turn comes, so this is only for use during propagation.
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
        while source.rank.get() >= target.rank.get()
            && let Some(path) = path_between(target, source)
        {
            self.break_cycle(&path, cutting);
        }
        self.retain(source);
        if target.rank_after(source) > target.rank.get() {
            self.raise(target, target.rank_after(source));
        }
    }

    fn break_cycle(&self, path: &[Edge<'_>], cutting: Cutting) {
        // A switch that has yet to choose in this instant may be about to leave the cycle.
        let undecided = |edge: &&Edge<'_>| {
            matches!(edge.wiring(), Wiring::Follow | Wiring::Member)
                && edge.target().has_only(flag::SWITCHES_EARLY, flag::SWITCHES_EARLY | flag::SWITCHED)
        };
        if let Some(&edge) = path.iter().find(undecided).filter(|_| cutting == Cutting::Allowed) {
            self.cut_until_its_turn(edge);
        } else if let Some(edge) = path.iter().find(|edge| edge.wiring() == Wiring::Soft) {
            edge.make_late();
        } else {
            misuse(
                "this would close an instantaneous cycle, in which a node needs its own firing: put a delay in it, \
                 such as `snapshot`, `gate` or `defer`",
            );
        }
    }

    /// Nodes are taken in their old order, so that each is raised once however many paths lead to it.
    fn raise(&self, node: Node<'_>, rank: u32) {
        self.instant.agenda.add(Agenda::OTHER);
        let mut waiting = BinaryHeap::from([(Reverse(node.rank.get()), node)]);
        self.ranks.set(node, rank);
        while let Some((_, source)) = waiting.pop() {
            source.clear(flag::MARK);
            for target in source.instant_dependents() {
                if target.rank_after(source) > target.rank.get() {
                    if target.claim(flag::MARK) {
                        waiting.push((Reverse(target.rank.get()), target));
                    }
                    self.ranks.set(target, target.rank_after(source));
                }
            }
        }
    }

    /// Switches only ever raise ranks. By the time that they are this far apart, the work of renumbering is paid for.
    #[inline]
    pub(super) fn ranks_are_sparse(&self) -> bool {
        self.ranks.top.get() as usize > 2 * self.live_nodes() + 64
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

/// Some path of instantaneous edges. Ranks never fall along one, which bounds the search.
fn path_between<'a>(from: Node<'a>, to: Node<'a>) -> Option<Vec<Edge<'a>>> {
    let (mut path, mut seen) = (Vec::new(), Vec::new());
    let mut next = from.dependents().next();
    let mut found = from == to;
    while !found {
        match next {
            Some(edge) => {
                let target = edge.target();
                if edge.wiring().is_instant() && target.rank.get() <= to.rank.get() && target.claim(flag::MARK) {
                    seen.push(target);
                    path.push(edge);
                    found = target == to;
                    next = target.dependents().next();
                } else {
                    next = edge.next();
                }
            }
            None => match path.pop() {
                Some(edge) => next = edge.next(),
                None => break,
            },
        }
    }
    seen.into_iter().for_each(|node| node.clear(flag::MARK));
    found.then_some(path)
}
