//! The child transactions of `defer` and `split`. They run directly after their parent, before any queued work.

use std::cell::{Cell, RefCell};

use super::{
    Core,
    commit::ExtraWork,
    raw::{Node, NodeRef},
};
use crate::{capacity::Shrink, platform::usage};

/// The child transactions that have yet to run. They form a stack, so that a child's own children run before its next
/// sibling.
#[derive(Default)]
pub(super) struct Children {
    /// Each entry is a retained node, and the number of one parent's children in which it has yet to run.
    runs: RefCell<Vec<(NodeRef, usize)>>,
    /// The index in `runs` at which each parent's entries begin.
    parents: RefCell<Vec<usize>>,
    /// The index in `runs` at which the open transaction's entries begin. It is zero if no child is pending.
    committed: Cell<usize>,
}

impl Children {
    #[inline]
    pub(super) fn are_due(&self) -> bool {
        self.committed.get() > 0
    }

    pub(super) fn commit(&self) {
        let planned = self.runs.borrow().len();
        if planned > self.committed.get() {
            self.parents.borrow_mut().push(self.committed.replace(planned));
        }
    }

    pub(super) fn shrink(&self) {
        self.runs.borrow_mut().shrink_if_sparse();
        self.parents.borrow_mut().shrink_if_sparse();
    }

    pub(super) fn check(&self) {
        assert!(self.runs.borrow().is_empty() && self.parents.borrow().is_empty() && !self.are_due());
    }
}

impl Core {
    pub(super) fn plan_children(&self, node: Node<'_>, count: usize) {
        usage::CHILD_TRANSACTIONS.mark();
        if count > 0 {
            self.transaction.extra_work.add(ExtraWork::OTHER);
            self.recursion.note_planned_child();
            self.retain(node);
            self.children.runs.borrow_mut().push((node.to_ref(), count));
        }
    }

    /// Forgets the children that the open transaction has planned.
    pub(super) fn forget_children(&self) {
        if !usage::CHILD_TRANSACTIONS.is_used() {
            return;
        }
        let (nodes, mut runs) = (self.nodes(), self.children.runs.borrow_mut());
        runs.drain(self.children.committed.get()..).for_each(|(node, _)| self.release(nodes.take(node)));
    }

    /// Opens the next child transaction. One must be pending.
    #[inline(never)]
    pub(super) fn open_child(&self) {
        usage::CHILD_TRANSACTIONS.assert_used();
        let Children { runs, parents, committed } = &self.children;
        let nodes = self.nodes();
        let mut runs = runs.borrow_mut();
        let mut parents = parents.borrow_mut();
        let start = *parents.last().expect("no child transaction is due");
        self.open_transaction();
        self.recursion.note_opened_child();
        let finished = runs.extract_if(start.., |(node, left)| {
            self.enqueue(nodes.get(node));
            *left -= 1;
            *left == 0
        });
        finished.for_each(|(node, _)| self.release(nodes.take(node)));
        committed.set(runs.len());
        // The parent is removed before its last child runs, so that an endless chain of `defer`s uses constant memory.
        if runs.len() == start {
            parents.pop();
        }
    }
}
