//! Tarjan's search for strongly connected sets, with a stack of its own.

use std::collections::HashMap;

use smallvec::SmallVec;

use crate::engine::{node::flag, raw::Node};

/// Gives `found` the members of each cycle that lies wholly among `candidates`.
pub(super) fn each_cycle<'a>(candidates: &[Node<'a>], mut found: impl FnMut(Vec<Node<'a>>)) {
    candidates.iter().for_each(|node| node.set(flag::UNSEARCHED));
    let mut search = Search::default();
    for &forward in candidates.iter().filter(|node| node.is(flag::FORWARD)) {
        search.from(forward, &mut found);
    }
    candidates.iter().for_each(|node| node.clear(flag::UNSEARCHED));
}

/// A node leaves the search by losing `UNSEARCHED`.
#[derive(Default)]
struct Search<'a> {
    /// The nodes whose set is not yet known, and each one's place among them.
    unassigned: Vec<Node<'a>>,
    places: HashMap<Node<'a>, usize>,
}

struct Step<'a> {
    place: usize,
    /// The earliest place that can be reached from here.
    earliest: usize,
    sources: SmallVec<[Node<'a>; 2]>,
}

impl<'a> Search<'a> {
    fn step_to(&mut self, node: Node<'a>) -> Step<'a> {
        let place = self.unassigned.len();
        self.unassigned.push(node);
        self.places.insert(node, place);
        Step { place, earliest: place, sources: node.fixed_sources() }
    }

    fn from(&mut self, start: Node<'a>, mut found: impl FnMut(Vec<Node<'a>>)) {
        let mut path = Vec::from_iter(start.is(flag::UNSEARCHED).then(|| self.step_to(start)));
        while let Some(step) = path.last_mut() {
            if let Some(source) = step.sources.pop() {
                match self.places.get(&source) {
                    _ if !source.is(flag::UNSEARCHED) => {}
                    Some(&place) => step.earliest = step.earliest.min(place),
                    None => path.push(self.step_to(source)),
                }
                continue;
            }
            let (place, earliest) = (step.place, step.earliest);
            path.pop();
            if let Some(parent) = path.last_mut() {
                parent.earliest = parent.earliest.min(earliest);
            }
            if earliest == place {
                let members: Vec<_> = self.unassigned.drain(place..).collect();
                members.iter().for_each(|member| member.clear(flag::UNSEARCHED));
                // No node reads itself, since that would be an instantaneous cycle.
                if members.len() > 1 {
                    found(members);
                }
            }
        }
    }
}
