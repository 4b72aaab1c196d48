//! Tarjan's algorithm for strongly connected components. It keeps its stack on the heap.

use std::collections::HashMap;

use smallvec::SmallVec;

use crate::engine::{node::flag, raw::Node};

/// Calls `found` with the members of each cycle that consists only of `candidates`.
pub(super) fn each_cycle<'a>(candidates: &[Node<'a>], mut found: impl FnMut(Vec<Node<'a>>)) {
    candidates.iter().for_each(|node| node.set(flag::UNSEARCHED));
    let mut search = Search::default();
    for &forward in candidates.iter().filter(|node| node.is(flag::FORWARD)) {
        search.from(forward, &mut found);
    }
    candidates.iter().for_each(|node| node.clear(flag::UNSEARCHED));
}

/// The state of one search. A node's `UNSEARCHED` flag is cleared once its component is known.
#[derive(Default)]
struct Search<'a> {
    /// The nodes whose set is not yet known, and each one's place among them.
    unassigned: Vec<Node<'a>>,
    places: HashMap<Node<'a>, usize>,
}

struct Frame<'a> {
    place: usize,
    /// The earliest place that can be reached from here.
    earliest: usize,
    sources: SmallVec<[Node<'a>; 2]>,
}

impl<'a> Search<'a> {
    fn enter(&mut self, node: Node<'a>) -> Frame<'a> {
        let place = self.unassigned.len();
        self.unassigned.push(node);
        self.places.insert(node, place);
        Frame { place, earliest: place, sources: node.fixed_sources() }
    }

    fn from(&mut self, start: Node<'a>, mut found: impl FnMut(Vec<Node<'a>>)) {
        let mut path = Vec::from_iter(start.is(flag::UNSEARCHED).then(|| self.enter(start)));
        while let Some(frame) = path.last_mut() {
            if let Some(source) = frame.sources.pop() {
                match self.places.get(&source) {
                    _ if !source.is(flag::UNSEARCHED) => {}
                    Some(&place) => frame.earliest = frame.earliest.min(place),
                    None => path.push(self.enter(source)),
                }
                continue;
            }
            let (place, earliest) = (frame.place, frame.earliest);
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
