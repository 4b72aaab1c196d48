//! What happens after a transaction's body: propagation, commit or rollback, the listeners, and the sweep.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
};

use super::{
    Core,
    fault::FirstPanic,
    node::flag,
    raw::{Node, NodeRef, Nodes},
    transaction::Mode,
};
use crate::capacity::Shrink;

/// The flags that are cleared, when a transaction ends, in every node that it ran.
const RUN_FLAGS: u64 = flag::NEW | flag::SWITCHED | flag::RAN;

/// The flags that are cleared in the nodes on the `marked` list, which need not have run. Most nodes lose `FRESH`
/// sooner, when they leave the `built` list.
const MARKS: u64 = flag::FRESH | flag::STAYS;

/// Bits that say what the open transaction has to do besides running nodes and calling listeners. Most transactions set
/// none, and so skip checking each list.
#[derive(Default)]
pub(super) struct ExtraWork(Cell<u8>);

impl ExtraWork {
    /// The transaction has built nodes.
    const BUILT: u8 = 1;
    /// Some nodes have asked to be notified of the commit or rollback.
    pub(super) const WATCHERS: u8 = 1 << 1;
    /// The transaction has late nodes, moved switches, raised ranks, children or posted work.
    pub(super) const OTHER: u8 = 1 << 2;
    /// The transaction has marked nodes, changed what computed cells read, or built nodes by recursion.
    pub(super) const MARKS: u8 = 1 << 3;

    #[inline]
    pub(super) fn add(&self, bits: u8) {
        self.0.set(self.0.get() | bits);
    }

    #[inline]
    pub(super) fn has(&self, bits: u8) -> bool {
        self.0.get() & bits != 0
    }
}

#[derive(Default)]
pub(super) struct OpenTransaction {
    /// True from the start of a transaction's body until its commit or rollback. It stays false for a body whose sends
    /// are only batched.
    is_open: Cell<bool>,
    pub(super) extra_work: ExtraWork,
    /// Set by the commit of each transaction that has watchers, for [`Core::try_transaction`].
    pub(super) has_committed: Cell<bool>,
    /// The nodes that the open transaction has built, oldest first.
    built: RefCell<Vec<NodeRef>>,
    /// The nodes to visit once nothing else can fire.
    late: RefCell<VecDeque<NodeRef>>,
    /// The nodes to notify of the commit or rollback. Only an open transaction adds to it, so it can stay borrowed while
    /// they are notified.
    watchers: RefCell<Vec<NodeRef>>,
    /// The nodes that have one of the [`MARKS`].
    marked: RefCell<Vec<NodeRef>>,
}

impl OpenTransaction {
    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.is_open.get()
    }

    #[inline]
    pub(super) fn add_built(&self, node: Node<'_>) {
        self.extra_work.add(ExtraWork::BUILT);
        self.built.borrow_mut().push(node.to_ref());
    }

    /// Takes a new node off the `built` list, so that it survives if the open transaction fails.
    pub(super) fn forget_built(&self, node: Node<'_>) {
        let (nodes, mut built) = (node.core().nodes(), self.built.borrow_mut());
        if let Some(place) = built.iter().rposition(|other| nodes.get(other) == node) {
            built.remove(place);
        }
        if node.is(flag::FRESH) {
            self.add_marked(node);
        }
    }

    pub(super) fn built_count(&self) -> usize {
        self.built.borrow().len()
    }

    /// Takes all but the first `count` of the nodes that were built.
    pub(super) fn take_built<'a>(&self, count: usize, nodes: &'a Nodes<'_>) -> Vec<Node<'a>> {
        let mut built = self.built.borrow_mut();
        built.drain(count..).map(|node| nodes.take(node)).inspect(|node| node.clear(flag::FRESH)).collect()
    }

    #[inline(never)]
    pub(super) fn add_late(&self, node: Node<'_>) {
        if node.claim(flag::LATE) {
            self.extra_work.add(ExtraWork::OTHER);
            self.late.borrow_mut().push_back(node.to_ref());
        }
    }

    #[inline]
    pub(super) fn next_late<'a>(&self, nodes: &'a Nodes<'_>) -> Option<Node<'a>> {
        let node = nodes.take(self.late.borrow_mut().pop_front()?);
        node.clear(flag::LATE);
        Some(node)
    }

    #[inline]
    pub(super) fn add_watcher(&self, node: Node<'_>) {
        if node.claim(flag::WATCHING) {
            self.extra_work.add(ExtraWork::WATCHERS);
            self.watchers.borrow_mut().push(node.to_ref());
        }
    }

    #[inline]
    pub(super) fn add_marked(&self, node: Node<'_>) {
        self.extra_work.add(ExtraWork::MARKS);
        self.marked.borrow_mut().push(node.to_ref());
    }

    pub(super) fn shrink(&self) {
        self.built.borrow_mut().shrink_if_sparse();
        self.late.borrow_mut().shrink_if_sparse();
        self.marked.borrow_mut().shrink_if_sparse();
        self.watchers.borrow_mut().shrink_if_sparse();
    }

    pub(super) fn check(&self, core: &Core, all: &[Node<'_>]) {
        assert!(!self.is_open() && self.built_count() == 0);
        assert!(self.late.borrow().is_empty() && self.watchers.borrow().is_empty() && self.marked.borrow().is_empty());
        assert!(!(core.has_ready() || core.has_due() || core.has_waiting()), "no node waits to run");
        core.out_of_turn.check();
        core.changed_reads.check();
        core.recursion.check();
        let transient = RUN_FLAGS
            | MARKS
            | flag::AWAITED
            | flag::LISTED
            | flag::FIRED
            | flag::HAS_SPARE
            | flag::LATE
            | flag::WATCHING;
        for node in all {
            assert!(!node.is(transient), "a {} has flags {:b}", node.kind(), node.flags());
            assert_eq!(node.is(flag::HAS_CURRENT), node.is(flag::CELL) && !node.is(flag::UNSTARTED));
        }
    }
}

impl Core {
    #[inline]
    pub(super) fn open_transaction(&self) {
        self.transaction.is_open.set(true);
        self.mode.set(Mode::Body);
    }

    /// Propagates the open transaction's sends, commits or rolls back, calls the listeners, and sweeps.
    #[inline(always)]
    pub(super) fn propagate_and_commit(&self, panic: &mut FirstPanic) {
        self.mode.set(Mode::Function);
        let nodes = self.nodes();
        if !panic.catch(|| self.propagate(&nodes)) {
            drop(nodes);
            self.discard_posted();
            return self.roll_back(panic);
        }
        // This is the commit: from here on, a cell that has fired is read as having that value.
        self.transaction.is_open.set(false);
        self.mode.set(Mode::Reading);
        if self.transaction.extra_work.has(u8::MAX) {
            self.commit_extra_work(&nodes, panic);
        }
        self.call_listeners(&nodes, panic);
        drop(nodes);
        self.end_transaction(true, RUN_FLAGS);
        self.sweep(true, panic);
    }

    #[inline(always)]
    fn commit_extra_work(&self, nodes: &Nodes<'_>, panic: &mut FirstPanic) {
        let transaction = &self.transaction;
        if transaction.extra_work.has(ExtraWork::BUILT) {
            let mut built = transaction.built.borrow_mut();
            // Popping is cheaper than a `drain` for the usual single node.
            if built.len() > 1 {
                built.reverse();
            }
            while let Some(node) = built.pop().map(|node| nodes.take(node)) {
                node.clear(flag::FRESH);
                self.enqueue_first_call(node);
            }
        }
        if transaction.extra_work.has(ExtraWork::OTHER) {
            self.commit_switches(nodes);
            self.children.commit();
            self.queue_posted();
        }
        if transaction.extra_work.has(ExtraWork::WATCHERS) {
            transaction.has_committed.set(true);
            for node in transaction.watchers.borrow().iter() {
                panic.catch(|| nodes.get(node).call_commit());
            }
        }
    }

    /// Ends the open transaction so that the graph is as it was before, and sweeps.
    #[cold]
    pub(super) fn roll_back(&self, panic: &mut FirstPanic) {
        self.transaction.is_open.set(false);
        self.mode.set(Mode::Reading);
        let nodes = self.nodes();
        while let Some(node) = nodes.pop_due().or_else(|| nodes.pop_waiting()) {
            node.clear(RUN_FLAGS);
        }
        while self.transaction.next_late(&nodes).is_some() {}
        drop(nodes);
        self.end_transaction(false, RUN_FLAGS);
        self.forget_children();
        self.disconnect_built(0);
        self.restore_switches();
        self.sweep(false, panic);
    }

    /// Notifies the watchers of the commit or rollback, and drops the values and nodes that are no longer needed.
    #[inline(always)]
    fn sweep(&self, committed: bool, panic: &mut FirstPanic) {
        self.regions.enter_root();
        let extra_work = self.transaction.extra_work.0.take();
        if extra_work & (ExtraWork::WATCHERS | ExtraWork::OTHER | ExtraWork::MARKS) != 0 {
            if extra_work & ExtraWork::MARKS != 0 {
                self.clear_marks();
            }
            self.finish_watchers(committed, panic);
        }
        if self.garbage.is_due() || self.has_spent() {
            self.free_garbage(panic);
        }
        self.mode.set(Mode::Idle);
    }

    #[inline(never)]
    fn clear_marks(&self) {
        let (nodes, mut marked) = (self.nodes(), self.transaction.marked.borrow_mut());
        while let Some(node) = marked.pop() {
            nodes.take(node).clear(MARKS);
        }
        self.changed_reads.forget();
        self.recursion.end_transaction(self.children.are_due());
    }

    #[inline(never)]
    fn finish_watchers(&self, committed: bool, panic: &mut FirstPanic) {
        let nodes = self.nodes();
        for node in self.transaction.watchers.borrow_mut().drain(..) {
            let node = nodes.take(node);
            node.clear(flag::WATCHING);
            panic.catch(|| node.call_finish(committed));
        }
        if self.ranks_are_sparse() {
            self.garbage.make_due();
        }
    }
}
