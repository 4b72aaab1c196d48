//! Disconnecting nodes, and freeing those that nothing needs, without recursion.

use std::{any::Any, collections::VecDeque, mem};

use super::{
    AnyHandle, Core, Restore,
    edge::Edge,
    fault::Faults,
    node::{Ptr, Slot, flag},
    queue::Work,
    transaction::Mode,
};

/// What the next sweep drops.
#[derive(Default)]
pub(super) struct Garbage {
    values: VecDeque<Box<dyn Any>>,
    /// Disconnected nodes that still have their operators.
    dead: VecDeque<Ptr>,
    /// Nodes that nothing needed when they were put here.
    doomed: Vec<Ptr>,
    /// The most nodes that there have been since the work lists were last cut down.
    peak: usize,
}

enum Scrap {
    Value(Box<dyn Any>),
    Dead(Ptr),
    Doomed(Ptr),
}

impl Garbage {
    /// Doomed nodes come last, so that none is freed while another list has it.
    fn next(&mut self) -> Option<Scrap> {
        let value = self.values.pop_front().map(Scrap::Value);
        value.or_else(|| self.dead.pop_front().map(Scrap::Dead)).or_else(|| self.doomed.pop().map(Scrap::Doomed))
    }
}

impl Core {
    #[inline]
    pub(super) fn retain(&self, node: Ptr) {
        let refs = node.refs.get();
        node.refs.set(refs.checked_add(1).unwrap_or_else(|| std::process::abort()));
        if refs == 0 && node.is(flag::IN_RING) {
            self.count_in_ring(node, 1);
        }
    }

    #[inline]
    pub(super) fn release(&self, node: Ptr) {
        node.refs.update(|refs| refs - 1);
        if node.refs.get() == 0 {
            if node.is(flag::IN_RING) {
                self.count_in_ring(node, -1);
            }
            self.doom(node);
        }
    }

    #[cold]
    fn count_in_ring(&self, member: Ptr, change: isize) {
        self.ring_of(member).needed.update(|needed| needed.strict_add_signed(change));
    }

    #[inline]
    pub(super) fn doom(&self, node: Ptr) {
        if node.claim(flag::DOOMED) {
            self.has_garbage.set(true);
            self.garbage.borrow_mut().doomed.push(node);
        }
    }

    /// Has the next sweep drop `value`, under a listener's rules.
    pub(crate) fn discard<T: 'static>(&self, value: T) {
        if mem::needs_drop::<T>() {
            self.has_garbage.set(true);
            self.garbage.borrow_mut().values.push_back(Box::new(value));
        }
    }

    /// Cuts nodes off from their inputs for good. It runs no user code: the next sweep drops their operators.
    pub(super) fn disconnect(&self, nodes: &[Ptr]) {
        let mut loose = Vec::new();
        for &node in nodes {
            if node.is(flag::IN_RING) {
                let ring = self.ring_of(node);
                self.untie(&ring);
                loose.extend(&ring.members);
            }
        }
        for &node in nodes {
            self.bury(node);
            let bridges: Vec<_> =
                node.each_dependent().map(Edge::target).filter(|to| to.is(flag::ENDS_WITH_INPUT)).collect();
            // Nothing reads a bridge, so it is in no ring.
            bridges.into_iter().for_each(|bridge| self.bury(bridge));
        }
        if !loose.is_empty() {
            loose.iter().for_each(|node: &Ptr| node.set(flag::LOOSE));
            self.tie(loose);
        }
    }

    fn bury(&self, node: Ptr) {
        if self.cut_off(node) {
            self.has_garbage.set(true);
            self.garbage.borrow_mut().dead.push_back(node);
        }
    }

    /// Returns whether the node was connected.
    #[inline]
    fn cut_off(&self, node: Ptr) -> bool {
        if !node.claim(flag::DEAD) {
            return false;
        }
        node.each_edge(|edge| self.detach(edge));
        if node.is(flag::HAS_WEAK | flag::DETACHED) {
            self.let_go_of(node);
        }
        true
    }

    #[cold]
    fn let_go_of(&self, node: Ptr) {
        if node.is(flag::HAS_WEAK) {
            node.clear(flag::HAS_WEAK);
            self.weak_nodes.borrow_mut().remove(&node).inspect(|weak| weak.cut());
        }
        if node.is(flag::DETACHED) {
            node.clear(flag::DETACHED);
            drop(AnyHandle::adopt(node));
        }
    }

    /// Live nodes, after freeing what can be freed from here.
    pub(crate) fn node_count(&self) -> usize {
        if self.mode.get() == Mode::Idle {
            self.engine().read_all_mail();
            let mut faults = Faults::default();
            self.collect(&mut faults);
            faults.resume();
        }
        self.live.get()
    }

    /// A sweep outside any instant.
    #[inline]
    pub(super) fn collect(&self, faults: &mut Faults) {
        if self.has_garbage.get() {
            let _mode = Restore::set(&self.mode, Mode::Reading);
            self.free_garbage(faults);
        }
    }

    pub(super) fn free_garbage(&self, faults: &mut Faults) {
        debug_assert!(self.mode.get() == Mode::Reading && !self.active.get());
        while !self.spent.is_empty() {
            faults.catch(|| {
                while let Some(node) = self.spent.pop() {
                    // SAFETY: the instant is over, and with it every loan of this value.
                    unsafe { (node.vtable.drop_slot)(node, Slot::Spare) };
                }
            });
        }
        if !self.has_garbage.get() {
            return;
        }
        let live_before = self.live.get();
        let next = || self.garbage.borrow_mut().next();
        while let Some(scrap) = next() {
            match scrap {
                Scrap::Value(value) => _ = faults.catch(|| drop(value)),
                Scrap::Dead(node) => strip(node, faults),
                Scrap::Doomed(node) => self.judge(node, faults),
            }
        }
        self.has_garbage.set(false);
        self.give_back_room(live_before);
    }

    fn judge(&self, node: Ptr, faults: &mut Faults) {
        node.clear(flag::DOOMED);
        if node.is(flag::IN_RING) {
            let ring = self.ring_of(node);
            if ring.needed.get() == 0 && !ring.members.iter().any(|member| self.linger(*member)) {
                self.disconnect(&ring.members);
            }
        } else if node.refs.get() == 0 && !self.linger(node) {
            self.free(node, faults);
        }
    }

    /// Returns whether the node now waits in the queue.
    #[inline]
    fn linger(&self, node: Ptr) -> bool {
        node.flags.get() & (flag::OUTLIVES_QUEUE | flag::DEAD) == flag::OUTLIVES_QUEUE && self.wait_in_queue(node)
    }

    #[cold]
    fn wait_in_queue(&self, node: Ptr) -> bool {
        let waits = !(self.queue.borrow().is_empty() && self.children.borrow().is_empty());
        if waits {
            node.clear(flag::OUTLIVES_QUEUE);
            self.retain(node);
            self.queue.borrow_mut().push_back(Work::Release(node));
        }
        waits
    }

    fn free(&self, node: Ptr, faults: &mut Faults) {
        self.cut_off(node);
        if node.is(flag::NAMED) {
            self.names.borrow_mut().remove(&node);
        }
        self.regions.remove(node);
        self.live.update(|live| live - 1);
        strip(node, faults);
        // SAFETY: no handle, edge or list leads to the node, so the user code that runs here cannot reach it.
        unsafe {
            if node.is(flag::DROPS) {
                faults.catch(|| (node.vtable.drop_slot)(node, Slot::Current));
            }
            (node.vtable.deallocate)(node);
        }
        if self.live.get() == 0 {
            // Never the last count: whoever is visiting has no handle to borrow the engine from, and so has an `Arc`.
            self.keep_alive.take();
        }
    }

    /// Keeps ranks, and the capacity of lists and tables, in proportion to the graph.
    fn give_back_room(&self, live_before: usize) {
        if self.ranks_are_sparse() {
            self.renumber();
        }
        let (live, garbage) = (self.live.get(), &mut *self.garbage.borrow_mut());
        garbage.peak = garbage.peak.max(live_before);
        if garbage.peak > 4 * live + 64 {
            *garbage = Garbage { peak: live, ..Garbage::default() };
            for list in [&self.built, &self.enlisted, &self.loose] {
                list.borrow_mut().shrink_to(live);
            }
            self.late.borrow_mut().shrink_to(live);
            self.children.borrow_mut().shrink_to(live);
            self.rewiring.borrow_mut().shrink_to(live);
            self.posted.borrow_mut().shrink_to(live);
            self.open_loops.borrow_mut().shrink_to_fit();
            self.names.borrow_mut().shrink_to_fit();
            self.weak_nodes.borrow_mut().shrink_to_fit();
            self.rings.borrow_mut().shrink_to_fit();
            self.regions.shrink_to_fit();
        }
    }
}

/// Drops the operator of a dead node, in a sweep.
fn strip(node: Ptr, faults: &mut Faults) {
    if node.claim(flag::STRIPPED) {
        // SAFETY: the flag makes this the only time, and no operator is running during a sweep.
        faults.catch(|| unsafe { (node.vtable.strip)(node) });
    }
}
