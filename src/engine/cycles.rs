//! Frees loops, which reference counting alone would never do.
//!
//! A *cycle* is a strongly connected set of nodes, which all keep each other alive. The edges between its members, its
//! *inner* edges, are left out of the members' `needs` counts. The cycle is therefore unneeded exactly when all those
//! counts are zero. Cycles change only when a loop is closed or a member is disconnected, so the graph is searched only
//! then.
//!
//! The edge that a switch moves never counts as an inner edge, because the selector's value holds a handle to the same
//! source anyway. The same goes for a computed cell's edges, because its function holds handles to their sources.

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
use crate::{capacity::Shrink, platform::usage};

#[derive(Default)]
pub(super) struct Cycles(RefCell<CycleTable>);

#[derive(Default)]
struct CycleTable {
    cycles: HashMap<u64, Cycle>,
    /// Each member's cycle, and its place among that cycle's members.
    places: HashMap<NodeKey, (u64, usize)>,
    /// The number that the newest cycle was given.
    numbered: u64,
}

struct Cycle {
    /// An entry is `None` if that member has left the cycle.
    members: Vec<Option<NodeRef>>,
    count: usize,
    /// How many members have a count above zero.
    needed: usize,
    /// This is built the first time that only a few members leave.
    support: Option<Support>,
}

impl Cycle {
    fn members<'a>(&self, nodes: &'a Nodes<'_>) -> Vec<Node<'a>> {
        self.members.iter().flatten().map(|member| nodes.get(member)).collect()
    }
}

impl<'a> Node<'a> {
    /// Returns the sources of those edges that can be inner edges of a cycle.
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

impl CycleTable {
    fn cycle(&mut self, number: u64) -> &mut Cycle {
        self.cycles.get_mut(&number).expect("a member's cycle is missing")
    }

    /// Records a new cycle, and returns whether anything outside it needs it.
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
        let members = self.cycles.remove(&number).expect("a member's cycle is missing").members(nodes);
        each_inner_source(&members, |source| source.needs.update(|needs| needs + 1));
        members.iter().for_each(|member| self.forget(*member));
        members
    }

    fn forget(&mut self, member: Node<'_>) {
        member.clear(flag::IN_CYCLE);
        self.places.remove(&member.key());
    }

    /// Like `dissolve`, but removes only the members at `leaving`, and those that were on the cycle only because of
    /// them. It takes time in proportion to the members removed. Returns `None` if a full search would be no slower, or
    /// if it cannot tell which members to remove.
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
        // Each removed member now counts as needed, because the inner edge that led on from it has just been counted.
        cycle.needed -= gone.len();
        cycle.count -= gone.len();
        removal.gone.into_iter().for_each(|place| cycle.members[place] = None);
        gone.iter().for_each(|member| self.forget(*member));
        Some(gone)
    }
}

impl Cycles {
    /// Updates a cycle's number of needed members, when the count of one member has just left zero or reached it.
    #[cold]
    pub(super) fn count_needed(&self, member: Node<'_>, change: isize) {
        usage::LOOPS.assert_used();
        let table = &mut *self.0.borrow_mut();
        let cycle = table.cycle(table.places[&member.key()].0);
        cycle.needed = cycle.needed.strict_add_signed(change);
    }

    pub(super) fn members_if_unneeded<'a>(&self, member: Node<'_>, nodes: &'a Nodes<'_>) -> Option<Vec<Node<'a>>> {
        usage::LOOPS.assert_used();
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
        if !usage::LOOPS.is_used() {
            return;
        }
        let table = &mut *self.0.borrow_mut();
        table.cycles.shrink_to_fit();
        table.places.shrink_if_sparse();
    }

    /// Checks that the recorded cycles are those that a search of the whole graph finds.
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
        if !usage::LOOPS.is_used() {
            return;
        }
        search::each_cycle(candidates, |members| {
            if !self.cycles.0.borrow_mut().form(&members) {
                self.garbage.add_unneeded(members[0]);
            }
        });
    }

    /// Removes nodes from their cycles just before they lose their inputs. Returns every node that has left a cycle.
    /// The caller must search those for smaller cycles afterwards.
    pub(super) fn take_out_of_cycles<'a>(&self, leaving: &[Node<'_>], nodes: &'a Nodes<'_>) -> Vec<Node<'a>> {
        if !usage::LOOPS.is_used() {
            return Vec::new();
        }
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
