//! Freeing loops, which counting alone would never do.
//!
//! A *cycle* is a largest set of nodes that all keep each other alive. Its inner edges are left out of its members'
//! counts, so it is unneeded exactly when those are all zero. Cycles change only when a loop is closed or a member is
//! disconnected, so the graph is searched only then.
//!
//! An edge that a switch moves is never an inner edge: the selector's value holds a handle to the same node anyway.
//! Nor is a computed cell's, whose function has one.

mod search;
mod support;

use std::{cell::RefCell, collections::HashMap};

use indexmap::IndexMap;
use smallvec::SmallVec;

use self::support::Support;
use super::{
    Core,
    node::flag,
    raw::{Edge, Node, NodeKey, NodeRef, Nodes},
};
use crate::capacity::Shrink;

#[derive(Default)]
pub(super) struct Cycles(RefCell<Table>);

#[derive(Default)]
struct Table {
    cycles: HashMap<u64, Cycle>,
    /// Each member's cycle, and its place among that cycle's members.
    places: HashMap<NodeKey, (u64, usize)>,
    /// How many cycles there have been.
    numbered: u64,
}

struct Cycle {
    /// `None` where one has left.
    members: Vec<Option<NodeRef>>,
    count: usize,
    /// How many members have a count above zero.
    needed: usize,
    /// Made when a few members first leave.
    support: Option<Support>,
}

impl Cycle {
    fn members<'a>(&self, nodes: &'a Nodes<'_>) -> Vec<Node<'a>> {
        self.members.iter().flatten().map(|member| nodes.get(member)).collect()
    }
}

impl<'a> Node<'a> {
    /// The sources of the edges that can be inner ones.
    fn fixed_sources(self) -> SmallVec<[Node<'a>; 2]> {
        let mut sources = SmallVec::new();
        self.each_fixed_edge(&mut |edge| sources.extend(edge.source().filter(|_| edge.wiring().can_be_inner())));
        sources
    }
}

/// Visits the source of each edge between two of `members`.
fn each_inner_source<'a>(members: &[Node<'a>], visit: impl FnMut(Node<'a>)) {
    members.iter().for_each(|member| member.set(flag::MARK));
    members.iter().flat_map(|member| member.fixed_sources()).filter(|source| source.is(flag::MARK)).for_each(visit);
    members.iter().for_each(|member| member.clear(flag::MARK));
}

impl Table {
    fn cycle(&mut self, number: u64) -> &mut Cycle {
        self.cycles.get_mut(&number).expect("a member's cycle exists")
    }

    /// Returns whether anything outside needs the new cycle.
    fn form(&mut self, members: &[Node<'_>]) -> bool {
        self.numbered += 1;
        each_inner_source(members, |source| source.needs.update(|needs| needs - 1));
        for (place, member) in members.iter().enumerate() {
            member.set(flag::IN_CYCLE);
            self.places.insert(member.key(), (self.numbered, place));
        }
        let (count, needed) = (members.len(), members.iter().filter(|member| member.needs.get() > 0).count());
        let members = members.iter().map(|member| Some(member.to_ref())).collect();
        self.cycles.insert(self.numbered, Cycle { members, count, needed, support: None });
        needed > 0
    }

    /// Makes all the members ordinary nodes again, whose edges all count, and returns them.
    fn dissolve<'a>(&mut self, number: u64, nodes: &'a Nodes<'_>) -> Vec<Node<'a>> {
        let members = self.cycles.remove(&number).expect("a member's cycle exists").members(nodes);
        each_inner_source(&members, |source| source.needs.update(|needs| needs + 1));
        members.iter().for_each(|member| self.forget(*member));
        members
    }

    fn forget(&mut self, member: Node<'_>) {
        member.clear(flag::IN_CYCLE);
        self.places.remove(&member.key());
    }

    /// Like `dissolve`, but only for the members at `leaving` and those that are on the cycle through them. It takes
    /// time in proportion to those. `None` if it is not worth it, or cannot tell which they are.
    fn split_off<'a>(&mut self, number: u64, leaving: &[usize], nodes: &'a Nodes<'_>) -> Option<Vec<Node<'a>>> {
        let Self { cycles, places, .. } = self;
        let cycle = cycles.get_mut(&number)?;
        if 2 * leaving.len() >= cycle.count || 4 * cycle.count < cycle.members.len() {
            return None;
        }
        let member = |place: usize| cycle.members[place].as_ref().map(|member| nodes.get(member));
        let support = cycle.support.get_or_insert_with(|| {
            let place = |source: Node<'_>| places.get(&source.key()).filter(|at| at.0 == number).map(|at| at.1);
            let sources = |member: Node<'_>| member.fixed_sources().into_iter().filter_map(place).collect();
            Support::new((0..cycle.members.len()).filter_map(member).map(sources).collect(), number)
        });
        let removal = support.remove(leaving)?;
        let gone: Vec<_> = removal.gone.iter().filter_map(|&place| member(place)).collect();
        for source in removal.sources_of_lost_edges.into_iter().filter_map(member) {
            cycle.needed += usize::from(source.needs.replace(source.needs.get() + 1) == 0);
        }
        // Each of them is needed by now, by the edge that was on its way around the cycle.
        cycle.needed -= gone.len();
        cycle.count -= gone.len();
        removal.gone.into_iter().for_each(|place| cycle.members[place] = None);
        gone.iter().for_each(|member| self.forget(*member));
        Some(gone)
    }
}

impl Cycles {
    /// For a member whose count has just left zero, or reached it.
    #[cold]
    pub(super) fn count_needed(&self, member: Node<'_>, change: isize) {
        let table = &mut *self.0.borrow_mut();
        let cycle = table.cycle(table.places[&member.key()].0);
        cycle.needed = cycle.needed.strict_add_signed(change);
    }

    pub(super) fn members_if_unneeded<'a>(&self, member: Node<'_>, nodes: &'a Nodes<'_>) -> Option<Vec<Node<'a>>> {
        let table = &mut *self.0.borrow_mut();
        let cycle = table.cycle(table.places[&member.key()].0);
        (cycle.needed == 0).then(|| cycle.members(nodes))
    }

    pub(super) fn is_inner(&self, edge: Edge<'_>) -> bool {
        let cycle = |node: Node<'_>| self.0.borrow().places.get(&node.key()).map(|place| place.0);
        edge.wiring().can_be_inner()
            && cycle(edge.target()).is_some_and(|target| Some(target) == edge.source().and_then(cycle))
    }

    pub(super) fn shrink(&self) {
        let table = &mut *self.0.borrow_mut();
        table.cycles.shrink_to_fit();
        table.places.shrink_if_sparse();
    }

    /// The cycles must be those that a search of the whole graph finds.
    pub(super) fn check(&self, all: &[Node<'_>], nodes: &Nodes<'_>) {
        let (table, mut found) = (self.0.borrow(), (0, 0));
        assert!(!all.iter().any(|node| node.is(flag::UNSEARCHED)));
        search::each_cycle(all, |mut members| {
            let cycle = &table.cycles[&table.places[&members[0].key()].0];
            let mut recorded = cycle.members(nodes);
            recorded.sort();
            members.sort();
            assert!(members == recorded && members.len() == cycle.count);
            assert_eq!(cycle.needed, members.iter().filter(|member| member.needs.get() > 0).count());
            found = (found.0 + 1, found.1 + members.len());
        });
        assert_eq!(found, (table.cycles.len(), table.places.len()));
        assert_eq!(found.1, all.iter().filter(|node| node.is(flag::IN_CYCLE)).count());
    }
}

impl Core {
    /// Records the cycles among `candidates`, none of which is in one yet.
    pub(super) fn find_cycles(&self, candidates: &[Node<'_>]) {
        search::each_cycle(candidates, |members| {
            if !self.cycles.0.borrow_mut().form(&members) {
                self.garbage.add_unneeded(members[0]);
            }
        });
    }

    /// For nodes that are about to lose their inputs. Returns all that have left a cycle, among which smaller ones must
    /// be looked for afterwards.
    pub(super) fn take_out_of_cycles<'a>(&self, leaving: &[Node<'_>], nodes: &'a Nodes<'_>) -> Vec<Node<'a>> {
        let table = &mut *self.cycles.0.borrow_mut();
        let mut by_cycle: IndexMap<u64, Vec<usize>> = IndexMap::new();
        for node in leaving.iter().filter(|node| node.is(flag::IN_CYCLE)) {
            let (number, place) = table.places[&node.key()];
            by_cycle.entry(number).or_default().push(place);
        }
        let take_out = |(number, places): (u64, Vec<usize>)| {
            table.split_off(number, &places, nodes).unwrap_or_else(|| table.dissolve(number, nodes))
        };
        by_cycle.into_iter().flat_map(take_out).collect()
    }
}
