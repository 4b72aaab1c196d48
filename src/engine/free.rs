//! Counts what needs each node, and frees the nodes that nothing needs. Freeing happens in a *sweep* between
//! transactions, which never recurses.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet, VecDeque},
    mem,
};

use super::{
    Core, Restore, Wiring,
    fault::FirstPanic,
    node::flag,
    raw::{Node, NodeRef, Nodes},
    transaction::Mode,
};
use crate::capacity::{Shrink, smaller_capacity};

/// What the next sweep drops.
#[derive(Default)]
pub(super) struct Garbage {
    /// Whether there is anything for a sweep to do, besides dropping spent values.
    is_due: Cell<bool>,
    /// Whether there are `values`, `disconnected` nodes or removed edges to drop.
    has_more: Cell<bool>,
    values: RefCell<VecDeque<Box<dyn Any + Send>>>,
    /// Disconnected nodes that still have their operators.
    disconnected: RefCell<VecDeque<NodeRef>>,
    /// Nodes that nothing needed when they were put here.
    unneeded: RefCell<Vec<NodeRef>>,
    /// The highest number of live nodes since the engine's lists were last shrunk.
    peak: Cell<usize>,
}

impl Garbage {
    #[inline]
    pub(super) fn is_due(&self) -> bool {
        self.is_due.get()
    }

    pub(super) fn make_due(&self) {
        self.is_due.set(true);
    }

    pub(super) fn note_removed_member(&self) {
        self.note_more();
    }

    fn note_more(&self) {
        self.make_due();
        self.has_more.set(true);
    }

    pub(super) fn add_disconnected(&self, node: Node<'_>) {
        self.note_more();
        self.disconnected.borrow_mut().push_back(node.to_ref());
    }

    #[inline]
    pub(super) fn add_unneeded(&self, node: Node<'_>) {
        if node.claim(flag::UNNEEDED) {
            self.make_due();
            self.unneeded.borrow_mut().push(node.to_ref());
        }
    }

    pub(super) fn check(&self, core: &Core, all: &[Node<'_>]) {
        assert!(!self.is_due() && !core.has_spent());
        let held = |node: Node<'_>| u32::from(node.handle_count() > 0) + u32::from(node.is(flag::DETACHED));
        let mut needs: HashMap<_, _> = all.iter().map(|&node| (node, held(node))).collect();
        let mut listed: HashSet<_> = all.iter().flat_map(|node| node.dependents()).collect();
        for &node in all {
            assert!(!node.is(flag::UNNEEDED));
            assert_eq!(node.is(flag::DISCONNECTED), node.is(flag::NO_OPERATOR), "a disconnected node has no operator");
            node.each_edge(|edge| {
                let Some(source) = edge.source() else { return };
                assert!(edge.target() == node && !node.is(flag::DISCONNECTED));
                assert_eq!(listed.remove(&edge), edge.wiring() != Wiring::Read, "an edge is in its source's list");
                let counts = edge.wiring() != Wiring::Weak && !core.cycles.is_inner(edge);
                *needs.get_mut(&source).expect("a node's source has been freed") += u32::from(counts);
            });
        }
        assert!(listed.is_empty(), "every dependent is alive");
        needs
            .into_iter()
            .for_each(|(node, needs)| assert_eq!(node.needs.get(), needs, "the count of a {}", node.kind()));

        // Counting must have freed exactly what a plain search from the handles does not find.
        let (mut found, mut next) =
            (HashSet::new(), Vec::from_iter(all.iter().copied().filter(|node| held(*node) > 0)));
        // Only closing a scope frees a loop through a computed cell, even if the function holds no handle to what it
        // read.
        for node in all.iter().filter(|node| node.is(flag::COMPUTED)) {
            node.each_edge(|edge| next.extend(edge.source()));
        }
        while let Some(node) = next.pop() {
            if found.insert(node) {
                node.each_edge(|edge| next.extend(edge.source().filter(|_| edge.wiring() != Wiring::Weak)));
            }
        }
        assert_eq!(found.len(), all.len(), "nodes live that nothing needs");
    }
}

impl Core {
    /// Counts one more thing that needs the node.
    #[inline]
    pub(super) fn retain(&self, node: Node<'_>) {
        let before = node.needs.replace(node.needs.get() + 1);
        if before == 0 && node.is(flag::IN_CYCLE) {
            self.cycles.count_needed(node, 1);
        }
    }

    #[inline(always)]
    pub(super) fn release(&self, node: Node<'_>) {
        node.needs.update(|needs| needs - 1);
        if node.needs.get() == 0 {
            self.note_unneeded(node);
        }
    }

    #[inline(never)]
    fn note_unneeded(&self, node: Node<'_>) {
        self.garbage.add_unneeded(node);
        if node.is(flag::IN_CYCLE) {
            self.cycles.count_needed(node, -1);
        }
    }

    /// Leaves `value` for the next sweep to drop. There its `Drop` may do whatever a listener may do.
    pub(crate) fn discard<T: Send + 'static>(&self, value: T) {
        if mem::needs_drop::<T>() {
            self.garbage.note_more();
            self.garbage.values.borrow_mut().push_back(Box::new(value));
        }
    }

    /// Returns the number of live nodes. If no transaction is open, it first frees those that nothing needs.
    pub(crate) fn node_count(&self) -> usize {
        if self.mode.get() == Mode::Idle {
            self.read_all_mail();
            let mut panic = FirstPanic::default();
            self.sweep_between_transactions(&mut panic);
            panic.resume();
        }
        self.live_nodes()
    }

    #[inline]
    pub(super) fn sweep_between_transactions(&self, panic: &mut FirstPanic) {
        if self.garbage.is_due() {
            let _mode = Restore::set(&self.mode, Mode::Reading);
            self.free_garbage(panic);
        }
    }

    pub(super) fn free_garbage(&self, panic: &mut FirstPanic) {
        debug_assert!(self.mode.get() == Mode::Reading && !self.transaction.is_open());
        while self.has_spent() {
            let nodes = self.nodes();
            panic.catch(|| {
                while let Some(node) = nodes.pop_spent() {
                    node.drop_spare();
                }
            });
        }
        let garbage = &self.garbage;
        if !garbage.is_due() {
            return;
        }
        let live_before = self.live_nodes();
        loop {
            // Unneeded nodes are freed last, so that no other list still refers to them.
            if garbage.has_more.get() {
                self.drop_values_and_operators(panic);
            }
            let Some(node) = garbage.unneeded.borrow_mut().pop() else { break };
            if let Some(last) = self.prepare_to_free(node, panic) {
                panic.catch(|| self.free(last));
            }
        }
        garbage.is_due.set(false);
        self.give_back_room(live_before);
    }

    #[inline(never)]
    fn drop_values_and_operators(&self, panic: &mut FirstPanic) {
        let Garbage { values, disconnected, has_more, .. } = &self.garbage;
        loop {
            let value = values.borrow_mut().pop_front();
            if let Some(value) = value {
                panic.catch(|| drop(value));
                continue;
            }
            let Some(node) = disconnected.borrow_mut().pop_front() else { break };
            panic.catch(|| self.nodes().take(node).drop_operator());
        }
        values.borrow_mut().shrink_if_sparse();
        has_more.set(false);
        self.free_removed_members();
    }

    /// If the node is still unneeded, removes it from every list and returns the last reference to it. A member of a
    /// cycle takes two calls. The first disconnects the whole cycle, which makes each member unneeded on its own.
    #[inline]
    fn prepare_to_free(&self, node: NodeRef, panic: &mut FirstPanic) -> Option<NodeRef> {
        let nodes = self.nodes();
        let node = nodes.take(node);
        node.clear(flag::UNNEEDED);
        if node.is(flag::IN_CYCLE) {
            self.disconnect_unneeded_cycle(node, &nodes);
            return None;
        }
        if node.needs.get() > 0 || self.waits_for_queue(node) {
            return None;
        }
        if node.claim(flag::DISCONNECTED) {
            self.cut_off(node);
        }
        // Only `Weak` edges can still lead to it.
        while let Some(edge) = node.dependents().next() {
            self.detach(edge);
        }
        if node.is(flag::NAMED) {
            self.attachments.forget_name(node);
        }
        // A node that was disconnected earlier has lost its operator by now, so `disconnected` is not called twice.
        panic.catch(|| node.disconnect_and_drop_operator());
        Some(self.regions.remove(node, &nodes))
    }

    #[inline(never)]
    fn disconnect_unneeded_cycle(&self, member: Node<'_>, nodes: &Nodes<'_>) {
        let Some(members) = self.cycles.members_if_unneeded(member, nodes) else { return };
        // Every member is checked, so that they all wait for the queue together. Stopping at the first would cost one
        // pass over the cycle for each member.
        let waiting = members.iter().filter(|member| self.waits_for_queue(**member)).count();
        if waiting == 0 {
            self.disconnect(members);
        }
    }

    /// Returns whether the node must outlive the queued work. If so, it is retained until that work has run.
    #[inline]
    fn waits_for_queue(&self, node: Node<'_>) -> bool {
        let waits = node.has_only(flag::OUTLIVES_QUEUE, flag::OUTLIVES_QUEUE | flag::DISCONNECTED)
            && (self.queue.has_work() || self.children.are_due());
        if waits {
            node.clear(flag::OUTLIVES_QUEUE);
            self.retain_past_queue(node);
        }
        waits
    }

    /// Keeps ranks, and the capacity of lists and tables, in proportion to the graph.
    #[inline]
    fn give_back_room(&self, live_before: usize) {
        if self.ranks_are_sparse() {
            self.renumber();
        }
        let (live, garbage) = (self.live_nodes(), &self.garbage);
        garbage.peak.set(garbage.peak.get().max(live_before));
        if smaller_capacity::<NodeRef>(live, garbage.peak.get()).is_some() {
            garbage.peak.set(live);
            garbage.disconnected.take();
            garbage.unneeded.take();
            self.transaction.shrink();
            self.children.shrink();
            self.switches.shrink();
            self.attachments.shrink();
            self.cycles.shrink();
        }
    }
}
