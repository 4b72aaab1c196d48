//! Propagation, which runs each affected node once.
//!
//! A node with one input is ready as soon as that input has fired. A join waits until every node of lower rank has run.

use super::{
    Core, Wiring,
    commit::ExtraWork,
    node::flag,
    raw::{Edge, Node, Nodes, Ready},
};

/// A node with one of these flags does not run.
pub(super) const CANNOT_RUN: u64 = flag::DISCONNECTED | flag::UNSTARTED;

impl Core {
    /// Schedules a node to run in the open transaction, or a listener to be called after it. It does nothing if the
    /// node is scheduled already.
    #[inline(always)]
    pub(super) fn enqueue(&self, node: Node<'_>) {
        if node.is(flag::LISTED) {
            return;
        }
        if node.is(flag::LISTENER) {
            self.push_due(node);
        } else if !node.is(flag::JOIN) || node.has_only(flag::HAS_ONE_READ, flag::HAS_ONE_READ | flag::FRESH) {
            self.push_ready(node);
        } else {
            self.wait_for_rank(node);
        }
    }

    #[inline(never)]
    pub(super) fn wait_for_rank(&self, join: Node<'_>) {
        self.push_waiting(join);
    }

    /// Tells the target of an edge that its source has fired.
    #[inline(always)]
    pub(super) fn signal(&self, edge: Edge<'_>) {
        match edge.target_if(Wiring::Trigger).or_else(|| edge.target_if(Wiring::Follow)) {
            Some(target) => self.enqueue(target),
            None => self.signal_uncommon_edge(edge),
        }
    }

    #[inline(never)]
    fn signal_uncommon_edge(&self, edge: Edge<'_>) {
        match edge.wiring() {
            Wiring::Member => self.member_fired(edge),
            Wiring::Soft | Wiring::Weak => self.enqueue(edge.target()),
            Wiring::Late => self.transaction.add_late(edge.target()),
            _ => {}
        }
    }

    /// Runs until nothing more fires.
    #[inline(always)]
    pub(super) fn propagate(&self, nodes: &Nodes<'_>) {
        self.out_of_turn.start_propagation();
        let mut cursor = nodes.ready_cursor();
        loop {
            if let Some(ready) = cursor.advance() {
                if !self.try_run(ready, CANNOT_RUN | flag::RAN | flag::FRESH) {
                    self.run_once(ready);
                }
            } else if self.has_waiting() {
                self.advance_lowest_join(nodes);
            } else if !self.transaction.extra_work.has(ExtraWork::OTHER) {
                return;
            } else if let Some(node) = self.transaction.next_late(nodes) {
                self.take_late_turn(node);
            } else {
                return self.move_switches_at_end(nodes);
            }
        }
    }

    /// Runs a node, unless it has already run or cannot run. Unlike the call in the main loop, this one also works for
    /// a node that was built in this transaction, and from inside another node's function.
    #[inline(never)]
    pub(super) fn run_once(&self, ready: Ready<'_>) {
        let _caller = self.enter_function_of(ready.node());
        self.try_run(ready, CANNOT_RUN | flag::RAN);
    }

    /// Runs a node unless it has one of the flags `unless`, and returns whether it ran.
    #[inline(always)]
    fn try_run(&self, ready: Ready<'_>, unless: u64) -> bool {
        let node = ready.node();
        self.regions.enter_region_of(node);
        let Some(flags) = ready.run(unless, flag::RAN) else { return false };
        self.open_loops.require_all_closed();
        if flags & (flag::FIRED | flag::ROUTES) == flag::FIRED {
            node.dependents().for_each(|edge| self.signal(edge));
        }
        true
    }

    /// Makes the join of lowest rank ready, unless it first has to change its inputs and wait again.
    #[inline(always)]
    fn advance_lowest_join(&self, nodes: &Nodes<'_>) {
        let Some(join) = nodes.pop_waiting() else { return };
        self.out_of_turn.note_turn_of(join);
        if join.has_yet_to_choose() {
            self.move_switch_early(join);
        } else {
            self.push_ready(join);
        }
    }

    /// Calls a node that has waited until nothing else can fire.
    #[inline(never)]
    fn take_late_turn(&self, node: Node<'_>) {
        if !node.is(CANNOT_RUN) {
            self.regions.enter_region_of(node);
            if node.is(flag::SWITCH) {
                self.plan_move_at_end(node)
            } else {
                node.call_late()
            }
            self.open_loops.require_all_closed();
        }
    }
}
