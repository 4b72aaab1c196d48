//! One instant, from the end of its body: propagation, commit or rollback, the listeners, and the sweep.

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

/// The flags that the end of an instant clears in the nodes that it ran.
const PASSING: u64 = flag::NEW | flag::SWITCHED | flag::RAN;

/// The flags that it clears in the nodes that it marked, which need not have run. Most nodes lose `FRESH` sooner,
/// as they leave the list of those that were built.
const MARKS: u64 = flag::FRESH | flag::STAYS;

/// What the open instant has to do besides running nodes and calling listeners. Most have nothing, and so need not
/// look at each list.
#[derive(Default)]
pub(super) struct Agenda(Cell<u8>);

impl Agenda {
    /// It has built nodes.
    const BUILT: u8 = 1;
    /// Some nodes watch how it ends.
    pub(super) const WATCHERS: u8 = 1 << 1;
    /// It has late nodes, moved switches, raised ranks, children or posted work.
    pub(super) const OTHER: u8 = 1 << 2;
    /// It has marked nodes, changed what computed cells read, or built by recursion.
    pub(super) const MARKS: u8 = 1 << 3;

    #[inline]
    pub(super) fn add(&self, business: u8) {
        self.0.set(self.0.get() | business);
    }

    #[inline]
    pub(super) fn has(&self, business: u8) -> bool {
        self.0.get() & business != 0
    }
}

#[derive(Default)]
pub(super) struct OpenInstant {
    /// From the start of an instant's body to its commit or rollback.
    is_open: Cell<bool>,
    pub(super) agenda: Agenda,
    /// Set by the commit of each instant that has watchers, for [`Core::try_transaction`].
    pub(super) has_committed: Cell<bool>,
    /// The nodes that the open transaction has built, oldest first.
    built: RefCell<Vec<NodeRef>>,
    /// The nodes to visit once nothing else can fire.
    late: RefCell<VecDeque<NodeRef>>,
    /// The nodes that hear how the instant ends.
    watchers: RefCell<Vec<NodeRef>>,
    /// The nodes that have one of the [`MARKS`].
    marked: RefCell<Vec<NodeRef>>,
}

impl OpenInstant {
    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.is_open.get()
    }

    #[inline]
    pub(super) fn add_built(&self, node: Node<'_>) {
        self.agenda.add(Agenda::BUILT);
        self.built.borrow_mut().push(node.to_ref());
    }

    /// Has a node that was just built outlive a failure of the open transaction.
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
            self.agenda.add(Agenda::OTHER);
            self.late.borrow_mut().push_back(node.to_ref());
        }
    }

    #[inline]
    pub(super) fn next_late<'a>(&self, nodes: &'a Nodes<'_>) -> Option<Node<'a>> {
        self.late.borrow_mut().pop_front().map(|node| nodes.take(node)).inspect(|node| node.clear(flag::LATE))
    }

    #[inline]
    pub(super) fn add_watcher(&self, node: Node<'_>) {
        if node.claim(flag::WATCHING) {
            self.agenda.add(Agenda::WATCHERS);
            self.watchers.borrow_mut().push(node.to_ref());
        }
    }

    #[inline]
    pub(super) fn add_marked(&self, node: Node<'_>) {
        self.agenda.add(Agenda::MARKS);
        self.marked.borrow_mut().push(node.to_ref());
    }

    /// It holds no borrow of the list between one node and the next.
    #[inline(always)]
    fn watchers<'a>(&self, nodes: &'a Nodes<'_>) -> impl Iterator<Item = Node<'a>> {
        (0..).map_while(|index: usize| self.watchers.borrow().get(index).map(|node| nodes.get(node)))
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
        let passing = PASSING
            | MARKS
            | flag::AWAITED
            | flag::LISTED
            | flag::FIRED
            | flag::HAS_SPARE
            | flag::LATE
            | flag::WATCHING;
        for node in all {
            assert!(!node.is(passing), "a {} has flags {:b}", node.kind(), node.flags());
            assert_eq!(node.is(flag::HAS_CURRENT), node.is(flag::CELL) && !node.is(flag::UNSTARTED));
        }
    }
}

impl Core {
    #[inline]
    pub(super) fn open_instant(&self) {
        self.instant.is_open.set(true);
        self.mode.set(Mode::Body);
    }

    /// Takes the open instant from the end of its body to its own end.
    #[inline(always)]
    pub(super) fn run_instant(&self, panic: &mut FirstPanic) {
        self.mode.set(Mode::Function);
        let nodes = self.nodes();
        if !panic.catch(|| self.propagate(&nodes)) {
            drop(nodes);
            self.discard_posted();
            return self.roll_back(panic);
        }
        // This is the commit: from here on, a cell that has fired is read as having that value.
        self.instant.is_open.set(false);
        self.mode.set(Mode::Reading);
        if self.instant.agenda.has(u8::MAX) {
            self.commit_agenda(&nodes, panic);
        }
        self.call_listeners(&nodes, panic);
        drop(nodes);
        self.end_instant(true, PASSING);
        self.sweep(true, panic);
    }

    #[inline(always)]
    fn commit_agenda(&self, nodes: &Nodes<'_>, panic: &mut FirstPanic) {
        let instant = &self.instant;
        if instant.agenda.has(Agenda::BUILT) {
            let mut built = instant.built.borrow_mut();
            // Cheaper than a `drain` for the usual one or two nodes.
            built.reverse();
            while let Some(node) = built.pop().map(|node| nodes.take(node)) {
                node.clear(flag::FRESH);
                self.enqueue_first_call(node);
            }
        }
        if instant.agenda.has(Agenda::OTHER) {
            self.commit_switches(nodes);
            self.children.commit();
            self.queue_posted();
        }
        if instant.agenda.has(Agenda::WATCHERS) {
            instant.has_committed.set(true);
            instant.watchers(nodes).for_each(|node| _ = panic.catch(|| node.call_commit()));
        }
    }

    /// Ends the open instant so that the graph is as it was before, and sweeps.
    #[cold]
    pub(super) fn roll_back(&self, panic: &mut FirstPanic) {
        self.instant.is_open.set(false);
        self.mode.set(Mode::Reading);
        let nodes = self.nodes();
        while let Some(node) = nodes.pop_due().or_else(|| nodes.pop_waiting()) {
            node.clear(PASSING);
        }
        while self.instant.next_late(&nodes).is_some() {}
        drop(nodes);
        self.end_instant(false, PASSING);
        self.forget_children();
        self.disconnect_built(0);
        self.restore_switches();
        self.sweep(false, panic);
    }

    /// Tells the watchers how the instant ended, and drops what it left behind.
    #[inline(always)]
    fn sweep(&self, committed: bool, panic: &mut FirstPanic) {
        self.regions.enter_root();
        let agenda = self.instant.agenda.0.take();
        if agenda & (Agenda::WATCHERS | Agenda::OTHER | Agenda::MARKS) != 0 {
            if agenda & Agenda::MARKS != 0 {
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
        let (nodes, mut marked) = (self.nodes(), self.instant.marked.borrow_mut());
        while let Some(node) = marked.pop() {
            nodes.take(node).clear(MARKS);
        }
        self.changed_reads.forget();
        self.recursion.end_instant(self.children.are_due());
    }

    #[inline(never)]
    fn finish_watchers(&self, committed: bool, panic: &mut FirstPanic) {
        for node in self.instant.watchers(&self.nodes()) {
            node.clear(flag::WATCHING);
            panic.catch(|| node.call_finish(committed));
        }
        self.instant.watchers.borrow_mut().clear();
        if self.ranks_are_sparse() {
            self.garbage.make_due();
        }
    }
}
