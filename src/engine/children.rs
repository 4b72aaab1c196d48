//! The child instants of `defer` and `split`, which follow their parent before any queued work.

use std::cell::{Cell, RefCell};

use super::{
    Core,
    instant::Agenda,
    raw::{Node, NodeRef},
};
use crate::capacity::Shrink;

/// The child instants still to come, as a stack, so that a child's own children go before its next sibling.
#[derive(Default)]
pub(super) struct Children {
    /// A retained node, and how many more children of one parent it runs in.
    runs: RefCell<Vec<(NodeRef, usize)>>,
    /// Where each parent's part of `runs` begins.
    parents: RefCell<Vec<usize>>,
    /// Where the open instant's part begins. It is zero if no child is to come.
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
        if count > 0 {
            self.instant.agenda.add(Agenda::OTHER);
            self.recursion.note_planned_child();
            self.retain(node);
            self.children.runs.borrow_mut().push((node.to_ref(), count));
        }
    }

    /// Forgets the children that the open instant has planned.
    pub(super) fn forget_children(&self) {
        let (nodes, mut runs) = (self.nodes(), self.children.runs.borrow_mut());
        runs.drain(self.children.committed.get()..).for_each(|(node, _)| self.release(nodes.take(node)));
    }

    /// Opens the next child instant, which must be due.
    #[inline(never)]
    pub(super) fn open_child(&self) {
        let Children { runs, parents, committed } = &self.children;
        let (nodes, mut runs, mut parents) = (self.nodes(), runs.borrow_mut(), parents.borrow_mut());
        let start = *parents.last().expect("a child is due");
        self.open_instant();
        self.recursion.note_opened_child();
        let finished = runs.extract_if(start.., |(node, left)| {
            self.enqueue(nodes.get(node));
            *left -= 1;
            *left == 0
        });
        finished.for_each(|(node, _)| self.release(nodes.take(node)));
        committed.set(runs.len());
        // Dropped before its last child runs, so that endless deferring takes no more room.
        if runs.len() == start {
            parents.pop();
        }
    }
}
