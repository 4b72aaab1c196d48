//! Finds the instantaneous cycle that a new edge would close, and reports it to the user.

use std::fmt::Write;

use super::{
    Core, misuse,
    node::flag,
    raw::{Edge, Node},
};

/// A depth-first search for the paths of instantaneous edges from one node to another. Ranks never fall along a path,
/// which bounds the search. The nodes that it has met have `MARK` until it is dropped.
pub(super) struct PathSearch<'a> {
    from: Node<'a>,
    to: Node<'a>,
    path: Vec<Edge<'a>>,
    /// The edge to try next, from the end of `path`.
    next: Option<Edge<'a>>,
    marked: Vec<Node<'a>>,
    edges_seen: usize,
}

impl<'a> PathSearch<'a> {
    pub(super) fn new(from: Node<'a>, to: Node<'a>) -> Self {
        Self { from, to, path: Vec::new(), next: from.dependents().next(), marked: Vec::new(), edges_seen: 0 }
    }

    /// Returns the next path. It returns the same path again until one of its edges is [left out](Self::go_on_without).
    pub(super) fn next_path(&mut self) -> Option<&[Edge<'a>]> {
        while self.path.last().map_or(self.from, |edge| edge.target()) != self.to {
            let Some(edge) = self.next else {
                self.next = self.path.pop()?.next();
                continue;
            };
            self.edges_seen += 1;
            let target = edge.target();
            if edge.wiring().is_instantaneous() && target.rank.get() <= self.to.rank.get() && target.claim(flag::MARK) {
                self.marked.push(target);
                self.path.push(edge);
                self.next = target.dependents().next();
            } else {
                self.next = edge.next();
            }
        }
        Some(&self.path)
    }

    /// Returns the edge at this place in the path. The search goes on from just after it, so the caller may detach it.
    pub(super) fn go_on_without(&mut self, place: usize) -> Edge<'a> {
        let edge = self.path[place];
        // Another path may lead through the nodes beyond it.
        self.path.drain(place..).for_each(|edge| edge.target().clear(flag::MARK));
        self.next = edge.next();
        edge
    }

    pub(super) fn edges_seen(&self) -> usize {
        self.edges_seen
    }
}

impl Drop for PathSearch<'_> {
    fn drop(&mut self) {
        self.marked.iter().for_each(|node| node.clear(flag::MARK));
    }
}

impl Core {
    /// Reports misuse, with a message that lists the nodes of the cycle. Each node is an input of the next, and the
    /// last is an input of the first.
    #[cold]
    pub(super) fn refuse_cycle(&self, cycle: Vec<Node<'_>>) -> ! {
        /// A longer cycle is shown by this many nodes at each of its ends.
        const SHOWN_AT_EACH_END: usize = 50;

        let mut message = String::from(
            "this would close an instantaneous cycle, in which a node needs its own firing: put a delay in it, such \
             as `snapshot`, `gate` or `defer`. Each of these nodes feeds the next, and the last feeds the first:",
        );
        let left_out = SHOWN_AT_EACH_END..cycle.len().saturating_sub(SHOWN_AT_EACH_END);
        for (place, &node) in cycle.iter().enumerate() {
            if !left_out.contains(&place) {
                _ = write!(message, "\n    {}", node.kind());
                if let Some(name) = self.attachments.name(node) {
                    _ = write!(message, " {name:?}");
                }
                if let Some(made_at) = node.made_at() {
                    _ = write!(message, " at {made_at}");
                }
            } else if place == left_out.start {
                _ = write!(message, "\n    ... and {} more ...", left_out.len());
            }
        }
        misuse(message)
    }
}
