//! The work lists of a transaction. They are linked through each node's own `link` field, so they allocate nothing.

use std::{
    cell::{Cell, RefCell},
    cmp::Reverse,
    collections::BinaryHeap,
    ptr::{self, NonNull},
};

use super::{Core, Node, Nodes, flag, node::Header};

/// A first-in, first-out list. A node on it has the flag `LISTED`, which keeps it from being freed.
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

    /// Appends the node, unless it is already on some list. `which` is the flag that identifies this list, or zero if
    /// the list has none.
    #[inline(always)]
    pub(super) fn push(&self, node: Node<'_>, which: u64) {
        if node.is(flag::LISTED) {
            return;
        }
        node.set_reserved(flag::LISTED | which);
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
        node.clear_reserved(flag::LISTED | flag::WAITING);
        Some(node)
    }
}

#[derive(Default)]
pub(super) struct Lists {
    /// The nodes that have run in this transaction, followed by those that can run now. No node is removed until the
    /// transaction ends.
    pub(super) ready: List,
    /// The listeners to call after the commit.
    due: List,
    /// Nodes whose spare slot holds a value to drop.
    pub(super) spent: List,
    waiting: RefCell<Waiting>,
}

/// The joins that wait for their turn. These lists are also linked backwards, through `firing`, so that a join can
/// leave before its turn.
#[derive(Default)]
struct Waiting {
    by_rank: Vec<List>,
    /// The ranks whose lists are not empty, so that unused ranks cost nothing. A rank is not removed when its last join
    /// leaves early, so it can be here twice.
    filled: BinaryHeap<Reverse<u32>>,
}

impl Waiting {
    #[inline]
    fn push(&mut self, node: Node<'_>) {
        if node.is(flag::LISTED) {
            return;
        }
        let rank = node.rank.get();
        if self.by_rank.len() <= rank as usize {
            self.by_rank.resize_with(rank as usize + 1, List::default);
        }
        let list = &self.by_rank[rank as usize];
        let previous = if list.is_empty() { None } else { list.tail.get() };
        node.header().set_previous(previous);
        list.push(node, flag::WAITING);
        if previous.is_none() {
            self.filled.push(Reverse(rank));
        }
    }

    /// Unlinks a node that has the flag `WAITING`. Safe code can change the node's rank, so this checks that the rank
    /// leads to the right list before it changes that list's head or tail.
    fn remove(&self, node: Node<'_>) {
        let (list, header) = (&self.by_rank[node.rank.get() as usize], node.header());
        let (previous, next) = (NonNull::new(header.firing.get().cast_mut().cast::<Header>()), header.link.get());
        assert!(previous.is_some() || list.head.get() == Some(node.0));
        assert!(next.is_some() || !list.is_empty() && list.tail.get() == Some(node.0));
        // SAFETY: its neighbors are on the same list, and so alive.
        unsafe {
            previous.map_or(&list.head, |previous| &previous.as_ref().link).set(next);
            match next {
                Some(next) => next.as_ref().set_previous(previous),
                None => list.tail.set(previous),
            }
        }
        node.clear_reserved(flag::LISTED | flag::WAITING);
    }
}

impl Header {
    /// Stores the backward link. The node must be waiting or about to wait, so that its `firing` field is unused.
    #[inline]
    fn set_previous(&self, previous: Option<NonNull<Header>>) {
        self.firing.set(previous.map_or(ptr::null(), |previous| previous.as_ptr().cast_const().cast()));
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

impl<'a> Node<'a> {
    /// `None` unless it is on the ready list.
    #[inline]
    pub(crate) fn as_ready(self) -> Option<Ready<'a>> {
        self.is(flag::READY).then_some(Ready(self))
    }
}

/// Each `push` does nothing if the node is on some list.
impl Core {
    #[inline(always)]
    pub(in crate::engine) fn push_ready(&self, node: Node<'_>) {
        self.store.lists.ready.push(node, flag::READY);
    }

    #[inline(always)]
    pub(in crate::engine) fn push_due(&self, listener: Node<'_>) {
        self.store.lists.due.push(listener, 0);
    }

    #[inline]
    pub(in crate::engine) fn push_waiting(&self, join: Node<'_>) {
        self.store.lists.waiting.borrow_mut().push(join);
    }

    /// Takes a join out of its waiting list, and returns whether it was on one. Its rank must not have changed since it
    /// was pushed.
    #[inline]
    pub(in crate::engine) fn remove_waiting(&self, join: Node<'_>) -> bool {
        let waits = join.is(flag::WAITING);
        if waits {
            self.store.lists.waiting.borrow().remove(join);
        }
        waits
    }

    /// Returns a lower bound on the ranks of the waiting joins.
    pub(in crate::engine) fn lowest_waiting_rank(&self) -> u32 {
        self.store.lists.waiting.borrow().filled.peek().map_or(u32::MAX, |rank| rank.0)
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
    /// Returns the node that follows `last` on the ready list, or the first node if `last` is `None`.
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

    /// Removes and returns the waiting join of lowest rank.
    #[inline(always)]
    pub(crate) fn pop_waiting(&self) -> Option<Node<'_>> {
        let waiting = &mut *self.store().lists.waiting.borrow_mut();
        loop {
            let &Reverse(rank) = waiting.filled.peek()?;
            let list = &waiting.by_rank[rank as usize];
            let node = list.pop(self);
            match list.head.get() {
                // SAFETY: a listed node is alive.
                Some(next) => unsafe { next.as_ref() }.set_previous(None),
                None => _ = waiting.filled.pop(),
            }
            if node.is_some() {
                return node;
            }
        }
    }
}
