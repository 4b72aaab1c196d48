//! The work lists of a transaction. They are linked through each node's own `link` field, so they allocate nothing.

use std::{
    cell::{Cell, RefCell, UnsafeCell},
    cmp::Reverse,
    collections::BinaryHeap,
    ptr::{self, NonNull},
};

use super::{Core, Node, Nodes, flag, node::Header};

/// A first-in, first-out list. A node on it has the flag `LISTED`, which keeps it from being freed.
#[derive(Default)]
pub(super) struct List {
    head: Cell<Option<NonNull<Header>>>,
    /// This is `None` exactly when `head` is.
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
            // SAFETY: a listed node is alive.
            Some(tail) => unsafe { tail.as_ref() }.link.set(Some(node.0)),
            None => self.head.set(Some(node.0)),
        }
    }

    /// Empties the list, and returns its first node. The caller must clear the flags of all its nodes.
    #[inline]
    pub(super) fn take(&self) -> Option<NonNull<Header>> {
        self.tail.set(None);
        self.head.take()
    }

    #[inline]
    fn pop<'a>(&self, _: &'a Nodes<'_>) -> Option<Node<'a>> {
        // SAFETY: a listed node is alive, and the guard keeps it so.
        let node = unsafe { Node::new(self.head.get()?) };
        let next = node.header().link.get();
        self.head.set(next);
        if next.is_none() {
            self.tail.set(None);
        }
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
    waiting: Waiting,
}

/// The joins that wait for their turn. These lists are also linked backwards, through `firing`, so that a join can
/// leave before its turn.
struct Waiting {
    /// Only `grow_and_push` and `shrink` change this vector. No reference to one of its lists is alive then, because
    /// none outlives a method of this type.
    by_rank: UnsafeCell<Vec<List>>,
    /// The lowest rank whose list is in use, or [`NO_RANK`]. It is kept out of the heap, which most transactions then
    /// never need.
    lowest: Cell<u32>,
    /// The other ranks whose lists are in use, so that unused ranks cost nothing. A rank is not removed when its last
    /// join leaves early, so its list may be empty, and it may be here twice.
    higher: RefCell<BinaryHeap<Reverse<u32>>>,
}

const NO_RANK: u32 = u32::MAX;

impl Default for Waiting {
    fn default() -> Self {
        Self { by_rank: UnsafeCell::default(), lowest: Cell::new(NO_RANK), higher: RefCell::default() }
    }
}

impl Waiting {
    #[inline(always)]
    fn list(&self, rank: u32) -> Option<&List> {
        // SAFETY: see `by_rank`.
        unsafe { &*self.by_rank.get() }.get(rank as usize)
    }

    #[inline(always)]
    fn push(&self, node: Node<'_>) {
        if node.is(flag::LISTED) {
            return;
        }
        let rank = node.rank.get();
        let Some(list) = self.list(rank) else { return self.grow_and_push(node) };
        let previous = list.tail.get();
        list.push(node, flag::WAITING);
        node.header().set_previous(previous);
        if previous.is_none() {
            if self.lowest.get() == NO_RANK { self.lowest.set(rank) } else { self.add_rank(rank) }
        }
    }

    #[cold]
    #[inline(never)]
    fn grow_and_push(&self, node: Node<'_>) {
        let rank = node.rank.get();
        assert!(rank != NO_RANK);
        // SAFETY: see `by_rank`.
        unsafe { &mut *self.by_rank.get() }.resize_with(rank as usize + 1, List::default);
        self.push(node);
    }

    #[inline(never)]
    fn add_rank(&self, rank: u32) {
        let lowest = self.lowest.get();
        self.lowest.set(lowest.min(rank));
        self.higher.borrow_mut().push(Reverse(lowest.max(rank)));
    }

    #[inline(always)]
    fn pop<'a>(&self, nodes: &'a Nodes<'_>) -> Option<Node<'a>> {
        loop {
            let list = self.list(self.lowest.get())?;
            let node = list.pop(nodes);
            match list.head.get() {
                // SAFETY: a listed node is alive.
                Some(next) => unsafe { next.as_ref() }.set_previous(None),
                None if self.higher.borrow().is_empty() => self.lowest.set(NO_RANK),
                None => self.take_next_rank(),
            }
            if node.is_some() {
                return node;
            }
        }
    }

    #[inline(never)]
    fn take_next_rank(&self) {
        self.lowest.set(self.higher.borrow_mut().pop().map_or(NO_RANK, |rank| rank.0));
    }

    fn shrink(&self) {
        if self.lowest.get() == NO_RANK {
            // SAFETY: see `by_rank`. All its lists are empty.
            unsafe { *self.by_rank.get() = Vec::new() };
            self.higher.take();
        }
    }

    /// Unlinks a node that has the flag `WAITING`. Safe code can change the node's rank, so this checks that the rank
    /// leads to the right list before it changes that list's head or tail.
    fn remove(&self, node: Node<'_>) {
        let (list, header) = (self.list(node.rank.get()).expect("a waiting join has no list"), node.header());
        let (previous, next) = (NonNull::new(header.firing.get().cast_mut().cast::<Header>()), header.link.get());
        assert!(previous.is_some() || list.head.get() == Some(node.0));
        assert!(next.is_some() || list.tail.get() == Some(node.0));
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
    /// Returns the node if it was appended.
    #[inline(always)]
    pub(in crate::engine) fn push_ready<'a>(&self, node: Node<'a>) -> Option<Ready<'a>> {
        let is_appended = !node.is(flag::LISTED);
        self.store.lists.ready.push(node, flag::READY);
        is_appended.then_some(Ready(node))
    }

    #[inline(always)]
    pub(in crate::engine) fn push_due(&self, listener: Node<'_>) {
        self.store.lists.due.push(listener, 0);
    }

    #[inline(always)]
    pub(in crate::engine) fn push_waiting(&self, join: Node<'_>) {
        self.store.lists.waiting.push(join);
    }

    /// Takes a join out of its waiting list, and returns whether it was on one. Its rank must not have changed since it
    /// was pushed.
    #[inline]
    pub(in crate::engine) fn remove_waiting(&self, join: Node<'_>) -> bool {
        let waits = join.is(flag::WAITING);
        if waits {
            self.store.lists.waiting.remove(join);
        }
        waits
    }

    /// Returns a lower bound on the ranks of the waiting joins.
    pub(in crate::engine) fn lowest_waiting_rank(&self) -> u32 {
        self.store.lists.waiting.lowest.get()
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
        self.store.lists.waiting.lowest.get() != NO_RANK
    }

    /// Gives back the memory of the lists by rank, if no join waits.
    pub(in crate::engine) fn shrink_waiting(&self) {
        self.store.lists.waiting.shrink();
    }
}

/// A position in the ready list. It also finds the nodes that are added after it has reached the end.
pub(crate) struct ReadyCursor<'a> {
    link: &'a Cell<Option<NonNull<Header>>>,
    /// The node that `link` leads to, if that is known already. The processor can then start on that node without
    /// waiting for the stores of the last one.
    next: Option<Ready<'a>>,
}

impl<'a> ReadyCursor<'a> {
    #[inline(always)]
    pub(crate) fn advance(&mut self) -> Option<Ready<'a>> {
        if self.next.is_none() {
            self.look_ahead();
        }
        let next = self.next.take()?;
        self.link = &next.0.header().link;
        Some(next)
    }

    #[inline(always)]
    pub(crate) fn look_ahead(&mut self) {
        // SAFETY: the cursor borrows from a guard, and while a guard exists the ready list only grows.
        self.next = self.link.get().map(|next| Ready(unsafe { Node::new(next) }));
    }

    /// Tells the cursor of a node that has just been appended. It must know of all the others since it last looked
    /// ahead, or it may skip them.
    #[inline(always)]
    pub(crate) fn note_appended(&mut self, node: Ready<'a>) {
        if self.next.is_none() {
            self.next = Some(node);
        }
    }
}

impl Nodes<'_> {
    /// Returns a cursor at the start of the ready list.
    #[inline(always)]
    pub(crate) fn ready_cursor(&self) -> ReadyCursor<'_> {
        ReadyCursor { link: &self.store().lists.ready.head, next: None }
    }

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
        self.store().lists.waiting.pop(self)
    }
}
