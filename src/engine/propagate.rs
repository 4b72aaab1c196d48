//! Running each affected node once.
//!
//! A node with one input is ready as soon as that has fired. A join waits until all of lower rank has run.

use super::{
    Core, Wiring,
    instant::Agenda,
    node::flag,
    raw::{Edge, Node, Nodes, Ready},
};

/// A node with one of these flags does not run.
pub(super) const CANNOT_RUN: u64 = flag::DISCONNECTED | flag::UNSTARTED;

impl Core {
    /// Has a node run in the open instant, or a listener be called after it, unless that is so already.
    #[inline(always)]
    pub(super) fn enqueue(&self, node: Node<'_>) {
        if !node.is(flag::JOIN | flag::LISTENER | flag::LISTED) {
            self.push_ready(node);
        } else if node.is(flag::LISTED) {
        } else if node.is(flag::LISTENER) {
            self.push_due(node);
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
        match edge.wiring() {
            Wiring::Trigger | Wiring::Soft | Wiring::Follow => self.enqueue(edge.target()),
            _ => self.signal_rarely(edge),
        }
    }

    #[inline(never)]
    fn signal_rarely(&self, edge: Edge<'_>) {
        match edge.wiring() {
            Wiring::Member => self.member_fired(edge),
            Wiring::Weak => self.enqueue(edge.target()),
            Wiring::Late => self.instant.add_late(edge.target()),
            _ => {}
        }
    }

    /// Runs until nothing more fires.
    #[inline(always)]
    pub(super) fn propagate(&self, nodes: &Nodes<'_>) {
        let mut last = None;
        loop {
            if let Some(ready) = nodes.ready_after(last) {
                last = Some(ready);
                if !self.try_run(ready, CANNOT_RUN | flag::RAN | flag::FRESH) {
                    self.run_once(ready);
                }
            } else if self.has_waiting() {
                self.advance_lowest_join(nodes);
            } else if !self.instant.agenda.has(Agenda::OTHER) {
                return;
            } else if let Some(node) = self.instant.next_late(nodes) {
                self.take_late_turn(node);
            } else {
                return self.move_switches_at_end(nodes);
            }
        }
    }

    /// Runs a node, unless it has run or cannot. Unlike the main loop's own call, this suits a node that was built in
    /// this instant, and a run inside another node's function.
    #[inline(never)]
    pub(super) fn run_once(&self, ready: Ready<'_>) {
        let _caller = self.enter_function_of(ready.node());
        self.try_run(ready, CANNOT_RUN | flag::RAN);
    }

    /// Returns whether the node ran, which it does not if it has one of the flags `unless`.
    #[inline(always)]
    fn try_run(&self, ready: Ready<'_>, unless: u64) -> bool {
        let node = ready.node();
        self.regions.enter_that_of(node);
        let Some(fired) = ready.run(unless, flag::RAN) else { return false };
        self.open_loops.insist_on_none();
        if fired && !node.is(flag::ROUTES) {
            node.dependents().for_each(|edge| self.signal(edge));
        }
        true
    }

    /// Makes the join of lowest rank ready, unless it first has to change its inputs and wait again.
    #[inline(never)]
    fn advance_lowest_join(&self, nodes: &Nodes<'_>) {
        let Some(join) = nodes.pop_waiting() else { return };
        self.out_of_turn.note_turn_of(join);
        if join.has_yet_to_choose() {
            self.move_switch_early(join);
        } else {
            self.push_ready(join);
        }
    }

    /// For a node that has waited until nothing else can fire.
    #[inline(never)]
    fn take_late_turn(&self, node: Node<'_>) {
        if !node.is(CANNOT_RUN) {
            self.regions.enter_that_of(node);
            if node.is(flag::SWITCH) {
                self.plan_move_at_end(node)
            } else {
                node.call_late()
            }
            self.open_loops.insist_on_none();
        }
    }
}
