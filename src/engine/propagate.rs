//! Propagation, which runs each affected node once.
//!
//! A node with one input is ready as soon as that input has fired. A join waits until every node of lower rank has run.

use super::{
    Core, Wiring,
    commit::ExtraWork,
    node::flag,
    raw::{Edge, Node, Nodes, Ready, ReadyCursor},
};

/// A node with one of these flags does not run.
pub(super) const CANNOT_RUN: u64 = flag::DISCONNECTED | flag::UNSTARTED;

impl Core {
    /// Schedules a node to run in the open transaction, or a listener to be called after it. It does nothing if the
    /// node is scheduled already.
    #[inline(always)]
    pub(super) fn enqueue(&self, node: Node<'_>) {
        self.schedule_node(node);
    }

    /// Like `enqueue`, and returns the node if that has put it on the ready list.
    #[inline(always)]
    fn schedule_node<'a>(&self, node: Node<'a>) -> Option<Ready<'a>> {
        if node.is(flag::LISTED) {
            return None;
        }
        if node.is(flag::LISTENER) {
            self.push_due(node);
        } else if !node.is(flag::JOIN) || node.has_only(flag::HAS_ONE_READ, flag::HAS_ONE_READ | flag::FRESH) {
            return self.push_ready(node);
        } else {
            self.wait_for_rank(node);
        }
        None
    }

    #[inline(never)]
    pub(super) fn wait_for_rank(&self, join: Node<'_>) {
        self.push_waiting(join);
    }

    /// Tells the target of an edge that its source has fired.
    #[inline(never)]
    pub(super) fn signal(&self, edge: Edge<'_>) {
        match edge.wiring() {
            Wiring::Trigger | Wiring::Soft | Wiring::Follow | Wiring::Weak => self.enqueue(edge.target()),
            Wiring::Member => self.member_fired(edge),
            Wiring::Late => self.transaction.add_late(edge.target()),
            Wiring::Read => {}
        }
    }

    /// Calls `signal` for each dependent of the node that the main loop has just run, with the usual edges inlined.
    #[inline(always)]
    fn signal_dependents<'a>(&self, node: Node<'a>, cursor: &mut ReadyCursor<'a>) {
        cursor.look_ahead();
        for edge in node.dependents() {
            if !edge.is_trigger_or_follow() {
                self.signal(edge);
                cursor.look_ahead();
            } else if let Some(ready) = self.schedule_node(edge.target()) {
                cursor.note_appended(ready);
            }
        }
    }

    /// Runs until nothing more fires.
    #[inline(always)]
    pub(super) fn propagate(&self, nodes: &Nodes<'_>) {
        self.out_of_turn.start_propagation();
        let mut cursor = nodes.ready_cursor();
        loop {
            if let Some(ready) = cursor.advance() {
                match self.try_run(ready, CANNOT_RUN | flag::RAN | flag::FRESH) {
                    Some(true) => self.signal_dependents(ready.node(), &mut cursor),
                    Some(false) => {}
                    None => self.run_once(ready),
                }
            } else if self.has_waiting() {
                if let Some(ready) = self.advance_lowest_join(nodes) {
                    cursor.note_appended(ready);
                }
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
        if self.try_run(ready, CANNOT_RUN | flag::RAN) == Some(true) {
            ready.node().dependents().for_each(|edge| self.signal(edge));
        }
    }

    /// Runs a node, and returns whether its dependents must be signaled. Returns `None` without running it if it has
    /// one of the flags `unless`.
    #[inline(always)]
    fn try_run(&self, ready: Ready<'_>, unless: u64) -> Option<bool> {
        self.regions.enter_region_of(ready.node());
        let flags = ready.run(unless, flag::RAN)?;
        self.open_loops.require_all_closed();
        Some(flags & (flag::FIRED | flag::ROUTES) == flag::FIRED)
    }

    /// Makes the join of lowest rank ready and returns it, unless it first has to change its inputs and wait again.
    #[inline(always)]
    fn advance_lowest_join<'a>(&self, nodes: &'a Nodes<'_>) -> Option<Ready<'a>> {
        let join = nodes.pop_waiting()?;
        self.out_of_turn.note_turn_of(join);
        if join.has_yet_to_choose() {
            self.move_switch_early(join);
            return None;
        }
        self.push_ready(join)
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
