//! Finding what leaves a large cycle along with a few of its members, without searching all of it.
//!
//! One member is the *root*. In each direction the members are ordered by a search from the root, and an edge from an
//! earlier member *supports* a later one. While every other member has support in both directions, all can reach the
//! root and be reached from it, so they are still one cycle. A member that loses its last support leaves, and takes
//! its own support from others. That is nearly always right, and is checked. If it is wrong, or the root leaves, the
//! caller searches the whole cycle again. The root and the order are drawn by lot, so that no usual order of closing
//! meets that more than about log n times.

use std::hash::{DefaultHasher, Hash, Hasher};

/// Towards the members that one reads, and towards those that read it.
const UP: usize = 0;
const DOWN: usize = 1;

pub(super) struct Support {
    members: Vec<Member>,
    root: usize,
    remaining: usize,
}

/// The arrays are by direction.
#[derive(Clone, Default)]
struct Member {
    presence: Presence,
    /// Once for each edge.
    neighbors: [Vec<usize>; 2],
    order: [usize; 2],
    supporters: [usize; 2],
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Presence {
    #[default]
    Present,
    /// In the removal that is under way: it has lost its support, but keeps its inputs.
    Unsupported,
    /// In the removal that is under way: it loses its inputs, or is known to lead nowhere.
    Cut,
    Gone,
}

pub(super) struct Removal {
    pub(super) gone: Vec<usize>,
    /// Once for each edge that is no longer an inner one.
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

    /// The reverse of the order in which a depth-first search finishes, in which only an edge that goes back around a
    /// loop leads to an earlier member.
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

    /// Takes out members that lose their inputs, and those that are then no longer on the root's cycle. After `None`,
    /// which means that it cannot tell or that no cycle is left, it must not be used again.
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
