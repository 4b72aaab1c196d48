//! The work lists of an instant. They run through the nodes' own `link`, and so need no memory of their own.

use std::{
    cell::{Cell, RefCell},
    cmp::Reverse,
    collections::BinaryHeap,
    ptr::NonNull,
};

use super::{Core, Node, Nodes, flag, node::Header};

/// First in, first out. Its nodes have `LISTED`, and so are not freed.
#[derive(Default)]
pub(super) struct List {
    pub(super) head: Cell<Option<NonNull<Header>>>,
    /// Meaningless while `head` is `None`.
    tail: Cell<Option<NonNull<Header>>>,
}

impl List {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.head.get().is_none()
    }

    /// Does nothing if the node is on a list.
    #[inline(always)]
    pub(super) fn push(&self, node: Node<'_>) {
        if node.is(flag::LISTED) {
            return;
        }
        node.set_reserved(flag::LISTED);
        node.header().link.set(None);
        match self.tail.replace(Some(node.0)) {
            // SAFETY: the tail of a list that is not empty is on it.
            Some(tail) if !self.is_empty() => unsafe { tail.as_ref() }.link.set(Some(node.0)),
            _ => self.head.set(Some(node.0)),
        }
    }

    #[inline]
    fn pop<'a>(&self, _: &'a Nodes<'_>) -> Option<Node<'a>> {
        // SAFETY: a listed node is alive, and the guard keeps it so.
        let node = unsafe { Node::new(self.head.get()?) };
        self.head.set(node.header().link.get());
        node.clear_reserved(flag::LISTED);
        Some(node)
    }
}

#[derive(Default)]
pub(super) struct Lists {
    /// The nodes that have run in this instant, and then those that can run now. Only the instant's end removes any.
    pub(super) ready: List,
    /// Listeners that are due a call.
    due: List,
    /// Nodes whose spare slot holds a value to drop.
    pub(super) spent: List,
    waiting: RefCell<Waiting>,
}

/// The joins that wait for their turn.
#[derive(Default)]
struct Waiting {
    by_rank: Vec<List>,
    /// The ranks whose lists are not empty, so that gaps between them cost nothing.
    filled: BinaryHeap<Reverse<u32>>,
}

impl Waiting {
    #[inline]
    fn push(&mut self, node: Node<'_>) {
        let rank = node.rank.get();
        if self.by_rank.len() <= rank as usize {
            self.by_rank.resize_with(rank as usize + 1, List::default);
        }
        let list = &self.by_rank[rank as usize];
        if list.is_empty() && !node.is(flag::LISTED) {
            self.filled.push(Reverse(rank));
        }
        list.push(node);
    }
}

/// A node that is on the ready list, and so may fire.
#[derive(Clone, Copy)]
pub(crate) struct Ready<'a>(Node<'a>);

impl<'a> Ready<'a> {
    #[inline]
    pub(crate) fn node(self) -> Node<'a> {
        self.0
    }
}

/// Each `push` does nothing if the node is on some list.
impl Core {
    #[inline(always)]
    pub(in crate::engine) fn push_ready(&self, node: Node<'_>) {
        self.store.lists.ready.push(node);
    }

    #[inline(always)]
    pub(in crate::engine) fn push_due(&self, listener: Node<'_>) {
        self.store.lists.due.push(listener);
    }

    #[inline]
    pub(in crate::engine) fn push_waiting(&self, join: Node<'_>) {
        self.store.lists.waiting.borrow_mut().push(join);
    }

    #[inline]
    pub(in crate::engine) fn has_ready(&self) -> bool {
        !self.store.lists.ready.is_empty()
    }

    #[inline]
    pub(in crate::engine) fn has_due(&self) -> bool {
        !self.store.lists.due.is_empty()
    }

    #[inline]
    pub(in crate::engine) fn has_spent(&self) -> bool {
        !self.store.lists.spent.is_empty()
    }

    #[inline]
    pub(in crate::engine) fn has_waiting(&self) -> bool {
        !self.store.lists.waiting.borrow().filled.is_empty()
    }

    /// Gives back the memory of the lists by rank, if no join waits.
    pub(in crate::engine) fn shrink_waiting(&self) {
        if !self.has_waiting() {
            self.store.lists.waiting.take();
        }
    }
}

impl Nodes<'_> {
    /// The node that follows `last` on the ready list, or else the first.
    #[inline(always)]
    pub(crate) fn ready_after(&self, last: Option<Ready<'_>>) -> Option<Ready<'_>> {
        let next = last.map_or(self.store().lists.ready.head.get(), |last| last.0.header().link.get());
        // SAFETY: while a guard exists, the ready list only grows.
        next.map(|next| Ready(unsafe { Node::new(next) }))
    }

    #[inline]
    pub(crate) fn pop_due(&self) -> Option<Node<'_>> {
        self.store().lists.due.pop(self)
    }

    #[inline]
    pub(crate) fn pop_spent(&self) -> Option<Node<'_>> {
        self.store().lists.spent.pop(self)
    }

    /// The join of lowest rank.
    #[inline(always)]
    pub(crate) fn pop_waiting(&self) -> Option<Node<'_>> {
        let waiting = &mut *self.store().lists.waiting.borrow_mut();
        loop {
            let &Reverse(rank) = waiting.filled.peek()?;
            let list = &waiting.by_rank[rank as usize];
            let node = list.pop(self)?;
            if list.is_empty() {
                waiting.filled.pop();
            }
            if node.rank.get() == rank {
                return Some(node);
            }
            // Its rank was raised while it waited.
            waiting.push(node);
        }
    }
}
