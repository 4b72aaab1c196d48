//! Finds which members leave a large cycle when a few are disconnected, without searching the whole cycle.
//!
//! One member is the *root*. A search from the root puts the members in order, once along the edges and once against
//! them. An edge from an earlier member *supports* a later one. As long as every other member has support in both
//! directions, each can reach the root and be reached from it, so they are still one cycle.
//!
//! A member that loses its last support is assumed to leave, and then no longer supports others. That assumption is
//! nearly always right, and it is checked. If it is wrong, or if the root leaves, the caller searches the whole cycle
//! again. The root and the order are pseudo-random, so that closing the members in any usual order causes only about
//! log n full searches.

use std::hash::{DefaultHasher, Hash, Hasher};

/// The two directions. `UP` leads to a member's sources, and `DOWN` to its readers.
const UP: usize = 0;
const DOWN: usize = 1;

pub(super) struct Support {
    members: Vec<Member>,
    root: usize,
    remaining: usize,
}

/// One member of the cycle. Each array is indexed by direction.
#[derive(Clone, Default)]
struct Member {
    presence: Presence,
    /// The adjacent members, with one entry for each edge.
    neighbors: [Vec<usize>; 2],
    order: [usize; 2],
    supporters: [usize; 2],
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Presence {
    #[default]
    Present,
    /// The current removal has taken its last support, but it keeps its inputs.
    Unsupported,
    /// The current removal cuts its inputs, or has found that it leads back to no present member.
    Cut,
    Gone,
}

pub(super) struct Removal {
    pub(super) gone: Vec<usize>,
    /// The source of each edge that is no longer an inner edge.
    pub(super) sources_of_lost_edges: Vec<usize>,
}

/// A number below `bound` that depends only on `seed`.
fn draw(seed: impl Hash, bound: usize) -> usize {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    (hasher.finish() % bound as u64) as usize
}

impl Support {
    /// `sources` has, for each member of a cycle, the members that it reads.
    pub(super) fn new(sources: Vec<Vec<usize>>, seed: u64) -> Self {
        let mut members = vec![Member::default(); sources.len()];
        for (reader, sources) in sources.into_iter().enumerate() {
            sources.iter().for_each(|&source| members[source].neighbors[DOWN].push(reader));
            members[reader].neighbors[UP] = sources;
        }
        let mut support = Self { root: draw(seed, members.len()), remaining: members.len(), members };
        for direction in [UP, DOWN] {
            support.put_in_order(direction, seed);
            for from in 0..support.members.len() {
                support.each_supported(from, direction, |member, _| member.supporters[direction] += 1);
            }
        }
        support
    }

    /// Numbers the members in reverse postorder of a depth-first search. In that order, only an edge that closes a loop
    /// leads to an earlier member.
    fn put_in_order(&mut self, direction: usize, seed: u64) {
        let members = &mut self.members;
        let (mut seen, mut unfinished) = (vec![false; members.len()], members.len());
        seen[self.root] = true;
        let mut path = vec![(self.root, 0)];
        while let Some((at, tried)) = path.last_mut() {
            let neighbors = &members[*at].neighbors[direction];
            if *tried == neighbors.len() {
                unfinished -= 1;
                members[*at].order[direction] = unfinished;
                path.pop();
                continue;
            }
            let next = neighbors[(draw((seed, *at), neighbors.len()) + *tried) % neighbors.len()];
            *tried += 1;
            if !std::mem::replace(&mut seen[next], true) {
                path.push((next, 0));
            }
        }
    }

    fn each_supported(&mut self, from: usize, direction: usize, mut visit: impl FnMut(&mut Member, usize)) {
        for index in 0..self.members[from].neighbors[direction].len() {
            let (to, order) = (self.members[from].neighbors[direction][index], self.members[from].order[direction]);
            if self.members[to].presence == Presence::Present && self.members[to].order[direction] > order {
                visit(&mut self.members[to], to);
            }
        }
    }

    /// Removes the members in `cut`, which lose their inputs, and those that are then no longer on the root's cycle.
    /// Returns `None` if it cannot tell which those are, or if no cycle is left. It must not be used again
    /// after that.
    pub(super) fn remove(&mut self, cut: &[usize]) -> Option<Removal> {
        if cut.contains(&self.root) {
            return None;
        }
        cut.iter().for_each(|&at| self.members[at].presence = Presence::Cut);
        let (mut gone, mut done) = (cut.to_vec(), 0);
        while let Some(&from) = gone.get(done) {
            for direction in [UP, DOWN] {
                self.each_supported(from, direction, |member, at| {
                    member.supporters[direction] -= 1;
                    if member.supporters[direction] == 0 {
                        member.presence = Presence::Unsupported;
                        gone.push(at);
                    }
                });
            }
            done += 1;
        }
        self.remaining -= gone.len();
        if self.remaining == 1 || self.is_any_still_on_cycle(&gone) {
            return None;
        }
        let mut sources_of_lost_edges = Vec::new();
        for &at in &gone {
            let [sources, readers] = &self.members[at].neighbors;
            let presence = |other: usize| self.members[other].presence;
            sources_of_lost_edges.extend(sources.iter().filter(|&&source| presence(source) != Presence::Gone));
            sources_of_lost_edges.extend(readers.iter().filter(|&&by| presence(by) == Presence::Present).map(|_| at));
        }
        gone.iter().for_each(|&at| self.members[at] = Member { presence: Presence::Gone, ..Member::default() });
        Some(Removal { gone, sources_of_lost_edges })
    }

    /// Whether some path leads from a present member, through unsupported ones, back to a present one.
    fn is_any_still_on_cycle(&mut self, gone: &[usize]) -> bool {
        let members = &mut self.members;
        let touches_present = |members: &[Member], at: usize, direction: usize| {
            members[at].neighbors[direction].iter().any(|&other| members[other].presence == Presence::Present)
        };
        let mut next: Vec<_> = gone.iter().copied().filter(|&at| touches_present(members, at, DOWN)).collect();
        while let Some(at) = next.pop() {
            if members[at].presence == Presence::Unsupported {
                if touches_present(members, at, UP) {
                    return true;
                }
                members[at].presence = Presence::Cut;
                next.extend(&members[at].neighbors[UP]);
            }
        }
        false
    }
}
