//! Building a tree, splitting its full nodes, and freeing its empty ones.

use super::{
    node::{AFTER, BEFORE, BRANCH_ROOM, Branch, LEAF_ROOM, Leaf, NONE, Node, ROOT, Summary, Up, below},
    tree::{Spot, Tree},
};
use crate::table::storage::Slot;

/// The distance between the labels of leaves that are made in order.
const LABEL_STEP: u64 = 1 << 32;

impl Tree {
    /// Rebuilds the tree with `slots` as both versions. It leaves room in each node for insertions.
    pub(super) fn fill(&mut self, slots: &[Slot]) {
        self.leaves.clear();
        self.labels.clear();
        self.branches.clear();
        self.vacant_leaves.clear();
        self.vacant_branches.clear();
        self.edited.clear();
        self.homes.take();
        self.lens = [slots.len(); 2];

        self.leaves.extend(slots.chunks(LEAF_ROOM * 7 / 8).map(Leaf::of));
        if slots.is_empty() {
            self.leaves.push(Leaf::of(&[]));
        }
        let count = self.leaves.len() as u32;
        for (id, leaf) in (0..count).zip(&mut self.leaves) {
            (leaf.previous, leaf.next) =
                (id.checked_sub(1).unwrap_or(NONE), if id + 1 < count { id + 1 } else { NONE });
            self.labels.push(u64::from(id + 1) * LABEL_STEP);
        }
        self.last_leaf = count - 1;

        let (mut level, mut node): (_, fn(u32) -> Node) = (0..count, Node::Leaf);
        while level.len() > 1 {
            let start = self.branches.len() as u32;
            for (place, child) in level.map(node).enumerate() {
                if place % (BRANCH_ROOM * 7 / 8) == 0 {
                    self.branches.push(Branch::new(matches!(child, Node::Leaf(_))));
                }
                let parent = self.branches.len() - 1;
                self.add_child(parent as u32, self.branches[parent].len, child);
            }
            (level, node) = (start..self.branches.len() as u32, Node::Branch);
        }
        self.root = node(level.start);
    }

    fn up(&mut self, node: Node) -> &mut Up {
        match node {
            Node::Leaf(leaf) => &mut self.leaves[leaf as usize].up,
            Node::Branch(branch) => &mut self.branches[branch as usize].up,
        }
    }

    fn summary(&self, node: Node) -> Summary {
        match node {
            Node::Leaf(leaf) => self.leaf(leaf).summary(),
            Node::Branch(branch) => self.branches[branch as usize].summary(),
        }
    }

    /// Updates the parent links of a branch's children, starting at the index `from`.
    fn relink_children(&mut self, parent: u32, from: usize) {
        for index in from..self.branches[parent as usize].len {
            *self.up(self.branches[parent as usize].child(index)) = Up { parent, index: index as u32 };
        }
    }

    fn add_child(&mut self, parent: u32, index: usize, child: Node) {
        let (summary, Node::Leaf(id) | Node::Branch(id)) = (self.summary(child), child);
        let branch = &mut self.branches[parent as usize];
        branch.shift(index, index + 1);
        branch.children[index] = id;
        branch.set(index, summary);
        self.relink_children(parent, index);
    }

    fn add_branch(&mut self, branch: Branch) -> u32 {
        let Some(id) = self.vacant_branches.pop() else {
            self.branches.push(branch);
            return self.branches.len() as u32 - 1;
        };
        self.branches[id as usize] = branch;
        id
    }

    /// Makes sure that a node has a parent with room for one more child.
    fn make_room_beside(&mut self, node: Node) {
        let parent = self.up(node).parent;
        if parent == NONE {
            let root = self.add_branch(Branch::new(matches!(node, Node::Leaf(_))));
            self.add_child(root, 0, node);
            self.root = Node::Branch(root);
        } else if self.branches[parent as usize].len == BRANCH_ROOM {
            self.make_room_beside(Node::Branch(parent));
            let left = &mut self.branches[parent as usize];
            let mut right = Branch { ..*left };
            right.shift(BRANCH_ROOM / 2, 0);
            left.len = BRANCH_ROOM / 2;
            let right = self.add_branch(right);
            self.relink_children(right, 0);
            self.add_sibling(Node::Branch(parent), Node::Branch(right));
        }
    }

    /// Adds `right`, which has been split off `left`, to the parent of `left`.
    fn add_sibling(&mut self, left: Node, right: Node) {
        let (summary, Up { parent, index }) = (self.summary(left), *self.up(left));
        self.branches[parent as usize].set(index as usize, summary);
        self.add_child(parent, index as usize + 1, right);
    }

    /// Splits a full leaf, and returns the new location of the given spot in it.
    #[cold]
    pub(super) fn split_leaf(&mut self, Spot { leaf: id, index }: Spot) -> Spot {
        self.make_room_beside(Node::Leaf(id));
        // When rows are appended, the old leaf stays full, since nothing more is likely to be inserted there.
        let kept = if id == self.last_leaf && index == LEAF_ROOM { LEAF_ROOM } else { LEAF_ROOM / 2 };
        let new = self.vacant_leaves.pop().unwrap_or_else(|| {
            self.leaves.push(Leaf::of(&[]));
            self.labels.push(0);
            self.leaves.len() as u32 - 1
        });
        let [left, right] = self
            .leaves
            .get_disjoint_mut([id as usize, new as usize])
            .expect("the two leaves are not distinct, or one is missing");
        let (masks, next) = (left.masks.map(|mask| mask.unbounded_shr(kept as u32)), left.next);
        *right = Leaf { masks, previous: id, next, is_edited: right.is_edited, ..Leaf::of(&left.slots[kept..]) };
        (left.masks, left.len, left.next) = (left.masks.map(|mask| mask & below(kept)), kept as u8, new);
        *self.leaves.get_mut(next as usize).map_or(&mut self.last_leaf, |next| &mut next.previous) = new;
        for moved in 0..LEAF_ROOM - kept {
            self.update_home(self.leaf(new).slots[moved], |leaves| {
                [BEFORE, AFTER]
                    .into_iter()
                    .filter(|side| masks[*side] >> moved & 1 == 1)
                    .for_each(|side| leaves[side] = new);
            });
        }
        self.mark_edited(new);
        self.add_sibling(Node::Leaf(id), Node::Leaf(new));
        self.label(new);
        if index < kept { Spot { leaf: id, index } } else { Spot { leaf: new, index: index - kept } }
    }

    /// Gives a new leaf a label between those of its neighbors. If there is no gap, it relabels a run of leaves evenly,
    /// and doubles that run until the gaps are at least as wide as the run is long.
    fn label(&mut self, leaf: u32) {
        let mut low = leaf;
        let mut high = leaf;
        let mut count = 1;
        loop {
            let floor = self.labels.get(self.leaf(low).previous as usize).copied().unwrap_or(0);
            let ceiling = self.labels.get(self.leaf(high).next as usize).copied().unwrap_or(u64::MAX);
            let step = ((ceiling - floor) / (count + 1)).min(LABEL_STEP);
            if step >= count {
                for place in 1..=count {
                    self.labels[low as usize] = floor + place * step;
                    low = self.leaf(low).next;
                }
                return;
            }
            let reach = count;
            for _ in 0..reach {
                if self.leaf(low).previous != NONE {
                    (low, count) = (self.leaf(low).previous, count + 1);
                }
                if self.leaf(high).next != NONE {
                    (high, count) = (self.leaf(high).next, count + 1);
                }
            }
        }
    }

    /// Frees a leaf that has no entries. A leaf with no parent is skipped, because it is the root or is already free.
    #[inline]
    pub(super) fn free_if_empty(&mut self, leaf: u32) {
        if self.leaf(leaf).len == 0 && self.leaf(leaf).up.parent != NONE {
            self.free_leaf(leaf);
        }
    }

    #[cold]
    fn free_leaf(&mut self, id: u32) {
        let Leaf { previous, next, mut up, .. } = *self.leaf(id);
        if let Some(previous) = self.leaves.get_mut(previous as usize) {
            previous.next = next;
        }
        *self.leaves.get_mut(next as usize).map_or(&mut self.last_leaf, |next| &mut next.previous) = previous;
        *self.up(Node::Leaf(id)) = ROOT;
        self.vacant_leaves.push(id);
        // The root has at least two children, so this stops there at the latest.
        while self.branches[up.parent as usize].len == 1 {
            self.vacant_branches.push(up.parent);
            up = self.branches[up.parent as usize].up;
        }
        self.branches[up.parent as usize].shift(up.index as usize + 1, up.index as usize);
        self.relink_children(up.parent, up.index as usize);
        while let Node::Branch(root) = self.root
            && self.branches[root as usize].len == 1
        {
            self.vacant_branches.push(root);
            self.root = self.branches[root as usize].child(0);
            *self.up(self.root) = ROOT;
        }
    }
}
